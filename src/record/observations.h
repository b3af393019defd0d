/* Which data a fit's log likelihood is of, and whether two fits have the same. Local. */
#ifndef LEAP_RECORD_OBSERVATIONS_H
#define LEAP_RECORD_OBSERVATIONS_H

#include "compiler/provenance/provenance.h"
#include "job/fit_inputs.h"

/* In the arena of its fit. With no sources, nothing is known. */
typedef struct {
    const char *path;
    leap_digests sources, selectors; /* see leap_variate */
    leap_digests qualifiers;         /* see leap_origin */
    uint64_t order, form;
    bool is_uncertain; /* the sources include the observations, but may include other data too */
    leap_jacobian jacobian;
} leap_observations;

/* variable holds the log likelihood, in the fit's program or else in its file. */
leap_status leap_observations_find(const leap_fit_inputs *fit, const char *variable,
                                   leap_observations *out, leap_error *err);

/* Refuses a program whose log likelihood is of none of the data that the fit had. given holds the
 * digests of the program's own data. */
leap_status leap_observations_check_fitted(const leap_fit_inputs *fit, const leap_ast *program,
                                           leap_digests given, const char *variable,
                                           leap_error *err);

/* If they are not known to agree, why says what differs or is not known. */
leap_likeness leap_observations_compare(const leap_observations *a, const leap_observations *b,
                                        leap_error *why);

#endif
