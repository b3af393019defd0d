/* A checkpoint's heading, which has its version and its checksum. That is in HDF5's user block, so
 * damage is found before HDF5 has parsed anything. Private to io/. */
#ifndef LEAP_IO_CHECKPOINT_SEAL_H
#define LEAP_IO_CHECKPOINT_SEAL_H

#include "io/output/claim.h"
#include "mpi/comm.h"

enum { LEAP_CHECKPOINT_VERSION = 2, LEAP_CHECKPOINT_HEADING_BYTES = 512 };

/* Collective, and agreed, once every rank's writes to the claim's draft are on the disk. Gives that
 * its heading, and puts it in the checkpoint's place. */
leap_status leap_checkpoint_seal(leap_comm *comm, const leap_output_claim *claim,
                                 bool keeps_previous, leap_error *err);

/* Local. Describes a failure of this rank to write. */
leap_status leap_checkpoint_fail(const leap_comm *comm, const leap_output_claim *claim,
                                 const char *cause, leap_error *err);

#endif
