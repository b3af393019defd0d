#include "engine/cuda/draws.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "kernels/model/draws.h"
#include "runtime/workspace.h"

/* Longer copies go in pieces. A loop with much scratch gets fewer threads. */
enum { STAGING_BYTES = 8 << 20, SCRATCH_BYTES = 256 << 20, FILL_BLOCKS_EACH = 8 };

/* An array on the host and the device. A copy that is stale is filled, or copied from the other. */
typedef struct {
    char *host, *device;
    bool is_on_host, is_on_device, has_fill;
    leap_word fill;
    bool is_summed;
    void *wide_sums;
} mirror;

typedef struct {
    CUfunction function;
    int n_blocks;
} kernel;

struct leap_cuda_draws {
    leap_offload services;
    leap_queue *queue;
    const leap_compiled_model *model;
    const leap_device_code *device;
    const leap_draw_code *code;
    leap_loop_size *sizes;
    kernel *kernels;
    leap_draw_array *arrays;
    mirror *mirrors;
    CUfunction gather, fill, add_wide_sums;
    double scratch_bytes, record_bytes;

    CUstream stream;
    leap_draw_launch launch;
    char *staging; /* pinned; the first n_staged bytes are in use until the next wait */
    size_t staging_bytes, n_staged;
    leap_workspace *workspace; /* of the draw that is being written */
};

static bool is_ok(leap_cuda_draws *d)
{
    if (d->queue->status != LEAP_OK)
        d->workspace->status = leap_queue_status(d->queue, &d->workspace->err);
    return d->queue->status == LEAP_OK;
}

static bool finish(leap_cuda_draws *d)
{
    d->n_staged = 0;
    return leap_queue_finish(d->queue, d->stream);
}

static void upload(leap_cuda_draws *d, char *device, const char *host, size_t n_bytes)
{
    for (size_t done = 0, n = 0; done < n_bytes; done += n) {
        n = leap_min_size(n_bytes - done, d->staging_bytes);
        if (n > d->staging_bytes - d->n_staged && !finish(d))
            return;
        char *piece = memcpy(d->staging + d->n_staged, host + done, n);
        LEAP_QUEUE_CALL(d->queue, cuMemcpyHtoDAsync, (CUdeviceptr)(device + done), piece, n,
                        d->stream);
        d->n_staged += n;
    }
}

/* The stream has finished with the uploads' pieces before it overwrites them. */
static void download(leap_cuda_draws *d, char *host, const char *device, size_t n_bytes)
{
    for (size_t done = 0, n = 0; done < n_bytes; done += n) {
        n = leap_min_size(n_bytes - done, d->staging_bytes);
        leap_queue_download(d->queue, d->stream, d->staging, device + done, n);
        if (!finish(d))
            return;
        memcpy(host + done, d->staging, n);
    }
}

static void launch(leap_cuda_draws *d, CUfunction function, int n_blocks, int64_t n_rows)
{
    void *argument = &d->launch;
    d->launch.n_rows = n_rows;
    LEAP_QUEUE_CALL(d->queue, cuLaunchKernel, function, (unsigned)n_blocks, 1, 1, LEAP_TEAM_THREADS,
                    1, 1, 0, d->stream, &argument, NULL);
}

static int count_blocks(int64_t n_rows, double most)
{
    return (int)fmax(1.0, fmin(ceil((double)n_rows / LEAP_TEAM_THREADS), floor(most)));
}

static int64_t count_words(const leap_cuda_draws *d, int array)
{
    return d->arrays[array].n_bytes / (int64_t)sizeof(leap_word);
}

static void launch_over(leap_cuda_draws *d, CUfunction function, int array, leap_word operand)
{
    const int most = FILL_BLOCKS_EACH * d->queue->gpu->n_multiprocessors;
    d->launch.words[0].array = d->mirrors[array].device;
    d->launch.words[1] = operand;
    launch(d, function, count_blocks(count_words(d, array), most), count_words(d, array));
}

