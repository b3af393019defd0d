#include "io/hdf5/header.h"

#include <stdlib.h>
#include <string.h>

#include "io/hdf5/bytes.h"

enum { DATASPACE = 1, LAYOUT = 8, CONTINUATION = 16 };
enum { SIGNATURE_BYTES = 4, CHECKSUM_BYTES = 4, ADDRESS_BYTES = 8 };
/* A message starts with its type, its size, its flags and its place in the order of creation. */
enum { ORDERED_PREFIX_BYTES = 6, IS_SHARED = 2 };
/* The flags of a header. */
enum { SIZE_OF_SIZE = 3, HAS_ORDER = 4, HAS_LIMITS = 16, HAS_TIMES = 32 };
/* A layout of version 3 says that it has chunks, and gives their rank plus one, the address of
 * their index, and their extents. */
enum { RANK_AT = 2, ROOT_AT = 3, EXTENTS_AT = 11, EXTENT_BYTES = 4 };
/* Far more than a dataset of a trace has. */
enum { MAX_BLOCKS = 64, MAX_BLOCK_BYTES = 1 << 20 };

/* It ends with a checksum. */
typedef struct {
    haddr_t address;
    size_t n_bytes;
    uint8_t *bytes;
} block;

typedef struct {
    block *in;      /* NULL if the header has no such message */
    uint8_t *bytes; /* from its prefix on */
} message;

typedef struct {
    int n_blocks;
    block blocks[MAX_BLOCKS];
    message leads[MAX_BLOCKS]; /* the continuation that leads to each block but the first */
    message by_type[LAYOUT + 1];
} object_header;

static uint32_t rotate(uint32_t x, int n_bits)
{
    return x << n_bits | x >> (32 - n_bits);
}

/* Bob Jenkins's lookup3, with seed 0. Its rounds go round the three words in turn. */
static uint32_t checksum(const uint8_t *bytes, size_t n_bytes)
{
    static const int mixing[] = {4, 6, 8, 16, 19, 4}, ending[] = {14, 11, 25, 16, 4, 14, 24};
    const uint32_t start = 0xdeadbeef + (uint32_t)n_bytes;
    uint32_t word[3] = {start, start, start};
    for (size_t i = 0; i < n_bytes; i++) {
        for (size_t r = 0; i > 0 && i % sizeof word == 0 && r < LEAP_COUNT(mixing); r++) {
            uint32_t *last = &word[(r + 2) % 3];
            word[r % 3] = (word[r % 3] - *last) ^ rotate(*last, mixing[r]);
            *last += word[(r + 1) % 3];
        }
        word[i / 4 % 3] += (uint32_t)bytes[i] << i % 4 * 8;
    }
    for (size_t r = 0; r < LEAP_COUNT(ending); r++) {
        const uint32_t other = word[(r + 1) % 3];
        word[(r + 2) % 3] = (word[(r + 2) % 3] ^ other) - rotate(other, ending[r]);
    }
    return word[2];
}

static void seal(uint8_t *bytes, size_t n_bytes)
{
    n_bytes -= CHECKSUM_BYTES;
    leap_h5_encode(bytes + n_bytes, CHECKSUM_BYTES, checksum(bytes, n_bytes));
}

static bool store(leap_h5_edit *edit, const block *b)
{
    seal(b->bytes, b->n_bytes);
    return leap_h5_edit_write(edit, b->address, b->bytes, b->n_bytes);
}

static uint8_t *body_of(uint8_t *prefix)
{
    return prefix + ORDERED_PREFIX_BYTES;
}

static size_t count_body(const uint8_t *prefix)
{
    return leap_h5_decode(prefix + 1, 2);
}

static size_t count_detached(const uint8_t *prefix)
{
    return SIGNATURE_BYTES + ORDERED_PREFIX_BYTES + count_body(prefix) + CHECKSUM_BYTES;
}

static void clear(object_header *h)
{
    for (int i = 0; i < h->n_blocks; i++)
        free(h->blocks[i].bytes);
}

static bool add_block(object_header *h, haddr_t address, size_t n_bytes, message lead)
{
    if (h->n_blocks == MAX_BLOCKS || n_bytes > MAX_BLOCK_BYTES ||
        n_bytes < SIGNATURE_BYTES + CHECKSUM_BYTES)
        return false;
    h->leads[h->n_blocks] = lead;
    h->blocks[h->n_blocks] = (block){address, n_bytes, malloc(n_bytes)};
    return h->blocks[h->n_blocks++].bytes != NULL;
}

static bool list_messages(object_header *h, block *b, size_t first)
{
    const size_t end = b->n_bytes - CHECKSUM_BYTES;
    bool ok = true;
    for (size_t at = first; ok && at + ORDERED_PREFIX_BYTES <= end;) {
        const message m = {b, b->bytes + at};
        const uint8_t type = m.bytes[0], *body = body_of(m.bytes);
        at += ORDERED_PREFIX_BYTES + count_body(m.bytes);
        ok = at <= end;
        if (ok && type == CONTINUATION)
            ok = add_block(h, leap_h5_decode(body, ADDRESS_BYTES),
                           leap_h5_decode(body + ADDRESS_BYTES, ADDRESS_BYTES), m);
        else if (type <= LAYOUT && !(m.bytes[3] & IS_SHARED))
            h->by_type[type] = m;
    }
    return ok;
}

