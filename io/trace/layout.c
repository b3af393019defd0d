#include "io/trace/layout.h"

#include <hdf5_hl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/minmax.h"
#include "io/hdf5/attribute.h"

#define STATISTIC_AXIS "statistic"

enum { COORDINATES_IN_CHUNK = 1024 };

enum { COLUMN_OVERHEAD_BYTES = 8000 };

enum { LONGEST_NAME = 200 }; /* netCDF allows 256 bytes, which must hold the suffixes too */

typedef struct {
    char text[LONGEST_NAME + 32];
} dimension_name;

leap_status leap_trace_layout_add(leap_trace_layout *layout, leap_trace_group group,
                                  leap_column_type type, const leap_trace_variable *variable,
                                  leap_error *err)
{
    int max_rank = LEAP_MAX_RANK - LEAP_TRACE_LEADING_AXES;
    if (variable->rank > max_rank || strlen(variable->name) > LONGEST_NAME) {
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "a trace cannot hold %s: the limits are %d dimensions and a name of %d "
                         "characters",
                         variable->name, max_rank, LONGEST_NAME);
    }
    leap_column column = {.group = group,
                          .type = type,
                          .is_parameter = variable->is_parameter,
                          .shape = leap_shape_of(variable->rank, variable->dims),
                          .offset = variable->offset,
                          .is_sharded = variable->is_sharded,
                          .axis = variable->axis,
                          .first = variable->first,
                          .n_own = variable->n_own,
                          .labels = variable->labels};
    /* netCDF takes a dimension of size 0 for an unlimited one. */
    if (leap_shape_count(&column.shape) == 0)
        return LEAP_OK;
    leap_column *columns =
        reallocarray(layout->columns, (size_t)layout->n_columns + 1, sizeof column);
    if (!columns)
        return LEAP_OUT_OF_MEMORY(err);
    layout->columns = columns;
    column.name = strdup(variable->name);
    columns[layout->n_columns++] = column;
    return column.name ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

static dimension_name name_dimension(const leap_column *column, int axis)
{
    dimension_name name;
    snprintf(name.text, sizeof name.text, "%s_dim_%d", column->name, axis);
    return name;
}

/* In any group, since ArviZ often merges them. */
static bool is_dimension(const leap_trace_layout *layout, const char *name)
{
    for (int i = 0; strstr(name, "_dim_") && i < layout->n_columns; i++) {
        for (int axis = 0; axis < layout->columns[i].shape.rank; axis++) {
            if (strcmp(name, name_dimension(&layout->columns[i], axis).text) == 0)
                return true;
        }
    }
    return strcmp(name, "chain") == 0 || strcmp(name, "draw") == 0;
}

leap_status leap_trace_layout_name(leap_trace_layout *layout, const leap_trace_layout *other,
                                   leap_error *err)
{
    for (int i = 0; i < layout->n_columns; i++) {
        leap_column *column = &layout->columns[i];
        const bool clashes = is_dimension(layout, column->name) ||
                             is_dimension(other, column->name) ||
                             (layout->has_summaries && strcmp(column->name, STATISTIC_AXIS) == 0);
        const char *suffix = clashes ? LEAP_TRACE_CLASH_SUFFIX : "";
        char *path = NULL;
        if (asprintf(&path, "/%s/%s%s", leap_trace_group_name(column->group), column->name,
                     suffix) < 0)
            return LEAP_OUT_OF_MEMORY(err);
        column->stored_path = path;
    }
    return LEAP_OK;
}

void leap_trace_layout_clear(leap_trace_layout *layout)
{
    for (int i = 0; i < layout->n_columns; i++) {
        free(layout->columns[i].name);
        free(layout->columns[i].stored_path);
    }
    free(layout->columns);
    *layout = (leap_trace_layout){0};
}

static leap_storage plan_storage(const leap_trace_layout *layout, const leap_column *column)
{
    return leap_storage_plan(column->type, &column->shape, layout->n_chains, layout->n_draws);
}

