/* Reads draws that have checksums, and holds them to those. Local, and private to io/. */
#ifndef LEAP_IO_TRACE_VERIFIED_H
#define LEAP_IO_TRACE_VERIFIED_H

#include "io/trace/reader.h"
#include "io/trace/store.h"

/* Starts zeroed, but for file.finder.file, which is a view's. */
typedef struct {
    leap_store_file file;
    struct leap_known_storage *known; /* for each entry */
    double *values, *checksums;
} leap_verifier;

/* What to read of one variable. */
typedef struct {
    leap_share draws; /* numbered through one chain after another */
    leap_share elements;
    int64_t n_draws, thin; /* a chain's draws, which are every thin-th of those stored */
    double *values;        /* [draws.count][elements.count] */
    bool is_summary;       /* whose statistics stand for the draws */
} leap_trace_block;

/* Call it too when the view is opened again. */
void leap_verifier_clear(leap_verifier *verifier);

/* *out is NULL if the entry has no checksums, or is a summary that has yet to be stored. */
leap_status leap_verifier_find(leap_verifier *verifier, const leap_trace_contents *contents,
                               const leap_trace_entry *entry, const leap_storage **out,
                               leap_error *err);
/* The path and the variable's name are for the message. */
leap_status leap_verifier_read(leap_verifier *verifier, const leap_storage *storage,
                               const leap_trace_block *block, const char *path, const char *name,
                               leap_error *err);

#endif