/* The caller clears the header, after a failure too. */
static bool load(object_header *h, leap_h5_edit *edit, haddr_t address)
{
    *h = (object_header){0};
    uint8_t start[40];
    if (!leap_h5_edit_read(edit, address, start, sizeof start) || memcmp(start, "OHDR\2", 5) != 0)
        return false;
    const uint8_t flags = start[5];
    const size_t size_at = 6 + (flags & HAS_TIMES ? 16 : 0) + (flags & HAS_LIMITS ? 4 : 0);
    const size_t first = size_at + ((size_t)1 << (flags & SIZE_OF_SIZE));
    const size_t n_bytes =
        first + leap_h5_decode(start + size_at, first - size_at) + CHECKSUM_BYTES;
    bool ok = flags & HAS_ORDER && add_block(h, address, n_bytes, (message){0});
    for (int i = 0; ok && i < h->n_blocks; i++) {
        block *b = &h->blocks[i];
        ok = leap_h5_edit_read(edit, b->address, b->bytes, b->n_bytes) &&
             list_messages(h, b, i == 0 ? first : SIGNATURE_BYTES);
    }
    return ok && h->by_type[DATASPACE].in;
}

/* Its extents and their limits follow a few bytes that depend on its version. */
static void set_extent(uint8_t *dataspace, int axis, int64_t extent)
{
    const size_t first = dataspace[0] == 1 ? 8 : 4;
    leap_h5_encode(dataspace + first + (size_t)axis * sizeof extent, sizeof extent,
                   (uint64_t)extent);
}

size_t leap_h5_header_block_bytes(int rank)
{
    return 28 + 16 * (size_t)rank;
}

static int rank_of(const object_header *h)
{
    return body_of(h->by_type[DATASPACE].bytes)[1];
}

/* The body of the message, or NULL unless it is one of chunks. */
static uint8_t *find_layout(const object_header *h)
{
    uint8_t *prefix = h->by_type[LAYOUT].bytes;
    if (!prefix || rank_of(h) > LEAP_MAX_RANK ||
        count_body(prefix) < EXTENTS_AT + (size_t)rank_of(h) * EXTENT_BYTES)
        return NULL;
    uint8_t *layout = body_of(prefix);
    return memcmp(layout, "\3\2", RANK_AT) == 0 && layout[RANK_AT] == rank_of(h) + 1 ? layout
                                                                                     : NULL;
}

bool leap_h5_header_index(leap_h5_edit *edit, haddr_t header, leap_h5_index *index)
{
    object_header h;
    const uint8_t *layout = load(&h, edit, header) ? find_layout(&h) : NULL;
    if (layout) {
        *index =
            (leap_h5_index){leap_h5_decode(layout + ROOT_AT, ADDRESS_BYTES), {.rank = rank_of(&h)}};
        for (int axis = 0; axis < rank_of(&h); axis++)
            index->extents.dims[axis] = (int64_t)leap_h5_decode(
                layout + EXTENTS_AT + (size_t)axis * EXTENT_BYTES, EXTENT_BYTES);
    }
    clear(&h);
    return layout != NULL;
}

bool leap_h5_header_set_root(leap_h5_edit *edit, haddr_t header, haddr_t root)
{
    object_header h;
    uint8_t *layout = load(&h, edit, header) ? find_layout(&h) : NULL;
    if (layout)
        leap_h5_encode(layout + ROOT_AT, ADDRESS_BYTES, root);
    const bool ok = layout && store(edit, h.by_type[LAYOUT].in);
    clear(&h);
    return ok;
}

/* A dataspace that can grow is longer than a continuation, which takes its place and its size. */
bool leap_h5_header_detach(leap_h5_edit *edit, haddr_t header, haddr_t to, uint8_t *detached)
{
    static const uint8_t signature[SIGNATURE_BYTES] = {'O', 'C', 'H', 'K'};
    object_header h;
    bool ok = load(&h, edit, header);
    const message space = h.by_type[DATASPACE];
    ok = ok && count_body(space.bytes) >= (size_t)2 * ADDRESS_BYTES &&
         count_detached(space.bytes) <= leap_h5_header_block_bytes(rank_of(&h));
    if (ok) {
        memcpy(detached, signature, sizeof signature);
        memcpy(detached + SIGNATURE_BYTES, space.bytes,
               ORDERED_PREFIX_BYTES + count_body(space.bytes));
        seal(detached, count_detached(space.bytes));
        space.bytes[0] = CONTINUATION;
        leap_h5_encode(body_of(space.bytes), ADDRESS_BYTES, to);
        leap_h5_encode(body_of(space.bytes) + ADDRESS_BYTES, ADDRESS_BYTES,
                       count_detached(space.bytes));
        ok = store(edit, space.in);
    }
    clear(&h);
    return ok;
}

void leap_h5_header_set_in_block(uint8_t *detached, int axis, int64_t extent)
{
    set_extent(body_of(detached + SIGNATURE_BYTES), axis, extent);
    seal(detached, count_detached(detached + SIGNATURE_BYTES));
}

bool leap_h5_header_set(leap_h5_edit *edit, haddr_t header, int axis, int64_t extent)
{
    object_header h;
    bool ok = load(&h, edit, header) && axis < rank_of(&h);
    if (ok) {
        message space = h.by_type[DATASPACE];
        const message lead = h.leads[space.in - h.blocks];
        const size_t n_body = count_body(space.bytes);
        if (lead.in && count_body(lead.bytes) == n_body &&
            space.in->n_bytes == count_detached(space.bytes)) {
            memcpy(lead.bytes, space.bytes, ORDERED_PREFIX_BYTES + n_body);
            space = lead;
        }
        set_extent(body_of(space.bytes), axis, extent);
        ok = store(edit, space.in);
    }
    clear(&h);
    return ok;
}
