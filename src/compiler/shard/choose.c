/* Decides what is sharded. Every array with an axis of rows starts as sharded, and loses that at
 * the first use that needs all of it. That can keep a loop from being divided, and so cost other
 * arrays their sharding, until nothing changes. */

#include "compiler/analysis/loop_deps.h"
#include "compiler/shard/shard.h"

/* Each takes code of its own, to find its window. */
enum { MAX_REMOTE_LOADS = 32 };
/* A size that the program spells out counts columns, unless it is this great. */
enum { MIN_CONSTANT_ROWS = 1000 };

static bool is_short(const leap_node *size)
{
    return size->op == LEAP_OP_CONSTANT && size->integer < MIN_CONSTANT_ROWS;
}

/* As N - 1, N + M and N * K do. */
static bool grows_with_longest(const leap_ir *ir, leap_node *size, int depth)
{
    size = leap_bare_count(size);
    if (depth == 0 || (size->op != LEAP_OP_ADD && size->op != LEAP_OP_MULTIPLY))
        return leap_is_longest(ir, size);
    return grows_with_longest(ir, size->args[0], depth - 1) ||
           grows_with_longest(ir, size->args[1], depth - 1);
}

/* As sum(sizes) is. */
static bool is_counted(leap_node *size)
{
    const leap_node *slot = leap_ir_read_memory(leap_bare_count(size));
    return slot && slot->n_args == 0 && slot->storage != LEAP_STORAGE_FILE;
}

static bool is_computed(leap_node *size)
{
    return is_counted(size) || leap_bare_count(size)->op == LEAP_OP_MULTIPLY;
}

/* The plan cannot know how long such data are, so they may be the longest. */
static bool has_data_of_computed_length(const leap_ir *ir)
{
    for (const leap_node *top = ir->setup.first; top; top = top->next)
        if (leap_ir_is_array(top) && top->storage == LEAP_STORAGE_FILE && is_computed(top->args[0]))
            return true;
    return false;
}

static bool is_row_count(const leap_ir *ir, leap_node *size)
{
    for (const leap_node *top = ir->density->body->first; top; top = top->next)
        if (top->is_row_loop && leap_same_count(top->args[0], size))
            return !is_short(size);
    return grows_with_longest(ir, size, 3) ||
           (is_computed(size) && has_data_of_computed_length(ir));
}

static int choose_axis(const leap_ir *ir, const leap_node *array)
{
    int axis = -1;
    for (int d = array->n_args - 1; d >= 0; d--)
        axis = is_row_count(ir, array->args[d]) ? d : axis;
    for (int d = array->n_args - 1; d >= 0; d--)
        axis = leap_is_longest(ir, array->args[d]) ? d : axis;
    return axis;
}

/* Whether the shards run the node together, so that they can divide loops around it. */
static bool is_collective(const leap_ir *ir, leap_node *node)
{
    const leap_node *top = leap_ir_top(node);
    return top->op != LEAP_OP_ENTRY || top == ir->write;
}

static void find_candidates(leap_ir *ir)
{
    LEAP_EACH_NODE (node, ir) {
        bool can_be_split = node->storage == LEAP_STORAGE_LOCAL ||
                            node->storage == LEAP_STORAGE_FILE ||
                            node->storage == LEAP_STORAGE_OUTPUT;
        if (!leap_ir_is_array(node) || !can_be_split || !is_collective(ir, node))
            continue;
        node->axis = choose_axis(ir, node);
        /* Such as the rows that transformed data select. */
        if (node->axis < 0 && node->parent == &ir->setup && is_counted(node->args[0]))
            node->axis = 0;
        node->is_sharded = node->axis >= 0;
    }
}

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
    return loop->op == LEAP_OP_FOR && loop->is_divided && is_at_index(access, loop) ? loop : NULL;
}

static const leap_node *divided_around(const leap_node *node)
{
    for (node = node->parent->owner; node; node = node->parent->owner)
        if (node->is_divided)
            return node;
    return NULL;
}

/* Whether each shard can write the memory for its own iterations alone. They exchange the rows of
 * an array that is not sharded only where that happens once. */
static bool can_write_apart(const leap_loop_deps *deps, const leap_dep *dep)
{
    const leap_node *memory = dep->memory, *loop = deps->loop;
    if (memory->is_sharded)
        return dep->index_axes >> memory->axis & 1 &&
               leap_same_count(loop->args[0], memory->args[memory->axis]);
    return memory->storage == LEAP_STORAGE_LOCAL &&
           (dep->is_reducible || (!loop->parent->owner && leap_filled_axis(deps, dep) >= 0));
}

