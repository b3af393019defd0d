/* Fills the cache with every build that a run of a program can ask for, on nodes that need not be
 * like this one. */
#include <limits.h>
#include <string.h>

#include "base/console.h"
#include "commands/commands.h"
#include "jit/cache.h"
#include "jit/code.h"
#include "job/find_nonfinite.h"
#include "job/fit_inputs.h"
#include "job/inputs.h"
#include "job/job.h"
#include "kernels/model/abi.h"
#include "sample/algorithms.h"

#ifdef LEAP_WITH_CUDA
#include "jit/cuda/nvrtc.h"
#endif

typedef struct {
    const leap_compile_options *options;
    leap_job_request request;
    leap_words gpus;
    leap_fit_inputs fit;
    leap_program *program;
    leap_data *data;
    const leap_algorithm *algorithm;
    int cuda_major; /* the oldest driver that can load the cubins */
} cache_filler;

static bool is_wanted(const leap_compile_options *options, const leap_isa *target)
{
    bool is_named = options->simd.count == 0;
    for (int i = 0; i < options->simd.count; i++)
        is_named = is_named || strcmp(options->simd.words[i], target->name) == 0;
    return is_named;
}

static leap_status check_simd(const char *name, leap_error *err)
{
    leap_error_set(err, "--simd takes");
    for (size_t i = 0; leap_isa_at(i); i++) {
        if (strcmp(name, leap_isa_at(i)->name) == 0)
            return LEAP_OK;
        leap_error_set(err, "%s %s,", err->message, leap_isa_at(i)->name);
    }
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s not '%s'", err->message, name);
}

#ifdef LEAP_WITH_CUDA
static leap_status make_cubins(cache_filler *f, const leap_code *code, leap_error *err)
{
    const leap_cuda_source source =
        code ? leap_cuda_source_of_code(code) : leap_cuda_source_of_sampler();
    leap_status st = LEAP_OK;
    for (int i = 0; i < f->gpus.count && st == LEAP_OK; i++)
        st = leap_cuda_compile_ahead(f->gpus.words[i], &source, &f->cuda_major, err);
    return st;
}
#else
static leap_status make_cubins(cache_filler *f, const leap_code *code, leap_error *err)
{
    (void)f;
    (void)code;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "this leapshard was built without the CUDA toolkit");
}
#endif

static leap_status make(cache_filler *f, leap_build_options build, const leap_isa *target,
                        leap_error *err)
{
    build.target = target;
    leap_code code;
    leap_status st = leap_code_load(f->program, f->data, &build, &code, err);
    if (st == LEAP_OK && build.for_gpu)
        st = make_cubins(f, &code, err);
    leap_code_unload(&code);
    return st;
}

/* The run's sizes and shards decide whether its parameters are local, and it may have more groups
 * than these data. Builds that come out alike are made once. */
static leap_status make_localities(cache_filler *f, leap_build_options build,
                                   const leap_isa *target, leap_error *err)
{
    const struct {
        int64_t min_parameters, min_groups;
    } ways[] = {{0, 0}, {1, build.min_local_groups}, {1, 1}};
    const size_t n_ways = f->request.may_have_local_parameters ? LEAP_COUNT(ways) : 1;
    leap_status st = LEAP_OK;
    for (size_t i = 0; i < n_ways && st == LEAP_OK; i++) {
        build.min_local_parameters = ways[i].min_parameters;
        build.min_local_groups = ways[i].min_groups;
        st = make(f, build, target, err);
    }
    return st;
}

/* The run may have more rows than these data or fewer, which decides whether it collapses. */
static leap_status make_collapsings(cache_filler *f, leap_build_options build,
                                    const leap_isa *target, leap_error *err)
{
    static const leap_collapsing ways[] = {LEAP_COLLAPSE_NEVER, LEAP_COLLAPSE_AUTO,
                                           LEAP_COLLAPSE_AS_IF_LONG};
    const size_t n_ways = build.collapsing == LEAP_COLLAPSE_NEVER ? 1 : LEAP_COUNT(ways);
    leap_status st = LEAP_OK;
    for (size_t i = 0; i < n_ways && st == LEAP_OK; i++) {
        build.collapsing = ways[i];
        st = make_localities(f, build, target, err);
    }
    return st;
}

