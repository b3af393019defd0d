/* Writes and reads the HDF5 attributes of our own files. Local, and private to io/. */
#ifndef LEAP_IO_HDF5_ATTRIBUTE_H
#define LEAP_IO_HDF5_ATTRIBUTE_H

#include "io/attribute.h"
#include "io/hdf5/h5.h"

/* Adds or replaces them. */
bool leap_h5_attributes_write(hid_t object, const leap_attribute *attributes, int count);

/* The value of an attribute that is one integer; 0 if it is absent or anything else. */
int64_t leap_h5_attribute_integer(hid_t object, const char *name);
/* False unless the attribute has exactly count numbers. */
bool leap_h5_attribute_numbers(hid_t object, const char *name, double *values, int64_t count);
/* The value of an attribute that is one text, for the caller to free, or else NULL. */
char *leap_h5_attribute_text(hid_t object, const char *name);

#endif
