/* Takes a running sum or a first-order linear recurrence out of its loop. If an iteration makes its
 * state a * old + b, then one loop computes every a and b, a SCAN finds all the states from those,
 * and the original loop only reads them. Both loops then have independent iterations.
 *
 * The state is a scalar, or the element of an array that the previous iteration stored. */
#include "compiler/analysis/extent.h"
#include "compiler/analysis/linear.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/ir/numbering.h"
#include "compiler/opt/opt.h"

/* The operations on the old state, counting one that is shared for each use. */
enum { MAX_STEPS = 64 };

typedef struct {
    leap_ir *ir;
    leap_node *entry, *loop;
    leap_node *state, *write; /* the memory that is carried, and the loop's one write to it */
    /* Its loads: of the previous iteration's value, of this one's, and in an array of what this
     * iteration's element held before. */
    leap_node_list olds, news, earliers;
    leap_node_map *dependents; /* of the old value */
    /* The iterations take `count` of `size` rows, upwards from `first` or downwards to it. */
    leap_node *size, *count;
    int64_t first, n_after;
    bool is_backward;
    leap_block *body; /* once the loop runs over the rows: what it does for the iterations */
} recurrence;

static bool find_state(recurrence *r, const leap_loop_deps *deps)
{
    const leap_dep *carried = NULL;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        if (dep->n_reads == 0 && dep->kind <= LEAP_DEP_REDUCTION)
            continue;
        if (carried)
            return false;
        carried = dep;
    }
    if (!carried || carried->kind < LEAP_DEP_SCAN || carried->n_writes != 1)
        return false;
    r->state = carried->memory;
    r->write = carried->first_write;
    return r->state->type == LEAP_IR_REAL &&
           (r->state->varies & LEAP_BY_CHAIN || r->entry == r->ir->write) &&
           r->state->n_args <= 1 && r->state->storage == LEAP_STORAGE_LOCAL &&
           r->write->parent == r->loop->body && !r->write->is_speculative;
}

/* Whether the access goes through nearly all of an axis, an index for each iteration. */
static bool take_rows_from(recurrence *r, const leap_node *access, int axis)
{
    leap_arena *arena = r->ir->arena;
    leap_node *size = access->args[0]->args[axis];
    const leap_linear index = leap_linear_of(arena, access->args[1 + axis]);
    const leap_linear count = leap_linear_count(arena, r->count);
    const leap_linear length = leap_linear_count(arena, size);
    const int64_t sign = leap_linear_factor(index, r->loop);
    const leap_linear lowest = leap_linear_substitute(
        arena, index, r->loop, sign < 0 ? leap_linear_plus(count, -1) : (leap_linear){0});
    const int64_t n_after = length.offset - count.offset - lowest.offset;
    if ((sign != 1 && sign != -1) || lowest.terms || !leap_linear_same_terms(length, count) ||
        lowest.offset < 0 || n_after < 0 || leap_ir_within(size, r->entry))
        return false;
    r->size = size;
    r->first = lowest.offset;
    r->n_after = n_after;
    r->is_backward = sign < 0;
    return true;
}

/* The rows of a scalar are those of an array that the loop fills, or else of one that it reads. */
static void find_rows_of_scalar(recurrence *r)
{
    for (int is_load = 0; is_load < 2; is_load++) {
        LEAP_EACH_WITHIN (node, r->loop) {
            if (!leap_ir_is_access(node) || (node->op == LEAP_OP_LOAD) != is_load)
                continue;
            for (int d = 0; d < node->args[0]->n_args; d++)
                if (take_rows_from(r, node, d))
                    return;
        }
    }
    r->size = r->count;
}

static bool sort_loads(recurrence *r)
{
    leap_arena *arena = r->ir->arena;
    bool is_written = false;
    LEAP_EACH_WITHIN (node, r->loop) {
        is_written |= node == r->write;
        if (leap_ir_read_memory(node) != r->state)
            continue;
        leap_node_list *list = is_written ? &r->news : &r->olds;
        if (r->state->n_args > 0) {
            const leap_linear read = leap_linear_of(arena, node->args[1]);
            const leap_linear written = leap_linear_of(arena, r->write->args[1]);
            const int64_t lag = (written.offset - read.offset) * (r->is_backward ? -1 : 1);
            if (!leap_linear_same_terms(read, written) || (lag != 0 && lag != 1))
                return false;
            list = lag ? &r->olds : is_written ? &r->news : &r->earliers;
        }
        leap_list_append(r->ir, list, node);
    }
    return true;
}

