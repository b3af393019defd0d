/* One walk over the loop gathers each memory's uses, from which the memory is then classed. */
#include "compiler/analysis/loop_deps.h"

#include "compiler/analysis/sections.h"

/* Limits on the effort: the operations behind an index, and the cases of a proof. */
enum { MAX_DEPTH = 4, MAX_CASES = 64 };

/* Whether product + digit is rest * size + the index of a loop of that size. Such a sum determines
 * both parts, as a number does its digits. */
static bool has_digits(const leap_node *product, const leap_node *digit, const leap_node **rest)
{
    if (product->op != LEAP_OP_MULTIPLY || digit->op != LEAP_OP_FOR)
        return false;
    *rest = product->args[product->args[0] == digit->args[0]];
    return product->args[0] == digit->args[0] || product->args[1] == digit->args[0];
}

/* Whether different iterations give different values. */
static bool determines_iteration(const leap_node *index, const leap_node *loop)
{
    if (index->op == LEAP_OP_MULTIPLY && index->args[0]->op == LEAP_OP_CONSTANT)
        return index->args[0]->integer != 0 && determines_iteration(index->args[1], loop);
    if (index->op != LEAP_OP_ADD && index->op != LEAP_OP_SUBTRACT)
        return index == loop;
    for (int i = 0; i < 2; i++) {
        const leap_node *part = index->args[i], *other = index->args[1 - i], *rest = NULL;
        if (!leap_ir_within(other, loop))
            return determines_iteration(part, loop);
        if (index->op == LEAP_OP_ADD && has_digits(part, other, &rest) &&
            !leap_ir_within(other->args[0], loop))
            return other == loop || determines_iteration(rest, loop);
    }
    return false;
}

static bool is_same_index(leap_arena *arena, leap_node *first, leap_node *second)
{
    if (first == second)
        return true;
    const leap_linear x = leap_linear_of(arena, first), y = leap_linear_of(arena, second);
    return leap_linear_same_terms(x, y) && x.offset == y.offset;
}

/* An axis is owned if all uses have one index there, and that differs between iterations. */
static void find_owned_axes(leap_arena *arena, leap_dep *dep, const leap_node *loop)
{
    for (int d = 0; d < dep->memory->n_args; d++) {
        bool is_same = true;
        for (int i = 0; i < dep->n_uses && is_same; i++)
            is_same = leap_ir_is_access(dep->uses[i]) &&
                      is_same_index(arena, dep->uses[i]->args[1 + d], dep->uses[0]->args[1 + d]);
        if (!is_same || !determines_iteration(dep->uses[0]->args[1 + d], loop))
            continue;
        dep->owned_axes |= 1U << d;
        if (dep->uses[0]->args[1 + d] == loop)
            dep->index_axes |= 1U << d;
    }
}

/* If the value is the lesser or the greater of two others, returns the node that has those two as
 * its arguments. */
static const leap_node *match_extreme(const leap_node *value, leap_reduction *op)
{
    if (leap_ir_is_math(value, LEAP_MATH_fmin) || leap_ir_is_math(value, LEAP_MATH_fmax)) {
        *op = value->function == LEAP_MATH_fmin ? LEAP_REDUCTION_MIN : LEAP_REDUCTION_MAX;
        return value;
    }
    /* Between reals, the result of such a selection depends on where the NaNs come. */
    if (value->op != LEAP_OP_SELECT || value->type != LEAP_IR_INT)
        return NULL;
    const leap_node *test = value->args[0];
    if (test->op != LEAP_OP_LESS && test->op != LEAP_OP_LESS_EQUAL)
        return NULL;
    const bool is_min = test->args[0] == value->args[1];
    *op = is_min ? LEAP_REDUCTION_MIN : LEAP_REDUCTION_MAX;
    return test->args[!is_min] == value->args[1] && test->args[is_min] == value->args[2] ? test
                                                                                         : NULL;
}

/* A sum, or a scalar that becomes min(old, x) or max(old, x) and is not otherwise looked at. */
static bool match_reduction(const leap_dep *dep, leap_reduction *op)
{
    *op = LEAP_REDUCTION_SUM;
    if (dep->n_additions == dep->n_uses)
        return dep->memory->type != LEAP_IR_BOOL;
    const leap_node *old = dep->first_read, *store = dep->first_write;
    if (dep->memory->n_args > 0 || dep->n_uses != 2 || !old || store->op != LEAP_OP_STORE ||
        old->parent != store->parent)
        return false;
    const leap_node *pair = match_extreme(store->args[1], op);
    if (!pair || (pair->args[0] != old && pair->args[1] != old))
        return false;
    leap_node *region = store->parent->owner;
    return leap_ir_count_uses(region, store->args[1]) == 1 &&
           leap_ir_count_uses(region, pair) == 1 &&
           leap_ir_count_uses(region, old) == (pair == store->args[1] ? 1 : 2);
}

