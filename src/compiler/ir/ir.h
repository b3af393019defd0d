/* The loop IR: structured control flow around scalar values that are defined once, and memories
 * (arrays, or cells when they have no dimensions) that are read and written explicitly.
 *
 * A node may use what precedes it in its own block or an enclosing one. The root block prepares the
 * data and ends with the program's other parts, which therefore see all of it. */
#ifndef LEAP_COMPILER_IR_IR_H
#define LEAP_COMPILER_IR_IR_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"
#include "compiler/ir/op.h"
#include "compiler/tree/plan.h"
#include "kernels/model/routine.h"
#include "lang/ast.h"

enum { LEAP_IR_MAX_RANK = 12 };

typedef enum {
    LEAP_STORAGE_LOCAL,
    LEAP_STORAGE_FILE,   /* the variable name of the data, or of the initial values */
    LEAP_STORAGE_INPUT,  /* the part's input: the unconstrained parameters */
    LEAP_STORAGE_OUTPUT, /* the entry point's output, or one variable of it */
    LEAP_STORAGE_TARGET, /* the log density: only added to, until it is differentiated */
    LEAP_STORAGE_HOSTED, /* has no memory until a READ or a FETCH gives it some */
    LEAP_STORAGE_TAPE,   /* names one value's place on the stack that all tapes share */
    LEAP_STORAGE_BUFFER, /* a local vector that a CALL takes whole */
    LEAP_STORAGE_GIVEN,  /* a callee's input again, where it is read as data */
} leap_storage;

/* Why a pass made an array of data, where that matters afterwards. */
typedef enum {
    LEAP_PURPOSE_PLAIN,
    LEAP_PURPOSE_COPY,    /* the elements of another array that a row loop reads, in its order */
    LEAP_PURPOSE_SUMMARY, /* the sufficient statistics of a collapsed loop */
    LEAP_PURPOSE_COMMON_HALO, /* a few rows of a sharded array, the same on all shards */
} leap_purpose;

/* What a value can differ by. One that does not vary by chain is data. */
enum { LEAP_BY_CHAIN = 1, LEAP_BY_ROW = 2 };

typedef struct leap_node leap_node;
typedef struct leap_callee leap_callee;

typedef struct leap_block {
    leap_node *owner; /* NULL for the root */
    leap_node *first, *last;
} leap_block;

struct leap_node {
    leap_op op;
    leap_ir_type type;
    int id;
    leap_span span;
    int n_args;
    leap_node **args;
    int64_t integer;
    double real;
    const char *name;
    /* MEMORY, DECLARE: the variable of the user's program that it is or copies. NULL for what the
     * compiler or the library made. See compiler/ir/describe.h. */
    const leap_stmt *declaration;

    leap_block *parent, *body, *otherwise;
    leap_node *previous, *next;

    /* Runs where the program would not have run it. As a load or an addition it tests its indices;
     * as arithmetic it turns a zero adjoint into zero, whatever its slope. */
    bool is_speculative;
    bool is_per_chain;         /* varies by chain, whatever it is made from */
    leap_storage storage;      /* MEMORY */
    leap_node *fill;           /* MEMORY: the constant that it starts with, or NULL */
    int tile;                  /* MEMORY: if not 0, a shard's rows, by column in tiles this high */
    leap_failure_kind kind;    /* CHECK */
    const char *place;         /* CHECK: a format for its last value, a loop index, or NULL */
    bool is_reversed;          /* FOR */
    bool is_counted;           /* FOR: its reverse runs as many iterations as it did */
    bool is_row_loop;          /* FOR: over this shard's rows; args[1] counts those of all shards */
    int lanes;                 /* row loop: rows in one vector; 1 leaves the lanes to the chains */
    int vectors;               /* row loop: those in one iteration */
    bool has_streams;          /* row loop: each vector walks its own stretch of the rows */
    int log_sign;              /* ADD_TO: if not 0, it adds this times the log of its value */
    leap_math function;        /* MATH */
    leap_routine_kind routine; /* CALL */
    leap_reduction reduction;  /* REDUCE */
    leap_role role;            /* DECLARE */
    int variable; /* OUTPUT memory: which of a draw's variables, from 1; or 0 for the whole output
                   */
    leap_sweep sweep;          /* CALL */
    const leap_callee *callee; /* CALL, or NULL */

