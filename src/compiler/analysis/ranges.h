/* The values that a node can take, as far as constants, the declared bounds of the data and some
 * assumptions tell. With assumptions, an analysis can argue case by case. */
#ifndef LEAP_COMPILER_ANALYSIS_RANGES_H
#define LEAP_COMPILER_ANALYSIS_RANGES_H

#include "compiler/ir/ir.h"

/* The numbers from low to high, both included, and perhaps NaN. False is 0 and true is 1. */
typedef struct {
    double low, high;
    bool has_nan;
} leap_range;

/* A list of assumptions, each that a node's value lies in a range. NULL assumes nothing. */
typedef struct leap_case {
    const leap_node *node;
    leap_range range;
    const struct leap_case *rest;
} leap_case;

leap_range leap_range_of(const leap_node *value, const leap_case *assumed);

enum { LEAP_MAX_SUBCASES = 4 };

/* Divides a case by one of the tests that leave the condition undecided. The subcases together are
 * the whole case. Returns how many there are, which is 0 if the condition is decided. */
int leap_split_case(const leap_node *condition, const leap_case *assumed,
                    leap_case subcases[LEAP_MAX_SUBCASES]);

#endif
