#include "io/trace/group.h"

#include <assert.h>
#include <string.h>

#include "io/hdf5/attribute.h"

/* The arrays lie past the file's old end, where they may be filled before the edit ends. */
static bool create_arrays(hid_t file, const leap_added_group *g, leap_columns *columns)
{
    bool ok = leap_trace_layout_add_group(file, g->name, g->arrays, g->n_arrays, columns);
    LEAP_H5_LOCAL group = H5Gopen2(file, g->name, H5P_DEFAULT);
    for (const leap_trace_array *a = g->arrays; ok && a < g->arrays + g->n_arrays; a++) {
        LEAP_H5_LOCAL dataset = H5Dopen2(group, a->name, H5P_DEFAULT);
        ok = leap_columns_add(columns, g->name, a->name, dataset, strcmp(a->axes[0], "chain") != 0);
    }
    return ok;
}

static leap_status fail(const leap_comm *comm, const char *path, const char *cause, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "cannot write %s from rank %d: %s", path,
                     leap_comm_rank(comm), cause);
}

/* Collective, and agreed. */
static leap_status fill(leap_comm *comm, const char *path, const leap_added_group *g,
                        leap_columns *columns, int64_t *digests, leap_error *err)
{
    leap_columns_share(columns, comm);
    leap_columns_number_axes(columns, comm);
    leap_columns_keep_digests(columns);
    leap_status st = g->fill(g->context, columns, err);
    leap_columns_finish(columns);
    for (int i = 0; i < g->n_arrays; i++) {
        leap_columns_select(columns, g->name, g->arrays[i].name);
        digests[i] = (uint32_t)leap_columns_digest(columns);
    }
    leap_comm_sum_int64(comm, digests, (size_t)g->n_arrays);
    if (st == LEAP_OK && leap_columns_failure(columns))
        st = fail(comm, path, leap_columns_failure(columns), err);
    return leap_comm_agree(comm, st, err);
}

/* A tool that saves an array again copies the attribute, whose address then is not the array's. */
static bool write_checksums(hid_t file, const leap_added_group *g, const int64_t *digests)
{
    LEAP_H5_LOCAL group = H5Gopen2(file, g->name, H5P_DEFAULT);
    bool ok = true;
    for (int i = 0; ok && i < g->n_arrays; i++) {
        LEAP_H5_LOCAL dataset = H5Dopen2(group, g->arrays[i].name, H5P_DEFAULT);
        const int64_t pair[] = {(int64_t)leap_h5_address(dataset), (uint32_t)digests[i]};
        ok = leap_h5_attributes_write(
            dataset, &(leap_attribute){LEAP_TRACE_CHECKSUMS_NAME, .list = pair, .n_list = 2}, 1);
    }
    return ok;
}

bool leap_trace_group_find_checksum(hid_t array, uint32_t *checksum)
{
    double pair[2];
    if (!leap_h5_attribute_numbers(array, LEAP_TRACE_CHECKSUMS_NAME, pair, 2) ||
        pair[0] != (double)leap_h5_address(array) || !(pair[1] >= 0 && pair[1] <= UINT32_MAX))
        return false;
    *checksum = (uint32_t)pair[1];
    return true;
}

leap_status leap_trace_group_add(leap_comm *comm, const leap_output_claim *claim, bool may_edit,
                                 const leap_added_group *group, leap_error *err)
{
    assert(group->n_arrays <= LEAP_TRACE_MOST_ARRAYS);
    leap_columns *columns = leap_columns_create(claim->path, true);
    leap_status st = leap_comm_agree(comm, columns ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    const bool is_editing = st == LEAP_OK && leap_comm_rank(comm) == 0 && may_edit;
    leap_h5_edit edit;
    bool is_there = false, ok = false;
    if (is_editing) {
        leap_h5_edit_open(&edit, claim->path, claim->undo_path);
        is_there = H5Lexists(edit.file, group->name, H5P_DEFAULT) > 0;
        ok = !is_there && create_arrays(edit.file, group, columns) && leap_h5_edit_pause(&edit);
    }
    leap_comm_broadcast(comm, &ok, sizeof ok, 0);
    int64_t digests[LEAP_TRACE_MOST_ARRAYS] = {0};
    if (ok)
        st = fill(comm, claim->path, group, columns, digests, err);
    leap_columns_destroy(columns);
    if (is_editing) {
        if (leap_output_claim_is_lost(claim))
            leap_comm_abort(LEAP_CLAIM_LOST);
        ok = ok && st == LEAP_OK && leap_h5_edit_resume(&edit) &&
             write_checksums(edit.file, group, digests);
        const char *cause = leap_h5_edit_end(&edit, ok);
        if (st == LEAP_OK && cause && !is_there)
            st = fail(comm, claim->path, cause, err);
    }
    return leap_comm_agree(comm, st, err);
}
