/* Data flow is summarised from the inside out: an access, a run of statements, a branch, a loop. */
#include "compiler/analysis/sections.h"

/* When a list is full, a killed section is dropped, or an exposed one grows to hold the new one. */
enum { MAX_SECTIONS = 16 };

leap_elements leap_all_elements(leap_arena *arena, leap_node *memory)
{
    leap_elements all = {.arena = arena, .memory = memory};
    for (int d = 0; d < memory->n_args; d++)
        all.section.axes[d].end = leap_linear_count(arena, memory->args[d]);
    return all;
}

/* Whether `outer` holds all the indices of `inner` along axis d that the question is about. */
static bool covers_axis(const leap_elements *e, const leap_section *outer,
                        const leap_section *inner, int d)
{
    const leap_interval x = outer->axes[d], y = inner->axes[d], all = e->section.axes[d];
    if (!leap_linear_at_most(y.end, x.end) && !leap_linear_at_most(all.end, x.end))
        return false;
    return leap_linear_at_most(x.first, y.first) || leap_linear_at_most(x.first, all.first) ||
           (x.was_stored && leap_linear_at_most(leap_linear_count(e->arena, e->memory->args[d]),
                                                leap_linear_plus(y.first, 1)));
}

/* Along every axis but `except`, which may be -1. */
static bool covers(const leap_elements *e, const leap_section *outer, const leap_section *inner,
                   int except)
{
    for (int d = 0; d < e->memory->n_args; d++)
        if (d != except && !covers_axis(e, outer, inner, d))
            return false;
    return true;
}

static bool is_covered(const leap_elements *e, const leap_sections *list, const leap_section *s)
{
    for (int i = 0; i < list->count; i++)
        if (covers(e, &list->items[i], s, -1))
            return true;
    return false;
}

static bool is_empty(const leap_elements *e, const leap_section *s)
{
    for (int d = 0; d < e->memory->n_args; d++) {
        const leap_interval x = s->axes[d], all = e->section.axes[d];
        if (leap_linear_at_most(x.end, x.first) || leap_linear_at_most(x.end, all.first) ||
            leap_linear_at_most(all.end, x.first))
            return true;
    }
    return false;
}

/* Grows the box until it holds the section too. */
static void enclose(const leap_elements *e, leap_section *box, const leap_section *s)
{
    for (int d = 0; d < e->memory->n_args; d++) {
        leap_interval *x = &box->axes[d];
        const leap_interval y = s->axes[d], all = e->section.axes[d];
        if (!leap_linear_at_most(x->first, y.first))
            x->first = leap_linear_at_most(y.first, x->first) ? y.first : all.first;
        if (!leap_linear_at_most(y.end, x->end))
            x->end = leap_linear_at_most(x->end, y.end) ? y.end : all.end;
    }
}

static void add_written(const leap_elements *e, leap_data_flow *flow, leap_section s)
{
    if (flow->written.count > 0)
        enclose(e, flow->written.items, &s);
    else
        LEAP_APPEND(e->arena, flow->written.items, flow->written.count, s);
}

static void add_exposed(const leap_elements *e, leap_data_flow *flow, leap_section s)
{
    if (is_empty(e, &s) || is_covered(e, &flow->killed, &s) || is_covered(e, &flow->exposed, &s))
        return;
    if (flow->exposed.count == MAX_SECTIONS)
        enclose(e, flow->exposed.items, &s);
    else
        LEAP_APPEND(e->arena, flow->exposed.items, flow->exposed.count, s);
}

static void forget_stores(leap_section *s)
{
    for (size_t d = 0; d < LEAP_COUNT(s->axes); d++)
        s->axes[d].was_stored = false;
}

/* Whether high starts where low ends, or one index earlier, and may reach further. Together they
 * then hold all from low's first to high's end, even if one of them is empty. */
