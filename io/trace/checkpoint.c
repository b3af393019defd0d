/* Every dataset is contiguous, so a list of their addresses is all that the other ranks need. */
#include "io/trace/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/minmax.h"
#include "io/file.h"
#include "io/hdf5/attribute.h"
#include "io/hdf5/edit.h"
#include "io/trace/checkpoint_seal.h"

enum { MAX_COLUMNS = 512, WINDOW_BYTES = 1 << 14 };
#define ROWS_NAME "rows"
#define RELEASE_NAME "inference_library_version"

/* Where the file has a field. */
typedef struct {
    char table[24], name[48];
    int64_t n_rows, length, item_bytes, address;
} column;

/* Some of a column's bytes: those that wait to be written, or that have been read ahead. */
typedef struct {
    char *bytes; /* [WINDOW_BYTES], or NULL until it is needed */
    int64_t address, count;
} window;

struct leap_checkpoint {
    leap_comm *comm;
    const leap_output_claim *claim;
    bool is_new, keeps_previous;
    hid_t file;     /* on rank 0, if the file is being read */
    int descriptor; /* -1 until this rank has something to move */
    leap_status status;
    leap_error error;
    char selected_path[sizeof(column)];
    int selected; /* or -1 */
    int n_columns;
    column columns[MAX_COLUMNS];
    window windows[MAX_COLUMNS];
};

static bool is_root(const leap_checkpoint *checkpoint)
{
    return leap_comm_rank(checkpoint->comm) == 0;
}

static void fail(leap_checkpoint *checkpoint, const char *cause)
{
    if (checkpoint->status != LEAP_OK)
        return;
    const leap_output_claim *claim = checkpoint->claim;
    checkpoint->status =
        checkpoint->is_new
            ? leap_checkpoint_fail(checkpoint->comm, claim, cause, &checkpoint->error)
            : LEAP_FAIL(&checkpoint->error, LEAP_BAD_INPUT, "rank %d cannot read %s: %s",
                        leap_comm_rank(checkpoint->comm), claim->checkpoint_path, cause);
}

leap_status leap_checkpoint_status(const leap_checkpoint *checkpoint, leap_error *err)
{
    if (checkpoint->status != LEAP_OK)
        *err = checkpoint->error;
    return checkpoint->status;
}

