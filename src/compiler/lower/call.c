/* Lowers calls. For a built-in, it resolves the overload among the library's definitions, and
 * broadcasts that over arguments with more dimensions than it declares. */
#include <string.h>

#include "base/digest.h"
#include "compiler/lower/lower_impl.h"
#include "embed/embedded.h"
#include "lang/lang.h"

/* Overload resolution takes the cheapest definition. It prefers promotion to an argument of type
 * `any`, and that to broadcasting. */
enum { ANY_COST = 100, BROADCAST_COST = 10000 };

/* A hash table by name. Each bucket has its definitions in the library's order. */
enum { N_BUCKETS = 1024 };

typedef struct leap_library_bucket {
    int count;
    const leap_function **functions;
} bucket;

static size_t hash(const char *name)
{
    return leap_digest_add_text(0, name) % N_BUCKETS;
}

static const bucket *parse_library(leap_arena *arena)
{
    bucket *library = LEAP_NEW(arena, bucket, N_BUCKETS);
    for (const leap_embedded_file *file = leap_library_files; file->name; file++) {
        leap_ast *ast = NULL;
        leap_error err;
        if (leap_lang_parse_library(arena, file->name, file->text, &ast, &err) != LEAP_OK)
            leap_arena_abandon(arena, LEAP_FAILED, "%s", err.message);
        for (int i = 0; i < ast->n_functions; i++) {
            bucket *home = &library[hash(ast->functions[i]->name)];
            LEAP_APPEND(arena, home->functions, home->count, ast->functions[i]);
        }
    }
    return library;
}

void leap_library_load(leap_lowering *l)
{
    const leap_ir *ir = l->ir;
    l->library = ir->plan->library ? ir->plan->library : parse_library(ir->arena);
    if (ir->trial)
        ir->trial->library = l->library;
}

bool leap_library_has(const leap_lowering *l, const char *name)
{
    const bucket *home = &l->library[hash(name)];
    for (int i = 0; i < home->count; i++)
        if (strcmp(home->functions[i]->name, name) == 0)
            return true;
    return false;
}

/* How many leading dimensions the argument has beyond those declared. */
static int excess_rank(const leap_function *function, const leap_value *const *args, int i)
{
    leap_type declared = function->arguments[i].type;
    return declared.kind == LEAP_TYPE_ANY ? 0 : args[i]->rank - leap_type_rank(declared);
}

/* Negative if the argument does not fit. */
static int argument_cost(leap_type given, leap_type declared, int excess)
{
    if (declared.kind == LEAP_TYPE_ANY)
        return ANY_COST;
    if (excess <= 0)
        return leap_type_promotion_cost(given, declared);
    if (leap_type_rank(declared) == 0)
        given = leap_plain_type(given.kind == LEAP_TYPE_INT ? LEAP_TYPE_INT : LEAP_TYPE_REAL);
    else if (excess <= given.array_rank)
        given.array_rank -= excess;
    else if (given.kind == LEAP_TYPE_MATRIX && excess == given.array_rank + 1)
        given = leap_plain_type(LEAP_TYPE_ROW_VECTOR);
    int cost = leap_type_promotion_cost(given, declared);
    return cost < 0 ? cost : cost + excess * BROADCAST_COST;
}

/* Negative if the definition does not fit. */
static int call_cost(const leap_function *function, const leap_call *call)
{
    int total = 0, common_excess = 0;
    for (int i = 0; i < call->n_args; i++) {
        int excess = excess_rank(function, call->args, i);
        int cost = argument_cost(call->args[i]->type, function->arguments[i].type, excess);
        if (cost < 0 || (excess > 0 && common_excess > 0 && excess != common_excess))
            return -1;
        common_excess = excess > 0 ? excess : common_excess;
        total += cost;
    }
    return total;
}

