/* The parts of a virtual dataset, and their sources as HDF5 would find them. Private to io/. */
#ifndef LEAP_IO_FORMATS_HDF5_DATASET_VIRTUAL_H
#define LEAP_IO_FORMATS_HDF5_DATASET_VIRTUAL_H

#include "io/hdf5/h5.h"

/* What one source gives. A mapping whose names have a pattern is one of these for each block. */
typedef struct {
    size_t index; /* among the dataset's mappings */
    char *file, *name;
    hid_t place; /* a hyperslab of the virtual dataset, unless that is a scalar */
    hsize_t low[LEAP_MAX_RANK], high[LEAP_MAX_RANK]; /* its corners */
} leap_mapping;

/* creation is the dataset's property list. NULL on failure. */
leap_mapping *leap_mappings_list(hid_t dataset, hid_t creation, size_t *count);
void leap_mappings_destroy(leap_mapping *mappings, size_t count);

/* Gives the source and the part of it that is mapped, which the caller closes, after a failure too.
 * The message is what follows the source's name in a sentence. */
leap_status leap_mapping_open(hid_t dataset, hid_t creation, const leap_mapping *mapping,
                              hid_t *source, hid_t *selection, leap_error *err);

/* Refuses a pattern of names whose sources go on after a missing one, where HDF5 ends the dataset.
 * The message is what follows the dataset's name. Any other dataset passes. */
leap_status leap_mappings_check_end(hid_t dataset, leap_error *err);

#endif
