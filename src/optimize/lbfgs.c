#include "optimize/lbfgs.h"

#include <math.h>
#include <string.h>

#include "adapt/chain_stats.h"
#include "mpi/sums.h"

/* The weak Wolfe conditions, which a density with kinks can meet too. */
static const double min_rise = 1e-4, max_slope = 0.9;
/* A fall of the log density that may be rounding, or a solver's error. */
static const double lp_noise = 1e-6, lp_relative_noise = 1e-11;
/* A step that gains less is idle. At a quadratic peak it is 1e-7 standard deviations long. */
static const double min_gain = 1e-14;
enum { IDLE_STEPS = 3, MAX_TRIALS = 100 };
/* An ascent has found a spike, not a mode, if its gradient ends so much above the least that it
 * had, or if so small a relative change of the position loses so much. */
static const double spike_steepening = 1e6, spike_width = 1e-12, spike_depth = 1.0;
/* A step this short in every parameter contradicts its slopes if it gains so small a part of a
 * promise this large. */
static const double short_step = 1.0, min_kept_promise = 0.25, min_promise = 1.0;
/* The pairs that fit in the memory that a chain will take, where that matters. */
enum { LEAN_HISTORY = 12 };
static const double farthest = 1e100;
static const double min_reach = 2.0, reach_growth = 1.0 / 16.0;

void leap_lbfgs_init(leap_lbfgs *lbfgs, leap_allocations *memory, const leap_job *job,
                     int64_t max_iterations)
{
    const int64_t n_parameters = job->info->n_parameters;
    const bool has_locals = leap_has_local_parameters(&job->info->parameters);
    const bool is_lean =
        job->request->choose_sampler && leap_history_is_short(&job->info->parameters);
    const int n_history = is_lean ? LEAN_HISTORY : LEAP_LBFGS_HISTORY;
    *lbfgs = (leap_lbfgs){
        .n = n_parameters,
        .max_iterations = max_iterations,
        .shards = has_locals ? job->grid.group : NULL,
        .first_counted = has_locals && job->grid.shard > 0 ? job->info->parameters.n_shared : 0,
        .n_history = n_history,
        .position = LEAP_ZEROS(memory, double, n_parameters),
        .gradient = LEAP_ZEROS(memory, double, n_parameters),
        .variances = LEAP_ZEROS(memory, double, n_parameters),
        .trial = LEAP_ZEROS(memory, double, n_parameters),
        .direction = LEAP_ZEROS(memory, double, n_parameters),
        .steps = LEAP_ZEROS(memory, double, n_history *n_parameters),
        .changes = LEAP_ZEROS(memory, double, n_history *n_parameters),
    };
}

static double add_shards(const leap_lbfgs *l, double part)
{
    if (l->shards)
        leap_comm_sum(l->shards, &part, 1);
    return part;
}

static double greatest_of_shards(const leap_lbfgs *l, double part)
{
    if (l->shards)
        leap_comm_greatest(l->shards, &part, 1);
    return part;
}

static double dot(const leap_lbfgs *l, const double *x, const double *y)
{
    double sum = 0.0;
    for (int64_t i = l->first_counted; i < l->n; i++)
        sum += x[i] * y[i];
    return add_shards(l, sum);
}

static void add_multiple(double *to, double factor, const double *x, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        to[i] += factor * x[i];
}

static double greatest(const leap_lbfgs *l, const double *x)
{
    double most = 0.0;
    for (int64_t i = 0; i < l->n; i++)
        most = fabs(x[i]) > most ? fabs(x[i]) : most;
    return greatest_of_shards(l, most);
}

/* Nocedal's two loops. */
static void choose_direction(leap_lbfgs *l)
{
    const int64_t n = l->n;
    const int64_t oldest = l->n_pairs > l->n_history ? l->n_pairs - l->n_history : 0;
    double shares[LEAP_LBFGS_HISTORY] = {0};
    memcpy(l->direction, l->gradient, (size_t)n * sizeof(double));
    for (int64_t pair = l->n_pairs - 1; pair >= oldest; pair--) {
        const int64_t k = pair % l->n_history;
        shares[k] = dot(l, l->steps + k * n, l->direction) / l->curvatures[k];
        add_multiple(l->direction, -shares[k], l->changes + k * n, n);
    }
    for (int64_t i = 0; i < n; i++)
        l->direction[i] *= l->variances[i];
    for (int64_t pair = oldest; pair < l->n_pairs; pair++) {
        const int64_t k = pair % l->n_history;
        const double back = dot(l, l->changes + k * n, l->direction) / l->curvatures[k];
        add_multiple(l->direction, shares[k] - back, l->steps + k * n, n);
    }
}

