/* The numbering of the IR, and the questions about order that it answers. */
#include "compiler/ir/numbering.h"

leap_numbering leap_ir_number(const leap_ir *ir)
{
    leap_node_numbers *by_id = LEAP_NEW_BY_ID(ir, leap_node_numbers);
    int order = 0;
    LEAP_EACH_NODE (node, ir) {
        by_id[node->id].order = by_id[node->id].last_write = ++order;
        for (int i = 0; i < node->n_args; i++)
            by_id[node->args[i]->id].n_uses++;
        const leap_node *memory = leap_ir_written_memory(node);
        if (memory)
            by_id[memory->id].last_write = order;
    }
    return (leap_numbering){ir->n_nodes, order, by_id};
}

bool leap_writes_precede(const leap_numbering *numbering, const leap_node *memory,
                         const leap_node *node)
{
    return leap_numbers_of(numbering, memory).last_write < leap_order_of(numbering, node);
}

bool leap_is_final_at(const leap_numbering *numbering, const leap_node *memory,
                      const leap_node *node)
{
    /* A loop around the node brings back the writes that precede it there. */
    const leap_node *start = node;
    for (; node->parent != memory->parent; node = node->parent->owner)
        if (leap_ir_is_loop(node->parent->owner))
            start = node->parent->owner;
    return leap_writes_precede(numbering, memory, start);
}