static bool can_divide(const leap_ir *ir, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop)
        if (node->is_divided)
            return false;
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (!can_write_apart(deps, dep))
            return false;
    return !(deps->effects & LEAP_EFFECT_PRINTS);
}

/* What a remote load's index follows, of the loops whose length the data decide. */
typedef enum { FOLLOWS_NONE, FOLLOWS_WHOLE, FOLLOWS_DIVIDED, IS_UNKNOWN } course;

static course follow(const leap_ir *ir, leap_node *load, const leap_node *supposed)
{
    bool *is_marked = LEAP_NEW(ir->arena, bool, (size_t)ir->n_nodes);
    if (!leap_mark_index(ir, load, load->args[0]->axis, is_marked))
        return IS_UNKNOWN;
    course found = FOLLOWS_NONE;
    for (const leap_node *loop = load->parent->owner; loop; loop = loop->parent->owner) {
        if (!is_marked[loop->id] || is_short(loop->args[0]))
            continue;
        if (loop->is_divided || loop == supposed)
            return FOLLOWS_DIVIDED;
        found = FOLLOWS_WHOLE;
    }
    return found;
}

/* Loops are taken in this order, so that the best of a nest is the one divided. */
typedef enum { OWNS_LONGEST, OWNS_ROWS, READS_REMOTE, N_CLAIMS } claim;

static bool has_claim(const leap_ir *ir, leap_node *loop, claim kind)
{
    if (is_short(loop->args[0]) || (kind == OWNS_LONGEST && !leap_is_longest(ir, loop->args[0])))
        return false;
    LEAP_EACH_WITHIN (node, loop) {
        if (!leap_ir_is_access(node) || !node->args[0]->is_sharded ||
            leap_ir_within(node->args[0], loop))
            continue;
        if (kind == READS_REMOTE
                ? node->op == LEAP_OP_LOAD && follow(ir, node, loop) == FOLLOWS_DIVIDED
                : is_at_index(node, loop))
            return true;
    }
    return false;
}

static void choose_loops(leap_ir *ir)
{
    LEAP_EACH_NODE (node, ir)
        node->is_divided = node->is_row_loop;
    for (claim kind = 0; kind < N_CLAIMS; kind++)
        LEAP_EACH_NODE (node, ir)
            if (node->op == LEAP_OP_FOR && !node->is_divided && is_collective(ir, node) &&
                !divided_around(node) && has_claim(ir, node, kind) && can_divide(ir, node))
                node->is_divided = true;
}

static bool can_stay_sharded(const leap_ir *ir, leap_node *user, const leap_node *array,
                             int *n_remote)
{
    if (!leap_ir_is_access(user))
        return false;
    if (leap_find_owner(user))
        return true;
    /* Every shard runs such a store, and the one that has the element keeps it. */
    if (user->op != LEAP_OP_LOAD)
        return user->op == LEAP_OP_STORE && !divided_around(user);
    if (array->parent != &ir->setup || ++n_remote[array->id] > MAX_REMOTE_LOADS)
        return false;
    course found = follow(ir, user, NULL);
    return found == FOLLOWS_NONE || found == FOLLOWS_DIVIDED ||
           leap_can_stream(ir, user, array->axis);
}

/* An array that is written is given up first, since that may let its loop be divided after all. */
static bool give_up_arrays(leap_ir *ir, bool only_written)
{
    int *n_remote = LEAP_NEW(ir->arena, int, (size_t)ir->n_nodes);
    leap_node **lost = NULL;
    int n_lost = 0;
    LEAP_EACH_NODE (node, ir) {
        leap_node *array = node->op == LEAP_OP_MEMORY ? node : NULL;
        for (int i = 0; i < node->n_args; i++)
            array = node->args[i]->op == LEAP_OP_MEMORY && node->args[i]->is_sharded ? node->args[i]
                                                                                     : array;
        if (!array || !array->is_sharded || (only_written && node->op != LEAP_OP_ADD_TO))
            continue;
        if (array == node ? !divided_around(node) : can_stay_sharded(ir, node, array, n_remote))
            continue;
        leap_array_fate *fate = leap_fate_of(ir, array);
        fate->whole_at = fate->whole_at.line ? fate->whole_at : node->span;
        LEAP_APPEND(ir->arena, lost, n_lost, array);
    }
    for (int i = 0; i < n_lost; i++)
        lost[i]->is_sharded = false;
    return n_lost > 0;
}

void leap_choose_shards(leap_ir *ir)
{
    leap_ir_number(ir);
    find_candidates(ir);
    do
        choose_loops(ir);
    while (give_up_arrays(ir, true) || give_up_arrays(ir, false));
}
