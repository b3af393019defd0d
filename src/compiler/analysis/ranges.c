/* Interval arithmetic for comparisons and logic. Nothing is known of the results of arithmetic. */
#include "compiler/analysis/ranges.h"

#include <math.h>

/* A condition can share its parts, so that a walk to any depth could take exponential time. */
enum { MAX_DEPTH = 6 };

static double read_bound(const leap_expr *bound, double otherwise)
{
    if (bound && bound->kind == LEAP_EXPR_UNARY && bound->op == LEAP_OPERATOR_NEGATE)
        return -read_bound(bound->args[0], -otherwise);
    if (bound && bound->kind == LEAP_EXPR_INT)
        return (double)bound->integer;
    return bound && bound->kind == LEAP_EXPR_REAL ? bound->real : otherwise;
}

/* The data's bounds are checked before anything else runs, and NaN fails that check. A speculative
 * load may give a value that is not in the data. */
static leap_range range_of_load(const leap_node *load, leap_range any)
{
    const leap_node *memory = load->args[0];
    if (memory->storage != LEAP_STORAGE_FILE || memory->parent->owner || !memory->declaration ||
        load->is_speculative)
        return any;
    const leap_sized_type *type = memory->declaration->declared;
    const double low = read_bound(type->lower, any.low), high = read_bound(type->upper, any.high);
    return (leap_range){low, high, any.has_nan && isinf(low) && isinf(high)};
}

static bool is_logic(const leap_node *node)
{
    return node->op == LEAP_OP_NOT || node->op == LEAP_OP_AND || node->op == LEAP_OP_OR;
}

static bool is_comparison(const leap_node *node)
{
    return node->op == LEAP_OP_LESS || node->op == LEAP_OP_LESS_EQUAL || node->op == LEAP_OP_EQUAL;
}

/* For logic and comparisons. A comparison with NaN is false. */
static leap_range combine(leap_op op, leap_range x, leap_range y)
{
    const bool has_no_nan = !x.has_nan && !y.has_nan;
    switch (op) {
    case LEAP_OP_NOT:
        return (leap_range){1 - x.high, 1 - x.low, false};
    case LEAP_OP_AND:
        return (leap_range){fmin(x.low, y.low), fmin(x.high, y.high), false};
    case LEAP_OP_OR:
        return (leap_range){fmax(x.low, y.low), fmax(x.high, y.high), false};
    case LEAP_OP_LESS:
        return (leap_range){has_no_nan && x.high < y.low, x.low < y.high, false};
    case LEAP_OP_LESS_EQUAL:
        return (leap_range){has_no_nan && x.high <= y.low, x.low <= y.high, false};
    default:
        return (leap_range){has_no_nan && x.high <= y.low && y.high <= x.low,
                            x.low <= y.high && y.low <= x.high, false};
    }
}

static leap_range evaluate(const leap_node *value, const leap_case *assumed, int depth)
{
    for (const leap_case *c = assumed; c; c = c->rest)
        if (c->node == value)
            return c->range;
    /* A double cannot tell greater ints apart. */
    if (value->op == LEAP_OP_CONSTANT && fabs(value->real) <= INT32_MAX)
        return (leap_range){value->real, value->real, false};
    if (depth < MAX_DEPTH && (is_logic(value) || is_comparison(value)))
        return combine(value->op, evaluate(value->args[0], assumed, depth + 1),
                       evaluate(leap_ir_last_arg(value), assumed, depth + 1));
    if (value->type == LEAP_IR_BOOL)
        return (leap_range){0, 1, false};
    const leap_range any = {value->op == LEAP_OP_FOR ? 0 : -INFINITY, INFINITY,
                            value->type == LEAP_IR_REAL};
    return value->op == LEAP_OP_LOAD ? range_of_load(value, any) : any;
}

leap_range leap_range_of(const leap_node *value, const leap_case *assumed)
{
    return evaluate(value, assumed, 0);
}

/* The value lies below the point, at it or above it, or else is NaN. */
static int split_at(const leap_node *value, double point, const leap_case *assumed,
                    leap_case *subcases)
{
    const leap_range all = leap_range_of(value, assumed);
    const bool is_real = value->type == LEAP_IR_REAL;
    const leap_range parts[] = {
        {all.low, fmin(all.high, is_real ? nextafter(point, -INFINITY) : point - 1), false},
        {fmax(all.low, point), fmin(all.high, point), false},
        {fmax(all.low, is_real ? nextafter(point, INFINITY) : point + 1), all.high, false},
        {INFINITY, -INFINITY, all.has_nan}};
    int count = 0;
    for (size_t i = 0; i < LEAP_COUNT(parts); i++)
        if (parts[i].low <= parts[i].high || parts[i].has_nan)
            subcases[count++] = (leap_case){value, parts[i], assumed};
    return count;
}

static bool is_known(const leap_node *value, const leap_case *assumed)
{
    const leap_range range = leap_range_of(value, assumed);
    return range.low == range.high && !range.has_nan;
}

int leap_split_case(const leap_node *condition, const leap_case *assumed,
                    leap_case subcases[LEAP_MAX_SUBCASES])
{
    if (is_known(condition, assumed))
        return 0;
    while (is_logic(condition) && !is_known(condition, assumed))
        condition = is_known(condition->args[0], assumed) ? leap_ir_last_arg(condition)
                                                          : condition->args[0];
    for (int i = 0; i < 2 && is_comparison(condition); i++)
        if (condition->args[i]->op == LEAP_OP_CONSTANT && is_known(condition->args[i], NULL))
            return split_at(condition->args[1 - i], condition->args[i]->real, assumed, subcases);
    return split_at(condition, 0, assumed, subcases);
}
