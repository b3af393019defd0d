/* The text labels of the dimensions of a draw's variables, which are those of their axes
 * (base/axes.h). Local. */
#ifndef LEAP_JOB_AXIS_LABELS_H
#define LEAP_JOB_AXIS_LABELS_H

#include "jit/program.h"
#include "model/model.h"

typedef struct leap_axis_labels leap_axis_labels;

/* Copies the labels, so that the data need not outlive them. */
leap_status leap_axis_labels_create(const leap_program *program, const leap_model_info *info,
                                    const leap_data *data, leap_axis_labels **out, leap_error *err);
void leap_axis_labels_destroy(leap_axis_labels *labels);

/* For each axis of that output, its labels or NULL. */
const char *const *const *leap_axis_labels_of(const leap_axis_labels *labels, int output);
/* The same for one of leap_model_info.given. */
const char *const *const *leap_axis_labels_of_given(const leap_axis_labels *labels, int given);

/* What a trace keeps for other data to be read alike. It lasts as long as labels. */
leap_data_record leap_axis_labels_record(const leap_axis_labels *labels);
/* The axes of a program's text, as a record has them, with every label numbered from 1. The caller
 * frees the result, which is NULL if the program cannot be loaded. */
char *leap_axis_labels_find_axes(const char *name, const char *text);

#endif
