/* Lowers Stan's operators. expr.c has those that may skip an operand: &&, || and ?:. */
#include "compiler/lower/lower_impl.h"
#include "lang/lang.h"

static leap_node *divide_ints(leap_lowering *l, leap_op op, leap_node *x, leap_node *y)
{
    leap_node *is_zero = leap_ir_binary(&l->b, LEAP_OP_EQUAL, y, leap_ir_int(l->ir, 0));
    leap_add_check(l, leap_ir_unary(&l->b, LEAP_OP_NOT, is_zero), LEAP_FAILURE_REJECT,
                   (leap_format){"the int %v is divided by 0", 1, &x});
    return leap_ir_binary(&l->b, op, x, y);
}

static leap_node *on_scalars(leap_lowering *l, leap_operator op, leap_node *x, leap_node *y)
{
    leap_builder *b = &l->b;
    if (x->type != y->type) {
        x = leap_ir_unary(b, LEAP_OP_TO_REAL, x);
        y = leap_ir_unary(b, LEAP_OP_TO_REAL, y);
    }
    switch (op) {
    case LEAP_OPERATOR_EQUAL:
        return leap_ir_binary(b, LEAP_OP_EQUAL, x, y);
    case LEAP_OPERATOR_NOT_EQUAL:
        return leap_ir_unary(b, LEAP_OP_NOT, leap_ir_binary(b, LEAP_OP_EQUAL, x, y));
    case LEAP_OPERATOR_LESS:
        return leap_ir_binary(b, LEAP_OP_LESS, x, y);
    case LEAP_OPERATOR_LESS_EQUAL:
        return leap_ir_binary(b, LEAP_OP_LESS_EQUAL, x, y);
    case LEAP_OPERATOR_GREATER:
        return leap_ir_binary(b, LEAP_OP_LESS, y, x);
    case LEAP_OPERATOR_GREATER_EQUAL:
        return leap_ir_binary(b, LEAP_OP_LESS_EQUAL, y, x);
    case LEAP_OPERATOR_ADD:
        return leap_ir_binary(b, LEAP_OP_ADD, x, y);
    case LEAP_OPERATOR_SUBTRACT:
        return leap_ir_binary(b, LEAP_OP_SUBTRACT, x, y);
    case LEAP_OPERATOR_MULTIPLY:
    case LEAP_OPERATOR_ELEMENT_MULTIPLY:
        return leap_ir_binary(b, LEAP_OP_MULTIPLY, x, y);
    case LEAP_OPERATOR_MODULO:
        return divide_ints(l, LEAP_OP_MODULO, x, y);
    default:
        return x->type == LEAP_IR_INT ? divide_ints(l, LEAP_OP_DIVIDE, x, y)
                                      : leap_ir_binary(b, LEAP_OP_DIVIDE, x, y);
    }
}

static leap_node *binary_element(leap_lowering *l, const leap_value *value, leap_node *const *index)
{
    leap_node *x = leap_value_element(l, value->sources[0], index);
    leap_node *y = leap_value_element(l, value->sources[1], index);
    return on_scalars(l, *(const leap_operator *)value->details, x, y);
}

static const leap_value *elementwise(leap_lowering *l, leap_operator op, const leap_value *x,
                                     const leap_value *y)
{
    if (x->rank == 0 && y->rank == 0)
        return leap_value_of(l,
                             on_scalars(l, op, leap_value_scalar(l, x), leap_value_scalar(l, y)));
    bool compares = op >= LEAP_OPERATOR_EQUAL && op <= LEAP_OPERATOR_GREATER_EQUAL;
    if (compares || (x->rank > 0 && y->rank > 0 && x->rank != y->rank))
        LEAP_REFUSE(l, "this operator is not supported on %s and %s",
                    leap_type_name(l->ir->arena, x->type), leap_type_name(l->ir->arena, y->type));
    for (int d = 0; d < x->rank && d < y->rank; d++)
        leap_require_equal(l, x->dims[d], y->dims[d], "the sizes %v and %v must be equal");
    const leap_value *shape = x->rank > 0 ? x : y;
    leap_type type = shape->type;
    if (type.kind == LEAP_TYPE_INT && x->type.kind != y->type.kind)
        type.kind = LEAP_TYPE_REAL;
    leap_value *value = leap_value_new(l, type, shape->dims, 2, (const leap_value *[]){x, y});
    leap_operator *details = LEAP_NEW(l->ir->arena, leap_operator, 1);
    *details = op;
    value->details = details;
    value->element = binary_element;
    value->is_elementwise = true;
    return value;
}

