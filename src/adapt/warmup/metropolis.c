#include "adapt/warmup/metropolis.h"

#include <math.h>

#include "adapt/cluster_stats.h"
#include "adapt/metric.h"
#include "adapt/sweep.h"
#include "kernels/sampler/metric.h"
#include "linalg/blas.h"

enum { MIN_EPOCH = 16, LAST_EPOCH = 500 };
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
    return leap_same_exp(a->sum_log_step / (double)a->n_iterations);
}

/* The second moments of a cluster's draws, in the coordinates of its first chain's metric. */
typedef struct {
    const leap_chain *chain;
    int n;
    double *variance;       /* [n] */
    leap_matrix covariance; /* its lower triangle; no words unless the metric is dense */
    double n_effective;
} moments;

/* The records' offsets from their chains' means, as [n][n_history] for each of the members. */
typedef struct {
    const leap_cluster *cluster;
    double *values;
    bool is_dense;
} offsets;

static double *offsets_of(const offsets *o, const leap_chain_stats *member, int64_t i)
{
    const leap_sampler_settings *settings = member->chain->settings;
    return o->values +
           ((member - o->cluster->members) * settings->n_parameters + i) * settings->n_history;
}

/* An item is an element of the covariance, by column, or else of its diagonal. */
static void find_moment_term(const leap_cluster *cluster, const leap_chain_stats *member,
                             int64_t item, const void *context, double *terms)
{
    (void)cluster;
    const offsets *o = context;
    const int64_t n = member->chain->settings->n_parameters;
    const int64_t i = item % n, j = o->is_dense ? item / n : i;
    terms[0] =
        i < j ? 0.0
              : leap_team_dot(offsets_of(o, member, i), offsets_of(o, member, j), member->count);
}

/* Once every member has the first one's metric. A group that is not the root has no moments. */
static void measure(leap_cluster *cluster, bool is_dense, const moments *s)
{
    const leap_sync_point *sync = cluster->sync;
    const int64_t n = s->n, n_values = cluster->n_members * n * sync->settings->n_history;
    const offsets o = {cluster, LEAP_NEW(sync->arena, double, (size_t)n_values), is_dense};
    double *offset = LEAP_NEW(sync->arena, double, (size_t)n);
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        for (int64_t k = 0; k < stats->count; k++) {
            leap_metric_locate(stats->chain, leap_chain_stats_position(stats, k), stats->mean,
                               offset);
            for (int64_t i = 0; i < n; i++)
                offsets_of(&o, stats, i)[k] = offset[i];
        }
    }
    double *sums = is_dense ? s->covariance.words : s->variance;
    leap_sweep sweep = leap_sweep_begin(leap_clusters_of_one(cluster), is_dense ? n * n : n, 1,
                                        find_moment_term, &o);
    for (int64_t item = 0; item < sweep.n_items; item++) {
        const double moment = leap_sweep_next(&sweep)[0] / (double)cluster->n_records;
        if (sums)
            sums[item] = moment;
    }
    for (int64_t i = 0; is_dense && sums && i < n; i++)
        s->variance[i] = sums[i * n + i];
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

/* Local, in the cluster's root. */
static void fit_first(const leap_cluster *cluster, leap_matrix_pool *pool, moments *s)
{
    const leap_sync_point *sync = cluster->sync;
    const leap_chain_state *state = s->chain->state;
    s->n_effective = (double)cluster->n_records *
                     fmin(1.0, (double)state->adaptation.stride * efficiency / dimension(sync));
    shrink(s, pow(state->step_size / best_step, 2.0) * dimension(sync));
    double *scale = leap_chain_vector(s->chain, LEAP_VECTOR_SCALE);
    for (int i = 0; i < s->n; i++) {
        if (!(scale[i] * sqrt(s->variance[i]) < largest_scale))
            leap_sync_point_fail_improper(sync, i);
        if (!is_dense(sync))
            scale[i] *= sqrt(s->variance[i]);
    }
    if (is_dense(sync))
        fit_dense(pool, s);
}

