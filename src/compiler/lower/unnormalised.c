/* Drops the constant terms of `~`, _lupdf and _lupmf.
 *
 * Stan drops a term if the types of the arguments in it say that they are data, whatever they hold.
 * That can change the posterior, in a mixture or under a branch on a parameter, so it is decided
 * here by those types and not by what later passes find to be data. The arguments that are not data
 * are wrapped in LEAP_OP_VARIABLE, the library's density is inlined, and its sum is rebuilt from
 * the terms that depend on such a node. */
#include <math.h>
#include <string.h>

#include "compiler/lower/lower_impl.h"

/* The inlined code of one call of the library's density. It runs from `first` to the builder. */
typedef struct {
    leap_lowering *l;
    leap_node *first;
    bool *varies;     /* by id, from that of first: depends on an argument that is not data */
    leap_node **kept; /* likewise: the value or slot without its constant terms, once built */
} density;

/* The next node of the density's code, or NULL at its end. */
static leap_node *following(const density *d, const leap_node *node)
{
    leap_node *next = leap_ir_walk(node, d->first->parent->owner);
    bool is_past = next && next->parent->owner == d->first->parent->owner &&
                   (next == d->l->b.before || next->parent != d->first->parent);
    return is_past ? NULL : next;
}

static bool varies(const density *d, const leap_node *node)
{
    return node->id >= d->first->id && d->varies[node->id - d->first->id];
}

/* Whether an argument that is not data decides if, or how often, this write of memory runs. */
static bool is_control_dependent(const density *d, const leap_node *write, const leap_node *memory)
{
    for (; write->parent != memory->parent; write = write->parent->owner)
        if (write->parent->owner->n_args > 0 && varies(d, write->parent->owner->args[0]))
            return true;
    return false;
}

static bool mark(const density *d, const leap_node *node)
{
    if (node->id < d->first->id || varies(d, node))
        return false;
    return d->varies[node->id - d->first->id] = true;
}

static void find_varying(const density *d)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (leap_node *node = d->first; node; node = following(d, node)) {
            bool is_varying = node->op == LEAP_OP_VARIABLE;
            for (int i = 0; i < node->n_args; i++)
                is_varying |= varies(d, node->args[i]);
            if (is_varying)
                changed |= mark(d, node);
            /* Whatever else takes a memory may write it. */
            for (int i = 0; i < node->n_args && node->op != LEAP_OP_LOAD; i++)
                if (node->args[i]->op == LEAP_OP_MEMORY &&
                    (is_varying || is_control_dependent(d, node, node->args[i])))
                    changed |= mark(d, node->args[i]);
        }
    }
}

static bool is_in_loop(const leap_node *node, const leap_block *block)
{
    for (; node->parent != block; node = node->parent->owner)
        if (leap_ir_is_loop(node->parent->owner))
            return true;
    return false;
}

/* Whether the slot's constant terms add up to the same whatever the parameters are, so that they
 * can be dropped. A branch may still choose between one value and minus infinity. */
static bool has_fixed_constants(const density *d, const leap_node *slot)
{
    int n_writes = 0, n_conditional = 0;
    for (leap_node *node = d->first; node; node = following(d, node)) {
        for (int i = 0; i < node->n_args && !leap_ir_is_access(node); i++)
            if (node->args[i] == slot)
                return false;
        if (leap_ir_written_memory(node) != slot || leap_ir_is_constant(node->args[1], -INFINITY))
            continue;
        n_writes++;
        if (!is_control_dependent(d, node, slot))
            continue;
        if (node->op != LEAP_OP_STORE || is_in_loop(node, slot->parent))
            return false;
        n_conditional++;
    }
    return n_conditional == 0 || n_writes == 1;
}

static leap_node *keep_varying(const density *d, leap_node *value);

/* Returns a second slot that receives only the terms that are kept. The first stays, since it may
 * have other readers. */
static leap_node *keep_in_slot(const density *d, leap_node *slot)
{
    leap_node **kept_slot = &d->kept[slot->id - d->first->id];
    if (*kept_slot)
        return *kept_slot;
    if (slot->n_args > 0 || !has_fixed_constants(d, slot))
        return *kept_slot = slot;
    leap_ir *ir = d->l->ir;
    leap_builder b = leap_builder_after(ir, slot);
    *kept_slot = leap_ir_slot(&b, slot->name, leap_ir_real(ir, 0));
    for (leap_node *node = d->first; node; node = following(d, node)) {
        if (leap_ir_written_memory(node) != slot)
            continue;
        leap_node *kept = keep_varying(d, node->args[1]);
        b = leap_builder_before(ir, node);
        leap_ir_write(&b, node->op, *kept_slot, NULL, kept);
    }
    return *kept_slot;
}

