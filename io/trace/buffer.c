#include "io/trace/buffer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"

/* What a rank's waiting rows may take in all. */
enum { BUFFER_BYTES = 32 << 20 };
/* The shards' turns for one column are this far from those for the last. */
enum { COLUMN_TURNS = 37 };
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
    buffer->n_pooled = buffer->n_written = draw;
}

static bool has_teams(const leap_trace_buffer *buffer)
{
    return buffer->teams.extent > 1;
}

/* The values that a chain's rows take. */
static int64_t measure_queue(const leap_column_writer *writer, const leap_row_queue *queue)
{
    return queue->capacity == 1 ? 0 : writer->gather.n_own * queue->capacity * queue->store->width;
}

/* Gives the queue at most that capacity. */
static void size_queue(const leap_trace_buffer *buffer, const leap_column_writer *writer,
                       leap_row_queue *queue, int64_t capacity)
{
    const int64_t chunk_draws = queue->store ? queue->store->chunk_draws : 1;
    const int64_t n_chunks =
        leap_min(capacity / chunk_draws, buffer->layout->n_draws / chunk_draws + 2);
    queue->is_pooled = has_teams(buffer) && queue->store && !writer->gather.takes_turns &&
                       queue->store->chunk_chains % buffer->teams.extent == 0 && n_chunks >= 2;
    queue->capacity = queue->is_pooled ? n_chunks * chunk_draws : leap_min(chunk_draws, capacity);
}

/* Returns the values that a chain's rows then take. */
static int64_t size_queues(leap_trace_buffer *buffer, int64_t capacity)
{
    int64_t n_values = 0;
    for (int i = 0; i < buffer->layout->n_columns; i++) {
        leap_column_writer *writer = &buffer->writers[i];
        size_queue(buffer, writer, &writer->values, capacity);
        size_queue(buffer, writer, &writer->checksums, capacity);
        n_values +=
            measure_queue(writer, &writer->values) + measure_queue(writer, &writer->checksums);
    }
    return n_values;
}

static bool allocate_queue(const leap_trace_buffer *buffer, const leap_column_writer *writer,
                           leap_row_queue *queue)
{
    const int64_t n_values = buffer->n_chains * measure_queue(writer, queue);
    queue->rows = n_values > 0 ? calloc((size_t)n_values, sizeof *queue->rows) : NULL;
    return n_values == 0 || queue->rows;
}

/* One chain's draws of one tile in one store. */
typedef struct {
    int column;
    const leap_row_queue *queue;
    leap_gather_step step;
    int64_t local_chain;
} lane;

static bool is_queued(const lane *l)
{
    return l->queue->rows && l->step.nth >= 0;
}

/* The place of a draw among the rows that wait. */
static int64_t find_slot(const lane *l, int64_t draw)
{
    if (!is_queued(l))
        return 0;
    return (l->queue->is_pooled ? draw : draw % l->queue->store->chunk_draws) % l->queue->capacity;
}

static double *find_row(const leap_trace_buffer *buffer, const lane *l, int64_t draw)
{
    const leap_row_queue *queue = l->queue;
    if (!is_queued(l))
        return buffer->scratch +
               (queue->store->type == LEAP_COLUMN_CHECKSUM ? CHECKSUMS_AT : ROW_AT);
    const int64_t nth = l->local_chain * buffer->writers[l->column].gather.n_own + l->step.nth;
    return queue->rows + (nth * queue->capacity + find_slot(l, draw)) * queue->store->width;
}

static void write_values(leap_trace_buffer *buffer, const lane *l, leap_store_rows rows,
                         const double *values)
{
    bool has_spilled = false;
    buffer->has_failed = buffer->has_failed || !leap_store_write(buffer->file, l->queue->store,
                                                                 &rows, values, &has_spilled);
    buffer->has_spilled[l->column] |= has_spilled;
}

static leap_store_rows span_rows(const leap_trace_buffer *buffer, const lane *l, int64_t first,
                                 int64_t end)
{
    return (leap_store_rows){buffer->first_chain + l->local_chain, l->step.tile, first, end - first,
                             1};
}

/* Writes the lane's rows from first to end, but for those that a flush has written. */
static void write_rows(leap_trace_buffer *buffer, const lane *l, int64_t first, int64_t end)
{
    first = leap_max(first, l->queue->is_pooled ? buffer->n_pooled
                                                : buffer->chains[l->local_chain].n_flushed);
    if (first < end)
        write_values(buffer, l, span_rows(buffer, l, first, end), find_row(buffer, l, first));
}

/* Writes those that wait before the draw `end`, in a queue that is not pooled. */
static void write_waiting(leap_trace_buffer *buffer, const lane *l, int64_t end)
{
    write_rows(buffer, l, end - 1 - find_slot(l, end - 1), end);
}

