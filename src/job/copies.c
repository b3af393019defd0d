#include "job/copies.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/minmax.h"
#include "base/shape.h"
#include "io/file.h"
#include "jit/declarations.h"

/* Every rank reads all of a variable that is no longer than this, and longer ones in such slabs. */
enum { SLAB_VALUES = 1 << 16 };

leap_status leap_copies_compare(leap_comm *world, uint64_t digest, leap_error *err,
                                const char *format, ...)
{
    uint64_t first = digest;
    leap_comm_broadcast(world, &first, sizeof first, 0);
    if (first != digest) {
        char subject[LEAP_ERROR_BYTES / 2];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(subject, sizeof subject, format, arguments);
        va_end(arguments);
        leap_error_set(err,
                       "ranks 0 and %d read different %s; give every rank the same files, and the "
                       "same options for reading them",
                       leap_comm_rank(world), subject);
    }
    return leap_comm_agree(world, first == digest ? LEAP_OK : LEAP_BAD_INPUT, err);
}

static leap_status check_program(leap_comm *world, const leap_ast *ast, leap_error *err)
{
    leap_status st = LEAP_OK;
    /* Files that are the same so far include the same next one, so the ranks loop alike. */
    for (int i = 0; st == LEAP_OK && i < ast->n_files; i++)
        st = leap_copies_compare(world, leap_digest_add_text(0, ast->files[i].text), err,
                                 "programs from %s", ast->files[i].path);
    return st;
}

/* If no rank can read the file, its reader will say so. */
static leap_status check_file(leap_comm *world, const char *option, const char *path,
                              leap_error *err)
{
    uint64_t digest = 0;
    if (!path)
        return LEAP_OK;
    leap_file_digest(path, 0, &digest);
    return leap_copies_compare(world, digest, err, "copies of %s %s", option, path);
}

static uint64_t add_settings(uint64_t digest, leap_settings settings)
{
    for (int i = 0; i < settings.count; i++)
        digest = leap_digest_add_text(leap_digest_add_text(digest, settings.items[i].name),
                                      settings.items[i].value);
    return digest;
}

/* A shared file has another device number on each node, so its times stand in for that. */
static uint64_t add_file(uint64_t digest, const char *path)
{
    struct stat s = {0};
    stat(path, &s);
    const int64_t marks[] = {(int64_t)s.st_ino, s.st_size,        s.st_mtim.tv_sec,
                             s.st_mtim.tv_nsec, s.st_ctim.tv_sec, s.st_ctim.tv_nsec};
    for (size_t k = 0; k < LEAP_COUNT(marks); k++)
        digest = leap_digest_add(digest, (uint64_t)marks[k]);
    return digest;
}

bool leap_copies_are_one_file(leap_comm *world, const char *path)
{
    return leap_comm_are_alike(world, add_file(0, path));
}

/* A digest that is the same on ranks that read the very same files in the same way. */
static uint64_t identify_copy(const leap_job_request *request, int rank)
{
    uint64_t digest =
        add_settings(add_settings(0, request->data->reading.sets), request->data->reading.binds);
    digest = add_settings(digest, request->data->reading.levels);
    for (int i = 0; i < request->data->files.count; i++)
        digest = add_file(digest, request->data->files.paths[i]);
    return request->data->reading.held.count > 0 ? leap_digest_add(digest, (uint64_t)rank) : digest;
}

