#include "optimize/lbfgs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The weak Wolfe conditions, which a density with kinks can meet too. */
static const double least_rise = 1e-4, most_slope = 0.9;
/* A fall of the log density that may be rounding, or a solver's error. */
static const double lp_noise = 1e-6, lp_relative_noise = 1e-11;
/* A step that gains less is idle. At a quadratic peak it is 1e-7 standard deviations long. */
static const double least_gain = 1e-14;
enum { IDLE_STEPS = 3, MAX_TRIALS = 100 };
/* A climb has found a spike, not a mode, if its gradient ends so much above the least that it had,
 * or if so small a relative change of the position loses so much. */
static const double spike_steepening = 1e6, spike_width = 1e-12, spike_depth = 1.0;
/* A step this short in every parameter contradicts its slopes if it gains so small a part of a
 * promise this large. */
static const double short_step = 1.0, least_kept_promise = 0.25, least_promise = 1.0;
static const double farthest = 1e100;
static const double least_reach = 2.0, reach_growth = 1.0 / 16.0;

bool leap_lbfgs_init(leap_lbfgs *climb, int64_t n_parameters, int64_t max_iterations)
{
    const int64_t n = n_parameters;
    double *vectors = calloc((size_t)n + 1, (5 + 2 * LEAP_LBFGS_HISTORY) * sizeof(double));
    *climb = (leap_lbfgs){.n = n, .max_iterations = max_iterations, .position = vectors};
    if (!vectors)
        return false;
    climb->gradient = vectors + n;
    climb->variances = vectors + 2 * n;
    climb->trial = vectors + 3 * n;
    climb->direction = vectors + 4 * n;
    climb->steps = vectors + 5 * n;
    climb->changes = climb->steps + LEAP_LBFGS_HISTORY * n;
    return true;
}

void leap_lbfgs_free(leap_lbfgs *climb)
{
    free(climb->position);
}

