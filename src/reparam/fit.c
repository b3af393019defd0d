#include "reparam/fit.h"

#include <math.h>

enum { MAX_HALVINGS = 8 };
/* Newton's method ends once a step's squared length is below this for each effect. */
static const double settled = 0.25;
static const double narrowest = -2.0, most_correlated = 1.0; /* unconstrained */
/* Effects follow a hyperparameter linearly only nearby. Further off, a line would trap a chain. */
static const double hyper_reach = 1.0;
static const double global_step = 1e-6;
/* The effects follow a parameter if they explain this share of its curvature. Those that explain
 * the first share have the first claim to the room. */
static const double shares[] = {0.5, 0.05};
/* A block is left out if it explains less than this, beside what is left of that curvature. */
static const double least_part = 0.01;

/* Changes the pulls, or some weights of theirs, so that the coordinates shift by this vector. */
static void add_shift(const leap_fit *fit, int b, double factor, const double *shift, double *pulls)
{
    const leap_effect_block *block = &fit->structure->blocks[b];
    const double *width = leap_fit_work(fit, LEAP_WORK_WIDTH, b);
    for (int64_t j = 0; j < block->count; j++)
        pulls[j] += factor * shift[block->start + j * block->stride] / width[j];
}

/* Moves the point. Returns the squared length of the step. */
static double take_newton_step(const leap_krylov *k, double *gradient, double *step)
{
    const leap_fit *fit = k->fit;
    const double lp = leap_krylov_evaluate(fit, 0.0, fit->centre, gradient);
    if (!isfinite(lp))
        return 0.0;
    const double squares = leap_krylov_solve(k, gradient, 0.0, step);
    for (int i = 0; i < MAX_HALVINGS; i++) {
        const double share = ldexp(1.0, -i);
        if (!(leap_krylov_evaluate(fit, share, step, NULL) > lp))
            continue;
        leap_team_copy(fit->point, fit->prober->points[0], fit->prober->n);
        for (int b = 0; b < fit->structure->n_blocks; b++)
            add_shift(fit, b, share, step, leap_words_column(&fit->writer, b, LEAP_COLUMN_PULL));
        return squares;
    }
    return 0.0;
}

/* Leaves the parameter's ties to the effects in `ties`, and returns its own curvature, or NaN. */
static double measure_global(const leap_fit *fit, int64_t index, double *ties, double *spare)
{
    leap_team_fill(spare, 0.0, fit->prober->n);
    spare[index] = 1.0;
    if (!leap_krylov_multiply(fit, global_step * (1.0 + fabs(fit->point[index])), spare, ties))
        return NAN;
    const double curvature = ties[index];
    leap_krylov_keep_effects(fit, ties);
    return curvature;
}

/* Makes the effects' conditional mode follow the parameter, and returns the curvature that is left.
 */
static double follow(const leap_krylov *k, int64_t index, double *ties, double *shift)
{
    const leap_fit *fit = k->fit;
    const double curvature = measure_global(fit, index, ties, shift);
    const double left = curvature - leap_krylov_solve(k, ties, curvature, shift);
    const leap_transform_link link = {
        LEAP_COLUMN_PULL, (double)index, .centre = fit->point[index],
        .reach = leap_structure_is_hyperparameter(fit->structure, index) ? hyper_reach : 0.0};
    leap_fit_standardise(fit, fit->point);
    for (int b = 0; b < fit->structure->n_blocks; b++) {
        const leap_effect_block *block = &fit->structure->blocks[b];
        double squares = 0.0;
        for (int64_t j = 0; j < block->count; j++)
            squares += pow(shift[block->start + j * block->stride], 2.0);
        if (!(squares > least_part * fabs(left)))
            continue;
        double *weights = leap_words_add_link(&fit->writer, b, link);
        if (!weights)
            return curvature;
        add_shift(fit, b, -1.0, shift, weights);
        leap_transform_add(leap_words_column(&fit->writer, b, LEAP_COLUMN_PULL), -fit->point[index],
                           weights, block->count);
    }
    return left;
}

static void follow_globals(const leap_krylov *k, double *ties, double *spare)
{
    const leap_fit *fit = k->fit;
    const leap_structure *s = fit->structure;
    double curvatures[LEAP_MAX_GLOBALS], explained[LEAP_MAX_GLOBALS];
    for (int g = 0; g < s->n_globals; g++) {
        curvatures[g] = measure_global(fit, s->globals[g], ties, spare);
        explained[g] = leap_team_dot(ties, ties, fit->prober->n) / fabs(curvatures[g]);
    }
    for (size_t round = 0; round < LEAP_COUNT(shares); round++) {
        for (int g = 0; g < s->n_globals; g++) {
            if (explained[g] > shares[round]) {
                curvatures[g] = follow(k, s->globals[g], ties, spare);
                explained[g] = 0.0;
            }
        }
    }
    for (int g = 0; g < s->n_globals; g++)
        fit->widths[s->globals[g]] = curvatures[g] > 0.0 ? 1.0 / sqrt(curvatures[g]) : 0.0;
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

bool leap_fit_run(leap_prober *prober, const leap_structure *structure, int64_t capacity,
                  const double *point, int n_rounds, leap_fit *fit)
{
    const int64_t n = prober->n;
    *fit = (leap_fit){prober, structure, .writer = {leap_prober_array(prober, capacity), capacity}};
    fit->transform =
        (leap_transform){fit->writer.words, leap_prober_array(prober, LEAP_N_WORK_ARRAYS * n), n};
    double *first = NULL, *second = NULL;
    double **const vectors[] = {&fit->point,    &fit->centre, &fit->widths, &fit->spare[0],
                                &fit->spare[1], &first,       &second};
    for (size_t v = 0; v < LEAP_COUNT(vectors); v++)
        *vectors[v] = leap_prober_array(prober, n);
    leap_team_copy(fit->point, point, n);
    leap_team_copy(fit->centre, point, n);
    const leap_krylov krylov = leap_krylov_begin(fit);
    for (int round = 0; round < n_rounds; round++) {
        leap_words_begin(&fit->writer, structure);
        leap_transform_scatter_all(&fit->transform, fit->widths, fit->centre); /* still zeros */
        if (!leap_fit_locations(fit) || !leap_fit_curvatures(fit))
            return false;
        if (take_newton_step(&krylov, first, second) < settled * (double)structure->n_effects)
            break;
    }
    leap_team_fill(first, 1.0, n);
    leap_transform_scatter_all(&fit->transform, first, fit->widths);
    follow_globals(&krylov, first, second);
    leap_fit_directions(fit);
    return leap_words_are_valid(fit->writer.words, capacity, n);
}
