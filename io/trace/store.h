/* Where a variable's draws and their checksums lie in a trace, as docs/formats.md specifies, and
 * their bytes there. HDF5 allocates the chunks, but takes no part in writing or reading them.
 *
 * A chunk holds some chains, some draws of each, and of each draw one *tile*: a run of its elements
 * in row-major order. Local, and private to io/. */
#ifndef LEAP_IO_TRACE_STORE_H
#define LEAP_IO_TRACE_STORE_H

#include "io/hdf5/chunks.h"
#include "io/trace/format.h"
#include "mpi/grid.h"

/* The most values in a chunk: a stripe of a parallel file system, if they are reals. */
enum { LEAP_STORE_CHUNK_VALUES = 131072 };
/* The values of a draw that have one checksum, unless their tile ends before. */
enum { LEAP_STORE_CHECKED_VALUES = 256 };

typedef enum {
    LEAP_COLUMN_REAL,
    LEAP_COLUMN_INT,
    LEAP_COLUMN_BOOL,
    LEAP_COLUMN_CHECKSUM,
} leap_column_type;

/* One dataset. It has no pointers, so it can go to other ranks. */
typedef struct {
    haddr_t header; /* 0 if there is no such dataset */
    leap_h5_index index;
    leap_column_type type;
    bool is_packed;   /* its ints take 4 bytes, but in the chunks that skip the filter */
    leap_shape shape; /* of one draw */
    int64_t chunk_chains, chunk_draws;
    int64_t n_tiles, width; /* a tile at the end of an axis is narrower, and is padded */
} leap_store;

/* The checksums have a tile for each tile of the values. */
typedef struct {
    leap_store values, checksums;
} leap_storage;

/* The chains of a *team*, whose draws of a variable that is not long share chunks, and are written
 * together. It is 1 in a run with few chains. */
int64_t leap_store_count_team(int64_t n_chains);

/* The form that a new variable gets. Its tiles depend on nothing but the shape. */
leap_storage leap_storage_plan(leap_column_type type, const leap_shape *shape, int64_t n_chains,
                               int64_t n_draws);
/* Fills in all but the chunks, from a listed dataset. False if it is not as a run has made it. One
 * of format 1 has no checksums. */
bool leap_storage_identify(hid_t dataset, leap_storage *storage);
/* Then reads the chunks' form, and does so again after chunks have been added. The edit must be
 * paused, or a view. False if they are not as a run has made them. */
bool leap_storage_load(leap_h5_edit *edit, leap_storage *storage);
/* Takes such a result, and returns it. Unless it is true, the edit is given the reason. */
bool leap_storage_require(leap_h5_edit *edit, bool is_own);

/* Its elements. */
leap_share leap_store_tile(const leap_store *store, int64_t tile);
int64_t leap_store_find_tile(const leap_store *store, int64_t element);
size_t leap_store_chunk_bytes(const leap_store *store, bool is_packed);
/* About the bytes that so many draws take. */
double leap_store_measure(const leap_store *store, int64_t n_chains, int64_t n_draws);

/* Gives values the form in which they will be read back. Returns whether an int is missing. */
bool leap_store_round(leap_column_type type, const double *given, int64_t count, double *values);
/* The checksum of those values of a draw, which start at that element. */
uint32_t leap_store_checksum(int64_t chain, int64_t draw, int64_t element, const double *values,
                             int64_t count);

enum { LEAP_STORE_KEPT_CHUNKS = 16 };

/* Access to a trace's bytes. Starts zeroed, but for finder.file and, to write, the next two. */
typedef struct {
    leap_h5_finder finder;
    int output; /* a descriptor */
    /* A file in which the ints that are too large to pack wait for io/trace/widen.h: each is an
     * int64_t at twice the address of its place in the trace. It is made if it is needed. */
    const char *spill_path;
    int spill;
    bool has_spill;
    const char *cause; /* of the last failure */
    uint8_t *scratch;
    /* Chunks of several chains are read whole and kept, unless the caller sets this. */
    bool reads_few_chains;
    struct {
        haddr_t address;
        uint8_t *bytes;
    } kept[LEAP_STORE_KEPT_CHUNKS];
    int next_kept;
} leap_store_file;

/* Frees and forgets all that it has gathered. It can be used again. */
void leap_store_file_clear(leap_store_file *file);

/* Draws of one tile of a chain, in one chunk. */
typedef struct {
    int64_t chain, tile;
    int64_t first, count, step;
} leap_store_rows;

/* Each of these returns false, and sets the file's cause, on failure. */

/* The chunk that holds the rows, whose address is HADDR_UNDEF if there is none. */
bool leap_store_find(leap_store_file *file, const leap_store *store, const leap_store_rows *rows,
                     leap_h5_chunk *chunk);
/* Writes values[count][width], rounded, as consecutive rows, which may go on into the chunk's next
 * chains. Sets *has_spilled if it did. */
bool leap_store_write(leap_store_file *file, const leap_store *store, const leap_store_rows *rows,
                      const double *values, bool *has_spilled);
/* Fills values[count][part.count] with that part of the tile. */
bool leap_store_read(leap_store_file *file, const leap_store *store, const leap_store_rows *rows,
                     leap_share part, double *values);

/* A packed chunk's values start after this many bytes. */
enum { LEAP_STORE_PACKED_HEAD_BYTES = 21 };
/* The i-th of those values. */
int64_t leap_store_unpack(const uint8_t *packed, int64_t i);

#endif
