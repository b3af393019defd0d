#include "io/trace.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/trace_attribute.h"
#include "io/trace_layout.h"
#include "mpi/native.h"

/* A chain's draws wait until this many have come, or as many as fit in the rank's share. */
enum { BUFFER_DRAWS = 512, BUFFER_BYTES = 32 << 20 };

/* In the order of leap_trace_append's row. */
static const struct {
    const char *name;
    leap_column_type type;
} STATISTICS[] = {
    {"lp", LEAP_COLUMN_REAL},        {"acceptance_rate", LEAP_COLUMN_REAL},
    {"step_size", LEAP_COLUMN_REAL}, {"energy", LEAP_COLUMN_REAL},
    {"tree_depth", LEAP_COLUMN_INT}, {"n_steps", LEAP_COLUMN_INT},
    {"diverging", LEAP_COLUMN_BOOL},
};

typedef struct {
    int64_t n_written, n_waiting;
} chain_progress;

typedef struct {
    hid_t dataset;
    size_t draw_bytes; /* of this rank's part, which may be none */
    /* [n_local_chains][buffer_draws][draw_bytes], or NULL if the caller's values will do */
    char *waiting;
    const double *given; /* during an append */
} column_writer;

struct leap_trace {
    leap_comm *comm;
    char *path;
    leap_trace_layout layout;
    leap_trace_claim *claim; /* held by rank 0 */
    int folder, plain_file;  /* descriptors, or -1 */
    hid_t file, committed_count;
    column_writer *writers; /* one for each column */
    int64_t first_chain, n_local_chains, buffer_draws, chain_stride, n_committed;
    chain_progress *chains;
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
        leap_trace_claim_release(trace->claim);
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

static leap_status plan_columns(leap_trace_layout *layout, const leap_trace_options *options,
                                leap_error *err)
{
    *layout = (leap_trace_layout){.n_chains = options->n_chains, .n_draws = options->n_draws};
    leap_status status = LEAP_OK;
    for (int i = 0; status == LEAP_OK && i < options->n_variables; i++) {
        const leap_trace_variable *variable = &options->variables[i];
        bool is_log_lik = strcmp(variable->name, "log_lik") == 0;
        status = leap_trace_layout_add(
            layout, is_log_lik ? LEAP_TRACE_LOG_LIKELIHOOD : LEAP_TRACE_POSTERIOR,
            variable->is_int ? LEAP_COLUMN_INT : LEAP_COLUMN_REAL, variable, err);
    }
    for (size_t i = 0;
         status == LEAP_OK && !options->without_statistics && i < LEAP_COUNT(STATISTICS); i++) {
        leap_trace_variable variable = {.name = STATISTICS[i].name, .offset = (int64_t)i};
        status = leap_trace_layout_add(layout, LEAP_TRACE_SAMPLE_STATS, STATISTICS[i].type,
                                       &variable, err);
    }
    const leap_trace_variable extra = {options->extra_statistic, .offset = LEAP_COUNT(STATISTICS)};
    if (status == LEAP_OK && extra.name)
        status =
            leap_trace_layout_add(layout, LEAP_TRACE_SAMPLE_STATS, LEAP_COLUMN_REAL, &extra, err);
    return status == LEAP_OK ? leap_trace_layout_name(layout, err) : status;
}

leap_status leap_trace_measure(const leap_trace_options *options, double *n_bytes, leap_error *err)
{
    leap_trace_layout layout;
    leap_status status = plan_columns(&layout, options, err);
    *n_bytes = leap_trace_layout_bytes(&layout);
    leap_trace_layout_clear(&layout);
    return status;
}

static leap_status allocate_buffers(leap_trace *trace, bool only_slabs, leap_error *err)
{
    const leap_trace_layout *layout = &trace->layout;
    size_t n_chains = (size_t)trace->n_local_chains;
    trace->writers = calloc((size_t)layout->n_columns, sizeof *trace->writers);
    if (!trace->writers)
        return LEAP_OUT_OF_MEMORY(err);
    if (n_chains == 0)
        return LEAP_OK;
    double draw_bytes = 1;
    for (int i = 0; i < layout->n_columns; i++) {
        const leap_column *column = &layout->columns[i];
        if (column->is_sharded || !only_slabs)
            trace->writers[i].draw_bytes =
                (size_t)leap_shape_count(&column->own_shape) * leap_column_item_bytes(column);
        draw_bytes += (double)trace->writers[i].draw_bytes;
    }
    double fitting = BUFFER_BYTES / (draw_bytes * (double)n_chains);
    trace->buffer_draws = (int64_t)fmax(1, fmin(fitting, BUFFER_DRAWS));
    /* Draws that cannot wait are written as they come, so the chains share one place. */
    trace->chain_stride = trace->buffer_draws > 1 ? trace->buffer_draws : 0;
    size_t n_places = (n_chains - 1) * (size_t)trace->chain_stride + (size_t)trace->buffer_draws;
    trace->chains = calloc(n_chains, sizeof *trace->chains);
    bool ok = trace->chains != NULL;
    for (size_t c = 0; ok && c < n_chains; c++)
        trace->chains[c].n_written = trace->n_committed;
    for (int i = 0; ok && i < layout->n_columns; i++) {
        column_writer *writer = &trace->writers[i];
        if (writer->draw_bytes == 0 ||
            (trace->buffer_draws == 1 && layout->columns[i].type == LEAP_COLUMN_REAL))
            continue;
        writer->waiting = calloc(n_places, writer->draw_bytes);
        ok = writer->waiting != NULL;
    }
    return ok ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

static void resize(leap_trace *trace, int64_t n_draws, const leap_trace_attribute *attributes,
                   int n_attributes, const leap_tuned *tuned)
{
    leap_h5_edit edit;
    leap_h5_edit_open(&edit, trace->claim->path, trace->claim->undo_path);
    /* First, lest its values, which are not undone, take the place of draws that were cut. */
    const bool ok =
        (!tuned || !tuned->values || leap_tuned_write(tuned, edit.file)) &&
        leap_trace_layout_resize(&trace->layout, edit.file, n_draws, trace->n_committed) &&
        leap_trace_attributes_write(edit.file, attributes, n_attributes);
    note_cause(trace, leap_h5_edit_end(&edit, ok));
}

/* The draft of a trace that continues is a link to it. */
static void link_draft(leap_trace *trace)
{
    if (symlink(basename(trace->claim->path), trace->claim->draft_path) != 0)
        note_cause(trace, strerror(errno));
}

static leap_status create_draft(leap_trace *trace, const leap_trace_options *options,
                                leap_error *err)
{
    const leap_trace_claim *claim = trace->claim;
    if (options->continues) {
        resize(trace, options->n_draws, options->attributes, options->n_attributes, NULL);
        link_draft(trace);
    } else {
        leap_h5_edit edit;
        leap_trace_layout_begin(&edit, claim->draft_path);
        const bool ok = leap_trace_layout_create(&trace->layout, edit.file, options->attributes,
                                                 options->n_attributes);
        note_cause(trace, leap_h5_edit_end(&edit, ok));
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
    trace->first_chain = options->first_chain;
    trace->n_local_chains = options->n_local_chains;
    trace->path = strdup(options->path);
    if (!trace->path)
        return LEAP_OUT_OF_MEMORY(err);
    leap_status status = plan_columns(&trace->layout, options, err);
    if (status == LEAP_OK)
        status = allocate_buffers(trace, options->writes_only_slabs, err);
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
        hid_t dataset = H5Dopen2(trace->file, trace->layout.columns[i].stored_path, H5P_DEFAULT);
        note(trace, dataset >= 0);
        trace->writers[i].dataset = dataset;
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
        leap_h5_close(&trace->writers[i].dataset);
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
    for (int i = 0; trace->writers && i < trace->layout.n_columns; i++)
        free(trace->writers[i].waiting);
    leap_trace_layout_clear(&trace->layout);
    free(trace->writers);
    free(trace->chains);
    free(trace->path);
    free(trace);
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
            status = options->continues ? leap_trace_claim_adopt(trace->claim, err)
                                        : leap_trace_claim_publish(trace->claim, err);
        status = leap_comm_agree(comm, status, err);
    }
    if (status != LEAP_OK) {
        destroy(trace);
        trace = NULL;
    }
    *out = trace;
    return status;
}

static char *find_waiting(const leap_trace *trace, int column, int64_t local_chain, int64_t draw)
{
    const column_writer *writer = &trace->writers[column];
    return writer->waiting +
           (size_t)(local_chain * trace->chain_stride + draw) * writer->draw_bytes;
}

/* Independent I/O. After a failure nothing more is written, so n_written stays true. */
static void write_waiting(leap_trace *trace, int64_t local_chain)
{
    chain_progress *chain = &trace->chains[local_chain];
    if (chain->n_waiting == 0)
        return;
    leap_h5_begin();
    hsize_t start[LEAP_MAX_RANK] = {(hsize_t)(trace->first_chain + local_chain),
                                    (hsize_t)chain->n_written};
    hsize_t extents[LEAP_MAX_RANK] = {1, (hsize_t)chain->n_waiting};
    for (int i = 0; trace->status == LEAP_OK && i < trace->layout.n_columns; i++) {
        const leap_column *column = &trace->layout.columns[i];
        const column_writer *writer = &trace->writers[i];
        if (writer->draw_bytes == 0)
            continue;
        int rank = LEAP_TRACE_LEADING_AXES;
        for (int axis = 0; axis < column->shape.rank; axis++, rank++) {
            start[rank] = (hsize_t)column->own_start[axis];
            extents[rank] = (hsize_t)column->own_shape.dims[axis];
        }
        const void *values = writer->given;
        if (writer->waiting)
            values = find_waiting(trace, i, local_chain, 0);
        note(trace, leap_h5_write_box(writer->dataset, leap_column_memory_type(column), rank, start,
                                      extents, values));
    }
    if (trace->status == LEAP_OK)
        chain->n_written += chain->n_waiting;
    chain->n_waiting = 0;
}

static void store(leap_column_type type, const double *values, size_t n_bytes, void *stored)
{
    if (type == LEAP_COLUMN_REAL) {
        memcpy(stored, values, n_bytes);
    } else if (type == LEAP_COLUMN_INT) {
        int64_t *ints = stored;
        for (size_t i = 0; i < n_bytes / sizeof *ints; i++)
            ints[i] = fabs(values[i]) < 0x1p63 ? (int64_t)values[i] : LEAP_TRACE_MISSING_INT;
    } else {
        int8_t *flags = stored;
        for (size_t i = 0; i < n_bytes; i++)
            flags[i] = (int8_t)(values[i] != 0);
    }
}

leap_status leap_trace_append(leap_trace *trace, int64_t chain, const double *values,
                              const leap_trace_stats *stats, leap_error *err)
{
    if (trace->status != LEAP_OK)
        return report(trace, err);
    int64_t local_chain = chain - trace->first_chain;
    assert(local_chain >= 0 && local_chain < trace->n_local_chains);
    chain_progress *progress = &trace->chains[local_chain];
    assert(progress->n_written + progress->n_waiting < trace->layout.n_draws);
    const double row[LEAP_COUNT(STATISTICS) + 1] = {
        stats->lp,
        stats->acceptance_rate,
        stats->step_size,
        stats->energy,
        (double)stats->tree_depth,
        (double)stats->n_steps,
        stats->diverging,
        stats->extra,
    };
    for (int i = 0; i < trace->layout.n_columns; i++) {
        const leap_column *column = &trace->layout.columns[i];
        column_writer *writer = &trace->writers[i];
        writer->given = (column->group == LEAP_TRACE_SAMPLE_STATS ? row : values) + column->offset;
        if (writer->waiting)
            store(column->type, writer->given, writer->draw_bytes,
                  find_waiting(trace, i, local_chain, progress->n_waiting));
    }
    if (++progress->n_waiting == trace->buffer_draws)
        write_waiting(trace, local_chain);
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
    int64_t n_whole = trace->layout.n_draws;
    for (int64_t c = 0; c < trace->n_local_chains; c++) {
        write_waiting(trace, c);
        if (trace->chains[c].n_written < n_whole)
            n_whole = trace->chains[c].n_written;
    }
    /* The draws reach the disk before the count that vouches for them. */
    if (!wait_for_disk(trace))
        n_whole = trace->n_committed;
    leap_comm_min_int64(trace->comm, &n_whole, 1);
    leap_h5_begin();
    if (is_root(trace))
        note(trace, leap_trace_layout_commit(trace->committed_count, n_whole));
    trace->n_committed = n_whole;
}

leap_status leap_trace_commit(leap_trace *trace, bool is_relied_on, leap_error *err)
{
    commit(trace);
    if (is_relied_on && is_root(trace))
        wait_for_disk(trace);
    return agree(trace, err);
}

int64_t leap_trace_count_committed(const leap_trace *trace)
{
    return trace->n_committed;
}

/* Collective. Closes the file, so that rank 0 can change its structure. It does that by name, and
 * whatever else has that name now must not be changed. True on rank 0, if it may go ahead. */
static bool hand_to_root(leap_trace *trace)
{
    const bool is_in_place = is_root(trace) && leap_trace_claim_is_in_place(trace->claim);
    if (is_root(trace) && !is_in_place && trace->status == LEAP_OK) {
        trace->status = LEAP_FAIL(&trace->error, LEAP_FAILED,
                                  "%s was moved or deleted during the run; if it was only renamed, "
                                  "it holds the draws",
                                  trace->path);
    }
    close_file(trace);
    leap_comm_barrier(trace->comm);
    return is_in_place;
}

leap_status leap_trace_extend(leap_trace *trace, int64_t n_draws, leap_error *err)
{
    if (n_draws <= trace->layout.n_draws)
        return LEAP_OK;
    if (hand_to_root(trace)) {
        resize(trace, n_draws, NULL, 0, NULL);
        link_draft(trace);
    }
    leave_draft(trace);
    leap_status status = agree(trace, err);
    if (status == LEAP_OK)
        status = open_draft(trace, err);
    if (status == LEAP_OK && is_root(trace))
        status = leap_trace_claim_adopt(trace->claim, err);
    trace->layout.n_draws = n_draws;
    return leap_comm_agree(trace->comm, status, err);
}

leap_status leap_trace_close(leap_trace *trace, const leap_trace_attribute *attributes,
                             int n_attributes, const leap_tuned *tuned, leap_error *err)
{
    if (!trace)
        return LEAP_OK;
    if (trace->file > 0) { /* unless extending it failed */
        commit(trace);
        /* Rank 0 writes as the file closes, and if that failed too the others would wait for ever.
         */
        if (is_root(trace) && trace->status != LEAP_OK && leap_comm_size(trace->comm) > 1)
            end_job(trace);
    }
    if (hand_to_root(trace))
        resize(trace, trace->n_committed, attributes, n_attributes, tuned);
    leap_status status = agree(trace, err);
    destroy(trace);
    return status;
}
