/* Counts what the density's collectives send. */
#include "compiler/shard/shard.h"

/* The words for one chain. Only an exchange needs none for its mark (runtime/collectives.h). */
static leap_node *count_words(leap_builder *b, const leap_node *collective)
{
    const leap_node *memory = collective->args[0];
    if (collective->op == LEAP_OP_SCAN)
        return leap_ir_int(b->ir, 3);
    const bool is_exchange = collective->op == LEAP_OP_EXCHANGE;
    leap_node *count = leap_ir_int(b->ir, 1);
    for (int d = 0; d < memory->n_args; d++) {
        leap_node *size = is_exchange && d == memory->axis
                              ? leap_ir_load(b, collective->args[1],
                                             (leap_node *[]){leap_ir_int(b->ir, LEAP_BORDER_ROWS)})
                              : leap_ir_not_negative(b, memory->args[d]);
        count = leap_ir_binary(b, LEAP_OP_MULTIPLY, count, size);
    }
    return leap_ir_offset(b, count, !is_exchange);
}

void leap_count_messages(leap_ir *ir)
{
    leap_builder b = leap_builder_before(ir, ir->density);
    leap_node *n_words = NULL;
    for (const leap_node *top = ir->density->body->first; top; top = top->next) {
        if (!leap_ir_is_collective(top))
            continue;
        leap_node *more = count_words(&b, top);
        n_words = n_words ? leap_ir_binary(&b, LEAP_OP_ADD, n_words, more) : more;
    }
    if (!n_words)
        return;
    leap_node *declaration = leap_ir_add(&b, LEAP_OP_DECLARE, LEAP_IR_REAL, 1, &n_words);
    declaration->name = "messages";
    declaration->role = LEAP_ROLE_MESSAGES;
}