double leap_trace_layout_bytes(const leap_trace_layout *layout)
{
    const double n_draws = (double)layout->n_draws, coordinate_bytes = sizeof(int64_t);
    double n_bytes = LEAP_TRACE_SUMMARIES * n_draws * coordinate_bytes;
    for (int i = 0; i < layout->n_columns; i++) {
        const leap_column *column = &layout->columns[i];
        const leap_storage storage = plan_storage(layout, column);
        const double n_copies = layout->has_summaries ? 2 : 1;
        n_bytes +=
            n_copies * (COLUMN_OVERHEAD_BYTES +
                        leap_store_measure(&storage.values, layout->n_chains, layout->n_draws) +
                        leap_store_measure(&storage.checksums, layout->n_chains, layout->n_draws));
        for (int axis = 0; axis < column->shape.rank; axis++)
            n_bytes += (double)column->shape.dims[axis] * coordinate_bytes;
    }
    return n_bytes;
}

/* Creation properties of that class. netCDF lists and appends in the order of creation. */
static hid_t ordered(hid_t class)
{
    unsigned order = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
    hid_t creation = H5Pcreate(class);
    H5Pset_attr_creation_order(creation, order);
    if (class != H5P_DATASET_CREATE)
        H5Pset_link_creation_order(creation, order);
    return creation;
}

void leap_trace_layout_begin(leap_h5_edit *edit, const char *path)
{
    leap_h5_begin();
    LEAP_H5_LOCAL creation = ordered(H5P_FILE_CREATE);
    leap_h5_edit_create(edit, path, creation);
}

bool leap_trace_layout_number(hid_t dataset, int64_t first, int64_t end)
{
    bool ok = true;
    int64_t coordinates[16 * COORDINATES_IN_CHUNK];
    for (hsize_t start = (hsize_t)first, count = 0; ok && start < (hsize_t)end; start += count) {
        count = (hsize_t)leap_min(end - (int64_t)start, LEAP_COUNT(coordinates));
        for (hsize_t i = 0; i < count; i++)
            coordinates[i] = (int64_t)(start + i);
        ok = leap_h5_write_box(dataset, H5T_NATIVE_INT64, 1, &start, &count, coordinates);
    }
    return ok;
}

