/* The gradient of a compiled program on the CPU. For each batch of chains it runs the prologue,
 * then the row loops, whose rows the threads divide, then the epilogue (kernels/model/abi.h). */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "model/model_impl.h"
#include "runtime/collectives.h"
#include "runtime/routines/routine.h"
#include "runtime/storage.h"

/* Rows that one call of a kernel takes. Several batches take short tiles in turn, so that the later
 * ones find the rows in cache. */
enum { LONG_TILE = 4096, SHORT_TILE = 512 };

/* One of the structs of generated code, with the workspace of the code that fills it. */
typedef struct {
    leap_workspace workspace;
    void *memory; /* a chain context, or a partial */
} area;

typedef struct {
    area chain_context;
    area *partials;            /* one for each thread */
    double *position, *result; /* with the chains innermost */
    unsigned asking;           /* a bit for each chain that wants this pass */
    bool has_chain_context;    /* the prologue ran to its end */
    bool finds_first_failure;  /* the pass goes on until it knows each chain's first failure */
} batch;

typedef struct {
    const leap_model *model;
    const leap_compiled *compiled;
    const void *data;
    int n_chains, n_threads, n_batches;
    bool has_fatal_error; /* of the program, which is why the last pass failed */
    batch *batches;
} evaluator;

static void destroy_area(area *a)
{
    leap_workspace_free(&a->workspace);
    free(a->memory);
}

static void destroy(void *self)
{
    evaluator *e = self;
    if (!e)
        return;
    for (int i = 0; e->batches && i < e->n_batches; i++) {
        batch *b = &e->batches[i];
        for (int t = 0; b->partials && t < e->n_threads; t++)
            destroy_area(&b->partials[t]);
        destroy_area(&b->chain_context);
        free(b->partials);
        free(b->position);
        free(b->result);
    }
    free(e->batches);
    free(e);
}

/* A density that calls a solver has one chain in each batch, so only then is there a budget. */
static bool create_area(const evaluator *e, area *a, size_t n_bytes, leap_solver_budget *budget,
                        int chain)
{
    leap_model_init_workspace(e->model, &a->workspace);
    a->memory = leap_aligned_zeros(1, n_bytes);
    return a->memory && (!budget || e->compiled->batch_width > 1 ||
                         leap_routines_set_budget(&a->workspace, budget, chain));
}

static bool create_batch(const evaluator *e, int number, leap_solver_budget *budget)
{
    batch *b = &e->batches[number];
    size_t n_words = (size_t)(e->model->info.n_parameters + 1) * (size_t)e->compiled->batch_width;
    b->position = leap_aligned_zeros(n_words, sizeof(double));
    b->result = leap_aligned_zeros(n_words, sizeof(double));
    b->partials = leap_aligned_zeros((size_t)e->n_threads, sizeof(area));
    bool is_made =
        b->position && b->result && b->partials &&
        create_area(e, &b->chain_context, e->compiled->chain_context_bytes, budget, number);
    for (int t = 0; is_made && t < e->n_threads; t++)
        is_made = create_area(e, &b->partials[t], e->compiled->partial_bytes, budget, number);
    return is_made;
}

static void *create(const leap_model *model, int n_chains, int n_threads,
                    leap_solver_budget *budget)
{
    const leap_compiled *compiled = model->module->code.compiled;
    evaluator *e = leap_aligned_zeros(1, sizeof *e);
    if (!e)
        return NULL;
    *e = (evaluator){
        .model = model,
        .compiled = compiled,
        .data = model->compiled.data,
        .n_chains = n_chains,
        .n_threads = compiled->n_row_loops > 0 ? n_threads : 1,
        .n_batches = (n_chains + compiled->batch_width - 1) / compiled->batch_width,
    };
    e->batches = leap_aligned_zeros((size_t)e->n_batches, sizeof(batch));
    bool is_made = e->batches != NULL;
    for (int i = 0; is_made && i < e->n_batches; i++)
        is_made = create_batch(e, i, budget);
    if (is_made)
        return e;
    destroy(e);
    return NULL;
}

