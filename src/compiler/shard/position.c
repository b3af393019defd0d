/* Local parameters. Where the plan allows them, the density and the writing of a draw read each
 * parameter variable through a *view*: an array of the position's values for it, which can be
 * sharded like any other. The views then give way to the position of kernels/model/parameters.h. */
#include <assert.h>

#include "compiler/shard/shard.h"

bool leap_is_view(const leap_node *node)
{
    return node->storage == LEAP_STORAGE_INPUT && node->variable > 0;
}

static bool declares_unconstrained(const leap_node *node)
{
    return node->op == LEAP_OP_DECLARE && node->role == LEAP_ROLE_UNCONSTRAINED;
}

static leap_node *find_declaration(const leap_ir *ir, const leap_node *view)
{
    int n_seen = 0;
    leap_node *top = ir->setup.first;
    while (!declares_unconstrained(top) || ++n_seen < view->variable)
        top = top->next;
    return top;
}

/* The position holds a matrix by column. This turns an axis of the view into one of its storage,
 * and back. */
static int stored_axis(const leap_node *view, int axis)
{
    if (view->n_args < 2)
        return axis;
    const leap_sized_type *declared = view->declaration->declared;
    const bool is_by_column = declared->type.kind == LEAP_TYPE_MATRIX && !declared->constraint;
    return is_by_column && axis >= view->n_args - 2 ? 2 * view->n_args - 3 - axis : axis;
}

void leap_mark_local_parameters(leap_ir *ir)
{
    for (const leap_node *view = ir->density->body->first; view; view = view->next) {
        if (!leap_is_view(view) || !view->is_sharded)
            continue;
        leap_node *declaration = find_declaration(ir, view);
        declaration->is_sharded = true;
        declaration->axis = stored_axis(view, view->axis);
    }
    for (leap_node *view = ir->write->body->first; view; view = view->next) {
        if (!leap_is_view(view))
            continue;
        const leap_node *declaration = find_declaration(ir, view);
        view->is_sharded = declaration->is_sharded;
        view->axis = view->is_sharded ? stored_axis(view, declaration->axis) : 0;
    }
}

leap_node *leap_copy_view(leap_ir *ir, leap_node *view)
{
    leap_builder b = leap_builder_after(ir, view);
    leap_node *copy = leap_ir_memory(&b, view->type, view->name, view->n_args, view->args);
    leap_node *index[LEAP_IR_MAX_RANK];
    copy->declaration = view->declaration;
    copy->varies = view->varies;
    index[view->axis] = leap_ir_open(&b, LEAP_OP_FOR, view->args[view->axis]);
    index[view->axis]->is_divided = true;
    for (int d = 0; d < view->n_args; d++)
        if (d != view->axis)
            index[d] = leap_ir_open(&b, LEAP_OP_FOR, view->args[d]);
    leap_ir_write(&b, LEAP_OP_STORE, copy, index, leap_ir_load(&b, view, index));
    for (leap_node *later = copy->next->next; later; later = later->next)
        leap_ir_redirect(later, view, copy);
    return copy;
}

void leap_gather_local_parameters(leap_ir *ir)
{
    for (leap_node *view = ir->write->body->first; view; view = view->next) {
        if (!leap_is_view(view) || view->is_sharded || !find_declaration(ir, view)->is_sharded)
            continue;
        view->is_sharded = true;
        leap_copy_view(ir, view);
    }
}

/* Where a variable lies in this shard's position, and its sizes there in the order of storage. */
typedef struct {
    leap_node *start, *dims[LEAP_IR_MAX_RANK];
} placement;

/* Places the shared variables, or the local ones, from start on. Returns where they end. */
static leap_node *place_variables(leap_builder *b, bool are_local, leap_node *start,
                                  placement *by_id)
{
    for (const leap_node *top = b->ir->setup.first; top; top = top->next) {
        if (!declares_unconstrained(top) || top->is_sharded != are_local)
            continue;
        placement *p = &by_id[top->id];
        leap_node *count = leap_ir_int(b->ir, 1);
        for (int d = 0; d < top->n_args; d++) {
            p->dims[d] = top->args[d];
            if (are_local && d == top->axis)
                p->dims[d] =
                    leap_own_block(b, leap_ir_not_negative(b, leap_bare_count(top->args[d]))).count;
            count = leap_ir_binary(b, LEAP_OP_MULTIPLY, count, p->dims[d]);
        }
        p->start = start;
        start = leap_ir_binary(b, LEAP_OP_ADD, start, count);
    }
    return start;
}

static void read_position(leap_ir *ir, leap_node *load, leap_node *position, const placement *p)
{
    const leap_node *view = load->args[0];
    leap_builder b = leap_builder_before(ir, load);
    leap_node *index = load->args[1 + stored_axis(view, 0)];
    for (int d = 1; d < view->n_args; d++)
        index =
            leap_ir_binary(&b, LEAP_OP_ADD, leap_ir_binary(&b, LEAP_OP_MULTIPLY, index, p->dims[d]),
                           load->args[1 + stored_axis(view, d)]);
    load->args[1] = leap_ir_binary(&b, LEAP_OP_ADD, index, p->start);
    load->args[0] = position;
    load->n_args = 2;
}

static void replace_views(leap_ir *ir, leap_node *entry, leap_node *length, const placement *by_id)
{
    leap_node *position = entry->body->first;
    while (position->storage != LEAP_STORAGE_INPUT)
        position = position->next;
    assert(!leap_is_view(position));
    position->args[0] = length;
    LEAP_EACH_WITHIN (node, entry) {
        if (leap_is_view(node))
            leap_ir_remove(node);
        else if (node->op == LEAP_OP_LOAD && leap_is_view(node->args[0]))
            read_position(ir, node, position, &by_id[find_declaration(ir, node->args[0])->id]);
    }
}

void leap_lay_out_position(leap_ir *ir)
{
    if (!ir->plan->has_local_parameters)
        return;
    placement *by_id = LEAP_NEW_BY_ID(ir, placement);
    leap_builder b = leap_builder_before(ir, ir->density);
    leap_node *n_shared = place_variables(&b, false, leap_ir_int(ir, 0), by_id);
    leap_node *length = place_variables(&b, true, n_shared, by_id);
    replace_views(ir, ir->density, length, by_id);
    replace_views(ir, ir->write, length, by_id);
}
