/* Statistics over the shards and over the groups of a sync point. Every rank gets the same bits,
 * however the groups divide the chains. A call named after the shards is collective over those
 * alone, and any other is collective. Each begins with a check (sync_point.h).
 *
 * Every rank then repeats what follows from the statistics, so that code must not use BLAS or libm,
 * which round differently on another CPU. What needs them is done by one rank, and broadcast. */
#ifndef LEAP_ADAPT_REDUCE_H
#define LEAP_ADAPT_REDUCE_H

#include "adapt/sync_point.h"

/* Local. Those of kernels/math/fixed_math.h, for any argument. */
double leap_same_log(double x);
double leap_same_exp(double x);

/* Local. Where this shard's part of a sum over parameters begins, since the shared ones count once.
 */
static inline int64_t leap_shards_first_counted(const leap_sync_point *sync)
{
    return leap_comm_rank(sync->shards) == 0 ? 0 : leap_count_shared(sync->settings);
}

/* In place. No value whose maximum is taken may be NaN. */
void leap_shards_sum(const leap_sync_point *sync, double *values, int64_t count);
void leap_shards_max(const leap_sync_point *sync, double *values, int64_t count);
/* From the first shard. */
void leap_shards_broadcast(const leap_sync_point *sync, void *bytes, size_t n_bytes);

/* Sums over chains, to which each gives at most one row of terms. */
typedef struct {
    const leap_sync_point *sync;
    int64_t n_terms, n_rows;
    double *rows;
} leap_tally;

/* These two are local. */
leap_tally leap_tally_begin(const leap_sync_point *sync, int64_t n_terms);
void leap_tally_add(leap_tally *tally, const double *terms);
/* [n_terms], in the arena. */
double *leap_tally_finish(const leap_tally *tally);

/* In place. */
void leap_groups_count(const leap_sync_point *sync, int64_t *values, int64_t count);
void leap_groups_count_earlier(const leap_sync_point *sync, int64_t *values, int64_t count);
void leap_groups_max(const leap_sync_point *sync, double *values, int64_t count);

int64_t leap_groups_least(const leap_sync_point *sync, int64_t value);
/* Each group offers an id with its score. Gives the highest score, and the least id that has it. */
int64_t leap_groups_choose(const leap_sync_point *sync, double *score, int64_t id);
bool leap_groups_any(const leap_sync_point *sync, bool is_true);

/* A group other than the root that has no use for the bytes may give NULL. */
void leap_groups_broadcast(const leap_sync_point *sync, void *bytes, size_t n_bytes, int root);
/* The root's bytes themselves there, and elsewhere a copy in the arena. */
void *leap_groups_copy(const leap_sync_point *sync, void *bytes, size_t n_bytes, int root);
/* The state of the run's first chain. */
leap_chain_state leap_groups_first_state(const leap_sync_point *sync);

#endif
