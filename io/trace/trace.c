#include "io/trace/trace.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "io/checkpoint/checkpoint.h"
#include "io/hdf5/attribute.h"
#include "io/trace/axis.h"
#include "io/trace/buffer.h"
#include "io/trace/by_rank.h"
#include "io/trace/summaries.h"
#include "io/trace/widen.h"

struct leap_trace {
    leap_comm *comm;
    char *path;
    leap_trace_layout layout, summaries;
    leap_output_claim *claim; /* held by rank 0 */
    char spill_path[PATH_MAX + 8];
    char reached_path[PATH_MAX]; /* the name under which the ranks last opened the file */
    leap_columns *axes;          /* of a new file, which the ranks number */
    leap_by_rank by_rank;
    leap_h5_edit bytes; /* of which only the descriptor is used, or is -1 */
    leap_store_file file;
    leap_trace_axis axis;   /* on rank 0 */
    leap_storage *storages; /* one for each column of the layout, and then of the summaries */
    leap_trace_buffer buffer, summary_buffer;
    bool has_new_summaries; /* which the next edit shows */
    int64_t n_committed;
    bool is_stuck;      /* on every rank: an edit has failed, so no more can be committed */
    int64_t n_marked;   /* the columns that this job has marked as having a missing int */
    leap_status status; /* this rank's first failure to write */
    leap_error error;
};

static bool is_root(const leap_trace *trace)
{
    return leap_comm_rank(trace->comm) == 0;
}

/* Takes why a write failed, or NULL, and remembers the first failure. */
static void note_cause(leap_trace *trace, const char *cause)
{
    if (cause && trace->status == LEAP_OK)
        trace->status = LEAP_FAIL(&trace->error, LEAP_FAILED, "cannot write %s from rank %d: %s",
                                  trace->path, leap_comm_rank(trace->comm), cause);
}

/* Takes the result of a call to the buffer. */
static void note(leap_trace *trace, bool ok)
{
    note_cause(trace, ok ? NULL : trace->file.cause);
}

static leap_status report(const leap_trace *trace, leap_error *err)
{
    if (trace->status != LEAP_OK)
        *err = trace->error;
    return trace->status;
}

/* Collective. */
static leap_status agree(leap_trace *trace, leap_error *err)
{
    return leap_comm_agree(trace->comm, report(trace, err), err);
}

/* This run must then change nothing more in the file, not even to close it. */
static void end_job_if_lost(leap_trace *trace)
{
    if (!is_root(trace) || !leap_output_claim_is_lost(trace->claim))
        return;
    note_cause(trace, LEAP_CLAIM_LOST);
    leap_output_claim_release(trace->claim);
    leap_comm_abort(trace->error.message);
}

leap_status leap_trace_measure(const leap_trace_options *options, double *n_bytes, leap_error *err)
{
    leap_trace_layout layout, summaries;
    leap_status status = leap_trace_plan_columns(&layout, &summaries, options, err);
    *n_bytes = leap_trace_layout_bytes(&layout) + leap_trace_layout_bytes(&summaries);
    leap_trace_layout_clear(&layout);
    leap_trace_layout_clear(&summaries);
    return status;
}

static bool mark(const leap_trace *trace, hid_t file, bool is_open)
{
    return leap_trace_layout_mark(&trace->layout, file, is_open, trace->buffer.has_missing,
                                  trace->n_committed);
}

static size_t count_storages(const leap_trace *trace)
{
    return (size_t)trace->layout.n_columns + (size_t)trace->summaries.n_columns;
}

static bool update_summaries(leap_trace *trace, leap_h5_edit *edit, bool stays_open)
{
    return leap_trace_summaries_update(edit, &trace->summaries, trace->has_new_summaries,
                                       stays_open ? trace->storages + trace->layout.n_columns
                                                  : NULL);
}

