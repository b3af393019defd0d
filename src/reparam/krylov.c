/* The Hessian in the sampler's coordinates, from differences of gradients. The transform is its own
 * preconditioner: where the blocks form a tree, the effects' part is the identity. */
#include <math.h>

#include "reparam/convert.h"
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

/* Returns the logarithm of the shared parameters' Jacobian. */
static double place(const leap_fit *fit, double step, const double *direction, int slot)
{
    leap_team_copy(fit->spare, fit->point, fit->prober->n);
    leap_fit_fill_effects(fit, 0.0, fit->spare);
    leap_transform_add(fit->spare, step, direction, fit->prober->n);
    return leap_transform_map(&fit->transform, LEAP_TO_PROGRAM, fit->spare,
                              fit->prober->points[slot]);
}

/* Converts in place the gradient of the slot that was placed last, and returns the logarithm of the
 * rest of the Jacobian. */
static double convert(const leap_fit *fit, int slot)
{
    const leap_prober *p = fit->prober;
    return leap_convert_gradient(&fit->transform, p->shards, LEAP_TO_SAMPLER, fit->spare,
                                 p->points[slot], p->results[slot] + 1);
}

void leap_krylov_keep_effects(const leap_fit *fit, const double *from, double *to)
{
    const leap_structure *s = fit->structure;
    leap_team_fill(to, 0.0, fit->prober->n);
    for (const leap_effect_block *block = s->blocks; block < s->blocks + s->n_blocks; block++) {
        for (int64_t j = 0, i = block->start; j < block->count; j++, i += block->stride)
            to[i] = from[i];
    }
}

double leap_krylov_evaluate(const leap_fit *fit, double step, const double *direction)
{
    const double log_jacobian = place(fit, step, direction, 0);
    if (!leap_prober_run(fit->prober, 1))
        return -INFINITY;
    return fit->prober->results[0][0] + log_jacobian + convert(fit, 0);
}

const double *leap_krylov_multiply(const leap_fit *fit, double step, const double *direction)
{
    leap_prober *p = fit->prober;
    place(fit, step, direction, 1);
    place(fit, -step, direction, 0);
    if (!leap_prober_run(p, 2))
        return NULL;
    convert(fit, 0);
    place(fit, step, direction, 1);
    convert(fit, 1);
    for (int64_t i = 1; i <= p->n; i++)
        p->results[0][i] = (p->results[0][i] - p->results[1][i]) / (2.0 * step);
    return leap_prober_any(p, !leap_are_finite(p->results[0] + 1, p->n)) ? NULL : p->results[0] + 1;
}

bool leap_krylov_multiply_effects(const leap_fit *fit, const double *direction, double *product)
{
    const double length = sqrt(leap_prober_dot(fit->prober, 0, direction, direction));
    const double *whole = leap_krylov_multiply(fit, effect_step / length, direction);
    if (whole)
        leap_krylov_keep_effects(fit, whole, product);
    return whole != NULL;
}

double leap_krylov_solve(const leap_krylov *k, int64_t first, const double *vector, double whole,
                         double *solution)
{
    leap_prober *p = k->fit->prober;
    const int64_t n = p->n;
    leap_team_fill(solution, 0.0, n);
    leap_team_copy(k->residual, vector, n);
    leap_team_fill(k->direction, 0.0, first);
    leap_team_copy(k->direction + first, vector + first, n - first);
    double squares = leap_prober_dot(p, first, vector, vector), explained = 0.0;
    for (int i = 0; i < MAX_ITERATIONS && squares > tolerance * fabs(whole - explained); i++) {
        if (!leap_krylov_multiply_effects(k->fit, k->direction, k->product))
            break;
        const double length = squares / leap_prober_dot(p, first, k->direction, k->product);
        if (!(length > 0.0 && isfinite(length)))
            break;
        leap_transform_add(solution, length, k->direction, n);
        leap_transform_add(k->residual, -length, k->product, n);
        explained += length * squares;
        const double before = squares;
        squares = leap_prober_dot(p, first, k->residual, k->residual);
        for (int64_t j = first; j < n; j++)
            k->direction[j] = k->residual[j] + squares / before * k->direction[j];
    }
    return explained;
}
