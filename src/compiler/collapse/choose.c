/* Decides which row loops are worth a summary, before the data are read: from the sizes where those
 * bound the keys, and otherwise from a sample of the variables that the keys come from. The setup
 * block falls back on the row loop if there are too many groups, so a wrong guess costs time and
 * nothing else. */
#include <math.h>

#include "compiler/analysis/footprint.h"
#include "compiler/collapse/collapse.h"

/* A draw's own loops over the rows run about once in this many gradients, counting warm-up. */
enum { STEPS_PER_DRAW = 16 };

typedef struct {
    leap_ir *ir;
    const leap_data_view *view;
    const leap_row_form *form;
    const double *values; /* by id: the setup block's sizes */
    double n_rows;
    bool *is_traced; /* by id: what the keys come from */
    int n_sources;
    const char **sources;
    double n_outcomes; /* of the comparisons among them */
    bool uses_index;   /* the keys depend on the row's index */
    bool is_vague;     /* they pass through something that a sample of the data cannot predict */
} estimator;

static double count_columns(const estimator *e, const leap_node *input)
{
    double count = 1;
    for (const leap_node *loop = leap_find_inner_loop(e->form, input); loop;
         loop = leap_find_inner_loop(e->form, loop))
        count *= e->values[loop->args[0]->id];
    return count;
}

static double count_role(const estimator *e, leap_input_role role)
{
    double count = 0;
    for (int i = 0; i < e->form->n_inputs; i++)
        if (e->form->facts[e->form->inputs[i]->id].role == role)
            count += fmax(count_columns(e, e->form->inputs[i]), 1);
    return count;
}

static bool is_key(const estimator *e, const leap_node *input)
{
    return e->form->facts[input->id].role == LEAP_INPUT_KEY;
}

/* How many values a key can take, if it is a truth or an index. */
static double bound_key(const estimator *e, const leap_node *key)
{
    double most = key->type == LEAP_IR_BOOL ? 2 : INFINITY;
    for (int n = 0; n < e->form->n_nodes; n++) {
        const leap_node *access = e->form->nodes[n];
        for (int d = 0; leap_ir_is_access(access) && d < access->args[0]->n_args; d++)
            if (access->args[1 + d] == key && access->parent == key->parent &&
                !access->is_speculative)
                most = fmin(most, e->values[access->args[0]->args[d]->id]);
    }
    return pow(most, count_columns(e, key));
}

static double bound_groups(const estimator *e)
{
    double bound = 1;
    for (int i = 0; i < e->form->n_inputs; i++)
        if (is_key(e, e->form->inputs[i]))
            bound *= bound_key(e, e->form->inputs[i]);
    return bound;
}

/* Whether the memory has an axis at least as long as the loop. With a lag, the loop is shorter. */
static bool has_rows(const estimator *e, const leap_node *memory)
{
    for (int d = 0; d < memory->n_args; d++)
        if (e->values[memory->args[d]->id] >= e->n_rows)
            return true;
    return false;
}

static bool is_given(const leap_node *memory)
{
    return memory->storage == LEAP_STORAGE_FILE || memory->storage == LEAP_STORAGE_HOSTED;
}

static bool merges_values(const leap_node *node)
{
    static const leap_math roundings[] = {LEAP_MATH_floor, LEAP_MATH_ceil, LEAP_MATH_round,
                                          LEAP_MATH_trunc};
    for (size_t i = 0; i < LEAP_COUNT(roundings); i++)
        if (leap_ir_is_math(node, roundings[i]))
            return true;
    return node->op == LEAP_OP_TO_INT || node->op == LEAP_OP_MODULO || node->op == LEAP_OP_CALL ||
           (node->op == LEAP_OP_DIVIDE && node->type == LEAP_IR_INT);
}

/* How many of the node's arguments can make it differ from row to row, beyond what is counted. */
static int count_origins(estimator *e, const leap_node *node)
{
    if (node->op == LEAP_OP_MEMORY || (node->op != LEAP_OP_FOR && node->parent == &e->ir->setup))
        return 0;
    if (node->op == LEAP_OP_LOAD && has_rows(e, node->args[0])) {
        e->is_vague |= node->is_remote;
        return 1;
    }
    e->is_vague |= merges_values(node) ||
                   (leap_ir_written_memory(node) && node->parent->owner->op == LEAP_OP_IF);
    return node->type == LEAP_IR_BOOL || node->op == LEAP_OP_FOR || merges_values(node)
               ? 0
               : node->n_args;
}

