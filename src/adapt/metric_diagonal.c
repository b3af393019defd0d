/* The metric's diagonal: each scale is the fourth root of var(draws) / var(gradients). */
#include <math.h>

#include "adapt/pairs.h"
#include "adapt/pooled.h"
#include "base/minmax.h"

/* A gradient that hardly changes, as on a long slope, says nothing of the scale. */
static const double max_growth = 10.0;
static const double constant_share = 1e-24, widest_flat = 1e12;

/* For stationary chains. Where the density is flat, or a plane between walls, the gradient
 * is constant and only the draws can tell. The same goes for a curved posterior, which is far wider
 * than it is steep. */
static double scale_by_variances(const leap_cluster *cluster, const double *sums)
{
    return cluster->is_curved ||
                   sums[LEAP_OF_GRADIENTS] <= constant_share * sums[LEAP_SQUARED_SLOPE]
               ? sqrt(sums[LEAP_OF_DRAWS] / (double)cluster->n_records)
               : sqrt(sqrt(sums[LEAP_OF_DRAWS]) / sqrt(sums[LEAP_OF_GRADIENTS]));
}

static double scale_by_differences(const leap_chain_stats *stats, const double *weights, int count,
                                   int64_t i)
{
    const int64_t n = stats->chain->settings->n_parameters;
    const double *later = leap_chain_stats_position(stats, stats->count - 1) + i;
    double x = 0.0, g = 0.0;
    for (int age = 0; age < count; age++) {
        const double *earlier = leap_chain_stats_position(stats, stats->count - 2 - age) + i;
        const double dx = weights[age] * (later[0] - earlier[0]),
                     dg = weights[age] * (later[n] - earlier[n]);
        x += dx * dx;
        g += dg * dg;
        later = earlier;
    }
    return sqrt(sqrt(x) / sqrt(g));
}

/* Adds the squares of one side of the pairs, whitened by the chain's metric, to sums. */
static void add_whitened_squares(leap_matrix_pool pool, const leap_chain *chain, leap_matrix side,
                                 bool is_gradient, double *sums)
{
    const double *scale = leap_chain_vector(chain, LEAP_VECTOR_SCALE),
                 *stretches = leap_chain_stretches(chain);
    const leap_matrix directions =
        leap_matrix_over(leap_chain_directions(chain), side.rows, chain->state->rank);
    for (int first = 0; first < side.cols; first += LEAP_PAIRS_BLOCK) {
        leap_matrix_pool block = pool;
        const leap_matrix w = leap_matrix_clone(
            &block, leap_matrix_block(side, 0, first, side.rows,
                                      (int)leap_min(LEAP_PAIRS_BLOCK, side.cols - first)));
        for (int k = 0; k < w.cols; k++) {
            for (int i = 0; i < w.rows; i++)
                LEAP_AT(w, i, k) *= is_gradient ? scale[i] : 1.0 / scale[i];
        }
        const leap_matrix along = leap_blas_product(&block, leap_matrix_transpose(directions), w);
        for (int k = 0; k < along.cols; k++) {
            for (int j = 0; j < along.rows; j++)
                LEAP_AT(along, j, k) *=
                    is_gradient ? stretches[j] : -stretches[j] / (1.0 + stretches[j]);
        }
        leap_blas_multiply(w, 1.0, 1.0, directions, along);
        for (int k = 0; k < w.cols; k++) {
            for (int i = 0; i < w.rows; i++)
                sums[i] += LEAP_AT(w, i, k) * LEAP_AT(w, i, k);
        }
    }
}

/* One narrow direction, such as a sum that is held near 0, enters every gradient and would shrink
 * every scale, which is more than a few directions could undo. So with many parameters the scales
 * are fitted to what the last correction leaves. */
const double *leap_pairs_refine_scale(leap_matrix_pool pool, const leap_cluster *cluster,
                                      const leap_pairs *p)
{
    const leap_chain *chain = cluster->members[0].chain;
    const int n = p->x.rows;
    if (!cluster->is_stationary || cluster->is_curved || chain->state->rank == 0 ||
        n <= chain->settings->max_rank)
        return NULL;
    const leap_matrix sums = leap_matrix_new(&pool, n, 2);
    leap_matrix_fill(sums, 0.0);
    add_whitened_squares(pool, chain, p->x, false, sums.words);
    add_whitened_squares(pool, chain, p->g, true, sums.words + n);
    for (int i = 0; i < n; i++)
        sums.words[i] = leap_chain_vector(chain, LEAP_VECTOR_SCALE)[i] *
                        sqrt(sqrt(sums.words[i] / sums.words[n + i]));
    return sums.words;
}

void leap_pairs_fit_scale(const leap_cluster *cluster, const double *weights, int count,
                          const double *refined)
{
    const leap_sampler_settings *settings = cluster->sync->settings;
    const leap_chain_stats *first = leap_cluster_first(cluster);
    int64_t improper = -1;
    leap_sweep sweep = leap_sweep_begin(cluster, weights ? 0 : settings->n_parameters,
                                        LEAP_N_VARIANCES, leap_find_variance_terms, NULL);
    for (int64_t i = 0; i < settings->n_parameters; i++) {
        double fitted = weights ? scale_by_differences(cluster->members, weights, count, i)
                                : scale_by_variances(cluster, leap_sweep_next(&sweep));
        if (!first)
            continue;
        double *scale = leap_chain_vector(first->chain, LEAP_VECTOR_SCALE) + i;
        if (refined && i < leap_count_shared(settings) && first->gradient_variance[i] > 0.0)
            fitted = refined[i];
        if (fitted > 0.0)
            *scale = fmin(fitted, max_growth * *scale);
        if (improper < 0 && *scale > widest_flat && first->gradient_variance[i] == 0.0)
            improper = i;
    }
    if (improper >= 0)
        leap_sync_point_fail_improper(cluster->sync, improper);
}
