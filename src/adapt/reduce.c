#include "adapt/reduce.h"

#include <math.h>
#include <string.h>

#include "base/minmax.h"
#include "kernels/math/fixed_math.h"
#include "mpi/sums.h"

double leap_same_log(double x)
{
    if (!(x > 0.0 && x < INFINITY))
        return log(x); /* which is infinite or NaN */
    return isnormal(x) ? leap_fixed_log(x) : leap_fixed_log(x * 0x1p64) - 64.0 * M_LN2;
}

double leap_same_exp(double x)
{
    return x < INFINITY ? leap_fixed_exp(x) : x;
}

void leap_shards_sum(const leap_sync_point *sync, double *values, int64_t count)
{
    const int n_shards = leap_comm_size(sync->shards);
    if (n_shards == 1)
        return;
    int64_t *spare = LEAP_NEW(sync->arena, int64_t, (size_t)(2 * count));
    leap_sync_point_check_shards(sync);
    leap_comm_sum_columns(sync->shards, (leap_table_part){values, 1, count, n_shards}, values,
                          spare);
}

void leap_shards_max(const leap_sync_point *sync, double *values, int64_t count)
{
    leap_sync_point_check_shards(sync);
    leap_comm_greatest(sync->shards, values, count);
}

void leap_shards_broadcast(const leap_sync_point *sync, void *bytes, size_t n_bytes)
{
    leap_sync_point_check_shards(sync);
    leap_comm_broadcast(sync->shards, bytes, n_bytes, 0);
}

leap_tally leap_tally_begin(const leap_sync_point *sync, int64_t n_terms)
{
    return (leap_tally){sync, .n_terms = n_terms};
}

void leap_tally_add(leap_tally *tally, const double *terms)
{
    const size_t row_bytes = (size_t)tally->n_terms * sizeof *terms;
    tally->rows =
        leap_arena_grow(tally->sync->arena, tally->rows, (size_t)tally->n_rows, row_bytes);
    memcpy(tally->rows + tally->n_rows++ * tally->n_terms, terms, row_bytes);
}

double *leap_tally_finish(const leap_tally *tally)
{
    const leap_sync_point *sync = tally->sync;
    double *sums = LEAP_NEW(sync->arena, double, (size_t)tally->n_terms);
    int64_t *spare = LEAP_NEW(sync->arena, int64_t, (size_t)(2 * tally->n_terms));
    leap_sync_point_check(sync);
    leap_comm_sum_columns(
        sync->groups,
        (leap_table_part){tally->rows, tally->n_rows, tally->n_terms, sync->n_all_chains}, sums,
        spare);
    return sums;
}

void leap_groups_count(const leap_sync_point *sync, int64_t *values, int64_t count)
{
    leap_sync_point_check(sync);
    leap_comm_sum_int64(sync->groups, values, (size_t)count);
}

void leap_groups_count_earlier(const leap_sync_point *sync, int64_t *values, int64_t count)
{
    leap_sync_point_check(sync);
    leap_comm_sum_lower_ranks(sync->groups, values, count);
}

void leap_groups_max(const leap_sync_point *sync, double *values, int64_t count)
{
    leap_sync_point_check(sync);
    leap_comm_greatest(sync->groups, values, count);
}

int64_t leap_groups_least(const leap_sync_point *sync, int64_t value)
{
    leap_sync_point_check(sync);
    leap_comm_min_int64(sync->groups, &value, 1);
    return value;
}

int64_t leap_groups_choose(const leap_sync_point *sync, double *score, int64_t id)
{
    const double own = *score;
    leap_groups_max(sync, score, 1);
    return leap_groups_least(sync, own == *score ? id : INT64_MAX);
}

bool leap_groups_any(const leap_sync_point *sync, bool is_true)
{
    return leap_groups_least(sync, !is_true) == 0;
}

void leap_groups_broadcast(const leap_sync_point *sync, void *bytes, size_t n_bytes, int root)
{
    const size_t piece = LEAP_BUFFER_WORDS * sizeof(double);
    leap_sync_point_check(sync);
    for (size_t done = 0; done < n_bytes; done += piece)
        leap_comm_broadcast(sync->groups,
                            bytes ? (char *)bytes + done : (char *)leap_sync_point_buffer(sync),
                            leap_min_size(piece, n_bytes - done), root);
}

void *leap_groups_copy(const leap_sync_point *sync, void *bytes, size_t n_bytes, int root)
{
    if (leap_comm_rank(sync->groups) != root)
        bytes = leap_arena_alloc(sync->arena, n_bytes, 1);
    leap_groups_broadcast(sync, bytes, n_bytes, root);
    return bytes;
}

leap_chain_state leap_groups_first_state(const leap_sync_point *sync)
{
    leap_chain_state state = *sync->chains[0].state;
    leap_groups_broadcast(sync, &state, sizeof state, 0);
    return state;
}
