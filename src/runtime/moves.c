/* In each round every shard sends its next slab of rows. It gives back their memory as it goes, and
 * touches that of the new rows only as they come, so an array is never held twice. */
#include "runtime/moves.h"

#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "mpi/sums.h"
#include "mpi/transfer.h"
#include "runtime/shards.h"
#include "runtime/storage.h"
#include "runtime/table.h"

/* Rows spill only if some shard would get over 1 part in this many more than an equal share. */
enum { MAX_EXCESS_PARTS = 8 };

/* A shard's *targets* are the shards that it sends rows to, and its *sources* those that send it
 * some. Either may include itself. */
typedef struct {
    int64_t words[LEAP_ROUTE_WORDS];
    int64_t n_targets, n_sources;
    /* The targets and then the sources, each in their order. A source's rows are their places here.
     */
    leap_request peers[];
} route_plan;

/* Where the shard is among the targets, or belongs. */
static int64_t find_target(const leap_requests *targets, int shard)
{
    int64_t low = 0;
    for (int64_t high = targets->count; low < high;) {
        const int64_t middle = (low + high) / 2;
        const bool is_above = targets->items[middle].to < shard;
        low = is_above ? middle + 1 : low;
        high = is_above ? high : middle;
    }
    return low;
}

/* Counts the rows for each target, and replaces each destination by its place among those. */
static leap_requests list_targets(int shard, int16_t *destinations, int64_t n_rows)
{
    leap_requests targets = {0};
    for (int64_t row = 0; row < n_rows; row++) {
        const leap_request target = {shard, destinations[row], {0, 0}};
        const int64_t at = find_target(&targets, target.to), n_later = targets.count - at;
        if (n_later == 0 || targets.items[at].to != target.to) {
            leap_requests_add(&targets, target);
            if (targets.has_failed)
                return targets;
            memmove(targets.items + at + 1, targets.items + at, (size_t)n_later * sizeof target);
            targets.items[at] = target;
        }
        targets.items[at].rows.count++;
    }
    for (int64_t row = 0; row < n_rows; row++)
        destinations[row] = (int16_t)find_target(&targets, destinations[row]);
    return targets;
}

static int64_t *make_route(leap_workspace *w, const leap_requests *targets,
                           const leap_requests *sources, leap_share own)
{
    const size_t n_bytes =
        sizeof(route_plan) + (size_t)(targets->count + sources->count) * sizeof(leap_request);
    route_plan *route = leap_storage_allocate(&w->context, (int64_t)(n_bytes / sizeof(int64_t)));
    if (!leap_shards_agree(w) || !route)
        return NULL;
    *route = (route_plan){.n_targets = targets->count, .n_sources = sources->count};
    leap_request *peer = route->peers;
    for (int64_t i = 0; i < targets->count; i++)
        *peer++ = targets->items[i];
    int64_t n_rows = 0;
    for (int64_t i = 0; i < sources->count; i++, peer++) {
        *peer = sources->items[i];
        peer->rows.first = n_rows;
        n_rows += peer->rows.count;
    }
    if (w->context.n_shards == 1)
        return route->words;
    route->words[LEAP_ROUTE_GAIN] = n_rows - own.count;
    leap_comm_sum_lower_ranks(w->group, &n_rows, 1);
    route->words[LEAP_ROUTE_OFFSET] = n_rows - own.first;
    return route->words;
}

static int64_t count_rows(const leap_requests *sources)
{
    int64_t n_rows = 0;
    for (int64_t i = 0; i < sources->count; i++)
        n_rows += sources->items[i].rows.count;
    return n_rows;
}

static bool is_uneven(leap_workspace *w, const leap_requests *sources, int64_t total)
{
    int64_t n_most = count_rows(sources);
    leap_comm_max_int64(w->group, &n_most, 1);
    const int64_t n_fair = leap_share_of(total, w->context.n_shards, 0).count;
    return n_most - n_fair > n_fair / MAX_EXCESS_PARTS;
}

/* Numbers the rows as they would lie on their targets, and cuts those numbers into equal blocks.
 * The destinations become the shards of those. */
static bool spill(leap_workspace *w, const leap_requests *sources, int16_t *destinations,
                  int64_t total)
{
    int64_t first = count_rows(sources);
    leap_comm_sum_lower_ranks(w->group, &first, 1);
    leap_requests replies = {0}, places = {0};
    for (int64_t i = 0; i < sources->count; i++) {
        const leap_request *asked = &sources->items[i];
        leap_requests_add(&replies,
                          (leap_request){asked->to, asked->from, {first, asked->rows.count}});
        first += asked->rows.count;
    }
    const bool is_known = leap_shards_deliver(w, &replies, &places);
    const int64_t n_rows = is_known ? leap_shards_own_block(&w->context, total).count : 0;
    for (int64_t row = 0; row < n_rows; row++)
        destinations[row] = (int16_t)leap_shards_find_owner(
            &w->context, total, places.items[destinations[row]].rows.first++);
    free(replies.items);
    free(places.items);
    return is_known;
}

