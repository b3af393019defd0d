/* The operations of the IR. One table, in op.c, gives each its name, operands and result. */
#ifndef LEAP_COMPILER_IR_OP_H
#define LEAP_COMPILER_IR_OP_H

#include <stdbool.h>

typedef enum { LEAP_IR_VOID, LEAP_IR_BOOL, LEAP_IR_INT, LEAP_IR_REAL } leap_ir_type;

/* Parentheses list a node's arguments. Other words in the comments name its fields. */
typedef enum {
    /* Pure values. */
    LEAP_OP_CONSTANT, /* belongs to no block, and equal ones are one node */
    LEAP_OP_SHARD,
    LEAP_OP_N_SHARDS,
    LEAP_OP_ADD,
    LEAP_OP_SUBTRACT,
    LEAP_OP_MULTIPLY,
    LEAP_OP_DIVIDE, /* on ints it truncates, and gives 0 for a zero divisor */
    LEAP_OP_MODULO,
    LEAP_OP_NEGATE,
    LEAP_OP_LESS,
    LEAP_OP_LESS_EQUAL,
    LEAP_OP_EQUAL,
    LEAP_OP_AND,
    LEAP_OP_OR,
    LEAP_OP_NOT,
    LEAP_OP_SELECT,
    LEAP_OP_TO_REAL,
    LEAP_OP_TO_INT,
    LEAP_OP_MATH,     /* (reals...): `function` of them, with no derivative */
    LEAP_OP_DETACH,   /* (f): f, with no derivative */
    LEAP_OP_TANGENT,  /* (f, x, slope): f, whose derivative gains slope times that of x */
    LEAP_OP_VARIABLE, /* (x): x, which Stan's types count as a parameter, so `~` keeps its terms */
    LEAP_OP_RANDOM,   /* (index, stream): that number of the stream, uniform on (0, 1) */

    /* Memory. Indices count from 0, and arrays are row-major. */
    LEAP_OP_MEMORY, /* (dims...); its type is that of its elements */
    LEAP_OP_LOAD,   /* (memory, indices...) */
    LEAP_OP_STORE,  /* (memory, indices..., value) */
    LEAP_OP_ADD_TO, /* (memory, indices..., value) */
    LEAP_OP_PUSH,   /* (tape, value) */
    LEAP_OP_POP,    /* (tape) */
    /* (results, arguments, perhaps wanted): runs `routine` for the Stan function `name`. It reads
     * all of one argument buffer and writes all of the other. */
    LEAP_OP_CALL,

    /* Input and output. In a format, %v stands for the next value and %% for %. */
    LEAP_OP_HAS_INITIAL, /* whether the initial values give `name` */
    /* (condition, values..., `depth` loop indices): fails with the format `name` unless it holds */
    LEAP_OP_CHECK,
    LEAP_OP_PRINT,   /* (values...), with the format `name` */
    LEAP_OP_DECLARE, /* (dims...): declares `name` as the next variable of a draw */

    /* Shards: see compiler/shard/shard.h, and leap_runtime. All but the first three are collective.
     */
    LEAP_OP_READ,   /* (array, total): this shard's block of the data's variable of that name */
    LEAP_OP_REACH,  /* (reached, total, row): adds the row to the set that the slot stands for */
    LEAP_OP_LOCATE, /* (plan, row): its place in an array with that packed border */
    LEAP_OP_FETCH,  /* (halo, array, total, first): fills the halo with the rows from first */
    LEAP_OP_REDUCE, /* (memory): becomes the `reduction` of the shards' copies */
    LEAP_OP_ROUTE,  /* (route, destinations, total, may_spill) */
    LEAP_OP_MOVE,   /* (moved, route, destinations, total, perhaps an array): its rows, or shifts */
    LEAP_OP_PLAN_BORDER, /* (plan, reached, total, words in a row, is_packed) */
    LEAP_OP_EXCHANGE,    /* (array, plan, margin below) */
    /* (states, first, count, margin, start, entering, perhaps factors): the recurrence of
     * kernels/model/scan.h, on `count` rows from `first`, past the states' lower margin. Its
     * reverse has the adjoints of the states and the start in their places; and after any factors,
     * the states and the factors' adjoint. */
    LEAP_OP_SCAN,

    /* Sufficient statistics, which the setup block accumulates: see compiler/collapse/collapse.h.
     * The slot goes_on turns false when the accumulator gives up. */
    LEAP_OP_STATS_OPEN,  /* (goes_on, the fields of a leap_stats_shape...) */
    LEAP_OP_STATS_ADD,   /* (goes_on, row) */
    LEAP_OP_STATS_CLOSE, /* (count, goes_on): collective; counts the summary rows */
    LEAP_OP_STATS_TAKE,  /* (table, total): this shard's block of the summary rows */

    /* Control. */
    LEAP_OP_IF,    /* (condition), `body`, `otherwise` */
    LEAP_OP_FOR,   /* (count), `body`; its value is the index, from 0 */
    LEAP_OP_WHILE, /* (slot), `body`: repeats while the slot is true */
    LEAP_OP_ENTRY, /* `body`: a function that the engine calls after the setup block has run */
    LEAP_N_OPS,
} leap_op;

