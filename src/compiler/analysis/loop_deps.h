/* The dependences between a loop's iterations. Every pass that divides, reorders, joins or
 * vectorises iterations asks here.
 *
 * Iterations can only reach each other through memory and through effects. So the analysis gives a
 * class to each memory that the loop touches, and lists the loop's effects. It says what is true of
 * the loop; which classes a pass can handle is for that pass to say. */
#ifndef LEAP_COMPILER_ANALYSIS_LOOP_DEPS_H
#define LEAP_COMPILER_ANALYSIS_LOOP_DEPS_H

#include "compiler/analysis/effects.h"

/* From the weakest dependence to the strongest. A memory has the first class that fits. */
typedef enum {
    /* Declared outside the loop, and not written in it. */
    LEAP_DEP_READ_ONLY,
    /* No element is touched by two iterations: y[n] = ... */
    LEAP_DEP_OWNED,
    /* Only updated, by one operation for which order does not matter: s += x[n], h[g[n]] += 1 */
    LEAP_DEP_REDUCTION,
    /* No value that an iteration sets is seen outside that iteration. Any memory that is declared
     * inside the loop has this class. */
    LEAP_DEP_PRIVATE,
    /* Private, except that what the last iteration sets may be read after the loop. */
    LEAP_DEP_LAST_VALUE,
    /* A running sum that the iterations also read, each of which can compute its term first. */
    LEAP_DEP_SCAN,
    /* Anything else: the iterations must run in order. */
    LEAP_DEP_CARRIED,
} leap_dep_class;

/* What a loop does with one memory. */
typedef struct leap_dep {
    leap_node *memory;
    struct leap_dep *next, *next_shared; /* see leap_loop_deps */
    leap_dep_class kind;
    bool is_inside; /* declared in the loop */

    /* The rest is left empty for a memory that is inside. */
    leap_node **uses; /* the nodes that name the memory, in the program's order */
    int n_uses;
    int n_reads, n_writes, n_additions; /* an addition counts as a write, and not as a read */
    leap_node *first_read, *first_write;

    unsigned owned_axes; /* a bit for each axis whose index tells which iteration it is */
    unsigned index_axes; /* those of them where that index is simply the loop's */

    bool is_reducible; /* a REDUCTION, or an OWNED memory that could be treated as one */
    leap_reduction op;
    /* For a scalar whose only write adds to it once in each iteration: what that adds. */
    leap_node *increment;
    /* PRIVATE, LAST_VALUE: the iterations may also read elements that none of them sets. */
    bool reads_initial;
    /* PRIVATE, LAST_VALUE: the loop's body, or the innermost side of a branch there that holds all
     * the uses. */
    leap_block *scope;
    /* CARRIED: a use that may see another iteration's value, or else a write that may outlive its
     * iteration. */
    leap_node *culprit;
} leap_dep;

typedef struct {
    leap_node *loop;

    leap_dep *outer;  /* a list of the memories from outside, in the order of their first uses */
    leap_dep *shared; /* a list of those that the loop writes, in the order of their first writes */

    unsigned effects; /* as leap_effects gives them */
    int n_ordered;
    leap_node **ordered; /* the nodes that have those effects, in the program's order */

    leap_node_map *by_memory; /* for leap_dep_of */
} leap_loop_deps;

/* Analyses a FOR or a WHILE. Of any other statement it finds the uses and effects, and calls what
 * is written CARRIED. Tapes are left out, since each thread has its own. The result lives in the
 * IR's arena, and holds until the loop changes.
 *
 * The effects need leap_find_uniformity. The time is linear in the size of the loop. Only for a
 * memory that may be private does it also look at the code that follows, as far as the next read.
 */
const leap_loop_deps *leap_find_loop_deps(const leap_ir *ir, leap_node *loop);

/* NULL if the loop does not touch the memory. */
const leap_dep *leap_dep_of(const leap_loop_deps *deps, const leap_node *memory);
/* Whether the memory is declared outside the loop and not written in it, touched or not. */
bool leap_is_unchanged(const leap_loop_deps *deps, const leap_node *memory);
/* Whether all that the loop writes outside itself is the target and, if not NULL, this memory. */
bool leap_only_writes(const leap_loop_deps *deps, const leap_node *memory);
/* An axis that is as long as the loop, and along which each iteration keeps to its index; or -1. */
int leap_filled_axis(const leap_loop_deps *deps, const leap_dep *dep);
/* The loop's first node that has any of these effects, or NULL. */
leap_node *leap_first_effect(const leap_ir *ir, const leap_loop_deps *deps, unsigned effects);

#endif
