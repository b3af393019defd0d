/* Creates or changes an HDF5 file as one step. HDF5 rewrites its structures in place, so a process
 * that died among those writes would leave a file that nothing can read. Here they wait in memory
 * until the bytes that they replace are on the disk in an undo log. Local, and private to io/. */
#ifndef LEAP_IO_HDF5_EDIT_H
#define LEAP_IO_HDF5_EDIT_H

#include "io/hdf5/h5.h"
#include "io/hdf5/overlay.h"

typedef struct {
    hid_t file; /* invalid if the edit could not begin, and while it is paused */
    /* For the caller to set. The index of a dataset's chunks has no checksum, so a reader that
     * found it half changed would see wrong values, where any other half of an edit is an error. */
    bool changes_chunks;
    const char *objection; /* NULL, or why the caller gives up though no call has failed */

    const char *path, *log_path;
    int descriptor;
    leap_overlay changes; /* to the bytes below old_size */
    haddr_t old_size, size, allocated_size;
    haddr_t gap, gap_end;    /* what aligning a chunk has left free */
    const void *placeholder; /* NULL, or values that are not to be written */
    int error;               /* the errno of the first failure */
} leap_h5_edit;

/* Each begins an edit, which must stay at its address until it has ended, whatever the result. The
 * path must not exist for the first, and the second needs no log to be left at log_path. */
void leap_h5_edit_create(leap_h5_edit *edit, const char *path, hid_t creation);
void leap_h5_edit_open(leap_h5_edit *edit, const char *path, const char *log_path);

/* Has HDF5 close the file, and open it again. In between, the edit may go on with its bytes. */
bool leap_h5_edit_pause(leap_h5_edit *edit);
bool leap_h5_edit_resume(leap_h5_edit *edit);
bool leap_h5_edit_read(leap_h5_edit *edit, haddr_t address, void *bytes, size_t n_bytes);
bool leap_h5_edit_write(leap_h5_edit *edit, haddr_t address, const void *bytes, size_t n_bytes);

/* These two take room on the disk, and write nothing there. The first allocates the chunks that a
 * dataset lacks from `first` along one axis, of n_bytes each. The second gives bytes that HDF5
 * leaves alone, or HADDR_UNDEF. */
bool leap_h5_edit_allocate(leap_h5_edit *edit, hid_t dataset, int axis, int64_t first,
                           size_t n_bytes);
haddr_t leap_h5_edit_reserve(leap_h5_edit *edit, size_t n_bytes);

/* Closes the file. If ok, and nothing failed, the change is then whole and on the disk. If not, the
 * file is as it was, and the result is why. */
const char *leap_h5_edit_end(leap_h5_edit *edit, bool ok);

/* Undoes the edit of a process that died, if there is a log. False, with errno set, on failure. */
bool leap_h5_edit_recover(const char *path, const char *log_path);

/* A file that is open for reading as it was before any edit that is under way or was cut short.
 * Nothing is written. Starts zeroed. */
typedef struct {
    leap_h5_edit edit;
    char superblock[48];
} leap_h5_view;

/* Returns NULL, or why it failed. Either way, the view must stay at its address until it is closed.
 */
const char *leap_h5_view_open(leap_h5_view *view, const char *path, const char *log_path);
/* Whether an edit that moves the file's end has begun to change it since it was opened. */
bool leap_h5_view_is_outdated(const leap_h5_view *view);
void leap_h5_view_close(leap_h5_view *view);

#endif
