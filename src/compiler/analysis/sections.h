/* Data flow for one memory: which of its elements some code is sure to set, and which it may read
 * before it has set them. Sets of elements are *sections*: boxes with symbolic bounds. A scalar is
 * the box with no axes. */
#ifndef LEAP_COMPILER_ANALYSIS_SECTIONS_H
#define LEAP_COMPILER_ANALYSIS_SECTIONS_H

#include "compiler/analysis/linear.h"
#include "compiler/analysis/ranges.h"

/* Along each axis, the indices from first up to, but not including, end. */
typedef struct {
    leap_linear first, end;
    /* A store at `first` has passed its index check, so `first` is not past the last index. */
    bool was_stored;
} leap_interval;

typedef struct {
    leap_interval axes[LEAP_IR_MAX_RANK];
} leap_section;

typedef struct {
    int count;
    leap_section *items;
} leap_sections;

/* Each set errs on the safe side: too few elements are killed, and too many exposed or written. */
typedef struct {
    leap_sections killed;  /* set on every path that does not fail */
    leap_sections exposed; /* read, on some path, before they are set */
    leap_sections written; /* one box around all that may be set, or none */
} leap_data_flow;

/* The elements that a question is about. */
typedef struct {
    leap_arena *arena;
    leap_node *memory;
    leap_section section;     /* its bounds do not change while the memory exists */
    const leap_case *assumed; /* only the paths that are possible in this case count */
} leap_elements;

leap_elements leap_all_elements(leap_arena *arena, leap_node *memory);
/* Those of the elements that may be set by the region, whose body has the given flow. */
leap_elements leap_written_elements(const leap_elements *elements, const leap_data_flow *flow,
                                    leap_node *region);

/* The flow of one run through the block. uses are the nodes there that name the memory, in the
 * program's order; nothing else is visited. */
leap_data_flow leap_find_data_flow(const leap_elements *elements, const leap_block *block,
                                   leap_node *const *uses, int n_uses);
bool leap_kills_all(const leap_elements *elements, const leap_data_flow *flow);
/* Whether anything may read the values that the elements have after the statement. */
bool leap_is_live_after(const leap_elements *elements, leap_node *statement);

#endif
