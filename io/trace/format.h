/* The names and numbers that a trace's writer and reader share. docs/formats.md specifies them. */
#ifndef LEAP_IO_TRACE_FORMAT_H
#define LEAP_IO_TRACE_FORMAT_H

#include <stdint.h>
#include <string.h>

enum { LEAP_TRACE_VERSION = 2 };

/* The axes before a variable's own: chain and draw. */
enum { LEAP_TRACE_LEADING_AXES = 2 };

/* A variable with as many values in one draw is stored draw by draw. */
enum { LEAP_TRACE_LONG_VALUES = 65536 };

typedef enum {
    LEAP_TRACE_POSTERIOR,
    LEAP_TRACE_LOG_LIKELIHOOD,
    LEAP_TRACE_SAMPLE_STATS,
    LEAP_TRACE_SUMMARIES, /* which has statistics in place of draws */
    LEAP_TRACE_N_GROUPS,
} leap_trace_group;

static inline const char *leap_trace_group_name(leap_trace_group group)
{
    static const char *const names[] = {"posterior", "log_likelihood", "sample_stats", "summaries"};
    return names[group];
}

/* The group of a program's variable. */
static inline leap_trace_group leap_trace_group_of(const char *name)
{
    return strcmp(name, "log_lik") == 0 ? LEAP_TRACE_LOG_LIKELIHOOD : LEAP_TRACE_POSTERIOR;
}

/* What a summary has of each chain. The drift is its second half's mean less its first half's. */
typedef enum {
    LEAP_STATISTIC_DRAWS,
    LEAP_STATISTIC_MEAN,
    LEAP_STATISTIC_SD,
    LEAP_STATISTIC_MCSE,
    LEAP_STATISTIC_DRIFT,
    LEAP_N_STATISTICS,
} leap_trace_statistic;

#define LEAP_TRACE_VERSION_NAME "format_version"
#define LEAP_TRACE_COMMITTED_NAME "committed_draws"
#define LEAP_TRACE_FINISHED_NAME "is_finished"
#define LEAP_TRACE_OPEN_NAME "is_open"
#define LEAP_TRACE_PARAMETER_NAME "is_parameter"
#define LEAP_TRACE_CHECKSUMS_NAME "checksums"
#define LEAP_TRACE_SPARE_NAME "spare"
/* Has the lists of a figure for each rank, if the job was too large for root attributes. */
#define LEAP_TRACE_RANKS_GROUP "ranks"

/* The parts of a job's time. Each is such a list, of microseconds. */
typedef enum {
    LEAP_TIME_SETUP,
    LEAP_TIME_KERNEL,
    LEAP_TIME_SAMPLER,
    LEAP_TIME_REDUCE,
    LEAP_TIME_VALUES,
    LEAP_TIME_OUTPUT,
    LEAP_TIME_WAITING,
    LEAP_N_TIMES,
} leap_time_part;

static inline const char *leap_time_name(leap_time_part part)
{
    static const char *const names[] = {"setup_us",  "kernel_us", "sampler_us", "reduce_us",
                                        "values_us", "output_us", "waiting_us"};
    return names[part];
}

/* Ends the name of a variable that would otherwise be a dimension's. No Stan name ends so. */
#define LEAP_TRACE_CLASH_SUFFIX "__"

/* Stands for NaN in an int variable. */
#define LEAP_TRACE_MISSING_INT INT64_MIN

#endif