/* Marks what a traced node comes from. It stops at a memory of the setup block that has no rows,
 * which is a table or a sum over all rows. */
static bool trace(estimator *e, const leap_node *node)
{
    const leap_node *memory = leap_ir_written_memory(node);
    if (memory ? !e->is_traced[memory->id] || is_given(memory) ||
                     (memory->parent == &e->ir->setup && !has_rows(e, memory))
               : !e->is_traced[node->id])
        return false;
    bool changed = false;
    for (int i = memory ? node->n_args - 1 : 0, end = count_origins(e, node); i < end; i++) {
        changed |= !e->is_traced[node->args[i]->id];
        e->is_traced[node->args[i]->id] = true;
    }
    return changed;
}

static void find_sources(estimator *e)
{
    e->is_traced = LEAP_NEW_BY_ID(e->ir, bool);
    for (int i = 0; i < e->form->n_inputs; i++)
        e->is_traced[e->form->inputs[i]->id] = is_key(e, e->form->inputs[i]);
    leap_node_list nodes = {0};
    LEAP_EACH_NODE (node, e->ir)
        leap_list_append(e->ir, &nodes, node);
    for (bool changed = true; changed;) {
        changed = false;
        for (int n = nodes.count - 1; n >= 0; n--)
            changed |= trace(e, nodes.nodes[n]);
    }
    for (int n = 0; n < nodes.count; n++) {
        const leap_node *node = nodes.nodes[n];
        if (!e->is_traced[node->id] ||
            (node->parent == &e->ir->setup && !node->body && node->op != LEAP_OP_MEMORY))
            continue;
        if (node->op == LEAP_OP_MEMORY && is_given(node) && has_rows(e, node))
            LEAP_APPEND(e->ir->arena, e->sources, e->n_sources, node->name);
        e->uses_index |= node->op == LEAP_OP_FOR && e->values[node->args[0]->id] == e->n_rows;
        e->n_outcomes *= node->type == LEAP_IR_BOOL ? 2 : 1;
    }
}

/* Estimates the number of groups of rows. If no more than `enough` are possible, the data are not
 * looked at. */
static leap_estimate estimate_groups(estimator *e, double enough)
{
    const leap_data_view *view = e->view;
    const double bound = bound_groups(e);
    if (bound <= enough)
        return (leap_estimate){bound, bound};
    find_sources(e);
    if (e->uses_index)
        return (leap_estimate){e->n_rows, e->n_rows};
    leap_estimate groups = {1, 1};
    if (e->n_sources > 0)
        groups = view->count_distinct(view->context, e->n_sources, e->sources, (int64_t)e->n_rows);
    groups.most = e->is_vague ? e->n_rows : groups.most * e->n_outcomes;
    return groups;
}

static const char *describe(const estimator *e, double n_linear)
{
    const bool has_keys = count_role(e, LEAP_INPUT_KEY) > 0;
    if (n_linear == 0)
        return has_keys ? "each distinct row, with its count" : "the count of its rows";
    return leap_arena_format(e->ir->arena, "the count%s of %.0f value%s%s",
                             e->form->spread == LEAP_SPREAD_NONE ? " and the means"
                                                                 : ", the means and the spread",
                             n_linear, n_linear == 1 ? "" : "s",
                             has_keys ? ", for each group of otherwise equal rows" : "");
}

/* Decides for one loop. If it is sure to collapse, *work becomes its cost, in the original's rows.
 */
