/* Loop alignment. A loop that fills most of an array's rows, as from 2 to N, comes to run over all
 * of them under a branch. Its index is then the row, so it can be fused and sharded with the other
 * loops over that array. */
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/row_axes.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/opt/opt.h"

/* x + c as x and c. */
static leap_node *split_offset(leap_node *sum, int64_t *offset)
{
    bool has_offset = sum->op == LEAP_OP_ADD && sum->args[1]->op == LEAP_OP_CONSTANT;
    *offset = has_offset ? sum->args[1]->integer : 0;
    return has_offset ? sum->args[0] : sum;
}

/* A loop fills all but a few rows of an array, at an offset from its index. */
typedef struct {
    leap_node *array; /* or NULL if it does not */
    int axis;
    int64_t lag;
} filling;

static filling find_filling(leap_node *loop)
{
    int64_t shortfall = 0, lag = 0;
    leap_node *whole = split_offset(leap_bare_count(loop->args[0]), &shortfall);
    if (shortfall >= 0)
        return (filling){0};
    LEAP_EACH_WITHIN (node, loop) {
        if (node->op != LEAP_OP_STORE || leap_ir_within(node->args[0], loop))
            continue;
        for (int d = 0; d < node->args[0]->n_args; d++)
            if (split_offset(node->args[1 + d], &lag) == loop && lag >= 0 && lag <= -shortfall &&
                leap_same_count(node->args[0]->args[d], whole))
                return (filling){node->args[0], d, lag};
    }
    return (filling){0};
}

static void align(leap_ir *ir, leap_node *loop, filling f)
{
    leap_builder b = leap_builder_at_start(ir, loop->body);
    leap_node *index = leap_ir_add(&b, LEAP_OP_ADD, LEAP_IR_INT, 2,
                                   (leap_node *[]){loop, leap_ir_int(ir, -f.lag)});
    /* Comparisons are folded by the loop's range, so that changes first. */
    const leap_ir_range own = {leap_ir_int(ir, 0), loop->args[0]};
    loop->args[0] = f.array->args[f.axis];
    leap_node *branch = leap_ir_open(&b, LEAP_OP_IF, leap_lies_in(&b, index, own));
    while (branch->next)
        leap_ir_move(&b, branch->next);
    /* The indices that give a check its place in the program's order stay as the row, since that
     * is what the engine uses for a call. */
    LEAP_EACH_WITHIN (node, branch)
        for (int i = 0; i < (node->op == LEAP_OP_CHECK ? leap_count_shown(node) : node->n_args);
             i++)
            if (node->args[i] == loop)
                node->args[i] = index;
}

static bool reads_what_it_writes(const leap_ir *ir, leap_node *loop)
{
    for (const leap_dep *dep = leap_find_loop_deps(ir, loop)->shared; dep; dep = dep->next_shared)
        if (dep->n_reads > 0)
            return true;
    return false;
}

/* A scan aligns the loop in its own way. */
static bool may_become_draw_scan(const leap_ir *ir, leap_node *loop)
{
    if (!leap_plan_divides_draws(ir->plan) || loop->parent != ir->write->body)
        return false;
    for (const leap_dep *dep = leap_find_loop_deps(ir, loop)->shared; dep; dep = dep->next_shared)
        if (dep->kind >= LEAP_DEP_SCAN)
            return true;
    return false;
}

/* A statement that fills one of the other rows becomes a loop over all too, so that they fuse. */
static void loop_single_stores(leap_ir *ir, filling f)
{
    for (leap_node *top = f.array->next; top; top = top->next) {
        if (!leap_ir_is_access(top) || leap_ir_written_memory(top) != f.array)
            continue;
        leap_builder b = leap_builder_before(ir, top);
        leap_node *loop = leap_ir_open(&b, LEAP_OP_FOR, f.array->args[f.axis]);
        leap_ir_open(&b, LEAP_OP_IF,
                     leap_ir_binary(&b, LEAP_OP_EQUAL, loop, top->args[1 + f.axis]));
        leap_ir_move(&b, top);
        top->args[1 + f.axis] = loop;
        top = loop;
    }
}

bool leap_align_loops(leap_ir *ir)
{
    bool may_fuse = false;
    leap_find_uniformity(ir);
    LEAP_EACH_NODE (loop, ir) {
        const filling f = loop->op == LEAP_OP_FOR ? find_filling(loop) : (filling){0};
        const bool is_density = leap_ir_within(loop, ir->density);
        if (!f.array ||
            (is_density && (loop->parent != f.array->parent || reads_what_it_writes(ir, loop))))
            continue;
        if (may_become_draw_scan(ir, loop) || !leap_can_count_rows(ir, loop->args[0]))
            continue;
        align(ir, loop, f);
        if (is_density)
            loop_single_stores(ir, f);
        may_fuse |= is_density;
    }
    leap_simplify(ir);
    return may_fuse;
}
