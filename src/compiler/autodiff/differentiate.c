/* Reverse-mode differentiation, from IR to IR. Each active value or memory (activity.h) gets an
 * adjoint in memory, and leap_simplify then turns most of those back into values.
 *
 * A loop or branch whose only active effect is to add to the target knows its adjoint beforehand,
 * so its reverse can follow its forward code within each iteration. Such a region is *fused*, and
 * needs no tape. Any other region is *taped*: it is run backwards later, recomputing what is cheap
 * and taking the rest from the tape. */
#include "compiler/autodiff/differentiate.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/autodiff/activity.h"
#include "compiler/ir/numbering.h"
#include "compiler/opt/opt.h"

/* Where code goes for the reverse of a taped block. The forward block ends by pushing the values
 * that its reverse needs, and the reverse starts by recalling them. */
typedef struct {
    leap_builder recalls; /* at the end of the recalled values */
    leap_builder pushes;  /* at the start of the pushes, so that they mirror the pops */
} reversal;

typedef struct {
    leap_node *adjoint;
    leap_node *recalled;
    reversal *reversals[2]; /* of a taped region's body and otherwise */
} node_state;

typedef struct {
    leap_ir *ir;
    int n_forward;            /* ids from here on are of nodes that this pass added */
    leap_numbering numbering; /* of the forward code */
    node_state *states;
    bool *is_active;
    leap_node *seed,
        *sum;           /* the target's adjoint and the slot for its terms, outside divided loops */
    leap_node *row_sum; /* the slot for the terms of divided loops, which count on every shard */
    leap_block *tape_home; /* where the tape in use is declared */
} differentiator;

static bool is_active(const differentiator *d, const leap_node *node)
{
    return node->id < d->n_forward && d->is_active[node->id];
}

/* NULL unless the block is taped and its reverse has been started. */
static reversal *reversal_of(const differentiator *d, const leap_block *block)
{
    if (!block || !block->owner || block->owner->id >= d->n_forward)
        return NULL;
    return d->states[block->owner->id].reversals[block == block->owner->otherwise];
}

static leap_node *recall(differentiator *d, leap_node *value);

static leap_node *recompute(differentiator *d, reversal *r, const leap_node *value)
{
    leap_node *args[LEAP_IR_MAX_RANK + 1];
    for (int i = 0; i < value->n_args; i++)
        args[i] = value->args[i]->op == LEAP_OP_MEMORY ? value->args[i] : recall(d, value->args[i]);
    return leap_ir_add_like(&r->recalls, value, args);
}

static leap_node *save_on_tape(differentiator *d, reversal *r, leap_node *value)
{
    leap_block *home = d->tape_home;
    leap_builder top = {d->ir, home, home->first, value->span};
    leap_node *tape = leap_ir_memory(&top, value->type, "tape", 0, NULL);
    tape->storage = LEAP_STORAGE_TAPE;
    r->pushes.before =
        leap_ir_add(&r->pushes, LEAP_OP_PUSH, LEAP_IR_VOID, 2, (leap_node *[]){tape, value});
    return leap_ir_add(&r->recalls, LEAP_OP_POP, value->type, 1, &tape);
}

/* Returns a forward value as the reverse code can see it: itself if it is still in scope, and
 * otherwise recomputed or popped from the tape. */
static leap_node *recall(differentiator *d, leap_node *value)
{
    if (value->id < d->n_forward && d->states[value->id].recalled)
        return d->states[value->id].recalled;
    reversal *r = value->op == LEAP_OP_FOR ? NULL : reversal_of(d, value->parent);
    if (!r)
        return value;
    if (value->op == LEAP_OP_DETACH || value->op == LEAP_OP_TANGENT)
        return recall(d, value->args[0]);
    bool can_reload = value->op == LEAP_OP_LOAD && !reversal_of(d, value->args[0]->parent) &&
                      leap_is_final_at(&d->numbering, value->args[0], value);
    leap_node *recalled =
        can_reload || leap_ir_is_cheap(value) ? recompute(d, r, value) : save_on_tape(d, r, value);
    if (value->id < d->n_forward)
        d->states[value->id].recalled = recalled;
    return recalled;
}

/* The memory that holds the node's adjoint: a scalar slot for a value, and a shadow of the same
 * shape for a memory. */
