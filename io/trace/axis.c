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

static bool list_members(leap_trace_axis *axis, hid_t file, const leap_trace_layout *layout)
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
        LEAP_H5_LOCAL dataset = open_member(file, &axis->members[i]);
        ok = H5Rcreate(&axis->members[i].header, dataset, ".", H5R_OBJECT, -1) >= 0;
    }
    return ok;
}

/* Another tool may have saved the file again, in a form that ranks cannot write in place. */
static bool is_as_created(hid_t dataset, hid_t creation, const leap_trace_layout *layout,
                          const leap_column *column)
{
    H5D_alloc_time_t when = H5D_ALLOC_TIME_ERROR;
    leap_shape stored;
    return H5Pget_alloc_time(creation, &when) >= 0 && when == H5D_ALLOC_TIME_EARLY &&
           H5Pget_nfilters(creation) == 0 && leap_h5_shape(dataset, &stored) &&
           stored.rank == LEAP_TRACE_LEADING_AXES + column->shape.rank &&
           stored.dims[0] == layout->n_chains &&
           memcmp(stored.dims + LEAP_TRACE_LEADING_AXES, column->shape.dims,
                  (size_t)column->shape.rank * sizeof *stored.dims) == 0;
}

static bool count_allocated(hid_t file, const leap_trace_layout *layout, leap_axis_member *member)
{
    const leap_column *column = member->column;
    LEAP_H5_LOCAL dataset = open_member(file, member);
    LEAP_H5_LOCAL creation = H5Dget_create_plist(dataset);
    hsize_t chunk[LEAP_MAX_RANK];
    if (!is_as_created(dataset, creation, layout, column) ||
        H5Pget_chunk(creation, LEAP_MAX_RANK, chunk) < 0 || chunk[0] != 1)
        return false;
    hsize_t draw_bytes = (hsize_t)layout->n_chains * leap_column_item_bytes(column);
    for (int i = 0; i < column->shape.rank; i++) {
        const hsize_t width = chunk[LEAP_TRACE_LEADING_AXES + i];
        draw_bytes *= ((hsize_t)column->shape.dims[i] + width - 1) / width * width;
    }
    member->n_allocated = (int64_t)(H5Dget_storage_size(dataset) / draw_bytes);
    return true;
}

static bool extend(hid_t file, const leap_axis_member *member, int64_t n_draws, int64_t n_committed)
{
    LEAP_H5_LOCAL dataset = open_member(file, member);
    LEAP_H5_LOCAL space = H5Dget_space(dataset);
    hsize_t dims[LEAP_MAX_RANK];
    if (H5Sget_simple_extent_dims(space, dims, NULL) != rank_of(member))
        return false;
    dims[draw_axis_of(member)] = (hsize_t)n_draws;
    return H5Dset_extent(dataset, dims) >= 0 &&
           (member->column || leap_trace_layout_number(dataset, n_committed, n_draws));
}

static bool require_own_form(leap_h5_edit *edit, bool is_own)
{
    if (!is_own)
        edit->objection = "another tool has saved it again, in a form that cannot take more draws; "
                          "put the run's own file back, or start again";
    return is_own;
}

/* HDF5 treats the chunks past an extent as missing, and would allocate them again. So the extents
 * are first raised over the existing chunks by editing the headers directly. */
bool leap_trace_axis_resize(leap_trace_axis *axis, leap_h5_edit *edit,
                            const leap_trace_layout *layout, int64_t n_draws, int64_t n_committed)
{
    bool ok = list_members(axis, edit->file, layout);
    for (int i = 0; ok && i < axis->n_members; i++) {
        leap_axis_member *member = &axis->members[i];
        member->n_allocated = n_committed;
        if (member->column && n_draws > n_committed)
            ok = require_own_form(edit, count_allocated(edit->file, layout, member));
    }
    ok = ok && leap_h5_edit_pause(edit);
    for (int i = 0; ok && i < axis->n_members; i++) {
        const leap_axis_member *member = &axis->members[i];
        const int64_t extent = leap_min(member->n_allocated, n_draws);
        ok = require_own_form(
            edit, leap_h5_header_set(edit, member->header, draw_axis_of(member), extent));
    }
    ok = ok && leap_h5_edit_resume(edit);
    for (int i = 0; ok && i < axis->n_members; i++) {
        const leap_axis_member *member = &axis->members[i];
        if (member->n_allocated >= n_draws)
            continue;
        edit->adds_chunks |= member->column != NULL;
        ok = extend(edit->file, member, n_draws, n_committed);
    }
    return ok;
}

static size_t round_up(size_t n_bytes, size_t unit)
{
    return (n_bytes + unit - 1) / unit * unit;
}

/* Returns the bytes that the aliases take. */
static size_t plan_table(leap_trace_axis *axis)
{
    size_t alias_bytes = 0;
    for (int i = 0; i < axis->n_members; i++) {
        leap_axis_member *member = &axis->members[i];
        const size_t n_bytes = leap_h5_header_block_bytes(rank_of(member));
        const size_t sector_end = round_up(axis->table_bytes, SECTOR_BYTES);
        member->offset = axis->table_bytes + n_bytes > sector_end ? sector_end : axis->table_bytes;
        axis->table_bytes = member->offset + n_bytes;
        alias_bytes += member->column ? leap_h5_header_alias_bytes(rank_of(member)) : 0;
    }
    return alias_bytes;
}

/* Bytes of the file that HDF5 leaves alone: the values of a dataset that no group lists. */
static haddr_t reserve(hid_t file, size_t n_bytes)
{
    LEAP_H5_LOCAL space = H5Screate_simple(1, &(hsize_t){n_bytes}, NULL);
    LEAP_H5_LOCAL creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    LEAP_H5_LOCAL dataset = H5Dcreate_anon(file, H5T_NATIVE_UINT8, space, creation, H5P_DEFAULT);
    return H5Oincr_refcount(dataset) >= 0 ? H5Dget_offset(dataset) : HADDR_UNDEF;
}

static void set_table(leap_trace_axis *axis, int64_t n_draws)
{
    for (int i = 0; i < axis->n_members; i++) {
        const leap_axis_member *member = &axis->members[i];
        leap_h5_header_set_in_block(axis->table + member->offset, draw_axis_of(member), n_draws);
    }
}

bool leap_trace_axis_open(leap_trace_axis *axis, leap_h5_edit *edit,
                          const leap_trace_layout *layout, int64_t n_committed, hobj_ref_t *aliases)
{
    if (!list_members(axis, edit->file, layout))
        return false;
    const size_t alias_bytes = plan_table(axis);
    axis->table = calloc(1, axis->table_bytes + 1);
    haddr_t next = reserve(edit->file, alias_bytes + PAGE_BYTES + axis->table_bytes);
    axis->table_address = round_up(next + alias_bytes, PAGE_BYTES);
    bool ok = axis->table && next != HADDR_UNDEF && leap_h5_edit_pause(edit);
    for (int i = 0; ok && i < axis->n_members; i++) {
        const leap_axis_member *member = &axis->members[i];
        if (member->column) {
            aliases[i] = next;
            ok = leap_h5_header_alias(edit, member->header, next);
            next += leap_h5_header_alias_bytes(rank_of(member));
        }
        ok = ok && leap_h5_header_detach(edit, member->header, axis->table_address + member->offset,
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
    return leap_file_write(file, axis->table, axis->table_bytes, (off_t)axis->table_address);
}
