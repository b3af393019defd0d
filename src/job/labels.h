/* The text labels of the axes of a draw's variables. An axis that is declared with the size J has
 * the labels of the data's index whose upper bound is J. Local. */
#ifndef LEAP_JOB_LABELS_H
#define LEAP_JOB_LABELS_H

#include "engine/model.h"
#include "engine/program.h"

typedef struct leap_labels leap_labels;

/* Copies the labels, so that the data need not outlive them. */
leap_status leap_labels_create(const leap_program *program, const leap_model_info *info,
                               const leap_data *data, leap_labels **out, leap_error *err);
void leap_labels_destroy(leap_labels *labels);

/* For each axis of that output, its labels or NULL. */
const char *const *const *leap_labels_of(const leap_labels *labels, int output);
/* The same for one of leap_model_info.given. */
const char *const *const *leap_labels_of_given(const leap_labels *labels, int given);

/* All the data's labels, as leap_data_print_labels gives them. */
const char *leap_labels_text(const leap_labels *labels);

#endif
