/* Changes to an HDF5 file's bytes that are held in memory, and the undo log that makes writing them
 * safe against a crash. Local, and private to io/. Each returns false, with errno set, on failure.
 */
#ifndef LEAP_IO_HDF5_OVERLAY_H
#define LEAP_IO_HDF5_OVERLAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. */
typedef struct {
    struct leap_overlay_block *blocks;
    size_t *order; /* the blocks' indices, by their addresses */
    size_t count, capacity;
} leap_overlay;

void leap_overlay_clear(leap_overlay *overlay);

/* Changes bytes that the file has. */
bool leap_overlay_put(leap_overlay *overlay, int file, uint64_t address, const void *bytes,
                      size_t n_bytes);
/* Makes the changes in bytes that were read from the file at that address. */
void leap_overlay_apply(const leap_overlay *overlay, uint64_t address, void *bytes, size_t n_bytes);
/* Adds the changes that would undo what the log covers. */
bool leap_overlay_read_log(leap_overlay *overlay, int file, int log);

/* Writes the changes below end into the file, which is on the disk afterwards. A crash leaves them
 * all, or none, or a log at log_path that undoes them. A failure leaves none, or that log. If it
 * hides, HDF5 refuses the file for as long as that has only some of them. */
bool leap_overlay_commit(leap_overlay *overlay, int file, uint64_t end, bool hides,
                         const char *log_path);
/* Undoes in the file what the log covers, and then removes the log. */
bool leap_overlay_undo(int file, int log, const char *log_path);

#endif
