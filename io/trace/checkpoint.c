/* Rank 0 alone writes, and the others send it their rows a block at a time. */
#include "io/trace/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/file.h"
#include "io/hdf5/attribute.h"
#include "io/hdf5/edit.h"

enum { VERSION = 1, WORD_BYTES = 8, BLOCK_BYTES = 1 << 20 };

/* The heading is in HDF5's user block, so damage is found before HDF5 has parsed anything. */
enum { HEADING_BYTES = 512 };
#define HEADING_START "leapshard checkpoint "
#define ROWS_NAME "rows"
#define RELEASE_NAME "inference_library_version"

struct leap_checkpoint {
    const char *path;
    hid_t file;
};

typedef struct {
    leap_comm *comm;
    leap_h5_edit edit; /* on rank 0 */
    bool ok;           /* HDF5's calls so far */
    int64_t *n_rows;   /* of one table, on each rank */
    char *block;
    leap_status status; /* of this rank's first failure to fill the block */
    leap_error *err;
} writer;

static int64_t count_words(const leap_checkpoint_field *field)
{
    return field->length == LEAP_CHECKPOINT_SCALAR ? 1 : field->length;
}

static int count_axes(const leap_checkpoint_field *field)
{
    return field->length == LEAP_CHECKPOINT_SCALAR ? 1 : 2;
}

static hid_t type_of(const leap_checkpoint_field *field)
{
    return field->is_int ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE;
}

size_t leap_checkpoint_row_bytes(const leap_checkpoint_table *table)
{
    size_t n_bytes = 0;
    for (int i = 0; i < table->n_fields; i++)
        n_bytes += (size_t)count_words(&table->fields[i]) * WORD_BYTES;
    return n_bytes;
}

int64_t leap_checkpoint_block_rows(const leap_checkpoint_table *table)
{
    return (int64_t)(BLOCK_BYTES / (leap_checkpoint_row_bytes(table) + 1)) + 1;
}

/* Between rows in memory and the table's group. Returns the field that failed, or NULL. */
static const char *move_rows(hid_t group, const leap_checkpoint_table *table, int64_t first,
                             int64_t count, void *rows, bool is_write)
{
    const hsize_t dims[] = {(hsize_t)count, leap_checkpoint_row_bytes(table) / WORD_BYTES};
    LEAP_H5_LOCAL memory = H5Screate_simple(2, dims, NULL);
    hsize_t in_memory[] = {0, 0}, in_file[] = {(hsize_t)first, 0};
    for (const leap_checkpoint_field *field = table->fields;
         count > 0 && field < table->fields + table->n_fields; field++) {
        const hsize_t extents[] = {(hsize_t)count, (hsize_t)count_words(field)};
        LEAP_H5_LOCAL dataset = H5Dopen2(group, field->name, H5P_DEFAULT);
        leap_shape shape;
        if (!leap_h5_shape(dataset, &shape) || shape.rank != count_axes(field) ||
            (shape.rank > 1 && shape.dims[1] != field->length))
            return field->name;
        if (field->length == 0)
            continue;
        LEAP_H5_LOCAL stored = H5Dget_space(dataset);
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, in_file, NULL, extents, NULL);
        H5Sselect_hyperslab(memory, H5S_SELECT_SET, in_memory, NULL, extents, NULL);
        const hid_t type = type_of(field);
        if ((is_write ? H5Dwrite(dataset, type, memory, stored, H5P_DEFAULT, rows)
                      : H5Dread(dataset, type, memory, stored, H5P_DEFAULT, rows)) < 0)
            return field->name;
        in_memory[1] += extents[1];
    }
    return NULL;
}

