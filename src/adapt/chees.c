/* HMC and XHMC find the typical set and their metric as NUTS, which needs no length and does not
 * stick where a fixed one would. HMC then tunes its length and step size to that metric. */
#include "adapt/chees.h"

#include <math.h>
#include <string.h>

#include "adapt/metropolis.h"

/* HMC's own stage: its rounds, and the trajectories that it wants of all the chains and of each. */
enum { N_ROUNDS = 8, N_TRAJECTORIES = 400, N_CHAIN_TRAJECTORIES = 3 * N_ROUNDS };

/* ChEES's choice for a standard normal: half the first positive root of tan x = x. */
static const double normal_length = 2.2467;

typedef struct {
    const leap_warmup_options *options;
    const leap_chain *chains;
    int64_t n_chains;
    const leap_sampler_settings *settings;
    int64_t n_stage; /* the iterations at the end of warm-up that are HMC's */
    leap_arena *arena;
} sync_point;

static int64_t count_stage(const sync_point *m)
{
    if (m->settings->algorithm != LEAP_ALGORITHM_HMC)
        return 0;
    const int64_t n_most = m->settings->n_warmup / 3;
    const int64_t n_wanted =
        (int64_t)fmax(N_CHAIN_TRAJECTORIES, N_TRAJECTORIES / (double)m->n_chains);
    return m->options->ends_when_converged && n_wanted < n_most ? n_wanted : n_most;
}

/* The iteration that ends this many rounds. */
static int64_t end_of_round(const sync_point *m, int n_rounds)
{
    return m->settings->n_warmup - m->n_stage + m->n_stage * n_rounds / N_ROUNDS;
}

static int count_rounds(const sync_point *m)
{
    int n_rounds = 0;
    while (n_rounds < N_ROUNDS && end_of_round(m, n_rounds + 1) <= m->chains[0].state->iteration)
        n_rounds++;
    return n_rounds;
}

static void begin_round(const sync_point *m)
{
    const int n_rounds = count_rounds(m);
    for (int64_t c = 0; c < m->n_chains; c++) {
        leap_adaptation *a = &m->chains[c].state->adaptation;
        a->next_sync = n_rounds < N_ROUNDS ? end_of_round(m, n_rounds + 1) : INT64_MAX;
        a->n_iterations = 0;
        a->sum_acceptance = a->sum_chees = a->sum_chees_slope = 0.0;
    }
}

static double limit(double x, double most)
{
    return fmax(-most, fmin(x, most));
}

/* Newton's steps, of which the later ones are averaged. Near its optimum the criterion's elasticity
 * falls by about 3 for each e-fold of the length, and rejections grow as the step's square. The
 * limits keep the length from leaping the trough that follows the first optimum. */
static void tune(const sync_point *m)
{
    double chees = 0.0, slope = 0.0, acceptance = 0.0, target = 0.0, step = 0.0;
    for (int64_t c = 0; c < m->n_chains; c++) {
        const leap_chain_state *state = m->chains[c].state;
        const leap_adaptation *a = &state->adaptation;
        chees += a->sum_chees;
        slope += a->sum_chees_slope;
        acceptance += a->sum_acceptance / (double)(a->n_iterations * m->n_chains);
        target += a->target_accept / (double)m->n_chains;
        step += state->step_size / (double)m->n_chains;
    }
    const double gain = 1.0 / fmax(1.0, count_rounds(m) - 3.0);
    const double rejection = fmax(1.0 - acceptance, 1e-9) / (1.0 - target);
    const double step_factor = exp(gain * limit(-0.5 * log(rejection), 0.3));
    const double elasticity = isfinite(slope / chees) ? slope / chees : 0.0;
    /* It is near 2 while trajectories are so short as to be straight: no time to average. */
    const double length_gain = elasticity > 1.3 ? 1.0 : gain;
    const double length =
        m->chains[0].state->trajectory_length * exp(length_gain * limit(elasticity / 3, 0.5));
    const double most_steps = ldexp(1.0, m->settings->max_depth);
    for (int64_t c = 0; c < m->n_chains; c++) {
        leap_chain_state *state = m->chains[c].state;
        state->step_size *= step_factor;
        if (m->settings->trajectory_length == 0.0)
            state->trajectory_length = fmax(1.0, fmin(length / step, most_steps)) * step;
    }
}

