/* A program's machine code, loaded in this process. */
#ifndef LEAP_JIT_CODE_H
#define LEAP_JIT_CODE_H

#include "jit/program.h"
#include "kernels/model/abi.h"

typedef struct {
    const leap_compiled *compiled;
    const leap_ast *ast; /* that was compiled, and that the places of its checks refer to */
    const leap_isa *isa;
    bool is_generate_only; /* the program was sliced, and has no density */
    bool was_cached;
    char *repeated_loop; /* as in the plan */
    void *handle;        /* from dlopen */
    FILE *received;      /* NULL, or the file in memory that holds what another rank sent */
} leap_code;

/* Collective over the options' ranks, if they name any, but the status is this rank's own. Finds
 * the code in the cache, or generates and compiles it, and loads it. The program must outlive the
 * code, which the caller unloads even after a failure. */
leap_status leap_code_load(const leap_program *program, const leap_data *data,
                           const leap_build_options *options, leap_code *code, leap_error *err);
void leap_code_unload(leap_code *code);

#endif
