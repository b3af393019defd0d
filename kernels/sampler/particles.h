/* Sequential Monte Carlo, as one chain sees it. Its history holds its particles, each with the
 * program's own log density and gradient. In a stage it takes them in turn, moves each by `thin`
 * iterations under the tempered density
 *
 *     reference^(1 - temperature) x posterior^temperature,
 *
 * and weighs it at its new position. Between stages a sync point raises the temperature and
 * resamples (src/adapt/smc/smc.h). At a temperature of 0 a stage draws from the reference. The last
 * stage gives the draws. */
#ifndef LEAP_KERNELS_SAMPLER_PARTICLES_H
#define LEAP_KERNELS_SAMPLER_PARTICLES_H

#include "kernels/sampler/reference.h"

/* Gives the tempered log density and gradient at a position, from the program's. */
LEAP_HD double leap_particles_temper(const leap_chain *chain, const double *position, double lp,
                                     const double *gradient, double *tempered)
{
    const double temperature = chain->state->tempering.temperature, rest = 1.0 - temperature;
    const double log_reference = leap_reference_log_density(chain, position);
    const bool is_mixed = leap_modes_count_mixed(chain) > 0;
    for (LEAP_TEAM_EACH(i, chain->settings->n_parameters))
        tempered[i] = temperature * gradient[i] +
                      rest * (is_mixed ? leap_modes_scratch(chain)[i]
                                       : leap_reference_first_slope(chain, position, i));
    return temperature * lp + rest * log_reference;
}

/* The result that a trajectory should see. */
LEAP_HD const double *leap_particles_temper_result(const leap_chain *chain, const double *result)
{
    double *tempered = leap_reference_spare_record(chain, LEAP_SPARE_TEMPERED);
    const double lp = leap_particles_temper(chain, leap_chain_vector(chain, LEAP_VECTOR_POSITION),
                                            result[0], result + 1, tempered + 1);
    if (leap_team_member() == 0)
        tempered[0] = lp;
    leap_team_barrier();
    return tempered;
}

/* The particle that an iteration moves. */
LEAP_HD double *leap_particles_record(const leap_chain *chain, int64_t iteration)
{
    return leap_history_record(chain,
                               iteration / chain->settings->thin % chain->settings->n_particles);
}

/* Makes the next particle the chain's draw, or at a temperature of 0 draws one. Returns the phase
 * that comes next. */
LEAP_HD leap_phase leap_particles_take(const leap_chain *chain)
{
    const int64_t n = chain->settings->n_parameters;
    leap_chain_state *state = chain->state;
    double *sample = leap_chain_vector(chain, LEAP_VECTOR_SAMPLE);
    leap_team_barrier();
    if (state->tempering.temperature == 0.0) {
        leap_integrator_start(chain, LEAP_RANDOM_MOMENTUM, 0);
        leap_reference_draw(
            chain, leap_chain_vector(chain, LEAP_VECTOR_MOMENTUM),
            leap_random_to_unit(leap_chain_random(chain, LEAP_RANDOM_PROPOSAL, 0).v[0]), sample);
        state->iteration += chain->settings->thin;
        return LEAP_PHASE_WEIGHING;
    }
    const double *record = leap_particles_record(chain, state->iteration);
    leap_team_copy(sample, record + 1, n);
    state->log_density =
        leap_particles_temper(chain, sample, record[0], record + 1 + n,
                              leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT));
    return LEAP_PHASE_TRAJECTORY;
}

/* After an iteration. Returns the phase that comes next. */
LEAP_HD leap_phase leap_particles_end_move(const leap_chain *chain)
{
    leap_chain_state *state = chain->state;
    state->adaptation.n_iterations++;
    state->adaptation.sum_acceptance += state->last.acceptance_rate;
    /* A particle that is near an edge of the support leaves it at any step size. */
    const double last_lp = *leap_reference_spare_record(chain, LEAP_SPARE_TEMPERED);
    state->tempering.n_failed += state->last.acceptance_rate < 0.01 && isfinite(last_lp);
    return state->iteration % chain->settings->thin == 0 ? LEAP_PHASE_WEIGHING
                                                         : LEAP_PHASE_TRAJECTORY;
}

LEAP_HD void leap_particles_begin_weighing(const leap_chain *chain)
{
    leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_POSITION),
                   leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), chain->settings->n_parameters);
}

/* Takes the program's result at the chain's draw. At a low temperature it could not be recovered
 * from the tempered one. Returns the phase that comes next. */
LEAP_HD leap_phase leap_particles_weigh(const leap_chain *chain, const double *result)
{
    const int64_t n = chain->settings->n_parameters;
    leap_chain_state *state = chain->state;
    const double *sample = leap_chain_vector(chain, LEAP_VECTOR_SAMPLE);
    double *record = leap_particles_record(chain, state->iteration - 1);
    if (state->tempering.temperature > 0.0) {
        const double before = record[0] - leap_reference_log_density(chain, record + 1);
        const double after = result[0] - leap_reference_log_density(chain, sample);
        const double jump = state->tempering.temperature * (after - before);
        state->tempering.squared_jumps += jump * jump;
    }
    leap_team_barrier();
    if (leap_team_member() == 0)
        record[0] = result[0];
    leap_team_copy(record + 1, sample, n);
    leap_team_copy(record + 1 + n, result + 1, n);
    return state->iteration == state->adaptation.next_sync ? LEAP_PHASE_WAITING
                                                           : leap_particles_take(chain);
}

#endif
