/* Names, types and pure operations in C. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "compiler/emit/emit.h"

int leap_c_lanes(const leap_emitter *e, unsigned variance)
{
    if (e->n_rows)
        return variance & LEAP_BY_ROW ? e->n_rows : 1;
    return variance & LEAP_BY_CHAIN ? e->n_chains : 1;
}

static int count_vectors(const leap_emitter *e, unsigned variance)
{
    return variance & LEAP_BY_ROW ? e->n_vectors : 1;
}

int leap_c_copies(const leap_emitter *e, unsigned variance)
{
    return (e->n_rows && variance & LEAP_BY_CHAIN ? e->n_chains : 1) * count_vectors(e, variance);
}

int leap_c_copy_at(const leap_emitter *e, unsigned variance, int place)
{
    return variance & LEAP_BY_ROW ? place : place * e->n_vectors;
}

int leap_c_place_of(const leap_emitter *e, unsigned variance, int copy)
{
    int chain = variance & LEAP_BY_CHAIN ? copy / e->n_vectors : 0;
    return chain * count_vectors(e, variance) + copy % count_vectors(e, variance);
}

const char *leap_c_type(const leap_emitter *e, leap_ir_type type, int lanes)
{
    static const char *const scalars[] = {"void", "bool", "int64_t", "double"};
    static const char *const vectors[] = {"void", "mask", "int", "real"};
    return lanes == 1 ? scalars[type] : LEAP_TEXT(e, "leap_%s_x%d", vectors[type], lanes);
}

const char *leap_c_function(const leap_emitter *e, leap_ir_type type, const char *name, int lanes)
{
    static const char *const prefixes[] = {"", "mask_", "int_", ""};
    return LEAP_TEXT(e, "leap_%s%s_x%d", prefixes[type], name, lanes);
}

int leap_c_number(const leap_emitter *e, const leap_node *node)
{
    if (node->parent == &e->mask_block)
        return e->numbering.last_order + 1 + leap_list_find(&e->masks, node);
    return leap_order_of(&e->numbering, node);
}

/* A name of the program comes last, so that it can never spell a macro or a keyword. */
const char *leap_c_name(const leap_emitter *e, const leap_node *node)
{
    if (node->op == LEAP_OP_MEMORY)
        return LEAP_TEXT(e, "m%d_%.*s", leap_c_number(e, node), (int)strcspn(node->name, "."),
                         node->name);
    return LEAP_TEXT(e, "v%d", leap_c_number(e, node));
}

const char *leap_c_variable(const leap_emitter *e, const leap_node *node, int copy)
{
    const char *name = leap_c_name(e, node);
    if (leap_c_copies(e, node->varies) == 1)
        return name;
    int place = leap_c_place_of(e, node->varies, copy);
    if (e->dialect->has_context_per_chain || node->parent == &e->mask_block ||
        leap_ir_within(node, e->row_loop))
        return LEAP_TEXT(e, "%s_%d", name, place);
    /* Outside the row loop, chains are in the lanes. */
    if (node->type == LEAP_IR_BOOL)
        return LEAP_TEXT(e, "leap_lane_x%d(%s, %d)", e->n_chains, name, place);
    return LEAP_TEXT(e, "%s[%d]", name, place);
}

const char *leap_c_bool(bool holds)
{
    return holds ? "true" : "false";
}

static const char *literal(const leap_emitter *e, const leap_node *constant)
{
    if (constant->type == LEAP_IR_BOOL)
        return leap_c_bool(constant->integer);
    if (constant->type == LEAP_IR_INT)
        return constant->integer == INT64_MIN ? "INT64_MIN"
                                              : LEAP_TEXT(e, "%" PRId64, constant->integer);
    if (isnan(constant->real))
        return "(double)NAN";
    if (isinf(constant->real))
        return constant->real > 0 ? "HUGE_VAL" : "-HUGE_VAL";
    const char *digits = LEAP_TEXT(e, "%.17g", constant->real);
    return strpbrk(digits, ".e") ? digits : LEAP_TEXT(e, "%s.0", digits);
}

const char *leap_c_operand(const leap_emitter *e, const leap_node *node, int copy, int lanes)
{
    const char *text =
        node->op == LEAP_OP_CONSTANT ? literal(e, node) : leap_c_variable(e, node, copy);
    if (leap_c_lanes(e, node->varies) >= lanes)
        return text;
    return LEAP_TEXT(e, "%s(%s)", leap_c_function(e, node->type, "splat", lanes), text);
}