static void fit(leap_cluster *cluster)
{
    const leap_sync_point *sync = cluster->sync;
    const leap_chain_stats *first = leap_cluster_first(cluster);
    const int64_t n = sync->settings->n_parameters;
    moments s = {.n = (int)n};
    leap_matrix_pool pool = {0};
    if (first) {
        pool = leap_sync_point_take_pool(sync, (is_dense(sync) ? 8 * n * n : 0) + 16 * n + 256);
        s.chain = first->chain;
        s.variance = leap_matrix_new(&pool, s.n, 1).words;
        if (is_dense(sync))
            s.covariance = leap_matrix_new(&pool, s.n, s.n);
    }
    measure(cluster, is_dense(sync), &s);
    if (first)
        fit_first(cluster, &pool, &s);
    for (LEAP_EACH_MEMBER(member, cluster))
        member->chain->state->step_size = best_step / sqrt(dimension(sync));
}

/* The ESS of a cluster's records that is enough for its proposal. A short history cannot show as
 * much, and many chains must each have crossed the posterior several times. */
static double count_needed(const leap_sync_point *sync, const leap_cluster *cluster)
{
    const double n_members = (double)cluster->n_all_members;
    return fmax(fmin(100.0 + 2.0 * dimension(sync), 0.3 * n_members * sync->settings->n_history),
                10.0 * n_members);
}

/* A chain that adapts alone can creep along a ridge for ever. If its log density is as far below
 * the top cluster's as that cluster's normal predicts, it is on the slope of the same mode, and so
 * takes that cluster's proposal.
 */
static void share_proposal(const leap_sync_point *sync, const leap_clusters *all,
                           const leap_winner *top)
{
    const leap_chain_stats *first = &top->first;
    const int64_t n = sync->settings->n_parameters;
    leap_chain_state state = {0};
    leap_chain lender = {sync->settings, &state, NULL}; /* which has only a metric */
    if (first->chain)
        lender = *first->chain;
    else
        lender.vectors =
            LEAP_NEW(sync->arena, double, (size_t)leap_chain_history_offset(sync->settings));
    leap_metric_broadcast(sync, &lender, top->root);
    double *offset = LEAP_NEW(sync->arena, double, (size_t)n);
    for (int64_t i = 0; i < all->count; i++) {
        const leap_cluster *cluster = &all->clusters[i];
        const double gap = top->score - cluster->mean_lp;
        for (int64_t k = 0; gap > 2.0 * first->lp_tolerance && k < cluster->n_members; k++) {
            const leap_chain *chain = cluster->members[k].chain;
            leap_metric_locate(&lender, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), first->mean,
                               offset);
            const double expected = 0.5 * leap_team_dot(offset, offset, n);
            if (expected < max_surprise * gap && gap < max_surprise * expected)
                leap_metric_copy(chain, &lender);
        }
    }
}

/* True if every cluster's draws were enough for its proposal. */
static bool learn(const leap_sync_point *sync)
{
    const leap_clusters all = leap_clusters_form(sync);
    leap_clusters_measure(&all, true);
    leap_metric_spread(&all);
    double *heights = LEAP_NEW(sync->arena, double, (size_t)all.count);
    bool is_done = true;
    for (int64_t i = 0; i < all.count; i++) {
        leap_cluster *cluster = &all.clusters[i];
        fit(cluster);
        const bool has_converged =
            cluster->is_stationary && leap_cluster_min_ess(cluster) >= count_needed(sync, cluster);
        heights[i] = has_converged ? cluster->mean_lp : -INFINITY;
        is_done &= has_converged;
    }
    leap_metric_spread(&all);
    if (all.n_all > 1) {
        const leap_winner top = leap_clusters_elect(&all, heights);
        if (top.score > -INFINITY)
            share_proposal(sync, &all, &top);
    }
    return !leap_groups_any(sync, !is_done);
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
