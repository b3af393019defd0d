/* Decides what is sharded. Every array with an axis of rows starts as sharded, and loses that at
 * the first use that needs all of it. That can keep a loop from being divided, and so cost other
 * arrays their sharding, until nothing changes. */
#include "compiler/analysis/extent.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/row_axes.h"
#include "compiler/shard/shard.h"

/* An array with more remote loads is not sharded, since each takes code of its own to find its
 * halo. */
enum { MAX_REMOTE_LOADS = 32 };

static bool is_at_index(const leap_node *access, const leap_node *loop)
{
    const leap_node *array = access->args[0];
    return array->is_sharded && access->args[1 + array->axis] == loop &&
           leap_same_count(loop->args[0], array->args[array->axis]);
}

leap_node *leap_find_owner(const leap_node *access)
{
    if (!access->args[0]->is_sharded)
        return NULL;
    leap_node *loop = access->args[1 + access->args[0]->axis];
    return loop->is_divided && !loop->is_balanced && is_at_index(access, loop) ? loop : NULL;
}

/* Whether each shard can write the memory for its own iterations alone. The shards combine an array
 * that is not sharded by an all-reduce. For one that the loop fills, that is only worth doing in a
 * statement of the setup block, which runs once. */
static bool can_write_apart(leap_ir *ir, const leap_loop_deps *deps, const leap_dep *dep,
                            const bool *is_local)
{
    const leap_node *memory = dep->memory, *loop = deps->loop;
    if (memory->is_sharded && is_local[memory->id] && leap_fills_slices(ir, deps->loop, dep))
        return true;
    if (memory->is_sharded)
        return dep->index_axes >> memory->axis & 1 &&
               leap_same_count(loop->args[0], memory->args[memory->axis]);
    return memory->storage == LEAP_STORAGE_LOCAL &&
           (dep->is_reducible || (!loop->parent->owner && leap_filled_axis(deps, dep) >= 0));
}

static bool can_divide(leap_ir *ir, leap_node *loop, const bool *is_local)
{
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (!can_write_apart(ir, deps, dep, is_local))
            return false;
    return !(deps->effects & LEAP_EFFECT_PRINTS);
}

/* Which loops decide the row that a load reads from outside the shard's block. Short loops do not
 * count. The row is unknown if the setup block cannot compute it beforehand. */
typedef enum { FOLLOWS_NONE, FOLLOWS_WHOLE, FOLLOWS_DIVIDED, IS_UNKNOWN } index_source;

/* `supposed` is a loop to count as divided, or NULL. */
static index_source find_index_source(leap_ir *ir, leap_node *load, const leap_node *supposed)
{
    leap_node_list slice = {0};
    if (!leap_slice_index(ir, load, load->args[0]->axis, &slice))
        return IS_UNKNOWN;
    index_source found = FOLLOWS_NONE;
    for (const leap_node *loop = load->parent->owner; loop; loop = loop->parent->owner) {
        if (!leap_list_has(&slice, loop) || leap_is_short(loop->args[0]))
            continue;
        if (loop->is_divided || loop == supposed)
            return FOLLOWS_DIVIDED;
        found = FOLLOWS_WHOLE;
    }
    return found;
}

/* Whether dividing the loop lets some array stay sharded. */
static bool serves_sharded_array(leap_ir *ir, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop) {
        if (!leap_ir_is_access(node) || !node->args[0]->is_sharded ||
            leap_ir_within(node->args[0], loop))
            continue;
        if (is_at_index(node, loop) ||
            (node->op == LEAP_OP_LOAD && find_index_source(ir, node, loop) == FOLLOWS_DIVIDED))
            return true;
    }
    return false;
}

static void choose_loops(leap_ir *ir, const leap_row_axes *rows, const bool *is_local)
{
    LEAP_EACH_NODE (node, ir)
        if (rows->is_over_rows[node->id] && !leap_ir_within(node, ir->density))
            node->is_divided = serves_sharded_array(ir, node) && can_divide(ir, node, is_local);
}

/* A halo serves the rows of a shard's block. A loop whose rows move can take along only what it
 * reads there once for each row, as a column. */
static bool outlasts_move(leap_ir *ir, leap_node *load)
{
    const leap_node *loop = leap_divided_around(load);
    if (!loop || !loop->shift_bytes)
        return true;
    leap_node_list slice = {0};
    bool is_column = load->parent == loop->body && load->varies == LEAP_BY_ROW;
    for (int i = 1; i < load->n_args; i++)
        is_column &= leap_extend_slice(ir, ir->density, load->args[i], &slice);
    for (int i = 0; i < slice.count; i++)
        is_column &= leap_ir_within(slice.nodes[i], loop);
    return is_column;
}

