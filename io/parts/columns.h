/* Contiguous datasets of an HDF5 file, whose values each rank moves straight between its memory and
 * their place in the file. Rank 0 alone opens it with HDF5. Local, unless a call says otherwise. */
#ifndef LEAP_IO_PARTS_COLUMNS_H
#define LEAP_IO_PARTS_COLUMNS_H

#include <stdbool.h>
#include <stdint.h>

#include "mpi/comm.h"

typedef struct leap_columns leap_columns;

/* NULL without memory. The path must outlive the result. A file that is to be written must have its
 * full size by the first move. */
leap_columns *leap_columns_create(const char *path, bool is_for_writing);
void leap_columns_destroy(leap_columns *columns);

/* On rank 0. Takes an open dataset, whose first axis counts its rows unless it is_one_row. False if
 * that is not stored as plain numbers of this machine. */
bool leap_columns_add(leap_columns *columns, const char *table, const char *field, int64_t dataset,
                      bool is_one_row);
/* On rank 0. Takes an axis's dataset of int64_t, for the ranks to fill. False if it is too short to
 * be worth that, or there is no room in the list. */
bool leap_columns_add_axis(leap_columns *columns, int64_t dataset);
/* Collective. Gives every rank those of rank 0. */
void leap_columns_share(leap_columns *columns, leap_comm *comm);
/* After that. Writes this rank's share of the axes' coordinates, which count from 0. */
void leap_columns_number_axes(leap_columns *columns, const leap_comm *comm);

typedef struct {
    bool exists;
    int64_t n_rows, length;
} leap_columns_extent;

bool leap_columns_has(const leap_columns *columns, const char *table, const char *field);
/* Chooses the field that the next moves are for, and describes it. All 0 if it is absent. */
leap_columns_extent leap_columns_select(leap_columns *columns, const char *table,
                                        const char *field);
/* Writes or reads count values of the field's type, from `first` in a row. Only one rank may write
 * any value. Small moves that follow each other in a field are joined. A failure is kept, and later
 * moves do nothing. */
void leap_columns_move(leap_columns *columns, int64_t row, int64_t first, int64_t count,
                       void *values);
/* Has the later writes of 8-byte values add to their field's digest, as base/digest.h does. */
void leap_columns_keep_digests(leap_columns *columns);
/* That of what this rank has written to the chosen field. */
uint64_t leap_columns_digest(const leap_columns *columns);
/* After the last write. Waits until the disk has them all. */
void leap_columns_finish(leap_columns *columns);
/* NULL, or the cause of the first failure. */
const char *leap_columns_failure(const leap_columns *columns);

#endif
