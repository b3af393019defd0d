/* Set-up reads the inputs, checks that every rank has the same ones, and chooses a device. For that
 * device it lays the ranks out, builds the code, loads the data and creates the engine. If a GPU
 * that the user did not ask for fails, those last steps are repeated for the CPU. */
#include "job/job.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/console.h"
#include "base/digest.h"
#include "base/minmax.h"
#include "jit/reductions.h"
#include "job/copies.h"
#include "job/inputs.h"
#include "linalg/blas.h"
#include "resources/cores.h"
#include "resources/memory.h"

bool leap_job_is_root(const leap_job *job)
{
    return leap_comm_rank(job->grid.world) == 0;
}

int leap_job_count_threads(const leap_job *job)
{
    return job->layout.n_chain_threads * job->layout.n_row_threads;
}

void leap_job_warn(const leap_job *job, const char *format, ...)
{
    if (!leap_job_is_root(job))
        return;
    char text[2 * LEAP_ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(leap_messages(), "warning: %s\n", text);
}

leap_status leap_job_check_memory(const leap_job *job, leap_error *err)
{
    return leap_comm_agree(job->grid.world, leap_allocations_status(&job->memory, err), err);
}

/* A second reader of a pipe would find it empty, or wait for ever. */
static leap_status check_streams(const leap_job_request *request, int n_ranks, leap_error *err)
{
    if (leap_data_is_stream(request->start.initial.path))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--init %s must be an ordinary file, since each chain reads it",
                         request->start.initial.path);
    const char *stream = leap_inputs_find_stream(request->data);
    if (!stream && leap_data_is_stream(request->other_input.path))
        stream = request->other_input.path;
    if (!stream && leap_data_is_stream(request->program_name))
        stream = request->program_name;
    if (stream && n_ranks > 1)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s must be an ordinary file, since each of the %d ranks reads it", stream,
                         n_ranks);
    return LEAP_OK;
}

/* Local. Also draws a seed if one is needed; every rank later takes rank 0's. */
static leap_status read_inputs(leap_job *job, int n_ranks, leap_data **data, leap_error *err)
{
    const leap_job_request *request = job->request;
    if (request->layout.n_shards != LEAP_AUTO && n_ranks % request->layout.n_shards != 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--shards %" PRId64 " does not divide the %d rank%s of this run; "
                         "start a multiple of %" PRId64 ", as with mpirun -n %" PRId64,
                         request->layout.n_shards, n_ranks, leap_plural(n_ranks),
                         request->layout.n_shards, request->layout.n_shards);
    uint32_t fresh = 0;
    if (request->seed == LEAP_AUTO && getentropy(&fresh, sizeof fresh) != 0)
        return LEAP_FAIL(err, LEAP_FAILED, "the system gave no random seed; pass --seed");
    job->seed = request->seed == LEAP_AUTO ? fresh : (uint64_t)request->seed;
    leap_status st = check_streams(request, n_ranks, err);
    if (st == LEAP_OK)
        st = leap_inputs_open_program(request, &job->program, err);
    return st == LEAP_OK ? leap_inputs_open_data(request, job->program, data, err) : st;
}

/* Fewer local parameters cost little to send, and keep their place in the metric's directions. On
 * one shard only memory is gained, so it takes more. */
enum { MIN_LOCAL_ON_SHARDS = 1024, MIN_LOCAL_ALONE = 100000 };

/* The shards decide whether there are local parameters, but never which they are, since a run may
 * resume on any number. */
static void choose_locality(const leap_job_request *request, int n_shards,
                            leap_build_options *build)
{
    const char *given = getenv("LEAPSHARD_LOCAL_PARAMETERS");
    const int64_t usual = n_shards > 1 ? MIN_LOCAL_ON_SHARDS : MIN_LOCAL_ALONE;
    const int64_t least = given ? strtoll(given, NULL, 10) : usual;
    if (request->has_saved_chains) {
        build->min_local_parameters = request->has_saved_local_parameters;
        build->min_local_groups = request->saved_min_local_groups;
    } else {
        build->min_local_parameters = request->may_have_local_parameters ? least : 0;
        build->min_local_groups = leap_min(least > 0 ? least : usual, MIN_LOCAL_ON_SHARDS);
    }
}

leap_build_options leap_job_choose_build(const leap_job_request *request, int n_chains,
                                         int n_shards, bool for_gpu)
{
    leap_build_options build = request->build;
    choose_locality(request, n_shards, &build);
    build.n_chains = n_chains;
    build.for_gpu = for_gpu;
    build.with_initial = request->start.initial.path != NULL;
    return build;
}

/* Collective, and agreed. Unless st is a failure on some rank, adopts the layout, and builds its
 * code if the previous layout's will not do. */
