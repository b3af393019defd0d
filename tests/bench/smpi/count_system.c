/* Stands before the C library, to count the running rank's memory and file operations. Each
 * function takes the library's name from a label, so that it need not repeat the library's
 * declaration. */
#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>

#include "tests/bench/smpi/counters.h"

_Thread_local leap_usage *leap_running __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void spare_children(void)
{
    unsetenv("LD_PRELOAD");
}

void *real_malloc(size_t n_bytes) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t n_bytes) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t n_bytes) __asm__("__libc_memalign");
void real_free(void *block) __asm__("__libc_free");
size_t size_of_block(void *block) __asm__("malloc_usable_size");

static void *tally(void *block, int64_t sign)
{
    leap_usage *usage = leap_running;
    if (usage) {
        usage->heap_bytes += sign * (int64_t)size_of_block(block);
        if (usage->heap_bytes > usage->peak_bytes)
            usage->peak_bytes = usage->heap_bytes;
    }
    return block;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are parts of a declaration */
#define REPLACE(type, name, parameters)            \
    type counted_##name parameters __asm__(#name); \
    type counted_##name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

REPLACE(void *, malloc, (size_t n_bytes))
{
    return tally(real_malloc(n_bytes), 1);
}

REPLACE(void *, calloc, (size_t count, size_t size))
{
    return tally(real_calloc(count, size), 1);
}

REPLACE(void *, realloc, (void *block, size_t n_bytes))
{
    return tally(real_realloc(tally(block, -1), n_bytes), 1);
}

REPLACE(void *, aligned_alloc, (size_t alignment, size_t n_bytes))
{
    return tally(real_memalign(alignment, n_bytes), 1);
}

REPLACE(int, posix_memalign, (void **out, size_t alignment, size_t n_bytes))
{
    *out = tally(real_memalign(alignment, n_bytes), 1);
    return *out ? 0 : ENOMEM;
}

REPLACE(void, free, (void *block))
{
    real_free(tally(block, -1));
}

static long count_operation(long n_bytes)
{
    if (leap_running) {
        leap_running->n_file_operations++;
        leap_running->file_bytes += n_bytes > 0 ? n_bytes : 0;
    }
    return n_bytes;
}

/* All of these take at most four arguments, in registers. */
typedef long file_call(long a, long b, long c, long d);

#define FILE_OPERATION(name, moves_bytes)                 \
    REPLACE(long, name, (long a, long b, long c, long d)) \
    {                                                     \
        static file_call *real;                           \
        if (!real)                                        \
            real = (file_call *)dlsym(RTLD_NEXT, #name);  \
        const long result = real(a, b, c, d);             \
        count_operation((moves_bytes) ? result : 0);      \
        return result;                                    \
    }

FILE_OPERATION(read, 1)
FILE_OPERATION(pread, 1)
FILE_OPERATION(pread64, 1)
FILE_OPERATION(pwrite, 1)
FILE_OPERATION(pwrite64, 1)
FILE_OPERATION(pwritev, 1)
FILE_OPERATION(open, 0)
FILE_OPERATION(open64, 0)
FILE_OPERATION(fopen, 0)
FILE_OPERATION(opendir, 0)
FILE_OPERATION(stat, 0)
FILE_OPERATION(stat64, 0)
FILE_OPERATION(lstat, 0)
FILE_OPERATION(lstat64, 0)
FILE_OPERATION(statfs, 0)
FILE_OPERATION(access, 0)
FILE_OPERATION(flock, 0)
FILE_OPERATION(fallocate, 0)
FILE_OPERATION(ftruncate, 0)
FILE_OPERATION(link, 0)
FILE_OPERATION(rename, 0)
FILE_OPERATION(unlink, 0)
FILE_OPERATION(mkdir, 0)
FILE_OPERATION(mkostemp, 0)

/* A thousand ranks would wait for one disk in turn. */
REPLACE(int, fsync, (int file))
{
    (void)file;
    return (int)count_operation(0);
}

REPLACE(int, fdatasync, (int file))
{
    return counted_fsync(file);
}
