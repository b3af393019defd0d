#include "engine/cuda/sampler.h"

#include <assert.h>
#include <string.h>

#include "base/minmax.h"
#include "engine/draw_ring.h"
#include "engine/engine_impl.h"
#include "kernels/sampler/message.h"
#include "kernels/sampler/sampler.h"

/* A segment holds as many draws of each chain as fit, but at least one. */
enum { SEGMENT_BYTES = 32 << 20 };

/* The steps in each graph. Any number of steps is some launches of these. */
static const int graph_lengths[LEAP_N_GRAPHS] = {64, 8, 1};

static void compile(leap_cuda_sampler *sampler)
{
    const leap_cuda_source source = leap_cuda_source_of_sampler();
    leap_queue *queue = &sampler->queue;
    CUmodule module = leap_queue_compile(queue, &source);
    sampler->begin = leap_queue_find_kernel(queue, module, "leap_begin");
    sampler->resume = leap_queue_find_kernel(queue, module, "leap_resume");
    sampler->open = leap_queue_find_kernel(queue, module, "leap_open");
    sampler->pack = leap_queue_find_kernel(queue, module, "leap_pack");
    sampler->pack_status = leap_queue_find_kernel(queue, module, "leap_pack_status");
    sampler->advance = leap_queue_find_kernel(queue, module, "leap_advance");
}

/* The threads of a block: one for each item, up to a warp. Beyond that, sums cost barriers, so each
 * thread takes several items. */
static int team_for(int64_t n_items)
{
    int n_members = 1;
    while (n_members < LEAP_LARGEST_TEAM && n_members * (n_members < LEAP_WARP ? 1L : 4L) < n_items)
        n_members *= 2;
    return n_members;
}

/* The same on every shard, so that all add the shared parameters' terms in one order. */
static int chain_team(const leap_cuda_sampler *sampler)
{
    const leap_sampler *a = &sampler->arguments;
    const int64_t n_shared = leap_count_shared(&a->settings);
    return team_for(n_shared + (leap_count_all(&a->settings) - n_shared) / a->n_shards);
}

static bool packs_messages(const leap_cuda_sampler *sampler)
{
    return leap_has_locals(&sampler->arguments.settings);
}

/* The doubles that the shards sum, of which the status words are the last. */
static size_t count_message(const leap_cuda_sampler *sampler)
{
    const leap_sampler *a = &sampler->arguments;
    if (!packs_messages(sampler))
        return leap_cuda_pass_count_message(&sampler->pass);
    return (size_t)(a->n_chains * leap_sampler_message_length(a) + LEAP_N_STATUS_WORDS);
}

static bool will_sample(const leap_cuda_sampler *sampler)
{
    return sampler->arguments.settings.max_depth > 0;
}

static size_t count_padded(const leap_cuda_sampler *sampler)
{
    return (size_t)sampler->pass.arguments.n_chains;
}

static size_t position_bytes(const leap_cuda_sampler *sampler)
{
    return (size_t)sampler->arguments.settings.n_parameters * sizeof(double);
}

static size_t vector_bytes(const leap_cuda_sampler *sampler)
{
    return (size_t)leap_chain_length(&sampler->arguments.settings) * sizeof(double);
}

static void size_ring(leap_cuda_sampler *sampler, const leap_model *model)
{
    leap_sampler *a = &sampler->arguments;
    const size_t bytes_per_round =
        (size_t)a->n_chains * leap_sampler_draw_bytes(a->settings.n_parameters);
    /* Every shard has the same quota, whichever parameters it holds. */
    const size_t most_bytes =
        (size_t)a->n_chains * leap_sampler_draw_bytes(leap_count_all(&a->settings));
    a->quota = (int)leap_min_size(leap_max_size(SEGMENT_BYTES / most_bytes, 1), LEAP_MAX_STEPS);
    if (will_sample(sampler) && leap_draw_ring_is_needed(model, sampler->group))
        sampler->segment_bytes = (size_t)a->quota * bytes_per_round;
}

