/* The built-in functions that measure, repeat, rearrange and join containers. Most give a view,
 * which copies nothing. */
#include <string.h>

#include "compiler/lower/lower_impl.h"

static leap_value *view_of(leap_lowering *l, const leap_value *value, leap_type type,
                           leap_node *const *dims, leap_remap_function *remap)
{
    leap_value *view = leap_value_new(l, type, dims, 1, &value);
    view->remap = remap;
    return view;
}

/* Maps the view's last axes to those of the source. Along any others, the source repeats. */
static void remap_trailing(leap_lowering *l, const leap_value *view, leap_node *const *index,
                           leap_node **source_index)
{
    (void)l;
    int rank = view->sources[0]->rank;
    for (int d = 0; d < rank; d++)
        source_index[d] = index[view->rank - rank + d];
}

static void remap_swapped(leap_lowering *l, const leap_value *view, leap_node *const *index,
                          leap_node **source_index)
{
    (void)l;
    (void)view;
    source_index[0] = index[1];
    source_index[1] = index[0];
}

const leap_value *leap_value_retype(leap_lowering *l, const leap_value *value, leap_type type)
{
    leap_value *view = view_of(l, value, type, value->dims, remap_trailing);
    view->is_elementwise = true;
    return view;
}

const leap_value *leap_value_transpose(leap_lowering *l, const leap_value *value)
{
    leap_type_kind kind = value->type.kind;
    if (value->rank == 0 || value->type.array_rank > 0)
        LEAP_REFUSE(l, "only a vector or a matrix can be transposed");
    if (kind == LEAP_TYPE_MATRIX)
        return view_of(l, value, value->type, (leap_node *[]){value->dims[1], value->dims[0]},
                       remap_swapped);
    return leap_value_retype(
        l, value,
        leap_plain_type(kind == LEAP_TYPE_VECTOR ? LEAP_TYPE_ROW_VECTOR : LEAP_TYPE_VECTOR));
}

/* The axis that changes slowest as Stan lists the elements, or second slowest, and so on. Arrays
 * are row-major, but a matrix is column-major. */
static int axis_in_order(const leap_value *value, int slowness)
{
    bool is_matrix_axis = value->type.kind == LEAP_TYPE_MATRIX && slowness >= value->rank - 2;
    return is_matrix_axis ? 2 * value->rank - 3 - slowness : slowness;
}

static void remap_reshaped(leap_lowering *l, const leap_value *view, leap_node *const *index,
                           leap_node **source_index)
{
    leap_builder *b = &l->b;
    leap_node *flat = leap_ir_int(l->ir, 0);
    for (int i = 0; i < view->rank; i++) {
        int d = axis_in_order(view, i);
        flat = leap_ir_binary(b, LEAP_OP_ADD,
                              leap_ir_binary(b, LEAP_OP_MULTIPLY, flat, view->dims[d]), index[d]);
    }
    const leap_value *source = view->sources[0];
    for (int i = source->rank - 1; i >= 0; i--) {
        int d = axis_in_order(source, i);
        source_index[d] = i == 0 ? flat : leap_ir_binary(b, LEAP_OP_MODULO, flat, source->dims[d]);
        flat = leap_ir_binary(b, LEAP_OP_DIVIDE, flat, source->dims[d]);
    }
}

const leap_value *leap_value_reshape(leap_lowering *l, const leap_value *value, leap_type type,
                                     leap_node *const *dims)
{
    return view_of(l, value, type, dims, remap_reshaped);
}

const leap_value *leap_value_flatten(leap_lowering *l, const leap_value *value, leap_type type)
{
    if (value->rank == 1)
        return leap_value_retype(l, value, type);
    return leap_value_reshape(l, value, type,
                              (leap_node *[]){leap_multiply_all(l, value->rank, value->dims)});
}

static leap_type array_of_elements(const leap_value *value, int array_rank)
{
    return (leap_type){.kind = value->type.kind == LEAP_TYPE_INT ? LEAP_TYPE_INT : LEAP_TYPE_REAL,
                       .array_rank = array_rank};
}

