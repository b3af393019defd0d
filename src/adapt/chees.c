#include "adapt/chees.h"

#include <math.h>

#include "adapt/windowed.h"
#include "base/minmax.h"

/* HMC's own stage: its rounds, and the trajectories that it wants of all the chains and of each. */
enum { N_ROUNDS = 8, N_TRAJECTORIES = 400, N_CHAIN_TRAJECTORIES = 3 * N_ROUNDS };

/* ChEES's choice for a standard normal: half the first positive root of tan x = x. */
static const double normal_length = 2.2467;

/* The iterations at the end of warm-up that make up that stage. */
static int64_t count_stage(const leap_sync_point *sync)
{
    const int64_t n_most = sync->n_warmup / 3;
    const int64_t n_wanted = leap_max(N_CHAIN_TRAJECTORIES, N_TRAJECTORIES / sync->n_chains);
    return sync->options->ends_when_converged ? leap_min(n_wanted, n_most) : n_most;
}

/* The iteration that ends this many rounds. */
static int64_t end_of_round(const leap_sync_point *sync, int n_rounds)
{
    const int64_t n_stage = count_stage(sync);
    return sync->n_warmup - n_stage + n_stage * n_rounds / N_ROUNDS;
}

static int count_rounds(const leap_sync_point *sync)
{
    int n_rounds = 0;
    while (n_rounds < N_ROUNDS &&
           end_of_round(sync, n_rounds + 1) <= sync->chains[0].state->iteration)
        n_rounds++;
    return n_rounds;
}

static void begin_round(const leap_sync_point *sync)
{
    const int n_rounds = count_rounds(sync);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_adaptation *a = &sync->chains[c].state->adaptation;
        a->next_sync = n_rounds < N_ROUNDS ? end_of_round(sync, n_rounds + 1) : INT64_MAX;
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
static void tune(const leap_sync_point *sync)
{
    double chees = 0.0, slope = 0.0, acceptance = 0.0, target = 0.0, step = 0.0;
    for (int64_t c = 0; c < sync->n_chains; c++) {
        const leap_chain_state *state = sync->chains[c].state;
        const leap_adaptation *a = &state->adaptation;
        chees += a->sum_chees;
        slope += a->sum_chees_slope;
        acceptance += a->sum_acceptance / (double)(a->n_iterations * sync->n_chains);
        target += a->target_accept / (double)sync->n_chains;
        step += state->step_size / (double)sync->n_chains;
    }
    const double gain = 1.0 / fmax(1.0, count_rounds(sync) - 3.0);
    const double rejection = fmax(1.0 - acceptance, 1e-9) / (1.0 - target);
    const double step_factor = exp(gain * limit(-0.5 * log(rejection), 0.3));
    const double elasticity = isfinite(slope / chees) ? slope / chees : 0.0;
    /* It is near 2 while trajectories are so short as to be straight: no time to average. */
    const double length_gain = elasticity > 1.3 ? 1.0 : gain;
    const double length =
        sync->chains[0].state->trajectory_length * exp(length_gain * limit(elasticity / 3, 0.5));
    const double most_steps = ldexp(1.0, sync->settings->max_depth);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->step_size *= step_factor;
        if (sync->settings->trajectory_length == 0.0)
            state->trajectory_length = fmax(1.0, fmin(length / step, most_steps)) * step;
    }
}

/* Short of the optimum, from where the criterion rises all the way: NUTS's trees are longer. */
static double guess_length(const leap_sync_point *sync)
{
    if (sync->settings->trajectory_length > 0.0)
        return sync->settings->trajectory_length;
    if (sync->chains[0].state->trajectory_length > 0.0) /* from an earlier run */
        return sync->chains[0].state->trajectory_length;
    if (sync->settings->n_warmup == 0)
        return normal_length;
    double log_steps = 0.0, log_step = 0.0;
    for (int64_t c = 0; c < sync->n_chains; c++) {
        log_steps += log((double)sync->chains[c].state->last.n_steps) / (double)sync->n_chains;
        log_step += log(sync->chains[c].state->step_size) / (double)sync->n_chains;
    }
    /* A few trees may all have been short. */
    return fmax(0.25 * exp(log_steps + log_step), fmin(4.0 * exp(log_step), 0.5 * normal_length));
}

void leap_chees_adapt(const leap_sync_point *sync)
{
    if (sync->chains[0].state->trajectory_kind == LEAP_TRAJECTORY_STATIC) {
        tune(sync);
    } else {
        leap_sync_point as_nuts = *sync;
        as_nuts.n_warmup -= count_stage(sync);
        leap_windowed_adapt(&as_nuts);
        if (!leap_windowed_has_ended(sync))
            return;
        leap_windowed_hand_over(sync, LEAP_TRAJECTORY_STATIC, guess_length(sync));
        for (int64_t c = 0; c < sync->n_chains; c++)
            sync->chains[c].state->adaptation.n_warmup += count_stage(sync);
    }
    begin_round(sync);
}
