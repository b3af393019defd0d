/* Finds the parameters that scale or correlate a family's effects, and how. Each test asks whether
 * the gradients of all the groups change by one common matrix, which chance does not bring about.
 *
 * Non-centred: the density sees the family u through e = C u, besides a fixed prior. At u = 0 its
 * gradient is C' times one that does not depend on C, so the gradient there gives C.
 *
 * Centred: the family is e, and its prior has the precision P = (C C')^-1. The curvature in e is
 * P plus a part that does not depend on C, so differences of curvatures give P. */
#include <math.h>
#include <string.h>

#include "linalg/blas.h"
#include "reparam/structure.h"
#include "reparam/terms.h"

enum {
    SQUARE = LEAP_MAX_COMPONENTS * LEAP_MAX_COMPONENTS,
    MAX_SOURCE = 80, /* the values in a parameter that may hold hyperparameters */
    MAX_SINGLY = 3,  /* with more, they are first tried all at once */
};
static const double trial = 0.7, far_away = 15.0;
/* A prior that is not normal is near one over the shorter distance. */
static const double near_offset = 1e-2, far_offset = 1.0;
/* Relative misfits: of what is exact, of what holds for a normal prior, and of the whole factor. */
static const double exact = 1e-5, rough = 0.02, max_misfit = 0.2;

typedef struct {
    leap_prober *prober;
    leap_parameters parameters;
    const double *origin;
    leap_family *family;
    bool is_centred;
    double *base;  /* 0, unless the family's gradient is 0 there */
    double *point; /* the base, with the hyperparameters that are tried */
    /* By group and component. */
    leap_matrix at_origin, offsets, changes, spare;
    double offset;             /* the size of the offsets */
    double *response;          /* centred: what the offsets do to the whole gradient, at 0 */
    double precision[SQUARE];  /* centred: the prior's at 0 */
    double standard_precision; /* non-centred: that of the fixed prior */
} finder;

static leap_matrix square_over(const finder *f, double *words)
{
    return leap_matrix_over(words, f->family->n_components, f->family->n_components);
}

#define EACH_CELL(m, j, k)                                                          \
    for (int k = 0; k < (m).cols; k++)     /* NOLINT(bugprone-macro-parentheses) */ \
        for (int j = 0; j < (m).rows; j++) /* NOLINT(bugprone-macro-parentheses) */

static bool is_local(const finder *f)
{
    return f->family->parameter->local != NULL;
}

/* Over all the groups. */
static double sum_squares(const finder *f, leap_matrix values)
{
    return leap_prober_sum(f->prober, is_local(f), leap_matrix_sum_squares(values));
}

/* x' y, over all the groups. */
static void cross(const finder *f, leap_matrix x, leap_matrix y, leap_matrix product)
{
    EACH_CELL(product, i, k)
    LEAP_AT(product, i, k) = leap_team_dot(&LEAP_AT(x, 0, i), &LEAP_AT(y, 0, k), x.rows);
    leap_prober_total(f->prober, is_local(f), product.words, (int64_t)product.rows * product.cols);
}

/* Gives every shard the first one's verdict, and the square that LAPACK made there. */
static bool share_square(const finder *f, bool holds, leap_matrix square)
{
    leap_prober_share(f->prober, square.words,
                      (size_t)square.rows * (size_t)square.cols * sizeof(double));
    leap_prober_share(f->prober, &holds, sizeof holds);
    return holds;
}

/* Overwrites x with the solution of m y = x, and m with its Cholesky factor, if it has one. */
static bool solve(leap_matrix m, leap_matrix x)
{
    if (!leap_blas_cholesky(m))
        return false;
    leap_blas_divide_left(x, m, LEAP_LOWER);
    leap_blas_divide_left(x, leap_matrix_transpose(m), LEAP_LOWER);
    return true;
}

static void put(const finder *f, leap_matrix values, double *point)
{
    EACH_CELL(values, j, k)
    point[leap_family_index(f->family, j, k)] = LEAP_AT(values, j, k);
}

