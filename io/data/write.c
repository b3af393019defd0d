#include "io/data/write.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/data/data_impl.h"
#include "io/formats/hdf5/hdf5.h"
#include "io/formats/hdf5/origin.h"
#include "io/text/text.h"

enum { SLAB_VALUES = 1 << 19 };

typedef struct {
    const char *name;
    leap_shape shape;
    int int_bytes; /* 0 for reals */
    const leap_labels *labels;
} entry;

typedef struct {
    leap_data *data;
    const leap_data_options *options;
    const char *path;
    entry *entries;
    size_t n_entries;
    int64_t n_bytes, n_bytes_done; /* of values */
    int64_t n_other_bytes;         /* more than the labels and the metadata take */
    leap_error *err;
} writer;

static leap_data_request request_of(const entry *e)
{
    return (leap_data_request){e->name, e->int_bytes > 0, e->shape.rank, e->shape.dims};
}

static int value_bytes(const entry *e)
{
    return e->int_bytes > 0 ? e->int_bytes : (int)sizeof(double);
}

static leap_status add_entry(writer *w, const char *name, leap_shape shape, bool is_int)
{
    entry e = {name, shape, is_int ? leap_data_int_bytes(w->data, name) : 0, NULL};
    const leap_data_request request = request_of(&e);
    const leap_status status = leap_data_check(w->data, &request, w->err);
    const leap_variable *variable = leap_data_find(w->data, name, NULL);
    if (status != LEAP_OK || !variable)
        return status;
    if (strchr(name, '/') || strcmp(name, ".") == 0 || !*name)
        return LEAP_FAIL(w->err, LEAP_BAD_INPUT,
                         "%s: %s cannot be the name of a dataset; use --bind or --drop",
                         variable->path, leap_text_excerpt(name).text);
    if (leap_shape_count(&shape) > (INT64_MAX / 2 - w->n_bytes) / 8)
        return LEAP_FAIL(w->err, LEAP_BAD_INPUT, "%s: %s is too large to write", variable->path,
                         name);
    e.labels = shape.rank > 0 ? variable->labels : NULL;
    w->entries[w->n_entries++] = e;
    w->n_bytes += leap_shape_count(&shape) * value_bytes(&e);
    w->n_other_bytes += 8192 + 4 * (int64_t)strlen(name);
    for (int64_t i = 0; i < variable->columns.count; i++)
        w->n_other_bytes += 6 * (int64_t)strlen(variable->columns.items[i]) + 4;
    for (int64_t i = 0; e.labels && i < e.labels->count; i++)
        w->n_other_bytes += 2 * (int64_t)strlen(e.labels->items[i]) + 96;
    return LEAP_OK;
}

/* A size that only running the program could check is assumed to be right. */
static leap_status add_declared(writer *w, const leap_declaration *declared)
{
    if (declared->rank > LEAP_MAX_RANK)
        return LEAP_FAIL(w->err, LEAP_BAD_INPUT, "%s has more than %d dimensions", declared->name,
                         LEAP_MAX_RANK);
    leap_shape shape = {.rank = declared->rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        const leap_declared_size size = declared->sizes[axis];
        shape.dims[axis] = size.value;
        if (size.value >= 0 ||
            (size.name && leap_data_peek_int(w->data, size.name, &shape.dims[axis]) &&
             shape.dims[axis] >= 0))
            continue;
        const bool is_given = axis < leap_data_rank(w->data, declared->name);
        shape.dims[axis] = is_given ? leap_data_size(w->data, declared->name, axis) : 1;
    }
    return add_entry(w, declared->name, shape, declared->is_int);
}

static leap_status check_named(const writer *w, leap_words names)
{
    for (int i = 0; i < names.count; i++) {
        if (!leap_variables_find(&w->data->variables, names.words[i]))
            return leap_data_fail_missing(w->data, names.words[i], -1, w->err);
    }
    return LEAP_OK;
}

static leap_status list_entries(writer *w)
{
    const leap_data_options *options = w->options;
    leap_status status = LEAP_OK;
    for (int i = 0; i < options->n_declarations && status == LEAP_OK; i++) {
        if (leap_data_keeps(options, options->declarations[i].name))
            status = add_declared(w, &options->declarations[i]);
    }
    if (options->has_program)
        return status;
    status = check_named(w, options->keep);
    status = status == LEAP_OK ? check_named(w, options->drop) : status;
    for (size_t i = 0; i < w->data->variables.count && status == LEAP_OK; i++) {
        const leap_variable *variable = w->data->variables.items[i];
        if (variable->is_hidden || variable->is_tuple || !leap_data_keeps(options, variable->name))
            continue;
        status = add_entry(w, variable->name, leap_variable_shape(variable),
                           leap_variable_is_whole(variable));
        if (status != LEAP_OK && variable->problem)
            leap_error_set(w->err, "%s (to leave it out, give the MODEL or --drop)",
                           w->err->message);
    }
    return status;
}

static leap_status fail_write(const writer *w, const char *cause)
{
    return LEAP_FAIL(w->err, LEAP_FAILED, "cannot write %s: %s", w->path, cause);
}

/* The first axis along which a slab is small, or else the longest. */
static int choose_axis(const leap_shape *shape)
{
    int longest = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (leap_shape_count(shape) / shape->dims[axis] <= SLAB_VALUES)
            return axis;
        longest = shape->dims[axis] > shape->dims[longest] ? axis : longest;
    }
    return longest;
}

