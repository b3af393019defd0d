/* The memory that sampling takes, besides that of the program's own data and arrays. Local, and
 * pure. */
#ifndef LEAP_JOB_SAMPLER_MEMORY_H
#define LEAP_JOB_SAMPLER_MEMORY_H

#include "compiler/analysis/footprint.h"
#include "job/request.h"

typedef struct {
    leap_bytes state; /* of one chain, where its engine runs */
    leap_bytes host;  /* more for each chain, on the host in any case */
    /* Of those two, what is touched on a CPU only while as much of the rest has been given back. */
    leap_bytes reused;
    leap_bytes warmup; /* at most, for all the chains of a rank together */
} leap_sampler_bytes;

/* For a program with this footprint. A job that does not sample has room to optimise. context is as
 * for leap_job_run. */
leap_sampler_bytes leap_sampler_measure(const leap_job_request *request, const void *context,
                                        const leap_footprint *footprint);

#endif