static leap_collapse_choice judge(estimator *e, double *work)
{
    leap_arena *arena = e->ir->arena;
    if (e->form->obstacle)
        return (leap_collapse_choice){
            false, .text = leap_arena_format(arena, "every row is kept: %s", e->form->obstacle)};
    const double n_linear = count_role(e, LEAP_INPUT_LINEAR);
    const double n_each = 1 + (e->form->spread == LEAP_SPREAD_BY_GROUP ? n_linear : 0);
    const double n_pooled = e->form->spread == LEAP_SPREAD_POOLED ? n_linear : 0;
    const double width =
        2 + count_role(e, LEAP_INPUT_KEY) + 2 * n_linear + count_role(e, LEAP_INPUT_SHOWN);
    const double most_rows =
        fmin(e->n_rows / leap_least_gain(e->form), LEAP_SUMMARY_BYTES / (width * sizeof(double)));
    const double most_groups = (most_rows - n_pooled) / n_each;
    if (most_groups < 1)
        return (leap_collapse_choice){
            false, .text = "every row is kept: each has too many values for a summary"};
    const leap_estimate groups = estimate_groups(e, most_groups);
    if (groups.likely > most_groups)
        return (leap_collapse_choice){false,
                                      .text = "every row is kept: too few of them are alike"};
    const double n_summary_rows = ceil(groups.likely) * n_each + n_pooled;
    const bool is_sure = groups.most <= most_groups;
    *work = is_sure ? n_summary_rows * (n_linear > 0 ? 2 : 1) : *work;
    const char *extent = is_sure ? leap_arena_format(arena, "about %.0f rows stand for %.0f",
                                                     n_summary_rows, e->n_rows)
                                 : "if the data turn out to have few enough groups";
    return (leap_collapse_choice){
        true,
        leap_arena_format(arena, "collapsed to sufficient statistics: %s\n    %s",
                          describe(e, n_linear), extent),
        !is_sure && e->form->loop->may_spill};
}

/* Decides for data that may have more rows than these, of which only the keys' bounds can tell. */
static leap_collapse_choice foresee(const estimator *e)
{
    if (e->form->obstacle || !(bound_groups(e) < fmax(e->n_rows, 2)))
        return (leap_collapse_choice){0};
    return (leap_collapse_choice){e->ir->plan->collapsing == LEAP_COLLAPSE_AS_IF_LONG,
                                  .text =
                                      "collapsed to sufficient statistics, if it has many rows"};
}

/* The greatest length of any axis of rows, or 0 without data. It also stands for a count that only
 * the data's values decide, such as that of the rows which transformed data select. */
static double count_most_rows(const leap_ir *ir, const double *values)
{
    double most = 0;
    LEAP_EACH_NODE (node, ir) {
        if (node->is_row_loop)
            most = fmax(most, values[node->args[1]->id]);
        else if (node->op == LEAP_OP_READ)
            most = fmax(most, values[leap_ir_last_arg(node)->id]);
        else if (node->has_row_axis && !node->is_sharded)
            most = fmax(most, values[node->args[node->axis]->id]);
    }
    return most;
}

leap_collapse_choices leap_choose_collapses(leap_ir *ir, const leap_data_view *view)
{
    leap_collapse_choices choices = {0};
    const double *values = leap_evaluate_setup(ir, view);
    const double most_rows = count_most_rows(ir, values);
    /* A loop that is not divided is taken to be as long as any, and stays as it is. */
    double before = ir->trial->repeated_loop ? most_rows : 0, after = before;
    leap_hide_density_data(ir, true);
    for (leap_node *top = leap_first_row_loop(ir); top; top = leap_next_row_loop(top)) {
        const leap_row_form form = leap_find_row_form(ir, top);
        estimator e = {.ir = ir, .view = view, .form = &form, .values = values, .n_outcomes = 1};
        e.is_vague = isnan(e.values[top->args[1]->id]);
        e.n_rows = e.is_vague ? most_rows : e.values[top->args[1]->id];
        double work = e.n_rows;
        leap_collapse_choice choice = {0};
        if (e.n_rows >= LEAP_MIN_COLLAPSED_ROWS)
            choice = judge(&e, &work);
        const bool may_grow = ir->plan->collapsing == LEAP_COLLAPSE_AS_IF_LONG || most_rows == 0;
        if (!choice.collapses && may_grow && e.n_rows >= most_rows)
            choice = foresee(&e);
        LEAP_APPEND(ir->arena, choices.loops, choices.n_loops, choice);
        before += e.n_rows;
        after += work;
    }
    after += leap_has_divided_loop(ir->write) ? most_rows / STEPS_PER_DRAW : 0;
    choices.spared = after < before ? 1 - after / before : 0;
    return choices;
}
