/* Gives a row loop a summary: the setup block feeds each row's inputs to an accumulator of
 * sufficient statistics, and a *summary loop* runs over the summary rows that come back
 * (kernels/model/abi.h has their columns).
 *
 * That loop is a copy of the first at a group's *centre*, which is one of its real rows, so it has
 * the same checks and messages. Beside each value of degree 1 it computes its change along the
 * summary row's offset. The two stay apart until a product needs their sum, by when the centre has
 * met the parameters and its large common part has cancelled exactly. */
#include <math.h>
#include <stdlib.h>

#include "compiler/collapse/collapse.h"
#include "compiler/opt/opt.h"

typedef struct {
    const leap_row_form *form;
    leap_ir *ir;
    leap_node_map *columns;                  /* where an input starts in a row */
    leap_node *starts[LEAP_INPUT_SHOWN + 2]; /* of each role's columns, and then their end */
    leap_node *n_linear;
    leap_node *table, *summary, *weight, *is_mean;
    leap_node_map *centres; /* each node's copy */
    /* Each node's *part*: for degree 1 its change along the offset, and for degree 2 see lift. */
    leap_node_map *parts;
} collapser;

static const leap_row_fact *fact(const collapser *c, const leap_node *node)
{
    return &c->form->facts[node->id];
}

static leap_node *add(leap_builder *b, leap_node *x, leap_node *y)
{
    return leap_ir_binary(b, LEAP_OP_ADD, x, y);
}

static leap_node *times(leap_builder *b, leap_node *x, leap_node *y)
{
    return leap_ir_binary(b, LEAP_OP_MULTIPLY, x, y);
}

/* An input has a column for each iteration of the loops around it. */
static void lay_out_row(collapser *c, leap_builder *b)
{
    leap_node *next = leap_ir_int(c->ir, 1);
    for (leap_input_role role = LEAP_INPUT_KEY; role <= LEAP_INPUT_SHOWN; role++) {
        c->starts[role] = next;
        for (int i = 0; i < c->form->n_inputs; i++) {
            const leap_node *input = c->form->inputs[i];
            if (fact(c, input)->role != role)
                continue;
            leap_node *size = leap_ir_int(c->ir, 1);
            for (const leap_node *loop = leap_find_inner_loop(c->form, input); loop;
                 loop = leap_find_inner_loop(c->form, loop))
                size = times(b, size, leap_ir_not_negative(b, loop->args[0]));
            leap_map_put(c->columns, input, next);
            next = add(b, next, size);
        }
    }
    c->starts[LEAP_INPUT_SHOWN + 1] = next;
}

static leap_node *count_columns(const collapser *c, leap_builder *b, leap_input_role role)
{
    return leap_ir_binary(b, LEAP_OP_SUBTRACT, c->starts[role + 1], c->starts[role]);
}

/* The input's column at the current iteration of its inner loops, whose copies are in `copies`. */
static leap_node *find_column(const collapser *c, leap_builder *b, const leap_node *input,
                              const leap_node_map *copies)
{
    leap_node *column = leap_map_get(c->columns, input), *stride = leap_ir_int(c->ir, 1);
    for (const leap_node *loop = leap_find_inner_loop(c->form, input); loop;
         loop = leap_find_inner_loop(c->form, loop)) {
        column = add(b, column, times(b, leap_map_get(copies, loop), stride));
        stride = times(b, stride, loop->args[0]);
    }
    return column;
}

/* Stores an input where the copy computes it. A factor goes into the row's weight. */
static void store_input(const collapser *c, const leap_node *input, leap_node *row,
                        const leap_node_map *copies)
{
    leap_node *value = leap_map_get(copies, input), *column = leap_ir_int(c->ir, 0);
    leap_builder b = leap_builder_after(c->ir, value);
    const int power = fact(c, input)->power;
    if (fact(c, input)->role == LEAP_INPUT_FACTOR) {
        value = leap_ir_load(&b, row, &column);
        for (int k = 0; k < abs(power); k++)
            value = leap_ir_binary(&b, power > 0 ? LEAP_OP_MULTIPLY : LEAP_OP_DIVIDE, value,
                                   leap_map_get(copies, input));
    } else {
        column = find_column(c, &b, input, copies);
    }
    if (value->type == LEAP_IR_BOOL)
        value = leap_ir_select(&b, value, leap_ir_real(c->ir, 1), leap_ir_real(c->ir, 0));
    leap_ir_put(&b, row, column, value);
}

