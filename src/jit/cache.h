/* The cache of compiled programs: a folder of shared objects and cubins, each named by a hash of
 * all that it was made from. An entry appears whole and never changes, so any number of jobs, on
 * any number of nodes, can share the folder. Local. */
#ifndef LEAP_JIT_CACHE_H
#define LEAP_JIT_CACHE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

/* The end of a message about a cache that cannot be used. */
#define LEAP_CACHE_ADVICE "set LEAPSHARD_CACHE to another folder, which only you can write"

typedef struct {
    const char *key; /* with the build's identity, all that decides the entry */
    size_t key_bytes;
    const char *file; /* whose extension the entry takes */
    /* Makes that file in an empty folder. Called only if the cache has no entry. */
    leap_status (*make)(void *context, const char *folder, leap_error *err);
    void *context;
} leap_cache_recipe;

typedef struct {
    char path[PATH_MAX];
    char *bytes; /* what make wrote; the caller frees them */
    size_t n_bytes;
    bool was_cached;
} leap_cache_entry;

/* Finds the entry or makes it. Processes that ask at the same time wait for one of them. If the
 * cache is not trusted, or lacks the entry and is read-only, this warns and uses a spare folder on
 * this node. entry->bytes is NULL on failure. */
leap_status leap_cache_find(const leap_cache_recipe *recipe, leap_cache_entry *entry,
                            leap_error *err);
/* Whether the cache itself has the entry. Makes nothing, and says nothing. */
bool leap_cache_look(const leap_cache_recipe *recipe, leap_cache_entry *entry);

/* Fails unless new entries would go to the cache itself, whose path[PATH_MAX] it gives. */
leap_status leap_cache_check_fillable(char *path, leap_error *err);

/* For make: writes a file in its folder, and creates the subfolders in the file's name. */
leap_status leap_cache_write(const char *folder, const char *file, const void *bytes,
                             size_t n_bytes, leap_error *err);

/* For a node that cannot build an entry: adds to the message how to have it built elsewhere, with
 * this option of `leapshard compile`. */
void leap_cache_advise(const char *option, const char *value, leap_error *err);

#endif
