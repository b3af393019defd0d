/* Slabs of an HDF5 dataset. When they ascend, each chunk is decompressed once. Private to io/. */
#ifndef LEAP_IO_FORMATS_HDF5_DATASET_H
#define LEAP_IO_FORMATS_HDF5_DATASET_H

#include "io/hdf5/h5.h"
#include "io/variable/variable.h"

/* Makes the dataset of that name in group the source of its values. The variable has its
 * shape already, and keeps the group open. */
leap_status leap_dataset_attach(leap_variable *variable, hid_t group, const char *name,
                                const leap_data_options *options, leap_error *err);

#endif
