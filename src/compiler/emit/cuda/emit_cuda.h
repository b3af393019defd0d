/* The emitter of CUDA, and what the C file of the same program must agree with it on. */
#ifndef LEAP_COMPILER_EMIT_CUDA_EMIT_CUDA_H
#define LEAP_COMPILER_EMIT_CUDA_EMIT_CUDA_H

#include "compiler/emit/outline.h"
#include "compiler/schedule/cuda_draws.h"

/* For a plan for a GPU: the CUDA file, which the program's C file also holds as text. */
void leap_emit_cuda(leap_ir *ir, FILE *stream);
/* The same. Returns the checks, in the order of the numbers by which the kernels report them. */
leap_node_list leap_emit_cuda_file(const leap_outline *code, FILE *stream);

/* The definition of struct chain_context, whose size the host needs. */
void leap_emit_cuda_chain_context(leap_emitter *e, const leap_outline *code);
/* The name of the leap_total_kind of a scalar slot that the kernel writes. */
const char *leap_total_kind_of(const leap_kernel *kernel, const leap_node *slot);
/* The member of a leap_word that holds the scalar. */
const char *leap_word_member(const leap_node *scalar);

#endif
