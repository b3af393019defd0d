/* The start of a sampling run: everything that can fail before the output is touched. */
#ifndef LEAP_SAMPLE_START_H
#define LEAP_SAMPLE_START_H

#include "sample/loop.h"

/* Collective, and agreed. Plans the trace, gives the engine new or restored chains, and takes their
 * first steps. The caller destroys the run's search and control, after a failure too. */
leap_status leap_sample_start(leap_sampling_run *s, leap_error *err);

#endif
