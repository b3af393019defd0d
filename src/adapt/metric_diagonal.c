/* The metric's diagonal: each scale is the fourth root of var(draws) / var(gradients). */
#include <math.h>

#include "adapt/pairs.h"
#include "base/minmax.h"

/* A gradient that hardly changes, as on a long slope, says nothing of the scale. */
static const double max_growth = 10.0;
static const double widest_flat = 1e12;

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
    const leap_chain_stats *first = cluster->members;
    double *scale = leap_chain_vector(first->chain, LEAP_VECTOR_SCALE);
    for (int64_t i = 0; i < settings->n_parameters; i++) {
        double fitted =
            weights ? scale_by_differences(first, weights, count, i) : cluster->scales[i];
        if (refined && i < leap_count_shared(settings) && first->gradient_variance[i] > 0.0)
            fitted = refined[i];
        if (fitted > 0.0)
            scale[i] = fmin(fitted, max_growth * scale[i]);
        if (scale[i] > widest_flat && first->gradient_variance[i] == 0.0)
            leap_sync_point_fail_improper(cluster->sync, i);
    }
}