/* The diagonal of a BFGS update, rescaled to the newest pair (Gilbert and Lemarechal 1989). */
static void learn_variances(leap_lbfgs *l, const double *s, const double *y, double sy)
{
    double yy = 0.0, ss = 0.0;
    for (int64_t i = l->first_counted; i < l->n; i++) {
        yy += y[i] * l->variances[i] * y[i];
        ss += s[i] / l->variances[i] * s[i];
    }
    yy = add_shards(l, yy);
    ss = add_shards(l, ss);
    for (int64_t i = 0; i < l->n; i++) {
        const double rest = 1.0 - s[i] / l->variances[i] * s[i] / ss;
        const double variance = sy / (yy / l->variances[i] * rest + y[i] * y[i]);
        if (isnormal(variance) && variance > 0.0)
            l->variances[i] = variance;
    }
}

/* The furthest step to try beyond one that has risen. Near 0 a parameter may be a logarithm, and a
 * long step would reach values that take a solver ages. Far from 0 it can be none, so the reach
 * grows fast enough for any distance to take only a few more steps. */
static double limit_step(const leap_lbfgs *l, double risen)
{
    double most = INFINITY;
    for (int64_t i = 0; i < l->n; i++) {
        const double from = l->position[i] + risen * l->direction[i];
        most = fmin(most, (min_reach + reach_growth * from * from) / fabs(l->direction[i]));
    }
    return risen - greatest_of_shards(l, -most);
}

static void try_step(leap_lbfgs *l, double step)
{
    l->step = step;
    for (int64_t i = 0; i < l->n; i++)
        l->trial[i] = l->position[i] + step * l->direction[i];
}

/* For an ascent that gains no more. It may be stuck in a funnel's neck, where the values that a
 * scale ties together have become equal to their last bit, so it asks for a point a few bits away.
 */
static void conclude(leap_lbfgs *l)
{
    if (greatest(l, l->gradient) > spike_steepening * fmax(l->min_steepness, 1.0))
        l->outcome = LEAP_ASCENT_UNBOUNDED;
    l->is_probing = true;
    for (int64_t i = 0; i < l->n; i++)
        l->trial[i] = l->position[i] * (1.0 + spike_width * (double)(1 + i % 7));
}

static void begin_line(leap_lbfgs *l)
{
    choose_direction(l);
    l->first_slope = dot(l, l->gradient, l->direction);
    if (!(l->first_slope > 0.0 && isfinite(l->first_slope)) && l->n_pairs > 0) {
        l->n_pairs = 0;
        choose_direction(l);
        l->first_slope = dot(l, l->gradient, l->direction);
    }
    if (l->first_slope == 0.0) {
        conclude(l);
        return;
    }
    l->near = (leap_line_point){0.0, l->first_slope};
    l->far = (leap_line_point){INFINITY, NAN};
    l->n_trials = 0;
    l->has_met_edge = false;
    try_step(l, fmin(1.0, limit_step(l, 0.0)));
}

void leap_lbfgs_begin(leap_lbfgs *l, const double *position, const double *result)
{
    memcpy(l->position, position, (size_t)l->n * sizeof(double));
    memcpy(l->trial, position, (size_t)l->n * sizeof(double));
    memcpy(l->gradient, result + 1, (size_t)l->n * sizeof(double));
    l->outcome = LEAP_ASCENT_RUNNING;
    l->n_iterations = l->n_gradients = l->n_pairs = l->n_idle = l->n_contradictions = 0;
    l->is_probing = false;
    l->lp = result[0];
    l->min_steepness = greatest(l, l->gradient);
    for (int64_t i = 0; i < l->n; i++)
        l->variances[i] = 1.0 / fmax(l->min_steepness, 1.0);
    begin_line(l);
}

