/* The distribution from which SMC's particles start (particles.h): a normal of independent
 * unconstrained parameters, which may be mixed with a normal for each of the posterior's modes.
 *
 * On the way from one normal to the posterior, a mode's share of the particles goes with its volume
 * more than with its probability, so a narrow one would have none left long before the end. From a
 * mixture that fits each mode, the shares only move from their first values to the true ones. */
#ifndef LEAP_KERNELS_SAMPLER_REFERENCE_H
#define LEAP_KERNELS_SAMPLER_REFERENCE_H

#include "kernels/sampler/history.h"
#include "kernels/sampler/integrator.h"

/* The records that follow the particles in the history: a tempered result, and the first normal. */
enum { LEAP_SPARE_TEMPERED, LEAP_SPARE_REFERENCE, LEAP_N_SPARE_RECORDS };

LEAP_HD double *leap_reference_spare_record(const leap_chain *chain, int which)
{
    return leap_history_record(chain, chain->settings->n_particles + which);
}

/* The first normal, of independent parameters. Its share of the mixture is in log_peak. */
typedef struct {
    double *log_peak, *centre, *scale;
} leap_reference;

LEAP_HD leap_reference leap_reference_first(const leap_chain *chain)
{
    double *record = leap_reference_spare_record(chain, LEAP_SPARE_REFERENCE);
    const leap_reference reference = {record, record + 1,
                                      record + 1 + chain->settings->n_parameters};
    return reference;
}

/* The start of leap_chain_modes, if the settings have room for any. Checkpoints hold this order. */
typedef struct {
    double n_found; /* the modes that may have any weight, of which at most max_modes are kept */
    double n_mixed; /* the first of those, which are in the reference */
    double n_lost;  /* those that the final particles seem to have missed */
    double pilot_evidence, pilot_variance; /* the pilot pass's log evidence, and its variance */
} leap_mode_list;

/* The normal around a mode. It is followed by its centre[n], and by factor[n][n], whose upper
 * triangle U makes U' U its precision. The heaviest mode comes first. */
typedef struct {
    double log_mass; /* by Laplace's approximation */
    double n_starts; /* from which it was reached */
    double share, log_peak;
} leap_mode_normal;

LEAP_HD leap_mode_list *leap_modes_list(const leap_chain *chain)
{
    return (leap_mode_list *)leap_chain_modes(chain);
}

LEAP_HD int leap_modes_count_mixed(const leap_chain *chain)
{
    return chain->settings->max_modes > 0 ? (int)leap_modes_list(chain)->n_mixed : 0;
}

/* Working space for two vectors. */
LEAP_HD double *leap_modes_scratch(const leap_chain *chain)
{
    return leap_chain_modes(chain) + LEAP_MODE_LIST_WORDS;
}

LEAP_HD leap_mode_normal *leap_modes_at(const leap_chain *chain, int index)
{
    const int64_t n = chain->settings->n_parameters;
    return (leap_mode_normal *)(leap_modes_scratch(chain) + 2 * n + index * leap_mode_length(n));
}

LEAP_HD double *leap_mode_centre(leap_mode_normal *mode)
{
    return (double *)(mode + 1);
}

/* Fills offset[n] with U (position - centre), and returns its squared length. */
LEAP_HD double leap_mode_locate(leap_mode_normal *mode, int64_t n, const double *position,
                                double *offset)
{
    const double *centre = leap_mode_centre(mode), *factor = centre + n;
    double squares = 0.0;
    leap_team_barrier();
    for (LEAP_TEAM_EACH(i, n)) {
        double sum = 0.0;
        for (int64_t j = i; j < n; j++)
            sum += factor[i * n + j] * (position[j] - centre[j]);
        offset[i] = sum;
        squares += sum * sum;
    }
    leap_team_barrier();
    return leap_team_sum(squares);
}

/* The first normal's term of the log density. */
LEAP_HD double leap_reference_first_term(const leap_chain *chain, const double *position)
{
    const leap_reference reference = leap_reference_first(chain);
    double squares = 0.0;
    for (LEAP_TEAM_EACH(i, chain->settings->n_parameters)) {
        const double z = (position[i] - reference.centre[i]) / reference.scale[i];
        squares += z * z;
    }
    return *reference.log_peak - 0.5 * leap_team_sum(squares);
}

/* The first normal's gradient in one parameter. */
LEAP_HD double leap_reference_first_slope(const leap_chain *chain, const double *position,
                                          int64_t i)
{
    const leap_reference reference = leap_reference_first(chain);
    return (reference.centre[i] - position[i]) / (reference.scale[i] * reference.scale[i]);
}

/* The reference's log density. If any mode is mixed in, this leaves the gradient in the first
 * scratch vector. */
LEAP_HD double leap_reference_log_density(const leap_chain *chain, const double *position)
{
    const int64_t n = chain->settings->n_parameters;
    const int n_mixed = leap_modes_count_mixed(chain);
    double log_density = leap_reference_first_term(chain, position);
    if (n_mixed == 0)
        return log_density;
    double *gradient = leap_modes_scratch(chain), *offset = gradient + n;
    for (LEAP_TEAM_EACH(i, n))
        gradient[i] = leap_reference_first_slope(chain, position, i);
    for (int k = 0; k < n_mixed; k++) {
        leap_mode_normal *mode = leap_modes_at(chain, k);
        const double term = mode->log_peak - 0.5 * leap_mode_locate(mode, n, position, offset);
        if (!(term > log_density - 40.0)) /* lost in rounding */
            continue;
        log_density = fmax(term, log_density) +
                      leap_fixed_log(1.0 + leap_fixed_exp(-fabs(term - log_density)));
        const double part = leap_fixed_exp(term - log_density),
                     *factor = leap_mode_centre(mode) + n;
        for (LEAP_TEAM_EACH(j, n)) {
            double slope = 0.0;
            for (int64_t i = 0; i <= j; i++)
                slope -= factor[i * n + j] * offset[i];
            gradient[j] += part * (slope - gradient[j]);
        }
    }
    return log_density;
}

/* Turns standard normals, which it may overwrite, and a uniform into a draw. */
LEAP_HD void leap_reference_draw(const leap_chain *chain, double *normals, double uniform,
                                 double *draw)
{
    const int64_t n = chain->settings->n_parameters;
    int k = 0;
    while (k < leap_modes_count_mixed(chain) && uniform >= leap_modes_at(chain, k)->share)
        uniform -= leap_modes_at(chain, k++)->share;
    if (k == leap_modes_count_mixed(chain)) {
        const leap_reference reference = leap_reference_first(chain);
        for (LEAP_TEAM_EACH(i, n))
            draw[i] = reference.centre[i] + reference.scale[i] * normals[i];
        return;
    }
    const double *centre = leap_mode_centre(leap_modes_at(chain, k)), *factor = centre + n;
    leap_team_barrier();
    for (int64_t i = n - 1; leap_team_member() == 0 && i >= 0; i--) {
        for (int64_t j = i + 1; j < n; j++)
            normals[i] -= factor[i * n + j] * normals[j];
        normals[i] /= factor[i * n + i];
        draw[i] = centre[i] + normals[i];
    }
    leap_team_barrier();
}

#endif
