#include "io/trace/axis.h"

#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "io/file.h"
#include "io/hdf5/header.h"

/* A kill may cut a write short between pages, and a power cut between sectors. So the table starts
 * with a page, and a dataset's extents lie within one sector. */
enum { SECTOR_BYTES = 512, PAGE_BYTES = 4096 };

void leap_trace_axis_clear(leap_trace_axis *axis)
{
    free(axis->members);
    free(axis->table);
    *axis = (leap_trace_axis){0};
}

static int rank_of(const leap_axis_member *member)
{
    return member->column ? LEAP_TRACE_LEADING_AXES + member->column->shape.rank : 1;
}

static int draw_axis_of(const leap_axis_member *member)
{
    return member->column ? 1 : 0;
}

static hid_t open_member(hid_t file, const leap_axis_member *member)
{
    if (member->column)
        return H5Dopen2(file, member->column->stored_path, H5P_DEFAULT);
    LEAP_H5_LOCAL group = H5Gopen2(file, leap_trace_group_name(member->group), H5P_DEFAULT);
    return H5Dopen2(group, "draw", H5P_DEFAULT);
}

static bool list_members(leap_trace_axis *axis, leap_h5_edit *edit, const leap_trace_layout *layout)
{
    leap_trace_axis_clear(axis);
    axis->members = calloc((size_t)layout->n_columns + LEAP_TRACE_N_GROUPS, sizeof *axis->members);
    if (!axis->members)
        return false;
    for (int i = 0; i < layout->n_columns; i++)
        axis->members[axis->n_members++].column = &layout->columns[i];
    for (leap_trace_group which = 0; which < LEAP_TRACE_N_GROUPS; which++) {
        if (leap_trace_layout_has_group(layout, which))
            axis->members[axis->n_members++].group = which;
    }
    bool ok = true;
    for (int i = 0; ok && i < axis->n_members; i++) {
        LEAP_H5_LOCAL dataset = open_member(edit->file, &axis->members[i]);
        axis->members[i].header = leap_h5_address(dataset);
        ok = leap_storage_require(edit, axis->members[i].header != HADDR_UNDEF);
    }
    return ok;
}

static bool identify(hid_t file, const leap_trace_layout *layout, const leap_column *column,
                     leap_storage *storage)
{
    leap_shape stored;
    LEAP_H5_LOCAL dataset = H5Dopen2(file, column->stored_path, H5P_DEFAULT);
    return leap_storage_identify(dataset, storage) && storage->values.type == column->type &&
           leap_h5_shape(dataset, &stored) &&
           stored.rank == LEAP_TRACE_LEADING_AXES + column->shape.rank &&
           stored.dims[0] == layout->n_chains &&
           memcmp(stored.dims + LEAP_TRACE_LEADING_AXES, column->shape.dims,
                  (size_t)column->shape.rank * sizeof *stored.dims) == 0;
}

/* A dataset that is to be lengthened. */
typedef struct {
    haddr_t header;
    int axis;
    size_t chunk_bytes;  /* 0 for coordinates */
    int64_t n_allocated; /* the draws that its chunks hold, or for coordinates surely number */
} growth;

/* HDF5 would free the chunks past a lowered extent, and allocate those past a raised one again. So
 * the extent is set in the header's bytes, and the chunks are counted in those of the index. */
static bool set_extent(leap_h5_edit *edit, growth *g, int64_t n_draws)
{
    leap_h5_index index;
    if (!leap_h5_header_set(edit, g->header, g->axis, n_draws) ||
        !leap_h5_header_index(edit, g->header, &index) || index.extents.dims[g->axis] == 0)
        return false;
    const int64_t extent = index.extents.dims[g->axis];
    leap_h5_finder finder = {.file = edit};
    int64_t low = 0, high = (n_draws + extent - 1) / extent, start[LEAP_MAX_RANK] = {0};
    bool ok = true;
    for (int64_t row = high - 1; ok && low < high; row = (low + high) / 2) {
        leap_h5_chunk chunk;
        start[g->axis] = row * extent;
        ok = leap_h5_chunk_find(&finder, &index, start, &chunk);
        if (chunk.address != HADDR_UNDEF)
            low = row + 1;
        else
            high = row;
    }
    leap_h5_finder_clear(&finder);
    g->n_allocated = (g->chunk_bytes > 0 ? low : low - 1) * extent;
    return ok;
}

static growth plan_growth(const leap_store *store)
{
    return (growth){store->header, 1, leap_store_chunk_bytes(store, store->is_packed), 0};
}