/* Short of the optimum, from where the criterion rises all the way: NUTS's trees are longer. */
static double guess_length(const sync_point *m)
{
    if (m->settings->trajectory_length > 0.0)
        return m->settings->trajectory_length;
    if (m->chains[0].state->trajectory_length > 0.0) /* from an earlier run */
        return m->chains[0].state->trajectory_length;
    if (m->settings->n_warmup == 0)
        return normal_length;
    double log_steps = 0.0, log_step = 0.0;
    for (int64_t c = 0; c < m->n_chains; c++) {
        log_steps += log((double)m->chains[c].state->last.n_steps) / (double)m->n_chains;
        log_step += log(m->chains[c].state->step_size) / (double)m->n_chains;
    }
    /* A few trees may all have been short. */
    return fmax(0.25 * exp(log_steps + log_step), fmin(4.0 * exp(log_step), 0.5 * normal_length));
}

/* Each chain has its own centre, so that one in another mode neither suffers nor misleads. */
static void take_over(const sync_point *m)
{
    const double length = m->settings->algorithm == LEAP_ALGORITHM_HMC ? guess_length(m) : 0.0;
    for (const leap_chain *chain = m->chains; chain < m->chains + m->n_chains; chain++) {
        leap_chain_state *state = chain->state;
        const double *centre = state->adaptation.n_records > 1
                                   ? leap_chain_stats_measure(m->arena, chain).mean
                                   : leap_chain_vector(chain, LEAP_VECTOR_SAMPLE);
        memcpy(leap_chain_vector(chain, LEAP_VECTOR_CENTRE), centre,
               (size_t)m->settings->n_parameters * sizeof *centre);
        state->algorithm = m->settings->algorithm;
        state->trajectory_length = length;
        state->adaptation.n_warmup += m->n_stage;
    }
}

/* To NUTS's meetings, warm-up ends where HMC's stage begins. True once it has. */
static bool adapt_as_nuts(const sync_point *m)
{
    leap_sampler_settings settings = *m->settings;
    settings.n_warmup -= m->n_stage;
    leap_chain *chains = LEAP_NEW(m->arena, leap_chain, m->n_chains);
    for (int64_t c = 0; c < m->n_chains; c++)
        chains[c] = (leap_chain){&settings, m->chains[c].state, m->chains[c].vectors};
    leap_warmup_on_sync(m->arena, m->options, chains, m->n_chains);
    return chains[0].state->adaptation.next_sync == INT64_MAX;
}

static void meet(void *context)
{
    sync_point *m = context;
    m->n_stage = count_stage(m);
    if (m->settings->algorithm == LEAP_ALGORITHM_METROPOLIS) {
        leap_metropolis_on_sync(m->arena, m->options, m->chains, m->n_chains);
    } else if (m->chains[0].state->algorithm == LEAP_ALGORITHM_HMC) {
        tune(m);
        begin_round(m);
    } else if (adapt_as_nuts(m) && m->settings->algorithm != LEAP_ALGORITHM_NUTS) {
        take_over(m);
        begin_round(m);
    }
}

leap_status leap_algorithm_on_sync(const leap_warmup_options *options, const leap_chain *chains,
                                   int64_t n_chains, leap_error *err)
{
    sync_point m = {options, chains, n_chains, chains[0].settings, .arena = leap_arena_create()};
    const leap_status st =
        m.arena ? leap_arena_run(m.arena, meet, &m, err) : LEAP_OUT_OF_MEMORY(err);
    leap_arena_destroy(m.arena);
    return st;
}
