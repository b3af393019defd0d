/* The file that a run continues from: tables of named fields in HDF5, under a checksum
 * (docs/formats.md). Rank 0 alone deals with the structure. Every rank moves its own values
 * straight between its memory and their place in the file. */
#ifndef LEAP_IO_CHECKPOINT_CHECKPOINT_H
#define LEAP_IO_CHECKPOINT_CHECKPOINT_H

#include "io/attribute.h"
#include "io/output/claim.h"
#include "io/parts/columns.h"

enum { LEAP_CHECKPOINT_SCALAR = -1 };

/* Of double, int64_t and float. */
typedef enum { LEAP_STORED_REAL, LEAP_STORED_INT, LEAP_STORED_FLOAT } leap_stored_type;

typedef struct {
    const char *name;
    leap_stored_type type;
    int64_t length; /* in each row, which may be 0, or LEAP_CHECKPOINT_SCALAR */
} leap_checkpoint_field;

typedef struct {
    const char *name;
    int64_t n_rows;
    const leap_checkpoint_field *fields;
    int n_fields;
} leap_checkpoint_table;

/* Only rank 0's attributes and tables are read. */
typedef struct {
    const leap_output_claim *claim; /* held by rank 0, whose trace has been published */
    bool keeps_previous;            /* else that is removed too */
    const leap_attribute *attributes;
    int n_attributes;
    const leap_checkpoint_table *tables;
    int n_tables;
} leap_checkpoint_options;

typedef struct leap_checkpoint leap_checkpoint;

/* The calls that give a checkpoint are collective and agreed, and leave *out NULL on failure. The
 * ranks and the claim must outlive it. */

/* Begins a new file, whose values are all 0. It is to be published. */
leap_status leap_checkpoint_create(leap_comm *comm, const leap_checkpoint_options *options,
                                   leap_checkpoint **out, leap_error *err);
/* Collective, and agreed. Unless st or a move has failed on some rank, replaces the checkpoint once
 * the new one is whole and on the disk. Destroys it in any case. */
leap_status leap_checkpoint_publish(leap_checkpoint *checkpoint, leap_status st, leap_error *err);

/* Collective, and agreed. The ranks share the reading of the whole file, and refuse it if it is
 * damaged or of a later version. */
leap_status leap_checkpoint_verify(leap_comm *comm, const leap_output_claim *claim,
                                   leap_error *err);
/* For reading a file that has been verified. */
leap_status leap_checkpoint_open(leap_comm *comm, const leap_output_claim *claim,
                                 leap_checkpoint **out, leap_error *err);
/* Local. */
void leap_checkpoint_destroy(leap_checkpoint *checkpoint);

/* Collective, for a file that is being read. An attribute, or 0. */
int64_t leap_checkpoint_integer(const leap_checkpoint *checkpoint, const char *name);
/* Likewise. Whether this release of leapshard wrote it. */
bool leap_checkpoint_is_of_this_release(const leap_checkpoint *checkpoint);

/* The calls below are local. */

/* For moving the values, which are written to a new file and read from one that was opened. */
leap_columns *leap_checkpoint_columns(const leap_checkpoint *checkpoint);
/* Of those moves. */
leap_status leap_checkpoint_status(const leap_checkpoint *checkpoint, leap_error *err);

/* Removes the checkpoints of a trace that has been replaced. */
void leap_checkpoint_remove(const leap_output_claim *claim);

#endif
