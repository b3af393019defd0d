/* A named value that describes a whole trace, checkpoint or dataset. */
#ifndef LEAP_IO_ATTRIBUTE_H
#define LEAP_IO_ATTRIBUTE_H

#include <stdint.h>

/* Its value is the first that is not NULL of text, list[n_list] and reals[n_list], or else integer.
 * With an n_list of 0, reals is one number. */
typedef struct {
    const char *name;
    const char *text;
    const int64_t *list;
    int64_t n_list;
    int64_t integer;
    const double *reals;
} leap_attribute;

#endif
