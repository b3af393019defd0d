/* In each round every shard sends its next slab of rows. It gives back their memory as it goes, and
 * touches that of the new rows only as they come, so an array is never held twice. */
#include "runtime/moves.h"

#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "mpi/grid.h"
#include "mpi/transfer.h"
#include "runtime/shards.h"
#include "runtime/storage.h"
#include "runtime/table.h"

/* After the words that generated code reads, a route has where each shard's rows start here. */
enum { ROUTE_STARTS = LEAP_ROUTE_OFFSET + 1 };

int64_t *leap_moves_route(leap_context *context, const int16_t *destinations, int64_t total)
{
    leap_workspace *w = context->workspace;
    const int64_t n_shards = context->n_shards;
    const leap_share own = leap_share_of(total, n_shards, context->shard);
    int64_t *route = leap_storage_allocate(context, ROUTE_STARTS + 2 * n_shards);
    if (n_shards > INT16_MAX)
        w->status =
            LEAP_FAIL(&w->err, LEAP_BAD_INPUT,
                      "rows can be moved to their groups among at most %d shards", INT16_MAX);
    if (!leap_shards_agree(w) || !route)
        return NULL;
    memset(route, 0, (size_t)(ROUTE_STARTS + 2 * n_shards) * sizeof *route);
    if (n_shards == 1)
        return route;
    int64_t *starts = route + ROUTE_STARTS, *counts = starts + n_shards, n_rows = 0;
    for (int64_t row = 0; row < own.count; row++)
        counts[destinations[row]]++;
    leap_comm_transpose(w->group, counts, starts);
    for (int64_t s = 0; s < n_shards; s++) {
        n_rows += starts[s];
        starts[s] = n_rows - starts[s];
    }
    leap_comm_gather_all(w->group, &n_rows, sizeof n_rows, counts);
    route[LEAP_ROUTE_GAIN] = n_rows - own.count;
    route[LEAP_ROUTE_OFFSET] = -own.first;
    for (int64_t s = 0; s < context->shard; s++)
        route[LEAP_ROUTE_OFFSET] += counts[s];
    return route;
}

typedef struct {
    leap_workspace *w;
    leap_table from, to; /* with no memory to come from, a row is its own number */
    leap_share own;
    int64_t new_first;
    size_t row_bytes;
    const int16_t *destinations;
    char *sent, *received;
    int64_t *n_sent, *n_received, *places; /* for each shard; its next row goes to that place */
    char **ends;                           /* for each shard: of its rows in `sent` so far */
    leap_transfer *transfers;              /* for each shard, outward and then inward */
} mover;

static bool allocate_buffers(mover *m)
{
    const size_t n_shards = (size_t)m->w->context.n_shards;
    const int64_t n_most = leap_min(m->to.n_rows, (int64_t)n_shards * m->to.slab_rows);
    m->sent = malloc((size_t)m->to.slab_rows * m->row_bytes + 1);
    m->received = malloc((size_t)n_most * m->row_bytes + 1);
    m->n_sent = calloc(3 * n_shards, sizeof(int64_t));
    m->ends = calloc(n_shards, sizeof(char *));
    m->transfers = calloc(2 * n_shards, sizeof(leap_transfer));
    if (!m->sent || !m->received || !m->n_sent || !m->ends || !m->transfers)
        return false;
    m->n_received = m->n_sent + n_shards;
    m->places = m->n_received + n_shards;
    return true;
}

static void send_slab(const mover *m, int64_t begin, int64_t end)
{
    const int n_shards = (int)m->w->context.n_shards;
    memset(m->n_sent, 0, (size_t)n_shards * sizeof(int64_t));
    for (int64_t row = begin; row < end; row++)
        m->n_sent[m->destinations[row]]++;
    leap_comm_transpose(m->w->group, m->n_sent, m->n_received);
    char *outward = m->sent, *inward = m->received;
    for (int s = 0; s < n_shards; s++) {
        m->ends[s] = outward;
        m->transfers[s] =
            (leap_transfer){s, true, outward, (size_t)m->n_sent[s] * m->row_bytes, NULL};
        m->transfers[n_shards + s] =
            (leap_transfer){s, false, inward, (size_t)m->n_received[s] * m->row_bytes, NULL};
        outward += m->transfers[s].n_bytes;
        inward += m->transfers[n_shards + s].n_bytes;
    }
    for (int64_t row = begin; row < end; row++) {
        char **place = &m->ends[m->destinations[row]];
        if (m->from.memory)
            leap_table_copy_row(&m->from, row, *place, true);
        else
            memcpy(*place, &(int64_t){m->own.first + row}, sizeof(int64_t));
        *place += m->row_bytes;
    }
    leap_comm_transfer(m->w->group, m->transfers, 2 * (int64_t)n_shards);
}

/* Rows that keep their order have a shift of 0, which takes no memory while it is not written. */
static void place_shift(const mover *m, int64_t place, const char *origin)
{
    int64_t shift = 0;
    memcpy(&shift, origin, sizeof shift);
    shift -= m->new_first + place;
    if (shift != 0)
        leap_table_put(leap_table_at(&m->to, place, 0), m->to.array->bytes, shift);
}

static void place_slab(const mover *m)
{
    char *next = m->received;
    for (int64_t s = 0; s < m->w->context.n_shards; s++) {
        for (int64_t i = 0; i < m->n_received[s]; i++, next += m->row_bytes) {
            if (m->from.memory)
                leap_table_copy_row(&m->to, m->places[s]++, next, false);
            else
                place_shift(m, m->places[s]++, next);
        }
    }
}

static void move_rows(const mover *m, bool frees_source)
{
    const int64_t n_most = leap_share_of(m->to.array->total, m->w->context.n_shards, 0).count;
    int64_t n_freed = 0;
    for (int64_t begin = 0; begin < n_most; begin += m->to.slab_rows) {
        const int64_t end = leap_min(begin + m->to.slab_rows, m->own.count);
        send_slab(m, begin, end);
        const int64_t n_done = end - end % m->to.array->tile;
        if (frees_source)
            leap_storage_clear(leap_table_at(&m->from, n_freed, 0),
                               (size_t)(n_done - n_freed) * m->row_bytes);
        n_freed = n_done;
        place_slab(m);
    }
}

void *leap_moves_move(leap_context *context, const leap_array *moved, const int64_t *route,
                      const int16_t *destinations, void *block, bool is_last_use)
{
    leap_workspace *w = context->workspace;
    if (block && context->n_shards == 1)
        return leap_storage_keep(w, block);
    mover m = {w, leap_table_of(moved, block), leap_table_of(moved, NULL),
               leap_share_of(moved->total, context->n_shards, context->shard),
               .destinations = destinations};
    m.new_first = m.own.first + route[LEAP_ROUTE_OFFSET];
    m.row_bytes = block ? (size_t)(m.to.n_columns * moved->bytes) : sizeof(int64_t);
    if (leap_table_allocate(w, &m.to) && !block)
        leap_storage_clear(m.to.memory, (size_t)(m.to.n_rows * moved->bytes));
    const bool has_buffers = context->n_shards > 1 && allocate_buffers(&m);
    if (context->n_shards > 1 && !has_buffers)
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    if (leap_shards_agree(w) && has_buffers) {
        memcpy(m.places, route + ROUTE_STARTS, (size_t)context->n_shards * sizeof(int64_t));
        move_rows(&m, is_last_use && block && leap_storage_count_owners(w, block) == 1);
    }
    free(m.sent);
    free(m.received);
    free(m.n_sent);
    free(m.ends);
    free(m.transfers);
    return w->status == LEAP_OK ? m.to.memory : NULL;
}
