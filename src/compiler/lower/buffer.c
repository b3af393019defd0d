/* Packs values into argument buffers and unpacks them. It uses ordinary stores and loads, so that
 * the passes and the derivatives need to know nothing of a routine's arguments.
 *
 * A buffer is a vector of reals. It holds its own length, and then each leaf's sizes and elements.
 */
#include <string.h>

#include "compiler/lower/routine.h"

static leap_node *add(leap_lowering *l, leap_node *x, leap_node *y)
{
    return leap_ir_binary(&l->b, LEAP_OP_ADD, x, y);
}

static leap_node *int_element(leap_lowering *l, const leap_value *value, leap_node *const *index)
{
    return leap_ir_unary(&l->b, LEAP_OP_TO_INT, leap_value_element(l, value->sources[0], index));
}

const leap_value *leap_buffer_view(leap_lowering *l, leap_node *buffer, leap_node *start,
                                   leap_type type, leap_node *const *dims)
{
    leap_value *whole = leap_value_new(l, leap_plain_type(LEAP_TYPE_VECTOR), buffer->args, 0, NULL);
    whole->memory = buffer;
    const leap_value *words =
        leap_value_slice(l, whole, 0, start, leap_multiply_all(l, leap_type_rank(type), dims));
    if (type.kind != LEAP_TYPE_INT)
        return leap_value_reshape(l, words, type, dims);
    const leap_value *reals = leap_value_reshape(
        l, words, (leap_type){.kind = LEAP_TYPE_REAL, .array_rank = type.array_rank}, dims);
    return leap_value_map(l, type, reals, int_element, true);
}

/* The position that follows a leaf that starts at `start`. */
static leap_node *skip_leaf(leap_lowering *l, leap_node *start, int rank, leap_node *const *dims)
{
    return add(l, leap_ir_offset(&l->b, start, rank), leap_multiply_all(l, rank, dims));
}

static void pack_leaf(leap_lowering *l, leap_node *buffer, leap_node *start, const leap_value *leaf)
{
    for (int d = 0; d < leaf->rank; d++)
        leap_ir_put(&l->b, buffer, leap_ir_offset(&l->b, start, d), leaf->dims[d]);
    leap_type type = leaf->type;
    if (type.kind == LEAP_TYPE_INT)
        type.kind = LEAP_TYPE_REAL;
    const leap_value *place =
        leap_buffer_view(l, buffer, leap_ir_offset(&l->b, start, leaf->rank), type, leaf->dims);
    leap_nest nest = leap_nest_open(l, leaf->rank, leaf->dims);
    leap_value_store(l, place, nest.index, leap_value_element(l, leaf, nest.index));
    leap_nest_close(l, &nest);
}

leap_node *leap_buffer_pack(leap_lowering *l, int n_values, const leap_value *const *values)
{
    const leap_value **leaves = NULL;
    int n_leaves = 0;
    for (int i = 0; i < n_values; i++)
        for (int j = 0; j < leap_count_leaves(values[i]->type); j++)
            LEAP_APPEND(l->ir->arena, leaves, n_leaves, leap_value_leaf(values[i], j));
    leap_node **starts = LEAP_NEW(l->ir->arena, leap_node *, (size_t)n_leaves + 1);
    starts[0] = leap_ir_int(l->ir, 1);
    for (int i = 0; i < n_leaves; i++)
        starts[i + 1] = skip_leaf(l, starts[i], leaves[i]->rank, leaves[i]->dims);
    leap_node *buffer = leap_ir_buffer(&l->b, "arguments", starts[n_leaves]);
    leap_ir_put(&l->b, buffer, leap_ir_int(l->ir, 0), starts[n_leaves]);
    for (int i = 0; i < n_leaves; i++)
        pack_leaf(l, buffer, starts[i], leaves[i]);
    return buffer;
}

