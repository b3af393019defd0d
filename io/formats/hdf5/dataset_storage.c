#include "io/formats/hdf5/dataset_storage.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/formats/hdf5/dataset_virtual.h"

enum { MAX_OPEN_SOURCES = 200, MAX_NESTING = 16 };

struct leap_storage {
    hid_t dataset, creation;
    H5D_layout_t layout;
    int rank;
    hsize_t chunk[LEAP_MAX_RANK];
    hsize_t first_checked, end_checked; /* the last run of chunks along the slabs' axis */
    leap_mapping *mappings;
    size_t n_mappings;
    bool *is_checked; /* for each mapping */
    /* The sources that were checked. Since they are open, HDF5 cannot fail to open them. */
    hid_t *sources;
    size_t n_sources;
};

/* A check in progress. A fault is described in err as what follows the variable's name. */
typedef struct {
    leap_storage *top;
    leap_coding *coding;
    int depth;
    leap_shape gap; /* of rank -1, or the index of an element that is absent */
    leap_error *err;
} checker;

static const char NEVER_WRITTEN[] = "was never written";

leap_storage *leap_storage_create(hid_t dataset)
{
    leap_storage *s = calloc(1, sizeof *s);
    if (!s)
        return NULL;
    s->dataset = dataset;
    s->creation = H5Dget_create_plist(dataset);
    s->layout = H5Pget_layout(s->creation);
    if (s->layout == H5D_CHUNKED)
        s->rank = H5Pget_chunk(s->creation, LEAP_MAX_RANK, s->chunk);
    if (s->layout != H5D_VIRTUAL)
        return s;
    s->mappings = leap_mappings_list(dataset, s->creation, &s->n_mappings);
    s->is_checked = calloc(s->n_mappings + 1, sizeof *s->is_checked);
    if (s->mappings && s->is_checked)
        return s;
    leap_storage_destroy(s);
    return NULL;
}

void leap_storage_destroy(leap_storage *s)
{
    if (!s)
        return;
    for (size_t i = 0; i < s->n_sources; i++)
        leap_h5_close(&s->sources[i]);
    leap_mappings_destroy(s->mappings, s->n_mappings);
    leap_h5_close(&s->creation);
    free(s->sources);
    free(s->is_checked);
    free(s);
}

bool leap_storage_is_crowded(const leap_storage *s)
{
    return s->n_sources > MAX_OPEN_SOURCES;
}

static leap_status fail_gap(checker *c, int rank, const hsize_t *index, const char *why)
{
    c->gap.rank = rank;
    for (int i = 0; i < rank; i++)
        c->gap.dims[i] = (int64_t)index[i];
    return LEAP_FAIL(c->err, LEAP_BAD_INPUT, "%s", why);
}

/* The indices from low to high, both included. */
typedef struct {
    int rank;
    hsize_t low[LEAP_MAX_RANK], high[LEAP_MAX_RANK];
} box;

/* Moves at, which starts as the box's low corner, to the box's first element in the next chunk. */
static bool next_chunk(const leap_storage *s, const box *b, hsize_t *at)
{
    for (int i = b->rank - 1; i >= 0; i--) {
        at[i] += s->chunk[i] - at[i] % s->chunk[i];
        if (at[i] <= b->high[i])
            return true;
        at[i] = b->low[i];
    }
    return false;
}

static void bound_chunk(const leap_storage *s, const hsize_t *at, box *chunk)
{
    for (int i = 0; i < s->rank; i++) {
        chunk->low[i] = at[i] - at[i] % s->chunk[i];
        chunk->high[i] = chunk->low[i] + s->chunk[i] - 1;
    }
}

/* Valid only before the chunk is read: once in HDF5's cache it has a size, even if it is all fill.
 */
static bool has_chunk(const leap_storage *s, const box *chunk)
{
    hsize_t n_bytes = 0;
    return H5Dget_chunk_storage_size(s->dataset, chunk->low, &n_bytes) >= 0 && n_bytes > 0;
}

static leap_status check_chunks(checker *c, const leap_storage *s, hid_t selection, const box *b)
{
    box at = *b, chunk;
    do {
        bound_chunk(s, at.low, &chunk);
        if (!has_chunk(s, &chunk) && H5Sselect_intersect_block(selection, chunk.low, chunk.high))
            return fail_gap(c, b->rank, at.low, NEVER_WRITTEN);
    } while (next_chunk(s, b, at.low));
    return LEAP_OK;
}

