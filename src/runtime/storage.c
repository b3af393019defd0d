#include "runtime/storage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/allocations.h"
#include "base/minmax.h"

enum { FIRST_CHUNK_WORDS = 4096, FIRST_TAPE_BYTES = 1 << 15 };
enum { PAGE_BYTES = 1 << 12, HUGE_PAGE_BYTES = 1 << 21 };

struct leap_scratch_chunk {
    leap_scratch_chunk *next;
    int64_t start, end;
    double *words;
};

static void *aligned_bytes(size_t n_bytes)
{
    bool is_huge = n_bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : LEAP_ALIGNMENT, n_bytes ? n_bytes : 1))
        return NULL;
    if (is_huge)
        leap_allocations_prefer_huge(memory, n_bytes);
    return memory;
}

void *leap_aligned_zeros(size_t count, size_t size)
{
    size_t n_bytes = 0;
    void *memory = __builtin_mul_overflow(count, size, &n_bytes) ? NULL : aligned_bytes(n_bytes);
    return memory ? memset(memory, 0, n_bytes) : NULL;
}

void *leap_storage_fail(leap_workspace *w, int64_t count)
{
    w->status = LEAP_FAIL(&w->err, LEAP_FAILED, "out of memory: the program needs %.3g more bytes",
                          (double)count * sizeof(double));
    return NULL;
}

static void *new_words(leap_workspace *w, int64_t count)
{
    void *words =
        count < LEAP_MAX_ARRAY_WORDS ? aligned_bytes((size_t)count * sizeof(double)) : NULL;
    return words ? words : leap_storage_fail(w, count);
}

void *leap_storage_keep(leap_workspace *w, void *array)
{
    void **arrays = reallocarray(w->arrays, w->n_arrays + 1, sizeof(void *));
    if (!arrays)
        return leap_storage_fail(w, 1);
    w->arrays = arrays;
    return w->arrays[w->n_arrays++] = array;
}

/* A page lies near the core that touches it first. Rows are the outermost axis of an array, so each
 * thread will read one stretch of it. */
static void place_pages(char *memory, size_t n_bytes, int n_threads)
{
#pragma omp parallel for num_threads(n_threads) schedule(static)
    for (size_t at = 0; at < n_bytes; at += PAGE_BYTES)
        memory[at] = 0;
}

void *leap_storage_allocate(leap_context *context, int64_t count)
{
    leap_workspace *w = context->workspace;
    void *words = new_words(w, count);
    if (words && w->n_row_threads > 1 && count >= HUGE_PAGE_BYTES / (int64_t)sizeof(double))
        place_pages(words, (size_t)count * sizeof(double), w->n_row_threads);
    if (!words || leap_storage_keep(w, words))
        return words;
    free(words);
    return NULL;
}

size_t leap_storage_count_owners(const leap_workspace *w, const void *array)
{
    size_t n_owners = 0;
    for (size_t i = 0; i < w->n_arrays; i++)
        n_owners += w->arrays[i] == array;
    return n_owners;
}

void leap_storage_release(leap_context *context, void *memory)
{
    leap_workspace *w = context->workspace;
    size_t place = 0;
    for (size_t i = 0; i < w->n_arrays; i++)
        place = w->arrays[i] == memory ? i : place;
    w->arrays[place] = w->arrays[--w->n_arrays];
    if (leap_storage_count_owners(w, memory) == 0)
        free(memory);
}

void leap_storage_clear(char *memory, size_t n_bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)memory % page;
    const size_t n_whole = n_bytes > before ? (n_bytes - before) / page * page : 0;
    if (n_whole == 0 || madvise(memory + before, n_whole, MADV_DONTNEED) != 0) {
        memset(memory, 0, n_bytes);
        return;
    }
    memset(memory, 0, before);
    memset(memory + before + n_whole, 0, n_bytes - before - n_whole);
}

/* Moves on to the first chunk that has room at or after the words in use, adding one if none has.
 */
void *leap_storage_more_scratch(leap_context *context, int64_t count)
{
    const int64_t line = LEAP_ALIGNMENT / sizeof(double);
    leap_workspace *w = context->workspace;
    if (count >= LEAP_MAX_ARRAY_WORDS)
        return leap_storage_fail(w, count);
    int64_t needed = (count / line + 1) * line, start = context->scratch_used, end = 0;
    leap_scratch_chunk **link = &w->chunks;
    for (; *link && (*link)->end - start < needed; link = &(*link)->next) {
        end = (*link)->end;
        start = leap_max(start, end);
    }
    if (!*link) {
        int64_t size = leap_max(needed, FIRST_CHUNK_WORDS + end);
        double *words = new_words(w, size);
        *link = words ? malloc(sizeof **link) : NULL;
        if (!*link) {
            free(words);
            return leap_storage_fail(w, size);
        }
        **link = (leap_scratch_chunk){NULL, end, end + size, words};
    }
    context->chunk = (*link)->words;
    context->chunk_start = (*link)->start;
    context->chunk_end = (*link)->end;
    context->scratch_used = start + needed;
    return context->chunk + (start - context->chunk_start);
}

char *leap_storage_more_tape(leap_context *context, const char *top, size_t n_more)
{
    leap_workspace *w = context->workspace;
    size_t used = (size_t)(top - w->tape), size = 2 * (used + n_more) + FIRST_TAPE_BYTES;
    char *tape = new_words(w, (int64_t)(size / sizeof(double)));
    if (!tape)
        return NULL;
    if (used > 0)
        memcpy(tape, w->tape, used);
    free(w->tape);
    w->tape = tape;
    context->tape_end = tape + size;
    return context->tape_top = tape + used;
}

void leap_storage_free_scratch(leap_workspace *w)
{
    while (w->chunks) {
        leap_scratch_chunk *next = w->chunks->next;
        free(w->chunks->words);
        free(w->chunks);
        w->chunks = next;
    }
    w->context.chunk_start = w->context.chunk_end = 0;
}

void leap_storage_free(leap_workspace *w)
{
    leap_storage_free_scratch(w);
    while (w->n_arrays > 0)
        leap_storage_release(&w->context, w->arrays[w->n_arrays - 1]);
    free(w->arrays);
    free(w->tape);
}