static bool resize(leap_trace *trace, leap_h5_edit *edit, int64_t n_draws)
{
    return leap_trace_axis_resize(&trace->axis, edit, &trace->layout, n_draws, trace->n_committed,
                                  trace->storages);
}

static bool begin_edit(leap_trace *trace, leap_h5_edit *edit, int64_t n_draws)
{
    end_job_if_lost(trace);
    leap_h5_edit_open(edit, trace->claim->path, trace->claim->undo_path);
    return edit->file >= 0 && resize(trace, edit, n_draws);
}

static bool end_edit(leap_trace *trace, leap_h5_edit *edit, bool ok)
{
    end_job_if_lost(trace);
    const char *cause = leap_h5_edit_end(edit, ok);
    note_cause(trace, cause);
    return !cause;
}

/* Ends an edit after which the ranks write. */
static bool end_open(leap_trace *trace, leap_h5_edit *edit, bool ok)
{
    return end_edit(trace, edit,
                    ok && mark(trace, edit->file, true) && update_summaries(trace, edit, true) &&
                        leap_trace_axis_open(&trace->axis, edit, &trace->layout, trace->n_committed,
                                             trace->storages));
}

/* Builds the draft, or gives the published file the layout's room. */
static void make_ready(leap_trace *trace, const leap_trace_options *options)
{
    leap_h5_edit edit;
    bool ok = false;
    if (options->continues) {
        ok = begin_edit(trace, &edit, trace->layout.n_draws) &&
             leap_by_rank_remove_group(edit.file) &&
             leap_h5_attributes_write(edit.file, options->attributes, options->n_attributes);
    } else {
        end_job_if_lost(trace);
        leap_trace_layout_begin(&edit, trace->claim->draft_path);
        ok = leap_trace_layout_create(&trace->layout, &trace->summaries, edit.file, options,
                                      trace->axes) &&
             resize(trace, &edit, trace->layout.n_draws);
    }
    end_open(trace, &edit, ok);
}

static leap_status prepare(leap_trace *trace, leap_comm *comm, const leap_trace_options *options,
                           leap_error *err)
{
    assert(options->n_chains > 0 && options->n_draws >= 0);
    trace->comm = comm;
    trace->claim = options->claim;
    trace->bytes = (leap_h5_edit){.descriptor = -1, .size = INT64_MAX};
    trace->file = (leap_store_file){
        .finder.file = &trace->bytes, .spill_path = trace->spill_path, .reads_few_chains = true};
    trace->n_committed = options->n_kept;
    trace->path = strdup(options->path);
    trace->axes = leap_columns_create(trace->reached_path, true);
    if (!trace->path || !trace->axes)
        return LEAP_OUT_OF_MEMORY(err);
    leap_status status = leap_trace_plan_columns(&trace->layout, &trace->summaries, options, err);
    if (status == LEAP_OK)
        status = leap_trace_buffer_open(&trace->buffer, &trace->layout, &trace->file, options, err);
    if (status == LEAP_OK) {
        leap_trace_buffer_seek(&trace->buffer, options->n_kept);
        status = leap_trace_buffer_open(&trace->summary_buffer, &trace->summaries, &trace->file,
                                        options, err);
    }
    trace->storages = calloc(count_storages(trace) + 1, sizeof *trace->storages);
    if (status == LEAP_OK && !trace->storages)
        status = LEAP_OUT_OF_MEMORY(err);
    if (status != LEAP_OK || !is_root(trace))
        return status;
    snprintf(trace->spill_path, sizeof trace->spill_path, "%s-ints", trace->claim->draft_path);
    unlink(trace->spill_path); /* a killed run's */
    make_ready(trace, options);
    return report(trace, err);
}

/* An NFS client may send a whole page for a part of one, and so undo what another node has written
 * there, unless its writes are synchronous. */
