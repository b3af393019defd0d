/* A draw's values as Stan's JSON data would give them. Local. */
#ifndef LEAP_MODEL_VALUES_JSON_H
#define LEAP_MODEL_VALUES_JSON_H

#include "jit/program.h"
#include "model/model.h"

/* Prints the members of an object, each as "name": value, with a tuple as {"1": ..., "2": ...}. The
 * first comes after `opening`, and the others after `separator`. No output may be sharded. */
void leap_values_print_members(FILE *stream, const leap_program *program,
                               const leap_model_info *info, const double *values,
                               const char *opening, const char *separator);

#endif