static leap_node *adjoint_of(differentiator *d, leap_node *node)
{
    node_state *state = &d->states[node->id];
    if (state->adjoint)
        return state->adjoint;
    int rank = node->op == LEAP_OP_MEMORY ? node->n_args : 0;
    leap_node *dims[LEAP_IR_MAX_RANK];
    for (int i = 0; i < rank; i++)
        dims[i] = recall(d, node->args[i]);
    reversal *r = reversal_of(d, node->parent);
    leap_builder b = r ? r->recalls : leap_builder_after(d->ir, node);
    const char *name = node->op == LEAP_OP_MEMORY
                           ? leap_arena_format(d->ir->arena, "d_%s", node->name)
                           : "adjoint";
    state->adjoint = leap_ir_memory(&b, LEAP_IR_REAL, name, rank, dims);
    state->adjoint->fill = leap_ir_real(d->ir, 0);
    state->adjoint->is_per_chain = true;
    state->adjoint->is_sharded = node->is_sharded;
    state->adjoint->axis = node->axis;
    if (node->storage == LEAP_STORAGE_BUFFER)
        state->adjoint->storage = LEAP_STORAGE_BUFFER;
    return state->adjoint;
}

/* Adds to a value's adjoint, if the value is active. */
static void contribute(differentiator *d, leap_builder *b, leap_node *value, leap_node *amount)
{
    if (is_active(d, value))
        leap_ir_write(b, LEAP_OP_ADD_TO, adjoint_of(d, value), NULL, amount);
}

/* The derivative rules: what the node's adjoint contributes to that of one argument. */
static leap_node *pull_back(differentiator *d, leap_builder *b, leap_node *node, int argument,
                            leap_node *adjoint)
{
    leap_node *zero = leap_ir_real(d->ir, 0), *scaled = NULL;
    switch (node->op) {
    case LEAP_OP_NEGATE:
        return leap_ir_unary(b, LEAP_OP_NEGATE, adjoint);
    case LEAP_OP_SUBTRACT:
        return argument == 0 ? adjoint : leap_ir_unary(b, LEAP_OP_NEGATE, adjoint);
    case LEAP_OP_SELECT:
        return leap_ir_select(b, recall(d, node->args[0]), argument == 1 ? adjoint : zero,
                              argument == 1 ? zero : adjoint);
    case LEAP_OP_MULTIPLY:
        scaled = leap_ir_binary(b, LEAP_OP_MULTIPLY, adjoint, recall(d, node->args[1 - argument]));
        break;
    case LEAP_OP_DIVIDE:
        scaled = leap_ir_binary(b, LEAP_OP_DIVIDE, adjoint, recall(d, node->args[1]));
        if (argument == 1)
            scaled = leap_ir_unary(b, LEAP_OP_NEGATE,
                                   leap_ir_binary(b, LEAP_OP_MULTIPLY, scaled, recall(d, node)));
        break;
    case LEAP_OP_TANGENT:
        if (argument == 0)
            return adjoint;
        scaled = leap_ir_binary(b, LEAP_OP_MULTIPLY, adjoint, recall(d, node->args[2]));
        break;
    default:
        return adjoint;
    }
    if (!node->is_speculative)
        return scaled;
    return leap_ir_select(b, leap_ir_binary(b, LEAP_OP_EQUAL, adjoint, zero), zero, scaled);
}

static void recall_indices(differentiator *d, const leap_node *access, leap_node **index)
{
    for (int i = 0; i < access->args[0]->n_args; i++)
        index[i] = recall(d, access->args[1 + i]);
}

/* Passes the adjoint of a pure value on to its arguments, or that of a load on to its memory. */
static void reverse_value(differentiator *d, leap_builder *b, leap_node *node)
{
    if (!d->states[node->id].adjoint)
        return;
    leap_node *adjoint = leap_ir_load(b, d->states[node->id].adjoint, NULL);
    if (node->op != LEAP_OP_LOAD) {
        for (int i = 0; i < node->n_args; i++)
            if (leap_flows_into(node, i) && is_active(d, node->args[i]))
                contribute(d, b, node->args[i], pull_back(d, b, node, i, adjoint));
        return;
    }
    leap_node *index[LEAP_IR_MAX_RANK] = {0};
    recall_indices(d, node, index);
    /* The result holds the log density first, and then the gradient. */
    if (node->args[0] == d->ir->position)
        index[0] = leap_ir_offset(b, index[0], 1);
    leap_ir_write(b, LEAP_OP_ADD_TO, adjoint_of(d, node->args[0]), index, adjoint)->is_speculative =
        node->is_speculative;
}

