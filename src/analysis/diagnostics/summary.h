/* The statistics of a trace's committed draws, one row for each scalar. Local, unless the options
 * name ranks. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_SUMMARY_H
#define LEAP_ANALYSIS_DIAGNOSTICS_SUMMARY_H

#include <stdint.h>
#include <stdio.h>

#include "analysis/diagnostics/statistics.h"
#include "base/status.h"
#include "io/data_options.h"
#include "io/trace/reader.h"

/* The thresholds of Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021). */
#define LEAP_MAX_R_HAT 1.01
#define LEAP_MIN_ESS 400.0

typedef struct {
    /* 0 for every scalar. Otherwise it bounds the work: parameters are served first, variables
     * share the rows evenly, each giving its first elements, and log_lik is left out unless it is
     * named. A row of 4,000 draws takes under a millisecond. */
    int64_t max_rows;
    int64_t thin;          /* above 1, only every thin-th draw counts */
    leap_words keep, drop; /* as analysis/diagnostics/selection.h reads them */
    int n_threads;         /* 0 for one thread and little memory, as within a run */
    bool needs_draws;      /* leaves out the variables that were only summarised */
    /* NULL, or ranks that divide the chains, each of which has a reader. The call is then
     * collective and agreed, and the statistics hold on the first. */
    leap_comm *comm;
    /* With several parts, and neither keep nor drop: only this part of each variable's rows. */
    int n_parts, part;
} leap_summary_options;

typedef struct {
    char *name;       /* 1-based, as in theta[1,2] */
    int variable;     /* among the trace's entries */
    int64_t position; /* within the variable, row-major */
    leap_statistics statistics;
} leap_summary_row;

typedef struct {
    int64_t n_chains, n_draws; /* n_draws is each chain's */
    int64_t n_unsummarised;    /* the last draws, which the summarised variables do not cover */
    int64_t n_superchains;     /* or 0 */
    int64_t n_scalars;         /* the rows that there would be if max_rows were large enough */
    int64_t n_rows;
    leap_summary_row *rows;
    /* Among the rows that have that statistic; NULL if none has. */
    const leap_summary_row *worst_r_hat, *worst_r_hat_nested, *least_ess_bulk, *least_ess_tail;
} leap_summary;

typedef enum { LEAP_SUMMARY_TABLE, LEAP_SUMMARY_CSV, LEAP_SUMMARY_JSON } leap_summary_format;

/* The trace may be live. One with no committed draws is bad input. *out is NULL on failure. */
leap_status leap_summary_create(const char *path, const leap_summary_options *options,
                                leap_summary **out, leap_error *err);
/* The same for an open trace, which is not thinned further. */
leap_status leap_summary_read(leap_trace_reader *reader, const leap_summary_options *options,
                              leap_summary **out, leap_error *err);
void leap_summary_destroy(leap_summary *summary);

/* The greatest R-hat of the kind by which to judge the run. row is NULL if there is none. */
typedef struct {
    const leap_summary_row *row;
    double r_hat;
    bool is_nested;
} leap_disagreement;

leap_disagreement leap_summary_judge(const leap_summary *summary);

/* Prints every row, a page at a time, in memory that does not grow with their number. The stream
 * remembers any error. */
leap_status leap_summary_write(const char *path, const leap_summary_options *options,
                               leap_summary_format format, FILE *stream, leap_error *err);

#endif
