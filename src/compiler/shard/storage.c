/* Saves memory in the setup block: smaller element types, and arrays that overwrite their source.
 */
#include <string.h>

#include "compiler/ir/numbering.h"
#include "compiler/shard/shard.h"

void leap_narrow_storage(leap_ir *ir)
{
    for (leap_node *top = ir->setup.first; top; top = top->next)
        for (int i = 0; i < ir->plan->n_narrow; i++)
            if (leap_ir_is_array(top) && top->storage == LEAP_STORAGE_FILE &&
                (top->type == LEAP_IR_INT || top->is_sharded) &&
                strcmp(top->name, ir->plan->narrow[i].name) == 0)
                top->bytes = ir->plan->narrow[i].bytes;
}

/* The one store that fills a new array, each element once, from the loops around it; or NULL. */
static leap_node *find_filler(const leap_node *array)
{
    leap_node *store = array->next;
    while (store && !(leap_ir_is_access(store) && store->args[0] == array))
        store = leap_ir_walk(store, NULL);
    if (!store || store->op != LEAP_OP_STORE || store->is_speculative)
        return NULL;
    int n_loops = 0;
    leap_node *top = store;
    for (; top->parent->owner; top = top->parent->owner, n_loops++) {
        const leap_node *loop = top->parent->owner;
        int n_axes = 0;
        for (int d = 0; d < array->n_args && loop->op == LEAP_OP_FOR; d++)
            n_axes += store->args[1 + d] == loop && leap_same_count(loop->args[0], array->args[d]);
        if (n_axes != 1)
            return NULL;
    }
    LEAP_EACH_WITHIN (node, top)
        if (node != store && leap_ir_is_access(node) && node->args[0] == array)
            return NULL;
    return n_loops == array->n_args ? store : NULL;
}

/* Whether the old array can hold the new one. A few spare columns are allowed, as when a design
 * matrix loses its intercept. */
static bool has_room(const leap_node *old, const leap_node *array)
{
    if (old == array || old->parent != array->parent || !old->is_sharded || old->bytes ||
        old->type != array->type || old->n_args != array->n_args || old->args[0] != array->args[0])
        return false;
    for (int d = 1; d < array->n_args; d++) {
        const leap_node *had = old->args[d], *needed = array->args[d];
        if (had != needed &&
            !(had->op == LEAP_OP_CONSTANT && needed->op == LEAP_OP_CONSTANT &&
              needed->integer <= had->integer && 4 * needed->integer >= 3 * had->integer))
            return false;
    }
    return true;
}

/* Whether the load never reads an element that the store has already replaced. */
static bool reads_ahead(const leap_numbering *numbering, const leap_node *load,
                        const leap_node *store)
{
    if (leap_order_of(numbering, load) > leap_order_of(numbering, store))
        return false;
    for (int d = 0; d < store->args[0]->n_args; d++) {
        const leap_node *loop = store->args[1 + d], *index = load->args[1 + d];
        if (index->op == LEAP_OP_ADD && index->args[1]->op == LEAP_OP_CONSTANT &&
            index->args[1]->integer >= 0)
            index = index->args[0];
        if (leap_ir_within(load, loop) && index != loop)
            return false;
    }
    return true;
}

static bool dies_at(const leap_numbering *numbering, leap_ir *ir, const leap_node *old,
                    leap_node *store)
{
    const leap_node *top = leap_ir_top(store);
    LEAP_EACH_NODE (node, ir) {
        /* A halo has its array's layout, and may share its memory. */
        if (node->op == LEAP_OP_FETCH &&
            (node->args[0] == old || node->args[1] == old || node->args[1] == store->args[0]))
            return false;
        if (leap_order_of(numbering, node) >= leap_order_of(numbering, top) && node->n_args > 0 &&
            node->args[0] == old &&
            !(node->op == LEAP_OP_LOAD && reads_ahead(numbering, node, store)))
            return false;
    }
    return true;
}

static leap_node *find_source(const leap_numbering *numbering, leap_ir *ir, const leap_node *array,
                              leap_node *store)
{
    LEAP_EACH_WITHIN (load, store->parent->owner)
        if (load->op == LEAP_OP_LOAD && has_room(load->args[0], array) &&
            dies_at(numbering, ir, load->args[0], store))
            return load->args[0];
    return NULL;
}

void leap_reuse_storage(leap_ir *ir)
{
    const leap_numbering numbering = leap_ir_number(ir);
    for (leap_node *array = ir->setup.first; array; array = array->next) {
        if (!leap_ir_is_array(array) || !array->is_sharded || array->storage != LEAP_STORAGE_LOCAL)
            continue;
        leap_node *store = find_filler(array);
        leap_node *old = store ? find_source(&numbering, ir, array, store) : NULL;
        if (!old)
            continue;
        old->tile = array->tile > old->tile ? array->tile : old->tile;
        leap_fate_of(ir, old)->becomes = array;
        leap_ir_replace(array, old);
        leap_ir_resolve_all(ir);
    }
}
