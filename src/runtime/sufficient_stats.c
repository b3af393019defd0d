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

typedef enum { GOES_ON, TOO_MANY, BAD_WEIGHT, BAD_KEY, NO_MEMORY } outcome;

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
    int64_t most_rows, n_groups, room;
    outcome outcome;
    double *records;
    int32_t *slots; /* [2 * room]: a hash table of the groups' numbers, from 1 */
    double *pooled, *work, *message;
    double *pending; /* [PENDING_ROWS][n_linear], on their way to one triangle */
    int64_t n_pending, pending_group;
} leap_stats;

static double *record(const leap_stats *t, int64_t group)
{
    return t->records + group * t->n_words;
}

static double *mean_of(const leap_stats *t, int64_t group)
{
    return record(t, group) + t->width + 1;
}

static double *triangle_of(const leap_stats *t, int64_t group)
{
    return t->shape.spread == LEAP_SPREAD_POOLED ? t->pooled
                                                 : mean_of(t, group) + t->shape.n_linear;
}

static int64_t count_pooled(const leap_stats *t)
{
    return t->shape.spread == LEAP_SPREAD_POOLED ? t->shape.n_linear * t->shape.n_linear : 0;
}

void leap_stats_destroy(leap_stats *t)
{
    if (!t)
        return;
    free(t->records);
    free(t->slots);
    free(t->pooled);
    free(t);
}

/* A linear value that is not ordinary, such as the NaN of a missing one, counts as a key. */
static bool is_ordinary(double value)
{
    return fabs(value) < 1e100;
}

static uint64_t key_bits(const leap_stats *t, const double *row, int64_t column)
{
    uint64_t bits = 0;
    if (column <= t->shape.n_keys || !is_ordinary(row[column]))
        memcpy(&bits, row + column, sizeof bits);
    return bits;
}

static bool is_in_group(const leap_stats *t, const double *row, int64_t group)
{
    const double *centre = record(t, group);
    for (int64_t column = 1; column <= t->shape.n_keys + t->shape.n_linear; column++)
        if (key_bits(t, row, column) != key_bits(t, centre, column))
            return false;
    return true;
}

/* That of the row's group, or else the empty one where it belongs. */
static int32_t *find_slot(const leap_stats *t, const double *row)
{
    uint64_t hash = 0;
    for (int64_t column = 1; column <= t->shape.n_keys + t->shape.n_linear; column++) {
        const uint64_t bits = key_bits(t, row, column);
        hash += bits ? leap_digest_of(column, (int64_t)bits) : 0;
    }
    for (;; hash++) {
        int32_t *slot = t->slots + (hash & (uint64_t)(2 * t->room - 1));
        if (*slot == 0 || is_in_group(t, row, *slot - 1))
            return slot;
    }
}

static bool make_room(leap_stats *t, int64_t n_groups)
{
    double *records = realloc(t->records, (size_t)(n_groups * t->n_words + 1) * sizeof *records);
    t->records = records ? records : t->records;
    return records != NULL;
}

static bool grow(leap_stats *t)
{
    t->room = t->room ? 2 * t->room : 1;
    free(t->slots);
    t->slots = calloc(2 * (size_t)t->room, sizeof *t->slots);
    if (!t->slots || !make_room(t, t->room))
        return false;
    for (int64_t group = 0; group < t->n_groups; group++)
        *find_slot(t, record(t, group)) = (int32_t)group + 1;
    return true;
}

static outcome add_group(leap_stats *t, const double *row)
{
    if (t->n_groups >= t->most_rows ||
        (t->n_groups + 1) * t->n_words * (int64_t)sizeof(double) > t->shape.most_bytes)
        return TOO_MANY;
    /* Ints arrive as reals. */
    for (int64_t column = 1; column <= t->shape.n_keys; column++)
        if (fabs(row[column]) >= 0x1p53 && fabs(row[column]) <= 0x1p63)
            return BAD_KEY;
    if (t->n_groups == t->room && !grow(t))
        return NO_MEMORY;
    double *fresh = memset(record(t, t->n_groups), 0, (size_t)t->n_words * sizeof(double));
    memcpy(fresh + 1, row + 1, (size_t)(t->width - 1) * sizeof(double));
    *find_slot(t, row) = (int32_t)t->n_groups + 1;
    t->n_groups++;
    return GOES_ON;
}

static void flush(leap_stats *t)
{
    if (t->n_pending > 0)
        leap_streaming_qr_add(triangle_of(t, t->pending_group), t->shape.n_linear, t->pending,
                              t->n_pending, t->work);
    t->n_pending = 0;
}

/* The place of a row that the group's triangle is to absorb. */
static double *add_pending(leap_stats *t, int64_t group)
{
    if (t->shape.spread == LEAP_SPREAD_NONE)
        return t->pending;
    if (t->n_pending == PENDING_ROWS ||
        (t->shape.spread == LEAP_SPREAD_BY_GROUP && group != t->pending_group))
        flush(t);
    t->pending_group = group;
    return t->pending + t->n_pending++ * t->shape.n_linear;
}

