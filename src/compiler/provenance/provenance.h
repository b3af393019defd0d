/* Where a program's values come from, by abstract interpretation of its typed tree. It answers two
 * questions: which values reduce the rows of the data, as `mean(x)` does, so that `generate` must
 * take them from the fit; and which data are the observations of a log density, so that `loo` can
 * tell whether two fits are comparable. It reads no data, so it also works on the program that a
 * trace holds. Call inside leap_arena_run. */
#ifndef LEAP_COMPILER_PROVENANCE_PROVENANCE_H
#define LEAP_COMPILER_PROVENANCE_PROVENANCE_H

#include "base/set.h"
#include "lang/ast.h"

/* A variable of the data block, or a parameter, of which only the name is filled in. */
typedef struct leap_variable_facts {
    const char *name;
    bool is_array, has_constant_sizes;
    bool is_size, sizes_parameter;
    bool counts_rows; /* it is the number of rows of some array */
    bool is_free;     /* it counts rows, of which new data may have more or fewer */
    bool is_square;   /* it is an array with its number of rows along two axes */
    struct leap_variable_facts *row_size; /* the variable that counts an array's rows, or NULL */
} leap_variable_facts;

/* A loop of the program. */
typedef struct {
    leap_stmt *stmt;
    leap_set counts; /* the row counts that its range comes from */
    bool is_over_rows;
    bool is_free;  /* new data may change its length */
    bool is_whole; /* its range depends on neither data nor other loops */
    /* If the loop counts up from a positive constant to a term (see leap_reduced): those two
     * bounds, and the expression that stands for its variable in terms. Otherwise last is NULL. */
    int64_t first;
    leap_expr *last, *index;
    leap_set folded; /* the variables that accumulate over its iterations */
    leap_set reused; /* the variables with an element that several iterations write */
} leap_loop_facts;

/* A value that is computed from data alone, and from many of their rows. A *term* is an expression
 * in the data, the transformed data as they are before one statement, and loops' indices. */
typedef struct leap_reduced {
    uint64_t key;      /* a digest of the computation, which names only the data */
    uint64_t nameless; /* the same digest without the data's names */
    const char *name;  /* of the function, or of the variable */
    leap_span span;
    leap_set inputs;     /* leap_variable_facts */
    leap_set parts;      /* the leap_reduced that it is computed from */
    uint64_t decomposed; /* 0, or the key of the matrix that it is a factor of */
    bool is_int;
    bool is_basic;      /* it reduces rows, or uses their count, itself and not only in its parts */
    bool is_extensive;  /* it grows with the number of rows, as a sum does and a mean does not */
    bool is_scaled;     /* it combines a part with a count of rows, as `sum(x) / N` does */
    bool has_own_count; /* that count is itself a part, such as the size of a group */

    bool is_used; /* the log density depends on it */
    /* What it is combined with. This tells a value that scales a predictor, as in `b * (x -
     * mean(x))`, from one that only describes the data. */
    bool is_applied;       /* rows or parameters, other than in a prior or beside a statistic */
    bool is_with_draws;    /* parameters, in arithmetic */
    leap_set coefficients; /* leap_variable_facts: the parameters that reach it before other data */
    bool is_with_rows;     /* rows, before any parameter */
    leap_set partners;     /* the leap_reduced that are added or subtracted before any parameter */

    bool is_structural; /* it is a size, an index or a loop's bound */
    bool sizes_parameter;
    bool is_recurring; /* it is in a recursive function */
    bool is_generated; /* it is written in the generated quantities */

    /* If a stored value could take its place, one of declaration and expr says where. */
    leap_stmt *declaration; /* in the transformed data */
    leap_expr *expr;        /* a scalar that varies by no loop but `loop`, which may be NULL */
    const leap_loop_facts *loop;
    leap_stmt *after; /* NULL, or the loop that accumulates the value. expr is then its variable,
                         and is not yet in the tree. */
    bool is_loop_carried; /* it is computed from what an earlier iteration of some loop left */
    bool runs_once;  /* the transformed data compute it once, or once for each index of `loop` */
    leap_expr *term; /* NULL, or a term that equals expr just before `statement` */
    int statement;   /* an index into the transformed data's statements, or their count */
    const void *node, *variable; /* together they identify its place in the program */
} leap_reduced;

/* Data as the variate of a density. */
typedef struct {
    leap_set sources;   /* leap_variable_facts: the arrays whose values it has */
    leap_set selectors; /* leap_variable_facts: other data that pick, order or scale them */
    uint64_t order;     /* 0, or a digest of how they are shifted or turned */
    uint64_t form;      /* 0, or a digest of the functions that change their scale */
    bool is_uncertain;  /* some of the sources may be offsets or weights */
    bool is_bound;      /* it is the argument of a cdf, which may only censor or truncate */
} leap_variate;

/* What has been added to a density that may be the logarithm of a Jacobian. */
typedef enum { LEAP_JACOBIAN_NONE, LEAP_JACOBIAN_CONSTANT, LEAP_JACOBIAN_OF_DATA } leap_jacobian;

/* What is known of where a value comes from: the abstract value of this interpreter. */
typedef struct {
    uint64_t key;        /* a digest of its computation */
    uint64_t nameless;   /* the same without the data's names */
    leap_expr *term;     /* NULL, or a term that equals it */
    leap_set inputs;     /* leap_variable_facts: the data that reach it, except sizes */
    leap_set parameters; /* leap_variable_facts: the parameters that reach it */
    leap_set reduced;    /* leap_reduced */
    leap_set counts;     /* leap_variable_facts: the row counts that are its operands */
    leap_set lengths;    /* leap_variable_facts: the row counts in the sizes of its variables */
    leap_set loops;      /* leap_loop_facts: those around it, by which it varies */
    uint32_t row_axes;   /* a bit for each axis that runs over rows */
    bool is_direct;      /* data reach it other than through a reduction */
    bool has_values;     /* data reach it other than as indices */
    bool is_statistic;   /* parameters reach it only through a reduction of rows */
    bool is_row;         /* it comes from a few fixed rows of the data, such as their first */
    bool mixes_rows;     /* it is sorted or accumulated */
    bool is_order;       /* it holds the indices that sort the rows */
    bool has_first;      /* it is an int that equals `first` in its loops' first iteration */
    int64_t first;

    leap_variate variate; /* what it would be as a variate; data times a coefficient are left out */
    leap_set observed;    /* leap_variate, of the densities in it */
    leap_set qualifiers;  /* leap_variable_facts: those densities' trials and censoring flags */
    bool has_logarithm;
    leap_jacobian jacobian;
} leap_origin;

typedef struct {
    const char *name;
    leap_origin origin; /* at the end of its block */
} leap_draw_origin;

typedef struct {
    leap_ast *ast; /* a copy, with a function for each call; the other fields point into it */
    int n_reduced;
    leap_reduced **reduced;
    leap_origin target; /* its reduced values include those in the parameters' declarations */
    int n_results;
    leap_draw_origin *results; /* the variables that a draw may hold */
} leap_provenance;

/* fit is the program itself, or one whose draws it takes, and whose parameters fix sizes too. */
leap_provenance leap_provenance_find(leap_arena *arena, const leap_ast *ast, const leap_ast *fit);
/* NULL if no draw has such a variable. */
const leap_origin *leap_provenance_of(const leap_provenance *provenance, const char *name);

#endif
