/* The CUDA engine. It gives the GPU its steps in graph batches: graphs launched back to back, which
 * fill one segment of the ring of draws. Two batches are enqueued at a time, also between calls, so
 * the GPU works on one while the host empties the other's segment. Whether batch k + 2 is launched,
 * and its length, follow from the reduced status of batch k, so all shards launch the same graphs.
 */
#include <assert.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "engine/cuda/sampler.h"
#include "engine/draw_ring.h"
#include "engine/engine_impl.h"

/* The longest that a graph batch of several steps should last. The host waits twice for each, for
 * its end and for its draws, so this is over 64 steps to a wait where a step takes under 1 ms. */
static const double graph_batch_ns = 150e6;

/* What a graph batch leaves in pinned memory. */
typedef struct {
    leap_device_status device_status;
    double status_words[LEAP_N_STATUS_WORDS];
    leap_pass_counts counts;
} batch_result;

typedef struct {
    int n_steps;
    CUevent begun, ended;
    batch_result *result;
} graph_batch;

typedef struct {
    int n_chains; /* with none, nothing below is used */
    leap_cuda_sampler sampler;
    leap_draw_writer *writer;

    graph_batch graph_batches[LEAP_N_SEGMENTS]; /* batch k is at k % LEAP_N_SEGMENTS */
    int64_t n_launched, n_completed;
    /* As of the last graph batch that completed. */
    leap_chain_totals totals;
    leap_pass_outcome outcome;
    int64_t rows_visited;
    int64_t step_ns; /* on this shard; 0 while unknown */

    /* On the shards that keep draws. */
    CUstream copy_stream;
    char *raw_draws; /* pinned: the segment of the last graph batch that completed */
    size_t n_raw, n_written;
    leap_draw_ring draws;
} cuda_engine;

/* The shards have agreed that all have engines, so from here on the others may wait for this one.
 */
static leap_cuda_sampler *expect_peers(cuda_engine *e)
{
    e->sampler.queue.has_peers = leap_comm_size(e->sampler.group) > 1;
    return &e->sampler;
}

static leap_status evaluate(leap_engine *engine, leap_probe *probes, const double *positions,
                            double *results, int64_t n_passes, leap_error *err)
{
    cuda_engine *e = engine->state;
    (void)probes;
    assert(e->n_completed == e->n_launched);
    if (e->n_chains == 0)
        return LEAP_OK;
    leap_status st = leap_cuda_sampler_evaluate(expect_peers(e), positions, results, n_passes, err);
    e->rows_visited = (int64_t)e->sampler.pass.counts->rows_visited;
    return st;
}

static bool rejection(leap_engine *engine, int chain, leap_order *order, leap_error *why)
{
    cuda_engine *e = engine->state;
    const leap_cuda_pass *pass = &e->sampler.pass;
    *order = pass->reports[chain].order;
    return leap_cuda_pass_failure(pass, chain, why) != LEAP_OK;
}

static leap_status begin(leap_engine *engine, const leap_sampler_settings *settings,
                         const double *positions, const double *results, leap_error *err)
{
    cuda_engine *e = engine->state;
    e->totals.n_running = e->n_chains;
    return e->n_chains == 0
               ? LEAP_OK
               : leap_cuda_sampler_begin(expect_peers(e), settings, positions, results, err);
}

static leap_status lend(leap_engine *engine, int chain, leap_chain *out, leap_error *err)
{
    cuda_engine *e = engine->state;
    assert(e->n_completed == e->n_launched && e->n_written == e->n_raw);
    return leap_cuda_sampler_lend(&e->sampler, chain, out, err);
}

static leap_status take_back(leap_engine *engine, int chain, leap_error *err)
{
    cuda_engine *e = engine->state;
    assert(e->n_completed == e->n_launched);
    e->totals.n_running = e->n_chains; /* until a graph batch says otherwise */
    return leap_cuda_sampler_return(&e->sampler, chain, err);
}