static void take(const finder *f, const double *gradient, leap_matrix values)
{
    EACH_CELL(values, j, k)
    LEAP_AT(values, j, k) = gradient[leap_family_index(f->family, j, k)];
}

/* Evaluates the finder's point, and leaves the changes of the family's gradient from the origin. */
static bool move_hypers(const finder *f)
{
    leap_prober_place(f->prober, f->point);
    if (!leap_prober_run(f->prober, 1))
        return false;
    take(f, f->prober->results[0] + 1, f->changes);
    EACH_CELL(f->changes, j, k)
    LEAP_AT(f->changes, j, k) =
        leap_prober_change(LEAP_AT(f->changes, j, k), LEAP_AT(f->at_origin, j, k));
    return true;
}

/* True if the changes are not 0, and are x times some matrix, which is then `common`. */
static bool is_common(const finder *f, leap_matrix x, double tolerance, leap_matrix common)
{
    double words[SQUARE];
    const leap_matrix gram = square_over(f, words);
    const double whole = sum_squares(f, f->changes);
    leap_parts_note(f->prober->arena, f->family, &LEAP_AT(x, 0, 0), &LEAP_AT(f->changes, 0, 0));
    if (!(whole > 0.0))
        return false;
    cross(f, x, x, gram);
    cross(f, x, f->changes, common);
    if (!share_square(f, solve(gram, common), common))
        return false;
    EACH_CELL(common, i, k)
    leap_transform_add(&LEAP_AT(f->changes, 0, k), -LEAP_AT(common, i, k), &LEAP_AT(x, 0, i),
                       x.rows);
    return sum_squares(f, f->changes) <= tolerance * tolerance * whole;
}

/* C at the finder's point, over C at 0. */
static bool measure_ratio(const finder *f, leap_matrix ratio)
{
    if (!move_hypers(f) || !is_common(f, f->at_origin, exact, ratio))
        return false;
    for (int k = 0; k < ratio.rows; k++)
        LEAP_AT(ratio, k, k) += 1.0;
    return true;
}

/* With R that ratio and A the fixed prior's precision, g(u, here) - R' g(R u, 0) = A (R'R - I) u.
 * Gives A, or NaN. A parameter that scales the likelihood instead gives none, or another each time.
 */
static double measure_standard_precision(const finder *f, leap_matrix ratio)
{
    leap_prober *p = f->prober;
    leap_prober_place(p, f->point);
    put(f, f->offsets, p->points[0]);
    memcpy(p->points[1], f->base, (size_t)p->n * sizeof(double));
    leap_matrix_fill(f->spare, 0.0);
    EACH_CELL(ratio, k, i)
    leap_transform_add(&LEAP_AT(f->spare, 0, k), LEAP_AT(ratio, k, i), &LEAP_AT(f->offsets, 0, i),
                       f->spare.rows);
    put(f, f->spare, p->points[1]);
    if (!leap_prober_run(p, 2))
        return NAN;
    double sums[3] = {0};
    EACH_CELL(f->spare, j, k)
    {
        double left = p->results[0][1 + leap_family_index(f->family, j, k)];
        double right = -LEAP_AT(f->offsets, j, k);
        for (int i = 0; i < ratio.rows; i++) {
            left -= p->results[1][1 + leap_family_index(f->family, j, i)] * LEAP_AT(ratio, i, k);
            right += LEAP_AT(f->spare, j, i) * LEAP_AT(ratio, i, k);
        }
        sums[0] += left * right;
        sums[1] += right * right;
        sums[2] += left * left;
    }
    leap_prober_total(p, is_local(f), sums, LEAP_COUNT(sums));
    const double along = sums[0], size = sums[1], whole = sums[2];
    return along > 0.0 && along * along >= (1.0 - rough) * size * whole ? along / size : NAN;
}

/* At the origin a prior's location is the same for all groups, while the data's is not. Only a
 * normal prior can be told from a likelihood if that location is not 0. */
