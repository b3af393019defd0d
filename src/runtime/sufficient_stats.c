#include "runtime/sufficient_stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/minmax.h"
#include "kernels/model/common.h"
#include "linalg/streaming_qr.h"
#include "mpi/grid.h"
#include "runtime/shards.h"
#include "runtime/storage.h"

enum { PENDING_ROWS = 32, MESSAGE_WORDS = 1 << 15 };

typedef enum { IS_OPEN, TOO_MANY, BAD_WEIGHT, BAD_KEY, NO_MEMORY } outcome;

static const char *const reasons[] = {
    [TOO_MANY] = "too few of them are alike",
    [BAD_WEIGHT] = "a row's weight is negative, too large or not a number",
    [BAD_KEY] = "a value that groups them is too large to compare exactly",
    [NO_MEMORY] = "there is no memory for a summary",
};

/* A group's record is its centre, with the group's weight in place of the row's; the centre's own
 * weight; the mean offset; and, if the spread is by group, its triangle. */
typedef struct leap_stats {
    leap_stats_shape shape;
    int64_t width, n_words, message_groups; /* of a row; of a record; records in one message */
    int64_t max_rows, n_groups, room;
    outcome outcome;
    double *records;
    int32_t *slots; /* [2 * room]: a hash table of the groups' numbers, from 1 */
    double *pooled, *work, *message;
    double *pending; /* [PENDING_ROWS][n_linear], on their way to one triangle */
    int64_t n_pending, pending_group;
} leap_stats;

static double *record(const leap_stats *stats, int64_t group)
{
    return stats->records + group * stats->n_words;
}

static double *mean_of(const leap_stats *stats, int64_t group)
{
    return record(stats, group) + stats->width + 1;
}

static double *triangle_of(const leap_stats *stats, int64_t group)
{
    return stats->shape.spread == LEAP_SPREAD_POOLED
               ? stats->pooled
               : mean_of(stats, group) + stats->shape.n_linear;
}

static int64_t count_pooled(const leap_stats *stats)
{
    return stats->shape.spread == LEAP_SPREAD_POOLED ? stats->shape.n_linear * stats->shape.n_linear
                                                     : 0;
}

void leap_stats_destroy(leap_stats *stats)
{
    if (!stats)
        return;
    free(stats->records);
    free(stats->slots);
    free(stats->pooled);
    free(stats);
}

/* A linear value that is not ordinary, such as the NaN of a missing one, counts as a key. */
static bool is_ordinary(double value)
{
    return fabs(value) < 1e100;
}

static uint64_t key_bits(const leap_stats *stats, const double *row, int64_t column)
{
    uint64_t bits = 0;
    if (column <= stats->shape.n_keys || !is_ordinary(row[column]))
        memcpy(&bits, row + column, sizeof bits);
    return bits;
}

static bool is_in_group(const leap_stats *stats, const double *row, int64_t group)
{
    const double *centre = record(stats, group);
    for (int64_t column = 1; column <= stats->shape.n_keys + stats->shape.n_linear; column++)
        if (key_bits(stats, row, column) != key_bits(stats, centre, column))
            return false;
    return true;
}

static uint64_t hash_keys(const leap_stats *stats, const double *row)
{
    uint64_t hash = 0;
    for (int64_t column = 1; column <= stats->shape.n_keys + stats->shape.n_linear; column++) {
        const uint64_t bits = key_bits(stats, row, column);
        hash += bits ? leap_digest_of(column, (int64_t)bits) : 0;
    }
    return hash;
}

/* The hash table's slot for the row's group, which is empty if the group is new. */
static int32_t *find_slot(const leap_stats *stats, const double *row)
{
    for (uint64_t hash = hash_keys(stats, row);; hash++) {
        int32_t *slot = stats->slots + (hash & (uint64_t)(2 * stats->room - 1));
        if (*slot == 0 || is_in_group(stats, row, *slot - 1))
            return slot;
    }
}

static bool make_room(leap_stats *stats, int64_t n_groups)
{
    double *records =
        realloc(stats->records, (size_t)(n_groups * stats->n_words + 1) * sizeof *records);
    stats->records = records ? records : stats->records;
    return records != NULL;
}

static bool grow(leap_stats *stats)
{
    stats->room = stats->room ? 2 * stats->room : 1;
    free(stats->slots);
    stats->slots = calloc(2 * (size_t)stats->room, sizeof *stats->slots);
    if (!stats->slots || !make_room(stats, stats->room))
        return false;
    for (int64_t group = 0; group < stats->n_groups; group++)
        *find_slot(stats, record(stats, group)) = (int32_t)group + 1;
    return true;
}

