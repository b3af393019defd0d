/* Runs a compiled program's parts for batches of chains, dividing the rows among threads. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "jit/program_impl.h"
#include "model/callback.h"
#include "runtime/routines/routine.h"
#include "runtime/shards.h"

/* Rows that one call of a kernel takes. Several batches take short tiles in turn, so that the later
 * ones find the rows in cache. */
enum { LONG_TILE = 4096, SHORT_TILE = 512 };

typedef struct {
    leap_workspace workspace;
    void *memory; /* a chain context, or a partial */
} stage;

typedef struct {
    stage chain_context;
    stage *partials;           /* one for each thread */
    double *position, *result; /* with the chains innermost */
    unsigned asking;           /* a bit for each chain that wants this pass */
    bool has_chain_context;    /* the prologue ran to its end */
    bool seeks_first;          /* the pass goes on until it knows each chain's first failure */
} batch;

struct leap_evaluator {
    leap_workspace writer;
    const leap_model *model;
    const leap_compiled *compiled;
    int n_chains, n_threads, n_batches;
    bool has_fatal_error; /* of the program, which is why the last pass failed */
    batch *batches;
    double *callback_room;   /* in their place, for a callback */
    leap_delegate *delegate; /* or NULL */
    void *delegate_owner;
};

static bool create_stage(const leap_evaluator *e, stage *s, size_t n_bytes)
{
    leap_workspace_init(&s->workspace, &e->model->options);
    s->workspace.prints = e->model->options.shard == 0;
    s->memory = leap_aligned_zeros(1, n_bytes);
    return s->memory != NULL;
}

static bool create_batch(const leap_evaluator *e, batch *b)
{
    size_t n_words = (size_t)(e->model->info.n_parameters + 1) * (size_t)e->compiled->batch_width;
    b->position = leap_aligned_zeros(n_words, sizeof(double));
    b->result = leap_aligned_zeros(n_words, sizeof(double));
    b->partials = leap_aligned_zeros((size_t)e->n_threads, sizeof(stage));
    bool is_made = b->position && b->result && b->partials &&
                   create_stage(e, &b->chain_context, e->compiled->chain_context_bytes);
    for (int t = 0; is_made && t < e->n_threads; t++)
        is_made = create_stage(e, &b->partials[t], e->compiled->partial_bytes);
    return is_made;
}

leap_status leap_evaluator_create(const leap_model *model, int n_chains, int n_threads,
                                  leap_evaluator **out, leap_error *err)
{
    *out = NULL;
    leap_evaluator *e = leap_aligned_zeros(1, sizeof *e);
    if (!e)
        return LEAP_OUT_OF_MEMORY(err);
    e->model = model;
    e->compiled = model->module->compiled;
    e->n_chains = n_chains;
    e->n_threads = e->compiled->n_row_loops > 0 ? n_threads : 1;
    e->n_batches = (n_chains + e->compiled->batch_width - 1) / e->compiled->batch_width;
    e->batches = leap_aligned_zeros((size_t)e->n_batches, sizeof(batch));
    leap_workspace_init(&e->writer, &model->options);
    e->writer.context.offsets = model->offsets;
    e->writer.prints = model->options.shard == 0;
    e->writer.purpose = LEAP_RANDOM_GENERATED;
    bool is_made = e->batches != NULL;
    if (leap_callback_of(model)) {
        e->n_batches = 0;
        e->callback_room = leap_aligned_zeros(
            (size_t)n_chains, (size_t)(2 * model->info.n_parameters + 1) * sizeof(double));
        is_made &= e->callback_room != NULL;
    }
    for (int i = 0; is_made && i < e->n_batches; i++)
        is_made = create_batch(e, &e->batches[i]);
    if (!is_made) {
        leap_evaluator_destroy(e);
        return LEAP_OUT_OF_MEMORY(err);
    }
    *out = e;
    return LEAP_OK;
}

/* A density that calls a solver has one chain in each batch. */
bool leap_evaluator_follow(leap_evaluator *e, leap_solver_budget *budget)
{
    bool is_made = true;
    for (int i = 0; e->compiled->batch_width == 1 && i < e->n_batches; i++) {
        is_made &= leap_routines_follow(&e->batches[i].chain_context.workspace, budget, i);
        for (int t = 0; t < e->n_threads; t++)
            is_made &= leap_routines_follow(&e->batches[i].partials[t].workspace, budget, i);
    }
    return is_made;
}

