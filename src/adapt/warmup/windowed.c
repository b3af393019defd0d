#include "adapt/warmup/windowed.h"

#include <math.h>
#include <string.h>

#include "adapt/cluster_stats.h"
#include "adapt/coordinates.h"
#include "adapt/dynamics.h"
#include "adapt/metric.h"
#include "adapt/warmup/step_size.h"
#include "adapt/warmup/stuck_chains.h"
#include "base/allocations.h"
#include "base/minmax.h"
#include "kernels/sampler/history.h"

/* In iterations. An epoch is the time between two sync points. */
enum {
    MIN_EPOCH = 4,
    FIRST_WARM_EPOCH = 32,      /* after a warm start */
    MIN_JUDGED_ITERATIONS = 50, /* before which no chain counts as converged or as stuck */
    LAST_SEARCH = 100,          /* the last at which a stationary chain searches for a step size */
    /* The length of the last epoch: in each chain, and over all the chains. */
    MIN_LAST_EPOCH = 10,
    LAST_ITERATIONS = 100,
    /* Each time this many have passed, trees may be a level deeper and step updates are smaller. */
    ITERATIONS_PER_LEVEL = 16,
};

/* While the metric is poor, many short trajectories teach more than a few long ones. */
enum { FIRST_DEPTH_LIMIT = 4 };

/* The most records for which warm-up waits, in a cluster and in each of its chains. */
enum { MAX_AWAITED = 360, MAX_AWAITED_EACH = 100 };

static const double needed_ess = 100.0, curved_ess = 200.0;
/* Under a metric that fits, steps are near 1. Below this, a search is faster than adaptation. */
static const double min_usual_step = 0.05;

/* The last epoch keeps the metric, and tunes the step size to it. */
static int64_t count_last_epoch(const leap_sync_point *sync)
{
    const int64_t n_enough = leap_max(MIN_LAST_EPOCH, LAST_ITERATIONS / sync->n_all_chains);
    const int64_t n_warmup = sync->n_warmup;
    if (sync->options->ends_when_converged)
        return leap_max(n_enough, sync->iteration / 8);
    if (n_warmup < (sync->options->is_warm_start ? 2 * FIRST_WARM_EPOCH : LEAP_MIN_FITTING_WARMUP))
        return n_warmup;
    return leap_max(leap_min(n_enough, n_warmup / 3), n_warmup / 8);
}

static void begin_epoch(const leap_sync_point *sync, const leap_clusters *all, bool has_converged,
                        bool has_tried)
{
    const leap_sampler_settings *settings = sync->settings;
    const int64_t n_last = count_last_epoch(sync), last_fit = sync->n_warmup - n_last;
    const bool is_ending = has_converged || sync->iteration >= last_fit;
    const bool is_warm_start = sync->options->is_warm_start;
    const int64_t length = is_warm_start && sync->iteration == 0
                               ? FIRST_WARM_EPOCH
                               : leap_max(MIN_EPOCH, sync->iteration / 4);
    int64_t next = sync->iteration + 2 * length > last_fit ? last_fit : sync->iteration + length;
    if (is_ending)
        next = leap_min(sync->iteration + n_last, sync->n_warmup);
    const int64_t n_trial =
        is_ending && !has_tried
            ? leap_dynamics_begin_trial(sync, all, (sync->n_warmup - sync->iteration) * 2 / 3)
            : 0;
    const int64_t level = sync->iteration / ITERATIONS_PER_LEVEL;
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->depth_limit = is_ending || is_warm_start
                                 ? settings->max_depth
                                 : (int)leap_min(settings->max_depth, FIRST_DEPTH_LIMIT + level);
        leap_adaptation *a = &state->adaptation;
        a->next_sync = n_trial > 0 ? sync->iteration + n_trial : next;
        a->is_ending = is_ending && n_trial == 0;
        a->stride = n_trial > 0 ? 1 : 1 + next / (2 * settings->n_history + 1);
        a->n_updates = level;
        a->n_iterations = a->n_divergent = a->n_at_limit = 0;
    }
}

/* Nothing reads them after warm-up, and the draws on their way to the trace need the memory. */
static void discard_gradients(const leap_chain *chain)
{
    const int64_t n = chain->settings->n_parameters;
    for (int64_t r = 0; r < chain->settings->n_history; r++)
        leap_allocations_discard(leap_history_record(chain, r) + 1 + n, (size_t)n * sizeof(double));
}

static void end(const leap_sync_point *sync)
{
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->adaptation.wants_search &= sync->iteration == 0;
        state->depth_limit = sync->settings->max_depth;
        if (leap_history_is_short(&sync->settings->layout))
            discard_gradients(&sync->chains[c]);
    }
    leap_sync_point_end_warmup(sync);
}

/* The first scales are guessed from the one gradient that is known. */
static void begin(const leap_sync_point *sync)
{
    const bool guesses = sync->n_warmup >= LEAP_MIN_FITTING_WARMUP && !sync->options->is_warm_start;
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        chain->state->adaptation.target_accept =
            leap_sync_point_target_accept(sync, LEAP_USUAL_TARGET_ACCEPT);
        const double *gradient = leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT);
        for (int64_t i = 0; guesses && i < sync->settings->n_parameters; i++)
            leap_chain_vector(chain, LEAP_VECTOR_SCALE)[i] = 1.0 / sqrt(1.0 + fabs(gradient[i]));
    }
    if (sync->n_warmup > 0)
        leap_coordinates_adapt(sync);
    if (sync->n_warmup > 0)
        begin_epoch(sync, &(leap_clusters){0}, false, false);
    else
        end(sync);
}

