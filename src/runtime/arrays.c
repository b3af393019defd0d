#include "runtime/arrays.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/minmax.h"
#include "base/shape.h"
#include "mpi/exchange.h"
#include "runtime/setup.h"
#include "runtime/shards.h"
#include "runtime/storage.h"
#include "runtime/table.h"

/* The plan has made sure that a narrow type holds the value exactly. */
static void put_narrow_real(char *place, int bytes, int64_t bits)
{
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    if (bytes == sizeof(float))
        *(float *)place = (float)value;
    else
        leap_table_put(place, bytes, (int64_t)value);
}

/* In the file, a slab is [outer][row][inner]. Adds to the digest. */
static void place_slab(const leap_table *t, const int64_t *slab, int64_t first, leap_share rows,
                       leap_data_digest *digest)
{
    int64_t n_outer = 1;
    for (int d = 1; d <= t->array->axis; d++)
        n_outer *= t->array->dims[d];
    const int64_t n_inner = t->n_columns / n_outer;
    const int bytes = t->array->bytes;
    const int64_t stride = (int64_t)t->array->tile * bytes;
    const bool is_narrow_real = !t->array->is_int && bytes < (int)sizeof(double);
    const bool is_int = t->array->is_int;
    uint64_t as_stored = 0, as_reals = 0;
    for (int64_t outer = 0; outer < n_outer; outer++) {
        int64_t position = (outer * t->array->total + first + rows.first) * n_inner;
        for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
            char *place = leap_table_at(t, row, outer * n_inner);
            for (int64_t inner = 0; inner < n_inner; inner++, slab++) {
                if (is_narrow_real)
                    put_narrow_real(place + inner * stride, bytes, *slab);
                else
                    leap_table_put(place + inner * stride, bytes, *slab);
                if (is_int)
                    as_reals += leap_digest_of_real(position, (double)*slab);
                as_stored += leap_digest_of(position++, *slab);
            }
        }
    }
    digest->as_ints += is_int ? as_stored : 0;
    digest->as_reals += is_int ? as_reals : as_stored;
}

static leap_status read_rows(leap_workspace *w, const leap_data_request *request,
                             const leap_table *t, leap_data_digest *digest)
{
    const leap_array *array = t->array;
    const int64_t first =
        array->is_sharded ? leap_shards_own_block(&w->context, array->total).first : 0;
    const int64_t n_most = leap_min(t->n_rows, t->slab_rows);
    int64_t *slab = malloc((size_t)leap_at_least_one(n_most * t->n_columns) * sizeof *slab);
    leap_status st = slab ? LEAP_OK : LEAP_OUT_OF_MEMORY(&w->err);
    for (int64_t row = 0; st == LEAP_OK && t->n_columns > 0 && row < t->n_rows; row += n_most) {
        const leap_share rows = {row, leap_min(t->n_rows - row, n_most)};
        st = leap_data_read(w->data, request, array->axis, first + row, rows.count, slab, &w->err);
        if (st == LEAP_OK)
            place_slab(t, slab, first, rows, digest);
    }
    free(slab);
    return st;
}

void *leap_arrays_read(leap_context *context, const char *name, const leap_array *array)
{
    leap_workspace *w = context->workspace;
    int64_t dims[LEAP_MAX_RANK];
    for (int d = 0; d < array->rank; d++)
        dims[d] = d == array->axis ? array->total : array->dims[d + (d < array->axis)];
    const leap_data_request request = {name, array->is_int, array->rank, dims};
    leap_table t = leap_table_of(array, NULL);
    leap_data_digest digest = {name, .has_ints = array->is_int, .has_reals = true};
    w->status = leap_data_check(w->data, &request, &w->err);
    if (w->status == LEAP_OK && leap_table_allocate(w, &t))
        w->status = read_rows(w, &request, &t, &digest);
    if (w->status == LEAP_OK && array->rank > 0)
        leap_data_release(w->data, name);
    if (!array->is_sharded && context->shard > 0)
        digest.as_ints = digest.as_reals = 0;
    if (w->status == LEAP_OK && w->setup && !leap_setup_add_digest(w->setup, digest))
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    return w->status == LEAP_OK ? t.memory : NULL;
}