static leap_status build(leap_job *job, leap_comm *world, leap_layout layout, const leap_data *data,
                         leap_status st, leap_error *err)
{
    int64_t fits = job->module && layout.n_evaluator_chains == job->layout.n_evaluator_chains;
    leap_comm_min_int64(world, &fits, 1);
    job->layout = layout;
    st = leap_comm_agree(world, st, err);
    if (st != LEAP_OK || fits)
        return st;
    leap_module_destroy(job->module);
    job->module = NULL;
    leap_build_options options = leap_job_choose_build(job->request, layout.n_evaluator_chains,
                                                       layout.n_shards, job->device.is_gpu);
    options.keeps_data_checks = job->keeps_data_checks;
    options.collapsing = job->work.collapses ? options.collapsing : LEAP_COLLAPSE_NEVER;
    options.ranks = world;
    st =
        leap_module_create(job->program, job->request->callback, data, &options, &job->module, err);
    return leap_comm_agree(world, st, err);
}

/* Collective. Local parameters, and so the sizes, depend on whether there are several shards. */
static leap_status measure(const leap_job *job, leap_comm *world, const leap_data *data,
                           int n_shards, leap_layout_request *request, leap_error *err)
{
    const leap_build_options one =
        leap_job_choose_build(job->request, 1, n_shards, job->device.is_gpu);
    leap_status st = LEAP_OK;
    if (leap_comm_rank(world) == 0)
        st = leap_program_measure(job->program, data, &one, false, &request->footprint, err);
    leap_comm_broadcast(world, &request->footprint, sizeof request->footprint, 0);
    request->sampler = leap_sampler_measure(job->request, job->context, &request->footprint);
    return st;
}

/* Before the memory that is left is measured. */
static leap_status prepare_algebra(leap_error *err)
{
    if (leap_blas_prepare())
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "too little memory: ulimit -v or ulimit -d leaves no room for the %d MiB that "
                     "OpenBLAS maps; raise the limit",
                     LEAP_BLAS_BUFFER_BYTES >> 20);
}

/* The code depends on the layout, but only the code tells whether there are row loops to divide.
 * Most programs have them, so the first layout assumes so. */
static leap_status lay_out(leap_job *job, leap_comm *world, leap_cores cores, const leap_data *data,
                           leap_error *err)
{
    leap_layout_request request = {
        .n_ranks = leap_comm_size(world),
        .n_cores = cores.n_own,
        .n_chains = (int)job->n_chains,
        .n_shards = (int)job->request->layout.n_shards,
        .n_threads = (int)job->request->layout.n_threads,
        .n_data = job->work.n_numbers,
        .is_generate_only = job->request->is_generate_only,
        .has_rows = true,
        .gpu_bytes = job->device.gpu_bytes,
    };
    const char *limit = NULL;
    leap_status st = leap_comm_agree(world, prepare_algebra(err), err);
    if (st != LEAP_OK)
        return st;
    request.host_bytes = leap_memory_find_share(world, &limit);
    const int most_shards = request.n_shards == LEAP_AUTO ? request.n_ranks : request.n_shards;
    st = measure(job, world, data, most_shards, &request, err);
    st = build(job, world, leap_layout_choose(&request), data, st, err);
    if (st != LEAP_OK)
        return st;
    request.has_rows = leap_module_describe(job->module).n_row_loops > 0 ||
                       request.footprint.n_local_parameters > 0;
    leap_comm_broadcast(world, &request.has_rows, sizeof request.has_rows, 0);
    st = leap_device_check_gain(&job->device, request.has_rows, err);
    const leap_layout layout = leap_layout_choose(&request);
    if (st == LEAP_OK && layout.n_shards == 1 && most_shards > 1 &&
        request.footprint.n_local_parameters > 0)
        st = measure(job, world, data, 1, &request, err);
    if (st == LEAP_OK)
        st = leap_layout_check_fits(&request, layout.n_shards, limit, err);
    job->needed_bytes = leap_layout_host_bytes(&request, layout.n_shards);
    job->host_bytes = request.host_bytes;
    return build(job, world, layout, data, st, err);
}

/* Collective over the group. */
static leap_status create_model(leap_job *job, leap_data *data, bool prints, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    const leap_model_options model_options = {
        .group = grid->group,
        .shard = grid->shard,
        .n_shards = grid->n_shards,
        .seed = job->seed,
        .data_seed = job->request->fit_seed,
        .prints = prints && leap_job_is_root(job),
        .n_row_threads = job->layout.n_row_threads,
        .failed_early = &job->failed_early,
    };
    leap_status st =
        leap_comm_agree(grid->group, leap_program_add_reductions(job->program, data, err), err);
    if (st == LEAP_OK)
        st = leap_model_create(job->module, data, &model_options, &job->model, err);
    if (st != LEAP_OK)
        return st;
    job->info = leap_model_describe(job->model);
    const int64_t n_values = grid->chains.count * (job->info->n_parameters + 1);
    job->positions = LEAP_ZEROS(&job->memory, double, n_values);
    job->results = LEAP_ZEROS(&job->memory, double, n_values);
    job->probes = LEAP_ZEROS(&job->memory, leap_probe, grid->chains.count);
    if (job->memory.has_failed)
        return LEAP_OUT_OF_MEMORY(err);
    return leap_axis_labels_copy(&job->labels, job->program, job->info, data, err);
}

