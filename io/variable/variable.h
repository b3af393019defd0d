/* A variable as a data file gives it, before it meets its declaration. Private to io/. */
#ifndef LEAP_IO_VARIABLE_VARIABLE_H
#define LEAP_IO_VARIABLE_VARIABLE_H

#include <stddef.h>

#include "base/shape.h"
#include "base/status.h"
#include "io/data_options.h"
#include "io/variable/label_set.h"
#include "io/variable/spool.h"

/* The indices [first, first + count) along one axis, and all those along the others. */
typedef struct {
    int axis;
    int64_t first, count;
} leap_slab;

typedef struct leap_variable leap_variable;

/* Where values are, if not in the variable's series. */
typedef struct {
    /* Gives doubles, or int64_t if as_integers. */
    leap_status (*read)(leap_variable *variable, leap_slab slab, bool as_integers, void *values,
                        leap_error *err);
    /* Frees what reading has taken and, if is_final, the source itself. */
    void (*release)(leap_variable *variable, bool is_final);
} leap_source_ops;

struct leap_variable {
    const char *name;
    leap_variable *namesake; /* the last before it with that name, or NULL */
    const char *path;        /* NULL if it only has a problem, which says where */
    /* Why it is not an array of numbers, or NULL. That is an error only if the program uses it. */
    char *problem;
    leap_shape shape;   /* as it is stored */
    bool is_transposed; /* it is read with its axes in reverse order */
    bool is_turned;     /* by --transpose */
    bool is_tuple;      /* its members are the variables NAME.1, NAME.2... */
    bool is_column;
    bool is_hidden; /* only stacks read it */
    int n_holders;  /* the stacks that may still read it */
    bool is_done;   /* nothing else will */
    bool is_released;
    const leap_labels *labels; /* NULL, or what its values stand for: its own or another's */
    leap_labels own_labels;
    leap_labels columns; /* the names of a matrix's columns as it is stored, if they are known */
    bool is_numbered;    /* its labels have their final numbers */
    char *table; /* NULL, or the table that `convert` took this dataset from, rows unmatched */
    leap_series series;
    const leap_source_ops *ops; /* NULL if the values are in the series */
    void *source;
    int int_bytes; /* for a source that can give integers, the signed width that holds them; or 0 */
    bool is_single; /* floats hold the source's values */
};

typedef struct {
    leap_variable **items;
    size_t count, capacity;
    leap_labels names;
    leap_variable **last_named; /* for each of the names */
    leap_spool spool;
} leap_variables;

/* Adds a variable with a copy of name. path must outlive it. NULL when memory is exhausted. */
leap_variable *leap_variables_add(leap_variables *variables, const char *name, const char *path);
/* Adds a variable or a column of a text file. One that is not wanted gets a problem at once. */
leap_status leap_variables_begin(leap_variables *variables, const leap_data_options *options,
                                 const char *name, const char *path, bool is_column,
                                 leap_variable **out, leap_error *err);
leap_status leap_variables_add_scalar(leap_variables *variables, const char *name, const char *path,
                                      double value, leap_error *err);
/* The last of that name, or NULL. */
leap_variable *leap_variables_find(const leap_variables *variables, const char *name);
void leap_variables_clear(leap_variables *variables);

/* Sets the problem, unless it has one, and drops the values. Fails only for lack of memory. */
leap_status leap_variable_reject(leap_variable *variable, leap_error *err, const char *format, ...)
    LEAP_PRINTF(3, 4);

/* As it is read. */
leap_shape leap_variable_shape(const leap_variable *variable);
/* Whether the variable is a column of a table, or was one before `convert`; and of the same table.
 */
bool leap_is_in_table(const leap_variable *variable);
bool leap_share_a_table(const leap_variable *a, const leap_variable *b);
/* Whether its values are known to be integers. */
bool leap_variable_is_whole(const leap_variable *variable);
int leap_variable_int_bytes(const leap_variable *variable);
int leap_variable_real_bytes(const leap_variable *variable);
/* The slab's values in row-major order, as int64_t if is_int, or else as doubles. */
leap_status leap_variable_read(leap_variable *variable, leap_slab slab, bool is_int, void *values,
                               leap_error *err);
/* Drops one reference: that of a stack which holds it, or else the program's. The last frees its
 * values. */
void leap_variable_release(leap_variable *variable, bool is_holder);

/* All of an array of this shape. A scalar counts as one index along axis 0. */
leap_slab leap_slab_whole(const leap_shape *shape);
leap_shape leap_slab_shape(const leap_shape *shape, leap_slab slab);
/* Says that the element at a position in the stored slab, whose value is text, is wrong. */
leap_status leap_variable_fail(const leap_variable *variable, leap_slab slab, int64_t position,
                               const char *text, const char *why, leap_error *err);

#endif