static leap_status write_slab(writer *w, const entry *e, hid_t dataset, leap_slab slab,
                              void *values)
{
    const leap_data_request request = request_of(e);
    const leap_status status =
        leap_data_read(w->data, &request, slab.axis, slab.first, slab.count, values, w->err);
    if (status != LEAP_OK)
        return status;
    const leap_shape box = leap_slab_shape(&e->shape, slab);
    hsize_t start[LEAP_MAX_RANK] = {0}, extents[LEAP_MAX_RANK] = {0};
    for (int axis = 0; axis < box.rank; axis++)
        extents[axis] = (hsize_t)box.dims[axis];
    start[slab.axis] = (hsize_t)slab.first;
    leap_h5_begin();
    const hid_t type = request.is_int ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE;
    if (box.rank > 0 ? !leap_h5_write_box(dataset, type, box.rank, start, extents, values)
                     : H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
        return fail_write(w, leap_h5_cause());
    w->n_bytes_done += leap_shape_count(&box) * value_bytes(e);
    const leap_data_progress *progress = &w->options->progress;
    return progress->update(progress->context, w->path, w->n_bytes_done, w->n_bytes, w->err);
}

static leap_status write_values(writer *w, const entry *e, hid_t dataset)
{
    const int64_t count = leap_shape_count(&e->shape);
    if (count == 0)
        return LEAP_OK;
    const int axis = choose_axis(&e->shape);
    const int64_t size = e->shape.rank > 0 ? e->shape.dims[axis] : 1, across = count / size;
    const int64_t most = across < SLAB_VALUES ? SLAB_VALUES / across : 1;
    void *values = calloc((size_t)((most < size ? most : size) * across), sizeof(double));
    leap_status status = values ? LEAP_OK : LEAP_OUT_OF_MEMORY(w->err);
    for (int64_t first = 0; first < size && status == LEAP_OK; first += most) {
        const leap_slab slab = {axis, first, size - first < most ? size - first : most};
        status = write_slab(w, e, dataset, slab, values);
    }
    free(values);
    return status;
}

static leap_status write_entry(writer *w, const entry *e, hid_t file)
{
    const hid_t types[] = {[0] = H5T_IEEE_F64LE,
                           [1] = H5T_STD_I8LE,
                           [2] = H5T_STD_I16LE,
                           [4] = H5T_STD_I32LE,
                           [8] = H5T_STD_I64LE};
    hsize_t dims[LEAP_MAX_RANK] = {0};
    for (int axis = 0; axis < e->shape.rank; axis++)
        dims[axis] = (hsize_t)e->shape.dims[axis];
    leap_h5_begin();
    LEAP_H5_LOCAL space = H5Screate_simple(e->shape.rank, dims, NULL);
    LEAP_H5_LOCAL dataset = H5Dcreate2(file, e->name, types[e->int_bytes], space, H5P_DEFAULT,
                                       H5P_DEFAULT, H5P_DEFAULT);
    if (dataset < 0 || (e->labels && !leap_hdf5_write_labels(file, e->name, e->labels)) ||
        !leap_origin_write(dataset, leap_data_find(w->data, e->name, NULL), w->options))
        return fail_write(w, leap_h5_cause());
    const leap_status status = write_values(w, e, dataset);
    leap_data_release(w->data, e->name);
    return status;
}

/* HDF5 cannot recover from a failure to close a file, so reserve the disk space first. HDF5
 * releases the reservation when it truncates the file. */
static leap_status write_file(writer *w, const char *draft_path)
{
    const int descriptor = open(draft_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail_write(w, strerror(errno));
    leap_status status = LEAP_OK;
    if (fallocate(descriptor, 0, 0, w->n_bytes + w->n_other_bytes) != 0 && errno != EOPNOTSUPP)
        status = LEAP_FAIL(w->err, LEAP_FAILED, "cannot write the %.1f MB of %s: %s",
                           (double)w->n_bytes / 1e6, w->path, strerror(errno));
    leap_h5_begin();
    LEAP_H5_LOCAL access = leap_h5_unlocked_access();
    const hid_t file = status == LEAP_OK ? H5Fcreate(draft_path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                                         : H5I_INVALID_HID;
    if (status == LEAP_OK && file < 0)
        status = fail_write(w, leap_h5_cause());
    for (size_t i = 0; i < w->n_entries && status == LEAP_OK; i++)
        status = write_entry(w, &w->entries[i], file);
    leap_h5_begin();
    if (file >= 0 && H5Fclose(file) < 0 && status == LEAP_OK)
        status = fail_write(w, leap_h5_cause());
    leap_h5_end();
    if (status == LEAP_OK && fsync(descriptor) != 0)
        status = fail_write(w, strerror(errno));
    close(descriptor);
    return status;
}

static void print_entry(const entry *e, FILE *stream)
{
    fprintf(stream, "%s: %s%d, %s", e->name, e->int_bytes > 0 ? "int" : "float", 8 * value_bytes(e),
            leap_shape_describe(&e->shape).text);
    if (e->labels)
        fprintf(stream, ", with %" PRId64 " label%s", e->labels->count,
                e->labels->count == 1 ? "" : "s");
    fputc('\n', stream);
}

leap_status leap_data_write(leap_data *data, const leap_data_options *options,
                            const char *draft_path, const char *path, FILE *listing,
                            leap_error *err)
{
    writer w = {
        .data = data, .options = options, .path = path, .n_other_bytes = 1 << 16, .err = err};
    entry *entries = w.entries = calloc(data->variables.count + 1, sizeof *w.entries);
    leap_status status = entries ? list_entries(&w) : LEAP_OUT_OF_MEMORY(err);
    if (status == LEAP_OK)
        status = write_file(&w, draft_path);
    for (size_t i = 0; i < w.n_entries && status == LEAP_OK; i++)
        print_entry(&entries[i], listing);
    free(entries);
    return status;
}