/* See leap_dep.increment. */
static leap_node *find_increment(const leap_dep *dep, const leap_node *loop)
{
    const leap_node *write = dep->first_write;
    if (dep->memory->n_args > 0 || dep->n_writes != 1 || write->parent != loop->body ||
        !leap_ir_is_access(write))
        return NULL;
    leap_node *value = write->args[1];
    if (write->op == LEAP_OP_ADD_TO)
        return value;
    const bool adds = value->op == LEAP_OP_ADD && value->args[0]->parent == loop->body &&
                      leap_ir_read_memory(value->args[0]) == dep->memory;
    return adds ? value->args[1] : NULL;
}

static bool precedes_writes(const leap_dep *dep, const leap_node *read)
{
    int i = 0;
    while (dep->uses[i] != read && dep->uses[i] != dep->first_write)
        i++;
    return dep->uses[i] == read;
}

/* Whether an iteration can compute the value from the state in which the loop started. */
static bool can_compute_first(const leap_loop_deps *deps, leap_node_map *seen,
                              const leap_node *value)
{
    if (value->parent != deps->loop->body || leap_map_has(seen, value))
        return true;
    leap_map_put(seen, value, NULL);
    bool can = leap_op_describe(value->op)->is_pure;
    if (value->op == LEAP_OP_LOAD) {
        const leap_dep *dep = leap_dep_of(deps, value->args[0]);
        can = !dep->is_inside &&
              (dep->n_writes == 0 || (dep->owned_axes && precedes_writes(dep, value)));
    }
    for (int i = 0; i < value->n_args && can; i++)
        can = can_compute_first(deps, seen, value->args[i]);
    return can;
}

static bool is_scan(leap_arena *arena, const leap_loop_deps *deps, const leap_dep *dep)
{
    return dep->increment && can_compute_first(deps, leap_map_create(arena), dep->increment);
}

/* Whether an index, a count or a condition takes the same values in every iteration, provided that
 * the inner loops' counts do. */
static bool is_same_each_time(leap_arena *arena, const leap_loop_deps *deps, leap_node *value,
                              int depth)
{
    for (const leap_linear_term *term = leap_linear_count(arena, value).terms; term;
         term = term->next) {
        const leap_node *node = term->node;
        if (node != deps->loop && (node->op == LEAP_OP_FOR || !leap_ir_within(node, deps->loop)))
            continue;
        bool is_same =
            depth < MAX_DEPTH && (node->op == LEAP_OP_LOAD ? leap_is_unchanged(deps, node->args[0])
                                                           : leap_op_describe(node->op)->is_pure);
        for (int i = 0; i < node->n_args && is_same; i++)
            is_same = is_same_each_time(arena, deps, node->args[i], depth + 1);
        if (!is_same)
            return false;
    }
    return true;
}

/* See leap_dep.scope. */
static leap_block *find_scope(const leap_dep *dep, const leap_node *loop)
{
    leap_block *scope = loop->body;
    for (;;) {
        const leap_node *first = leap_ir_statement_in(scope, dep->uses[0]);
        if (first->op != LEAP_OP_IF)
            return scope;
        leap_block *side =
            leap_ir_statement_in(first->body, dep->uses[0]) ? first->body : first->otherwise;
        if (!leap_ir_statement_in(side, dep->uses[dep->n_uses - 1]))
            return scope;
        scope = side;
    }
}

/* Whether every run through the block stores to the same elements, even if that may be none. */
static bool stores_same_elements(leap_arena *arena, const leap_loop_deps *deps, const leap_dep *dep,
                                 const leap_block *block)
{
    for (int i = 0; i < dep->n_uses; i++) {
        const leap_node *store = dep->uses[i];
        if (store->op != LEAP_OP_STORE)
            continue;
        for (int d = 0; d < dep->memory->n_args; d++)
            if (!is_same_each_time(arena, deps, store->args[1 + d], 0))
                return false;
        for (const leap_node *at = store->parent->owner; at != block->owner; at = at->parent->owner)
            if (at->op == LEAP_OP_WHILE || !is_same_each_time(arena, deps, at->args[0], 0))
                return false;
    }
    return true;
}

