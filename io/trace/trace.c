#include "io/trace/trace.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/hdf5/attribute.h"
#include "io/trace/axis.h"
#include "io/trace/buffer.h"
#include "io/trace/checkpoint.h"
#include "mpi/native.h"

struct leap_trace {
    leap_comm *comm;
    char *path;
    leap_trace_layout layout;
    leap_output_claim *claim; /* held by rank 0 */
    int folder, plain_file;   /* descriptors, or -1 */
    hid_t file, committed_count;
    leap_trace_axis axis; /* on rank 0 */
    hobj_ref_t *aliases;  /* one for each column */
    leap_trace_buffer buffer;
    int64_t n_committed;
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

/* Takes the result of HDF5 calls. */
static void note(leap_trace *trace, bool ok)
{
    note_cause(trace, ok ? NULL : leap_h5_cause());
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

static _Noreturn void end_job(leap_trace *trace)
{
    if (is_root(trace))
        leap_output_claim_release(trace->claim);
    leap_comm_abort(trace->error.message);
}

/* After a failed close, HDF5 1.10 crashes when it shuts down, so the job has to end here. */
static void close_or_abort(leap_trace *trace, hid_t file)
{
    if (file < 0 || H5Fclose(file) >= 0)
        return;
    note(trace, false);
    end_job(trace);
}

/* Closing the file would write to it, and cut off what the other run has added. */
static void end_job_if_lost(leap_trace *trace)
{
    if (!is_root(trace) || !leap_output_claim_is_lost(trace->claim))
        return;
    note_cause(trace, LEAP_CLAIM_LOST);
    end_job(trace);
}

leap_status leap_trace_measure(const leap_trace_options *options, double *n_bytes, leap_error *err)
{
    leap_trace_layout layout;
    leap_status status = leap_trace_plan_columns(&layout, options, err);
    *n_bytes = leap_trace_layout_bytes(&layout);
    leap_trace_layout_clear(&layout);
    return status;
}

static bool mark(const leap_trace *trace, hid_t file, bool is_open)
{
    return leap_trace_layout_mark(&trace->layout, file, is_open, trace->buffer.has_missing,
                                  trace->n_committed);
}

/* Ends an edit after which the ranks write. */
static void end_open(leap_trace *trace, leap_h5_edit *edit, bool ok)
{
    ok = ok && mark(trace, edit->file, true) &&
         leap_trace_axis_open(&trace->axis, edit, &trace->layout, trace->n_committed,
                              trace->aliases);
    end_job_if_lost(trace);
    note_cause(trace, leap_h5_edit_end(edit, ok));
}

static bool begin_edit(leap_trace *trace, leap_h5_edit *edit, int64_t n_draws)
{
    end_job_if_lost(trace);
    leap_h5_edit_open(edit, trace->claim->path, trace->claim->undo_path);
    return edit->file >= 0 &&
           leap_trace_axis_resize(&trace->axis, edit, &trace->layout, n_draws, trace->n_committed);
}

/* Gives the published file the layout's room. Its draft is a link to it. */
static void link_draft(leap_trace *trace, const leap_attribute *attributes, int n_attributes)
{
    leap_h5_edit edit;
    const bool ok = begin_edit(trace, &edit, trace->layout.n_draws) &&
                    leap_h5_attributes_write(edit.file, attributes, n_attributes);
    end_open(trace, &edit, ok);
    if (symlink(basename(trace->claim->path), trace->claim->draft_path) != 0)
        note_cause(trace, strerror(errno));
}

static leap_status create_draft(leap_trace *trace, const leap_trace_options *options,
                                leap_error *err)
{
    if (options->continues) {
        link_draft(trace, options->attributes, options->n_attributes);
    } else {
        leap_h5_edit edit;
        end_job_if_lost(trace);
        leap_trace_layout_begin(&edit, trace->claim->draft_path);
        const bool ok = leap_trace_layout_create(&trace->layout, edit.file, options->attributes,
                                                 options->n_attributes);
        end_open(trace, &edit, ok);
    }
    return report(trace, err);
}

static leap_status prepare(leap_trace *trace, leap_comm *comm, const leap_trace_options *options,
                           leap_error *err)
{
    assert(options->n_chains > 0 && options->n_draws >= 0);
    trace->comm = comm;
    trace->claim = options->claim;
    trace->folder = trace->plain_file = -1;
    trace->n_committed = options->n_kept;
    trace->path = strdup(options->path);
    if (!trace->path)
        return LEAP_OUT_OF_MEMORY(err);
    leap_status status = leap_trace_plan_columns(&trace->layout, options, err);
    if (status == LEAP_OK)
        status = leap_trace_buffer_open(&trace->buffer, &trace->layout, options, err);
    trace->aliases = calloc((size_t)trace->layout.n_columns + 1, sizeof *trace->aliases);
    if (status == LEAP_OK && !trace->aliases)
        status = LEAP_OUT_OF_MEMORY(err);
    if (status == LEAP_OK && is_root(trace))
        status = create_draft(trace, options, err);
    return status;
}

/* Gives the draft a short, plain name through its open folder, because ROMIO takes whatever
 * precedes a colon for a driver's name, and OMPIO overflows on long paths. */
static bool reach_draft(leap_trace *trace, const char *path, char plain[PATH_MAX])
{
    const char *name = basename(path);
    snprintf(plain, PATH_MAX, "%.*s.", (int)(name - path), path);
    trace->folder = open(plain, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (trace->folder < 0)
        return false;
    snprintf(plain, PATH_MAX, "/proc/self/fd/%d/%.64s", trace->folder, name);
    trace->plain_file = open(plain, O_RDWR | O_CLOEXEC);
    return trace->plain_file >= 0;
}

/* Collective. */
static leap_status open_draft(leap_trace *trace, leap_error *err)
{
    char path[PATH_MAX] = "";
    if (is_root(trace))
        memcpy(path, trace->claim->draft_path, sizeof path);
    leap_comm_broadcast(trace->comm, path, sizeof path, 0);
    leap_comm_broadcast(trace->comm, trace->aliases,
                        (size_t)trace->layout.n_columns * sizeof *trace->aliases, 0);
    /* An open that fails on some ranks only can leave the others inside it. */
    leap_status status = LEAP_OK;
    char draft[PATH_MAX];
    if (!reach_draft(trace, path, draft)) {
        status = LEAP_FAIL(err, LEAP_BAD_INPUT,
                           "rank %d cannot reach %s (%s); put the trace in a folder that all the "
                           "nodes share",
                           leap_comm_rank(trace->comm), trace->path, strerror(errno));
    }
    status = leap_comm_agree(trace->comm, status, err);
    if (status != LEAP_OK)
        return status;

    leap_h5_begin();
    LEAP_H5_LOCAL parallel = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(parallel, leap_comm_native(trace->comm), MPI_INFO_NULL);
    trace->file = H5Fopen(draft, H5F_ACC_RDWR, parallel);
    trace->committed_count = H5Dopen2(trace->file, LEAP_TRACE_COMMITTED_NAME, H5P_DEFAULT);
    note(trace, trace->committed_count >= 0);
    for (int i = 0; i < trace->layout.n_columns; i++) {
        hid_t dataset = H5Rdereference2(trace->file, H5P_DEFAULT, H5R_OBJECT, &trace->aliases[i]);
        note(trace, dataset >= 0);
        trace->buffer.writers[i].dataset = dataset;
    }
    /* Closing is collective too, so it is impossible if only some have the file. */
    int64_t n_open = trace->file >= 0;
    leap_comm_sum_int64(trace->comm, &n_open, 1);
    status = agree(trace, err);
    if (n_open > 0 && n_open < leap_comm_size(trace->comm))
        leap_comm_abort(err->message);
    return status;
}

/* Collective if the file is open. */
static void close_file(leap_trace *trace)
{
    if (trace->file <= 0)
        return;
    for (int i = 0; i < trace->layout.n_columns; i++)
        leap_h5_close(&trace->buffer.writers[i].dataset);
    leap_h5_close(&trace->committed_count);
    close_or_abort(trace, trace->file);
    trace->file = H5I_INVALID_HID;
}

static void leave_draft(leap_trace *trace)
{
    if (trace->folder >= 0)
        close(trace->folder);
    if (trace->plain_file >= 0)
        close(trace->plain_file);
    trace->folder = trace->plain_file = -1;
}

static void destroy(leap_trace *trace)
{
    if (!trace)
        return;
    close_file(trace);
    leap_h5_end();
    leave_draft(trace);
    leap_trace_buffer_clear(&trace->buffer);
    leap_trace_axis_clear(&trace->axis);
    leap_trace_layout_clear(&trace->layout);
    free(trace->aliases);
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
        status = open_draft(trace, err);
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
    if (trace->status != LEAP_OK)
        return report(trace, err);
    note(trace, leap_trace_buffer_add(&trace->buffer, chain, values, stats));
    return report(trace, err);
}

/* MPI-IO holds nothing back. H5Fflush would do, but hangs if it fails on one rank. */
static bool wait_for_disk(leap_trace *trace)
{
    const bool ok = fdatasync(trace->plain_file) == 0;
    note_cause(trace, ok ? NULL : strerror(errno));
    return ok;
}

/* Collective. What was written before a failure is committed all the same. */
static void commit(leap_trace *trace)
{
    end_job_if_lost(trace);
    leap_comm_barrier(trace->comm);
    int64_t n_whole = trace->layout.n_draws;
    trace->buffer.has_failed |= trace->status != LEAP_OK;
    note(trace, leap_trace_buffer_flush(&trace->buffer, &n_whole));
    /* The draws must reach the disk before the extents and the count that declare them committed.
     */
    if (!wait_for_disk(trace))
        n_whole = trace->n_committed;
    leap_comm_min_int64(trace->comm, &n_whole, 1);
    leap_h5_begin();
    if (is_root(trace) && !leap_trace_axis_show(&trace->axis, trace->plain_file, n_whole))
        note_cause(trace, strerror(errno));
    else if (is_root(trace))
        note(trace, leap_trace_layout_commit(trace->committed_count, n_whole));
    trace->n_committed = n_whole;
}

int64_t leap_trace_count_committed(const leap_trace *trace)
{
    return trace->n_committed;
}

/* Collective. Closes the file, so that rank 0 can change its structure. It does that by name, and
 * whatever else has that name now must not be changed. True on rank 0, if it may go ahead. */
static bool hand_to_root(leap_trace *trace)
{
    const bool is_in_place = is_root(trace) && leap_output_claim_is_in_place(trace->claim);
    if (is_root(trace) && !is_in_place && trace->status == LEAP_OK) {
        trace->status = LEAP_FAIL(&trace->error, LEAP_FAILED,
                                  "%s was moved or deleted during the run; if it was only renamed, "
                                  "it holds the draws",
                                  trace->path);
    }
    end_job_if_lost(trace);
    close_file(trace);
    leap_comm_barrier(trace->comm);
    return is_in_place;
}

/* Collective. Tells every rank which columns have a missing int, and counts them. */
static int64_t gather_missing(leap_trace *trace)
{
    int64_t *has_missing = trace->buffer.has_missing, count = 0;
    leap_comm_max_int64(trace->comm, has_missing, (size_t)trace->layout.n_columns);
    for (int i = 0; i < trace->layout.n_columns; i++)
        count += has_missing[i];
    return count;
}

/* Collective. Brings the file's structure up to date with the room and the missing ints. */
static leap_status reopen(leap_trace *trace, leap_error *err)
{
    trace->n_marked = gather_missing(trace);
    if (hand_to_root(trace))
        link_draft(trace, NULL, 0);
    leave_draft(trace);
    leap_status status = agree(trace, err);
    if (status == LEAP_OK)
        status = open_draft(trace, err);
    if (status == LEAP_OK && is_root(trace))
        status = leap_output_claim_adopt(trace->claim, err);
    return leap_comm_agree(trace->comm, status, err);
}

leap_status leap_trace_commit(leap_trace *trace, bool is_relied_on, leap_error *err)
{
    commit(trace);
    if (is_relied_on && is_root(trace))
        wait_for_disk(trace);
    const leap_status status = agree(trace, err);
    /* A job that keeps these draws learns of their missing ints only from the file. */
    if (status == LEAP_OK && is_relied_on && gather_missing(trace) > trace->n_marked)
        return reopen(trace, err);
    return status;
}

leap_status leap_trace_extend(leap_trace *trace, int64_t n_draws, leap_error *err)
{
    if (n_draws <= trace->layout.n_draws)
        return LEAP_OK;
    trace->layout.n_draws = n_draws;
    return reopen(trace, err);
}

static void finish(leap_trace *trace, const leap_attribute *attributes, int n_attributes,
                   const leap_tuned *tuned)
{
    leap_h5_edit edit;
    const bool ok = begin_edit(trace, &edit, trace->n_committed) && mark(trace, edit.file, false) &&
                    (!tuned || !tuned->values || leap_tuned_write(tuned, edit.file)) &&
                    leap_h5_attributes_write(edit.file, attributes, n_attributes);
    end_job_if_lost(trace);
    note_cause(trace, leap_h5_edit_end(&edit, ok));
}

leap_status leap_trace_close(leap_trace *trace, const leap_attribute *attributes, int n_attributes,
                             const leap_tuned *tuned, leap_error *err)
{
    if (!trace)
        return LEAP_OK;
    if (trace->file > 0) { /* unless opening it again failed */
        commit(trace);
        /* Rank 0 writes as the file closes, and if that failed too the others would wait for ever.
         */
        if (is_root(trace) && trace->status != LEAP_OK && leap_comm_size(trace->comm) > 1)
            end_job(trace);
    }
    gather_missing(trace);
    if (hand_to_root(trace))
        finish(trace, attributes, n_attributes, tuned);
    leap_status status = agree(trace, err);
    destroy(trace);
    return status;
}
