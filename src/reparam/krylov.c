/* The Hessian in the sampler's coordinates, from differences of gradients. The transform is its own
 * preconditioner: where the blocks form a tree, the effects' part is the identity. */
#include <math.h>

#include "reparam/fit.h"

enum { MAX_ITERATIONS = 24 };
static const double tolerance = 1e-3;
static const double effect_step = 1e-2; /* along a unit vector */

leap_krylov leap_krylov_begin(const leap_fit *fit)
{
    const int64_t n = fit->prober->n;
    double *vectors = leap_prober_array(fit->prober, 3 * n);
    return (leap_krylov){fit, vectors, vectors + n, vectors + 2 * n};
}

/* Returns the logarithm of the Jacobian. */
static double place(const leap_fit *fit, double step, const double *direction, int slot)
{
    leap_team_copy(fit->spare[0], fit->centre, fit->prober->n);
    leap_transform_add(fit->spare[0], step, direction, fit->prober->n);
    return leap_transform_map(&fit->transform, LEAP_TO_PROGRAM, fit->spare[0],
                              fit->prober->points[slot]);
}

static void convert(const leap_fit *fit, int slot, double *gradient)
{
    leap_transform_convert_gradient(&fit->transform, LEAP_TO_SAMPLER, fit->prober->points[slot],
                                    fit->prober->results[slot] + 1, gradient);
}

void leap_krylov_keep_effects(const leap_fit *fit, double *vector)
{
    leap_transform_gather(&fit->transform, vector, fit->spare[0]);
    leap_team_fill(vector, 0.0, fit->prober->n);
    leap_transform_scatter_all(&fit->transform, fit->spare[0], vector);
}

double leap_krylov_evaluate(const leap_fit *fit, double step, const double *direction,
                            double *gradient)
{
    const double log_jacobian = place(fit, step, direction, 0);
    if (!leap_prober_run(fit->prober, 1))
        return -INFINITY;
    if (gradient) {
        convert(fit, 0, gradient);
        leap_krylov_keep_effects(fit, gradient);
    }
    return fit->prober->results[0][0] + log_jacobian;
}

bool leap_krylov_multiply(const leap_fit *fit, double step, const double *direction,
                          double *product)
{
    place(fit, step, direction, 1);
    place(fit, -step, direction, 0);
    if (!leap_prober_run(fit->prober, 2))
        return false;
    convert(fit, 0, product);
    place(fit, step, direction, 1);
    convert(fit, 1, fit->spare[1]);
    for (int64_t i = 0; i < fit->prober->n; i++)
        product[i] = (product[i] - fit->spare[1][i]) / (2.0 * step);
    return leap_are_finite(product, fit->prober->n);
}

bool leap_krylov_multiply_effects(const leap_fit *fit, const double *direction, double *product)
{
    const double length = sqrt(leap_team_dot(direction, direction, fit->prober->n));
    const bool is_finite = leap_krylov_multiply(fit, effect_step / length, direction, product);
    leap_krylov_keep_effects(fit, product);
    return is_finite;
}

double leap_krylov_solve(const leap_krylov *k, const double *vector, double whole, double *solution)
{
    const int64_t n = k->fit->prober->n;
    leap_team_fill(solution, 0.0, n);
    leap_team_copy(k->residual, vector, n);
    leap_team_copy(k->direction, vector, n);
    double squares = leap_team_dot(vector, vector, n), explained = 0.0;
    for (int i = 0; i < MAX_ITERATIONS && squares > tolerance * fabs(whole - explained); i++) {
        if (!leap_krylov_multiply_effects(k->fit, k->direction, k->product))
            break;
        const double length = squares / leap_team_dot(k->direction, k->product, n);
        if (!(length > 0.0 && isfinite(length)))
            break;
        leap_transform_add(solution, length, k->direction, n);
        leap_transform_add(k->residual, -length, k->product, n);
        explained += length * squares;
        const double before = squares;
        squares = leap_team_dot(k->residual, k->residual, n);
        for (int64_t j = 0; j < n; j++)
            k->direction[j] = k->residual[j] + squares / before * k->direction[j];
    }
    return explained;
}