static const leap_failure *earlier(const leap_failure *first, const leap_failure *second)
{
    return !first->site || (second->site && leap_precedes(&second->order, &first->order)) ? second
                                                                                          : first;
}

/* NULL if the chain has not failed, or did not ask. */
static const leap_failure *first_failure(const evaluator *e, const batch *b, int lane)
{
    const leap_failure *failure = &b->chain_context.workspace.failures[lane];
    for (int t = 0; t < e->n_threads; t++)
        failure = earlier(failure, &b->partials[t].workspace.failures[lane]);
    return b->asking >> lane & 1 && failure->site ? failure : NULL;
}

static void run_prologue(const evaluator *e, batch *b)
{
    const size_t n_results = (size_t)(e->model->info.n_parameters + 1);
    leap_workspace *w = &b->chain_context.workspace;
    memset(b->result, 0, n_results * (size_t)e->compiled->batch_width * sizeof(double));
    leap_workspace_reset(w);
    for (int t = 0; t < e->n_threads; t++)
        leap_workspace_reset(&b->partials[t].workspace);
    e->compiled->prologue(&w->context, e->data, b->chain_context.memory, b->position, b->result);
    leap_collectives_leave(w, e->compiled->n_prologue_collectives);
    b->has_chain_context = w->status == LEAP_OK && !w->is_abandoned &&
                           (!e->compiled->has_barriers || w->context.has_passed_barriers);
}

/* A lane with no chain copies another's position, so that it fails no check that the others pass.
 */
static void start_batch(const evaluator *e, batch *b, const double *const *positions, int n_given)
{
    int width = e->compiled->batch_width;
    int64_t n_parameters = e->model->info.n_parameters;
    b->asking = 0;
    for (int c = 0; c < width && c < n_given; c++)
        b->asking |= (unsigned)(positions[c] != NULL) << c;
    /* If all failures are rejections, it matters only to a message which was the first. But one
     * shard cannot repeat a pass that has collectives. */
    b->finds_first_failure = e->compiled->has_barriers || e->compiled->n_prologue_collectives > 0;
    b->has_chain_context = false;
    if (!b->asking)
        return;
    for (int c = 0; c < width; c++) {
        const double *position = positions[b->asking >> c & 1 ? c : __builtin_ctz(b->asking)];
        for (int64_t i = 0; i < n_parameters; i++)
            b->position[i * width + c] = position[i];
    }
    run_prologue(e, b);
}

/* Where a thread's range of a loop starts. */
static int64_t boundary(const evaluator *e, int64_t n_rows, int thread)
{
    int64_t unit = e->compiled->row_alignment;
    return thread == e->n_threads ? n_rows : n_rows / unit * thread / e->n_threads * unit;
}

/* A row's number among those of all shards. */
static int64_t global_row(const evaluator *e, ptrdiff_t loop, int64_t row)
{
    const leap_model_options *options = &e->model->options;
    return leap_share_of(e->model->compiled.rows[2 * loop], options->n_shards, options->shard)
               .first +
           row;
}

/* Whether the loop's rows from this one on matter to some chain, given what a thread has found. */
static bool needs_rows(const evaluator *e, const batch *b, const leap_workspace *w, ptrdiff_t loop,
                       int64_t row)
{
    const leap_row_loop *about = &e->compiled->row_loops[loop];
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH && b->has_chain_context && w->status == LEAP_OK; c++) {
        if (!(b->asking >> c & 1))
            continue;
        const leap_failure *own = &w->failures[c];
        const leap_failure *first = earlier(&b->chain_context.workspace.failures[c], own);
        if (!first->site)
            return true;
        const bool is_passed = first == own && own->order.steps[0] == about->leading_serial &&
                               own->order.steps[1] < global_row(e, loop, row);
        if (b->finds_first_failure && about->min_serial < first->serial && !is_passed)
            return true;
    }
    return false;
}