static void reverse_write(differentiator *d, leap_builder *b, leap_node *write)
{
    leap_node *memory = write->args[0], *value = leap_ir_last_arg(write);
    if (memory == d->ir->target) {
        const bool is_divided = leap_divided_around(write) != NULL;
        contribute(d, b, value, is_divided ? leap_ir_real(d->ir, 1) : d->seed);
        write->args[0] = is_divided ? d->row_sum : d->sum;
        return;
    }
    leap_node *index[LEAP_IR_MAX_RANK], *shadow = adjoint_of(d, memory);
    recall_indices(d, write, index);
    contribute(d, b, value, leap_ir_load(b, shadow, index));
    if (write->op == LEAP_OP_STORE)
        leap_ir_write(b, LEAP_OP_STORE, shadow, index, leap_ir_real(d->ir, 0));
}

/* Tells a solver which of its arguments need derivatives, as each costs it a solution. */
static void mark_wanted(differentiator *d, leap_node *call)
{
    leap_node *arguments = call->args[1];
    leap_builder b = leap_builder_after(d->ir, arguments);
    leap_node *wanted = leap_ir_buffer(&b, "wanted", arguments->args[0]);
    wanted->fill = leap_ir_real(d->ir, 0);
    for (leap_node *node = arguments; node != call; node = leap_ir_walk(node, NULL)) {
        if (leap_ir_written_memory(node) != arguments || !is_active(d, node->args[2]) ||
            node->args[2]->op == LEAP_OP_TO_REAL)
            continue;
        b = leap_builder_before(d->ir, node);
        leap_ir_put(&b, wanted, node->args[1], leap_ir_real(d->ir, 1));
    }
    leap_ir_insert_arg(d->ir, call, 2, wanted);
}

/* Calls the routine again, on the adjoints of its buffers. It keeps what it needs on the tape
 * itself. */
static void reverse_call(differentiator *d, leap_builder *b, leap_node *call)
{
    if (!is_active(d, call->args[1]))
        return;
    leap_node *adjoints[2];
    adjoints[0] = adjoint_of(d, call->args[1]);
    adjoints[1] = adjoint_of(d, call->args[0]);
    leap_ir_add_like(b, call, adjoints)->sweep = LEAP_SWEEP_REVERSE;
    call->sweep = LEAP_SWEEP_FORWARD;
    if (call->callee && call->routine != LEAP_ROUTINE_function)
        mark_wanted(d, call);
}

/* Each shard holds a part of the adjoint of what all of them have, and the whole adjoint of its own
 * rows. So the reverse of a sum over the shards is another. An extreme has no derivative. */
static void reverse_collective(differentiator *d, leap_builder *b, leap_node *node)
{
    if (node->op == LEAP_OP_REDUCE && node->reduction != LEAP_REDUCTION_SUM)
        return;
    leap_node *reverse = leap_ir_add_like(b, node, node->args);
    reverse->args[0] = adjoint_of(d, node->args[0]);
    reverse->sweep = LEAP_SWEEP_REVERSE;
    if (node->op != LEAP_OP_SCAN)
        return;
    node->sweep = LEAP_SWEEP_FORWARD;
    reverse->args[LEAP_SCAN_START] = adjoint_of(d, node->args[LEAP_SCAN_START]);
    if (node->n_args > LEAP_SCAN_FACTORS) {
        leap_ir_insert_arg(d->ir, reverse, LEAP_SCAN_STATES, node->args[0]);
        leap_ir_insert_arg(d->ir, reverse, LEAP_SCAN_FACTORS_ADJOINT,
                           adjoint_of(d, node->args[LEAP_SCAN_FACTORS]));
    }
}

/* Whether the region can be fused: of the active memories outside it, it only adds to the target
 * and loads from those that are never written again. */
static bool is_fused(const differentiator *d, leap_node *region)
{
    for (const leap_dep *dep = leap_find_loop_deps(d->ir, region)->outer; dep; dep = dep->next) {
        if (dep->memory == d->ir->target || !is_active(d, dep->memory))
            continue;
        /* A fused load adds to the shadow early, before the reverse of any later write would have
         * run. */
        if (dep->kind != LEAP_DEP_READ_ONLY ||
            !leap_is_final_at(&d->numbering, dep->memory, region))
            return false;
    }
    return true;
}

