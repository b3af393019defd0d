#include "mpi/heartbeat.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/console.h"
#include "mpi/native.h"

enum { TICKS_PER_S = 10, TICKS_PER_BEAT = 5 };
enum { TAG_HOST, TAG_BEAT, TAG_FAREWELL };

struct leap_heartbeat {
    leap_comm *ring;
    int previous, next;
    char previous_host[MPI_MAX_PROCESSOR_NAME];
    double timeout_s;
    atomic_int *news;
    int sent_news; /* the beat's content */
    MPI_Request beat;
    pthread_t thread;
    sem_t must_end;
};

static bool wait_a_tick(leap_heartbeat *heartbeat)
{
    const long ns_per_s = 1000000000;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_nsec += ns_per_s / TICKS_PER_S;
    end.tv_sec += end.tv_nsec / ns_per_s;
    end.tv_nsec %= ns_per_s;
    return sem_clockwait(&heartbeat->must_end, CLOCK_MONOTONIC, &end) != 0;
}

static bool hear_beats(const leap_heartbeat *heartbeat, MPI_Comm ring)
{
    for (bool has_heard = false;; has_heard = true) {
        int has_come = 0;
        leap_comm_check(
            MPI_Iprobe(heartbeat->previous, TAG_BEAT, ring, &has_come, MPI_STATUS_IGNORE));
        if (!has_come)
            return has_heard;
        int news = 0, none = 0;
        leap_comm_check(
            MPI_Recv(&news, 1, MPI_INT, heartbeat->previous, TAG_BEAT, ring, MPI_STATUS_IGNORE));
        atomic_compare_exchange_strong(heartbeat->news, &none, news);
    }
}

/* The timeout is counted in this thread's own ticks, so it does not expire while the whole job is
 * suspended. */
static void *send_beats(void *context)
{
    leap_heartbeat *heartbeat = context;
    MPI_Comm ring = leap_comm_native(heartbeat->ring);
    for (int64_t tick = 0, last_heard = 0; wait_a_tick(heartbeat); tick++) {
        if (hear_beats(heartbeat, ring))
            last_heard = tick;
        int is_sent = 0;
        leap_comm_check(MPI_Test(&heartbeat->beat, &is_sent, MPI_STATUS_IGNORE));
        if (is_sent && (tick % TICKS_PER_BEAT == 0 || heartbeat->sent_news != *heartbeat->news)) {
            heartbeat->sent_news = *heartbeat->news;
            leap_comm_check(MPI_Isend(&heartbeat->sent_news, 1, MPI_INT, heartbeat->next, TAG_BEAT,
                                      ring, &heartbeat->beat));
        }
        if ((double)(tick - last_heard) > heartbeat->timeout_s * TICKS_PER_S) {
            leap_error err;
            leap_error_set(
                &err,
                "rank %d, on %s, has been silent for %g seconds (" LEAP_HEARTBEAT_SETTING "), so "
                "it is frozen, dead or cut off; --resume goes on from the last checkpoint",
                heartbeat->previous, heartbeat->previous_host, heartbeat->timeout_s);
            leap_comm_abort(err.message);
        }
    }
    return NULL;
}

static leap_heartbeat *start(leap_comm *world, double timeout_s, atomic_int *news)
{
    leap_heartbeat *heartbeat = calloc(1, sizeof *heartbeat);
    if (!heartbeat)
        leap_comm_abort("out of memory");
    const int rank = leap_comm_rank(world), size = leap_comm_size(world);
    *heartbeat = (leap_heartbeat){.ring = leap_comm_select(world, 0, 1, size),
                                  .previous = (rank + size - 1) % size,
                                  .next = (rank + 1) % size,
                                  .timeout_s = timeout_s,
                                  .news = news,
                                  .beat = MPI_REQUEST_NULL};
    int length = 0;
    leap_comm_check(MPI_Get_processor_name(heartbeat->previous_host, &length));
    leap_comm_check(MPI_Sendrecv_replace(heartbeat->previous_host, sizeof heartbeat->previous_host,
                                         MPI_CHAR, heartbeat->next, TAG_HOST, heartbeat->previous,
                                         TAG_HOST, leap_comm_native(heartbeat->ring),
                                         MPI_STATUS_IGNORE));
    if (sem_init(&heartbeat->must_end, 0, 0) != 0 ||
        pthread_create(&heartbeat->thread, NULL, send_beats, heartbeat) != 0)
        leap_comm_abort("cannot start a thread");
    return heartbeat;
}

leap_status leap_heartbeat_create(leap_comm *world, atomic_int *news, leap_heartbeat **out,
                                  leap_error *err)
{
    *out = NULL;
    const double timeout_s = leap_heartbeat_timeout_s();
    leap_status st = LEAP_OK;
    if (timeout_s < 0.0)
        st = LEAP_FAIL(err, LEAP_BAD_INPUT,
                       LEAP_HEARTBEAT_SETTING " is \"%s\", not 0 or a number of seconds from %d up",
                       getenv(LEAP_HEARTBEAT_SETTING), LEAP_HEARTBEAT_MIN_S);
    st = leap_comm_agree(world, st, err);
    if (st != LEAP_OK || leap_comm_size(world) == 1)
        return st;
    int level = 0;
    leap_comm_check(MPI_Query_thread(&level));
    int64_t all[] = {timeout_s > 0.0, level == MPI_THREAD_MULTIPLE};
    leap_comm_min_int64(world, all, LEAP_COUNT(all));
    if (all[0] && all[1])
        *out = start(world, timeout_s, news);
    else if (all[0] && leap_comm_rank(world) == 0)
        fputs("warning: this MPI serves one thread, so a frozen rank would go unnoticed\n",
              leap_messages());
    return LEAP_OK;
}

void leap_heartbeat_destroy(leap_heartbeat *heartbeat)
{
    if (!heartbeat)
        return;
    leap_comm_barrier(heartbeat->ring);
    sem_post(&heartbeat->must_end);
    pthread_join(heartbeat->thread, NULL);
    sem_destroy(&heartbeat->must_end);
    /* MPI must end with no message under way. */
    MPI_Comm ring = leap_comm_native(heartbeat->ring);
    MPI_Request sends[] = {heartbeat->beat, MPI_REQUEST_NULL};
    leap_comm_check(MPI_Isend(NULL, 0, MPI_INT, heartbeat->next, TAG_FAREWELL, ring, &sends[1]));
    int news = 0;
    for (MPI_Status last = {.MPI_TAG = TAG_BEAT}; last.MPI_TAG != TAG_FAREWELL;)
        leap_comm_check(MPI_Recv(&news, 1, MPI_INT, heartbeat->previous, MPI_ANY_TAG, ring, &last));
    leap_comm_check(MPI_Waitall(LEAP_COUNT(sends), sends, MPI_STATUSES_IGNORE));
    leap_comm_destroy(heartbeat->ring);
    free(heartbeat);
}
