/* Loop fusion and array contraction. An array of a block is *private* when every access lies in one
 * of the block's loops, at that loop's index along one axis. Loops that write nothing else can be
 * joined, and once a single loop uses the array, one iteration's part of it is enough. An array
 * that each iteration overwrites before reading becomes that iteration's own, too. */
#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"

typedef struct {
    unsigned axes;              /* array: a bit for each axis that is always at its loop's index */
    leap_node *user;            /* array: a loop that uses it */
    bool is_cooperative;        /* array: several loops use it */
    bool cannot_fuse;           /* a loop, or an array that such a loop uses */
    int touched_by, written_by; /* memory: the stamp of the latest loop found to do so */
} fact;

typedef struct {
    leap_ir *ir;
    fact *facts; /* by id: no node is added here */
    int stamp;
    bool changed;
} fuser;

static bool is_own_array(const leap_node *memory, const leap_block *block)
{
    return leap_ir_is_array(memory) && memory->parent == block &&
           memory->storage == LEAP_STORAGE_LOCAL;
}

static void record_access(fact *array, const leap_node *access, leap_node *top)
{
    for (int d = 0; d < access->args[0]->n_args; d++)
        if (access->args[1 + d] != top)
            array->axes &= ~(1U << d);
    if (array->user && array->user != top) {
        array->is_cooperative = true;
        if (array->axes && array->user->args[0] != top->args[0])
            array->axes = 0;
    }
    array->user = top;
}

static void collapse_choices(fuser *f, leap_block *block)
{
    for (leap_node *top = block->first; top; top = top->next) {
        f->facts[top->id] = (fact){.cannot_fuse = top->op != LEAP_OP_FOR};
        if (is_own_array(top, block))
            f->facts[top->id] = (fact){.axes = (1U << top->n_args) - 1};
        LEAP_EACH_WITHIN (node, top) {
            leap_ir_resolve(node);
            if (leap_ir_is_access(node) && is_own_array(node->args[0], block))
                record_access(&f->facts[node->args[0]->id], node, top);
        }
    }
}

static bool is_private(const fuser *f, const leap_node *memory, const leap_block *block)
{
    return is_own_array(memory, block) && f->facts[memory->id].axes &&
           !f->facts[memory->id].cannot_fuse;
}

static bool prevents_fusion(const fuser *f, const leap_node *node, leap_node *loop)
{
    const leap_node *memory = leap_ir_written_memory(node);
    if (!memory)
        return false;
    if (memory->storage == LEAP_STORAGE_TARGET || leap_ir_within(memory, loop) ||
        is_private(f, memory, loop->parent))
        return false;
    /* A sum may join its producer, except where it would cost a row loop its independence. A
     * running position would cost any loop that. */
    bool is_sum = node->op == LEAP_OP_ADD_TO && memory->n_args == 0;
    if (is_sum && memory->type == LEAP_IR_INT)
        LEAP_EACH_WITHIN (reader, loop)
            is_sum &= leap_ir_read_memory(reader) != memory;
    return !is_sum || loop->parent == f->ir->density->body;
}

static void find_obstacles(fuser *f, leap_block *block)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (leap_node *loop = block->first; loop; loop = loop->next) {
            fact *about = &f->facts[loop->id];
            if (loop->op != LEAP_OP_FOR || about->cannot_fuse)
                continue;
            LEAP_EACH_WITHIN (node, loop)
                about->cannot_fuse |= prevents_fusion(f, node, loop);
            if (!about->cannot_fuse)
                continue;
            changed = true;
            LEAP_EACH_WITHIN (node, loop)
                if (leap_ir_is_access(node) && is_own_array(node->args[0], block))
                    f->facts[node->args[0]->id].cannot_fuse = true;
        }
    }
}

static void stamp_memories(fuser *f, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop) {
        const leap_node *read = leap_ir_read_memory(node), *written = leap_ir_written_memory(node);
        if (read || written)
            f->facts[(read ? read : written)->id].touched_by = f->stamp;
        if (written)
            f->facts[written->id].written_by = f->stamp;
    }
}

