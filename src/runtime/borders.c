/* A shard's *ghost* rows are those that it reaches and another owns. Its *lent* rows are those of
 * its own that others reach, once for each such shard. A message has all the ghosts and then all
 * the lent rows, in the order of the shards that they go to or come from. */
#include "runtime/borders.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "kernels/model/common.h"
#include "mpi/transfer.h"
#include "runtime/shards.h"
#include "runtime/storage.h"

/* What a shard that has left the pass sends in place of rows. It is a signalling NaN, which no
 * arithmetic gives. */
static const int64_t absence = 0x7FF46C656170F00D;

enum { GHOSTS_PER_BUCKET = 4 };

typedef struct {
    int64_t words[LEAP_BORDER_WORDS];
    leap_share own;
    int64_t row_words, n_ghosts, n_owners, n_peers;
    leap_request *peers; /* the ghosts' owners, and then the shards that reach this one's rows */
    leap_transfer *transfers;
    /* The ghosts, rising, and then the lent rows, counted from the block's first. Where several
     * shards store to one row, the last of them has the program's last store. So a lent row is
     * listed as ~row if this shard reaches it too, and comes after the other. */
    int64_t *rows;
    int64_t *message;
    /* Of a packed border, or else NULL: where the ghosts of each range of 2^shift rows start. */
    int64_t *buckets;
    int shift;
} border;

void leap_borders_reach(leap_context *context, int64_t total, int64_t row)
{
    leap_workspace *w = context->workspace;
    leap_reached *set = &w->reached;
    if (w->status != LEAP_OK || row < 0 || row >= total)
        return;
    if ((!set->own_bits && !leap_reached_begin(set, leap_shards_own_block(context, total))) ||
        !leap_reached_add(set, row))
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
}

/* Tells each owner how many of its rows are ghosts here. */
static leap_requests request_ghosts(const leap_context *context, int64_t total,
                                    const leap_reached *set)
{
    leap_requests requests = {0};
    for (int64_t first = 0, end = 0; first < set->n_foreign; first = end) {
        const int owner = leap_shards_find_owner(context, total, set->foreign[first]);
        const leap_share block = leap_share_of(total, context->n_shards, owner);
        while (end < set->n_foreign && set->foreign[end] < block.first + block.count)
            end++;
        leap_requests_add(&requests, (leap_request){(int)context->shard, owner, {0, end - first}});
    }
    return requests;
}

static void *allocate(leap_workspace *w, int64_t count, size_t size)
{
    return leap_storage_allocate(&w->context, leap_size(count, (int64_t)(size / sizeof(int64_t))));
}

static void allocate_lists(leap_workspace *w, border *b, const leap_requests *sent,
                           const leap_requests *received)
{
    b->n_owners = sent->count;
    b->n_peers = sent->count + received->count;
    b->peers = allocate(w, b->n_peers, sizeof *b->peers);
    b->transfers = allocate(w, b->n_peers, sizeof *b->transfers);
    for (int64_t i = 0; b->peers && i < b->n_peers; i++) {
        b->peers[i] = i < sent->count ? sent->items[i] : received->items[i - sent->count];
        b->peers[i].rows.first = b->words[LEAP_BORDER_ROWS];
        b->words[LEAP_BORDER_ROWS] += b->peers[i].rows.count;
    }
    const int64_t n_listed = b->words[LEAP_BORDER_ROWS];
    b->rows = allocate(w, n_listed, sizeof *b->rows);
    b->message = allocate(w, leap_size(n_listed, b->row_words), sizeof *b->message);
}

static void measure_margins(border *b, const int64_t *ghosts)
{
    b->words[LEAP_BORDER_BELOW] = leap_max(b->own.first - ghosts[0], 0);
    b->words[LEAP_BORDER_ABOVE] =
        leap_max(ghosts[b->n_ghosts - 1] + 1 - b->own.first - b->own.count, 0);
}

