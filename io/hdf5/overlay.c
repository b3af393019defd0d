#include "io/hdf5/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/minmax.h"
#include "io/file.h"

enum { BLOCK_BYTES = 2048, FIRST_CAPACITY = 64 };
/* The offset of the superblock's version. While that byte is invalid, HDF5 refuses the file. */
enum { VERSION_ADDRESS = 8 };

/* It starts at a multiple of BLOCK_BYTES. The block's bytes from `first` to `end` may differ from
 * the file's. */
typedef struct leap_overlay_block {
    uint64_t address;
    size_t first, end;
    char bytes[BLOCK_BYTES];
} block;

/* The log is a sequence of these, each one page of the disk. */
typedef struct {
    uint64_t inode, address, n_bytes;
    char bytes[4072];
} log_entry;

void leap_overlay_clear(leap_overlay *overlay)
{
    free(overlay->blocks);
    free(overlay->order);
    *overlay = (leap_overlay){0};
}

/* By the order of their addresses. */
static block *block_at(const leap_overlay *overlay, size_t place)
{
    return &overlay->blocks[overlay->order[place]];
}

static bool grow(leap_overlay *overlay)
{
    const size_t capacity = overlay->capacity > 0 ? 2 * overlay->capacity : FIRST_CAPACITY;
    block *blocks = reallocarray(overlay->blocks, capacity, sizeof *blocks);
    overlay->blocks = blocks ? blocks : overlay->blocks;
    size_t *order = blocks ? reallocarray(overlay->order, capacity, sizeof *order) : NULL;
    if (!order)
        return false;
    overlay->order = order;
    overlay->capacity = capacity;
    return true;
}

/* The place of the first block that ends after the address. */
static size_t search(const leap_overlay *overlay, uint64_t address)
{
    size_t low = 0, high = overlay->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (block_at(overlay, middle)->address + BLOCK_BYTES <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static block *take_block(leap_overlay *overlay, int file, uint64_t address)
{
    const size_t at = search(overlay, address);
    if (at < overlay->count && block_at(overlay, at)->address <= address)
        return block_at(overlay, at);
    if (overlay->count == overlay->capacity && !grow(overlay))
        return NULL;
    const size_t offset = address % BLOCK_BYTES;
    block *added = &overlay->blocks[overlay->count];
    *added = (block){.address = address - offset, .first = offset, .end = offset};
    if (pread(file, added->bytes, BLOCK_BYTES, (off_t)added->address) < 0)
        return NULL;
    memmove(overlay->order + at + 1, overlay->order + at, (overlay->count - at) * sizeof(size_t));
    overlay->order[at] = overlay->count++;
    return added;
}

bool leap_overlay_put(leap_overlay *overlay, int file, uint64_t address, const void *bytes,
                      size_t n_bytes)
{
    for (size_t done = 0, count = 0; done < n_bytes; done += count) {
        block *b = take_block(overlay, file, address + done);
        if (!b)
            return false;
        const size_t first = address + done - b->address;
        count = leap_min_size(n_bytes - done, BLOCK_BYTES - first);
        memcpy(b->bytes + first, (const char *)bytes + done, count);
        b->first = leap_min_size(b->first, first);
        b->end = leap_max_size(b->end, first + count);
    }
    return true;
}

void leap_overlay_apply(const leap_overlay *overlay, uint64_t address, void *bytes, size_t n_bytes)
{
    for (size_t i = search(overlay, address);
         i < overlay->count && block_at(overlay, i)->address < address + n_bytes; i++) {
        const block *b = block_at(overlay, i);
        const uint64_t first = leap_max_size(b->address + b->first, address);
        const uint64_t end = leap_min_size(b->address + b->end, address + n_bytes);
        if (first < end)
            memcpy((char *)bytes + (first - address), b->bytes + (first - b->address), end - first);
    }
}

/* From the last entry to the first. One that is not whole was never acted on. */
bool leap_overlay_read_log(leap_overlay *overlay, int file, int log)
{
    struct stat about, about_log;
    bool ok = fstat(file, &about) == 0 && fstat(log, &about_log) == 0;
    log_entry old;
    for (off_t entry = ok ? about_log.st_size / (off_t)sizeof old : 0; ok && entry-- > 0;) {
        ok = leap_file_read(log, &old, sizeof old, entry * (off_t)sizeof old);
        if (ok && old.inode == about.st_ino && old.n_bytes <= sizeof old.bytes)
            ok = leap_overlay_put(overlay, file, old.address, old.bytes, old.n_bytes);
    }
    return ok;
}

/* Leaves a block empty if it changes nothing below end. */
static bool write_log(leap_overlay *overlay, int file, uint64_t end, int log)
{
    struct stat about;
    bool ok = fstat(file, &about) == 0;
    off_t n_logged = 0;
    for (size_t i = 0; ok && i < overlay->count; i++) {
        block *b = block_at(overlay, i);
        log_entry old = {.inode = about.st_ino, .address = b->address + b->first};
        old.n_bytes = old.address < end ? leap_min_size(b->end - b->first, end - old.address) : 0;
        ok = leap_file_read(file, old.bytes, old.n_bytes, (off_t)old.address);
        if (memcmp(old.bytes, b->bytes + b->first, old.n_bytes) == 0)
            old.n_bytes = 0;
        b->end = b->first + old.n_bytes;
        if (ok && old.n_bytes > 0)
            ok = leap_file_write(log, &old, sizeof old, n_logged++ * (off_t)sizeof old);
    }
    return ok && fdatasync(log) == 0;
}

static bool write_blocks(const leap_overlay *overlay, int file, bool hides)
{
    block *start = overlay->count > 0 ? block_at(overlay, 0) : NULL;
    /* The version byte may be invalidated only if the undo log can restore it. */
    hides = hides && start && start->address + start->first == 0 && start->end > VERSION_ADDRESS;
    char version = 0;
    if (hides) {
        version = start->bytes[VERSION_ADDRESS];
        start->bytes[VERSION_ADDRESS] = INT8_MAX;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < overlay->count; i++) {
        const block *b = block_at(overlay, i);
        ok = leap_file_write(file, b->bytes + b->first, b->end - b->first,
                             (off_t)(b->address + b->first));
    }
    return ok && (!hides || leap_file_write(file, &version, 1, VERSION_ADDRESS));
}

/* A log that came back after a power cut would undo what has been written since. */
static bool remove_log(int file, const char *log_path)
{
    return fdatasync(file) == 0 && unlink(log_path) == 0 && leap_file_sync_folder(log_path);
}

bool leap_overlay_commit(leap_overlay *overlay, int file, uint64_t end, bool hides,
                         const char *log_path)
{
    const int log = open(log_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (log < 0)
        return false;
    const bool is_logged = write_log(overlay, file, end, log) && leap_file_sync_folder(log_path);
    const bool ok = is_logged && write_blocks(overlay, file, hides) && remove_log(file, log_path);
    const int error = errno;
    if (!is_logged)
        unlink(log_path);
    else if (!ok)
        leap_overlay_undo(file, log, log_path);
    close(log);
    errno = error;
    return ok;
}

bool leap_overlay_undo(int file, int log, const char *log_path)
{
    leap_overlay old = {0};
    const bool ok = leap_overlay_read_log(&old, file, log) && write_blocks(&old, file, true) &&
                    remove_log(file, log_path);
    leap_overlay_clear(&old);
    return ok;
}
