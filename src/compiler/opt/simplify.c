/* Value numbering, for pure operations and for loads. A memory has a version, which changes when it
 * may have been written; a load of the same version and indices as an earlier load or store, in a
 * block that is still open, has the same value. */
#include <string.h>

#include "compiler/ir/numbering.h"
#include "compiler/opt/opt.h"

enum { N_BUCKETS = 1 << 14, MAX_ROUNDS = 40, MAX_SELECT_COST = 10 };

typedef struct scope {
    bool is_open;
} scope;

typedef struct entry {
    const leap_node *key; /* a pure node, or an access that stands for a load from its place */
    int version;
    leap_node *value;
    const scope *scope;
    struct entry *next;
} entry;

typedef struct {
    int version;
    leap_node *unread_write; /* the latest write, while nothing can have seen it */
} memory_state;

typedef struct {
    leap_ir *ir;
    leap_numbering numbering; /* from the start of the round */
    entry **buckets;
    memory_state *memories; /* by id: no memory is added here */
    int n_versions;
    scope *scope;
    bool keeps_branches; /* see leap_simplify_values */
    bool changed;
} simplifier;

static int n_key_args(const leap_node *key)
{
    return leap_ir_is_access(key) ? 1 + key->args[0]->n_args : key->n_args;
}

static bool commutes(const leap_node *node)
{
    return node->op == LEAP_OP_ADD || node->op == LEAP_OP_MULTIPLY || node->op == LEAP_OP_EQUAL ||
           node->op == LEAP_OP_AND || node->op == LEAP_OP_OR;
}

static bool same_key(const leap_node *a, const leap_node *b)
{
    if (leap_ir_is_access(a) ? !leap_ir_is_access(b) : a->op != b->op || a->n_args != b->n_args)
        return false;
    if (a->op == LEAP_OP_CHECK)
        return a->args[0] == b->args[0];
    if (a->op == LEAP_OP_MATH && a->function != b->function)
        return false;
    if (commutes(a) && a->args[0] == b->args[1] && a->args[1] == b->args[0])
        return true;
    for (int i = 0; i < n_key_args(a); i++)
        if (a->args[i] != b->args[i])
            return false;
    return true;
}

static int version_of(const simplifier *s, const leap_node *key)
{
    return leap_ir_is_access(key) ? s->memories[key->args[0]->id].version : 0;
}

static entry **bucket_of(const simplifier *s, const leap_node *key)
{
    unsigned hash = (unsigned)version_of(s, key) * 40503U;
    for (int i = 0; i < (key->op == LEAP_OP_CHECK ? 1 : n_key_args(key)); i++)
        hash += (unsigned)key->args[i]->id * 2654435761U >> 12;
    return &s->buckets[hash % N_BUCKETS];
}

static const entry *find(const simplifier *s, const leap_node *key)
{
    for (const entry *e = *bucket_of(s, key); e; e = e->next)
        if (e->scope->is_open && e->version == version_of(s, key) && same_key(key, e->key))
            return e;
    return NULL;
}

static void remember(simplifier *s, const leap_node *key, leap_node *value)
{
    entry **bucket = bucket_of(s, key);
    entry *e = LEAP_NEW(s->ir->arena, entry, 1);
    *e = (entry){key, version_of(s, key), value, s->scope, *bucket};
    *bucket = e;
}

static void replace(simplifier *s, leap_node *node, leap_node *value)
{
    leap_ir_replace(node, value);
    s->changed = true;
}

/* The nodes that folding added before this one are speculative if it was. */
static void pass_on_speculation(const leap_node *node, const leap_node *previous)
{
    for (leap_node *built = node->previous; built != previous; built = built->previous)
        built->is_speculative = node->is_speculative;
}

static void simplify_pure(simplifier *s, leap_node *node)
{
    leap_builder b = leap_builder_before(s->ir, node);
    const leap_node *previous = node->previous;
    leap_node *folded = leap_ir_fold(&b, node->op, node->args);
    const entry *known = folded ? NULL : find(s, node);
    if (folded) {
        pass_on_speculation(node, previous);
        replace(s, node, folded);
    } else if (known) {
        known->value->is_speculative |= node->is_speculative;
        replace(s, node, known->value);
    } else {
        remember(s, node, node);
    }
}

static void simplify_load(simplifier *s, leap_node *load)
{
    const entry *known = find(s, load);
    if (known) {
        replace(s, load, known->value);
        return;
    }
    s->memories[load->args[0]->id].unread_write = NULL;
    remember(s, load, load);
}

static void simplify_memory(simplifier *s, leap_node *memory)
{
    if (memory->n_args > 0 || !memory->fill || memory->storage != LEAP_STORAGE_LOCAL)
        return;
    leap_node *key = LEAP_NEW(s->ir->arena, leap_node, 1);
    *key = (leap_node){.op = LEAP_OP_STORE, .args = LEAP_NEW(s->ir->arena, leap_node *, 1)};
    key->args[0] = memory;
    remember(s, key, memory->fill);
}

static void rewrite(simplifier *s, leap_node *write, leap_op op, leap_node *value)
{
    write->op = op;
    write->args[write->n_args - 1] = value;
    s->changed = true;
}

