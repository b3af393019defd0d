#include "adapt/sweep.h"

#include <assert.h>

#include "base/minmax.h"
#include "kernels/sampler/team.h"
#include "mpi/sums.h"

void leap_sweep_restart(leap_sweep *sweep, int64_t n_items, int64_t n_terms, leap_term_finder *find,
                        const void *context)
{
    assert(n_terms <= LEAP_BUFFER_ROW);
    *sweep = (leap_sweep){sweep->all, n_items, n_terms, find, .context = context};
}

leap_sweep leap_sweep_begin(leap_clusters all, int64_t n_items, int64_t n_terms,
                            leap_term_finder *find, const void *context)
{
    if (all.n_pooled > 0)
        leap_sync_point_check(all.sync);
    leap_sweep sweep = {.all = all};
    leap_sweep_restart(&sweep, n_items, n_terms, find, context);
    return sweep;
}

/* Writes the piece's terms, with a row for each member of a cluster. Returns the rows. */
static int64_t fill_rows(const leap_sweep *s, double *rows)
{
    const int64_t n_columns = (s->end - s->first) * s->n_terms;
    int64_t n_rows = 0;
    for (int64_t k = s->first / s->n_items; k * s->n_items < s->end; k++) {
        const leap_cluster *cluster = &s->all.clusters[k];
        const int64_t start = k * s->n_items, end = leap_min(start + s->n_items, s->end);
        for (; n_rows < cluster->n_members; n_rows++)
            leap_team_fill(rows + n_rows * n_columns, 0.0, n_columns);
        for (int64_t m = 0; m < cluster->n_members; m++) {
            for (int64_t i = leap_max(start, s->first); i < end; i++)
                s->find(cluster, &cluster->members[m], i - start, s->context,
                        rows + m * n_columns + (i - s->first) * s->n_terms);
        }
    }
    return n_rows;
}

/* The buffer holds the members' rows, of which the first becomes the sums, and two spare ones. */
static void sum_piece(leap_sweep *s, double *rows)
{
    const leap_sync_point *sync = s->all.sync;
    const int64_t max_rows = leap_sync_point_count_most_chains(sync);
    const int64_t piece = leap_max(LEAP_BUFFER_WORDS / (s->n_terms * (max_rows + 2)), 1);
    const bool is_pooled = s->end < s->all.n_pooled * s->n_items;
    s->first = s->end;
    s->end = leap_min(s->first + piece, (is_pooled ? s->all.n_pooled : s->all.count) * s->n_items);
    const int64_t n_columns = (s->end - s->first) * s->n_terms, n_rows = fill_rows(s, rows);
    if (is_pooled)
        leap_comm_sum_columns(sync->groups,
                              (leap_table_part){rows, n_rows, n_columns, sync->n_all_chains}, rows,
                              (int64_t *)(rows + max_rows * n_columns));
}

const double *leap_sweep_next(leap_sweep *sweep)
{
    double *sums = leap_sync_point_buffer(sweep->all.sync);
    if (sweep->next == sweep->end)
        sum_piece(sweep, sums);
    return sums + (sweep->next++ - sweep->first) * sweep->n_terms;
}

void leap_find_variance_terms(const leap_cluster *cluster, const leap_chain_stats *member,
                              int64_t i, const void *context, double *terms)
{
    (void)cluster;
    (void)context;
    const double count = (double)member->count;
    terms[LEAP_OF_DRAWS] = count * member->variance[i];
    terms[LEAP_OF_GRADIENTS] = count * member->gradient_variance[i];
    terms[LEAP_SQUARED_SLOPE] = count * member->gradient_mean[i] * member->gradient_mean[i];
}
