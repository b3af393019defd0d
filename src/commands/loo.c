/* The loo command: one fit after another, each over all the ranks, and then their comparison. */
#include <inttypes.h>
#include <string.h>

#include "analysis/loo/compare.h"
#include "commands/commands.h"
#include "commands/loo_recompute.h"
#include "io/output/text_file.h"
#include "job/copies.h"
#include "lang/lang.h"
#include "record/observations.h"
#include "resources/cores.h"
#include "sample/progress.h"

static const char default_variable[] = "log_lik";

typedef struct {
    const leap_command_call *call;
    const leap_loo_options *options;
    leap_comm *world;
    bool is_root;
    int n_threads;
    leap_text_file pointwise;
    leap_loo_fit fits[LEAP_LOO_MAX_FITS];
    leap_posterior_draws traces[LEAP_LOO_MAX_FITS];
    leap_observations observations[LEAP_LOO_MAX_FITS];
} comparison;

/* Another tool names a log likelihood after its data, so the only one there is will do. */
static const leap_trace_entry *find_stored(const leap_trace_reader *reader, const char *name)
{
    const leap_trace_contents *contents = leap_trace_reader_contents(reader);
    const leap_trace_entry *only = NULL;
    int n_found = 0;
    for (int i = 0; i < contents->n_entries; i++) {
        const leap_trace_entry *entry = &contents->entries[i];
        if (entry->group != LEAP_TRACE_SAMPLE_STATS &&
            strcmp(entry->name, name ? name : default_variable) == 0)
            return entry;
        if (entry->group == LEAP_TRACE_LOG_LIKELIHOOD)
            only = n_found++ == 0 ? entry : NULL;
    }
    return name ? NULL : only;
}

static void show_progress(void *context, int64_t n_done, int64_t n_all)
{
    leap_progress *progress = context;
    progress->n_iterations = n_all;
    leap_progress_update(progress, n_done, 0);
    /* A short job stays silent, and a bar that has been drawn needs its end. */
    if (n_done == n_all && progress->next_s > 1)
        leap_progress_end(progress, n_done, 0);
}

/* Collective, and agreed. request is for this fit. */
static leap_status estimate(comparison *c, leap_posterior_draws *trace,
                            const leap_job_request *request, leap_loo_fit *fit, leap_error *err)
{
    if (c->is_root && leap_trace_reader_find(trace->reader, LEAP_TRACE_SAMPLE_STATS, "log_q"))
        fprintf(leap_messages(),
                "warning: %s holds an approximation, which loo takes for the posterior\n",
                fit->name);
    leap_trace_reader_cut(trace->reader, trace->n_draws);
    const leap_trace_entry *stored =
        request->program_name ? NULL : find_stored(trace->reader, c->options->variable);
    fit->variable = c->options->variable ? c->options->variable : default_variable;
    fit->options =
        (leap_psis_options){trace->n_chains * trace->n_draws, c->options->r_eff, c->n_threads};
    fit->max_block = c->options->n_block_rows == LEAP_AUTO ? INT64_MAX : c->options->n_block_rows;
    leap_progress progress = leap_progress_begin(0, 1, 0);
    progress.activity = "loo";
    progress.next_s = 1;
    fit->report = c->is_root ? show_progress : NULL;
    fit->report_context = &progress;
    if (!stored)
        return leap_loo_recompute(c->world, trace, request, fit, err);
    leap_error lack;
    if (leap_trace_reader_need_draws_of(trace->reader, stored, &lack) != LEAP_OK) {
        const leap_status st = leap_loo_recompute(c->world, trace, request, fit, err);
        return st == LEAP_OK ? st
                             : LEAP_FAIL(err, st, "%s. Computing them again failed: %s",
                                         lack.message, err->message);
    }
    fit->variable = stored->name;
    const leap_status st = leap_loo_measure_efficiency(c->world, trace->reader, fit, err);
    return st == LEAP_OK ? leap_loo_read(c->world, trace->reader, stored, fit, err) : st;
}

/* Local. Refuses a fit whose observations differ from an earlier one's. Where that cannot be told,
 * it warns and goes on, as ArviZ would compare them. */
static leap_status check_observations(comparison *c, int index, const char *model, leap_error *err)
{
    leap_fit_inputs *inputs = &c->traces[index].inputs;
    leap_ast *ast = NULL;
    leap_status st = model ? leap_lang_load(inputs->arena, model, NULL, &ast, err) : LEAP_OK;
    inputs->ast = ast ? ast : inputs->ast;
    if (st == LEAP_OK)
        st = leap_observations_find(inputs, c->fits[index].variable, &c->observations[index], err);
    bool has_warned = false;
    for (int i = 0; st == LEAP_OK && i < index; i++) {
        leap_error why;
        const leap_likeness likeness =
            leap_observations_compare(&c->observations[i], &c->observations[index], &why);
        if (likeness == LEAP_DIGESTS_DIFFER)
            return LEAP_FAIL(
                err, LEAP_BAD_INPUT,
                "%s and %s do not have the same observations: %s. Only log likelihoods "
                "of the same values, in the same order and on the same scale, can be "
                "compared; fit them to those, or give loo one trace at a time",
                c->fits[i].name, inputs->path, why.message);
        if (likeness == LEAP_DIGESTS_UNKNOWN && !has_warned)
            fprintf(leap_messages(),
                    "warning: %s and %s are taken to have the same observations: %s\n",
                    c->fits[i].name, inputs->path, why.message);
        has_warned |= likeness == LEAP_DIGESTS_UNKNOWN;
    }
    return st;
}

