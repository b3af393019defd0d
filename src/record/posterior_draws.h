/* The draws of a trace, as the positions of a job that computes variables from them. The job's
 * program is sliced (jit/program.h), so a position is the parameters' own values: nothing is
 * lost on a boundary, and a bound that depends on the data plays no part. */
#ifndef LEAP_RECORD_POSTERIOR_DRAWS_H
#define LEAP_RECORD_POSTERIOR_DRAWS_H

#include "io/trace/reader.h"
#include "job/job.h"

/* Starts zeroed. */
typedef struct {
    leap_trace_reader *reader;
    int64_t n_chains, n_draws; /* the same on every rank, even while the trace grows */
    int64_t seed;
    leap_fit_inputs inputs;
    leap_data_record record; /* points to the next three, which the fit owns, or into the inputs */
    char *labels, *axes, *columns;
} leap_posterior_draws;

/* Collective, and agreed. Warns if the fit's run has not finished. Makes the request one for this
 * fit: the job only generates, and has the fit's chains, its numbering of labels, and its random
 * numbers in transformed data. The caller closes the fit after the job, and after a failure too. */
leap_status leap_posterior_draws_open(leap_posterior_draws *fit, leap_comm *world, const char *path,
                                      leap_job_request *request, leap_error *err);
void leap_posterior_draws_close(leap_posterior_draws *fit);

/* The calls below are local. */

/* Keeps only every thin-th draw, from the first. Call it once. */
void leap_posterior_draws_thin(leap_posterior_draws *fit, int64_t thin);
/* Refuses a job that needs a parameter which the trace lacks, or has in another shape. */
leap_status leap_posterior_draws_check(const leap_posterior_draws *fit, const leap_job *job,
                                       leap_error *err);
/* After the check. Fills positions[draws.count][n_parameters] from one chain, for
 * leap_draw_writer_write. Many draws at a time are far faster than one. */
leap_status leap_posterior_draws_read(const leap_posterior_draws *fit, const leap_job *job,
                                      int64_t chain, leap_share draws, double *positions,
                                      leap_error *err);

#endif