static hid_t native_type(leap_stored_type type)
{
    if (type == LEAP_STORED_INT)
        return H5T_NATIVE_INT64;
    return type == LEAP_STORED_FLOAT ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

static bool list_column(leap_checkpoint *checkpoint, const char *table, const char *name,
                        hid_t dataset)
{
    leap_shape shape;
    if (checkpoint->n_columns == MAX_COLUMNS || !leap_h5_shape(dataset, &shape) || shape.rank < 1)
        return false;
    LEAP_H5_LOCAL type = H5Dget_type(dataset);
    column *c = &checkpoint->columns[checkpoint->n_columns++];
    *c = (column){.n_rows = shape.dims[0],
                  .length = shape.rank > 1 ? shape.dims[1] : 1,
                  .item_bytes = (int64_t)H5Tget_size(type)};
    const bool is_empty = c->n_rows == 0 || c->length == 0;
    const haddr_t address = is_empty ? 0 : H5Dget_offset(dataset);
    c->address = (int64_t)address;
    return address != HADDR_UNDEF && H5Tget_order(type) == H5Tget_order(H5T_NATIVE_DOUBLE) &&
           snprintf(c->table, sizeof c->table, "%s", table) < (int)sizeof c->table &&
           snprintf(c->name, sizeof c->name, "%s", name) < (int)sizeof c->name;
}

static bool create_table(leap_checkpoint *checkpoint, hid_t file,
                         const leap_checkpoint_table *table)
{
    const leap_attribute n_rows = {ROWS_NAME, .integer = table->n_rows};
    LEAP_H5_LOCAL group = H5Gcreate2(file, table->name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    LEAP_H5_LOCAL creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    bool ok = leap_h5_attributes_write(group, &n_rows, 1);
    for (int i = 0; ok && i < table->n_fields; i++) {
        const leap_checkpoint_field *field = &table->fields[i];
        const hsize_t dims[] = {(hsize_t)table->n_rows, (hsize_t)field->length};
        LEAP_H5_LOCAL space =
            H5Screate_simple(field->length == LEAP_CHECKPOINT_SCALAR ? 1 : 2, dims, NULL);
        LEAP_H5_LOCAL dataset = H5Dcreate2(group, field->name, native_type(field->type), space,
                                           H5P_DEFAULT, creation, H5P_DEFAULT);
        ok = list_column(checkpoint, table->name, field->name, dataset);
    }
    return ok;
}

static void create_structure(leap_checkpoint *checkpoint, const leap_checkpoint_options *options)
{
    static const leap_attribute own[] = {
        {.name = "format_version", .integer = LEAP_CHECKPOINT_VERSION},
        {.name = RELEASE_NAME, .text = LEAP_VERSION},
    };
    if (leap_output_claim_is_lost(options->claim))
        leap_comm_abort(LEAP_CLAIM_LOST);
    leap_h5_begin();
    LEAP_H5_LOCAL creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, LEAP_CHECKPOINT_HEADING_BYTES);
    leap_h5_edit edit;
    leap_h5_edit_create(&edit, options->claim->draft_path, creation);
    bool ok = leap_h5_attributes_write(edit.file, own, LEAP_COUNT(own)) &&
              leap_h5_attributes_write(edit.file, options->attributes, options->n_attributes);
    for (int i = 0; ok && i < options->n_tables; i++)
        ok = create_table(checkpoint, edit.file, &options->tables[i]);
    const char *cause = leap_h5_edit_end(&edit, ok);
    if (cause)
        fail(checkpoint, cause);
}

typedef struct {
    leap_checkpoint *checkpoint;
    const char *table;
} listing;

static herr_t list_field(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    const listing *l = context;
    LEAP_H5_LOCAL dataset = H5Dopen2(group, name, H5P_DEFAULT);
    return list_column(l->checkpoint, l->table, name, dataset) ? 0 : -1;
}

static herr_t list_table(hid_t file, const char *name, const H5L_info_t *link, void *checkpoint)
{
    (void)link;
    LEAP_H5_LOCAL group = H5Gopen2(file, name, H5P_DEFAULT);
    return H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, list_field,
                      &(listing){checkpoint, name});
}

static void read_structure(leap_checkpoint *checkpoint)
{
    checkpoint->file = leap_h5_open(checkpoint->claim->checkpoint_path);
    if (checkpoint->file < 0)
        fail(checkpoint, leap_h5_cause());
    else if (H5Literate(checkpoint->file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, list_table,
                        checkpoint) < 0)
        fail(checkpoint, "its tables are not stored as leapshard stores them");
}

void leap_checkpoint_destroy(leap_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    if (checkpoint->descriptor >= 0)
        close(checkpoint->descriptor);
    if (is_root(checkpoint) && !checkpoint->is_new) {
        leap_h5_close(&checkpoint->file);
        leap_h5_end();
    }
    for (int i = 0; i < checkpoint->n_columns; i++)
        free(checkpoint->windows[i].bytes);
    free(checkpoint);
}

/* Collective, and agreed. Reads a file if there are no options. */
static leap_status begin(leap_comm *comm, const leap_output_claim *claim,
                         const leap_checkpoint_options *options, leap_checkpoint **out,
                         leap_error *err)
{
    leap_checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    if (checkpoint) {
        checkpoint->comm = comm;
        checkpoint->claim = claim;
        checkpoint->is_new = options != NULL;
        checkpoint->keeps_previous = options && options->keeps_previous;
        checkpoint->descriptor = checkpoint->selected = -1;
        if (is_root(checkpoint) && options)
            create_structure(checkpoint, options);
        else if (is_root(checkpoint))
            read_structure(checkpoint);
    }
    const leap_status st = leap_comm_agree(
        comm, checkpoint ? leap_checkpoint_status(checkpoint, err) : LEAP_OUT_OF_MEMORY(err), err);
    *out = st == LEAP_OK ? checkpoint : NULL;
    if (!*out) {
        leap_checkpoint_destroy(checkpoint);
        return st;
    }
    leap_comm_broadcast(comm, &checkpoint->n_columns, sizeof checkpoint->n_columns, 0);
    leap_comm_broadcast(comm, checkpoint->columns, (size_t)checkpoint->n_columns * sizeof(column),
                        0);
    return LEAP_OK;
}

