/* Changes a dataset's extents in the bytes of its object header (HDF5 File Format Specification,
 * IV.A.1.b and IV.A.2.b). The library cannot do that without freeing the chunks past the new end,
 * nor for several datasets at once. Local, and private to io/. The edit must be paused. Each fails
 * on a header that is not of version 2, with the order of creation. */
#ifndef LEAP_IO_HDF5_HEADER_H
#define LEAP_IO_HDF5_HEADER_H

#include "io/hdf5/edit.h"

/* The most bytes that each of the two functions below writes for a dataset of that rank. */
size_t leap_h5_header_alias_bytes(int rank);
size_t leap_h5_header_block_bytes(int rank);

/* Writes at `to` the header of a second dataset, which shares the first one's chunks and has the
 * extents that it has now. */
bool leap_h5_header_alias(leap_h5_edit *edit, haddr_t header, haddr_t to);

/* Moves the dataspace into a continuation block of its own. That goes into detached, for the caller
 * to write at `to`. */
bool leap_h5_header_detach(leap_h5_edit *edit, haddr_t header, haddr_t to, uint8_t *detached);
/* Sets one extent in such a block. */
void leap_h5_header_set_in_block(uint8_t *detached, int axis, int64_t extent);

/* Sets one extent in the header, and takes the dataspace back there if it was detached. */
bool leap_h5_header_set(leap_h5_edit *edit, haddr_t header, int axis, int64_t extent);

#endif
