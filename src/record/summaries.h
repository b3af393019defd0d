/* The running summaries of --summarise: of each of a group's chains, for this rank's part of the
 * variables. Local, unless a call says otherwise. */
#ifndef LEAP_RECORD_SUMMARIES_H
#define LEAP_RECORD_SUMMARIES_H

#include "analysis/diagnostics/running.h"
#include "io/checkpoint/checkpoint.h"
#include "io/trace/trace.h"
#include "job/job.h"

typedef struct {
    int64_t n_summed; /* draws */
    int64_t n_given;  /* fewer, while a resumed run goes over the draws that were ahead */
    leap_running *scalars;
} leap_chain_summary;

/* A zeroed one has no variables. */
typedef struct {
    const leap_job *job;
    int n_variables;
    const leap_output **variables;
    int64_t n_scalars;          /* of a chain on this rank, one variable after another */
    leap_chain_summary *chains; /* NULL on a rank that takes no draws */
    double *values;             /* one for each scalar */
    bool has_new_draws;         /* this job has added some */
    leap_checkpoint_field fields[2];
} leap_summaries;

/* Whether the names have the variable, or a tuple of which it is a member. */
bool leap_summaries_include(leap_words names, const char *variable);

/* Refuses a name that the job does not write. Marks the summarised ones among the trace's
 * variables, which are the job's outputs. Allocates from the job's memory, and the job must outlive
 * them. */
leap_status leap_summaries_open(leap_summaries *summaries, leap_job *job, leap_words names,
                                bool takes_draws, leap_trace_variable *variables, leap_error *err);

/* Takes the next draw of one of the group's chains, numbered from 0 there. */
void leap_summaries_add(leap_summaries *summaries, int chain, const double *values);

/* Collective, and agreed. Replaces the trace's summaries: when it closes if is_last, or else now.
 */
leap_status leap_summaries_store(leap_summaries *summaries, leap_trace *trace, bool is_last,
                                 leap_error *err);

/* Their table in a checkpoint, if there are any variables. */
leap_checkpoint_table leap_summaries_describe(const leap_summaries *summaries);
/* Writes this rank's part of that table. */
void leap_summaries_save(leap_summaries *summaries, leap_columns *file);
/* Reads it, in a run whose next draw of each chain is number n_kept. */
void leap_summaries_restore(leap_summaries *summaries, leap_columns *file, int64_t n_kept);

#endif
