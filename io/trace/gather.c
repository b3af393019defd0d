#include "io/trace/gather.h"

#include <stdlib.h>

#include "base/minmax.h"

static leap_band find_band(const leap_gather *g, leap_share tile)
{
    const int64_t period = g->bands.size * g->inner;
    return (leap_band){tile.first % period / g->inner, (tile.count + period - 1) / period,
                       g->inner};
}

/* Counts the tiles of that kind, and lists them too if there is room. */
static void add_steps(leap_gather *g, leap_band_kind kind)
{
    for (int64_t tile = 0; tile < g->store->n_tiles; tile++) {
        const int64_t start = find_band(g, leap_store_tile(g->store, tile)).start;
        if (leap_bands_classify(&g->bands, start) != kind)
            continue;
        const bool is_own = kind == LEAP_BAND_OWN || (!g->takes_turns && start >= g->bands.first);
        if (g->steps)
            g->steps[g->n_steps] = (leap_gather_step){tile, is_own ? g->n_own++ : -1};
        g->n_steps++;
    }
}

bool leap_gather_plan(leap_gather *gather, leap_comm *group, const leap_column *column,
                      const leap_store *store)
{
    const int64_t n_values = leap_shape_count(&store->shape);
    *gather = (leap_gather){store, leap_bands_plan(NULL, 1, 1, 1), n_values,
                            .takes_turns = n_values >= LEAP_TRACE_LONG_VALUES};
    if (column->is_sharded) {
        const int axis = column->axis;
        gather->inner =
            leap_shape_count_of(store->shape.rank - axis - 1, store->shape.dims + axis + 1);
        gather->bands = leap_bands_plan(group, store->shape.dims[axis],
                                        store->index.extents.dims[LEAP_TRACE_LEADING_AXES + axis],
                                        column->n_own);
    }
    for (leap_band_kind kind = 0; kind < LEAP_BAND_FOREIGN; kind++)
        add_steps(gather, kind);
    gather->steps = calloc((size_t)gather->n_steps + 1, sizeof *gather->steps);
    gather->n_steps = 0;
    for (leap_band_kind kind = 0; gather->steps && kind < LEAP_BAND_FOREIGN; kind++)
        add_steps(gather, kind);
    return gather->steps != NULL;
}

/* Of this rank's elements, those before that one. */
static int64_t count_before(const leap_gather *g, int64_t element)
{
    const leap_bands *b = &g->bands;
    const int64_t period = b->size * g->inner, run = (b->end - b->first) * g->inner;
    return element / period * run +
           leap_min(leap_max(element % period - b->first * g->inner, 0), run);
}

const double *leap_gather_take(const leap_gather *gather, int64_t tile, int64_t turn,
                               const double *own, double *scratch[2])
{
    const leap_share elements = leap_store_tile(gather->store, tile);
    return leap_bands_gather(&gather->bands, find_band(gather, elements),
                             gather->takes_turns ? turn + tile : 0,
                             own + count_before(gather, elements.first), scratch);
}
