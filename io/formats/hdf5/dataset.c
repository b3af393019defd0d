/* A band is the chunks that share a range of the axis along which slabs are read. Ascending slabs
 * need one band at a time. A small one stays in HDF5's cache. A large one, as when each chunk is a
 * whole column, is decompressed into a temporary file. */
#include "io/formats/hdf5/dataset.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/formats/hdf5/dataset_storage.h"
#include "io/formats/hdf5/dataset_virtual.h"

enum { CACHE_BYTES = 48 << 20, MAX_CACHED_CHUNKS = 20000 };

typedef struct {
    hid_t group;
    char *name;          /* of the dataset */
    bool is_unsigned_64; /* as it is stored */
    leap_coding coding;
    /* The rest is set while the dataset is open for slabs along axis. */
    hid_t dataset;
    leap_storage *storage;
    int axis;
    hsize_t chunk[LEAP_MAX_RANK];
    bool is_uncached, needs_copy;
    hid_t copy;
    int64_t copied_band; /* or -1 */
} source;

/* Explains a read that has just failed. */
static leap_status fail_read(const leap_variable *variable, hid_t dataset, leap_error *err)
{
    leap_error_set(err, "%s: cannot read %s, which may be damaged: %s", variable->path,
                   variable->name, leap_h5_cause());
    LEAP_H5_LOCAL creation = H5Dget_create_plist(dataset);
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0) {
            leap_error_set(err,
                           "%s: %s is compressed with filter %d (%s), which this HDF5 library "
                           "lacks; write it with gzip, or install that filter's plugin",
                           variable->path, variable->name, filter, name);
        }
    }
    return LEAP_BAD_INPUT;
}

static void release(leap_variable *variable, bool is_final)
{
    source *s = variable->source;
    leap_storage_destroy(s->storage);
    s->storage = NULL;
    leap_h5_close(&s->dataset);
    leap_h5_close(&s->copy);
    if (is_final) {
        leap_coding_clear(&s->coding);
        free(s->name);
        leap_h5_close(&s->group);
        free(s);
    }
}

static void open_along(leap_variable *variable, int axis)
{
    source *s = variable->source;
    const leap_shape *shape = &variable->shape;
    release(variable, false);
    s->axis = axis;
    s->is_uncached = s->needs_copy = false;
    s->copied_band = -1;
    s->dataset = H5Dopen2(s->group, s->name, H5P_DEFAULT);
    LEAP_H5_LOCAL creation = H5Dget_create_plist(s->dataset);
    if (H5Pget_layout(creation) != H5D_CHUNKED ||
        H5Pget_chunk(creation, LEAP_MAX_RANK, s->chunk) != shape->rank)
        return;
    LEAP_H5_LOCAL type = H5Dget_type(s->dataset);
    double n_chunks = 1, n_bytes = (double)H5Tget_size(type);
    for (int i = 0; i < shape->rank; i++) {
        const hsize_t across = i == axis ? 1 : ((hsize_t)shape->dims[i] - 1) / s->chunk[i] + 1;
        n_chunks *= (double)across;
        n_bytes *= (double)(across * s->chunk[i]);
    }
    s->is_uncached = n_bytes > CACHE_BYTES || n_chunks > MAX_CACHED_CHUNKS;
    s->needs_copy = s->is_uncached && H5Pget_nfilters(creation) > 0;
    /* An odd number of slots, many more than the chunks, since two in one slot evict each other.
     * With no preference for chunks that were read whole, the last band's are evicted first. */
    LEAP_H5_LOCAL access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 1, 0, 0.0);
    if (!s->is_uncached)
        H5Pset_chunk_cache(access, 32 * (size_t)n_chunks + 521, (size_t)n_bytes, 0.0);
    leap_h5_close(&s->dataset);
    s->dataset = H5Dopen2(s->group, s->name, access);
}

/* An uncompressed dataset for one band, in a file that goes when the dataset is closed. */
static leap_status create_copy(leap_variable *variable, hid_t type, leap_error *err)
{
    source *s = variable->source;
    char *path = NULL;
    int descriptor = -1;
    const leap_status status =
        leap_spool_make_file(variable->series.spool, &path, &descriptor, err);
    if (status != LEAP_OK)
        return status;
    LEAP_H5_LOCAL access = leap_h5_unlocked_access();
    H5Pset_cache(access, 0, 1, 0, 0.0);
    LEAP_H5_LOCAL file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    unlink(path);
    close(descriptor);
    free(path);
    const int rank = variable->shape.rank;
    hsize_t dims[LEAP_MAX_RANK], chunk[LEAP_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        const hsize_t size = (hsize_t)variable->shape.dims[i];
        chunk[i] = s->chunk[i] < size ? s->chunk[i] : size;
        dims[i] = i == s->axis ? chunk[i] : size;
    }
    LEAP_H5_LOCAL space = H5Screate_simple(rank, dims, NULL);
    LEAP_H5_LOCAL creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, rank, chunk);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    s->copy = H5Dcreate2(file, "band", type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    return LEAP_OK;
}