static bool has_common_location(const finder *f)
{
    const leap_local_variable *local = f->family->parameter->local;
    const bool has_first = !local || (local->start == 0 && local->length > 0);
    double common[LEAP_MAX_COMPONENTS] = {0};
    for (int k = 0; has_first && f->offset != near_offset && k < f->changes.cols; k++)
        common[k] = LEAP_AT(f->changes, 0, k);
    leap_prober_total(f->prober, is_local(f), common, f->changes.cols);
    bool differs = false;
    EACH_CELL(f->changes, j, k)
    differs |= fabs(LEAP_AT(f->changes, j, k) - common[k]) > exact * fabs(common[k]);
    return !leap_prober_any(f->prober, differs);
}

/* Leaves what the offsets do to the whole gradient, at the point that was just evaluated, in the
 * prober's second result. */
static bool move_effects(const finder *f)
{
    leap_prober *p = f->prober;
    memcpy(p->results[1], p->results[0], (size_t)(p->n + 1) * sizeof(double));
    put(f, f->offsets, p->points[0]);
    const bool is_finite = leap_prober_run(p, 1);
    for (int64_t i = 1; i <= p->n; i++)
        p->results[1][i] = leap_prober_change(p->results[0][i], p->results[1][i]);
    return is_finite;
}

/* The prior of the effects' children also curves the density in them, but it ties the two. */
static bool moves_children(const finder *f, double own)
{
    for (int v = 0; v < f->parameters.count; v++) {
        const leap_parameter *other = &f->parameters.items[v];
        if (other->n_all <= f->family->parameter->n_all)
            continue;
        double squares = 0.0;
        for (int64_t i = other->start; i < other->start + other->count; i++)
            squares += pow(f->prober->results[1][1 + i] - f->response[i], 2.0);
        if (leap_prober_sum(f->prober, other->local != NULL, squares) > exact * own)
            return true;
    }
    return false;
}

/* P at the finder's point, less P at 0. */
static bool measure_difference(const finder *f, leap_matrix difference)
{
    if (!move_hypers(f) || !has_common_location(f) || !move_effects(f))
        return false;
    take(f, f->response, f->spare);
    take(f, f->prober->results[1] + 1, f->changes);
    const double whole = sum_squares(f, f->spare);
    EACH_CELL(f->changes, j, k)
    LEAP_AT(f->changes, j, k) = LEAP_AT(f->spare, j, k) - LEAP_AT(f->changes, j, k);
    const double own = sum_squares(f, f->changes);
    return own > 1e-24 * whole && !moves_children(f, own) &&
           is_common(f, f->offsets, f->offset == near_offset ? 10.0 * rough : exact, difference);
}

static bool measure_change(const finder *f, leap_matrix m)
{
    return f->is_centred ? measure_difference(f, m) : measure_ratio(f, m);
}

/* C at the finder's point. */
static bool measure_factor(const finder *f, leap_matrix factor)
{
    if (!f->is_centred)
        return measure_ratio(f, factor);
    double words[SQUARE];
    const leap_matrix root = square_over(f, words);
    if (!measure_difference(f, root))
        return false;
    EACH_CELL(root, j, k)
    {
        LEAP_AT(root, j, k) += f->precision[k * root.rows + j];
        LEAP_AT(factor, j, k) = j == k;
    }
    return share_square(f, solve(root, factor) && leap_blas_cholesky(factor), factor);
}

static double find_trace(leap_matrix m)
{
    double trace = 0.0;
    for (int k = 0; k < m.rows; k++)
        trace += LEAP_AT(m, k, k);
    return trace;
}

/* It must pass on both sides of 0. */
static void try_hyperparameter(finder *f, int64_t index)
{
    leap_hyperparameter hyper = {index, 0.0};
    double precisions[2] = {NAN, NAN}, words[SQUARE];
    const leap_matrix change = square_over(f, words);
    bool passes = true;
    for (int side = 0; passes && side < 2; side++) {
        f->point[index] = side ? -trial : trial;
        passes = measure_change(f, change);
        if (passes && !f->is_centred) {
            precisions[side] = measure_standard_precision(f, change);
            passes = fabs(precisions[side] - precisions[0]) <= rough * precisions[0];
        }
        if (passes && (f->is_centred ? find_trace(change) < 0.0
                                     : find_trace(change) > change.rows * (1.0 + exact)))
            hyper.widening = side ? -1.0 : 1.0;
    }
    f->point[index] = 0.0;
    if (!passes)
        return;
    f->standard_precision = precisions[0];
    LEAP_APPEND(f->prober->arena, f->family->hypers, f->family->n_hypers, hyper);
}