static bool depends(const recurrence *r, const leap_node *node)
{
    return leap_map_has(r->dependents, node);
}

static void find_dependents(recurrence *r)
{
    r->dependents = leap_map_create(r->ir->arena);
    for (int i = 0; i < r->olds.count; i++)
        leap_map_put(r->dependents, r->olds.nodes[i], NULL);
    for (bool changed = true; changed;) {
        changed = false;
        for (leap_node *node = r->loop; node != r->write; node = leap_ir_walk(node, r->loop)) {
            bool does = depends(r, node->parent->owner);
            for (int i = 0; i < node->n_args; i++)
                does |= depends(r, node->args[i]);
            const leap_node *written = leap_ir_written_memory(node);
            const leap_node *marked = written ? written : node;
            changed |= does && !depends(r, marked);
            if (does)
                leap_map_put(r->dependents, marked, NULL);
        }
    }
}

static bool is_affine(const recurrence *r, const leap_node *value, int *budget)
{
    if (!depends(r, value) || leap_list_has(&r->olds, value))
        return true;
    leap_node *const *args = value->args;
    bool is = value->op == LEAP_OP_ADD || value->op == LEAP_OP_SUBTRACT ||
              value->op == LEAP_OP_NEGATE ||
              (value->op == LEAP_OP_MULTIPLY && !(depends(r, args[0]) && depends(r, args[1]))) ||
              (value->op == LEAP_OP_DIVIDE && !depends(r, args[1])) ||
              (value->op == LEAP_OP_SELECT && !depends(r, args[0]));
    for (int i = 0; i < value->n_args && is; i++)
        is = --*budget > 0 && is_affine(r, args[i], budget);
    return is;
}

/* Whether the loop computes the value by arithmetic on the state and on what it does not write. */
static bool is_plain(const recurrence *r, const leap_loop_deps *deps, const leap_node *value,
                     leap_node_map *seen)
{
    if (value == r->loop || !leap_ir_within(value, r->loop) || leap_map_has(seen, value))
        return true;
    leap_map_put(seen, value, NULL);
    bool is = value->op == LEAP_OP_LOAD
                  ? value->args[0] == r->state || leap_is_unchanged(deps, value->args[0])
                  : leap_op_describe(value->op)->is_pure;
    for (int i = 0; i < value->n_args && is; i++)
        is = is_plain(r, deps, value->args[i], seen);
    return is;
}

/* The factors and terms are computed before any of the loop's effects, which then follow the order
 * of the rows. Only the density's checks carry their own order. A draw's loop may have barriers,
 * since its index checks are not staged. */
static bool keeps_effects(const recurrence *r, const leap_loop_deps *deps)
{
    const bool has_barrier = deps->effects & LEAP_EFFECTS_BARRIER;
    if (r->entry == r->ir->density)
        return !has_barrier;
    if (deps->effects & (LEAP_EFFECT_CALLS | LEAP_EFFECT_PRINTS) ||
        (deps->effects && r->is_backward))
        return false;
    return !has_barrier ||
           is_plain(r, deps, leap_ir_last_arg(r->write), leap_map_create(r->ir->arena));
}

static bool match(recurrence *r)
{
    leap_node *loop = r->loop;
    if (loop->op != LEAP_OP_FOR || leap_is_short(loop->args[0]) || loop->needs_rows ||
        leap_ir_within(loop->args[0], r->entry))
        return false;
    const leap_loop_deps *deps = leap_find_loop_deps(r->ir, loop);
    r->count = leap_bare_count(loop->args[0]);
    if (!find_state(r, deps))
        return false;
    if (r->state->n_args == 0)
        find_rows_of_scalar(r);
    else if (!take_rows_from(r, r->write, 0) || (r->is_backward ? r->n_after : r->first) < 1)
        return false;
    if (!sort_loads(r))
        return false;
    find_dependents(r);
    const leap_node *value = leap_ir_last_arg(r->write);
    const bool is_sum = r->write->op == LEAP_OP_ADD_TO && r->state->n_args == 0;
    return (is_sum || depends(r, value)) && is_affine(r, value, &(int){MAX_STEPS}) &&
           keeps_effects(r, deps);
}