/* The extents of the chunk at start, within the dataset, but count along the axis. Returns their
 * product. */
static size_t measure_chunk(const leap_variable *variable, const hsize_t *start, hsize_t count,
                            hsize_t *extents)
{
    const source *s = variable->source;
    size_t product = 1;
    for (int i = 0; i < variable->shape.rank; i++) {
        const hsize_t left = (hsize_t)variable->shape.dims[i] - start[i];
        extents[i] = i == s->axis ? count : s->chunk[i] < left ? s->chunk[i] : left;
        product *= extents[i];
    }
    return product;
}

/* Moves start to the band's next chunk. False after the last. */
static bool next_chunk(const leap_variable *variable, hsize_t *start)
{
    const source *s = variable->source;
    for (int i = variable->shape.rank - 1; i >= 0; i--) {
        if (i == s->axis)
            continue;
        start[i] += s->chunk[i];
        if (start[i] < (hsize_t)variable->shape.dims[i])
            return true;
        start[i] = 0;
    }
    return false;
}

static leap_status copy_chunk(leap_variable *variable, hid_t type, const hsize_t *start,
                              leap_error *err)
{
    const source *s = variable->source;
    const int rank = variable->shape.rank;
    hsize_t extents[LEAP_MAX_RANK], place[LEAP_MAX_RANK];
    const hsize_t left = (hsize_t)variable->shape.dims[s->axis] - start[s->axis];
    const size_t count = measure_chunk(
        variable, start, s->chunk[s->axis] < left ? s->chunk[s->axis] : left, extents);
    memcpy(place, start, sizeof place);
    place[s->axis] = 0;
    void *values = calloc(count, H5Tget_size(type));
    leap_status status = LEAP_OK;
    if (!values)
        status = LEAP_OUT_OF_MEMORY(err);
    else if (!leap_h5_read_box(s->dataset, type, rank, start, NULL, extents, values))
        status = fail_read(variable, s->dataset, err);
    else if (!leap_h5_write_box(s->copy, type, rank, place, extents, values))
        status =
            LEAP_FAIL(err, LEAP_FAILED,
                      "cannot decompress %s into a temporary file in %s: %s; set TMPDIR to a "
                      "folder with room",
                      variable->name, leap_spool_folder(variable->series.spool), leap_h5_cause());
    free(values);
    return status;
}

static leap_status copy_band(leap_variable *variable, int64_t band, leap_error *err)
{
    source *s = variable->source;
    LEAP_H5_LOCAL type = H5Dget_type(s->dataset);
    leap_status status = s->copy < 0 ? create_copy(variable, type, err) : LEAP_OK;
    hsize_t start[LEAP_MAX_RANK] = {0};
    start[s->axis] = (hsize_t)band * s->chunk[s->axis];
    for (bool has_more = true; has_more && status == LEAP_OK;
         has_more = next_chunk(variable, start))
        status = copy_chunk(variable, type, start, err);
    s->copied_band = status == LEAP_OK ? band : -1;
    return status;
}

/* count indices along the axis, from first in a dataset, that go from place in a slab. */
typedef struct {
    hid_t dataset;
    int64_t first, place, count;
} part;

static bool read_part(const leap_variable *variable, part p, hid_t type, hid_t memory, void *values)
{
    const source *s = variable->source;
    const int rank = variable->shape.rank;
    hsize_t start[LEAP_MAX_RANK] = {0}, extents[LEAP_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        extents[i] = (hsize_t)(i == s->axis ? p.count : variable->shape.dims[i]);
    LEAP_H5_LOCAL stored = H5Dget_space(p.dataset);
    start[s->axis] = (hsize_t)p.first;
    if (rank > 0 && H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, extents, NULL) < 0)
        return false;
    start[s->axis] = (hsize_t)p.place;
    if (rank > 0 && H5Sselect_hyperslab(memory, H5S_SELECT_SET, start, NULL, extents, NULL) < 0)
        return false;
    return H5Dread(p.dataset, type, memory, stored, H5P_DEFAULT, values) >= 0;
}

typedef struct {
    void *bytes;
    size_t n_bytes;
} piece;

static herr_t give_piece(const void **bytes, size_t *n_bytes, void *context)
{
    const piece *given = context;
    *bytes = given->bytes;
    *n_bytes = given->n_bytes;
    return 0;
}

/* Chunk by chunk through a buffer. Without its cache, HDF5 makes a system call for each run that is
 * contiguous in memory, which for a column is one value. */
static bool read_uncached(const leap_variable *variable, part p, hid_t type, hid_t memory,
                          void *values)
{
    const source *s = variable->source;
    hsize_t start[LEAP_MAX_RANK] = {0}, extents[LEAP_MAX_RANK] = {0};
    piece buffer = {.bytes = calloc(measure_chunk(variable, start, (hsize_t)p.count, extents), 8)};
    bool ok = buffer.bytes != NULL;
    for (bool has_more = true; has_more && ok; has_more = next_chunk(variable, start)) {
        buffer.n_bytes = 8 * measure_chunk(variable, start, (hsize_t)p.count, extents);
        start[s->axis] = (hsize_t)p.first;
        ok = leap_h5_read_box(p.dataset, type, variable->shape.rank, start, NULL, extents,
                              buffer.bytes);
        start[s->axis] = (hsize_t)p.place;
        ok = ok && H5Sselect_hyperslab(memory, H5S_SELECT_SET, start, NULL, extents, NULL) >= 0 &&
             H5Dscatter(give_piece, &buffer, type, memory, values) >= 0;
    }
    free(buffer.bytes);
    return ok;
}

