/* What each of SMPI's ranks has used. They take turns on one thread, and change only inside calls
 * to the simulator, so whatever that thread does between two such calls is one rank's doing. */
#ifndef LEAP_TESTS_BENCH_SMPI_COUNTERS_H
#define LEAP_TESTS_BENCH_SMPI_COUNTERS_H

#include <stdint.h>

typedef struct {
    int64_t heap_bytes, peak_bytes;
    int64_t n_messages, message_bytes; /* sent and received */
    int64_t n_in_trees, tree_bytes;    /* of those, in the rounds of collectives */
    int64_t n_file_operations, file_bytes;
} leap_usage;

/* NULL inside the simulator, and on other threads. */
extern _Thread_local leap_usage *leap_running __attribute__((tls_model("initial-exec")));

/* Makes a call during which other ranks may run. */
#define LEAP_SIMULATE(result, call)      \
    do {                                 \
        leap_usage *self = leap_running; \
        leap_running = NULL;             \
        (result) = (call);               \
        leap_running = self;             \
    } while (0)

#endif
