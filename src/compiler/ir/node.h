/* The nodes and blocks that the IR is made of. */
#ifndef LEAP_COMPILER_IR_NODE_H
#define LEAP_COMPILER_IR_NODE_H

#include <stdbool.h>
#include <stdint.h>

#include "compiler/ir/op.h"
#include "kernels/model/routine.h"
#include "lang/ast.h"

enum { LEAP_IR_MAX_RANK = 12 };

typedef enum {
    LEAP_STORAGE_LOCAL,
    LEAP_STORAGE_FILE,   /* the variable `name` of the data, or of the initial values */
    LEAP_STORAGE_INPUT,  /* the entry point's input: the unconstrained parameters */
    LEAP_STORAGE_OUTPUT, /* the entry point's output, or one variable of it */
    LEAP_STORAGE_TARGET, /* the log density: only added to, until it is differentiated */
    LEAP_STORAGE_HOSTED, /* has no memory until a READ or a FETCH gives it some */
    LEAP_STORAGE_TAPE,   /* names one value's place on the stack that all tapes share */
    LEAP_STORAGE_BUFFER, /* a local vector that a CALL takes whole */
    LEAP_STORAGE_GIVEN,  /* a second name for a callee's input, which has no derivative */
} leap_storage;

/* Why a pass made an array of data, where that matters afterwards. */
typedef enum {
    LEAP_PURPOSE_PLAIN,
    LEAP_PURPOSE_COPY,    /* the elements of another array that a row loop reads, in its order */
    LEAP_PURPOSE_SUMMARY, /* the sufficient statistics of a collapsed loop */
    LEAP_PURPOSE_COMMON_HALO, /* a few rows of a sharded array, the same on all shards */
    LEAP_PURPOSE_SURPLUS,     /* what only several shards need. With one, its ints are 0 */
    LEAP_PURPOSE_SHIFTS,      /* of the rows that have moved to other shards */
} leap_purpose;

/* What a value can differ by. One that does not vary by chain is data. */
enum { LEAP_BY_CHAIN = 1, LEAP_BY_ROW = 2 };

typedef struct leap_node leap_node;
typedef struct leap_callee leap_callee;
typedef struct leap_ir leap_ir;

typedef struct leap_block {
    leap_node *owner; /* NULL for the setup block */
    leap_node *first, *last;
} leap_block;

/* A node has the fields of the groups that name its operation. In all other groups it has zeros, so
 * a pass may ask any node whether it is, say, a row loop. What an analysis or a pass finds out
 * about nodes is not here, but in that module's own table, by id. */
struct leap_node {
    /* Every node. */
    leap_op op;
    leap_ir_type type;
    unsigned varies; /* its uniformity, as LEAP_BY_* bits: see leap_find_uniformity */
    int id;
    leap_span span;
    const char *name; /* of a memory in generated code; for other nodes, see op.h */
    int n_args;
    leap_node **args;
    /* Runs where the program would not have run it. As a load or an addition it tests its indices;
     * as arithmetic it turns a zero adjoint into zero, whatever its slope. */
    bool is_speculative;
    bool is_per_chain; /* varies by chain, whatever it is made from */

    /* Its place. */
    leap_block *parent; /* NULL for a constant */
    leap_node *previous, *next;
    leap_node *replacement; /* once it is removed: see leap_ir_replace */

    struct {             /* CONSTANT */
        int64_t integer; /* the value or, of a real, its bits */
        double real;
    };

    struct { /* MEMORY, DECLARE */
        leap_storage storage;
        leap_purpose purpose;
        /* The variable of the user's program that it is or copies. NULL for what the compiler or
         * the library made. See compiler/ir/describe.h. */
        const leap_stmt *declaration;
        leap_role role; /* of a DECLARE */
        /* Of an output, which of a draw's variables it is, from 1. Of an input, which parameter
         * it is a view of (compiler/shard/position.c). 0 for all of them. */
        int variable;
        leap_node *fill;   /* the constant that it starts with, or NULL */
        int bytes;         /* of an element, if fewer than 8; otherwise 0 */
        int tile;          /* if not 0, it holds a shard's rows by column, in tiles this high */
        bool is_sharded;   /* see compiler/shard/shard.h */
        bool has_row_axis; /* it could be sharded, even if some use needs all of it */
        int axis;          /* of its rows, as declared; with tiles, it has moved to the front */
    };

    struct {            /* LOAD, STORE, ADD_TO */
        bool is_remote; /* its index is into the whole of a sharded array, not this shard's block */
        bool is_colocated; /* even so it is to that block, once its row loop's rows have moved */
        int log_sign;      /* if not 0, the addition adds this times the logarithm of its value */
    };

    leap_math function;       /* MATH */
    leap_reduction reduction; /* REDUCE */
    bool is_put;              /* EXCHANGE: it stores the border, rather than filling it */
    bool is_sum;              /* EXCHANGE: it adds the border to its owners' rows instead */
    bool is_last_use;         /* MOVE: of its source */

    leap_sweep sweep; /* CALL, REDUCE, EXCHANGE, SCAN */
    bool is_reversed; /* FOR, SCAN */

    struct { /* CALL */
        leap_routine_kind routine;
        const leap_callee *callee; /* the function that the routine calls back, or NULL */
    };

    struct { /* CHECK */
        leap_failure_kind kind;
        const char *place; /* a format for its last value, which is a loop index; or NULL */
        bool is_early;     /* see leap_site */
    };

    struct { /* CHECK, CALL and FOR in the density: see compiler/analysis/effects.h */
        const int *serials; /* the numbers of its loops as written, and then its own; or NULL */
        int depth;          /* how many those loops are */
    };

    struct { /* IF, FOR, WHILE, ENTRY */
        leap_block *body, *otherwise;
    };

    struct {             /* FOR */
        bool is_counted; /* it may end early, and its reverse runs as many iterations as it did */
        /* Each shard runs one block of its iterations. If the density's calls need to know the
         * first of them, that is its last argument. */
        bool is_divided;
        bool is_balanced; /* its blocks are equal in work, and so not those of any array */
        bool needs_rows;  /* its effects keep their order only if it becomes a row loop */
        bool is_row_loop; /* over this shard's rows; args[1] counts those of all shards */
        /* Of a row loop. */
        bool is_shuffled; /* its rows are not in the program's order */
        int shift_bytes;  /* if its rows move to other shards, of a row's shift; otherwise 0 */
        bool may_spill;   /* a shard that would get too many of them passes some on */
        bool has_streams; /* each vector walks its own stretch of the rows */
        int lanes;        /* rows in one vector; 1 leaves the lanes to the chains */
        int vectors;      /* vectors in one iteration */
    };
};

/* count indices, from first on. */
typedef struct {
    leap_node *first, *count;
} leap_ir_range;

typedef struct {
    int count;
    leap_node **nodes;
} leap_node_list;

#endif