/* A vector as a matrix of one column, a row vector as one of one row, and so on. */
static const leap_value *as_matrix(leap_lowering *l, const leap_value *x)
{
    leap_type matrix = leap_plain_type(LEAP_TYPE_MATRIX);
    if (x->rank == 2)
        return leap_value_retype(l, x, matrix);
    leap_node *dims[] = {leap_ir_int(l->ir, 1), x->rank ? x->dims[0] : leap_ir_int(l->ir, 1)};
    const leap_value *row = view_of(l, x, matrix, dims, remap_trailing);
    return x->type.kind == LEAP_TYPE_VECTOR ? leap_value_transpose(l, row) : row;
}

static const leap_value *rows_or_cols(leap_lowering *l, const leap_call *call, int axis)
{
    return leap_value_of(l, as_matrix(l, call->args[0])->dims[axis]);
}

static const leap_value *size(leap_lowering *l, const leap_call *call, int outermost_only)
{
    const leap_value *x = call->args[0];
    int rank = outermost_only && x->type.array_rank > 0 ? 1 : x->rank;
    return leap_value_of(l, leap_multiply_all(l, rank, x->dims));
}

/* As in CmdStan, dims() gives two sizes for a vector or row vector: its rows and its columns. */
static const leap_value *dims(leap_lowering *l, const leap_call *call, int unused)
{
    (void)unused;
    const leap_value *x = call->args[0];
    leap_node *sizes[LEAP_IR_MAX_RANK + 1];
    int n = 0;
    for (int d = 0; d < x->rank; d++) {
        if (x->type.kind == LEAP_TYPE_ROW_VECTOR && d == x->rank - 1)
            sizes[n++] = leap_ir_int(l->ir, 1);
        sizes[n++] = x->dims[d];
    }
    if (x->type.kind == LEAP_TYPE_VECTOR)
        sizes[n++] = leap_ir_int(l->ir, 1);
    const leap_value *result =
        leap_value_allocate(l, (leap_type){.kind = LEAP_TYPE_INT, .array_rank = 1},
                            (leap_node *[]){leap_ir_int(l->ir, n)}, "dims", true);
    for (int d = 0; d < n; d++)
        leap_value_store(l, result, (leap_node *[]){leap_ir_int(l->ir, d)}, sizes[d]);
    return result;
}

static const leap_value *transpose(leap_lowering *l, const leap_call *call, int unused)
{
    (void)unused;
    return leap_value_transpose(l, call->args[0]);
}

/* The rep_ functions. `kind` is the kind of the result, or void for an array. */
static const leap_value *repeat(leap_lowering *l, const leap_call *call, int kind)
{
    const leap_value *x = leap_value_reusable(l, call->args[0]);
    int n_new = call->n_args - 1;
    leap_type type = leap_plain_type((leap_type_kind)kind);
    if (kind == LEAP_TYPE_VOID)
        type = (leap_type){.kind = x->type.kind, .array_rank = x->type.array_rank + n_new};
    leap_require_supported(l, type);
    leap_node *sizes[LEAP_IR_MAX_RANK];
    for (int d = 0; d < n_new + x->rank; d++)
        sizes[d] =
            d < n_new ? leap_checked_size(l, call->args[1 + d], call->name) : x->dims[d - n_new];
    const leap_value *result = view_of(l, x, type, sizes, remap_trailing);
    bool repeats_column = kind == LEAP_TYPE_MATRIX && x->type.kind == LEAP_TYPE_VECTOR;
    return repeats_column ? leap_value_transpose(l, result) : result;
}

static const leap_value *to_vector(leap_lowering *l, const leap_call *call, int kind)
{
    return leap_value_flatten(l, call->args[0], leap_plain_type((leap_type_kind)kind));
}

static const leap_value *to_array(leap_lowering *l, const leap_call *call, int rank)
{
    const leap_value *x = call->args[0];
    leap_type type = array_of_elements(x, rank);
    return rank == 1 ? leap_value_flatten(l, x, type) : leap_value_retype(l, x, type);
}

/* An element of to_matrix whose order, by row or by column, is known only at run time. */
static leap_node *chosen_element(leap_lowering *l, const leap_value *value, leap_node *const *index)
{
    leap_node *if_false = leap_value_element(l, value->sources[0], index);
    leap_node *if_true = leap_value_element(l, value->sources[1], index);
    leap_node *const *condition = value->details;
    return leap_ir_select(&l->b, *condition, if_true, if_false);
}

