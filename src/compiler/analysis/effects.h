/* What code does besides computing values, and in which orders it may therefore run. Every pass
 * that moves, joins, copies or divides code asks here.
 *
 * The user sees the first failure in the program's order. Most code keeps that order, and returns
 * at its first failure. The density need not: its checks are *numbered*, so that the engine can
 * tell which of several failures was the first (leap_order, in kernels/model/abi.h). It runs on
 * after a rejection, and returns at the next *barrier*, which is any other effect. So rejections
 * may change places with each other, but no barrier may pass one.
 *
 * Nothing else needs an order. Random numbers are pure functions of their place in the program.
 * Dividing an int by zero gives 0, and has a check of its own. A load that leaves its check behind
 * is speculative, and tests its own indices. */
#ifndef LEAP_COMPILER_ANALYSIS_EFFECTS_H
#define LEAP_COMPILER_ANALYSIS_EFFECTS_H

#include "compiler/ir/ir.h"

enum {
    LEAP_EFFECT_REJECTS = 1,
    LEAP_EFFECT_STOPS = 2,      /* a check that ends the run: a fatal error, an index or a size */
    LEAP_EFFECT_CALLS = 4,      /* the program's own code, which may fail in either way */
    LEAP_EFFECT_PRINTS = 8,     /* itself, or in a call */
    LEAP_EFFECT_OUTPUTS = 16,   /* a variable of a draw */
    LEAP_EFFECT_UNBOUNDED = 32, /* only earlier checks may keep its time or memory finite */

    LEAP_EFFECTS_FAIL = LEAP_EFFECT_REJECTS | LEAP_EFFECT_STOPS | LEAP_EFFECT_CALLS,
    LEAP_EFFECTS_BARRIER = ~LEAP_EFFECT_REJECTS,
};

/* Those of the node alone, and of all that it contains too. They need leap_find_uniformity. */
unsigned leap_own_effects(const leap_ir *ir, const leap_node *node);
unsigned leap_effects(const leap_ir *ir, leap_node *region);
/* Of the statements from first up to end, which may be NULL. */
unsigned leap_effects_between(const leap_ir *ir, leap_node *first, const leap_node *end);
/* The region's first node that has any of these, or NULL. */
leap_node *leap_find_effect(const leap_ir *ir, leap_node *region, unsigned effects);

typedef enum {
    LEAP_SWAP_NEVER,
    /* If the earlier code ends in a row loop, whose rows the engine can run one at a time. */
    LEAP_SWAP_FOR_ROWS,
    LEAP_SWAP_FREELY,
} leap_swap;

/* Whether code of the block with the later effects may run before code with the earlier ones. */
leap_swap leap_can_swap(const leap_ir *ir, const leap_block *block, unsigned earlier,
                        unsigned later);
/* The same, for two loops that are to take their iterations in turn. */
leap_swap leap_can_interleave(const leap_ir *ir, const leap_block *block, unsigned earlier,
                              unsigned later);

/* Numbers the density's checks, calls and loops, and gives each check the indices of its loops. */
void leap_number_effects(leap_ir *ir);
/* For a check that leaves the density. */
void leap_drop_order(leap_node *check);
/* How many of a check's arguments are its condition and the values of its message. */
int leap_count_shown(const leap_node *check);
/* Whether the second check, which runs after the first and has its condition, can ever be the
 * first to fail. */
bool leap_can_fail_first(const leap_node *first, const leap_node *second);

#endif
