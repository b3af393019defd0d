#include "io/formats/hdf5/dataset_virtual.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A regular hyperslab, which along one axis may go on for ever. */
typedef struct {
    hsize_t start[LEAP_MAX_RANK], stride[LEAP_MAX_RANK], count[LEAP_MAX_RANK], block[LEAP_MAX_RANK];
    int endless_axis; /* or -1 */
} pattern;

static pattern pattern_of(hid_t selection)
{
    pattern p = {.endless_axis = -1};
    if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS ||
        H5Sis_regular_hyperslab(selection) <= 0)
        return p;
    H5Sget_regular_hyperslab(selection, p.start, p.stride, p.count, p.block);
    for (int i = 0; i < H5Sget_simple_extent_ndims(selection); i++) {
        if (p.count[i] == H5S_UNLIMITED || p.block[i] == H5S_UNLIMITED)
            p.endless_axis = i;
    }
    return p;
}

/* Ends the pattern with the last block that begins below size. */
static void end_pattern(pattern *p, hsize_t size)
{
    const int i = p->endless_axis;
    const hsize_t left = size > p->start[i] ? size - p->start[i] : 0;
    if (p->block[i] == H5S_UNLIMITED)
        p->block[i] = left;
    else
        p->count[i] = (left + p->stride[i] - 1) / p->stride[i];
}

/* The part of the dataset that a stored selection covers, as a hyperslab. The caller closes it. */
static hid_t fit_selection(hid_t dataset, hid_t stored, const pattern *p)
{
    const hid_t space = H5Dget_space(dataset);
    hsize_t zeros[LEAP_MAX_RANK] = {0}, dims[LEAP_MAX_RANK];
    if (H5Sget_simple_extent_dims(space, dims, NULL) <= 0)
        return space;
    H5Sselect_hyperslab(space, H5S_SELECT_SET, zeros, NULL, dims, NULL);
    if (H5Sget_select_type(stored) == H5S_SEL_ALL || H5Sget_select_npoints(space) == 0)
        return space;
    if (p->endless_axis >= 0)
        H5Sselect_hyperslab(space, H5S_SELECT_AND, p->start, p->stride, p->count, p->block);
    else if (H5Smodify_select(space, H5S_SELECT_AND, stored) < 0)
        H5Sselect_none(space);
    return space;
}

/* In a source's names, %b is the number of the block and %% a percent sign. The caller frees the
 * result, which is NULL when memory is exhausted. */
static char *expand(const char *name, hsize_t block, bool *has_block)
{
    char *result = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&result, &length);
    for (const char *at = name; stream && *at; at++) {
        const bool is_block = at[0] == '%' && at[1] == 'b';
        at += at[0] == '%' && at[1];
        *has_block = *has_block || is_block;
        if (is_block)
            fprintf(stream, "%llu", (unsigned long long)block);
        else
            fputc(*at, stream);
    }
    if (stream)
        fclose(stream);
    return result;
}

typedef struct {
    leap_mapping *items;
    size_t count, capacity;
} mapping_list;

/* As the file has it, but that the pattern ends with the dataset. */
typedef struct {
    char file[PATH_MAX], name[PATH_MAX];
    pattern whole;
} stored_mapping;

static bool read_mapping(hid_t dataset, hid_t creation, size_t index, stored_mapping *out)
{
    LEAP_H5_LOCAL space = H5Pget_virtual_vspace(creation, index);
    *out = (stored_mapping){.whole = pattern_of(space)};
    H5Pget_virtual_filename(creation, index, out->file, sizeof out->file);
    H5Pget_virtual_dsetname(creation, index, out->name, sizeof out->name);
    if (out->whole.endless_axis < 0)
        return space >= 0;
    leap_shape shape;
    if (!leap_h5_shape(dataset, &shape))
        return false;
    end_pattern(&out->whole, (hsize_t)shape.dims[out->whole.endless_axis]);
    return true;
}

