/* Whole reads and writes of a file's bytes. Local. Each returns false, with errno set, on failure.
 */
#ifndef LEAP_IO_FILE_H
#define LEAP_IO_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

bool leap_file_read(int file, void *bytes, size_t n_bytes, off_t offset);
bool leap_file_write(int file, const void *bytes, size_t n_bytes, off_t offset);

/* The XXH64, with seed 0, of the file from offset to its end. */
bool leap_file_digest(const char *path, off_t offset, uint64_t *digest);

/* Waits until the disk has the names in the folder that holds path. A file's own sync does not
 * cover its creation, renaming or removal. */
bool leap_file_sync_folder(const char *path);

/* Whether a file can be read at path, and begins with that text. */
bool leap_file_starts_with(const char *path, const char *start);

#endif