static bool continues(leap_interval low, leap_interval high)
{
    return leap_linear_at_most(high.first, low.end) &&
           leap_linear_at_most(low.end, leap_linear_plus(high.first, 1)) &&
           !leap_linear_at_most(high.end, low.end) && !leap_linear_at_most(high.first, low.first);
}

/* Extends s over the other section, if that is its neighbour along one axis. */
static bool join(const leap_elements *e, leap_section *s, const leap_section *other)
{
    for (int d = 0; d < e->memory->n_args; d++) {
        const bool is_lower = continues(s->axes[d], other->axes[d]);
        if (!(is_lower || continues(other->axes[d], s->axes[d])) || !covers(e, s, other, d) ||
            !covers(e, other, s, d))
            continue;
        leap_interval both = (is_lower ? s : other)->axes[d];
        both.end = (is_lower ? other : s)->axes[d].end;
        forget_stores(s);
        s->axes[d] = both;
        return true;
    }
    return false;
}

static void add_killed(const leap_elements *e, leap_data_flow *flow, leap_section s)
{
    leap_sections *killed = &flow->killed;
    if (is_covered(e, killed, &s))
        return;
    for (int i = 0; i < killed->count; i++) {
        if (covers(e, &s, &killed->items[i], -1) || join(e, &s, &killed->items[i])) {
            killed->items[i] = killed->items[--killed->count];
            i = -1;
        }
    }
    killed->count -= killed->count == MAX_SECTIONS;
    LEAP_APPEND(e->arena, killed->items, killed->count, s);
}

/* The least or the greatest value of x in any iteration of the region, or else the given limit. */
static leap_linear bound(const leap_elements *e, leap_linear x, leap_node *region, bool is_greatest,
                         leap_linear limit)
{
    if (leap_linear_is_inside(x, region))
        return limit;
    const int64_t factor = leap_linear_factor(x, region);
    leap_linear index = {0};
    if (is_greatest ? factor > 0 : factor < 0)
        index = leap_linear_plus(leap_linear_count(e->arena, region->args[0]), -1);
    return leap_linear_substitute(e->arena, x, region, index);
}

/* A box around the section in all of the region's iterations, with bounds from outside it. */
static leap_section widen(const leap_elements *e, leap_section s, leap_node *region)
{
    for (int d = 0; d < e->memory->n_args; d++) {
        s.axes[d].first = bound(e, s.axes[d].first, region, false, e->section.axes[d].first);
        s.axes[d].end = bound(e, s.axes[d].end, region, true, e->section.axes[d].end);
    }
    return s;
}

/* In place of an axis: the section is the same in all iterations, or it does not move simply. */
enum { STAYS = -1, MOVES_OTHERWISE = -2 };

/* The one axis along which the section moves, by one index in each iteration. */
static int find_swept_axis(const leap_elements *e, const leap_section *s, const leap_node *loop)
{
    int axis = STAYS;
    for (int d = 0; d < e->memory->n_args; d++) {
        const leap_interval x = s->axes[d];
        const int64_t step = leap_linear_factor(x.first, loop);
        if (leap_linear_is_inside(x.first, loop) || leap_linear_is_inside(x.end, loop))
            return MOVES_OTHERWISE;
        if (step == 0 && leap_linear_factor(x.end, loop) == 0)
            continue;
        if (axis != STAYS || (step != 1 && step != -1) ||
            !leap_linear_at_most(leap_linear_plus(x.first, 1), x.end))
            return MOVES_OTHERWISE;
        axis = d;
    }
    return axis;
}

/* A read that trails a moving write, as v[k - 1] does v[k], is exposed only on the far side of the
 * element that the first iteration sets. */