/* Makes the loop's index the row. What was the index is computed from that. */
static void run_over_rows(recurrence *r)
{
    leap_ir *ir = r->ir;
    leap_node *loop = r->loop, *old_first = loop->body->first;
    leap_builder b = leap_builder_at_start(ir, loop->body);
    loop->args[0] = r->size;
    loop->is_shuffled = r->is_backward;
    r->body = loop->body;
    if (!r->is_backward && r->first == 0 && r->n_after == 0)
        return;
    leap_node *index =
        r->is_backward
            ? leap_ir_offset(&b, leap_ir_binary(&b, LEAP_OP_SUBTRACT, r->count, loop), r->first - 1)
            : leap_ir_offset(&b, loop, -r->first);
    const leap_linear form = leap_linear_of(ir->arena, index);
    leap_node *is_taken =
        leap_lies_in(&b, loop, (leap_ir_range){leap_ir_int(ir, r->first), r->count});
    leap_node *branch = leap_ir_open(&b, LEAP_OP_IF, is_taken);
    r->body = branch->body;
    for (leap_node *node = old_first; node; node = branch->next)
        leap_ir_move(&b, node);
    /* Backwards, so that an index is still in terms of the old one when its access comes. */
    leap_node_list nodes = {0};
    for (leap_node *node = old_first; node; node = leap_ir_walk(node, branch))
        leap_list_append(ir, &nodes, node);
    for (int k = nodes.count - 1; k >= 0; k--) {
        leap_node *node = nodes.nodes[k];
        const int n_indices = leap_ir_is_access(node) ? node->args[0]->n_args : 0;
        b = leap_builder_before(ir, node);
        for (int i = 0; i < node->n_args; i++) {
            const leap_linear given = leap_linear_of(ir->arena, node->args[i]);
            if (i >= 1 && i <= n_indices && leap_linear_factor(given, loop) != 0)
                node->args[i] =
                    leap_linear_build(&b, leap_linear_substitute(ir->arena, given, loop, form));
            else if (node->args[i] == loop)
                node->args[i] = index;
        }
    }
}

/* The copy of the loop that computes the factors and the terms. */
typedef struct {
    const recurrence *r;
    leap_node *loop;
    leap_node_map *copies;
    leap_builder inside;
} producer;

/* One part of a value that is factor * old + term. NULL stands for 0. */
static leap_node *find_part(producer *p, leap_node *value, bool is_factor)
{
    const recurrence *r = p->r;
    if (!depends(r, value))
        return is_factor ? NULL : leap_copy_of(p->copies, value);
    if (leap_list_has(&r->olds, value))
        return is_factor ? leap_ir_real(r->ir, 1) : NULL;
    const bool scales = value->op == LEAP_OP_MULTIPLY || value->op == LEAP_OP_DIVIDE;
    leap_node *args[3] = {0};
    bool is_zero = true, is_invariant = true;
    for (int i = 0; i < value->n_args; i++) {
        const bool is_given =
            (scales && !depends(r, value->args[i])) || value->args[i]->type == LEAP_IR_BOOL;
        args[i] = find_part(p, value->args[i], is_factor && !is_given);
        is_zero &= is_given || !args[i];
        args[i] = args[i] ? args[i] : leap_ir_real(r->ir, 0);
        is_invariant &= !leap_ir_within(args[i], p->loop);
    }
    if (is_zero)
        return NULL;
    leap_builder before = leap_builder_before(r->ir, p->loop);
    leap_builder *b = is_invariant ? &before : &p->inside;
    leap_node *part = leap_ir_fold(b, value->op, args);
    if (part)
        return part;
    part = leap_ir_add_like(b, value, args);
    part->is_speculative |= is_invariant;
    return part;
}

static leap_node *new_memory(const recurrence *r, leap_node *before, const char *name, int rank)
{
    leap_builder b = leap_builder_before(r->ir, before);
    return leap_ir_memory(&b, LEAP_IR_REAL, name, rank, &r->size);
}