static void destroy_stage(stage *s)
{
    leap_workspace_free(&s->workspace);
    free(s->memory);
}

void leap_evaluator_destroy(leap_evaluator *e)
{
    if (!e)
        return;
    for (int i = 0; e->batches && i < e->n_batches; i++) {
        batch *b = &e->batches[i];
        for (int t = 0; b->partials && t < e->n_threads; t++)
            destroy_stage(&b->partials[t]);
        destroy_stage(&b->chain_context);
        free(b->partials);
        free(b->position);
        free(b->result);
    }
    leap_workspace_free(&e->writer);
    free(e->batches);
    free(e->callback_room);
    free(e);
}

static const leap_failure *earlier(const leap_failure *first, const leap_failure *second)
{
    return !first->site || (second->site && leap_precedes(&second->order, &first->order)) ? second
                                                                                          : first;
}

/* NULL if the chain has not failed, or did not ask. */
static const leap_failure *first_failure(const leap_evaluator *e, const batch *b, int lane)
{
    const leap_failure *failure = &b->chain_context.workspace.failures[lane];
    for (int t = 0; t < e->n_threads; t++)
        failure = earlier(failure, &b->partials[t].workspace.failures[lane]);
    return b->asking >> lane & 1 && failure->site ? failure : NULL;
}

static void run_prologue(const leap_evaluator *e, batch *b)
{
    const size_t n_results = (size_t)(e->model->info.n_parameters + 1);
    leap_workspace *w = &b->chain_context.workspace;
    memset(b->result, 0, n_results * (size_t)e->compiled->batch_width * sizeof(double));
    leap_workspace_reset(w);
    for (int t = 0; t < e->n_threads; t++)
        leap_workspace_reset(&b->partials[t].workspace);
    e->compiled->prologue(&w->context, e->model->data, b->chain_context.memory, b->position,
                          b->result);
    b->has_chain_context =
        w->status == LEAP_OK && (!e->compiled->has_barriers || w->context.has_passed_barriers);
}

/* A lane with no chain repeats one that has, so that it fails nothing that they do not. */
static void start_batch(const leap_evaluator *e, batch *b, const double *const *positions,
                        int n_given)
{
    int width = e->compiled->batch_width;
    int64_t n_parameters = e->model->info.n_parameters;
    b->asking = 0;
    for (int c = 0; c < width && c < n_given; c++)
        b->asking |= (unsigned)(positions[c] != NULL) << c;
    /* If all failures are rejections, it matters only to a message which was the first. */
    b->seeks_first = e->compiled->has_barriers;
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
static int64_t boundary(const leap_evaluator *e, int64_t n_rows, int thread)
{
    int64_t unit = e->compiled->row_alignment;
    return thread == e->n_threads ? n_rows : n_rows / unit * thread / e->n_threads * unit;
}

/* A row's number among those of all shards. */
static int64_t place_of(const leap_evaluator *e, ptrdiff_t loop, int64_t row)
{
    const leap_model_options *options = &e->model->options;
    return leap_share_of(e->model->rows[2 * loop], options->n_shards, options->shard).first + row;
}

/* Whether the loop's rows from this one on matter to some chain, given what a thread has found. */
static bool needs_rows(const leap_evaluator *e, const batch *b, const leap_workspace *w,
                       ptrdiff_t loop, int64_t row)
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
                               own->order.steps[1] < place_of(e, loop, row);
        if (b->seeks_first && about->least_serial < first->serial && !is_passed)
            return true;
    }
    return false;
}

/* Code with barriers may return at a failure that is not the first: that of another lane, or of
 * the second of two loops that it joins. So the rows of a tile that fails run again, each alone. */
static void run_tile(const leap_evaluator *e, const batch *b, stage *partial, ptrdiff_t loop,
                     int64_t begin, int64_t end)
{
    leap_row_code *run = e->compiled->row_loops[loop].run;
    leap_workspace *w = &partial->workspace;
    const int64_t scratch_used = w->context.scratch_used;
    w->context.has_failed = false;
    run(&w->context, e->model->data, b->chain_context.memory, partial->memory, begin, end);
    if (!w->context.has_failed || !e->compiled->has_barriers)
        return;
    for (int64_t row = begin; row < end && needs_rows(e, b, w, loop, row); row++) {
        w->context.has_failed = false;
        w->context.scratch_used = scratch_used;
        w->context.tape_top = w->tape;
        w->row = place_of(e, loop, row);
        run(&w->context, e->model->data, b->chain_context.memory, partial->memory, row, row + 1);
    }
    w->row = INT64_MAX;
}