static int open_shared(const char *path)
{
    struct statfs about;
    const bool is_nfs = statfs(path, &about) == 0 && about.f_type == NFS_SUPER_MAGIC;
    return open(path, O_RDWR | O_CLOEXEC | (is_nfs ? O_DSYNC : 0));
}

/* Collective, after an edit. Every rank opens the file at rank 0's path, anew so that it has
 * nothing stale of it, and learns where the draws go. False, with errno set, if this one cannot. */
static bool reach(leap_trace *trace, const char *root_path)
{
    if (is_root(trace))
        snprintf(trace->reached_path, PATH_MAX, "%s", root_path);
    leap_comm_broadcast(trace->comm, trace->reached_path, PATH_MAX, 0);
    leap_comm_broadcast(trace->comm, trace->storages,
                        count_storages(trace) * sizeof *trace->storages, 0);
    leap_store_file_clear(&trace->file);
    const int descriptor = open_shared(trace->reached_path);
    if (descriptor < 0)
        return false;
    if (trace->bytes.descriptor >= 0)
        close(trace->bytes.descriptor);
    trace->bytes.descriptor = trace->file.output = descriptor;
    return true;
}

/* Collective, and agreed. */
static leap_status join(leap_trace *trace, const leap_trace_options *options, leap_error *err)
{
    leap_comm_broadcast(trace->comm, trace->spill_path, sizeof trace->spill_path, 0);
    leap_status status = LEAP_OK;
    if (!reach(trace, options->continues ? trace->claim->path : trace->claim->draft_path)) {
        status = LEAP_FAIL(err, LEAP_BAD_INPUT,
                           "rank %d cannot reach %s (%s); put the trace in a folder that all the "
                           "nodes share",
                           leap_comm_rank(trace->comm), trace->path, strerror(errno));
    }
    status = leap_comm_agree(trace->comm, status, err);
    if (status != LEAP_OK)
        return status;
    leap_columns_share(trace->axes, trace->comm);
    leap_columns_number_axes(trace->axes, trace->comm);
    leap_columns_finish(trace->axes);
    note_cause(trace, leap_columns_failure(trace->axes));
    status = leap_trace_buffer_plan(&trace->buffer, trace->storages, options, err);
    const leap_status second = leap_trace_buffer_plan(
        &trace->summary_buffer, trace->storages + trace->layout.n_columns, options, err);
    status = status == LEAP_OK ? second : status;
    /* Or a peer would write the rows that could not be read back over committed draws. */
    note(trace, !trace->buffer.has_failed);
    return leap_comm_agree(trace->comm, status == LEAP_OK ? report(trace, err) : status, err);
}

static void destroy(leap_trace *trace)
{
    if (!trace)
        return;
    leap_h5_end();
    leap_store_file_clear(&trace->file);
    if (trace->bytes.descriptor >= 0)
        close(trace->bytes.descriptor);
    leap_trace_buffer_clear(&trace->buffer);
    leap_trace_buffer_clear(&trace->summary_buffer);
    leap_trace_layout_clear(&trace->summaries);
    leap_trace_axis_clear(&trace->axis);
    leap_trace_layout_clear(&trace->layout);
    leap_columns_destroy(trace->axes);
    free(trace->storages);
    free(trace->path);
    free(trace);
}

static leap_status publish(leap_output_claim *claim, leap_error *err)
{
    const leap_status status = leap_output_claim_publish(claim, err);
    if (status == LEAP_OK)
        leap_checkpoint_remove(claim);
    return status;
}

leap_status leap_trace_create(leap_comm *comm, const leap_trace_options *options, leap_trace **out,
                              leap_error *err)
{
    leap_trace *trace = calloc(1, sizeof *trace);
    leap_status status = trace ? prepare(trace, comm, options, err) : LEAP_OUT_OF_MEMORY(err);
    status = leap_comm_agree(comm, status, err);
    assert(trace || status != LEAP_OK);
    if (status == LEAP_OK)
        status = join(trace, options, err);
    if (status == LEAP_OK) {
        if (is_root(trace))
            status = options->continues ? leap_output_claim_adopt(trace->claim, err)
                                        : publish(trace->claim, err);
        status = leap_comm_agree(comm, status, err);
    }
    if (status != LEAP_OK) {
        destroy(trace);
        trace = NULL;
    }
    *out = trace;
    return status;
}

