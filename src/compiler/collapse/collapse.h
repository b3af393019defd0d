/* Collapsing replaces a row loop by a loop over a few rows of sufficient statistics. choose.c picks
 * the loops, form.c analyses one, and collapse.c rewrites it.
 *
 * A row loop's *inputs* are the values of a row's data that meet the parameters. The terms are a
 * polynomial of at most the second degree in the *linear* inputs, and any function of the *keys*.
 * Rows with equal keys then add up to the same as a few summary rows, which the setup block finds
 * once (runtime/sufficient_stats.h). With no linear inputs that is counting repeats, and with no
 * keys it is the classical sufficient statistics. */
#ifndef LEAP_COMPILER_COLLAPSE_COLLAPSE_H
#define LEAP_COMPILER_COLLAPSE_COLLAPSE_H

#include "compiler/shard/shard.h"

/* The limit on all of a program's summary rows. Computing them takes about as much again. */
enum { LEAP_SUMMARY_BYTES = 24 << 20 };

/* What a summary loop needs a node of the row loop for. Each includes those before it. */
typedef enum {
    LEAP_NEED_NONE,
    LEAP_NEED_SHOWN,  /* by a message, for which one row of a group can stand */
    LEAP_NEED_TESTED, /* by a check, and only through `and` and `or` */
    LEAP_NEED_USED,
} leap_need;

/* A summary row has columns for the keys, the linear inputs and the shown ones, in that order. */
typedef enum {
    LEAP_INPUT_NONE,
    LEAP_INPUT_KEY,
    LEAP_INPUT_LINEAR,
    LEAP_INPUT_SHOWN,  /* it appears only in messages */
    LEAP_INPUT_FACTOR, /* every term is a multiple of one power of it, so it weights the row */
} leap_input_role;

/* What is known of one node of the row loop. */
typedef struct {
    leap_need need;
    leap_input_role role;
    int degree; /* in the linear inputs; of a memory, the highest that it receives */
    int power;  /* of a factor */
} leap_row_fact;

/* How a row loop's terms depend on its data. */
typedef struct {
    leap_ir *ir;
    leap_node *loop;
    const char *obstacle; /* why the loop cannot collapse, or NULL */
    leap_row_fact *facts; /* by id */
    int n_nodes, n_inputs;
    leap_node **nodes, **inputs; /* in the loop's order; nodes has only those that are needed */
    leap_spread spread;
} leap_row_form;

/* form.c. The density's own data must be hidden: see leap_hide_density_data. */
leap_row_form leap_find_row_form(leap_ir *ir, leap_node *loop);
/* The innermost loop around the node, or NULL if that is the row loop itself. */
leap_node *leap_find_inner_loop(const leap_row_form *form, const leap_node *node);
/* The position of the first of the two arguments that the node multiplies, or -1. */
int leap_find_product(const leap_node *node);
/* A summary is used only if there are this many rows for each of its own. */
int leap_least_gain(const leap_row_form *form);

/* choose.c: decides for each row loop, and changes the IR so that it is of no further use. */
leap_collapse_choices leap_choose_collapses(leap_ir *ir, const leap_data_view *view);

/* collapse.c: a row loop is kept beside its summary loop, and runs in its place if the data turn
 * out to have too many groups. */
typedef struct leap_collapsed {
    leap_node *loop, *summary;
    leap_node *n_summary_rows; /* a scalar slot, which is negative in that case */
} leap_collapsed;

/* Adds a summary loop for each row loop that the plan names, and lists them in ir->collapsed. */
void leap_collapse(leap_ir *ir);
/* Once their columns and halos are laid out, gives no rows to the loops whose summary was found. */
void leap_bypass_collapsed(leap_ir *ir);

#endif
