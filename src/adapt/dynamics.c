#include "adapt/dynamics.h"

#include <math.h>

#include "adapt/sweep.h"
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
/* One tail of a skewed scale is stiff, and steps that the other parameters allow would diverge
 * there. */
static const double skewed_limit = 0.55, skewed_target = 0.9;

void leap_dynamics_choose_integrator(const leap_cluster *cluster)
{
    const leap_sync_point *sync = cluster->sync;
    const bool suits = sync->options->may_split && cluster->is_stationary && !cluster->is_curved &&
                       (leap_count_all(sync->settings) >= MIN_SPLIT_PARAMETERS ||
                        leap_reparam_is_on(sync->chains));
    const bool is_careful = sync->options->may_split && cluster->has_skewed_scale;
    for (LEAP_EACH_MEMBER(member, cluster)) {
        leap_chain_state *state = member->chain->state;
        leap_adaptation *adaptation = &state->adaptation;
        const bool turns = state->trajectory_kind == LEAP_TRAJECTORY_QUARTER_TURN;
        adaptation->wants_search &= !turns;
        state->split_limit = turns ? LEAP_QUARTER_TURN : LEAP_LARGEST_TREE_STEP;
        if (is_careful)
            state->split_limit = skewed_limit;
        if (is_careful && leap_cluster_count_shown(cluster) >= LEAP_TELLING_RECORDS)
            adaptation->target_accept =
                leap_sync_point_target_accept(sync, fmax(adaptation->target_accept, skewed_target));
        if (!turns && (!suits || adaptation->wants_search))
            state->split_limit = 0.0;
        state->step_size = leap_integrator_limit_step(state, state->step_size);
    }
}

int64_t leap_dynamics_begin_trial(const leap_sync_point *sync, const leap_clusters *all,
                                  int64_t n_max)
{
    const int64_t n_iterations =
        leap_min(leap_max(TRIAL_ITERATIONS / sync->n_all_chains, MIN_TRIAL), n_max);
    /* Among many parameters, the greatest R-hat also gains from draws that are not antithetic. */
    const bool may_gain =
        sync->options->may_split &&
        (sync->options->has_costly_gradient || leap_groups_first_state(sync).solver_work > 0.0 ||
         leap_count_all(sync->settings) > LEAP_FEW_PARAMETERS);
    if (!may_gain || all->n_all != 1 || all->clusters->n_records < LEAP_TELLING_RECORDS ||
        !all->clusters->is_stationary || n_iterations < MIN_TRIAL ||
        all->clusters->epoch.n_divergent > 0 ||
        !(all->clusters->abnormality < max_turn_abnormality))
        return 0;
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->trajectory_kind = LEAP_TRAJECTORY_QUARTER_TURN;
        state->adaptation.tree_step_size = state->step_size;
        state->adaptation.tree_target_accept = state->adaptation.target_accept;
        state->adaptation.target_accept =
            leap_sync_point_target_accept(sync, fmax(state->adaptation.target_accept, turn_target));
    }
    leap_dynamics_choose_integrator(all->clusters);
    return n_iterations;
}

/* The first record of the trial that has one before it. */
static int64_t find_first_tried(const leap_chain_stats *stats)
{
    return leap_max(stats->count - stats->chain->state->adaptation.n_iterations, 1);
}

/* For a parameter's deviation in the trial, and then for its size: the sums of the values, of their
 * squares and of their squared jumps. The items are the listed parameters, or else all of them. */
static void find_trial_terms(const leap_cluster *cluster, const leap_chain_stats *member,
                             int64_t item, const void *parameters, double *terms)
{
    const int64_t i = parameters ? ((const int64_t *)parameters)[item] : item;
    for (int64_t k = find_first_tried(member); k < member->count; k++) {
        const double now = leap_chain_stats_position(member, k)[i] - cluster->centre[i],
                     before = leap_chain_stats_position(member, k - 1)[i] - cluster->centre[i];
        const double values[2][2] = {{before, now}, {fabs(before), fabs(now)}};
        for (int64_t m = 0; m < 2; m++) {
            const double jump = values[m][1] - values[m][0];
            terms[3 * m] += values[m][1];
            terms[3 * m + 1] += values[m][1] * values[m][1];
            terms[3 * m + 2] += jump * jump;
        }
    }
}

/* Judges the autocorrelations of this shard's `count` parameters, among n_all on all the shards. */
static bool mix_fast(leap_cluster *cluster, const int64_t *parameters, int64_t count, int64_t n_all)
{
    int64_t n_pairs = 0;
    for (LEAP_EACH_MEMBER(stats, cluster))
        n_pairs += stats->count - find_first_tried(stats);
    leap_groups_count(cluster->sync, &n_pairs, 1);
    double greatest = 0.0;
    leap_sweep sweep =
        leap_sweep_begin(leap_clusters_of_one(cluster), count, 6, find_trial_terms, parameters);
    for (int64_t item = 0; item < count; item++) {
        const double *sums = leap_sweep_next(&sweep);
        for (const double *s = sums; s < sums + 6; s += 3)
            greatest = fmax(greatest, 1.0 - 0.5 * s[2] / (s[1] - s[0] * s[0] / (double)n_pairs));
    }
    leap_shards_max(cluster->sync, &greatest, 1);
    const double chance = sqrt(2.0 * leap_same_log((double)n_all + 1.0) / (double)n_pairs);
    return greatest < max_correlation + (1.0 - max_correlation * max_correlation) * chance;
}

void leap_dynamics_end_trial(const leap_sync_point *sync, const leap_clusters *all)
{
    const leap_structure *s = sync->structure;
    bool passes =
        all->n_all == 1 && all->clusters->epoch.n_divergent == 0 && all->clusters->is_stationary &&
        mix_fast(all->clusters, NULL, sync->settings->n_parameters, leap_count_all(sync->settings));
    /* Among very many effects, chance could hide one of the few other parameters. */
    if (passes && s)
        passes = mix_fast(all->clusters, s->globals, s->n_globals, s->n_globals);
    for (int64_t c = 0; !passes && c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->trajectory_kind = LEAP_TRAJECTORY_NO_U_TURN;
        state->step_size = state->adaptation.tree_step_size;
        state->adaptation.target_accept = state->adaptation.tree_target_accept;
    }
}