static void pack_ghosts(leap_workspace *w, border *b, const int64_t *ghosts)
{
    const int64_t span = ghosts[b->n_ghosts - 1] - ghosts[0];
    while (span >> b->shift > b->n_ghosts / GHOSTS_PER_BUCKET)
        b->shift++;
    const int64_t n_buckets = (span >> b->shift) + 1;
    b->words[LEAP_BORDER_ABOVE] = b->n_ghosts;
    b->buckets = allocate(w, n_buckets + 1, sizeof *b->buckets);
    for (int64_t bucket = 0, i = 0; b->buckets && bucket <= n_buckets; bucket++) {
        while (i < b->n_ghosts && (ghosts[i] - ghosts[0]) >> b->shift < bucket)
            i++;
        b->buckets[bucket] = i;
    }
}

/* Sends the ghosts' part of the message and receives the lent rows', or the other way round. An
 * absent shard sends only the mark of that. Returns false if such a mark has arrived. */
static bool transfer(leap_comm *group, const border *b, int64_t *message, int64_t row_words,
                     bool is_to_owners, bool is_absent)
{
    for (int64_t i = 0; i < b->n_peers; i++) {
        const leap_request *peer = &b->peers[i];
        const bool is_owner = i < b->n_owners, is_outward = is_owner == is_to_owners;
        int64_t *words = message + peer->rows.first * row_words;
        int64_t count = peer->rows.count * row_words;
        if (is_absent && is_outward && count > 0) {
            *words = absence;
            count = 1;
        }
        b->transfers[i] = (leap_transfer){is_owner ? peer->to : peer->from, is_outward, words,
                                          (size_t)count * sizeof *words, NULL};
    }
    leap_comm_transfer(group, b->transfers, b->n_peers);
    for (const leap_transfer *t = b->transfers; t < b->transfers + b->n_peers; t++)
        if (!t->is_outward && t->n_bytes > 0 && memcmp(t->bytes, &absence, sizeof absence) == 0)
            return false;
    return true;
}

static void list_rows(leap_workspace *w, border *b)
{
    for (int64_t i = 0; i < b->n_ghosts; i++)
        b->rows[i] = w->reached.foreign[i];
    transfer(w->group, b, b->rows, 1, true, false);
    for (int64_t i = 0; i < b->words[LEAP_BORDER_ROWS]; i++)
        b->rows[i] -= b->own.first;
    for (const leap_request *peer = b->peers + b->n_owners; peer < b->peers + b->n_peers; peer++) {
        int64_t *lent = b->rows + peer->rows.first;
        for (int64_t i = 0; peer->from < peer->to && i < peer->rows.count; i++)
            lent[i] = leap_reached_has_own(&w->reached, lent[i]) ? ~lent[i] : lent[i];
    }
}

int64_t *leap_borders_plan(leap_context *context, int64_t total, int64_t row_words, bool is_packed)
{
    leap_workspace *w = context->workspace;
    border *b = allocate(w, 1, sizeof *b);
    leap_reached_sort(&w->reached);
    leap_requests sent = request_ghosts(context, total, &w->reached), received = {0};
    if (b)
        *b = (border){.own = leap_shards_own_block(context, total),
                      .row_words = row_words,
                      .n_ghosts = w->reached.n_foreign};
    if (context->n_shards > 1 && leap_shards_deliver(w, &sent, &received) && b) {
        allocate_lists(w, b, &sent, &received);
        if (b->n_ghosts > 0 && is_packed)
            pack_ghosts(w, b, w->reached.foreign);
        else if (b->n_ghosts > 0)
            measure_margins(b, w->reached.foreign);
        if (leap_shards_agree(w))
            list_rows(w, b);
    }
    free(sent.items);
    free(received.items);
    leap_reached_free(&w->reached);
    return w->status == LEAP_OK && b ? b->words : NULL;
}

