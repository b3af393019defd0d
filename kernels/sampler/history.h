/* A chain's latest draws of warm-up, from which the sync points learn: a ring of records, each a
 * log density, a position and the gradient there. */
#ifndef LEAP_KERNELS_SAMPLER_HISTORY_H
#define LEAP_KERNELS_SAMPLER_HISTORY_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/team.h"

/* The record with this number, which must be among the last n_history. */
LEAP_HD double *leap_history_record(const leap_chain *chain, int64_t number)
{
    const leap_sampler_settings *settings = chain->settings;
    return leap_chain_history(chain) +
           number % settings->n_history * (2 * settings->n_parameters + 1);
}

/* Records the chain's draw after every stride-th iteration. */
LEAP_HD void leap_history_add(const leap_chain *chain)
{
    const int64_t n = chain->settings->n_parameters;
    leap_adaptation *adaptation = &chain->state->adaptation;
    if (chain->settings->n_history == 0 || chain->state->iteration % adaptation->stride != 0)
        return;
    double *record = leap_history_record(chain, adaptation->n_records++);
    if (leap_team_member() == 0)
        record[0] = chain->state->log_density;
    leap_team_copy(record + 1, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE), n);
    leap_team_copy(record + 1 + n, leap_chain_vector(chain, LEAP_VECTOR_SAMPLE_GRADIENT), n);
}

#endif
