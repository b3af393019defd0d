/* Indexing. Every form of it gives a view of the indexed value, so the same code serves both sides
 * of an assignment. */
#include "compiler/lower/lower_impl.h"
#include "compiler/tree/walk.h"

/* How one axis of the source is read. */
typedef struct {
    leap_node *fixed;       /* a single index: the axis is dropped */
    leap_node *start;       /* or a range */
    const leap_value *list; /* or an array of indices, from 1 */
    leap_node *length;
    const char *message; /* for an index of the list that is out of range */
} axis_choice;

typedef struct {
    axis_choice axes[LEAP_IR_MAX_RANK];
} selection;

const char *leap_base_name(const leap_expr *expr)
{
    const char *name = leap_tree_base_name(expr);
    return name ? name : "the value";
}

/* An index that is read from an array is probably a fault in that array, so it is named too. */
static const char *range_message(leap_lowering *l, const leap_expr *indexed,
                                 const leap_index *index)
{
    const leap_expr *given = index->is_range ? NULL : index->first;
    bool is_read = given && (given->kind == LEAP_EXPR_INDEX ||
                             (given->kind == LEAP_EXPR_VARIABLE && given->type.array_rank > 0));
    const char *source =
        is_read && !l->library_call ? LEAP_FORMAT(l, ", from %s,", leap_base_name(given)) : "";
    return LEAP_FORMAT(l, "index %%v%s is out of range for %s, where the size is %%v", source,
                       l->library_call ? "the argument" : leap_base_name(indexed));
}

/* Checks that a 1-based index is in range, unless is_exempt holds, and returns it 0-based. */
static leap_node *checked_index(leap_lowering *l, leap_node *index, leap_node *size,
                                const char *message, leap_node *is_exempt)
{
    leap_builder *b = &l->b;
    if (index->type != LEAP_IR_INT)
        LEAP_REFUSE(l, "an index must be an int");
    leap_node *from_zero = leap_ir_offset(b, index, -1);
    leap_node *holds = leap_ir_binary(
        b, LEAP_OP_AND, leap_ir_binary(b, LEAP_OP_LESS_EQUAL, leap_ir_int(l->ir, 0), from_zero),
        leap_ir_binary(b, LEAP_OP_LESS, from_zero, size));
    if (is_exempt)
        holds = leap_ir_binary(b, LEAP_OP_OR, is_exempt, holds);
    leap_guard(l, holds, message, index, size);
    return from_zero;
}

static void remap_selection(leap_lowering *l, const leap_value *view, leap_node *const *index,
                            leap_node **source_index)
{
    const selection *chosen = view->details;
    const leap_value *source = view->sources[0];
    for (int d = 0, kept = 0; d < source->rank; d++) {
        const axis_choice *axis = &chosen->axes[d];
        if (axis->fixed)
            source_index[d] = axis->fixed;
        else if (axis->list)
            source_index[d] = checked_index(l, leap_value_element(l, axis->list, &index[kept++]),
                                            source->dims[d], axis->message, NULL);
        else
            source_index[d] = leap_ir_binary(&l->b, LEAP_OP_ADD, index[kept++], axis->start);
    }
}

static selection *select_all(leap_lowering *l, const leap_value *value)
{
    selection *chosen = LEAP_NEW(l->ir->arena, selection, 1);
    for (int d = 0; d < value->rank; d++)
        chosen->axes[d] = (axis_choice){.start = leap_ir_int(l->ir, 0), .length = value->dims[d]};
    return chosen;
}

/* The type that is left once the singly indexed axes are dropped. */
static leap_type selected_type(leap_type type, const selection *chosen)
{
    const axis_choice *inner = &chosen->axes[type.array_rank];
    for (const axis_choice *axis = chosen->axes; axis < inner; axis++)
        type.array_rank -= axis->fixed != NULL;
    if (type.kind == LEAP_TYPE_MATRIX && inner[0].fixed)
        type.kind = inner[1].fixed ? LEAP_TYPE_REAL : LEAP_TYPE_ROW_VECTOR;
    else if (type.kind == LEAP_TYPE_MATRIX && inner[1].fixed)
        type.kind = LEAP_TYPE_VECTOR;
    else if ((type.kind == LEAP_TYPE_VECTOR || type.kind == LEAP_TYPE_ROW_VECTOR) && inner[0].fixed)
        type.kind = LEAP_TYPE_REAL;
    return type;
}

