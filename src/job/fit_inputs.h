/* What a trace records of the inputs of its fit: the program, digests of the data, and the values
 * that the program reduced from their rows (compiler/provenance/reductions.h). Local. */
#ifndef LEAP_JOB_FIT_INPUTS_H
#define LEAP_JOB_FIT_INPUTS_H

#include "base/arena.h"
#include "io/digests.h"
#include "io/trace/reader.h"
#include "lang/ast.h"

/* Attributes of a trace. */
#define LEAP_FIT_DIGESTS "data_digests"
#define LEAP_FIT_REAL_DIGESTS "int_digests_as_reals"
#define LEAP_FIT_INCLUDED_BYTES "included_bytes"
#define LEAP_FIT_REDUCTIONS "reductions"

/* Starts zeroed. A trace that another tool wrote has no program, digests or reductions. */
typedef struct {
    leap_arena *arena; /* holds the rest */
    const char *path;
    const leap_ast *ast; /* NULL if it is not known */
    leap_digests digests;
    const char *reductions; /* as the trace stores them */
} leap_fit_inputs;

/* The caller frees it, after a failure too. */
leap_status leap_fit_inputs_read(leap_fit_inputs *inputs, const leap_trace_reader *reader,
                                 leap_error *err);
void leap_fit_inputs_free(leap_fit_inputs *inputs);

#endif
