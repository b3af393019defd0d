/* What the sections of a report share. */
#ifndef LEAP_ANALYSIS_REPORT_REPORT_IMPL_H
#define LEAP_ANALYSIS_REPORT_REPORT_IMPL_H

#include "analysis/diagnostics/diagnosis.h"
#include "analysis/diagnostics/summary.h"
#include "analysis/report/html.h"
#include "analysis/report/report.h"

/* These bound the page's size, whatever the trace's. */
enum {
    LEAP_REPORT_CHOSEN = 100, /* rows that --show may give */
    LEAP_REPORT_WORST = 15,
    LEAP_REPORT_ROWS = 60, /* a trace with no more scalars has them all in its table */
    LEAP_REPORT_PLOTS = 12,
    LEAP_REPORT_MAX_PLOTS = 24, /* with those of --show */
    LEAP_REPORT_PAIRED = 5,
    LEAP_REPORT_LINES = 16,       /* of the tables of chains and of ranks */
    LEAP_REPORT_NAME_BYTES = 100, /* of a name or a label */
};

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
    leap_diagnosis diagnosis;
    int64_t n_all; /* the draws of all chains. If there are none, nothing below is set */

    /* The scalars that were checked, those of --show, and the log density. The last two may be
     * NULL. */
    leap_summary *checked, *chosen, *lp;
    bool is_nested;   /* the R-hat by which the run is judged */
    bool is_abridged; /* the table leaves some out */
    leap_shown shown[LEAP_REPORT_CHOSEN + LEAP_REPORT_ROWS + 1];
    int n_shown;

    double *energy, *diverging; /* [n_chains][n_draws], or NULL */
} leap_report;

/* gather.c. The caller clears the report, after a failure too. */
leap_status leap_report_gather(leap_report *report, const leap_report_options *options,
                               leap_error *err);
void leap_report_clear(leap_report *report);
/* The kind by which the run is judged. */
double leap_report_r_hat(const leap_report *report, const leap_summary_row *row);
/* Above 1 if the row's R-hat or ESS is past its threshold, and greater the further. */
double leap_report_doubt(const leap_report *report, const leap_summary_row *row);

/* report.c: the scalar's name, with the labels of its indices. */
void leap_report_name(const leap_report *report, const leap_summary_row *row);

/* The sections, each in the file of its name. That of the findings returns its headline, and that
 * of the plots false if memory ran out. */
const char *leap_report_findings(const leap_report *report);
void leap_report_summary_table(const leap_report *report);
void leap_report_chain_table(const leap_report *report);
bool leap_report_scalar_plots(const leap_report *report);
bool leap_report_energy_plot(const leap_report *report);
void leap_report_pairs(const leap_report *report);
bool leap_report_time(const leap_report *report);

#endif
