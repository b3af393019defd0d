/* Which uses of an entry point's sharded arrays the shards can serve, if they are not of a shard's
 * own rows. */
#include "compiler/analysis/extent.h"
#include "compiler/shard/shard.h"

bool leap_can_communicate(const leap_ir *ir, leap_node *statement)
{
    const leap_node *entry = leap_ir_top(statement);
    return !ir->plan->for_gpu && entry->op == LEAP_OP_ENTRY && statement->parent == entry->body;
}

bool leap_fills_slices(leap_ir *ir, leap_node *loop, const leap_dep *dep)
{
    bool does = leap_can_communicate(ir, loop) && dep->memory->n_args == 1;
    for (int i = 0; i < dep->n_uses && does; i++) {
        leap_node *store = dep->uses[i];
        does = store->op == LEAP_OP_STORE && store->args[1] != loop &&
               leap_slice_row(ir, leap_ir_top(loop), store, &(leap_node_list){0});
    }
    return does;
}

bool leap_follows_loop(leap_ir *ir, const leap_node *access, int axis, leap_node *loop)
{
    leap_node_list slice = {0};
    return leap_extend_slice(ir, leap_ir_top(loop), access->args[1 + axis], &slice) &&
           leap_list_has(&slice, loop);
}

bool leap_adds_to_rows(leap_ir *ir, leap_node *loop, const leap_dep *dep, int axis)
{
    bool does = leap_can_communicate(ir, loop) && dep->memory->type == LEAP_IR_REAL;
    for (int i = 0; i < dep->n_uses && does; i++)
        does =
            dep->uses[i]->op == LEAP_OP_ADD_TO && leap_follows_loop(ir, dep->uses[i], axis, loop);
    return does;
}

bool leap_can_divide_scan(const leap_node *scan)
{
    const leap_node *last = leap_ir_last_arg(scan);
    return scan->args[0]->is_sharded && (last->is_sharded || last->n_args == 0);
}

bool leap_reads_one_row(leap_node *access)
{
    const leap_node *array = access->args[0];
    leap_node *top = leap_ir_statement_in(array->parent, access);
    return access->op == LEAP_OP_LOAD && !leap_ir_within(access->args[1 + array->axis], top) &&
           !leap_ir_writes(top, array);
}

bool leap_is_in_long_loop(const leap_node *node)
{
    for (const leap_node *at = node->parent->owner; at; at = at->parent->owner)
        if (leap_ir_is_loop(at) && !leap_is_short(at->args[0]))
            return true;
    return false;
}

bool leap_can_load_border(leap_ir *ir, leap_node *load)
{
    const leap_node *array = load->args[0];
    leap_node *loop = leap_divided_around(load);
    return loop && leap_follows_loop(ir, load, array->axis, loop) &&
           !leap_ir_writes(leap_ir_statement_in(array->parent, load), array);
}

bool leap_is_draw_array(const leap_ir *ir, const leap_node *memory)
{
    return leap_plan_divides_draws(ir->plan) && leap_ir_is_array(memory) &&
           memory->parent == ir->write->body && memory->type != LEAP_IR_BOOL &&
           (leap_is_view(memory) || memory->storage == LEAP_STORAGE_LOCAL) &&
           leap_has_setup_sizes(ir->write, memory);
}

const bool *leap_find_local_arrays(leap_ir *ir)
{
    bool *is_local = LEAP_NEW_BY_ID(ir, bool);
    for (leap_node *top = ir->write->body->first; top; top = top->next) {
        is_local[top->id] = leap_is_view(top) && top->is_sharded && leap_is_draw_array(ir, top);
        bool uses_one = false;
        LEAP_EACH_WITHIN (node, top)
            for (int i = 0; i < node->n_args; i++)
                uses_one |= is_local[node->args[i]->id];
        LEAP_EACH_WITHIN (node, top) {
            const leap_node *written = leap_ir_written_memory(node);
            if (uses_one && written && leap_is_draw_array(ir, written))
                is_local[written->id] = true;
        }
    }
    return is_local;
}

bool leap_can_serve_in_draw(leap_ir *ir, leap_node *access)
{
    if (access->op == LEAP_OP_LOAD)
        return leap_reads_one_row(access) || leap_can_load_border(ir, access);
    leap_node *loop = leap_divided_around(access);
    if (loop)
        return leap_fills_slices(ir, loop,
                                 leap_dep_of(leap_find_loop_deps(ir, loop), access->args[0]));
    return access->op == LEAP_OP_STORE || !leap_is_in_long_loop(access);
}