static bool has_input_under_branch(const leap_row_form *form)
{
    for (int i = 0; i < form->n_inputs; i++)
        for (const leap_node *at = form->inputs[i]; at != form->loop; at = at->parent->owner)
            if (at->op == LEAP_OP_IF)
                return true;
    return false;
}

/* Adds a loop that passes each row to the accumulator, and ends early if that finds too many
 * groups. */
static void feed_stats(const collapser *c, leap_builder *b, leap_node *goes_on)
{
    leap_node *loop = c->form->loop, *width = c->starts[LEAP_INPUT_SHOWN + 1];
    leap_node *row = leap_ir_memory(b, LEAP_IR_REAL, "inputs", 1, &width);
    leap_node_map *copies = leap_map_create(c->ir->arena);
    leap_node *feeder = leap_map_put(copies, loop, leap_ir_open(b, LEAP_OP_FOR, loop->args[0]));
    feeder->is_divided = true;
    leap_ir_open(b, LEAP_OP_IF, leap_ir_load(b, goes_on, NULL));
    if (has_input_under_branch(c->form)) {
        leap_node *column = leap_ir_open(b, LEAP_OP_FOR, width);
        leap_ir_put(b, row, column, leap_ir_real(c->ir, 0));
        leap_ir_close(b, column);
    }
    leap_ir_put(b, row, leap_ir_int(c->ir, 0), leap_ir_real(c->ir, 1));
    leap_copy_data_work(b, loop->body, false, copies);
    for (int i = 0; i < c->form->n_inputs; i++)
        store_input(c, c->form->inputs[i], row, copies);
    leap_ir_add(b, LEAP_OP_STATS_ADD, LEAP_IR_VOID, 2, (leap_node *[]){goes_on, row});
    leap_ir_close(b, feeder);
}

/* Computes the sufficient statistics. Returns the scalar slot that counts the summary rows. */
static leap_node *run_stats(collapser *c, leap_builder *b, int n_summaries)
{
    leap_ir *ir = c->ir;
    lay_out_row(c, b);
    c->n_linear = count_columns(c, b, LEAP_INPUT_LINEAR);
    const int gain = ir->plan->collapsing == LEAP_COLLAPSE_ALWAYS ? 0 : leap_least_gain(c->form);
    leap_node *goes_on = leap_ir_slot(b, "goes_on", leap_ir_bool(ir, true));
    leap_node *n_keys = count_columns(c, b, LEAP_INPUT_KEY);
    leap_node *n_shown = count_columns(c, b, LEAP_INPUT_SHOWN);
    leap_node *const shape[] = {goes_on,
                                n_keys,
                                c->n_linear,
                                n_shown,
                                leap_ir_int(ir, c->form->spread),
                                c->form->loop->args[1],
                                leap_ir_int(ir, gain),
                                leap_ir_int(ir, LEAP_SUMMARY_BYTES / n_summaries),
                                leap_ir_int(ir, b->span.line)};
    leap_ir_add(b, LEAP_OP_STATS_OPEN, LEAP_IR_VOID, LEAP_COUNT(shape), shape);
    feed_stats(c, b, goes_on);
    leap_node *n_rows = leap_ir_slot(b, "n_summary_rows", leap_ir_int(ir, 0));
    leap_ir_add(b, LEAP_OP_STATS_CLOSE, LEAP_IR_VOID, 2, (leap_node *[]){n_rows, goes_on});
    return n_rows;
}

static leap_node *centre(const collapser *c, leap_node *node)
{
    return leap_copy_of(c->centres, node);
}

static leap_node *change(const collapser *c, const leap_node *node)
{
    return fact(c, node)->degree == 1 ? leap_map_get(c->parts, node) : leap_ir_real(c->ir, 0);
}

static leap_node *if_mean(const collapser *c, leap_builder *b, leap_node *value)
{
    return leap_ir_select(b, c->is_mean, value, leap_ir_real(c->ir, 0));
}

/* In a group's mean row, the node's value at the mean. In a row of the spread, its part of the
 * second degree alone. */
static leap_node *lift(const collapser *c, leap_builder *b, leap_node *node)
{
    if (fact(c, node)->degree == 2)
        return leap_map_get(c->parts, node);
    return if_mean(c, b, add(b, centre(c, node), change(c, node)));
}