/* How many of the uses lie in the scope's statements up to the last one that writes the memory. */
static int count_early_uses(const leap_dep *dep)
{
    int count = dep->n_uses;
    while (leap_ir_written_memory(dep->uses[count - 1]) != dep->memory)
        count--;
    const leap_node *last = leap_ir_statement_in(dep->scope, dep->uses[count - 1]);
    while (count < dep->n_uses && leap_ir_within(dep->uses[count], last))
        count++;
    return count;
}

/* A claim about what some uses of a memory do in each iteration. */
typedef struct {
    enum { EXPOSES_NONE, KILLS_ALL } kind;
    const leap_node *loop;
    leap_node *const *uses;
    int n_uses;
    int n_cases; /* tried so far */
} claim;

/* Splits the case by an undecided branch around one of the uses. A branch in an inner loop will not
 * do, since its condition has several values in one iteration. */
static int split_by_branch(const claim *c, const leap_case *assumed, leap_case *subcases)
{
    for (int i = 0; i < c->n_uses; i++) {
        const leap_node *at = leap_ir_statement_in(c->loop->body, c->uses[i]);
        while (at && at->op == LEAP_OP_IF) {
            const int count = leap_split_case(at->args[0], assumed, subcases);
            if (count > 0)
                return count;
            const bool is_taken = leap_range_of(at->args[0], assumed).low == 1;
            at = leap_ir_statement_in(is_taken ? at->body : at->otherwise, c->uses[i]);
        }
    }
    return 0;
}

/* Proves the claim outright, or else case by case, as `if (z == 0) x = a; if (z == 1) x = b;`
 * needs. */
static bool prove(claim *c, leap_elements elements)
{
    const leap_data_flow flow = leap_find_data_flow(&elements, c->loop->body, c->uses, c->n_uses);
    if (c->kind == KILLS_ALL ? leap_kills_all(&elements, &flow) : flow.exposed.count == 0)
        return true;
    leap_case subcases[LEAP_MAX_SUBCASES];
    const int count = split_by_branch(c, elements.assumed, subcases);
    for (int i = 0; i < count; i++) {
        elements.assumed = &subcases[i];
        if (++c->n_cases > MAX_CASES || !prove(c, elements))
            return false;
    }
    return count > 0;
}