static leap_section expose_in_loop(const leap_elements *e, const leap_section *read,
                                   const leap_sections *killed, leap_node *loop)
{
    leap_section wide = widen(e, *read, loop);
    for (int i = 0; i < killed->count && !loop->is_reversed; i++) {
        const int d = find_swept_axis(e, &killed->items[i], loop);
        if (d < 0 || !covers(e, &killed->items[i], read, d))
            continue;
        const leap_linear now = killed->items[i].axes[d].first;
        const leap_linear start = leap_linear_substitute(e->arena, now, loop, (leap_linear){0});
        const bool rises = leap_linear_factor(now, loop) > 0;
        if (rises && leap_linear_at_most(read->axes[d].end, now))
            wide.axes[d].end = start;
        else if (!rises && leap_linear_at_most(leap_linear_plus(now, 1), read->axes[d].first))
            wide.axes[d].first = leap_linear_plus(start, 1);
    }
    return wide;
}

/* A loop exposes what any iteration does. It kills what its iterations sweep and, if it is sure to
 * run, what they all kill. */
static void append_loop(const leap_elements *e, leap_data_flow *flow, const leap_data_flow *body,
                        leap_node *loop)
{
    for (int i = 0; i < body->exposed.count; i++)
        add_exposed(e, flow, expose_in_loop(e, &body->exposed.items[i], &body->killed, loop));
    const bool is_sure_to_run = loop->args[0]->op == LEAP_OP_CONSTANT && loop->args[0]->integer > 0;
    for (int i = 0; i < body->killed.count; i++) {
        leap_section s = body->killed.items[i];
        const int d = find_swept_axis(e, &s, loop);
        /* Cut to one index, the section widens to nothing if the loop does not run. */
        if (d >= 0)
            s.axes[d] =
                (leap_interval){s.axes[d].first, leap_linear_plus(s.axes[d].first, 1), false};
        if (d >= 0 || (d == STAYS && is_sure_to_run))
            add_killed(e, flow, widen(e, s, loop));
    }
}

/* Whether the side is ruled out by the assumptions. Side 0 is the body, and 1 is `otherwise`. */
static bool is_ruled_out(const leap_elements *e, const leap_node *statement, int side)
{
    if (statement->op != LEAP_OP_IF)
        return false;
    const leap_range condition = leap_range_of(statement->args[0], e->assumed);
    return side ? condition.low == 1 : condition.high == 0;
}

static bool always_fails(const leap_block *block)
{
    for (const leap_node *node = block ? block->first : NULL; node; node = node->next)
        if (node->op == LEAP_OP_CHECK && leap_ir_is_constant(node->args[0], 0))
            return true;
    return false;
}

/* A branch kills what both sides kill. A side that always fails need kill nothing, since no value
 * that is computed after it is ever seen. */
static void append_branch(const leap_elements *e, leap_data_flow *flow,
                          const leap_data_flow sides[2], leap_node *branch)
{
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < sides[side].exposed.count && !is_ruled_out(e, branch, side); i++)
            add_exposed(e, flow, widen(e, sides[side].exposed.items[i], branch));
    for (int side = 0; side < 2; side++) {
        const bool is_only_way = is_ruled_out(e, branch, 1 - side) ||
                                 always_fails(side ? branch->body : branch->otherwise);
        for (int i = 0; i < sides[side].killed.count; i++) {
            leap_section s = sides[side].killed.items[i];
            forget_stores(&s);
            if (is_only_way || is_covered(e, &sides[1 - side].killed, &s))
                add_killed(e, flow, s);
        }
    }
}

/* Anything but a load, store or addition may read all of the memory. */
static void append_use(const leap_elements *e, leap_data_flow *flow, const leap_node *use)
{
    leap_section s = e->section;
    for (int d = 0; leap_ir_is_access(use) && d < e->memory->n_args; d++) {
        const leap_linear index = leap_linear_of(e->arena, use->args[1 + d]);
        s.axes[d] = (leap_interval){index, leap_linear_plus(index, 1),
                                    use->op == LEAP_OP_STORE && !use->is_speculative};
    }
    (use->op == LEAP_OP_STORE ? add_killed : add_exposed)(e, flow, s);
    if (leap_ir_written_memory(use) == e->memory)
        add_written(e, flow, s);
}

