/* Lowers callees: the functions that are not inlined, because they are recursive or a solver calls
 * them. A Stan function sees nothing but its arguments, so each is an IR of its own, which reads
 * one argument buffer and writes another. */
#include <string.h>

#include "compiler/lower/routine.h"

static leap_node *external(leap_lowering *l, const char *name, leap_storage storage,
                           leap_node *length)
{
    leap_node *buffer = leap_ir_buffer(&l->b, name, length);
    buffer->storage = storage;
    return buffer;
}

static leap_callee *new_callee(leap_ir *ir, const leap_function *function)
{
    if (!ir->callees)
        ir->callees = LEAP_NEW(ir->arena, leap_callee *, 1);
    leap_callee *callee = LEAP_NEW(ir->arena, leap_callee, 1);
    callee->next = *ir->callees;
    callee->number = callee->next ? callee->next->number + 1 : 0;
    callee->function = function;
    callee->ir = (leap_ir){.arena = ir->arena,
                           .ast = ir->ast,
                           .plan = ir->plan,
                           .batch_width = 1,
                           .callees = ir->callees,
                           .is_callee = true};
    return *ir->callees = callee;
}

/* A callee is differentiated only if the density calls it. It then sees its one input under two
 * names: as "arguments", which has a derivative, and as "given", which is data. */
void leap_callee_open(leap_callee_lowering *c, leap_lowering *caller, const leap_function *function)
{
    *c = (leap_callee_lowering){.callee = new_callee(caller->ir, function)};
    leap_lowering *l = &c->l;
    leap_ir *ir = &c->callee->ir;
    *l = (leap_lowering){.ir = ir,
                         .b = {.ir = ir, .block = &ir->setup, .span = function->span},
                         .library = caller->library,
                         .keeps_constants = caller->keeps_constants};
    ir->density = leap_ir_add(&l->b, LEAP_OP_ENTRY, LEAP_IR_VOID, 0, NULL);
    ir->density->name = "forward";
    l->b = leap_builder_inside(ir, ir->density->body);
    leap_node *one = leap_ir_int(ir, 1), *header = external(l, "header", LEAP_STORAGE_GIVEN, one);
    leap_node *length = leap_ir_get_int(&l->b, header, leap_ir_int(ir, 0));
    leap_node *given = external(l, "given", LEAP_STORAGE_GIVEN, length);
    c->arguments = (leap_unpacker){
        caller->target ? external(l, "arguments", LEAP_STORAGE_INPUT, length) : given, given, one};
    l->n_random = leap_ir_slot(&l->b, "n_random", leap_ir_int(ir, 0));
    l->running_total = leap_ir_slot(&l->b, "running_total", leap_ir_real(ir, 0));
    ir->target = leap_ir_slot(&l->b, "target", leap_ir_real(ir, 0));
    ir->target->storage = LEAP_STORAGE_TARGET;
    l->target = caller->target ? ir->target : NULL;
}

void leap_callee_declare_results(leap_callee_lowering *c, leap_node *length)
{
    c->results = external(&c->l, "results", LEAP_STORAGE_OUTPUT, length);
}

void leap_callee_close(leap_callee_lowering *c, int target_word)
{
    leap_lowering *l = &c->l;
    leap_ir *ir = l->ir;
    LEAP_EACH_NODE (node, ir)
        if (leap_ir_read_memory(node) == l->running_total)
            leap_ir_refuse(ir, node->span, "target() cannot be used within a recursive function");
    /* From here on the terms are an ordinary sum. */
    ir->target->storage = LEAP_STORAGE_LOCAL;
    if (target_word >= 0)
        leap_ir_put(&l->b, c->results, leap_ir_int(ir, target_word),
                    leap_ir_load(&l->b, l->target ? l->target : l->running_total, NULL));
    ir->target = NULL;
    ir->input = l->target ? c->arguments.buffer : NULL;
    ir->output = c->results;
}

/* is_visited, by number, stops the search from going round a recursion. */
static bool can_print(const leap_callee *callee, bool *is_visited)
{
    if (is_visited[callee->number])
        return false;
    is_visited[callee->number] = true;
    LEAP_EACH_NODE (node, &callee->ir)
        if (node->op == LEAP_OP_PRINT || (node->callee && can_print(node->callee, is_visited)))
            return true;
    return false;
}

void leap_mark_printing_calls(leap_ir *ir)
{
    const leap_callee *newest = leap_ir_callees(ir);
    LEAP_EACH_NODE (call, ir) {
        if (!call->callee ||
            !can_print(call->callee, LEAP_NEW(ir->arena, bool, (size_t)newest->number + 1)))
            continue;
        leap_builder b = leap_builder_before(ir, call);
        leap_ir_add(&b, LEAP_OP_PRINT, LEAP_IR_VOID, 0, NULL)->name = "";
        call->args[1]->is_per_chain = true;
    }
}

leap_node *leap_callee_call(leap_lowering *l, leap_routine_kind routine, const char *name,
                            const leap_callee *callee, leap_node *arguments, leap_node *n_results)
{
    leap_node *results = leap_ir_buffer(&l->b, "results", n_results);
    leap_ir_call(&l->b, routine, name, results, arguments)->callee = callee;
    return results;
}

/* The arguments of a recursive function are the index of its next random number, if it draws any,
 * and then its own. These are the words of its results. A container or tuple is sent through them
 * as a channel. */
enum { RESULT, N_DRAWN, TARGET, N_RESULTS };
/* The index of a random number has more bits than a real holds, so it travels as two digits. */
static const int64_t digit = INT64_C(1) << 32;