static void launch(cuda_engine *e, int n_steps)
{
    leap_queue *queue = &e->sampler.queue;
    const leap_sampler *a = &e->sampler.arguments;
    const int segment = (int)(e->n_launched++ % LEAP_N_SEGMENTS);
    graph_batch *batch = &e->graph_batches[segment];
    batch->n_steps = n_steps;
    LEAP_QUEUE_CALL(queue, cuEventRecord, batch->begun, queue->stream);
    leap_cuda_sampler_step(&e->sampler, segment, n_steps);
    leap_queue_download(queue, queue->stream, &batch->result->device_status, a->device_status,
                        sizeof(leap_device_status));
    leap_queue_download(queue, queue->stream, batch->result->status_words, a->status_words,
                        sizeof batch->result->status_words);
    leap_queue_download(queue, queue->stream, &batch->result->counts,
                        e->sampler.pass.arguments.counts, sizeof(leap_pass_counts));
    LEAP_QUEUE_CALL(queue, cuEventRecord, batch->ended, queue->stream);
}

/* Keeps both segments in use while the chains can go on. Takes the steps from *n_left. */
static void launch_graph_batches(cuda_engine *e, int64_t step_ns, int64_t *n_left)
{
    const double n_fitting = step_ns > 0 ? graph_batch_ns / (double)step_ns : 1.0;
    const int length = (int)fmin(fmax(n_fitting, 1.0), LEAP_MAX_STEPS);
    while (e->outcome == LEAP_PASS_HOLDS && e->totals.n_running > 0 && *n_left > 0 &&
           e->n_launched - e->n_completed < LEAP_N_SEGMENTS) {
        const int n_steps = *n_left < length ? (int)*n_left : length;
        launch(e, n_steps);
        *n_left -= n_steps;
    }
}

static int compare_draws(const void *left, const void *right)
{
    const leap_raw_draw *a = left, *b = right;
    if (a->iteration != b->iteration)
        return a->iteration < b->iteration ? -1 : 1;
    return (a->chain > b->chain) - (a->chain < b->chain);
}

/* Waits for the oldest graph batch, and brings its draws to the host. */
static void wait_for_batch(cuda_engine *e)
{
    leap_queue *queue = &e->sampler.queue;
    const leap_sampler *a = &e->sampler.arguments;
    const graph_batch *batch = &e->graph_batches[e->n_completed++ % LEAP_N_SEGMENTS];
    if (!leap_queue_wait(queue, batch->ended))
        return;
    const leap_device_status *device_status = &batch->result->device_status;
    e->totals = device_status->totals;
    e->rows_visited = (int64_t)batch->result->counts.rows_visited;
    e->outcome = leap_step_status_outcome(batch->result->status_words, a->n_shards);
    float elapsed_ms = 0.0f;
    LEAP_QUEUE_CALL(queue, cuEventElapsedTime, &elapsed_ms, batch->begun, batch->ended);
    if (e->outcome == LEAP_PASS_HOLDS) /* other passes may be cut short */
        e->step_ns = 1 + (int64_t)(1e6 * elapsed_ms / batch->n_steps);
    if (device_status->n_draws == 0)
        return;
    leap_queue_download(queue, e->copy_stream, e->raw_draws, device_status->segment,
                        device_status->n_draws * leap_sampler_draw_bytes(a->settings.n_parameters));
    e->n_written = 0;
    e->n_raw = leap_queue_finish(queue, e->copy_stream) ? device_status->n_draws : 0;
    if (e->draws.is_shared) /* the blocks of each GPU ran in an order of their own */
        qsort(e->raw_draws, e->n_raw, leap_sampler_draw_bytes(a->settings.n_parameters),
              compare_draws);
}

/* Turns the raw draws into values, as far as there is room for them. */
static leap_status write_draws(cuda_engine *e, leap_error *err)
{
    const leap_sampler *a = &e->sampler.arguments;
    const size_t draw_bytes = leap_sampler_draw_bytes(a->settings.n_parameters);
    leap_status st = LEAP_OK;
    while (st == LEAP_OK && e->n_written < e->n_raw && leap_draw_ring_room(&e->draws) > 0) {
        const leap_raw_draw *draw = (const void *)(e->raw_draws + e->n_written++ * draw_bytes);
        st = leap_draw_ring_add(&e->draws, draw, (const double *)(draw + 1), err);
    }
    return st == LEAP_OK ? leap_queue_status(&e->sampler.queue, err) : st;
}

/* What one host alone knows after a graph batch. The shards take the largest of each. */
enum { HAS_FAILED, WANTS_STOP, STEP_NS, N_FACTS };