static void reverse_nodes(differentiator *d, leap_builder *b, leap_node *last);

/* Fills `backward` with the reverse of a taped block. */
static void reverse_side(differentiator *d, leap_block *forward, leap_block *backward)
{
    leap_builder b = leap_builder_inside(d->ir, backward);
    leap_node *last = forward->last;
    reversal *r = LEAP_NEW(d->ir->arena, reversal, 1);
    r->pushes = leap_builder_inside(d->ir, forward);
    /* An unused slot marks where the recalled values end. */
    r->recalls = leap_builder_before(d->ir, leap_ir_slot(&b, "mark", leap_ir_real(d->ir, 0)));
    d->states[forward->owner->id].reversals[forward == forward->owner->otherwise] = r;
    reverse_nodes(d, &b, last);
}

/* A while loop, or one that may end early, is reversed by counting its iterations. */
static leap_node *count_iterations(differentiator *d, leap_node *loop)
{
    leap_builder b = leap_builder_before(d->ir, loop);
    leap_node *counter = leap_ir_slot(&b, "iterations", leap_ir_int(d->ir, 0));
    b = leap_builder_at_start(d->ir, loop->body);
    leap_ir_write(&b, LEAP_OP_ADD_TO, counter, NULL, leap_ir_int(d->ir, 1));
    b = leap_builder_after(d->ir, loop);
    return leap_ir_load(&b, counter, NULL);
}

static void reverse_region(differentiator *d, leap_builder *b, leap_node *region)
{
    bool is_while = region->op == LEAP_OP_WHILE;
    region->is_counted = !d->ir->plan->for_gpu && leap_ir_lasting_condition(region);
    leap_node *control =
        recall(d, is_while || region->is_counted ? count_iterations(d, region) : region->args[0]);
    /* In vector code both sides of a branch run, under masks. The tape is a stack, so the reverse
     * takes the sides in the other order. */
    if (region->otherwise)
        control = leap_ir_unary(b, LEAP_OP_NOT, control);
    leap_node *backward = leap_ir_open(b, is_while ? LEAP_OP_FOR : region->op, control);
    leap_ir_close(b, backward);
    backward->is_reversed = region->op == LEAP_OP_FOR;
    d->states[region->id].recalled = backward;
    if (region->otherwise)
        reverse_side(d, region->otherwise, backward->body);
    reverse_side(d, region->body, region->otherwise ? backward->otherwise : backward->body);
}

/* Appends the reverse of last and of all that precedes it in its block. */
static void reverse_nodes(differentiator *d, leap_builder *b, leap_node *last)
{
    for (leap_node *node = last; node; node = node->previous) {
        if (node->id >= d->n_forward || node->op == LEAP_OP_MEMORY)
            continue;
        b->span = node->span;
        const leap_node *memory = leap_ir_written_memory(node);
        if (node->body && is_active(d, node))
            reverse_region(d, b, node);
        else if (node->op == LEAP_OP_CALL)
            reverse_call(d, b, node);
        else if (leap_ir_is_shard_service(node) && is_active(d, node->args[0]))
            reverse_collective(d, b, node);
        else if (memory && is_active(d, memory))
            reverse_write(d, b, node);
        else if (is_active(d, node))
            reverse_value(d, b, node);
    }
}

/* Marks the region and all those within it as taped. For a region, is_active means that it still
 * has to be reversed. */
static void mark_taped(differentiator *d, leap_node *region)
{
    LEAP_EACH_WITHIN (node, region)
        if (node->body)
            d->is_active[node->id] = true;
}

static void differentiate_fused(differentiator *d, leap_block *block);

/* Differentiates a fused region. A row loop has a tape of its own. */
static void differentiate_in_place(differentiator *d, leap_node *region)
{
    differentiator inner = *d;
    if (region->is_row_loop)
        inner.tape_home = region->body;
    for (leap_block *side = region->body; side; side = leap_next_block(side))
        differentiate_fused(&inner, side);
}

static void differentiate_fused(differentiator *d, leap_block *block)
{
    for (leap_node *top = block->first; top; top = top->next) {
        if (!top->body)
            continue;
        if (is_fused(d, top))
            differentiate_in_place(d, top);
        else
            mark_taped(d, top);
    }
    /* An adjoint is declared right after its value, so an unused slot marks the end of the forward
     * code. */
    leap_builder b = leap_builder_inside(d->ir, block);
    reverse_nodes(d, &b, leap_ir_slot(&b, "mark", leap_ir_real(d->ir, 0)));
}

