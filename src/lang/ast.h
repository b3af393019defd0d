/* The syntax tree of a Stan program. Every node lives in the arena that it was parsed into. */
#ifndef LEAP_LANG_AST_H
#define LEAP_LANG_AST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* file indexes leap_ast.files. Lines and columns count from 1. */
typedef struct {
    int file, line, column;
} leap_span;

typedef enum {
    LEAP_TYPE_VOID,
    LEAP_TYPE_INT,
    LEAP_TYPE_REAL,
    LEAP_TYPE_VECTOR,
    LEAP_TYPE_ROW_VECTOR,
    LEAP_TYPE_MATRIX,
    LEAP_TYPE_COMPLEX,
    LEAP_TYPE_COMPLEX_VECTOR,
    LEAP_TYPE_COMPLEX_ROW_VECTOR,
    LEAP_TYPE_COMPLEX_MATRIX,
    LEAP_TYPE_TUPLE,
    LEAP_TYPE_FUNCTION,
    LEAP_TYPE_STRING,
    LEAP_TYPE_ANY, /* `any`: library source only */
} leap_type_kind;

/* A type without sizes: array_rank array dimensions around an element of the given kind. */
typedef struct leap_type {
    leap_type_kind kind;
    int array_rank;
    int n_members; /* tuples */
    const struct leap_type *members;
} leap_type;

typedef struct leap_expr leap_expr;
typedef struct leap_stmt leap_stmt;
typedef struct leap_function leap_function;

typedef enum {
    LEAP_OPERATOR_NONE, /* plain assignment */
    LEAP_OPERATOR_OR,
    LEAP_OPERATOR_AND,
    LEAP_OPERATOR_EQUAL,
    LEAP_OPERATOR_NOT_EQUAL,
    LEAP_OPERATOR_LESS,
    LEAP_OPERATOR_LESS_EQUAL,
    LEAP_OPERATOR_GREATER,
    LEAP_OPERATOR_GREATER_EQUAL,
    LEAP_OPERATOR_ADD,
    LEAP_OPERATOR_SUBTRACT,
    LEAP_OPERATOR_MULTIPLY,
    LEAP_OPERATOR_DIVIDE,
    LEAP_OPERATOR_INT_DIVIDE,
    LEAP_OPERATOR_MODULO,
    LEAP_OPERATOR_LEFT_DIVIDE,
    LEAP_OPERATOR_ELEMENT_MULTIPLY,
    LEAP_OPERATOR_ELEMENT_DIVIDE,
    LEAP_OPERATOR_POWER,
    LEAP_OPERATOR_ELEMENT_POWER,
    LEAP_OPERATOR_NOT,
    LEAP_OPERATOR_NEGATE,
    LEAP_OPERATOR_PLUS,
    LEAP_OPERATOR_TRANSPOSE,
} leap_operator;

/* `i` has only first, which is an int or an int array. `a:b` is a range; either end may be NULL,
 * and both are for `:` and for an omitted index. */
typedef struct {
    bool is_range;
    leap_expr *first, *last;
} leap_index;

typedef enum {
    LEAP_EXPR_INT,        /* integer */
    LEAP_EXPR_REAL,       /* real */
    LEAP_EXPR_IMAGINARY,  /* real */
    LEAP_EXPR_STRING,     /* name: the text between the quotes */
    LEAP_EXPR_VARIABLE,   /* name */
    LEAP_EXPR_UNARY,      /* op, args[0] */
    LEAP_EXPR_BINARY,     /* op, args[0], args[1] */
    LEAP_EXPR_TERNARY,    /* args[0] ? args[1] : args[2] */
    LEAP_EXPR_CALL,       /* name, args, function; `target()` too */
    LEAP_EXPR_INDEX,      /* args[0], indices */
    LEAP_EXPR_MEMBER,     /* args[0], integer: a tuple's member, from 1 */
    LEAP_EXPR_ARRAY,      /* {args} */
    LEAP_EXPR_ROW_VECTOR, /* [args] */
    LEAP_EXPR_TUPLE,      /* (args) */
} leap_expr_kind;