static void pack_random_index(leap_lowering *l, const leap_value **digits)
{
    leap_node *random_index = leap_ir_load(&l->b, l->n_random, NULL),
              *base = leap_ir_int(l->ir, digit);
    digits[0] = leap_value_of(l, leap_ir_binary(&l->b, LEAP_OP_DIVIDE, random_index, base));
    digits[1] = leap_value_of(l, leap_ir_binary(&l->b, LEAP_OP_MODULO, random_index, base));
}

static leap_node *unpack_random_index(leap_lowering *l, leap_unpacker *from)
{
    const leap_value *like = leap_value_like(l, leap_plain_type(LEAP_TYPE_INT));
    leap_node *high =
        leap_ir_binary(&l->b, LEAP_OP_MULTIPLY, leap_buffer_unpack(l, from, like)->scalar,
                       leap_ir_int(l->ir, digit));
    return leap_ir_binary(&l->b, LEAP_OP_ADD, high, leap_buffer_unpack(l, from, like)->scalar);
}

static bool is_scalar(leap_type type)
{
    return leap_type_is(type, LEAP_TYPE_INT) || leap_type_is(type, LEAP_TYPE_REAL);
}

static bool is_random(const leap_function *function)
{
    return leap_name_ends(function->name, "_rng");
}

static bool adds_terms(const leap_function *function)
{
    return leap_name_ends(function->name, "_lp") || leap_name_ends(function->name, "_jacobian");
}

static const leap_callee *lower_recursive(leap_lowering *caller, const leap_function *function,
                                          const leap_value *const *given, const char *variant)
{
    leap_callee_lowering c;
    leap_lowering *l = &c.l;
    leap_callee_open(&c, caller, function);
    c.callee->variant = variant;
    leap_callee_declare_results(&c, leap_ir_int(l->ir, N_RESULTS));
    leap_node *random_index =
        is_random(function) ? unpack_random_index(l, &c.arguments) : leap_ir_int(l->ir, 0);
    leap_ir_write(&l->b, LEAP_OP_STORE, l->n_random, NULL, random_index);
    const leap_value **args =
        LEAP_NEW(l->ir->arena, const leap_value *, (size_t)function->n_arguments);
    for (int i = 0; i < function->n_arguments; i++) {
        const leap_value *like = leap_value_like(l, function->arguments[i].type);
        args[i] =
            leap_buffer_unpack(l, &c.arguments, leap_value_as_data(l, like, given[i]->is_data));
    }
    const leap_value *result = leap_inline(l, function, args);
    if (is_scalar(function->result))
        leap_ir_put(&l->b, c.results, leap_ir_int(l->ir, RESULT), leap_value_scalar(l, result));
    else if (function->result.kind != LEAP_TYPE_VOID)
        leap_channel_send(l, c.results, result);
    leap_ir_put(&l->b, c.results, leap_ir_int(l->ir, N_DRAWN),
                leap_ir_binary(&l->b, LEAP_OP_SUBTRACT, leap_ir_load(&l->b, l->n_random, NULL),
                               random_index));
    leap_callee_close(&c, adds_terms(function) ? TARGET : -1);
    return c.callee;
}

/* Finds or lowers the callee for a call. As in Stan, a function is compiled once for each choice of
 * the arguments that are data. */
static const leap_callee *find_recursive(leap_lowering *l, const leap_function *function,
                                         const leap_value *const *args)
{
    const char *variant = LEAP_FORMAT(l, "%d%d", l->target != NULL, l->keeps_constants);
    for (int i = 0; i < function->n_arguments; i++)
        variant =
            LEAP_FORMAT(l, "%s%d", variant,
                        args[i]->is_data || leap_type_is_discrete(function->arguments[i].type));
    for (const leap_callee *callee = leap_ir_callees(l->ir); callee; callee = callee->next)
        if (callee->function == function && callee->variant &&
            strcmp(callee->variant, variant) == 0)
            return callee;
    return lower_recursive(l, function, args, variant);
}

const leap_value *leap_call_recursive(leap_lowering *l, const leap_function *function,
                                      const leap_value *const *args)
{
    if (l->library_call)
        LEAP_REFUSE(l, "the library's %s reaches itself", function->name);
    const leap_callee *callee = find_recursive(l, function, args);
    leap_builder *b = &l->b;
    int n_packed = is_random(function) ? 2 : 0;
    const leap_value **packed =
        LEAP_NEW(l->ir->arena, const leap_value *, (size_t)(n_packed + function->n_arguments));
    if (is_random(function))
        pack_random_index(l, packed);
    for (int i = 0; i < function->n_arguments; i++)
        packed[n_packed++] = args[i];
    leap_node *arguments = leap_buffer_pack(l, n_packed, packed);
    leap_node *results = leap_callee_call(l, LEAP_ROUTINE_function, function->name, callee,
                                          arguments, leap_ir_int(l->ir, N_RESULTS));
    if (is_random(function))
        leap_ir_write(b, LEAP_OP_ADD_TO, l->n_random, NULL,
                      leap_ir_get_int(b, results, leap_ir_int(l->ir, N_DRAWN)));
    if (adds_terms(function))
        leap_ir_write(b, LEAP_OP_ADD_TO, l->target ? l->target : l->running_total, NULL,
                      leap_ir_load(b, results, (leap_node *[]){leap_ir_int(l->ir, TARGET)}));
    if (function->result.kind == LEAP_TYPE_VOID)
        return leap_value_new(l, function->result, NULL, 0, NULL);
    if (!is_scalar(function->result))
        return leap_channel_receive(l, results, function->result);
    return leap_value_force(
        l, leap_buffer_view(l, results, leap_ir_int(l->ir, RESULT), function->result, NULL));
}