static void remove_draft(const leap_output_claim *claim)
{
    if (claim->is_held && !leap_output_claim_is_lost(claim))
        unlink(claim->draft_path);
}

leap_status leap_checkpoint_create(leap_comm *comm, const leap_checkpoint_options *options,
                                   leap_checkpoint **out, leap_error *err)
{
    const leap_status st = begin(comm, options->claim, options, out, err);
    if (st != LEAP_OK)
        remove_draft(options->claim);
    return st;
}

leap_status leap_checkpoint_open(leap_comm *comm, const leap_output_claim *claim,
                                 leap_checkpoint **out, leap_error *err)
{
    return begin(comm, claim, NULL, out, err);
}

int64_t leap_checkpoint_integer(const leap_checkpoint *checkpoint, const char *name)
{
    int64_t value = is_root(checkpoint) ? leap_h5_attribute_integer(checkpoint->file, name) : 0;
    leap_comm_broadcast(checkpoint->comm, &value, sizeof value, 0);
    return value;
}

bool leap_checkpoint_is_of_this_release(const leap_checkpoint *checkpoint)
{
    char *release =
        is_root(checkpoint) ? leap_h5_attribute_text(checkpoint->file, RELEASE_NAME) : NULL;
    bool is_same = release && strcmp(release, LEAP_VERSION) == 0;
    free(release);
    leap_comm_broadcast(checkpoint->comm, &is_same, sizeof is_same, 0);
    return is_same;
}

/* Returns its index, or -1. A writer takes the fields in their order. */
static int find_column(const leap_checkpoint *checkpoint, const char *table, const char *field)
{
    for (int i = 1; i <= checkpoint->n_columns; i++) {
        const int k = (checkpoint->selected + i) % checkpoint->n_columns;
        const column *c = &checkpoint->columns[k];
        if (strcmp(c->name, field) == 0 && strcmp(c->table, table) == 0)
            return k;
    }
    return -1;
}

bool leap_checkpoint_has(const leap_checkpoint *checkpoint, const char *table, const char *field)
{
    return find_column(checkpoint, table, field) >= 0;
}

leap_checkpoint_extent leap_checkpoint_select(leap_checkpoint *checkpoint, const char *table,
                                              const char *field)
{
    checkpoint->selected = find_column(checkpoint, table, field);
    if (checkpoint->selected < 0) {
        snprintf(checkpoint->selected_path, sizeof checkpoint->selected_path, "/%s/%s", table,
                 field);
        return (leap_checkpoint_extent){0};
    }
    const column *c = &checkpoint->columns[checkpoint->selected];
    return (leap_checkpoint_extent){true, c->n_rows, c->length};
}

static int open_descriptor(const leap_checkpoint *checkpoint)
{
    if (!checkpoint->is_new)
        return open(checkpoint->claim->checkpoint_path, O_RDONLY | O_CLOEXEC);
    /* An NFS client sends the whole of a page that it has cached, over other ranks' parts of it. */
    const int file = open(checkpoint->claim->draft_path, O_WRONLY | O_CLOEXEC);
    if (file >= 0)
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    return file;
}

static void transfer(leap_checkpoint *checkpoint, void *bytes, int64_t n_bytes, int64_t address)
{
    if (checkpoint->status != LEAP_OK || n_bytes == 0)
        return;
    if (checkpoint->descriptor < 0)
        checkpoint->descriptor = open_descriptor(checkpoint);
    const int file = checkpoint->descriptor;
    if (file < 0 || !(checkpoint->is_new ? leap_file_write(file, bytes, (size_t)n_bytes, address)
                                         : leap_file_read(file, bytes, (size_t)n_bytes, address)))
        fail(checkpoint, strerror(errno));
}

