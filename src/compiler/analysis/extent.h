/* Compares sizes that only the data decide, for the choices that are a matter of speed.
 *
 * Compiled code serves data of any size, so a pass cannot read a size. It may only ask whether one
 * exceeds another. The trial compilation answers from the data, and records each yes in the plan,
 * from which the real compilation answers. So the cache key holds just the comparisons that shaped
 * the code, and all data that agree on those share one build. Either answer gives correct code. */
#ifndef LEAP_COMPILER_ANALYSIS_EXTENT_H
#define LEAP_COMPILER_ANALYSIS_EXTENT_H

#include "compiler/ir/ir.h"

/* A size, roughly: short constants that are added to it or multiply it are left out. */
typedef struct {
    /* In the data's names, as "S * T". It is empty for a short constant, and NULL if the size
     * depends on the elements of an array, as a count of selected rows does. */
    const char *formula;
    double value; /* in the trial compilation only */
} leap_extent;

/* Whether the size is a constant small enough to count columns rather than rows. */
bool leap_is_short(const leap_node *size);
bool leap_extent_is_short(leap_extent extent);

/* These take the IR as it is before any array is confined to a shard's block. */
leap_extent leap_extent_of_size(const leap_ir *ir, leap_node *size);
leap_extent leap_extent_times(const leap_ir *ir, leap_extent a, leap_extent b);
/* That of the number of the array's elements. */
leap_extent leap_extent_of_array(const leap_ir *ir, const leap_node *array);
/* That of the greatest array of data that the region reads. */
leap_extent leap_extent_of_data(const leap_ir *ir, leap_node *region);

/* Whether a > factor * b. Any other extent exceeds a short constant, whatever the factor. Otherwise
 * an extent with no formula neither exceeds nor is exceeded. */
bool leap_extent_exceeds(const leap_ir *ir, leap_extent a, int factor, leap_extent b);
/* The same for two sizes, but a known size is compared with the value of a short constant. */
bool leap_size_exceeds(const leap_ir *ir, leap_node *a, int factor, leap_node *b);

#endif