static bool grow(leap_h5_edit *edit, const growth *g, int64_t n_draws, int64_t n_committed)
{
    if (g->n_allocated >= n_draws)
        return true;
    LEAP_H5_LOCAL dataset = leap_h5_open_at(edit->file, g->header);
    if (g->chunk_bytes == 0)
        return leap_trace_layout_number(dataset, leap_max(g->n_allocated, n_committed), n_draws);
    return leap_h5_edit_allocate(edit, dataset, g->axis, g->n_allocated, g->chunk_bytes);
}

bool leap_trace_axis_resize(leap_trace_axis *axis, leap_h5_edit *edit,
                            const leap_trace_layout *layout, int64_t n_draws, int64_t n_committed,
                            leap_storage *storages)
{
    bool ok = list_members(axis, edit, layout);
    for (int i = 0; ok && i < layout->n_columns; i++)
        ok = leap_storage_require(edit,
                                  identify(edit->file, layout, &layout->columns[i], &storages[i]));
    growth *growths = calloc(2 * (size_t)axis->n_members + 1, sizeof *growths);
    int n_growths = 0;
    ok = ok && growths && leap_h5_edit_pause(edit);
    for (int i = 0; ok && i < axis->n_members; i++) {
        if (!axis->members[i].column) {
            growths[n_growths++] = (growth){.header = axis->members[i].header};
            continue;
        }
        ok = leap_storage_require(edit, leap_storage_load(edit, &storages[i]));
        growths[n_growths++] = plan_growth(&storages[i].values);
        if (storages[i].checksums.header != 0)
            growths[n_growths++] = plan_growth(&storages[i].checksums);
    }
    for (int i = 0; ok && i < n_growths; i++)
        ok = leap_storage_require(edit, set_extent(edit, &growths[i], n_draws));
    ok = ok && leap_h5_edit_resume(edit);
    for (int i = 0; ok && i < n_growths; i++)
        ok = grow(edit, &growths[i], n_draws, n_committed);
    free(growths);
    return ok;
}

static size_t round_up(size_t n_bytes, size_t unit)
{
    return (n_bytes + unit - 1) / unit * unit;
}

static void plan_table(leap_trace_axis *axis)
{
    for (int i = 0; i < axis->n_members; i++) {
        leap_axis_member *member = &axis->members[i];
        const size_t n_bytes = leap_h5_header_block_bytes(rank_of(member));
        const size_t sector_end = round_up(axis->table_bytes, SECTOR_BYTES);
        member->offset = axis->table_bytes + n_bytes > sector_end ? sector_end : axis->table_bytes;
        axis->table_bytes = member->offset + n_bytes;
    }
}

static void set_table(leap_trace_axis *axis, int64_t n_draws)
{
    for (int i = 0; i < axis->n_members; i++) {
        const leap_axis_member *member = &axis->members[i];
        leap_h5_header_set_in_block(axis->table + member->offset, draw_axis_of(member), n_draws);
    }
}

static haddr_t find_count(hid_t file)
{
    LEAP_H5_LOCAL count = H5Dopen2(file, LEAP_TRACE_COMMITTED_NAME, H5P_DEFAULT);
    return H5Dget_offset(count);
}

bool leap_trace_axis_open(leap_trace_axis *axis, leap_h5_edit *edit,
                          const leap_trace_layout *layout, int64_t n_committed,
                          leap_storage *storages)
{
    plan_table(axis);
    axis->table = calloc(1, axis->table_bytes + 1);
    axis->count_address = find_count(edit->file);
    const haddr_t room = leap_h5_edit_reserve(edit, PAGE_BYTES + axis->table_bytes);
    axis->table_address = round_up(room, PAGE_BYTES);
    bool ok = axis->table && axis->count_address != HADDR_UNDEF && room != HADDR_UNDEF &&
              leap_h5_edit_pause(edit);
    for (int i = 0; ok && i < layout->n_columns; i++)
        ok = leap_storage_load(edit, &storages[i]);
    for (int i = 0; ok && i < axis->n_members; i++) {
        const leap_axis_member *member = &axis->members[i];
        ok = leap_h5_header_detach(edit, member->header, axis->table_address + member->offset,
                                   axis->table + member->offset);
    }
    if (!ok)
        return false;
    set_table(axis, n_committed);
    return leap_h5_edit_write(edit, axis->table_address, axis->table, axis->table_bytes);
}

bool leap_trace_axis_show(leap_trace_axis *axis, int file, int64_t n_committed)
{
    set_table(axis, n_committed);
    return leap_file_write(file, axis->table, axis->table_bytes, (off_t)axis->table_address) &&
           leap_file_write(file, &n_committed, sizeof n_committed, (off_t)axis->count_address);
}