/* HDF5 looks for such a file in the working folder, unless it is given a prefix. */
static leap_status check_external(const checker *c, const leap_storage *s)
{
    LEAP_H5_LOCAL access = H5Dget_access_plist(s->dataset);
    LEAP_H5_LOCAL space = H5Dget_space(s->dataset);
    LEAP_H5_LOCAL type = H5Dget_type(s->dataset);
    char prefix[PATH_MAX] = "", name[PATH_MAX] = "", path[2 * PATH_MAX];
    H5Pget_efile_prefix(access, prefix, sizeof prefix);
    hsize_t n_left = (hsize_t)H5Sget_simple_extent_npoints(space) * H5Tget_size(type);
    for (int i = 0; i < H5Pget_external_count(s->creation) && n_left > 0; i++) {
        off_t offset = 0;
        hsize_t n_bytes = 0;
        H5Pget_external(s->creation, (unsigned)i, sizeof name - 1, name, &offset, &n_bytes);
        const bool has_prefix = *prefix && *name != '/';
        snprintf(path, sizeof path, "%s%s%s", has_prefix ? prefix : "", has_prefix ? "/" : "",
                 name);
        n_bytes = n_bytes < n_left ? n_bytes : n_left;
        n_left -= n_bytes;
        struct stat about;
        if (stat(path, &about) != 0)
            return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                             "is stored in the file %s, which is missing (%s); restore it, or set "
                             "HDF5_EXTFILE_PREFIX to its folder",
                             path, strerror(errno));
        if ((hsize_t)about.st_size < (hsize_t)offset + n_bytes)
            return LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                             "is stored in the file %s, which is truncated or was never written to "
                             "its end; restore it",
                             path);
    }
    return LEAP_OK;
}

static leap_status check_selection(checker *c, leap_storage *s, hid_t selection);

static leap_status check_contents(checker *c, hid_t source, hid_t selection)
{
    leap_coding coding = {0};
    leap_storage *s = leap_coding_read(source, &coding) ? leap_storage_create(source) : NULL;
    leap_status status = s ? LEAP_OK : LEAP_OUT_OF_MEMORY(c->err);
    if (status == LEAP_OK && !leap_coding_merge(c->coding, &coding))
        status = LEAP_FAIL(c->err, LEAP_BAD_INPUT,
                           "is packed in a way that the virtual dataset is not; give both the same "
                           "scale_factor, add_offset and _Unsigned");
    if (status == LEAP_OK && c->depth == MAX_NESTING)
        status = LEAP_FAIL(c->err, LEAP_BAD_INPUT, "leads back to itself");
    c->depth++;
    if (status == LEAP_OK)
        status = check_selection(c, s, selection);
    c->depth--;
    leap_storage_destroy(s);
    leap_coding_clear(&coding);
    return status;
}

static leap_status check_source(checker *c, const leap_storage *s, const leap_mapping *mapping)
{
    leap_storage *top = c->top;
    hid_t *sources = reallocarray(top->sources, top->n_sources + 1, sizeof *sources);
    if (!sources)
        return LEAP_OUT_OF_MEMORY(c->err);
    top->sources = sources;
    hid_t *kept = &sources[top->n_sources++];
    LEAP_H5_LOCAL selection = H5I_INVALID_HID;
    leap_status status =
        leap_mapping_open(s->dataset, s->creation, mapping, kept, &selection, c->err);
    if (status == LEAP_OK)
        status = check_contents(c, *kept, selection);
    if (status != LEAP_BAD_INPUT || c->depth > 1)
        return status;
    const leap_shape gap = c->gap;
    c->gap.rank = -1;
    return LEAP_FAIL(c->err, status, "is a virtual dataset, whose source %s%s in %s %s",
                     mapping->name,
                     gap.rank > 0 ? leap_shape_subscript(gap.rank, gap.dims).text : "",
                     mapping->file, c->err->message);
}

static bool overlaps(const box *b, const leap_mapping *mapping)
{
    for (int i = 0; i < b->rank; i++) {
        if (mapping->high[i] < b->low[i] || mapping->low[i] > b->high[i])
            return false;
    }
    return true;
}

