/* Inlines one function, and collects a result that several paths can give. */
#include "compiler/analysis/effects.h"
#include "compiler/lower/routine.h"
#include "compiler/provenance/reductions.h"

enum { MAX_INLINING_DEPTH = 100 };

void leap_outcome_open(leap_lowering *l, leap_outcome *outcome, leap_type type)
{
    leap_builder *b = &l->b;
    leap_require_supported(l, type);
    *outcome = (leap_outcome){.type = type, .n_random = leap_ir_load(b, l->n_random, NULL)};
    int n_leaves = leap_count_leaves(type);
    outcome->slots = leap_arena_alloc(l->ir->arena, (size_t)n_leaves, sizeof *outcome->slots);
    for (int i = 0; i < n_leaves; i++) {
        leap_type leaf = leap_leaf_type(type, i);
        int rank = leap_type_rank(leaf);
        leap_node *zero = leap_ir_zero(b->ir, rank ? LEAP_IR_INT : leap_element_type(leaf));
        for (int d = 0; d == 0 || d < rank; d++)
            outcome->slots[i][d] = leap_ir_slot(b, "result", zero);
    }
}

void leap_outcome_deliver(leap_lowering *l, const leap_outcome *outcome, const leap_value *value)
{
    value = leap_value_promote(l, value, outcome->type);
    if (outcome->channel) {
        leap_send(l, outcome->channel, value);
        return;
    }
    if (outcome->destination) {
        leap_value_assign(l, outcome->destination, value, "the result");
        return;
    }
    for (int i = 0; i < leap_count_leaves(value->type); i++) {
        const leap_value *leaf = leap_value_settle(l, leap_value_leaf(value, i));
        leap_node *const *slots = outcome->slots[i];
        if (leaf->rank == 0)
            leap_ir_write(&l->b, LEAP_OP_STORE, slots[0], NULL, leap_value_scalar(l, leaf));
        for (int d = 0; d < leaf->rank; d++)
            leap_ir_write(&l->b, LEAP_OP_STORE, slots[d], NULL, leaf->dims[d]);
    }
}

static bool has_container(leap_type type)
{
    for (int i = 0; i < type.n_members; i++)
        if (has_container(type.members[i]))
            return true;
    return leap_type_rank(type) > 0;
}

void leap_remove_prints(leap_lowering *l, leap_node *code)
{
    LEAP_EACH_WITHIN (node, code)
        if (leap_own_effects(l->ir, node) & LEAP_EFFECT_PRINTS)
            leap_ir_remove(node);
}

void leap_remove_terms(leap_lowering *l, leap_node *code)
{
    LEAP_EACH_WITHIN (node, code) {
        const leap_node *memory = leap_ir_written_memory(node);
        if (memory && (memory == l->target || memory == l->running_total))
            leap_ir_remove(node);
    }
}

/* What a pass that only measured computed besides the sizes is pruned later. */
static void undo_effects(leap_lowering *l, const leap_outcome *outcome)
{
    for (leap_node *top = outcome->slots[0][0]; top != l->b.before; top = top->next)
        leap_remove_terms(l, top);
    leap_ir_write(&l->b, LEAP_OP_STORE, l->n_random, NULL, outcome->n_random);
}

const leap_value *leap_outcome_close(leap_lowering *l, leap_outcome *outcome)
{
    leap_type type = outcome->type;
    if (outcome->channel)
        return leap_receive(l, outcome->channel, type);
    if (outcome->destination) {
        for (leap_node *top = outcome->measured->next; top != l->b.before; top = top->next)
            leap_remove_prints(l, top);
        return outcome->destination;
    }
    if (type.kind == LEAP_TYPE_VOID)
        return leap_value_new(l, type, NULL, 0, NULL);
    const leap_value **leaves = leap_new_leaves(l, type);
    if (!has_container(type)) {
        for (int i = 0; i < leap_count_leaves(type); i++)
            leaves[i] = leap_value_of(l, leap_ir_load(&l->b, outcome->slots[i][0], NULL));
        return leap_value_of_leaves(l, type, leaves);
    }
    outcome->channel = leap_replace_by_channel(l, outcome->slots[0][0]);
    if (outcome->channel)
        return NULL;
    undo_effects(l, outcome);
    for (int i = 0; i < leap_count_leaves(type); i++) {
        leap_type leaf = leap_leaf_type(type, i);
        leap_node *dims[LEAP_IR_MAX_RANK];
        for (int d = 0; d < leap_type_rank(leaf); d++)
            dims[d] = leap_ir_load(&l->b, outcome->slots[i][d], NULL);
        leaves[i] = leap_value_allocate(l, leaf, dims, "result", false);
    }
    outcome->destination = leap_value_of_leaves(l, type, leaves);
    outcome->measured = l->b.before ? l->b.before->previous : l->b.block->last;
    return NULL;
}