/* Band by band: within one read, HDF5 would evict chunks of one band for those of the next. */
static leap_status read_bands(leap_variable *variable, leap_slab slab, hid_t type, void *values,
                              leap_error *err)
{
    const source *s = variable->source;
    hsize_t dims[LEAP_MAX_RANK] = {0};
    for (int i = 0; i < variable->shape.rank; i++)
        dims[i] = (hsize_t)(i == slab.axis ? slab.count : variable->shape.dims[i]);
    LEAP_H5_LOCAL memory = H5Screate_simple(variable->shape.rank, dims, NULL);
    const int64_t height = s->chunk[slab.axis] > 0 ? (int64_t)s->chunk[slab.axis] : 1;
    for (int64_t done = 0; done < slab.count;) {
        part p = {s->dataset, slab.first + done, done, slab.count - done};
        const int64_t band = p.first / height, skipped = p.first % height;
        const bool is_whole_bands = skipped == 0 && p.count >= height;
        if (is_whole_bands)
            p.count -= p.count % height;
        else if (p.count > height - skipped)
            p.count = height - skipped;
        if (s->needs_copy && !is_whole_bands) {
            const leap_status status =
                s->copied_band == band ? LEAP_OK : copy_band(variable, band, err);
            if (status != LEAP_OK)
                return status;
            p.dataset = s->copy;
            p.first = skipped;
        }
        if (!(s->is_uncached ? read_uncached : read_part)(variable, p, type, memory, values))
            return fail_read(variable, s->dataset, err);
        done += p.count;
    }
    return LEAP_OK;
}

static leap_status read_stored(leap_variable *variable, leap_slab slab, bool as_integers,
                               void *values, leap_error *err)
{
    source *s = variable->source;
    if (!s->storage || s->axis != slab.axis || leap_storage_is_crowded(s->storage)) {
        open_along(variable, slab.axis);
        s->storage = leap_storage_create(s->dataset);
    }
    if (!s->storage)
        return fail_read(variable, s->dataset, err);
    const hid_t integer = s->is_unsigned_64 ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64;
    leap_status status = leap_storage_check(s->storage, variable, slab, &s->coding, err);
    leap_h5_begin();
    if (status == LEAP_OK)
        status = read_bands(variable, slab, as_integers ? integer : H5T_NATIVE_DOUBLE, values, err);
    return status;
}

static leap_status read_slab(leap_variable *variable, leap_slab slab, bool as_integers,
                             void *values, leap_error *err)
{
    const source *s = variable->source;
    leap_h5_begin();
    const leap_status status = read_stored(variable, slab, as_integers, values, err);
    leap_h5_end();
    return status == LEAP_OK
               ? leap_coding_apply(&s->coding, variable, slab, as_integers, values, err)
               : status;
}

leap_status leap_dataset_attach(leap_variable *variable, hid_t group, const char *name,
                                const leap_data_options *options, leap_error *err)
{
    static const leap_source_ops ops = {.read = read_slab, .release = release};
    source *s = malloc(sizeof *s);
    if (!s)
        return LEAP_OUT_OF_MEMORY(err);
    LEAP_H5_LOCAL dataset = H5Dopen2(group, name, H5P_DEFAULT);
    LEAP_H5_LOCAL type = H5Dget_type(dataset);
    H5Iinc_ref(group);
    *s = (source){
        .group = group, .name = strdup(name), .dataset = H5I_INVALID_HID, .copy = H5I_INVALID_HID};
    s->is_unsigned_64 = H5Tget_class(type) != H5T_FLOAT && H5Tget_size(type) == 8 &&
                        H5Tget_sign(type) == H5T_SGN_NONE;
    variable->ops = &ops;
    variable->source = s;
    if (!s->name || !leap_coding_read(dataset, &s->coding))
        return LEAP_OUT_OF_MEMORY(err);
    const leap_status status = leap_coding_read_labels(dataset, options, &s->coding, variable, err);
    variable->is_single = s->coding.is_single;
    variable->int_bytes = s->coding.int_bytes;
    leap_error why;
    if (status == LEAP_OK && ((leap_shape_count(&variable->shape) == 0 &&
                               leap_storage_check_empty(dataset, &s->coding, &why) != LEAP_OK) ||
                              leap_mappings_check_end(dataset, &why) != LEAP_OK))
        return leap_variable_reject(variable, err, "%s %s", variable->name, why.message);
    if (status == LEAP_OK && s->coding.fault)
        return leap_variable_reject(variable, err,
                                    "%s cannot be unpacked, since its %s is not one finite number",
                                    variable->name, s->coding.fault);
    return status;
}
