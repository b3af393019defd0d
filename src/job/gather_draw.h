/* Gathers a draw's values or parameters from the shards, for uses other than a trace. */
#ifndef LEAP_JOB_GATHER_DRAW_H
#define LEAP_JOB_GATHER_DRAW_H

#include "job/job.h"

typedef struct {
    leap_model_info info; /* as a model with one shard would have it */
    leap_output *outputs;
    double *values, *own_values;
} leap_gathered_draw;

/* Local. The draw lasts as long as the job. */
leap_status leap_gathered_draw_init(leap_gathered_draw *draw, leap_job *job, leap_error *err);

/* Collective over the group. As leap_draw_writer_write, with the result on the first shard. */
leap_status leap_gathered_draw_write(leap_gathered_draw *draw, const leap_job *job,
                                     const double *position, int64_t iteration, bool *is_rejected,
                                     leap_error *err);

/* Collective over the group. From a number for each of this shard's parameters, gives every shard
 * those for all of them, in the program's order. */
void leap_gather_parameters(const leap_job *job, const double *own, double *all);

#endif
