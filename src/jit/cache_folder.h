/* Where compiled programs are kept. They are code that this process will run, so a folder serves
 * only if nobody but this user and root can change what is in it. Local. */
#ifndef LEAP_JIT_CACHE_FOLDER_H
#define LEAP_JIT_CACHE_FOLDER_H

#include <limits.h>
#include <sys/stat.h>

#include "base/status.h"

/* Without links, and short enough for the cache's own names to follow. */
typedef struct {
    char path[PATH_MAX - 256];
} leap_cache_folder;

/* The folder that the environment names, which is created if it is missing. Fails unless it can be
 * trusted, and so can every folder and link on the way to it. It may be read-only. */
leap_status leap_cache_folder_open(leap_cache_folder *folder, leap_error *err);
/* Likewise this user's folder among the node's temporary files. */
leap_status leap_cache_folder_open_spare(leap_cache_folder *folder, leap_error *err);

leap_status leap_cache_folder_check_writable(const leap_cache_folder *folder, leap_error *err);

/* Fails if someone else could have written the file or folder, which lstat described. */
leap_status leap_cache_check_trust(const char *path, const struct stat *about, leap_error *err);

#endif
