/* Preloaded into leapshard, gives it a clock that moves only when it is read, so that a run reaches
 * its checkpoints and limits at the same steps on any machine, and makes one event go wrong.
 *
 *     LEAP_TEST_FAULT="RANK EVENT N WHAT"
 *
 * WHAT is a signal that the rank gets at its Nth such event, or minus the errno with which that
 * event and all later ones fail. The trace must be named trace.h5. At its exit, each rank prints
 * how many of each event it had. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* But for the first, these are writes, waits for the disk and renamings. */
typedef enum {
    CLOCK,
    CREATION,   /* of the trace */
    DRAWS,      /* in the trace */
    STRUCTURE,  /* of the trace, as it is closed or extended */
    CHECKPOINT, /* or the draws that wait for one */
    N_EVENTS
} event;

static const char *const event_names[] = {"clock", "creation", "draws", "structure", "checkpoint"};
static const double tick_s = 0.01;
enum { PAGE_BYTES = 4096 };

static atomic_long counts[N_EVENTS];
static struct {
    long rank, count, what;
    event event;
} fault = {.event = N_EVENTS};

static long own_rank(void)
{
    const char *rank = getenv("PMIX_RANK");
    return rank ? strtol(rank, NULL, 10) : 0;
}

__attribute__((constructor)) static void read_fault(void)
{
    char *text = getenv("LEAP_TEST_FAULT");
    unsetenv("LD_PRELOAD");
    if (!text || strtol(text, &text, 10) != own_rank())
        return;
    for (event e = 0; e < N_EVENTS; e++) {
        if (strstr(text, event_names[e]))
            fault.event = e;
    }
    fault.count = strtol(strchr(text + 1, ' '), &text, 10);
    fault.what = strtol(text, NULL, 10);
}

__attribute__((destructor)) static void report(void)
{
    char line[256];
    int length = snprintf(line, sizeof line, "events of rank %ld:", own_rank());
    for (event e = 0; e < N_EVENTS; e++)
        length += snprintf(line + length, sizeof line - (size_t)length, " %s %ld", event_names[e],
                           (long)counts[e]);
    fprintf(stderr, "%s\n", line);
}

static bool is_beside(const char *path, const char *name)
{
    char other[PATH_MAX];
    snprintf(other, sizeof other, "%.*s%s", (int)(basename(path) - path), path, name);
    return access(other, F_OK) == 0;
}

static event classify(const char *path)
{
    if (strstr(basename(path), ".leapshard-"))
        return is_beside(path, "trace.h5") ? CHECKPOINT : CREATION;
    if (!strstr(basename(path), "trace.h5") || strstr(basename(path), ".lock"))
        return N_EVENTS;
    return is_beside(path, ".trace.h5.undo") ? STRUCTURE : DRAWS;
}

static event classify_file(int file)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 ? classify(path) : N_EVENTS;
}

/* False if the event is to fail. */
static bool pass(event e)
{
    if (e == N_EVENTS || ++counts[e] < fault.count || e != fault.event)
        return true;
    if (fault.what > 0 && counts[e] == fault.count)
        raise((int)fault.what);
    errno = (int)-fault.what;
    return fault.what > 0;
}

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

double omp_get_wtime(void)
{
    pass(CLOCK);
    return tick_s * (double)counts[CLOCK];
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the system's are reserved */
ssize_t pwrite(int file, const void *bytes, size_t n_bytes, off_t offset)
{
    const event e = classify_file(file);
    const size_t in_first_page = (size_t)(PAGE_BYTES - offset % PAGE_BYTES);
    /* A kill may fall between the pages of one write. */
    if (e != N_EVENTS && e == fault.event && fault.what == SIGKILL &&
        counts[e] + 1 == fault.count && in_first_page < n_bytes)
        NEXT(pwrite)(file, bytes, in_first_page, offset);
    return pass(e) ? NEXT(pwrite)(file, bytes, n_bytes, offset) : -1;
}

ssize_t pwritev(int file, const struct iovec *parts, int n_parts, off_t offset)
{
    return pass(classify_file(file)) ? NEXT(pwritev)(file, parts, n_parts, offset) : -1;
}

ssize_t writev(int file, const struct iovec *parts, int n_parts)
{
    return pass(classify_file(file)) ? NEXT(writev)(file, parts, n_parts) : -1;
}

int fsync(int file)
{
    return pass(classify_file(file)) ? 0 : -1;
}

int fdatasync(int file)
{
    return fsync(file);
}

int rename(const char *from, const char *to)
{
    return pass(classify(from)) ? NEXT(rename)(from, to) : -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
