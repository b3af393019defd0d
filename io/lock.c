/* flock alone will not do: Lustre's localflock and NFS's nolock grant it once on each node, and
 * noflock never. So the file also names its holder, whom its own node can look up, and carries a
 * heartbeat for the other nodes. */
#include "io/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/console.h"
#include "io/file.h"

enum { BEAT_MS = 500, LOOK_MS = 100 };
/* A holder on another node is dead once it has been silent for this long. The file's age counts,
 * but the nodes' clocks may differ, so the file is also watched for a few beats. */
enum { SILENCE_S = 15, MIN_WATCH_S = 2 };

typedef struct {
    char host[72], boot_id[40];
    uint64_t pid_namespace;
} node;

/* The file's content. Its pid is 0 if it names nobody. */
typedef struct {
    node node;
    int64_t pid, start_time; /* which tells it from a later process with that number */
    uint64_t inode;          /* of the file, since nobody holds a copy of it */
    uint64_t n_beats;
} holder;

struct leap_lock {
    const char *path;
    holder self;
    int file, must_end;
    pthread_t thread;
};

static void read_start(const char *path, char *text, size_t capacity)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t count = file >= 0 ? read(file, text, capacity - 1) : 0;
    text[count > 0 ? count : 0] = '\0';
    if (file >= 0)
        close(file);
}

/* 0 if the system does not say, and -1 if the process has ended and waits for its parent. */
static int64_t find_start_time(int64_t pid)
{
    enum { STATE_FIELD = 3, START_TIME_FIELD = 22 }; /* see proc(5) */
    char path[40], line[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    read_start(path, line, sizeof line);
    const char *at = strrchr(line, ')');
    for (int field = STATE_FIELD; at && field <= START_TIME_FIELD; field++) {
        at = strchr(at + 1, ' ');
        if (at && field == STATE_FIELD && at[1] == 'Z')
            return -1;
    }
    return at ? strtoll(at, NULL, 10) : 0;
}

static holder describe_self(void)
{
    holder self = {.pid = getpid(), .start_time = find_start_time(getpid())};
    gethostname(self.node.host, sizeof self.node.host - 1);
    read_start("/proc/sys/kernel/random/boot_id", self.node.boot_id, sizeof self.node.boot_id);
    struct stat about;
    self.node.pid_namespace = stat("/proc/self/ns/pid", &about) == 0 ? about.st_ino : 0;
    return self;
}

/* NFS shows one node's writes to another only from a close to the next open. */
static int open_again(int file, int flags)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return open(path, flags | O_CLOEXEC);
}

/* Leaves errno 0 unless the file cannot be opened. */
static holder read_holder(int file, double *age_s)
{
    holder found = {0};
    struct stat about = {0};
    const int fresh = open_again(file, O_RDONLY);
    if (fresh < 0)
        return found;
    if (!leap_file_read(fresh, &found, sizeof found, 0) || fstat(fresh, &about) != 0 ||
        found.inode != about.st_ino)
        found = (holder){.n_beats = found.n_beats};
    found.node.host[sizeof found.node.host - 1] = '\0';
    if (age_s)
        *age_s = difftime(time(NULL), about.st_mtime);
    close(fresh);
    errno = 0;
    return found;
}

static bool write_holder(const leap_lock *lock, size_t first)
{
    const int fresh = open_again(lock->file, O_WRONLY);
    const bool ok = fresh >= 0 && leap_file_write(fresh, (const char *)&lock->self + first,
                                                  sizeof lock->self - first, (off_t)first);
    return fresh >= 0 && close(fresh) == 0 && ok;
}

static bool is_near(const holder *found, const holder *self)
{
    return memcmp(&found->node, &self->node, sizeof self->node) == 0;
}

static bool is_running(const holder *near)
{
    if (kill((pid_t)near->pid, 0) != 0 && errno == ESRCH)
        return false;
    const int64_t start_time = find_start_time(near->pid);
    return start_time == 0 || start_time == near->start_time;
}

