/* Algebra on single operations. Rules on reals keep the value, the sign of a zero aside. Sums of
 * ints are kept as (variable part) + constant, so that equal indices and sizes look alike. */
#include "compiler/ir/ir.h"

typedef struct {
    leap_node *base; /* NULL for a constant */
    int64_t offset;
} affine; /* an int as base + offset */

static bool is_constant(const leap_node *node)
{
    return node->op == LEAP_OP_CONSTANT;
}

static affine split(leap_node *x)
{
    if (is_constant(x))
        return (affine){NULL, x->integer};
    if (x->op == LEAP_OP_ADD && is_constant(x->args[1]))
        return (affine){x->args[0], x->args[1]->integer};
    return (affine){x, 0};
}

static int64_t wrap(uint64_t bits)
{
    return (int64_t)bits;
}

static leap_node *fold_ints(leap_ir *ir, leap_op op, int64_t x, int64_t y)
{
    switch (op) {
    case LEAP_OP_ADD:
        return leap_ir_int(ir, wrap((uint64_t)x + (uint64_t)y));
    case LEAP_OP_SUBTRACT:
        return leap_ir_int(ir, wrap((uint64_t)x - (uint64_t)y));
    case LEAP_OP_MULTIPLY:
        return leap_ir_int(ir, wrap((uint64_t)x * (uint64_t)y));
    case LEAP_OP_DIVIDE:
        return y > 0 ? leap_ir_int(ir, x / y) : NULL;
    case LEAP_OP_MODULO:
        return y > 0 ? leap_ir_int(ir, x % y) : NULL;
    case LEAP_OP_LESS:
        return leap_ir_bool(ir, x < y);
    case LEAP_OP_LESS_EQUAL:
        return leap_ir_bool(ir, x <= y);
    default:
        return leap_ir_bool(ir, x == y);
    }
}

static leap_node *fold_reals(leap_ir *ir, leap_op op, double x, double y)
{
    switch (op) {
    case LEAP_OP_ADD:
        return leap_ir_real(ir, x + y);
    case LEAP_OP_SUBTRACT:
        return leap_ir_real(ir, x - y);
    case LEAP_OP_MULTIPLY:
        return leap_ir_real(ir, x * y);
    case LEAP_OP_DIVIDE:
        return leap_ir_real(ir, x / y);
    case LEAP_OP_LESS:
        return leap_ir_bool(ir, x < y);
    case LEAP_OP_LESS_EQUAL:
        return leap_ir_bool(ir, x <= y);
    default:
        return leap_ir_bool(ir, x == y);
    }
}

static leap_node *fold_int_sum(leap_builder *b, leap_op op, leap_node *x, leap_node *y)
{
    affine p = split(x), q = split(y);
    bool adds = op == LEAP_OP_ADD;
    if (!q.base && q.offset == 0)
        return x;
    if (adds && !q.base && p.offset == 0)
        return NULL;
    leap_node *offset = fold_ints(b->ir, op, p.offset, q.offset);
    leap_node *base = p.base;
    if (!adds && p.base == q.base)
        return offset;
    if (!p.base) {
        base = adds ? q.base : leap_ir_unary(b, LEAP_OP_NEGATE, q.base);
    } else if (q.base && p.offset == 0 && q.offset == 0) {
        if (!adds && x->op == LEAP_OP_ADD && (x->args[0] == y || x->args[1] == y))
            return x->args[x->args[0] == y];
        return NULL;
    } else if (q.base) {
        base = leap_ir_binary(b, op, p.base, q.base);
    }
    return leap_ir_binary(b, LEAP_OP_ADD, base, offset);
}

/* If the value is *start minus a loop's index, that loop; otherwise NULL. A NULL start means 0. */
static const leap_node *find_countdown(const leap_node *value, const leap_node **start)
{
    if (!value || (value->op != LEAP_OP_SUBTRACT && value->op != LEAP_OP_NEGATE))
        return NULL;
    *start = value->op == LEAP_OP_SUBTRACT ? value->args[0] : NULL;
    return leap_ir_last_arg(value)->op == LEAP_OP_FOR ? leap_ir_last_arg(value) : NULL;
}