leap_status leap_trace_append(leap_trace *trace, int64_t chain, const double *values,
                              const leap_trace_stats *stats, leap_error *err)
{
    trace->buffer.has_failed |= trace->status != LEAP_OK;
    note(trace, leap_trace_buffer_add(&trace->buffer, chain, values, stats));
    return report(trace, err);
}

static bool wait_for_disk(leap_trace *trace)
{
    const bool ok = fdatasync(trace->file.output) == 0 &&
                    (!trace->file.has_spill || fdatasync(trace->file.spill) == 0);
    note_cause(trace, ok ? NULL : strerror(errno));
    return ok;
}

/* Whether this is rank 0, and it may change the file's structure. It does that by name, and
 * whatever else has that name now must not be changed. */
static bool may_edit(leap_trace *trace)
{
    const bool is_in_place = is_root(trace) && leap_output_claim_is_in_place(trace->claim);
    if (is_root(trace) && !is_in_place && trace->status == LEAP_OK) {
        trace->status = LEAP_FAIL(&trace->error, LEAP_FAILED,
                                  "%s was moved or deleted during the run; if it was only renamed, "
                                  "it holds the draws",
                                  trace->path);
    }
    return is_in_place;
}

static int64_t count_columns(const leap_trace *trace, const int64_t *flags)
{
    int64_t count = 0;
    for (int i = 0; i < trace->layout.n_columns; i++)
        count += flags[i];
    return count;
}

/* Collective, after a flush that no chain has gone beyond n_written in. Brings the file's structure
 * up to date with the room, the summaries, and the ints that are missing or have spilled. */
static void restructure(leap_trace *trace, int64_t n_written)
{
    int64_t *has_spilled = trace->buffer.has_spilled;
    bool ok = may_edit(trace);
    if (ok) {
        leap_h5_edit edit;
        ok = begin_edit(trace, &edit, trace->layout.n_draws);
        const leap_widening widening = {trace->spill_path, trace->layout.n_chains,
                                        trace->n_committed, n_written, trace->layout.n_draws};
        for (int i = 0; ok && i < trace->layout.n_columns; i++)
            ok = !has_spilled[i] || leap_trace_widen(&edit, &trace->storages[i].values, &widening);
        ok = end_open(trace, &edit, ok);
    }
    if (is_root(trace))
        unlink(trace->spill_path);
    memset(has_spilled, 0, (size_t)trace->layout.n_columns * sizeof *has_spilled);
    trace->n_marked = count_columns(trace, trace->buffer.has_missing);
    leap_comm_broadcast(trace->comm, &ok, sizeof ok, 0);
    trace->is_stuck = !ok;
    trace->has_new_summaries = false;
    if (ok && !reach(trace, trace->claim->path))
        note_cause(trace, strerror(errno));
}

/* Collective. What was flushed before a failure is committed all the same. */
static void commit(leap_trace *trace)
{
    if (trace->is_stuck)
        return;
    end_job_if_lost(trace);
    leap_comm_barrier(trace->comm);
    int64_t n_whole = trace->layout.n_draws, n_most = 0;
    trace->buffer.has_failed |= trace->status != LEAP_OK;
    note(trace, leap_trace_buffer_flush(&trace->buffer, &n_whole, &n_most));
    /* The draws must reach the disk before the extents and the count that declare them committed.
     */
    if (!wait_for_disk(trace))
        n_whole = trace->n_committed;
    leap_comm_min_int64(trace->comm, &n_whole, 1);
    leap_comm_max_int64(trace->comm, trace->buffer.has_missing,
                        2 * (size_t)trace->layout.n_columns);
    if (count_columns(trace, trace->buffer.has_spilled) > 0) {
        leap_comm_max_int64(trace->comm, &n_most, 1);
        restructure(trace, n_most);
    }
    if (trace->is_stuck)
        return;
    if (is_root(trace) && !leap_trace_axis_show(&trace->axis, trace->file.output, n_whole))
        note_cause(trace, strerror(errno));
    trace->n_committed = n_whole;
}

