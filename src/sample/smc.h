/* The functions of SMC's row in the table of algorithms, which algorithms.h describes. Its
 * conclusion is in evidence.h, and its sync points are in adapt/smc/smc.h. Local. */
#ifndef LEAP_SAMPLE_SMC_H
#define LEAP_SAMPLE_SMC_H

#include "sample/settings.h"

leap_status leap_smc_resolve(leap_run_settings *settings, leap_error *err);
void leap_smc_identify(const leap_run_settings *settings, leap_identity *identity);
void leap_smc_adjust_kernels(const leap_run_settings *settings, leap_sampler_settings *kernels);
double leap_smc_find_target_density(const leap_chain *chain, double *result);
void leap_smc_describe_stage(const leap_chain_state *first, char *text, size_t size);
const double *leap_smc_find_first_particle(const leap_chain *chain);

#endif
