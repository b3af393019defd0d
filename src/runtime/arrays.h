/* The services that fill generated code's arrays, in the layout that it asks for: from the data
 * files, or from the rows of other shards. kernels/model/abi.h describes them. */
#ifndef LEAP_RUNTIME_ARRAYS_H
#define LEAP_RUNTIME_ARRAYS_H

#include "kernels/model/abi.h"

/* Local. Also takes the digest of what it reads. */
void *leap_arrays_read(leap_context *context, const char *name, const leap_array *array);
/* Collective over the workspace's group. */
void *leap_arrays_fetch(leap_context *context, const leap_array *halo, int64_t first, void *block);

#endif
