/* The CUDA emitter's state, shared by its files. kernels/model/cuda/device.h has the
 * fixed code that their output calls. */
#ifndef LEAP_COMPILER_EMIT_CUDA_EMIT_CUDA_IMPL_H
#define LEAP_COMPILER_EMIT_CUDA_EMIT_CUDA_IMPL_H

#include "compiler/analysis/loop_deps.h"
#include "compiler/emit/cuda/emit_cuda.h"

typedef struct {
    leap_emitter e;
    const leap_outline *code;
    leap_node_list sites; /* the checks, in the order of their numbers */
    const leap_loop_deps
        *parallel; /* of the loop whose iterations the threads are dividing, or NULL */
    /* What the block may have done to its arrays since its last barrier. */
    bool has_read, has_written;
} leap_cuda;

/* team.c: the prologue and the epilogue, where a block of threads runs one chain */
bool leap_cuda_intercept_team(leap_cuda *c, leap_node *node);
/* A *task* is a lambda that `runner`, a function of kernels/model/cuda/device.h, runs. The code
 * around it returns if the task returned early. */
void leap_cuda_open_task(leap_emitter *e, const char *runner);
void leap_cuda_close_task(leap_emitter *e);
/* Writes an addition, in fixed point, to an element that other threads may add to at the same time.
 */
void leap_cuda_add_exactly(leap_emitter *e, const leap_node *addition);
/* Takes and clears the sums for such additions to the array. */
void leap_cuda_open_exact(leap_emitter *e, const leap_node *array);

/* rows.c: the row kernels, and their sums' part in the chain context, prologue and epilogue */
bool leap_cuda_intercept_rows(leap_cuda *c, leap_node *node);
void leap_cuda_emit_rows(leap_cuda *c, int loop);
void leap_cuda_declare_sums(leap_emitter *e, const leap_outline *code);
void leap_cuda_open_sums(leap_cuda *c);
void leap_cuda_close_sums(leap_cuda *c);

/* draws.c: the kernels of a draw. Appends their checks to sites. */
void leap_cuda_emit_draws(const leap_emitter *program, const leap_offloading *offloading,
                          leap_node_list *sites);

/* headers.c: an embedded header of kernels/, with those that it includes written out in place. */
void leap_cuda_emit_header(leap_arena *arena, const char *name, FILE *stream);

#endif