/* Whether x + margin <= y follows from their forms and from the ranges of loop indices. */
static bool is_at_most(leap_node *x, int64_t margin, leap_node *y)
{
    affine p = split(x), q = split(y);
    double slack = (double)q.offset - (double)p.offset - (double)margin;
    if (p.base == q.base || (!p.base && q.base->op == LEAP_OP_FOR))
        return slack >= 0;
    const leap_node *start = NULL;
    if (find_countdown(p.base, &start))
        return start == q.base && slack >= 0;
    const leap_node *loop = p.base ? p.base : find_countdown(q.base, &start);
    if (!loop || loop->op != LEAP_OP_FOR)
        return false;
    affine count = split(loop->args[0]);
    return count.base == (p.base ? q.base : start) && (double)count.offset - 1 <= slack;
}

static leap_node *fold_int_comparison(leap_builder *b, leap_op op, leap_node *x, leap_node *y)
{
    if (op != LEAP_OP_EQUAL) {
        if (is_at_most(x, op == LEAP_OP_LESS, y))
            return leap_ir_bool(b->ir, true);
        return is_at_most(y, op != LEAP_OP_LESS, x) ? leap_ir_bool(b->ir, false) : NULL;
    }
    if (x == y)
        return leap_ir_bool(b->ir, true);
    if (is_constant(y) && x->op == LEAP_OP_SELECT && is_constant(x->args[1]) &&
        is_constant(x->args[2]))
        return leap_ir_select(b, x->args[0], leap_ir_bool(b->ir, x->args[1] == y),
                              leap_ir_bool(b->ir, x->args[2] == y));
    return NULL;
}

static leap_node *fold_real_sum(leap_builder *b, leap_op op, leap_node *x, leap_node *y)
{
    bool adds = op == LEAP_OP_ADD;
    if (leap_ir_is_constant(y, 0))
        return x;
    if (leap_ir_is_constant(x, 0))
        return adds ? y : leap_ir_unary(b, LEAP_OP_NEGATE, y);
    if (y->op == LEAP_OP_NEGATE)
        return leap_ir_binary(b, adds ? LEAP_OP_SUBTRACT : LEAP_OP_ADD, x, y->args[0]);
    if (adds && x->op == LEAP_OP_NEGATE)
        return leap_ir_binary(b, LEAP_OP_SUBTRACT, y, x->args[0]);
    /* The derivative of a square. */
    if (adds && x == y && x->op == LEAP_OP_MULTIPLY && is_constant(x->args[0]))
        return leap_ir_binary(b, LEAP_OP_MULTIPLY, leap_ir_real(b->ir, 2 * x->args[0]->real),
                              x->args[1]);
    return NULL;
}

static leap_node *fold_product(leap_builder *b, leap_node *x, leap_node *y)
{
    if (is_constant(y))
        return leap_ir_binary(b, LEAP_OP_MULTIPLY, y, x);
    if (leap_ir_is_constant(x, 1))
        return y;
    if (leap_ir_is_constant(x, -1))
        return leap_ir_unary(b, LEAP_OP_NEGATE, y);
    return x->type == LEAP_IR_INT && leap_ir_is_constant(x, 0) ? x : NULL;
}

static leap_node *fold_arithmetic(leap_builder *b, leap_op op, leap_node *x, leap_node *y)
{
    bool on_ints = x->type == LEAP_IR_INT;
    if (is_constant(x) && is_constant(y))
        return on_ints ? fold_ints(b->ir, op, x->integer, y->integer)
                       : fold_reals(b->ir, op, x->real, y->real);
    switch (op) {
    case LEAP_OP_ADD:
    case LEAP_OP_SUBTRACT:
        return on_ints ? fold_int_sum(b, op, x, y) : fold_real_sum(b, op, x, y);
    case LEAP_OP_MULTIPLY:
        return fold_product(b, x, y);
    case LEAP_OP_DIVIDE:
        return leap_ir_is_constant(y, 1) ? x : NULL;
    case LEAP_OP_MODULO:
        return NULL;
    default:
        return on_ints ? fold_int_comparison(b, op, x, y) : NULL;
    }
}

/* Whether one of x and y must hold, because they are a < b and c <= d with d - c at least a - b.
 * The test that the range 1:i - 1 is either empty or ends in bounds has this form. */
static bool one_holds(const leap_node *x, const leap_node *y)
{
    if (x->op != LEAP_OP_LESS || y->op != LEAP_OP_LESS_EQUAL || x->args[0]->type != LEAP_IR_INT ||
        y->args[0]->type != LEAP_IR_INT)
        return false;
    const affine a = split(x->args[0]), b = split(x->args[1]);
    const affine c = split(y->args[0]), d = split(y->args[1]);
    return a.base == d.base && b.base == c.base &&
           (double)a.offset - (double)b.offset <= (double)d.offset - (double)c.offset;
}

