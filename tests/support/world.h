/* All the ranks, for a test of the library's insides, with its messages on standard error. */
#ifndef LEAP_TESTS_WORLD_H
#define LEAP_TESTS_WORLD_H

#include "base/console.h"
#include "mpi/launch.h"
#include "mpi/native.h"
#include "tests/support/check.h"

static inline void print_to_stderr(void *context, bool is_result, const char *text, size_t n_bytes)
{
    (void)context;
    (void)is_result;
    fwrite(text, 1, n_bytes, stderr);
}

static inline leap_comm *begin_world(void)
{
    leap_console console = {.print = print_to_stderr};
    leap_comm *world = NULL;
    leap_error err;
    CHECK(leap_comm_join(leap_launch_begin(&console.rank), &world, &err) == LEAP_OK);
    CHECK(leap_console_open(&console));
    return world;
}

static inline void end_world(leap_comm *world)
{
    leap_comm_leave(world);
    leap_launch_end();
}

#endif