static const leap_value *view_of(leap_lowering *l, const leap_value *value, const selection *chosen)
{
    if (leap_is_tuple(value)) {
        const leap_value **leaves = leap_new_leaves(l, value->type);
        for (int i = 0; i < value->n_sources; i++) {
            selection *of_leaf = select_all(l, value->sources[i]);
            for (int d = 0; d < value->rank; d++)
                of_leaf->axes[d] = chosen->axes[d];
            leaves[i] = view_of(l, value->sources[i], of_leaf);
        }
        return leap_value_of_leaves(l, selected_type(value->type, chosen), leaves);
    }
    leap_node *dims[LEAP_IR_MAX_RANK];
    const leap_value *sources[LEAP_IR_MAX_RANK + 1] = {value};
    int rank = 0, n_sources = 1;
    for (int d = 0; d < value->rank; d++) {
        if (!chosen->axes[d].fixed)
            dims[rank++] = chosen->axes[d].length;
        if (chosen->axes[d].list)
            sources[n_sources++] = chosen->axes[d].list;
    }
    leap_value *view =
        leap_value_new(l, selected_type(value->type, chosen), dims, n_sources, sources);
    view->remap = remap_selection;
    view->details = chosen;
    return view;
}

const leap_value *leap_value_at(leap_lowering *l, const leap_value *value, int n_indices,
                                leap_node *const *index)
{
    if (n_indices == 0)
        return value;
    selection *chosen = select_all(l, value);
    for (int d = 0; d < n_indices; d++)
        chosen->axes[d].fixed = index[d];
    return view_of(l, value, chosen);
}

const leap_value *leap_value_slice(leap_lowering *l, const leap_value *value, int axis,
                                   leap_node *start, leap_node *length)
{
    selection *chosen = select_all(l, value);
    chosen->axes[axis] = (axis_choice){.start = start, .length = length};
    return view_of(l, value, chosen);
}

static axis_choice choose_range(leap_lowering *l, const leap_index *range, leap_node *size,
                                const char *message)
{
    leap_builder *b = &l->b;
    leap_node *first = range->first ? leap_value_scalar(l, leap_lower_expr(l, range->first))
                                    : leap_ir_int(l->ir, 1);
    leap_node *last = range->last ? leap_value_scalar(l, leap_lower_expr(l, range->last)) : size;
    leap_node *is_empty = leap_ir_binary(b, LEAP_OP_LESS, last, first);
    leap_node *start = checked_index(l, first, size, message, is_empty);
    checked_index(l, last, size, message, is_empty);
    return (axis_choice){
        .start = start,
        .length = leap_ir_not_negative(b, leap_ir_binary(b, LEAP_OP_SUBTRACT, last, start))};
}

static axis_choice choose_index(leap_lowering *l, const leap_index *index, leap_node *size,
                                const char *message, const leap_value *place)
{
    const leap_value *given = leap_lower_expr(l, index->first);
    if (given->rank == 0)
        return (axis_choice){
            .fixed = checked_index(l, leap_value_scalar(l, given), size, message, NULL)};
    /* An assignment could change its own indices, unless they are stored and it assigns reals. */
    if (place && (!given->memory || leap_is_tuple(place) || place->type.kind == LEAP_TYPE_INT)) {
        const leap_value *copy = leap_value_allocate(l, given->type, given->dims, "indices", true);
        leap_value_assign(l, copy, given, "the indices");
        given = copy;
    }
    return (axis_choice){.list = given, .length = given->dims[0], .message = message};
}

const leap_value *leap_lower_indexed(leap_lowering *l, const leap_value *base,
                                     const leap_expr *expr, bool is_place)
{
    if (expr->n_indices > base->rank)
        LEAP_REFUSE(l, "%s has too few dimensions for these indices", leap_base_name(expr));
    selection *chosen = select_all(l, base);
    for (int d = 0; d < expr->n_indices; d++) {
        const leap_index *index = &expr->indices[d];
        if (!index->is_range)
            chosen->axes[d] = choose_index(l, index, base->dims[d], range_message(l, expr, index),
                                           is_place ? base : NULL);
        else if (index->first || index->last)
            chosen->axes[d] = choose_range(l, index, base->dims[d], range_message(l, expr, index));
    }
    return view_of(l, base, chosen);
}
