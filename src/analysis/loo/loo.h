/* Leave-one-out cross-validation of one fit, with its observations divided among ranks. Collective
 * calls are agreed. */
#ifndef LEAP_ANALYSIS_LOO_LOO_H
#define LEAP_ANALYSIS_LOO_LOO_H

#include <stdio.h>

#include "analysis/loo/psis.h"
#include "io/trace/reader.h"
#include "mpi/comm.h"

/* The draws that are given to leap_psis_add at once, where memory allows. */
enum { LEAP_LOO_BATCH_DRAWS = 64, LEAP_LOO_N_WORST = 5 };

typedef struct {
    int64_t position; /* in the log likelihood, row-major */
    leap_psis_point point;
} leap_loo_row;

/* Starts with its first group of members. */
typedef struct {
    const char *name;          /* of the trace */
    const char *variable;      /* that holds the log likelihood */
    leap_psis_options options; /* an r_eff of 0 is to be measured */
    int64_t max_block;         /* the most rows that a rank works on at once */
    void (*report)(void *context, int64_t n_done, int64_t n_all); /* of progress; may be NULL */
    void *report_context;

    /* From the log likelihood. Each observation is among the rows of exactly one rank. */
    leap_shape shape;
    leap_loo_row *rows;
    int64_t n_rows, max_rows;

    /* From leap_loo_total, and the same on every rank. */
    double elpd, se, p_loo;
    double k_limit;
    int64_t n_high_k, n_very_high_k;      /* above k_limit, and above 1 */
    leap_loo_row worst[LEAP_LOO_N_WORST]; /* by descending k */
    /* This rank's part of the observations' elpd, the same part for every fit. */
    double *elpds;
    int64_t n_elpds;

    /* From leap_loo_compare. */
    double elpd_diff, se_diff, weight;
} leap_loo_fit;

/* Local. */
void leap_loo_clear(leap_loo_fit *fit);
/* Local. What each observation of a block takes, with its part of a batch. */
int64_t leap_loo_point_bytes(const leap_loo_fit *fit);
void leap_loo_report(const leap_loo_fit *fit, int64_t n_done, int64_t n_all);
/* Local. Adds one of this rank's observations, in any order. False if memory is exhausted. */
bool leap_loo_add_row(leap_loo_fit *fit, int64_t position, leap_psis_point point);

/* Collective. Sets options.r_eff as ArviZ does: the mean, over the scalars of the posterior group,
 * of the effective sample size for the mean, as a part of the draws. It is 1 for one chain. */
leap_status leap_loo_measure_efficiency(leap_comm *comm, leap_trace_reader *reader,
                                        leap_loo_fit *fit, leap_error *err);

/* Collective. Sets the shape and the rows from a log likelihood that the trace holds. */
leap_status leap_loo_read(leap_comm *comm, leap_trace_reader *reader, const leap_trace_entry *entry,
                          leap_loo_fit *fit, leap_error *err);

/* Collective. Sums the rows, in an order that no layout changes, and releases them. A line of CSV
 * for each goes to pointwise, unless that is NULL. Refuses a log likelihood that was not finite. */
leap_status leap_loo_total(leap_comm *comm, leap_loo_fit *fit, FILE *pointwise, leap_error *err);
#define LEAP_LOO_POINTWISE_HEADER "fit,name,elpd_loo,p_loo,pareto_k\n"

#endif
