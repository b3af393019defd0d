/* What is wrong with a run, how badly, and what to do next: the one list from which a run takes its
 * closing warnings and a report its first section (docs/results.md). Local. */
#ifndef LEAP_ANALYSIS_DIAGNOSTICS_FINDINGS_H
#define LEAP_ANALYSIS_DIAGNOSTICS_FINDINGS_H

#include "analysis/diagnostics/diagnosis.h"

typedef enum {
    LEAP_SEVERITY_NONE,
    LEAP_SEVERITY_NOTE,
    LEAP_SEVERITY_WARNING,
    LEAP_SEVERITY_BAD,
} leap_severity;

enum { LEAP_FINDING_BYTES = 400, LEAP_MAX_FINDINGS = 28 };

/* The texts are our own, and begin in lower case. Backquotes enclose code, and @ stands for the
 * name of the row. */
typedef struct {
    leap_severity severity;
    bool is_remark; /* true of a run in which nothing went wrong, so no warning */
    char statement[LEAP_FINDING_BYTES], advice[LEAP_FINDING_BYTES];
    const leap_summary_row *row;
    leap_error quotation; /* a message that may hold a user's text, or else empty */
} leap_finding;

typedef struct {
    int count;
    leap_finding items[LEAP_MAX_FINDINGS];
} leap_findings;

/* The rows are those of the diagnosis's summary. */
void leap_findings_list(const leap_diagnosis *diagnosis, leap_findings *findings);

/* Some of those, for a command that judges nothing else. reason may be NULL. */
leap_finding leap_finding_of_lost_starts(int64_t n_lost, int64_t n_starts);
leap_finding leap_finding_of_lower_starts(int64_t n_lower, int64_t n_starts);
leap_finding leap_finding_of_rejections(int64_t n_rejected, int64_t n_draws, const char *reason);

/* As a line of plain text, unless its severity is none. */
void leap_finding_print(const leap_finding *finding, FILE *stream);

#endif