/* The centre is a real row, so if it is impossible the group is, though its change may be +inf. */
static leap_node *lift_term(const collapser *c, leap_builder *b, leap_node *term)
{
    leap_node *lifted = lift(c, b, term), *impossible = leap_ir_real(c->ir, -INFINITY);
    if (fact(c, term)->degree != 1)
        return lifted;
    return leap_ir_select(b, leap_ir_binary(b, LEAP_OP_EQUAL, centre(c, term), impossible),
                          impossible, lifted);
}

static leap_node *part(const collapser *c, leap_builder *b, leap_node *node, int degree)
{
    return degree == 1 ? change(c, node) : lift(c, b, node);
}

/* What stands for one factor of a product, so that multiplying the two gives the product's part. */
static leap_node *take_factor(const collapser *c, leap_builder *b, leap_node *const *pair, int side,
                              int degree)
{
    const int degrees[] = {fact(c, pair[0])->degree, fact(c, pair[1])->degree};
    if (degrees[0] == 1 && degrees[1] == 1)
        return add(b, if_mean(c, b, centre(c, pair[side])), change(c, pair[side]));
    const int higher = degrees[1] > degrees[0];
    return side == higher ? part(c, b, pair[side], degree) : centre(c, pair[side]);
}

/* Repeats a node on the parts of its arguments. */
static leap_node *compute_part(const collapser *c, leap_builder *b, const leap_node *node,
                               int degree)
{
    leap_node *args[LEAP_IR_MAX_RANK + 2];
    const int first = leap_find_product(node);
    for (int i = 0; i < node->n_args; i++) {
        leap_node *arg = node->args[i];
        if (first >= 0 && i >= first)
            args[i] = take_factor(c, b, node->args + first, i - first, degree);
        else if (arg->op == LEAP_OP_MEMORY)
            args[i] = leap_map_get(c->parts, arg);
        else if (arg->type == LEAP_IR_REAL && !(node->op == LEAP_OP_DIVIDE && i == 1))
            args[i] = part(c, b, arg, degree);
        else
            args[i] = centre(c, arg);
    }
    leap_node *copy = leap_ir_add_like(b, node, args);
    if (node->op == LEAP_OP_MEMORY && node->fill && degree == 1)
        copy->fill = leap_ir_real(c->ir, 0);
    return copy;
}

static leap_node *load_column(const collapser *c, leap_builder *b, leap_node *column)
{
    return leap_ir_load(b, c->table, (leap_node *[]){c->summary, column});
}

static leap_node *load_flag(const collapser *c, leap_builder *b, leap_node *column)
{
    return leap_ir_binary(b, LEAP_OP_LESS, leap_ir_real(c->ir, 0), load_column(c, b, column));
}

/* Returns the input's value at the centre. That of a linear input comes with its change. */
static leap_node *load_input(const collapser *c, leap_builder *b, const leap_node *input)
{
    if (fact(c, input)->role == LEAP_INPUT_FACTOR)
        return leap_ir_real(c->ir, 1);
    leap_node *column = find_column(c, b, input, c->centres);
    leap_node *value =
        input->type == LEAP_IR_BOOL ? load_flag(c, b, column) : load_column(c, b, column);
    if (fact(c, input)->role == LEAP_INPUT_LINEAR) {
        leap_node *distance = leap_ir_binary(b, LEAP_OP_SUBTRACT, c->starts[LEAP_INPUT_SHOWN + 1],
                                             c->starts[LEAP_INPUT_LINEAR]);
        leap_map_put(c->parts, input, load_column(c, b, add(b, column, distance)));
    }
    return input->type == LEAP_IR_INT ? leap_ir_unary(b, LEAP_OP_TO_INT, value) : value;
}

static void copy_block(const collapser *c, leap_builder b, const leap_block *block)
{
    for (leap_node *node = block->first; node; node = node->next) {
        const leap_node *memory = leap_ir_written_memory(node);
        b.span = node->span;
        if (fact(c, node)->need == LEAP_NEED_NONE)
            continue;
        if (fact(c, node)->role != LEAP_INPUT_NONE) {
            leap_map_put(c->centres, node, load_input(c, &b, node));
        } else if (memory == c->ir->target) {
            leap_node *term = times(&b, c->weight, lift_term(c, &b, node->args[1]));
            leap_ir_write(&b, LEAP_OP_ADD_TO, c->ir->target, NULL, term);
        } else {
            const leap_node *copy = leap_ir_copy(&b, node, c->centres);
            const int degree = fact(c, memory ? memory : node)->degree;
            if (degree > 0)
                leap_map_put(c->parts, node, compute_part(c, &b, node, degree));
            for (leap_block *side = node->body; side; side = leap_next_block(side))
                copy_block(c, leap_builder_in_copy(c->ir, copy, side), side);
        }
    }
}

