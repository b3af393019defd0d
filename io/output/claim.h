/* A command's exclusive hold on the path of its output, and on the files beside it. Local. */
#ifndef LEAP_IO_OUTPUT_CLAIM_H
#define LEAP_IO_OUTPUT_CLAIM_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/status.h"

typedef struct {
    char path[PATH_MAX];       /* with symbolic links followed */
    char draft_path[PATH_MAX]; /* beside it, where a new file is built */
    char lock_path[PATH_MAX], undo_path[PATH_MAX];
    char checkpoint_path[PATH_MAX], previous_path[PATH_MAX];
    bool is_held;
    struct leap_lock *lock;
    ino_t published;
} leap_output_claim;

/* Why a run ends that has lost its claim. */
#define LEAP_CLAIM_LOST "a run on another node found this one silent, and has taken the file over"

/* Each only fills in the paths. The first fails if one is too long, and the second also refuses
 * what is not a file's name. */
bool leap_output_claim_name(leap_output_claim *claim, const char *given);
leap_status leap_output_claim_check(leap_output_claim *claim, const char *path, leap_error *err);

/* Refuses a path that is live, cannot be written, is not a file's or, unless it may, exists.
 * Mends the trace of a run that died while changing its structure. The claim must stay at its
 * address while it is held. */
leap_status leap_output_claim_acquire(leap_output_claim *claim, const char *path, bool may_exist,
                                      leap_error *err);
/* Whether this process held the claim, and must now change none of its files. */
bool leap_output_claim_is_lost(const leap_output_claim *claim);
/* The bytes that are free on the path's disk, or infinity if the system does not say. */
double leap_output_claim_room(const leap_output_claim *claim);
/* Moves the draft, which must be on the disk, to the path. */
leap_status leap_output_claim_publish(leap_output_claim *claim, leap_error *err);
/* Takes the file at the path as published. */
leap_status leap_output_claim_adopt(leap_output_claim *claim, leap_error *err);
/* Whether the path still names the published file, which must be open. */
bool leap_output_claim_is_in_place(const leap_output_claim *claim);
/* Removes the lock and any draft. Accepts a zeroed claim. */
void leap_output_claim_release(leap_output_claim *claim);

#endif
