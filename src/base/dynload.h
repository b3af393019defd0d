/* Shared libraries that are opened at run time, so that one binary serves nodes with and without
 * them: the CUDA driver, NVRTC, NCCL and SUNDIALS. They are never closed: their threads outlive the
 * calls that start them. Local. */
#ifndef LEAP_BASE_DYNLOAD_H
#define LEAP_BASE_DYNLOAD_H

#include <stddef.h>

#include "base/status.h"

/* Opens a path, or a bare name on the loader's path. Returns a handle, or NULL with the loader's
 * own words in err. */
void *leap_dynload_open(const char *file, leap_error *err);
/* The same for a library of the CUDA toolkit. If the loader cannot open it, this takes the one in
 * $CUDA_HOME, or else the one in the toolkit of the build. */
void *leap_dynload_open_cuda(const char *file, leap_error *err);

/* A function's symbol, and where its pointer belongs in a table. */
typedef struct {
    const char *symbol;
    size_t offset;
} leap_dynload_entry;

/* For lists of functions. A header's macro that adds a version to a name applies to the member, to
 * its type and to the symbol alike. */
#define LEAP_DYNLOAD_MEMBER(name) __typeof__(name) *(name);
#define LEAP_DYNLOAD_QUOTE(name) #name
#define LEAP_DYNLOAD_ENTRY(table, name) {LEAP_DYNLOAD_QUOTE(name), offsetof(table, name)},

/* Fills the table. Returns NULL, or the first symbol that the library lacks. */
const char *leap_dynload_bind(void *library, const leap_dynload_entry *entries, size_t n_entries,
                              void *table);

#endif