static void run_thread(const leap_evaluator *e, batch *first, int n_batches, int thread)
{
    for (batch *b = first; b < first + n_batches; b++)
        if (b->has_chain_context)
            e->compiled->open(&b->partials[thread].workspace.context, e->model->data,
                              b->chain_context.memory, b->partials[thread].memory, thread == 0);
    int64_t tile = n_batches > 1 ? SHORT_TILE : LONG_TILE;
    for (ptrdiff_t loop = 0; loop < e->compiled->n_row_loops; loop++) {
        int64_t n_rows = e->model->rows[2 * loop + 1], end = boundary(e, n_rows, thread + 1);
        for (int64_t row = boundary(e, n_rows, thread); row < end; row += tile)
            for (batch *b = first; b < first + n_batches; b++)
                if (needs_rows(e, b, &b->partials[thread].workspace, loop, row))
                    run_tile(e, b, &b->partials[thread], loop, row,
                             row + tile < end ? row + tile : end);
    }
}

static void run_rows(const leap_evaluator *e, batch *first, int n_batches)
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
static leap_status finish_batch(const leap_evaluator *e, batch *b, leap_error *err)
{
    const leap_workspace *w = &b->chain_context.workspace;
    for (int t = 0; t < e->n_threads && w->status == LEAP_OK; t++)
        if (b->partials[t].workspace.status != LEAP_OK)
            w = &b->partials[t].workspace;
    bool goes_on = false;
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH && !goes_on; c++)
        goes_on = b->asking >> c & 1 && !first_failure(e, b, c);
    if (goes_on && w->status == LEAP_OK) {
        for (int t = 0; t < e->n_threads; t++)
            e->compiled->close(e->model->data, b->chain_context.memory, b->partials[t].memory,
                               t == 0);
        e->compiled->epilogue(&b->chain_context.workspace.context, e->model->data,
                              b->chain_context.memory);
    }
    if (w->status != LEAP_OK)
        *err = w->err;
    return w->status;
}

static const leap_failure *failure_of(const leap_evaluator *e, int chain)
{
    const int width = e->compiled->batch_width;
    return first_failure(e, &e->batches[chain / width], chain % width);
}

static void deliver(const leap_evaluator *e, const batch *b, double *const *results)
{
    int width = e->compiled->batch_width;
    int64_t length = e->model->info.n_parameters + 1;
    for (int c = 0; c < width; c++) {
        if (!(b->asking >> c & 1))
            continue;
        bool is_rejected = first_failure(e, b, c) != NULL;
        for (int64_t i = 0; i < length; i++)
            results[c][i] = is_rejected ? 0 : b->result[i * width + c];
        if (is_rejected)
            results[c][0] = -INFINITY;
    }
}

leap_status leap_evaluator_gradient(leap_evaluator *e, const double *const *positions,
                                    double *const *results, leap_error *err)
{
    if (e->callback_room)
        return leap_callback_evaluate(e->model, e->n_chains, positions, results, e->callback_room,
                                      err);
    int width = e->compiled->batch_width;
    for (int i = 0, first = 0; i < e->n_batches; i++, first += width)
        start_batch(e, &e->batches[i], positions + first, e->n_chains - first);
    run_rows(e, e->batches, e->n_batches);
    e->has_fatal_error = false;
    for (int i = 0, first = 0; i < e->n_batches; i++, first += width) {
        batch *b = &e->batches[i];
        leap_status st = b->asking ? finish_batch(e, b, err) : LEAP_OK;
        if (st != LEAP_OK)
            return st;
        deliver(e, b, results + first);
    }
    leap_status st = LEAP_OK;
    for (int c = 0; e->compiled->has_barriers && st == LEAP_OK && c < e->n_chains; c++)
        st = leap_failure_verdict(failure_of(e, c), e->model->module->program->ast, err);
    e->has_fatal_error = st != LEAP_OK;
    return st;
}

