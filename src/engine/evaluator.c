/* Runs a compiled program's parts for batches of chains, dividing the rows among threads. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/callback.h"
#include "engine/program_impl.h"
#include "engine/shards.h"

/* Rows that one call of a kernel takes. Several batches take short tiles in turn, so that the later
 * ones find the rows in cache. */
enum { LONG_TILE = 4096, SHORT_TILE = 512 };

typedef struct {
    leap_workspace workspace;
    void *memory; /* a frame, or a partial */
} stage;

typedef struct {
    stage frame;
    stage *partials;           /* one for each thread */
    double *position, *result; /* with the chains innermost */
    unsigned asking;           /* a bit for each chain that wants this pass */
    bool goes_on;
} batch;

struct leap_evaluator {
    leap_workspace writer;
    const leap_model *model;
    const leap_compiled *compiled;
    int n_chains, n_threads, n_batches;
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
                   create_stage(e, &b->frame, e->compiled->frame_bytes);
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
        destroy_stage(&b->frame);
        free(b->partials);
        free(b->position);
        free(b->result);
    }
    leap_workspace_free(&e->writer);
    free(e->batches);
    free(e->callback_room);
    free(e);
}

/* Whether the code ran to its end for some chain that is still alive. */
static bool can_go_on(const batch *b, const leap_workspace *w)
{
    if (w->must_stop || w->status != LEAP_OK)
        return false;
    for (int c = 0; c < LEAP_MAX_BATCH_WIDTH; c++)
        if (b->asking >> c & 1 && !w->failures[c].site)
            return true;
    return false;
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
    b->goes_on = b->asking != 0;
    if (!b->goes_on)
        return;
    for (int c = 0; c < width; c++) {
        const double *position = positions[b->asking >> c & 1 ? c : __builtin_ctz(b->asking)];
        for (int64_t i = 0; i < n_parameters; i++)
            b->position[i * width + c] = position[i];
    }
    memset(b->result, 0, (size_t)(n_parameters + 1) * (size_t)width * sizeof(double));
    leap_workspace_reset(&b->frame.workspace);
    for (int t = 0; t < e->n_threads; t++)
        leap_workspace_reset(&b->partials[t].workspace);
    e->compiled->prologue(&b->frame.workspace.context, e->model->data, b->frame.memory, b->position,
                          b->result);
    b->goes_on = can_go_on(b, &b->frame.workspace);
}

/* Where a thread's range of a loop starts. */
static int64_t boundary(const leap_evaluator *e, int64_t n_rows, int thread)
{
    int64_t unit = e->compiled->row_alignment;
    return thread == e->n_threads ? n_rows : n_rows / unit * thread / e->n_threads * unit;
}

static void run_rows(const leap_evaluator *e, int thread)
{
    const void *data = e->model->data;
    for (batch *b = e->batches; b < e->batches + e->n_batches; b++)
        if (b->goes_on)
            e->compiled->open(&b->partials[thread].workspace.context, data, b->frame.memory,
                              b->partials[thread].memory, thread == 0);
    int64_t tile = e->n_batches > 1 ? SHORT_TILE : LONG_TILE;
    for (ptrdiff_t loop = 0; loop < e->compiled->n_row_loops; loop++) {
        int64_t n_rows = e->model->rows[2 * loop + 1], end = boundary(e, n_rows, thread + 1);
        for (int64_t row = boundary(e, n_rows, thread); row < end; row += tile) {
            for (batch *b = e->batches; b < e->batches + e->n_batches; b++) {
                stage *partial = &b->partials[thread];
                if (b->goes_on && can_go_on(b, &partial->workspace))
                    e->compiled->row_loops[loop](&partial->workspace.context, data, b->frame.memory,
                                                 partial->memory, row,
                                                 row + tile < end ? row + tile : end);
            }
        }
    }
}

static const leap_failure *first_failure(const leap_evaluator *e, const batch *b, int lane)
{
    const leap_failure *failure = &b->frame.workspace.failures[lane];
    for (int t = 0; t < e->n_threads && !failure->site; t++)
        failure = &b->partials[t].workspace.failures[lane];
    return failure->site ? failure : NULL;
}

static leap_status finish_batch(const leap_evaluator *e, batch *b, leap_error *err)
{
    const leap_ast *ast = e->model->module->program->ast;
    for (int t = 0; t < e->n_threads && b->goes_on; t++) {
        const leap_workspace *w = &b->partials[t].workspace;
        leap_status st = leap_workspace_verdict(w, ast, LEAP_FAILED, err);
        if (st != LEAP_OK)
            return st;
        b->goes_on = can_go_on(b, w);
        e->compiled->close(e->model->data, b->frame.memory, b->partials[t].memory, t == 0);
    }
    if (b->goes_on)
        e->compiled->epilogue(&b->frame.workspace.context, e->model->data, b->frame.memory);
    return leap_workspace_verdict(&b->frame.workspace, ast, LEAP_FAILED, err);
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
    if (e->n_threads == 1) {
        run_rows(e, 0);
    } else {
#pragma omp parallel for num_threads(e->n_threads) schedule(static, 1)
        for (int t = 0; t < e->n_threads; t++)
            run_rows(e, t);
    }
    for (int i = 0, first = 0; i < e->n_batches; i++, first += width) {
        batch *b = &e->batches[i];
        leap_status st = b->asking ? finish_batch(e, b, err) : LEAP_OK;
        if (st != LEAP_OK)
            return st;
        deliver(e, b, results + first);
    }
    return LEAP_OK;
}

bool leap_evaluator_rejection(const leap_evaluator *e, int chain, leap_error *why)
{
    if (e->callback_room)
        return false;
    const batch *b = &e->batches[chain / e->compiled->batch_width];
    int lane = chain % e->compiled->batch_width;
    const leap_failure *failure = b->asking >> lane & 1 ? first_failure(e, b, lane) : NULL;
    if (failure)
        leap_failure_describe(failure, e->model->module->program->ast, why);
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
    leap_status st = leap_workspace_verdict(w, ast, LEAP_FAILED, err);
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
    for (const leap_output *o = info->outputs; *is_rejected && o < info->outputs + info->n_outputs;
         o++)
        for (int64_t i = 0; o->role == LEAP_OUTPUT_GENERATED && i < o->count; i++)
            values[o->offset + i] = NAN;
    return *is_rejected ? LEAP_OK : st;
}