/* The shards divide the summary rows as they do any others. */
static void add_summary_loop(collapser *c, leap_builder *setup, leap_node *n_rows)
{
    leap_node *loop = c->form->loop;
    leap_node *total = leap_ir_not_negative(setup, leap_ir_load(setup, n_rows, NULL));
    const leap_ir_range own = leap_own_block(setup, total);
    leap_node *last = add(setup, c->starts[LEAP_INPUT_SHOWN + 1], c->n_linear);
    leap_node *const dims[] = {own.count, leap_ir_offset(setup, last, 1)};
    c->table = leap_ir_memory(setup, LEAP_IR_REAL, "summary", 2, dims);
    c->table->purpose = LEAP_PURPOSE_SUMMARY;
    c->table->storage = LEAP_STORAGE_HOSTED;
    c->table->tile = loop->lanes;
    c->table->is_sharded = true;
    leap_ir_add(setup, LEAP_OP_STATS_TAKE, LEAP_IR_VOID, 2, (leap_node *[]){c->table, total});

    leap_builder b = leap_builder_before(c->ir, loop);
    c->summary = leap_ir_add_like(&b, loop, (leap_node *[]){own.count, total});
    c->summary->is_shuffled = true;
    c->summary->may_spill = false;
    b = leap_builder_inside(c->ir, c->summary->body);
    c->weight = load_column(c, &b, leap_ir_int(c->ir, 0));
    c->is_mean =
        c->form->spread == LEAP_SPREAD_NONE ? leap_ir_bool(c->ir, true) : load_flag(c, &b, last);
    copy_block(c, b, loop->body);
}

static leap_collapsed collapse_loop(const leap_row_form *form, int n_summaries)
{
    leap_ir *ir = form->ir;
    collapser c = {.form = form, .ir = ir};
    c.columns = leap_map_create(ir->arena);
    c.centres = leap_map_create(ir->arena);
    c.parts = leap_map_create(ir->arena);
    leap_builder setup = leap_builder_before(ir, ir->density);
    setup.span = form->loop->span;
    leap_node *n_rows = run_stats(&c, &setup, n_summaries);
    add_summary_loop(&c, &setup, n_rows);
    return (leap_collapsed){form->loop, c.summary, n_rows};
}

void leap_collapse(leap_ir *ir)
{
    const leap_collapse_choices *collapse_choices = &ir->plan->collapse_choices;
    leap_row_form *forms = NULL;
    int n_forms = 0, n_loops = 0;
    leap_hide_density_data(ir, true);
    for (leap_node *top = leap_first_row_loop(ir); top; top = leap_next_row_loop(top)) {
        const leap_collapse_choice choice = n_loops < collapse_choices->n_loops
                                                ? collapse_choices->loops[n_loops++]
                                                : (leap_collapse_choice){0};
        if (choice.text)
            leap_add_note(ir, top->span, choice.text);
        if (!choice.collapses && ir->plan->collapsing != LEAP_COLLAPSE_ALWAYS)
            continue;
        const leap_row_form form = leap_find_row_form(ir, top);
        if (form.obstacle)
            continue;
        LEAP_APPEND(ir->arena, forms, n_forms, form);
        top->may_spill &= choice.may_spill; /* its border would slow the summary loop too */
    }
    leap_collapsed *list = LEAP_NEW(ir->arena, leap_collapsed, (size_t)n_forms + 1);
    for (int i = 0; i < n_forms; i++)
        list[i] = collapse_loop(&forms[i], n_forms);
    leap_hide_density_data(ir, false);
    ir->collapsed = list;
}

void leap_bypass_collapsed(leap_ir *ir)
{
    leap_builder b = leap_builder_before(ir, ir->density);
    leap_node *zero = leap_ir_int(ir, 0);
    for (const leap_collapsed *list = ir->collapsed; list->loop; list++) {
        leap_ir_resolve(list->loop);
        leap_node *has_given_up =
            leap_ir_binary(&b, LEAP_OP_LESS, leap_ir_load(&b, list->n_summary_rows, NULL), zero);
        for (int i = 0; i < 2; i++)
            list->loop->args[i] = leap_ir_select(&b, has_given_up, list->loop->args[i], zero);
    }
}
