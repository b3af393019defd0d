#include "adapt/pooled.h"

#include <assert.h>
#include <math.h>

#include "base/minmax.h"
#include "mpi/sums.h"

leap_sweep leap_sweep_begin(const leap_cluster *cluster, int64_t n_items, int64_t n_terms,
                            leap_term_finder *find, const void *context)
{
    assert(n_terms <= LEAP_BUFFER_ROW);
    leap_sync_point_check(cluster->sync);
    return (leap_sweep){cluster, n_items, n_terms, find, .context = context};
}

/* The buffer holds the members' rows, of which the first becomes the sums, and two spare ones. */
static void sum_piece(leap_sweep *s)
{
    const leap_cluster *cluster = s->cluster;
    const int64_t n_rows = leap_sync_point_count_most_chains(cluster->sync);
    const int64_t piece = leap_max(LEAP_BUFFER_WORDS / (s->n_terms * (n_rows + 2)), 1);
    s->first = s->end;
    s->end = leap_min(s->first + piece, s->n_items);
    const int64_t n_columns = (s->end - s->first) * s->n_terms;
    double *rows = leap_sync_point_buffer(cluster->sync), *terms = rows;
    for (LEAP_EACH_MEMBER(member, cluster)) {
        for (int64_t i = s->first; i < s->end; i++, terms += s->n_terms)
            s->find(member, i, s->context, terms);
    }
    if (cluster->sync->n_all_chains > 1)
        leap_comm_sum_columns(
            cluster->sync->groups,
            (leap_table_part){rows, cluster->n_members, n_columns, cluster->n_all_members}, rows,
            (int64_t *)(rows + n_rows * n_columns));
    s->sums = rows;
}

const double *leap_sweep_next(leap_sweep *sweep)
{
    if (sweep->next == sweep->end)
        sum_piece(sweep);
    return sweep->sums + (sweep->next++ - sweep->first) * sweep->n_terms;
}

void leap_find_variance_terms(const leap_chain_stats *member, int64_t i, const void *context,
                              double *terms)
{
    (void)context;
    const double count = (double)member->count;
    terms[LEAP_OF_DRAWS] = count * member->variance[i];
    terms[LEAP_OF_GRADIENTS] = count * member->gradient_variance[i];
    terms[LEAP_SQUARED_SLOPE] = count * member->gradient_mean[i] * member->gradient_mean[i];
}

/* The squared deviations from the cluster's centre, and the squared jumps. */
static void find_mixing_terms(const leap_chain_stats *member, int64_t i, const void *context,
                              double *terms)
{
    const double *centre = context;
    const double offset = member->mean[i] - centre[i];
    terms[0] = (member->variance[i] + offset * offset) * (double)member->count;
    terms[1] = 0.0;
    double before = leap_chain_stats_position(member, 0)[i];
    for (int64_t k = 1; k < member->count; k++) {
        const double now = leap_chain_stats_position(member, k)[i];
        terms[1] += (now - before) * (now - before);
        before = now;
    }
}

leap_least_ess leap_cluster_ess(const leap_cluster *cluster)
{
    const leap_sampler_settings *settings = cluster->sync->settings;
    double correlations[2] = {0.0, 0.0}; /* the greatest of the shared, and of the local */
    leap_sweep sweep =
        leap_sweep_begin(cluster, settings->n_parameters, 2, find_mixing_terms, cluster->centre);
    for (int64_t i = 0; i < settings->n_parameters; i++) {
        const double *sums = leap_sweep_next(&sweep);
        double *greatest = &correlations[i >= leap_count_shared(settings)];
        *greatest = fmax(*greatest, sums[0] > 0.0 ? 1.0 - 0.5 * sums[1] / sums[0] : 1.0);
    }
    leap_shards_max(cluster->sync, correlations, 2);
    const double n_records = (double)cluster->n_records;
    return (leap_least_ess){n_records * (1.0 - correlations[0]) / (1.0 + correlations[0]),
                            n_records * (1.0 - correlations[1]) / (1.0 + correlations[1])};
}

double leap_cluster_min_ess(const leap_cluster *cluster)
{
    const leap_least_ess ess = leap_cluster_ess(cluster);
    return fmin(ess.shared, ess.local);
}
