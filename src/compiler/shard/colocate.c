/* Decides how a divided loop reaches effects for groups, as in `ability[person[n]]`. Of the arrays
 * that a row loop reads so, the index of the longest is the rows' partition *key*. Each row moves
 * to the shard that owns its key, and the loads at that index are then *colocated*. Other groups of
 * the array, such as an edge's second end, lie in a border. The shorter arrays stay whole. */
#include <inttypes.h>

#include "compiler/analysis/extent.h"
#include "compiler/analysis/linear.h"
#include "compiler/shard/shard.h"

static bool reads_sharded(const leap_node *node)
{
    return node->op == LEAP_OP_LOAD && node->args[0]->is_sharded;
}

static leap_node *row_of(const leap_node *load)
{
    return load->args[1 + load->args[0]->axis];
}

static leap_node *size_of(const leap_node *load)
{
    return load->args[0]->args[load->args[0]->axis];
}

bool leap_is_in_step(const leap_ir *ir, const leap_node *access, int axis, leap_node *loop)
{
    return leap_linear_same_terms(leap_linear_of(ir->arena, access->args[1 + axis]),
                                  leap_linear_of(ir->arena, loop)) &&
           leap_linear_same_terms(leap_linear_count(ir->arena, access->args[0]->args[axis]),
                                  leap_linear_count(ir->arena, loop->args[0]));
}

static bool has_one_group_for_each_row(leap_ir *ir, leap_node *load, const leap_node *loop)
{
    leap_node_list slice = {0};
    bool has = leap_slice_row(ir, ir->density, load, &slice) && leap_list_has(&slice, loop);
    for (int i = 0; i < slice.count; i++)
        has &= slice.nodes[i]->op != LEAP_OP_FOR || slice.nodes[i] == loop;
    return has;
}

static bool exceeds(const leap_ir *ir, leap_node *size, int64_t bound)
{
    const leap_extent limit = {leap_arena_format(ir->arena, "%" PRId64, bound), (double)bound};
    return leap_extent_exceeds(ir, leap_extent_of_size(ir, size), 1, limit);
}

/* The bound goes by a name, so that builds which it does not set apart have one key. */
static bool has_enough_groups(const leap_ir *ir, const leap_node *access)
{
    const leap_extent few = {"a few", (double)(ir->plan->min_local_groups - 1)};
    return leap_extent_exceeds(ir, leap_extent_of_size(ir, size_of(access)), 1, few);
}

static bool is_same_group(const leap_node *access, const leap_node *other)
{
    return row_of(access) == row_of(other) && leap_same_count(size_of(access), size_of(other));
}

/* Rows that have parameters of their own stay with those. As in regroup.c, no barrier may run for a
 * row before the checks of the earlier ones. Too few groups would leave shards without rows. */
static const leap_node *find_key(leap_ir *ir, leap_node *loop)
{
    if (leap_effects(ir, loop) & (LEAP_EFFECT_CALLS | LEAP_EFFECT_UNBOUNDED))
        return NULL;
    const leap_node *key = NULL;
    LEAP_EACH_WITHIN (load, loop) {
        if (!reads_sharded(load))
            continue;
        if (leap_is_in_step(ir, load, load->args[0]->axis, loop))
            return NULL;
        if (has_one_group_for_each_row(ir, load, loop) &&
            (!key || leap_size_exceeds(ir, size_of(load), 1, size_of(key))))
            key = load;
    }
    return key && has_enough_groups(ir, key) ? key : NULL;
}

void leap_choose_keys(leap_ir *ir)
{
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop)) {
        const leap_node *key = ir->plan->has_local_parameters ? find_key(ir, loop) : NULL;
        LEAP_EACH_WITHIN (load, loop)
            load->is_colocated = key && reads_sharded(load) && is_same_group(load, key);
    }
}

bool leap_sums_by_group(const leap_ir *ir, const leap_node *access, leap_node *loop)
{
    bool loads = false, adds = false;
    LEAP_EACH_WITHIN (other, loop) {
        if (!leap_ir_is_access(other) || !other->args[0]->is_sharded ||
            !is_same_group(other, access))
            continue;
        loads |= other->op == LEAP_OP_LOAD;
        adds |= other->op == LEAP_OP_ADD_TO;
    }
    return loads && adds && ir->plan->has_local_parameters && has_enough_groups(ir, access);
}

bool leap_is_worth_reaching(const leap_ir *ir, const leap_node *load, leap_node *loop)
{
    if (load->is_colocated || ir->plan->for_gpu)
        return load->is_colocated;
    bool has_key = false;
    LEAP_EACH_WITHIN (other, loop) {
        if (other->is_colocated && other->args[0] == load->args[0])
            return true;
        has_key |= other->is_colocated;
    }
    /* An array that is shorter than the loop is a table, of which each shard reads nearly all. */
    const leap_extent count = leap_extent_of_size(ir, loop->args[0]);
    const leap_extent size = leap_extent_of_size(ir, size_of(load));
    return leap_is_in_step(ir, load, load->args[0]->axis, loop) ||
           leap_sums_by_group(ir, load, loop) ||
           (!has_key && count.formula && size.formula && !leap_extent_exceeds(ir, count, 1, size));
}

void leap_confirm_keys(leap_ir *ir)
{
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop)) {
        const leap_node *key = NULL;
        LEAP_EACH_WITHIN (load, loop) {
            load->is_colocated = load->is_colocated && load->args[0]->is_sharded;
            key = load->is_colocated ? load : key;
        }
        if (!key)
            continue;
        loop->may_spill =
            !ir->plan->for_gpu &&
            leap_extent_exceeds(ir, leap_extent_of_size(ir, loop->args[0]), LEAP_MIN_GROUP_ROWS,
                                leap_extent_of_size(ir, size_of(key)));
        const bool is_long = !leap_extent_of_size(ir, loop->args[0]).formula ||
                             exceeds(ir, loop->args[0], INT32_MAX);
        loop->shift_bytes = is_long ? sizeof(int64_t) : sizeof(int32_t);
    }
}
