#include "io/hdf5/chunks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/bytes.h"

/* A node has a head and then entries, each a key and an address. A key is the chunk's size, a mask
 * of the filters that it skips, and its start, which has one axis more than the dataset. */
enum { LEVEL_AT = 5, COUNT_AT = 6, HEAD_BYTES = 24, MOST_ENTRIES = 64 };
enum { MASK_AT = 4, START_AT = 8, WORD_BYTES = 8 };

typedef struct leap_h5_node {
    haddr_t address;
    size_t n_bytes;
    uint8_t bytes[];
} node;

static size_t count_key_bytes(const leap_h5_index *index)
{
    return START_AT + WORD_BYTES * ((size_t)index->extents.rank + 1);
}

void leap_h5_finder_clear(leap_h5_finder *finder)
{
    for (int i = 0; i < LEAP_H5_KEPT_NODES; i++) {
        free(finder->nodes[i]);
        finder->nodes[i] = NULL;
    }
}

/* Puts that node first or, if it is not kept, an empty place or the node that was used least
 * recently. */
static void bring_forward(leap_h5_finder *finder, haddr_t address)
{
    node **nodes = finder->nodes;
    size_t at = 0;
    while (at < LEAP_H5_KEPT_NODES - 1 && nodes[at] && nodes[at]->address != address)
        at++;
    node *found = nodes[at];
    for (; at > 0; at--)
        nodes[at] = nodes[at - 1];
    nodes[0] = found;
}

static const node *load(leap_h5_finder *finder, haddr_t address, size_t n_bytes)
{
    bring_forward(finder, address);
    node **kept = &finder->nodes[0];
    if (*kept && (*kept)->address == address && (*kept)->n_bytes == n_bytes)
        return *kept;
    free(*kept);
    *kept = malloc(sizeof **kept + n_bytes);
    if (!*kept)
        return NULL;
    **kept = (node){HADDR_UNDEF, n_bytes};
    if (!leap_h5_edit_read(finder->file, address, (*kept)->bytes, n_bytes))
        return NULL;
    (*kept)->address = address;
    return *kept;
}

/* Negative if the key comes before start. */
static int compare(const uint8_t *key, const int64_t *start, int rank)
{
    for (int axis = 0; axis < rank; axis++) {
        const uint64_t at = leap_h5_decode(key + START_AT + (size_t)axis * WORD_BYTES, WORD_BYTES);
        if (at != (uint64_t)start[axis])
            return at < (uint64_t)start[axis] ? -1 : 1;
    }
    return 0;
}

bool leap_h5_chunk_find(leap_h5_finder *finder, const leap_h5_index *index, const int64_t *start,
                        leap_h5_chunk *chunk)
{
    const size_t key_bytes = count_key_bytes(index), entry_bytes = key_bytes + WORD_BYTES;
    *chunk = (leap_h5_chunk){.address = HADDR_UNDEF};
    int above = UINT8_MAX + 1;
    for (haddr_t address = index->root; address != HADDR_UNDEF;) {
        const node *n = load(finder, address, HEAD_BYTES + MOST_ENTRIES * entry_bytes);
        if (!n)
            return false;
        size_t low = 0, high = leap_h5_decode(n->bytes + COUNT_AT, 2);
        if (memcmp(n->bytes, "TREE\1", LEVEL_AT) != 0 || n->bytes[LEVEL_AT] >= above ||
            high > MOST_ENTRIES) {
            errno = EUCLEAN;
            return false;
        }
        above = n->bytes[LEVEL_AT];
        while (low < high) {
            const size_t middle = (low + high) / 2;
            if (compare(n->bytes + HEAD_BYTES + middle * entry_bytes, start, index->extents.rank) <=
                0)
                low = middle + 1;
            else
                high = middle;
        }
        if (low == 0)
            break;
        const size_t at = HEAD_BYTES + (low - 1) * entry_bytes;
        const uint8_t *key = n->bytes + at;
        const haddr_t child = leap_h5_decode(key + key_bytes, WORD_BYTES);
        if (above == 0 && compare(key, start, index->extents.rank) == 0)
            *chunk = (leap_h5_chunk){child, leap_h5_decode(key, MASK_AT), key[MASK_AT] != 0,
                                     address + at};
        address = above > 0 ? child : HADDR_UNDEF;
    }
    return true;
}

bool leap_h5_chunk_update(leap_h5_edit *edit, const leap_h5_index *index,
                          const leap_h5_chunk *chunk)
{
    uint8_t form[START_AT] = {[MASK_AT] = chunk->skips_filter}, address[WORD_BYTES];
    leap_h5_encode(form, MASK_AT, chunk->n_bytes);
    leap_h5_encode(address, sizeof address, chunk->address);
    edit->changes_chunks = true;
    return leap_h5_edit_write(edit, chunk->entry, form, sizeof form) &&
           leap_h5_edit_write(edit, chunk->entry + count_key_bytes(index), address, sizeof address);
}
