/* Decides which of the density's own arrays are sharded, and which of its loops besides the row
 * loops are divided. A parameter is local if its view of the position is such an array.
 *
 * Axes of rows spread from the row loops, and from the other loops over data or over parameters,
 * through the arrays that loops walk. All that they reach starts as sharded or divided, and loses
 * that at the first use that needs more than a shard has. Last, whatever is left but spares no
 * shard any data or parameters becomes whole again. */
#include "compiler/analysis/extent.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/shard/shard.h"
#include "kernels/model/parameters.h"

typedef struct {
    leap_ir *ir;
    bool *is_seed; /* by id: the loop is worth dividing for the sake of its data */
    bool has_keys; /* the colocated loads are marked, so the others can be judged */
} divider;

static bool is_setup_value(const leap_ir *ir, const leap_node *value)
{
    return !leap_ir_within(value, ir->density);
}

static bool can_shard(const leap_ir *ir, const leap_node *array)
{
    const bool is_own =
        leap_is_view(array) ? array->declaration != NULL : array->storage == LEAP_STORAGE_LOCAL;
    return is_own && leap_ir_is_array(array) && array->parent == ir->density->body &&
           array->varies & LEAP_BY_CHAIN && array->type != LEAP_IR_BOOL &&
           leap_has_setup_sizes(ir->density, array);
}

/* An axis along which the access is to the row of the loop's own index, or -1. */
static int find_own_axis(const leap_node *access, const leap_node *loop)
{
    const leap_node *array = access->args[0];
    for (int d = 0; d < array->n_args; d++)
        if (access->args[1 + d] == loop && leap_same_count(array->args[d], loop->args[0]) &&
            !leap_is_short(array->args[d]))
            return d;
    return -1;
}

/* A shard does not see another's rejections, so they protect nothing that all shards repeat. On a
 * GPU the shards do not put their failures in order, so they protect nothing at all. */
static bool protects_later_code(const leap_ir *ir, leap_node *loop)
{
    if (!(leap_effects(ir, loop) & LEAP_EFFECTS_FAIL))
        return false;
    const unsigned protected =
        ir->plan->for_gpu ? LEAP_EFFECTS_BARRIER : LEAP_EFFECT_PRINTS | LEAP_EFFECT_UNBOUNDED;
    leap_node *top = leap_ir_statement_in(ir->density->body, loop);
    for (leap_node *later = top == loop ? top->next : top; later; later = later->next)
        if (!later->is_row_loop && leap_effects(ir, later) & protected)
            return true;
    return false;
}

/* Whether the shards can combine their copies of the memory after the loop, and that pays. */
static bool can_reduce(const leap_ir *ir, leap_node *loop, const leap_dep *dep)
{
    enum { MIN_GAIN = 8 };
    const leap_node *memory = dep->memory;
    if (dep->kind != LEAP_DEP_REDUCTION || memory->storage != LEAP_STORAGE_LOCAL ||
        !leap_has_setup_sizes(ir->density, memory) || !leap_can_communicate(ir, loop))
        return false;
    const leap_extent extent = leap_extent_of_array(ir, memory);
    return leap_extent_is_short(extent) ||
           leap_extent_exceeds(ir, leap_extent_of_size(ir, loop->args[0]), MIN_GAIN, extent);
}

/* Whether the loop only adds to rows of the memory, along an axis that could be sharded. */
static bool can_sum_borders(leap_ir *ir, leap_node *loop, const leap_dep *dep)
{
    const leap_node *array = dep->memory;
    for (int d = 0; d < array->n_args; d++)
        if (can_shard(ir, array) && !leap_is_short(array->args[d]) &&
            leap_adds_to_rows(ir, loop, dep, d))
            return true;
    return false;
}

static bool is_independent(leap_ir *ir, leap_node *loop)
{
    if (loop->op != LEAP_OP_FOR || leap_is_short(loop->args[0]) ||
        !is_setup_value(ir, loop->args[0]))
        return false;
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (dep->memory != ir->target && leap_filled_axis(deps, dep) < 0 &&
            !can_reduce(ir, loop, dep) && !leap_fills_slices(ir, loop, dep) &&
            !can_sum_borders(ir, loop, dep))
            return false;
    const unsigned forbidden = LEAP_EFFECT_PRINTS | (ir->plan->for_gpu ? LEAP_EFFECT_STOPS : 0);
    return !(deps->effects & forbidden) && !protects_later_code(ir, loop);
}