static bool returns_only_at_end(const leap_stmt *body)
{
    int last = body->n_statements - 1;
    for (int i = 0; i < last; i++)
        if (leap_contains_return(body->statements[i]))
            return false;
    return last >= 0 && body->statements[last]->kind == LEAP_STMT_RETURN &&
           body->statements[last]->value;
}

static const leap_value *lower_body(leap_lowering *l, const leap_function *function)
{
    const leap_stmt *body = function->body;
    if (returns_only_at_end(body)) {
        l->exit = NULL;
        leap_lower_statements(l, body->n_statements - 1, body->statements);
        const leap_value *result =
            leap_lower_expr(l, body->statements[body->n_statements - 1]->value);
        return leap_value_promote(l, result, function->result);
    }
    if (function->result.kind == LEAP_TYPE_ANY)
        LEAP_REFUSE(l, "%s returns `any`, so it needs one return, at its end", function->name);
    leap_outcome outcome;
    leap_outcome_open(l, &outcome, function->result);
    const leap_value *result = NULL;
    while (!result) {
        leap_exit exit = {.outcome = &outcome};
        exit.skips = leap_new_flag(l, "returned");
        l->exit = &exit;
        leap_lower_statement(l, body);
        l->exit = NULL;
        if (function->result.kind != LEAP_TYPE_VOID && !leap_always_leaves(body))
            leap_add_check(
                l, leap_ir_load(&l->b, exit.skips, NULL), LEAP_FAILURE_FATAL,
                (leap_format){.format = LEAP_FORMAT(l, "%s ended without returning a value",
                                                    function->name)});
        result = leap_outcome_close(l, &outcome);
    }
    return result;
}

const leap_value *leap_inline(leap_lowering *l, const leap_function *function,
                              const leap_value *const *args)
{
    leap_inlining inlining = {function, l->inlining ? l->inlining->depth + 1 : 1, l->inlining,
                              true};
    for (const leap_inlining *caller = l->inlining; caller; caller = caller->outer)
        if (caller->function == function)
            return leap_call_recursive(l, function, args);
    if (inlining.depth > MAX_INLINING_DEPTH)
        LEAP_REFUSE(l, "calls can be nested at most %d deep", MAX_INLINING_DEPTH);

    leap_local *symbols = l->symbols;
    leap_exit *exit = l->exit;
    leap_span span = l->b.span;
    l->symbols = NULL;
    for (const leap_local *s = l->library_call ? NULL : symbols; s; s = s->outer)
        if (leap_is_added_name(s->name))
            leap_bind(l, s->name, s->value);
    for (int i = 0; i < function->n_arguments; i++) {
        const leap_argument *argument = &function->arguments[i];
        const leap_value *value = leap_value_promote(l, args[i], argument->type);
        if (argument->type.kind != LEAP_TYPE_ANY)
            value = leap_value_reusable(l, value);
        bool is_data = args[i]->is_data || leap_type_is_discrete(args[i]->type);
        inlining.has_only_data &= is_data;
        leap_bind(l, argument->name, leap_value_as_data(l, value, is_data));
    }
    l->inlining = &inlining;
    const leap_value *result = lower_body(l, function);
    l->inlining = inlining.outer;
    l->symbols = symbols;
    l->exit = exit;
    l->b.span = span;
    return result;
}
