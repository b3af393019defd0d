/* Writes data in the HDF5 form, in bounded memory. Local. */
#ifndef LEAP_IO_DATA_WRITE_H
#define LEAP_IO_DATA_WRITE_H

#include "io/data/data.h"

/* Checks the variables that the options keep, against the program if there is one, and writes them
 * to a new file at draft_path, which the caller removes on failure. path is its name in messages.
 * The options are those that data was made with. Each variable is released, and gets a line in
 * listing. */
leap_status leap_data_write(leap_data *data, const leap_data_options *options,
                            const char *draft_path, const char *path, FILE *listing,
                            leap_error *err);

#endif
