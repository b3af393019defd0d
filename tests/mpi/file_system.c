/* Preloaded into leapshard, shows or changes what the file system does for it.
 *
 * - LEAP_TEST_NODE=NAME: it is alone on a node of that name, or on this one if the name is empty,
 *   where flock meets no other lock, as under Lustre's localflock.
 * - LEAP_TEST_NO_FLOCK=1: flock fails, as under noflock.
 * - LEAP_TEST_JOURNAL=1: each change and sync of a file is printed as "journal CALL OFFSET PATH".
 * - LEAP_TEST_TRAFFIC=1: each read and write at an offset is printed as "traffic CALL OFFSET BYTES
 *   PATH".
 * - LEAP_TEST_BAD_READ=BYTES: each read at an offset of just so many bytes fails.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

__attribute__((constructor)) static void spare_children(void)
{
    unsetenv("LD_PRELOAD");
}

static void record(const char *call, off_t offset, const char *path)
{
    if (getenv("LEAP_TEST_JOURNAL"))
        dprintf(STDERR_FILENO, "journal %s %ld %s\n", call, (long)offset, path);
}

static void record_file(const char *call, off_t offset, size_t n_bytes, int file)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) <= 0)
        return;
    if (n_bytes > 0 && getenv("LEAP_TEST_TRAFFIC"))
        dprintf(STDERR_FILENO, "traffic %s %ld %zu %s\n", call, (long)offset, n_bytes, path);
    if (strcmp(call, "read") != 0)
        record(call, offset, path);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the system's are reserved */
int gethostname(char *name, size_t capacity)
{
    const char *node = getenv("LEAP_TEST_NODE");
    if (!node || !*node)
        return NEXT(gethostname)(name, capacity);
    snprintf(name, capacity, "%s", node);
    return 0;
}

int flock(int file, int operation)
{
    if (getenv("LEAP_TEST_NO_FLOCK")) {
        errno = ENOSYS;
        return -1;
    }
    return getenv("LEAP_TEST_NODE") ? 0 : NEXT(flock)(file, operation);
}

ssize_t pwrite(int file, const void *bytes, size_t n_bytes, off_t offset)
{
    record_file("write", offset, n_bytes, file);
    return NEXT(pwrite)(file, bytes, n_bytes, offset);
}

ssize_t pread(int file, void *bytes, size_t n_bytes, off_t offset)
{
    record_file("read", offset, n_bytes, file);
    const char *bad = getenv("LEAP_TEST_BAD_READ");
    if (bad && strtoul(bad, NULL, 10) == n_bytes) {
        errno = EIO;
        return -1;
    }
    return NEXT(pread)(file, bytes, n_bytes, offset);
}

int fsync(int file)
{
    record_file("sync", 0, 0, file);
    return 0;
}

int fdatasync(int file)
{
    return fsync(file);
}

int rename(const char *from, const char *to)
{
    record("rename", 0, to);
    return NEXT(rename)(from, to);
}

int unlink(const char *path)
{
    const int result = NEXT(unlink)(path);
    if (result == 0)
        record("unlink", 0, path);
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
