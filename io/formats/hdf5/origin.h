/* What `convert` knows of a variable beyond its values, as attributes of its dataset: so that
 * converted data are read as their sources would have been. Private to io/. */
#ifndef LEAP_IO_FORMATS_HDF5_ORIGIN_H
#define LEAP_IO_FORMATS_HDF5_ORIGIN_H

#include "io/hdf5/h5.h"
#include "io/variable/variable.h"

/* With a program, all of the file's variables have been put in the order of its labels. */
bool leap_origin_write(hid_t dataset, const leap_variable *variable,
                       const leap_data_options *options);
/* After the variable's labels have been read. */
leap_status leap_origin_read(hid_t dataset, leap_variable *variable, leap_error *err);

#endif
