/* A parsed Stan program, and what the compiler can say of it without making machine code, which is
 * the job of jit/code.h. Everything is local. */
#ifndef LEAP_JIT_PROGRAM_H
#define LEAP_JIT_PROGRAM_H

#include <stdbool.h>
#include <stdio.h>

#include "base/status.h"
#include "compiler/analysis/footprint.h"
#include "compiler/tree/collapsing.h"
#include "io/data/data.h"
#include "jit/isa.h"
#include "lang/ast.h"
#include "mpi/comm.h"

typedef struct leap_program leap_program;

typedef struct {
    int n_chains;      /* how many chains each evaluator will hold: it decides the batch width */
    bool checks_terms; /* a statement that adds a term that is not finite rejects the point */
    /* The density's checks on data alone wait for their turn, at a cost in speed. */
    bool keeps_data_checks;
    bool with_initial;     /* also build what leap_model_unconstrain needs */
    bool without_gradient; /* the density alone is computed, and its gradient is left as zeros */
    bool without_jacobian; /* `jacobian +=` adds nothing, in the transforms or in the program */
    bool with_constants;   /* `~`, _lupdf and _lupmf drop nothing */
    leap_collapsing collapsing;
    /* Parameters are local (kernels/model/parameters.h) if at least this many can be. With 0, all
     * are shared. Rows move to their groups' shards only if there are min_local_groups. */
    int64_t min_local_parameters, min_local_groups;
    /* The density becomes CUDA. On the CPU, such a model can only write draws. */
    bool for_gpu;
    leap_words keep, drop;  /* the only variables that draws hold, and those that they leave out */
    const leap_isa *target; /* NULL for this CPU's. Code for another must not be run */
    /* NULL, or ranks that all load code at once. One of each kind of node finds it for the others.
     */
    leap_comm *ranks;
} leap_build_options;

typedef enum {
    LEAP_EXPLAIN_SUMMARY,
    LEAP_EXPLAIN_IR,
    LEAP_EXPLAIN_C,
    LEAP_EXPLAIN_CUDA
} leap_explain_form;

typedef struct {
    leap_explain_form form;
    const char *after; /* if not NULL, compiling stops after this pass, and the IR is printed */
} leap_explain_options;

/* Parses and type-checks the text or, if that is NULL, the file of that name. */
leap_status leap_program_create(const char *name, const char *text, leap_program **out,
                                leap_error *err);
void leap_program_destroy(leap_program *program);
/* Leaves only what it takes to compute some variables from given values of the parameters: those of
 * keep, which must outlive the program, or else the generated quantities that drop leaves. The
 * program then has no density, and reads only the data that it needs. A position holds the values
 * of leap_model_info.given as a trace does, with no transform. */
leap_status leap_program_slice(leap_program *program, leap_words keep, leap_words drop,
                               leap_error *err);
/* The typed tree as it was written, before any slicing. */
const leap_ast *leap_program_tree(const leap_program *program);
const char *leap_program_text(const leap_program *program);
/* The text of each file that it includes, from 0, and then NULL. */
const char *leap_program_included(const leap_program *program, int index);

typedef struct {
    /* Those that the files hold for the variables of the program's data block, less the share that
     * collapsing is expected to spare. A solver counts as the numbers that would take as long. */
    int64_t n_numbers;
    bool collapses; /* if not, a build gets the same code sooner with LEAP_COLLAPSE_NEVER */
} leap_work;

/* Estimates how much data one gradient reads. */
leap_work leap_program_count_work(const leap_program *program, const leap_data *data,
                                  const leap_build_options *options);

/* Lowers the program for this, unless no size is large enough to matter: then *out is all 0. */
leap_status leap_program_measure(const leap_program *program, const leap_data *data,
                                 const leap_build_options *options, bool even_if_small,
                                 leap_footprint *out, leap_error *err);

/* Says how the program would run, or prints its IR, C or CUDA. data may be NULL. */
leap_status leap_program_explain(const leap_program *program, const leap_data *data,
                                 const leap_build_options *options, leap_explain_options what,
                                 int n_shards, FILE *stream, leap_error *err);

#endif
