/* The contents of the chunks. */
#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/digest.h"
#include "io/file.h"
#include "io/trace/store.h"

/* What HDF5's scale-offset filter makes of int64s that span 32 bits. Its head has that number, the
 * size of the least value and that value. The differences from it follow, big-endian, with all ones
 * for the fill value. The range starts at the value of an int that the program did not set. */
static const uint8_t packed_head[LEAP_STORE_PACKED_HEAD_BYTES] = {
    32, 0, 0, 0, 8, 0x00, 0x00, 0x00, 0x80, 0xFF, 0xFF, 0xFF, 0xFF};
static const int64_t least_packed = INT32_MIN;

/* One read takes in the bytes between two rows, unless they are more than this. */
enum { SKIPPED_BYTES = 16384 };
enum { MOST_CHUNK_BYTES = LEAP_STORE_CHUNK_VALUES * sizeof(double) };

static size_t count_item_bytes(leap_column_type type, bool is_packed)
{
    return type == LEAP_COLUMN_BOOL ? 1 : type == LEAP_COLUMN_CHECKSUM || is_packed ? 4 : 8;
}

size_t leap_store_chunk_bytes(const leap_store *store, bool is_packed)
{
    return (is_packed ? sizeof packed_head : 0) + (size_t)leap_shape_count(&store->index.extents) *
                                                      count_item_bytes(store->type, is_packed);
}

bool leap_store_round(leap_column_type type, const double *given, int64_t count, double *values)
{
    bool has_missing = false;
    if (type == LEAP_COLUMN_REAL)
        memcpy(values, given, (size_t)count * sizeof *values);
    for (int64_t i = 0; type == LEAP_COLUMN_BOOL && i < count; i++)
        values[i] = given[i] != 0;
    for (int64_t i = 0; type == LEAP_COLUMN_INT && i < count; i++) {
        const bool is_int = fabs(given[i]) < 0x1p63;
        values[i] = is_int ? (double)(int64_t)given[i] : NAN;
        has_missing |= !is_int;
    }
    return has_missing;
}

uint32_t leap_store_checksum(int64_t chain, int64_t draw, int64_t element, const double *values,
                             int64_t count)
{
    assert(values);
    const uint64_t seed = leap_digest_of(element, (int64_t)leap_digest_of(draw, chain));
    return (uint32_t)XXH64(values, (size_t)count * sizeof *values, seed);
}

void leap_store_file_clear(leap_store_file *file)
{
    leap_h5_finder_clear(&file->finder);
    if (file->has_spill)
        close(file->spill);
    file->has_spill = false;
    free(file->scratch);
    file->scratch = NULL;
    for (int i = 0; i < LEAP_STORE_KEPT_CHUNKS; i++)
        free(file->kept[i].bytes);
    memset(file->kept, 0, sizeof file->kept);
}

/* Takes the result of a call that sets errno. */
static bool note(leap_store_file *file, bool ok)
{
    if (!ok)
        file->cause = errno == EUCLEAN ? "the index of its chunks is broken" : strerror(errno);
    return ok;
}

bool leap_store_find(leap_store_file *file, const leap_store *store, const leap_store_rows *rows,
                     leap_h5_chunk *chunk)
{
    int64_t start[LEAP_MAX_RANK] = {rows->chain - rows->chain % store->chunk_chains,
                                    rows->first - rows->first % store->chunk_draws};
    leap_shape_locate(&store->shape, leap_store_tile(store, rows->tile).first,
                      start + LEAP_TRACE_LEADING_AXES);
    return note(file, leap_h5_chunk_find(&file->finder, &store->index, start, chunk));
}

/* Where some rows start. */
typedef struct {
    leap_h5_chunk chunk;
    bool is_packed, is_first; /* the second, if no row comes before them in the chunk */
    size_t item_bytes, offset;
} place;

