/* Runs work that may fail on several threads. Local. */
#ifndef LEAP_BASE_PARALLEL_H
#define LEAP_BASE_PARALLEL_H

#include "base/status.h"

typedef leap_status leap_thread_work(void *context, int thread, leap_error *err);

/* Runs the work once on each thread, and returns the failure of the lowest one that failed. A
 * single thread runs outside any parallel region, so its work can start threads of its own. */
leap_status leap_parallel_run(int n_threads, leap_thread_work *work, void *context,
                              leap_error *err);

#endif
