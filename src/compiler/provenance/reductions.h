/* A fit's parameters are on the scale of what it reduced from its rows, such as a mean. So the fit
 * stores those values, and a program that takes its draws reads them instead of reducing new rows.
 * Both are changes to the tree. Call inside leap_arena_run.
 *
 * A stored value is a line: its key (provenance.h) in 16 hexadecimal digits, a space, and JSON. One
 * in a loop has an array, or else a line for each iteration. A key alone says that the fit stores
 * the value whenever it computes it. */
#ifndef LEAP_COMPILER_PROVENANCE_REDUCTIONS_H
#define LEAP_COMPILER_PROVENANCE_REDUCTIONS_H

#include <inttypes.h>
#include <string.h>

#include "compiler/provenance/provenance.h"

#define LEAP_REDUCTION_KEY "%016" PRIx64 " "

/* A variable that these changes add has a dot in its name, as none of a program's can. Functions
 * see it too. At the top of the transformed data, it is read as data are. */
static inline bool leap_is_added_name(const char *name)
{
    return strchr(name, '.') != NULL;
}

/* Whether the value describes the layout of the rows at hand, as their number does, and so is
 * always computed again. */
static inline bool leap_reduced_is_layout(const leap_reduced *r)
{
    return r->is_structural && r->is_extensive;
}

/* Declares a variable for the value. In a loop, that has an element for each index. */
leap_stmt *leap_reduced_declare(leap_arena *arena, const leap_reduced *r, const char *name);

/* For a value that a loop accumulates: assigns r->expr to the variable after that loop. */
void leap_reduced_insert(leap_arena *arena, const leap_reduced *r);

/* The tree with transformed data that also store what the log density takes from reductions. */
const leap_ast *leap_reductions_store(leap_arena *arena, const leap_ast *ast);

typedef struct {
    const char *name; /* of the added variable that reads it; it also names what is replaced */
    const char *json;
    const leap_reduced *reduced;
} leap_taken_value;

typedef struct {
    leap_ast *ast;
    int n_taken;
    leap_taken_value *taken;
    int n_added;
    const char **added; /* the names of all the variables that were added */
    /* leap_reduced that are computed again, and so are right only for the fit's own data: those
     * that the fit used, and those that stand where it used others. */
    leap_set repeated, unmatched;
} leap_reduction_plan;

/* For a program that computes the kept variables from the draws of a fit that stored these lines.
 */
leap_reduction_plan leap_reductions_take(leap_arena *arena, const leap_ast *ast,
                                         const char *const *kept, int n_kept, const leap_ast *fit,
                                         const char *stored);

#endif
