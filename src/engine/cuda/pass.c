#include "engine/cuda/pass.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "jit/program_impl.h"
#include "kernels/sampler/step_status.h"
#include "model/callback.h"

/* CUDA's limit on the second dimension of a grid. */
enum { MAX_BATCHES = 65535 };

static const leap_compiled *compiled_of(const leap_cuda_pass *pass)
{
    return pass->model->module->compiled;
}

static int count_batches(const leap_cuda_pass *pass)
{
    return pass->arguments.n_chains / compiled_of(pass)->batch_width;
}

/* As many as all the batches can have resident at once, unless the rows would not fill them. */
static int choose_row_blocks(const leap_cuda_pass *pass)
{
    leap_queue *s = pass->queue;
    int64_t n_rows = 0;
    int n_resident = INT_MAX; /* on one multiprocessor */
    for (ptrdiff_t k = 0; k < compiled_of(pass)->n_row_loops; k++) {
        int n_blocks = 1;
        LEAP_QUEUE_CALL(s, cuOccupancyMaxActiveBlocksPerMultiprocessor, &n_blocks, pass->rows[k],
                        LEAP_ROW_THREADS, 0);
        if (n_blocks < n_resident)
            n_resident = n_blocks;
        if (pass->model->rows[2 * k + 1] > n_rows)
            n_rows = pass->model->rows[2 * k + 1];
    }
    const int64_t n_filled = (n_rows + LEAP_ROW_THREADS - 1) / LEAP_ROW_THREADS;
    const int64_t n_fitting = (int64_t)n_resident * s->gpu->n_multiprocessors / count_batches(pass);
    const int64_t n_blocks = n_filled < n_fitting ? n_filled : n_fitting;
    return n_blocks > 1 ? (int)n_blocks : 1;
}

leap_status leap_cuda_pass_init(leap_cuda_pass *pass, leap_queue *queue, const leap_model *model,
                                int n_chains, leap_error *err)
{
    const leap_compiled *compiled = model->module->compiled;
    const int width = compiled->batch_width;
    *pass = (leap_cuda_pass){
        .queue = queue,
        .model = model,
        .n_chains = n_chains,
        .arguments.n_chains = (n_chains + width - 1) / width * width,
        .rows = calloc((size_t)compiled->n_row_loops + 1, sizeof(CUfunction)),
    };
    if (!pass->rows)
        return LEAP_OUT_OF_MEMORY(err);
    if (compiled->n_row_loops > 0 && count_batches(pass) > MAX_BATCHES)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "a GPU runs at most %d chains of this program, not %d",
                         MAX_BATCHES * width, n_chains);
    if (leap_callback_of(model))
        return leap_queue_status(queue, err);
    const leap_cuda_source source = leap_cuda_source_of_module(model->module);
    CUmodule module = leap_queue_compile(queue, &source);
    pass->prologue = leap_queue_find_kernel(queue, module, "leap_prologue");
    pass->epilogue = leap_queue_find_kernel(queue, module, "leap_epilogue");
    for (int k = 0; k < compiled->n_row_loops; k++) {
        char name[32];
        snprintf(name, sizeof name, "leap_rows_%d", k);
        pass->rows[k] = leap_queue_find_kernel(queue, module, name);
    }
    pass->arguments.n_row_blocks = choose_row_blocks(pass);
    return queue->status == LEAP_OK
               ? leap_cuda_draws_create(queue, module, model, &pass->draws, err)
               : leap_queue_status(queue, err);
}

void leap_cuda_pass_free(leap_cuda_pass *pass)
{
    leap_cuda_draws_destroy(pass->draws);
    free(pass->rows);
}

size_t leap_cuda_pass_count_results(const leap_cuda_pass *pass)
{
    return (size_t)pass->arguments.n_chains * (size_t)(pass->model->info.n_parameters + 1);
}

size_t leap_cuda_pass_count_message(const leap_cuda_pass *pass)
{
    return leap_cuda_pass_count_results(pass) + LEAP_N_STATUS_WORDS;
}

static double pool_bytes(const leap_cuda_pass *pass, leap_pool_kind kind)
{
    const leap_pass *a = &pass->arguments;
    double n_owners = a->n_chains;
    if (kind >= LEAP_POOL_ROW_SCRATCH)
        n_owners = (double)count_batches(pass) * a->n_row_blocks * LEAP_ROW_THREADS;
    else if (kind >= LEAP_POOL_TEAM_SCRATCH)
        n_owners *= LEAP_TEAM_THREADS;
    return n_owners * (double)a->pools[kind].capacity * sizeof(double);
}