static bool find_place(leap_store_file *file, const leap_store *store, const leap_store_rows *rows,
                       place *p)
{
    if (!file->scratch)
        file->scratch = malloc(MOST_CHUNK_BYTES);
    if (!note(file, file->scratch != NULL) || !leap_store_find(file, store, rows, &p->chunk))
        return false;
    p->is_packed = store->is_packed && !p->chunk.skips_filter;
    if (p->chunk.address == HADDR_UNDEF ||
        p->chunk.n_bytes != leap_store_chunk_bytes(store, p->is_packed)) {
        file->cause = "a chunk of draws is missing, or another tool has changed it";
        return false;
    }
    const int64_t row =
        rows->chain % store->chunk_chains * store->chunk_draws + rows->first % store->chunk_draws;
    p->is_first = row == 0;
    p->item_bytes = count_item_bytes(store->type, p->is_packed);
    p->offset =
        (p->is_packed ? sizeof packed_head : 0) + (size_t)(row * store->width) * p->item_bytes;
    return true;
}

static bool can_pack(double value)
{
    return value >= INT32_MIN && value < INT32_MAX;
}

/* Returns whether an int was too large, and has been left missing. */
static bool encode(leap_column_type type, bool is_packed, const double *values, size_t count,
                   uint8_t *bytes)
{
    bool is_lossy = false;
    for (size_t i = 0; is_packed && i < count; i++) {
        const uint32_t code = can_pack(values[i])
                                  ? htobe32((uint32_t)((int64_t)values[i] - least_packed))
                                  : UINT32_MAX;
        memcpy(bytes + i * sizeof code, &code, sizeof code);
        is_lossy |= !can_pack(values[i]) && !isnan(values[i]);
    }
    for (size_t i = 0; type == LEAP_COLUMN_INT && !is_packed && i < count; i++) {
        const int64_t value = isnan(values[i]) ? LEAP_TRACE_MISSING_INT : (int64_t)values[i];
        memcpy(bytes + i * sizeof value, &value, sizeof value);
    }
    for (size_t i = 0; type == LEAP_COLUMN_BOOL && i < count; i++)
        bytes[i] = (uint8_t)values[i];
    for (size_t i = 0; type == LEAP_COLUMN_CHECKSUM && i < count; i++)
        memcpy(bytes + i * sizeof(uint32_t), &(uint32_t){(uint32_t)values[i]}, sizeof(uint32_t));
    return is_lossy;
}

