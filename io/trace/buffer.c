#include "io/trace/buffer.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"

/* A chain's draws wait until this many have come, or as many as fit in the rank's share. */
enum { BUFFER_DRAWS = 512, BUFFER_BYTES = 32 << 20 };

/* In the order of leap_trace_buffer_add's row. */
static const struct {
    const char *name;
    leap_column_type type;
} STATISTICS[] = {
    {"lp", LEAP_COLUMN_REAL},        {"acceptance_rate", LEAP_COLUMN_REAL},
    {"step_size", LEAP_COLUMN_REAL}, {"energy", LEAP_COLUMN_REAL},
    {"tree_depth", LEAP_COLUMN_INT}, {"n_steps", LEAP_COLUMN_INT},
    {"diverging", LEAP_COLUMN_BOOL},
};

leap_status leap_trace_plan_columns(leap_trace_layout *layout, const leap_trace_options *options,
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

leap_status leap_trace_buffer_open(leap_trace_buffer *buffer, const leap_trace_layout *layout,
                                   const leap_trace_options *options, leap_error *err)
{
    *buffer = (leap_trace_buffer){layout, .first_chain = options->first_chain,
                                  .n_chains = options->n_local_chains};
    size_t n_chains = (size_t)buffer->n_chains;
    buffer->writers = calloc((size_t)layout->n_columns + 1, sizeof *buffer->writers);
    buffer->has_missing = calloc((size_t)layout->n_columns + 1, sizeof *buffer->has_missing);
    if (!buffer->writers || !buffer->has_missing)
        return LEAP_OUT_OF_MEMORY(err);
    if (n_chains == 0)
        return LEAP_OK;
    double draw_bytes = 1;
    for (int i = 0; i < layout->n_columns; i++) {
        const leap_column *column = &layout->columns[i];
        if (column->is_sharded || !options->writes_only_slabs)
            buffer->writers[i].draw_bytes =
                (size_t)leap_shape_count(&column->own_shape) * leap_column_item_bytes(column);
        draw_bytes += (double)buffer->writers[i].draw_bytes;
    }
    double fitting = BUFFER_BYTES / (draw_bytes * (double)n_chains);
    buffer->capacity = (int64_t)fmax(1, fmin(fitting, BUFFER_DRAWS));
    /* Draws that cannot wait are written as they come, so the chains share one place. */
    buffer->chain_stride = buffer->capacity > 1 ? buffer->capacity : 0;
    size_t n_places = (n_chains - 1) * (size_t)buffer->chain_stride + (size_t)buffer->capacity;
    buffer->chains = calloc(n_chains, sizeof *buffer->chains);
    bool ok = buffer->chains != NULL;
    for (size_t c = 0; ok && c < n_chains; c++)
        buffer->chains[c].n_written = options->n_kept;
    for (int i = 0; ok && i < layout->n_columns; i++) {
        leap_column_writer *writer = &buffer->writers[i];
        if (writer->draw_bytes == 0 ||
            (buffer->capacity == 1 && layout->columns[i].type == LEAP_COLUMN_REAL))
            continue;
        writer->waiting = calloc(n_places, writer->draw_bytes);
        ok = writer->waiting != NULL;
    }
    return ok ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

void leap_trace_buffer_clear(leap_trace_buffer *buffer)
{
    for (int i = 0; buffer->writers && i < buffer->layout->n_columns; i++)
        free(buffer->writers[i].waiting);
    free(buffer->writers);
    free(buffer->has_missing);
    free(buffer->chains);
}

static char *find_waiting(const leap_trace_buffer *buffer, int column, int64_t local_chain,
                          int64_t draw)
{
    const leap_column_writer *writer = &buffer->writers[column];
    return writer->waiting +
           (size_t)(local_chain * buffer->chain_stride + draw) * writer->draw_bytes;
}

/* Independent I/O. */
static void write_waiting(leap_trace_buffer *buffer, int64_t local_chain)
{
    leap_chain_progress *chain = &buffer->chains[local_chain];
    if (chain->n_waiting == 0 || buffer->has_failed)
        return;
    leap_h5_begin();
    hsize_t start[LEAP_MAX_RANK] = {(hsize_t)(buffer->first_chain + local_chain),
                                    (hsize_t)chain->n_written};
    hsize_t extents[LEAP_MAX_RANK] = {1, (hsize_t)chain->n_waiting};
    for (int i = 0; !buffer->has_failed && i < buffer->layout->n_columns; i++) {
        const leap_column *column = &buffer->layout->columns[i];
        const leap_column_writer *writer = &buffer->writers[i];
        if (writer->draw_bytes == 0)
            continue;
        int rank = LEAP_TRACE_LEADING_AXES;
        for (int axis = 0; axis < column->shape.rank; axis++, rank++) {
            start[rank] = (hsize_t)column->own_start[axis];
            extents[rank] = (hsize_t)column->own_shape.dims[axis];
        }
        const void *values = writer->given;
        if (writer->waiting)
            values = find_waiting(buffer, i, local_chain, 0);
        buffer->has_failed = !leap_h5_write_box(writer->dataset, leap_column_memory_type(column),
                                                rank, start, extents, values);
    }
    if (!buffer->has_failed)
        chain->n_written += chain->n_waiting;
    chain->n_waiting = 0;
}

/* Returns whether an int is missing. */
static bool store(leap_column_type type, const double *values, size_t n_bytes, void *stored)
{
    bool has_missing = false;
    if (type == LEAP_COLUMN_REAL) {
        memcpy(stored, values, n_bytes);
    } else if (type == LEAP_COLUMN_INT) {
        int64_t *ints = stored;
        for (size_t i = 0; i < n_bytes / sizeof *ints; i++) {
            const bool is_int = fabs(values[i]) < 0x1p63;
            ints[i] = is_int ? (int64_t)values[i] : LEAP_TRACE_MISSING_INT;
            has_missing |= !is_int;
        }
    } else {
        int8_t *flags = stored;
        for (size_t i = 0; i < n_bytes; i++)
            flags[i] = (int8_t)(values[i] != 0);
    }
    return has_missing;
}

bool leap_trace_buffer_add(leap_trace_buffer *buffer, int64_t chain, const double *values,
                           const leap_trace_stats *stats)
{
    int64_t local_chain = chain - buffer->first_chain;
    assert(local_chain >= 0 && local_chain < buffer->n_chains);
    leap_chain_progress *progress = &buffer->chains[local_chain];
    assert(progress->n_written + progress->n_waiting < buffer->layout->n_draws);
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
    for (int i = 0; i < buffer->layout->n_columns; i++) {
        const leap_column *column = &buffer->layout->columns[i];
        leap_column_writer *writer = &buffer->writers[i];
        writer->given = (column->group == LEAP_TRACE_SAMPLE_STATS ? row : values) + column->offset;
        if (writer->waiting)
            buffer->has_missing[i] |=
                store(column->type, writer->given, writer->draw_bytes,
                      find_waiting(buffer, i, local_chain, progress->n_waiting));
    }
    if (++progress->n_waiting == buffer->capacity)
        write_waiting(buffer, local_chain);
    return !buffer->has_failed;
}

bool leap_trace_buffer_flush(leap_trace_buffer *buffer, int64_t *n_whole)
{
    for (int64_t c = 0; c < buffer->n_chains; c++) {
        write_waiting(buffer, c);
        *n_whole = leap_min(*n_whole, buffer->chains[c].n_written);
    }
    return !buffer->has_failed;
}