static const leap_function *resolve(leap_lowering *l, const leap_call *call)
{
    const char *name = call->name;
    if (leap_name_is_unnormalised(name))
        name = LEAP_FORMAT(l, "%.*s%s", (int)strlen(name) - 4, name, name + strlen(name) - 3);
    const leap_function *best = NULL;
    int least = 0;
    const bucket *home = &l->library[hash(name)];
    for (int i = 0; i < home->count; i++) {
        const leap_function *function = home->functions[i];
        if (function->n_arguments != call->n_args || strcmp(function->name, name) != 0)
            continue;
        int cost = call_cost(function, call);
        if (cost >= 0 && (!best || cost < least)) {
            best = function;
            least = cost;
        }
    }
    if (best)
        return best;
    if (!leap_library_has(l, name))
        LEAP_REFUSE(l, "the function %s is not supported", call->name);
    const char *types = "";
    for (int i = 0; i < call->n_args; i++)
        types = LEAP_FORMAT(l, "%s%s%s", types, i ? ", " : "",
                            leap_type_name(l->ir->arena, call->args[i]->type));
    LEAP_REFUSE(l, "the function %s is not supported with the arguments (%s)", call->name, types);
}

/* Inlines the function on one element of each argument that is broadcast. */
static const leap_value *call_at(leap_lowering *l, const leap_function *function,
                                 const leap_value *const *args, leap_node *const *index)
{
    const leap_value **parts =
        LEAP_NEW(l->ir->arena, const leap_value *, (size_t)function->n_arguments);
    for (int i = 0; i < function->n_arguments; i++)
        parts[i] =
            leap_value_force(l, leap_value_at(l, args[i], excess_rank(function, args, i), index));
    return leap_inline(l, function, parts);
}

static leap_node *call_element(leap_lowering *l, const leap_value *value, leap_node *const *index)
{
    /* Elements are lowered lazily, perhaps while the same function is being inlined. That must not
     * look like recursion. */
    leap_inlining *inlining = l->inlining;
    l->inlining = NULL;
    leap_node *element = leap_value_scalar(l, call_at(l, value->details, value->sources, index));
    l->inlining = inlining;
    return element;
}

/* Broadcasts a function that returns a scalar, over `rank` leading axes of the sizes of `shape`. */
static const leap_value *map(leap_lowering *l, const leap_function *function, const leap_call *call,
                             const leap_value *shape, int rank)
{
    leap_type type = {.kind = function->result.kind, .array_rank = rank};
    bool is_random = leap_name_ends(function->name, "_rng");
    /* If a vector or matrix is among the arguments, the result has its type. */
    for (int i = call->n_args - 1; i >= 0 && !is_random; i--) {
        const leap_value *arg = call->args[i];
        if (rank == excess_rank(function, call->args, i) && rank == arg->rank &&
            rank > arg->type.array_rank)
            type = arg->type;
    }
    leap_value *value = leap_value_new(l, type, shape->dims, call->n_args, call->args);
    value->element = call_element;
    value->details = function;
    value->is_elementwise = true;
    for (int i = 0; i < call->n_args; i++)
        value->is_elementwise &= call->args[i]->rank == excess_rank(function, call->args, i);
    /* A call with effects must run exactly once for each element, so its results are stored now. */
    bool has_effects = is_random || leap_name_ends(function->name, "_jacobian");
    return has_effects ? leap_value_reusable(l, value) : value;
}

/* Broadcasts a function that returns a container. All the results must have the sizes of the first.
 */
static const leap_value *collect(leap_lowering *l, const leap_function *function,
                                 const leap_call *call, const leap_value *shape, int rank)
{
    leap_type type = function->result;
    type.array_rank += rank;
    leap_require_supported(l, type);
    leap_node *zero = leap_ir_int(l->ir, 0), *first[LEAP_IR_MAX_RANK], *dims[LEAP_IR_MAX_RANK];
    for (int d = 0; d < rank; d++)
        first[d] = zero;
    leap_outcome outcome;
    leap_outcome_open(l, &outcome, function->result);
    leap_node *count = leap_multiply_all(l, rank, shape->dims);
    leap_node *branch =
        leap_ir_open(&l->b, LEAP_OP_IF, leap_ir_binary(&l->b, LEAP_OP_LESS, zero, count));
    leap_outcome_deliver(l, &outcome, call_at(l, function, call->args, first));
    leap_ir_close(&l->b, branch);
    leap_outcome_close(l, &outcome);
    for (int d = 0; d < leap_type_rank(type); d++)
        dims[d] = d < rank ? shape->dims[d] : outcome.destination->dims[d - rank];

    const leap_value *result = leap_value_allocate(l, type, dims, "result", true);
    leap_nest nest = leap_nest_open(l, rank, dims);
    leap_value_assign(l, leap_value_at(l, result, rank, nest.index),
                      call_at(l, function, call->args, nest.index), "the result");
    leap_nest_close(l, &nest);
    return result;
}

