#include "base/allocations.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif
#ifdef LEAP_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

/* Two cache lines, which are fetched together. */
static const size_t alignment = 128;
/* Less is not worth the system call, and the page faults when it is used again. */
static const size_t least_discarded = 1 << 18;

void *leap_allocations_add(leap_allocations *list, size_t count, size_t size)
{
    const bool is_too_large = size > 0 && count > SIZE_MAX / 2 / size;
    void **block = is_too_large ? NULL : calloc(1, count * size + 2 * alignment);
    if (!block) {
        list->has_failed = true;
        return NULL;
    }
    *block = list->newest;
    list->newest = block;
    char *start = (char *)block + alignment - (uintptr_t)block % alignment;
#ifdef LEAP_SANITIZE /* so that it sees an overrun into the padding */
    ASAN_POISON_MEMORY_REGION(start + count * size, alignment);
#endif
    return start;
}

void leap_allocations_free(leap_allocations *list)
{
    while (list->newest) {
        void **block = list->newest;
        list->newest = *block;
        free(block);
    }
}

static void advise(void *start, size_t n_bytes, int advice)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t n_before = (page - (uintptr_t)start % page) % page;
    if (n_bytes > n_before)
        madvise((char *)start + n_before, (n_bytes - n_before) / page * page, advice);
}

void leap_allocations_prefer_huge(void *start, size_t n_bytes)
{
    advise(start, n_bytes, MADV_HUGEPAGE);
}

bool leap_allocations_discard(void *start, size_t n_bytes)
{
    if (n_bytes < least_discarded)
        return false;
    advise(start, n_bytes, MADV_DONTNEED);
    return true;
}

void leap_allocations_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
