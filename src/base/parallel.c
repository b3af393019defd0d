#include "base/parallel.h"

leap_status leap_parallel_run(int n_threads, leap_thread_work *work, void *context, leap_error *err)
{
    if (n_threads <= 1)
        return n_threads == 1 ? work(context, 0, err) : LEAP_OK;
    leap_status st = LEAP_OK;
    int first_failed = n_threads;
#pragma omp parallel for num_threads(n_threads) schedule(static, 1)
    for (int thread = 0; thread < n_threads; thread++) {
        leap_error why;
        const leap_status own = work(context, thread, &why);
        if (own == LEAP_OK)
            continue;
#pragma omp critical(leap_parallel_run)
        if (thread < first_failed) {
            first_failed = thread;
            st = own;
            *err = why;
        }
    }
    return st;
}
