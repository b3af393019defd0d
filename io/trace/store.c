/* The form of the chunks. io/trace/store_bytes.c has their contents. */
#include "io/trace/store.h"

#include <math.h>

#include "base/minmax.h"
#include "io/hdf5/attribute.h"
#include "io/hdf5/header.h"

/* A tile of a variable that is not long is narrow enough for a reader to hold all its draws. */
enum { SHORT_WIDTH = 2048, CHUNK_DRAWS = 1024 };
enum { TEAM_CHAINS = 16 };
/* More teams than this share chunks, where those are small, so that the index stays small too. */
enum { TEAMS_APART = 16 };
/* Rounding a tile up to a power of two may add at most this part to a draw. */
enum { PADDING_PART = 16 };

static int64_t count_parts(int64_t size, int64_t extent)
{
    return (size + extent - 1) / extent;
}

/* An extent of at most limit, which pads the last chunk of an axis least. */
static int64_t even_extent(int64_t size, int64_t limit)
{
    return size == 0 ? limit : count_parts(size, count_parts(size, limit));
}

/* Such an extent, but as round as it can be, so that writes start and end with pages or stripes. */
static int64_t round_extent(int64_t size, int64_t limit)
{
    const int64_t even = even_extent(size, limit);
    int64_t extent = even;
    for (int64_t unit = 2; even < size && unit <= limit; unit *= 2) {
        const int64_t rounded = count_parts(even, unit) * unit;
        if (rounded <= limit && count_parts(size, rounded) * rounded <= size + size / PADDING_PART)
            extent = rounded;
    }
    return extent;
}

static const int64_t *tile_extents(const leap_store *store)
{
    return store->index.extents.dims + LEAP_TRACE_LEADING_AXES;
}

/* Derives the rest from the shape and the extents. False unless those make tiles. */
static bool measure_tiles(leap_store *store)
{
    const leap_shape *extents = &store->index.extents;
    if (extents->rank != LEAP_TRACE_LEADING_AXES + store->shape.rank ||
        leap_shape_count(extents) == 0 || leap_shape_count(extents) > LEAP_STORE_CHUNK_VALUES)
        return false;
    store->chunk_chains = extents->dims[0];
    store->chunk_draws = extents->dims[1];
    store->n_tiles = store->width = 1;
    for (int axis = 0; axis < store->shape.rank; axis++) {
        const int64_t size = store->shape.dims[axis], extent = tile_extents(store)[axis];
        if (extent > size || (store->width > 1 && extent < size))
            return false;
        store->n_tiles *= count_parts(size, extent);
        store->width *= extent;
    }
    return true;
}

int64_t leap_store_count_team(int64_t n_chains)
{
    return n_chains < TEAM_CHAINS ? 1 : even_extent(n_chains, TEAM_CHAINS);
}

static leap_store plan_store(leap_column_type type, const leap_shape *shape, const int64_t *tile,
                             int64_t team, int64_t n_teams, int64_t n_draws)
{
    leap_store store = {.index.root = HADDR_UNDEF, .type = type, .shape = *shape};
    store.is_packed = type == LEAP_COLUMN_INT;
    leap_shape *extents = &store.index.extents;
    extents->rank = LEAP_TRACE_LEADING_AXES + shape->rank;
    for (int axis = 0; axis < shape->rank; axis++)
        extents->dims[LEAP_TRACE_LEADING_AXES + axis] = tile[axis];
    const int64_t n_rows = LEAP_STORE_CHUNK_VALUES / leap_shape_count_of(shape->rank, tile) / team;
    extents->dims[1] = round_extent(n_draws, leap_min(CHUNK_DRAWS, n_rows));
    extents->dims[0] = team * even_extent(n_teams, leap_min(count_parts(n_teams, TEAMS_APART),
                                                            n_rows / extents->dims[1]));
    measure_tiles(&store);
    return store;
}

static int64_t count_checksums(const leap_store *values)
{
    return count_parts(values->width, LEAP_STORE_CHECKED_VALUES);
}

static leap_shape shape_checksums(const leap_store *values)
{
    return (leap_shape){1, {values->n_tiles * count_checksums(values)}};
}

