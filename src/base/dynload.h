/* Shared libraries that are opened at run time, so that one binary serves nodes with and without
 * them: CUDA's, OpenBLAS and SUNDIALS. They are never closed: their threads outlive the calls that
 * start them. Local. */
#ifndef LEAP_BASE_DYNLOAD_H
#define LEAP_BASE_DYNLOAD_H

#include <stddef.h>

#include "base/status.h"

/* Opens the first on the loader's path, in $CUDA_HOME or in the toolkit of the build. Returns a
 * handle, or NULL with the loader's own words in err. */
void *leap_library_find(const char *file, leap_error *err);

/* A function's symbol, and where its pointer belongs in a table. */
typedef struct {
    const char *symbol;
    size_t offset;
} leap_library_entry;

/* For lists of functions. A header's macro that adds a version to a name applies to the member, to
 * its type and to the symbol alike. */
#define LEAP_LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LEAP_LIBRARY_QUOTE(name) #name
#define LEAP_LIBRARY_ENTRY(table, name) {LEAP_LIBRARY_QUOTE(name), offsetof(table, name)},

/* Fills the table. Returns NULL, or the first symbol that the library lacks. */
const char *leap_library_bind(void *library, const leap_library_entry *entries, size_t n_entries,
                              void *table);

#endif
