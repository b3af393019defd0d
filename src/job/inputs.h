/* Opens the program and the data that a request names. Local. */
#ifndef LEAP_JOB_INPUTS_H
#define LEAP_JOB_INPUTS_H

#include "base/arena.h"
#include "job/request.h"

/* Whether the user gave any data. */
bool leap_inputs_are_given(const leap_data_source *data);
/* The first file that can be read only once, such as a pipe, or NULL. */
const char *leap_inputs_find_stream(const leap_data_source *data);

/* For a job that only generates, the program is sliced, and reads the reductions that its fit
 * stored. The caller destroys *out, after a failure too. */
leap_status leap_inputs_open_program(const leap_job_request *request, leap_program **out,
                                     leap_error *err);

/* Every rank gets the same variables, and the first prints the notes. The caller destroys *out,
 * which is NULL on failure. */
leap_status leap_inputs_open_data(const leap_job_request *request, const leap_program *program,
                                  leap_data **out, leap_error *err);

/* What leap_inputs_open_data works from. program may be NULL. *out points into all the arguments.
 */
leap_status leap_inputs_describe(const leap_job_request *request, const leap_program *program,
                                 leap_arena *arena, leap_data_options *out, leap_error *err);

#endif
