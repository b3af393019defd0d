/* Generated quantities for the draws of a fit, or for none, into a trace of their own. */
#include <inttypes.h>

#include "analysis/diagnostics/findings.h"
#include "base/minmax.h"
#include "base/parallel.h"
#include "commands/commands.h"
#include "job/reductions.h"
#include "model/draw_writer.h"
#include "record/posterior_draws.h"
#include "record/resume.h"
#include "sample/progress.h"

enum { DEFAULT_CHAINS = 4, DEFAULT_DRAWS = 1000 };
/* Draws are computed in rounds of at most this size, but of at least one for each thread. */
enum { ROUND_BYTES = 8 << 20, ROUND_DRAWS = 1024 };
/* Fewer threads work, if their draws would take more memory than this. */
enum { THREADS_BYTES = 1 << 30 };

typedef struct {
    leap_draw_writer *writer; /* the first worker's is the engine's, which may use a GPU */
    int64_t n_rejected;
    leap_error rejection;
} worker;

typedef struct {
    leap_job_request request;
    int64_t thin; /* how far apart the chosen draws are in the fit */
    leap_job *job;
    leap_posterior_draws fit; /* has no reader if there is none */
    leap_record record;
    leap_progress progress;
    int n_workers;
    worker *workers;
    int64_t round_draws;

    /* The present round: these draws of one chain. */
    int64_t chain;
    leap_share draws;
    double *positions, *values;
} generation;

/* The largest over the group's shards, whose rounds must be of one length. */
static int64_t count_draw_bytes(const leap_job *job)
{
    int64_t n_values = job->info->n_values + job->info->n_parameters + 1;
    leap_comm_max_int64(job->grid.group, &n_values, 1);
    return n_values * (int64_t)sizeof(double);
}

/* Collective over the group, but the status is this rank's own. */
static leap_status allocate(generation *g, leap_error *err)
{
    leap_job *job = g->job;
    const int64_t draw_bytes = count_draw_bytes(job);
    g->n_workers = (int)leap_min(leap_job_count_threads(job), THREADS_BYTES / draw_bytes + 1);
    g->round_draws =
        g->n_workers * (leap_min(ROUND_BYTES / draw_bytes, ROUND_DRAWS) / g->n_workers + 1);
    g->workers = LEAP_ZEROS(&job->memory, worker, g->n_workers);
    g->positions = LEAP_ZEROS(&job->memory, double, g->round_draws * job->info->n_parameters);
    g->values = LEAP_ZEROS(&job->memory, double, g->round_draws * job->info->n_values);
    leap_status st = leap_allocations_status(&job->memory, err);
    if (st == LEAP_OK)
        g->workers[0].writer = leap_engine_writer(job->engine);
    for (int t = 1; st == LEAP_OK && t < g->n_workers; t++)
        st = leap_draw_writer_create(job->model, &g->workers[t].writer, err);
    return st;
}

/* Worker t's share of the round. A draw's random numbers follow from its place in the fit. */
static leap_status compute(void *context, int t, leap_error *err)
{
    const generation *g = context;
    const leap_job *job = g->job;
    worker *w = &g->workers[t];
    leap_status st = LEAP_OK;
    for (int64_t d = t; st == LEAP_OK && d < g->draws.count; d += g->n_workers) {
        bool is_rejected = false;
        st = leap_draw_writer_write(w->writer, g->positions + d * job->info->n_parameters, g->chain,
                                    (g->draws.first + d) * g->thin,
                                    g->values + d * job->info->n_values, &is_rejected, err);
        if (is_rejected && w->n_rejected++ == 0)
            w->rejection = *err;
    }
    return st;
}

/* Collective over the group, if its shards compute draws together. */
static leap_status add_round(generation *g, int64_t c, leap_share draws, leap_error *err)
{
    const leap_job *job = g->job;
    g->chain = job->grid.chains.first + c;
    g->draws = draws;
    /* A rank has several workers only if it is a whole group, on the CPU. */
    const leap_status st = leap_parallel_run(g->n_workers, compute, g, err);
    if (st != LEAP_OK)
        return st;
    for (int64_t d = 0; d < draws.count; d++)
        leap_record_draw(
            &g->record, job,
            &(leap_draw){.chain = (int)c, .values = g->values + d * job->info->n_values});
    return leap_record_status(&g->record, err);
}

/* Collective over the group, and agreed there. */
static leap_status add_draws(generation *g, leap_error *err)
{
    const leap_job *job = g->job;
    const leap_share chains = job->grid.chains;
    const bool takes_part = leap_record_takes_draws(job);
    leap_status st = LEAP_OK;
    int64_t n_done = 0;
    for (int64_t first = 0; first < g->record.n_draws; first += g->round_draws) {
        const leap_share draws = {first, leap_min(g->round_draws, g->record.n_draws - first)};
        for (int64_t c = 0; c < chains.count; c++) {
            if (st == LEAP_OK && takes_part && g->fit.reader)
                st = leap_posterior_draws_read(&g->fit, job, chains.first + c, draws, g->positions,
                                               err);
            st = leap_comm_agree(job->grid.group, st, err);
            if (st != LEAP_OK)
                return st;
            st = takes_part ? add_round(g, c, draws, err) : LEAP_OK;
            n_done += draws.count;
            if (leap_job_is_root(job))
                leap_progress_update(&g->progress, n_done, 0);
        }
    }
    return leap_comm_agree(job->grid.group, st, err);
}