int64_t leap_trace_count_committed(const leap_trace *trace)
{
    return trace->n_committed;
}

leap_status leap_trace_commit(leap_trace *trace, bool is_relied_on, leap_error *err)
{
    commit(trace);
    if (is_relied_on && is_root(trace))
        wait_for_disk(trace);
    const leap_status status = agree(trace, err);
    /* A job that keeps these draws learns of their missing ints only from the file. */
    if (status != LEAP_OK || !is_relied_on ||
        count_columns(trace, trace->buffer.has_missing) == trace->n_marked)
        return status;
    restructure(trace, 0);
    return agree(trace, err);
}

void leap_trace_append_statistic(leap_trace *trace, int64_t chain, const double *values)
{
    leap_trace_buffer *buffer = &trace->summary_buffer;
    buffer->has_failed |= trace->status != LEAP_OK;
    note(trace, leap_trace_buffer_add(buffer, chain, values, &(leap_trace_stats){0}));
}

leap_status leap_trace_commit_summaries(leap_trace *trace, bool is_last, leap_error *err)
{
    int64_t n_whole = 0, n_most = 0;
    note(trace, leap_trace_buffer_flush(&trace->summary_buffer, &n_whole, &n_most));
    leap_trace_buffer_seek(&trace->summary_buffer, 0);
    wait_for_disk(trace);
    const leap_status status = agree(trace, err);
    trace->has_new_summaries = status == LEAP_OK;
    if (status != LEAP_OK || is_last)
        return status;
    restructure(trace, 0);
    return agree(trace, err);
}

leap_status leap_trace_extend(leap_trace *trace, int64_t n_draws, leap_error *err)
{
    if (n_draws <= trace->layout.n_draws)
        return LEAP_OK;
    trace->layout.n_draws = n_draws;
    restructure(trace, 0);
    return agree(trace, err);
}

void leap_trace_list_by_rank(leap_trace *trace, const leap_attribute *figures, int count)
{
    leap_by_rank_gather(&trace->by_rank, trace->comm, figures, count);
}

static void finish(leap_trace *trace, const leap_attribute *attributes, int n_attributes)
{
    leap_h5_edit edit;
    const bool ok = begin_edit(trace, &edit, trace->n_committed) && mark(trace, edit.file, false) &&
                    update_summaries(trace, &edit, false) &&
                    leap_by_rank_write_attributes(&trace->by_rank, edit.file) &&
                    leap_h5_attributes_write(edit.file, attributes, n_attributes);
    end_edit(trace, &edit, ok);
}

leap_status leap_trace_close(leap_trace *trace, const leap_attribute *attributes, int n_attributes,
                             const leap_tuned_source *tuned, leap_error *err)
{
    if (!trace)
        return LEAP_OK;
    commit(trace);
    const bool is_editor = may_edit(trace);
    leap_error why;
    leap_status added = leap_tuned_add(trace->comm, trace->claim, is_editor, tuned, &why);
    if (added == LEAP_OK)
        added = leap_by_rank_add_group(&trace->by_rank, trace->comm, trace->claim, is_editor, &why);
    if (added != LEAP_OK && trace->status == LEAP_OK)
        trace->status = LEAP_FAIL(&trace->error, added, "%s", why.message);
    if (is_editor && added == LEAP_OK)
        finish(trace, attributes, n_attributes);
    leap_status status = agree(trace, err);
    destroy(trace);
    return status;
}
