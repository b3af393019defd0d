/* What the C and CUDA emitters share: values, memory and control flow are written the same way.
 * Functions named leap_c_* return the text of an expression, and leap_emit_* write statements.
 *
 * Code is written in one of two layouts.
 * - With chains in the lanes, a value that varies by chain is a vector over the batch of chains.
 * - With rows in the lanes, a value that varies by row is a vector over consecutive rows. The code
 *   is unrolled over the batch, so a value that varies by chain has a *copy* for each chain, and
 *   the batch shares every load of data. An iteration may take several vectors of rows. Those are
 *   copies too, and they share every load of a parameter.
 *
 * A branch on a vector, or on copies, becomes a mask. A GPU's threads are its lanes: a row kernel
 * has vectors of one row, and the other kernels have batches of one chain. */
#ifndef LEAP_COMPILER_EMIT_EMIT_H
#define LEAP_COMPILER_EMIT_EMIT_H

#include "base/writer.h"
#include "compiler/ir/numbering.h"
#include "compiler/schedule/schedule.h"

typedef struct leap_emitter leap_emitter;

/* Where one kind of generated code differs from the others. */
typedef struct {
    /* Writes the node and returns true, or leaves it to leap_emit_plain. May be NULL. */
    bool (*intercept)(leap_emitter *e, leap_node *node);
    /* Records a failed check for the chains where `fails` holds. */
    void (*report)(leap_emitter *e, leap_node *check, const leap_node *fails);
    /* Whether each chain has its own chain context and arrays, rather than its lane of a batch's.
     */
    bool has_context_per_chain;
    bool has_simd_sums;     /* a scalar loop may leave the order of its sum to the C compiler */
    bool breaks_under_mask; /* a batch leaves a loop as soon as its last lane has finished */
} leap_dialect;

struct leap_emitter {
    leap_ir *ir;
    const leap_dialect *dialect;
    void *state; /* the dialect's own */
    leap_writer w;
    leap_numbering numbering; /* a variable is named by its node's order */
    int n_chains;             /* in the batch of the function being written */
    leap_node *row_loop;      /* whose function is being written, or NULL */
    int n_rows;               /* in one vector, while rows are in the lanes; otherwise 0 */
    int n_vectors;            /* of rows, in one iteration */
    bool stops_at_failure;    /* the code returns at a rejection, rather than running on */
    bool tests_barriers;      /* code that runs on returns at the next barrier: see effects.h */
    bool counts_progress;     /* the code keeps the counts of loops and outputs in leap_context */
    bool is_lockstep;         /* the threads of a warp must leave together */
    bool shares_arrays;       /* all threads of a block run this code, on the same arrays */
    leap_node *mask;          /* the lanes that are running, or NULL for all */
    leap_node *masked_by;     /* the region that set the mask */
    leap_block mask_block;    /* holds the nodes that are made for masks */
    leap_node_list masks;     /* the same, which are numbered after the program's */
    int line;                 /* the line of the program that was cited last */
};

#define LEAP_TEXT(e, ...) leap_arena_format((e)->ir->arena, __VA_ARGS__)

/* value.c */
/* How many lanes, and how many copies, a value of this variance has in the current layout. */
int leap_c_lanes(const leap_emitter *e, unsigned variance);
int leap_c_copies(const leap_emitter *e, unsigned variance);
/* A copy is numbered chain * n_vectors + vector, so that its number also finds the copies of its
 * operands. These convert between that and its place among the copies of one value. */
int leap_c_copy_at(const leap_emitter *e, unsigned variance, int place);
int leap_c_place_of(const leap_emitter *e, unsigned variance, int copy);
/* NOLINTBEGIN(bugprone-macro-parentheses): copy is declared here */
#define LEAP_EACH_COPY(copy, e, variance)                             \
    for (int place = 0, copy = 0; place < leap_c_copies(e, variance); \
         (copy) = leap_c_copy_at(e, variance, ++place))
/* NOLINTEND(bugprone-macro-parentheses) */
const char *leap_c_type(const leap_emitter *e, leap_ir_type type, int lanes);
/* The name of a function of kernels/simd/simd.h for this type, such as leap_int_load_x4. */
const char *leap_c_function(const leap_emitter *e, leap_ir_type type, const char *name, int lanes);
/* A number that no other node of the file has. */
int leap_c_number(const leap_emitter *e, const leap_node *node);
const char *leap_c_name(const leap_emitter *e, const leap_node *node);
/* The variable that holds one copy of a value or a memory. */
const char *leap_c_variable(const leap_emitter *e, const leap_node *node, int copy);
/* One copy of a value, widened to this many lanes. */
const char *leap_c_operand(const leap_emitter *e, const leap_node *node, int copy, int lanes);
const char *leap_c_lane(const leap_emitter *e, const leap_node *node, int copy, int lane);
const char *leap_c_bool(bool holds);
/* The text as a string literal. */
const char *leap_c_string(const leap_emitter *e, const char *text);
void leap_c_define(leap_emitter *e, const leap_node *node, int copy, const char *value);
void leap_emit_value(leap_emitter *e, const leap_node *node);

