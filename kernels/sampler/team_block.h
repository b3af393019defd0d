/* A CUDA block as the team of team.h. Its size is a power of two, up to LEAP_LARGEST_TEAM. */
#ifndef LEAP_KERNELS_SAMPLER_TEAM_BLOCK_H
#define LEAP_KERNELS_SAMPLER_TEAM_BLOCK_H

#include "kernels/sampler/launch.h"

#define LEAP_TEAM_IS_SUPPLIED

/* What is built on this team cannot run on the host. */
#undef LEAP_HD
#define LEAP_HD static inline __device__

LEAP_HD int leap_team_member(void)
{
    return (int)threadIdx.x;
}

LEAP_HD int leap_team_size(void)
{
    return (int)blockDim.x;
}

LEAP_HD void leap_team_barrier(void)
{
    __syncthreads();
}

/* Addition commutes, so both partners of each exchange get the same bits. */
LEAP_HD double leap_team_sum(double value)
{
    __shared__ double by_warp[LEAP_LARGEST_TEAM / LEAP_WARP];
    const int n_lanes = leap_team_size() < LEAP_WARP ? leap_team_size() : LEAP_WARP;
    const unsigned lanes = 0xffffffffu >> (LEAP_WARP - n_lanes);
    for (int distance = n_lanes / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(lanes, value, distance);
    if (leap_team_size() <= LEAP_WARP)
        return value;
    if (leap_team_member() % LEAP_WARP == 0)
        by_warp[leap_team_member() / LEAP_WARP] = value;
    __syncthreads();
    double sum = by_warp[0];
    for (int warp = 1; warp < leap_team_size() / LEAP_WARP; warp++)
        sum += by_warp[warp];
    __syncthreads();
    return sum;
}

#include "kernels/sampler/team.h"

#endif