static producer copy_loop(const recurrence *r)
{
    leap_builder b = leap_builder_before(r->ir, r->loop);
    producer p = {r, .copies = leap_map_create(r->ir->arena)};
    p.loop = leap_ir_copy(&b, r->loop, p.copies);
    b = leap_builder_inside(r->ir, p.loop->body);
    leap_ir_copy_block(&b, r->loop->body, p.copies);
    p.inside = leap_builder_inside(r->ir, leap_copy_of(p.copies, r->write)->parent);
    const bool has_guards = leap_effects(r->ir, r->loop) & LEAP_EFFECT_STOPS;
    LEAP_EACH_WITHIN (node, p.loop) {
        node->is_speculative |= has_guards && node->op == LEAP_OP_LOAD && node->n_args > 1;
        const leap_node *written = leap_ir_written_memory(node);
        if (node->op == LEAP_OP_CHECK || (written && !leap_ir_within(written, p.loop)))
            leap_ir_remove(node);
    }
    return p;
}

/* Returns the memory of the factors, or NULL if they are 1. */
static leap_node *store_factors(producer *p)
{
    const recurrence *r = p->r;
    leap_node *factor = find_part(p, leap_ir_last_arg(r->write), true);
    factor = factor ? factor : leap_ir_real(r->ir, 0);
    if (r->write->op == LEAP_OP_ADD_TO && r->state->n_args == 0) {
        leap_builder before = leap_builder_before(r->ir, p->loop);
        factor = leap_ir_binary(leap_ir_within(factor, p->loop) ? &p->inside : &before, LEAP_OP_ADD,
                                factor, leap_ir_real(r->ir, 1));
    }
    if (leap_ir_is_constant(factor, 1))
        return NULL;
    const bool varies = leap_ir_within(factor, p->loop);
    leap_node *factors = new_memory(r, p->loop, "factors", varies);
    leap_builder before = leap_builder_before(r->ir, p->loop);
    factors->fill = r->state->n_args > 0 ? leap_ir_real(r->ir, 0) : NULL;
    leap_ir_write(varies ? &p->inside : &before, LEAP_OP_STORE, factors, &p->loop, factor);
    return factors;
}

/* In the rows that no iteration takes, a copy of an array starts with what that holds. */
static void store_terms(producer *p, leap_node *states)
{
    const recurrence *r = p->r;
    leap_node *term = find_part(p, leap_ir_last_arg(r->write), false);
    const bool adds = r->write->op == LEAP_OP_ADD_TO && r->state->n_args > 0;
    if (r->state->n_args > 0 && states != r->state) {
        leap_builder b = leap_builder_at_start(r->ir, p->loop->body);
        leap_ir_write(&b, LEAP_OP_STORE, states, &p->loop, leap_ir_load(&b, r->state, &p->loop));
    }
    leap_ir_write(&p->inside, adds ? LEAP_OP_ADD_TO : LEAP_OP_STORE, states, &p->loop,
                  term ? term : leap_ir_real(r->ir, 0));
}

/* The scan of an array includes the row that the first iteration reads, and so starts from 0. */
static void add_scan(const recurrence *r, leap_node *states, leap_node *factors, leap_node *initial)
{
    leap_ir *ir = r->ir;
    leap_node *start = new_memory(r, r->loop, "start", 0), *zero = leap_ir_int(ir, 0);
    leap_node *entering = new_memory(r, r->loop, "entering", 0);
    leap_builder b = leap_builder_before(ir, r->loop);
    leap_ir_write(&b, LEAP_OP_STORE, start, NULL, initial ? initial : leap_ir_real(ir, 0));
    leap_node *first = leap_ir_int(ir, r->first - (!initial && !r->is_backward));
    leap_node *count = leap_ir_select(&b, leap_ir_binary(&b, LEAP_OP_LESS, zero, r->count),
                                      leap_ir_offset(&b, r->count, !initial), zero);
    leap_node *const args[] = {states, first, count, zero, start, entering, factors};
    leap_ir_add(&b, LEAP_OP_SCAN, LEAP_IR_VOID, LEAP_SCAN_FACTORS + (factors != NULL), args)
        ->is_reversed = r->is_backward;
}

