/* What the engine's own files know of programs, modules and models. */
#ifndef LEAP_JIT_PROGRAM_IMPL_H
#define LEAP_JIT_PROGRAM_IMPL_H

#include "base/arena.h"
#include "compiler/provenance/reductions.h"
#include "jit/program.h"
#include "kernels/model/abi.h"
#include "lang/ast.h"
#include "model/model.h"
#include "runtime/workspace.h"

struct leap_program {
    leap_arena *arena;
    leap_ast *ast;
    /* If the program is narrowed: the tree as it was written, and the variables that draws hold. */
    const leap_ast *whole;
    leap_words kept;
    leap_reduction_plan reductions;       /* and what it takes from a fit's */
    const struct leap_callback *callback; /* NULL, or its density */
};

struct leap_module {
    const leap_program *program;
    void *handle;
    const leap_compiled *compiled;
    leap_module_info info;
    bool *is_dropped; /* for each parameter of a callback */
};

struct leap_model {
    leap_workspace workspace; /* prepare's, which owns the data's arrays and the outputs' shapes */
    const leap_module *module;
    leap_model_options options;
    void *data;
    int64_t *offsets; /* of the outputs */
    int64_t *rows;    /* as leap_compiled.count_rows gives them */
    leap_model_info info;
};

/* Has leap_evaluator_write call this in the place of leap_compiled.write. The context is that of a
 * leap_workspace. */
typedef void leap_delegate(void *owner, leap_context *context, const double *position,
                           double *values);
void leap_evaluator_delegate(leap_evaluator *evaluator, leap_delegate *write, void *owner);

#endif
