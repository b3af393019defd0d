#include "adapt/windowed.h"

#include <math.h>

#include "adapt/step_size.h"
#include "adapt/stuck_chains.h"
#include "base/minmax.h"

/* In iterations. An epoch is the time between two meetings. */
enum {
    SHORTEST_EPOCH = 4,
    FIRST_SEEDED_EPOCH = 32,
    SHORTEST_FITTING_WARMUP = 16,
    EARLIEST_VERDICT = 50,
    LAST_SEARCH = 100, /* for a step, by chains that have arrived */
    /* The last epoch's, for each chain and for all. */
    SHORTEST_LAST_EPOCH = 10,
    LAST_ITERATIONS = 100,
    /* Trees may be one level deeper, and the step's updates start one smaller, after each of these.
     */
    ITERATIONS_PER_LEVEL = 16,
};

/* While the metric is poor, many short trajectories teach more than a few long ones. */
enum { FIRST_DEPTH_LIMIT = 4 };

/* Records, of a party and of each of its chains. */
enum { MAX_AWAITED = 360, MAX_AWAITED_EACH = 100 };

static const double enough_ess = 100.0;
/* Under a metric that fits, steps are near 1. Tuning would be slow to climb from below this. */
static const double least_usual_step = 0.05;

typedef struct {
    const leap_warmup_options *options;
    const leap_chain *chains;
    int64_t n_chains;
    const leap_sampler_settings *settings;
    int64_t iteration;
    leap_arena *arena;
} sync_point;

static int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The last epoch keeps the metric, and tunes the step size to it. */
static int64_t count_last_epoch(const sync_point *m)
{
    const int64_t n_enough = most(SHORTEST_LAST_EPOCH, LAST_ITERATIONS / m->n_chains);
    const int64_t n_warmup = m->settings->n_warmup;
    if (m->options->ends_when_converged)
        return most(n_enough, m->iteration / 8);
    if (n_warmup < (m->options->is_seeded ? 2 * FIRST_SEEDED_EPOCH : SHORTEST_FITTING_WARMUP))
        return n_warmup;
    return most(leap_min(n_enough, n_warmup / 3), n_warmup / 8);
}

static void begin_epoch(const sync_point *m, bool has_converged)
{
    const leap_sampler_settings *settings = m->settings;
    const int64_t n_last = count_last_epoch(m), last_fit = settings->n_warmup - n_last;
    const bool is_ending = has_converged || m->iteration >= last_fit;
    const bool is_seeded = m->options->is_seeded;
    const int64_t length = is_seeded && m->iteration == 0 ? FIRST_SEEDED_EPOCH
                                                          : most(SHORTEST_EPOCH, m->iteration / 4);
    int64_t next = m->iteration + 2 * length > last_fit ? last_fit : m->iteration + length;
    if (is_ending)
        next = leap_min(m->iteration + n_last, settings->n_warmup);
    const int64_t level = m->iteration / ITERATIONS_PER_LEVEL;
    for (int64_t c = 0; c < m->n_chains; c++) {
        leap_chain_state *state = m->chains[c].state;
        state->depth_limit = is_ending || is_seeded
                                 ? settings->max_depth
                                 : (int)leap_min(settings->max_depth, FIRST_DEPTH_LIMIT + level);
        leap_adaptation *a = &state->adaptation;
        a->next_sync = next;
        a->is_ending = is_ending;
        a->stride = 1 + next / (2 * settings->n_history + 1);
        a->n_updates = level;
        a->n_iterations = a->n_divergent = a->n_at_limit = 0;
    }
}

static void end(const sync_point *m)
{
    for (int64_t c = 0; c < m->n_chains; c++) {
        leap_chain_state *state = m->chains[c].state;
        state->adaptation.n_warmup = m->iteration;
        state->adaptation.next_sync = INT64_MAX;
        state->adaptation.wants_search &= m->iteration == 0;
        state->iteration = m->settings->n_warmup;
        state->depth_limit = m->settings->max_depth;
    }
}

