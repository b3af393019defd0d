/* How netCDF-4 keeps its dimensions in HDF5: each is a dataset of its name, a dimension scale,
 * which holds the coordinates if it has any. Private to io/. */
#ifndef LEAP_IO_FORMATS_HDF5_NETCDF_H
#define LEAP_IO_FORMATS_HDF5_NETCDF_H

#include "io/hdf5/h5.h"
#include "io/variable/variable.h"

/* The variable's name, for a dataset that netCDF has renamed to make way for a dimension. */
const char *leap_netcdf_name(const char *dataset_name);
bool leap_netcdf_is_variable(hid_t dataset);
/* Whether the dataset is no variable, or is coordinates where the program wants their number. */
bool leap_netcdf_is_only_dimension(hid_t dataset, const leap_declaration *declared);
/* That of the dimension, or -1 if the dataset is none. */
int64_t leap_netcdf_length(hid_t dataset);
/* Rejects a variable that is shorter than a dimension, or whose axes are the program's swapped. */
leap_status leap_netcdf_check_axes(hid_t dataset, const leap_data_options *options,
                                   leap_variable *variable, leap_error *err);

#endif
