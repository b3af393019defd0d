/* A sampling run, from its options to its closing lines. It resolves its settings (settings.h) by
 * the algorithm's row (algorithms.h), sets up a job, starts the chains (start.c) and advances them
 * (loop.c) until they finish or something asks it to stop (stop.h). */
#ifndef LEAP_SAMPLE_RUN_H
#define LEAP_SAMPLE_RUN_H

#include "record/record.h"
#include "sample/options.h"

typedef struct {
    const leap_sampler_options *options;
    const leap_output_options *output;
    leap_job_request job; /* but for what the sampler adds */
    bool owns_process;    /* so the run may start threads of its own */
} leap_sample_request;

/* Collective, and agreed. Returns LEAP_STOPPED if the run ended early and can be resumed. */
leap_status leap_sample_run(leap_comm *world, const leap_sample_request *request, leap_error *err);

#endif