static double *begin_row(leap_trace_buffer *buffer, const lane *l, int64_t draw)
{
    const int64_t oldest = draw - l->queue->capacity, chunk_draws = l->queue->store->chunk_draws;
    if (l->queue->is_pooled && draw % chunk_draws == 0)
        write_rows(buffer, l, oldest, oldest + chunk_draws);
    return find_row(buffer, l, draw);
}

static void end_row(leap_trace_buffer *buffer, const lane *l, int64_t draw)
{
    if (!l->queue->is_pooled && find_slot(l, draw + 1) == 0)
        write_waiting(buffer, l, draw + 1);
}

static void add_tile(leap_trace_buffer *buffer, lane l, int64_t draw, const double *given)
{
    const leap_store *store = l.queue->store;
    const leap_share tile = leap_store_tile(store, l.step.tile);
    double *row = begin_row(buffer, &l, draw);
    buffer->has_missing[l.column] |= leap_store_round(store->type, given, tile.count, row);
    memset(row + tile.count, 0, (size_t)(store->width - tile.count) * sizeof *row);
    end_row(buffer, &l, draw);
    l.queue = &buffer->writers[l.column].checksums;
    if (!l.queue->store)
        return;
    double *checksums = begin_row(buffer, &l, draw);
    for (int64_t at = 0; at < store->width; at += LEAP_STORE_CHECKED_VALUES) {
        const int64_t count = leap_min(LEAP_STORE_CHECKED_VALUES, tile.count - at);
        *checksums++ = count > 0 ? leap_store_checksum(buffer->first_chain + l.local_chain, draw,
                                                       tile.first + at, row + at, count)
                                 : 0;
    }
    end_row(buffer, &l, draw);
}