const char *leap_c_lane(const leap_emitter *e, const leap_node *node, int copy, int lane)
{
    int lanes = leap_c_lanes(e, node->varies);
    const char *text = leap_c_operand(e, node, copy, lanes);
    if (lanes == 1)
        return text;
    if (node->type == LEAP_IR_BOOL)
        return LEAP_TEXT(e, "leap_lane_x%d(%s, %d)", lanes, text, lane);
    return LEAP_TEXT(e, "%s[%d]", text, lane);
}

const char *leap_c_string(const leap_emitter *e, const char *text)
{
    char *quoted = LEAP_NEW(e->ir->arena, char, 4 * strlen(text) + 3), *end = quoted;
    *end++ = '"';
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c >= ' ' && *c <= '~' && !strchr("\"\\?", *c))
            *end++ = (char)*c;
        else
            end += snprintf(end, 5, "\\%03o", *c);
    }
    *end = '"';
    return quoted;
}

void leap_c_define(leap_emitter *e, const leap_node *node, int copy, const char *value)
{
    leap_writer_line(&e->w, "const %s %s = %s;",
                     leap_c_type(e, node->type, leap_c_lanes(e, node->varies)),
                     leap_c_variable(e, node, copy), value);
}

/* The C operator, where the operation has one at this width. */
static const char *infix(const leap_node *node, int lanes)
{
    static const char *const any_width[LEAP_N_OPS] = {
        [LEAP_OP_ADD] = "+", [LEAP_OP_SUBTRACT] = "-", [LEAP_OP_MULTIPLY] = "*"};
    static const char *const scalar[LEAP_N_OPS] = {[LEAP_OP_LESS] = "<",
                                                   [LEAP_OP_LESS_EQUAL] = "<=",
                                                   [LEAP_OP_EQUAL] = "==",
                                                   [LEAP_OP_AND] = "&",
                                                   [LEAP_OP_OR] = "|"};
    if (node->op == LEAP_OP_DIVIDE && node->type == LEAP_IR_REAL)
        return "/";
    return lanes == 1 && scalar[node->op] ? scalar[node->op] : any_width[node->op];
}

static const char *function_name(const leap_emitter *e, const leap_node *node, int lanes)
{
    const char *name = node->op == LEAP_OP_MATH ? leap_math_describe(node->function)->name
                                                : leap_op_describe(node->op)->name;
    bool is_typed =
        node->op == LEAP_OP_SELECT || (node->n_args == 2 && node->args[0]->type == LEAP_IR_INT);
    return leap_c_function(e, is_typed ? node->args[1]->type : LEAP_IR_REAL, name, lanes);
}

static const char *expression(const leap_emitter *e, const leap_node *node, int copy)
{
    int lanes = leap_c_lanes(e, node->varies);
    const char *args[3] = {"", "", ""}, *list = "";
    for (int i = 0; i < node->n_args; i++) {
        args[i] = leap_c_operand(e, node->args[i], copy, lanes);
        list = LEAP_TEXT(e, "%s%s%s", list, i ? ", " : "", args[i]);
    }
    if (node->op == LEAP_OP_SHARD || node->op == LEAP_OP_N_SHARDS)
        return LEAP_TEXT(e, "context->%s", leap_op_describe(node->op)->name);
    if (node->op == LEAP_OP_RANDOM)
        return LEAP_TEXT(e, "context->runtime->random(context, %s)", args[0]);
    if (infix(node, lanes))
        return LEAP_TEXT(e, "%s %s %s", args[0], infix(node, lanes), args[1]);
    if (node->op == LEAP_OP_NEGATE || (node->op == LEAP_OP_NOT && lanes == 1))
        return LEAP_TEXT(e, "%s%s", node->op == LEAP_OP_NOT ? "!" : "- ", args[0]);
    if (node->op == LEAP_OP_SELECT && lanes == 1)
        return LEAP_TEXT(e, "%s ? %s : %s", args[0], args[1], args[2]);
    return LEAP_TEXT(e, "%s(%s)", function_name(e, node, lanes), list);
}

void leap_emit_value(leap_emitter *e, const leap_node *node)
{
    LEAP_EACH_COPY (copy, e, node->varies)
        leap_c_define(e, node, copy, expression(e, node, copy));
}
