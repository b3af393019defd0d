#include "adapt/warmup/metropolis.h"

#include <math.h>

#include "adapt/metric.h"
#include "kernels/sampler/metric.h"
#include "linalg/blas.h"

enum { MIN_EPOCH = 16, LAST_EPOCH = 500, ALIGNMENT = 64 };
/* A chain that is not stationary adapts alone, so each needs CHAIN_RECORDS however many chains
 * there are, as long as all the histories fit in HISTORY_BUDGET values. */
enum { CHAIN_RECORDS = 192, HISTORY_BUDGET = 1 << 24 };

/* For a normal with n parameters, the best step is 2.38 / sqrt(n) standard deviations, and gives
 * 0.3 / n effective draws an iteration (Gelman, Roberts and Gilks 1996). */
static const double best_step = 2.38, efficiency = 0.3;
static const double largest_scale = 1e30, max_surprise = 4.0;

void leap_metropolis_adjust(leap_sampler_settings *settings, int64_t n_chains,
                            bool ends_when_converged, bool has_step_size)
{
    const double n = (double)settings->n_parameters;
    settings->max_depth = 1;
    if (settings->max_rank < settings->n_parameters)
        settings->max_rank = 0;
    if (settings->n_history > 0)
        settings->n_history = (int)fmax(
            settings->n_history, fmin(CHAIN_RECORDS, HISTORY_BUDGET / (2 * n * (double)n_chains)));
    if (ends_when_converged)
        settings->n_warmup = (int64_t)fmin(1e4 + 5e3 * n, 1e6);
    if (!has_step_size)
        settings->step_size = best_step / sqrt(n);
}

static double dimension(const leap_sync_point *sync)
{
    return (double)sync->settings->n_parameters;
}

static double mean_step(const leap_chain *chain)
{
    const leap_adaptation *a = &chain->state->adaptation;
    return exp(a->sum_log_step / (double)a->n_iterations);
}

/* The second moments of a cluster's draws, in the coordinates of its first chain's metric. */
typedef struct {
    const leap_chain *chain;
    int n;
    double *variance;       /* [n] */
    leap_matrix covariance; /* its lower triangle; no words unless the metric is dense */
    double n_effective;
} moments;

static void add_chain(const moments *s, const leap_chain_stats *stats, double weight,
                      double *offset)
{
    for (int64_t k = 0; k < stats->count; k++) {
        leap_metric_locate(s->chain, leap_chain_stats_position(stats, k), stats->mean, offset);
        for (int j = 0; j < s->n; j++) {
            s->variance[j] += weight * offset[j] * offset[j];
            for (int i = j; s->covariance.words && i < s->n; i++)
                LEAP_AT(s->covariance, i, j) += weight * offset[i] * offset[j];
        }
    }
}

/* Shrinks toward the proposal in use: the variances a little, and the correlations much, since a
 * short random walk covers few directions and would lose the others. */
static void shrink(const moments *s, double usual_variance)
{
    const double trust = s->n_effective / (s->n_effective + s->n);
    for (int j = 0; j < s->n; j++) {
        s->variance[j] =
            (s->n_effective * s->variance[j] + 2.0 * usual_variance) / (s->n_effective + 2.0);
    }
    if (!s->covariance.words)
        return;
    for (int j = 0; j < s->n; j++) {
        const double own = LEAP_AT(s->covariance, j, j);
        const double factor = own > 0.0 ? sqrt(trust * s->variance[j] / own) : 0.0;
        for (int i = 0; i < s->n; i++)
            *(i < j ? &LEAP_AT(s->covariance, j, i) : &LEAP_AT(s->covariance, i, j)) *= factor;
        LEAP_AT(s->covariance, j, j) = s->variance[j];
    }
}

