/* The loop IR: structured control flow around scalar values that are defined once, and memories
 * that are read and written explicitly. A memory is an array or, with no dimensions, a scalar slot.
 *
 * A node may use what precedes it in its own block or an enclosing one. The outermost block is the
 * setup block. It prepares the data and ends with the entry points, which therefore see all of it.
 *
 * This header has the IR of a whole program. It brings in those of the operations (op.h), the nodes
 * (node.h), the builder (builder.h) and the queries (query.h), which every pass needs. */
#ifndef LEAP_COMPILER_IR_IR_H
#define LEAP_COMPILER_IR_IR_H

#include <stdio.h>

#include "base/arena.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/query.h"
#include "compiler/tree/plan.h"

enum { LEAP_CONSTANT_BUCKETS = 1024 };

/* What `explain` says of a loop over data. */
typedef struct {
    leap_span span;
    const char *text;
} leap_note;

/* A trial compilation may look at the data, and collects what it learns about their sizes. */
typedef struct {
    const leap_data_view *view;
    leap_comparisons comparisons;
    const struct leap_library_bucket *library;
    const char *repeated_loop; /* as in the plan */
} leap_trial;

/* How a GPU's block runs one of the density's loops outside the rows. A loop that is both chooses
 * by its count at run time. One that is neither runs on one thread. */
typedef struct {
    /* Each thread can take some of the iterations, which are independent but for reductions and one
     * scan. */
    bool is_thread_parallel;
    /* It contains a thread-parallel loop, so all threads go through it together. */
    bool is_cooperative;
} leap_loop_threads;

/* The code of a program or of a callee, with all that one pass leaves for a later one. Quoted names
 * are those of compiler/compiler.c's table. */
struct leap_ir {
    /* What the driver gives the passes. */
    leap_arena *arena;
    const leap_ast *ast;
    const leap_plan *plan;
    leap_trial *trial;   /* NULL unless the passes run only to complete the plan */
    bool keeps_barriers; /* no pass may set a loop's needs_rows */

    /* The code, from "lower" on. */
    leap_block setup;
    leap_node *density, *write, *unconstrain; /* the entry points; unconstrain may be NULL */
    leap_node *position, *target;             /* the density's input, and the sum of its terms */
    leap_node *constants[LEAP_CONSTANT_BUCKETS];
    int n_nodes; /* one more than the greatest id */
    bool is_callee;
    leap_callee **callees; /* the head of the program's list, which their own IRs share */
    /* A callee's argument buffers. input is NULL if it has no gradient. */
    leap_node *input, *output;

    /* From "choose-batch-width" on. */
    int batch_width;
    bool has_barriers; /* the density cannot always run on after a failure, so its batch is 1 */
    /* From "choose-shards" on; NULL while it is empty. */
    struct leap_partition *partition;
    /* From "collapse" on: the row loops that have a summary loop, ending with a NULL loop. */
    const struct leap_collapsed *collapsed;
    /* From "differentiate" on. */
    leap_node *result;    /* the density's output, which replaces the target */
    leap_node *row_terms; /* the scalar slot that sums the divided loops' terms */
    leap_node *reverse;   /* a callee's entry point for its reverse sweep, or NULL */
    /* From "choose-given-rows" on: a draw's divided loops run only over the rows that the context
     * names. */
    bool writes_rows_apart;
    /* From "schedule-threads" on: by id, for the density's loops. */
    const leap_loop_threads *loop_threads;
    /* From "choose-draw-kernels" on: the loops of a draw that run on the GPU. */
    const struct leap_offloading *offloading;

    /* What any pass has to tell `explain`. */
    int n_notes;
    leap_note *notes;
};

/* A function of the program that is compiled on its own, for one chain at a time. */
struct leap_callee {
    int number;
    const leap_function *function;
    const char *variant; /* of a recursive function: which arguments are data, and so on */
    leap_ir ir;          /* its density is the forward sweep */
    leap_callee *next;
};

void leap_list_append(leap_ir *ir, leap_node_list *list, leap_node *node);
/* Appends the node unless the list has it. */
void leap_list_include(leap_ir *ir, leap_node_list *list, leap_node *node);
/* The node's place in the list, or -1. */
int leap_list_find(const leap_node_list *list, const leap_node *node);

/* The first of the program's callees, or NULL. */
leap_callee *leap_ir_callees(const leap_ir *ir);

void leap_add_note(leap_ir *ir, leap_span span, const char *text);

/* Refuses the program, pointing at span. */
_Noreturn void leap_ir_refuse(const leap_ir *ir, leap_span span, const char *format, ...)
    LEAP_PRINTF(3, 4);

const char *leap_routine_name(const leap_node *call);
void leap_ir_print(leap_ir *ir, FILE *stream);
/* Abandons the arena, naming the pass and the fault, unless the IR is well formed. */
void leap_ir_verify(leap_ir *ir, const char *pass);

#endif
