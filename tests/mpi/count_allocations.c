/* Preloaded into a process, prints at its exit how often it allocated: in all, and from code
 * outside the system's libraries, which is leapshard's own and what it generated. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

void *system_malloc(size_t size) __asm__("__libc_malloc");
void *system_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *system_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *system_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

static atomic_long n_all, n_own;

static void count(const void *caller)
{
    n_all++;
    Dl_info place;
    if (dladdr(caller, &place) && strncmp(place.dli_fname, "/lib", 4) != 0 &&
        strncmp(place.dli_fname, "/usr/lib", 8) != 0)
        n_own++;
}

void *malloc(size_t size)
{
    count(__builtin_return_address(0));
    return system_malloc(size);
}

void *calloc(size_t n_items, size_t size)
{
    count(__builtin_return_address(0));
    return system_calloc(n_items, size);
}

void *realloc(void *memory, size_t size)
{
    count(__builtin_return_address(0));
    return system_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    count(__builtin_return_address(0));
    return system_memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    count(__builtin_return_address(0));
    *memory = system_memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "allocations: %ld own, %ld in all\n", (long)n_own, (long)n_all);
}