int64_t leap_borders_locate(const int64_t *words, int64_t row)
{
    const border *b = (const border *)words;
    if (row >= b->own.first && row < b->own.first + b->own.count)
        return row - b->own.first;
    const int64_t place = row < 0 ? INT64_MAX : row - b->own.first;
    if (b->n_ghosts == 0 || place < b->rows[0] || place > b->rows[b->n_ghosts - 1])
        return -1;
    const int64_t *bucket = b->buckets + ((place - b->rows[0]) >> b->shift);
    int64_t low = bucket[0];
    for (int64_t high = bucket[1]; low < high;) {
        const int64_t middle = (low + high) / 2;
        const bool is_above = b->rows[middle] < place;
        low = is_above ? middle + 1 : low;
        high = is_above ? high : middle;
    }
    return b->rows[low] == place ? b->own.count + low : -1;
}

/* What happens between a row of the array and its place in a message. */
typedef enum { READ, TAKE, WRITE, ADD } row_action;

/* The row is counted from the block's first. */
static void act_on_row(const leap_bordered *a, int64_t row, row_action action, double *message)
{
    const size_t n_bytes = (size_t)a->n_inner * sizeof(double);
    for (int64_t outer = 0; outer < a->n_outer; outer++, message += a->n_inner) {
        double *words = (double *)a->words + (outer * a->n_rows + a->n_below + row) * a->n_inner;
        if (action == READ || action == TAKE)
            memcpy(message, words, n_bytes);
        if (action == TAKE)
            memset(words, 0, n_bytes);
        if (action == WRITE)
            memcpy(words, message, n_bytes);
        for (int64_t i = 0; action == ADD && i < a->n_inner; i++)
            words[i] += message[i];
    }
}

static void act_on_ghosts(const border *b, const leap_bordered *a, row_action action)
{
    for (int64_t i = 0; i < b->n_ghosts; i++)
        act_on_row(a, b->buckets ? b->own.count + i : b->rows[i], action,
                   (double *)b->message + i * a->n_outer * a->n_inner);
}

/* An adjoint is taken for the last store first. */
static void act_on_lent(const border *b, const leap_bordered *a, row_action action)
{
    const int64_t begin = b->n_ghosts, end = b->words[LEAP_BORDER_ROWS];
    const int64_t row_words = a->n_outer * a->n_inner;
    for (int64_t k = begin; k < end; k++) {
        const int64_t i = action == TAKE ? begin + end - 1 - k : k, row = b->rows[i];
        double *message = (double *)b->message + i * row_words;
        if (row >= 0 || action == READ || action == ADD)
            act_on_row(a, row < 0 ? ~row : row, action, message);
        else if (action == TAKE)
            memset(message, 0, (size_t)row_words * sizeof *message);
    }
}

static bool goes_to_owners(leap_exchange how)
{
    return how == LEAP_EXCHANGE_PUT || how == LEAP_EXCHANGE_GET_REVERSE;
}

bool leap_borders_exchange(leap_context *context, const int64_t *words, leap_exchange how,
                           const leap_bordered *array)
{
    leap_workspace *w = context->workspace;
    const border *b = (const border *)words;
    if (context->n_shards == 1)
        return true;
    const int64_t row_words = array->n_outer * array->n_inner;
    assert(row_words <= b->row_words);
    const bool is_adjoint = how == LEAP_EXCHANGE_GET_REVERSE || how == LEAP_EXCHANGE_PUT_REVERSE;
    const bool is_to_owners = goes_to_owners(how);
    (is_to_owners ? act_on_ghosts : act_on_lent)(b, array, is_adjoint ? TAKE : READ);
    w->n_collectives++;
    w->is_abandoned = !transfer(w->group, b, b->message, row_words, is_to_owners, false);
    if (!w->is_abandoned)
        (is_to_owners ? act_on_lent : act_on_ghosts)(b, array, is_adjoint ? ADD : WRITE);
    return !w->is_abandoned;
}

void leap_borders_skip(leap_workspace *w, const int64_t *words, leap_exchange how)
{
    const border *b = (const border *)words;
    w->n_collectives++;
    transfer(w->group, b, b->message, b->row_words, goes_to_owners(how), true);
}
