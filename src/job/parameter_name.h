/* Names an unconstrained parameter, for a message, by the program's value that it moves. */
#ifndef LEAP_JOB_PARAMETER_NAME_H
#define LEAP_JOB_PARAMETER_NAME_H

#include "base/shape.h"
#include "job/job.h"

typedef struct {
    char text[512 + sizeof(leap_shape_text)]; /* a name with its members, and a subscript */
} leap_parameter_name;

/* Collective over a group that has chains. Such as "theta[2,1]" or, for a parameter that draws
 * leave out, "unconstrained parameter 7". index counts from 0, in the program's order. */
leap_parameter_name leap_parameter_name_find(const leap_job *job, int64_t index);

#endif