struct leap_expr {
    leap_expr_kind kind;
    leap_span span;
    leap_type type; /* set by the checker */
    int64_t integer;
    double real;
    const char *name;
    leap_operator op;
    int n_args;
    leap_expr **args;
    int n_indices;
    leap_index *indices;
    bool has_bar; /* a call written f(y | ...) */
    /* Set by the checker to the definition that a call, or a function passed by name, resolves to.
     * NULL for a built-in function. */
    const leap_function *function;
    int height;   /* the most nodes on a path down from this one, itself included */
    bool is_data; /* set by the checker where Stan lets this be passed as a `data` argument */
};

/* A declared type, with its sizes and constraints. */
typedef struct leap_sized_type {
    leap_type type;
    /* The array sizes, then one for a vector or two for a matrix: a square type repeats its one. */
    int n_sizes;
    leap_expr **sizes;
    leap_expr *lower, *upper, *offset, *multiplier;
    const char *constraint; /* the keyword of a constrained type, such as "simplex", or NULL */
    struct leap_sized_type *members; /* tuples: type.n_members of them */
} leap_sized_type;

typedef enum {
    LEAP_STMT_DECLARE,  /* name, declared, value or NULL; `real a, b;` gives two of these */
    LEAP_STMT_ASSIGN,   /* place op= value */
    LEAP_STMT_TILDE,    /* value, lower, upper: see below */
    LEAP_STMT_TARGET,   /* target += value */
    LEAP_STMT_JACOBIAN, /* jacobian += value */
    LEAP_STMT_CALL,     /* value */
    LEAP_STMT_IF,       /* value, body, otherwise or NULL */
    LEAP_STMT_WHILE,    /* value, body */
    LEAP_STMT_FOR,      /* name in lower:upper, body */
    LEAP_STMT_FOR_EACH, /* name in value, body */
    LEAP_STMT_BLOCK,    /* statements; also `;`, and `profile`, which has a name */
    LEAP_STMT_RETURN,   /* value or NULL */
    LEAP_STMT_BREAK,
    LEAP_STMT_CONTINUE,
    LEAP_STMT_PRINT,       /* args */
    LEAP_STMT_REJECT,      /* args */
    LEAP_STMT_FATAL_ERROR, /* args */
} leap_stmt_kind;

typedef struct {
    bool exists;
    const leap_function *function; /* NULL if it is built in */
} leap_overload;

/* For `y ~ normal(a, b) T[lower, upper]`, value is the call normal(y, a, b). The checker renames it
 * to normal_lpdf or normal_lpmf, and finds the overloads of lcdf and lccdf that take a bound.
 * Between two bounds, lccdf and density exist only if they take the same arguments as lcdf. */
struct leap_stmt {
    leap_stmt_kind kind;
    leap_span span;
    const char *name;
    leap_sized_type *declared;
    leap_expr *place, *value, *lower, *upper;
    leap_operator op;
    leap_overload lcdf, lccdf, density;
    leap_stmt *body, *otherwise;
    int n_statements;
    leap_stmt **statements;
    int n_args;
    leap_expr **args;
};

typedef struct {
    const char *name;
    leap_span span;
    leap_type type;
    bool is_data;
} leap_argument;

struct leap_function {
    const char *name;
    leap_span span;
    leap_type result;
    int n_arguments;
    leap_argument *arguments;
    leap_stmt *body; /* NULL in a forward declaration */
};

typedef enum {
    LEAP_BLOCK_DATA,
    LEAP_BLOCK_TRANSFORMED_DATA,
    LEAP_BLOCK_PARAMETERS,
    LEAP_BLOCK_TRANSFORMED_PARAMETERS,
    LEAP_BLOCK_MODEL,
    LEAP_BLOCK_GENERATED_QUANTITIES,
    LEAP_N_BLOCKS,
} leap_block_kind;

typedef struct {
    const char *path;
    const char *text; /* NUL-terminated */
} leap_source_file;

typedef struct {
    int n_files;
    leap_source_file *files; /* the program, then what it includes */
    int n_functions;
    leap_function **functions;
    leap_stmt *blocks[LEAP_N_BLOCKS]; /* each a LEAP_STMT_BLOCK, empty if the program has none */
} leap_ast;

#endif
