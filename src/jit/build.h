/* One compilation of a program. It starts with the plan: all that the options, the environment and
 * the data decide about the code. For the files of this folder. Local. */
#ifndef LEAP_JIT_BUILD_H
#define LEAP_JIT_BUILD_H

#include "compiler/ir/ir.h"
#include "jit/program_impl.h"

typedef struct {
    const leap_program *program;
    const leap_data *data; /* may be NULL */
    leap_arena *arena;     /* holds the plan and the IR */
    leap_build_options options;
    const leap_isa *target;
    leap_data_view view;
    leap_plan plan;
} leap_build;

/* Fills *b. The caller destroys its arena, even on failure. */
leap_status leap_build_plan(leap_build *b, const leap_program *program, const leap_data *data,
                            const leap_build_options *options, leap_error *err);
/* Runs the compiler's passes. Call inside leap_arena_run. */
leap_ir *leap_build_compile(leap_build *b);

/* The numbers that the data hold for the variables of the data block. */
int64_t leap_build_count_data(const leap_build *b);
/* The greatest of that count and of the data's scalar ints. */
int64_t leap_build_find_largest_size(const leap_build *b);

#endif