int64_t *leap_moves_route(leap_context *context, int16_t *destinations, int64_t total,
                          bool may_spill)
{
    leap_workspace *w = context->workspace;
    const leap_share own = leap_shards_own_block(context, total);
    leap_requests targets = {0}, sources = {0};
    if (context->n_shards == 1)
        return make_route(w, &targets, &sources, own);
    if (context->n_shards > INT16_MAX)
        w->status =
            LEAP_FAIL(&w->err, LEAP_BAD_INPUT,
                      "rows can be moved to their groups among at most %d shards", INT16_MAX);
    else
        targets = list_targets((int)context->shard, destinations, own.count);
    int64_t *route = NULL;
    if (leap_shards_deliver(w, &targets, &sources)) {
        if (!may_spill || !is_uneven(w, &sources, total))
            route = make_route(w, &targets, &sources, own);
        else if (spill(w, &sources, destinations, total))
            route = leap_moves_route(context, destinations, total, false);
    }
    free(targets.items);
    free(sources.items);
    return route;
}

/* A target or a source, as an array moves. */
typedef struct {
    int64_t n_rows; /* in this round */
    int64_t place;  /* of a target's next row in `sent`, or of a source's in the new array */
} peer_state;

typedef struct {
    leap_workspace *w;
    leap_table from, to; /* with no memory to come from, a row is its own number */
    leap_share own;
    const route_plan *route;
    const int16_t *destinations;
    int64_t new_first, n_peers;
    size_t row_bytes;
    char *sent, *received;
    peer_state *peers;
    leap_transfer *transfers; /* one for each peer */
} mover;

static bool allocate_buffers(mover *m)
{
    const int64_t n_most = leap_min(m->to.n_rows, m->route->n_sources * m->to.slab_rows);
    m->sent = malloc((size_t)m->to.slab_rows * m->row_bytes + 1);
    m->received = malloc((size_t)n_most * m->row_bytes + 1);
    m->peers = calloc((size_t)m->n_peers + 1, sizeof *m->peers);
    m->transfers = calloc((size_t)m->n_peers + 1, sizeof *m->transfers);
    for (int64_t i = 0; m->peers && i < m->n_peers; i++)
        m->peers[i].place = m->route->peers[i].rows.first;
    return m->sent && m->received && m->peers && m->transfers;
}

static leap_transfer make_transfer(const mover *m, int64_t peer, void *bytes, size_t n_bytes)
{
    const bool is_target = peer < m->route->n_targets;
    const leap_request *request = &m->route->peers[peer];
    return (leap_transfer){is_target ? request->to : request->from, is_target, bytes, n_bytes,
                           NULL};
}

/* Tells each target how many of these rows are its. */
static void count_slab(const mover *m, int64_t begin, int64_t end)
{
    for (int64_t i = 0; i < m->n_peers; i++) {
        m->peers[i].n_rows = 0;
        m->transfers[i] = make_transfer(m, i, &m->peers[i].n_rows, sizeof(int64_t));
    }
    for (int64_t row = begin; row < end; row++)
        m->peers[m->destinations[row]].n_rows++;
    leap_comm_transfer(m->w->group, m->transfers, m->n_peers);
}

static void send_slab(const mover *m, int64_t begin, int64_t end)
{
    count_slab(m, begin, end);
    char *outward = m->sent, *inward = m->received;
    for (int64_t i = 0; i < m->n_peers; i++) {
        char **next = i < m->route->n_targets ? &outward : &inward;
        if (next == &outward)
            m->peers[i].place = outward - m->sent;
        m->transfers[i] = make_transfer(m, i, *next, (size_t)m->peers[i].n_rows * m->row_bytes);
        *next += m->transfers[i].n_bytes;
    }
    for (int64_t row = begin; row < end; row++) {
        int64_t *place = &m->peers[m->destinations[row]].place;
        if (m->from.memory)
            leap_table_copy_row(&m->from, row, m->sent + *place, true);
        else
            memcpy(m->sent + *place, &(int64_t){m->own.first + row}, sizeof(int64_t));
        *place += (int64_t)m->row_bytes;
    }
    leap_comm_transfer(m->w->group, m->transfers, m->n_peers);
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
    for (peer_state *source = m->peers + m->route->n_targets; source < m->peers + m->n_peers;
         source++) {
        for (int64_t i = 0; i < source->n_rows; i++, next += m->row_bytes) {
            if (m->from.memory)
                leap_table_copy_row(&m->to, source->place++, next, false);
            else
                place_shift(m, source->place++, next);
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
    mover m = {w,
               leap_table_of(moved, block),
               leap_table_of(moved, NULL),
               leap_shards_own_block(context, moved->total),
               (const route_plan *)route,
               .destinations = destinations};
    m.n_peers = m.route->n_targets + m.route->n_sources;
    m.new_first = m.own.first + route[LEAP_ROUTE_OFFSET];
    m.row_bytes = block ? (size_t)(m.to.n_columns * moved->bytes) : sizeof(int64_t);
    if (leap_table_allocate(w, &m.to) && !block)
        leap_storage_clear(m.to.memory, (size_t)(m.to.n_rows * moved->bytes));
    const bool has_buffers = context->n_shards > 1 && allocate_buffers(&m);
    if (context->n_shards > 1 && !has_buffers)
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    if (leap_shards_agree(w) && has_buffers)
        move_rows(&m, is_last_use && block && leap_storage_count_owners(w, block) == 1);
    free(m.sent);
    free(m.received);
    free(m.peers);
    free(m.transfers);
    return w->status == LEAP_OK ? m.to.memory : NULL;
}