static bool can_stay_sharded(leap_ir *ir, leap_node *user, const leap_node *array,
                             const bool *is_local, int *n_remote)
{
    if (user->op == LEAP_OP_SCAN)
        return leap_can_divide_scan(user);
    if (!leap_ir_is_access(user))
        return false;
    if (leap_find_owner(user))
        return true;
    if (is_local[array->id])
        return leap_can_serve_in_draw(ir, user);
    /* Every shard runs such a store, and the one that has the element keeps it. */
    if (user->op != LEAP_OP_LOAD)
        return user->op == LEAP_OP_STORE && !leap_divided_around(user);
    if (array->parent != &ir->setup || ++n_remote[array->id] > MAX_REMOTE_LOADS)
        return false;
    index_source found = find_index_source(ir, user, NULL);
    return found == FOLLOWS_NONE || (found == FOLLOWS_DIVIDED && outlasts_move(ir, user)) ||
           leap_can_stream(ir, user, array->axis);
}

/* Unshards the arrays that some use needs whole, and returns whether there were any. With only_sums
 * it looks at additions alone. Those go first, since a loop that adds to a whole array can be
 * divided after all, and its other arrays can then stay sharded. */
static bool unshard_arrays(leap_ir *ir, const bool *is_local, bool only_sums)
{
    int *n_remote = LEAP_NEW_BY_ID(ir, int);
    leap_node_list lost = {0};
    LEAP_EACH_NODE (node, ir) {
        leap_node *array = node->op == LEAP_OP_MEMORY ? node : NULL;
        for (int i = 0; i < node->n_args; i++)
            array = node->args[i]->op == LEAP_OP_MEMORY && node->args[i]->is_sharded ? node->args[i]
                                                                                     : array;
        if (!array || !array->is_sharded || leap_ir_within(array, ir->density) ||
            (only_sums && node->op != LEAP_OP_ADD_TO))
            continue;
        if (array == node ? !leap_divided_around(node)
                          : can_stay_sharded(ir, node, array, is_local, n_remote))
            continue;
        leap_array_fate *fate = leap_fate_of(ir, array);
        fate->whole_at = fate->whole_at.line ? fate->whole_at : node->span;
        leap_list_append(ir, &lost, array);
    }
    for (int i = 0; i < lost.count; i++)
        lost.nodes[i]->is_sharded = false;
    return lost.count > 0;
}

/* Whether the iterations of a draw's loop are independent, but for the slices that they fill from
 * their own local parameters. The analysis of row axes cannot see that. */
static bool fills_from_own_rows(leap_ir *ir, leap_node *loop, const bool *is_local)
{
    if (loop->op != LEAP_OP_FOR || leap_is_short(loop->args[0]))
        return false;
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    bool fills = false, reads_own = false;
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared) {
        if (dep->is_reducible || leap_filled_axis(deps, dep) >= 0)
            continue;
        if (!is_local[dep->memory->id] || !leap_fills_slices(ir, loop, dep))
            return false;
        fills = true;
    }
    LEAP_EACH_WITHIN (load, loop)
        for (int d = 0; load->op == LEAP_OP_LOAD && d < load->args[0]->n_args; d++)
            reads_own |= is_local[load->args[0]->id] && load->args[1 + d] == loop &&
                         leap_same_count(load->args[0]->args[d], loop->args[0]);
    return fills && reads_own && !(deps->effects & LEAP_EFFECT_PRINTS);
}

void leap_choose_shards(leap_ir *ir)
{
    const bool *is_local = leap_find_local_arrays(ir);
    for (leap_node *top = ir->write->body->first; top; top = top->next)
        top->is_divided =
            leap_plan_divides_draws(ir->plan) && fills_from_own_rows(ir, top, is_local);
    const leap_row_axes rows = leap_find_row_axes(ir);
    LEAP_EACH_NODE (node, ir) {
        if (node->op != LEAP_OP_MEMORY || leap_ir_within(node, ir->density))
            continue;
        node->is_sharded = node->has_row_axis = rows.axis[node->id] >= 0;
        node->axis = node->is_sharded ? rows.axis[node->id] : 0;
    }
    do
        choose_loops(ir, &rows, is_local);
    while (unshard_arrays(ir, is_local, true) || unshard_arrays(ir, is_local, false));
    leap_gather_local_parameters(ir);
}
