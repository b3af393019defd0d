/* A shard's position as runs of parameters that are consecutive in the program's order too. Local.
 */
#ifndef LEAP_IO_PARTS_PARAMETER_RUNS_H
#define LEAP_IO_PARTS_PARAMETER_RUNS_H

#include "kernels/model/parameters.h"

typedef struct {
    bool is_shared;
    int64_t count;
    int64_t in_shard, in_program; /* where it starts */
    int64_t in_kind; /* likewise among all the shared parameters, or among all the local ones */
} leap_parameter_run;

typedef void leap_run_visitor(void *context, leap_parameter_run run);

/* In the program's order. Leaves out empty runs. */
void leap_parameter_runs_visit(const leap_parameter_layout *layout, leap_run_visitor *visit,
                               void *context);

#endif
