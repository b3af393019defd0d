/* Recognises a function of one parameter from a few of its values, as a term of a prior's factor
 * (kernels/sampler/transform/words.h). Local. */
#ifndef LEAP_REPARAM_TERMS_H
#define LEAP_REPARAM_TERMS_H

#include <stdbool.h>

#include "kernels/sampler/transform/words.h"

enum { LEAP_TERM_POINTS = 5 };
/* Where the values are taken. The first is also where the other parameters then are. */
extern const double leap_term_points[LEAP_TERM_POINTS];

/* The nearest term, up to a constant factor. False if that is itself a constant. */
bool leap_term_fit(int64_t parameter, const double *values, leap_transform_term *term);

#endif
