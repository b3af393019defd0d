#include "runtime/workspace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/console.h"
#include "mpi/grid.h"
#include "runtime/message.h"
#include "runtime/routines/routine.h"
#include "runtime/shards.h"
#include "runtime/sufficient_stats.h"

enum { FIRST_CHUNK_WORDS = 4096, FIRST_TAPE_BYTES = 1 << 15 };
enum { PAGE_BYTES = 1 << 12, HUGE_PAGE_BYTES = 1 << 21 };
/* More words than any machine has, and few enough that their bytes can be counted. */
static const int64_t most_words = INT64_C(1) << 48;

struct leap_scratch_chunk {
    leap_scratch_chunk *next;
    int64_t start, end;
    double *words;
};

static leap_workspace *workspace_of(leap_context *context)
{
    return (leap_workspace *)context;
}

static void *aligned_bytes(size_t n_bytes)
{
    bool is_huge = n_bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : LEAP_ALIGNMENT, n_bytes ? n_bytes : 1))
        return NULL;
    if (is_huge)
        madvise(memory, n_bytes, MADV_HUGEPAGE);
    return memory;
}

void *leap_aligned_zeros(size_t count, size_t size)
{
    size_t n_bytes = 0;
    void *memory = __builtin_mul_overflow(count, size, &n_bytes) ? NULL : aligned_bytes(n_bytes);
    return memory ? memset(memory, 0, n_bytes) : NULL;
}

static void *out_of_memory(leap_workspace *w, int64_t count)
{
    w->status = LEAP_FAIL(&w->err, LEAP_FAILED, "out of memory: the program needs %.3g more bytes",
                          (double)count * sizeof(double));
    return NULL;
}

static void *new_words(leap_workspace *w, int64_t count)
{
    void *words = count < most_words ? aligned_bytes((size_t)count * sizeof(double)) : NULL;
    return words ? words : out_of_memory(w, count);
}

