/* A run's data, from its options and its program's declarations. Local. */
#ifndef LEAP_JOB_INPUTS_H
#define LEAP_JOB_INPUTS_H

#include "base/arena.h"
#include "jit/program.h"
#include "job/request.h"

/* Whether the options give any. */
bool leap_inputs_are_given(const leap_data_source *data);

/* Every rank gets the same variables, and the first prints the notes. The caller destroys *out,
 * which is NULL on failure. */
leap_status leap_inputs_open(const leap_job_request *request, const leap_program *program,
                             leap_data **out, leap_error *err);

/* What leap_inputs_open works from. program may be NULL. *out points into all the arguments. */
leap_status leap_inputs_describe(const leap_job_request *request, const leap_program *program,
                                 leap_arena *arena, leap_data_options *out, leap_error *err);

/* The axes that the data are read for. Call inside leap_arena_run. */
leap_axes leap_inputs_find_axes(leap_arena *arena, const leap_program *program);

#endif