leap_status leap_evaluator_settle(leap_evaluator *e, leap_status st, leap_error *err)
{
    leap_comm *group = e->model->options.group;
    st = leap_comm_agree(group, e->has_fatal_error ? LEAP_OK : st, err);
    e->has_fatal_error = false;
    for (int c = 0; st == LEAP_OK && c < e->n_chains; c++) {
        const leap_failure *failure = failure_of(e, c);
        const leap_order order = failure ? failure->order : (leap_order){0};
        /* A rejection travels as the one status that ends nothing. */
        st = leap_failure_verdict(failure, e->model->module->program->ast, err);
        st = leap_comm_agree_on_first(group, failure && st == LEAP_OK ? LEAP_STOPPED : st,
                                      order.steps, LEAP_COUNT(order.steps), err);
        st = st == LEAP_STOPPED ? LEAP_OK : st;
    }
    return st;
}

bool leap_evaluator_rejection(leap_evaluator *e, int chain, leap_order *order, leap_error *why)
{
    if (e->callback_room || !failure_of(e, chain))
        return false;
    batch *b = &e->batches[chain / e->compiled->batch_width];
    if (!b->seeks_first) {
        b->seeks_first = true;
        run_prologue(e, b);
        run_rows(e, b, 1);
    }
    const leap_failure *failure = failure_of(e, chain);
    if (failure) {
        *order = failure->order;
        leap_failure_describe(failure, e->model->module->program->ast, why);
    }
    return failure != NULL;
}

int64_t leap_evaluator_rows_visited(const leap_evaluator *e)
{
    int64_t n_rows = 0;
    for (int i = 0; i < e->n_batches; i++)
        for (int t = 0; t < e->n_threads; t++)
            n_rows += e->batches[i].partials[t].workspace.context.rows_visited;
    return n_rows;
}

void leap_evaluator_delegate(leap_evaluator *e, leap_delegate *write, void *owner)
{
    e->delegate = write;
    e->delegate_owner = owner;
}

/* A rejection is bad input, as which it travels between the shards. */
static leap_status write_values(leap_evaluator *e, const double *position, int64_t chain,
                                int64_t iteration, leap_share rows, double *values, leap_error *err)
{
    const leap_ast *ast = e->model->module->program->ast;
    leap_workspace *w = &e->writer;
    leap_workspace_reset(w);
    w->chain = (uint64_t)chain;
    w->iteration = (uint64_t)iteration;
    w->context.first_row = rows.first;
    w->context.end_row = rows.first + rows.count;
    if (e->delegate)
        e->delegate(e->delegate_owner, &w->context, position, values);
    else
        e->compiled->write(&w->context, e->model->data, position, values);
    leap_status st = leap_workspace_verdict(w, ast, err);
    if (st == LEAP_OK && w->failures[0].site) {
        leap_failure_describe(&w->failures[0], ast, err);
        st = LEAP_BAD_INPUT;
    }
    return st;
}

leap_status leap_evaluator_write_rows(leap_evaluator *e, const double *position, int64_t chain,
                                      int64_t iteration, leap_share rows, double *values,
                                      bool *is_rejected, leap_error *err)
{
    const leap_status st = write_values(e, position, chain, iteration, rows, values, err);
    *is_rejected = st == LEAP_BAD_INPUT;
    return *is_rejected ? LEAP_OK : st;
}

/* A block's variables are written after its last check, but a shard may not have seen the failure.
 */
static void erase_unfinished(const leap_evaluator *e, double *values)
{
    const leap_model_info *info = &e->model->info;
    int64_t n_finished = e->writer.context.n_outputs;
    if (info->writes_together && e->writer.context.n_shards > 1)
        leap_comm_min_int64(e->writer.group, &n_finished, 1);
    for (const leap_output *o = info->outputs + n_finished; o < info->outputs + info->n_outputs;
         o++)
        for (int64_t i = 0; i < o->count; i++)
            values[o->offset + i] = NAN;
}

leap_status leap_evaluator_write(leap_evaluator *e, const double *position, int64_t chain,
                                 int64_t iteration, double *values, bool *is_rejected,
                                 leap_error *err)
{
    const leap_model_info *info = &e->model->info;
    for (int64_t i = 0; i < info->n_values; i++)
        values[i] = NAN;
    const leap_share all = {0, INT64_MAX};
    leap_status st = write_values(e, position, chain, iteration, all, values, err);
    if (info->writes_together)
        st = leap_shards_finish(&e->writer, st, err);
    *is_rejected = st == LEAP_BAD_INPUT;
    if (st != LEAP_OK)
        erase_unfinished(e, values);
    return *is_rejected ? LEAP_OK : st;
}
