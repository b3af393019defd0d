/* Finds the name that a misspelt one was probably meant to be. */
#ifndef LEAP_BASE_SPELLING_H
#define LEAP_BASE_SPELLING_H

#include <stddef.h>

/* Start with {.typed = name}, offer every candidate, then read nearest. */
typedef struct {
    const char *typed;
    const char *nearest; /* NULL while no candidate is close enough to suggest */
    size_t distance;
} leap_spelling;

void leap_spelling_offer(leap_spelling *spelling, const char *candidate);

#endif
