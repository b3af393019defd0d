#include "adapt/metric.h"

#include <string.h>

#include "adapt/pairs.h"
#include "base/minmax.h"
#include "kernels/sampler/reparam.h"
#include "mpi/sums.h"

/* A fit is cubic in the lesser of the parameters and twice its pairs. */
enum { WIDEST_SPACE = 768, MIN_PAIRS = 3 };
/* The most values in the pairs, unless the metric is dense. */
enum { PAIRS_BUDGET = 1 << 22 };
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

/* Copies the part of an array that is in the piece of a stream from `first` to `end`. The array
 * begins at *at there, which moves past it. */
static void move_part(double *array, int64_t count, int64_t *at, double *piece, int64_t first,
                      int64_t end, bool is_sent)
{
    const int64_t from = leap_max(*at, first), length = leap_min(*at + count, end) - from;
    if (array && length > 0) {
        double *own = array + (from - *at), *place = piece + (from - first);
        leap_team_copy(is_sent ? place : own, is_sent ? own : place, length);
    }
    *at += count;
}

/* The pooled clusters' metrics form a stream, without the directions that are not in use. Each root
 * sends its part, and another group's first member takes it. Returns the stream's length. */
static int64_t move_metrics(const leap_clusters *all, const double *ranks, int64_t first,
                            int64_t end, bool is_sent)
{
    const leap_sampler_settings *settings = all->sync->settings;
    double *piece = leap_sync_point_buffer(all->sync);
    int64_t at = 0;
    for (int64_t k = 0; k < all->n_pooled; k++) {
        const leap_cluster *cluster = &all->clusters[k];
        const bool moves = cluster->n_members > 0 && leap_cluster_is_root(cluster) == is_sent;
        const leap_chain *chain = moves ? cluster->members->chain : NULL;
        const int64_t rank = (int64_t)ranks[k];
        move_part(chain ? leap_chain_vector(chain, LEAP_VECTOR_SCALE) : NULL,
                  settings->n_parameters, &at, piece, first, end, is_sent);
        move_part(chain ? leap_chain_directions(chain) : NULL, rank * leap_count_shared(settings),
                  &at, piece, first, end, is_sent);
        move_part(chain ? leap_chain_stretches(chain) : NULL, rank, &at, piece, first, end,
                  is_sent);
    }
    return at;
}

static void clear_correction(const leap_chain *chain, int rank)
{
    memset(leap_chain_directions(chain), 0, correction_bytes(chain->settings));
    chain->state->rank = rank;
}

static void spread_over_groups(const leap_clusters *all)
{
    const leap_sync_point *sync = all->sync;
    double ranks[LEAP_MAX_POOLED], *piece = leap_sync_point_buffer(sync);
    for (int64_t k = 0; k < all->n_pooled; k++) {
        const leap_cluster *cluster = &all->clusters[k];
        ranks[k] = leap_cluster_is_root(cluster) ? cluster->members->chain->state->rank : 0;
    }
    leap_groups_max(sync, ranks, all->n_pooled);
    for (int64_t k = 0; k < all->n_pooled; k++) {
        const leap_cluster *cluster = &all->clusters[k];
        if (cluster->n_members > 0 && !leap_cluster_is_root(cluster))
            clear_correction(cluster->members->chain, (int)ranks[k]);
    }
    const int64_t length = move_metrics(all, ranks, 0, 0, true);
    for (int64_t first = 0; first < length; first += LEAP_BUFFER_WORDS) {
        const int64_t end = leap_min(first + LEAP_BUFFER_WORDS, length);
        leap_team_fill(piece, 0.0, end - first);
        move_metrics(all, ranks, first, end, true);
        leap_comm_merge(sync->groups, piece, end - first);
        move_metrics(all, ranks, first, end, false);
    }
}

void leap_metric_spread(const leap_clusters *all)
{
    if (all->n_pooled > 0 && leap_comm_size(all->sync->groups) > 1)
        spread_over_groups(all);
    for (const leap_cluster *c = all->clusters; c < all->clusters + all->n_pooled; c++) {
        for (int64_t m = 1; m < c->n_members; m++)
            leap_metric_copy(c->members[m].chain, c->members[0].chain);
    }
}

static int64_t count_most_pairs(int64_t n, bool is_dense)
{
    if (is_dense || n <= WIDEST_SPACE)
        return 4 * n + WIDEST_SPACE;
    return leap_min(WIDEST_SPACE / 2, PAIRS_BUDGET / (2 * n));
}

