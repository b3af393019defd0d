/* Loop fusion and array contraction. An array of a block is *aligned* when every access lies in one
 * of the block's loops, at that loop's index along one axis. Loops that write nothing else can be
 * joined, and once a single loop uses the array, one iteration's part of it is enough. */
#include <assert.h>

#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"

typedef struct {
    const leap_loop_deps *deps; /* statement; NULL if it is pure */
    unsigned axes;              /* array: a bit for each axis that is always at its loop's index */
    leap_node *user;            /* array: a statement that uses it */
    bool has_other_users;       /* array */
    bool cannot_fuse;           /* a loop, or an array that such a loop uses */
} fact;

typedef struct {
    leap_ir *ir;
    fact *facts; /* by id: no node is added here */
    bool changed;
} fuser;

static bool is_own_array(const leap_node *memory, const leap_block *block)
{
    return leap_ir_is_array(memory) && memory->parent == block &&
           memory->storage == LEAP_STORAGE_LOCAL;
}

static void record_user(fact *array, const leap_dep *dep, leap_node *user)
{
    array->axes &= dep->index_axes;
    array->has_other_users = array->user != NULL;
    if (array->user && array->axes && array->user->args[0] != user->args[0])
        array->axes = 0;
    array->user = user;
}

static void find_users(fuser *f, leap_block *block)
{
    for (leap_node *top = block->first; top; top = top->next) {
        fact *about = &f->facts[top->id];
        *about = (fact){.cannot_fuse = top->op != LEAP_OP_FOR};
        if (is_own_array(top, block))
            *about = (fact){.axes = (1U << top->n_args) - 1};
        if (leap_op_describe(top->op)->is_pure)
            continue;
        about->deps = leap_find_loop_deps(f->ir, top);
        for (const leap_dep *dep = about->deps->outer; dep; dep = dep->next)
            if (is_own_array(dep->memory, block))
                record_user(&f->facts[dep->memory->id], dep, top);
    }
}

static bool is_aligned(const fuser *f, const leap_node *memory, const leap_block *block)
{
    return is_own_array(memory, block) && f->facts[memory->id].axes &&
           !f->facts[memory->id].cannot_fuse;
}

static bool prevents_fusion(const fuser *f, const leap_dep *dep, const leap_node *loop)
{
    const leap_node *memory = dep->memory;
    if (memory->storage == LEAP_STORAGE_TARGET || is_aligned(f, memory, loop->parent))
        return false;
    /* A sum may join its producer, except where it would cost a row loop its independence. A
     * running position would cost any loop that. */
    const bool is_sum = memory->n_args == 0 && dep->n_additions == dep->n_writes &&
                        (dep->kind == LEAP_DEP_REDUCTION || memory->type == LEAP_IR_REAL);
    return !is_sum || loop->parent == f->ir->density->body;
}

/* A loop that cannot fuse keeps its arrays whole, and so stops the other loops that write them. */
static void find_obstacles(fuser *f, leap_block *block)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (leap_node *loop = block->first; loop; loop = loop->next) {
            fact *about = &f->facts[loop->id];
            if (loop->op != LEAP_OP_FOR || about->cannot_fuse)
                continue;
            assert(about->deps);
            for (const leap_dep *dep = about->deps->shared; dep; dep = dep->next_shared)
                about->cannot_fuse |= prevents_fusion(f, dep, loop);
            if (!about->cannot_fuse)
                continue;
            changed = true;
            for (const leap_dep *dep = about->deps->outer; dep; dep = dep->next)
                if (is_own_array(dep->memory, block))
                    f->facts[dep->memory->id].cannot_fuse = true;
        }
    }
}

/* Whether the earlier loop must finish before the later statement starts. If that is a loop too,
 * and is to run in step with it, the two may share aligned arrays. */
static bool conflicts(const fuser *f, const leap_loop_deps *earlier, const leap_loop_deps *later,
                      bool in_step)
{
    for (const leap_dep *dep = later->outer; dep; dep = dep->next) {
        const leap_dep *other = leap_dep_of(earlier, dep->memory);
        if (other && (dep->n_writes > 0 || other->n_writes > 0) &&
            dep->memory->storage != LEAP_STORAGE_TARGET &&
            !(in_step && is_aligned(f, dep->memory, later->loop->parent)))
            return true;
    }
    return false;
}

/* Moves the loop's body down into the next loop over its range, if nothing is in the way.
 * Returns whether it did. */
static bool sink(fuser *f, leap_node *loop)
{
    const leap_loop_deps *deps = f->facts[loop->id].deps;
    bool needs_rows = loop->needs_rows;
    for (leap_node *later = loop->next; later && later->op != LEAP_OP_ENTRY; later = later->next) {
        fact *about = &f->facts[later->id];
        if (!about->deps)
            continue;
        const bool matches =
            later->op == LEAP_OP_FOR && later->args[0] == loop->args[0] && !about->cannot_fuse;
        const leap_swap swap = (matches ? leap_can_interleave : leap_can_swap)(
            f->ir, loop->parent, deps->effects, about->deps->effects);
        if (swap == LEAP_SWAP_NEVER || conflicts(f, deps, about->deps, matches))
            return false;
        needs_rows |= swap == LEAP_SWAP_FOR_ROWS;
        if (matches) {
            later->needs_rows |= needs_rows;
            leap_builder b = leap_builder_at_start(f->ir, later->body);
            leap_ir_splice(&b, loop->body);
            leap_ir_remove(loop);
            leap_ir_redirect(later, loop, later);
            about->deps = leap_find_loop_deps(f->ir, later);
            return true;
        }
    }
    return false;
}

static void contract(fuser *f, leap_node *array, leap_node *loop, int axis)
{
    LEAP_EACH_WITHIN (node, loop)
        if (leap_ir_is_access(node) && node->args[0] == array)
            leap_ir_drop_arg(node, 1 + axis);
    leap_ir_drop_arg(array, axis);
    leap_builder b = leap_builder_at_start(f->ir, loop->body);
    leap_ir_move(&b, array);
    f->changed = true;
}

static void fuse_loops(fuser *f, leap_block *block)
{
    find_users(f, block);
    find_obstacles(f, block);
    bool has_joined = false;
    for (leap_node *node = block->first; node; node = node->next)
        if (node->op == LEAP_OP_FOR && !f->facts[node->id].cannot_fuse)
            has_joined |= sink(f, node);
    if (has_joined)
        find_users(f, block);
    f->changed |= has_joined;
    for (leap_node *node = block->first, *next = NULL; node; node = next) {
        next = node->next;
        const fact *about = &f->facts[node->id];
        if (is_own_array(node, block) && about->user && !about->has_other_users && about->axes)
            contract(f, node, about->user, __builtin_ctz(about->axes));
    }
}

static void fuse_block(fuser *f, leap_block *block)
{
    const leap_node *loop = block->first;
    while (loop && loop->op != LEAP_OP_FOR)
        loop = loop->next;
    if (loop)
        fuse_loops(f, block);
    for (leap_node *node = block->first; node; node = node->next) {
        for (leap_block *side = node->body; side; side = leap_next_block(side))
            fuse_block(f, side);
    }
}

bool leap_fuse(leap_ir *ir)
{
    leap_find_uniformity(ir);
    fuser f = {.ir = ir, .facts = LEAP_NEW_BY_ID(ir, fact)};
    fuse_block(&f, &ir->setup);
    return f.changed;
}