/* The first use that may read what its iteration has not set. There must be one. */
static leap_node *find_exposed(const leap_elements *elements, const leap_dep *dep,
                               const leap_node *loop)
{
    int low = 0, high = dep->n_uses - 1;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (leap_find_data_flow(elements, loop->body, dep->uses, middle + 1).exposed.count > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return dep->uses[low];
}

/* PRIVATE, LAST_VALUE or CARRIED, by how values flow through an iteration and out of the loop. */
static leap_dep_class class_by_flow(leap_arena *arena, const leap_loop_deps *deps, leap_dep *dep)
{
    leap_node *loop = deps->loop;
    /* This includes the condition of a WHILE, whose first use is the loop itself. */
    if (dep->memory->n_args == 0 && dep->uses[0]->op != LEAP_OP_STORE) {
        dep->culprit = dep->uses[0];
        return LEAP_DEP_CARRIED;
    }
    dep->scope = find_scope(dep, loop);
    const leap_elements all = leap_all_elements(arena, dep->memory);
    const leap_data_flow flow = leap_find_data_flow(&all, loop->body, dep->uses, dep->n_uses);
    const leap_elements written = leap_written_elements(&all, &flow, loop);
    dep->reads_initial = flow.exposed.count > 0 &&
                         !prove(&(claim){EXPOSES_NONE, loop, dep->uses, dep->n_uses, 0}, all);

    /* If all iterations store to the same elements, whatever their shape, then a read after the
     * last write finds either its own iteration's value or one that no iteration changes. */
    const int n_at_risk =
        stores_same_elements(arena, deps, dep, dep->scope) ? count_early_uses(dep) : dep->n_uses;
    if (dep->reads_initial &&
        !prove(&(claim){EXPOSES_NONE, loop, dep->uses, n_at_risk, 0}, written)) {
        dep->culprit = find_exposed(&written, dep, loop);
        return LEAP_DEP_CARRIED;
    }
    if (!leap_is_live_after(&written, loop))
        return LEAP_DEP_PRIVATE;
    if (stores_same_elements(arena, deps, dep, loop->body) ||
        prove(&(claim){KILLS_ALL, loop, dep->uses, dep->n_uses, 0}, written))
        return LEAP_DEP_LAST_VALUE;
    dep->culprit = dep->first_write;
    return LEAP_DEP_CARRIED;
}

static leap_dep_class class_shared(leap_arena *arena, const leap_loop_deps *deps, leap_dep *dep)
{
    if (!leap_ir_is_loop(deps->loop)) {
        dep->culprit = dep->first_write;
        return LEAP_DEP_CARRIED;
    }
    dep->is_reducible = match_reduction(dep, &dep->op);
    dep->increment = find_increment(dep, deps->loop);
    if (dep->owned_axes)
        return LEAP_DEP_OWNED;
    if (dep->is_reducible)
        return LEAP_DEP_REDUCTION;
    return is_scan(arena, deps, dep) ? LEAP_DEP_SCAN : class_by_flow(arena, deps, dep);
}

typedef struct {
    leap_arena *arena;
    leap_loop_deps *deps;
    leap_dep **outer_end, **shared_end; /* where the two lists grow */
} gatherer;

static void gather_use(gatherer *g, leap_node *memory, leap_node *use)
{
    leap_dep *dep = leap_map_get(g->deps->by_memory, memory);
    if (!dep) {
        dep = LEAP_NEW(g->arena, leap_dep, 1);
        dep->memory = memory;
        dep->is_inside = leap_ir_within(memory, g->deps->loop);
        dep->kind = dep->is_inside ? LEAP_DEP_PRIVATE : LEAP_DEP_READ_ONLY;
        leap_map_put(g->deps->by_memory, memory, dep);
        if (!dep->is_inside) {
            *g->outer_end = dep;
            g->outer_end = &dep->next;
        }
    }
    if (dep->is_inside)
        return;
    LEAP_APPEND(g->arena, dep->uses, dep->n_uses, use);
    if (leap_ir_written_memory(use) != memory) {
        if (dep->n_reads++ == 0)
            dep->first_read = use;
        return;
    }
    dep->n_additions += use->op == LEAP_OP_ADD_TO;
    if (dep->n_writes++ == 0) {
        dep->first_write = use;
        *g->shared_end = dep;
        g->shared_end = &dep->next_shared;
    }
}

const leap_loop_deps *leap_find_loop_deps(const leap_ir *ir, leap_node *loop)
{
    leap_loop_deps *deps = LEAP_NEW(ir->arena, leap_loop_deps, 1);
    deps->loop = loop;
    deps->by_memory = leap_map_create(ir->arena);
    gatherer g = {ir->arena, deps, &deps->outer, &deps->shared};
    LEAP_EACH_WITHIN (node, loop) {
        for (int i = 0; i < node->n_args; i++)
            if (node->args[i]->op == LEAP_OP_MEMORY && node->args[i]->storage != LEAP_STORAGE_TAPE)
                gather_use(&g, node->args[i], node);
        const unsigned effects = leap_own_effects(ir, node);
        deps->effects |= effects;
        if (effects)
            LEAP_APPEND(ir->arena, deps->ordered, deps->n_ordered, node);
    }
    for (leap_dep *dep = deps->outer; dep; dep = dep->next)
        find_owned_axes(ir->arena, dep, loop);
    for (leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        dep->kind = class_shared(ir->arena, deps, dep);
    return deps;
}

const leap_dep *leap_dep_of(const leap_loop_deps *deps, const leap_node *memory)
{
    return leap_map_get(deps->by_memory, memory);
}

bool leap_is_unchanged(const leap_loop_deps *deps, const leap_node *memory)
{
    const leap_dep *dep = leap_dep_of(deps, memory);
    return dep ? !dep->is_inside && dep->n_writes == 0 : !leap_ir_within(memory, deps->loop);
}

bool leap_only_writes(const leap_loop_deps *deps, const leap_node *memory)
{
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (dep->memory != memory && dep->memory->storage != LEAP_STORAGE_TARGET)
            return false;
    return true;
}

int leap_filled_axis(const leap_loop_deps *deps, const leap_dep *dep)
{
    for (int d = 0; d < dep->memory->n_args; d++)
        if (dep->index_axes >> d & 1 && leap_same_count(dep->memory->args[d], deps->loop->args[0]))
            return d;
    return -1;
}

leap_node *leap_first_effect(const leap_ir *ir, const leap_loop_deps *deps, unsigned effects)
{
    for (int i = 0; i < deps->n_ordered; i++)
        if (leap_own_effects(ir, deps->ordered[i]) & effects)
            return deps->ordered[i];
    return NULL;
}