static void add_array(void *context, size_t offset, int64_t count)
{
    (void)offset;
    *(double *)context += (double)count * sizeof(double);
}

leap_memory_need leap_cuda_pass_need(const leap_cuda_pass *pass)
{
    const leap_compiled *compiled = compiled_of(pass);
    const size_t n_chains = (size_t)pass->arguments.n_chains;
    leap_memory_need need = {
        .chain_bytes = (double)(n_chains * (compiled->device->chain_context_bytes +
                                            sizeof(leap_device_failure)) +
                                leap_cuda_pass_count_message(pass) * sizeof(double)),
        .fixed_bytes = (double)(compiled->data_bytes + sizeof(leap_pass_counts)),
    };
    compiled->device->visit_arrays(pass->model->data, add_array, &need.data_bytes);
    leap_cuda_draws_count(pass->draws, &need);
    for (leap_pool_kind kind = 0; kind < LEAP_N_POOLS; kind++) {
        /* With fewer chains, a row kernel has as many blocks, unless they did not all fit. */
        if (kind >= LEAP_POOL_ROW_SCRATCH && pass->arguments.n_row_blocks > 1)
            need.fixed_bytes += pool_bytes(pass, kind);
        else
            need.chain_bytes += pool_bytes(pass, kind);
    }
    return need;
}

typedef struct {
    leap_queue *queue;
    const char *data;
    char *image; /* becomes the device's struct data */
} data_copy;

static void upload_array(void *context, size_t offset, int64_t count)
{
    const data_copy *copy = context;
    const size_t n_bytes = (size_t)count * sizeof(double);
    const void *array = NULL;
    memcpy(&array, copy->data + offset, sizeof array);
    void *memory = leap_queue_allocate(copy->queue, n_bytes);
    leap_queue_upload(copy->queue, memory, array, n_bytes);
    memcpy(copy->image + offset, &memory, sizeof memory);
}

leap_status leap_cuda_pass_upload(leap_cuda_pass *pass, leap_error *err)
{
    leap_queue *s = pass->queue;
    const leap_compiled *compiled = compiled_of(pass);
    leap_pass *a = &pass->arguments;
    const size_t n_chains = (size_t)a->n_chains;
    a->chain_contexts = leap_queue_allocate(s, n_chains * compiled->device->chain_context_bytes);
    a->results = leap_queue_allocate(s, leap_cuda_pass_count_message(pass) * sizeof(double));
    a->reports = leap_queue_allocate_zeros(s, n_chains * sizeof(leap_device_failure));
    a->counts = leap_queue_allocate_zeros(s, sizeof(leap_pass_counts));
    pass->reports = leap_queue_allocate_pinned(s, n_chains * sizeof(leap_device_failure));
    pass->counts = leap_queue_allocate_pinned(s, sizeof(leap_pass_counts));
    void *data = leap_queue_allocate(s, compiled->data_bytes);
    a->data = data;
    data_copy copy = {s, pass->model->data, leap_queue_allocate_pinned(s, compiled->data_bytes)};
    if (s->status != LEAP_OK)
        return leap_queue_status(s, err);
    memcpy(copy.image, copy.data, compiled->data_bytes);
    compiled->device->visit_arrays(copy.data, upload_array, &copy);
    leap_queue_upload(s, data, copy.image, compiled->data_bytes);
    leap_cuda_draws_upload(pass->draws, copy.image);
    leap_cuda_pass_fetch(pass); /* so that the copies are never undefined */
    leap_queue_finish(s, s->stream);
    return leap_queue_status(s, err);
}

/* A failure is a fatal report of chain 0, whose must_stop is what the density returned. It stays,
 * so no later pass holds. */
static void call_back(const leap_cuda_pass *pass)
{
    leap_queue *s = pass->queue;
    const leap_pass *a = &pass->arguments;
    LEAP_QUEUE_CALL(s, cuMemsetD8Async, (CUdeviceptr)a->results, 0,
                    leap_cuda_pass_count_results(pass) * sizeof(double), s->stream);
    const leap_density_batch batch = {.n_points = a->n_chains,
                                      .positions = a->positions,
                                      .position_stride = a->position_stride,
                                      .results = a->results,
                                      .stream = s->stream};
    const int returned = s->status == LEAP_OK ? leap_callback_call(pass->model, batch) : 0;
    if (returned == 0)
        return;
    const CUdeviceptr report = (CUdeviceptr)a->reports;
    LEAP_QUEUE_CALL(s, cuMemsetD32Async, report + offsetof(leap_device_failure, site), 1, 1,
                    s->stream);
    LEAP_QUEUE_CALL(s, cuMemsetD32Async, report + offsetof(leap_device_failure, must_stop),
                    (unsigned)returned, 1, s->stream);
}

