/* The state of a sampling run, and the calls between the files that work on it. */
#ifndef LEAP_SAMPLE_RUN_IMPL_H
#define LEAP_SAMPLE_RUN_IMPL_H

#include "mpi/control.h"
#include "record/checkpoint.h"
#include "sample/algorithms.h"
#include "sample/progress.h"
#include "sample/run.h"
#include "sample/stop.h"

/* What a control round sums over the groups. */
enum { LEAP_N_TOTALS = 11 };
typedef union {
    struct {
        int64_t n_failed, n_stopping; /* groups */
        leap_chain_totals chains;     /* whose gradients include those before the first step */
        int64_t n_draws;
        int64_t is_commit_due, is_checkpoint_due; /* by rank 0's clock */
    };
    int64_t values[LEAP_N_TOTALS];
} leap_loop_totals;

typedef struct {
    const leap_sample_request *request;
    leap_run_settings settings;
    leap_job *job;
    leap_stop stop;
    leap_record record;
    leap_control *control;
    leap_progress progress;
    leap_mode_search *search; /* NULL, or runs in the engine's place until the first sync point */
    bool has_sought_structure;
    leap_reparam_source reparam; /* for the ranks that may ask for probes */
    leap_arena *structure_arena;
    leap_conclusion conclusion;
    bool has_touched_output; /* set once the output file may have been changed */

    /* The state of this chain group. */
    leap_chain_totals batch;
    leap_record_checkpoint_counts counts;
    int64_t n_draws;
    bool is_stopping;

    /* The state of this rank. */
    const char *stop_reason;
    double last_round_s, longest_round_s, longest_output_s;
    double earliest_limit_s; /* before which the time limit may not interrupt the engine */
    double next_commit_s, next_checkpoint_s;

    /* Totals over all the groups, as of the last control round or checkpoint. */
    leap_loop_totals totals;
    leap_record_checkpoint_counts all_counts;
    int64_t n_draws_at_commit;
    bool has_reached_ess; /* --until-ess is met, and the record's n_draws is now final */
} leap_sampling_run;

/* start.c */

/* Collective, and agreed. Plans the trace, gives the engine new or restored chains, and takes their
 * first steps. The caller destroys the run's search and control, after a failure too. */
leap_status leap_sample_start(leap_sampling_run *s, leap_error *err);

/* on_sync.c */

/* Collective, and agreed. For when every chain waits, and their draws have been committed. If it
 * sets the run's has_reached_ess, the chains go on waiting. */
leap_status leap_sample_on_sync(leap_sampling_run *s, bool have_drawn, leap_error *err);

/* Local. Shows the algorithm's stage, if it has stages. first is as for its describe_stage. */
void leap_sample_show_stage(leap_sampling_run *s, const leap_chain_state *first);

/* loop.c */

/* Local. Counts the time since begin_s as spent on output, and returns it. */
double leap_loop_count_output(leap_sampling_run *s, double begin_s);

/* Local, from any thread. The engine's interrupter: it also shows the progress of a long pass. */
bool leap_loop_interrupt(void *run);

/* Local. Keeps the lines of progress coming while this rank is busy, if it may start a thread. */
void leap_loop_keep_ticking(leap_sampling_run *s);

/* Collective, and agreed. Holds a sync point, once every chain waits. */
leap_status leap_loop_sync(leap_sampling_run *s, leap_error *err);

/* Collective. Returns this group's own status once every group has finished, or one has failed or
 * wants to stop. */
leap_status leap_loop_run(leap_sampling_run *s, leap_error *err);

/* Collective, and agreed. st is this group's so far: a run that has failed is not saved. */
leap_status leap_loop_checkpoint(leap_sampling_run *s, leap_status st, leap_error *err);

static inline bool leap_loop_has_ended(const leap_sampling_run *run)
{
    return run->totals.chains.n_running == 0 && run->totals.chains.n_waiting == 0;
}

#endif