/* Makes the chain's metric A the root of A covariance A'. */
static void fit_dense(leap_matrix_pool *pool, const moments *s)
{
    const int n = s->n;
    leap_matrix_mirror(s->covariance);
    const leap_matrix a = leap_matrix_new(pool, n, n);
    double *unit = leap_matrix_new(pool, n, 1).words;
    for (int j = 0; j < n; j++) {
        leap_team_fill(unit, 0.0, n);
        leap_team_fill(&LEAP_AT(a, 0, j), 0.0, n);
        unit[j] = 1.0;
        leap_metric_move(s->chain, 1.0, unit, &LEAP_AT(a, 0, j));
    }
    const leap_matrix whole = leap_blas_product(pool, leap_blas_product(pool, a, s->covariance),
                                                leap_matrix_transpose(a));
    double *scale = leap_chain_vector(s->chain, LEAP_VECTOR_SCALE);
    for (int j = 0; j < n; j++)
        scale[j] = sqrt(LEAP_AT(whole, j, j));
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < n; i++)
            LEAP_AT(whole, i, j) /= scale[i] * scale[j];
    }
    double *values = leap_matrix_new(pool, n, 1).words;
    const leap_matrix vectors = leap_matrix_clone(pool, whole);
    leap_blas_eigen(pool, vectors, values);
    const leap_sampler_settings *settings = s->chain->settings;
    leap_team_fill(leap_chain_directions(s->chain), 0.0,
                   settings->max_rank * (settings->n_parameters + 1));
    s->chain->state->rank = isnan(values[0]) ? 0 : n;
    leap_team_copy(leap_chain_directions(s->chain), vectors.words,
                   (int64_t)s->chain->state->rank * n);
    for (int k = 0; k < s->chain->state->rank; k++)
        leap_chain_stretches(s->chain)[k] = sqrt(fmax(values[k], 1e-14)) - 1.0;
}

static bool is_dense(const leap_sync_point *sync)
{
    return sync->settings->max_rank >= sync->settings->n_parameters;
}

static void fit(const leap_sync_point *sync, const leap_cluster *cluster, leap_matrix_pool pool)
{
    const leap_chain *chain = cluster->members[0].chain;
    const int n = (int)sync->settings->n_parameters;
    moments s = {chain, n, .variance = leap_matrix_new(&pool, n, 1).words};
    leap_team_fill(s.variance, 0.0, s.n);
    if (is_dense(sync)) {
        s.covariance = leap_matrix_new(&pool, s.n, s.n);
        leap_matrix_fill(s.covariance, 0.0);
    }
    double *offset = leap_matrix_new(&pool, s.n, 1).words;
    for (int64_t k = 0; k < cluster->n_members; k++)
        add_chain(&s, &cluster->members[k], 1.0 / (double)cluster->n_records, offset);
    s.n_effective = (double)cluster->n_records * fmin(1.0, (double)chain->state->adaptation.stride *
                                                               efficiency / dimension(sync));
    shrink(&s, pow(chain->state->step_size / best_step, 2.0) * dimension(sync));
    double *scale = leap_chain_vector(chain, LEAP_VECTOR_SCALE);
    for (int i = 0; i < s.n; i++) {
        if (!(scale[i] * sqrt(s.variance[i]) < largest_scale))
            leap_sync_point_fail_improper(sync, i);
        if (!is_dense(sync))
            scale[i] *= sqrt(s.variance[i]);
    }
    if (is_dense(sync))
        fit_dense(&pool, &s);
    for (int64_t k = 0; k < cluster->n_members; k++) {
        if (k > 0)
            leap_metric_copy(cluster->members[k].chain, chain);
        cluster->members[k].chain->state->step_size = best_step / sqrt(dimension(sync));
    }
}

/* BLAS may add in another order at another alignment. */
static leap_matrix_pool create_workspace(const leap_sync_point *sync)
{
    const int64_t n = sync->settings->n_parameters;
    const int64_t n_words = (is_dense(sync) ? 8 * n * n : 0) + 16 * n + 256;
    double *words = LEAP_NEW(sync->arena, double, n_words + ALIGNMENT);
    words += -(uintptr_t)words % ALIGNMENT / sizeof *words;
    return (leap_matrix_pool){words, words + n_words};
}

/* The ESS of a cluster's records that is enough for its proposal. A short history cannot show as
 * much, and many chains must each have crossed the posterior several times. */
static double count_needed(const leap_sync_point *sync, const leap_cluster *cluster)
{
    const double n_members = (double)cluster->n_members;
    return fmax(fmin(100.0 + 2.0 * dimension(sync), 0.3 * n_members * sync->settings->n_history),
                10.0 * n_members);
}