static double dot(const double *x, const double *y, int64_t n)
{
    double sum = 0.0;
    for (int64_t i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

static void add_multiple(double *to, double factor, const double *x, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        to[i] += factor * x[i];
}

static double greatest(const double *x, int64_t n)
{
    double most = 0.0;
    for (int64_t i = 0; i < n; i++)
        most = fmax(most, fabs(x[i]));
    return most;
}

/* Nocedal's two loops. */
static void choose_direction(leap_lbfgs *c)
{
    const int64_t n = c->n;
    const int64_t oldest = c->n_pairs > LEAP_LBFGS_HISTORY ? c->n_pairs - LEAP_LBFGS_HISTORY : 0;
    double shares[LEAP_LBFGS_HISTORY] = {0};
    memcpy(c->direction, c->gradient, (size_t)n * sizeof(double));
    for (int64_t pair = c->n_pairs - 1; pair >= oldest; pair--) {
        const int64_t k = pair % LEAP_LBFGS_HISTORY;
        shares[k] = dot(c->steps + k * n, c->direction, n) / c->curvatures[k];
        add_multiple(c->direction, -shares[k], c->changes + k * n, n);
    }
    for (int64_t i = 0; i < n; i++)
        c->direction[i] *= c->variances[i];
    for (int64_t pair = oldest; pair < c->n_pairs; pair++) {
        const int64_t k = pair % LEAP_LBFGS_HISTORY;
        const double back = dot(c->changes + k * n, c->direction, n) / c->curvatures[k];
        add_multiple(c->direction, shares[k] - back, c->steps + k * n, n);
    }
}

/* The diagonal of a BFGS update, rescaled to the newest pair (Gilbert and Lemarechal 1989). */
static void learn_variances(leap_lbfgs *c, const double *s, const double *y, double sy)
{
    double yy = 0.0, ss = 0.0;
    for (int64_t i = 0; i < c->n; i++) {
        yy += y[i] * c->variances[i] * y[i];
        ss += s[i] / c->variances[i] * s[i];
    }
    for (int64_t i = 0; i < c->n; i++) {
        const double rest = 1.0 - s[i] / c->variances[i] * s[i] / ss;
        const double variance = sy / (yy / c->variances[i] * rest + y[i] * y[i]);
        if (isnormal(variance) && variance > 0.0)
            c->variances[i] = variance;
    }
}

/* The furthest step to try beyond one that has risen. Near 0 a parameter may be a logarithm, and a
 * long step would reach values that take a solver ages. Far from 0 it can be none, so the reach
 * grows fast enough for any distance to take only a few more steps. */
static double limit_step(const leap_lbfgs *c, double risen)
{
    double most = INFINITY;
    for (int64_t i = 0; i < c->n; i++) {
        const double from = c->position[i] + risen * c->direction[i];
        most = fmin(most, (least_reach + reach_growth * from * from) / fabs(c->direction[i]));
    }
    return risen + most;
}

static void try_step(leap_lbfgs *c, double step)
{
    c->step = step;
    for (int64_t i = 0; i < c->n; i++)
        c->trial[i] = c->position[i] + step * c->direction[i];
}

/* For a climb that gains no more. It may be stuck in a funnel's neck, where the values that a scale
 * ties together have become equal to their last bit, so it asks for a point a few bits away. */
static void conclude(leap_lbfgs *c)
{
    if (greatest(c->gradient, c->n) > spike_steepening * fmax(c->least_steepness, 1.0))
        c->outcome = LEAP_ASCENT_UNBOUNDED;
    c->is_probing = true;
    for (int64_t i = 0; i < c->n; i++)
        c->trial[i] = c->position[i] * (1.0 + spike_width * (double)(1 + i % 7));
}

static void begin_line(leap_lbfgs *c)
{
    choose_direction(c);
    c->first_slope = dot(c->gradient, c->direction, c->n);
    if (!(c->first_slope > 0.0 && isfinite(c->first_slope)) && c->n_pairs > 0) {
        c->n_pairs = 0;
        choose_direction(c);
        c->first_slope = dot(c->gradient, c->direction, c->n);
    }
    if (c->first_slope == 0.0) {
        conclude(c);
        return;
    }
    c->near = (leap_line_point){0.0, c->first_slope};
    c->far = (leap_line_point){INFINITY, NAN};
    c->n_trials = 0;
    c->has_met_edge = false;
    try_step(c, fmin(1.0, limit_step(c, 0.0)));
}

void leap_lbfgs_begin(leap_lbfgs *c, const double *position, const double *result)
{
    memcpy(c->position, position, (size_t)c->n * sizeof(double));
    memcpy(c->trial, position, (size_t)c->n * sizeof(double));
    memcpy(c->gradient, result + 1, (size_t)c->n * sizeof(double));
    c->outcome = LEAP_ASCENT_RUNNING;
    c->n_iterations = c->n_gradients = c->n_pairs = c->n_idle = c->n_contradictions = 0;
    c->is_probing = false;
    c->lp = result[0];
    c->least_steepness = greatest(c->gradient, c->n);
    for (int64_t i = 0; i < c->n; i++)
        c->variances[i] = 1.0 / fmax(c->least_steepness, 1.0);
    begin_line(c);
}

/* The slope has fallen along the step, so the pair's curvature is positive. */
static void remember(leap_lbfgs *c, const double *gradient, double slope)
{
    const int64_t k = c->n_pairs++ % LEAP_LBFGS_HISTORY;
    double *s = c->steps + k * c->n, *y = c->changes + k * c->n;
    for (int64_t i = 0; i < c->n; i++) {
        s[i] = c->step * c->direction[i];
        y[i] = c->gradient[i] - gradient[i];
    }
    c->curvatures[k] = c->step * (c->first_slope - slope);
    learn_variances(c, s, y, c->curvatures[k]);
}

static void accept(leap_lbfgs *c, const double *result, double slope)
{
    if (slope <= most_slope * c->first_slope)
        remember(c, result + 1, slope);
    memcpy(c->position, c->trial, (size_t)c->n * sizeof(double));
    memcpy(c->gradient, result + 1, (size_t)c->n * sizeof(double));
    c->lp = result[0];
    c->least_steepness = fmin(c->least_steepness, greatest(c->gradient, c->n));
    c->n_idle = c->step * c->first_slope < least_gain ? c->n_idle + 1 : 0;
    c->n_iterations++;
    if (greatest(c->position, c->n) > farthest)
        c->outcome = LEAP_ASCENT_UNBOUNDED;
    else if (c->n_idle == IDLE_STEPS)
        conclude(c);
    else if (c->n_iterations == c->max_iterations)
        c->outcome = LEAP_ASCENT_EXHAUSTED;
    else
        begin_line(c);
}

/* No step along the line will do. The history may have misled, so the gradient gets one try. */
static void give_up_line(leap_lbfgs *c)
{
    if (c->n_pairs > 0) {
        c->n_pairs = 0;
        begin_line(c);
        return;
    }
    conclude(c);
    if (c->outcome == LEAP_ASCENT_RUNNING && c->has_met_edge) {
        c->outcome = LEAP_ASCENT_BLOCKED;
        try_step(c, c->far.step);
    }
}

/* Where the slope would be 0, kept well inside the bracket. */
static double choose_step(const leap_lbfgs *c)
{
    if (isinf(c->far.step))
        return fmin(c->near.step * 4.0 * c->n_trials, limit_step(c, c->near.step));
    const double width = c->far.step - c->near.step;
    const double part = c->far.slope < 0.0 ? c->near.slope / (c->near.slope - c->far.slope) : 0.0;
    return c->near.step + width * (c->near.step > 0.0 ? 0.5 : fmin(fmax(part, 0.1), 0.5));
}

void leap_lbfgs_advance(leap_lbfgs *c, const double *result)
{
    c->n_gradients++;
    if (c->is_probing) {
        const bool is_spike = isfinite(result[0]) && c->lp - result[0] > spike_depth;
        c->outcome = is_spike ? LEAP_ASCENT_UNBOUNDED : LEAP_ASCENT_CONVERGED;
        return;
    }
    c->n_trials++;
    const double rise = result[0] - c->lp, slope = dot(result + 1, c->direction, c->n);
    const bool is_finite = isfinite(rise) && isfinite(slope);
    const double promise = c->step * fmin(c->first_slope, slope);
    c->n_contradictions += is_finite && promise > least_promise &&
                           rise < least_kept_promise * promise &&
                           c->step * greatest(c->direction, c->n) < short_step;
    /* Within the noise, the rise is that of the parabola with these slopes (Hager and Zhang 2005).
     */
    const bool is_noise = fabs(rise) <= lp_noise + lp_relative_noise * fabs(c->lp);
    const double mean_slope = is_noise ? 0.5 * (c->first_slope + slope) : rise / c->step;
    const bool has_risen = is_finite && mean_slope >= least_rise * c->first_slope;
    /* Short of an edge, any rise is taken, since the slope may never fall. */
    if (has_risen && (slope <= most_slope * c->first_slope || (c->has_met_edge && !is_noise) ||
                      greatest(c->trial, c->n) > farthest)) {
        accept(c, result, slope);
        return;
    }
    if (has_risen) {
        c->near = (leap_line_point){c->step, slope};
    } else {
        c->far = (leap_line_point){c->step, is_finite ? slope : NAN};
        c->has_met_edge = !is_finite;
    }
    const double width = c->far.step - c->near.step;
    if (c->n_trials == MAX_TRIALS || width < 1e-6 * c->near.step ||
        c->far.step * c->first_slope < 1e-3 * least_gain)
        give_up_line(c);
    else
        try_step(c, choose_step(c));
}
