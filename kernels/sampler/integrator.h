/* Hamiltonian dynamics with whitened momenta. A leapfrog step is in two halves, on either side
 * of the gradient that it needs.
 *
 * A rotation by an angle is three shears: by tan(angle / 2), sin(angle) and the first again. So a
 * leapfrog step that kicks and drifts by those, in place of step / 2 and step, follows a standard
 * normal exactly, wherever its centre is. As with Gaussian splitting (Shahbaba et al. 2014), its
 * error comes only from the rest of the density. It is still reversible and keeps volume.
 *
 * These functions move the shared parameters, and those of local.h the others. */
#ifndef LEAP_KERNELS_SAMPLER_INTEGRATOR_H
#define LEAP_KERNELS_SAMPLER_INTEGRATOR_H

#include "kernels/math/fixed_math.h"
#include "kernels/sampler/chain.h"
#include "kernels/sampler/metric.h"
#include "kernels/sampler/team.h"

/* Marsaglia's polar method makes two standard normals, without a sine, of a point in the unit disc.
 * Random bits give two points in its square. This takes the first if it is in the disc, or else the
 * second, and returns the squared radius. A CPU could not predict a branch on that. */
LEAP_HD double leap_integrator_choose_point(const leap_random_block *bits, double *x, double *y)
{
    const double x0 = 2.0 * leap_random_to_unit(bits->v[0]) - 1.0;
    const double y0 = 2.0 * leap_random_to_unit(bits->v[1]) - 1.0;
    const uint64_t is_outside = -(uint64_t)(x0 * x0 + y0 * y0 >= 1.0);
    *x = 2.0 * leap_random_to_unit(bits->v[0] ^ ((bits->v[0] ^ bits->v[2]) & is_outside)) - 1.0;
    *y = 2.0 * leap_random_to_unit(bits->v[1] ^ ((bits->v[1] ^ bits->v[3]) & is_outside)) - 1.0;
    return *x * *x + *y * *y;
}

/* The pairs of normals that a member makes together, so that a CPU overlaps their work. */
#ifdef LEAP_TEAM_IS_SUPPLIED
enum { LEAP_NORMAL_PAIRS = 1 };
#else
enum { LEAP_NORMAL_PAIRS = 64 };
#endif

/* At most LEAP_NORMAL_PAIRS pairs, from this number on, which stays below 2^56. */
LEAP_HD void leap_integrator_normals(const leap_chain *chain, leap_random_purpose purpose,
                                     uint64_t first, int n_pairs, double *normals)
{
    leap_random_block bits[LEAP_NORMAL_PAIRS];
    double x[LEAP_NORMAL_PAIRS], y[LEAP_NORMAL_PAIRS], radii2[LEAP_NORMAL_PAIRS];
    for (int k = 0; k < n_pairs; k++)
        bits[k] = leap_chain_random(chain, purpose, first + (uint64_t)k);
    for (int k = 0; k < n_pairs; k++)
        radii2[k] = leap_integrator_choose_point(&bits[k], &x[k], &y[k]);
    for (int k = 0; k < n_pairs; k++) {
        for (uint64_t attempt = 1; radii2[k] >= 1.0; attempt++) {
            bits[k] = leap_chain_random(chain, purpose, first + (uint64_t)k + (attempt << 56));
            radii2[k] = leap_integrator_choose_point(&bits[k], &x[k], &y[k]);
        }
    }
#ifdef _OPENMP
#pragma omp simd simdlen(8)
#endif
    for (int64_t k = 0; k < n_pairs; k++) {
        const double scale = sqrt(-2.0 * leap_fixed_log(radii2[k]) / radii2[k]);
        normals[2 * k] = x[k] * scale;
        normals[2 * k + 1] = y[k] * scale;
    }
}

/* The momenta of `count` parameters, from number `first` in the program's order. Returns this
 * member's part of their sum of squares. */
LEAP_TEAM_WIDE double leap_integrator_fill_normal(const leap_chain *chain,
                                                  leap_random_purpose purpose, uint64_t trial,
                                                  int64_t first, int64_t count, double *to)
{
    const uint64_t first_pair =
        trial * (uint64_t)leap_count_all(chain->settings) + (uint64_t)first / 2;
    const int64_t n_skipped = first % 2, n_pairs = (n_skipped + count + 1) / 2;
    double squares = 0.0;
    for (LEAP_TEAM_EACH(run, (n_pairs + LEAP_NORMAL_PAIRS - 1) / LEAP_NORMAL_PAIRS)) {
        const int64_t done = run * LEAP_NORMAL_PAIRS;
        const int64_t n_now =
            n_pairs - done < LEAP_NORMAL_PAIRS ? n_pairs - done : LEAP_NORMAL_PAIRS;
        double normals[2 * LEAP_NORMAL_PAIRS];
        leap_integrator_normals(chain, purpose, first_pair + (uint64_t)done, (int)n_now, normals);
        const int64_t start = 2 * done - n_skipped;
        for (int64_t j = start < 0 ? 1 : 0; j < 2 * n_now && start + j < count; j++) {
            to[start + j] = normals[j];
            squares += normals[j] * normals[j];
        }
    }
    return squares;
}

