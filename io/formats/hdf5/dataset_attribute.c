#include "io/formats/hdf5/dataset_attribute.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "io/text/text.h"

enum { TEXT_BYTES = 128 };

static hid_t open_attribute(hid_t object, const char *name)
{
    return H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : H5I_INVALID_HID;
}

static hssize_t count_values(hid_t attribute)
{
    LEAP_H5_LOCAL space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space);
}

/* The start of one text, of fixed or variable length. */
static bool read_text(hid_t attribute, char text[TEXT_BYTES])
{
    LEAP_H5_LOCAL stored = H5Aget_type(attribute);
    if (H5Tget_class(stored) != H5T_STRING || count_values(attribute) != 1)
        return false;
    LEAP_H5_LOCAL type = H5Tcopy(stored);
    if (H5Tis_variable_str(stored) <= 0) {
        H5Tset_size(type, TEXT_BYTES);
        H5Tset_strpad(type, H5T_STR_NULLTERM);
        return H5Aread(attribute, type, text) >= 0;
    }
    char *whole = NULL;
    const bool ok = H5Aread(attribute, type, &whole) >= 0 && whole;
    snprintf(text, TEXT_BYTES, "%s", ok ? whole : "");
    H5free_memory(whole);
    return ok;
}

leap_attribute_numbers leap_attribute_read_numbers(hid_t object, const char *name)
{
    leap_attribute_numbers found = {0};
    LEAP_H5_LOCAL attribute = open_attribute(object, name);
    if (attribute < 0)
        return found;
    LEAP_H5_LOCAL type = H5Aget_type(attribute);
    const hssize_t count = count_values(attribute);
    found.is_real = H5Tget_class(type) == H5T_FLOAT;
    found.is_single = found.is_real && H5Tget_size(type) == sizeof(float);
    char text[TEXT_BYTES];
    const bool is_read =
        read_text(attribute, text)
            ? leap_text_number(text, strlen(text), found.values)
            : count == 0 || (count <= LEAP_ATTRIBUTE_NUMBERS &&
                             H5Aread(attribute, H5T_NATIVE_DOUBLE, found.values) >= 0);
    found.count = is_read ? (int)count : -1;
    return found;
}

bool leap_attribute_begins(hid_t object, const char *name, const char *start)
{
    LEAP_H5_LOCAL attribute = open_attribute(object, name);
    char text[TEXT_BYTES];
    return attribute >= 0 && read_text(attribute, text) &&
           strncasecmp(text, start, strlen(start)) == 0;
}