/* An element of a vector, row vector or matrix that is seen as a matrix. */
static leap_node *factor_element(leap_lowering *l, const leap_value *factor, leap_node *row,
                                 leap_node *column)
{
    leap_node *index[] = {factor->type.kind == LEAP_TYPE_ROW_VECTOR ? column : row, column};
    return leap_value_element(l, factor, index);
}

static leap_node *product_element(leap_lowering *l, const leap_value *value,
                                  leap_node *const *index)
{
    const leap_value *x = value->sources[0], *y = value->sources[1];
    leap_node *row = value->rank ? index[0] : NULL;
    leap_node *column = value->rank ? index[value->rank - 1] : NULL;
    bool is_outer = x->type.kind == LEAP_TYPE_VECTOR;
    leap_node *sum = leap_ir_slot(&l->b, "product", leap_ir_real(l->ir, 0));
    leap_node *k =
        leap_ir_open(&l->b, LEAP_OP_FOR, is_outer ? leap_ir_int(l->ir, 1) : x->dims[x->rank - 1]);
    leap_node *left = factor_element(l, x, row, k), *right = factor_element(l, y, k, column);
    leap_ir_write(&l->b, LEAP_OP_ADD_TO, sum, NULL,
                  leap_ir_binary(&l->b, LEAP_OP_MULTIPLY, left, right));
    leap_ir_close(&l->b, k);
    return leap_ir_load(&l->b, sum, NULL);
}

static const leap_value *matrix_product(leap_lowering *l, const leap_value *x, const leap_value *y)
{
    if (x->type.array_rank > 0 || y->type.array_rank > 0 ||
        (x->type.kind == LEAP_TYPE_VECTOR) != (y->type.kind == LEAP_TYPE_ROW_VECTOR))
        LEAP_REFUSE(l, "%s cannot be multiplied by %s", leap_type_name(l->ir->arena, x->type),
                    leap_type_name(l->ir->arena, y->type));
    if (x->type.kind != LEAP_TYPE_VECTOR)
        leap_require_equal(
            l, x->dims[x->rank - 1], y->dims[0],
            "a product needs as many columns on the left, %v, as rows on the right, %v");
    bool has_rows = x->type.kind != LEAP_TYPE_ROW_VECTOR;
    bool has_columns = y->type.kind != LEAP_TYPE_VECTOR;
    static const leap_type_kind kinds[2][2] = {{LEAP_TYPE_REAL, LEAP_TYPE_ROW_VECTOR},
                                               {LEAP_TYPE_VECTOR, LEAP_TYPE_MATRIX}};
    leap_node *dims[] = {x->dims[0], y->dims[y->rank - 1]};
    /* Each factor is read once for every row or column of the other. */
    const leap_value *factors[2];
    factors[0] = has_columns ? leap_value_reusable(l, x) : x;
    factors[1] = has_rows ? leap_value_reusable(l, y) : y;
    leap_value *value = leap_value_new(l, leap_plain_type(kinds[has_rows][has_columns]),
                                       dims + !has_rows, 2, factors);
    value->element = product_element;
    return leap_value_force(l, value);
}

const leap_value *leap_lower_binary(leap_lowering *l, leap_operator op, const leap_value *x,
                                    const leap_value *y)
{
    if (op == LEAP_OPERATOR_POWER || op == LEAP_OPERATOR_ELEMENT_POWER)
        return LEAP_CALL_LIBRARY(l, "pow", x, y);
    if (op == LEAP_OPERATOR_LEFT_DIVIDE)
        return LEAP_CALL_LIBRARY(l, "mdivide_left", x, y);
    if (op == LEAP_OPERATOR_DIVIDE && y->type.kind == LEAP_TYPE_MATRIX && x->rank > 0)
        return LEAP_CALL_LIBRARY(l, "mdivide_right", x, y);
    if (op == LEAP_OPERATOR_MULTIPLY && x->rank > 0 && y->rank > 0)
        return matrix_product(l, x, y);
    return elementwise(l, op, x, y);
}

static leap_node *negated_element(leap_lowering *l, const leap_value *value,
                                  leap_node *const *index)
{
    return leap_ir_unary(&l->b, LEAP_OP_NEGATE, leap_value_element(l, value->sources[0], index));
}

const leap_value *leap_lower_unary(leap_lowering *l, leap_operator op, const leap_value *x)
{
    if (op == LEAP_OPERATOR_PLUS)
        return x;
    if (op == LEAP_OPERATOR_TRANSPOSE)
        return leap_value_transpose(l, x);
    if (op == LEAP_OPERATOR_NOT)
        return leap_value_of(l, leap_ir_unary(&l->b, LEAP_OP_NOT, leap_value_truth(l, x)));
    return leap_value_force(l, leap_value_map(l, x->type, x, negated_element, true));
}
