/* Named lists of texts, as a JSON object holds them. Private to io/. */
#ifndef LEAP_IO_VARIABLE_LISTS_H
#define LEAP_IO_VARIABLE_LISTS_H

#include <stdio.h>

#include "base/status.h"
#include "io/variable/label_set.h"

/* Start with {0}. */
typedef struct {
    leap_labels names;
    leap_labels *items; /* for each name */
} leap_lists;

/* json may be NULL. what names it in a message. */
leap_status leap_lists_parse(leap_lists *lists, const char *what, const char *json,
                             leap_error *err);
/* NULL if there is none of that name, or it is empty. */
const leap_labels *leap_lists_find(const leap_lists *lists, const char *name);
void leap_lists_clear(leap_lists *lists);

/* Prints a member of such an object, after a comma unless *count is 0, and counts it. */
void leap_lists_print(FILE *stream, int *count, const char *name, const leap_labels *list);

#endif
