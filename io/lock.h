/* One process's exclusive hold on a lock file, on any file system. Local, and private to io/. */
#ifndef LEAP_IO_LOCK_H
#define LEAP_IO_LOCK_H

#include <stdbool.h>

typedef struct leap_lock leap_lock;

/* NULL, with errno set, on failure: to EWOULDBLOCK if a live process holds the lock. It may take
 * some seconds to find that a holder on another node has died. The path must outlive the lock. */
leap_lock *leap_lock_acquire(const char *path);
/* Removes the file, unless the lock was lost. */
void leap_lock_release(leap_lock *lock);

/* Whether another process has taken this one for dead, and the lock from it. */
bool leap_lock_is_lost(const leap_lock *lock);
/* Whether a process that seems alive holds the lock. Neither waits nor writes. */
bool leap_lock_is_taken(const char *path);

#endif
