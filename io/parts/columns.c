#include "io/parts/columns.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/minmax.h"
#include "io/file.h"
#include "io/hdf5/h5.h"
#include "mpi/grid.h"

enum { MAX_COLUMNS = 512, WINDOW_BYTES = 1 << 14 };
/* Ranks divide an axis in units of a page, and write this many coordinates at once. */
enum { PAGE_COORDINATES = 512, WRITTEN_COORDINATES = 1 << 14 };

/* Where the file has a field. An axis has no names. */
typedef struct {
    char table[24], name[48];
    int64_t n_rows, length, item_bytes, address;
} column;

/* Some of a column's bytes: those that wait to be written, or that have been read ahead. */
typedef struct {
    char *bytes; /* [WINDOW_BYTES], or NULL until it is needed */
    int64_t address, count;
} window;

struct leap_columns {
    const char *path;
    bool is_for_writing, has_failed, keeps_digests;
    int descriptor; /* -1 until this rank has something to move */
    leap_error failure;
    int selected; /* or -1, for the absent one at selected_path */
    char selected_path[sizeof(column)];
    int count;
    column list[MAX_COLUMNS];
    window windows[MAX_COLUMNS];
    uint64_t digests[MAX_COLUMNS];
};

leap_columns *leap_columns_create(const char *path, bool is_for_writing)
{
    leap_columns *columns = calloc(1, sizeof *columns);
    if (columns) {
        columns->path = path;
        columns->is_for_writing = is_for_writing;
        columns->descriptor = columns->selected = -1;
    }
    return columns;
}

void leap_columns_destroy(leap_columns *columns)
{
    if (!columns)
        return;
    if (columns->descriptor >= 0)
        close(columns->descriptor);
    for (int i = 0; i < columns->count; i++)
        free(columns->windows[i].bytes);
    free(columns);
}

static void fail(leap_columns *columns, const char *cause)
{
    if (!columns->has_failed)
        leap_error_set(&columns->failure, "%s", cause);
    columns->has_failed = true;
}

const char *leap_columns_failure(const leap_columns *columns)
{
    return columns->has_failed ? columns->failure.message : NULL;
}

bool leap_columns_add(leap_columns *columns, const char *table, const char *field, int64_t dataset,
                      bool is_one_row)
{
    leap_shape shape;
    if (columns->count == MAX_COLUMNS || !leap_h5_shape(dataset, &shape) || shape.rank < 1)
        return false;
    LEAP_H5_LOCAL type = H5Dget_type(dataset);
    column *c = &columns->list[columns->count++];
    *c = (column){.n_rows = is_one_row ? 1 : shape.dims[0],
                  .length = 1,
                  .item_bytes = (int64_t)H5Tget_size(type)};
    for (int axis = !is_one_row; axis < shape.rank; axis++)
        c->length *= shape.dims[axis];
    const haddr_t address = leap_shape_count(&shape) == 0 ? 0 : H5Dget_offset(dataset);
    c->address = (int64_t)address;
    return address != HADDR_UNDEF && H5Tget_order(type) == H5Tget_order(H5T_NATIVE_DOUBLE) &&
           snprintf(c->table, sizeof c->table, "%s", table) < (int)sizeof c->table &&
           snprintf(c->name, sizeof c->name, "%s", field) < (int)sizeof c->name;
}

bool leap_columns_add_axis(leap_columns *columns, int64_t dataset)
{
    leap_shape shape;
    return leap_h5_shape(dataset, &shape) && leap_shape_count(&shape) > PAGE_COORDINATES &&
           columns->count < MAX_COLUMNS / 2 && leap_columns_add(columns, "", "", dataset, true);
}

void leap_columns_share(leap_columns *columns, leap_comm *comm)
{
    leap_comm_broadcast(comm, &columns->count, sizeof columns->count, 0);
    leap_comm_broadcast(comm, columns->list, (size_t)columns->count * sizeof(column), 0);
}

/* Returns its index, or -1. A writer takes the fields in their order. */
static int find_column(const leap_columns *columns, const char *table, const char *field)
{
    for (int i = 1; i <= columns->count; i++) {
        const int k = (columns->selected + i) % columns->count;
        const column *c = &columns->list[k];
        if (strcmp(c->name, field) == 0 && strcmp(c->table, table) == 0)
            return k;
    }
    return -1;
}

bool leap_columns_has(const leap_columns *columns, const char *table, const char *field)
{
    return find_column(columns, table, field) >= 0;
}

leap_columns_extent leap_columns_select(leap_columns *columns, const char *table, const char *field)
{
    columns->selected = find_column(columns, table, field);
    if (columns->selected < 0) {
        snprintf(columns->selected_path, sizeof columns->selected_path, "/%s/%s", table, field);
        return (leap_columns_extent){0};
    }
    const column *c = &columns->list[columns->selected];
    return (leap_columns_extent){true, c->n_rows, c->length};
}

static int open_descriptor(const leap_columns *columns)
{
    if (!columns->is_for_writing)
        return open(columns->path, O_RDONLY | O_CLOEXEC);
    /* An NFS client sends the whole of a page that it has cached, over other ranks' parts of it. */
    const int file = open(columns->path, O_WRONLY | O_CLOEXEC);
    if (file >= 0)
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    return file;
}

