/* Numbers the nodes in the program's order, and counts their uses. The result describes the IR as
 * it was: a node that is added later has 0 for everything. */
#ifndef LEAP_COMPILER_IR_NUMBERING_H
#define LEAP_COMPILER_IR_NUMBERING_H

#include "compiler/ir/ir.h"

typedef struct {
    int order;      /* from 1; 0 for a constant */
    int last_write; /* of a memory: the order of its last write, or its own if there is none */
    int n_uses;
} leap_node_numbers;

typedef struct {
    int n_ids, last_order;
    leap_node_numbers *by_id;
} leap_numbering;

leap_numbering leap_ir_number(const leap_ir *ir);

static inline leap_node_numbers leap_numbers_of(const leap_numbering *numbering,
                                                const leap_node *node)
{
    return node->id < numbering->n_ids ? numbering->by_id[node->id] : (leap_node_numbers){0};
}

static inline int leap_order_of(const leap_numbering *numbering, const leap_node *node)
{
    return leap_numbers_of(numbering, node).order;
}

static inline bool leap_is_used_once(const leap_numbering *numbering, const leap_node *node)
{
    return leap_numbers_of(numbering, node).n_uses == 1;
}

/* Whether all the memory's writes stand before the node in the program's text. */
bool leap_writes_precede(const leap_numbering *numbering, const leap_node *memory,
                         const leap_node *node);
/* Whether nothing writes the memory once the program has reached the node. */
bool leap_is_final_at(const leap_numbering *numbering, const leap_node *memory,
                      const leap_node *node);

#endif
