#include "record/posterior_draws.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/minmax.h"
#include "job/copies.h"
#include "record/record.h"

/* A trace may be huge, or still growing. Its run's number tells it from another, and the start of
 * each variable in the draws that all ranks see tells files apart that have no such number. */
static leap_status digest_trace(const leap_posterior_draws *fit, uint64_t *digest, leap_error *err)
{
    enum { N_DRAWS = 1024, N_ELEMENTS = 8 };
    const leap_trace_contents *contents = leap_trace_reader_contents(fit->reader);
    const leap_share draws = {0, leap_min(fit->n_draws, N_DRAWS)};
    double *values = malloc(sizeof(double[N_DRAWS][N_ELEMENTS]));
    leap_status st = values ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    *digest = leap_digest_of(contents->n_chains,
                             leap_trace_reader_integer(fit->reader, LEAP_RECORD_RUN_ID));
    for (int i = 0; st == LEAP_OK && i < contents->n_entries; i++) {
        const leap_trace_entry *entry = &contents->entries[i];
        const int64_t size = leap_shape_count(&entry->shape);
        int64_t count = 0;
        if (size > 0 && !entry->is_summarised)
            st = leap_trace_reader_read_draws(fit->reader, entry, draws, 0, N_ELEMENTS, values,
                                              &count, err);
        *digest = leap_digest_add(leap_digest_add_text(*digest, entry->name), (uint64_t)size);
        *digest += st == LEAP_OK ? leap_digest_of_reals(0, values, draws.count * count) : 0;
    }
    free(values);
    return st;
}

/* Collective, and agreed. */
static leap_status check_copies(const leap_posterior_draws *fit, leap_comm *world, leap_error *err)
{
    uint64_t digest = 0;
    if (leap_comm_size(world) == 1)
        return LEAP_OK;
    const leap_status st = leap_comm_agree(world, digest_trace(fit, &digest, err), err);
    return st == LEAP_OK ? leap_copies_compare(world, digest, err, "fits from %s",
                                               leap_trace_reader_path(fit->reader))
                         : st;
}

/* Of a trace that has no axes, they follow from its program, whose includes lie beside `name`. */
static void read_record(leap_posterior_draws *fit, const char *name)
{
    fit->labels = leap_trace_reader_text(fit->reader, LEAP_RECORD_LABELS);
    fit->axes = leap_trace_reader_text(fit->reader, LEAP_RECORD_AXES);
    fit->columns = leap_trace_reader_text(fit->reader, LEAP_RECORD_COLUMNS);
    char *program = fit->axes ? NULL : leap_trace_reader_text(fit->reader, "program");
    const char *axes =
        program ? leap_axis_labels_find_axes(fit->inputs.arena, name, program) : fit->axes;
    fit->record = (leap_data_record){fit->labels, axes, fit->columns};
    free(program);
}

leap_status leap_posterior_draws_open(leap_posterior_draws *fit, leap_comm *world, const char *path,
                                      leap_job_request *request, leap_error *err)
{
    leap_status st = leap_trace_reader_open(path, &fit->reader, err);
    if (st == LEAP_OK)
        st = leap_trace_reader_need_draws(fit->reader, err);
    if (st == LEAP_OK)
        st = leap_fit_inputs_read(&fit->inputs, fit->reader, err);
    st = leap_comm_agree(world, st, err);
    if (st != LEAP_OK)
        return st;
    if (leap_comm_rank(world) == 0 && leap_trace_reader_state(fit->reader) != LEAP_TRACE_WHOLE)
        fprintf(leap_messages(), "warning: the run of %s has not finished\n", path);
    const leap_trace_contents *contents = leap_trace_reader_contents(fit->reader);
    int64_t counts[] = {contents->n_chains, contents->n_draws};
    leap_comm_min_int64(world, counts, LEAP_COUNT(counts));
    request->layout.n_chains = fit->n_chains = counts[0];
    fit->n_draws = counts[1];
    fit->seed = leap_trace_reader_integer(fit->reader, "seed");
    read_record(fit, request->program_name ? request->program_name : path);
    request->is_generate_only = true;
    request->fit_seed = &fit->seed;
    request->fit_labels = &fit->record;
    return check_copies(fit, world, err);
}

