/* Data flow is summarised from the inside out: an access, a run of statements, a branch, a loop. */
#include "compiler/analysis/sections.h"

/* A longer list forgets a killed section, or has an exposed one grow. */
enum { MAX_SECTIONS = 16 };

leap_affine leap_affine_of(leap_node *value)
{
    const bool is_sum = value->op == LEAP_OP_ADD;
    const leap_node *last = is_sum ? value->args[1] : value;
    /* Sums of a few offsets must not overflow. */
    if (last->op != LEAP_OP_CONSTANT || last->integer < INT32_MIN || last->integer > INT32_MAX)
        return (leap_affine){value, 0};
    return (leap_affine){is_sum ? value->args[0] : NULL, last->integer};
}

static leap_affine plus(leap_affine x, int64_t offset)
{
    return (leap_affine){x.base, x.offset + offset};
}

/* False if that is not known. */
static bool is_at_most(leap_affine x, leap_affine y)
{
    return x.offset <= y.offset && (x.base == y.base || (!x.base && y.base->op == LEAP_OP_FOR));
}

static bool is_outside(leap_interval x, const leap_node *region)
{
    return !leap_ir_within(x.first.base, region) && !leap_ir_within(x.end.base, region);
}

leap_elements leap_all_elements(leap_arena *arena, leap_node *memory)
{
    leap_elements all = {.arena = arena, .memory = memory};
    for (int d = 0; d < memory->n_args; d++)
        all.section.axes[d].end = leap_affine_of(leap_bare_count(memory->args[d]));
    return all;
}

