/* Control flow, checks, the tape and the runtime's services for input and output. */
#include "compiler/emit/emit.h"

leap_node *leap_new_mask(leap_emitter *e, unsigned variance)
{
    leap_builder b = {.ir = e->ir, .block = &e->mask_block};
    leap_node *mask = leap_ir_add(&b, LEAP_OP_NOT, LEAP_IR_BOOL, 0, NULL);
    leap_list_append(e->ir, &e->masks, mask);
    mask->varies = variance;
    return mask;
}

leap_emitter leap_emitter_start(leap_ir *ir, const leap_dialect *dialect, FILE *stream)
{
    return (leap_emitter){.ir = ir,
                          .dialect = dialect,
                          .w = {stream, 0},
                          .numbering = leap_ir_number(ir),
                          .n_chains = 1,
                          .n_vectors = 1};
}

void leap_emit_else(leap_emitter *e)
{
    e->w.depth--;
    leap_writer_open(&e->w, "} else");
}

void leap_emit_tape_start(leap_emitter *e)
{
    leap_writer_line(&e->w, "char *tape_top = context->tape_top, *tape_end = context->tape_end;");
}

void leap_emit_tape_end(leap_emitter *e)
{
    leap_writer_line(&e->w, "context->tape_top = tape_top;");
}

void leap_emit_stop(leap_emitter *e, const char *condition)
{
    leap_writer_line(&e->w, "if (%s(%s)) return;",
                     e->is_lockstep ? "leap_any_lane" : "LEAP_UNLIKELY", condition);
}

static leap_node *mask_operation(leap_emitter *e, leap_op op, leap_node *x, leap_node *y)
{
    leap_node *mask = leap_new_mask(e, x->varies | (y ? y->varies : 0));
    mask->op = op;
    mask->n_args = y ? 2 : 1;
    mask->args = LEAP_NEW(e->ir->arena, leap_node *, 2);
    mask->args[0] = x;
    mask->args[1] = y;
    leap_emit_value(e, mask);
    return mask;
}

static leap_node *under_mask(leap_emitter *e, leap_node *condition)
{
    return e->mask ? mask_operation(e, LEAP_OP_AND, e->mask, condition) : condition;
}

/* Whether the condition holds in any lane of any copy. */
static const char *anywhere(const leap_emitter *e, const leap_node *condition)
{
    int lanes = leap_c_lanes(e, condition->varies);
    const char *all = NULL;
    LEAP_EACH_COPY (copy, e, condition->varies) {
        const char *one = leap_c_operand(e, condition, copy, lanes);
        all = all ? LEAP_TEXT(e, "leap_or_x%d(%s, %s)", lanes, all, one) : one;
    }
    return lanes == 1 ? all : LEAP_TEXT(e, "leap_any_x%d(%s)", lanes, all);
}

static bool is_masked(const leap_emitter *e, const leap_node *condition)
{
    return leap_c_lanes(e, condition->varies) * leap_c_copies(e, condition->varies) > 1;
}

static void emit_side(leap_emitter *e, leap_node *branch, leap_block *side)
{
    leap_node *condition = branch->args[0], *mask = e->mask, *masked_by = e->masked_by;
    if (!side->first)
        return;
    if (side == branch->otherwise)
        condition = mask_operation(e, LEAP_OP_NOT, condition, NULL);
    e->mask = under_mask(e, condition);
    e->masked_by = branch;
    leap_writer_open(&e->w, "if (%s)", anywhere(e, e->mask));
    leap_emit_block(e, side);
    leap_writer_close(&e->w, "");
    e->mask = mask;
    e->masked_by = masked_by;
}

static void emit_branch(leap_emitter *e, leap_node *branch)
{
    const leap_node *condition = branch->args[0];
    if (is_masked(e, condition)) {
        emit_side(e, branch, branch->body);
        emit_side(e, branch, branch->otherwise);
        return;
    }
    leap_writer_open(&e->w, "if (%s)", leap_c_operand(e, condition, 0, 1));
    leap_emit_block(e, branch->body);
    if (branch->otherwise->first) {
        leap_emit_else(e);
        leap_emit_block(e, branch->otherwise);
    }
    leap_writer_close(&e->w, "");
}

/* Leaves a loop whose later iterations would have nothing to do. */
static void emit_break(leap_emitter *e, const leap_node *loop)
{
    leap_node *condition = leap_ir_lasting_condition(loop);
    if (!condition || (is_masked(e, condition) && !e->dialect->breaks_under_mask))
        return;
    if (is_masked(e, condition))
        condition = under_mask(e, condition);
    leap_writer_line(&e->w, "if (!%s) break;", anywhere(e, condition));
}