static void write_through(leap_checkpoint *checkpoint, window *w, const void *bytes,
                          int64_t n_bytes, int64_t address)
{
    if (address != w->address + w->count || w->count + n_bytes > WINDOW_BYTES) {
        transfer(checkpoint, w->bytes, w->count, w->address);
        *w = (window){w->bytes, address, 0};
    }
    memcpy(w->bytes + w->count, bytes, (size_t)n_bytes);
    w->count += n_bytes;
}

static void read_through(leap_checkpoint *checkpoint, const column *c, window *w, void *bytes,
                         int64_t n_bytes, int64_t address)
{
    if (address < w->address || address + n_bytes > w->address + w->count) {
        const int64_t end = c->address + c->n_rows * c->length * c->item_bytes;
        *w = (window){w->bytes, address, leap_min(end - address, WINDOW_BYTES)};
        transfer(checkpoint, w->bytes, w->count, w->address);
    }
    if (checkpoint->status == LEAP_OK)
        memcpy(bytes, w->bytes + (address - w->address), (size_t)n_bytes);
}

static void refuse_move(leap_checkpoint *checkpoint, const column *c)
{
    leap_error cause;
    if (c)
        leap_error_set(&cause, "/%s/%s is too small for this run", c->table, c->name);
    else
        leap_error_set(&cause, "it has no %s", checkpoint->selected_path);
    fail(checkpoint, cause.message);
}

void leap_checkpoint_move(leap_checkpoint *checkpoint, int64_t row, int64_t first, int64_t count,
                          void *values)
{
    if (count == 0 || checkpoint->status != LEAP_OK)
        return;
    const column *c = checkpoint->selected < 0 ? NULL : &checkpoint->columns[checkpoint->selected];
    if (!c || row < 0 || row >= c->n_rows || first + count > c->length) {
        refuse_move(checkpoint, c);
        return;
    }
    const int64_t address = c->address + (row * c->length + first) * c->item_bytes;
    const int64_t n_bytes = count * c->item_bytes;
    window *w = &checkpoint->windows[checkpoint->selected];
    if (!w->bytes && n_bytes < WINDOW_BYTES)
        w->bytes = malloc(WINDOW_BYTES);
    if (!w->bytes || n_bytes >= WINDOW_BYTES)
        transfer(checkpoint, values, n_bytes, address);
    else if (checkpoint->is_new)
        write_through(checkpoint, w, values, n_bytes, address);
    else
        read_through(checkpoint, c, w, values, n_bytes, address);
}

static void finish_writes(leap_checkpoint *checkpoint)
{
    for (const window *w = checkpoint->windows; w < checkpoint->windows + checkpoint->n_columns;
         w++)
        transfer(checkpoint, w->bytes, w->count, w->address);
    if (checkpoint->descriptor < 0)
        return;
    if (checkpoint->status == LEAP_OK && fdatasync(checkpoint->descriptor) != 0)
        fail(checkpoint, strerror(errno));
    if (close(checkpoint->descriptor) != 0)
        fail(checkpoint, strerror(errno));
    checkpoint->descriptor = -1;
}

leap_status leap_checkpoint_publish(leap_checkpoint *checkpoint, leap_status st, leap_error *err)
{
    finish_writes(checkpoint);
    st = leap_comm_agree(checkpoint->comm,
                         st == LEAP_OK ? leap_checkpoint_status(checkpoint, err) : st, err);
    if (st == LEAP_OK)
        st = leap_checkpoint_seal(checkpoint->comm, checkpoint->claim, checkpoint->keeps_previous,
                                  err);
    if (st != LEAP_OK)
        remove_draft(checkpoint->claim);
    leap_checkpoint_destroy(checkpoint);
    return st;
}
