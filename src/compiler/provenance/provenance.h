/* Where a program's values come from, by abstract interpretation of its typed tree: which of them
 * reduce the rows of the data, and which data are the observations of a log density. It reads no
 * data, so it works on the program that a trace holds too. Call inside leap_arena_run. */
#ifndef LEAP_COMPILER_PROVENANCE_PROVENANCE_H
#define LEAP_COMPILER_PROVENANCE_PROVENANCE_H

#include "base/set.h"
#include "lang/ast.h"

/* A variable of the data block. */
typedef struct leap_datum {
    const char *name;
    bool is_array, has_constant_sizes;
    bool is_size, sizes_parameter;
    bool counts_rows;            /* it is the size of some array's axis of rows */
    bool is_free;                /* and new data may have another number of those */
    bool is_square;              /* it has that size along another axis too */
    struct leap_datum *row_size; /* of an array, if that is a variable */
} leap_datum;

typedef struct {
    leap_stmt *stmt;
    leap_set counts; /* the row counts that its range comes from */
    bool is_over_rows, is_free;
    bool is_whole; /* its range depends on neither data nor other loops */
    /* If it counts up from a positive constant to a term: those, and its variable in terms. */
    int64_t first;
    leap_expr *last, *index;
    leap_set folded; /* the variables that take in its iterations */
    leap_set reused; /* and those of which an iteration may overwrite another's element */
} leap_loop;

/* A value that is computed from data alone, and from many of their rows. A *term* is an expression
 * in the data, the transformed data as they are before one statement, and loops' indices. */
typedef struct leap_reduced {
    uint64_t key;      /* of the computation, with the data's names and no others */
    uint64_t nameless; /* the same without those */
    const char *name;  /* of the function, or of the variable */
    leap_span span;
    leap_set inputs;     /* leap_datum */
    leap_set parts;      /* the leap_reduced that it is computed from */
    uint64_t decomposed; /* 0, or the key of the matrix that it is a factor of */
    bool is_int;
    bool is_basic;      /* it takes in rows or their count itself, not just through its parts */
    bool is_extensive;  /* it grows with the number of rows, as a sum does and a mean does not */
    bool is_scaled;     /* it joins a part to a count of rows */
    bool has_own_count; /* which is another part, such as the size of a group */

    bool is_used;          /* the log density depends on it */
    bool is_applied;       /* to rows or parameters, other than in a prior or beside a statistic */
    bool meets_draws;      /* in arithmetic */
    leap_set coefficients; /* the names of the parameters that it meets before other data do */
    bool meets_rows;       /* before any parameter */
    leap_set partners;     /* the leap_reduced that it meets then */
    bool is_structural;    /* a size, an index or a loop's bound */
    bool sizes_parameter;
    bool is_recurring; /* it is in a recursive function */
    bool is_generated; /* it is written in the generated quantities */

    /* Either of these, if a given value could take its place. */
    leap_stmt *declaration; /* in the transformed data */
    leap_expr *expr;        /* a scalar, the same in each iteration of any loop but this one */
    const leap_loop *loop;
    leap_stmt *after; /* NULL, or a loop that leaves the value in expr, a variable in no tree yet */
    bool is_unsteady; /* it is computed from what an earlier iteration of some loop left */
    bool runs_once;   /* in the transformed data, or else once in each iteration of its loop */
    leap_expr *term;  /* NULL, or equal to expr before that statement of the transformed data */
    int statement;    /* their number, if it comes after them all */
    const void *node, *variable; /* tell it from the others */
} leap_reduced;

/* Data as the variate of a density. */
typedef struct {
    leap_set sources;   /* leap_datum: the arrays whose values it has */
    leap_set selectors; /* leap_datum: other data that pick, order or scale them */
    uint64_t order;     /* 0, or a digest of how they are shifted or turned */
    uint64_t form;      /* 0, or a digest of the functions that change their scale */
    bool is_uncertain;  /* some of the sources may be offsets or weights */
    bool is_bound;      /* of a distribution function, which may only censor or truncate */
} leap_variate;

/* What has been added to a density that may be the logarithm of a Jacobian. */
typedef enum { LEAP_JACOBIAN_NONE, LEAP_JACOBIAN_CONSTANT, LEAP_JACOBIAN_OF_DATA } leap_jacobian;

/* What is known of a value. */
typedef struct {
    uint64_t key;
    uint64_t nameless; /* the same without the data's names */
    leap_expr *term;
    leap_set inputs;     /* leap_datum, but for sizes */
    leap_set parameters; /* their names */
    leap_set reduced;    /* leap_reduced */
    leap_set counts;     /* leap_datum: the row counts that its arithmetic has taken in */
    leap_set lengths;    /* leap_datum: those that it, or what it is made of, was declared with */
    leap_set loops;      /* leap_loop: those around it, by which it varies */
    uint32_t row_axes;   /* a bit for each axis that runs over rows */
    bool is_direct;      /* data reach it other than through a reduction */
    bool has_values;     /* data reach it other than as indices */
    bool is_statistic;   /* parameters reach it only through a reduction of rows */
    bool is_row;         /* it comes from a few fixed rows of the data, such as their first */
    bool mixes_rows;     /* it is sorted or accumulated */
    bool is_order;       /* it holds the places of the rows, as they are sorted */
    bool has_first;      /* an int, which is `first` in the first iteration of its loops */
    int64_t first;

    leap_variate variate; /* what it would be as one; a predictor drops out at its coefficient */
    leap_set observed;    /* leap_variate, of the densities in it */
    leap_set qualifiers; /* leap_datum: their numbers of trials, and what says which are censored */
    bool has_logarithm;
    leap_jacobian jacobian;
} leap_origin;

typedef struct {
    const char *name;
    leap_origin origin; /* at the program's end */
} leap_result;

typedef struct {
    leap_ast *ast; /* a copy, in which each call has its own function; all else points into it */
    int n_reduced;
    leap_reduced **reduced;
    leap_origin target; /* its reduced values include those in the parameters' declarations */
    int n_results;
    leap_result *results; /* the variables that a draw may hold */
} leap_provenance;

/* fit is the program itself, or one whose draws it takes, and whose parameters fix sizes too. */
leap_provenance leap_provenance_find(leap_arena *arena, const leap_ast *ast, const leap_ast *fit);
/* NULL if no draw has such a variable. */
const leap_origin *leap_provenance_of(const leap_provenance *provenance, const char *name);

#endif