static bool is_too_many(const leap_stats *stats, int64_t n_groups)
{
    return n_groups > stats->max_rows ||
           n_groups * stats->n_words * (int64_t)sizeof(double) > stats->shape.max_bytes;
}

static outcome add_group(leap_stats *stats, const double *row)
{
    if (is_too_many(stats, stats->n_groups + 1))
        return TOO_MANY;
    /* Ints arrive as reals. */
    for (int64_t column = 1; column <= stats->shape.n_keys; column++)
        if (fabs(row[column]) >= 0x1p53 && fabs(row[column]) <= 0x1p63)
            return BAD_KEY;
    if (stats->n_groups == stats->room && !grow(stats))
        return NO_MEMORY;
    double *fresh =
        memset(record(stats, stats->n_groups), 0, (size_t)stats->n_words * sizeof(double));
    memcpy(fresh + 1, row + 1, (size_t)(stats->width - 1) * sizeof(double));
    *find_slot(stats, row) = (int32_t)stats->n_groups + 1;
    stats->n_groups++;
    return IS_OPEN;
}

static void flush(leap_stats *stats)
{
    if (stats->n_pending > 0)
        leap_streaming_qr_add(triangle_of(stats, stats->pending_group), stats->shape.n_linear,
                              stats->pending, stats->n_pending, stats->work);
    stats->n_pending = 0;
}

/* The place of a row that the group's triangle is to absorb. */
static double *add_pending(leap_stats *stats, int64_t group)
{
    if (stats->shape.spread == LEAP_SPREAD_NONE)
        return stats->pending;
    if (stats->n_pending == PENDING_ROWS ||
        (stats->shape.spread == LEAP_SPREAD_BY_GROUP && group != stats->pending_group))
        flush(stats);
    stats->pending_group = group;
    return stats->pending + stats->n_pending++ * stats->shape.n_linear;
}

static double gap(double value, double from)
{
    return is_ordinary(value) ? value - from : 0;
}

/* Joins two sets of rows as Chan, Golub and LeVeque join two variances. The second has the centre
 * `row`, whose own weight is centre_weight, and the mean offset `offset`, which may be NULL for
 * none. */
static void join(leap_stats *stats, int64_t group, const double *row, double centre_weight,
                 const double *offset)
{
    const int64_t n = stats->shape.n_linear, first = 1 + stats->shape.n_keys;
    double *centre = record(stats, group), *mean = mean_of(stats, group);
    const double old_weight = centre[0], total = centre[0] = old_weight + row[0];
    if (n == 0 || row[0] == 0)
        return;
    if (centre_weight > centre[stats->width]) {
        for (int64_t j = 0; j < n; j++)
            mean[j] += gap(centre[first + j], row[first + j]);
        /* The place that a message shows stays the group's first, where a check first fails. */
        memcpy(centre + first, row + first, (size_t)n * sizeof(double));
        centre[stats->width] = centre_weight;
    }
    const double share = row[0] / total, scale = sqrt(old_weight * share);
    double *deviation = add_pending(stats, group);
    for (int64_t j = 0; j < n; j++) {
        const double other = gap(row[first + j], centre[first + j]) + (offset ? offset[j] : 0);
        const double step = other - mean[j];
        /* From the heavier side, so that a far row of no weight leaves no trace. */
        mean[j] = share <= 0.5 ? mean[j] + share * step : other - old_weight / total * step;
        deviation[j] = scale * step;
    }
}

/* Returns the group, or -1 if the accumulator gives up. */
static int64_t enter(leap_stats *stats, const double *row, double centre_weight,
                     const double *offset)
{
    if (stats->outcome == IS_OPEN &&
        (!is_ordinary(row[0]) || (row[0] < 0 && stats->shape.n_linear > 0)))
        stats->outcome = BAD_WEIGHT;
    if (stats->outcome != IS_OPEN)
        return -1;
    int64_t group = *find_slot(stats, row) - 1;
    if (group < 0) {
        group = stats->n_groups;
        stats->outcome = add_group(stats, row);
    }
    if (stats->outcome != IS_OPEN)
        return -1;
    join(stats, group, row, centre_weight, offset);
    return group;
}