/* Puts the moving point at the chain's draw with a fresh momentum, and sets the initial energy.
 * trial tells apart the momenta of one purpose in one iteration. The local parameters' part of that
 * energy comes with the first result. */
LEAP_HD void leap_integrator_start(const leap_chain *chain, leap_random_purpose purpose,
                                   uint64_t trial)
{
    const int64_t n = leap_count_shared(chain->settings);
    double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    leap_team_barrier();
    const leap_parameter_layout *layout = &chain->settings->layout;
    double squares = 0.0;
    /* Each stretch of shared parameters ends at a local variable, or at the program's last. */
    for (int64_t k = 0, first = 0, done = 0; done < n; k++) {
        const leap_local_variable *next = k < layout->n_variables ? &layout->variables[k] : NULL;
        const int64_t count = next ? next->first - first : n - done;
        squares +=
            leap_integrator_fill_normal(chain, purpose, trial, first, count, momentum + done);
        done += count;
        first += count + (next ? next->n_runs * next->stride : 0);
    }
    leap_team_barrier();
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_POSITION),
                   leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), n);
    leap_metric_whiten(chain, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT),
                       leap_chain_force(chain));
    chain->state->initial_energy = 0.5 * leap_team_sum(squares) - chain->state->log_density;
}

LEAP_HD bool leap_integrator_is_split(const leap_chain_state *state)
{
    return state->split_limit > 0.0;
}

/* On a normal, a split step of any size is accepted. */
LEAP_HD double leap_integrator_limit_step(const leap_chain_state *state, double step)
{
    return leap_integrator_is_split(state) ? fmin(step, state->split_limit) : step;
}

/* The tangent is a Pade approximant. Any value would do, since the drift is made to match it. */
LEAP_HD double leap_integrator_kick(const leap_chain_state *state, double step)
{
    const double half = 0.5 * step, square = half * half;
    return leap_integrator_is_split(state) ? half * (15.0 - square) / (15.0 - 6.0 * square) : half;
}

LEAP_HD double leap_integrator_drift(const leap_chain_state *state, double step)
{
    const double kick = leap_integrator_kick(state, step);
    return leap_integrator_is_split(state) ? 2.0 * kick / (1.0 + kick * kick) : step;
}

/* Half a step of the momentum, then a whole step of the position. */
LEAP_TEAM_WIDE void leap_integrator_begin_step(const leap_chain *chain, double step)
{
    const int64_t n = leap_count_shared(chain->settings);
    const double *force = leap_chain_force(chain);
    double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    const double kick = leap_integrator_kick(chain->state, step);
    const double drift = leap_integrator_drift(chain->state, step);
    LEAP_TEAM_FOR(n, { LEAP_AT_I(momentum) += kick * LEAP_AT_I(force); });
    leap_metric_move(chain, drift, momentum, leap_chain_vector(chain, LEAP_VECTOR_POSITION));
}

/* The momentum's other half step. result is the log density and then the gradient at the new
 * position. Returns the energy there, which is infinite if anything is not finite. */
LEAP_TEAM_WIDE double leap_integrator_end_step(const leap_chain *chain, double step,
                                               const double *result)
{
    const int64_t n = leap_count_shared(chain->settings);
    double *force = leap_chain_force(chain);
    double *momentum = leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM);
    leap_metric_whiten(chain, result + 1, force);
    const double kick = leap_integrator_kick(chain->state, step);
    leap_team_parts squares = {0};
    LEAP_TEAM_FOR(n, {
        LEAP_AT_I(momentum) += kick * LEAP_AT_I(force);
        LEAP_PART(squares) += LEAP_AT_I(momentum) * LEAP_AT_I(momentum);
    });
    const double energy =
        0.5 * (leap_team_total(&squares) + leap_chain_sum(chain, LEAP_SUM_END)) - result[0];
    return isfinite(energy) ? energy : (double)INFINITY;
}

#endif
