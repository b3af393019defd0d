#include "io/trace/gather.h"

#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "mpi/exchange.h"

/* Collective. Returns whether this rank is to gather the band in which its indices end before it
 * sends its part of the one in which they start. Shared bands take turns in that, or else each rank
 * would wait for all those below it. */
static bool find_neighbours(leap_gather *g, int64_t n_own, int64_t extent)
{
    g->first = leap_comm_sum_before(g->group, n_own);
    g->end = g->first + n_own;
    const int rank = leap_comm_rank(g->group);
    const bool starts_band = (g->first + extent - 1) / extent * extent < g->end;
    const int64_t writer = leap_comm_max_before(g->group, starts_band ? rank : 0);
    g->distance = g->first % extent != 0 && g->first < g->size ? rank - writer : 0;
    leap_comm_look_ahead(g->group, g->first, g->size, g->ahead);
    const bool gathers = starts_band && g->end % extent != 0 && g->end < g->size;
    return leap_comm_sum_before(g->group, gathers) % 2 == 0;
}

/* Whether this rank has a part in the tile. */
static bool describe(const leap_gather *g, int64_t tile, int64_t extent, leap_gather_step *step)
{
    const int64_t band = leap_store_tile(g->store, tile).first / g->inner % g->size;
    *step = (leap_gather_step){tile, leap_min(band + extent, g->size),
                               .is_own = band >= g->first && band < g->end};
    step->is_shared = !step->is_own || step->band_end > g->end;
    return step->is_own || (band < g->first && g->first < step->band_end);
}

bool leap_gather_plan(leap_gather *gather, leap_comm *group, const leap_column *column,
                      const leap_store *store)
{
    *gather = (leap_gather){group, store, .size = 1, leap_shape_count(&store->shape), .end = 1};
    int64_t extent = 1;
    bool gathers_first = true;
    if (column->is_sharded) {
        const int axis = column->axis;
        gather->size = store->shape.dims[axis];
        gather->inner =
            leap_shape_count_of(store->shape.rank - axis - 1, store->shape.dims + axis + 1);
        extent = store->index.extents.dims[LEAP_TRACE_LEADING_AXES + axis];
        gathers_first = find_neighbours(gather, column->n_own, extent);
    }
    leap_gather_step step;
    int64_t count = 0;
    for (int64_t tile = 0; tile < store->n_tiles; tile++)
        count += describe(gather, tile, extent, &step);
    gather->steps = calloc((size_t)count + 1, sizeof step);
    for (int turn = 0; gather->steps && turn < 3; turn++) {
        for (int64_t tile = 0; tile < store->n_tiles; tile++) {
            if (!describe(gather, tile, extent, &step) ||
                turn != (step.is_shared ? step.is_own != gathers_first : 2))
                continue;
            gather->steps[gather->n_steps++] = step;
            gather->n_own += step.is_own;
        }
    }
    return gather->steps != NULL;
}

/* Of the elements whose index along the axis lies from first to end, those before that element. */
static int64_t count_before(const leap_gather *g, int64_t first, int64_t end, int64_t element)
{
    const int64_t period = g->size * g->inner, run = (end - first) * g->inner;
    return element / period * run + leap_min(leap_max(element % period - first * g->inner, 0), run);
}

/* Such elements of a shared tile, which has `count` runs of them. */
typedef struct {
    int64_t offset, period, count;
    size_t n_bytes; /* of a run */
} runs;

static runs find_runs(const leap_gather *g, const leap_gather_step *step, int64_t first,
                      int64_t end)
{
    const leap_share tile = leap_store_tile(g->store, step->tile);
    const int64_t period = g->size * g->inner, start = tile.first % period / g->inner;
    first = leap_min(first, step->band_end);
    end = leap_min(end, step->band_end);
    return (runs){(first - start) * g->inner, period, (tile.count + period - 1) / period,
                  (size_t)((end - first) * g->inner) * sizeof(double)};
}

static void scatter(const runs *r, const double *packed, double *tile)
{
    for (int64_t i = 0; i < r->count; i++)
        memcpy(tile + r->offset + i * r->period, (const char *)packed + (size_t)i * r->n_bytes,
               r->n_bytes);
}

static void pack(const runs *r, const double *tile, double *packed)
{
    for (int64_t i = 0; i < r->count; i++)
        memcpy((char *)packed + (size_t)i * r->n_bytes, tile + r->offset + i * r->period,
               r->n_bytes);
}

const double *leap_gather_take(const leap_gather *gather, const leap_gather_step *step,
                               const double *own, double *scratch)
{
    own += count_before(gather, gather->first, gather->end,
                        leap_store_tile(gather->store, step->tile).first);
    if (!step->is_shared)
        return own;
    double *tile = scratch, *message = scratch + LEAP_STORE_CHUNK_VALUES;
    const int64_t start = step->is_own ? leap_store_tile(gather->store, step->tile).first /
                                             gather->inner % gather->size
                                       : gather->first;
    runs r = find_runs(gather, step, start, gather->end);
    scatter(&r, own, tile);
    const int rank = leap_comm_rank(gather->group);
    const int n_levels = step->is_own ? LEAP_DOUBLINGS - 1 : __builtin_ctzll(gather->distance);
    for (int s = 0; s < n_levels && gather->ahead[s] < step->band_end; s++) {
        r = find_runs(gather, step, gather->ahead[s], gather->ahead[s + 1]);
        leap_comm_exchange(gather->group, rank, NULL, 0, rank + (1 << s), message,
                           (size_t)r.count * r.n_bytes);
        scatter(&r, message, tile);
    }
    if (step->is_own)
        return tile;
    r = find_runs(gather, step, start, gather->ahead[n_levels]);
    pack(&r, tile, message);
    leap_comm_exchange(gather->group, rank - (1 << n_levels), message, (size_t)r.count * r.n_bytes,
                       rank, NULL, 0);
    return NULL;
}
