/* The group observed_data of a file that ArviZ has saved. Local. */
#ifndef LEAP_IO_TRACE_OBSERVED_H
#define LEAP_IO_TRACE_OBSERVED_H

#include "base/arena.h"
#include "io/digests.h"

/* Of each array of numbers there, or of the one that has the name `wanted`. What cannot be read is
 * left out. Call inside leap_arena_run. */
leap_digests leap_observed_digest(leap_arena *arena, const char *path, const char *wanted);

#endif
