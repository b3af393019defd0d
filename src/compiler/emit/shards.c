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
    const char *service = leap_ir_within(reduction, e->ir->density) ? "combine" : "reduce";
    const char *count = memory->n_args ? leap_c_length(e, memory) : "1";
    const int lanes = leap_c_lanes(e, memory->varies);
    leap_emit_stop(
        e, LEAP_TEXT(e, "!context->runtime->%s(context, LEAP_REDUCTION_%s, %s, %s%s, %s)", service,
                     names[reduction->reduction], leap_c_bool(memory->type == LEAP_IR_INT),
                     memory->n_args ? "" : "&", leap_c_name(e, memory),
                     lanes > 1 ? LEAP_TEXT(e, "%s * %d", count, lanes) : count));
}

static const char *operand(const leap_emitter *e, const leap_node *node, int position)
{
    return leap_c_operand(e, node->args[position], 0, 1);
}

/* A sum is the reverse of a GET, and so has a GET as its own reverse. */
static const char *name_exchange(const leap_emitter *e, const leap_node *exchange)
{
    return LEAP_TEXT(e, "LEAP_EXCHANGE_%s%s", exchange->is_put ? "PUT" : "GET",
                     (exchange->sweep == LEAP_SWEEP_REVERSE) != exchange->is_sum ? "_REVERSE" : "");
}

const char *leap_c_collective(const leap_emitter *e, const leap_node *node)
{
    if (node->op == LEAP_OP_REDUCE)
        return "{.kind = LEAP_COLLECTIVE_COMBINE}";
    if (node->op == LEAP_OP_SCAN)
        return LEAP_TEXT(e, "{LEAP_COLLECTIVE_CARRY, .is_backward = %s}",
                         leap_c_bool(node->is_reversed != (node->sweep == LEAP_SWEEP_REVERSE)));
    return LEAP_TEXT(
        e, "{LEAP_COLLECTIVE_EXCHANGE, .how = %s, .plan_offset = offsetof(struct data, %s)}",
        name_exchange(e, node), leap_c_name(e, node->args[1]));
}

static void emit_exchange(leap_emitter *e, const leap_node *exchange)
{
    const leap_node *array = exchange->args[0];
    const char *n_outer = "1", *n_inner = LEAP_TEXT(e, "%d", leap_c_lanes(e, array->varies));
    for (int d = 0; d < array->n_args; d++) {
        const char **count = d < array->axis ? &n_outer : &n_inner;
        if (d != array->axis)
            *count = LEAP_TEXT(e, "leap_size(%s, %s)", *count, operand(e, array, d));
    }
    leap_emit_stop(e, LEAP_TEXT(e,
                                "!context->runtime->exchange(context, %s, %s, "
                                "(&(leap_bordered){%s, %s, %s, %s, %s}))",
                                operand(e, exchange, 1), name_exchange(e, exchange),
                                leap_c_name(e, array), n_outer, operand(e, array, array->axis),
                                n_inner, operand(e, exchange, 2)));
}

/* The words of a scan's slot, or of its array from the scan's first row. Only the states and their
 * adjoint have a margin. */
static const char *scanned(const leap_emitter *e, const leap_node *scan, int position)
{
    if (position >= scan->n_args)
        return "NULL";
    if (scan->args[position]->n_args == 0)
        return LEAP_TEXT(e, "(double *)&%s", leap_c_name(e, scan->args[position]));
    const bool has_margin = position == 0 || position == LEAP_SCAN_STATES;
    return LEAP_TEXT(e, "%s + (%s + %s) * %d", leap_c_name(e, scan->args[position]),
                     operand(e, scan, LEAP_SCAN_FIRST),
                     has_margin ? operand(e, scan, LEAP_SCAN_MARGIN) : "0", e->n_chains);
}

