#include "sample/smc.h"

#include <inttypes.h>

#include "adapt/smc/smc.h"
#include "base/minmax.h"
#include "kernels/sampler/particles.h"

enum { AUTO_POPULATIONS = 4, MAX_CHAIN_PARTICLES = 1000000, MIN_POPULATION_PARTICLES = 10 };
/* A mode has a dense Hessian. The modes may take MODES_BUDGET values over all the chains, or as
 * many as the particles if that is more. */
enum { MAX_MODE_PARAMETERS = 2000, MODES_BUDGET = 1 << 20 };

leap_status leap_smc_resolve(leap_run_settings *settings, leap_error *err)
{
    const leap_sampler_options *options = settings->options;
    const int64_t n_populations = options->n_populations == LEAP_AUTO
                                      ? leap_min(settings->n_chains, AUTO_POPULATIONS)
                                      : options->n_populations;
    if (n_populations > settings->n_chains)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--populations %" PRId64 " needs as many --chains",
                         n_populations);
    if (options->n_draws > MAX_CHAIN_PARTICLES ||
        settings->n_chains / n_populations * options->n_draws < MIN_POPULATION_PARTICLES)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "with --algorithm smc, --draws counts a chain's particles: it may be at "
                         "most %d, and must give each population at least %d",
                         MAX_CHAIN_PARTICLES, MIN_POPULATION_PARTICLES);
    settings->thin = options->n_moves;
    /* The initial points only show early that some point is finite, or why none is. */
    settings->start =
        (leap_start_request){.initial.radius = options->spread, .remedy = "change --spread"};
    settings->adapt.spread = options->spread;
    settings->adapt.n_populations = n_populations;
    settings->adapt.min_solver_work = LEAP_MIN_SOLVER_WORK;
    return LEAP_OK;
}

void leap_smc_identify(const leap_run_settings *settings, leap_identity *identity)
{
    const leap_sampler_options *options = settings->options;
    leap_identity_add_integer(identity, "particles", "--draws", options->n_draws);
    leap_identity_add_integer(identity, "populations", "--populations",
                              settings->adapt.n_populations);
    leap_identity_add_integer(identity, "moves", "--moves", options->n_moves);
    leap_identity_add_text(identity, "spread", "--spread", "%.15g", options->spread);
}

void leap_smc_adjust_kernels(const leap_run_settings *settings, leap_sampler_settings *kernels)
{
    const int64_t n = kernels->n_parameters;
    kernels->n_particles = kernels->n_draws;
    kernels->n_history = (int)kernels->n_particles + LEAP_N_SPARE_RECORDS;
    kernels->n_warmup = n > 0 ? LEAP_MAX_STAGES * kernels->n_particles * kernels->thin : 0;
    const int64_t n_mode_values =
        leap_max(kernels->n_particles * (2 * n + 1), MODES_BUDGET / settings->n_chains);
    if (n > 0 && n <= MAX_MODE_PARAMETERS)
        kernels->max_modes = (int)leap_min(n_mode_values / leap_mode_length(n), LEAP_MAX_MODES);
}

double leap_smc_find_target_density(const leap_chain *chain, double *result)
{
    /* At a temperature of 0 the chain only draws from the reference, and its density is unused. */
    if (chain->state->tempering.temperature == 0.0)
        return chain->state->log_density;
    return leap_particles_temper(chain, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), result[0],
                                 result + 1, result + 1);
}

void leap_smc_describe_stage(const leap_chain_state *first, char *text, size_t size)
{
    if (first)
        snprintf(text, size, "pass %d of 2, temperature %.3g of 1",
                 first->tempering.is_pilot ? 1 : 2, first->tempering.temperature);
    else
        snprintf(text, size, "tempering");
}

const double *leap_smc_find_first_particle(const leap_chain *chain)
{
    return leap_history_record(chain, 0) + 1;
}