static leap_status create_engine(leap_job *job, leap_error *err)
{
    const leap_grid *grid = &job->grid;
    const leap_engine_options engine_options = {
        .model = job->model,
        .group = grid->group,
        .first_chain = grid->chains.first,
        /* An engine that only writes draws needs no room for each chain's gradient. */
        .n_chains =
            job->request->is_generate_only ? grid->chains.count > 0 : (int)grid->chains.count,
        .n_chain_threads = job->layout.n_chain_threads,
        .n_row_threads = job->layout.n_row_threads,
    };
    const int64_t n = job->info->n_parameters;
    const leap_parameter_layout *layout = &job->info->parameters;
    const leap_sampler_settings sampler =
        job->request->choose_sampler
            ? job->request->choose_sampler(job->context, n, layout)
            : (leap_sampler_settings){.n_parameters = n, .layout = *layout};
    return leap_device_create_engine(&job->device, grid, &engine_options, &sampler, &job->engine,
                                     err);
}

/* The inputs have been compared, but a file may have changed since, or link to others that differ.
 */
static leap_status check_same_model(const leap_job *job, leap_error *err)
{
    const leap_model_info *info = job->info;
    uint64_t digest = leap_digest_add(leap_digest_of(info->parameters.n_all, info->n_outputs),
                                      (uint64_t)info->n_rows);
    for (int i = 0; i < info->digests.count; i++)
        digest += info->digests.items[i].as_reals;
    return leap_copies_compare(job->grid.world, digest, err, "programs or data");
}

static void announce_collapse(const leap_collapse_report *report)
{
    if (report->n_rows > 0)
        fprintf(leap_messages(),
                "collapsed: %" PRId64 " rows to %" PRId64 " of sufficient statistics\n",
                report->n_rows, report->n_summary_rows);
    if (report->why_kept)
        fprintf(leap_messages(), "every row of the loop at line %d is kept: %s\n",
                report->kept_line, report->why_kept);
}

static void announce(const leap_job *job, leap_cores cores)
{
    const leap_job_request *request = job->request;
    const leap_grid *grid = &job->grid;
    const leap_module_info module = leap_module_describe(job->module);
    const int n_threads = leap_job_count_threads(job);
    const char *divided = job->layout.n_row_threads > 1 ? " (dividing rows)"
                          : request->is_generate_only   ? " (dividing draws)"
                                                        : " (dividing chains)";
    fprintf(leap_messages(),
            "layout: %" PRId64 " chain%s in %d group%s x %d shard%s%s, %d thread%s per rank%s, "
            "on %s (%s), seed %" PRIu64 "\n",
            job->n_chains, leap_plural(job->n_chains), grid->n_groups, leap_plural(grid->n_groups),
            grid->n_shards, leap_plural(grid->n_shards),
            request->layout.n_shards == LEAP_AUTO ? " (--shards auto)" : "", n_threads,
            leap_plural(n_threads), n_threads > 1 ? divided : "", leap_engine_name(job->engine),
            job->device.is_gpu ? job->device.gpu.name : module.simd, job->seed);
    leap_device_announce(&job->device);
    announce_collapse(&job->info->collapse);
    leap_error why;
    if (grid->n_shards > 1 && leap_module_repeats_work(job->module, &why))
        leap_job_warn(job, "%s; see leapshard explain", why.message);
    else if (grid->n_shards > 1 && module.n_row_loops == 0 &&
             !leap_has_local_parameters(&job->info->parameters))
        leap_job_warn(job, "this program has no rows to divide, so every shard repeats the same "
                           "work; see leapshard explain");
    if (grid->n_groups > job->n_chains) {
        const int64_t n_idle = (grid->n_groups - job->n_chains) * grid->n_shards;
        leap_job_warn(job, "%" PRId64 " rank%s will be idle; --chains %d would use them all",
                      n_idle, leap_plural(n_idle), grid->n_groups);
    }
    if (n_threads > cores.n_allowed)
        leap_job_warn(job,
                      "%d threads share the %d core%s that this rank may use; if mpirun bound it, "
                      "pass --bind-to none",
                      n_threads, cores.n_allowed, leap_plural(cores.n_allowed));
}

