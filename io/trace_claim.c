/* The lock is on a file beside the trace: one on the trace itself would meet the locks of HDF5's
 * readers and of MPI-IO. The system drops it when its process ends, however that happens. */
#include "io/trace_claim.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/h5_edit.h"

static leap_status refuse(const char *path, const char *cause, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot write %s from rank 0: %s", path, cause);
}

static bool name_beside(const char *path, const char *prefix, const char *name, const char *suffix,
                        char result[PATH_MAX])
{
    const int n_folder = (int)(basename(path) - path);
    const int length =
        snprintf(result, PATH_MAX, "%.*s%s%s%s", n_folder, path, prefix, name, suffix);
    return length < PATH_MAX && length - n_folder <= NAME_MAX;
}

/* The draft's name has none of the user's characters, since MPI-IO sees it. False if the path is
 * too long. */
static bool name_files(leap_trace_claim *claim, const char *given)
{
    if (!realpath(given, claim->path))
        snprintf(claim->path, PATH_MAX, "%s", given);
    const char *path = claim->path, *name = basename(path);
    char hash[32];
    snprintf(hash, sizeof hash, "%016" PRIx64, (uint64_t)XXH64(name, strlen(name), 0));
    return name_beside(path, ".leapshard-", hash, "", claim->draft_path) &&
           name_beside(path, ".", name, ".lock", claim->lock_path) &&
           name_beside(path, ".", name, ".undo", claim->undo_path) &&
           name_beside(path, "", name, ".checkpoint", claim->checkpoint_path) &&
           name_beside(path, "", name, ".checkpoint.previous", claim->previous_path);
}

static bool is_file_at(int file, const char *path)
{
    struct stat opened, named;
    return fstat(file, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

static leap_status lock(leap_trace_claim *claim, const char *path, leap_error *err)
{
    int file = open(claim->lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (file < 0)
        return refuse(path, errno == ENOENT ? "its folder does not exist" : strerror(errno), err);
    /* Any other error means a file system without locks, such as Lustre mounted without flock. */
    bool is_live = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    /* A lock on a file that its last holder has just removed would exclude nobody. */
    if (is_live || !is_file_at(file, claim->lock_path)) {
        close(file);
        return refuse(path, "another run is writing it", err);
    }
    claim->lock_file = file;
    claim->is_held = true;
    return LEAP_OK;
}

leap_status leap_trace_claim_acquire(leap_trace_claim *claim, const char *path, bool may_exist,
                                     leap_error *err)
{
    claim->is_held = false;
    if (!name_files(claim, path))
        return refuse(path, strerror(ENAMETOOLONG), err);
    struct stat about;
    if (!*basename(claim->path) || (lstat(claim->path, &about) == 0 && !S_ISREG(about.st_mode)))
        return refuse(path, "that is not the name of an ordinary file", err);

    leap_status status = lock(claim, path, err);
    if (status != LEAP_OK)
        return status;
    unlink(claim->draft_path); /* a killed run's */
    if (!leap_h5_edit_recover(claim->path, claim->undo_path))
        status = refuse(path, strerror(errno), err);
    else if (!may_exist && access(claim->path, F_OK) == 0)
        status = LEAP_FAIL(err, LEAP_BAD_INPUT, "%s already exists; give --overwrite to replace it",
                           path);
    if (status != LEAP_OK)
        leap_trace_claim_release(claim);
    return status;
}

void leap_trace_claim_mend(const char *path)
{
    leap_trace_claim claim;
    leap_error ignored;
    if (name_files(&claim, path) && access(claim.undo_path, F_OK) == 0 &&
        leap_trace_claim_acquire(&claim, path, true, &ignored) == LEAP_OK)
        leap_trace_claim_release(&claim);
}

bool leap_trace_claim_is_taken(const char *path)
{
    leap_trace_claim claim;
    const int file = name_files(&claim, path) ? open(claim.lock_path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    const bool is_taken = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(file);
    return is_taken;
}

double leap_trace_claim_room(const leap_trace_claim *claim)
{
    struct statvfs disk;
    if (fstatvfs(claim->lock_file, &disk) != 0 || disk.f_blocks == 0)
        return INFINITY;
    return (double)disk.f_bavail * (double)disk.f_frsize;
}

static leap_status take_place(leap_trace_claim *claim, bool ok, leap_error *err)
{
    struct stat about;
    if (!ok || stat(claim->path, &about) != 0)
        return LEAP_FAIL(err, LEAP_FAILED, "cannot create %s: %s", claim->path, strerror(errno));
    claim->published = about.st_ino;
    return LEAP_OK;
}

leap_status leap_trace_claim_publish(leap_trace_claim *claim, leap_error *err)
{
    return take_place(claim, rename(claim->draft_path, claim->path) == 0, err);
}

leap_status leap_trace_claim_adopt(leap_trace_claim *claim, leap_error *err)
{
    return take_place(claim, unlink(claim->draft_path) == 0, err);
}

bool leap_trace_claim_is_in_place(const leap_trace_claim *claim)
{
    struct stat about;
    return stat(claim->path, &about) == 0 && about.st_ino == claim->published;
}

void leap_trace_claim_release(leap_trace_claim *claim)
{
    if (!claim->is_held)
        return;
    unlink(claim->draft_path);
    unlink(claim->lock_path);
    close(claim->lock_file);
    claim->is_held = false;
}
