#include "io/trace/widen.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/minmax.h"
#include "io/file.h"

typedef struct {
    leap_store_file file;
    const leap_store *store;
    int spill;
    size_t spill_bytes, chunk_bytes; /* the second once it is wide */
    haddr_t next;                    /* of the new room */
    uint8_t *packed;
    int64_t *wide;
} widener;

/* An int that spilled was packed as missing. Where none did, the spill reads as 0. */
static bool copy_values(widener *w, const leap_h5_chunk *chunk)
{
    leap_h5_edit *edit = w->file.finder.file;
    const haddr_t first = chunk->address + LEAP_STORE_PACKED_HEAD_BYTES;
    const size_t n_spilled =
        2 * first < w->spill_bytes ? leap_min_size(w->spill_bytes - 2 * first, w->chunk_bytes) : 0;
    memset(w->wide, 0, w->chunk_bytes);
    if (!leap_file_read(w->spill, w->wide, n_spilled, (off_t)(2 * first))) {
        edit->objection = strerror(errno);
        return false;
    }
    if (!leap_h5_edit_read(edit, first, w->packed, w->chunk_bytes / 2))
        return false;
    for (size_t i = 0; i < w->chunk_bytes / sizeof *w->wide; i++) {
        const int64_t value = leap_store_unpack(w->packed, (int64_t)i);
        if (value != LEAP_TRACE_MISSING_INT || w->wide[i] == 0)
            w->wide[i] = value;
    }
    return leap_h5_edit_write(edit, w->next, w->wide, w->chunk_bytes);
}

static bool move_chunk(widener *w, const leap_store_rows *rows, bool has_values)
{
    leap_h5_edit *edit = w->file.finder.file;
    leap_h5_chunk chunk;
    if (!leap_store_find(&w->file, w->store, rows, &chunk) || chunk.address == HADDR_UNDEF) {
        edit->objection = w->file.cause;
        return false;
    }
    if (chunk.skips_filter)
        return true;
    if (has_values && !copy_values(w, &chunk))
        return false;
    const leap_h5_chunk moved = {w->next, w->chunk_bytes, true, chunk.entry};
    w->next += w->chunk_bytes;
    return leap_h5_chunk_update(edit, &w->store->index, &moved);
}

static bool move_chunks(widener *w, const leap_widening *widening, int64_t first_draw)
{
    const leap_store *store = w->store;
    bool ok = true;
    leap_store_rows rows = {0};
    for (; rows.chain < widening->n_chains; rows.chain += store->chunk_chains) {
        for (rows.first = first_draw; rows.first < widening->n_room;
             rows.first += store->chunk_draws) {
            for (rows.tile = 0; ok && rows.tile < store->n_tiles; rows.tile++)
                ok = move_chunk(w, &rows, rows.first < widening->n_written);
        }
    }
    return ok;
}

bool leap_trace_widen(leap_h5_edit *edit, const leap_store *store, const leap_widening *widening)
{
    leap_store wide = *store;
    wide.is_packed = false;
    const int64_t first_draw = widening->n_committed - widening->n_committed % wide.chunk_draws;
    widener w = {.file.finder.file = edit,
                 .store = store,
                 .chunk_bytes = leap_store_chunk_bytes(&wide, false)};
    w.packed = malloc(w.chunk_bytes / 2);
    w.wide = malloc(w.chunk_bytes);
    w.spill = open(widening->spill_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stat about;
    bool ok = w.packed && w.wide && w.spill >= 0 && fstat(w.spill, &about) == 0;
    if (ok) {
        w.spill_bytes = (size_t)about.st_size;
        w.next =
            leap_h5_edit_reserve(edit, (size_t)leap_store_measure(&wide, widening->n_chains,
                                                                  widening->n_room - first_draw));
    } else {
        edit->objection = strerror(errno);
    }
    ok = ok && w.next != HADDR_UNDEF && leap_h5_edit_pause(edit) &&
         move_chunks(&w, widening, first_draw) && leap_h5_edit_resume(edit);
    if (w.spill >= 0)
        close(w.spill);
    leap_store_file_clear(&w.file);
    free(w.packed);
    free(w.wide);
    return ok;
}
