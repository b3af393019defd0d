/* Finds, before the code runs, which rows its accesses will reach. */
#include "compiler/shard/shard.h"

bool leap_extend_slice(leap_ir *ir, leap_node *region, leap_node *node, leap_node_list *slice)
{
    if (!leap_ir_within(node, region) || leap_list_has(slice, node))
        return true;
    bool is_known = node->op == LEAP_OP_FOR ||
                    (leap_op_describe(node->op)->is_pure && node->op != LEAP_OP_RANDOM);
    if (node->op == LEAP_OP_LOAD)
        is_known = leap_is_data_load(ir, node) && !leap_ir_writes(region, node->args[0]);
    leap_list_append(ir, slice, node);
    for (int i = 0; i < node->n_args && is_known; i++)
        is_known = leap_extend_slice(ir, region, node->args[i], slice);
    return is_known;
}

static leap_node *find_row(const leap_node *access)
{
    const leap_node *array = access->args[0];
    return access->args[1 + (array->tile ? 0 : array->axis)];
}

bool leap_slice_row(leap_ir *ir, leap_node *region, leap_node *access, leap_node_list *slice)
{
    bool is_known = leap_extend_slice(ir, region, find_row(access), slice);
    for (leap_node *around = access->parent->owner;
         is_known && access->op == LEAP_OP_STORE && around != region;
         around = around->parent->owner)
        is_known = leap_extend_slice(ir, region, around, slice);
    return is_known;
}

typedef struct {
    leap_builder *b;
    leap_node_list accesses, slice;
    leap_node_map *copies;
    leap_row_visitor *visit;
    void *context;
} tracer;

/* Copies what the node holds of the slice, and visits each of the accesses. */
static void trace(tracer *t, leap_node *node)
{
    if (node->is_remote && leap_list_has(&t->accesses, node))
        t->visit(t->b, leap_copy_of(t->copies, find_row(node)), t->copies, t->context);
    leap_node *loop = NULL;
    if (leap_list_has(&t->slice, node)) {
        if (node->op == LEAP_OP_FOR)
            loop = leap_map_put(
                t->copies, node,
                leap_ir_open(t->b, LEAP_OP_FOR, leap_copy_of(t->copies, node->args[0])));
        else
            leap_ir_copy(t->b, node, t->copies)->is_speculative = true;
    }
    for (leap_block *block = node->body; block; block = leap_next_block(block))
        for (leap_node *inner = block->first; inner; inner = inner->next)
            trace(t, inner);
    if (loop)
        leap_ir_close(t->b, loop);
}

void leap_trace(leap_builder *b, leap_node *region, leap_node_list accesses,
                leap_row_visitor *visit, void *context)
{
    tracer t = {b, accesses, .copies = leap_map_create(b->ir->arena), visit, context};
    for (int i = 0; i < accesses.count; i++)
        if (!leap_slice_row(b->ir, region, accesses.nodes[i], &t.slice))
            leap_ir_refuse(b->ir, accesses.nodes[i]->span, "a bug in the compiler: no trace for %s",
                           accesses.nodes[i]->args[0]->name);
    trace(&t, region);
}

leap_node *leap_has_other_shards(leap_builder *b)
{
    return leap_ir_binary(b, LEAP_OP_LESS, leap_ir_int(b->ir, 1),
                          leap_ir_add(b, LEAP_OP_N_SHARDS, LEAP_IR_INT, 0, NULL));
}

void leap_trace_rows(leap_builder *b, leap_node_list accesses, leap_row_visitor *visit,
                     void *context)
{
    leap_node *branch = leap_ir_open(b, LEAP_OP_IF, leap_has_other_shards(b));
    leap_trace(b, leap_ir_top(accesses.nodes[0]), accesses, visit, context);
    leap_ir_close(b, branch);
}

leap_node *leap_add_plan(leap_builder *b, leap_op op, int n_words, int n_args,
                         leap_node *const *args)
{
    leap_node *plan =
        leap_ir_memory(b, LEAP_IR_INT, "plan", 1, (leap_node *[]){leap_ir_int(b->ir, n_words)});
    plan->storage = LEAP_STORAGE_HOSTED;
    plan->purpose = LEAP_PURPOSE_SURPLUS;
    leap_ir_insert_arg(b->ir, leap_ir_add(b, op, LEAP_IR_VOID, n_args, args), 0, plan);
    return plan;
}
