#include "adapt/dynamics.h"

#include <math.h>

#include "base/minmax.h"
#include "kernels/sampler/integrator.h"
#include "kernels/sampler/quarter_turn.h"
#include "kernels/sampler/reparam.h"

/* The trial's iterations: over all the chains, and the least in each. */
enum { TRIAL_ITERATIONS = 256, MIN_TRIAL = 16 };
/* With fewer, a tree of plain leapfrog steps is as short as a tree can be. */
enum { MIN_SPLIT_PARAMETERS = 16 };
static const double max_turn_abnormality = 0.6, turn_target = 0.9;
/* Between one draw and the next, beyond what chance explains. */
static const double max_correlation = 0.2;
/* A scale is skewed if a line explains less than this share of its gradient's variance. One of its
 * tails is then stiff, and steps that the other parameters allow would diverge there. */
static const double least_explained = 0.93, skewed_limit = 0.55, skewed_target = 0.9;

static bool is_skewed(const leap_cluster *cluster, int64_t i)
{
    const leap_variances v = leap_cluster_variances(cluster, i);
    double covariance = 0.0;
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        for (int64_t k = 0; k < stats->count; k++)
            covariance += (leap_chain_stats_position(stats, k)[i] - stats->mean[i]) *
                          leap_chain_stats_gradient(stats, k)[i] / (double)cluster->n_records;
    }
    return covariance * covariance < least_explained * v.of_draws * v.of_gradients;
}

static bool has_skewed_scale(const leap_sync_point *sync, const leap_cluster *cluster)
{
    for (int h = 0; sync->reparam && h < sync->reparam->structure.n_hypers; h++) {
        if (is_skewed(cluster, sync->reparam->structure.hypers[h].index))
            return true;
    }
    return false;
}

void leap_dynamics_choose_integrator(const leap_sync_point *sync, const leap_cluster *cluster)
{
    const bool suits =
        sync->options->may_split && leap_cluster_is_stationary(cluster) && !cluster->is_curved &&
        (sync->settings->n_parameters >= MIN_SPLIT_PARAMETERS || leap_reparam_is_on(sync->chains));
    const bool is_careful = sync->options->may_split && has_skewed_scale(sync, cluster);
    for (LEAP_EACH_MEMBER(member, cluster)) {
        leap_chain_state *state = member->chain->state;
        leap_adaptation *adaptation = &state->adaptation;
        const bool turns = state->trajectory_kind == LEAP_TRAJECTORY_QUARTER_TURN;
        adaptation->wants_search &= !turns;
        state->split_limit = turns ? LEAP_QUARTER_TURN : LEAP_LARGEST_TREE_STEP;
        if (is_careful)
            state->split_limit = skewed_limit;
        if (is_careful && cluster->n_records >= LEAP_TELLING_RECORDS)
            adaptation->target_accept =
                leap_sync_point_target_accept(sync, fmax(adaptation->target_accept, skewed_target));
        if (!turns && (!suits || adaptation->wants_search))
            state->split_limit = 0.0;
        state->step_size = leap_integrator_limit_step(state, state->step_size);
    }
}

static bool has_diverged(const leap_sync_point *sync)
{
    for (int64_t c = 0; c < sync->n_chains; c++) {
        if (sync->chains[c].state->adaptation.n_divergent > 0)
            return true;
    }
    return false;
}

int64_t leap_dynamics_begin_trial(const leap_sync_point *sync, const leap_clusters *all,
                                  int64_t n_max)
{
    const int64_t n_iterations =
        leap_min(leap_max(TRIAL_ITERATIONS / sync->n_chains, MIN_TRIAL), n_max);
    /* Among many parameters, the greatest R-hat also gains from draws that are not antithetic. */
    const bool may_gain =
        sync->options->may_split &&
        (sync->options->has_costly_gradient || sync->chains[0].state->solver_work > 0.0 ||
         sync->settings->n_parameters > LEAP_FEW_PARAMETERS);
    if (!may_gain || all->count != 1 || all->clusters->n_records < LEAP_TELLING_RECORDS ||
        !leap_cluster_is_stationary(all->clusters) || n_iterations < MIN_TRIAL ||
        has_diverged(sync) || !(all->clusters->abnormality < max_turn_abnormality))
        return 0;
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->trajectory_kind = LEAP_TRAJECTORY_QUARTER_TURN;
        state->adaptation.tree_step_size = state->step_size;
        state->adaptation.tree_target_accept = state->adaptation.target_accept;
        state->adaptation.target_accept =
            leap_sync_point_target_accept(sync, fmax(state->adaptation.target_accept, turn_target));
    }
    leap_dynamics_choose_integrator(sync, all->clusters);
    return n_iterations;
}

/* The greater of the autocorrelations of a parameter and of its squared deviation, in the trial. */
static double correlate(const leap_cluster *cluster, int64_t i, int64_t *n_pairs)
{
    double centre = 0.0, sums[2] = {0}, squares[2] = {0}, jumps[2] = {0};
    for (LEAP_EACH_MEMBER(stats, cluster))
        centre += stats->mean[i] / (double)cluster->n_members;
    *n_pairs = 0;
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        const int64_t n_tried = stats->chain->state->adaptation.n_iterations;
        for (int64_t k = leap_max(stats->count - n_tried, 1); k < stats->count; k++, ++*n_pairs) {
            const double now = leap_chain_stats_position(stats, k)[i] - centre,
                         before = leap_chain_stats_position(stats, k - 1)[i] - centre;
            const double values[2][2] = {{before, now}, {fabs(before), fabs(now)}};
            for (int m = 0; m < 2; m++) {
                sums[m] += values[m][1];
                squares[m] += values[m][1] * values[m][1];
                jumps[m] += pow(values[m][1] - values[m][0], 2.0);
            }
        }
    }
    double greatest = -1.0;
    for (int m = 0; m < 2; m++)
        greatest = fmax(greatest,
                        1.0 - 0.5 * jumps[m] / (squares[m] - sums[m] * sums[m] / (double)*n_pairs));
    return greatest;
}

/* Of these parameters, or of the first `count` if there is no list. */
static bool mix_fast(const leap_cluster *cluster, const int64_t *parameters, int64_t count)
{
    double greatest = 0.0;
    int64_t n_pairs = 1;
    for (int64_t k = 0; k < count; k++)
        greatest = fmax(greatest, correlate(cluster, parameters ? parameters[k] : k, &n_pairs));
    const double chance = sqrt(2.0 * log((double)count + 1.0) / (double)n_pairs);
    return greatest < max_correlation + (1.0 - max_correlation * max_correlation) * chance;
}

void leap_dynamics_end_trial(const leap_sync_point *sync, const leap_clusters *all)
{
    bool passes = all->count == 1 && !has_diverged(sync) &&
                  leap_cluster_is_stationary(all->clusters) &&
                  mix_fast(all->clusters, NULL, sync->settings->n_parameters);
    /* Among very many effects, chance could hide one of the few other parameters. */
    if (passes && sync->reparam)
        passes = mix_fast(all->clusters, sync->reparam->structure.globals,
                          sync->reparam->structure.n_globals);
    for (int64_t c = 0; !passes && c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->trajectory_kind = LEAP_TRAJECTORY_NO_U_TURN;
        state->step_size = state->adaptation.tree_step_size;
        state->adaptation.target_accept = state->adaptation.tree_target_accept;
    }
}
