/* Calls of the runtime for data, collectives and sufficient statistics, and loops over given rows.
 */
#include "compiler/emit/emit.h"

const char *leap_c_array(const leap_emitter *e, const leap_node *memory, const leap_node *total)
{
    const char *rows = total ? leap_c_operand(e, total, 0, 1) : "1";
    return LEAP_TEXT(e, "&(leap_array){%s, %d, %d, %s, %d, %s, %s}",
                     leap_c_bool(memory->type == LEAP_IR_INT), leap_element_bytes(memory),
                     memory->tile > 1 ? memory->tile : 1, leap_c_bool(memory->is_sharded),
                     memory->is_sharded ? memory->axis : 0, rows, leap_c_dims(e, memory));
}

const char *leap_c_given_rows(const leap_emitter *e, const char *index, const leap_node *count)
{
    return LEAP_TEXT(
        e, "for (int64_t %s = context->first_row; %s < %s && %s < context->end_row; %s++)", index,
        index, leap_c_operand(e, count, 0, 1), index, index);
}

void leap_emit_fill_of_given_rows(leap_emitter *e, const leap_node *array)
{
    const char *place = "0";
    for (int d = 0; d < array->n_args; d++) {
        const char *i = LEAP_TEXT(e, "i%d", d), *size = leap_c_operand(e, array->args[d], 0, 1);
        if (d == array->axis)
            leap_writer_open(&e->w, "%s", leap_c_given_rows(e, i, array->args[d]));
        else
            leap_writer_open(&e->w, "for (int64_t %s = 0; %s < %s; %s++)", i, i, size, i);
        place = d == 0 ? i : LEAP_TEXT(e, "(%s) * %s + %s", place, size, i);
    }
    leap_writer_line(&e->w, "%s[%s] = %s;", leap_c_name(e, array), place,
                     leap_c_operand(e, array->fill, 0, 1));
    for (int d = 0; d < array->n_args; d++)
        leap_writer_close(&e->w, "");
}

static void emit_reduction(leap_emitter *e, const leap_node *reduction)
{
    const leap_node *memory = reduction->args[0];
    static const char *const names[] = {"SUM", "MIN", "MAX"};
    const char *how = names[reduction->reduction];
    leap_emit_stop(
        e, LEAP_TEXT(e, "!context->runtime->reduce(context, LEAP_REDUCTION_%s, %s, %s%s, %s)", how,
                     leap_c_bool(memory->type == LEAP_IR_INT), memory->n_args ? "" : "&",
                     leap_c_name(e, memory), memory->n_args ? leap_c_length(e, memory) : "1"));
}

void leap_emit_agreement(leap_emitter *e, const leap_node *print)
{
    if (!leap_ir_within(print, e->ir->write) || !e->ir->writes_rows_apart)
        leap_emit_stop(e, "context->n_divided_loops > 0 && "
                          "!context->runtime->reduce(context, LEAP_REDUCTION_SUM, true, NULL, 0)");
}

static void emit_stats(leap_emitter *e, const leap_node *step)
{
    const leap_node *memory = step->args[0];
    const char *name = leap_c_name(e, memory);
    if (step->op == LEAP_OP_STATS_OPEN) {
        const char *shape = "";
        for (int i = 1; i < step->n_args; i++)
            shape = LEAP_TEXT(e, "%s%s, ", shape, leap_c_operand(e, step->args[i], 0, 1));
        leap_emit_stop(
            e, LEAP_TEXT(e, "!context->runtime->open_stats(context, (&(leap_stats_shape){%s}))",
                         shape));
    } else if (step->op == LEAP_OP_STATS_ADD) {
        leap_writer_line(&e->w, "%s = context->runtime->add_to_stats(context, %s);", name,
                         leap_c_name(e, step->args[1]));
    } else if (step->op == LEAP_OP_STATS_CLOSE) {
        leap_emit_stop(e, LEAP_TEXT(e, "!context->runtime->close_stats(context, &%s)", name));
    } else {
        leap_emit_allocation(e, name, "double",
                             LEAP_TEXT(e, "context->runtime->take_stats(context, %s)",
                                       leap_c_array(e, memory, step->args[1])));
    }
}

void leap_emit_shard_service(leap_emitter *e, const leap_node *node)
{
    const leap_node *memory = node->args[0];
    const char *call = NULL;
    if (node->op == LEAP_OP_REDUCE || leap_ir_is_stats_step(node)) {
        (node->op == LEAP_OP_REDUCE ? emit_reduction : emit_stats)(e, node);
        return;
    }
    if (node->op == LEAP_OP_READ)
        call = LEAP_TEXT(e, "context->runtime->read(context, %s, %s)",
                         leap_c_string(e, memory->name), leap_c_array(e, memory, node->args[1]));
    else
        call = LEAP_TEXT(e, "context->runtime->fetch(context, %s, %s, %s)",
                         leap_c_array(e, memory, node->args[2]),
                         leap_c_operand(e, node->args[3], 0, 1), leap_c_name(e, node->args[1]));
    leap_emit_allocation(e, leap_c_name(e, memory), leap_c_element_type(e, memory), call);
}
