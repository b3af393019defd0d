/* CUDA source to a loaded module, through NVRTC, which is opened at run time. Cubins are kept in
 * the cache of compiled programs. Local, unless a call says otherwise. */
#ifndef LEAP_JIT_CUDA_NVRTC_H
#define LEAP_JIT_CUDA_NVRTC_H

#include <stdbool.h>

#include "base/cuda/driver.h"
#include "base/status.h"
#include "embed/embedded.h"
#include "jit/code.h"

typedef struct {
    const char *name; /* of the file, for the compiler's messages */
    const char *text;
    /* The text may always include "kernels/NAME.h". These are further headers, under the names by
     * which they are included. NULL, or a list that ends with a NULL name. */
    const leap_embedded_file *headers;
    /* Besides the GPU's architecture and -std=c++17. NULL, or a list that ends with NULL. */
    const char *const *options;
} leap_cuda_source;

/* All that a run compiles: the sampler's kernels, and those of a module that is for a GPU. */
leap_cuda_source leap_cuda_source_of_sampler(void);
leap_cuda_source leap_cuda_source_of_code(const leap_code *code);

/* In these two collective calls, one rank does the work for all that have its kind of GPU and
 * driver, and they get its status. A rank with nothing to ask gives a NULL gpu. */

/* Fails with LEAP_BAD_INPUT unless there is an NVRTC that suits the GPU and its driver, or cubins
 * were made ahead for them. */
leap_status leap_cuda_find_compiler(leap_comm *ranks, const leap_gpu *gpu, leap_error *err);
/* Finds or makes the cubins of the sampler and, unless it is NULL, of the code. The gpu keeps them
 * for leap_cuda_compile, until leap_cuda_forget. */
leap_status leap_cuda_fetch(leap_comm *ranks, leap_gpu *gpu, const leap_code *code,
                            leap_error *err);
void leap_cuda_forget(leap_gpu *gpu);

/* The GPU is open. The caller unloads *module, which is NULL on failure. was_cached may be NULL. */
leap_status leap_cuda_compile(const leap_gpu *gpu, const leap_cuda_source *source, CUmodule *module,
                              bool *was_cached, leap_error *err);

/* Puts the cubin for an architecture, such as "sm_90", in the cache, for nodes that may have no
 * NVRTC. It needs no GPU or driver. Gives the major version of CUDA that those nodes' drivers must
 * support. */
leap_status leap_cuda_compile_ahead(const char *architecture, const leap_cuda_source *source,
                                    int *major, leap_error *err);

#endif