/* Gives it room, but no values. */
static hid_t create_contiguous(hid_t group, const char *name, bool is_int, int rank,
                               const int64_t *sizes)
{
    hsize_t dims[LEAP_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = (hsize_t)sizes[axis];
    LEAP_H5_LOCAL space = H5Screate_simple(rank, dims, NULL);
    LEAP_H5_LOCAL creation = ordered(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    return H5Dcreate2(group, name, is_int ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE, space,
                      H5P_DEFAULT, creation, H5P_DEFAULT);
}

/* A netCDF dimension, whose coordinates count from 0. */
static bool create_dimension(hid_t group, const char *name, int64_t size, leap_columns *axes)
{
    LEAP_H5_LOCAL dataset = create_contiguous(group, name, true, 1, &size);
    return H5DSset_scale(dataset, name) >= 0 &&
           (leap_columns_add_axis(axes, dataset) || leap_trace_layout_number(dataset, 0, size));
}

static bool create_draw_dimension(hid_t group)
{
    LEAP_H5_LOCAL space = H5Screate_simple(1, &(hsize_t){0}, &(hsize_t){H5S_UNLIMITED});
    LEAP_H5_LOCAL creation = ordered(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, &(hsize_t){COORDINATES_IN_CHUNK});
    LEAP_H5_LOCAL dataset =
        H5Dcreate2(group, "draw", H5T_NATIVE_INT64, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    return H5DSset_scale(dataset, "draw") >= 0;
}

static bool create_labelled_dimension(hid_t group, const char *name, int64_t size,
                                      const char *const *labels)
{
    LEAP_H5_LOCAL space = H5Screate_simple(1, &(hsize_t){(hsize_t)size}, NULL);
    LEAP_H5_LOCAL creation = ordered(H5P_DATASET_CREATE);
    LEAP_H5_LOCAL type = leap_h5_text_type();
    LEAP_H5_LOCAL dataset =
        H5Dcreate2(group, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    return H5DSset_scale(dataset, name) >= 0 &&
           H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, labels) >= 0;
}

static bool attach_dimension(hid_t group, hid_t dataset, int axis, const char *name)
{
    LEAP_H5_LOCAL dimension = H5Dopen2(group, name, H5P_DEFAULT);
    return H5DSattach_scale(dataset, dimension, (unsigned)axis) >= 0;
}

/* No group lists it yet. Its chunks are allocated without being filled (io/trace/axis.h). */
static hid_t create_store(hid_t group, const leap_trace_layout *layout, const leap_store *store)
{
    static const double missing_real = NAN;
    static const int64_t missing_int = LEAP_TRACE_MISSING_INT, zero = 0;
    static const void *const fills[] = {&missing_real, &missing_int, &zero, &zero};
    const hid_t types[] = {H5T_NATIVE_DOUBLE, H5T_NATIVE_INT64, H5T_NATIVE_INT8, H5T_NATIVE_UINT32};

    hsize_t dims[LEAP_MAX_RANK] = {(hsize_t)layout->n_chains, 0}, chunk[LEAP_MAX_RANK];
    hsize_t limits[LEAP_MAX_RANK] = {dims[0], H5S_UNLIMITED};
    if (layout->has_summaries)
        dims[1] = limits[1] = (hsize_t)layout->n_draws;
    const int rank = store->index.extents.rank;
    for (int axis = 0; axis < rank; axis++)
        chunk[axis] = (hsize_t)store->index.extents.dims[axis];
    for (int axis = LEAP_TRACE_LEADING_AXES; axis < rank; axis++)
        dims[axis] = limits[axis] = (hsize_t)store->shape.dims[axis - LEAP_TRACE_LEADING_AXES];
    LEAP_H5_LOCAL space = H5Screate_simple(rank, dims, limits);
    LEAP_H5_LOCAL creation = ordered(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, rank, chunk);
    H5Pset_fill_value(creation, types[store->type], fills[store->type]);
    if (store->is_packed)
        H5Pset_scaleoffset(creation, H5Z_SO_INT, H5Z_SO_INT_MINBITS_DEFAULT);
    return H5Dcreate_anon(group, types[store->type], space, creation, H5P_DEFAULT);
}

/* Keeps those of the two that no group lists, and gives both addresses to the owner. */
static bool attach_pair(hid_t owner, const char *name, hid_t values, hid_t checksums)
{
    const int64_t headers[] = {(int64_t)leap_h5_address(values),
                               (int64_t)leap_h5_address(checksums)};
    const leap_attribute link = {name, .list = headers, .n_list = LEAP_COUNT(headers)};
    return (values == owner || H5Oincr_refcount(values) >= 0) && H5Oincr_refcount(checksums) >= 0 &&
           leap_h5_attributes_write(owner, &link, 1);
}

/* No group lists the checksums, so a tool that saves the draws again, perhaps changed, leaves them
 * behind. It copies the attribute, whose first address then is not the dataset's. */
static hid_t create_draws(hid_t group, const leap_trace_layout *layout, const leap_column *column)
{
    const leap_storage storage = plan_storage(layout, column);
    hid_t dataset = create_store(group, layout, &storage.values);
    LEAP_H5_LOCAL checksums = create_store(group, layout, &storage.checksums);
    bool ok = H5Olink(dataset, group, column->stored_path, H5P_DEFAULT, H5P_DEFAULT) >= 0 &&
              attach_pair(dataset, LEAP_TRACE_CHECKSUMS_NAME, dataset, checksums);
    if (ok && layout->has_summaries) {
        LEAP_H5_LOCAL spare = create_store(group, layout, &storage.values);
        LEAP_H5_LOCAL spare_checksums = create_store(group, layout, &storage.checksums);
        ok = attach_pair(dataset, LEAP_TRACE_SPARE_NAME, spare, spare_checksums);
    }
    if (!ok)
        leap_h5_close(&dataset);
    return dataset;
}

static bool create_column(hid_t group, const leap_trace_layout *layout, const leap_column *column,
                          leap_columns *axes)
{
    static const leap_attribute bool_mark = {.name = "dtype", .text = "bool"};
    static const leap_attribute parameter_mark = {LEAP_TRACE_PARAMETER_NAME, .integer = 1};
    LEAP_H5_LOCAL dataset = create_draws(group, layout, column);
    bool ok = attach_dimension(group, dataset, 0, "chain") &&
              attach_dimension(group, dataset, 1, layout->has_summaries ? STATISTIC_AXIS : "draw");
    for (int axis = 0; ok && axis < column->shape.rank; axis++) {
        dimension_name name = name_dimension(column, axis);
        const int64_t size = column->shape.dims[axis];
        const char *const *labels = column->labels ? column->labels[axis] : NULL;
        ok = (labels ? create_labelled_dimension(group, name.text, size, labels)
                     : create_dimension(group, name.text, size, axes)) &&
             attach_dimension(group, dataset, LEAP_TRACE_LEADING_AXES + axis, name.text);
    }
    return ok &&
           (column->type != LEAP_COLUMN_BOOL || leap_h5_attributes_write(dataset, &bool_mark, 1)) &&
           (!column->is_parameter || leap_h5_attributes_write(dataset, &parameter_mark, 1));
}

bool leap_trace_layout_has_group(const leap_trace_layout *layout, leap_trace_group which)
{
    for (int i = 0; i < layout->n_columns; i++) {
        if (layout->columns[i].group == which)
            return true;
    }
    return which == LEAP_TRACE_POSTERIOR && !layout->has_summaries;
}

static bool create_group(hid_t file, const leap_trace_layout *layout, leap_trace_group which,
                         leap_columns *axes)
{
    static const char *const statistics[LEAP_N_STATISTICS] = {"draws", "mean", "sd", "mcse",
                                                              "drift"};
    LEAP_H5_LOCAL creation = ordered(H5P_GROUP_CREATE);
    LEAP_H5_LOCAL group =
        H5Gcreate2(file, leap_trace_group_name(which), H5P_DEFAULT, creation, H5P_DEFAULT);
    bool ok = create_dimension(group, "chain", layout->n_chains, axes) &&
              (layout->has_summaries
                   ? create_labelled_dimension(group, STATISTIC_AXIS, LEAP_N_STATISTICS, statistics)
                   : create_draw_dimension(group));
    for (int i = 0; ok && i < layout->n_columns; i++)
        ok = layout->columns[i].group != which ||
             create_column(group, layout, &layout->columns[i], axes);
    return ok;
}

static bool add_array(hid_t group, const leap_trace_array *array, leap_columns *axes)
{
    LEAP_H5_LOCAL dataset =
        create_contiguous(group, array->name, array->is_int, array->rank, array->dims);
    bool ok = dataset >= 0;
    for (int axis = 0; ok && axis < array->rank; axis++) {
        const char *name = array->axes[axis];
        ok = (H5Lexists(group, name, H5P_DEFAULT) > 0 ||
              create_dimension(group, name, array->dims[axis], axes)) &&
             attach_dimension(group, dataset, axis, name);
    }
    return ok;
}

bool leap_trace_layout_add_group(hid_t file, const char *name, const leap_trace_array *arrays,
                                 int n_arrays, leap_columns *axes)
{
    LEAP_H5_LOCAL creation = ordered(H5P_GROUP_CREATE);
    LEAP_H5_LOCAL group = H5Gcreate2(file, name, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool ok = true;
    for (int i = 0; ok && i < n_arrays; i++)
        ok = add_array(group, &arrays[i], axes);
    return ok;
}

static bool set_count(hid_t count, int64_t n_draws)
{
    return H5Dwrite(count, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, &n_draws) >= 0;
}

/* A dataset, unlike an attribute, can be rewritten by one rank without touching any structure. */
static bool create_committed_count(hid_t file)
{
    LEAP_H5_LOCAL space = H5Screate(H5S_SCALAR);
    LEAP_H5_LOCAL creation = ordered(H5P_DATASET_CREATE);
    LEAP_H5_LOCAL dataset = H5Dcreate2(file, LEAP_TRACE_COMMITTED_NAME, H5T_NATIVE_INT64, space,
                                       H5P_DEFAULT, creation, H5P_DEFAULT);
    return set_count(dataset, 0);
}

static bool write_own_attributes(hid_t file)
{
    char now[32];
    struct tm parts;
    strftime(now, sizeof now, "%Y-%m-%dT%H:%M:%S+00:00", gmtime_r(&(time_t){time(NULL)}, &parts));
    const leap_attribute own[] = {
        {.name = LEAP_TRACE_VERSION_NAME, .integer = LEAP_TRACE_VERSION},
        {.name = "created_at", .text = now},
        {.name = "inference_library", .text = "leapshard"},
        {.name = "inference_library_version", .text = LEAP_VERSION},
    };
    return leap_h5_attributes_write(file, own, LEAP_COUNT(own));
}

bool leap_trace_layout_create(const leap_trace_layout *layout, const leap_trace_layout *summaries,
                              hid_t file, const leap_trace_options *options, leap_columns *axes)
{
    bool ok = write_own_attributes(file) &&
              leap_h5_attributes_write(file, options->attributes, options->n_attributes) &&
              create_committed_count(file);
    for (leap_trace_group which = 0; ok && which < LEAP_TRACE_N_GROUPS; which++)
        ok = !leap_trace_layout_has_group(layout, which) || create_group(file, layout, which, axes);
    return ok &&
           (summaries->n_columns == 0 || create_group(file, summaries, LEAP_TRACE_SUMMARIES, axes));
}

/* netCDF's readers take _FillValue for missing, and so turn the ints into reals. One that reads the
 * headers of an open trace during a commit pads the shorter datasets with that value, so there
 * every int has it. A closed trace keeps it only beside missing_value, which says that a draw has
 * it. */
static bool mark_int(hid_t file, const leap_column *column, bool is_open, bool has_missing)
{
    static const leap_attribute fill = {"_FillValue", .integer = LEAP_TRACE_MISSING_INT};
    static const leap_attribute missing = {"missing_value", .integer = LEAP_TRACE_MISSING_INT};
    LEAP_H5_LOCAL dataset = H5Dopen2(file, column->stored_path, H5P_DEFAULT);
    const bool is_marked = H5Aexists(dataset, missing.name) > 0;
    if (has_missing && !is_marked && !leap_h5_attributes_write(dataset, &missing, 1))
        return false;
    const bool needs_fill = is_open || is_marked || has_missing;
    if (H5Aexists(dataset, fill.name) > 0)
        return needs_fill || H5Adelete(dataset, fill.name) >= 0;
    return !needs_fill || leap_h5_attributes_write(dataset, &fill, 1);
}

bool leap_trace_layout_mark(const leap_trace_layout *layout, hid_t file, bool is_open,
                            const int64_t *has_missing, int64_t n_committed)
{
    const leap_attribute state = {LEAP_TRACE_OPEN_NAME, .integer = is_open};
    bool ok = leap_h5_attributes_write(file, &state, 1);
    for (int i = 0; ok && i < layout->n_columns; i++) {
        if (layout->columns[i].type == LEAP_COLUMN_INT)
            ok = mark_int(file, &layout->columns[i], is_open, has_missing[i]);
    }
    LEAP_H5_LOCAL count = H5Dopen2(file, LEAP_TRACE_COMMITTED_NAME, H5P_DEFAULT);
    return ok && set_count(count, n_committed);
}
