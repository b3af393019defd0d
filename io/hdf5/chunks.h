/* Finds a dataset's chunks in the bytes of its index, a B-tree of version 1 (HDF5 File Format
 * Specification, III.A.1). The library tells a chunk's address only by walking the whole index, and
 * only to a process that has it open the file. Local, and private to io/. */
#ifndef LEAP_IO_HDF5_CHUNKS_H
#define LEAP_IO_HDF5_CHUNKS_H

#include "io/hdf5/edit.h"

typedef struct {
    haddr_t root;       /* HADDR_UNDEF while there are no chunks */
    leap_shape extents; /* of a chunk */
} leap_h5_index;

typedef struct {
    haddr_t address; /* HADDR_UNDEF if it has not been allocated */
    size_t n_bytes;
    bool skips_filter;
    haddr_t entry; /* where the index says so */
} leap_h5_chunk;

enum { LEAP_H5_KEPT_NODES = 256 };

/* Starts zeroed, but for the file. It keeps the nodes that it has read, so it must be cleared when
 * the library has added chunks. */
typedef struct {
    leap_h5_edit *file;
    struct leap_h5_node *nodes[LEAP_H5_KEPT_NODES];
} leap_h5_finder;

/* Keeps the file. */
void leap_h5_finder_clear(leap_h5_finder *finder);

/* The chunk whose first element is at start. False, with errno set, if the index cannot be read. */
bool leap_h5_chunk_find(leap_h5_finder *finder, const leap_h5_index *index, const int64_t *start,
                        leap_h5_chunk *chunk);
/* Gives a chunk that was found its new address, size and filter. The edit must be paused. */
bool leap_h5_chunk_update(leap_h5_edit *edit, const leap_h5_index *index,
                          const leap_h5_chunk *chunk);

#endif