    /* The program's order, in the density: see compiler/analysis/effects.h. */
    const int *serials; /* CHECK, CALL, FOR: those of its loops as written, then its own; or NULL */
    int depth;          /* the number of those loops */
    bool is_early;      /* CHECK: see leap_site */
    bool is_shuffled;   /* row loop: its rows are not in the program's order */
    bool needs_rows;    /* FOR: its effects keep their order only if it becomes a row loop */

    /* The partition: see compiler/shard/shard.h. */
    bool has_row_axis;    /* MEMORY: even if some use keeps it from being sharded */
    bool is_sharded;      /* MEMORY, DECLARE */
    int axis;             /* that is sharded, as it was declared; with tiles, it has moved first */
    int bytes;            /* MEMORY: of an element, if fewer than 8 */
    leap_purpose purpose; /* MEMORY */
    bool is_divided;      /* FOR */
    bool is_remote;       /* LOAD */

    /* The passes' working state. */
    unsigned varies;        /* see leap_find_uniformity */
    leap_node *replacement; /* see leap_ir_replace */
};

/* count indices, from first on. */
typedef struct {
    leap_node *first, *count;
} leap_ir_range;

typedef struct {
    int count;
    leap_node **nodes;
} leap_node_list;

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
typedef struct leap_ir {
    /* What the driver gives the passes. */
    leap_arena *arena;
    const leap_ast *ast;
    const leap_plan *plan;
    leap_trial *trial;   /* NULL unless the passes run only to complete the plan */
    bool keeps_barriers; /* no loop may come to need rows */

    /* The code, from "lower" on. */
    leap_block setup;
    leap_node *density, *write, *unconstrain; /* the entry points; unconstrain may be NULL */
    leap_node *position, *target;             /* the density's input, and the sum of its terms */
    leap_node *constants[LEAP_CONSTANT_BUCKETS];
    int n_nodes;           /* one more than the greatest id */
    leap_callee **callees; /* the head of the program's list, which their own IRs share */
    bool is_callee;
    leap_node *input,
        *output; /* a callee's argument buffers; input is NULL if it has no gradient */

    /* From "find-rows" on: the first loop over long data that is no row loop, and why not. */
    leap_note whole_loop;
    /* From "choose-batch-width" on. */
    int batch_width;
    bool has_barriers; /* the density cannot always run on after a failure, so its batch is 1 */
    /* From "choose-shards" on; NULL while it is empty. */
    struct leap_partition *partition;
    /* From "collapse" on: the row loops that have a summary loop, ending with a NULL loop. */
    const struct leap_collapsed *collapsed;
    /* From "differentiate" on. */
    leap_node *result;    /* the density's output, which replaces the target */
    leap_node *row_terms; /* the scalar slot that sums the row loops' terms */
    leap_node *reverse;   /* a callee's entry point for its reverse sweep, or NULL */
    /* From "schedule-threads" on: by id, for the density's loops. */
    const leap_loop_threads *loop_threads;
    /* From "choose-draw-kernels" on: the loops of a draw that run on the GPU. */
    const struct leap_offloading *offloading;

    /* What any pass has to tell `explain`. */
    int n_notes;
    leap_note *notes;
} leap_ir;

/* A function of the program that is compiled on its own, for one chain at a time. */
struct leap_callee {
    int number;
    const leap_function *function;
    const char *variant; /* of a recursive function: which arguments are data, and so on */
    leap_ir ir;          /* its density is the forward sweep */
    leap_callee *next;
};