/* A chain that adapts alone can creep along a ridge for ever. If its log density is as far below
 * the top cluster's as that cluster's normal predicts, it is on the slope of the same mode, and so
 * takes that cluster's proposal.
 */
static void share_proposal(const leap_sync_point *sync, const leap_cluster *cluster,
                           const leap_cluster *top, double *offset)
{
    const leap_chain_stats *first = &top->members[0];
    const double gap = leap_cluster_mean_lp(top) - leap_cluster_mean_lp(cluster);
    for (int64_t k = 0; gap > 2.0 * first->lp_tolerance && k < cluster->n_members; k++) {
        const leap_chain *chain = cluster->members[k].chain;
        leap_metric_locate(first->chain, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), first->mean,
                           offset);
        const double expected = 0.5 * leap_team_dot(offset, offset, sync->settings->n_parameters);
        if (expected < max_surprise * gap && gap < max_surprise * expected)
            leap_metric_copy(chain, first->chain);
    }
}

/* True if every cluster's draws were enough for its proposal. */
static bool learn(const leap_sync_point *sync)
{
    const leap_clusters all = leap_clusters_form(sync->arena, sync->chains, sync->n_chains);
    const leap_matrix_pool workspace = create_workspace(sync);
    const leap_cluster *top = NULL;
    int64_t n_converged = 0;
    for (const leap_cluster *cluster = all.clusters; cluster < all.clusters + all.count;
         cluster++) {
        fit(sync, cluster, workspace);
        if (!leap_cluster_is_stationary(cluster) ||
            leap_cluster_min_ess(sync->arena, cluster) < count_needed(sync, cluster))
            continue;
        n_converged++;
        if (!top || leap_cluster_mean_lp(cluster) > leap_cluster_mean_lp(top))
            top = cluster;
    }
    for (int64_t k = 0; top && k < all.count; k++)
        share_proposal(sync, &all.clusters[k], top, workspace.next);
    return n_converged == all.count;
}

/* An epoch of 20 n iterations lets a scale that is too small grow severalfold. The history spans
 * two of them. The last keeps the metric, and the step size is its mean there. */
static void begin_epoch(const leap_sync_point *sync, bool has_converged)
{
    const int64_t n_warmup = sync->settings->n_warmup;
    const int64_t n_last = (int64_t)fmin(LAST_EPOCH, ceil((double)n_warmup / 5));
    const int64_t n_left = n_warmup - n_last - sync->iteration;
    const double usual = fmin(40.0 + 20 * dimension(sync), (double)n_warmup / 16);
    const int64_t length = (int64_t)fmax(fmax(usual, MIN_EPOCH), (double)sync->iteration / 8);
    const bool is_ending = has_converged || n_left < MIN_EPOCH;
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_adaptation *a = &sync->chains[c].state->adaptation;
        a->next_sync = sync->iteration + (n_left < 2 * length ? n_left : length);
        if (is_ending)
            a->next_sync = has_converged ? sync->iteration + n_last : n_warmup;
        a->is_ending = is_ending;
        a->stride = 1 + 2 * length / sync->settings->n_history;
        a->n_iterations = 0;
        a->sum_log_step = 0.0;
    }
}

static void begin(const leap_sync_point *sync)
{
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->trajectory_kind = LEAP_TRAJECTORY_RANDOM_WALK;
        state->adaptation.wants_search = false;
        /* The optimum falls from 0.44 for one parameter to 0.234 for many. */
        state->adaptation.target_accept =
            leap_sync_point_target_accept(sync, 0.234 + 0.206 / dimension(sync));
    }
}

static void end(const leap_sync_point *sync)
{
    for (int64_t c = 0; sync->iteration > 0 && c < sync->n_chains; c++)
        sync->chains[c].state->step_size = mean_step(&sync->chains[c]);
    leap_sync_point_end_warmup(sync);
}

void leap_metropolis_adapt(const leap_sync_point *sync)
{
    if (sync->iteration == 0)
        begin(sync);
    if (sync->n_warmup == 0 || sync->chains[0].state->adaptation.is_ending)
        end(sync);
    else
        begin_epoch(sync, sync->iteration > 0 && learn(sync) && sync->options->ends_when_converged);
}