/* Releases all that was made for one device. */
static void clear(leap_job *job)
{
    leap_allocations_free(&job->memory);
    free(job->warm_start.values);
    leap_arena_destroy(job->labels.arena);
    leap_engine_destroy(job->engine);
    leap_model_destroy(job->model);
    leap_module_destroy(job->module);
    *job = (leap_job){.request = job->request,
                      .context = job->context,
                      .n_chains = job->n_chains,
                      .seed = job->seed,
                      .work = job->work,
                      .keeps_data_checks = job->keeps_data_checks,
                      .device = job->device,
                      .grid = job->grid,
                      .program = job->program};
}

static leap_status set_up_on_device(leap_job *job, leap_comm *world, leap_cores cores,
                                    leap_data **data, leap_error *err);

/* The data fail one of the density's checks, so no point has a density. A driver that accepts such
 * data wants each point's first failure, so the code is built again with the checks in their
 * places. If that fails too, the check's own message stands. */
static leap_status set_up_with_data_checks(leap_job *job, leap_comm *world, leap_cores cores,
                                           leap_data **data)
{
    leap_error ignored;
    clear(job);
    leap_grid_destroy(&job->grid);
    leap_data_destroy(*data);
    *data = NULL;
    job->keeps_data_checks = true;
    leap_status st = leap_device_read_again(&job->device, job->program, data, &ignored);
    st = leap_comm_agree(world, st, &ignored);
    return st == LEAP_OK && set_up_on_device(job, world, cores, data, &ignored) == LEAP_OK
               ? LEAP_OK
               : LEAP_BAD_INPUT;
}

/* Sets the job up on its device. A GPU that fails, and was not asked for, gives way to the CPU. */
static leap_status set_up_on_device(leap_job *job, leap_comm *world, leap_cores cores,
                                    leap_data **data, leap_error *err)
{
    for (bool has_printed = job->keeps_data_checks;;) {
        leap_status st = lay_out(job, world, cores, *data, err);
        const bool is_laid_out = st == LEAP_OK;
        if (is_laid_out) {
            job->grid = leap_grid_create(world, job->layout.n_shards, job->n_chains);
            st = leap_comm_agree(world, create_model(job, *data, !has_printed, err), err);
            int64_t tries_again =
                job->failed_early && job->request->accepts_failing_data && !job->keeps_data_checks;
            if (st != LEAP_OK)
                leap_comm_max_int64(world, &tries_again, 1);
            if (st != LEAP_OK && tries_again)
                return set_up_with_data_checks(job, world, cores, data);
            if (st != LEAP_OK)
                return st;
            has_printed = true;
            leap_data_destroy(*data);
            *data = NULL;
            st = create_engine(job, err);
        }
        if (st == LEAP_OK || !leap_device_may_fall_back(&job->device))
            return st;
        clear(job);
        leap_device_fall_back(&job->device, err);
        leap_grid_destroy(&job->grid);
        /* The model that was just released had consumed the data. */
        st = is_laid_out ? leap_device_read_again(&job->device, job->program, data, err) : LEAP_OK;
        st = leap_comm_agree(world, st, err);
        if (st != LEAP_OK)
            return st;
    }
}

static leap_status set_up(leap_job *job, leap_comm *world, leap_error *err)
{
    const leap_cores cores = leap_cores_count(world);
    leap_data *data = NULL;
    leap_status st = read_inputs(job, leap_comm_size(world), &data, err);
    st = leap_comm_agree(world, st, err);
    if (st == LEAP_OK)
        st = leap_copies_check_inputs(world, job->request, job->program, data, err);
    if (st == LEAP_OK) {
        const leap_build_options one = leap_job_choose_build(job->request, 1, 1, false);
        if (leap_comm_rank(world) == 0)
            job->work = leap_program_count_work(job->program, data, &one);
        leap_comm_broadcast(world, &job->work, sizeof job->work, 0);
        st = leap_device_choose(&job->device, world, job->request, job->work.n_numbers, err);
    }
    if (st == LEAP_OK) {
        leap_comm_broadcast(world, &job->seed, sizeof job->seed, 0);
        st = set_up_on_device(job, world, cores, &data, err);
    }
    leap_data_destroy(data);
    if (st == LEAP_OK)
        st = check_same_model(job, err);
    if (st == LEAP_OK && leap_job_is_root(job) && !job->request->is_quiet)
        announce(job, cores);
    return st;
}

leap_status leap_job_run(leap_comm *world, const leap_job_request *request, leap_job_work *work,
                         void *context, leap_error *err)
{
    leap_job job = {request, context, .n_chains = request->layout.n_chains};
    leap_status st = set_up(&job, world, err);
    if (st == LEAP_OK)
        st = leap_comm_agree(world, work(&job, context, err), err);
    clear(&job);
    leap_device_close(&job.device);
    leap_program_destroy(job.program);
    leap_grid_destroy(&job.grid);
    return st;
}
