/* The file that a run continues from: tables of named fields in HDF5, under a checksum
 * (docs/formats.md). In memory, a row is its fields' values in order, each an int64_t or a double.
 */
#ifndef LEAP_IO_TRACE_CHECKPOINT_H
#define LEAP_IO_TRACE_CHECKPOINT_H

#include "io/trace/trace.h"

enum { LEAP_CHECKPOINT_SCALAR = -1 };

typedef struct {
    const char *name;
    bool is_int;
    int64_t length; /* of a vector, which may be 0, or LEAP_CHECKPOINT_SCALAR */
} leap_checkpoint_field;

typedef struct {
    const char *name;
    const leap_checkpoint_field *fields;
    int n_fields;
} leap_checkpoint_table;

/* One rank's rows of a table, which follow those of the ranks before it. */
typedef struct {
    leap_checkpoint_table table;
    int64_t n_rows;
    leap_status (*fill)(void *context, int64_t first, int64_t count, void *rows, leap_error *err);
    void *context;
} leap_checkpoint_part;

typedef struct {
    const leap_output_claim *claim;   /* held by rank 0, whose trace has been published */
    bool keeps_previous;              /* else that is removed too */
    const leap_attribute *attributes; /* read on rank 0 alone */
    int n_attributes;
    const leap_checkpoint_part *parts; /* of the same tables on every rank */
    int n_parts;
} leap_checkpoint_options;

typedef struct leap_checkpoint leap_checkpoint;

size_t leap_checkpoint_row_bytes(const leap_checkpoint_table *table);
/* How many rows make a block that is worth moving at once: at least one. */
int64_t leap_checkpoint_block_rows(const leap_checkpoint_table *table);

/* Collective, and agreed. Replaces the checkpoint, once the new one is whole and on the disk. */
leap_status leap_checkpoint_write(leap_comm *comm, const leap_checkpoint_options *options,
                                  leap_error *err);

/* The calls below are local. */

/* Removes the checkpoints of a trace that has been replaced. */
void leap_checkpoint_remove(const leap_output_claim *claim);

/* Reads the whole file, and refuses it if it is damaged or of a later version. */
leap_status leap_checkpoint_verify(const leap_output_claim *claim, leap_error *err);

/* For a file that has been verified. The path must outlive *out, which is NULL on failure. */
leap_status leap_checkpoint_open(const char *path, leap_checkpoint **out, leap_error *err);
void leap_checkpoint_destroy(leap_checkpoint *checkpoint);

/* An attribute, or 0. */
int64_t leap_checkpoint_integer(const leap_checkpoint *checkpoint, const char *name);
/* Whether this release of leapshard wrote it. */
bool leap_checkpoint_is_of_this_release(const leap_checkpoint *checkpoint);
/* 0 if the table is absent. */
int64_t leap_checkpoint_count_rows(const leap_checkpoint *checkpoint, const char *table);
/* The table may name only some of the stored fields, in any order. */
leap_status leap_checkpoint_read(const leap_checkpoint *checkpoint,
                                 const leap_checkpoint_table *table, int64_t first, int64_t count,
                                 void *rows, leap_error *err);

#endif