/* The least ESS among this many parameters is lower than their true one by chance, and by far if
 * the records are few. The inverse hyperbolic tangent of a correlation has a variance of about one
 * over the records, and is half the logarithm of records / ESS. */
static double allow_for_chance(const leap_cluster *cluster, double ess, int64_t n_parameters)
{
    const double squared_z = 2.0 * leap_same_log((double)leap_max(n_parameters, 1));
    return ess * leap_same_exp(2.0 * sqrt(squared_z / (double)cluster->n_records));
}

/* Chains with short histories keep so few records that chance would hold the least ESS down for
 * ever. Once that is allowed for, more is asked of them: that they be nearly independent. */
static bool has_mixed(const leap_cluster *cluster, double needed)
{
    const leap_sampler_settings *settings = cluster->sync->settings;
    if (!leap_history_is_short(&settings->layout))
        return leap_cluster_min_ess(cluster) >= needed;
    if (leap_cluster_count_shown(cluster) < LEAP_TELLING_RECORDS)
        return false;
    const leap_least_ess ess = cluster->ess;
    const int64_t n_shared = leap_count_shared(settings);
    return fmin(allow_for_chance(cluster, ess.shared, n_shared),
                allow_for_chance(cluster, ess.local, leap_count_all(settings) - n_shared)) >=
           1.5 * needed;
}

/* True once the cluster has mixed well enough to have a good metric, in trees that were not cut
 * short. */
static bool has_converged(const leap_cluster *cluster)
{
    const leap_sync_point *sync = cluster->sync;
    if (!cluster->is_stationary)
        return false;
    /* A short history cannot show as much. Many chains must each have forgotten their starts. */
    const double n_members = (double)cluster->n_all_members;
    const double needed = fmax(fmin(cluster->is_curved ? curved_ess : needed_ess,
                                    0.2 * n_members * sync->settings->n_history),
                               2.0 * n_members);
    /* The metric's correction needs many draws in relation to the parameters. */
    const int64_t n_each = leap_min(MAX_AWAITED_EACH, sync->settings->n_history);
    const int64_t n_awaited = leap_min(leap_min(2 * leap_count_shared(sync->settings), MAX_AWAITED),
                                       cluster->n_all_members * n_each);
    return 10 * cluster->epoch.n_cut <= cluster->epoch.n_iterations &&
           (sync->settings->max_rank == 0 || cluster->n_records >= n_awaited) &&
           has_mixed(cluster, needed);
}

static void learn(const leap_cluster *cluster, bool has_new_coordinates)
{
    const leap_sync_point *sync = cluster->sync;
    if (sync->options->target_accept == 0.0 && !leap_dynamics_has_tried(sync))
        leap_step_size_raise_target(cluster);
    for (LEAP_EACH_MEMBER(member, cluster)) {
        leap_chain_state *state = member->chain->state;
        state->adaptation.wants_search =
            has_new_coordinates || !cluster->is_stationary ||
            (state->step_size < min_usual_step && sync->iteration < LAST_SEARCH);
    }
    leap_dynamics_choose_integrator(cluster);
}

void leap_windowed_adapt(const leap_sync_point *sync)
{
    if (sync->iteration == 0) {
        begin(sync);
        return;
    }
    const bool is_ending = sync->chains[0].state->adaptation.is_ending;
    const bool has_tried = leap_dynamics_has_tried(sync);
    const bool has_new_coordinates = !is_ending && !has_tried && leap_coordinates_adapt(sync);
    const bool is_judged = !is_ending && sync->iteration >= MIN_JUDGED_ITERATIONS;
    const leap_clusters all =
        sync->iteration > 1 ? leap_clusters_form(sync) : (leap_clusters){.sync = sync};
    leap_clusters_measure(&all, is_judged && (sync->options->ends_when_converged || all.n_all > 1));
    for (int64_t i = 0; i < all.count; i++)
        leap_step_size_pool(&all.clusters[i]);
    if (is_ending) {
        end(sync);
        return;
    }
    if (has_tried)
        leap_dynamics_end_trial(sync, &all);
    leap_metric_fit(&all);
    const bool may_end = is_judged && sync->options->ends_when_converged && !has_new_coordinates;
    bool is_done = may_end;
    for (int64_t i = 0; i < all.count; i++) {
        learn(&all.clusters[i], has_new_coordinates);
        is_done = is_done && has_converged(&all.clusters[i]);
    }
    is_done = may_end && !leap_groups_any(sync, !is_done);
    const bool has_restarted = is_judged && leap_stuck_chains_restart(&all);
    begin_epoch(sync, &all, has_tried || (is_done && !has_restarted), has_tried);
}

/* Each chain has its own centre, so that one in another mode neither suffers nor misleads. */
void leap_windowed_hand_over(const leap_sync_point *sync, leap_trajectory_kind kind,
                             double trajectory_length)
{
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        double *centre = leap_chain_vector(chain, LEAP_VECTOR_CENTRE);
        if (chain->state->adaptation.n_records > 1) {
            const leap_chain_stats stats = leap_chain_stats_find(chain);
            leap_chain_stats_average(&stats, centre);
        } else {
            memcpy(centre, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE),
                   (size_t)sync->settings->n_parameters * sizeof *centre);
        }
        chain->state->trajectory_kind = kind;
        chain->state->trajectory_length = trajectory_length;
    }
}

bool leap_windowed_ended_early(const leap_chain *chain)
{
    return chain->state->adaptation.n_warmup >= MIN_JUDGED_ITERATIONS &&
           !leap_chain_stats_find(chain).is_stationary;
}