/* One gradient is all that is known of the scales. */
static void begin(const sync_point *m)
{
    const bool guesses = m->settings->n_warmup >= SHORTEST_FITTING_WARMUP && !m->options->is_seeded;
    for (const leap_chain *chain = m->chains; chain < m->chains + m->n_chains; chain++) {
        chain->state->adaptation.target_accept = m->options->target_accept;
        const double *gradient = leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT);
        for (int64_t i = 0; guesses && i < m->settings->n_parameters; i++)
            leap_chain_vector(chain, LEAP_VECTOR_SCALE)[i] = 1.0 / sqrt(1.0 + fabs(gradient[i]));
    }
    if (m->settings->n_warmup > 0)
        begin_epoch(m, false);
    else
        end(m);
}

/* Once the party has mixed well enough to have a good metric, in trees that were not cut short. */
static bool has_converged(const sync_point *m, const leap_cluster *cluster)
{
    if (!leap_cluster_is_stationary(cluster) || m->iteration < EARLIEST_VERDICT)
        return false;
    int64_t n_cut = 0, n_iterations = 0;
    for (int64_t k = 0; k < cluster->n_members; k++) {
        const leap_chain_state *state = cluster->members[k].chain->state;
        n_cut += state->depth_limit < m->settings->max_depth ? state->adaptation.n_at_limit : 0;
        n_iterations += state->adaptation.n_iterations;
    }
    /* A short history cannot show as much. Many chains must each have forgotten their starts. */
    const double n_members = (double)cluster->n_members;
    const double needed =
        fmax(fmin(enough_ess, 0.2 * n_members * m->settings->n_history), 2.0 * n_members);
    /* A correction is only as good as its draws are many beside the parameters. */
    const int64_t n_each = leap_min(MAX_AWAITED_EACH, m->settings->n_history);
    const int64_t n_awaited =
        leap_min(leap_min(2 * m->settings->n_parameters, MAX_AWAITED), cluster->n_members * n_each);
    return 10 * n_cut <= n_iterations &&
           (m->settings->max_rank == 0 || cluster->n_records >= n_awaited) &&
           leap_cluster_least_ess(m->arena, cluster) >= needed;
}

static void learn(const sync_point *m, const leap_cluster *cluster)
{
    leap_error err;
    const leap_status st = leap_metric_fit(cluster, m->options->form, &err);
    if (st != LEAP_OK)
        leap_arena_abandon(m->arena, st, "%s", err.message);
    if (m->options->may_raise_target)
        leap_raise_target_accept(cluster);
    for (int64_t k = 0; k < cluster->n_members; k++) {
        leap_chain_state *state = cluster->members[k].chain->state;
        state->adaptation.wants_search =
            !leap_cluster_is_stationary(cluster) ||
            (state->step_size < least_usual_step && m->iteration < LAST_SEARCH);
    }
}

bool leap_warmup_left_climbing(const leap_chain *chain)
{
    const leap_sampler_settings *settings = chain->settings;
    return settings->n_particles == 0 && settings->algorithm != LEAP_ALGORITHM_METROPOLIS &&
           chain->state->adaptation.n_warmup >= EARLIEST_VERDICT &&
           !leap_chain_stats_find(chain).is_stationary;
}

static void meet(const sync_point *m)
{
    if (m->iteration == 0) {
        begin(m);
        return;
    }
    leap_clusters all = {0};
    if (m->iteration > 1)
        all = leap_clusters_form(m->arena, m->chains, m->n_chains);
    for (int64_t p = 0; p < all.count; p++)
        leap_steps_pool(&all.clusters[p]);
    if (m->chains[0].state->adaptation.is_ending) {
        end(m);
        return;
    }
    bool is_done = m->options->ends_when_converged;
    for (int64_t p = 0; p < all.count; p++) {
        learn(m, &all.clusters[p]);
        is_done = is_done && has_converged(m, &all.clusters[p]);
    }
    const bool has_restarted =
        m->iteration >= EARLIEST_VERDICT && leap_restart_stuck_chains(m->arena, &all);
    begin_epoch(m, is_done && !has_restarted);
}

void leap_warmup_on_sync(leap_arena *arena, const leap_warmup_options *options,
                         const leap_chain *chains, int64_t n_chains)
{
    meet(&(sync_point){options, chains, n_chains, chains[0].settings, chains[0].state->iteration,
                       arena});
}