bool leap_cuda_pass_can_be_captured(const leap_cuda_pass *pass)
{
    const leap_callback *callback = leap_callback_of(pass->model);
    return !callback || callback->where == LEAP_DENSITY_IN_CUDA_GRAPH;
}

void leap_cuda_pass_launch(leap_cuda_pass *pass)
{
    leap_queue *s = pass->queue;
    leap_pass *a = &pass->arguments;
    if (leap_callback_of(pass->model)) {
        call_back(pass);
        return;
    }
    leap_queue_launch(s, pass->prologue, a->n_chains, 1, LEAP_TEAM_THREADS, a);
    for (int k = 0; k < compiled_of(pass)->n_row_loops; k++)
        leap_queue_launch(s, pass->rows[k], a->n_row_blocks, count_batches(pass), LEAP_ROW_THREADS,
                          a);
    leap_queue_launch(s, pass->epilogue, a->n_chains, 1, LEAP_TEAM_THREADS, a);
}

void leap_cuda_pass_fetch(leap_cuda_pass *pass)
{
    leap_queue *s = pass->queue;
    leap_queue_download(s, s->stream, pass->reports, pass->arguments.reports,
                        (size_t)pass->n_chains * sizeof(leap_device_failure));
    leap_queue_download(s, s->stream, pass->counts, pass->arguments.counts,
                        sizeof(leap_pass_counts));
}

bool leap_cuda_pass_failure(const leap_cuda_pass *pass, int chain, leap_error *why)
{
    const leap_device_failure *report = &pass->reports[chain];
    if (report->site == 0)
        return false;
    if (leap_callback_of(pass->model)) {
        leap_callback_fail(pass->model, report->must_stop, why);
        return true;
    }
    leap_failure failure = {.site = &compiled_of(pass)->device->sites[report->site - 1]};
    memcpy(failure.values, report->values, sizeof failure.values);
    leap_failure_describe(&failure, pass->model->module->program->ast, why);
    return true;
}

bool leap_cuda_pass_blames_data(const leap_cuda_pass *pass, int chain)
{
    return !leap_callback_of(pass->model) &&
           compiled_of(pass)->device->sites[pass->reports[chain].site - 1].kind ==
               LEAP_FAILURE_DATA;
}

leap_status leap_cuda_pass_raise_capacities(leap_cuda_pass *pass, leap_comm *group, leap_error *err)
{
    const unsigned long long most = INT64_MAX / 2;
    int64_t needed[LEAP_N_POOLS];
    for (int kind = 0; kind < LEAP_N_POOLS; kind++)
        needed[kind] =
            (int64_t)(pass->counts->needed[kind] < most ? pass->counts->needed[kind] : most);
    leap_comm_max_int64(group, needed, LEAP_N_POOLS);
    bool has_grown = false;
    for (int kind = 0; kind < LEAP_N_POOLS; kind++) {
        leap_pool *pool = &pass->arguments.pools[kind];
        if (needed[kind] <= pool->capacity)
            continue;
        /* Later code may need more, so doubling keeps the repeats few. */
        pool->capacity = needed[kind] > 2 * pool->capacity ? needed[kind] : 2 * pool->capacity;
        leap_queue_release(pass->queue, pool->words);
        pool->words = NULL;
        has_grown = true;
    }
    return has_grown ? LEAP_OK
                     : LEAP_FAIL(err, LEAP_FAILED,
                                 "internal error: a pass ran out of memory, but asked for no more");
}

void leap_cuda_pass_allocate_pools(leap_cuda_pass *pass)
{
    for (leap_pool_kind kind = 0; kind < LEAP_N_POOLS; kind++) {
        leap_pool *pool = &pass->arguments.pools[kind];
        if (!pool->words && pool->capacity > 0)
            pool->words = leap_queue_allocate(pass->queue, (size_t)pool_bytes(pass, kind));
    }
}
