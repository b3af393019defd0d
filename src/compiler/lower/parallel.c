/* Lowers reduce_sum and map_rect. The compiler divides row loops among shards and threads itself,
 * so both become plain sequential code. */
#include "compiler/lower/lower_impl.h"
#include "compiler/tree/walk.h"

/* Whether a loop that starts here could become a row loop: it is in the density, and in no other
 * loop. A branch around it would prevent that. */
static bool may_start_rows(const leap_lowering *l)
{
    for (const leap_node *owner = l->b.block->owner; owner; owner = owner->parent->owner)
        if (leap_ir_is_loop(owner))
            return false;
    return l->target != NULL;
}

/* Calls the partial sum once, on the whole range. */
static const leap_value *reduce_sum(leap_lowering *l, const leap_call *given)
{
    leap_builder *b = &l->b;
    leap_node *grain = leap_value_scalar(l, given->args[2]), *count = given->args[1]->dims[0];
    leap_node *zero = leap_ir_int(l->ir, 0);
    leap_add_check(
        l, leap_ir_binary(b, LEAP_OP_LESS, zero, grain), LEAP_FAILURE_REJECT,
        (leap_format){"reduce_sum: the grain size is %v, but must be positive", 1, &grain});
    const leap_value **args = LEAP_NEW(l->ir->arena, const leap_value *, (size_t)given->n_args);
    args[0] = given->args[1];
    args[1] = leap_value_of(l, leap_ir_int(l->ir, 1));
    args[2] = leap_value_of(l, count);
    for (int i = 3; i < given->n_args; i++)
        args[i] = given->args[i];
    /* Stan does not call the function on an empty array. Where the size is not known by now and the
     * call may hold row loops, it is called all the same: a partial sum of nothing is 0. */
    if (count != zero && may_start_rows(l))
        return leap_lower_callback(l, given->args[0], given->n_args, args);
    leap_node *total = leap_ir_slot(b, "total", leap_ir_real(l->ir, 0));
    leap_node *branch = leap_ir_open(b, LEAP_OP_IF, leap_ir_binary(b, LEAP_OP_LESS, zero, count));
    leap_node *sum =
        leap_value_real(l, leap_lower_callback(l, given->args[0], given->n_args, args));
    leap_ir_write(b, LEAP_OP_ADD_TO, total, NULL, sum);
    leap_ir_close(b, branch);
    return leap_value_of(l, leap_ir_load(b, total, NULL));
}

/* The arguments of map_rect. */
enum { FUNCTION, SHARED, OWN, REALS, INTS };

static leap_call lower_jobs(leap_lowering *l, const leap_expr *expr)
{
    leap_call jobs = leap_lower_arguments(l, expr, 0);
    jobs.args[SHARED] = leap_value_reusable(l, jobs.args[SHARED]);
    for (int i = REALS; i <= INTS; i++)
        leap_require_equal(l, jobs.args[OWN]->dims[0], jobs.args[i]->dims[0],
                           "map_rect: there are parameters for %v jobs, but data for %v");
    return jobs;
}

/* Opens the loop over the jobs, and gives the result of one. */
static const leap_value *open_job(leap_lowering *l, const leap_call *jobs, leap_node **loop)
{
    *loop = leap_ir_open(&l->b, LEAP_OP_FOR, jobs->args[OWN]->dims[0]);
    const leap_value *args[INTS] = {jobs->args[SHARED]};
    for (int i = OWN; i <= INTS; i++)
        args[i - 1] = leap_value_at(l, jobs->args[i], 1, loop);
    return leap_lower_callback(l, jobs->args[FUNCTION], INTS, args);
}

/* Runs the jobs twice: once to find the total length of their results, and once to copy them. */
static const leap_value *map_rect(leap_lowering *l, const leap_expr *expr)
{
    leap_builder *b = &l->b;
    leap_call jobs = lower_jobs(l, expr);
    leap_node *loop = NULL, *length = leap_ir_slot(b, "length", leap_ir_int(l->ir, 0));
    leap_node *size = open_job(l, &jobs, &loop)->dims[0];
    leap_ir_write(b, LEAP_OP_ADD_TO, length, NULL, size);
    leap_ir_close(b, loop);
    leap_remove_terms(l, loop);

    const leap_value *results = leap_value_allocate(
        l, expr->type, (leap_node *[]){leap_ir_load(b, length, NULL)}, "results", false);
    leap_node *filled = leap_ir_slot(b, "filled", leap_ir_int(l->ir, 0));
    const leap_value *result = open_job(l, &jobs, &loop);
    leap_node *start = leap_ir_load(b, filled, NULL);
    leap_value_assign(l, leap_value_slice(l, results, 0, start, result->dims[0]), result,
                      "the result");
    leap_ir_write(b, LEAP_OP_ADD_TO, filled, NULL, result->dims[0]);
    leap_ir_close(b, loop);
    leap_remove_prints(l, loop);
    return results;
}

const leap_value *leap_lower_sum(leap_lowering *l, const leap_expr *expr)
{
    if (!leap_tree_calls(expr, "map_rect"))
        return leap_value_of(l, leap_value_sum(l, leap_lower_expr(l, expr)));
    /* In a sum of map_rect no job needs the position of its results, so the loop over the jobs can
     * become a row loop. */
    leap_set_span(l, expr->span);
    leap_call jobs = lower_jobs(l, expr);
    leap_node *loop = NULL, *total = leap_ir_slot(&l->b, "total", leap_ir_real(l->ir, 0));
    leap_node *sum = leap_value_sum(l, open_job(l, &jobs, &loop));
    leap_ir_write(&l->b, LEAP_OP_ADD_TO, total, NULL, sum);
    leap_ir_close(&l->b, loop);
    return leap_value_of(l, leap_ir_load(&l->b, total, NULL));
}

const leap_value *leap_lower_parallel(leap_lowering *l, const leap_expr *expr)
{
    if (leap_tree_calls(expr, "map_rect"))
        return map_rect(l, expr);
    if (leap_tree_calls(expr, "sum") && leap_tree_calls(expr->args[0], "map_rect"))
        return leap_lower_sum(l, expr->args[0]);
    if (!leap_tree_calls(expr, "reduce_sum reduce_sum_static"))
        return NULL;
    leap_call given = leap_lower_arguments(l, expr, 0);
    return reduce_sum(l, &given);
}
