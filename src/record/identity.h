/* What makes a run the same run: its sampler's settings, program and data, as attributes of its
 * trace. The layout and the device are no part of it. Local, on rank 0. */
#ifndef LEAP_RECORD_IDENTITY_H
#define LEAP_RECORD_IDENTITY_H

#include "io/trace/reader.h"
#include "io/trace/trace.h"
#include "job/job.h"

enum { LEAP_IDENTITY_SIZE = 40 };

/* Starts zeroed. */
typedef struct {
    leap_attribute attributes[LEAP_IDENTITY_SIZE];
    struct {
        const char *option;  /* the option that sets the attribute, or NULL */
        const char *subject; /* else how a message names it. With neither, it is not compared */
        bool is_by_name;     /* it has a line for each variable, whose name comes first */
        char *text;
    } about[LEAP_IDENTITY_SIZE];
    int count;
    bool lacks_memory;
} leap_identity;

/* A driver adds what it knows before the job is set up. option is the one that gives the value. */
void leap_identity_add_integer(leap_identity *identity, const char *name, const char *option,
                               int64_t value);
void leap_identity_add_text(leap_identity *identity, const char *name, const char *option,
                            const char *format, ...) LEAP_PRINTF(4, 5);
/* A value of 0 is written as zero_word. */
void leap_identity_add_real(leap_identity *identity, const char *name, const char *option,
                            double value, const char *zero_word);
/* The seed comes after those, and may be LEAP_AUTO. Then comes the job, with its own seed and
 * the names of --summarise. */
leap_status leap_identity_add_seed(leap_identity *identity, int64_t seed, leap_error *err);
leap_status leap_identity_add_job(leap_identity *identity, const leap_job *job,
                                  leap_words summarised, leap_error *err);
void leap_identity_clear(leap_identity *identity);

/* Fails if the trace at path has another identity, and names the first difference. */
leap_status leap_identity_check(const leap_identity *identity, const leap_trace_reader *trace,
                                const char *path, leap_error *err);

#endif