/* New nodes go into block, ahead of before, or at the end if that is NULL. */
typedef struct {
    leap_ir *ir;
    leap_block *block;
    leap_node *before;
    leap_span span;
} leap_builder;

leap_builder leap_builder_before(leap_ir *ir, leap_node *node);
leap_builder leap_builder_after(leap_ir *ir, leap_node *node);
/* At the start, and at the end, of a block that belongs to a node. */
leap_builder leap_builder_at_start(leap_ir *ir, leap_block *block);
leap_builder leap_builder_inside(leap_ir *ir, leap_block *block);

leap_node *leap_ir_bool(leap_ir *ir, bool value);
leap_node *leap_ir_int(leap_ir *ir, int64_t value);
leap_node *leap_ir_real(leap_ir *ir, double value);
leap_node *leap_ir_zero(leap_ir *ir, leap_ir_type type);

/* Adds a node as it is. Control nodes get empty blocks. */
leap_node *leap_ir_add(leap_builder *b, leap_op op, leap_ir_type type, int n_args,
                       leap_node *const *args);
/* Adds a node like the given one, with these arguments and empty blocks. */
leap_node *leap_ir_add_like(leap_builder *b, const leap_node *node, leap_node *const *args);

/* Pure operations, which fold where they can. */
leap_node *leap_ir_unary(leap_builder *b, leap_op op, leap_node *x);
leap_node *leap_ir_binary(leap_builder *b, leap_op op, leap_node *x, leap_node *y);
leap_node *leap_ir_select(leap_builder *b, leap_node *condition, leap_node *x, leap_node *y);
leap_node *leap_ir_offset(leap_builder *b, leap_node *x, int64_t by);
leap_node *leap_ir_not_negative(leap_builder *b, leap_node *x); /* max(x, 0) */
leap_node *leap_lies_in(leap_builder *b, leap_node *index, leap_ir_range range);
/* A simpler value equal to op(args), or NULL. It may add nodes. */
leap_node *leap_ir_fold(leap_builder *b, leap_op op, leap_node *const *args);

leap_node *leap_ir_memory(leap_builder *b, leap_ir_type type, const char *name, int rank,
                          leap_node *const *dims);
leap_node *leap_ir_slot(leap_builder *b, const char *name, leap_node *fill);
leap_node *leap_ir_load(leap_builder *b, leap_node *memory, leap_node *const *index);
/* op is LEAP_OP_STORE or LEAP_OP_ADD_TO. */
leap_node *leap_ir_write(leap_builder *b, leap_op op, leap_node *memory, leap_node *const *index,
                         leap_node *value);

leap_node *leap_ir_buffer(leap_builder *b, const char *name, leap_node *length);
/* Stores an int or a real in a frame, and loads an int from one. */
leap_node *leap_ir_put(leap_builder *b, leap_node *frame, leap_node *word, leap_node *value);
leap_node *leap_ir_get_int(leap_builder *b, leap_node *frame, leap_node *word);
leap_node *leap_ir_call(leap_builder *b, leap_routine_kind routine, const char *name,
                        leap_node *results, leap_node *arguments);

/* Adds an IF, FOR or WHILE and moves the builder into its body; leap_ir_close moves it past. */
leap_node *leap_ir_open(leap_builder *b, leap_op op, leap_node *argument);
void leap_ir_close(leap_builder *b, leap_node *region);

/* A removed node keeps its links, so a walk that stands on it can go on. */
void leap_ir_remove(leap_node *node);
void leap_ir_move(leap_builder *b, leap_node *node);
/* Moves all of a block's nodes. */
void leap_ir_splice(leap_builder *b, leap_block *block);
/* Removes node. Its users turn to value at their next leap_ir_resolve. */
void leap_ir_replace(leap_node *node, leap_node *value);
/* Makes everything in the region that uses `from` use `to`. */
void leap_ir_redirect(leap_node *region, const leap_node *from, leap_node *to);
void leap_ir_drop_arg(leap_node *node, int position);
/* Copy one node, with empty blocks, or all of a block. copies[id] receives each node's copy, and
 * stands for that node as an argument. */