static bool covers_axis(const leap_elements *e, const leap_section *outer,
                        const leap_section *inner, int d)
{
    const leap_interval x = outer->axes[d], y = inner->axes[d], all = e->section.axes[d];
    return (is_at_most(x.first, y.first) || is_at_most(x.first, all.first)) &&
           (is_at_most(y.end, x.end) || is_at_most(all.end, x.end));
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
        if (is_at_most(x.end, x.first) || is_at_most(x.end, all.first) ||
            is_at_most(all.end, x.first))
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
        if (!is_at_most(x->first, y.first))
            x->first = is_at_most(y.first, x->first) ? y.first : all.first;
        if (!is_at_most(y.end, x->end))
            x->end = is_at_most(x->end, y.end) ? y.end : all.end;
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

/* Extends s over a neighbour. [a, b) and [c, d) hold all of [a, d) if c <= b, empty or not. */
static bool join(const leap_elements *e, leap_section *s, const leap_section *other)
{
    for (int d = 0; d < e->memory->n_args; d++) {
        leap_interval *x = &s->axes[d];
        const leap_interval y = other->axes[d];
        if (!covers(e, s, other, d) || !covers(e, other, s, d))
            continue;
        if (is_at_most(y.first, x->end) && is_at_most(x->end, plus(y.first, 1)) &&
            !is_at_most(y.end, x->end)) {
            x->end = y.end;
            return true;
        }
        if (is_at_most(x->first, y.end) && is_at_most(y.end, plus(x->first, 1)) &&
            !is_at_most(x->first, y.first)) {
            x->first = y.first;
            return true;
        }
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

/* The least and the greatest value, over a loop, of what counts up or down with its index. */
static bool find_range(const leap_node *value, const leap_node *loop, leap_affine *least,
                       leap_affine *greatest)
{
    if (!value || loop->op != LEAP_OP_FOR)
        return false;
    const leap_affine count = leap_affine_of(leap_bare_count(loop->args[0]));
    const bool counts_down = (value->op == LEAP_OP_SUBTRACT || value->op == LEAP_OP_NEGATE) &&
                             leap_ir_last_arg(value) == loop &&
                             count.base == (value->op == LEAP_OP_SUBTRACT ? value->args[0] : NULL);
    *least = (leap_affine){NULL, counts_down ? 1 - count.offset : 0};
    *greatest = counts_down ? (leap_affine){count.base, 0} : plus(count, -1);
    return value == loop || counts_down;
}

/* A box around the section in all of the region's iterations, with bounds from outside it. */
static leap_section widen(const leap_elements *e, leap_section s, const leap_node *region)
{
    for (int d = 0; d < e->memory->n_args; d++) {
        leap_interval *x = &s.axes[d];
        leap_affine least, greatest;
        if (find_range(x->first.base, region, &least, &greatest))
            x->first = plus(least, x->first.offset);
        else if (leap_ir_within(x->first.base, region))
            x->first = e->section.axes[d].first;
        if (find_range(x->end.base, region, &least, &greatest))
            x->end = plus(greatest, x->end.offset);
        else if (leap_ir_within(x->end.base, region))
            x->end = e->section.axes[d].end;
    }
    return s;
}

enum { STAYS = -1, MOVES_OTHERWISE = -2 };

/* The one axis along which the section moves, by one index in each iteration. */
static int find_swept_axis(const leap_elements *e, const leap_section *s, const leap_node *loop)
{
    int axis = STAYS;
    for (int d = 0; d < e->memory->n_args; d++) {
        const leap_interval x = s->axes[d];
        leap_affine least, greatest;
        if (is_outside(x, loop))
            continue;
        if (axis != STAYS || x.first.base != x.end.base || x.end.offset <= x.first.offset ||
            !find_range(x.first.base, loop, &least, &greatest))
            return MOVES_OTHERWISE;
        axis = d;
    }
    return axis;
}

/* A read that stays behind a rising write, as v[k - 1] does behind v[k], is exposed only to the
 * elements before the first that the loop sets. */
static leap_section expose_in_loop(const leap_elements *e, const leap_section *read,
                                   const leap_sections *killed, const leap_node *loop)
{
    leap_section wide = widen(e, *read, loop);
    for (int i = 0; i < killed->count && !loop->is_reversed; i++) {
        const leap_section *write = &killed->items[i];
        const int d = find_swept_axis(e, write, loop);
        if (d >= 0 && write->axes[d].first.base == loop && covers(e, write, read, d) &&
            is_at_most(read->axes[d].end, write->axes[d].first)) {
            wide.axes[d].end = (leap_affine){NULL, write->axes[d].first.offset};
            break;
        }
    }
    return wide;
}

static void append_loop(const leap_elements *e, leap_data_flow *flow, const leap_data_flow *body,
                        const leap_node *loop)
{
    for (int i = 0; i < body->exposed.count; i++)
        add_exposed(e, flow, expose_in_loop(e, &body->exposed.items[i], &body->killed, loop));
    const bool is_sure_to_run = loop->args[0]->op == LEAP_OP_CONSTANT && loop->args[0]->integer > 0;
    for (int i = 0; i < body->killed.count; i++) {
        leap_section s = body->killed.items[i];
        const int d = find_swept_axis(e, &s, loop);
        /* One index wide, it sweeps nothing if the loop does not run. */
        if (d >= 0)
            s.axes[d].end = plus(s.axes[d].first, 1);
        if (d >= 0 || (d == STAYS && is_sure_to_run))
            add_killed(e, flow, widen(e, s, loop));
    }
}

static void append_branch(const leap_elements *e, leap_data_flow *flow,
                          const leap_data_flow sides[2], const leap_node *branch)
{
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < sides[side].exposed.count; i++)
            add_exposed(e, flow, widen(e, sides[side].exposed.items[i], branch));
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < sides[side].killed.count; i++)
            if (is_covered(e, &sides[1 - side].killed, &sides[side].killed.items[i]))
                add_killed(e, flow, sides[side].killed.items[i]);
}

/* Anything but a load, store or addition may read all of the memory. */
static void append_use(const leap_elements *e, leap_data_flow *flow, const leap_node *use)
{
    leap_section s = e->section;
    for (int d = 0; leap_ir_is_access(use) && d < e->memory->n_args; d++) {
        const leap_affine index = leap_affine_of(use->args[1 + d]);
        s.axes[d] = (leap_interval){index, plus(index, 1)};
    }
    (use->op == LEAP_OP_STORE ? add_killed : add_exposed)(e, flow, s);
    if (leap_ir_written_memory(use) == e->memory)
        add_written(e, flow, s);
}

static void append_statement(const leap_elements *e, leap_data_flow *flow,
                             const leap_node *statement, leap_node *const *uses, int n_uses)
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
        const leap_node *statement = leap_ir_statement_in(block, uses[first]);
        while (end < n_uses && leap_ir_within(uses[end], statement))
            end++;
        append_statement(elements, &flow, statement, uses + first, end - first);
    }
    return flow;
}

leap_elements leap_written_elements(const leap_elements *elements, const leap_data_flow *flow,
                                    const leap_node *region)
{
    leap_elements written = *elements;
    const leap_section box = widen(elements, *flow->written.items, region);
    for (int d = 0; d < elements->memory->n_args; d++) {
        leap_interval *x = &written.section.axes[d];
        const leap_interval y = box.axes[d];
        if ((!y.first.base || y.first.base == x->end.base) && !is_at_most(y.first, x->first))
            x->first = y.first;
        if (!y.end.base || y.end.base == x->end.base)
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
