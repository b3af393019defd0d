/* The inside of a program, for the files of this folder. */
#ifndef LEAP_JIT_PROGRAM_IMPL_H
#define LEAP_JIT_PROGRAM_IMPL_H

#include "base/arena.h"
#include "compiler/provenance/reductions.h"
#include "jit/program.h"

struct leap_program {
    leap_arena *arena;
    leap_ast *ast; /* to compile */
    /* Only in a sliced program: the tree as it was written, the variables that draws hold, and the
     * reductions that it takes from a fit. */
    const leap_ast *whole;
    leap_words kept;
    leap_reduction_plan reductions;
};

#endif