static leap_status check_memory(leap_cuda_sampler *sampler, leap_error *err)
{
    size_t each_bytes = position_bytes(sampler) + sizeof(int);
    if (will_sample(sampler))
        each_bytes += vector_bytes(sampler) + sizeof(leap_chain_state) + 2 * sizeof(int);
    leap_cuda_memory_need need = leap_cuda_pass_need(&sampler->pass);
    need.chain_bytes += (double)count_padded(sampler) * (double)each_bytes +
                        LEAP_N_SEGMENTS * (double)sampler->segment_bytes;
    need.fixed_bytes += sizeof(leap_device_status);
    return leap_cuda_memory_check(&sampler->queue, &need, &sampler->layout, err);
}

static void allocate(leap_cuda_sampler *sampler)
{
    leap_queue *queue = &sampler->queue;
    leap_sampler *a = &sampler->arguments;
    const leap_cuda_pass *pass = &sampler->pass;
    const size_t n_padded = count_padded(sampler);
    sampler->message = sampler->results =
        leap_queue_allocate_pinned(queue, leap_cuda_pass_count_message(pass) * sizeof(double));
    sampler->positions = leap_queue_allocate_pinned(queue, n_padded * position_bytes(sampler));
    a->starts = sampler->starts = leap_queue_allocate(queue, n_padded * position_bytes(sampler));
    a->message = a->results = pass->arguments.results;
    if (packs_messages(sampler)) {
        sampler->message =
            leap_queue_allocate_pinned(queue, count_message(sampler) * sizeof(double));
        a->message = leap_queue_allocate_zeros(queue, count_message(sampler) * sizeof(double));
    }
    a->reports = pass->arguments.reports;
    a->status_words = a->message + count_message(sampler) - LEAP_N_STATUS_WORDS;
    a->device_status = leap_queue_allocate_zeros(queue, sizeof(leap_device_status));
    sampler->is_given = leap_queue_allocate_zeros(queue, n_padded * sizeof(int));
    LEAP_QUEUE_CALL(queue, cuMemsetD32Async, (CUdeviceptr)sampler->is_given, 1, (size_t)a->n_chains,
                    queue->stream);
    if (!will_sample(sampler))
        return;
    a->states = leap_queue_allocate_zeros(queue, n_padded * sizeof(leap_chain_state));
    a->vectors = leap_queue_allocate_zeros(queue, n_padded * vector_bytes(sampler));
    a->is_asking = leap_queue_allocate_zeros(queue, n_padded * sizeof(int));
    a->room = leap_queue_allocate(queue, n_padded * sizeof(int));
    for (int i = 0; i < LEAP_N_SEGMENTS && sampler->segment_bytes > 0; i++)
        sampler->segments[i] = leap_queue_allocate(queue, sampler->segment_bytes);
}

leap_status leap_cuda_sampler_init(leap_cuda_sampler *sampler, const leap_engine_options *options,
                                   const leap_cuda_options *cuda, leap_error *err)
{
    const leap_model_info *info = leap_model_describe(options->model);
    const int n_shards = leap_comm_size(options->group);
    *sampler = (leap_cuda_sampler){
        .group = options->group,
        .layout = {options->n_chains, n_shards, cuda->n_groups, info->n_rows > 0},
        .arguments = {.settings = cuda->sampler,
                      .first_chain = options->first_chain,
                      .n_chains = options->n_chains,
                      .n_shards = n_shards},
    };
    size_ring(sampler, options->model);
    leap_queue_open(&sampler->queue, cuda->gpu, cuda->nccl);
    compile(sampler);
    leap_status st = leap_cuda_pass_init(&sampler->pass, &sampler->queue, options->model,
                                         options->n_chains, err);
    if (st == LEAP_OK)
        st = check_memory(sampler, err);
    if (st == LEAP_OK)
        st = leap_cuda_pass_upload(&sampler->pass, err);
    if (st != LEAP_OK)
        return st;
    allocate(sampler);
    return leap_queue_status(&sampler->queue, err);
}