/* Declares the result and the sums of terms, and returns whether this is the first shard. Terms
 * outside the divided loops are the same on every shard, so only the first counts them. */
static leap_node *open_result(differentiator *d)
{
    leap_ir *ir = d->ir;
    leap_builder b = leap_builder_before(ir, ir->density);
    leap_node *shard = leap_ir_add(&b, LEAP_OP_SHARD, LEAP_IR_INT, 0, NULL);
    leap_node *is_first = leap_ir_binary(&b, LEAP_OP_EQUAL, shard, leap_ir_int(ir, 0));
    d->seed = leap_ir_select(&b, is_first, leap_ir_real(ir, 1), leap_ir_real(ir, 0));
    leap_node *length = leap_ir_offset(&b, ir->position->args[0], 1);

    b = leap_builder_after(ir, ir->position);
    ir->result = leap_ir_memory(&b, LEAP_IR_REAL, "result", 1, &length);
    ir->result->storage = LEAP_STORAGE_OUTPUT;
    d->states[ir->position->id].adjoint = ir->result;
    d->sum = leap_ir_slot(&b, "shared_terms", leap_ir_real(ir, 0));
    d->row_sum = ir->row_terms = leap_ir_slot(&b, "row_terms", leap_ir_real(ir, 0));
    d->sum->is_per_chain = d->row_sum->is_per_chain = true;
    return is_first;
}

static void close_result(differentiator *d, leap_node *is_first)
{
    leap_ir *ir = d->ir;
    leap_builder b = leap_builder_inside(ir, ir->density->body);
    leap_node *shared =
        leap_ir_select(&b, is_first, leap_ir_load(&b, d->sum, NULL), leap_ir_real(ir, 0));
    leap_node *total = leap_ir_binary(&b, LEAP_OP_ADD, shared, leap_ir_load(&b, d->row_sum, NULL));
    leap_ir_write(&b, LEAP_OP_STORE, ir->result, (leap_node *[]){leap_ir_int(ir, 0)}, total);
    leap_ir_remove(ir->target);
    ir->target = NULL;
}

static differentiator start(leap_ir *ir, const leap_node *output, leap_block *tape_home)
{
    leap_find_uniformity(ir);
    differentiator d = {.ir = ir, .n_forward = ir->n_nodes, .tape_home = tape_home};
    d.numbering = leap_ir_number(ir);
    d.states = LEAP_NEW_BY_ID(ir, node_state);
    d.is_active = leap_find_activity(ir, output);
    return d;
}

/* Removes the marks of derivatives, which have now been used. */
static void finish(leap_ir *ir)
{
    LEAP_EACH_NODE (node, ir)
        if (node->op == LEAP_OP_DETACH || node->op == LEAP_OP_TANGENT)
            leap_ir_replace(node, node->args[0]);
    leap_simplify(ir);
}

static void differentiate_density(leap_ir *ir)
{
    differentiator d = start(ir, ir->target, ir->density->body);
    leap_node *is_first = open_result(&d);
    differentiate_fused(&d, ir->density->body);
    close_result(&d, is_first);
    finish(ir);
}

/* The whole callee is one taped region. The reverse sweep reads the adjoint of the output as its
 * input, and writes that of the input as its output. */
static void differentiate_callee(leap_ir *ir)
{
    differentiator d = start(ir, ir->output, &ir->setup);
    leap_builder b = leap_builder_after(ir, ir->density);
    ir->reverse = leap_ir_add(&b, LEAP_OP_ENTRY, LEAP_IR_VOID, 0, NULL);
    ir->reverse->name = "reverse";
    mark_taped(&d, ir->density);
    reverse_side(&d, ir->density->body, ir->reverse->body);
    leap_node *const buffers[] = {ir->input, ir->output};
    for (int i = 0; i < 2; i++) {
        leap_node *adjoint = adjoint_of(&d, buffers[i]);
        adjoint->storage = buffers[1 - i]->storage;
        adjoint->fill = NULL;
    }
    finish(ir);
}

void leap_differentiate(leap_ir *ir)
{
    if (!ir->is_callee)
        differentiate_density(ir);
    else if (ir->input)
        differentiate_callee(ir);
}
