/* The variables of an HDF5 file: one dataset each, in one group. Private to io/. */
#ifndef LEAP_IO_FORMATS_HDF5_HDF5_H
#define LEAP_IO_FORMATS_HDF5_HDF5_H

#include <limits.h>
#include <stdbool.h>

#include "io/hdf5/h5.h"
#include "io/variable/variable.h"

typedef struct {
    char file[PATH_MAX];
    const char *group;
} leap_hdf5_location;

/* The file is the longest part of path, whole or before a colon, that exists. False unless that is
 * an ordinary file. */
bool leap_hdf5_locate(const char *path, leap_hdf5_location *out);

/* Whether path is an HDF5 file, by its content, or is FILE:/GROUP. A pipe is left unread. */
bool leap_hdf5_recognise(const char *path);

/* Adds the names and shapes; values are read on demand. path must outlive the variables. */
leap_status leap_hdf5_read_members(const char *path, const leap_data_options *options,
                                   leap_variables *variables, leap_error *err);

/* Gives each int that the program declares and that nothing has given the length of the file's
 * dimension of that name, if it has one. */
leap_status leap_hdf5_read_dimensions(const char *path, const leap_data_options *options,
                                      leap_variables *variables, leap_error *err);

/* Visits the file, and those that hold its datasets' values or lie on the way to them. */
void leap_hdf5_list_files(const char *path, leap_file_visit *visit, void *context);

/* The labels of the index NAME are the text dataset NAME.labels. False on failure. */
bool leap_hdf5_write_labels(hid_t group, const char *name, const leap_labels *labels);

#endif
