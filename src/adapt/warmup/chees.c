#include "adapt/warmup/chees.h"

#include <math.h>

#include "adapt/reduce.h"
#include "adapt/warmup/windowed.h"
#include "base/minmax.h"

/* The last stage has this many epochs. With --warmup auto, it takes this many trajectories over
 * all the chains, and at least this many in each. */
enum { N_EPOCHS = 8, N_TRAJECTORIES = 400, N_CHAIN_TRAJECTORIES = 3 * N_EPOCHS };

/* ChEES's choice for a standard normal: half the first positive root of tan x = x. */
static const double normal_length = 2.2467;

/* The iterations at the end of warm-up that make up that stage. */
static int64_t count_stage(const leap_sync_point *sync)
{
    const int64_t n_max = sync->n_warmup / 3;
    const int64_t n_wanted = leap_max(N_CHAIN_TRAJECTORIES, N_TRAJECTORIES / sync->n_all_chains);
    return sync->options->ends_when_converged ? leap_min(n_wanted, n_max) : n_max;
}

/* The iteration that ends this many epochs. */
static int64_t end_of_epoch(const leap_sync_point *sync, int n_epochs)
{
    const int64_t n_stage = count_stage(sync);
    return sync->n_warmup - n_stage + n_stage * n_epochs / N_EPOCHS;
}

static int count_epochs(const leap_sync_point *sync)
{
    int n_epochs = 0;
    while (n_epochs < N_EPOCHS &&
           end_of_epoch(sync, n_epochs + 1) <= sync->chains[0].state->iteration)
        n_epochs++;
    return n_epochs;
}

static void begin_epoch(const leap_sync_point *sync)
{
    const int n_epochs = count_epochs(sync);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_adaptation *a = &sync->chains[c].state->adaptation;
        a->next_sync = n_epochs < N_EPOCHS ? end_of_epoch(sync, n_epochs + 1) : INT64_MAX;
        a->n_iterations = 0;
        a->sum_acceptance = a->sum_chees = a->sum_chees_slope = 0.0;
    }
}

static double clamp(double x, double most)
{
    return fmax(-most, fmin(x, most));
}

/* Newton's steps, of which the later ones are averaged. Near its optimum the criterion's elasticity
 * falls by about 3 for each e-fold of the length, and rejections grow as the step's square. The
 * limits keep the length from leaping the trough that follows the first optimum. */
static void update_step_and_length(const leap_sync_point *sync)
{
    leap_tally tally = leap_tally_begin(sync, 5);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        const leap_chain_state *state = sync->chains[c].state;
        const leap_adaptation *a = &state->adaptation;
        leap_tally_add(&tally, (double[]){a->sum_chees, a->sum_chees_slope,
                                          a->sum_acceptance / (double)a->n_iterations,
                                          a->target_accept, state->step_size});
    }
    const double *sums = leap_tally_finish(&tally), n_chains = (double)sync->n_all_chains;
    const double chees = sums[0], slope = sums[1];
    const double acceptance = sums[2] / n_chains, target = sums[3] / n_chains;
    const double step = sums[4] / n_chains;
    const double gain = 1.0 / fmax(1.0, count_epochs(sync) - 3.0);
    const double rejection = fmax(1.0 - acceptance, 1e-9) / (1.0 - target);
    const double step_factor = leap_same_exp(gain * clamp(-0.5 * leap_same_log(rejection), 0.3));
    const double elasticity = isfinite(slope / chees) ? slope / chees : 0.0;
    /* It is near 2 while trajectories are so short as to be straight. The optimum is then far off,
     * so the step is taken in full. */
    const double length_gain = elasticity > 1.3 ? 1.0 : gain;
    const double length = sync->chains[0].state->trajectory_length *
                          leap_same_exp(length_gain * clamp(elasticity / 3, 0.5));
    const double max_steps = ldexp(1.0, sync->settings->max_depth);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        state->step_size *= step_factor;
        if (sync->settings->trajectory_length == 0.0)
            state->trajectory_length = fmax(1.0, fmin(length / step, max_steps)) * step;
    }
}

/* The first length should be below the optimum, since the criterion rises all the way from there.
 * It is therefore a fraction of the length of NUTS's trees. */
static double guess_length(const leap_sync_point *sync)
{
    if (sync->settings->trajectory_length > 0.0)
        return sync->settings->trajectory_length;
    const double inherited = leap_groups_first_state(sync).trajectory_length;
    if (inherited > 0.0)
        return inherited;
    if (sync->settings->n_warmup == 0)
        return normal_length;
    leap_tally tally = leap_tally_begin(sync, 2);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        const leap_chain_state *state = sync->chains[c].state;
        leap_tally_add(&tally, (double[]){leap_same_log((double)state->last.n_steps),
                                          leap_same_log(state->step_size)});
    }
    const double *logs = leap_tally_finish(&tally);
    const double n_steps = leap_same_exp(logs[0] / (double)sync->n_all_chains),
                 step = leap_same_exp(logs[1] / (double)sync->n_all_chains);
    /* A few trees may all have been short. */
    return fmax(0.25 * n_steps * step, fmin(4.0 * step, 0.5 * normal_length));
}

void leap_chees_adapt(const leap_sync_point *sync)
{
    if (sync->chains[0].state->trajectory_kind == LEAP_TRAJECTORY_STATIC) {
        update_step_and_length(sync);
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
    begin_epoch(sync);
}
