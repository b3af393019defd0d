/* Reads and changes a dataset's extents and chunks in the bytes of its object header (HDF5 File
 * Format Specification, IV.A.1.b and IV.A.2.b). The library cannot do that without freeing the
 * chunks past the new end, nor for several datasets at once. Local, and private to io/. The edit
 * must be paused. Each fails on a header that is not of version 2, with the order of creation. */
#ifndef LEAP_IO_HDF5_HEADER_H
#define LEAP_IO_HDF5_HEADER_H

#include "io/hdf5/chunks.h"

/* It only reads, so a view will do as well. */
bool leap_h5_header_index(leap_h5_edit *edit, haddr_t header, leap_h5_index *index);
/* Gives the dataset the chunks of another index. */
bool leap_h5_header_set_root(leap_h5_edit *edit, haddr_t header, haddr_t root);

/* The most bytes that the next function gives for a dataset of that rank. */
size_t leap_h5_header_block_bytes(int rank);
/* Moves the dataspace into a continuation block of its own. That goes into detached, for the caller
 * to write at `to`. */
bool leap_h5_header_detach(leap_h5_edit *edit, haddr_t header, haddr_t to, uint8_t *detached);
/* Sets one extent in such a block. */
void leap_h5_header_set_in_block(uint8_t *detached, int axis, int64_t extent);

/* Sets one extent in the header, and takes the dataspace back there if it was detached. */
bool leap_h5_header_set(leap_h5_edit *edit, haddr_t header, int axis, int64_t extent);

#endif
