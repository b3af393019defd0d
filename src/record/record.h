/* What a run that makes draws (sample, laplace or generate) puts in its trace. The collective calls
 * are agreed. */
#ifndef LEAP_RECORD_RECORD_H
#define LEAP_RECORD_RECORD_H

#include "io/trace/trace.h"
#include "job/job.h"
#include "record/adaptation.h"
#include "record/backlog.h"
#include "record/identity.h"
#include "record/options.h"
#include "record/summaries.h"
#include "record/times.h"

/* Attributes of the trace. */
#define LEAP_RECORD_RUN_ID "run_id"
#define LEAP_RECORD_LABELS "labels"
#define LEAP_RECORD_AXES "axes"
#define LEAP_RECORD_COLUMNS "columns"
#define LEAP_RECORD_DRAWS "draws"
#define LEAP_RECORD_UNTIL_ESS "until_ess"
#define LEAP_RECORD_FINISHED LEAP_TRACE_FINISHED_NAME

/* What earlier jobs have done of this run. */
typedef struct {
    int64_t run_id; /* ties a checkpoint to its trace; never 0 */
    bool continues; /* the trace exists, and is continued */
    bool is_finished;
    bool had_reached_ess; /* it met this --until-ess before reaching --draws */
    bool has_chains;      /* in the checkpoint; otherwise they start again */
    /* Of the checkpoint: whether this release wrote it, and how its chains are laid out. */
    bool is_of_this_release, has_local_parameters;
    int64_t min_local_groups;
    int64_t n_kept;    /* the trace's draws that the checkpoint covers */
    int64_t iteration; /* of the furthest chain, once they have been restored */
} leap_past;

/* The driver sets the first group of fields and describes the run in the identity. The rest starts
 * zeroed, and is begun by record/resume.h. */
typedef struct {
    const leap_output_options *output;
    int64_t n_draws;       /* of each chain. It falls when a run has enough for until_ess */
    int64_t until_ess;     /* or 0 */
    const char *algorithm; /* for the checkpoints; NULL for a run that keeps none */
    bool resumes;          /* the run that the output holds, if there is one */

    leap_output_claim claim; /* held by rank 0 */
    leap_identity identity;  /* on rank 0 */
    leap_past past;
    leap_sampler_settings settings;
    leap_trace_variable *variables;
    leap_trace *trace;
    leap_summaries summaries;
    leap_backlog backlog; /* with several chains: on shard 0, or on all if parameters are local */
    leap_times times;     /* not stored unless its setup_s has been set */
    leap_adaptation_record tuned; /* not stored while it is empty */
    leap_status status;           /* with error: this rank's first failure to add a draw */
    leap_error error;
    const leap_attribute *extra_attributes; /* that the driver adds on closing */
    int n_extra_attributes;

    /* For the findings. The first two are this group's, until closing makes them the run's. */
    int64_t n_rejected;                    /* draws, in their generated quantities */
    leap_error rejection;                  /* why one of those was, or else empty */
    int64_t n_divergent, n_at_max_depth;   /* iterations after warm-up */
    int64_t n_nonstationary;               /* chains, at the end of warm-up */
    int64_t n_lost_starts, n_lower_starts; /* of laplace, as in leap_mode */
    bool lacks_ess; /* on rank 0: --draws ran out before --until-ess was met */

    /* Set by a run whose chains make their draws in step, outside the engine. */
    bool computes_draws;
    const char *extra_statistic; /* as in leap_trace_options */
    double *values;              /* of one such draw */
} leap_record;

/* Local, once any trace has been closed. */
void leap_record_release(leap_record *record);

/* Collective. Says how large the trace will be, or refuses one that cannot fit. */
leap_status leap_record_plan(leap_record *record, leap_job *job, leap_error *err);

/* Collective. Creates the planned trace or opens it again, with this job's layout. It gets room
 * for n_room draws of each chain, and may be extended up to the record's n_draws. */
leap_status leap_record_open(leap_record *record, leap_job *job, int64_t n_room, leap_error *err);

/* Local. Whether this rank has a part of its group's draws to write. */
bool leap_record_takes_draws(const leap_job *job);
/* Collective over the ranks of the group that take draws. A failure is kept for leap_record_status,
 * since the shards must go on with the draws together until they have agreed on it. */
void leap_record_draw(leap_record *record, const leap_job *job, const leap_draw *draw);
leap_status leap_record_status(const leap_record *record, leap_error *err);

/* For a record that computes its draws. Collective over the group. Computes the values that the
 * draw lacks, and adds it. */
leap_status leap_record_compute_draw(leap_record *record, const leap_job *job, leap_draw *draw,
                                     double extra, leap_error *err);

/* Collective. Adds the run's counters, and closes the trace. st is the run's agreed status so far:
 * a failure there is returned, with its message, before one of closing. */
leap_status leap_record_close(leap_record *record, leap_job *job, int64_t n_gradients,
                              bool is_finished, leap_status st, leap_error *err);

#endif