/* `x = x + e` becomes an addition, which loops can do in any order; an addition to a value that was
 * stored in the same block becomes a store, which later loads can see. */
static void choose_write_form(simplifier *s, leap_node *write)
{
    leap_builder b = leap_builder_before(s->ir, write);
    leap_node *value = leap_ir_last_arg(write);
    const entry *known = find(s, write);
    if (!known)
        return;
    if (known->key->op != LEAP_OP_LOAD) {
        if (write->op == LEAP_OP_ADD_TO && known->scope == s->scope && !write->is_speculative)
            rewrite(s, write, LEAP_OP_STORE, leap_ir_binary(&b, LEAP_OP_ADD, known->value, value));
        return;
    }
    if (write->op != LEAP_OP_STORE || !leap_is_used_once(&s->numbering, known->value) ||
        !leap_is_used_once(&s->numbering, value))
        return;
    if (value->op == LEAP_OP_ADD && value->args[1] == known->value)
        rewrite(s, write, LEAP_OP_ADD_TO, value->args[0]);
    else if (value->op == LEAP_OP_ADD && value->args[0] == known->value)
        rewrite(s, write, LEAP_OP_ADD_TO, value->args[1]);
    else if (value->op == LEAP_OP_SUBTRACT && value->args[0] == known->value)
        rewrite(s, write, LEAP_OP_ADD_TO, leap_ir_unary(&b, LEAP_OP_NEGATE, value->args[1]));
}

static void absorb_earlier_write(simplifier *s, leap_node *write, leap_node *earlier)
{
    if (!earlier || earlier->parent != write->parent || !same_key(write, earlier) ||
        write->is_speculative != earlier->is_speculative)
        return;
    if (write->op == LEAP_OP_ADD_TO) {
        leap_builder b = leap_builder_before(s->ir, write);
        rewrite(
            s, write, earlier->op,
            leap_ir_binary(&b, LEAP_OP_ADD, leap_ir_last_arg(earlier), leap_ir_last_arg(write)));
    }
    leap_ir_remove(earlier);
    s->changed = true;
}

static void simplify_write(simplifier *s, leap_node *write)
{
    const leap_node *memory = write->args[0];
    memory_state *state = &s->memories[memory->id];
    if (write->op == LEAP_OP_ADD_TO && leap_ir_is_constant(leap_ir_last_arg(write), 0)) {
        replace(s, write, NULL);
        return;
    }
    /* The target's terms stay apart, and the output must hold what preceded a failed check. */
    if (memory->storage == LEAP_STORAGE_LOCAL) {
        choose_write_form(s, write);
        absorb_earlier_write(s, write, state->unread_write);
    }
    state->version = ++s->n_versions;
    state->unread_write = write;
    if (write->op == LEAP_OP_STORE)
        remember(s, write, leap_ir_last_arg(write));
}

static void simplify_check(simplifier *s, leap_node *check)
{
    leap_node *condition = check->args[0];
    const entry *known = find(s, check);
    if (leap_ir_is_constant(condition, 1) || (known && !leap_can_fail_first(known->value, check))) {
        replace(s, check, NULL);
        return;
    }
    remember(s, check, check);
    /* Only a guard is sure to stop the code, so only its condition is a fact afterwards. */
    if (check->kind == LEAP_FAILURE_GUARD && condition->op != LEAP_OP_CONSTANT &&
        leap_op_describe(condition->op)->is_pure)
        remember(s, condition, leap_ir_bool(s->ir, true));
}

static bool is_slot_access(const leap_node *node, leap_op op)
{
    return node->op == op && node->args[0]->n_args == 0 &&
           node->args[0]->storage == LEAP_STORAGE_LOCAL;
}

static bool can_flatten(const simplifier *s, leap_node *branch)
{
    const leap_node *loop = s->keeps_branches ? leap_outermost_loop_around(branch) : NULL;
    int cost = 0;
    for (leap_node *node = leap_ir_walk(branch, branch); node; node = leap_ir_walk(node, branch)) {
        if (is_slot_access(node, LEAP_OP_LOAD) || node->op == LEAP_OP_DETACH)
            continue;
        if (loop && node->op == LEAP_OP_STORE && !leap_ir_within(node->args[0], loop))
            return false;
        bool is_simple = leap_ir_is_cheap(node) || is_slot_access(node, LEAP_OP_STORE) ||
                         node->op == LEAP_OP_CHECK;
        if (!is_simple || ++cost > MAX_SELECT_COST)
            return false;
    }
    return true;
}

/* Moves one side of a branch before it, with its effects made conditional. */
static void flatten_side(leap_builder *b, leap_block *side, leap_node *is_taken)
{
    while (side->first) {
        leap_node *node = side->first;
        if (node->op == LEAP_OP_STORE)
            node->args[1] =
                leap_ir_select(b, is_taken, node->args[1], leap_ir_load(b, node->args[0], NULL));
        else if (node->op == LEAP_OP_CHECK)
            node->args[0] = leap_ir_binary(b, LEAP_OP_OR, leap_ir_unary(b, LEAP_OP_NOT, is_taken),
                                           node->args[0]);
        else if (node->op != LEAP_OP_LOAD)
            node->is_speculative = true;
        leap_ir_move(b, node);
    }
}

