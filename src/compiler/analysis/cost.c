/* Estimates of what code costs. */
#include "compiler/analysis/cost.h"

#include <math.h>

/* The iterations of a loop whose count is not a constant. */
enum { UNKNOWN_COUNT = 16 };

/* Work on data alone is left out, since it is shared by a batch or done beforehand. */
static int instructions_of(const leap_node *node)
{
    if (!(node->varies & LEAP_BY_CHAIN) || !leap_op_describe(node->op)->is_pure ||
        node->op == LEAP_OP_TANGENT || node->op == LEAP_OP_DETACH)
        return 0;
    return node->op == LEAP_OP_MATH ? leap_math_describe(node->function)->cost : 1;
}

double leap_count_runs(const leap_node *node, const leap_node *region)
{
    double count = 1;
    for (; node != region && node->parent->owner != region; node = node->parent->owner) {
        const leap_node *owner = node->parent->owner, *length = owner->args[0];
        if (leap_ir_is_loop(owner))
            count *= length->op == LEAP_OP_CONSTANT ? (double)length->integer : UNKNOWN_COUNT;
    }
    return count;
}

double leap_count_instructions(leap_node *region)
{
    double count = 0;
    LEAP_EACH_WITHIN (node, region)
        count += leap_count_runs(node, region) * instructions_of(node);
    return count;
}

int leap_measure_code(leap_node *region)
{
    int size = 0;
    LEAP_EACH_WITHIN (node, region)
        size += instructions_of(node);
    return size;
}

double leap_count_solver_work(const leap_ir *ir, const double *values)
{
    /* An order of magnitude: some hundreds of calls of the callee, each with its reverse. */
    enum { NUMBERS_FOR_SOLUTION = 20000 };
    double work = 0;
    LEAP_EACH_WITHIN (node, ir->density) {
        const leap_node *loop = node->callee ? leap_divided_around(node) : NULL;
        if (!loop || node->routine == LEAP_ROUTINE_function)
            continue;
        const double count = values[loop->args[0]->id];
        work += (isnan(count) ? UNKNOWN_COUNT : count) * leap_count_runs(node, loop) *
                NUMBERS_FOR_SOLUTION;
    }
    return work;
}

bool leap_is_bound_by_functions(leap_node *loop)
{
    enum { MANY = 4 };
    int count = 0;
    LEAP_EACH_WITHIN (node, loop) {
        const leap_node *owner = node->parent->owner;
        if (node->op == LEAP_OP_MATH && !leap_ir_is_cheap(node))
            count += owner != loop && leap_ir_is_loop(owner) ? MANY : 1;
    }
    return count >= MANY;
}
