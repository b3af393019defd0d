/* What is behind the handle of include/leapshard.h. */
#ifndef LEAP_API_TASK_H
#define LEAP_API_TASK_H

#include <stdatomic.h>

#include "api/command.h"
#include "include/leapshard.h"
#include "model/callback.h"

struct leap_task {
    leap_arguments arguments; /* a run only reads them */
    leap_callback callback;   /* its density may be NULL */
    leap_printer *print;
    void *print_context;
    int n_columns;
    void (*give_up)(void); /* NULL unless the task owns the process */
    atomic_bool must_stop;
    leap_status set_up; /* the first failure of a call that sets the task up */
    leap_error err;
};

#endif