/* The shape's rank is -1 if the variable cannot be read, which is for the program to report. */
static leap_shape shape_of(const leap_data *data, const char *name)
{
    leap_shape shape = {.rank = leap_data_rank(data, name)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = leap_data_size(data, name, axis);
    return shape;
}

/* Compares sizes, labels and width: shards exchange rows in the width that the file's type gives
 * them. */
static leap_status check_form(leap_comm *world, const leap_data *data, const leap_declaration *d,
                              leap_error *err)
{
    const leap_shape shape = shape_of(data, d->name);
    uint64_t sizes = (uint64_t)shape.rank, labels = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        sizes = leap_digest_add(sizes, (uint64_t)shape.dims[axis]);
    int64_t n_labels = 0;
    const char *const *texts = d->rank > 0 ? leap_data_labels(data, d->name, &n_labels) : NULL;
    for (int64_t i = 0; i < n_labels; i++)
        labels = leap_digest_add_text(labels, texts[i]);
    const int width = (d->is_int ? leap_data_int_bytes : leap_data_real_bytes)(data, d->name);
    leap_status st =
        leap_copies_compare(world, sizes, err, "sizes of the data variable %s", d->name);
    if (st == LEAP_OK)
        st = leap_copies_compare(world, labels, err, "labels of the data variable %s", d->name);
    if (st == LEAP_OK && d->rank > 0)
        st = leap_copies_compare(world, (uint64_t)width, err,
                                 "values or types of the data variable %s", d->name);
    return st;
}

/* Local. Adds the digest of one of n_parts parts of the variable, along its longest axis. The
 * parts' digests add up to one that does not depend on their number. */
static leap_status digest_part(const leap_data *data, const char *name, const leap_shape *shape,
                               int n_parts, int part, uint64_t *digest, leap_error *err)
{
    int axis = 0;
    for (int d = 1; d < shape->rank; d++)
        axis = shape->dims[d] > shape->dims[axis] ? d : axis;
    const int64_t n_rows = shape->rank > 0 ? shape->dims[axis] : 1;
    const int64_t n_columns = leap_shape_count(shape) / n_rows;
    const int64_t slab_rows = SLAB_VALUES / n_columns + 1;
    const leap_share slabs = leap_share_of((n_rows + slab_rows - 1) / slab_rows, n_parts, part);
    const leap_data_request request = {name, false, shape->rank, shape->dims};
    double *values = malloc((size_t)(leap_min(slab_rows, n_rows) * n_columns) * sizeof *values);
    leap_status st = values ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    for (int64_t slab = slabs.first; st == LEAP_OK && slab < slabs.first + slabs.count; slab++) {
        const int64_t first = slab * slab_rows, count = leap_min(slab_rows, n_rows - first);
        st = leap_data_read(data, &request, axis, first, count, values, err);
        if (st == LEAP_OK)
            *digest += leap_digest_of_reals(first * n_columns, values, count * n_columns);
    }
    free(values);
    return st;
}

/* A shard reads only its own rows, so no rank would see that two copies differ. Each copy is
 * therefore read once more, by its holders together, unless there is only one. */
static leap_status check_values(leap_comm *world, leap_comm *holders, const leap_data *data,
                                const char *name, leap_error *err)
{
    const leap_shape shape = shape_of(data, name);
    const int64_t count = shape.rank < 0 ? 0 : leap_shape_count(&shape);
    const bool is_long = count > SLAB_VALUES;
    if (count == 0 || (is_long && leap_comm_size(holders) == leap_comm_size(world)))
        return LEAP_OK;
    uint64_t digest = 0;
    leap_status st = digest_part(data, name, &shape, is_long ? leap_comm_size(holders) : 1,
                                 is_long ? leap_comm_rank(holders) : 0, &digest, err);
    st = leap_comm_agree(world, st, err);
    if (st != LEAP_OK)
        return st;
    if (is_long)
        leap_comm_sum_int64(holders, (int64_t *)&digest, 1);
    return leap_copies_compare(world, digest, err, "values of the data variable %s", name);
}

static leap_status check_data(leap_comm *world, const leap_job_request *request,
                              const leap_program *program, const leap_data *data, leap_error *err)
{
    leap_data_options described = {0};
    leap_arena *arena = leap_arena_create();
    leap_status st =
        arena ? leap_declarations_list(program, arena, &described, err) : LEAP_OUT_OF_MEMORY(err);
    st = leap_comm_agree(world, st, err);
    leap_comm *part = leap_comm_split_unlike(world, identify_copy(request, leap_comm_rank(world)));
    leap_comm *holders = part ? part : world;
    const leap_declaration *all = described.declarations;
    for (int i = 0; st == LEAP_OK && i < described.n_declarations; i++)
        if (!all[i].is_unread)
            st = check_form(world, data, &all[i], err);
    for (int i = 0; st == LEAP_OK && i < described.n_declarations; i++)
        if (!all[i].is_unread)
            st = check_values(world, holders, data, all[i].name, err);
    leap_comm_destroy(part);
    leap_arena_destroy(arena);
    return st;
}

leap_status leap_copies_check_inputs(leap_comm *world, const leap_job_request *request,
                                     const leap_program *program, const leap_data *data,
                                     leap_error *err)
{
    if (leap_comm_size(world) == 1)
        return LEAP_OK;
    leap_status st = check_program(world, leap_program_tree(program), err);
    if (st == LEAP_OK)
        st = check_file(world, "--init", request->start.initial.path, err);
    if (st == LEAP_OK)
        st = check_file(world, request->other_input.option, request->other_input.path, err);
    return st == LEAP_OK ? check_data(world, request, program, data, err) : st;
}
