#include "adapt/metric.h"

#include <string.h>

#include "adapt/pairs.h"
#include "base/minmax.h"
#include "kernels/sampler/reparam.h"

/* A fit is cubic in the lesser of the parameters and twice its pairs. */
enum { WIDEST_SPACE = 768, MIN_PAIRS = 3 };
/* With fewer pairs than parameters, one in HELD_SHARE is held out to check the fit, provided that
 * this gives at least MIN_HELD. */
enum { HELD_SHARE = 8, MIN_HELD = 6 };
/* Local parameters add noise to the shared ones' gradients, even in a normal. With fewer pairs than
 * this for each parameter, it would pass for directions. Up to NOISY_HELD are then held out. */
enum { AMPLE_PAIRS = 8, NOISY_HELD = 16 };
enum { LAPACK_LINE = 64 };

static size_t scale_bytes(const leap_sampler_settings *settings)
{
    return (size_t)settings->n_parameters * sizeof(double);
}

static size_t correction_bytes(const leap_sampler_settings *settings)
{
    return (size_t)(settings->max_rank * (leap_count_shared(settings) + 1)) * sizeof(double);
}

void leap_metric_copy(const leap_chain *to, const leap_chain *from)
{
    to->state->rank = from->state->rank;
    memcpy(leap_chain_vector(to, LEAP_VECTOR_SCALE), leap_chain_vector(from, LEAP_VECTOR_SCALE),
           scale_bytes(from->settings));
    memcpy(leap_chain_directions(to), leap_chain_directions(from),
           correction_bytes(from->settings));
}

void leap_metric_broadcast(const leap_sync_point *sync, const leap_chain *chain, int root)
{
    leap_groups_broadcast(sync, chain ? &chain->state->rank : NULL, sizeof(int), root);
    leap_groups_broadcast(sync, chain ? leap_chain_vector(chain, LEAP_VECTOR_SCALE) : NULL,
                          scale_bytes(sync->settings), root);
    leap_groups_broadcast(sync, chain ? leap_chain_directions(chain) : NULL,
                          correction_bytes(sync->settings), root);
}

void leap_metric_spread(const leap_cluster *cluster)
{
    const leap_chain *chain = cluster->n_members > 0 ? cluster->members[0].chain : NULL;
    leap_metric_broadcast(cluster->sync, chain, cluster->home);
    for (int64_t m = 1; m < cluster->n_members; m++)
        leap_metric_copy(cluster->members[m].chain, chain);
}

static int count_pairs(const leap_cluster *cluster, int64_t n)
{
    const bool is_dense = cluster->sync->options->metric == LEAP_METRIC_DENSE;
    return (int)leap_min(cluster->n_records - !cluster->is_stationary,
                         is_dense || n <= WIDEST_SPACE ? 4 * n + WIDEST_SPACE : WIDEST_SPACE / 2);
}

static bool are_too_noisy(const leap_cluster *cluster, int64_t n_pairs, int64_t n)
{
    return leap_has_locals(cluster->sync->settings) && n_pairs < AMPLE_PAIRS * n;
}

static int count_held(const leap_cluster *cluster, int n_pairs, int64_t n)
{
    if (are_too_noisy(cluster, n_pairs, n))
        return (int)leap_max(n_pairs / HELD_SHARE, leap_min(n_pairs / 3, NOISY_HELD));
    return cluster->is_stationary && n_pairs < n && n_pairs / HELD_SHARE >= MIN_HELD
               ? n_pairs / HELD_SHARE
               : 0;
}

/* A transform frees the other parameters from the effects. Among very many effects their own
 * correlations would be lost in the noise, but the pairs are enough for them alone. */
static leap_apart find_globals(const leap_cluster *cluster, int64_t n_pairs)
{
    const leap_sync_point *sync = cluster->sync;
    const leap_structure *s = sync->structure;
    if (!s || !leap_reparam_is_on(sync->chains) || cluster->is_curved ||
        sync->options->metric == LEAP_METRIC_DENSE ||
        s->n_globals >= leap_min(n_pairs, LEAP_MAX_GLOBALS) ||
        are_too_noisy(cluster, n_pairs, s->n_globals))
        return (leap_apart){0};
    leap_apart apart = {s->globals, s->n_globals, true};
    for (int b = 0; b < s->n_blocks; b++)
        apart.is_all &= s->blocks[b].is_diagonal;
    return apart;
}

/* What the fitter works with. */
typedef struct {
    leap_matrix_pool pool;
    leap_pairs p, held;
    leap_apart apart;
} correction;

static correction prepare(const leap_cluster *cluster, int n_pairs)
{
    const int64_t n = leap_count_shared(cluster->sync->settings);
    const int n_held = count_held(cluster, n_pairs, n);
    const int64_t n_columns = 2 * (int64_t)n_pairs, width = leap_min(n, n_columns);
    correction c = {.apart = n_held > 0 ? find_globals(cluster, n_pairs) : (leap_apart){0}};
    c.pool = leap_sync_point_take_pool(cluster->sync,
                                       (n_columns + 2 * (int64_t)(LEAP_PAIRS_BLOCK + 1)) * n +
                                           n_columns * c.apart.count + 12 * width * width +
                                           LAPACK_LINE * (width + 8));
    c.p = leap_pairs_new(&c.pool, (int)n, n_pairs - n_held);
    c.held = leap_pairs_new(&c.pool, (int)n, n_held);
    return c;
}

/* Collective over the shards. The first one's BLAS has had a part in all of this. */
static void share_correction(const leap_sync_point *sync, const leap_chain *chain)
{
    leap_shards_broadcast(sync, &chain->state->rank, sizeof chain->state->rank);
    leap_shards_broadcast(sync, leap_chain_vector(chain, LEAP_VECTOR_SCALE),
                          (size_t)leap_count_shared(sync->settings) * sizeof(double));
    leap_shards_broadcast(sync, leap_chain_directions(chain), correction_bytes(sync->settings));
}

void leap_metric_fit(const leap_cluster *cluster)
{
    const leap_sync_point *sync = cluster->sync;
    const leap_chain_stats *first = leap_cluster_first(cluster);
    const int64_t n = leap_count_shared(sync->settings);
    const int n_pairs = count_pairs(cluster, n);
    const bool has_directions = sync->settings->max_rank > 0 && n > 0 && n_pairs >= MIN_PAIRS &&
                                (cluster->is_stationary || !are_too_noisy(cluster, n_pairs, n));
    const bool is_fitter = has_directions && first && leap_comm_rank(sync->shards) == 0;
    const double *weights = leap_pairs_weigh(cluster, n_pairs);
    correction c = is_fitter ? prepare(cluster, n_pairs) : (correction){0};
    if (has_directions)
        leap_pairs_gather(cluster, weights, n_pairs, is_fitter ? &c.p : NULL, &c.held);
    leap_pairs_fit_scale(cluster, weights, n_pairs,
                         is_fitter ? leap_pairs_refine_scale(c.pool, cluster, &c.p) : NULL);
    if (first) {
        first->chain->state->rank = 0;
        memset(leap_chain_directions(first->chain), 0, correction_bytes(sync->settings));
    }
    if (is_fitter)
        leap_pairs_fit_directions(&c.pool, cluster, &c.p, &c.held, c.apart, sync->options->metric);
    if (first && has_directions)
        share_correction(sync, first->chain);
    leap_metric_spread(cluster);
}
