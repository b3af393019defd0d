/* Attributes as other programs write them, in any type of number or of text. Private to io/. */
#ifndef LEAP_IO_FORMATS_HDF5_DATASET_ATTRIBUTE_H
#define LEAP_IO_FORMATS_HDF5_DATASET_ATTRIBUTE_H

#include "io/hdf5/h5.h"

enum { LEAP_ATTRIBUTE_NUMBERS = 64 };

typedef struct {
    int count; /* 0 if it is absent, and -1 if it is not a short list of numbers */
    double values[LEAP_ATTRIBUTE_NUMBERS];
    bool is_real, is_single; /* its type is a floating-point one; of 32 bits */
} leap_attribute_numbers;

/* A text that spells a number counts as one. */
leap_attribute_numbers leap_attribute_read_numbers(hid_t object, const char *name);
/* Whether the attribute is a text that begins so, in any letter case. */
bool leap_attribute_begins(hid_t object, const char *name, const char *start);

#endif