/* The state after the row before this one, or the initial one if the iterations start here. */
static leap_node *load_before(const recurrence *r, leap_builder *b, leap_node *states,
                              leap_node *row, leap_node *initial)
{
    leap_node *previous = leap_ir_offset(b, row, r->is_backward ? 1 : -1);
    leap_node *old = leap_ir_load(b, states, &previous);
    if (!initial)
        return old;
    old->is_speculative = true;
    const leap_ir_range taken = {leap_ir_int(r->ir, r->first), r->count};
    return leap_ir_select(b, leap_lies_in(b, previous, taken), old, initial);
}

static void read_states(const recurrence *r, leap_node *states, leap_node *initial)
{
    leap_ir *ir = r->ir;
    leap_builder b = leap_builder_at_start(ir, r->body);
    leap_node *old = load_before(r, &b, states, r->loop, initial);
    leap_node *now = leap_ir_load(&b, states, &r->loop), *value = leap_ir_last_arg(r->write);
    if (r->write->op == LEAP_OP_STORE && !leap_list_has(&r->olds, value))
        leap_ir_replace(value, now);
    for (int i = 0; i < r->olds.count; i++)
        leap_ir_replace(r->olds.nodes[i], old);
    for (int i = 0; i < r->news.count; i++)
        leap_ir_replace(r->news.nodes[i], now);
    b = leap_builder_before(ir, r->write);
    if (!initial && states != r->state)
        leap_ir_write(&b, LEAP_OP_STORE, r->state, &r->loop, now);
    leap_ir_remove(r->write);
    if (initial) {
        b = leap_builder_after(ir, r->loop);
        leap_node *beyond =
            r->is_backward ? leap_ir_int(ir, r->first - 1) : leap_ir_offset(&b, r->count, r->first);
        leap_ir_write(&b, LEAP_OP_STORE, r->state, NULL,
                      load_before(r, &b, states, beyond, initial));
    }
    leap_ir_resolve_all(ir);
}

static void make_scan(recurrence *r)
{
    leap_ir *ir = r->ir;
    const leap_numbering numbering = leap_ir_number(ir);
    const bool is_in_place =
        r->state->n_args > 0 && r->earliers.count == 0 &&
        leap_numbers_of(&numbering, r->state).last_write == leap_order_of(&numbering, r->write);
    leap_builder b = leap_builder_before(ir, r->loop);
    leap_node *initial = r->state->n_args == 0 ? leap_ir_load(&b, r->state, NULL) : NULL;
    leap_node *states = is_in_place ? r->state : new_memory(r, r->loop, "states", 1);
    run_over_rows(r);
    producer p = copy_loop(r);
    leap_node *factors = store_factors(&p);
    store_terms(&p, states);
    add_scan(r, states, factors, initial);
    read_states(r, states, initial);
}

/* Whether the statement reads data in a loop, or an array that comes from such data or from
 * parameters that may be local. Only then can dividing it spare a shard anything. */
static bool pass_on_rows(const leap_ir *ir, leap_node *statement, leap_node_map *has_rows)
{
    bool reads_rows = leap_loops_over_data(ir, statement);
    LEAP_EACH_WITHIN (node, statement) {
        const leap_node *read = leap_ir_read_memory(node);
        reads_rows |= read && read->n_args > 0 && !leap_is_short(read->args[0]) &&
                      (leap_map_has(has_rows, read) || read->variable > 0);
    }
    LEAP_EACH_WITHIN (node, statement)
        if (reads_rows && leap_ir_written_memory(node))
            leap_map_put(has_rows, node->args[0], NULL);
    return reads_rows;
}

static bool make_scan_in(leap_ir *ir, leap_node *entry)
{
    leap_node_map *has_rows = leap_map_create(ir->arena);
    for (leap_node *top = entry->body->first; top; top = top->next) {
        recurrence r = {ir, entry, .loop = top};
        if (pass_on_rows(ir, top, has_rows) && match(&r)) {
            make_scan(&r);
            return true;
        }
    }
    return false;
}

bool leap_make_scans(leap_ir *ir)
{
    leap_find_uniformity(ir);
    return (!ir->plan->for_gpu && make_scan_in(ir, ir->density)) ||
           (leap_plan_divides_draws(ir->plan) && make_scan_in(ir, ir->write));
}