static bool is_holder_alive(const leap_lock *lock)
{
    double age_s = 0;
    const holder first = read_holder(lock->file, &age_s);
    if (is_near(&first, &lock->self))
        return is_running(&first);
    /* A holder writes its identity just after it creates the file. */
    const double rest_s = first.pid == 0 ? 0 : SILENCE_S - (age_s > 0 ? age_s : 0);
    const int watch_ms = 1000 * (rest_s > MIN_WATCH_S ? (int)rest_s : MIN_WATCH_S);
    for (int waited_ms = 0; waited_ms < watch_ms; waited_ms += LOOK_MS) {
        if (waited_ms == 1000 * MIN_WATCH_S)
            fprintf(leap_messages(), "waiting %d s more to see whether the run on %s is alive\n",
                    (watch_ms - waited_ms) / 1000, first.node.host);
        poll(NULL, 0, LOOK_MS);
        const holder now = read_holder(lock->file, NULL);
        if (memcmp(&now, &first, sizeof now) != 0)
            return true;
    }
    return false;
}

static bool is_file_at(int file, const char *path)
{
    struct stat opened, named;
    return fstat(file, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

static bool take_file(leap_lock *lock)
{
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    lock->file = open(lock->path, flags | O_EXCL, 0666);
    const bool is_new = lock->file >= 0;
    if (!is_new && errno == EEXIST)
        lock->file = open(lock->path, flags, 0666);
    if (lock->file < 0)
        return false;
    /* A lock on a file that its last holder has just removed would exclude nobody. */
    if ((flock(lock->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        (!is_new && is_holder_alive(lock)) || !is_file_at(lock->file, lock->path)) {
        errno = EWOULDBLOCK;
        return false;
    }
    struct stat about;
    lock->self.inode = fstat(lock->file, &about) == 0 ? about.st_ino : 0;
    if (write_holder(lock, 0))
        return true;
    const int error = errno;
    unlink(lock->path);
    errno = error;
    return false;
}

static void *beat(void *context)
{
    leap_lock *lock = context;
    while (poll(&(struct pollfd){lock->must_end, .events = POLLIN}, 1, BEAT_MS) <= 0 &&
           !leap_lock_is_lost(lock)) {
        lock->self.n_beats++;
        write_holder(lock, offsetof(holder, n_beats));
    }
    return NULL;
}

/* The thread takes none of the process's signals. */
static bool start_beating(leap_lock *lock)
{
    lock->must_end = eventfd(0, EFD_CLOEXEC);
    int error = errno;
    if (lock->must_end >= 0) {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        error = pthread_create(&lock->thread, NULL, beat, lock);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    if (error != 0)
        unlink(lock->path);
    errno = error;
    return error == 0;
}

static void destroy(leap_lock *lock)
{
    const int error = errno;
    if (lock->file >= 0)
        close(lock->file);
    if (lock->must_end >= 0)
        close(lock->must_end);
    free(lock);
    errno = error;
}

leap_lock *leap_lock_acquire(const char *path)
{
    leap_lock *lock = malloc(sizeof *lock);
    if (!lock)
        return NULL;
    *lock = (leap_lock){path, describe_self(), .must_end = -1};
    if (take_file(lock) && start_beating(lock))
        return lock;
    destroy(lock);
    return NULL;
}

void leap_lock_release(leap_lock *lock)
{
    eventfd_write(lock->must_end, 1);
    pthread_join(lock->thread, NULL);
    if (!leap_lock_is_lost(lock))
        unlink(lock->path);
    destroy(lock);
}

/* The new holder wrote into the same file. If it has removed that since, NFS calls it stale. */
bool leap_lock_is_lost(const leap_lock *lock)
{
    const holder found = read_holder(lock->file, NULL);
    if (found.pid == 0)
        return errno == ESTALE;
    return memcmp(&found, &lock->self, offsetof(holder, n_beats)) != 0;
}

bool leap_lock_is_taken(const char *path)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    double age_s = 0;
    const holder found = read_holder(file, &age_s), self = describe_self();
    bool is_taken = age_s < SILENCE_S;
    if (found.pid == 0)
        is_taken = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    else if (is_near(&found, &self))
        is_taken = is_running(&found);
    close(file);
    return is_taken;
}
