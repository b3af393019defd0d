/* What the steps of the collapse share.
 *
 * A row loop's *inputs* are the values of a row's data that meet the parameters. The terms are a
 * polynomial of at most the second degree in the *linear* inputs, and any function of the *keys*.
 * Rows with equal keys then add up to the same as a few summary rows, which the root finds once
 * (runtime/sufficient_stats.h). With no linear inputs that is counting repeats, and with no keys it
 * is the classical sufficient statistics. */
#ifndef LEAP_COMPILER_COLLAPSE_COLLAPSE_H
#define LEAP_COMPILER_COLLAPSE_COLLAPSE_H

#include "compiler/shard/shard.h"

/* For all of a program's summaries. A tally takes about as much again while it works. */
enum { LEAP_SUMMARY_BYTES = 24 << 20 };

/* Each includes those before it. */
typedef enum {
    LEAP_NEED_NONE,
    LEAP_NEED_SHOWN,  /* by a message, for which one row of a group can stand */
    LEAP_NEED_TESTED, /* by a check, and only through `and` and `or` */
    LEAP_NEED_USED,
} leap_need;

/* The first three are in the order of a row's columns. */
typedef enum {
    LEAP_INPUT_NONE,
    LEAP_INPUT_KEY,
    LEAP_INPUT_LINEAR,
    LEAP_INPUT_SHOWN,
    LEAP_INPUT_FACTOR, /* every term is a multiple of one power of it, so it weights the row */
} leap_input_role;

typedef struct {
    leap_need need;
    leap_input_role role;
    int degree; /* in the linear inputs; of a memory, the highest that it receives */
    int power;  /* of a factor */
} leap_row_fact;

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
/* The loop inside the row loop that is next around the node, or NULL. */
leap_node *leap_find_inner_loop(const leap_row_form *form, const leap_node *node);
/* The position of the first of the two arguments that the node multiplies, or -1. */
int leap_find_product(const leap_node *node);
/* A summary is used only if there are this many rows for each of its own. */
int leap_least_gain(const leap_row_form *form);

/* choose.c: decides for each row loop, and changes the IR so that it is of no further use. */
leap_collapse_choices leap_choose_collapses(leap_ir *ir, const leap_data_view *view);

/* collapse.c: a row loop stays beside its summary's, for data on which the root gives up. */
typedef struct leap_collapsed {
    leap_node *loop, *summary;
    leap_node *n_summary_rows; /* a cell, which is negative if the root gave up */
} leap_collapsed;

/* Adds a summary's loop for each row loop that the plan names, and lists them in ir->collapsed. */
void leap_collapse(leap_ir *ir);
/* Once their columns and windows are laid out, empties the loops that have a summary. */
void leap_bypass_collapsed(leap_ir *ir);

#endif