static void declare(leap_offload *gpu, int array, void *host, const leap_word *fill)
{
    mirror *m = &gpu->draws->mirrors[array];
    m->host = host;
    m->has_fill = fill != NULL;
    m->is_on_host = m->is_on_device = !fill;
    if (fill)
        m->fill = *fill;
}

static bool use_on_host(leap_offload *gpu, int array, bool will_write)
{
    leap_cuda_draws *d = gpu->draws;
    mirror *m = &d->mirrors[array];
    if (!m->is_on_host && m->has_fill)
        for (int64_t i = 0, n = count_words(d, array); i < n; i++)
            ((leap_word *)m->host)[i] = m->fill;
    else if (!m->is_on_host)
        download(d, m->host, m->device, (size_t)d->arrays[array].n_bytes);
    m->is_on_host = true;
    if (will_write)
        m->is_on_device = m->has_fill = false;
    return is_ok(d);
}

static void use_on_device(leap_cuda_draws *d, const leap_array_use *use)
{
    mirror *m = &d->mirrors[use->array];
    if (!m->is_on_device && m->has_fill)
        launch_over(d, d->fill, use->array, m->fill);
    else if (!m->is_on_device)
        upload(d, m->device, m->host, (size_t)d->arrays[use->array].n_bytes);
    m->is_on_device = true;
    if (use->is_written)
        m->is_on_host = m->has_fill = false;
}

/* Waits for the loop's totals, and its first failure. */
static bool collect(leap_cuda_draws *d, int number, leap_word *totals)
{
    const leap_draw_loop *loop = &d->code->loops[number];
    leap_word record[LEAP_RECORD_TOTALS + LEAP_MAX_WORDS] = {{0}};
    for (int i = 0; i < loop->n_totals; i++)
        d->launch.words[i].integer = loop->totals[i];
    launch(d, d->gather, 1, d->kernels[number].n_blocks);
    download(d, (char *)record, (const char *)d->launch.records,
             (size_t)(LEAP_RECORD_TOTALS + loop->n_totals) * sizeof(leap_word));
    if (!is_ok(d))
        return false;
    const int64_t site = record[LEAP_RECORD_SITE].integer;
    if (site > 0) {
        double table[1 + LEAP_MAX_MESSAGE_VALUES] = {1.0};
        memcpy(table + 1, record + LEAP_RECORD_VALUES, LEAP_MAX_MESSAGE_VALUES * sizeof(double));
        leap_context *context = &d->workspace->context;
        context->runtime->fail(context, &d->device->sites[site - 1], LEAP_EVERY_CHAIN, 1, table);
    }
    memcpy(totals, record + LEAP_RECORD_TOTALS, (size_t)loop->n_totals * sizeof(leap_word));
    return site == 0;
}

static bool run(leap_offload *gpu, int number, leap_word *scalars)
{
    leap_cuda_draws *d = gpu->draws;
    const leap_draw_loop *loop = &d->code->loops[number];
    if (d->sizes[number].n_rows <= 0)
        return true;
    for (int i = 0; i < loop->n_uses; i++)
        use_on_device(d, &loop->uses[i]);
    for (int i = 0; i < loop->n_uses; i++) {
        const mirror *m = &d->mirrors[loop->uses[i].array];
        d->launch.words[i].array = loop->uses[i].is_summed ? m->wide_sums : m->device;
    }
    memcpy(d->launch.words + loop->n_uses, scalars, (size_t)loop->n_scalars * sizeof *scalars);
    d->launch.n_scratch = d->sizes[number].n_scratch;
    d->launch.n_totals = loop->n_totals;
    launch(d, d->kernels[number].function, d->kernels[number].n_blocks, d->sizes[number].n_rows);
    for (const leap_array_use *use = loop->uses; use < loop->uses + loop->n_uses; use++)
        if (use->is_summed)
            launch_over(d, d->add_wide_sums, use->array,
                        (leap_word){.array = d->mirrors[use->array].wide_sums});
    return loop->can_fail || loop->n_totals > 0 ? collect(d, number, scalars) : is_ok(d);
}

