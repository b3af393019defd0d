/* The pass of a Stan program: its generated kernels, and its data on the device. */
#include <limits.h>
#include <string.h>

#include "base/minmax.h"
#include "engine/cuda/pass.h"
#include "runtime/failure.h"

/* CUDA's limit on the second dimension of a grid. */
enum { MAX_BATCHES = 65535 };

static const leap_compiled *compiled_of(const leap_cuda_pass *pass)
{
    return leap_compiled_model_of(pass->model)->code->compiled;
}

/* A batch's blocks: as many as can be resident for all batches at once, if the rows fill them. */
static int choose_row_blocks(const leap_cuda_pass *pass)
{
    leap_queue *queue = pass->queue;
    int64_t n_rows = 0;
    int64_t n_resident = INT_MAX; /* on one multiprocessor */
    for (ptrdiff_t k = 0; k < compiled_of(pass)->n_row_loops; k++) {
        int n_blocks = 1;
        LEAP_QUEUE_CALL(queue, cuOccupancyMaxActiveBlocksPerMultiprocessor, &n_blocks,
                        pass->rows[k], LEAP_ROW_THREADS, 0);
        n_resident = leap_min(n_resident, n_blocks);
        n_rows = leap_max(n_rows, leap_compiled_model_of(pass->model)->rows[2 * k + 1]);
    }
    const int64_t n_filled = (n_rows + LEAP_ROW_THREADS - 1) / LEAP_ROW_THREADS;
    const int64_t n_fitting = n_resident * queue->gpu->n_multiprocessors / pass->n_batches;
    return (int)leap_max(leap_min(n_filled, n_fitting), 1);
}

static leap_status init(leap_cuda_pass *pass, leap_error *err)
{
    leap_queue *queue = pass->queue;
    const leap_compiled_model *model = leap_compiled_model_of(pass->model);
    const leap_compiled *compiled = model->code->compiled;
    const int width = compiled->batch_width;
    pass->can_be_captured = true;
    pass->n_batches = (pass->n_chains + width - 1) / width;
    pass->arguments.n_chains = pass->n_batches * width;
    pass->rows = LEAP_ZEROS(&queue->host_memory, CUfunction, compiled->n_row_loops);
    if (!pass->rows)
        return LEAP_OUT_OF_MEMORY(err);
    if (compiled->n_row_loops > 0 && pass->n_batches > MAX_BATCHES)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "a GPU runs at most %d chains of this program, not %d",
                         MAX_BATCHES * width, pass->n_chains);
    const leap_cuda_source source = leap_cuda_source_of_code(model->code);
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
               : LEAP_OK;
}

static size_t count_context_bytes(const leap_cuda_pass *pass)
{
    return (size_t)pass->arguments.n_chains * compiled_of(pass)->device->chain_context_bytes;
}

static void add_array(void *context, size_t offset, int64_t count)
{
    (void)offset;
    *(double *)context += (double)count * sizeof(double);
}

static void add_need(const leap_cuda_pass *pass, leap_cuda_memory_need *need)
{
    const leap_compiled *compiled = compiled_of(pass);
    need->chain_bytes += (double)count_context_bytes(pass);
    need->fixed_bytes += (double)compiled->data_bytes;
    compiled->device->visit_arrays(leap_compiled_model_of(pass->model)->data, add_array,
                                   &need->data_bytes);
    leap_cuda_draws_count(pass->draws, need);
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

static void upload(leap_cuda_pass *pass)
{
    leap_queue *queue = pass->queue;
    const leap_compiled *compiled = compiled_of(pass);
    pass->arguments.chain_contexts = leap_queue_allocate(queue, count_context_bytes(pass));
    void *data = leap_queue_allocate(queue, compiled->data_bytes);
    pass->arguments.data = data;
    data_copy copy = {queue, leap_compiled_model_of(pass->model)->data,
                      leap_queue_allocate_pinned(queue, compiled->data_bytes)};
    if (queue->status != LEAP_OK)
        return;
    memcpy(copy.image, copy.data, compiled->data_bytes);
    compiled->device->visit_arrays(copy.data, upload_array, &copy);
    leap_queue_upload(queue, data, copy.image, compiled->data_bytes);
    leap_cuda_draws_upload(pass->draws, copy.image);
}

static void launch(leap_cuda_pass *pass)
{
    leap_queue *queue = pass->queue;
    leap_pass *a = &pass->arguments;
    leap_queue_launch(queue, pass->prologue, a->n_chains, 1, LEAP_TEAM_THREADS, a);
    for (int k = 0; k < compiled_of(pass)->n_row_loops; k++)
        leap_queue_launch(queue, pass->rows[k], a->n_row_blocks, pass->n_batches, LEAP_ROW_THREADS,
                          a);
    leap_queue_launch(queue, pass->epilogue, a->n_chains, 1, LEAP_TEAM_THREADS, a);
}

static leap_status describe(const leap_cuda_pass *pass, const leap_device_failure *found,
                            leap_error *why)
{
    leap_failure failure = {.site = &compiled_of(pass)->device->sites[found->site - 1]};
    memcpy(failure.values, found->values, sizeof failure.values);
    leap_failure_describe(&failure, leap_compiled_model_of(pass->model)->code->ast, why);
    return failure.site->kind == LEAP_FAILURE_DATA ? LEAP_BAD_INPUT : LEAP_FAILED;
}

const leap_cuda_pass_ops leap_cuda_program_ops = {
    .init = init,
    .add_need = add_need,
    .upload = upload,
    .launch = launch,
    .describe = describe,
};