bool leap_stats_open(leap_context *context, const leap_stats_shape *shape)
{
    leap_workspace *w = context->workspace;
    leap_stats_destroy(w->setup->stats);
    leap_stats *stats = w->setup->stats = calloc(1, sizeof *stats);
    if (!stats) {
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
        return false;
    }
    const int64_t n = shape->n_linear, n_squared = shape->spread ? leap_size(n, n) : 0;
    stats->shape = *shape;
    stats->width = 1 + shape->n_keys + n + shape->n_shown;
    stats->max_rows = shape->max_bytes / ((stats->width + n + 1) * (int64_t)sizeof(double));
    if (shape->min_gain > 0 && shape->n_rows / shape->min_gain < stats->max_rows)
        stats->max_rows = shape->n_rows / shape->min_gain;
    if (stats->max_rows == 0 || n_squared > shape->max_bytes / (int64_t)sizeof(double)) {
        stats->outcome = TOO_MANY;
        return true;
    }
    stats->n_words = stats->width + 1 + n + (shape->spread == LEAP_SPREAD_BY_GROUP ? n_squared : 0);
    stats->message_groups = leap_at_least_one(MESSAGE_WORDS / stats->n_words);
    const int64_t n_message = stats->message_groups * stats->n_words + count_pooled(stats);
    stats->pooled =
        calloc((size_t)(count_pooled(stats) + (1 + PENDING_ROWS) * n + n_message), sizeof(double));
    if (!stats->pooled || !grow(stats)) {
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
        return false;
    }
    stats->work = stats->pooled + count_pooled(stats);
    stats->pending = stats->work + n;
    stats->message = stats->pending + PENDING_ROWS * n;
    return true;
}

bool leap_stats_add(leap_context *context, const double *row)
{
    return enter(context->workspace->setup->stats, row, row[0], NULL) >= 0;
}

static size_t count_message_bytes(const leap_stats *stats, int64_t n_left)
{
    return (size_t)(leap_min(n_left, stats->message_groups) * stats->n_words) * sizeof(double);
}

static void send_groups(const leap_stats *stats, leap_comm *comm, int to)
{
    const int64_t head[] = {stats->outcome, stats->n_groups};
    leap_comm_send(comm, head, sizeof head, to);
    if (stats->outcome != IS_OPEN)
        return;
    for (int64_t first = 0; first < stats->n_groups; first += stats->message_groups)
        leap_comm_send(comm, record(stats, first),
                       count_message_bytes(stats, stats->n_groups - first), to);
    leap_comm_send(comm, stats->pooled, (size_t)count_pooled(stats) * sizeof(double), to);
}

/* An accumulator that gives up meanwhile still takes every message. */
static void receive_groups(leap_stats *stats, leap_comm *comm, int from)
{
    const int64_t n = stats->shape.n_linear;
    int64_t head[2];
    leap_comm_receive(comm, head, sizeof head, from);
    if (head[0] != IS_OPEN) {
        stats->outcome = (outcome)head[0];
        return;
    }
    for (int64_t i = 0; i < head[1]; i++) {
        if (i % stats->message_groups == 0)
            leap_comm_receive(comm, stats->message, count_message_bytes(stats, head[1] - i), from);
        double *other = stats->message + i % stats->message_groups * stats->n_words;
        const int64_t group = enter(stats, other, other[stats->width], other + stats->width + 1);
        if (group >= 0 && stats->shape.spread == LEAP_SPREAD_BY_GROUP)
            leap_streaming_qr_add(triangle_of(stats, group), n, other + stats->width + 1 + n, n,
                                  stats->work);
    }
    leap_comm_receive(comm, stats->message, (size_t)count_pooled(stats) * sizeof(double), from);
    if (stats->shape.spread == LEAP_SPREAD_POOLED)
        leap_streaming_qr_add(stats->pooled, n, stats->message, n, stats->work);
}

/* Collective. Gives up before the groups are merged if the shards clearly have too many together.
 * It counts them by the HyperLogLog of Flajolet et al., whose error is 4.6% with this many
 * registers, and which is biased for fewer than 2.5 groups a register. */
static void count_groups(leap_stats *stats, leap_comm *comm)
{
    enum { N_BITS = 9, N_REGISTERS = 1 << N_BITS };
    int64_t registers[N_REGISTERS] = {0};
    for (int64_t group = 0; group < stats->n_groups; group++) {
        const uint64_t hash = hash_keys(stats, record(stats, group));
        int64_t *known = &registers[hash % N_REGISTERS];
        *known = leap_max(*known, 1 + __builtin_clzll(hash | (N_REGISTERS - 1)));
    }
    leap_comm_max_int64(comm, registers, N_REGISTERS);
    double sum = 0;
    for (int i = 0; i < N_REGISTERS; i++)
        sum += ldexp(1, -(int)registers[i]);
    const double count = 0.72 * N_REGISTERS * N_REGISTERS / sum;
    if (stats->outcome == IS_OPEN && count > 4 * N_REGISTERS &&
        is_too_many(stats, (int64_t)fmin(0.75 * count, INT32_MAX)))
        stats->outcome = TOO_MANY;
}

