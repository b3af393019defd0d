#include "io/trace/verified.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"

enum { CHECKED = LEAP_STORE_CHECKED_VALUES };

typedef struct leap_known_storage {
    bool is_known, has_checksums;
    leap_storage storage;
} known_storage;

void leap_verifier_clear(leap_verifier *verifier)
{
    leap_store_file_clear(&verifier->file);
    free(verifier->known);
    free(verifier->values);
    verifier->known = NULL;
    verifier->values = NULL;
}

leap_status leap_verifier_find(leap_verifier *verifier, const leap_trace_contents *contents,
                               const leap_trace_entry *entry, const leap_storage **out,
                               leap_error *err)
{
    if (!verifier->known)
        verifier->known = calloc((size_t)contents->n_entries, sizeof *verifier->known);
    if (!verifier->values)
        verifier->values = malloc(2 * sizeof(double[LEAP_STORE_CHUNK_VALUES]));
    if (!verifier->known || !verifier->values)
        return LEAP_OUT_OF_MEMORY(err);
    verifier->checksums = verifier->values + LEAP_STORE_CHUNK_VALUES;
    known_storage *known = &verifier->known[entry - contents->entries];
    if (!known->is_known) {
        leap_h5_edit *view = verifier->file.finder.file;
        leap_h5_begin();
        LEAP_H5_LOCAL dataset = H5Dopen2(view->file, entry->stored_path, H5P_DEFAULT);
        known->has_checksums = leap_storage_identify(dataset, &known->storage) &&
                               known->storage.checksums.header != 0 &&
                               leap_storage_load(view, &known->storage) &&
                               known->storage.values.index.root != HADDR_UNDEF;
        known->is_known = true;
    }
    *out = known->has_checksums ? &known->storage : NULL;
    return LEAP_OK;
}

/* Some rows of a tile, and a part of it that starts and ends where checksums do. */
typedef struct {
    const leap_storage *storage;
    leap_store_rows rows;
    leap_share part;
    int64_t first_element; /* of the part */
    bool is_summary;
} piece;

static int64_t count_checksums(const piece *p)
{
    return (p->part.count + CHECKED - 1) / CHECKED;
}

static int64_t count_in_chunk(const leap_store *store, const leap_store_rows *rows)
{
    return (store->chunk_draws - 1 - rows->first % store->chunk_draws) / rows->step + 1;
}

/* The first of a row's checksums that is wrong, or -1. */
static int64_t find_wrong(const leap_verifier *verifier, const piece *p, int64_t row)
{
    const int64_t n_checksums = count_checksums(p), draw = p->rows.first + row * p->rows.step;
    for (int64_t i = 0, at = 0; i < n_checksums; i++, at += CHECKED) {
        if (leap_store_checksum(p->rows.chain, draw, p->first_element + at,
                                verifier->values + row * p->part.count + at,
                                leap_min(CHECKED, p->part.count - at)) !=
            verifier->checksums[row * n_checksums + i])
            return i;
    }
    return -1;
}

/* Says which draws, from 1, lie from one row to another. */
static void name_draws(const piece *p, int64_t first, int64_t last, char *text, size_t n_bytes)
{
    first = p->rows.first + first * p->rows.step + 1;
    last = p->rows.first + last * p->rows.step + 1;
    if (p->is_summary)
        snprintf(text, n_bytes, "the summary of chain %" PRId64, p->rows.chain + 1);
    else if (first == last)
        snprintf(text, n_bytes, "draw %" PRId64 " of chain %" PRId64, first, p->rows.chain + 1);
    else
        snprintf(text, n_bytes, "draws %" PRId64 " to %" PRId64 " of chain %" PRId64, first, last,
                 p->rows.chain + 1);
}

/* Fills the verifier's values, or gives the error a clause that says what is wrong. */
static bool read_piece(leap_verifier *verifier, const piece *p, const char *name, leap_error *err)
{
    char draws[96];
    const leap_share checksums = {p->part.first / CHECKED, count_checksums(p)};
    if (!leap_store_read(&verifier->file, &p->storage->values, &p->rows, p->part,
                         verifier->values) ||
        !leap_store_read(&verifier->file, &p->storage->checksums, &p->rows, checksums,
                         verifier->checksums)) {
        name_draws(p, 0, p->rows.count - 1, draws, sizeof draws);
        leap_error_set(err, "%s cannot be read in %s: %s", name, draws, verifier->file.cause);
        return false;
    }
    int64_t first = 0, wrong = -1;
    while (first < p->rows.count && (wrong = find_wrong(verifier, p, first)) < 0)
        first++;
    if (wrong < 0)
        return true;
    int64_t last = p->rows.count - 1;
    while (find_wrong(verifier, p, last) < 0)
        last--;
    name_draws(p, first, last, draws, sizeof draws);
    leap_error_set(err, "%s fails its checksum in %s", name, draws);
    const leap_shape *shape = &p->storage->values.shape;
    if (leap_shape_count(shape) > CHECKED)
        leap_error_set(err, "%s, at or after %s%s", err->message, name,
                       leap_shape_element(shape, p->first_element + wrong * CHECKED).text);
    return false;
}

/* Reads the block's elements that lie in one tile. */
static bool read_tile(leap_verifier *verifier, const leap_storage *storage,
                      const leap_trace_block *block, int64_t index, const char *name,
                      leap_error *err)
{
    const leap_share tile = leap_store_tile(&storage->values, index), wanted = block->elements;
    const int64_t first = leap_max(wanted.first - tile.first, 0);
    const int64_t end = leap_min(wanted.first + wanted.count - tile.first, tile.count);
    piece p = {
        storage, {.tile = index, .step = block->thin}, .part.first = first - first % CHECKED};
    p.part.count = leap_min((end + CHECKED - 1) / CHECKED * CHECKED, tile.count) - p.part.first;
    p.is_summary = block->is_summary;
    p.first_element = tile.first + p.part.first;
    for (int64_t done = 0; done < block->draws.count; done += p.rows.count) {
        const int64_t next = block->draws.first + done, draw = next % block->n_draws;
        p.rows.chain = next / block->n_draws;
        p.rows.first = draw * block->thin;
        p.rows.count = leap_min(leap_min(block->n_draws - draw, block->draws.count - done),
                                leap_min(count_in_chunk(&storage->values, &p.rows),
                                         count_in_chunk(&storage->checksums, &p.rows)));
        if (!read_piece(verifier, &p, name, err))
            return false;
        for (int64_t row = 0; row < p.rows.count; row++)
            memcpy(block->values + (done + row) * wanted.count +
                       (tile.first + first - wanted.first),
                   verifier->values + row * p.part.count + (first - p.part.first),
                   (size_t)(end - first) * sizeof(double));
    }
    return true;
}

leap_status leap_verifier_read(leap_verifier *verifier, const leap_storage *storage,
                               const leap_trace_block *block, const char *path, const char *name,
                               leap_error *err)
{
    const leap_share wanted = block->elements;
    const int64_t last = leap_store_find_tile(&storage->values, wanted.first + wanted.count - 1);
    for (int64_t i = leap_store_find_tile(&storage->values, wanted.first); i <= last; i++) {
        if (!read_tile(verifier, storage, block, i, name, err))
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "%s is damaged: %s. If you changed the draws yourself, delete that "
                             "variable's attribute " LEAP_TRACE_CHECKSUMS_NAME,
                             path, err->message);
    }
    return LEAP_OK;
}