static bool fetch_message(leap_cuda_sampler *sampler)
{
    leap_queue *queue = &sampler->queue;
    leap_queue_download(queue, queue->stream, sampler->message, sampler->arguments.message,
                        count_message(sampler) * sizeof(double));
    return leap_queue_finish(queue, queue->stream);
}

static bool reduces_on_host(const leap_cuda_sampler *sampler)
{
    return sampler->arguments.n_shards > 1 && !sampler->queue.nccl;
}

/* A pass, the packing of its status words, and the step's one all-reduce. */
static void enqueue_pass(leap_cuda_sampler *sampler, leap_sampler *arguments)
{
    leap_queue *queue = &sampler->queue;
    const size_t count = count_message(sampler);
    sampler->pass.ops->launch(&sampler->pass);
    if (packs_messages(sampler))
        leap_queue_launch(queue, sampler->pack, arguments->n_chains, 1, chain_team(sampler),
                          arguments);
    leap_queue_launch(queue, sampler->pack_status, 1, 1, team_for(arguments->n_chains), arguments);
    if (queue->nccl) {
        leap_nccl_sum(queue->nccl, (CUdeviceptr)arguments->message, count, queue->stream);
    } else if (reduces_on_host(sampler) && fetch_message(sampler)) {
        leap_comm_sum(sampler->group, sampler->message, count);
        leap_queue_upload(queue, arguments->message, sampler->message, count * sizeof(double));
    }
}

/* The padding repeats the last chain, so that it fails no check that the chains pass. */
static void upload_starts(leap_cuda_sampler *sampler, const double *positions)
{
    const size_t n_chains = (size_t)sampler->arguments.n_chains, n_bytes = position_bytes(sampler);
    for (size_t c = 0; c < count_padded(sampler); c++)
        memcpy((char *)sampler->positions + c * n_bytes,
               (const char *)positions + (c < n_chains ? c : n_chains - 1) * n_bytes, n_bytes);
    leap_queue_upload(&sampler->queue, sampler->starts, sampler->positions,
                      count_padded(sampler) * n_bytes);
}

static size_t result_bytes(const leap_cuda_sampler *sampler)
{
    return (size_t)sampler->arguments.n_chains * (position_bytes(sampler) + sizeof(double));
}

static void set_positions(leap_cuda_sampler *sampler, const int *is_asking, const double *positions,
                          int64_t stride)
{
    sampler->pass.arguments.is_asking = is_asking;
    sampler->pass.arguments.positions = positions;
    sampler->pass.arguments.position_stride = stride;
}

/* After the message has been fetched. */
static leap_status deliver(leap_cuda_sampler *sampler, double *results, leap_error *err)
{
    leap_queue *queue = &sampler->queue;
    const leap_sampler *a = &sampler->arguments;
    if (packs_messages(sampler)) {
        leap_queue_download(queue, queue->stream, sampler->results, a->results,
                            result_bytes(sampler));
        if (!leap_queue_finish(queue, queue->stream))
            return leap_queue_status(queue, err);
        for (int c = 0; c < a->n_chains; c++)
            leap_message_unpack(sampler->message + c * leap_sampler_message_length(a),
                                sampler->results + c * (a->settings.n_parameters + 1),
                                leap_count_shared(&a->settings), NULL, 0);
    }
    memcpy(results, sampler->results, result_bytes(sampler));
    return LEAP_OK;
}