static int64_t count_pool_words(int64_t n, int64_t n_pairs, int64_t n_apart)
{
    const int64_t n_columns = 2 * n_pairs, width = leap_min(n, n_columns);
    return (n_columns + 2 * (int64_t)(LEAP_PAIRS_BLOCK + 1)) * n + n_columns * n_apart +
           12 * width * width + LAPACK_LINE * (width + 8);
}

/* The pairs of other groups pass through the router, which copies them up to four times. */
double leap_metric_count_fit_bytes(const leap_sampler_settings *settings, int64_t n_all_chains)
{
    const int64_t n = leap_count_shared(settings);
    if (settings->max_rank == 0 || settings->n_warmup == 0)
        return 0.0;
    const int64_t n_pairs =
        leap_min(n_all_chains * settings->n_history, count_most_pairs(n, settings->max_rank >= n));
    const int64_t n_routed = n_all_chains > 1 ? 4 * n_pairs * 2 * n : 0;
    return (double)(count_pool_words(n, n_pairs, leap_min(n, LEAP_MAX_GLOBALS)) + n_routed) *
           sizeof(double);
}

static int count_pairs(const leap_cluster *cluster)
{
    const leap_sync_point *sync = cluster->sync;
    return (int)leap_min(cluster->n_records - !cluster->is_stationary,
                         count_most_pairs(leap_count_shared(sync->settings),
                                          sync->options->metric == LEAP_METRIC_DENSE));
}

static bool are_too_noisy(const leap_cluster *cluster, int64_t n_pairs, int64_t n)
{
    return leap_has_locals(cluster->sync->settings) && n_pairs < AMPLE_PAIRS * n;
}

static bool may_fit_directions(const leap_cluster *cluster, int n_pairs)
{
    const int64_t n = leap_count_shared(cluster->sync->settings);
    return cluster->sync->settings->max_rank > 0 && n > 0 && n_pairs >= MIN_PAIRS &&
           (cluster->is_stationary || !are_too_noisy(cluster, n_pairs, n));
}

static int count_held(const leap_cluster *cluster, int n_pairs, int64_t n)
{
    if (are_too_noisy(cluster, n_pairs, n) || (cluster->is_stationary && n > LEAP_MANY_PARAMETERS))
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
    correction c = {.apart = n_held > 0 ? find_globals(cluster, n_pairs) : (leap_apart){0}};
    c.pool = leap_sync_point_take_pool(cluster->sync, count_pool_words(n, n_pairs, c.apart.count));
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

/* Collective over the shards of the root of cluster k. Fits its first chain's metric. */
static void fit_first(const leap_gathered_pairs *gathered, int64_t k, int n_pairs)
{
    const leap_cluster *cluster = &gathered->all->clusters[k];
    const leap_sync_point *sync = cluster->sync;
    const leap_chain *chain = cluster->members->chain;
    const bool has_directions = may_fit_directions(cluster, n_pairs);
    const bool is_fitter = has_directions && leap_comm_rank(sync->shards) == 0;
    const double *weights = leap_pairs_weigh(cluster, n_pairs);
    correction c = is_fitter ? prepare(cluster, n_pairs) : (correction){0};
    if (is_fitter)
        leap_pairs_take(gathered, k, weights, &c.p, &c.held);
    leap_pairs_fit_scale(cluster, weights, n_pairs,
                         is_fitter ? leap_pairs_refine_scale(c.pool, cluster, &c.p) : NULL);
    clear_correction(chain, 0);
    if (is_fitter)
        leap_pairs_fit_directions(&c.pool, cluster, &c.p, &c.held, c.apart, sync->options->metric);
    if (has_directions)
        share_correction(sync, chain);
}

void leap_metric_fit(const leap_clusters *all)
{
    int counts[LEAP_MAX_POOLED] = {0};
    for (int64_t k = 0; k < all->n_pooled; k++) {
        const int n_pairs = count_pairs(&all->clusters[k]);
        counts[k] = may_fit_directions(&all->clusters[k], n_pairs) ? n_pairs : 0;
    }
    const leap_gathered_pairs gathered = leap_pairs_gather(all, counts);
    for (int64_t k = 0; k < all->count; k++) {
        if (leap_cluster_is_root(&all->clusters[k]))
            fit_first(&gathered, k, count_pairs(&all->clusters[k]));
    }
    leap_metric_spread(all);
}