static void find_hyperparameters(finder *f)
{
    for (int v = 0; v < f->parameters.count; v++) {
        const leap_parameter *source = &f->parameters.items[v];
        if (source == f->family->parameter || source->local || source->count == 0 ||
            source->count > MAX_SOURCE || f->base[source->start] != 0.0)
            continue;
        double *values = f->point + source->start, words[SQUARE];
        leap_prober_shuffle(f->prober);
        for (int64_t i = 0; i < source->count; i++)
            values[i] = trial * leap_prober_random(f->prober, source->start + i);
        const bool may_hold =
            source->count <= MAX_SINGLY || measure_change(f, square_over(f, words));
        memset(values, 0, (size_t)source->count * sizeof *values);
        for (int64_t i = 0; may_hold && i < source->count; i++)
            try_hyperparameter(f, source->start + i);
    }
}

static void set_hypers(const finder *f, double value)
{
    for (int h = 0; h < f->family->n_hypers; h++)
        f->point[f->family->hypers[h].index] = value;
}

/* The prior has no precision left where it is widest. */
static bool measure_precision(finder *f)
{
    for (int h = 0; h < f->family->n_hypers; h++)
        f->point[f->family->hypers[h].index] = far_away * f->family->hypers[h].widening;
    const leap_matrix precision = square_over(f, f->precision);
    const bool is_measured = measure_difference(f, precision);
    for (int k = 0; k < precision.cols; k++)
        leap_matrix_scale_column(precision, k, -1.0);
    return is_measured;
}

/* As the first shard's libm finds it. */
static bool fit_term(const finder *f, int64_t index, const double *values,
                     leap_transform_term *term)
{
    bool varies = leap_term_fit(index, values, term);
    leap_prober_share(f->prober, term, sizeof *term);
    leap_prober_share(f->prober, &varies, sizeof varies);
    return varies;
}

/* Each entry of C is taken to be a product of functions of one hyperparameter each. */
static bool fit_factors(const finder *f)
{
    const leap_family *family = f->family;
    const int n = family->n_components;
    double words[LEAP_TERM_POINTS][SQUARE];
    const leap_matrix usual = square_over(f, words[0]);
    set_hypers(f, leap_term_points[0]);
    if (!measure_factor(f, usual))
        return false;
    for (int h = 0; h < family->n_hypers; h++) {
        const int64_t index = family->hypers[h].index;
        for (int m = 1; m < LEAP_TERM_POINTS; m++) {
            f->point[index] = leap_term_points[m];
            if (!measure_factor(f, square_over(f, words[m])))
                return false;
        }
        f->point[index] = leap_term_points[0];
        EACH_CELL(usual, k, i)
        {
            double values[LEAP_TERM_POINTS];
            for (int m = 0; m < LEAP_TERM_POINTS; m++)
                values[m] = words[m][i * n + k];
            leap_factor *factor = &family->factors[k * n + i];
            leap_transform_term term;
            if (i <= k && fabs(values[0]) > exact * LEAP_AT(usual, k, k) &&
                fit_term(f, index, values, &term))
                LEAP_APPEND(f->prober->arena, factor->terms, factor->n_terms, term);
        }
    }
    EACH_CELL(usual, k, i)
    {
        leap_factor *factor = &family->factors[k * n + i];
        factor->constant = i == k || factor->n_terms > 0;
        if (factor->constant != 0.0)
            factor->constant = LEAP_AT(usual, k, i) / leap_factor_at(factor, f->point);
    }
    return true;
}

