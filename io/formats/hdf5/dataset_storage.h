/* Whether a dataset's values were ever stored. HDF5 gives the fill value, and no error, for a chunk
 * that was never written, for what a virtual dataset does not map or cannot find, and for what lies
 * beyond the end of an external file. Only what a slab needs is looked at. Private to io/. */
#ifndef LEAP_IO_FORMATS_HDF5_DATASET_STORAGE_H
#define LEAP_IO_FORMATS_HDF5_DATASET_STORAGE_H

#include "io/formats/hdf5/dataset_coding.h"

typedef struct leap_storage leap_storage;

/* The dataset must stay open as long. NULL when memory is exhausted. */
leap_storage *leap_storage_create(hid_t dataset);
void leap_storage_destroy(leap_storage *storage);
/* Whether it holds so many files open that it and its dataset should be closed. */
bool leap_storage_is_crowded(const leap_storage *storage);

/* Before a slab is read, always along the same axis. Adds what a virtual dataset's sources call
 * missing to coding. */
leap_status leap_storage_check(leap_storage *storage, const leap_variable *variable, leap_slab slab,
                               leap_coding *coding, leap_error *err);
/* For a dataset of no elements, which is never read. A virtual one that grows with its sources is
 * empty when they are missing. The message is what follows its name in a sentence. */
leap_status leap_storage_check_empty(hid_t dataset, leap_coding *coding, leap_error *err);

#endif
