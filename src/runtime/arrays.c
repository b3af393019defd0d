#include "runtime/arrays.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/minmax.h"
#include "base/shape.h"
#include "mpi/exchange.h"
#include "mpi/grid.h"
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
        array->is_sharded ? leap_share_of(array->total, w->context.n_shards, w->context.shard).first
                          : 0;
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

static leap_share overlap(leap_share a, leap_share b)
{
    const int64_t first = leap_max(a.first, b.first);
    const int64_t end = leap_min(a.first + a.count, b.first + b.count);
    return (leap_share){first, leap_max(end - first, 0)};
}

/* Copies the next rows, from those that are left, to or from a buffer. Returns their bytes. */
static size_t move_slab(const leap_table *t, leap_share *left, char *buffer, bool is_outward)
{
    char *next = buffer;
    for (int64_t n = 0; n < t->slab_rows && left->count > 0; n++, left->first++, left->count--)
        next = leap_table_copy_row(t, left->first, next, is_outward);
    return (size_t)(next - buffer);
}

/* In round d, each shard sends to the one d places on, and receives from the one d places back. */
static void exchange_rows(leap_workspace *w, const leap_table *block, const leap_table *halo,
                          const leap_share *wanted, char *buffers, size_t slab_bytes)
{
    const int64_t n_shards = w->context.n_shards, shard = w->context.shard;
    const int64_t total = block->array->total;
    const leap_share own = leap_share_of(total, n_shards, shard);
    for (int64_t d = 0; d < n_shards; d++) {
        const int to = (int)((shard + d) % n_shards),
                  from = (int)((shard + n_shards - d) % n_shards);
        leap_share outward = overlap(own, wanted[to]);
        leap_share inward = overlap(leap_share_of(total, n_shards, from), wanted[shard]);
        outward.first -= own.first;
        inward.first -= wanted[shard].first;
        while (outward.count > 0 || inward.count > 0) {
            const size_t n_sent = move_slab(block, &outward, buffers, true);
            const int64_t n_due = leap_min(inward.count, block->slab_rows);
            leap_comm_exchange(w->group, to, buffers, n_sent, from, buffers + slab_bytes,
                               (size_t)(n_due * block->n_columns * block->array->bytes));
            move_slab(halo, &inward, buffers + slab_bytes, false);
        }
    }
}

void *leap_arrays_fetch(leap_context *context, const leap_array *halo, int64_t first, void *block)
{
    leap_workspace *w = context->workspace;
    leap_table from = leap_table_of(halo, block), to = from;
    const leap_share own = leap_share_of(halo->total, context->n_shards, context->shard);
    const bool is_block = first == own.first && to.n_rows == own.count;
    if (context->n_shards == 1)
        return leap_storage_keep(w, block);
    const size_t slab_bytes = (size_t)(to.slab_rows * to.n_columns * halo->bytes);
    char *buffers = malloc(2 * slab_bytes + 1);
    leap_share *wanted = calloc((size_t)context->n_shards, sizeof *wanted);
    if (!buffers || !wanted)
        w->status = LEAP_OUT_OF_MEMORY(&w->err);
    else if (is_block)
        leap_storage_keep(w, block);
    else
        leap_table_allocate(w, &to);
    if (leap_shards_agree(w) && wanted) {
        const leap_share mine = {first, is_block ? 0 : to.n_rows};
        leap_comm_gather_all(w->group, &mine, sizeof mine, wanted);
        exchange_rows(w, &from, &to, wanted, buffers, slab_bytes);
    }
    free(buffers);
    free(wanted);
    return w->status == LEAP_OK ? to.memory : NULL;
}
