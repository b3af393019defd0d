#include "io/checkpoint/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/minmax.h"
#include "io/checkpoint/checkpoint.h"
#include "io/file.h"
#include "mpi/grid.h"

enum { HEADING_BYTES = LEAP_CHECKPOINT_HEADING_BYTES, BLOCK_BYTES = 1 << 20 };
#define HEADING_START "leapshard checkpoint "

/* Adds the digests of some of the blocks that follow the heading. */
static bool add_blocks(const char *path, int64_t n_bytes, leap_share blocks, uint64_t *sum)
{
    char *block = malloc(BLOCK_BYTES);
    const int file = block ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool ok = file >= 0;
    for (int64_t i = blocks.first; ok && i < blocks.first + blocks.count; i++) {
        const int64_t offset = HEADING_BYTES + i * BLOCK_BYTES;
        const size_t length = (size_t)leap_min(n_bytes - offset, BLOCK_BYTES);
        ok = leap_file_read(file, block, length, offset);
        *sum += ok ? XXH64(block, length, (uint64_t)i) : 0;
    }
    if (file >= 0)
        close(file);
    free(block);
    return ok;
}

/* Collective. Returns 0, or the errno of this rank's failure. */
static int find_digest(leap_comm *comm, const char *path, uint64_t *digest)
{
    const int rank = leap_comm_rank(comm);
    struct stat about = {0};
    int error = rank == 0 && stat(path, &about) != 0 ? errno : 0;
    int64_t n_bytes = about.st_size;
    leap_comm_broadcast(comm, &n_bytes, sizeof n_bytes, 0);
    const int64_t n_blocks = (n_bytes - HEADING_BYTES + BLOCK_BYTES - 1) / BLOCK_BYTES;
    const leap_share blocks = leap_share_of(n_blocks, leap_comm_size(comm), rank);
    uint64_t own = 0;
    if (blocks.count > 0 && !add_blocks(path, n_bytes, blocks, &own))
        error = errno;
    /* In halves, since a sum of signed numbers may not wrap. */
    int64_t halves[] = {(int64_t)(own >> 32), (int64_t)(own & UINT32_MAX)};
    leap_comm_sum_int64(comm, halves, LEAP_COUNT(halves));
    *digest = ((uint64_t)halves[0] << 32) + (uint64_t)halves[1];
    return error;
}

static void make_heading(int64_t version, uint64_t digest, char heading[HEADING_BYTES])
{
    memset(heading, 0, HEADING_BYTES);
    snprintf(heading, HEADING_BYTES, HEADING_START "%" PRId64 "\nxxh64 %016" PRIx64 "\n", version,
             digest);
}

static bool head_and_rename(const leap_output_claim *claim, uint64_t digest, bool keeps_previous)
{
    if (leap_output_claim_is_lost(claim))
        leap_comm_abort(LEAP_CLAIM_LOST);
    char heading[HEADING_BYTES];
    make_heading(LEAP_CHECKPOINT_VERSION, digest, heading);
    const int file = open(claim->draft_path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool ok = leap_file_write(file, heading, sizeof heading, 0) && fdatasync(file) == 0;
    if (close(file) != 0 || !ok)
        return false;
    unlink(claim->previous_path);
    /* A file system without links keeps no previous one. */
    if (keeps_previous && link(claim->checkpoint_path, claim->previous_path) != 0)
        errno = 0;
    return rename(claim->draft_path, claim->checkpoint_path) == 0 &&
           leap_file_sync_folder(claim->checkpoint_path);
}

leap_status leap_checkpoint_fail(const leap_comm *comm, const leap_output_claim *claim,
                                 const char *cause, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "cannot write %s from rank %d: %s", claim->checkpoint_path,
                     leap_comm_rank(comm), cause);
}

leap_status leap_checkpoint_seal(leap_comm *comm, const leap_output_claim *claim,
                                 bool keeps_previous, leap_error *err)
{
    uint64_t digest = 0;
    const int error = find_digest(comm, claim->draft_path, &digest);
    leap_status st = leap_comm_agree(
        comm, error ? leap_checkpoint_fail(comm, claim, strerror(error), err) : LEAP_OK, err);
    if (st != LEAP_OK)
        return st;
    if (leap_comm_rank(comm) == 0 && !head_and_rename(claim, digest, keeps_previous))
        st = leap_checkpoint_fail(comm, claim, strerror(errno), err);
    return leap_comm_agree(comm, st, err);
}

void leap_checkpoint_remove(const leap_output_claim *claim)
{
    /* Remove them in this order: a previous checkpoint left on its own would look like one to
     * recover. */
    const char *const paths[] = {claim->previous_path, claim->checkpoint_path};
    for (size_t i = 0; i < LEAP_COUNT(paths); i++) {
        if (leap_file_starts_with(paths[i], HEADING_START))
            unlink(paths[i]);
    }
}

/* Returns the version that it gives, or 0. */
static int64_t read_heading(const char *path, char heading[HEADING_BYTES + 1])
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_read = file >= 0 && leap_file_read(file, heading, HEADING_BYTES, 0);
    if (file >= 0)
        close(file);
    const size_t n_start = strlen(HEADING_START);
    return is_read && strncmp(heading, HEADING_START, n_start) == 0
               ? strtol(heading + n_start, NULL, 10)
               : 0;
}

static leap_status refuse_damaged(const leap_output_claim *claim, leap_error *err)
{
    leap_error_set(err, "%s is damaged: rank 0 found that it does not match its checksum",
                   claim->checkpoint_path);
    if (access(claim->previous_path, F_OK) == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s. To go on from the one before it, move %s into its place",
                         err->message, claim->previous_path);
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s. To start again, give --overwrite instead of --resume", err->message);
}

leap_status leap_checkpoint_verify(leap_comm *comm, const leap_output_claim *claim, leap_error *err)
{
    const char *path = claim->checkpoint_path;
    const int rank = leap_comm_rank(comm);
    char expected[HEADING_BYTES], found[HEADING_BYTES + 1] = "";
    int64_t version = rank == 0 ? read_heading(path, found) : 0;
    leap_comm_broadcast(comm, &version, sizeof version, 0);
    if (version > LEAP_CHECKPOINT_VERSION)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s has format version %" PRId64 ", which needs a newer leapshard", path,
                         version);
    uint64_t digest = 0;
    int error = 0;
    if (version != 1)
        error = find_digest(comm, path, &digest);
    else if (rank == 0 && !leap_file_digest(path, HEADING_BYTES, &digest))
        error = errno;
    leap_status st = error ? LEAP_FAIL(err, LEAP_BAD_INPUT, "rank %d cannot read %s: %s", rank,
                                       path, strerror(error))
                           : LEAP_OK;
    st = leap_comm_agree(comm, st, err);
    make_heading(version, digest, expected);
    if (st == LEAP_OK && rank == 0 && memcmp(found, expected, HEADING_BYTES) != 0)
        st = refuse_damaged(claim, err);
    return leap_comm_agree(comm, st, err);
}