void *leap_workspace_keep(leap_workspace *w, void *array)
{
    void **arrays = reallocarray(w->arrays, w->n_arrays + 1, sizeof(void *));
    if (!arrays)
        return out_of_memory(w, 1);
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

static void *allocate(leap_context *context, int64_t count)
{
    leap_workspace *w = workspace_of(context);
    void *words = new_words(w, count);
    if (words && w->n_row_threads > 1 && count >= HUGE_PAGE_BYTES / (int64_t)sizeof(double))
        place_pages(words, (size_t)count * sizeof(double), w->n_row_threads);
    if (!words || leap_workspace_keep(w, words))
        return words;
    free(words);
    return NULL;
}

static void release(leap_context *context, void *memory)
{
    leap_workspace *w = workspace_of(context);
    size_t place = 0, n_owners = 0;
    for (size_t i = 0; i < w->n_arrays; i++) {
        place = w->arrays[i] == memory ? i : place;
        n_owners += w->arrays[i] == memory;
    }
    w->arrays[place] = w->arrays[--w->n_arrays];
    if (n_owners == 1)
        free(memory);
}

static bool has(leap_context *context, const char *name)
{
    return leap_data_has(workspace_of(context)->data, name);
}

static bool declare(leap_context *context, const char *name, leap_role role, bool is_int, int axis,
                    int rank, const int64_t *dims)
{
    static const leap_output_role roles[] = {LEAP_OUTPUT_PARAMETER, LEAP_OUTPUT_TRANSFORMED,
                                             LEAP_OUTPUT_GENERATED};
    leap_workspace *w = workspace_of(context);
    if (role == LEAP_ROLE_POSITION) {
        w->n_parameters = dims[0];
        return true;
    }
    const leap_share own =
        leap_share_of(axis < 0 ? 0 : dims[axis], context->n_shards, context->shard);
    double count = 1;
    for (int d = 0; d < rank; d++)
        count *= (double)(d == axis ? own.count : dims[d]);
    if (count >= (double)most_words) {
        w->status = LEAP_FAIL(&w->err, LEAP_BAD_INPUT, "%s has %.3g elements, too many to hold",
                              name, count);
        return false;
    }
    int64_t *shape = allocate(context, rank);
    leap_output **list = role == LEAP_ROLE_GIVEN ? &w->given : &w->outputs;
    const int n_listed = role == LEAP_ROLE_GIVEN ? w->n_given : w->n_outputs;
    leap_output *outputs =
        shape ? reallocarray(*list, (size_t)n_listed + 1, sizeof *outputs) : NULL;
    if (!outputs)
        return out_of_memory(w, 1);
    for (int d = 0; d < rank; d++)
        shape[d] = dims[d];
    *list = outputs;
    if (role == LEAP_ROLE_GIVEN) {
        outputs[w->n_given++] =
            (leap_output){name, .rank = rank, .dims = shape, .count = (int64_t)count};
        return true;
    }
    outputs[w->n_outputs++] =
        (leap_output){name,           roles[role], is_int, rank,      shape,    w->n_values,
                      (int64_t)count, axis >= 0,   axis,   own.first, own.count};
    w->n_values += (int64_t)count;
    return true;
}

/* Moves on to the first chunk that has room at or after the words in use, adding one if none has.
 */
static void *more_scratch(leap_context *context, int64_t count)
{
    const int64_t line = LEAP_ALIGNMENT / sizeof(double);
    leap_workspace *w = workspace_of(context);
    if (count >= most_words)
        return out_of_memory(w, count);
    int64_t needed = (count / line + 1) * line, start = context->scratch_used, end = 0;
    leap_scratch_chunk **link = &w->chunks;
    for (; *link && (*link)->end - start < needed; link = &(*link)->next) {
        end = (*link)->end;
        start = start > end ? start : end;
    }
    if (!*link) {
        int64_t size = needed > FIRST_CHUNK_WORDS + end ? needed : FIRST_CHUNK_WORDS + end;
        double *words = new_words(w, size);
        *link = words ? malloc(sizeof **link) : NULL;
        if (!*link) {
            free(words);
            return out_of_memory(w, size);
        }
        **link = (leap_scratch_chunk){NULL, end, end + size, words};
    }
    context->chunk = (*link)->words;
    context->chunk_start = (*link)->start;
    context->chunk_end = (*link)->end;
    context->scratch_used = start + needed;
    return context->chunk + (start - context->chunk_start);
}

static char *more_tape(leap_context *context, const char *top, size_t n_more)
{
    leap_workspace *w = workspace_of(context);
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

static bool leads(const leap_order *order, const leap_failure *known)
{
    return !known->site || leap_precedes(order, &known->order);
}

bool leap_workspace_call_leads(const leap_workspace *w)
{
    return leads(&w->call_order, &w->failures[0]);
}

/* A site without serial numbers is in a call, or else outside the density. */
static void fail_chain(leap_workspace *w, int chain, const leap_site *site, int n_lanes,
                       const double *column)
{
    const bool is_numbered = site->serials[0] > 0;
    leap_order order = is_numbered ? (leap_order){0} : w->call_order;
    for (ptrdiff_t d = 0; is_numbered && d <= site->depth; d++) {
        order.steps[2 * d] = site->serials[d];
        if (d < site->depth)
            order.steps[2 * d + 1] = (int64_t)column[(1 + site->n_values + d) * n_lanes];
    }
    w->context.has_failed = true;
    leap_failure *failure = &w->failures[chain];
    if (!leads(&order, failure))
        return;
    failure->site = site;
    failure->order = order;
    failure->serial = is_numbered ? site->serials[site->depth] : w->call_serial;
    for (int i = 0; i < site->n_values; i++)
        failure->values[i] = column[(ptrdiff_t)(1 + i) * n_lanes];
}

static void fail(leap_context *context, const leap_site *site, int chain, int n_lanes,
                 const double *table)
{
    for (int lane = 0; lane < n_lanes; lane++)
        for (int c = 0; c < LEAP_MAX_BATCH_WIDTH && table[lane] != 0; c++)
            if (chain == LEAP_EVERY_CHAIN || c == (chain == LEAP_CHAIN_OF_LANE ? lane : chain))
                fail_chain(workspace_of(context), c, site, n_lanes, table + lane);
}

static void print(leap_context *context, const char *format, const double *values)
{
    if (strncmp(format, "%=", 2) == 0)
        leap_message_store(workspace_of(context)->reductions, format, values);
    else if (workspace_of(context)->prints)
        leap_message_print(leap_messages(), format, values);
}

static double random_uniform(leap_context *context, int64_t index)
{
    leap_workspace *w = workspace_of(context);
    return leap_random_uniform(w->seed, w->chain, w->iteration, w->purpose, (uint64_t)index);
}

static const leap_host host = {
    .read = leap_shards_read,
    .fetch = leap_shards_fetch,
    .reduce = leap_shards_reduce,
    .open_stats = leap_stats_open,
    .add_to_stats = leap_stats_add,
    .close_stats = leap_stats_close,
    .take_stats = leap_stats_take,
    .has = has,
    .declare = declare,
    .allocate = allocate,
    .release = release,
    .more_scratch = more_scratch,
    .more_tape = more_tape,
    .fail = fail,
    .print = print,
    .random = random_uniform,
    .call = leap_routine_call,
};

void leap_workspace_init(leap_workspace *w, const leap_model_options *options)
{
    *w = (leap_workspace){
        .context = {.host = &host, .shard = options->shard, .n_shards = options->n_shards},
        .group = options->group,
        .seed = options->seed};
}

void leap_workspace_reset(leap_workspace *w)
{
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH; c++)
        w->failures[c].site = NULL;
    w->context.has_failed = w->context.has_passed_barriers = w->has_agreed_on_failure = false;
    w->context.n_divided_loops = w->context.n_outputs = 0;
    w->row = INT64_MAX;
    w->status = LEAP_OK;
    w->context.scratch_used = 0;
    w->context.tape_top = w->tape;
    if (w->routines)
        w->routines->n_decomposed = 0;
}

void leap_workspace_free_scratch(leap_workspace *w)
{
    while (w->chunks) {
        leap_scratch_chunk *next = w->chunks->next;
        free(w->chunks->words);
        free(w->chunks);
        w->chunks = next;
    }
    w->context.chunk_start = w->context.chunk_end = 0;
}

void leap_workspace_free(leap_workspace *w)
{
    leap_workspace_free_scratch(w);
    while (w->n_arrays > 0)
        release(&w->context, w->arrays[w->n_arrays - 1]);
    leap_stats_destroy(w->stats);
    free(w->digests.items);
    if (w->reductions)
        fclose(w->reductions);
    free(w->reductions_text);
    free(w->arrays);
    leap_routines_destroy(w->routines);
    free(w->outputs);
    free(w->given);
    free(w->tape);
}

leap_status leap_workspace_verdict(const leap_workspace *w, const leap_ast *ast, leap_error *err)
{
    if (w->status == LEAP_OK)
        return leap_failure_verdict(&w->failures[0], ast, err);
    *err = w->err;
    return w->status;
}