static bool can_take(leap_ir *ir, leap_node *loop)
{
    return loop->op == LEAP_OP_FOR && !leap_divided_around(loop) && !leap_has_divided_loop(loop) &&
           is_independent(ir, loop);
}

/* A long axis along which the loop's index and the data decide the access's row, or -1. */
static int find_reached_axis(leap_ir *ir, const leap_node *access, leap_node *loop)
{
    for (int d = 0; d < access->args[0]->n_args; d++)
        if (!leap_is_short(access->args[0]->args[d]) && leap_follows_loop(ir, access, d, loop))
            return d;
    return -1;
}

/* Divides the loop, and shards the arrays that it walks, or else reaches. */
static void take(leap_ir *ir, leap_node *loop)
{
    loop->is_divided = true;
    for (int is_own = 1; is_own >= 0; is_own--) {
        LEAP_EACH_WITHIN (node, loop) {
            leap_node *array = leap_ir_is_access(node) ? node->args[0] : NULL;
            if (!array || array->is_sharded || !can_shard(ir, array))
                continue;
            const int axis = is_own ? find_own_axis(node, loop) : find_reached_axis(ir, node, loop);
            array->is_sharded = axis >= 0;
            array->axis = axis >= 0 ? axis : 0;
        }
    }
}

/* Whether the loop goes in step with the rows of a sharded array or, if of_view, with any long axis
 * of a view that has no rows yet. */
static bool walks(const leap_ir *ir, leap_node *loop, bool of_view)
{
    if (loop->op != LEAP_OP_FOR || leap_is_short(loop->args[0]))
        return false;
    LEAP_EACH_WITHIN (node, loop) {
        const leap_node *array = leap_ir_is_access(node) ? node->args[0] : NULL;
        if (!array || array->is_sharded == of_view ||
            (of_view && !(leap_is_view(array) && can_shard(ir, array))))
            continue;
        for (int d = 0; d < array->n_args; d++)
            if ((of_view || d == array->axis) && leap_is_in_step(ir, node, d, loop))
                return true;
    }
    return false;
}

static void spread(leap_ir *ir)
{
    for (bool changed = true; changed;) {
        changed = false;
        LEAP_EACH_WITHIN (loop, ir->density) {
            if (!loop->is_divided && walks(ir, loop, false) && can_take(ir, loop)) {
                take(ir, loop);
                changed = true;
            }
        }
    }
}

/* A loop over a few columns of the data is not worth a collective beside the row loops. One over a
 * few groups is, if it fills their rows or calls a solver. */
static bool is_worth_dividing(const leap_ir *ir, leap_node *loop)
{
    enum { MAX_RATIO = 64 };
    if (loop->op != LEAP_OP_FOR || !leap_loops_over_data(ir, loop))
        return false;
    for (const leap_dep *dep = leap_find_loop_deps(ir, loop)->shared; dep; dep = dep->next_shared)
        if (dep->memory->is_sharded && !dep->index_axes)
            return true;
    if (leap_effects(ir, loop) & LEAP_EFFECT_CALLS)
        return true;
    for (leap_node *rows = leap_first_row_loop(ir); rows; rows = leap_next_row_loop(rows))
        if (leap_extent_exceeds(ir, leap_extent_of_data(ir, rows), MAX_RATIO,
                                leap_extent_of_data(ir, loop)))
            return false;
    return true;
}

/* Of the loops of a nest over a parameter, the longest divides it best. */
static bool has_longer_inner_loop(leap_ir *ir, leap_node *loop)
{
    LEAP_EACH_WITHIN (inner, loop)
        if (inner != loop && walks(ir, inner, true) &&
            leap_size_exceeds(ir, inner->args[0], 1, loop->args[0]) && is_independent(ir, inner))
            return true;
    return false;
}

static void find_axes(const divider *v)
{
    leap_ir *ir = v->ir;
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop))
        take(ir, loop);
    spread(ir);
    for (leap_node *top = ir->density->body->first; top; top = top->next) {
        if (top->is_row_loop || !(top->is_divided || can_take(ir, top)) ||
            !is_worth_dividing(ir, top))
            continue;
        v->is_seed[top->id] = true;
        take(ir, top);
        spread(ir);
    }
    LEAP_EACH_WITHIN (loop, ir->density) {
        if (walks(ir, loop, true) && can_take(ir, loop) && !has_longer_inner_loop(ir, loop)) {
            take(ir, loop);
            spread(ir);
        }
    }
}

static void unshard(leap_ir *ir, leap_node *array, const leap_node *user)
{
    array->is_sharded = false;
    array->axis = 0;
    leap_fate_of(ir, array)->whole_at = user->span;
}