/* Places among the arguments. */
enum { LEAP_MOVE_SOURCE = 4 };
enum {
    LEAP_SCAN_FIRST = 1,
    LEAP_SCAN_COUNT,
    LEAP_SCAN_MARGIN,
    LEAP_SCAN_START,
    LEAP_SCAN_ENTERING,
    LEAP_SCAN_FACTORS,
    LEAP_SCAN_STATES,
    LEAP_SCAN_FACTORS_ADJOINT,
};

/* What may stand as an argument or a result. The first four are the leap_ir_types. */
typedef enum {
    LEAP_OPERAND_NONE = LEAP_IR_VOID,
    LEAP_OPERAND_BOOL = LEAP_IR_BOOL,
    LEAP_OPERAND_INT = LEAP_IR_INT,
    LEAP_OPERAND_REAL = LEAP_IR_REAL,
    LEAP_OPERAND_ANY,     /* a value of any type */
    LEAP_OPERAND_SAME,    /* a value of the same type as the node's others of this kind */
    LEAP_OPERAND_READ,    /* a memory that the node reads */
    LEAP_OPERAND_WRITTEN, /* a memory that it writes, which is always its first argument */
} leap_operand;

enum { LEAP_MAX_FIXED_OPERANDS = 4 };

typedef struct {
    const char *name;
    leap_operand result;
    leap_operand operands[LEAP_MAX_FIXED_OPERANDS]; /* those that every such node has */
    leap_operand rest;                              /* any further ones */
    bool is_pure;  /* a function of its arguments that cannot trap */
    bool is_cheap; /* about one instruction */
    int n_blocks;
} leap_op_info;

extern const leap_op_info leap_op_table[LEAP_N_OPS];

static inline const leap_op_info *leap_op_describe(leap_op op)
{
    return &leap_op_table[op];
}

/* The functions of kernels/simd/simd.h that the library may call as primitives: each one's name,
 * its count of arguments, and roughly its cost in instructions. */
#define LEAP_EACH_MATH(X)        \
    X(abs, 1, 1)                 \
    X(acos, 1, 16)               \
    X(acosh, 1, 16)              \
    X(asin, 1, 16)               \
    X(asinh, 1, 16)              \
    X(atan, 1, 16)               \
    X(atanh, 1, 16)              \
    X(cbrt, 1, 16)               \
    X(ceil, 1, 16)               \
    X(cos, 1, 16)                \
    X(cosh, 1, 16)               \
    X(digamma, 1, 16)            \
    X(erf, 1, 16)                \
    X(erfc, 1, 16)               \
    X(erfcx, 1, 16)              \
    X(exp, 1, 16)                \
    X(expm1, 1, 16)              \
    X(floor, 1, 16)              \
    X(inv_Phi, 1, 16)            \
    X(lgamma, 1, 16)             \
    X(log, 1, 16)                \
    X(log1p, 1, 16)              \
    X(round, 1, 16)              \
    X(sin, 1, 16)                \
    X(sinh, 1, 16)               \
    X(sqrt, 1, 16)               \
    X(tan, 1, 16)                \
    X(tanh, 1, 16)               \
    X(tgamma, 1, 16)             \
    X(trigamma, 1, 16)           \
    X(trunc, 1, 16)              \
    X(atan2, 2, 16)              \
    X(digamma_difference, 2, 16) \
    X(fmax, 2, 1)                \
    X(fmin, 2, 1)                \
    X(fmod, 2, 16)               \
    X(hypot, 2, 16)              \
    X(lbeta, 2, 16)              \
    X(lgamma_difference, 2, 16)  \
    X(log_gamma_p, 2, 16)        \
    X(log_gamma_p_da, 2, 16)     \
    X(log_gamma_p_dlog, 2, 16)   \
    X(log_gamma_q, 2, 16)        \
    X(log_gamma_q_da, 2, 16)     \
    X(log_gamma_q_dlog, 2, 16)   \
    X(pow, 2, 16)                \
    X(log_beta_tail, 3, 16)      \
    X(log_beta_tail_da, 3, 16)   \
    X(log_beta_tail_db, 3, 16)   \
    X(log_beta_tail_dlog, 3, 16)

#define LEAP_MATH_ENUMERATOR(name, n_args, cost) LEAP_MATH_##name,
typedef enum { LEAP_EACH_MATH(LEAP_MATH_ENUMERATOR) LEAP_N_MATHS } leap_math;

typedef struct {
    const char *name;
    int n_args, cost;
} leap_math_info;

const leap_math_info *leap_math_describe(leap_math function);
/* LEAP_N_MATHS if there is none of that name. */
leap_math leap_math_find(const char *name);

#endif