/* memory.c */
const char *leap_c_element_type(const leap_emitter *e, const leap_node *memory);
/* Sets target to the result of a call that gives NULL on failure, and then returns. */
void leap_emit_allocation(leap_emitter *e, const char *target, const char *type, const char *call);
/* The number of an array's elements, counting an empty one as 1. */
const char *leap_c_length(const leap_emitter *e, const leap_node *array);
/* The rank and the sizes of a memory or a declaration, as two arguments. */
const char *leap_c_dims(const leap_emitter *e, const leap_node *node);
void leap_emit_fill(leap_emitter *e, const char *array, const char *count, const char *value);
/* Sets target to count words of scratch, or returns if there are none. */
void leap_emit_scratch(leap_emitter *e, const char *target, const char *type, const char *count);
bool leap_uses_scratch(const leap_emitter *e, const leap_node *memory);
void leap_emit_memory(leap_emitter *e, const leap_node *memory);

/* shards.c: calls of the runtime for data, collectives and sufficient statistics */
/* The memory's leap_array. total is the length of its first or sharded axis in all, or NULL. */
const char *leap_c_array(const leap_emitter *e, const leap_node *memory, const leap_node *total);
/* The head of a loop over the rows that the context names: see leap_keeps_to_given_rows. */
const char *leap_c_given_rows(const leap_emitter *e, const char *index, const leap_node *count);
void leap_emit_fill_of_given_rows(leap_emitter *e, const leap_node *array);
/* Makes the shards agree before a print, which must not follow a failure in another shard's rows.
 */
void leap_emit_agreement(leap_emitter *e, const leap_node *print);
void leap_emit_shard_service(leap_emitter *e, const leap_node *node);
/* The initialiser of the leap_collective for a statement of the density. */
const char *leap_c_collective(const leap_emitter *e, const leap_node *node);

/* access.c */
/* With rows in the lanes, the row that a lane of a copy has. */
const char *leap_c_row(const leap_emitter *e, int copy, int lane);
/* The number of the element that a scalar access is to. */
const char *leap_c_element(const leap_emitter *e, const leap_node *access, int copy);
/* The variable that one copy of an addition to a slot changes. */
const char *leap_c_sum(const leap_emitter *e, const leap_node *addition, int copy);
void leap_emit_access(leap_emitter *e, const leap_node *access);

/* logs.c: before the row loop, at an addition with a log_sign, and after the loop */
void leap_emit_products(leap_emitter *e);
void leap_emit_factor(leap_emitter *e, const leap_node *addition);
void leap_emit_logarithms(leap_emitter *e);

/* statement.c */
leap_emitter leap_emitter_start(leap_ir *ir, const leap_dialect *dialect, FILE *stream);
/* A mask that is no part of the program, which the caller then defines. */
leap_node *leap_new_mask(leap_emitter *e, unsigned variance);
/* Ends the first side of an `if` and starts the second. */
void leap_emit_else(leap_emitter *e);
/* The first and last statements of a function that may use the tape. */
void leap_emit_tape_start(leap_emitter *e);
void leap_emit_tape_end(leap_emitter *e);
/* Returns from the function if the condition holds. */
void leap_emit_stop(leap_emitter *e, const char *condition);
/* The initialiser of a check's leap_site. */
const char *leap_c_site(const leap_emitter *e, const leap_node *check);
/* The arguments of a check or a print from first on, each as a real after a comma. */
const char *leap_c_shown(const leap_emitter *e, const leap_node *node, int first, int copy,
                         int lanes);
/* Writes a node with its line, its barrier and the dialect's changes. */
void leap_emit_node(leap_emitter *e, leap_node *node);
/* Writes the node alone, as every dialect would by default. */
void leap_emit_plain(leap_emitter *e, leap_node *node);
void leap_emit_block(leap_emitter *e, leap_block *block);

/* call.c */
void leap_emit_call(leap_emitter *e, const leap_node *call);
/* The forward and reverse functions of all the program's callees. */
void leap_emit_callees(const leap_emitter *program);

#endif
