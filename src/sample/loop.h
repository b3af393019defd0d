/* The loop of a sampling run. Each group advances its own chains in batches, and between batches
 * polls the control round, through which all the groups meet, commit the trace, checkpoint and end
 * together. */
#ifndef LEAP_SAMPLE_LOOP_H
#define LEAP_SAMPLE_LOOP_H

#include "mpi/control.h"
#include "record/checkpoint.h"
#include "sample/algorithms.h"
#include "sample/progress.h"
#include "sample/run.h"
#include "sample/stop.h"

/* What a control round sums over the groups. */
enum {
    N_FAILED,
    N_STOPPING,
    N_RUNNING,
    N_WAITING,
    N_ITERATIONS,
    N_GRADIENTS,
    N_DIVERGENT,
    N_AT_MAX_DEPTH,
    N_DRAWS,
    N_WANTING_COMMIT,
    N_WANTING_CHECKPOINT,
    N_TOTALS
};

typedef struct {
    const leap_sample_request *request;
    leap_run_settings settings;
    leap_job *job;
    leap_stop stop;
    leap_record record;
    leap_control *control;
    leap_progress progress;
    leap_search *search; /* for SMC's modes, until the chains first meet; or NULL */
    leap_conclusion conclusion;
    bool has_begun; /* to change the output */

    /* This group's. */
    leap_batch_status batch;
    leap_record_checkpoint_counts counts;
    int64_t n_draws;
    bool is_stopping;

    /* This rank's. */
    const char *stop_reason;
    double last_round_s, longest_round_s, longest_output_s;
    double earliest_limit_s; /* at which the time limit may interrupt the engine */
    double next_commit_s, next_checkpoint_s;

    /* All the groups', as of the last round or checkpoint. */
    int64_t totals[N_TOTALS];
    leap_record_checkpoint_counts all_counts;
    int64_t n_draws_at_commit;
    bool has_enough; /* draws for --until-ess, and the record's n_draws is now their number */
} leap_sampling_run;

/* Local. Counts the time since begin_s as spent on output, and returns it. */
double leap_rounds_end_output(leap_sampling_run *s, double begin_s);

/* Local, from any thread. The engine's interrupter: it also shows the progress of a long pass. */
bool leap_rounds_interrupt(void *run);

/* Local. Keeps the lines of progress coming while this rank is busy, if it may start a thread. */
void leap_rounds_keep_ticking(leap_sampling_run *s);

/* Collective, and agreed. For when every chain waits. */
leap_status leap_rounds_sync(leap_sampling_run *s, leap_error *err);

/* Collective. Returns this group's own status once every group has finished, or one has failed or
 * wants to stop. */
leap_status leap_rounds_run(leap_sampling_run *s, leap_error *err);

/* Collective, and agreed. st is this group's so far: a run that has failed is not saved. */
leap_status leap_rounds_checkpoint(leap_sampling_run *s, leap_status st, leap_error *err);

static inline bool leap_rounds_have_ended(const leap_sampling_run *run)
{
    return run->totals[N_RUNNING] == 0 && run->totals[N_WAITING] == 0;
}

#endif