static void transfer(leap_columns *columns, void *bytes, int64_t n_bytes, int64_t address)
{
    if (columns->has_failed || n_bytes == 0)
        return;
    if (columns->descriptor < 0)
        columns->descriptor = open_descriptor(columns);
    const int file = columns->descriptor;
    if (file < 0 ||
        !(columns->is_for_writing ? leap_file_write(file, bytes, (size_t)n_bytes, address)
                                  : leap_file_read(file, bytes, (size_t)n_bytes, address)))
        fail(columns, strerror(errno));
}

static void number_axis(leap_columns *columns, const column *c, const leap_comm *comm)
{
    const leap_share pages = leap_share_of((c->length + PAGE_COORDINATES - 1) / PAGE_COORDINATES,
                                           leap_comm_size(comm), leap_comm_rank(comm));
    const int64_t end = leap_min((pages.first + pages.count) * PAGE_COORDINATES, c->length);
    int64_t coordinates[WRITTEN_COORDINATES];
    for (int64_t first = pages.first * PAGE_COORDINATES, count = 0; first < end; first += count) {
        count = leap_min(end - first, WRITTEN_COORDINATES);
        for (int64_t i = 0; i < count; i++)
            coordinates[i] = first + i;
        transfer(columns, coordinates, count * c->item_bytes, c->address + first * c->item_bytes);
    }
}

void leap_columns_number_axes(leap_columns *columns, const leap_comm *comm)
{
    for (const column *c = columns->list; c < columns->list + columns->count; c++) {
        if (c->name[0] == '\0')
            number_axis(columns, c, comm);
    }
}

static void write_through(leap_columns *columns, window *w, const void *bytes, int64_t n_bytes,
                          int64_t address)
{
    if (address != w->address + w->count || w->count + n_bytes > WINDOW_BYTES) {
        transfer(columns, w->bytes, w->count, w->address);
        *w = (window){w->bytes, address, 0};
    }
    memcpy(w->bytes + w->count, bytes, (size_t)n_bytes);
    w->count += n_bytes;
}

/* It reads ahead only as far as the moves have followed each other, since the next rows may be
 * those of other ranks. */
static void read_through(leap_columns *columns, const column *c, window *w, void *bytes,
                         int64_t n_bytes, int64_t address)
{
    if (address < w->address || address + n_bytes > w->address + w->count) {
        const int64_t end = c->address + c->n_rows * c->length * c->item_bytes;
        const bool follows = address >= w->address && address <= w->address + 2 * w->count;
        const int64_t n_wanted = leap_max(n_bytes, follows ? 4 * w->count : 0);
        *w = (window){w->bytes, address, leap_min(leap_min(end - address, WINDOW_BYTES), n_wanted)};
        transfer(columns, w->bytes, w->count, w->address);
    }
    if (!columns->has_failed)
        memcpy(bytes, w->bytes + (address - w->address), (size_t)n_bytes);
}

static void refuse_move(leap_columns *columns, const column *c)
{
    leap_error cause;
    if (c)
        leap_error_set(&cause, "/%s/%s is too small for this run", c->table, c->name);
    else
        leap_error_set(&cause, "it has no %s", columns->selected_path);
    fail(columns, cause.message);
}

void leap_columns_move(leap_columns *columns, int64_t row, int64_t first, int64_t count,
                       void *values)
{
    if (count == 0 || columns->has_failed)
        return;
    const column *c = columns->selected < 0 ? NULL : &columns->list[columns->selected];
    if (!c || row < 0 || row >= c->n_rows || first + count > c->length) {
        refuse_move(columns, c);
        return;
    }
    const int64_t address = c->address + (row * c->length + first) * c->item_bytes;
    const int64_t n_bytes = count * c->item_bytes;
    for (int64_t i = 0, bits = 0; columns->keeps_digests && i < count; i++) {
        memcpy(&bits, (const int64_t *)values + i, sizeof bits);
        columns->digests[columns->selected] += leap_digest_of(row * c->length + first + i, bits);
    }
    window *w = &columns->windows[columns->selected];
    if (!w->bytes && n_bytes < WINDOW_BYTES)
        w->bytes = malloc(WINDOW_BYTES);
    if (!w->bytes || n_bytes >= WINDOW_BYTES)
        transfer(columns, values, n_bytes, address);
    else if (columns->is_for_writing)
        write_through(columns, w, values, n_bytes, address);
    else
        read_through(columns, c, w, values, n_bytes, address);
}

void leap_columns_keep_digests(leap_columns *columns)
{
    columns->keeps_digests = true;
}

uint64_t leap_columns_digest(const leap_columns *columns)
{
    return columns->selected < 0 ? 0 : columns->digests[columns->selected];
}

void leap_columns_finish(leap_columns *columns)
{
    for (const window *w = columns->windows; w < columns->windows + columns->count; w++)
        transfer(columns, w->bytes, w->count, w->address);
    if (columns->descriptor < 0)
        return;
    if (!columns->has_failed && fdatasync(columns->descriptor) != 0)
        fail(columns, strerror(errno));
    if (close(columns->descriptor) != 0)
        fail(columns, strerror(errno));
    columns->descriptor = -1;
}
