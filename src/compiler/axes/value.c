/* Axes, their unification, and values made of them. */
#include "compiler/axes/axes_impl.h"
#include "lang/types.h"

leap_axis_node *leap_axis_new(leap_axis_finder *f)
{
    return LEAP_NEW(f->arena, leap_axis_node, 1);
}

leap_axis_node *leap_axis_ordered(leap_axis_finder *f, leap_span span, const char *reason)
{
    leap_axis_node *node = leap_axis_new(f);
    leap_axis_order(node, span, reason);
    return node;
}

leap_axis_node *leap_axis_root(leap_axis_node *node)
{
    for (; node->parent; node = node->parent)
        node->parent = node->parent->parent ? node->parent->parent : node->parent;
    return node;
}

void leap_axis_order(leap_axis_node *node, leap_span span, const char *reason)
{
    if (!node || (node = leap_axis_root(node))->reason)
        return;
    node->reason = reason;
    node->span = span;
}

/* Flattened containers correspond if they had the same axes. */
static void unify_factors(leap_axis_node *a, const leap_axis_node *b)
{
    if (a->n_factors == 0) {
        a->n_factors = b->n_factors;
        a->factors = b->factors;
    } else if (b->n_factors > 0 && a->n_factors != b->n_factors) {
        leap_axis_order(a, b->span, "flattens its axis");
    } else {
        for (int i = 0; i < b->n_factors; i++)
            leap_axis_unify(a->factors[i], b->factors[i]);
    }
}

void leap_axis_unify(leap_axis_node *a, leap_axis_node *b)
{
    if (!a || !b || (a = leap_axis_root(a)) == (b = leap_axis_root(b)))
        return;
    b->parent = a;
    if (b->reason)
        leap_axis_order(a, b->span, b->reason);
    if (b->facts.extent > 0 && (a->facts.extent == 0 || b->facts.extent < a->facts.extent)) {
        a->facts.extent = b->facts.extent;
        a->extent_span = b->extent_span;
    }
    a->facts.is_index |= b->facts.is_index;
    a->facts.is_count |= b->facts.is_count;
    a->facts.is_quantity |= b->facts.is_quantity;
    a->is_size |= b->is_size;
    unify_factors(a, b);
}

leap_axis_value leap_axis_value_of(leap_axis_finder *f, leap_type type, leap_span span,
                                   const char *reason)
{
    leap_axis_value value = {.rank = leap_type_rank(type), .n_members = type.n_members};
    value.dims = LEAP_NEW(f->arena, leap_axis_node *, (size_t)value.rank);
    for (int i = 0; i < value.rank; i++)
        value.dims[i] = leap_axis_ordered(f, span, reason);
    if (type.kind == LEAP_TYPE_INT)
        value.values = leap_axis_ordered(f, span, reason);
    value.members = LEAP_NEW(f->arena, leap_axis_value, (size_t)value.n_members);
    for (int i = 0; i < value.n_members; i++)
        value.members[i] = leap_axis_value_of(f, type.members[i], span, reason);
    return value;
}

void leap_axis_order_all(leap_axis_value value, leap_span span, const char *reason)
{
    for (int i = 0; i < value.rank; i++)
        leap_axis_order(value.dims[i], span, reason);
    leap_axis_use_number(value, span);
    for (int i = 0; i < value.n_members; i++)
        leap_axis_order_all(value.members[i], span, reason);
}

leap_axis_value leap_axis_merge(leap_axis_value a, leap_axis_value b, leap_span span)
{
    for (int i = 0; i < a.rank && i < b.rank; i++)
        leap_axis_unify(a.dims[i], b.dims[i]);
    for (int i = 0; i < a.n_members && i < b.n_members; i++)
        leap_axis_merge(a.members[i], b.members[i], span);
    if (!a.values || !b.values) {
        leap_axis_use_number(a.values ? a : b, span);
        a.values = NULL;
    }
    leap_axis_unify(a.values, b.values);
    if (a.counts && (!b.counts || leap_axis_root(a.counts) != leap_axis_root(b.counts)))
        a.counts = NULL;
    a.is_first = a.is_first && b.is_first;
    return a;
}

leap_axis_value leap_axis_promote(leap_axis_value value, leap_type type, leap_span span)
{
    for (int i = 0; i < value.n_members && i < type.n_members; i++)
        leap_axis_promote(value.members[i], type.members[i], span);
    if (type.kind != LEAP_TYPE_INT) {
        leap_axis_use_number(value, span);
        value.values = value.counts = NULL;
    }
    return value;
}

void leap_axis_use_condition(leap_axis_value value, leap_span span)
{
    leap_axis_order(value.values, span, "uses it as a number");
}

void leap_axis_use_number(leap_axis_value value, leap_span span)
{
    leap_axis_use_condition(value, span);
    if (value.values)
        leap_axis_root(value.values)->facts.is_quantity = true;
}

leap_axis_node *leap_axis_use_size(leap_axis_finder *f, leap_axis_value value, leap_span span)
{
    leap_axis_order(value.values, span, "uses it as a size");
    leap_axis_node *axis =
        value.counts ? value.counts : leap_axis_ordered(f, span, "computes where its axis ends");
    leap_axis_root(axis)->is_size = axis->is_declared = true;
    return axis;
}

void leap_axis_use_subscript(leap_axis_value value, leap_axis_node *axis)
{
    leap_axis_unify(axis, value.values);
    leap_axis_root(axis)->facts.is_index = true;
}

void leap_axis_use_terms(leap_axis_value value, leap_axis_node *axis)
{
    if (value.rows && axis && leap_axis_root(value.rows->axis) == leap_axis_root(axis))
        value.rows->is_all_counted = true;
}