static leap_node *fold_logic(leap_ir *ir, leap_op op, leap_node *x, leap_node *y)
{
    bool decisive = op == LEAP_OP_OR;
    if (is_constant(x))
        return x->integer == decisive ? x : y;
    if (is_constant(y))
        return y->integer == decisive ? y : x;
    if (decisive && one_holds(x, y))
        return leap_ir_bool(ir, true);
    return x == y ? x : NULL;
}

static leap_node *fold_bool_select(leap_builder *b, leap_node *c, leap_node *x, leap_node *y)
{
    if (is_constant(x))
        return x->integer ? leap_ir_binary(b, LEAP_OP_OR, c, y)
                          : leap_ir_binary(b, LEAP_OP_AND, leap_ir_unary(b, LEAP_OP_NOT, c), y);
    if (is_constant(y))
        return y->integer ? leap_ir_binary(b, LEAP_OP_OR, leap_ir_unary(b, LEAP_OP_NOT, c), x)
                          : leap_ir_binary(b, LEAP_OP_AND, c, x);
    return NULL;
}

static leap_node *fold_select(leap_builder *b, leap_node *c, leap_node *x, leap_node *y)
{
    if (is_constant(c))
        return c->integer ? x : y;
    if (x == y)
        return x;
    if (c->op == LEAP_OP_NOT)
        return leap_ir_select(b, c->args[0], y, x);
    if (x->op == LEAP_OP_SELECT && x->args[0] == c)
        return leap_ir_select(b, c, x->args[1], y);
    if (y->op == LEAP_OP_SELECT && y->args[0] == c)
        return leap_ir_select(b, c, x, y->args[2]);
    return x->type == LEAP_IR_BOOL ? fold_bool_select(b, c, x, y) : NULL;
}

static leap_node *fold_to_real(leap_builder *b, leap_node *x)
{
    if (x->type == LEAP_IR_REAL)
        return x;
    if (is_constant(x))
        return leap_ir_real(b->ir, x->real);
    if (x->op == LEAP_OP_SELECT && is_constant(x->args[1]) && is_constant(x->args[2]))
        return leap_ir_select(b, x->args[0], leap_ir_real(b->ir, x->args[1]->real),
                              leap_ir_real(b->ir, x->args[2]->real));
    return NULL;
}

static leap_node *fold_negation(leap_ir *ir, leap_op op, leap_node *x)
{
    if (x->op == op)
        return x->args[0];
    if (!is_constant(x))
        return NULL;
    if (op == LEAP_OP_NOT)
        return leap_ir_bool(ir, !x->integer);
    return x->type == LEAP_IR_INT ? fold_ints(ir, LEAP_OP_SUBTRACT, 0, x->integer)
                                  : leap_ir_real(ir, -x->real);
}

leap_node *leap_ir_fold(leap_builder *b, leap_op op, leap_node *const *args)
{
    switch (op) {
    case LEAP_OP_ADD:
    case LEAP_OP_SUBTRACT:
    case LEAP_OP_MULTIPLY:
    case LEAP_OP_DIVIDE:
    case LEAP_OP_MODULO:
    case LEAP_OP_LESS:
    case LEAP_OP_LESS_EQUAL:
    case LEAP_OP_EQUAL:
        return fold_arithmetic(b, op, args[0], args[1]);
    case LEAP_OP_AND:
    case LEAP_OP_OR:
        return fold_logic(b->ir, op, args[0], args[1]);
    case LEAP_OP_NEGATE:
    case LEAP_OP_NOT:
        return fold_negation(b->ir, op, args[0]);
    case LEAP_OP_SELECT:
        return fold_select(b, args[0], args[1], args[2]);
    case LEAP_OP_TO_REAL:
        return fold_to_real(b, args[0]);
    case LEAP_OP_TO_INT:
        return args[0]->type == LEAP_IR_INT ? args[0] : NULL;
    case LEAP_OP_DETACH:
        return is_constant(args[0]) ? args[0] : NULL;
    case LEAP_OP_TANGENT:
        return is_constant(args[1]) ? args[0] : NULL;
    default:
        return NULL;
    }
}