static void emit_scan(leap_emitter *e, const leap_node *scan)
{
    const bool has_factor_rows =
        scan->n_args > LEAP_SCAN_FACTORS && scan->args[LEAP_SCAN_FACTORS]->n_args > 0;
    const char *arguments =
        LEAP_TEXT(e, "context, ((leap_scan){%d, %s, %s, %s, %s, %s}), %s, %s, %s", e->n_chains,
                  leap_c_bool(scan->is_reversed), leap_c_bool(scan->args[0]->is_sharded),
                  leap_c_bool(has_factor_rows), scanned(e, scan, LEAP_SCAN_FACTORS),
                  operand(e, scan, LEAP_SCAN_COUNT), scanned(e, scan, 0),
                  scanned(e, scan, LEAP_SCAN_START), scanned(e, scan, LEAP_SCAN_ENTERING));
    leap_emit_stop(e, scan->sweep == LEAP_SWEEP_REVERSE
                          ? LEAP_TEXT(e, "!leap_scan_reverse(%s, %s, %s)", arguments,
                                      scanned(e, scan, LEAP_SCAN_STATES),
                                      scanned(e, scan, LEAP_SCAN_FACTORS_ADJOINT))
                          : LEAP_TEXT(e, "!leap_scan_forward(%s)", arguments));
}

#define SOME_SHARD_HAS_FAILED \
    "!context->runtime->reduce(context, LEAP_REDUCTION_SUM, true, NULL, 0)"

void leap_emit_agreement(leap_emitter *e, const leap_node *print)
{
    if (!leap_ir_within(print, e->ir->write) || !e->ir->writes_rows_apart)
        leap_emit_stop(e, "context->n_divided_loops > 0 && " SOME_SHARD_HAS_FAILED);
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

/* The call of the service that gives the node's memory its storage. */
static const char *describe_hosting(const leap_emitter *e, const leap_node *node)
{
    const leap_node *memory = node->args[0];
    switch (node->op) {
    case LEAP_OP_READ:
        return LEAP_TEXT(e, "read(context, %s, %s)", leap_c_string(e, memory->name),
                         leap_c_array(e, memory, node->args[1]));
    case LEAP_OP_FETCH:
        return LEAP_TEXT(e, "fetch(context, %s, %s, %s)", leap_c_array(e, memory, node->args[2]),
                         operand(e, node, 3), operand(e, node, 1));
    case LEAP_OP_ROUTE:
        return LEAP_TEXT(e, "route(context, %s, %s, %s)", operand(e, node, 1), operand(e, node, 2),
                         operand(e, node, 3));
    case LEAP_OP_MOVE:
        return LEAP_TEXT(
            e, "move(context, %s, %s, %s, %s, %s)", leap_c_array(e, memory, node->args[3]),
            operand(e, node, 1), operand(e, node, 2),
            node->n_args > LEAP_MOVE_SOURCE ? operand(e, node, LEAP_MOVE_SOURCE) : "NULL",
            leap_c_bool(node->is_last_use));
    default:
        return LEAP_TEXT(e, "plan_border(context, %s, %s, %s)", operand(e, node, 2),
                         operand(e, node, 3), operand(e, node, 4));
    }
}

void leap_emit_shard_service(leap_emitter *e, const leap_node *node)
{
    if (node->op != LEAP_OP_REDUCE && leap_ir_is_collective(node) &&
        leap_ir_within(node, e->ir->write))
        leap_emit_stop(e, SOME_SHARD_HAS_FAILED);
    if (leap_ir_is_stats_step(node))
        emit_stats(e, node);
    else if (node->op == LEAP_OP_REDUCE)
        emit_reduction(e, node);
    else if (node->op == LEAP_OP_REACH)
        leap_writer_line(&e->w, "context->runtime->reach(context, %s, %s);", operand(e, node, 1),
                         operand(e, node, 2));
    else if (node->op == LEAP_OP_LOCATE)
        leap_c_define(e, node, 0,
                      LEAP_TEXT(e, "context->runtime->locate(%s, %s)", operand(e, node, 0),
                                operand(e, node, 1)));
    else if (node->op == LEAP_OP_EXCHANGE)
        emit_exchange(e, node);
    else if (node->op == LEAP_OP_SCAN)
        emit_scan(e, node);
    else
        leap_emit_allocation(e, leap_c_name(e, node->args[0]),
                             leap_c_element_type(e, node->args[0]),
                             LEAP_TEXT(e, "context->runtime->%s", describe_hosting(e, node)));
}