leap_storage leap_storage_plan(leap_column_type type, const leap_shape *shape, int64_t n_chains,
                               int64_t n_draws)
{
    static const int64_t origin[LEAP_MAX_RANK];
    int64_t tile[LEAP_MAX_RANK];
    const bool is_long = leap_shape_count(shape) >= LEAP_TRACE_LONG_VALUES;
    leap_shape_box(shape, origin, is_long ? LEAP_STORE_CHUNK_VALUES : SHORT_WIDTH, tile);
    for (int axis = 0; axis < shape->rank; axis++)
        tile[axis] = round_extent(shape->dims[axis], tile[axis]);
    const int64_t team = is_long ? 1 : leap_store_count_team(n_chains);
    const int64_t n_teams = count_parts(n_chains, team);
    leap_storage storage = {.values = plan_store(type, shape, tile, team, n_teams, n_draws)};
    const leap_shape checksums = shape_checksums(&storage.values);
    storage.checksums =
        plan_store(LEAP_COLUMN_CHECKSUM, &checksums, &(int64_t){count_checksums(&storage.values)},
                   team, n_teams, n_draws);
    return storage;
}

bool leap_storage_identify(hid_t dataset, leap_storage *storage)
{
    leap_shape stored;
    if (!leap_h5_shape(dataset, &stored) || stored.rank < LEAP_TRACE_LEADING_AXES)
        return false;
    LEAP_H5_LOCAL type = H5Dget_type(dataset);
    LEAP_H5_LOCAL creation = H5Dget_create_plist(dataset);
    const leap_store values = {
        .header = leap_h5_address(dataset),
        .type = H5Tget_class(type) == H5T_FLOAT ? LEAP_COLUMN_REAL
                : H5Tget_size(type) == 1        ? LEAP_COLUMN_BOOL
                                                : LEAP_COLUMN_INT,
        .is_packed = H5Pget_nfilters(creation) > 0,
        .shape = leap_shape_of(stored.rank - LEAP_TRACE_LEADING_AXES,
                               stored.dims + LEAP_TRACE_LEADING_AXES),
    };
    *storage = (leap_storage){values, {.type = LEAP_COLUMN_CHECKSUM}};
    double headers[2];
    if (leap_h5_attribute_numbers(dataset, LEAP_TRACE_CHECKSUMS_NAME, headers, 2) &&
        headers[0] == (double)values.header && headers[1] > 0 && headers[1] < 0x1p53) {
        storage->checksums.header = (haddr_t)headers[1];
        return true;
    }
    H5D_alloc_time_t when = H5D_ALLOC_TIME_ERROR;
    return H5Pget_alloc_time(creation, &when) >= 0 && when == H5D_ALLOC_TIME_EARLY &&
           !values.is_packed;
}

static bool load_store(leap_h5_edit *edit, leap_store *store)
{
    return leap_h5_header_index(edit, store->header, &store->index) && measure_tiles(store);
}

bool leap_storage_load(leap_h5_edit *edit, leap_storage *storage)
{
    if (!load_store(edit, &storage->values))
        return false;
    storage->checksums.shape = shape_checksums(&storage->values);
    return storage->checksums.header == 0 ||
           (load_store(edit, &storage->checksums) &&
            storage->checksums.width == count_checksums(&storage->values));
}

bool leap_storage_require(leap_h5_edit *edit, bool is_own)
{
    if (!is_own)
        edit->objection = "another tool has saved it again, or has removed or renamed one of its "
                          "variables or their checksums, so it cannot take more draws; put the "
                          "run's own file back, or start again";
    return is_own;
}

/* The elements of the axis along which tiles are cut and of those after it, or else all. */
static int64_t count_span(const leap_store *store)
{
    int64_t span = 1;
    for (int axis = store->shape.rank; axis-- > 0;) {
        span *= store->shape.dims[axis];
        if (tile_extents(store)[axis] < store->shape.dims[axis])
            break;
    }
    return span;
}

leap_share leap_store_tile(const leap_store *store, int64_t tile)
{
    const int64_t span = count_span(store), n_cuts = count_parts(span, store->width);
    const int64_t offset = tile % n_cuts * store->width;
    return (leap_share){tile / n_cuts * span + offset, leap_min(store->width, span - offset)};
}

int64_t leap_store_find_tile(const leap_store *store, int64_t element)
{
    const int64_t span = count_span(store);
    return element / span * count_parts(span, store->width) + element % span / store->width;
}

double leap_store_measure(const leap_store *store, int64_t n_chains, int64_t n_draws)
{
    return (double)count_parts(n_chains, store->chunk_chains) *
           (double)count_parts(n_draws, store->chunk_draws) * (double)store->n_tiles *
           (double)leap_store_chunk_bytes(store, store->is_packed);
}