/* Whether the stamped loop must finish before `later` starts. */
static bool conflicts(const fuser *f, leap_node *later, bool in_step)
{
    LEAP_EACH_WITHIN (node, later) {
        const leap_node *read = leap_ir_read_memory(node), *written = leap_ir_written_memory(node);
        const leap_node *memory = read ? read : written;
        if (!memory || memory->storage == LEAP_STORAGE_TARGET ||
            (in_step && is_private(f, memory, later->parent)))
            continue;
        const fact *about = &f->facts[memory->id];
        if ((written ? about->touched_by : about->written_by) == f->stamp)
            return true;
    }
    return false;
}

/* Moves the loop's body down into the next loop over its range, if nothing is in the way. */
static void sink(fuser *f, leap_node *loop)
{
    f->stamp++;
    stamp_memories(f, loop);
    const unsigned effects = leap_effects(f->ir, loop);
    bool needs_rows = loop->needs_rows;
    for (leap_node *later = loop->next; later && later->op != LEAP_OP_ENTRY; later = later->next) {
        bool matches = later->op == LEAP_OP_FOR && later->args[0] == loop->args[0] &&
                       !f->facts[later->id].cannot_fuse;
        const leap_swap swap = (matches ? leap_can_interleave : leap_can_swap)(
            f->ir, loop->parent, effects, leap_effects(f->ir, later));
        if (swap == LEAP_SWAP_NEVER || conflicts(f, later, matches))
            return;
        needs_rows |= swap == LEAP_SWAP_FOR_ROWS;
        if (matches) {
            later->needs_rows |= needs_rows;
            leap_builder b = leap_builder_at_start(f->ir, later->body);
            leap_ir_splice(&b, loop->body);
            leap_ir_replace(loop, later);
            f->changed = true;
            return;
        }
    }
}

static void move_into(fuser *f, leap_node *array, leap_node *loop)
{
    leap_builder b = leap_builder_at_start(f->ir, loop->body);
    leap_ir_move(&b, array);
    f->changed = true;
}

/* Whether each iteration starts its use of a vector by storing to all of it. */
static bool is_scratch(const leap_node *array, leap_node *loop)
{
    leap_node *first = loop;
    while (!leap_ir_is_access(first) || first->args[0] != array)
        first = leap_ir_walk(first, loop);
    leap_node *filler = first->parent->owner;
    if (first->op != LEAP_OP_STORE || array->n_args != 1 || filler->op != LEAP_OP_FOR ||
        filler->parent != loop->body || filler->args[0] != array->args[0])
        return false;
    LEAP_EACH_WITHIN (node, filler)
        if (leap_ir_is_access(node) && node->args[0] == array && node->args[1] != filler)
            return false;
    return true;
}

static void contract(fuser *f, leap_node *array, leap_node *loop, int axis)
{
    LEAP_EACH_WITHIN (node, loop)
        if (leap_ir_is_access(node) && node->args[0] == array)
            leap_ir_drop_arg(node, 1 + axis);
    leap_ir_drop_arg(array, axis);
    move_into(f, array, loop);
}

static void fuse_block(fuser *f, leap_block *block)
{
    collapse_choices(f, block);
    find_obstacles(f, block);
    for (leap_node *node = block->first; node; node = node->next)
        if (node->op == LEAP_OP_FOR && !f->facts[node->id].cannot_fuse)
            sink(f, node);
    collapse_choices(f, block);
    for (leap_node *node = block->first, *next = NULL; node; node = next) {
        next = node->next;
        const fact *about = &f->facts[node->id];
        if (!is_own_array(node, block) || !about->user || about->is_cooperative)
            continue;
        if (about->axes)
            contract(f, node, about->user, __builtin_ctz(about->axes));
        else if (about->user->op == LEAP_OP_FOR && is_scratch(node, about->user))
            move_into(f, node, about->user);
    }
    for (leap_node *node = block->first; node; node = node->next) {
        if (node->body)
            fuse_block(f, node->body);
        if (node->otherwise)
            fuse_block(f, node->otherwise);
    }
}

bool leap_fuse(leap_ir *ir)
{
    leap_find_uniformity(ir);
    fuser f = {.ir = ir, .facts = LEAP_NEW(ir->arena, fact, (size_t)ir->n_nodes)};
    fuse_block(&f, &ir->setup);
    return f.changed;
}