const leap_value *leap_value_like(leap_lowering *l, leap_type type)
{
    const leap_value **leaves = leap_new_leaves(l, type);
    for (int i = 0; i < leap_count_leaves(type); i++)
        leaves[i] = leap_value_new(l, leap_leaf_type(type, i), NULL, 0, NULL);
    return leap_value_of_leaves(l, type, leaves);
}

const leap_value *leap_buffer_unpack(leap_lowering *l, leap_unpacker *from, const leap_value *like)
{
    const leap_value **leaves = leap_new_leaves(l, like->type);
    for (int i = 0; i < leap_count_leaves(like->type); i++) {
        const leap_value *leaf = leap_value_leaf(like, i);
        leap_node *dims[LEAP_IR_MAX_RANK];
        for (int d = 0; d < leaf->rank; d++)
            dims[d] =
                leaf->dims[d] && leaf->dims[d]->op == LEAP_OP_CONSTANT
                    ? leap_ir_int(l->ir, leaf->dims[d]->integer)
                    : leap_ir_get_int(&l->b, from->given, leap_ir_offset(&l->b, from->next, d));
        bool is_data = like->is_data || leaf->type.kind == LEAP_TYPE_INT;
        leaves[i] = leap_value_force(
            l, leap_buffer_view(l, is_data ? from->given : from->buffer,
                                leap_ir_offset(&l->b, from->next, leaf->rank), leaf->type, dims));
        from->next = skip_leaf(l, from->next, leaf->rank, dims);
    }
    return leap_value_as_data(l, leap_value_of_leaves(l, like->type, leaves), like->is_data);
}

const leap_value *leap_lower_routine(leap_lowering *l, const leap_call *call)
{
    leap_node *length = leap_value_scalar(l, call->args[1]);
    leap_node *arguments = leap_buffer_pack(l, call->n_args - 2, call->args + 2);
    leap_node *results = leap_ir_buffer(&l->b, "results", length);
    leap_node *node =
        leap_ir_call(&l->b, LEAP_ROUTINE_product, l->library_call, results, arguments);
    while (strcmp(leap_routine_name(node), call->args[0]->text.format) != 0)
        if (++node->routine == LEAP_N_ROUTINES)
            LEAP_REFUSE(l, "there is no routine %s", call->args[0]->text.format);
    return leap_buffer_view(l, results, leap_ir_int(l->ir, 0), leap_plain_type(LEAP_TYPE_VECTOR),
                            &length);
}

#define CHANNEL_NAME "a recursive function or a solver"

void leap_channel_send(leap_lowering *l, leap_node *channel, const leap_value *value)
{
    leap_node *buffer = leap_buffer_pack(l, 1, &value);
    leap_ir_call(&l->b, LEAP_ROUTINE_send, CHANNEL_NAME, channel, buffer);
    leap_ir_put(&l->b, channel, leap_ir_int(l->ir, 0), buffer->args[0]);
}

const leap_value *leap_channel_receive(leap_lowering *l, leap_node *channel, leap_type type)
{
    leap_node *buffer =
        leap_ir_buffer(&l->b, "received", leap_ir_get_int(&l->b, channel, leap_ir_int(l->ir, 0)));
    leap_ir_call(&l->b, LEAP_ROUTINE_receive, CHANNEL_NAME, buffer, channel);
    return leap_buffer_unpack(l, &(leap_unpacker){buffer, buffer, leap_ir_int(l->ir, 1)},
                              leap_value_like(l, type));
}

leap_node *leap_replace_by_channel(leap_lowering *l, leap_node *first)
{
    bool calls = false;
    for (leap_node *top = first; top != l->b.before; top = top->next)
        LEAP_EACH_WITHIN (node, top)
            calls |= leap_ir_runs_program(node);
    if (!calls || l->library_call)
        return NULL;
    for (leap_node *top = first; top != l->b.before; top = top->next)
        leap_ir_remove(top);
    return leap_ir_buffer(&l->b, "channel", leap_ir_int(l->ir, 1));
}
