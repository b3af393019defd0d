#include "io/trace/by_rank.h"

#include <assert.h>

#include "base/minmax.h"
#include "io/hdf5/attribute.h"

enum { MOST_IN_ATTRIBUTES = 8 };

void leap_by_rank_gather(leap_by_rank *lists, leap_comm *comm, const leap_attribute *figures,
                         int count)
{
    assert(count <= LEAP_TRACE_MOST_ARRAYS);
    const int rank = leap_comm_rank(comm), first = rank - rank % LEAP_BY_RANK_TEAM;
    lists->n_ranks = leap_comm_size(comm);
    lists->n_figures = count;
    const int n_members = (int)leap_min(lists->n_ranks - first, LEAP_BY_RANK_TEAM);
    lists->team = (leap_share){first, rank == first ? n_members : 0};
    leap_comm *team =
        n_members < lists->n_ranks ? leap_comm_select(comm, first, 1, n_members) : NULL;
    for (int i = 0; i < count; i++) {
        lists->names[i] = figures[i].name;
        leap_comm_gather(team ? team : comm, &figures[i].integer, sizeof(int64_t),
                         lists->values[i]);
    }
    leap_comm_destroy(team);
}

static leap_status fill(void *context, leap_columns *columns, leap_error *err)
{
    (void)err;
    leap_by_rank *lists = context;
    for (int i = 0; i < lists->n_figures; i++) {
        leap_columns_select(columns, LEAP_TRACE_RANKS_GROUP, lists->names[i]);
        leap_columns_move(columns, 0, lists->team.first, lists->team.count, lists->values[i]);
    }
    return LEAP_OK;
}

leap_status leap_by_rank_add_group(leap_by_rank *lists, leap_comm *comm,
                                   const leap_output_claim *claim, bool may_edit, leap_error *err)
{
    if (lists->n_ranks <= MOST_IN_ATTRIBUTES)
        return LEAP_OK;
    leap_trace_array arrays[LEAP_TRACE_MOST_ARRAYS];
    for (int i = 0; i < lists->n_figures; i++)
        arrays[i] = (leap_trace_array){lists->names[i], true, 1, {"rank"}, {lists->n_ranks}};
    const leap_added_group group = {LEAP_TRACE_RANKS_GROUP, arrays, lists->n_figures, fill, lists};
    return leap_trace_group_add(comm, claim, may_edit, &group, err);
}

bool leap_by_rank_write_attributes(const leap_by_rank *lists, hid_t file)
{
    bool ok = true;
    for (int i = 0; ok && i < lists->n_figures; i++) {
        const leap_attribute list = {lists->names[i], .list = lists->values[i],
                                     .n_list = lists->n_ranks};
        ok = lists->n_ranks <= MOST_IN_ATTRIBUTES
                 ? leap_h5_attributes_write(file, &list, 1)
                 : H5Aexists(file, list.name) <= 0 || H5Adelete(file, list.name) >= 0;
    }
    return ok;
}

bool leap_by_rank_remove_group(hid_t file)
{
    return H5Lexists(file, LEAP_TRACE_RANKS_GROUP, H5P_DEFAULT) <= 0 ||
           H5Ldelete(file, LEAP_TRACE_RANKS_GROUP, H5P_DEFAULT) >= 0;
}
