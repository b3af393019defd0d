/* What the commands that evaluate a program have in common: the program compiled, its data loaded,
 * the ranks laid out and an engine on each. */
#ifndef LEAP_JOB_JOB_H
#define LEAP_JOB_JOB_H

#include "base/allocations.h"
#include "base/console.h"
#include "engine/engine.h"
#include "io/trace/adaptation.h"
#include "job/axis_labels.h"
#include "job/device.h"
#include "job/layout.h"
#include "job/request.h"
#include "mpi/grid.h"

typedef struct {
    const leap_job_request *request;
    void *context;    /* the driver's */
    uint64_t seed;    /* drawn, if the request left it open */
    int64_t n_chains; /* over all the groups */
    leap_work work;   /* that one gradient takes */
    leap_device device;
    leap_layout layout;
    leap_grid grid;
    leap_program *program;
    leap_module *module;
    leap_model *model;
    const leap_model_info *info;
    leap_axis_labels labels;
    bool failed_early;      /* as in leap_model_options */
    bool keeps_data_checks; /* as in leap_build_options */
    /* About what this rank needs of its own memory, and its share of that. */
    double needed_bytes, host_bytes;
    leap_engine *engine;
    /* Room for the arguments of leap_engine_evaluate and leap_engine_probe. */
    double *positions, *results;
    leap_probe *probes;
    /* Empty unless the driver has read a warm start (record/warm_start.h): this rank's part of it,
     * its chains' starts, the directions that the file has, and on rank 0 the digest of that. */
    leap_tuned warm_start;
    double *warm_positions;
    int64_t n_warm_directions;
    uint64_t warm_digest;

    leap_allocations memory; /* lasts as long as the job; the driver may add to it */
} leap_job;

typedef leap_status leap_job_work(leap_job *job, void *context, leap_error *err);

/* Collective. Sets a job up, says how it is laid out, does the work on every rank and releases the
 * job. The work must end with no rank inside a collective; its statuses are then agreed. */
leap_status leap_job_run(leap_comm *world, const leap_job_request *request, leap_job_work *work,
                         void *context, leap_error *err);

/* Local. The code that a job would build for this request, so that `compile` can make the same. */
leap_build_options leap_job_choose_build(const leap_job_request *request, int n_chains,
                                         int n_shards, bool for_gpu);

/* Local. Whether this is rank 0. */
bool leap_job_is_root(const leap_job *job);
/* Local. Of this rank. */
int leap_job_count_threads(const leap_job *job);
/* Local. On rank 0 alone, prints "warning: " and one line. */
void leap_job_warn(const leap_job *job, const char *format, ...) LEAP_PRINTF(2, 3);

/* Collective, and agreed. Fails if an allocation from the job's memory has failed on any rank. */
leap_status leap_job_check_memory(const leap_job *job, leap_error *err);

#endif
