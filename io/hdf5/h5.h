/* What every use of HDF5 in io/ shares: errors as messages, and handles that are closed. */
#ifndef LEAP_IO_HDF5_H5_H
#define LEAP_IO_HDF5_H5_H

#include <hdf5.h>
#include <stdbool.h>

#include "base/shape.h"
#include "base/status.h"

/* Call before using HDF5. From then on it prints nothing, and this thread keeps the cause of its
 * first failure for leap_h5_cause. */
void leap_h5_begin(void);
/* Call when done with HDF5. Left as leap_h5_begin set it, the library prints complaints at exit
 * about the memory that a damaged file made it leak. */
void leap_h5_end(void);
/* In a few words, why HDF5 first failed since leap_h5_begin. A call on the handle that a failed
 * call returned fails too, so a sequence of calls needs only its results checked. */
const char *leap_h5_cause(void);

/* What a program that calls the library has HDF5 do about errors, which the calls above replace. */
typedef struct {
    bool is_taken;
    H5E_auto2_t report;
    void *context;
} leap_h5_handler;

leap_h5_handler leap_h5_take_handler(void);
/* Accepts a zeroed one. */
void leap_h5_restore_handler(leap_h5_handler handler);

/* Declares a handle of any kind, which is closed at the end of its block. */
#define LEAP_H5_LOCAL __attribute__((cleanup(leap_h5_close))) hid_t
/* Accepts an invalid handle, and leaves one. */
void leap_h5_close(hid_t *handle);

/* Variable-length UTF-8. The caller closes it. */
hid_t leap_h5_text_type(void);

/* False if the dataset cannot be read or has the null dataspace. */
bool leap_h5_shape(hid_t dataset, leap_shape *shape);

/* The address of an object's header, or HADDR_UNDEF; and the dataset that has one. */
haddr_t leap_h5_address(hid_t object);
hid_t leap_h5_open_at(hid_t file, haddr_t header);

/* Move a box of a dataset from or to row-major values of that type. False on failure. */
bool leap_h5_write_box(hid_t dataset, hid_t type, int rank, const hsize_t *start,
                       const hsize_t *extents, const void *values);
bool leap_h5_read_box(hid_t dataset, hid_t type, int rank, const hsize_t *start,
                      const hsize_t *strides, const hsize_t *extents, void *values);

/* A file access list that takes no lock: readers and a run's writers do not shut each other out. */
hid_t leap_h5_unlocked_access(void);
/* Calls leap_h5_begin, and opens a file for reading without a lock. */
hid_t leap_h5_open(const char *path);

#endif