leap_status leap_cuda_sampler_evaluate(leap_cuda_sampler *sampler, const double *positions,
                                       double *results, int64_t n_passes, leap_error *err)
{
    leap_sampler arguments = sampler->arguments;
    arguments.states = NULL;
    set_positions(sampler, sampler->is_given, sampler->starts, arguments.settings.n_parameters);
    upload_starts(sampler, positions);
    for (;;) {
        for (int64_t pass = 0; pass < n_passes; pass++)
            enqueue_pass(sampler, &arguments);
        leap_cuda_pass_fetch(&sampler->pass);
        if (!fetch_message(sampler))
            return leap_queue_status(&sampler->queue, err);
        const leap_pass_outcome outcome = leap_step_status_outcome(
            sampler->message + count_message(sampler) - LEAP_N_STATUS_WORDS, arguments.n_shards);
        if (outcome == LEAP_PASS_HOLDS)
            return deliver(sampler, results, err);
        const leap_status st = leap_cuda_sampler_recover(sampler, outcome, err);
        if (st != LEAP_OK || outcome != LEAP_PASS_RAN_OUT)
            return st;
    }
}

leap_status leap_cuda_sampler_begin(leap_cuda_sampler *sampler,
                                    const leap_sampler_settings *settings, const double *positions,
                                    const double *results, leap_error *err)
{
    leap_queue *queue = &sampler->queue;
    leap_sampler *a = &sampler->arguments;
    assert(leap_chain_length(settings) <= leap_chain_length(&a->settings));
    a->settings = *settings;
    upload_starts(sampler, positions);
    memcpy(sampler->results, results, result_bytes(sampler));
    leap_queue_upload(queue, sampler->pass.arguments.results, sampler->results,
                      result_bytes(sampler));
    leap_queue_launch(queue, sampler->begin, (int)count_padded(sampler), 1, chain_team(sampler), a);
    return leap_queue_status(queue, err);
}

/* The arguments as if that chain were the first. */
static leap_sampler arguments_from(const leap_cuda_sampler *sampler, int chain)
{
    leap_sampler one = sampler->arguments;
    one.states += chain;
    one.vectors += chain * leap_chain_length(&one.settings);
    return one;
}

static leap_chain lent_chain(const leap_cuda_sampler *sampler, int chain)
{
    const leap_sampler_settings *settings = &sampler->arguments.settings;
    return (leap_chain){settings, sampler->lent_states + chain,
                        sampler->lent_vectors + chain * leap_chain_length(settings)};
}

leap_status leap_cuda_sampler_lend(leap_cuda_sampler *sampler, int chain, leap_chain *out,
                                   leap_error *err)
{
    leap_queue *queue = &sampler->queue;
    const size_t n_chains = (size_t)sampler->arguments.n_chains;
    if (!sampler->lent_states) {
        sampler->lent_states =
            leap_queue_allocate_pinned(queue, n_chains * sizeof(leap_chain_state));
        sampler->lent_vectors = leap_queue_allocate_pinned(queue, n_chains * vector_bytes(sampler));
    }
    if (leap_queue_status(queue, err) != LEAP_OK)
        return leap_queue_status(queue, err);
    const leap_sampler one = arguments_from(sampler, chain);
    *out = lent_chain(sampler, chain);
    leap_queue_download(queue, queue->stream, out->state, one.states, sizeof *one.states);
    if (vector_bytes(sampler) > 0)
        leap_queue_download(queue, queue->stream, out->vectors, one.vectors, vector_bytes(sampler));
    leap_queue_finish(queue, queue->stream);
    return leap_queue_status(queue, err);
}

leap_status leap_cuda_sampler_return(leap_cuda_sampler *sampler, int chain, leap_error *err)
{
    leap_queue *queue = &sampler->queue;
    leap_sampler one = arguments_from(sampler, chain);
    const leap_chain lent = lent_chain(sampler, chain);
    leap_queue_upload(queue, one.states, lent.state, sizeof *one.states);
    leap_queue_upload(queue, one.vectors, lent.vectors, vector_bytes(sampler));
    leap_queue_launch(queue, sampler->resume, 1, 1, chain_team(sampler), &one);
    return leap_queue_status(queue, err);
}

