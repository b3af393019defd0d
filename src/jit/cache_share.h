/* Spares the cache's file system a search from every rank of a job. */
#ifndef LEAP_JIT_CACHE_SHARE_H
#define LEAP_JIT_CACHE_SHARE_H

#include <stdint.h>

#include "jit/cache.h"
#include "mpi/comm.h"

/* Fills a zeroed entry, which may be left without bytes. */
typedef leap_status leap_cache_finder(void *context, leap_cache_entry *entry, leap_error *err);

/* Collective. The ranks that give the same digest want the same entry. The first of them calls
 * find, and sends the others its status and the entry, without its path. The caller frees
 * entry->bytes, after a failure too. */
leap_status leap_cache_share(leap_comm *ranks, uint64_t digest, leap_cache_finder *find,
                             void *context, leap_cache_entry *entry, leap_error *err);

#endif