/* A rejected draw, too, gives the outputs that it had reached. */
static void write_draw(void *owner, leap_context *context, const double *position, double *values)
{
    leap_cuda_draws *d = owner;
    d->workspace = context->workspace;
    d->launch.seed = d->workspace->seed;
    d->launch.chain = d->workspace->chain;
    d->launch.iteration = d->workspace->iteration;
    d->code->write(context, &d->services, d->model->data, position, values);
    for (int i = 0; i < d->code->n_arrays; i++)
        if (d->arrays[i].is_output)
            use_on_host(&d->services, i, false);
    finish(d);
    is_ok(d);
}

void leap_cuda_draws_serve(leap_cuda_draws *d, leap_draw_writer *writer)
{
    if (d)
        leap_draw_writer_delegate(writer, write_draw, d);
}

static leap_status choose_min_rows(int64_t *n_rows, leap_error *err)
{
    const char *wanted = getenv("LEAPSHARD_GPU_ROWS");
    *n_rows = LEAP_MIN_DRAW_ROWS;
    if (!wanted || !*wanted)
        return LEAP_OK;
    char *end = NULL;
    errno = 0;
    *n_rows = strtoll(wanted, &end, 10);
    if (errno || *end || *n_rows < 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "LEAPSHARD_GPU_ROWS is \"%s\", not a number of rows",
                         wanted);
    return LEAP_OK;
}

static void find_kernel(leap_cuda_draws *d, CUmodule module, int number)
{
    leap_queue *queue = d->queue;
    const leap_draw_loop *loop = &d->code->loops[number];
    kernel *k = &d->kernels[number];
    char name[32];
    snprintf(name, sizeof name, "leap_draw_%d", number);
    k->function = leap_queue_find_kernel(queue, module, name);
    int n_resident = 1;
    LEAP_QUEUE_CALL(queue, cuOccupancyMaxActiveBlocksPerMultiprocessor, &n_resident, k->function,
                    LEAP_TEAM_THREADS, 0);
    const double block_bytes =
        (double)d->sizes[number].n_scratch * LEAP_TEAM_THREADS * sizeof(double);
    k->n_blocks =
        count_blocks(d->sizes[number].n_rows, fmin(n_resident * queue->gpu->n_multiprocessors,
                                                   SCRATCH_BYTES / (block_bytes + 1)));
    d->scratch_bytes = fmax(d->scratch_bytes, k->n_blocks * block_bytes);
    d->record_bytes = fmax(d->record_bytes, (double)k->n_blocks * sizeof(leap_word) *
                                                (LEAP_RECORD_TOTALS + loop->n_totals));
    for (int i = 0; i < loop->n_uses; i++)
        d->mirrors[loop->uses[i].array].is_summed |= loop->uses[i].is_summed;
}