static hid_t create_table(writer *w, const leap_checkpoint_table *table)
{
    leap_attribute n_rows = {.name = ROWS_NAME};
    for (int rank = 0; rank < leap_comm_size(w->comm); rank++)
        n_rows.integer += w->n_rows[rank];
    hid_t group = H5Gcreate2(w->edit.file, table->name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    w->ok = w->ok && leap_h5_attributes_write(group, &n_rows, 1);
    for (int i = 0; w->ok && i < table->n_fields; i++) {
        const leap_checkpoint_field *field = &table->fields[i];
        const hsize_t dims[] = {(hsize_t)n_rows.integer, (hsize_t)count_words(field)};
        LEAP_H5_LOCAL space = H5Screate_simple(count_axes(field), dims, NULL);
        LEAP_H5_LOCAL dataset = H5Dcreate2(group, field->name, type_of(field), space, H5P_DEFAULT,
                                           H5P_DEFAULT, H5P_DEFAULT);
        w->ok = dataset >= 0;
    }
    return group;
}

/* Collective. Every block travels whatever has failed, so that no rank is left waiting. */
static void write_table(writer *w, const leap_checkpoint_part *part)
{
    const int me = leap_comm_rank(w->comm);
    const int64_t n_most = leap_checkpoint_block_rows(&part->table);
    leap_comm_gather_all(w->comm, &part->n_rows, sizeof part->n_rows, w->n_rows);
    LEAP_H5_LOCAL group = me == 0 ? create_table(w, &part->table) : H5I_INVALID_HID;
    const int end = me == 0 ? leap_comm_size(w->comm) : me + 1;
    int64_t n_written = 0;
    for (int rank = me; rank < end; rank++) {
        for (int64_t first = 0, count = 0; first < w->n_rows[rank]; first += count) {
            count = w->n_rows[rank] - first < n_most ? w->n_rows[rank] - first : n_most;
            const size_t n_bytes = (size_t)count * leap_checkpoint_row_bytes(&part->table);
            if (rank != me)
                leap_comm_receive(w->comm, w->block, n_bytes, rank);
            else if (w->status == LEAP_OK)
                w->status = part->fill(part->context, first, count, w->block, w->err);
            if (me != 0)
                leap_comm_send(w->comm, w->block, n_bytes, 0);
            else
                w->ok = w->ok && !move_rows(group, &part->table, n_written, count, w->block, true);
            n_written += count;
        }
    }
}

static void begin_file(writer *w, const leap_checkpoint_options *options)
{
    static const leap_attribute own[] = {
        {.name = "format_version", .integer = VERSION},
        {.name = RELEASE_NAME, .text = LEAP_VERSION},
    };
    leap_h5_begin();
    LEAP_H5_LOCAL creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, HEADING_BYTES);
    leap_h5_edit_create(&w->edit, options->claim->draft_path, creation);
    w->ok = leap_h5_attributes_write(w->edit.file, own, LEAP_COUNT(own)) &&
            leap_h5_attributes_write(w->edit.file, options->attributes, options->n_attributes);
}

static bool make_heading(const char *path, char heading[HEADING_BYTES])
{
    uint64_t digest = 0;
    const bool ok = leap_file_digest(path, HEADING_BYTES, &digest);
    memset(heading, 0, HEADING_BYTES);
    snprintf(heading, HEADING_BYTES, HEADING_START "%d\nxxh64 %016" PRIx64 "\n", VERSION, digest);
    return ok;
}

