/* The lock is on a file beside the trace: one on the trace itself would meet the locks of HDF5's
 * readers and of MPI-IO. */
#include "io/output/claim.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/file.h"
#include "io/hdf5/edit.h"
#include "io/lock.h"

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

/* The draft's name is short, however long the user's is. */
bool leap_output_claim_name(leap_output_claim *claim, const char *given)
{
    *claim = (leap_output_claim){0};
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

leap_status leap_output_claim_check(leap_output_claim *claim, const char *path, leap_error *err)
{
    if (!leap_output_claim_name(claim, path))
        return refuse(path, strerror(ENAMETOOLONG), err);
    struct stat about;
    if (!*basename(claim->path) || (lstat(claim->path, &about) == 0 && !S_ISREG(about.st_mode)))
        return refuse(path, "that is not the name of an ordinary file", err);
    return LEAP_OK;
}

static leap_status lock(leap_output_claim *claim, const char *path, leap_error *err)
{
    claim->lock = leap_lock_acquire(claim->lock_path);
    claim->is_held = claim->lock != NULL;
    if (claim->is_held)
        return LEAP_OK;
    if (errno == EWOULDBLOCK)
        return refuse(path, "another run is writing it", err);
    const bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    const leap_status status =
        refuse(path, errno == ENOENT ? "its folder does not exist" : strerror(errno), err);
    return is_full ? LEAP_FAILED : status;
}

leap_status leap_output_claim_acquire(leap_output_claim *claim, const char *path, bool may_exist,
                                      leap_error *err)
{
    leap_status status = leap_output_claim_check(claim, path, err);
    if (status == LEAP_OK)
        status = lock(claim, path, err);
    if (status != LEAP_OK)
        return status;
    unlink(claim->draft_path); /* a killed run's */
    if (!leap_h5_edit_recover(claim->path, claim->undo_path))
        status = refuse(path, strerror(errno), err);
    else if (!may_exist && access(claim->path, F_OK) == 0)
        status = LEAP_FAIL(err, LEAP_BAD_INPUT, "%s already exists; give --overwrite to replace it",
                           path);
    if (status != LEAP_OK)
        leap_output_claim_release(claim);
    return status;
}

bool leap_output_claim_is_lost(const leap_output_claim *claim)
{
    return claim->is_held && leap_lock_is_lost(claim->lock);
}

double leap_output_claim_room(const leap_output_claim *claim)
{
    struct statvfs disk;
    if (statvfs(claim->lock_path, &disk) != 0 || disk.f_blocks == 0)
        return INFINITY;
    return (double)disk.f_bavail * (double)disk.f_frsize;
}

static leap_status take_place(leap_output_claim *claim, bool ok, leap_error *err)
{
    struct stat about;
    if (!ok || stat(claim->path, &about) != 0)
        return LEAP_FAIL(err, LEAP_FAILED, "cannot create %s: %s", claim->path, strerror(errno));
    claim->published = about.st_ino;
    return LEAP_OK;
}

leap_status leap_output_claim_publish(leap_output_claim *claim, leap_error *err)
{
    if (leap_output_claim_is_lost(claim))
        return LEAP_FAIL(err, LEAP_FAILED, "cannot create %s: " LEAP_CLAIM_LOST, claim->path);
    return take_place(
        claim, rename(claim->draft_path, claim->path) == 0 && leap_file_sync_folder(claim->path),
        err);
}

leap_status leap_output_claim_adopt(leap_output_claim *claim, leap_error *err)
{
    return take_place(claim, true, err);
}

bool leap_output_claim_is_in_place(const leap_output_claim *claim)
{
    struct stat about;
    return stat(claim->path, &about) == 0 && about.st_ino == claim->published;
}

void leap_output_claim_release(leap_output_claim *claim)
{
    if (!claim->is_held)
        return;
    if (!leap_output_claim_is_lost(claim))
        unlink(claim->draft_path);
    leap_lock_release(claim->lock);
    claim->is_held = false;
}