/* Code with barriers may return at a failure that is not the first: that of another lane, or of
 * the second of two loops that it joins. So the rows of a tile that fails run again, each alone. */
static void run_tile(const evaluator *e, const batch *b, area *partial, ptrdiff_t loop,
                     int64_t begin, int64_t end)
{
    leap_row_code *run = e->compiled->row_loops[loop].run;
    leap_workspace *w = &partial->workspace;
    const int64_t scratch_used = w->context.scratch_used;
    w->context.has_failed = false;
    run(&w->context, e->data, b->chain_context.memory, partial->memory, begin, end);
    if (!w->context.has_failed || !e->compiled->has_barriers)
        return;
    for (int64_t row = begin; row < end && needs_rows(e, b, w, loop, row); row++) {
        w->context.has_failed = false;
        w->context.scratch_used = scratch_used;
        w->context.tape_top = w->tape;
        w->row = global_row(e, loop, row);
        run(&w->context, e->data, b->chain_context.memory, partial->memory, row, row + 1);
    }
    w->row = INT64_MAX;
}

static void run_thread(const evaluator *e, batch *first, int n_batches, int thread)
{
    for (batch *b = first; b < first + n_batches; b++)
        if (b->has_chain_context)
            e->compiled->open(&b->partials[thread].workspace.context, e->data,
                              b->chain_context.memory, b->partials[thread].memory, thread == 0);
    int64_t tile = n_batches > 1 ? SHORT_TILE : LONG_TILE;
    for (ptrdiff_t loop = 0; loop < e->compiled->n_row_loops; loop++) {
        int64_t n_rows = e->model->compiled.rows[2 * loop + 1],
                end = boundary(e, n_rows, thread + 1);
        for (int64_t row = boundary(e, n_rows, thread); row < end; row += tile)
            for (batch *b = first; b < first + n_batches; b++)
                if (needs_rows(e, b, &b->partials[thread].workspace, loop, row))
                    run_tile(e, b, &b->partials[thread], loop, row, leap_min(row + tile, end));
    }
}

static void run_rows(const evaluator *e, batch *first, int n_batches)
{
    if (e->n_threads == 1) {
        run_thread(e, first, n_batches, 0);
        return;
    }
#pragma omp parallel for num_threads(e->n_threads) schedule(static, 1)
    for (int t = 0; t < e->n_threads; t++)
        run_thread(e, first, n_batches, t);
}

/* Fails only if a service did. */
static leap_status finish_batch(const evaluator *e, batch *b, leap_error *err)
{
    const leap_workspace *w = &b->chain_context.workspace;
    for (int t = 0; t < e->n_threads && w->status == LEAP_OK; t++)
        if (b->partials[t].workspace.status != LEAP_OK)
            w = &b->partials[t].workspace;
    bool goes_on = false;
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH && !goes_on; c++)
        goes_on = b->asking >> c & 1 && !first_failure(e, b, c);
    if (goes_on && b->has_chain_context && w->status == LEAP_OK) {
        for (int t = 0; t < e->n_threads; t++)
            e->compiled->close(e->data, b->chain_context.memory, b->partials[t].memory, t == 0);
        e->compiled->epilogue(&b->chain_context.workspace.context, e->data,
                              b->chain_context.memory);
    }
    leap_collectives_leave(&b->chain_context.workspace, e->compiled->n_collectives);
    if (w->status != LEAP_OK)
        *err = w->err;
    return w->status;
}

static const leap_failure *failure_of(const evaluator *e, int chain)
{
    const int width = e->compiled->batch_width;
    return first_failure(e, &e->batches[chain / width], chain % width);
}

static void deliver(const evaluator *e, const batch *b, double *const *results)
{
    int width = e->compiled->batch_width;
    int64_t length = e->model->info.n_parameters + 1;
    for (int c = 0; c < width; c++) {
        if (!(b->asking >> c & 1))
            continue;
        bool is_rejected = first_failure(e, b, c) || b->chain_context.workspace.is_abandoned;
        for (int64_t i = 0; i < length; i++)
            results[c][i] = is_rejected ? 0 : b->result[i * width + c];
        if (is_rejected)
            results[c][0] = -INFINITY;
    }
}