/* The slope has fallen along the step, so the pair's curvature is positive. */
static void remember(leap_lbfgs *l, const double *gradient, double slope)
{
    const int64_t k = l->n_pairs++ % l->n_history;
    double *s = l->steps + k * l->n, *y = l->changes + k * l->n;
    for (int64_t i = 0; i < l->n; i++) {
        s[i] = l->step * l->direction[i];
        y[i] = l->gradient[i] - gradient[i];
    }
    l->curvatures[k] = l->step * (l->first_slope - slope);
    learn_variances(l, s, y, l->curvatures[k]);
}

static void accept(leap_lbfgs *l, const double *result, double slope)
{
    if (slope <= max_slope * l->first_slope)
        remember(l, result + 1, slope);
    memcpy(l->position, l->trial, (size_t)l->n * sizeof(double));
    memcpy(l->gradient, result + 1, (size_t)l->n * sizeof(double));
    l->lp = result[0];
    l->min_steepness = fmin(l->min_steepness, greatest(l, l->gradient));
    l->n_idle = l->step * l->first_slope < min_gain ? l->n_idle + 1 : 0;
    l->n_iterations++;
    if (greatest(l, l->position) > farthest)
        l->outcome = LEAP_ASCENT_UNBOUNDED;
    else if (l->n_idle == IDLE_STEPS)
        conclude(l);
    else if (l->n_iterations == l->max_iterations)
        l->outcome = LEAP_ASCENT_EXHAUSTED;
    else
        begin_line(l);
}

/* No step along the line will do. The history may have misled, so the gradient gets one try. */
static void give_up_line(leap_lbfgs *l)
{
    if (l->n_pairs > 0) {
        l->n_pairs = 0;
        begin_line(l);
        return;
    }
    conclude(l);
    if (l->outcome == LEAP_ASCENT_RUNNING && l->has_met_edge) {
        l->outcome = LEAP_ASCENT_BLOCKED;
        try_step(l, l->far.step);
    }
}

/* Where the slope would be 0, kept well inside the bracket. */
static double choose_step(const leap_lbfgs *l)
{
    if (isinf(l->far.step))
        return fmin(l->near.step * 4.0 * l->n_trials, limit_step(l, l->near.step));
    const double width = l->far.step - l->near.step;
    const double part = l->far.slope < 0.0 ? l->near.slope / (l->near.slope - l->far.slope) : 0.0;
    return l->near.step + width * (l->near.step > 0.0 ? 0.5 : fmin(fmax(part, 0.1), 0.5));
}

void leap_lbfgs_advance(leap_lbfgs *l, const double *result)
{
    l->n_gradients++;
    if (l->is_probing) {
        const bool is_spike = isfinite(result[0]) && l->lp - result[0] > spike_depth;
        l->outcome = is_spike ? LEAP_ASCENT_UNBOUNDED : LEAP_ASCENT_CONVERGED;
        return;
    }
    l->n_trials++;
    const double rise = result[0] - l->lp, slope = dot(l, result + 1, l->direction);
    const bool is_finite = isfinite(rise) && isfinite(slope);
    const double promise = l->step * fmin(l->first_slope, slope);
    l->n_contradictions += is_finite && promise > min_promise &&
                           rise < min_kept_promise * promise &&
                           l->step * greatest(l, l->direction) < short_step;
    /* Within the noise, the rise is that of the parabola with these slopes (Hager and Zhang 2005).
     */
    const bool is_noise = fabs(rise) <= lp_noise + lp_relative_noise * fabs(l->lp);
    const double mean_slope = is_noise ? 0.5 * (l->first_slope + slope) : rise / l->step;
    const bool has_risen = is_finite && mean_slope >= min_rise * l->first_slope;
    /* Short of an edge, any rise is taken, since the slope may never fall. */
    if (has_risen && (slope <= max_slope * l->first_slope || (l->has_met_edge && !is_noise) ||
                      greatest(l, l->trial) > farthest)) {
        accept(l, result, slope);
        return;
    }
    if (has_risen) {
        l->near = (leap_line_point){l->step, slope};
    } else {
        l->far = (leap_line_point){l->step, is_finite ? slope : NAN};
        l->has_met_edge = !is_finite;
    }
    const double width = l->far.step - l->near.step;
    if (l->n_trials == MAX_TRIALS || width < 1e-6 * l->near.step ||
        l->far.step * l->first_slope < 1e-3 * min_gain)
        give_up_line(l);
    else
        try_step(l, choose_step(l));
}
