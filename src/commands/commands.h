/* One driver for each command. Results and messages go to the streams of base/console.h, both
 * from rank 0 alone. A failure is returned, not printed. */
#ifndef LEAP_COMMANDS_COMMANDS_H
#define LEAP_COMMANDS_COMMANDS_H

#include "base/console.h"
#include "commands/options.h"
#include "job/request.h"
#include "mpi/comm.h"

/* One run of a command: the user's options, and what the library's caller supplies besides. */
typedef struct {
    const leap_run_options *options;
    leap_comm *world;                     /* only collective drivers may use it */
    const struct leap_callback *callback; /* NULL, or the density that takes the program's place */
    bool owns_process;                    /* and so its signals */
} leap_command_call;

/* The job that the options ask for. A driver adds its own needs. */
leap_job_request leap_command_request_job(const leap_command_call *call);

typedef leap_status leap_driver(const leap_command_call *call, leap_error *err);

/* Collective. Every rank returns the same status and message. */
leap_driver leap_run_sample, leap_run_optimize, leap_run_laplace, leap_run_generate, leap_run_loo,
    leap_run_logp, leap_run_bench, leap_run_check_gradient, leap_run_devices;

/* Local. */
leap_driver leap_run_summary, leap_run_report, leap_run_export, leap_run_compile, leap_run_convert,
    leap_run_explain;

#endif