/* Copies the next rows, from those that are left, to or from a buffer. Returns their bytes. */
static size_t move_slab(const leap_table *t, leap_share *left, char *buffer, bool is_outward)
{
    char *next = buffer;
    for (int64_t n = 0; n < t->slab_rows && left->count > 0; n++, left->first++, left->count--)
        next = leap_table_copy_row(t, left->first, next, is_outward);
    return (size_t)(next - buffer);
}

/* Asks each shard for the part of the rows that it owns. */
static leap_requests request_rows(const leap_context *context, int64_t total, leap_share rows)
{
    leap_requests requests = {0};
    for (int64_t row = rows.first, end = row + rows.count; row < end;) {
        const int owner = leap_shards_find_owner(context, total, row);
        const leap_share block = leap_share_of(total, context->n_shards, owner);
        const leap_share part = {row, leap_min(block.first + block.count, end) - row};
        leap_requests_add(&requests, (leap_request){(int)context->shard, owner, part});
        row += part.count;
    }
    return requests;
}

/* How many places on, around the ring of shards, the rows go. */
static int64_t find_distance(const leap_request *request, int64_t n_shards)
{
    return (request->from - request->to + n_shards) % n_shards;
}

/* The request with that distance, or an empty one. Lowers *next to any greater distance. */
static leap_request find_request(const leap_requests *list, int64_t n_shards, int64_t distance,
                                 int64_t *next)
{
    leap_request found = {0};
    for (int64_t i = 0; i < list->count; i++) {
        const int64_t own = find_distance(&list->items[i], n_shards);
        found = own == distance ? list->items[i] : found;
        *next = own > distance ? leap_min(*next, own) : *next;
    }
    return found;
}

typedef struct {
    leap_table block, halo;
    int64_t block_first, halo_first;
    leap_requests sent, received;
    char *buffers; /* a slab for each direction */
    size_t slab_bytes;
} fetcher;

/* Every shard takes its transfers in the order of their distances, so none waits in a cycle. */
static void exchange_rows(leap_workspace *w, const fetcher *f)
{
    const int64_t n_shards = w->context.n_shards;
    char *const arrived = f->buffers + f->slab_bytes;
    for (int64_t distance = 0, next = 0; distance < n_shards; distance = next) {
        next = n_shards;
        leap_request outward = find_request(&f->received, n_shards, distance, &next);
        leap_request inward = find_request(&f->sent, n_shards, distance, &next);
        outward.rows.first -= f->block_first;
        inward.rows.first -= f->halo_first;
        while (outward.rows.count > 0 || inward.rows.count > 0) {
            const size_t n_sent = move_slab(&f->block, &outward.rows, f->buffers, true);
            const int64_t n_due = leap_min(inward.rows.count, f->halo.slab_rows);
            leap_comm_exchange(w->group, outward.from, f->buffers, n_sent, inward.to, arrived,
                               (size_t)(n_due * f->halo.n_columns * f->halo.array->bytes));
            move_slab(&f->halo, &inward.rows, arrived, false);
        }
    }
}

void *leap_arrays_fetch(leap_context *context, const leap_array *halo, int64_t first, void *block)
{
    leap_workspace *w = context->workspace;
    if (context->n_shards == 1)
        return leap_storage_keep(w, block);
    const leap_share own = leap_shards_own_block(context, halo->total);
    fetcher f = {leap_table_of(halo, block), leap_table_of(halo, block), own.first,
                 .halo_first = first};
    f.slab_bytes = (size_t)(f.halo.slab_rows * f.halo.n_columns * halo->bytes);
    f.buffers = malloc(2 * f.slab_bytes + 1);
    if (!f.buffers)
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    else if (first == own.first && f.halo.n_rows == own.count)
        leap_storage_keep(w, block);
    else if (leap_table_allocate(w, &f.halo))
        f.sent = request_rows(context, halo->total, (leap_share){first, f.halo.n_rows});
    if (leap_shards_deliver(w, &f.sent, &f.received) && f.buffers)
        exchange_rows(w, &f);
    free(f.buffers);
    free(f.sent.items);
    free(f.received.items);
    return w->status == LEAP_OK ? f.halo.memory : NULL;
}