static bool seal_and_publish(const leap_output_claim *claim, bool keeps_previous)
{
    char heading[HEADING_BYTES];
    const int file = open(claim->draft_path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool ok = make_heading(claim->draft_path, heading) &&
                    leap_file_write(file, heading, sizeof heading, 0) && fdatasync(file) == 0;
    if (close(file) != 0 || !ok)
        return false;
    unlink(claim->previous_path);
    /* A file system without links keeps no previous one. */
    if (keeps_previous && link(claim->checkpoint_path, claim->previous_path) != 0)
        errno = 0;
    return rename(claim->draft_path, claim->checkpoint_path) == 0 &&
           leap_file_sync_folder(claim->checkpoint_path);
}

/* status is what the ranks have agreed on their rows. */
static leap_status end_file(writer *w, const leap_checkpoint_options *options, leap_status status)
{
    const char *cause = leap_h5_edit_end(&w->edit, w->ok && status == LEAP_OK);
    if (leap_output_claim_is_lost(options->claim))
        leap_comm_abort(LEAP_CLAIM_LOST);
    if (!cause && !seal_and_publish(options->claim, options->keeps_previous))
        cause = strerror(errno);
    if (cause)
        unlink(options->claim->draft_path);
    if (!cause || status != LEAP_OK)
        return status;
    return LEAP_FAIL(w->err, LEAP_FAILED, "cannot write %s from rank 0: %s",
                     options->claim->checkpoint_path, cause);
}

leap_status leap_checkpoint_write(leap_comm *comm, const leap_checkpoint_options *options,
                                  leap_error *err)
{
    size_t n_bytes = 0;
    for (int i = 0; i < options->n_parts; i++)
        n_bytes += leap_checkpoint_row_bytes(&options->parts[i].table);
    writer w = {.comm = comm,
                .n_rows = calloc((size_t)leap_comm_size(comm), sizeof *w.n_rows),
                .block = calloc(1, BLOCK_BYTES + n_bytes),
                .err = err};
    const bool is_root = leap_comm_rank(comm) == 0, has_memory = w.n_rows && w.block;
    leap_status status = leap_comm_agree(comm, has_memory ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    if (status == LEAP_OK && has_memory) {
        if (is_root)
            begin_file(&w, options);
        for (int i = 0; i < options->n_parts; i++)
            write_table(&w, &options->parts[i]);
        status = leap_comm_agree(comm, w.status, err);
        status = leap_comm_agree(comm, is_root ? end_file(&w, options, status) : status, err);
    }
    free(w.n_rows);
    free(w.block);
    return status;
}

void leap_checkpoint_remove(const leap_output_claim *claim)
{
    /* Remove them in this order: a previous checkpoint left on its own would look like one to
     * recover. */
    const char *const paths[] = {claim->previous_path, claim->checkpoint_path};
    for (size_t i = 0; i < LEAP_COUNT(paths); i++) {
        if (leap_file_starts_with(paths[i], HEADING_START))
            unlink(paths[i]);
    }
}

leap_status leap_checkpoint_verify(const leap_output_claim *claim, leap_error *err)
{
    const char *path = claim->checkpoint_path;
    char expected[HEADING_BYTES], found[HEADING_BYTES + 1] = "";
    if (!make_heading(path, expected))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "rank 0 cannot read %s: %s", path, strerror(errno));
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_read = file >= 0 && leap_file_read(file, found, HEADING_BYTES, 0);
    if (file >= 0)
        close(file);
    if (is_read && memcmp(found, expected, HEADING_BYTES) == 0)
        return LEAP_OK;
    const size_t n_start = strlen(HEADING_START);
    const long version = strtol(found + n_start, NULL, 10);
    if (strncmp(found, HEADING_START, n_start) == 0 && version > VERSION)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s has format version %ld, which needs a newer leapshard", path, version);
    leap_error_set(err, "%s is damaged: rank 0 found that it does not match its checksum", path);
    if (access(claim->previous_path, F_OK) == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s. To go on from the one before it, move %s into its place",
                         err->message, claim->previous_path);
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s. To start again, give --overwrite instead of --resume", err->message);
}

leap_status leap_checkpoint_open(const char *path, leap_checkpoint **out, leap_error *err)
{
    *out = NULL;
    hid_t file = leap_h5_open(path);
    if (file < 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot read %s: %s", path, leap_h5_cause());
    *out = malloc(sizeof **out);
    if (!*out) {
        leap_h5_close(&file);
        return LEAP_OUT_OF_MEMORY(err);
    }
    **out = (leap_checkpoint){path, file};
    return LEAP_OK;
}

void leap_checkpoint_destroy(leap_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    leap_h5_close(&checkpoint->file);
    leap_h5_end();
    free(checkpoint);
}

int64_t leap_checkpoint_integer(const leap_checkpoint *checkpoint, const char *name)
{
    return leap_h5_attribute_integer(checkpoint->file, name);
}

bool leap_checkpoint_is_of_this_release(const leap_checkpoint *checkpoint)
{
    char *release = leap_h5_attribute_text(checkpoint->file, RELEASE_NAME);
    const bool is_same = release && strcmp(release, LEAP_VERSION) == 0;
    free(release);
    return is_same;
}

int64_t leap_checkpoint_count_rows(const leap_checkpoint *checkpoint, const char *table)
{
    leap_h5_begin();
    LEAP_H5_LOCAL group = H5Gopen2(checkpoint->file, table, H5P_DEFAULT);
    return group < 0 ? 0 : leap_h5_attribute_integer(group, ROWS_NAME);
}

leap_status leap_checkpoint_read(const leap_checkpoint *checkpoint,
                                 const leap_checkpoint_table *table, int64_t first, int64_t count,
                                 void *rows, leap_error *err)
{
    leap_h5_begin();
    LEAP_H5_LOCAL group = H5Gopen2(checkpoint->file, table->name, H5P_DEFAULT);
    const char *failed = move_rows(group, table, first, count, rows, false);
    if (!failed)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot read /%s/%s of %s for this run: %s", table->name,
                     failed, checkpoint->path, leap_h5_cause());
}