static void enqueue_steps(void *context, int n_steps)
{
    leap_cuda_sampler *sampler = context;
    leap_sampler *a = &sampler->arguments;
    const leap_chain first = {&a->settings, a->states, a->vectors};
    set_positions(sampler, a->is_asking, leap_reparam_asked_on_device(&first),
                  leap_chain_length(&a->settings));
    for (int step = 0; step < n_steps; step++) {
        enqueue_pass(sampler, a);
        leap_queue_launch(&sampler->queue, sampler->advance, a->n_chains, 1, chain_team(sampler),
                          a);
    }
}

void leap_cuda_sampler_step(leap_cuda_sampler *sampler, int segment, int n_steps)
{
    leap_queue *queue = &sampler->queue;
    leap_sampler *a = &sampler->arguments;
    a->segment = sampler->segments[segment];
    leap_queue_launch(queue, sampler->open, 1, 1, team_for(a->n_chains), a);
    if (reduces_on_host(sampler) || !sampler->pass.can_be_captured) {
        enqueue_steps(sampler, n_steps);
        return;
    }
    /* All the graphs are captured at once, so that the steady state captures none. */
    for (int i = 0; i < LEAP_N_GRAPHS; i++) {
        if (!sampler->graphs[i])
            sampler->graphs[i] =
                leap_queue_capture(queue, enqueue_steps, sampler, graph_lengths[i]);
    }
    for (int i = 0; i < LEAP_N_GRAPHS; i++) {
        for (; n_steps >= graph_lengths[i]; n_steps -= graph_lengths[i])
            LEAP_QUEUE_CALL(queue, cuGraphLaunch, sampler->graphs[i], queue->stream);
    }
}

/* Collective, and agreed. The graphs hold the old pools' addresses. */
static leap_status grow(leap_cuda_sampler *sampler, leap_error *err)
{
    for (int i = 0; i < LEAP_N_GRAPHS; i++) {
        leap_queue_release(&sampler->queue, sampler->graphs[i]);
        sampler->graphs[i] = NULL;
    }
    leap_status st = leap_cuda_pass_raise_capacities(&sampler->pass, sampler->group, err);
    if (st == LEAP_OK)
        st = leap_comm_agree(sampler->group, check_memory(sampler, err), err);
    if (st != LEAP_OK)
        return st;
    leap_cuda_pass_allocate_pools(&sampler->pass);
    return leap_queue_status(&sampler->queue, err);
}

/* A fatal error of the program on this shard, or else a chain that could not go on. */
static leap_status find_failure(leap_cuda_sampler *sampler, leap_error *err)
{
    leap_queue *queue = &sampler->queue;
    const leap_sampler *a = &sampler->arguments;
    for (int c = 0; c < a->n_chains; c++) {
        if (leap_report_is_fatal(&sampler->pass.reports[c]))
            return leap_cuda_pass_failure(&sampler->pass, c, err);
    }
    if (!will_sample(sampler))
        return LEAP_OK;
    const size_t n_bytes = (size_t)a->n_chains * sizeof(leap_chain_state);
    leap_chain_state *states = leap_queue_allocate_pinned(queue, n_bytes);
    leap_queue_download(queue, queue->stream, states, a->states, n_bytes);
    if (!leap_queue_finish(queue, queue->stream))
        return leap_queue_status(queue, err);
    for (int c = 0; c < a->n_chains; c++) {
        if (leap_sampler_has_failed(&(leap_chain){.state = &states[c]}))
            return leap_engine_fail_chain(a->first_chain + c, states[c].phase, err);
    }
    return LEAP_OK;
}

leap_status leap_cuda_sampler_recover(leap_cuda_sampler *sampler, leap_pass_outcome outcome,
                                      leap_error *err)
{
    leap_queue *queue = &sampler->queue;
    if (outcome == LEAP_PASS_DISAGREES)
        return leap_engine_fail_shards(sampler->arguments.first_chain, err);
    leap_cuda_pass_fetch(&sampler->pass);
    if (!leap_queue_finish(queue, queue->stream))
        return leap_queue_status(queue, err);
    return outcome == LEAP_PASS_RAN_OUT ? grow(sampler, err) : find_failure(sampler, err);
}
