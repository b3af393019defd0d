#include "adapt/pairs.h"

#include <math.h>

static void add_pair(leap_pairs *p, const double *x, const double *x0, const double *g,
                     const double *g0)
{
    for (int i = 0; i < p->x.rows; i++) {
        LEAP_AT(p->x, i, p->x.cols) = x[i] - x0[i];
        LEAP_AT(p->g, i, p->g.cols) = g[i] - g0[i];
    }
    p->g.cols = ++p->x.cols;
}

/* While the density is rising, early steps are orders of magnitude longer than late ones, and would
 * dominate the fit.
 */
static void normalise_last_pair(leap_pairs *p)
{
    const int k = p->x.cols - 1;
    double work = 0.0;
    for (int i = 0; i < p->x.rows; i++)
        work += fabs(LEAP_AT(p->x, i, k) * LEAP_AT(p->g, i, k));
    const double factor = work > 0.0 && isfinite(work) ? 1.0 / sqrt(work) : 1.0;
    for (int i = 0; i < p->x.rows; i++) {
        LEAP_AT(p->x, i, k) *= factor;
        LEAP_AT(p->g, i, k) *= factor;
    }
}

leap_pairs leap_pairs_gather(leap_matrix_pool *pool, const leap_cluster *cluster, int n_skipped,
                             int n_max)
{
    const int n = (int)cluster->members[0].chain->settings->n_parameters;
    leap_pairs p = {.both = leap_matrix_new(pool, n, 2 * n_max)};
    p.x = leap_matrix_block(p.both, 0, 0, n, 0);
    p.g = leap_matrix_block(p.both, 0, n_max, n, 0);
    for (int64_t age = 1; p.x.cols < n_max; age++) {
        for (int64_t m = 0; m < cluster->n_members && p.x.cols < n_max; m++) {
            const leap_chain_stats *stats = &cluster->members[m];
            const int64_t k = stats->count - age;
            if (k < 0 || n_skipped-- > 0)
                continue;
            const double *x = leap_chain_stats_position(stats, k),
                         *g = leap_chain_stats_gradient(stats, k);
            if (stats->is_stationary) {
                add_pair(&p, x, stats->mean, g, stats->gradient_mean);
            } else {
                add_pair(&p, x, leap_chain_stats_position(stats, k - 1), g,
                         leap_chain_stats_gradient(stats, k - 1));
                normalise_last_pair(&p);
            }
        }
    }
    return p;
}
