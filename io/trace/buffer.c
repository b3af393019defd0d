#include "io/trace/buffer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"

/* What a rank's waiting rows may take in all. */
enum { BUFFER_BYTES = 32 << 20 };
/* A tile's row and its checksums, beside what leap_gather_take needs. */
enum { ROW_AT = 2 * LEAP_STORE_CHUNK_VALUES, CHECKSUMS_AT = ROW_AT + LEAP_STORE_CHUNK_VALUES };
enum { SCRATCH_VALUES = CHECKSUMS_AT + LEAP_STORE_CHUNK_VALUES / LEAP_STORE_CHECKED_VALUES };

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

leap_status leap_trace_plan_columns(leap_trace_layout *layout, leap_trace_layout *summaries,
                                    const leap_trace_options *options, leap_error *err)
{
    *layout = (leap_trace_layout){.n_chains = options->n_chains, .n_draws = options->n_draws};
    *summaries = (leap_trace_layout){options->n_chains, LEAP_N_STATISTICS, .has_summaries = true};
    leap_status status = LEAP_OK;
    for (int i = 0; status == LEAP_OK && i < options->n_variables; i++) {
        const leap_trace_variable *variable = &options->variables[i];
        status = variable->is_summarised
                     ? leap_trace_layout_add(summaries, LEAP_TRACE_SUMMARIES, LEAP_COLUMN_REAL,
                                             variable, err)
                     : leap_trace_layout_add(layout, leap_trace_group_of(variable->name),
                                             variable->is_int ? LEAP_COLUMN_INT : LEAP_COLUMN_REAL,
                                             variable, err);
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
    if (status == LEAP_OK)
        status = leap_trace_layout_name(layout, summaries, err);
    return status == LEAP_OK ? leap_trace_layout_name(summaries, layout, err) : status;
}

leap_status leap_trace_buffer_open(leap_trace_buffer *buffer, const leap_trace_layout *layout,
                                   leap_store_file *file, const leap_trace_options *options,
                                   leap_error *err)
{
    *buffer = (leap_trace_buffer){layout, file, .first_chain = options->first_chain,
                                  .n_chains = options->n_local_chains};
    buffer->writers = calloc((size_t)layout->n_columns + 1, sizeof *buffer->writers);
    buffer->has_missing = calloc(2 * (size_t)layout->n_columns + 1, sizeof *buffer->has_missing);
    buffer->chains = calloc((size_t)buffer->n_chains + 1, sizeof *buffer->chains);
    buffer->scratch = malloc(sizeof(double) * (layout->n_columns > 0 ? SCRATCH_VALUES : 1));
    if (!buffer->writers || !buffer->has_missing || !buffer->chains || !buffer->scratch)
        return LEAP_OUT_OF_MEMORY(err);
    buffer->has_spilled = buffer->has_missing + layout->n_columns;
    return LEAP_OK;
}

void leap_trace_buffer_seek(leap_trace_buffer *buffer, int64_t draw)
{
    for (int64_t c = 0; c < buffer->n_chains; c++)
        buffer->chains[c] = (leap_chain_progress){draw, draw};
}

/* Gives the queue at most that capacity, and returns the values that its rows then take. */
static int64_t size_queue(const leap_trace_buffer *buffer, const leap_column_writer *writer,
                          leap_row_queue *queue, int64_t capacity)
{
    queue->capacity = queue->store ? leap_min(queue->store->chunk_draws, capacity) : 1;
    if (queue->capacity == 1)
        return 0;
    return buffer->n_chains * writer->gather.n_own * queue->capacity * queue->store->width;
}

static int64_t size_queues(leap_trace_buffer *buffer, int64_t capacity)
{
    int64_t n_values = 0;
    for (int i = 0; i < buffer->layout->n_columns; i++) {
        leap_column_writer *writer = &buffer->writers[i];
        n_values += size_queue(buffer, writer, &writer->values, capacity) +
                    size_queue(buffer, writer, &writer->checksums, capacity);
    }
    return n_values;
}

static bool allocate_queue(const leap_trace_buffer *buffer, const leap_column_writer *writer,
                           leap_row_queue *queue)
{
    const int64_t n_values = size_queue(buffer, writer, queue, queue->capacity);
    queue->rows = n_values > 0 ? calloc((size_t)n_values, sizeof *queue->rows) : NULL;
    return n_values == 0 || queue->rows;
}

leap_status leap_trace_buffer_plan(leap_trace_buffer *buffer, const leap_storage *storages,
                                   const leap_trace_options *options, leap_error *err)
{
    bool ok = true;
    for (int i = 0; buffer->n_chains > 0 && i < buffer->layout->n_columns; i++) {
        const leap_column *column = &buffer->layout->columns[i];
        leap_column_writer *writer = &buffer->writers[i];
        if (!column->is_sharded && options->writes_only_slabs)
            continue;
        ok &= leap_gather_plan(&writer->gather, options->group, column, &storages[i].values);
        writer->values.store = &storages[i].values;
        writer->checksums.store = storages[i].checksums.header ? &storages[i].checksums : NULL;
    }
    int64_t capacity = LEAP_STORE_CHUNK_VALUES;
    while (size_queues(buffer, capacity) > BUFFER_BYTES / (int64_t)sizeof(double))
        capacity /= 2;
    for (int i = 0; ok && i < buffer->layout->n_columns; i++) {
        leap_column_writer *writer = &buffer->writers[i];
        ok = allocate_queue(buffer, writer, &writer->values) &&
             allocate_queue(buffer, writer, &writer->checksums);
    }
    return ok ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

void leap_trace_buffer_clear(leap_trace_buffer *buffer)
{
    for (int i = 0; buffer->writers && i < buffer->layout->n_columns; i++) {
        free(buffer->writers[i].gather.steps);
        free(buffer->writers[i].values.rows);
        free(buffer->writers[i].checksums.rows);
    }
    free(buffer->writers);
    free(buffer->has_missing);
    free(buffer->chains);
    free(buffer->scratch);
}

/* One chain's draws of one of this rank's own tiles. */
typedef struct {
    int column;
    int64_t local_chain, tile, nth; /* the last among this rank's tiles */
} lane;

/* The place of a draw among the rows that are written together. */
static int64_t find_slot(const leap_row_queue *queue, int64_t draw)
{
    return draw % queue->store->chunk_draws % queue->capacity;
}

static double *find_row(const leap_trace_buffer *buffer, const leap_row_queue *queue, const lane *l,
                        int64_t draw)
{
    if (!queue->rows)
        return buffer->scratch +
               (queue->store->type == LEAP_COLUMN_CHECKSUM ? CHECKSUMS_AT : ROW_AT);
    const int64_t nth = l->local_chain * buffer->writers[l->column].gather.n_own + l->nth;
    return queue->rows + (nth * queue->capacity + find_slot(queue, draw)) * queue->store->width;
}

/* Writes the rows that wait before the draw `end`. If a flush has written some of those that belong
 * together, they are left out. */
static void write_rows(leap_trace_buffer *buffer, const leap_row_queue *queue, const lane *l,
                       int64_t end)
{
    const int64_t first =
        leap_max(end - 1 - find_slot(queue, end - 1), buffer->chains[l->local_chain].n_flushed);
    const leap_store_rows rows = {buffer->first_chain + l->local_chain, l->tile, first, end - first,
                                  1};
    bool has_spilled = false;
    buffer->has_failed =
        buffer->has_failed || !leap_store_write(buffer->file, queue->store, &rows,
                                                find_row(buffer, queue, l, first), &has_spilled);
    buffer->has_spilled[l->column] |= has_spilled;
}

/* Writes the queues whose rows are complete with the draw before `end`, or else the others. */
static void write_queues(leap_trace_buffer *buffer, const lane *l, int64_t end, bool if_complete)
{
    const leap_column_writer *writer = &buffer->writers[l->column];
    const leap_row_queue *queues[] = {&writer->values, &writer->checksums};
    for (size_t i = 0; i < LEAP_COUNT(queues); i++) {
        if (queues[i]->store && (find_slot(queues[i], end) == 0) == if_complete)
            write_rows(buffer, queues[i], l, end);
    }
}

static void add_tile(leap_trace_buffer *buffer, const lane *l, int64_t draw, const double *given)
{
    const leap_column_writer *writer = &buffer->writers[l->column];
    const leap_store *store = writer->values.store;
    const leap_share tile = leap_store_tile(store, l->tile);
    double *row = find_row(buffer, &writer->values, l, draw);
    buffer->has_missing[l->column] |= leap_store_round(store->type, given, tile.count, row);
    memset(row + tile.count, 0, (size_t)(store->width - tile.count) * sizeof *row);
    if (writer->checksums.store) {
        double *checksums = find_row(buffer, &writer->checksums, l, draw);
        for (int64_t at = 0; at < store->width; at += LEAP_STORE_CHECKED_VALUES) {
            const int64_t count = leap_min(LEAP_STORE_CHECKED_VALUES, tile.count - at);
            *checksums++ = count > 0 ? leap_store_checksum(buffer->first_chain + l->local_chain,
                                                           draw, tile.first + at, row + at, count)
                                     : 0;
        }
    }
    write_queues(buffer, l, draw + 1, true);
}

static void add_column(leap_trace_buffer *buffer, int column, int64_t local_chain, int64_t draw,
                       const double *own)
{
    const leap_gather *gather = &buffer->writers[column].gather;
    lane l = {.column = column, .local_chain = local_chain};
    for (int64_t i = 0; i < gather->n_steps; i++) {
        const double *given = leap_gather_take(gather, &gather->steps[i], own, buffer->scratch);
        l.tile = gather->steps[i].tile;
        if (given)
            add_tile(buffer, &l, draw, given);
        l.nth += given != NULL;
    }
}

bool leap_trace_buffer_add(leap_trace_buffer *buffer, int64_t chain, const double *values,
                           const leap_trace_stats *stats)
{
    const int64_t local_chain = chain - buffer->first_chain;
    assert(local_chain >= 0 && local_chain < buffer->n_chains);
    const int64_t draw = buffer->chains[local_chain].n_added++;
    assert(draw < buffer->layout->n_draws);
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
        add_column(buffer, i, local_chain, draw,
                   (column->group == LEAP_TRACE_SAMPLE_STATS ? row : values) + column->offset);
    }
    return !buffer->has_failed;
}

static void flush_chain(leap_trace_buffer *buffer, int64_t local_chain)
{
    for (int column = 0; column < buffer->layout->n_columns; column++) {
        const leap_gather *gather = &buffer->writers[column].gather;
        lane l = {.column = column, .local_chain = local_chain};
        for (int64_t i = 0; i < gather->n_steps; i++) {
            l.tile = gather->steps[i].tile;
            if (gather->steps[i].is_own)
                write_queues(buffer, &l, buffer->chains[local_chain].n_added, false);
            l.nth += gather->steps[i].is_own;
        }
    }
}

bool leap_trace_buffer_flush(leap_trace_buffer *buffer, int64_t *n_whole, int64_t *n_most)
{
    for (int64_t c = 0; c < buffer->n_chains; c++) {
        leap_chain_progress *chain = &buffer->chains[c];
        if (chain->n_added > chain->n_flushed)
            flush_chain(buffer, c);
        if (!buffer->has_failed)
            chain->n_flushed = chain->n_added;
        *n_whole = leap_min(*n_whole, chain->n_flushed);
        *n_most = leap_max(*n_most, chain->n_added);
    }
    return !buffer->has_failed;
}