leap_status leap_cuda_draws_create(leap_queue *queue, CUmodule module,
                                   const leap_compiled_model *model, leap_cuda_draws **out,
                                   leap_error *err)
{
    const leap_device_code *device = model->code->compiled->device;
    const leap_draw_code *code = device->draws;
    int64_t n_min = 0, n_rows = 0;
    *out = NULL;
    leap_status st = code ? choose_min_rows(&n_min, err) : LEAP_OK;
    if (!code || st != LEAP_OK)
        return st;
    leap_allocations *memory = &queue->host_memory;
    leap_cuda_draws *d = LEAP_ZEROS(memory, leap_cuda_draws, 1);
    if (!d)
        return LEAP_OUT_OF_MEMORY(err);
    *d = (leap_cuda_draws){
        .services = {declare, use_on_host, run, n_min, d},
        .queue = queue,
        .model = model,
        .device = device,
        .code = code,
        .sizes = LEAP_ZEROS(memory, leap_loop_size, code->n_loops),
        .kernels = LEAP_ZEROS(memory, kernel, code->n_loops),
        .arrays = LEAP_ZEROS(memory, leap_draw_array, code->n_arrays),
        .mirrors = LEAP_ZEROS(memory, mirror, code->n_arrays),
        .launch = {.shard = model->context->shard, .n_shards = model->context->n_shards},
    };
    if (memory->has_failed)
        return LEAP_OUT_OF_MEMORY(err);
    code->measure(model->context, model->data, d->sizes, d->arrays);
    for (int k = 0; k < code->n_loops; k++)
        n_rows = leap_max(n_rows, d->sizes[k].n_rows);
    if (n_rows < n_min)
        return LEAP_OK;
    *out = d;
    for (int k = 0; k < code->n_loops; k++)
        find_kernel(d, module, k);
    d->gather = leap_queue_find_kernel(queue, module, "leap_gather");
    d->fill = leap_queue_find_kernel(queue, module, "leap_fill");
    d->add_wide_sums = leap_queue_find_kernel(queue, module, "leap_add_wide_sums");
    return leap_queue_status(queue, err);
}

typedef struct {
    const char *data;
    const leap_draw_array *wanted;
    ptrdiff_t offset;
} search;

static void compare_array(void *context, size_t offset, int64_t count)
{
    search *s = context;
    const void *array = NULL;
    memcpy(&array, s->data + offset, sizeof array);
    if (array == s->wanted->data && count * (int64_t)sizeof(double) >= s->wanted->n_bytes)
        s->offset = (ptrdiff_t)offset;
}

/* Where struct data points to the array, if the density has it on the device too; or -1. */
static ptrdiff_t find_in_density(const leap_cuda_draws *d, int array)
{
    search s = {d->model->data, &d->arrays[array], -1};
    if (s.wanted->data)
        d->device->visit_arrays(s.data, compare_array, &s);
    return s.offset;
}

void leap_cuda_draws_count(const leap_cuda_draws *d, leap_cuda_memory_need *need)
{
    if (!d)
        return;
    need->fixed_bytes += d->scratch_bytes + d->record_bytes;
    for (int i = 0; i < d->code->n_arrays; i++) {
        const double n_bytes = find_in_density(d, i) < 0 ? (double)d->arrays[i].n_bytes : 0.0;
        need->data_bytes += n_bytes;
        need->fixed_bytes += d->mirrors[i].is_summed ? LEAP_WIDE_WORDS * n_bytes : 0.0;
    }
}

void leap_cuda_draws_upload(leap_cuda_draws *d, const char *image)
{
    if (!d)
        return;
    leap_queue *queue = d->queue;
    d->staging_bytes = sizeof d->launch;
    for (int i = 0; i < d->code->n_arrays; i++) {
        mirror *m = &d->mirrors[i];
        const size_t n_bytes = (size_t)d->arrays[i].n_bytes;
        const ptrdiff_t offset = find_in_density(d, i);
        m->is_on_host = m->is_on_device = true;
        if (offset >= 0) {
            memcpy(&m->device, image + offset, sizeof m->device);
            continue;
        }
        m->device = leap_queue_allocate(queue, n_bytes);
        if (m->is_summed)
            m->wide_sums = leap_queue_allocate_zeros(queue, LEAP_WIDE_WORDS * n_bytes);
        if (d->arrays[i].data)
            leap_queue_upload(queue, m->device, d->arrays[i].data, n_bytes);
        else
            d->staging_bytes = leap_min_size(d->staging_bytes + n_bytes, STAGING_BYTES);
    }
    d->launch.scratch = leap_queue_allocate(queue, (size_t)d->scratch_bytes);
    d->launch.records = leap_queue_allocate(queue, (size_t)d->record_bytes);
    d->staging = leap_queue_allocate_pinned(queue, d->staging_bytes);
    d->stream = leap_queue_create_stream(queue);
}