leap_node *leap_ir_copy(leap_builder *b, const leap_node *node, leap_node **copies);
void leap_ir_copy_block(leap_builder *b, leap_block *block, leap_node **copies);
void leap_ir_resolve(leap_node *user);
void leap_ir_resolve_all(leap_ir *ir);

void leap_list_append(leap_ir *ir, leap_node_list *list, leap_node *node);
/* Appends the node unless the list has it. */
void leap_list_include(leap_ir *ir, leap_node_list *list, leap_node *node);
/* The node's place in the list, or -1. */
int leap_list_find(const leap_node_list *list, const leap_node *node);

/* Walks in program order: each node, then what it contains. */
leap_node *leap_ir_walk(const leap_node *node, const leap_node *top);
/* NOLINTBEGIN(bugprone-macro-parentheses): n is declared here */
#define LEAP_EACH_NODE(n, ir) for (leap_node *n = (ir)->setup.first; n; (n) = leap_ir_walk(n, NULL))
#define LEAP_EACH_WITHIN(n, top) for (leap_node *n = (top); n; (n) = leap_ir_walk(n, (top)))
/* NOLINTEND(bugprone-macro-parentheses) */

bool leap_ir_is_constant(const leap_node *node, double value);
bool leap_ir_is_math(const leap_node *node, leap_math function);
bool leap_ir_is_cheap(const leap_node *node);
bool leap_ir_is_array(const leap_node *node);
bool leap_ir_is_loop(const leap_node *node);
/* The condition of a loop that is all one branch, on nothing that changes unless it is taken; or
 * NULL. Once that fails, the later iterations have nothing to do. */
leap_node *leap_ir_lasting_condition(const leap_node *loop);
/* Whether it is a CALL that must run for one chain at a time, even if nothing reads its results. */
bool leap_ir_runs_program(const leap_node *node);
bool leap_ir_is_stats_step(const leap_node *node);
bool leap_ir_is_shard_service(const leap_node *node);
/* The memory that the node reads or writes, or NULL. */
leap_node *leap_ir_read_memory(const leap_node *node);
leap_node *leap_ir_written_memory(const leap_node *node);
/* Whether it is a LOAD, STORE or ADD_TO, whose indices start at args[1]. */
bool leap_ir_is_access(const leap_node *node);
leap_node *leap_ir_last_arg(const leap_node *node);
/* Whether node is region or lies somewhere inside it. */
bool leap_ir_within(const leap_node *node, const leap_node *region);
/* The statement of the root, or the part, that is or holds the node. */
leap_node *leap_ir_top(leap_node *node);
/* The block's statement that is or holds the node, or NULL. */
leap_node *leap_ir_statement_in(const leap_block *block, leap_node *node);
/* NULL if the node is in no loop. */
leap_node *leap_outermost_loop_around(const leap_node *node);
/* x, if the count is max(x, 0); otherwise the count. */
leap_node *leap_bare_count(leap_node *count);
bool leap_same_count(leap_node *first, leap_node *second);
bool leap_is_data_load(const leap_ir *ir, const leap_node *node);
/* Whether the statement reads data inside a loop. */
bool leap_loops_over_data(const leap_ir *ir, leap_node *statement);
int leap_element_bytes(const leap_node *memory);
/* How many arguments of the region's nodes are this one. */
int leap_ir_count_uses(leap_node *region, const leap_node *argument);
bool leap_ir_uses(leap_node *region, const leap_node *argument);
bool leap_ir_writes(leap_node *region, const leap_node *memory);

/* By id, for each array at the top of the root: the last node that names it, or else itself. */
leap_node **leap_find_last_users(leap_ir *ir);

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
