#include "io/formats/hdf5/netcdf.h"

#include <hdf5_hl.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "io/formats/hdf5/dataset_attribute.h"

const char *leap_netcdf_name(const char *dataset_name)
{
    static const char prefix[] = "_nc4_non_coord_";
    return dataset_name + (strncmp(dataset_name, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
}

bool leap_netcdf_is_variable(hid_t dataset)
{
    return H5Aexists(dataset, "_Netcdf4Coordinates") > 0 ||
           H5Aexists(dataset, "_Netcdf4Dimid") > 0 ||
           H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT) > 0;
}

static bool is_scale(hid_t dataset)
{
    return leap_attribute_begins(dataset, "CLASS", "DIMENSION_SCALE");
}

bool leap_netcdf_is_only_dimension(hid_t dataset, const leap_declaration *declared)
{
    if (!is_scale(dataset))
        return false;
    if (leap_attribute_begins(dataset, "NAME",
                              "This is a netCDF dimension but not a netCDF variable"))
        return true;
    /* Some programs give a scalar a dimension of its own, which nothing else has. */
    leap_shape shape;
    return declared && declared->is_int && declared->rank == 0 && leap_h5_shape(dataset, &shape) &&
           (leap_shape_count(&shape) != 1 || H5Aexists(dataset, "REFERENCE_LIST") > 0);
}

static bool is_unlimited(hid_t dataset, int axis)
{
    LEAP_H5_LOCAL space = H5Dget_space(dataset);
    hsize_t most[H5S_MAX_RANK] = {0};
    H5Sget_simple_extent_dims(space, NULL, most);
    return most[axis] == H5S_UNLIMITED;
}

typedef struct {
    hobj_ref_t dataset;
    int axis;
} user;

/* The most that any dataset that has the dimension holds along it. */
static int64_t measure_users(hid_t scale)
{
    if (H5Aexists(scale, "REFERENCE_LIST") <= 0)
        return 0;
    LEAP_H5_LOCAL list = H5Aopen(scale, "REFERENCE_LIST", H5P_DEFAULT);
    LEAP_H5_LOCAL space = H5Aget_space(list);
    LEAP_H5_LOCAL type = H5Tcreate(H5T_COMPOUND, sizeof(user));
    H5Tinsert(type, "dataset", offsetof(user, dataset), H5T_STD_REF_OBJ);
    H5Tinsert(type, "dimension", offsetof(user, axis), H5T_NATIVE_INT);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    user *users = count > 0 ? calloc((size_t)count, sizeof *users) : NULL;
    const bool is_read = users && H5Aread(list, type, users) >= 0;
    int64_t most = 0;
    for (hssize_t i = 0; is_read && i < count; i++) {
        LEAP_H5_LOCAL dataset = H5Rdereference2(scale, H5P_DEFAULT, H5R_OBJECT, &users[i].dataset);
        leap_shape shape;
        const int axis = users[i].axis;
        if (leap_h5_shape(dataset, &shape) && axis >= 0 && axis < shape.rank &&
            shape.dims[axis] > most)
            most = shape.dims[axis];
    }
    free(users);
    return most;
}

/* An unlimited dimension is as long as its longest variable, whatever its own dataset says. */
int64_t leap_netcdf_length(hid_t dataset)
{
    leap_shape shape;
    if (!is_scale(dataset) || !leap_h5_shape(dataset, &shape) || shape.rank == 0)
        return -1;
    const int64_t used = is_unlimited(dataset, 0) ? measure_users(dataset) : 0;
    return used > shape.dims[0] ? used : shape.dims[0];
}

static herr_t keep_scale(hid_t dataset, unsigned axis, hid_t scale, void *kept)
{
    (void)dataset;
    (void)axis;
    H5Iinc_ref(scale);
    *(hid_t *)kept = scale;
    return 1;
}

/* The caller closes the result, which is invalid if the axis has no dimension. */
static hid_t open_dimension(hid_t dataset, int axis)
{
    hid_t scale = H5I_INVALID_HID;
    if (axis == 0 && is_scale(dataset))
        keep_scale(dataset, 0, dataset, &scale);
    else if (H5Aexists(dataset, "DIMENSION_LIST") > 0)
        H5DSiterate_scales(dataset, (unsigned)axis, NULL, keep_scale, &scale);
    return scale;
}

static bool has_dimension(hid_t dataset, int axis, const char *name)
{
    LEAP_H5_LOCAL scale = open_dimension(dataset, axis);
    char path[512] = "";
    const char *slash = H5Iget_name(scale, path, sizeof path) > 0 ? strrchr(path, '/') : NULL;
    return name && slash && strcmp(slash + 1, name) == 0;
}

/* Equal sizes would hide a transposition, so compare the names of the dimensions. */
static bool is_swapped(hid_t dataset, const leap_data_options *options,
                       const leap_variable *variable)
{
    const leap_declaration *declared = leap_data_declaration(options, variable->name);
    const leap_words *turned = &options->reading.transposed;
    for (int i = 0; i < turned->count; i++) {
        if (strcmp(turned->words[i], variable->name) == 0)
            return false;
    }
    return declared && declared->rank == 2 && variable->shape.rank == 2 &&
           has_dimension(dataset, 0, declared->sizes[1].name) &&
           has_dimension(dataset, 1, declared->sizes[0].name) &&
           strcmp(declared->sizes[0].name, declared->sizes[1].name) != 0;
}

leap_status leap_netcdf_check_axes(hid_t dataset, const leap_data_options *options,
                                   leap_variable *variable, leap_error *err)
{
    if (!leap_netcdf_is_variable(dataset))
        return LEAP_OK;
    for (int axis = 0; axis < variable->shape.rank; axis++) {
        LEAP_H5_LOCAL scale =
            is_unlimited(dataset, axis) ? open_dimension(dataset, axis) : H5I_INVALID_HID;
        const int64_t length = scale >= 0 ? leap_netcdf_length(scale) : 0;
        if (length > variable->shape.dims[axis])
            return leap_variable_reject(variable, err,
                                        "%s was written for only %" PRId64 " of the %" PRId64
                                        " steps of its unlimited "
                                        "dimension, and Stan has no missing values; write the "
                                        "rest, or cut the others short",
                                        variable->name, variable->shape.dims[axis], length);
    }
    if (is_swapped(dataset, options, variable))
        return leap_variable_reject(
            variable, err,
            "the dimensions of %s are named as the program's sizes are, but in "
            "the other order; it looks transposed: pass --transpose %s",
            variable->name, variable->name);
    return LEAP_OK;
}
