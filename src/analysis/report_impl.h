/* What the sections of a report share. */
#ifndef LEAP_ANALYSIS_REPORT_IMPL_H
#define LEAP_ANALYSIS_REPORT_IMPL_H

#include "analysis/html.h"
#include "analysis/report.h"
#include "analysis/summary.h"

/* These bound the page's size, whatever the trace's. */
enum {
    LEAP_REPORT_CHOSEN = 100, /* rows that --show may give */
    LEAP_REPORT_WORST = 15,
    LEAP_REPORT_ROWS = 60, /* a trace with no more scalars has them all in its table */
    LEAP_REPORT_PLOTS = 12,
    LEAP_REPORT_MOST_PLOTS = 24, /* with those of --show */
    LEAP_REPORT_PAIRED = 5,
    LEAP_REPORT_LINES = 16,       /* of the tables of chains and of ranks */
    LEAP_REPORT_NAME_BYTES = 100, /* of a name or a label */
};

/* Betancourt (2016), arXiv:1604.00695. */
#define LEAP_LEAST_BFMI 0.3

typedef struct {
    int64_t n_divergent, n_at_max_depth;
    double step_size, acceptance, n_steps, bfmi; /* NaN where the trace has none */
    bool is_stuck;
} leap_chain_facts;

typedef enum { LEAP_SHOWN_CHOSEN, LEAP_SHOWN_WORST, LEAP_SHOWN_OTHER } leap_shown_reason;

typedef struct {
    const leap_summary_row *row;
    leap_shown_reason reason;
    double *draws; /* [n_chains][n_draws], if it is plotted */
} leap_shown;

typedef struct {
    FILE *stream;
    leap_trace_reader *reader;
    const leap_trace_contents *contents;
    char *algorithm;  /* or NULL */
    int64_t n_warmup; /* 0 if the trace does not say */
    int64_t n_moved;  /* the chains that warm-up found stranded */
    int64_t n_all;    /* the draws of all chains. If there are none, nothing below is set */

    /* The scalars that were checked, those of --show, and the log density. The last two may be
     * NULL. */
    leap_summary *checked, *chosen, *lp;
    bool is_nested;   /* the R-hat by which the run is judged */
    bool is_abridged; /* the table leaves some out */
    leap_shown shown[LEAP_REPORT_CHOSEN + LEAP_REPORT_ROWS + 1];
    int n_shown;

    double *energy, *diverging; /* [n_chains][n_draws], or NULL */
    leap_chain_facts *chains;   /* [n_chains] */
    leap_chain_facts total;     /* only the counts */
    double log_ratio_sd;        /* of the posterior to its approximation, or NaN */
} leap_report;

/* report_gather.c. The caller clears the report, after a failure too. */
leap_status leap_report_gather(leap_report *report, const leap_report_options *options,
                               leap_error *err);
void leap_report_clear(leap_report *report);
bool leap_report_is_from(const leap_report *report, const char *algorithm);
/* The kind by which the run is judged. */
double leap_report_r_hat(const leap_report *report, const leap_summary_row *row);
/* Above 1 if the row's R-hat or ESS is past its threshold, and greater the further. */
double leap_report_doubt(const leap_report *report, const leap_summary_row *row);

/* report.c: the scalar's name, with the labels of its indices. */
void leap_report_name(const leap_report *report, const leap_summary_row *row);

/* The sections, each in the file of its name. The verdict returns its headline, and the plots false
 * if memory ran out. */
const char *leap_report_verdict(const leap_report *report);
void leap_report_summary_table(const leap_report *report);
void leap_report_chain_table(const leap_report *report);
bool leap_report_scalar_plots(const leap_report *report);
bool leap_report_energy_plot(const leap_report *report);
void leap_report_pairs(const leap_report *report);
bool leap_report_time(const leap_report *report);

#endif