/* Collective, and agreed. */
static leap_status write_trace(generation *g, leap_error *err)
{
    leap_job *job = g->job;
    leap_status st = leap_record_open(&g->record, job, g->record.n_draws, err);
    if (st != LEAP_OK)
        return st;
    g->progress = leap_progress_begin(0, job->grid.chains.count * g->record.n_draws, 0);
    g->progress.activity = "generating";
    st = leap_comm_agree(job->grid.world, add_draws(g, err), err);
    if (leap_job_is_root(job) && st == LEAP_OK)
        leap_progress_end(&g->progress, g->progress.n_iterations, 0);
    for (const worker *w = g->workers; w < g->workers + g->n_workers; w++) {
        if (w->n_rejected > 0)
            g->record.rejection = w->rejection;
        g->record.n_rejected += w->n_rejected;
    }
    return leap_record_close(&g->record, job, 0, st == LEAP_OK, st, err);
}

/* Local, on rank 0. */
static void conclude(const generation *g)
{
    const int64_t n_chains = g->job->n_chains, n_draws = g->record.n_draws;
    const leap_finding rejections = leap_finding_of_rejections(
        g->record.n_rejected, n_chains * n_draws, g->record.rejection.message);
    fprintf(leap_messages(), "wrote %" PRId64 " chain%s x %" PRId64 " draw%s to %s\n", n_chains,
            leap_plural(n_chains), n_draws, leap_plural(n_draws), g->record.output->path);
    leap_finding_print(&rejections, leap_messages());
}

static leap_status check_parameters(const generation *g, leap_error *err)
{
    const leap_model_info *info = g->job->info;
    if (g->fit.reader) {
        const leap_status st = leap_posterior_draws_check(&g->fit, g->job, err);
        return st == LEAP_OK ? leap_job_check_reductions(g->job, &g->fit.inputs, err) : st;
    }
    for (const leap_output *given = info->given; given && given < info->given + info->n_given;
         given++)
        if (given->count > 0)
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "generate needs --from TRACE, for the draws of the parameter %s",
                             given->name);
    return LEAP_OK;
}

static leap_status generate(leap_job *job, void *context, leap_error *err)
{
    generation *g = context;
    g->job = job;
    leap_status st = leap_comm_agree(job->grid.world, check_parameters(g, err), err);
    if (st == LEAP_OK)
        st = leap_comm_agree(job->grid.world, allocate(g, err), err);
    if (st == LEAP_OK && job->device.is_gpu && !leap_module_describe(job->module).draws_on_gpu)
        leap_job_warn(job, "none of these loops can run on a GPU, so the host computes the draws");
    if (st == LEAP_OK)
        st = leap_resume_check_job(&g->record, job, err);
    if (st == LEAP_OK)
        st = leap_record_plan(&g->record, job, err);
    if (st == LEAP_OK)
        st = write_trace(g, err);
    if (st == LEAP_OK && leap_job_is_root(job))
        conclude(g);
    for (int t = 1; g->workers && t < g->n_workers; t++)
        leap_draw_writer_destroy(g->workers[t].writer);
    return st;
}

/* Collective, and agreed. Chooses the chains, the draws and how far apart those are in the fit. */
static leap_status choose_draws(generation *g, const leap_command_call *call, leap_error *err)
{
    const leap_generate_options *options = &call->options->generate;
    const int64_t n_chains = call->options->layout.n_chains, n_draws = options->n_draws;
    if (!options->from) {
        g->request.layout.n_chains = n_chains == LEAP_AUTO ? DEFAULT_CHAINS : n_chains;
        g->record.n_draws = n_draws == LEAP_AUTO ? DEFAULT_DRAWS : n_draws;
        return LEAP_OK;
    }
    const leap_status st =
        leap_posterior_draws_open(&g->fit, call->world, options->from, &g->request, err);
    if (st != LEAP_OK)
        return st;
    g->request.fit_reductions = &g->fit.inputs;
    if (n_chains > g->fit.n_chains || n_draws > g->fit.n_draws)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s has only %" PRId64 " chain%s x %" PRId64 " draw%s, so lower %s",
                         options->from, g->fit.n_chains, leap_plural(g->fit.n_chains),
                         g->fit.n_draws, leap_plural(g->fit.n_draws),
                         n_draws > g->fit.n_draws ? "--draws" : "--chains");
    g->request.layout.n_chains = n_chains == LEAP_AUTO ? g->fit.n_chains : n_chains;
    g->record.n_draws = n_draws == LEAP_AUTO ? g->fit.n_draws : n_draws;
    g->thin = g->fit.n_draws / g->record.n_draws;
    leap_posterior_draws_thin(&g->fit, g->thin);
    return LEAP_OK;
}

static void identify(generation *g, const char *from)
{
    leap_identity *identity = &g->record.identity;
    leap_identity_add_text(identity, "algorithm", "--algorithm", "generate");
    leap_identity_add_text(identity, "from", "--from", "%s", from ? from : "");
    leap_identity_add_integer(identity, "chains", "--chains", g->request.layout.n_chains);
    leap_identity_add_integer(identity, "thin", "--draws", g->thin);
}

leap_status leap_run_generate(const leap_command_call *call, leap_error *err)
{
    generation g = {
        .request = leap_command_request_job(call),
        .thin = 1,
        .record = {.output = &call->options->output, .settings.thin = 1, .computes_draws = true},
    };
    g.request.is_generate_only = true;
    leap_status st = choose_draws(&g, call, err);
    if (st == LEAP_OK) {
        identify(&g, call->options->generate.from);
        st = leap_resume_begin(&g.record, call->world, &g.request.seed, err);
    }
    if (st == LEAP_OK)
        st = leap_job_run(call->world, &g.request, generate, &g, err);
    leap_record_release(&g.record);
    leap_posterior_draws_close(&g.fit);
    return st;
}
