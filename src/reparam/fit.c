#include "reparam/fit.h"

#include <math.h>

enum { MAX_HALVINGS = 8 };
/* Newton's method ends once a step's squared length is below this for each effect. */
static const double settled = 0.25;
static const double narrowest = -2.0, most_correlated = 1.0; /* unconstrained */
/* Effects follow a hyperparameter linearly only nearby. Further off, a line would trap a chain. */
static const double hyper_reach = 1.0;
static const double global_step = 1e-6;
/* The effects follow a parameter if they explain this share of its curvature. The more they
 * explain, the earlier is its claim to the room. */
static const double least_share = 0.05;

/* Moves the point. Returns the squared length of the step. */
static double take_newton_step(const leap_krylov *k, double *gradient, double *step)
{
    const leap_fit *fit = k->fit;
    const double lp = leap_krylov_evaluate(fit, 0.0, fit->point);
    if (!isfinite(lp))
        return 0.0;
    leap_krylov_keep_effects(fit, fit->prober->results[0] + 1, gradient);
    const double squares = leap_krylov_solve(k, 0, gradient, 0.0, step);
    for (int i = 0; i < MAX_HALVINGS; i++) {
        const double share = ldexp(1.0, -i);
        if (!(leap_krylov_evaluate(fit, share, step) > lp))
            continue;
        leap_team_copy(fit->point, fit->prober->points[0], fit->prober->n);
        for (int b = 0; b < fit->structure->n_blocks; b++)
            leap_fit_add_shift(fit, b, share, step,
                               leap_words_column(&fit->writer, b, LEAP_COLUMN_PULL));
        return squares;
    }
    return 0.0;
}

/* Leaves the parameter's ties to the effects in `ties`, and returns its own curvature, or NaN. */
static double measure_global(const leap_fit *fit, int64_t index, double *ties)
{
    leap_team_fill(ties, 0.0, fit->prober->n);
    ties[index] = 1.0;
    const double *product =
        leap_krylov_multiply(fit, global_step * (1.0 + fabs(fit->point[index])), ties);
    if (!product)
        return NAN;
    leap_krylov_keep_effects(fit, product, ties);
    return product[index];
}

/* Makes the effects' conditional mode follow the parameter, and returns the curvature that is left.
 */
static double follow(const leap_krylov *k, int64_t index, double *ties, double *shift)
{
    const leap_fit *fit = k->fit;
    const double curvature = measure_global(fit, index, ties);
    const double left = curvature - leap_krylov_solve(k, 0, ties, curvature, shift);
    const leap_transform_link link = {
        LEAP_COLUMN_PULL, (double)index, .centre = fit->point[index],
        .reach = leap_structure_is_hyperparameter(fit->structure, index) ? hyper_reach : 0.0};
    const leap_ridge ridge = {shift, curvature, left};
    for (int b = 0; b < fit->structure->n_blocks; b++) {
        if (leap_fit_is_shifted(fit, b, ridge) && !leap_fit_follow(fit, b, ridge, link))
            return curvature;
    }
    return left;
}

/* Of the parameters that are left, the one whose curvature the effects explain most, or -1. */
static int find_most_explained(const double *shares, int count)
{
    int most = -1;
    for (int g = 0; g < count; g++)
        most = shares[g] > (most < 0 ? least_share : shares[most]) ? g : most;
    return most;
}

static void follow_globals(const leap_krylov *k, double *ties, double *shift, double *curvatures)
{
    const leap_fit *fit = k->fit;
    const leap_structure *s = fit->structure;
    double explained[LEAP_MAX_GLOBALS] = {0};
    for (int g = 0; g < s->n_globals; g++) {
        curvatures[g] = measure_global(fit, s->globals[g], ties);
        explained[g] = leap_prober_dot(fit->prober, 0, ties, ties) / fabs(curvatures[g]);
    }
    for (int g = find_most_explained(explained, s->n_globals); g >= 0;
         g = find_most_explained(explained, s->n_globals)) {
        curvatures[g] = follow(k, s->globals[g], ties, shift);
        explained[g] = 0.0;
    }
}

void leap_fit_guess_widths(const leap_fit *fit, double *widths)
{
    const leap_structure *s = fit->structure;
    const double *curvatures = fit->global_curvatures;
    leap_team_fill(widths, 0.0, fit->prober->n);
    leap_fit_fill_effects(fit, 1.0, widths);
    for (int g = 0; g < s->n_globals; g++)
        widths[s->globals[g]] = curvatures[g] > 0.0 ? 1.0 / sqrt(curvatures[g]) : 0.0;
}

void leap_fit_widen(const leap_structure *structure, double *position)
{
    for (int h = 0; h < structure->n_hypers; h++) {
        const double widening = structure->hypers[h].widening;
        double *x = &position[structure->hypers[h].index];
        *x = widening == 0.0 ? leap_transform_clamp(*x, -most_correlated, most_correlated)
                             : widening * fmax(widening * *x, narrowest);
    }
}

bool leap_fit_is_valid(const leap_fit *fit)
{
    const bool is_valid = leap_words_are_valid(leap_words_written(&fit->writer),
                                               fit->transform.layout, fit->prober->n);
    return !leap_prober_any(fit->prober, !is_valid);
}

/* The squared length of its step of Newton's method, or NaN. */
static double take_round(const leap_fit *fit)
{
    leap_prober *p = fit->prober;
    const leap_scratch *mark = p->scratch;
    leap_words_begin(&fit->writer);
    bool is_fitted = leap_fit_locations(fit);
    leap_prober_release(p, mark);
    is_fitted = is_fitted && leap_fit_curvatures(fit);
    leap_prober_release(p, mark);
    if (!is_fitted)
        return NAN;
    const leap_krylov krylov = leap_krylov_begin(fit);
    double *vectors = leap_prober_array(p, 2 * p->n);
    const double squares = take_newton_step(&krylov, vectors, vectors + p->n);
    leap_prober_release(p, mark);
    return squares;
}

bool leap_fit_run(leap_fit *fit, double *point, int n_rounds)
{
    leap_prober *prober = fit->prober;
    const int64_t n = prober->n;
    const leap_scratch *mark = prober->scratch;
    fit->point = point;
    fit->spare = leap_prober_array(prober, n);
    double squares = INFINITY;
    for (int round = 0;
         round < n_rounds && squares >= settled * (double)fit->structure->n_all_effects; round++)
        squares = take_round(fit);
    if (!isnan(squares)) {
        const leap_krylov krylov = leap_krylov_begin(fit);
        double *vectors = leap_prober_array(prober, 2 * n);
        follow_globals(&krylov, vectors, vectors + n, fit->global_curvatures);
        leap_fit_directions(&krylov, vectors, vectors + n);
    }
    leap_prober_release(prober, mark);
    return !isnan(squares) && leap_fit_is_valid(fit);
}
