/* The text labels of the dimensions of a draw's variables, which are those of their axes
 * (base/axes.h). Local. */
#ifndef LEAP_JOB_AXIS_LABELS_H
#define LEAP_JOB_AXIS_LABELS_H

#include "base/arena.h"
#include "jit/program.h"
#include "model/model.h"

/* For each axis of one variable, its labels or NULL. */
typedef struct {
    const char *const **by_axis;
} leap_variable_labels;

typedef struct {
    leap_arena *arena;                           /* holds the rest */
    leap_variable_labels *of_outputs, *of_given; /* in the order of leap_model_info's lists */
    leap_data_record record; /* what a trace keeps for other data to be read alike */
} leap_axis_labels;

/* Copies the labels, so that the data need not outlive them. The caller destroys their arena, after
 * a failure too. */
leap_status leap_axis_labels_copy(leap_axis_labels *labels, const leap_program *program,
                                  const leap_model_info *info, const leap_data *data,
                                  leap_error *err);

/* The axes of a program's text, as a record has them, with every label numbered from 1. The result
 * is in the arena, or NULL if the program cannot be loaded. */
const char *leap_axis_labels_find_axes(leap_arena *arena, const char *name, const char *text);

#endif
