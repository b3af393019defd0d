/* What the sampler's CUDA kernels and the engine that launches them know of each other. This is C
 * and CUDA C++ alike, and every pointer in it is to device memory.
 *
 * Each kernel takes one leap_sampler by value. Its blocks are teams, whose size is a power of two.
 *
 *   leap_begin        a block for each chain, padding included: starts the chains
 *   leap_resume       one block: lets the first chain, which has been uploaded, go on
 *   leap_open         one block: gives the chains an empty segment of the ring
 *   leap_pack         a block for each chain: after a pass, fills the messages of local parameters
 *   leap_pack_status  one block: after a pass, fills the status words that the shards then sum
 *   leap_advance      a block for each chain: takes the summed results, if the status words allow
 */
#ifndef LEAP_KERNELS_SAMPLER_LAUNCH_H
#define LEAP_KERNELS_SAMPLER_LAUNCH_H

#include "kernels/model/pass.h"
#include "kernels/sampler/chain.h"

enum { LEAP_LARGEST_TEAM = 512 };

/* What the host reads after a run of steps. */
typedef struct {
    leap_chain_totals totals; /* before the last step, whose checksum therefore covers them */
    char *segment;            /* NULL on a shard that keeps no draws */
    unsigned long long n_draws;
} leap_device_status;

typedef struct {
    leap_sampler_settings settings;
    int64_t first_chain; /* among the chains of the run */
    int n_chains;        /* without the padding */
    int n_shards;

    /* These belong to the model's pass, whose chains are padded to whole batches. */
    const double *starts; /* [chains][n_parameters] */
    double *results;
    const leap_device_failure *reports;

    /* What the shards sum: the results or, with local parameters, each chain's message (message.h),
     * and then the status words (step_status.h). */
    double *message, *status_words;

    /* These are padded too. states is NULL to pack the status of a pass that no chain asked for. */
    leap_chain_state *states;
    double *vectors; /* [chains][leap_chain_length] */
    int *is_asking;

    /* A segment has room for `quota` draws of each chain. One that has used its room idles until
     * the next segment, on every shard alike, which changes when it draws and not what. */
    int *room; /* [n_chains] */
    int quota;
    char *segment; /* read by leap_open alone, so that one graph serves every segment */
    leap_device_status *device_status;
} leap_sampler;

LEAP_HD int64_t leap_sampler_message_length(const leap_sampler *s)
{
    return leap_message_length(leap_count_shared(&s->settings),
                               leap_chain_count_sums(&s->settings));
}

/* In a segment, each leap_raw_draw is followed by its position. A chain's draws are in order. */
LEAP_HD size_t leap_sampler_draw_bytes(int64_t n_parameters)
{
    return sizeof(leap_raw_draw) + (size_t)n_parameters * sizeof(double);
}

LEAP_HD bool leap_report_is_fatal(const leap_device_failure *report)
{
    return report->must_stop && report->site > 0 && !report->ran_out;
}

#endif