static leap_status advance(leap_engine *engine, int64_t n_steps, double time_limit_s,
                           leap_chain_totals *status, leap_error *err)
{
    cuda_engine *e = engine->state;
    const double deadline_s = omp_get_wtime() + time_limit_s;
    const int64_t n_completed_before = e->n_completed;
    for (int64_t k = e->n_completed; k < e->n_launched; k++)
        n_steps -= e->graph_batches[k % LEAP_N_SEGMENTS].n_steps;
    leap_status st = LEAP_OK;
    bool is_idle = e->n_chains == 0;
    while (st == LEAP_OK && !is_idle) {
        st = write_draws(e, err);
        const bool is_late = e->n_completed > n_completed_before && omp_get_wtime() >= deadline_s;
        int64_t facts[N_FACTS] = {st != LEAP_OK, is_late || e->n_written < e->n_raw, e->step_ns};
        leap_comm_max_int64(engine->group, facts, N_FACTS);
        if (facts[HAS_FAILED])
            break;
        launch_graph_batches(e, facts[STEP_NS], &n_steps);
        if (facts[WANTS_STOP])
            break;
        if (e->n_completed < e->n_launched) {
            wait_for_batch(e);
        } else if (e->outcome == LEAP_PASS_HOLDS) {
            is_idle = true;
        } else {
            st = leap_cuda_sampler_recover(&e->sampler, e->outcome, err);
            if (e->outcome != LEAP_PASS_RAN_OUT)
                break;
            e->outcome = LEAP_PASS_HOLDS;
        }
    }
    *status = e->totals;
    if (!is_idle && status->n_running == 0) /* draws or a failure are still to come */
        status->n_running = 1;
    return st;
}

static leap_status take_draw(leap_engine *engine, leap_draw **draw, leap_error *err)
{
    cuda_engine *e = engine->state;
    return leap_draw_ring_take(&e->draws, draw, err);
}

static int64_t rows_visited(const leap_engine *engine)
{
    const cuda_engine *e = engine->state;
    return e->rows_visited;
}

static void destroy(leap_engine *engine)
{
    cuda_engine *e = engine->state;
    leap_queue_close(&e->sampler.queue);
    leap_draw_writer_destroy(e->writer);
}

static const leap_engine_ops cuda_ops = {
    .name = "cuda",
    .evaluate = evaluate,
    .rejection = rejection,
    .begin = begin,
    .lend = lend,
    .take_back = take_back,
    .advance = advance,
    .take_draw = take_draw,
    .rows_visited = rows_visited,
    .destroy = destroy,
};

static leap_status prepare_graph_batches(cuda_engine *e, const leap_engine_options *options,
                                         leap_error *err)
{
    leap_queue *queue = &e->sampler.queue;
    for (int i = 0; i < LEAP_N_SEGMENTS; i++) {
        e->graph_batches[i].begun = leap_queue_create_event(queue);
        e->graph_batches[i].ended = leap_queue_create_event(queue);
        e->graph_batches[i].result = leap_queue_allocate_pinned(queue, sizeof(batch_result));
    }
    if (e->sampler.segment_bytes > 0) {
        e->copy_stream = leap_queue_create_stream(queue);
        e->raw_draws = leap_queue_allocate_pinned(queue, e->sampler.segment_bytes);
        leap_draw_ring_init(&e->draws, &queue->host_memory, options, e->writer, 1);
    }
    return queue->host_memory.has_failed ? LEAP_OUT_OF_MEMORY(err) : leap_queue_status(queue, err);
}

leap_status leap_engine_create_cuda(const leap_engine_options *options,
                                    const leap_cuda_options *cuda, leap_engine **out,
                                    leap_error *err)
{
    *out = NULL;
    leap_engine *engine = leap_engine_allocate(&cuda_ops, options->group, sizeof(cuda_engine));
    if (!engine)
        return LEAP_OUT_OF_MEMORY(err);
    cuda_engine *e = engine->state;
    e->n_chains = options->n_chains;
    leap_status st = LEAP_OK;
    if (e->n_chains > 0) {
        st = leap_cuda_sampler_init(&e->sampler, options, cuda, err);
        if (st == LEAP_OK)
            st = leap_draw_writer_create(options->model, &e->writer, err);
        if (st == LEAP_OK) {
            engine->writer = e->writer;
            leap_cuda_draws_serve(e->sampler.pass.draws, e->writer);
            st = prepare_graph_batches(e, options, err);
        }
    }
    if (st == LEAP_OK)
        *out = engine;
    else
        leap_engine_destroy(engine);
    return st;
}
