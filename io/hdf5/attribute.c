#include "io/hdf5/attribute.h"

#include <string.h>

static bool write_attribute(hid_t object, const leap_attribute *attribute)
{
    hsize_t n_list = (hsize_t)attribute->n_list;
    const void *value = attribute->list ? attribute->list : &attribute->integer;
    const bool is_real = attribute->reals && !attribute->list;
    LEAP_H5_LOCAL type = attribute->text ? leap_h5_text_type()
                                         : H5Tcopy(is_real ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64);
    if (attribute->text)
        value = &attribute->text;
    else if (is_real)
        value = attribute->reals;
    const bool is_list = !attribute->text && (attribute->list || (is_real && n_list > 0));
    LEAP_H5_LOCAL space = H5Screate_simple(is_list, &n_list, NULL);
    if (H5Aexists(object, attribute->name) > 0)
        H5Adelete(object, attribute->name);
    LEAP_H5_LOCAL stored =
        H5Acreate2(object, attribute->name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(stored, type, value) >= 0;
}

bool leap_h5_attributes_write(hid_t object, const leap_attribute *attributes, int count)
{
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = write_attribute(object, &attributes[i]);
    return ok;
}

/* Leaves the values alone unless the attribute is that many of that type. */
static bool read_values(hid_t object, const char *name, hid_t type, void *values, int64_t count)
{
    if (H5Aexists(object, name) <= 0)
        return false;
    LEAP_H5_LOCAL attribute = H5Aopen(object, name, H5P_DEFAULT);
    LEAP_H5_LOCAL space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space) == count && H5Aread(attribute, type, values) >= 0;
}

bool leap_h5_attribute_numbers(hid_t object, const char *name, double *values, int64_t count)
{
    return read_values(object, name, H5T_NATIVE_DOUBLE, values, count);
}

int64_t leap_h5_attribute_integer(hid_t object, const char *name)
{
    int64_t value = 0;
    read_values(object, name, H5T_NATIVE_INT64, &value, 1);
    return value;
}

char *leap_h5_attribute_text(hid_t object, const char *name)
{
    char *stored = NULL;
    LEAP_H5_LOCAL type = leap_h5_text_type();
    read_values(object, name, type, &stored, 1);
    char *text = stored ? strdup(stored) : NULL;
    H5free_memory(stored);
    return text;
}
