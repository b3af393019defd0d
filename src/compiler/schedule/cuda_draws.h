/* Which divided loops of a draw become kernels on a GPU, and what each takes from the host. See
 * kernels/model/draws.h. */
#ifndef LEAP_COMPILER_SCHEDULE_CUDA_DRAWS_H
#define LEAP_COMPILER_SCHEDULE_CUDA_DRAWS_H

#include "compiler/analysis/loop_deps.h"

typedef struct {
    leap_node *loop;
    const leap_loop_deps *deps;
    leap_node_list arrays;  /* from outside the loop */
    leap_node_list scalars; /* values and slots from outside; first the slots that it writes */
    int n_totals;           /* how many those slots are */
} leap_kernel;

typedef struct leap_offloading {
    int n_kernels;
    leap_kernel *kernels;
    leap_node_list arrays; /* of all the kernels */
} leap_offloading;

/* A pass, which sets ir->offloading. */
void leap_choose_draw_kernels(leap_ir *ir);

typedef struct {
    const leap_node *loop;
    const char *why; /* why it stays on the host, or NULL if it runs on the GPU */
} leap_placement;

/* Where a GPU run computes each of a draw's loops over rows, except those that only copy. Appends
 * them to *placements, which starts as NULL, and returns their number. */
int leap_place_draw_loops(leap_ir *ir, leap_placement **placements);

/* Whether the kernel's rows add to the same elements of the array. */
bool leap_is_shared_sum(const leap_kernel *kernel, const leap_node *array);

#endif
