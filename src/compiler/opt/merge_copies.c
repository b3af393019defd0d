/* A long vector of the density that is only a copy of another takes that one's place. Scans leave
 * such copies, and so does a local parameter with no constraint. */
#include "compiler/analysis/extent.h"
#include "compiler/ir/numbering.h"
#include "compiler/opt/opt.h"

static bool is_whole_vector(const leap_node *access, const leap_node *loop)
{
    const leap_node *vector = access->args[0];
    return vector->n_args == 1 && vector->parent == loop->parent && access->args[1] == loop &&
           leap_same_count(vector->args[0], loop->args[0]);
}

static bool is_copy(const leap_node *loop)
{
    const leap_node *load = loop->op == LEAP_OP_FOR ? loop->body->first : NULL;
    const leap_node *store = load ? load->next : NULL;
    return store && !store->next && !leap_is_short(loop->args[0]) && load->op == LEAP_OP_LOAD &&
           store->op == LEAP_OP_STORE && leap_ir_last_arg(store) == load &&
           is_whole_vector(load, loop) && is_whole_vector(store, loop) &&
           store->args[0]->storage == LEAP_STORAGE_LOCAL && store->args[0] != load->args[0];
}

static bool is_used_between(leap_node *first, const leap_node *end, const leap_node *vector)
{
    for (; first != end; first = first->next)
        if (leap_ir_uses(first, vector))
            return true;
    return false;
}

/* Either neither changes afterwards, or the original is needed no more. */
static bool can_merge(const leap_ir *ir, leap_node *loop, leap_node *from, leap_node *to)
{
    const leap_numbering numbering = leap_ir_number(ir);
    const bool is_final = leap_writes_precede(&numbering, from, loop) &&
                          (!loop->next || leap_writes_precede(&numbering, to, loop->next));
    bool is_spare = from->storage == LEAP_STORAGE_LOCAL && !is_used_between(loop->next, NULL, from);
    /* A scan's reverse reads the states that it left. */
    for (const leap_node *top = from; top != loop; top = top->next)
        is_spare &= top->op != LEAP_OP_SCAN || top->args[0] != from;
    return !is_used_between(to, loop, to) && (is_final || is_spare);
}

void leap_merge_copies(leap_ir *ir)
{
    bool pays = ir->plan->has_local_parameters;
    for (const leap_node *top = ir->density->body->first; top; top = top->next)
        pays |= top->op == LEAP_OP_SCAN;
    for (leap_node *loop = ir->density->body->first; loop && pays; loop = loop->next) {
        if (!is_copy(loop))
            continue;
        leap_node *from = loop->body->first->args[0], *to = loop->body->last->args[0];
        if (!can_merge(ir, loop, from, to))
            continue;
        from->declaration = from->declaration ? from->declaration : to->declaration;
        leap_ir_remove(loop);
        leap_ir_replace(to, from);
        leap_ir_resolve_all(ir);
    }
}