static bool add_mapping(mapping_list *list, hid_t dataset, hid_t creation, size_t index)
{
    stored_mapping stored;
    if (!read_mapping(dataset, creation, index, &stored))
        return false;
    LEAP_H5_LOCAL space = H5Pget_virtual_vspace(creation, index);
    const pattern whole = stored.whole;
    const int axis = whole.endless_axis;
    bool has_blocks = false;
    for (hsize_t block = 0; block == 0 || (has_blocks && axis >= 0 && block < whole.count[axis]);
         block++) {
        if (list->count == list->capacity) {
            list->capacity = 2 * list->capacity;
            leap_mapping *items = reallocarray(list->items, list->capacity, sizeof *items);
            if (!items)
                return false;
            list->items = items;
        }
        leap_mapping *m = &list->items[list->count++];
        *m = (leap_mapping){.index = index,
                            .file = expand(stored.file, block, &has_blocks),
                            .name = expand(stored.name, block, &has_blocks)};
        pattern own = whole;
        if (has_blocks && axis >= 0) {
            own.start[axis] += block * own.stride[axis];
            own.count[axis] = 1;
        }
        m->place = fit_selection(dataset, space, &own);
        if (!m->file || !m->name)
            return false;
        /* An empty one overlaps nothing. */
        if (H5Sget_select_npoints(m->place) <= 0 ||
            H5Sget_select_bounds(m->place, m->low, m->high) < 0)
            m->low[0] = H5S_UNLIMITED;
    }
    return true;
}

leap_mapping *leap_mappings_list(hid_t dataset, hid_t creation, size_t *count)
{
    size_t n_stored = 0;
    bool ok = H5Pget_virtual_count(creation, &n_stored) >= 0;
    mapping_list list = {.items = calloc(n_stored + 1, sizeof *list.items),
                         .capacity = n_stored + 1};
    for (size_t i = 0; ok && list.items && i < n_stored; i++)
        ok = add_mapping(&list, dataset, creation, i);
    if (!ok)
        leap_mappings_destroy(list.items, list.count);
    *count = ok ? list.count : 0;
    return ok ? list.items : NULL;
}

void leap_mappings_destroy(leap_mapping *mappings, size_t count)
{
    for (size_t i = 0; mappings && i < count; i++) {
        free(mappings[i].file);
        free(mappings[i].name);
        leap_h5_close(&mappings[i].place);
    }
    free(mappings);
}

static hid_t open_in(hid_t access, const char *folder, size_t length, const char *name)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s%s", (int)length, folder, length > 0 ? "/" : "", name);
    leap_h5_begin();
    return H5Fopen(path, H5F_ACC_RDONLY, access);
}

static size_t measure_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + (slash == path) : 0;
}

/* In HDF5's order: an absolute path; then its last part or a relative path, under each prefix,
 * beside the virtual file, in the working folder, and beside what the virtual file is a link to. */
static hid_t open_file(hid_t dataset, hid_t how, const char *name)
{
    if (strcmp(name, ".") == 0)
        return H5Iget_file_id(dataset);
    hid_t file = *name == '/' ? open_in(how, "", 0, name) : H5I_INVALID_HID;
    name = *name == '/' ? strrchr(name, '/') + 1 : name;
    for (const char *at = getenv("HDF5_VDS_PREFIX"); file < 0 && at && *at; at += *at == ':') {
        const size_t length = strcspn(at, ":");
        file = length > 0 ? open_in(how, at, length, name) : file;
        at += length;
    }
    char prefix[PATH_MAX] = "", own[PATH_MAX] = "", real[PATH_MAX] = "";
    LEAP_H5_LOCAL access = H5Dget_access_plist(dataset);
    H5Pget_virtual_prefix(access, prefix, sizeof prefix);
    H5Fget_name(dataset, own, sizeof own);
    if (file < 0 && *prefix)
        file = open_in(how, prefix, strlen(prefix), name);
    if (file < 0)
        file = open_in(how, own, measure_folder(own), name);
    if (file < 0)
        file = open_in(how, "", 0, name);
    if (file < 0 && realpath(own, real))
        file = open_in(how, real, measure_folder(real), name);
    return file;
}