static leap_status gradient(void *self, const double *const *positions, double *const *results,
                            leap_error *err)
{
    evaluator *e = self;
    int width = e->compiled->batch_width;
    for (int i = 0, first = 0; i < e->n_batches; i++, first += width)
        start_batch(e, &e->batches[i], positions + first, e->n_chains - first);
    run_rows(e, e->batches, e->n_batches);
    e->has_fatal_error = false;
    leap_status st = LEAP_OK;
    for (int i = 0, first = 0; i < e->n_batches; i++, first += width) {
        batch *b = &e->batches[i];
        if (b->asking && st != LEAP_OK)
            leap_collectives_leave(&b->chain_context.workspace, e->compiled->n_collectives);
        else if (b->asking)
            st = finish_batch(e, b, err);
        if (st == LEAP_OK)
            deliver(e, b, results + first);
    }
    if (st != LEAP_OK)
        return st;
    for (int c = 0; e->compiled->has_barriers && st == LEAP_OK && c < e->n_chains; c++)
        st = leap_failure_status(failure_of(e, c), e->model->module->code.ast, err);
    e->has_fatal_error = st != LEAP_OK;
    return st;
}

static void leave(void *self, const double *const *positions)
{
    const evaluator *e = self;
    const int n_due[] = {e->compiled->n_prologue_collectives, e->compiled->n_collectives};
    for (int i = 0; i < e->n_batches; i++)
        leap_workspace_reset(&e->batches[i].chain_context.workspace);
    for (size_t half = 0; half < LEAP_COUNT(n_due); half++)
        for (int c = 0; c < e->n_chains; c++)
            if (positions[c])
                leap_collectives_leave(
                    &e->batches[c / e->compiled->batch_width].chain_context.workspace, n_due[half]);
}

static leap_status agree(void *self, leap_status st, leap_error *err)
{
    evaluator *e = self;
    leap_comm *group = e->model->options.group;
    st = leap_comm_agree(group, e->has_fatal_error ? LEAP_OK : st, err);
    e->has_fatal_error = false;
    for (int c = 0; st == LEAP_OK && c < e->n_chains; c++) {
        const leap_failure *failure = failure_of(e, c);
        const leap_order order = failure ? failure->order : (leap_order){0};
        /* LEAP_STOPPED stands for a rejection here, so that the earliest failure of any kind wins.
         */
        st = leap_failure_status(failure, e->model->module->code.ast, err);
        st = leap_comm_agree_on_first(group, failure && st == LEAP_OK ? LEAP_STOPPED : st,
                                      order.steps, LEAP_COUNT(order.steps), err);
        st = st == LEAP_STOPPED ? LEAP_OK : st;
    }
    return st;
}

static bool rejection(void *self, int chain, leap_order *order, leap_error *why)
{
    evaluator *e = self;
    if (!failure_of(e, chain))
        return false;
    batch *b = &e->batches[chain / e->compiled->batch_width];
    if (!b->finds_first_failure) {
        b->finds_first_failure = true;
        run_prologue(e, b);
        run_rows(e, b, 1);
    }
    const leap_failure *failure = failure_of(e, chain);
    if (failure) {
        *order = failure->order;
        leap_failure_describe(failure, e->model->module->code.ast, why);
    }
    return failure != NULL;
}

static int64_t rows_visited(const void *self)
{
    const evaluator *e = self;
    int64_t n_rows = 0;
    for (int i = 0; i < e->n_batches; i++)
        for (int t = 0; t < e->n_threads; t++)
            n_rows += e->batches[i].partials[t].workspace.context.rows_visited;
    return n_rows;
}

const leap_evaluator_ops leap_compiled_evaluator_ops = {
    .create = create,
    .destroy = destroy,
    .gradient = gradient,
    .leave = leave,
    .agree = agree,
    .rejection = rejection,
    .rows_visited = rows_visited,
};