/* Up a binary tree to the first shard, which keeps the groups in the order of their first rows. */
static void gather_groups(leap_stats *stats, leap_comm *comm, int shard, int n_shards)
{
    flush(stats);
    for (int step = 1; step < n_shards; step *= 2) {
        if (shard & step) {
            send_groups(stats, comm, shard - step);
            return;
        }
        if (shard + step < n_shards)
            receive_groups(stats, comm, shard + step);
        flush(stats);
    }
}

/* Where summary rows go: those of the share, to the table, if there is one. */
typedef struct {
    const leap_stats *stats;
    int64_t n_rows, tile;
    leap_share own;
    double *table;
} lister;

static void list_row(lister *l, int64_t group, const double *offset, bool is_mean)
{
    const leap_stats *stats = l->stats;
    const int64_t n = stats->shape.n_linear, n_columns = stats->width + n + 1;
    bool is_needed = is_mean;
    for (int64_t j = 0; j < n; j++)
        is_needed |= offset[j] != 0;
    const int64_t row = l->n_rows - l->own.first;
    l->n_rows += is_needed;
    if (!is_needed || !leap_in_range(row, l->own.count))
        return;
    const double *centre = record(stats, group);
    double *first = l->table + leap_tiled(row, 0, n_columns, l->tile);
    for (int64_t column = 1; column < n_columns - 1; column++)
        first[column * l->tile] =
            column < stats->width ? centre[column] : offset[column - stats->width];
    first[0] = is_mean ? centre[0] : 1;
    first[(n_columns - 1) * l->tile] = is_mean;
}

static int64_t list_rows(lister l)
{
    const leap_stats *stats = l.stats;
    const int64_t n = stats->shape.n_linear;
    for (int64_t group = 0; group < stats->n_groups; group++) {
        list_row(&l, group, mean_of(stats, group), true);
        const bool has_triangle = stats->shape.spread == LEAP_SPREAD_BY_GROUP ||
                                  (stats->shape.spread == LEAP_SPREAD_POOLED && group == 0);
        for (int64_t j = 0; has_triangle && j < n; j++)
            list_row(&l, group, triangle_of(stats, group) + j * n, false);
    }
    return l.n_rows;
}

/* Collective. Gives every shard the first one's groups, unless that has given up. */
static bool broadcast_groups(leap_workspace *w, leap_stats *stats)
{
    int64_t head[] = {stats->outcome, stats->n_groups};
    leap_comm_broadcast(w->group, head, sizeof head, 0);
    stats->outcome = (outcome)head[0];
    stats->n_groups = head[1];
    if (stats->outcome != IS_OPEN)
        return true;
    if (!make_room(stats, stats->n_groups))
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    if (!leap_shards_agree(w))
        return false;
    leap_comm_broadcast(w->group, stats->records,
                        (size_t)(stats->n_groups * stats->n_words) * sizeof(double), 0);
    leap_comm_broadcast(w->group, stats->pooled, (size_t)count_pooled(stats) * sizeof(double), 0);
    return true;
}

bool leap_stats_close(leap_context *context, int64_t *n_rows)
{
    leap_workspace *w = context->workspace;
    leap_stats *stats = w->setup->stats;
    if (!leap_shards_agree(w))
        return false;
    if (context->n_shards > 1)
        count_groups(stats, w->group);
    gather_groups(stats, w->group, (int)context->shard, (int)context->n_shards);
    if (context->n_shards > 1 && !broadcast_groups(w, stats))
        return false;
    *n_rows = stats->outcome == IS_OPEN ? list_rows((lister){.stats = stats}) : 0;
    if (*n_rows > stats->max_rows)
        stats->outcome = TOO_MANY;
    if (stats->outcome == IS_OPEN) {
        w->setup->info->collapse.n_rows += stats->shape.n_rows;
        w->setup->info->collapse.n_summary_rows += *n_rows;
    } else {
        w->setup->info->collapse.kept_line = stats->shape.line;
        w->setup->info->collapse.why_kept = reasons[stats->outcome];
        stats->n_groups = 0;
        *n_rows = -1;
    }
    return true;
}

void *leap_stats_take(leap_context *context, const leap_array *array)
{
    leap_workspace *w = context->workspace;
    const int64_t n_words = (array->dims[0] + array->tile) * array->dims[1];
    double *table = leap_storage_allocate(context, n_words);
    if (table)
        list_rows((lister){.stats = w->setup->stats,
                           .tile = array->tile,
                           .own = leap_shards_own_block(context, array->total),
                           .table = memset(table, 0, (size_t)n_words * sizeof(double))});
    leap_stats_destroy(w->setup->stats);
    w->setup->stats = NULL;
    return table;
}
