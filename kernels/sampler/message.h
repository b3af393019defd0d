/* What a chain with local parameters adds to the step's all-reduce: its log density, its gradient
 * by the shared parameters and, if it is sampling, its sums (chain.h). Any other chain's message is
 * its result. */
#ifndef LEAP_KERNELS_SAMPLER_MESSAGE_H
#define LEAP_KERNELS_SAMPLER_MESSAGE_H

#include "kernels/sampler/chain.h"
#include "kernels/sampler/team.h"

LEAP_HD void leap_message_pack(double *message, const double *result, int64_t n_shared,
                               const double *sums, int64_t n_sums)
{
    leap_team_barrier();
    leap_team_copy(message, result, 1 + n_shared);
    leap_team_copy(message + 1 + n_shared, sums, n_sums);
}

LEAP_HD void leap_message_unpack(const double *message, double *result, int64_t n_shared,
                                 double *sums, int64_t n_sums)
{
    leap_team_copy(result, message, 1 + n_shared);
    leap_team_copy(sums, message + 1 + n_shared, n_sums);
    leap_team_barrier();
}

#endif
