/* Shows on standard error how far a run has come: a bar on a terminal, occasional lines in a log.
 * Local, for one rank. */
#ifndef LEAP_SAMPLE_PROGRESS_H
#define LEAP_SAMPLE_PROGRESS_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double time_s;
    int64_t n_iterations;
} leap_progress_mark;

/* Iterations are counted over all chains. */
typedef struct {
    int64_t n_warmup, n_iterations;
    /* An automatic warm-up skips the rest of n_warmup when it ends. Until then, n_skipped
     * is a guess. */
    bool has_auto_warmup;
    int64_t n_warmed, n_skipped;
    const char *activity; /* NULL, or what a run without a sampler is doing */
    int n_columns;        /* of the terminal, or 0 */
    bool has_shown;
    double begin_s, next_s;
    /* The pace is measured from the older mark, so it forgets the slow start of warm-up. */
    leap_progress_mark older, newer;
    char stage[64]; /* unless empty, is shown in place of a share of work whose length is unknown */
    /* The latest counts, and whether they are newer than the ticker thread's last wake-up. */
    int64_t n_done, n_divergent;
    bool is_fresh;
    bool has_ticker;
    pthread_t ticker;
    sem_t ticker_must_end;
} leap_progress;

leap_progress leap_progress_begin(int64_t n_warmup, int64_t n_iterations, int64_t n_done);
/* Starts a thread that keeps the lines coming while nothing updates them, as when this rank waits
 * for a slow one. Until it is cleared, the progress may change only by the calls below. */
void leap_progress_keep_ticking(leap_progress *progress);
void leap_progress_set_stage(leap_progress *progress, const char *stage);
/* May be called often, and from any thread: it prints only when that is due. */
void leap_progress_update(leap_progress *progress, int64_t n_done, int64_t n_divergent);
/* Ends that thread. On a terminal, wipes the line that is shown, for other messages. */
void leap_progress_clear(leap_progress *progress);
/* Prints the last state, and leaves the cursor on a new line. */
void leap_progress_end(leap_progress *progress, int64_t n_done, int64_t n_divergent);

#endif