/* Broadcasts a function whose results are summed, or multiplied for a _cdf, or that returns
 * nothing. */
static const leap_value *reduce(leap_lowering *l, const leap_function *function,
                                const leap_call *call, const leap_value *shape, int rank)
{
    bool multiplies = leap_name_ends(function->name, "_cdf");
    leap_node *total = leap_ir_slot(&l->b, "total", leap_ir_real(l->ir, multiplies));
    leap_format outer_label = l->loop_label;
    leap_nest nest = leap_nest_open(l, rank, shape->dims);
    leap_node *number = leap_ir_offset(&l->b, nest.index[0], 1);
    l->loop_label = (leap_format){" (element %v)", 1, &number};
    const leap_value *term = call_at(l, function, call->args, nest.index);
    if (multiplies)
        leap_ir_write(&l->b, LEAP_OP_STORE, total, NULL,
                      leap_ir_binary(&l->b, LEAP_OP_MULTIPLY, leap_ir_load(&l->b, total, NULL),
                                     leap_value_real(l, term)));
    else if (term->type.kind != LEAP_TYPE_VOID)
        leap_ir_write(&l->b, LEAP_OP_ADD_TO, total, NULL, leap_value_real(l, term));
    l->loop_label = outer_label;
    leap_nest_close(l, &nest);
    return leap_value_of(l, leap_ir_load(&l->b, total, NULL));
}

static bool is_reduced(const leap_function *function)
{
    static const char *const suffixes[] = {"_lpdf", "_lpmf", "_lcdf", "_lccdf", "_cdf"};
    for (size_t i = 0; i < LEAP_COUNT(suffixes); i++)
        if (leap_name_ends(function->name, suffixes[i]))
            return true;
    return function->result.kind == LEAP_TYPE_VOID;
}

static const leap_value *broadcast(leap_lowering *l, const leap_function *function,
                                   const leap_call *call)
{
    const leap_value *shape = NULL;
    int rank = 0;
    for (int i = 0; i < call->n_args; i++) {
        if (excess_rank(function, call->args, i) == 0)
            continue;
        if (!shape) {
            shape = call->args[i];
            rank = excess_rank(function, call->args, i);
        }
        for (int d = 0; d < rank; d++)
            leap_require_equal(l, shape->dims[d], call->args[i]->dims[d],
                               "the arguments' sizes %v and %v must be equal");
    }
    if (!shape)
        return leap_inline(l, function, call->args);
    for (int i = 0; i < call->n_args; i++)
        if (excess_rank(function, call->args, i) == 0)
            call->args[i] = leap_value_reusable(l, call->args[i]);
    if (is_reduced(function))
        return reduce(l, function, call, shape, rank);
    if (function->result.kind == LEAP_TYPE_ANY)
        LEAP_REFUSE(l, "the function %s is not supported on arrays", call->name);
    return (leap_type_rank(function->result) > 0 ? collect : map)(l, function, call, shape, rank);
}

const leap_value *leap_lower_call(leap_lowering *l, const leap_function *function,
                                  const leap_call *call)
{
    if (function)
        return leap_inline(l, function, call->args);
    const leap_value *result = leap_lower_shape_function(l, call);
    if (!result)
        result = leap_lower_intrinsic(l, call);
    if (result)
        return result;
    const char *outer = l->library_call;
    function = resolve(l, call);
    if (!outer)
        l->library_call = call->name;
    result = broadcast(l, function, call);
    l->library_call = outer;
    return result;
}

const leap_value *leap_lower_named_call(leap_lowering *l, const leap_function *function,
                                        const leap_call *call)
{
    bool is_unnormalised = leap_name_is_unnormalised(call->name);
    if (!l->library_call && (is_unnormalised || leap_name_is_density(call->name)))
        return leap_lower_density(l, function, call, is_unnormalised);
    return leap_lower_call(l, function, call);
}

const leap_value *leap_lower_callback(leap_lowering *l, const leap_value *function, int n_args,
                                      const leap_value **args)
{
    const leap_expr *callee = function->callee;
    const char *library_call = l->library_call;
    l->library_call = NULL;
    const leap_value *result =
        leap_lower_named_call(l, callee->function, &(leap_call){callee->name, n_args, args});
    l->library_call = library_call;
    return result;
}