/* Rebuilds a sum without its constant terms. Any other value is kept whole. */
static leap_node *rebuild(const density *d, leap_node *value)
{
    leap_builder b = leap_builder_after(d->l->ir, value);
    leap_node *const *args = value->args;
    if (value->op == LEAP_OP_ADD || value->op == LEAP_OP_SUBTRACT) {
        leap_node *left = keep_varying(d, args[0]);
        return leap_ir_binary(&b, value->op, left, keep_varying(d, args[1]));
    }
    if (value->op == LEAP_OP_NEGATE)
        return leap_ir_unary(&b, value->op, keep_varying(d, args[0]));
    if (value->op == LEAP_OP_MULTIPLY && args[0]->op == LEAP_OP_CONSTANT)
        return leap_ir_binary(&b, value->op, args[0], keep_varying(d, args[1]));
    if (value->op != LEAP_OP_LOAD || !varies(d, args[0]))
        return value;
    leap_node *kept_slot = keep_in_slot(d, args[0]);
    b = leap_builder_before(d->l->ir, value);
    return kept_slot == args[0] ? value : leap_ir_load(&b, kept_slot, NULL);
}

static leap_node *keep_varying(const density *d, leap_node *value)
{
    if (!varies(d, value))
        return leap_ir_is_constant(value, -INFINITY) ? value : leap_ir_real(d->l->ir, 0);
    leap_node **kept = &d->kept[value->id - d->first->id];
    if (!*kept)
        *kept = rebuild(d, value);
    return *kept;
}

static leap_node *variable_element(leap_lowering *l, const leap_value *value,
                                   leap_node *const *index)
{
    return leap_ir_unary(&l->b, LEAP_OP_VARIABLE, leap_value_element(l, value->sources[0], index));
}

static const leap_value *mark_argument(leap_lowering *l, const leap_value *given)
{
    if (given->is_data || given->type.kind == LEAP_TYPE_INT)
        return given;
    if (leap_is_tuple(given)) {
        const leap_value **leaves = leap_new_leaves(l, given->type);
        for (int i = 0; i < given->n_sources; i++)
            leaves[i] = mark_argument(l, given->sources[i]);
        return leap_value_of_leaves(l, given->type, leaves);
    }
    return leap_value_force(l, leap_value_map(l, given->type, given, variable_element, true));
}

static const leap_value *call_without_constants(leap_lowering *l, const leap_call *given)
{
    density d = {.l = l, .first = leap_new_flag(l, "mark")};
    leap_call call = *given;
    call.args = LEAP_NEW(l->ir->arena, const leap_value *, (size_t)call.n_args);
    for (int i = 0; i < call.n_args; i++)
        call.args[i] = mark_argument(l, given->args[i]);
    leap_node *whole = leap_value_real(l, leap_lower_call(l, NULL, &call));
    size_t n_nodes = (size_t)(l->ir->n_nodes - d.first->id);
    d.varies = LEAP_NEW(l->ir->arena, bool, n_nodes);
    d.kept = LEAP_NEW(l->ir->arena, leap_node *, n_nodes);
    find_varying(&d);
    leap_node *kept = keep_varying(&d, whole);
    for (leap_node *node = d.first; node; node = following(&d, node)) {
        leap_ir_resolve(node);
        if (node->op == LEAP_OP_VARIABLE)
            leap_ir_replace(node, node->args[0]);
    }
    return leap_value_of(l, kept->replacement ? kept->replacement : kept);
}

const leap_value *leap_lower_density(leap_lowering *l, const leap_function *function,
                                     const leap_call *call, bool is_unnormalised)
{
    bool kept_constants = l->keeps_constants;
    l->keeps_constants |= !is_unnormalised || l->ir->plan->with_constants;
    const leap_value *result = function || l->keeps_constants ? leap_lower_call(l, function, call)
                                                              : call_without_constants(l, call);
    l->keeps_constants = kept_constants;
    return result;
}

bool leap_is_data(leap_lowering *l, const leap_expr *expr)
{
    bool reads_target =
        expr->kind == LEAP_EXPR_CALL && !leap_type_is_discrete(expr->type) &&
        (expr->function ? leap_name_ends(expr->name, "_lp") : strcmp(expr->name, "target") == 0);
    if (reads_target)
        return false;
    if (expr->is_data || expr->type.kind == LEAP_TYPE_FUNCTION)
        return true;
    if (expr->kind == LEAP_EXPR_VARIABLE)
        return (l->inlining && l->inlining->has_only_data) || leap_look_up(l, expr->name)->is_data;
    for (int i = 0; i < expr->n_args; i++)
        if (!leap_is_data(l, expr->args[i]))
            return false;
    return true;
}