static double gap(double value, double from)
{
    return is_ordinary(value) ? value - from : 0;
}

/* Joins two sets of rows as Chan, Golub and LeVeque join two variances. The second has the centre
 * `row`, which weighs `heft` on its own, and that mean offset, which may be NULL for none. */
static void join(leap_stats *t, int64_t group, const double *row, double heft, const double *offset)
{
    const int64_t n = t->shape.n_linear, first = 1 + t->shape.n_keys;
    double *centre = record(t, group), *mean = mean_of(t, group);
    const double had = centre[0], total = centre[0] = had + row[0];
    if (n == 0 || row[0] == 0)
        return;
    if (heft > centre[t->width]) {
        for (int64_t j = 0; j < n; j++)
            mean[j] += gap(centre[first + j], row[first + j]);
        /* The place that a message shows stays the group's first, where a check first fails. */
        memcpy(centre + first, row + first, (size_t)n * sizeof(double));
        centre[t->width] = heft;
    }
    const double share = row[0] / total, scale = sqrt(had * share);
    double *apart = add_pending(t, group);
    for (int64_t j = 0; j < n; j++) {
        const double other = gap(row[first + j], centre[first + j]) + (offset ? offset[j] : 0);
        const double step = other - mean[j];
        /* From the heavier side, so that a far row of no weight leaves no trace. */
        mean[j] = share <= 0.5 ? mean[j] + share * step : other - had / total * step;
        apart[j] = scale * step;
    }
}

/* Returns the group, or -1 if the tally gives up. */
static int64_t enter(leap_stats *t, const double *row, double heft, const double *offset)
{
    if (t->outcome == GOES_ON && (!is_ordinary(row[0]) || (row[0] < 0 && t->shape.n_linear > 0)))
        t->outcome = BAD_WEIGHT;
    if (t->outcome != GOES_ON)
        return -1;
    int64_t group = *find_slot(t, row) - 1;
    if (group < 0) {
        group = t->n_groups;
        t->outcome = add_group(t, row);
    }
    if (t->outcome != GOES_ON)
        return -1;
    join(t, group, row, heft, offset);
    return group;
}

bool leap_stats_open(leap_context *context, const leap_stats_shape *shape)
{
    leap_workspace *w = context->workspace;
    leap_stats_destroy(w->setup->stats);
    leap_stats *t = w->setup->stats = calloc(1, sizeof *t);
    if (!t) {
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
        return false;
    }
    const int64_t n = shape->n_linear, n_squared = shape->spread ? leap_size(n, n) : 0;
    t->shape = *shape;
    t->width = 1 + shape->n_keys + n + shape->n_shown;
    t->most_rows = shape->most_bytes / ((t->width + n + 1) * (int64_t)sizeof(double));
    if (shape->least_gain > 0 && shape->n_rows / shape->least_gain < t->most_rows)
        t->most_rows = shape->n_rows / shape->least_gain;
    if (t->most_rows == 0 || n_squared > shape->most_bytes / (int64_t)sizeof(double)) {
        t->outcome = TOO_MANY;
        return true;
    }
    t->n_words = t->width + 1 + n + (shape->spread == LEAP_SPREAD_BY_GROUP ? n_squared : 0);
    t->message_groups = leap_at_least_one(MESSAGE_WORDS / t->n_words);
    const int64_t n_message = t->message_groups * t->n_words + count_pooled(t);
    t->pooled =
        calloc((size_t)(count_pooled(t) + (1 + PENDING_ROWS) * n + n_message), sizeof(double));
    if (!t->pooled || !grow(t)) {
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
        return false;
    }
    t->work = t->pooled + count_pooled(t);
    t->pending = t->work + n;
    t->message = t->pending + PENDING_ROWS * n;
    return true;
}

bool leap_stats_add(leap_context *context, const double *row)
{
    return enter(context->workspace->setup->stats, row, row[0], NULL) >= 0;
}

static size_t count_message_bytes(const leap_stats *t, int64_t n_left)
{
    return (size_t)(leap_min(n_left, t->message_groups) * t->n_words) * sizeof(double);
}

static void send_groups(const leap_stats *t, leap_comm *comm, int to)
{
    const int64_t head[] = {t->outcome, t->n_groups};
    leap_comm_send(comm, head, sizeof head, to);
    if (t->outcome != GOES_ON)
        return;
    for (int64_t first = 0; first < t->n_groups; first += t->message_groups)
        leap_comm_send(comm, record(t, first), count_message_bytes(t, t->n_groups - first), to);
    leap_comm_send(comm, t->pooled, (size_t)count_pooled(t) * sizeof(double), to);
}