static bool spill(leap_store_file *file, const place *p, const double *values, size_t count)
{
    if (!file->has_spill) {
        file->spill = open(file->spill_path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        file->has_spill = file->spill >= 0;
    }
    encode(LEAP_COLUMN_INT, false, values, count, file->scratch);
    return file->has_spill && leap_file_write(file->spill, file->scratch, count * sizeof(int64_t),
                                              (off_t)(2 * (p->chunk.address + p->offset)));
}

bool leap_store_write(leap_store_file *file, const leap_store *store, const leap_store_rows *rows,
                      const double *values, bool *has_spilled)
{
    place p;
    if (!find_place(file, store, rows, &p))
        return false;
    const size_t count = (size_t)(rows->count * store->width);
    const size_t n_head = p.is_packed && p.is_first ? sizeof packed_head : 0;
    memcpy(file->scratch, packed_head, n_head);
    const bool is_lossy = encode(store->type, p.is_packed, values, count, file->scratch + n_head);
    const void *bytes = store->type == LEAP_COLUMN_REAL ? (const void *)values : file->scratch;
    *has_spilled |= is_lossy;
    return note(file, leap_file_write(file->output, bytes, n_head + count * p.item_bytes,
                                      (off_t)(p.chunk.address + p.offset - n_head)) &&
                          (!is_lossy || spill(file, &p, values, count)));
}

int64_t leap_store_unpack(const uint8_t *packed, int64_t i)
{
    uint32_t code = 0;
    memcpy(&code, packed + (size_t)i * sizeof code, sizeof code);
    return code == UINT32_MAX ? LEAP_TRACE_MISSING_INT : least_packed + be32toh(code);
}

static void decode(leap_column_type type, bool is_packed, const uint8_t *bytes, int64_t count,
                   double *values)
{
    if (type == LEAP_COLUMN_REAL)
        memcpy(values, bytes, (size_t)count * sizeof *values);
    for (int64_t i = 0; type == LEAP_COLUMN_INT && i < count; i++) {
        int64_t value = 0;
        if (is_packed)
            value = leap_store_unpack(bytes, i);
        else
            memcpy(&value, bytes + (size_t)i * sizeof value, sizeof value);
        values[i] = value == LEAP_TRACE_MISSING_INT ? NAN : (double)value;
    }
    for (int64_t i = 0; type == LEAP_COLUMN_BOOL && i < count; i++)
        values[i] = bytes[i];
    for (int64_t i = 0; type == LEAP_COLUMN_CHECKSUM && i < count; i++) {
        uint32_t value = 0;
        memcpy(&value, bytes + (size_t)i * sizeof value, sizeof value);
        values[i] = value;
    }
}

/* Bytes of a chunk, until the next call; or NULL. A chunk with little of each of its chains is
 * read whole, since the others are wanted next. */
static const uint8_t *fetch(leap_store_file *file, const leap_store *store,
                            const leap_h5_chunk *chunk, size_t offset, size_t n_bytes)
{
    leap_h5_edit *trace = file->finder.file;
    if (store->chunk_chains == 1 || file->reads_few_chains ||
        chunk->n_bytes >= (size_t)store->chunk_chains * SKIPPED_BYTES)
        return note(file, leap_h5_edit_read(trace, chunk->address + offset, file->scratch, n_bytes))
                   ? file->scratch
                   : NULL;
    for (int i = 0; i < LEAP_STORE_KEPT_CHUNKS; i++) {
        if (file->kept[i].bytes && file->kept[i].address == chunk->address)
            return file->kept[i].bytes + offset;
    }
    const int i = file->next_kept = (file->next_kept + 1) % LEAP_STORE_KEPT_CHUNKS;
    free(file->kept[i].bytes);
    uint8_t *bytes = file->kept[i].bytes = malloc(chunk->n_bytes);
    const bool ok = bytes && leap_h5_edit_read(trace, chunk->address, bytes, chunk->n_bytes);
    file->kept[i].address = ok ? chunk->address : HADDR_UNDEF;
    return note(file, ok) ? bytes + offset : NULL;
}

/* Other tools go by the head. */
static bool check_head(leap_store_file *file, const leap_store *store, const leap_h5_chunk *chunk)
{
    const uint8_t *head = fetch(file, store, chunk, 0, sizeof packed_head);
    if (!head || memcmp(head, packed_head, sizeof packed_head) == 0)
        return head != NULL;
    file->cause = "the head of a chunk of ints has changed";
    return false;
}

bool leap_store_read(leap_store_file *file, const leap_store *store, const leap_store_rows *rows,
                     leap_share part, double *values)
{
    place p;
    if (!find_place(file, store, rows, &p) ||
        (p.is_packed && part.first == 0 && !check_head(file, store, &p.chunk)))
        return false;
    const size_t row_bytes = (size_t)part.count * p.item_bytes;
    const size_t pitch = rows->count > 1 ? (size_t)(rows->step * store->width) * p.item_bytes : 0;
    const int64_t n_at_once = pitch <= row_bytes + SKIPPED_BYTES ? rows->count : 1;
    for (int64_t done = 0; done < rows->count; done += n_at_once) {
        const uint8_t *bytes =
            fetch(file, store, &p.chunk,
                  p.offset + (size_t)done * pitch + (size_t)part.first * p.item_bytes,
                  (size_t)(n_at_once - 1) * pitch + row_bytes);
        if (!bytes)
            return false;
        for (int64_t i = 0; i < n_at_once; i++)
            decode(store->type, p.is_packed, bytes + (size_t)i * pitch, part.count,
                   values + (done + i) * part.count);
    }
    return true;
}