static const leap_value *to_matrix(leap_lowering *l, const leap_call *call, int unused)
{
    (void)unused;
    const leap_value *x = call->args[0];
    if (call->n_args == 1)
        return as_matrix(l, x);
    leap_node *sizes[] = {leap_checked_size(l, call->args[1], call->name),
                          leap_checked_size(l, call->args[2], call->name)};
    leap_require_equal(l, leap_multiply_all(l, x->rank, x->dims), leap_multiply_all(l, 2, sizes),
                       "to_matrix: %v elements cannot fill a matrix of %v");
    leap_node *by_column =
        call->n_args > 3 ? leap_value_truth(l, call->args[3]) : leap_ir_bool(l->ir, true);
    leap_type matrix = leap_plain_type(LEAP_TYPE_MATRIX);
    const leap_value *orders[] = {
        leap_value_transpose(l,
                             leap_value_reshape(l, x, matrix, (leap_node *[]){sizes[1], sizes[0]})),
        leap_value_reshape(l, x, matrix, sizes)};
    if (by_column->op == LEAP_OP_CONSTANT)
        return orders[by_column->integer != 0];
    leap_value *either = leap_value_new(l, matrix, sizes, 2, orders);
    either->element = chosen_element;
    leap_node **condition = LEAP_NEW(l->ir->arena, leap_node *, 1);
    *condition = by_column;
    either->details = condition;
    return either;
}

/* A new container that holds x and then y along the axis. */
static const leap_value *join(leap_lowering *l, const char *name, const leap_value *x,
                              const leap_value *y, int axis)
{
    leap_node *sizes[LEAP_IR_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        sizes[d] =
            d == axis ? leap_ir_binary(&l->b, LEAP_OP_ADD, x->dims[d], y->dims[d]) : x->dims[d];
    leap_type type = x->type.kind == LEAP_TYPE_INT ? y->type : x->type;
    const leap_value *result = leap_value_allocate(l, type, sizes, name, true);
    const char *what = LEAP_FORMAT(l, "the result of %s", name);
    leap_value_assign(l, leap_value_slice(l, result, axis, leap_ir_int(l->ir, 0), x->dims[axis]), x,
                      what);
    leap_value_assign(l, leap_value_slice(l, result, axis, x->dims[axis], y->dims[axis]), y, what);
    return result;
}

static const leap_value *append_array(leap_lowering *l, const leap_call *call, int axis)
{
    return join(l, call->name, call->args[0], call->args[1], axis);
}

/* append_row and append_col. */
static const leap_value *append(leap_lowering *l, const leap_call *call, int axis)
{
    const leap_value *x = call->args[0], *y = call->args[1];
    leap_type along = leap_plain_type(axis == 0 ? LEAP_TYPE_VECTOR : LEAP_TYPE_ROW_VECTOR);
    if ((x->rank == 0 || x->type.kind == along.kind) &&
        (y->rank == 0 || y->type.kind == along.kind))
        return join(l, call->name, leap_value_flatten(l, x, along), leap_value_flatten(l, y, along),
                    0);
    return join(l, call->name, as_matrix(l, x), as_matrix(l, y), axis);
}

static const struct {
    const char *name;
    const leap_value *(*lower)(leap_lowering *l, const leap_call *call, int variant);
    int variant;
} functions[] = {
    {"rows", rows_or_cols, 0},
    {"cols", rows_or_cols, 1},
    {"size", size, 1},
    {"num_elements", size, 0},
    {"dims", dims, 0},
    {"transpose", transpose, 0},
    {"rep_vector", repeat, LEAP_TYPE_VECTOR},
    {"rep_row_vector", repeat, LEAP_TYPE_ROW_VECTOR},
    {"rep_matrix", repeat, LEAP_TYPE_MATRIX},
    {"rep_array", repeat, LEAP_TYPE_VOID},
    {"to_vector", to_vector, LEAP_TYPE_VECTOR},
    {"to_row_vector", to_vector, LEAP_TYPE_ROW_VECTOR},
    {"to_matrix", to_matrix, 0},
    {"to_array_1d", to_array, 1},
    {"to_array_2d", to_array, 2},
    {"append_array", append_array, 0},
    {"append_row", append, 0},
    {"append_col", append, 1},
};

const leap_value *leap_lower_shape_function(leap_lowering *l, const leap_call *call)
{
    for (size_t i = 0; i < LEAP_COUNT(functions); i++)
        if (strcmp(functions[i].name, call->name) == 0)
            return functions[i].lower(l, call, functions[i].variant);
    return NULL;
}
