#include "adapt/metric.h"

#include <stdlib.h>
#include <string.h>

#include "adapt/pairs.h"
#include "base/minmax.h"
#include "kernels/sampler/reparam.h"

/* A fit is cubic in the lesser of the parameters and twice its pairs. */
enum { WIDEST_SPACE = 768, MIN_PAIRS = 3 };
/* With fewer pairs than parameters, one in HELD_SHARE is held out to check the fit, provided that
 * this gives at least MIN_HELD. */
enum { HELD_SHARE = 8, MIN_HELD = 6 };
enum { LAPACK_LINE = 64, ALIGNMENT = 64 };

static size_t correction_bytes(const leap_sampler_settings *settings)
{
    return (size_t)(settings->max_rank * (settings->n_parameters + 1)) * sizeof(double);
}

void leap_metric_copy(const leap_chain *to, const leap_chain *from)
{
    to->state->rank = from->state->rank;
    memcpy(leap_chain_vector(to, LEAP_VECTOR_SCALE), leap_chain_vector(from, LEAP_VECTOR_SCALE),
           (size_t)from->settings->n_parameters * sizeof(double));
    memcpy(leap_chain_directions(to), leap_chain_directions(from),
           correction_bytes(from->settings));
}

static int64_t count_pairs(const leap_cluster *cluster, leap_metric_form form, int64_t n)
{
    const int64_t n_pairs = cluster->n_records - !leap_cluster_is_stationary(cluster);
    if (cluster->members[0].chain->settings->max_rank == 0 && leap_cluster_is_stationary(cluster))
        return 0;
    return leap_min(n_pairs, form == LEAP_METRIC_DENSE || n <= WIDEST_SPACE ? 4 * n + WIDEST_SPACE
                                                                            : WIDEST_SPACE / 2);
}

/* A transform frees the other parameters from the effects. Among very many effects their own
 * correlations would be lost in the noise, but the pairs are enough for them alone. */
static leap_apart find_globals(const leap_sync_point *sync, const leap_cluster *cluster,
                               int64_t n_pairs)
{
    if (!sync->reparam || !leap_reparam_is_on(sync->chains) || cluster->is_curved ||
        sync->options->metric == LEAP_METRIC_DENSE)
        return (leap_apart){0};
    const leap_structure *s = &sync->reparam->structure;
    const bool has_enough = s->n_globals < leap_min(n_pairs, LEAP_MAX_GLOBALS);
    leap_apart apart = {s->globals, has_enough ? s->n_globals : 0, has_enough};
    for (int b = 0; b < s->n_blocks; b++)
        apart.is_all &= s->blocks[b].is_diagonal;
    return apart;
}

void leap_metric_fit(const leap_sync_point *sync, const leap_cluster *cluster)
{
    const leap_metric_form form = sync->options->metric;
    const leap_chain *chain = cluster->members[0].chain;
    const int64_t n = chain->settings->n_parameters, n_pairs = count_pairs(cluster, form, n);
    const bool holds_back =
        leap_cluster_is_stationary(cluster) && n_pairs < n && n_pairs / HELD_SHARE >= MIN_HELD;
    const int n_held = holds_back ? (int)n_pairs / HELD_SHARE : 0;
    const int64_t width = leap_min(n, 2 * n_pairs);
    const leap_apart apart = holds_back ? find_globals(sync, cluster, n_pairs) : (leap_apart){0};
    const int64_t n_words = 2 * (n_pairs + LEAP_PAIRS_BLOCK + 1) * n + 2 * n_pairs * apart.count +
                            12 * width * width + LAPACK_LINE * (width + 8);
    const bool has_directions = chain->settings->max_rank > 0;
    /* BLAS may add in another order at another alignment. */
    double *words =
        aligned_alloc(ALIGNMENT, (size_t)(n_words / ALIGNMENT + 1) * ALIGNMENT * sizeof(double));
    if (!words)
        leap_arena_abandon(sync->arena, LEAP_FAILED, "out of memory");
    leap_matrix_pool pool = {words, words + n_words};
    const leap_pairs p = leap_pairs_gather(&pool, cluster, 0, (int)n_pairs - n_held);
    const leap_pairs held = leap_pairs_gather(&pool, cluster, p.x.cols, n_held);
    const int improper = leap_pairs_fit_scale(pool, cluster, &p);
    chain->state->rank = 0;
    memset(leap_chain_directions(chain), 0, correction_bytes(chain->settings));
    if (improper < 0 && has_directions && n_pairs >= MIN_PAIRS)
        leap_pairs_fit_directions(&pool, cluster, &p, &held, apart, form);
    free(words);
    if (improper >= 0)
        leap_sync_point_fail_improper(sync, improper);
    for (int64_t m = 1; m < cluster->n_members; m++)
        leap_metric_copy(cluster->members[m].chain, chain);
}
