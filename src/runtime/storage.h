/* A workspace's memory: arrays that last until they are released, a stack of scratch, and the tape.
 * A call that returns NULL has recorded the failure in the workspace. Local. */
#ifndef LEAP_RUNTIME_STORAGE_H
#define LEAP_RUNTIME_STORAGE_H

#include "runtime/workspace.h"

/* More words than any machine has, and few enough that their bytes can be counted. */
#define LEAP_MAX_ARRAY_WORDS (INT64_C(1) << 48)

/* The services of leap_runtime with these names. */
void *leap_storage_allocate(leap_context *context, int64_t count);
void leap_storage_release(leap_context *context, void *memory);
void *leap_storage_more_scratch(leap_context *context, int64_t count);
char *leap_storage_more_tape(leap_context *context, const char *top, size_t n_more);

/* Adds an owner to an array, which is freed when the last one releases it. */
void *leap_storage_keep(leap_workspace *w, void *array);
size_t leap_storage_count_owners(const leap_workspace *w, const void *array);
/* Zeroes part of an array, giving its whole pages back until they are next written. */
void leap_storage_clear(char *memory, size_t n_bytes);
/* Records that there was no memory for count more words, and returns NULL. */
void *leap_storage_fail(leap_workspace *w, int64_t count);
void leap_storage_free_scratch(leap_workspace *w);
void leap_storage_free(leap_workspace *w);

/* Zeroed memory at LEAP_ALIGNMENT, for free; NULL if there is none. */
void *leap_aligned_zeros(size_t count, size_t size);

#endif
