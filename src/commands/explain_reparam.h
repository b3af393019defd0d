/* The part of `explain` that says what warm-up will reparameterise. It evaluates the density, so it
 * compiles the program and loads the data, in this process alone and without MPI. Local. */
#ifndef LEAP_COMMANDS_EXPLAIN_REPARAM_H
#define LEAP_COMMANDS_EXPLAIN_REPARAM_H

#include "jit/program.h"

/* data may be NULL, and is otherwise used up. Says so if the question must be left to the run. */
void leap_explain_reparam(const leap_program *program, leap_data *data,
                          const leap_build_options *build, FILE *stream);

#endif
