/* Makes a sliced program read the reductions of the data that a fit stored, such as a mean,
 * instead of computing them from new rows (compiler/provenance/reductions.h). Local. */
#ifndef LEAP_JIT_REDUCTIONS_H
#define LEAP_JIT_REDUCTIONS_H

#include "compiler/provenance/reductions.h"
#include "jit/program.h"

/* fit is the fit's program, or NULL to assume that it was this one. stored is the text that its
 * trace holds. Both must outlive the program. */
leap_status leap_program_take_reductions(leap_program *program, const leap_ast *fit,
                                         const char *stored, leap_error *err);
/* Adds the values that were taken to the data, where the program reads them. */
leap_status leap_program_add_reductions(const leap_program *program, leap_data *data,
                                        leap_error *err);
/* Which reductions were taken, and which are computed again. */
const leap_reduction_plan *leap_program_reductions(const leap_program *program);

#endif
