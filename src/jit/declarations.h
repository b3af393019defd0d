/* What a program's data block declares, in the form that the readers of data take. Local. */
#ifndef LEAP_JIT_DECLARATIONS_H
#define LEAP_JIT_DECLARATIONS_H

#include "base/arena.h"
#include "jit/program.h"

/* Fills the declarations and axes of *options, which then point into the arena and the program. */
leap_status leap_declarations_list(const leap_program *program, leap_arena *arena,
                                   leap_data_options *options, leap_error *err);

/* The axes alone. Call inside leap_arena_run. */
leap_axes leap_declarations_find_axes(leap_arena *arena, const leap_program *program);

#endif