leap_status leap_mapping_open(hid_t dataset, hid_t creation, const leap_mapping *mapping,
                              hid_t *source, hid_t *selection, leap_error *err)
{
    *source = H5I_INVALID_HID;
    /* As HDF5 will open it: with a lock, which fails if it is being written or is open without one.
     */
    LEAP_H5_LOCAL parent = H5Iget_file_id(dataset);
    LEAP_H5_LOCAL locked = H5Fget_access_plist(parent);
    LEAP_H5_LOCAL file = open_file(dataset, locked, mapping->file);
    LEAP_H5_LOCAL unlocked = leap_h5_unlocked_access();
    LEAP_H5_LOCAL busy = file < 0 ? open_file(dataset, unlocked, mapping->file) : H5I_INVALID_HID;
    if (busy >= 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "cannot be locked, since it is open for writing or is data too; close it, "
                         "or set HDF5_USE_FILE_LOCKING=FALSE");
    if (file < 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "is missing or cannot be opened (%s); put that file beside this one, or "
                         "set HDF5_VDS_PREFIX to its folder",
                         leap_h5_cause());
    *source = H5Dopen2(file, mapping->name, H5P_DEFAULT);
    leap_shape shape;
    if (!leap_h5_shape(*source, &shape))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "is missing: that file has no such dataset");
    LEAP_H5_LOCAL stored = H5Pget_virtual_srcspace(creation, mapping->index);
    pattern p = pattern_of(stored);
    if (p.endless_axis >= 0 && p.endless_axis < shape.rank)
        end_pattern(&p, (hsize_t)shape.dims[p.endless_axis]);
    *selection = fit_selection(*source, stored, &p);
    if (H5Sget_select_npoints(*selection) < H5Sget_select_npoints(mapping->place))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s, so some of what is mapped is missing; write the rest, or map less",
                         leap_shape_describe(&shape).text);
    return LEAP_OK;
}

static leap_status check_pattern_end(hid_t dataset, hid_t creation, size_t index, leap_error *err)
{
    /* A source can be found only by trying its name, so the search needs a limit. */
    enum { LONGEST_GAP = 400 };
    stored_mapping stored;
    if (!read_mapping(dataset, creation, index, &stored) || stored.whole.endless_axis < 0)
        return LEAP_OK;
    const hsize_t end = stored.whole.count[stored.whole.endless_axis];
    LEAP_H5_LOCAL access = leap_h5_unlocked_access();
    leap_status status = LEAP_OK;
    bool has_blocks = true;
    for (hsize_t block = end + 1; status == LEAP_OK && has_blocks && block <= end + LONGEST_GAP;
         block++) {
        has_blocks = false;
        char *path = expand(stored.file, block, &has_blocks),
             *name = expand(stored.name, block, &has_blocks);
        LEAP_H5_LOCAL file =
            path && name && has_blocks ? open_file(dataset, access, path) : H5I_INVALID_HID;
        LEAP_H5_LOCAL source = file >= 0 ? H5Dopen2(file, name, H5P_DEFAULT) : H5I_INVALID_HID;
        if (!path || !name)
            status = LEAP_OUT_OF_MEMORY(err);
        else if (source >= 0)
            status =
                LEAP_FAIL(err, LEAP_BAD_INPUT,
                          "is a virtual dataset, whose source number %llu is missing, although "
                          "there is the later %s in %s; restore it, or number them without gaps",
                          (unsigned long long)end, name, path);
        free(path);
        free(name);
    }
    return status;
}

leap_status leap_mappings_check_end(hid_t dataset, leap_error *err)
{
    LEAP_H5_LOCAL creation = H5Dget_create_plist(dataset);
    size_t count = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL)
        H5Pget_virtual_count(creation, &count);
    leap_status status = LEAP_OK;
    for (size_t i = 0; i < count && status == LEAP_OK; i++)
        status = check_pattern_end(dataset, creation, i, err);
    return status;
}
