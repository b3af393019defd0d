/* The loo command: one fit after another, each over all the ranks, and then their comparison. */
#include <inttypes.h>
#include <string.h>

#include "analysis/loo_compare.h"
#include "io/text_file.h"
#include "job/copies.h"
#include "job/cores.h"
#include "run/loo_recompute.h"
#include "run/progress.h"
#include "run/run.h"

static const char usual_variable[] = "log_lik";

typedef struct {
    leap_comm *world;
    const leap_run_options *options;
    bool is_root;
    int n_threads;
    leap_text_file pointwise;
    leap_loo_fit fits[LEAP_LOO_MOST_FITS];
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
            strcmp(entry->name, name ? name : usual_variable) == 0)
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

static void warn_of_trace(const leap_trace_reader *reader)
{
    const char *path = leap_trace_reader_path(reader);
    if (leap_trace_reader_state(reader) != LEAP_TRACE_WHOLE)
        fprintf(leap_messages(), "warning: the run of %s has not finished\n", path);
    if (leap_trace_reader_find(reader, LEAP_TRACE_SAMPLE_STATS, "log_q"))
        fprintf(leap_messages(),
                "warning: %s holds an approximation, which loo takes for the posterior\n", path);
}

/* Collective, and agreed. job_options are for this fit. */
static leap_status estimate(comparison *c, const leap_fit *trace, leap_run_options *job_options,
                            leap_loo_fit *fit, leap_error *err)
{
    if (c->is_root)
        warn_of_trace(trace->reader);
    leap_trace_reader_cut(trace->reader, trace->n_draws);
    const leap_trace_entry *stored =
        job_options->input ? NULL : find_stored(trace->reader, c->options->variable);
    fit->variable = c->options->variable ? c->options->variable : usual_variable;
    fit->options =
        (leap_psis_options){trace->n_chains * trace->n_draws, c->options->r_eff, c->n_threads};
    fit->max_block = c->options->n_block_rows == LEAP_AUTO ? INT64_MAX : c->options->n_block_rows;
    leap_progress progress = leap_progress_begin(0, 1, 0);
    progress.activity = "loo";
    progress.next_s = 1;
    fit->report = c->is_root ? show_progress : NULL;
    fit->report_context = &progress;
    if (!stored)
        return leap_loo_recompute(c->world, trace, job_options, fit, err);
    fit->variable = stored->name;
    const leap_status st = leap_loo_measure_efficiency(c->world, trace->reader, fit, err);
    return st == LEAP_OK ? leap_loo_read(c->world, trace->reader, stored, fit, err) : st;
}

/* Collective, and agreed. The trace stays open, since the fit's variable may be its. */
static leap_status add_fit(comparison *c, int index, leap_fit *trace, leap_error *err)
{
    leap_loo_fit *fit = &c->fits[index];
    leap_run_options job_options = *c->options;
    fit->name = c->options->traces.paths[index];
    job_options.input = c->options->models.count > 0 ? c->options->models.words[index] : NULL;
    leap_status st = leap_fit_open(trace, c->world, fit->name, &job_options, err);
    if (st == LEAP_OK)
        st = estimate(c, trace, &job_options, fit, err);
    if (st != LEAP_OK)
        return st;
    const int64_t count = leap_shape_count(&fit->shape);
    if (count == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: %s has no elements", fit->name, fit->variable);
    if (count != leap_shape_count(&c->fits->shape))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s has %" PRId64 " observations and %s has %" PRId64
                         ", but only fits to the same observations can be compared",
                         c->fits->name, leap_shape_count(&c->fits->shape), fit->name, count);
    return leap_loo_total(c->world, fit, c->pointwise.stream, err);
}

static leap_status check_options(const leap_run_options *options, leap_error *err)
{
    const leap_paths traces = options->traces;
    if (traces.count > LEAP_LOO_MOST_FITS)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "loo compares at most %d fits, not %d",
                         LEAP_LOO_MOST_FITS, traces.count);
    if (options->models.count > 0 && options->models.count != traces.count)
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

leap_status leap_run_loo(leap_comm *world, const leap_run_options *options, leap_error *err)
{
    const int n_own_cores = leap_cores_count(world).n_own, n_fits = options->traces.count;
    comparison c = {world, options, leap_comm_rank(world) == 0,
                    .n_threads = options->n_threads > 0 ? (int)options->n_threads : n_own_cores};
    leap_fit traces[LEAP_LOO_MOST_FITS] = {0};
    leap_status st = check_options(options, err);
    if (st == LEAP_OK && c.is_root && options->output)
        st = leap_text_file_open(&c.pointwise, options->output, options->overwrite,
                                 LEAP_LOO_POINTWISE_HEADER, err);
    if (c.pointwise.stream)
        fputs(LEAP_LOO_POINTWISE_HEADER, c.pointwise.stream);
    st = leap_comm_agree(world, st, err);
    if (st == LEAP_OK)
        st = leap_copies_compare(world, (uint64_t)n_fits, err, "numbers of traces");
    for (int i = 0; st == LEAP_OK && i < n_fits; i++)
        st = add_fit(&c, i, &traces[i], err);
    if (st == LEAP_OK)
        leap_loo_compare(world, c.fits, n_fits);
    if (st == LEAP_OK && c.is_root)
        leap_loo_print(c.fits, n_fits, (leap_summary_format)options->summary_format, leap_results(),
                       leap_messages());
    for (int i = 0; i < LEAP_LOO_MOST_FITS; i++) {
        leap_loo_clear(&c.fits[i]);
        leap_fit_close(&traces[i]);
    }
    return leap_comm_agree(world, leap_text_file_close(&c.pointwise, st, err), err);
}
