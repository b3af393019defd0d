/* Creates or changes an HDF5 file as one step. HDF5 rewrites its structures in place, so a process
 * that died among those writes would leave a file that nothing can read. Here the bytes that they
 * replace first go to a log, from which the change can be undone. Local, and private to io/. */
#ifndef LEAP_IO_H5_EDIT_H
#define LEAP_IO_H5_EDIT_H

#include <sys/types.h>

#include "io/h5.h"

typedef struct {
    hid_t file; /* invalid if the edit could not begin */

    const char *log_path;
    int descriptor, log;
    ino_t inode;
    haddr_t old_size, size, allocated_size;
    off_t log_size;
    int error; /* the errno of the first failure */
} leap_h5_edit;

/* Each begins an edit, which must stay at its address until it has ended, whatever the result. The
 * path must not exist for the first, and the second needs no log to be left at log_path. */
void leap_h5_edit_create(leap_h5_edit *edit, const char *path, hid_t creation);
void leap_h5_edit_open(leap_h5_edit *edit, const char *path, const char *log_path);

/* Closes the file. If ok, and nothing failed, the change is then whole and on the disk. If not, it
 * is undone, but for large writes of a dataset's values, and the result is why. */
const char *leap_h5_edit_end(leap_h5_edit *edit, bool ok);

/* Undoes the edit of a process that died, if there is a log. False, with errno set, on failure. */
bool leap_h5_edit_recover(const char *path, const char *log_path);

#endif
