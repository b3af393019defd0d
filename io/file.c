#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

bool leap_file_read(int file, void *bytes, size_t n_bytes, off_t offset)
{
    for (size_t done = 0; done < n_bytes;) {
        const ssize_t count =
            pread(file, (char *)bytes + done, n_bytes - done, offset + (off_t)done);
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool leap_file_write(int file, const void *bytes, size_t n_bytes, off_t offset)
{
    for (size_t done = 0; done < n_bytes;) {
        const ssize_t count =
            pwrite(file, (const char *)bytes + done, n_bytes - done, offset + (off_t)done);
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool leap_file_digest(const char *path, off_t offset, uint64_t *digest)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    XXH64_state_t state;
    XXH64_reset(&state, 0);
    char block[1 << 16];
    ssize_t count = 0;
    for (; (count = pread(file, block, sizeof block, offset)) > 0; offset += count)
        XXH64_update(&state, block, (size_t)count);
    *digest = XXH64_digest(&state);
    close(file);
    return count == 0;
}

bool leap_file_sync_folder(const char *path)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s.", (int)(basename(path) - path), path);
    const int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Nobody can sync a folder that may not be listed, or one on some network file systems. */
    if (folder < 0)
        return errno == EACCES;
    const bool ok = fsync(folder) == 0 || errno == EINVAL;
    close(folder);
    return ok;
}

bool leap_file_starts_with(const char *path, const char *start)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return false;
    while (*start && fgetc(stream) == (unsigned char)*start)
        start++;
    fclose(stream);
    return *start == '\0';
}