/* A layout gives each evaluator any number of the chains, and the batch is a power of two. */
static leap_status make_layouts(cache_filler *f, bool for_gpu, const leap_isa *target,
                                leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int n = 1; n <= LEAP_MAX_BATCH_WIDTH && n / 2 < f->request.layout.n_chains; n *= 2) {
        leap_build_options build = leap_job_choose_build(&f->request, n, 1, for_gpu);
        for (int with_initial = 0; with_initial < 2 && st == LEAP_OK; with_initial++) {
            build.with_initial = with_initial;
            st = make_collapsings(f, build, target, err);
        }
    }
    return st;
}

static leap_status make_all(cache_filler *f, leap_error *err)
{
    leap_status st = f->gpus.count > 0 ? make_cubins(f, NULL, err) : LEAP_OK;
    for (size_t i = 0; leap_isa_at(i) && st == LEAP_OK; i++) {
        const leap_isa *target = leap_isa_at(i);
        if (!is_wanted(f->options, target))
            continue;
        fprintf(leap_messages(), "compiling for %s\n", target->name);
        if (f->gpus.count > 0)
            st = make_layouts(f, true, target, err);
        if (st == LEAP_OK && f->request.layout.device != LEAP_DEVICE_CUDA)
            st = make_layouts(f, false, target, err);
        if (st == LEAP_OK)
            st = make_localities(f, leap_nonfinite_choose_build(&f->request), target, err);
        if (st == LEAP_OK && f->algorithm->choose_second_build)
            st = make(f, f->algorithm->choose_second_build(&f->request), target, err);
    }
    return st;
}

static void print_result(const cache_filler *f, const char *folder)
{
    fprintf(leap_results(), "cache: %s\nsimd:", folder);
    for (size_t i = 0; leap_isa_at(i); i++) {
        if (is_wanted(f->options, leap_isa_at(i)))
            fprintf(leap_results(), " %s", leap_isa_at(i)->name);
    }
    fprintf(leap_results(), "%s\ngpu:",
            f->request.layout.device == LEAP_DEVICE_CUDA ? ", for --device cuda alone" : "");
    for (int i = 0; i < f->gpus.count; i++)
        fprintf(leap_results(), " %s", f->gpus.words[i]);
    if (f->gpus.count > 0)
        fprintf(leap_results(), ", for drivers of CUDA %d or later\n", f->cuda_major);
    else
        fputs(" none; see --gpu\n", leap_results());
}

/* The code for generate reads the reductions that its fit has stored. */
static leap_status open_inputs(cache_filler *f, const char *from, leap_error *err)
{
    leap_trace_reader *reader = NULL;
    if (from && !f->request.is_generate_only)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--from has a meaning only with --generate");
    leap_status st = from ? leap_trace_reader_open(from, &reader, err) : LEAP_OK;
    if (reader) {
        st = leap_fit_inputs_read(&f->fit, reader, err);
        f->request.fit_reductions = &f->fit;
    }
    leap_trace_reader_destroy(reader);
    if (st == LEAP_OK)
        st = leap_inputs_open_program(&f->request, &f->program, err);
    return st == LEAP_OK ? leap_inputs_open_data(&f->request, f->program, &f->data, err) : st;
}

leap_status leap_run_compile(const leap_command_call *call, leap_error *err)
{
    const leap_compile_options *options = &call->options->compile;
    const leap_device_option device = call->options->layout.device;
    if (device == LEAP_DEVICE_CPU && options->gpu.count > 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--gpu and --device cpu contradict each other");
    const char *default_gpus[] = {"sm_80", "sm_90"};
    cache_filler f = {.options = options,
                      .request = leap_command_request_job(call),
                      .algorithm = leap_algorithm_at(call->options->sampler.algorithm),
                      .gpus = options->gpu};
    f.request.may_have_local_parameters =
        !f.request.is_generate_only && leap_algorithm_has(f.algorithm, LEAP_HAS_LOCAL_PARAMETERS);
    if (device == LEAP_DEVICE_CUDA && f.gpus.count == 0)
        f.gpus = (leap_words){default_gpus, LEAP_COUNT(default_gpus)};
    leap_status st = LEAP_OK;
    for (int i = 0; i < options->simd.count && st == LEAP_OK; i++)
        st = check_simd(options->simd.words[i], err);
    char folder[PATH_MAX];
    if (st == LEAP_OK)
        st = leap_cache_check_fillable(folder, err);
    if (st == LEAP_OK)
        st = open_inputs(&f, call->options->generate.from, err);
    if (st == LEAP_OK)
        st = make_all(&f, err);
    if (st == LEAP_OK)
        print_result(&f, folder);
    leap_data_destroy(f.data);
    leap_program_destroy(f.program);
    leap_fit_inputs_free(&f.fit);
    return st;
}