/* At a point that the fit has not seen. */
static bool check_factors(const finder *f)
{
    double words[SQUARE];
    const leap_matrix factor = square_over(f, words);
    leap_prober_shuffle(f->prober);
    for (int h = 0; h < f->family->n_hypers; h++) {
        const int64_t index = f->family->hypers[h].index;
        f->point[index] = -fabs(leap_prober_random(f->prober, index));
    }
    if (!measure_factor(f, factor))
        return false;
    EACH_CELL(factor, k, i)
    {
        const double fitted = leap_factor_at(&f->family->factors[k * factor.rows + i], f->point);
        if (!(fabs(fitted - LEAP_AT(factor, k, i)) < max_misfit * LEAP_AT(factor, k, k)))
            return false;
    }
    return true;
}

static bool try_form(finder *f, bool is_centred, double offset)
{
    leap_family *family = f->family;
    const int n_cells = family->n_components * family->n_components;
    set_hypers(f, 0.0);
    family->n_hypers = 0;
    family->hypers = NULL;
    f->is_centred = is_centred;
    f->offset = offset;
    leap_prober_shuffle(f->prober);
    EACH_CELL(f->offsets, j, k)
    LEAP_AT(f->offsets, j, k) =
        offset * leap_prober_random(f->prober, leap_family_index(family, j, k));
    if (is_centred) {
        leap_prober_place(f->prober, f->point);
        memcpy(f->prober->results[0] + 1, f->origin, (size_t)f->prober->n * sizeof(double));
        if (!move_effects(f))
            return false;
        memcpy(f->response, f->prober->results[1] + 1, (size_t)f->prober->n * sizeof(double));
    }
    find_hyperparameters(f);
    family->factors = LEAP_NEW(f->prober->arena, leap_factor, (size_t)n_cells);
    if (family->n_hypers == 0 || (is_centred && !measure_precision(f)) || !fit_factors(f) ||
        !check_factors(f))
        return false;
    family->unit = is_centred ? 0.0 : 1.0 / sqrt(f->standard_precision);
    for (int cell = 0; !is_centred && cell < n_cells; cell++)
        family->factors[cell].constant *= family->unit;
    return true;
}

/* Effects that only locate centred children have no gradient while those are 0 too. This moves the
 * larger parameters, among which the children are. */
static bool move_children(const finder *f)
{
    if (sum_squares(f, f->at_origin) > 0.0)
        return false;
    set_hypers(f, 0.0);
    bool has_moved = false;
    leap_prober_shuffle(f->prober);
    for (int v = 0; v < f->parameters.count; v++) {
        const leap_parameter *other = &f->parameters.items[v];
        if (other->n_all <= f->family->parameter->n_all)
            continue;
        for (int64_t i = other->start; i < other->start + other->count; i++)
            f->point[i] = f->base[i] = trial * leap_prober_random(f->prober, i);
        has_moved = true;
    }
    if (!has_moved || !move_hypers(f))
        return false;
    take(f, f->prober->results[0] + 1, f->at_origin);
    return true;
}

void leap_scales_find(leap_prober *prober, leap_parameters parameters, const double *origin,
                      leap_family *family)
{
    if (family->n_all_groups > INT32_MAX)
        return;
    const leap_scratch *mark = prober->scratch;
    double *vectors = leap_prober_array(prober, 3 * prober->n);
    finder f = {prober,
                parameters,
                origin,
                family,
                .base = vectors,
                .point = vectors + prober->n,
                .response = vectors + 2 * prober->n};
    leap_matrix *const matrices[] = {&f.at_origin, &f.offsets, &f.changes, &f.spare};
    for (size_t m = 0; m < LEAP_COUNT(matrices); m++)
        *matrices[m] = leap_matrix_over(leap_prober_array(prober, family->parameter->count),
                                        (int)family->n_groups, family->n_components);
    take(&f, origin, f.at_origin);
    if (!try_form(&f, false, near_offset) && !try_form(&f, true, far_offset) &&
        !try_form(&f, true, near_offset) &&
        !(move_children(&f) && try_form(&f, false, near_offset)))
        family->n_hypers = 0;
    leap_prober_release(prober, mark);
}