/* Extends the flow by a statement. The uses are those in the statement, itself included. */
static void append_statement(const leap_elements *e, leap_data_flow *flow, leap_node *statement,
                             leap_node *const *uses, int n_uses)
{
    int n_before = 0;
    for (; n_before < n_uses && uses[n_before] == statement; n_before++)
        append_use(e, flow, statement);
    if (n_before == n_uses)
        return;
    int n_first = n_before;
    while (n_first < n_uses && leap_ir_statement_in(statement->body, uses[n_first]))
        n_first++;
    const leap_data_flow sides[2] = {
        leap_find_data_flow(e, statement->body, uses + n_before, n_first - n_before),
        leap_find_data_flow(e, statement->otherwise, uses + n_first, n_uses - n_first)};
    if (leap_ir_is_loop(statement))
        append_loop(e, flow, &sides[0], statement);
    else
        append_branch(e, flow, sides, statement);
    for (int side = 0; side < 2; side++)
        if (sides[side].written.count > 0)
            add_written(e, flow, widen(e, *sides[side].written.items, statement));
}

leap_data_flow leap_find_data_flow(const leap_elements *elements, const leap_block *block,
                                   leap_node *const *uses, int n_uses)
{
    leap_data_flow flow = {0};
    for (int first = 0, end = 0; first < n_uses; first = end) {
        leap_node *statement = leap_ir_statement_in(block, uses[first]);
        while (end < n_uses && leap_ir_within(uses[end], statement))
            end++;
        append_statement(elements, &flow, statement, uses + first, end - first);
    }
    return flow;
}

leap_elements leap_written_elements(const leap_elements *elements, const leap_data_flow *flow,
                                    leap_node *region)
{
    leap_elements written = *elements;
    const leap_section box = widen(elements, *flow->written.items, region);
    for (int d = 0; d < elements->memory->n_args; d++) {
        leap_interval *x = &written.section.axes[d];
        const leap_interval y = box.axes[d];
        if ((!y.first.terms || leap_linear_same_terms(y.first, x->end)) &&
            !leap_linear_at_most(y.first, x->first))
            x->first = y.first;
        if (!y.end.terms || leap_linear_same_terms(y.end, x->end))
            x->end = y.end;
    }
    return written;
}

bool leap_kills_all(const leap_elements *elements, const leap_data_flow *flow)
{
    return is_covered(elements, &flow->killed, &elements->section);
}

/* The flow from first to the end of its block, or until it is known whether anything is live. */
static leap_data_flow follow(const leap_elements *e, leap_node *first)
{
    leap_data_flow flow = {0};
    for (; first && flow.exposed.count == 0 && !leap_kills_all(e, &flow); first = first->next) {
        leap_node **uses = NULL;
        int n_uses = 0;
        LEAP_EACH_WITHIN (node, first)
            for (int i = 0; i < node->n_args; i++)
                if (node->args[i] == e->memory)
                    LEAP_APPEND(e->arena, uses, n_uses, node);
        append_statement(e, &flow, first, uses, n_uses);
    }
    return flow;
}

bool leap_is_live_after(const leap_elements *elements, leap_node *statement)
{
    const leap_node *memory = elements->memory;
    if (memory->storage != LEAP_STORAGE_LOCAL)
        return true;
    for (leap_node *at = statement;; at = at->parent->owner) {
        const leap_data_flow rest = follow(elements, at->next);
        if (rest.exposed.count > 0)
            return true;
        if (leap_kills_all(elements, &rest) || at->parent == memory->parent)
            return false;
        /* A loop around the statement may go on to its next iteration. */
        const leap_node *owner = at->parent->owner;
        if (leap_ir_is_loop(owner) &&
            (owner->args[0] == memory || follow(elements, owner->body->first).exposed.count > 0))
            return true;
    }
}
