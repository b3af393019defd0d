#include "reparam/prober.h"

#include <math.h>
#include <string.h>

#include "kernels/math/random.h"

static const double rounding = 1e-13;

leap_prober leap_prober_begin(leap_arena *arena, const leap_oracle *oracle, double solver_work)
{
    const int64_t n = oracle->n;
    leap_prober prober = {oracle, arena, n, .solver_work = solver_work};
    prober.points[0] = leap_prober_array(&prober, 2 * n);
    prober.points[1] = prober.points[0] + n;
    prober.results[0] = leap_prober_array(&prober, 2 * (n + 1));
    prober.results[1] = prober.results[0] + n + 1;
    return prober;
}

bool leap_are_finite(const double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return false;
    }
    return true;
}

bool leap_prober_run(leap_prober *prober, int count)
{
    if (!leap_are_finite(prober->points[0], count * prober->n))
        return false;
    leap_error err;
    const leap_status st =
        prober->oracle->evaluate(prober->oracle->context, prober->points[0], count,
                                 prober->solver_work, prober->results[0], &err);
    if (st != LEAP_OK)
        leap_arena_abandon(prober->arena, st, "%s", err.message);
    prober->n_gradients += count;
    return leap_are_finite(prober->results[0], count * (prober->n + 1));
}

void leap_prober_place(const leap_prober *prober, const double *position)
{
    for (int k = 0; k < 2; k++)
        memcpy(prober->points[k], position, (size_t)prober->n * sizeof *position);
}

double leap_prober_random(leap_prober *prober)
{
    const double uniform = leap_random_uniform(0, 0, 0, LEAP_RANDOM_PROBE, prober->n_randoms++);
    return uniform < 0.5 ? uniform - 1.0 : uniform;
}

double leap_prober_change(double after, double before)
{
    return fabs(after - before) > rounding * (fabs(after) + fabs(before)) ? after - before : 0.0;
}
