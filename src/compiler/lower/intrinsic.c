/* The intrinsics: functions that the compiler supplies, on which the library is built.
 * src/library/README.md describes them. */
#include <math.h>
#include <string.h>

#include "compiler/lower/routine.h"

leap_node *leap_value_sum(leap_lowering *l, const leap_value *value)
{
    if (value->rank == 0)
        return leap_value_scalar(l, value);
    leap_node *sum =
        leap_ir_slot(&l->b, "sum", leap_ir_zero(l->ir, leap_element_type(value->type)));
    leap_nest nest = leap_nest_open(l, value->rank, value->dims);
    leap_ir_write(&l->b, LEAP_OP_ADD_TO, sum, NULL, leap_value_element(l, value, nest.index));
    leap_nest_close(l, &nest);
    return leap_ir_load(&l->b, sum, NULL);
}

static leap_node *sum(leap_lowering *l, const leap_call *call)
{
    return leap_value_sum(l, call->args[0]);
}

static leap_node *primitive(leap_lowering *l, const leap_call *call)
{
    leap_node *args[3];
    const int n_args = call->n_args - 1;
    const bool is_named = n_args > 0 && call->args[0]->type.kind == LEAP_TYPE_STRING;
    const leap_math function = is_named ? leap_math_find(call->args[0]->text.format) : LEAP_N_MATHS;
    if (function == LEAP_N_MATHS || leap_math_describe(function)->n_args != n_args)
        LEAP_REFUSE(l,
                    "primitive takes the name of a function of LEAP_EACH_MATH and its arguments");
    for (int i = 0; i < n_args; i++)
        args[i] = leap_value_real(l, call->args[1 + i]);
    leap_node *node = leap_ir_add(&l->b, LEAP_OP_MATH, LEAP_IR_REAL, n_args, args);
    node->function = function;
    return node;
}

/* `pair` is an argument and the derivative of the value with respect to it. Returns the value with
 * that derivative attached. */
static leap_node *add_partial(leap_lowering *l, leap_node *value, const leap_value *const *pair,
                              leap_node *const *index, bool may_be_infinite)
{
    leap_node *args[] = {value, NULL, NULL};
    for (int i = 0; i < 2; i++)
        args[1 + i] = leap_ir_unary(&l->b, LEAP_OP_TO_REAL, leap_value_element(l, pair[i], index));
    if (args[1]->op == LEAP_OP_CONSTANT)
        return value;
    value = leap_ir_add(&l->b, LEAP_OP_TANGENT, LEAP_IR_REAL, 3, args);
    value->is_speculative = may_be_infinite;
    return value;
}

/* The same for a container, paired with one that holds the derivative for each element. */
static leap_node *add_partials(leap_lowering *l, leap_node *value, const leap_value *const *pair,
                               bool may_be_infinite)
{
    leap_node *slot = leap_ir_slot(&l->b, "value", leap_ir_real(l->ir, 0));
    leap_ir_write(&l->b, LEAP_OP_STORE, slot, NULL, value);
    leap_nest nest = leap_nest_open(l, pair[0]->rank, pair[0]->dims);
    value = add_partial(l, leap_ir_load(&l->b, slot, NULL), pair, nest.index, may_be_infinite);
    leap_ir_write(&l->b, LEAP_OP_STORE, slot, NULL, value);
    leap_nest_close(l, &nest);
    return leap_ir_load(&l->b, slot, NULL);
}

static leap_node *with_partials(leap_lowering *l, const leap_call *call)
{
    const bool may_be_infinite = strcmp(call->name, "with_unbounded_partials") == 0;
    leap_node *value = leap_value_real(l, call->args[0]);
    /* Partials are needed only for a gradient. A callee keeps them even without one, since a solver
     * may need its Jacobian to find the solution. */
    if (!l->target || (l->ir->plan->without_gradient && !l->ir->is_callee))
        return value;
    value = leap_ir_unary(&l->b, LEAP_OP_DETACH, value);
    for (int i = 1; i + 1 < call->n_args; i += 2)
        value = call->args[i]->rank > 0
                    ? add_partials(l, value, call->args + i, may_be_infinite)
                    : add_partial(l, value, call->args + i, NULL, may_be_infinite);
    return value;
}

static leap_node *random_uniform(leap_lowering *l, const leap_call *call)
{
    (void)call;
    leap_node *args[] = {leap_ir_load(&l->b, l->n_random, NULL),
                         leap_ir_int(l->ir, l->n_random->id)};
    leap_ir_write(&l->b, LEAP_OP_ADD_TO, l->n_random, NULL, leap_ir_int(l->ir, 1));
    return leap_ir_add(&l->b, LEAP_OP_RANDOM, LEAP_IR_REAL, 2, args);
}

static leap_node *on_gpu(leap_lowering *l, const leap_call *call)
{
    (void)call;
    return leap_ir_int(l->ir, l->ir->plan->for_gpu && l->target);
}

static leap_node *checked_int(leap_lowering *l, leap_node *x)
{
    leap_builder *b = &l->b;
    if (x->type == LEAP_IR_INT)
        return x;
    leap_node *fits = leap_ir_binary(
        b, LEAP_OP_AND, leap_ir_binary(b, LEAP_OP_LESS, leap_ir_real(l->ir, -0x1p63), x),
        leap_ir_binary(b, LEAP_OP_LESS, x, leap_ir_real(l->ir, 0x1p63)));
    leap_add_check(l, fits, LEAP_FAILURE_REJECT,
                   (leap_format){"%v is outside the range of an int", 1, &x});
    return leap_ir_unary(b, LEAP_OP_TO_INT, x);
}

static leap_node *int_element(leap_lowering *l, const leap_value *value, leap_node *const *index)
{
    return checked_int(l, leap_value_element(l, value->sources[0], index));
}

static const leap_value *to_int(leap_lowering *l, const leap_value *x)
{
    leap_type type = {.kind = LEAP_TYPE_INT, .array_rank = x->rank};
    return leap_value_force(l, leap_value_map(l, type, x, int_element, false));
}

static const struct {
    const char *name;
    leap_node *(*lower)(leap_lowering *l, const leap_call *call); /* NULL for a constant */
    double constant;
} intrinsics[] = {
    {"sum", sum, 0},
    {"primitive", primitive, 0},
    {"with_partials", with_partials, 0},
    {"with_unbounded_partials", with_partials, 0},
    {"random_uniform", random_uniform, 0},
    {"on_gpu", on_gpu, 0},
    {"not_a_number", NULL, NAN},
    {"positive_infinity", NULL, INFINITY},
    {"negative_infinity", NULL, -INFINITY},
};

const leap_value *leap_lower_intrinsic(leap_lowering *l, const leap_call *call)
{
    if (strcmp(call->name, "to_int") == 0)
        return to_int(l, call->args[0]);
    if (strcmp(call->name, "routine") == 0)
        return leap_lower_routine(l, call);
    for (size_t i = 0; i < LEAP_COUNT(intrinsics); i++)
        if (strcmp(intrinsics[i].name, call->name) == 0)
            return leap_value_of(l, intrinsics[i].lower
                                        ? intrinsics[i].lower(l, call)
                                        : leap_ir_real(l->ir, intrinsics[i].constant));
    return NULL;
}