static bool is_transposed(const leap_shape *a, const leap_shape *b)
{
    return a->rank == 2 && b->rank == 2 && a->dims[0] == b->dims[1] && a->dims[0] != b->dims[0] &&
           a->dims[0] > 1 && b->dims[0] > 1;
}

static leap_status check_shape(const leap_loo_fit *fit, const leap_loo_fit *first, leap_error *err)
{
    const int64_t count = leap_shape_count(&fit->shape);
    if (count == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s has no elements", fit->name, fit->variable);
    if (count != leap_shape_count(&first->shape))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s has %" PRId64 " observations and %s has %" PRId64
                         ", but only fits to the same observations can be compared",
                         first->name, leap_shape_count(&first->shape), fit->name, count);
    if (is_transposed(&fit->shape, &first->shape))
        return LEAP_FAIL(
            err, LEAP_BAD_INPUT,
            "%s and %s do not have the same observations: one's %s is transposed. Give "
            "--model programs that declare it alike",
            first->name, fit->name, fit->variable);
    return LEAP_OK;
}

/* Collective, and agreed. The trace stays open, since fit->variable may point into it. */
static leap_status add_fit(comparison *c, int index, leap_error *err)
{
    leap_posterior_draws *trace = &c->traces[index];
    leap_loo_fit *fit = &c->fits[index];
    leap_job_request request = leap_command_request_job(c->call);
    fit->name = c->call->options->traces.paths[index];
    request.program_name = c->options->models.count > 0 ? c->options->models.words[index] : NULL;
    leap_status st = leap_posterior_draws_open(trace, c->world, fit->name, &request, err);
    if (st == LEAP_OK)
        st = estimate(c, trace, &request, fit, err);
    if (st == LEAP_OK)
        st = check_shape(fit, c->fits, err);
    if (st != LEAP_OK)
        return st;
    if (c->is_root && c->call->options->traces.count > 1)
        st = check_observations(c, index, request.program_name, err);
    st = leap_comm_agree(c->world, st, err);
    return st == LEAP_OK ? leap_loo_total(c->world, fit, c->pointwise.stream, err) : st;
}

static leap_status check_options(const leap_run_options *options, leap_error *err)
{
    const leap_paths traces = options->traces;
    if (traces.count > LEAP_LOO_MAX_FITS)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "loo compares at most %d fits, not %d",
                         LEAP_LOO_MAX_FITS, traces.count);
    if (options->loo.models.count > 0 && options->loo.models.count != traces.count)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--model must name one program for each of the %d traces", traces.count);
    for (int i = 0; i < traces.count; i++) {
        for (int j = 0; j < i; j++) {
            if (strcmp(traces.paths[i], traces.paths[j]) == 0)
                return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is given twice", traces.paths[i]);
        }
    }
    return LEAP_OK;
}

leap_status leap_run_loo(const leap_command_call *call, leap_error *err)
{
    const leap_run_options *options = call->options;
    leap_comm *world = call->world;
    const int64_t n_threads = options->layout.n_threads;
    const int n_own_cores = leap_cores_count(world).n_own, n_fits = options->traces.count;
    comparison c = {call, &options->loo, world, leap_comm_rank(world) == 0,
                    .n_threads = n_threads > 0 ? (int)n_threads : n_own_cores};
    leap_status st = check_options(options, err);
    if (st == LEAP_OK && c.is_root && options->output.path)
        st = leap_text_file_open(&c.pointwise, options->output.path, options->output.overwrite,
                                 LEAP_LOO_POINTWISE_HEADER, err);
    if (c.pointwise.stream)
        fputs(LEAP_LOO_POINTWISE_HEADER, c.pointwise.stream);
    st = leap_comm_agree(world, st, err);
    if (st == LEAP_OK)
        st = leap_copies_compare(world, (uint64_t)n_fits, err, "numbers of traces");
    for (int i = 0; st == LEAP_OK && i < n_fits; i++)
        st = add_fit(&c, i, err);
    if (st == LEAP_OK)
        leap_loo_compare(world, c.fits, n_fits);
    if (st == LEAP_OK && c.is_root)
        leap_loo_print(c.fits, n_fits, options->summary.format, leap_results(), leap_messages());
    for (int i = 0; i < LEAP_LOO_MAX_FITS; i++) {
        leap_loo_clear(&c.fits[i]);
        leap_posterior_draws_close(&c.traces[i]);
    }
    return leap_comm_agree(world, leap_text_file_close(&c.pointwise, st, err), err);
}
