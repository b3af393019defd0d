/* The plan: what one run's data and layout decide about its code. With the program's text, it is
 * the key under which the code is cached, so it is found before any code is emitted. */
#ifndef LEAP_COMPILER_TREE_PLAN_H
#define LEAP_COMPILER_TREE_PLAN_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"
#include "compiler/tree/collapsing.h"
#include "lang/ast.h"

/* An int of the data block that is known to equal an earlier one, or else a constant. */
typedef struct {
    const char *name;
    const char *same_as;
    int64_t value;
} leap_known_int;

/* An array of the data block whose elements fit in fewer than 8 bytes each. Narrow reals are ints
 * of 1 or 2 bytes, or floats. */
typedef struct {
    const char *name;
    int bytes;
} leap_narrow_array;

typedef enum { LEAP_LANES_AUTO, LEAP_LANES_ROWS, LEAP_LANES_CHAINS } leap_lanes;

/* With fewer rows, compiling a summary loop takes longer than a usual run would save. */
enum { LEAP_MIN_COLLAPSED_ROWS = 500 };

typedef struct {
    bool collapses;
    const char *text; /* for `explain`, or NULL */
    bool may_spill;   /* the loop may well keep its rows after all, and those may spill */
} leap_collapse_choice;

/* Of the comparisons of sizes that the passes ask for, those that hold, such as "N > J". See
 * compiler/analysis/extent.h. */
typedef struct {
    int count;
    const char **texts;
} leap_comparisons;

/* Which row loops are worth collapsing. */
typedef struct {
    int n_loops;
    leap_collapse_choice *loops; /* for each row loop */
    double spared;               /* the share of the work on the data that this saves */
} leap_collapse_choices;

typedef struct {
    int vector_width; /* rows in one of the CPU's vectors, or in a GPU's warp */
    int batch_width;  /* the most chains that one call should evaluate: 1, 2 or 4 */
    leap_lanes lanes;
    bool with_initial, without_gradient, checks_terms, for_gpu; /* as in leap_build_options */
    bool without_jacobian, with_constants, keeps_data_checks;   /* likewise */
    bool is_unoptimised;   /* the program runs as written, with no optimisation */
    bool is_generate_only; /* see leap_program_slice */
    int n_known;
    leap_known_int *known;
    int n_narrow;
    leap_narrow_array *narrow;
    int n_dropped;
    const char **dropped; /* the variables that draws leave out */
    leap_collapsing collapsing;
    /* As in leap_build_options. The key has only what follows from them. */
    int64_t min_local_parameters, min_local_groups;

    /* What a trial compilation finds: see leap_plan_complete. */
    bool has_local_parameters;
    leap_comparisons comparisons;
    leap_collapse_choices collapse_choices;
    /* The parsed library, or NULL. It is here only so that it need not be parsed again. */
    const struct leap_library_bucket *library;
    /* The density's first loop over long data that is no row loop, as "file:line, because ...", or
     * NULL. It is only for a warning, so it is no part of the key. */
    const char *repeated_loop;
    double solver_work; /* see leap_count_solver_work; likewise no part of the key */
} leap_plan;

typedef struct {
    double likely, most;
} leap_estimate;

/* What the compiler may ask of the data. */
typedef struct {
    const void *context;
    /* Gives the value of a scalar int, if there is one of that name. */
    bool (*peek_int)(const void *context, const char *name, int64_t *value);
    /* The bytes that hold any of an array's elements. */
    int (*element_bytes)(const void *context, const char *name, bool is_int);
    /* An array's size along an axis, or -1 if it is not given. */
    int64_t (*size)(const void *context, const char *name, int axis);
    /* How many distinct rows these arrays have together, among their first n_rows. */
    leap_estimate (*count_distinct)(const void *context, int n_names, const char *const *names,
                                    int64_t n_rows);
} leap_data_view;

/* Fills in the column counts, the flags, the row counts that are equal and the
 * narrow arrays. Call inside leap_arena_run. */
void leap_plan_read_data(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                         const leap_data_view *view);
bool leap_plan_drops(const leap_plan *plan, const char *name);

/* One line that differs whenever the plan does. */
void leap_plan_print(const leap_plan *plan, FILE *stream);

/* Whether the writing of a draw has scans and borders, so as not to gather local parameters. */
static inline bool leap_plan_divides_draws(const leap_plan *plan)
{
    return plan->has_local_parameters && !plan->for_gpu;
}

#endif