static void add_column(leap_trace_buffer *buffer, int column, int64_t local_chain, int64_t draw,
                       const double *own)
{
    const leap_column_writer *writer = &buffer->writers[column];
    double *scratch[] = {buffer->scratch, buffer->scratch + LEAP_STORE_CHUNK_VALUES};
    const int64_t turn = draw * buffer->n_chains + local_chain + (int64_t)column * COLUMN_TURNS;
    for (int64_t i = 0; i < writer->gather.n_steps; i++) {
        const lane l = {column, &writer->values, writer->gather.steps[i], local_chain};
        const double *given = leap_gather_take(&writer->gather, l.step.tile, turn, own, scratch);
        if (given)
            add_tile(buffer, l, draw, given);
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

/* The least and the most draws that a chain of the peers has been given. */
typedef struct {
    int64_t least, most;
} draw_counts;

/* It is given the lane of this rank's first chain. */
typedef void queue_visitor(leap_trace_buffer *buffer, lane l, const draw_counts *counts);

static void visit_queues(leap_trace_buffer *buffer, queue_visitor *visit, const draw_counts *counts)
{
    for (int column = 0; column < buffer->layout->n_columns; column++) {
        const leap_column_writer *writer = &buffer->writers[column];
        for (int64_t i = 0; i < writer->gather.n_steps; i++) {
            const lane lanes[] = {{column, &writer->values, writer->gather.steps[i], 0},
                                  {column, &writer->checksums, writer->gather.steps[i], 0}};
            for (size_t k = 0; k < LEAP_COUNT(lanes); k++) {
                if (is_queued(&lanes[k]))
                    visit(buffer, lanes[k], counts);
            }
        }
    }
}

/* Collective over the peers that have chains of the team. Writes the chunk that starts at `draw`.
 */
static void write_team(leap_trace_buffer *buffer, lane l, int64_t first_chain, int64_t draw)
{
    const leap_bands *teams = &buffer->teams;
    const leap_store *store = l.queue->store;
    const leap_band band = {first_chain, 1, store->chunk_draws * store->width};
    const int64_t end = leap_min(first_chain + teams->extent, teams->size);
    double *scratch[] = {buffer->scratch, buffer->scratch + LEAP_STORE_CHUNK_VALUES};
    double *next = scratch[1];
    for (l.local_chain = leap_max(first_chain - teams->first, 0);
         l.local_chain < leap_min(end, teams->end) - teams->first; l.local_chain++)
        next = mempcpy(next, find_row(buffer, &l, draw), (size_t)band.inner * sizeof *next);
    const double *values = leap_bands_gather(teams, band, buffer->n_turns, scratch[1], scratch);
    const int64_t n_rows = (end - first_chain) * store->chunk_draws;
    if (values)
        write_values(buffer, &l, (leap_store_rows){first_chain, l.step.tile, draw, n_rows, 1},
                     values);
}

static void write_teams(leap_trace_buffer *buffer, lane l, int64_t draw)
{
    const leap_bands *teams = &buffer->teams;
    for (leap_band_kind kind = 0; kind < LEAP_BAND_FOREIGN; kind++) {
        for (int64_t chain = teams->first - teams->first % teams->extent; chain < teams->end;
             chain += teams->extent) {
            if (leap_bands_classify(teams, chain) == kind)
                write_team(buffer, l, chain, draw);
        }
    }
    buffer->n_turns++;
}

/* If a chain has written its rows of a chunk alone, the others must do so too. */
static void flush_pooled(leap_trace_buffer *buffer, lane l, const draw_counts *counts)
{
    const int64_t chunk_draws = l.queue->store->chunk_draws, capacity = l.queue->capacity;
    for (int64_t draw = buffer->n_pooled - buffer->n_pooled % chunk_draws;
         buffer->n_pooled < counts->least && draw < counts->least; draw += chunk_draws) {
        if (counts->most <= draw + capacity) {
            write_teams(buffer, l, draw);
            continue;
        }
        for (l.local_chain = 0; l.local_chain < buffer->n_chains; l.local_chain++) {
            if (buffer->chains[l.local_chain].n_added <= draw + capacity)
                write_rows(buffer, &l, draw, leap_min(draw + chunk_draws, counts->least));
        }
    }
}

static void flush_queue(leap_trace_buffer *buffer, lane l, const draw_counts *counts)
{
    if (l.queue->is_pooled) {
        flush_pooled(buffer, l, counts);
        return;
    }
    for (; l.local_chain < buffer->n_chains; l.local_chain++) {
        const int64_t end = buffer->chains[l.local_chain].n_added;
        if (find_slot(&l, end) != 0)
            write_waiting(buffer, &l, end);
    }
}

bool leap_trace_buffer_flush(leap_trace_buffer *buffer, int64_t *n_whole, int64_t *n_most)
{
    int64_t extremes[] = {-INT64_MAX, 0};
    for (int64_t c = 0; c < buffer->n_chains; c++) {
        extremes[0] = leap_max(extremes[0], -buffer->chains[c].n_added);
        extremes[1] = leap_max(extremes[1], buffer->chains[c].n_added);
    }
    *n_most = leap_max(*n_most, extremes[1]);
    if (buffer->teams.comm)
        leap_comm_max_int64(buffer->teams.comm, extremes, LEAP_COUNT(extremes));
    const draw_counts counts = {-extremes[0], extremes[1]};
    visit_queues(buffer, flush_queue, &counts);
    buffer->n_pooled = counts.least;
    for (int64_t c = 0; !buffer->has_failed && c < buffer->n_chains; c++)
        buffer->chains[c].n_flushed = buffer->chains[c].n_added;
    if (!buffer->has_failed)
        buffer->n_written = counts.least;
    *n_whole = leap_min(*n_whole, buffer->n_written);
    return !buffer->has_failed;
}

/* A pooled write will cover the draws that an earlier job has left in its chunk. */
static void reload_chunk(leap_trace_buffer *buffer, lane l, const draw_counts *counts)
{
    (void)counts;
    const leap_store *store = l.queue->store;
    const int64_t end = buffer->n_pooled, first = end - end % store->chunk_draws;
    for (; l.queue->is_pooled && first < end && l.local_chain < buffer->n_chains; l.local_chain++) {
        const leap_store_rows rows = span_rows(buffer, &l, first, end);
        buffer->has_failed = buffer->has_failed || !leap_store_read(buffer->file, store, &rows,
                                                                    (leap_share){0, store->width},
                                                                    find_row(buffer, &l, first));
    }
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
    const int64_t n_all = buffer->layout->n_chains, team = leap_store_count_team(n_all);
    int64_t most_chains = buffer->n_chains, capacity = LEAP_STORE_CHUNK_VALUES;
    if (team > 1 && buffer->layout->n_columns > 0)
        buffer->teams = leap_bands_plan(options->peers, n_all, team, buffer->n_chains);
    if (buffer->teams.comm) /* so that the peers pool the same queues */
        leap_comm_max_int64(buffer->teams.comm, &most_chains, 1);
    while (most_chains * size_queues(buffer, capacity) > BUFFER_BYTES / (int64_t)sizeof(double))
        capacity /= 2;
    for (int i = 0; ok && i < buffer->layout->n_columns; i++) {
        leap_column_writer *writer = &buffer->writers[i];
        ok = allocate_queue(buffer, writer, &writer->values) &&
             allocate_queue(buffer, writer, &writer->checksums);
    }
    if (ok)
        visit_queues(buffer, reload_chunk, NULL);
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