static void emit_loop(leap_emitter *e, leap_node *loop)
{
    const char *i = leap_c_name(e, loop), *control = leap_c_operand(e, loop->args[0], 0, 1);
    if (loop->op == LEAP_OP_WHILE) {
        leap_writer_open(&e->w, "while (%s)", control);
    } else if (loop->is_reversed) {
        leap_writer_open(&e->w, "for (int64_t %s = %s - 1; %s >= 0; %s--)", i, control, i, i);
    } else if (leap_keeps_to_given_rows(e->ir, loop)) {
        leap_writer_open(&e->w, "%s", leap_c_given_rows(e, i, loop->args[0]));
    } else {
        const bool is_scalar = e->dialect->has_simd_sums && e->n_chains == 1 && !e->row_loop;
        const leap_node *sum = is_scalar ? leap_find_simd_sum(e->ir, loop) : NULL;
        if (sum)
            leap_writer_line(&e->w, "#pragma omp simd reduction(+ : %s)", leap_c_name(e, sum));
        leap_writer_open(&e->w, "for (int64_t %s = 0; %s < %s; %s++)", i, i, control, i);
    }
    leap_emit_block(e, loop->body);
    if (e->tests_barriers && leap_own_effects(e->ir, loop) &&
        leap_effects(e->ir, loop) & LEAP_EFFECT_REJECTS)
        leap_emit_stop(e, "context->has_failed");
    emit_break(e, loop);
    leap_writer_close(&e->w, "");
}

const char *leap_c_shown(const leap_emitter *e, const leap_node *node, int first, int copy,
                         int lanes)
{
    const char *list = "";
    for (int i = first; i < node->n_args; i++) {
        const char *value = leap_c_operand(e, node->args[i], copy, lanes);
        if (node->args[i]->type == LEAP_IR_INT)
            value = LEAP_TEXT(e, "leap_to_real_x%d(%s)", lanes, value);
        list = LEAP_TEXT(e, "%s, %s", list, value);
    }
    return list;
}

const char *leap_c_site(const leap_emitter *e, const leap_node *check)
{
    static const char *const kinds[] = {"LEAP_FAILURE_REJECT", "LEAP_FAILURE_FATAL",
                                        "LEAP_FAILURE_GUARD", "LEAP_FAILURE_DATA"};
    const char *format = LEAP_TEXT(e, "%s%s", check->name, check->place ? check->place : "");
    const char *serials = check->serials ? "" : "0";
    for (int d = 0; check->serials && d <= check->depth; d++)
        serials = LEAP_TEXT(e, "%s%s%d", serials, d ? ", " : "", check->serials[d]);
    return LEAP_TEXT(e, "{%s, %d, %d, %d, %d, %s, %d, {%s}, %s}", kinds[check->kind],
                     check->span.file, check->span.line, check->span.column,
                     leap_count_shown(check) - 1, leap_c_string(e, format), check->depth, serials,
                     leap_c_bool(check->is_early));
}

static void emit_check(leap_emitter *e, leap_node *check)
{
    leap_node *fails = under_mask(e, mask_operation(e, LEAP_OP_NOT, check->args[0], NULL));
    leap_writer_open(&e->w, "if (LEAP_UNLIKELY(%s))", anywhere(e, fails));
    e->dialect->report(e, check, fails);
    leap_writer_close(&e->w, "");
    if (e->stops_at_failure || check->kind != LEAP_FAILURE_REJECT)
        leap_emit_stop(e, anywhere(e, fails));
}

/* The first of a run of pushes makes room for them all. */
static void emit_push(leap_emitter *e, const leap_node *push)
{
    if (!push->previous || push->previous->op != LEAP_OP_PUSH) {
        int n_words = 0;
        for (const leap_node *next = push; next && next->op == LEAP_OP_PUSH; next = next->next)
            n_words += leap_c_lanes(e, next->varies) * leap_c_copies(e, next->varies);
        /* The threads of a block may have pushed unequal amounts before. */
        leap_emit_stop(e, LEAP_TEXT(e, "%s(LEAP_TAPE_LACKS(%d))",
                                    e->shares_arrays ? "__syncthreads_or" : "", n_words));
    }
    int lanes = leap_c_lanes(e, push->varies);
    LEAP_EACH_COPY (copy, e, push->varies)
        leap_writer_line(&e->w, "LEAP_TAPE_PUSH(%s, %s);",
                         leap_c_type(e, push->args[1]->type, lanes),
                         leap_c_operand(e, push->args[1], copy, lanes));
}

