/* Finds the files that an HDF5 file refers to: by external links, by external storage, and as the
 * sources of virtual datasets. */
#include <limits.h>
#include <stdio.h>

#include "io/formats/hdf5/dataset_virtual.h"
#include "io/formats/hdf5/hdf5.h"

/* Virtual datasets that are nested deeper than this lead back to themselves. */
enum { MAX_DEPTH = 64 };

typedef struct {
    leap_file_visit *visit;
    void *context;
    hid_t access; /* to links, groups and datasets */
    bool is_circular;
} walk;

/* NOLINTBEGIN(readability-non-const-parameter): HDF5 gives the type */
static herr_t visit_link(const char *file, const char *group, const char *target, const char *name,
                         unsigned *flags, hid_t access, void *context)
{
    (void)group, (void)target, (void)name, (void)flags, (void)access;
    const walk *w = context;
    w->visit(w->context, file);
    return 0;
}
/* NOLINTEND(readability-non-const-parameter) */

/* The raw files of a dataset with external storage. */
static void visit_storage(const walk *w, hid_t dataset, hid_t creation)
{
    char prefix[PATH_MAX] = "", name[PATH_MAX] = "", path[2 * PATH_MAX];
    LEAP_H5_LOCAL access = H5Dget_access_plist(dataset);
    H5Pget_efile_prefix(access, prefix, sizeof prefix);
    for (int i = 0, count = H5Pget_external_count(creation); i < count; i++) {
        H5Pget_external(creation, (unsigned)i, sizeof name - 1, name, NULL, NULL);
        snprintf(path, sizeof path, "%s/%s", prefix, name);
        w->visit(w->context, *prefix && *name != '/' ? path : name);
    }
}

static void visit_object(walk *w, hid_t object, int depth)
{
    char path[PATH_MAX];
    if (H5Fget_name(object, path, sizeof path) < 0)
        return;
    w->visit(w->context, path);
    w->is_circular |= depth > MAX_DEPTH;
    if (H5Iget_type(object) != H5I_DATASET)
        return;
    LEAP_H5_LOCAL creation = H5Dget_create_plist(object);
    visit_storage(w, object, creation);
    if (H5Pget_layout(creation) != H5D_VIRTUAL)
        return;
    size_t count = 0;
    leap_mapping *mappings = leap_mappings_list(object, creation, &count);
    for (size_t i = 0; i < count && !w->is_circular; i++) {
        LEAP_H5_LOCAL source = H5I_INVALID_HID;
        LEAP_H5_LOCAL selection = H5I_INVALID_HID;
        leap_error ignored; /* reading the data will meet it again */
        leap_mapping_open(object, creation, &mappings[i], &source, &selection, &ignored);
        visit_object(w, source, depth + 1);
    }
    leap_mappings_destroy(mappings, count);
}

static herr_t visit_member(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    walk *w = context;
    LEAP_H5_LOCAL object = H5Oopen(group, name, w->access);
    w->is_circular = false;
    visit_object(w, object, 0);
    return 0;
}

static void visit_group(walk *w, const leap_hdf5_location *where)
{
    LEAP_H5_LOCAL file = leap_h5_open(where->file);
    LEAP_H5_LOCAL access = H5Pcreate(H5P_LINK_ACCESS);
    H5Pset_elink_cb(access, visit_link, w);
    w->access = access;
    LEAP_H5_LOCAL group = H5Oopen(file, where->group, access);
    visit_object(w, group, 0);
    H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit_member, w);
}

void leap_hdf5_list_files(const char *path, leap_file_visit *visit, void *context)
{
    leap_hdf5_location where;
    if (!leap_hdf5_locate(path, &where))
        return;
    visit(context, where.file);
    visit_group(&(walk){visit, context, .is_circular = false}, &where);
    leap_h5_end();
}