/* A tally that gives up meanwhile still takes every message. */
static void receive_groups(leap_stats *t, leap_comm *comm, int from)
{
    const int64_t n = t->shape.n_linear;
    int64_t head[2];
    leap_comm_receive(comm, head, sizeof head, from);
    if (head[0] != GOES_ON) {
        t->outcome = (outcome)head[0];
        return;
    }
    for (int64_t i = 0; i < head[1]; i++) {
        if (i % t->message_groups == 0)
            leap_comm_receive(comm, t->message, count_message_bytes(t, head[1] - i), from);
        double *other = t->message + i % t->message_groups * t->n_words;
        const int64_t group = enter(t, other, other[t->width], other + t->width + 1);
        if (group >= 0 && t->shape.spread == LEAP_SPREAD_BY_GROUP)
            leap_streaming_qr_add(triangle_of(t, group), n, other + t->width + 1 + n, n, t->work);
    }
    leap_comm_receive(comm, t->message, (size_t)count_pooled(t) * sizeof(double), from);
    if (t->shape.spread == LEAP_SPREAD_POOLED)
        leap_streaming_qr_add(t->pooled, n, t->message, n, t->work);
}

/* Up a binary tree to the first shard, which keeps the groups in the order of their first rows. */
static void gather_groups(leap_stats *t, leap_comm *comm, int shard, int n_shards)
{
    flush(t);
    for (int step = 1; step < n_shards; step *= 2) {
        if (shard & step) {
            send_groups(t, comm, shard - step);
            return;
        }
        if (shard + step < n_shards)
            receive_groups(t, comm, shard + step);
        flush(t);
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
    const leap_stats *t = l->stats;
    const int64_t n = t->shape.n_linear, n_columns = t->width + n + 1;
    bool is_needed = is_mean;
    for (int64_t j = 0; j < n; j++)
        is_needed |= offset[j] != 0;
    const int64_t row = l->n_rows - l->own.first;
    l->n_rows += is_needed;
    if (!is_needed || !leap_in_range(row, l->own.count))
        return;
    const double *centre = record(t, group);
    double *first = l->table + leap_tiled(row, 0, n_columns, l->tile);
    for (int64_t column = 1; column < n_columns - 1; column++)
        first[column * l->tile] = column < t->width ? centre[column] : offset[column - t->width];
    first[0] = is_mean ? centre[0] : 1;
    first[(n_columns - 1) * l->tile] = is_mean;
}

static int64_t list_rows(lister l)
{
    const leap_stats *t = l.stats;
    const int64_t n = t->shape.n_linear;
    for (int64_t group = 0; group < t->n_groups; group++) {
        list_row(&l, group, mean_of(t, group), true);
        const bool has_triangle = t->shape.spread == LEAP_SPREAD_BY_GROUP ||
                                  (t->shape.spread == LEAP_SPREAD_POOLED && group == 0);
        for (int64_t j = 0; has_triangle && j < n; j++)
            list_row(&l, group, triangle_of(t, group) + j * n, false);
    }
    return l.n_rows;
}

/* Collective. Gives every shard the first one's groups, unless that has given up. */
static bool spread_groups(leap_workspace *w, leap_stats *t)
{
    int64_t head[] = {t->outcome, t->n_groups};
    leap_comm_broadcast(w->group, head, sizeof head, 0);
    t->outcome = (outcome)head[0];
    t->n_groups = head[1];
    if (t->outcome != GOES_ON)
        return true;
    if (!make_room(t, t->n_groups))
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    if (!leap_shards_agree(w))
        return false;
    leap_comm_broadcast(w->group, t->records, (size_t)(t->n_groups * t->n_words) * sizeof(double),
                        0);
    leap_comm_broadcast(w->group, t->pooled, (size_t)count_pooled(t) * sizeof(double), 0);
    return true;
}

bool leap_stats_close(leap_context *context, int64_t *n_rows)
{
    leap_workspace *w = context->workspace;
    leap_stats *t = w->setup->stats;
    if (!leap_shards_agree(w))
        return false;
    gather_groups(t, w->group, (int)context->shard, (int)context->n_shards);
    if (context->n_shards > 1 && !spread_groups(w, t))
        return false;
    *n_rows = t->outcome == GOES_ON ? list_rows((lister){.stats = t}) : 0;
    if (*n_rows > t->most_rows)
        t->outcome = TOO_MANY;
    if (t->outcome == GOES_ON) {
        w->setup->collapse.n_rows += t->shape.n_rows;
        w->setup->collapse.n_summary_rows += *n_rows;
    } else {
        w->setup->collapse.kept_line = t->shape.line;
        w->setup->collapse.why_kept = reasons[t->outcome];
        t->n_groups = 0;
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
                           .own = leap_share_of(array->total, context->n_shards, context->shard),
                           .table = memset(table, 0, (size_t)n_words * sizeof(double))});
    leap_stats_destroy(w->setup->stats);
    w->setup->stats = NULL;
    return table;
}
