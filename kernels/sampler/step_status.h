/* The status words that follow the results in each step's all-reduce. From their sums every shard
 * finds the same outcome, so all leave the loop at the same step. */
#ifndef LEAP_KERNELS_SAMPLER_STEP_STATUS_H
#define LEAP_KERNELS_SAMPLER_STEP_STATUS_H

#include "kernels/math/fixed_math.h"
#include "kernels/sampler/chain.h"

enum {
    LEAP_STEP_STATUS_FATAL,
    LEAP_STEP_STATUS_STOP,
    LEAP_STEP_STATUS_RAN_OUT, /* of a GPU's working memory, so the pass must be repeated */
    LEAP_STEP_STATUS_CHECKSUM,
    LEAP_STEP_STATUS_SQUARE,
    LEAP_N_STATUS_WORDS,
};

LEAP_HD uint64_t leap_step_status_mix(uint64_t checksum, uint64_t word)
{
    checksum = (checksum ^ word) * 0x9e3779b97f4a7c15u; /* 2^64 over the golden ratio */
    return checksum ^ checksum >> 32;
}

/* Adds a chain to a checksum in constant time: its scalars depend on all of its vectors. */
LEAP_HD uint64_t leap_step_status_add_chain(uint64_t checksum, const leap_chain_state *state)
{
    checksum =
        leap_step_status_mix(checksum, (uint64_t)state->iteration << 8 | (uint64_t)state->phase);
    checksum = leap_step_status_mix(checksum, (uint64_t)state->trajectory.n_steps);
    checksum = leap_step_status_mix(checksum, leap_fixed_bits(state->step_size));
    checksum = leap_step_status_mix(checksum, leap_fixed_bits(state->initial_energy));
    return leap_step_status_mix(checksum, leap_fixed_bits(state->trajectory.sum_acceptance));
}

LEAP_HD void leap_step_status_fill(double *words, bool is_fatal, bool wants_stop, uint64_t checksum)
{
    /* 16 bits keep the sum of squares exact, in any order, for two million shards. */
    const double digest = (double)(int)(checksum >> 48);
    words[LEAP_STEP_STATUS_FATAL] = is_fatal ? 1.0 : 0.0;
    words[LEAP_STEP_STATUS_STOP] = wants_stop ? 1.0 : 0.0;
    words[LEAP_STEP_STATUS_RAN_OUT] = 0.0;
    words[LEAP_STEP_STATUS_CHECKSUM] = digest;
    words[LEAP_STEP_STATUS_SQUARE] = digest * digest;
}

/* Whether the summed checksums were all equal, which is when their variance is 0. A shard that
 * compared the mean with its own checksum could disagree with the others about it. */
LEAP_HD bool leap_step_status_agree(const double *words, int n_shards)
{
    const int64_t sum = (int64_t)words[LEAP_STEP_STATUS_CHECKSUM];
    const int64_t mean = sum / n_shards;
    return sum == mean * n_shards && (int64_t)words[LEAP_STEP_STATUS_SQUARE] == mean * sum;
}

typedef enum {
    LEAP_PASS_HOLDS, /* only then may chains advance */
    LEAP_PASS_FATAL,
    LEAP_PASS_DISAGREES,
    LEAP_PASS_RAN_OUT,
} leap_pass_outcome;

LEAP_HD leap_pass_outcome leap_step_status_outcome(const double *words, int n_shards)
{
    if (words[LEAP_STEP_STATUS_FATAL] > 0.0)
        return LEAP_PASS_FATAL;
    if (n_shards > 1 && !leap_step_status_agree(words, n_shards))
        return LEAP_PASS_DISAGREES;
    return words[LEAP_STEP_STATUS_RAN_OUT] > 0.0 ? LEAP_PASS_RAN_OUT : LEAP_PASS_HOLDS;
}

#endif