static leap_status check_virtual(checker *c, leap_storage *s, hid_t selection, const box *b)
{
    LEAP_H5_LOCAL unmapped = H5Scopy(selection);
    for (size_t i = 0; i < s->n_mappings; i++) {
        if (!overlaps(b, &s->mappings[i]))
            continue;
        const leap_status status = s->is_checked[i] ? LEAP_OK : check_source(c, s, &s->mappings[i]);
        if (status != LEAP_OK)
            return status;
        s->is_checked[i] = true;
        if (b->rank == 0)
            H5Sselect_none(unmapped);
        else if (H5Sget_select_npoints(unmapped) > 0)
            H5Smodify_select(unmapped, H5S_SELECT_NOTB, s->mappings[i].place);
    }
    if (H5Sget_select_npoints(unmapped) == 0)
        return LEAP_OK;
    hsize_t corners[2 * LEAP_MAX_RANK] = {0};
    H5Sget_select_hyper_blocklist(unmapped, 0, 1, corners);
    return fail_gap(c, b->rank, corners, "is missing: the virtual dataset maps no source there");
}

static leap_status check_selection(checker *c, leap_storage *s, hid_t selection)
{
    box b = {.rank = H5Sget_simple_extent_ndims(selection)};
    if (H5Sget_select_npoints(selection) <= 0)
        return LEAP_OK;
    H5Sget_select_bounds(selection, b.low, b.high);
    if (s->layout == H5D_VIRTUAL)
        return check_virtual(c, s, selection, &b);
    if (s->layout == H5D_CHUNKED && s->rank != b.rank)
        return LEAP_FAIL(c->err, LEAP_BAD_INPUT, "is damaged");
    if (s->layout == H5D_CHUNKED)
        return check_chunks(c, s, selection, &b);
    if (H5Pget_external_count(s->creation) > 0)
        return check_external(c, s);
    return H5Dget_storage_size(s->dataset) > 0 ? LEAP_OK : fail_gap(c, -1, NULL, NEVER_WRITTEN);
}

static box box_of(const leap_variable *variable, leap_slab slab)
{
    box b = {.rank = variable->shape.rank};
    for (int i = 0; i < b.rank; i++) {
        b.low[i] = (hsize_t)(i == slab.axis ? slab.first : 0);
        b.high[i] =
            (hsize_t)(i == slab.axis ? slab.first + slab.count : variable->shape.dims[i]) - 1;
    }
    return b;
}

static leap_status explain(const checker *c, const leap_variable *variable)
{
    const leap_shape gap =
        variable->is_transposed && c->gap.rank > 0 ? leap_shape_reverse(&c->gap) : c->gap;
    const bool is_unwritten =
        strstr(c->err->message, NEVER_WRITTEN) && !strchr(c->err->message, ';');
    return LEAP_FAIL(
        c->err, LEAP_BAD_INPUT, "%s: %s%s %s%s", variable->path, variable->name,
        gap.rank > 0 ? leap_shape_subscript(gap.rank, gap.dims).text : "", c->err->message,
        is_unwritten ? "; write every element, even those that are the fill value" : "");
}

leap_status leap_storage_check(leap_storage *s, const leap_variable *variable, leap_slab slab,
                               leap_coding *coding, leap_error *err)
{
    box b = box_of(variable, slab);
    /* To look a compressed chunk up again would drop it from the cache. */
    hsize_t *low = &b.low[slab.axis];
    const bool continues = *low >= s->first_checked && *low <= s->end_checked;
    const hsize_t first = continues ? s->first_checked : *low, last = b.high[slab.axis];
    if (s->layout == H5D_CHUNKED && continues && last < s->end_checked)
        return LEAP_OK;
    if (s->layout == H5D_CHUNKED && continues)
        *low = s->end_checked;
    for (int i = 0; i < b.rank; i++)
        b.high[i] += 1 - b.low[i];
    LEAP_H5_LOCAL selection = H5Dget_space(s->dataset);
    if (b.rank > 0)
        H5Sselect_hyperslab(selection, H5S_SELECT_SET, b.low, NULL, b.high, NULL);
    checker c = {.top = s, .coding = coding, .gap.rank = -1, .err = err};
    const leap_status status = check_selection(&c, s, selection);
    if (status == LEAP_OK && s->rank > slab.axis) {
        s->first_checked = first - first % s->chunk[slab.axis];
        s->end_checked = last - last % s->chunk[slab.axis] + s->chunk[slab.axis];
    }
    return status == LEAP_BAD_INPUT ? explain(&c, variable) : status;
}

leap_status leap_storage_check_empty(hid_t dataset, leap_coding *coding, leap_error *err)
{
    leap_storage *s = leap_storage_create(dataset);
    checker c = {.top = s, .coding = coding, .gap.rank = -1, .err = err};
    leap_status status = LEAP_OK;
    for (size_t i = 0; s && i < s->n_mappings && status == LEAP_OK; i++)
        status = check_source(&c, s, &s->mappings[i]);
    leap_storage_destroy(s);
    return status;
}