void leap_posterior_draws_close(leap_posterior_draws *fit)
{
    leap_trace_reader_destroy(fit->reader);
    leap_fit_inputs_free(&fit->inputs);
    free(fit->labels);
    free(fit->axes);
    free(fit->columns);
    *fit = (leap_posterior_draws){0};
}

void leap_posterior_draws_thin(leap_posterior_draws *fit, int64_t thin)
{
    leap_trace_reader_thin(fit->reader, thin);
    fit->n_draws = (fit->n_draws + thin - 1) / thin;
}

static const leap_trace_entry *find(const leap_posterior_draws *fit, const leap_output *given)
{
    return leap_trace_reader_find(fit->reader, LEAP_TRACE_POSTERIOR, given->name);
}

/* Labels were found by the names of data alone if the fit's axes are not known. A sample of the
 * parameter's own coordinates tells whether those were the right ones. */
static leap_status check_labels(const leap_posterior_draws *fit, const leap_job *job, int index,
                                leap_error *err)
{
    enum { N_COMPARED = 16 };
    const leap_output *given = &job->info->given[index];
    const char *const *const *labels = job->labels.of_given[index].by_axis;
    leap_status st = LEAP_OK;
    for (int axis = 0; axis < given->rank; axis++) {
        const int64_t size = labels[axis] ? given->dims[axis] : 0;
        for (int64_t i = 0; st == LEAP_OK && i < size; i += size / N_COMPARED + 1) {
            char *stored = leap_trace_reader_label(fit->reader, find(fit, given), axis, i);
            if (stored && strcmp(stored, labels[axis][i]) != 0)
                st = LEAP_FAIL(err, LEAP_BAD_INPUT,
                               "these data index %s by the label \"%s\" where %s has \"%s\"; "
                               "give the index and its size the names that the fit's had",
                               given->name, labels[axis][i], leap_trace_reader_path(fit->reader),
                               stored);
            free(stored);
        }
    }
    return st;
}

static leap_status check_given(const leap_posterior_draws *fit, const leap_job *job, int index,
                               leap_error *err)
{
    const leap_output *given = &job->info->given[index];
    const char *path = leap_trace_reader_path(fit->reader);
    const leap_trace_entry *entry = find(fit, given);
    const leap_shape shape = leap_shape_of(given->rank, given->dims);
    if (!entry && given->count == 0)
        return LEAP_OK;
    if (!entry)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s has no draws of the parameter %s, which is needed; its run dropped "
                         "it, or had another program",
                         path, given->name);
    if (leap_trace_reader_need_draws_of(fit->reader, entry, err) != LEAP_OK)
        return LEAP_BAD_INPUT;
    if (entry->shape.rank != shape.rank ||
        memcmp(entry->shape.dims, shape.dims, (size_t)shape.rank * sizeof *shape.dims) != 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "the parameter %s %s with these data, but in %s it %s", given->name,
                         leap_shape_describe(&shape).text, path,
                         leap_shape_describe(&entry->shape).text);
    return check_labels(fit, job, index, err);
}

leap_status leap_posterior_draws_check(const leap_posterior_draws *fit, const leap_job *job,
                                       leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < job->info->n_given; i++)
        st = check_given(fit, job, i, err);
    return st;
}

leap_status leap_posterior_draws_read(const leap_posterior_draws *fit, const leap_job *job,
                                      int64_t chain, leap_share draws, double *positions,
                                      leap_error *err)
{
    const int64_t n = job->info->n_parameters;
    double *block = calloc((size_t)(draws.count * n) + 1, sizeof *block);
    leap_status st = block ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    draws.first += chain * leap_trace_reader_contents(fit->reader)->n_draws;
    for (int i = 0; i < job->info->n_given; i++) {
        const leap_output *given = &job->info->given[i];
        for (int64_t first = 0, count = 0; st == LEAP_OK && first < given->count; first += count) {
            st = leap_trace_reader_read_draws(fit->reader, find(fit, given), draws, first,
                                              given->count - first, block, &count, err);
            for (int64_t d = 0; st == LEAP_OK && d < draws.count; d++)
                memcpy(positions + d * n + first, block + d * count, (size_t)count * sizeof *block);
        }
        positions += given->count;
    }
    free(block);
    return st;
}