/* Gives new versions to the memories that the region writes. */
static void forget_writes(simplifier *s, leap_node *region)
{
    LEAP_EACH_WITHIN (node, region) {
        leap_ir_resolve(node);
        for (int i = 0; i < node->n_args; i++) {
            const leap_node *memory = node->args[i];
            if (memory->op != LEAP_OP_MEMORY)
                continue;
            s->memories[memory->id].unread_write = NULL;
            /* The reverse of a scan adds to several adjoints. */
            if (memory == leap_ir_written_memory(node) || node->op == LEAP_OP_SCAN)
                s->memories[memory->id].version = ++s->n_versions;
        }
    }
}

static void simplify_block(simplifier *s, leap_block *block);

static void simplify_branch(simplifier *s, leap_node *branch)
{
    /* The second side starts from the versions that the first one found. */
    typedef struct {
        int id, version;
    } saved_version;
    saved_version *saved = NULL;
    int n_saved = 0;
    LEAP_EACH_WITHIN (node, branch) {
        const leap_node *memory = branch->otherwise->first ? leap_ir_written_memory(node) : NULL;
        if (memory)
            LEAP_APPEND(s->ir->arena, saved, n_saved,
                        ((saved_version){memory->id, s->memories[memory->id].version}));
    }
    simplify_block(s, branch->body);
    for (int i = 0; i < n_saved; i++)
        s->memories[saved[i].id].version = saved[i].version;
    simplify_block(s, branch->otherwise);
    forget_writes(s, branch);
    if (can_flatten(s, branch)) {
        leap_builder b = leap_builder_before(s->ir, branch);
        flatten_side(&b, branch->body, branch->args[0]);
        flatten_side(&b, branch->otherwise, leap_ir_unary(&b, LEAP_OP_NOT, branch->args[0]));
        replace(s, branch, NULL);
    }
}

/* Replaces a region whose condition or count is a constant by the code that it runs, which is
 * then the next thing visited. */
static bool dissolve(simplifier *s, leap_node *region)
{
    const leap_node *control = region->n_args ? region->args[0] : NULL;
    if (!control || control->op != LEAP_OP_CONSTANT || region->is_row_loop ||
        (region->op == LEAP_OP_FOR && control->integer > 1))
        return false;
    leap_builder b = leap_builder_after(s->ir, region);
    if (control->integer > 0)
        leap_ir_splice(&b, region->body);
    else if (region->otherwise)
        leap_ir_splice(&b, region->otherwise);
    replace(s, region, leap_ir_int(s->ir, 0));
    return true;
}

static void simplify_region(simplifier *s, leap_node *region)
{
    if (dissolve(s, region))
        return;
    if (region->op == LEAP_OP_IF) {
        simplify_branch(s, region);
        return;
    }
    forget_writes(s, region);
    simplify_block(s, region->body);
    forget_writes(s, region);
}

static void simplify_block(simplifier *s, leap_block *block)
{
    scope *outer = s->scope;
    s->scope = LEAP_NEW(s->ir->arena, scope, 1);
    s->scope->is_open = true;
    for (leap_node *node = block->first; node; node = node->next) {
        leap_ir_resolve(node);
        if (leap_op_describe(node->op)->is_pure)
            simplify_pure(s, node);
        else if (node->op == LEAP_OP_LOAD)
            simplify_load(s, node);
        else if (leap_ir_is_access(node))
            simplify_write(s, node);
        else if (node->op == LEAP_OP_MEMORY)
            simplify_memory(s, node);
        else if (node->op == LEAP_OP_CHECK)
            simplify_check(s, node);
        else if (node->op == LEAP_OP_CALL || leap_ir_is_shard_service(node))
            forget_writes(s, node);
        else if (node->body)
            simplify_region(s, node);
    }
    s->scope->is_open = false;
    s->scope = outer;
}

static void simplify(leap_ir *ir, bool keeps_branches)
{
    simplifier s = {.ir = ir,
                    .buckets = LEAP_NEW(ir->arena, entry *, N_BUCKETS),
                    .keeps_branches = keeps_branches,
                    .changed = true};
    leap_ir_resolve_all(ir);
    if (ir->plan->is_unoptimised) {
        leap_dce(ir);
        return;
    }
    const size_t n_ids = (size_t)ir->n_nodes;
    s.memories = LEAP_NEW(ir->arena, memory_state, n_ids);
    for (int round = 0; round < MAX_ROUNDS && s.changed; round++) {
        if (round > 0) {
            memset(s.buckets, 0, N_BUCKETS * sizeof(entry *));
            memset(s.memories, 0, n_ids * sizeof(memory_state));
        }
        s.changed = false;
        s.numbering = leap_ir_number(ir);
        simplify_block(&s, &ir->setup);
        s.changed |= leap_dce(ir);
    }
}

void leap_simplify(leap_ir *ir)
{
    simplify(ir, false);
}

void leap_simplify_values(leap_ir *ir)
{
    simplify(ir, true);
}
