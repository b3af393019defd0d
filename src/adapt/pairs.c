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

/* The first steps of a climb are longer than the last by orders of magnitude, and would drown them.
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
                             int n_most)
{
    const int n = (int)cluster->members[0].chain->settings->n_parameters;
    leap_pairs p = {.both = leap_matrix_new(pool, n, 2 * n_most)};
    p.x = leap_matrix_block(p.both, 0, 0, n, 0);
    p.g = leap_matrix_block(p.both, 0, n_most, n, 0);
    for (int64_t age = 1; p.x.cols < n_most; age++) {
        for (int64_t m = 0; m < cluster->n_members && p.x.cols < n_most; m++) {
            const leap_chain_stats *w = &cluster->members[m];
            const int64_t k = w->count - age;
            if (k < 0 || n_skipped-- > 0)
                continue;
            const double *x = leap_chain_stats_position(w, k), *g = leap_chain_stats_gradient(w, k);
            if (w->is_stationary) {
                add_pair(&p, x, w->mean, g, w->gradient_mean);
            } else {
                add_pair(&p, x, leap_chain_stats_position(w, k - 1), g,
                         leap_chain_stats_gradient(w, k - 1));
                normalise_last_pair(&p);
            }
        }
    }
    return p;
}