static void emit_pop(leap_emitter *e, const leap_node *pop)
{
    const char *type = leap_c_type(e, pop->type, leap_c_lanes(e, pop->varies));
    for (int place = leap_c_copies(e, pop->varies) - 1; place >= 0; place--)
        leap_c_define(e, pop, leap_c_copy_at(e, pop->varies, place),
                      LEAP_TEXT(e, "LEAP_TAPE_POP(%s)", type));
}

static void emit_service(leap_emitter *e, const leap_node *node)
{
    static const char *const roles[] = {"LEAP_ROLE_PARAMETER", "LEAP_ROLE_TRANSFORMED",
                                        "LEAP_ROLE_GENERATED", "LEAP_ROLE_POSITION",
                                        "LEAP_ROLE_GIVEN",     "LEAP_ROLE_UNCONSTRAINED",
                                        "LEAP_ROLE_MESSAGES"};
    const char *name = leap_c_string(e, node->name ? node->name : "");
    if (node->op == LEAP_OP_HAS_INITIAL)
        leap_c_define(e, node, 0, LEAP_TEXT(e, "context->runtime->has(context, %s)", name));
    else if (node->op == LEAP_OP_PRINT)
        leap_writer_line(&e->w, "context->runtime->print(context, %s, (const double[]){0%s} + 1);",
                         name, leap_c_shown(e, node, 0, 0, 1));
    else
        leap_writer_line(&e->w,
                         "if (!context->runtime->declare(context, %s, %s, %s, %d, %s)) return;",
                         name, roles[node->role], leap_c_bool(node->type == LEAP_IR_INT),
                         node->is_sharded ? node->axis : -1, leap_c_dims(e, node));
}

void leap_emit_node(leap_emitter *e, leap_node *node)
{
    if (node->span.line != e->line) {
        e->line = node->span.line;
        leap_writer_line(&e->w, "/* model line %d */", e->line);
    }
    /* A check that fails returns by itself, and one that passes does no harm. */
    const unsigned effects = leap_own_effects(e->ir, node);
    if (e->tests_barriers && effects & LEAP_EFFECTS_BARRIER && node->op != LEAP_OP_CHECK)
        leap_emit_stop(e, "context->has_failed");
    if (e->counts_progress && effects & LEAP_EFFECT_PRINTS)
        leap_emit_agreement(e, node);
    if (!e->dialect->intercept || !e->dialect->intercept(e, node))
        leap_emit_plain(e, node);
    if (e->counts_progress && node->is_divided)
        leap_writer_line(&e->w, "context->n_divided_loops++;");
    if (e->counts_progress && effects & LEAP_EFFECT_OUTPUTS)
        leap_writer_line(&e->w, "context->n_outputs++;");
}

void leap_emit_plain(leap_emitter *e, leap_node *node)
{
    if (leap_op_describe(node->op)->is_pure)
        leap_emit_value(e, node);
    else if (node->log_sign)
        leap_emit_factor(e, node);
    else if (leap_ir_is_access(node))
        leap_emit_access(e, node);
    else if (leap_ir_is_loop(node))
        emit_loop(e, node);
    else if (node->op == LEAP_OP_MEMORY)
        leap_emit_memory(e, node);
    else if (node->op == LEAP_OP_IF)
        emit_branch(e, node);
    else if (node->op == LEAP_OP_CHECK)
        emit_check(e, node);
    else if (node->op == LEAP_OP_PUSH)
        emit_push(e, node);
    else if (leap_ir_is_shard_service(node))
        leap_emit_shard_service(e, node);
    else if (node->op == LEAP_OP_POP)
        emit_pop(e, node);
    else if (node->op == LEAP_OP_CALL)
        leap_emit_call(e, node);
    else
        emit_service(e, node);
}

void leap_emit_block(leap_emitter *e, leap_block *block)
{
    bool takes_scratch = false;
    for (const leap_node *node = block->first; node; node = node->next)
        takes_scratch |= leap_uses_scratch(e, node);
    if (takes_scratch)
        leap_writer_line(&e->w, "const int64_t mark%d = context->scratch_used;",
                         leap_c_number(e, block->owner));
    for (leap_node *node = block->first; node; node = node->next)
        leap_emit_node(e, node);
    if (takes_scratch)
        leap_writer_line(&e->w, "context->scratch_used = mark%d;", leap_c_number(e, block->owner));
}
