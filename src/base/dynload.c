#include "base/dynload.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *leap_dynload_open(const char *file, leap_error *err)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        leap_error_set(err, "%s", dlerror());
    return library;
}

void *leap_dynload_open_cuda(const char *file, leap_error *err)
{
    void *library = leap_dynload_open(file, err);
    const char *const places[][2] = {
        {getenv("CUDA_HOME"), "/lib64"}, {getenv("CUDA_HOME"), "/lib"}, {LEAP_CUDA_LIBRARIES, ""}};
    for (size_t i = 0; !library && i < LEAP_COUNT(places); i++) {
        if (!places[i][0] || !*places[i][0])
            continue;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s/%s", places[i][0], places[i][1], file);
        if (access(path, F_OK) == 0)
            return leap_dynload_open(path, err);
    }
    return library;
}

const char *leap_dynload_bind(void *library, const leap_dynload_entry *entries, size_t n_entries,
                              void *table)
{
    for (size_t i = 0; i < n_entries; i++) {
        void *function = dlsym(library, entries[i].symbol);
        if (!function)
            return entries[i].symbol;
        memcpy((char *)table + entries[i].offset, (const void *)&function, sizeof function);
    }
    return NULL;
}