/* Sums that an all-reduce could combine get a border only to keep their groups' effects local. */
static bool can_write_border(leap_ir *ir, leap_node *write, leap_node *loop)
{
    const leap_dep *dep = leap_dep_of(leap_find_loop_deps(ir, loop), write->args[0]);
    return leap_fills_slices(ir, loop, dep) ||
           (leap_adds_to_rows(ir, loop, dep, dep->memory->axis) &&
            (!can_reduce(ir, loop, dep) || leap_sums_by_group(ir, write, loop)));
}

static bool can_stay_sharded(const divider *v, leap_node *user)
{
    leap_ir *ir = v->ir;
    if (user->op == LEAP_OP_SCAN)
        return leap_can_divide_scan(user);
    if (!leap_ir_is_access(user) || leap_find_owner(user))
        return leap_ir_is_access(user);
    leap_node *loop = leap_divided_around(user);
    if (leap_reads_one_row(user))
        return !ir->plan->for_gpu;
    /* Every shard runs such a write, and the one that has the element keeps it. */
    if (!loop)
        return user->op != LEAP_OP_LOAD && !leap_is_in_long_loop(user);
    if (user->op != LEAP_OP_LOAD)
        return can_write_border(ir, user, loop);
    return leap_can_load_border(ir, user) &&
           (!v->has_keys || leap_is_worth_reaching(ir, user, loop));
}

static bool can_stay_divided(const leap_ir *ir, leap_node *loop)
{
    for (const leap_dep *dep = leap_find_loop_deps(ir, loop)->shared; dep; dep = dep->next_shared)
        if (dep->memory != ir->target && !dep->memory->is_sharded && !can_reduce(ir, loop, dep))
            return false;
    return true;
}

static void settle(const divider *v)
{
    leap_ir *ir = v->ir;
    for (bool changed = true; changed;) {
        changed = false;
        LEAP_EACH_WITHIN (node, ir->density) {
            if (node->is_divided && !node->is_row_loop && !can_stay_divided(ir, node)) {
                node->is_divided = false;
                changed = true;
            }
            for (int i = 0; i < node->n_args; i++) {
                if (node->args[i]->is_sharded && !can_stay_sharded(v, node)) {
                    unshard(ir, node->args[i], node);
                    changed = true;
                }
            }
        }
    }
}

static void limit_local_variables(leap_ir *ir)
{
    int n_local = 0;
    for (leap_node *top = ir->density->body->first; top; top = top->next)
        if (leap_is_view(top) && top->is_sharded && ++n_local > LEAP_MAX_LOCAL_VARIABLES)
            unshard(ir, top, top);
}

/* A loop or a scan and its sharded arrays are of use together, or not at all. Returns whether that
 * marks any more of them. */
static bool share_use(leap_node *loop, bool *is_of_use)
{
    bool changed = false;
    LEAP_EACH_WITHIN (node, loop) {
        for (int i = 0; i < node->n_args; i++) {
            const leap_node *array = node->args[i];
            if (array->is_sharded && is_of_use[array->id] != is_of_use[loop->id])
                changed = is_of_use[array->id] = is_of_use[loop->id] = true;
        }
    }
    return changed;
}

static void keep_what_is_of_use(const divider *v)
{
    leap_ir *ir = v->ir;
    bool *is_of_use = LEAP_NEW_BY_ID(ir, bool);
    LEAP_EACH_WITHIN (node, ir->density)
        is_of_use[node->id] = v->is_seed[node->id] || leap_is_view(node);
    for (bool changed = true; changed;) {
        changed = false;
        LEAP_EACH_WITHIN (node, ir->density)
            if ((node->is_divided && !node->is_row_loop) || node->op == LEAP_OP_SCAN)
                changed |= share_use(node, is_of_use);
    }
    LEAP_EACH_WITHIN (node, ir->density) {
        node->is_sharded &= is_of_use[node->id];
        node->is_divided &= is_of_use[node->id] || node->is_row_loop;
    }
}

void leap_divide_density(leap_ir *ir)
{
    leap_find_uniformity(ir);
    divider v = {ir, .is_seed = LEAP_NEW_BY_ID(ir, bool)};
    find_axes(&v);
    settle(&v);
    leap_choose_keys(ir);
    v.has_keys = true;
    settle(&v);
    leap_choose_balanced_loops(ir);
    limit_local_variables(ir);
    keep_what_is_of_use(&v);
    leap_confirm_keys(ir);
    leap_balance_loops(ir);
    leap_mark_local_parameters(ir);
}
