/* Finds a row loop's inputs and their roles. Every real input starts as linear, and becomes a key
 * at the first use that is not a polynomial's, until the rest have at most the second degree. */
#include <limits.h>
#include <math.h>

#include "compiler/collapse/collapse.h"
#include "compiler/ir/describe.h"

/* The search takes a sweep of the nodes for each input. */
enum { MAX_NODES = 20000, MAX_INPUTS = 256, TOO_HIGH = 3, MAX_POWER = 8, MIXED = INT_MAX };

static leap_row_fact *fact(const leap_row_form *f, const leap_node *node)
{
    return &f->facts[node->id];
}

static int degree_of(const leap_row_form *f, const leap_node *node)
{
    return fact(f, node)->degree;
}

static bool is_term(const leap_row_form *f, const leap_node *node)
{
    return leap_ir_written_memory(node) == f->ir->target;
}

static bool is_row_data(const leap_node *node)
{
    return node->varies == LEAP_BY_ROW;
}

leap_node *leap_find_inner_loop(const leap_row_form *f, const leap_node *node)
{
    leap_node *region = node->parent->owner;
    while (region != f->loop && !leap_ir_is_loop(region))
        region = region->parent->owner;
    return region == f->loop ? NULL : region;
}

int leap_least_gain(const leap_row_form *f)
{
    /* A summary row with linear inputs costs about two plain rows. */
    return degree_of(f, f->ir->target) > 0 ? 8 : 4;
}

/* (p x) y becomes p (x y), so that an interaction is one input and not two. */
static void join_products(leap_ir *ir, leap_node *loop)
{
    for (leap_node *node = loop->body->first; node; node = leap_ir_walk(node, loop)) {
        if (node->op != LEAP_OP_MULTIPLY || node->type != LEAP_IR_REAL)
            continue;
        leap_node *y = node->args[!is_row_data(node->args[0])];
        const leap_node *inner = node->args[is_row_data(node->args[0])];
        if (!is_row_data(y) || is_row_data(inner) || inner->op != LEAP_OP_MULTIPLY)
            continue;
        leap_node *x = inner->args[!is_row_data(inner->args[0])];
        if (!is_row_data(x))
            continue;
        leap_builder b = leap_builder_before(ir, node);
        node->args[0] = inner->args[is_row_data(inner->args[0])];
        node->args[1] = leap_ir_binary(&b, LEAP_OP_MULTIPLY, x, y);
        node->is_speculative |= inner->is_speculative;
    }
}

/* Whether leap_copy_data_work gives the setup block this value of a row. */
static bool can_be_input(const leap_row_form *f, const leap_node *node)
{
    if (!is_row_data(node) || node->body || node->op == LEAP_OP_MEMORY ||
        node->type == LEAP_IR_VOID)
        return false;
    for (node = node->parent->owner; node != f->loop; node = node->parent->owner)
        if (node->varies & LEAP_BY_CHAIN)
            return false;
    return true;
}

/* x, if the node says that x is finite or that it is a number; or NULL. A polynomial that is finite
 * in one row is so in all, unless it overflows, and then so does the summary. */
static leap_node *find_tested(const leap_node *node)
{
    if (node->op == LEAP_OP_EQUAL && node->args[0] == node->args[1])
        return node->args[0];
    if (node->op != LEAP_OP_LESS || !leap_ir_is_constant(node->args[1], INFINITY))
        return NULL;
    do
        node = node->args[0];
    while (node->op == LEAP_OP_TANGENT || node->op == LEAP_OP_DETACH);
    return leap_ir_is_math(node, LEAP_MATH_abs) ? node->args[0] : NULL;
}

static bool need(const leap_row_form *f, const leap_node *node, leap_need how)
{
    if (how <= fact(f, node)->need || !leap_ir_within(node, f->loop))
        return false;
    fact(f, node)->need = how;
    return true;
}

static bool pass_on_need(const leap_row_form *f, const leap_node *node)
{
    const leap_node *memory = leap_ir_written_memory(node);
    bool changed = false;
    if (is_term(f, node) || node->op == LEAP_OP_CHECK)
        changed |= need(f, node, LEAP_NEED_USED);
    else if (memory)
        changed |= need(f, node, fact(f, memory)->need);
    const leap_need own = fact(f, node)->need;
    leap_need passed = own == LEAP_NEED_TESTED ? LEAP_NEED_USED : own;
    if (node->parent->owner != f->loop)
        changed |= need(f, node->parent->owner, passed);
    if (own == LEAP_NEED_NONE || can_be_input(f, node))
        return changed;
    if (own == LEAP_NEED_TESTED && (node->op == LEAP_OP_AND || node->op == LEAP_OP_OR)) {
        passed = own;
    } else if (own == LEAP_NEED_TESTED && find_tested(node)) {
        changed |= need(f, find_tested(node), LEAP_NEED_USED);
        passed = LEAP_NEED_SHOWN;
    } else if (node->op == LEAP_OP_CHECK) {
        changed |= need(f, node->args[0], LEAP_NEED_TESTED);
        passed = LEAP_NEED_SHOWN;
    }
    for (int i = 0; i < node->n_args; i++)
        changed |= need(f, node->args[i], passed);
    return changed;
}

static bool has_fixed_shape(const leap_row_form *f, const leap_node *input)
{
    for (const leap_node *loop = leap_find_inner_loop(f, input); loop;
         loop = leap_find_inner_loop(f, loop))
        if (loop->op != LEAP_OP_FOR ||
            (loop->args[0]->parent && loop->args[0]->parent != &f->ir->setup))
            return false;
    return true;
}

static const char *find_obstacle(const leap_row_form *f, const leap_node *node)
{
    const char *what = NULL;
    if (leap_ir_runs_program(node))
        what = "runs a solver or a recursive function";
    else if (fact(f, node)->need == LEAP_NEED_NONE)
        return NULL;
    else if (can_be_input(f, node))
        what = has_fixed_shape(f, node) ? NULL : "reads a different amount of data in each row";
    else if (leap_is_data_load(f->ir, node) && node->args[0]->is_sharded &&
             node->varies & LEAP_BY_ROW)
        what = "reads data that the parameters choose";
    return what ? leap_arena_format(f->ir->arena, "%s %s", leap_describe_line(f->ir, node->span),
                                    what)
                : NULL;
}

static void find_inputs(leap_row_form *f)
{
    leap_node_list all = {0};
    for (leap_node *node = f->loop->body->first; node; node = leap_ir_walk(node, f->loop))
        leap_list_append(f->ir, &all, node);
    for (bool changed = all.count <= MAX_NODES; changed;) {
        changed = false;
        for (int i = all.count - 1; i >= 0; i--)
            changed |= pass_on_need(f, all.nodes[i]);
    }
    for (int i = 0; i < all.count && !f->obstacle; i++) {
        f->obstacle = find_obstacle(f, all.nodes[i]);
        if (fact(f, all.nodes[i])->need == LEAP_NEED_NONE)
            continue;
        LEAP_APPEND(f->ir->arena, f->nodes, f->n_nodes, all.nodes[i]);
        if (can_be_input(f, all.nodes[i]))
            LEAP_APPEND(f->ir->arena, f->inputs, f->n_inputs, all.nodes[i]);
    }
    if (all.count > MAX_NODES || f->n_inputs > MAX_INPUTS)
        f->obstacle = "the loop is too long to analyse";
    else if (!f->obstacle && fact(f, f->loop)->need != LEAP_NEED_NONE)
        f->obstacle = "the loop uses each row's index";
}

int leap_find_product(const leap_node *node)
{
    return node->op == LEAP_OP_MULTIPLY ? 0 : node->op == LEAP_OP_TANGENT ? 1 : -1;
}

/* Whether the argument is a part of the node's value, or of its memory's, as it is. */
static bool is_addend(const leap_node *node, int argument)
{
    switch (node->op) {
    case LEAP_OP_ADD:
    case LEAP_OP_SUBTRACT:
    case LEAP_OP_NEGATE:
        return true;
    case LEAP_OP_SELECT:
        return argument > 0;
    case LEAP_OP_DIVIDE:
    case LEAP_OP_DETACH:
    case LEAP_OP_TANGENT:
    case LEAP_OP_LOAD:
        return argument == 0;
    case LEAP_OP_STORE:
    case LEAP_OP_ADD_TO:
        return argument == node->n_args - 1;
    default:
        return false;
    }
}

static bool is_polynomial_in(const leap_node *node, int argument)
{
    return is_addend(node, argument) || leap_find_product(node) >= 0 ||
           (leap_ir_is_access(node) && argument == 0);
}

static bool is_computed(const leap_row_form *f, const leap_node *node)
{
    return fact(f, node)->need == LEAP_NEED_USED && fact(f, node)->role == LEAP_INPUT_NONE;
}

/* What receives the node's value: the memory that it writes, or else itself. */
static const leap_node *find_receiver(const leap_node *node)
{
    return leap_ir_written_memory(node) ? node->args[0] : node;
}

static int degree_of_product(const leap_row_form *f, const leap_node *node)
{
    const int first = leap_find_product(node);
    return first < 0 ? 0 : degree_of(f, node->args[first]) + degree_of(f, node->args[first + 1]);
}

static void find_degrees(leap_row_form *f)
{
    fact(f, f->ir->target)->degree = 0;
    for (int n = 0; n < f->n_nodes; n++)
        fact(f, f->nodes[n])->degree = fact(f, f->nodes[n])->role == LEAP_INPUT_LINEAR;
    for (bool changed = true; changed;) {
        changed = false;
        for (int n = 0; n < f->n_nodes; n++) {
            const leap_node *node = f->nodes[n];
            int degree = is_computed(f, node) ? degree_of_product(f, node) : 0;
            for (int i = 0; i < node->n_args && is_computed(f, node); i++)
                if (is_addend(node, i) && degree_of(f, node->args[i]) > degree)
                    degree = degree_of(f, node->args[i]);
            degree = degree < TOO_HIGH ? degree : TOO_HIGH;
            leap_row_fact *receiver = fact(f, find_receiver(node));
            changed |= degree > receiver->degree;
            receiver->degree = degree > receiver->degree ? degree : receiver->degree;
        }
    }
}

static bool *new_marks(const leap_row_form *f)
{
    return LEAP_NEW_BY_ID(f->ir, bool);
}

/* Extends the marks to every node that contributes to the degree of a marked one. */
static void mark_sources(const leap_row_form *f, bool *is_marked)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (int n = f->n_nodes - 1; n >= 0; n--) {
            const leap_node *node = f->nodes[n];
            if (!is_marked[find_receiver(node)->id] || !is_computed(f, node))
                continue;
            for (int i = 0; i < node->n_args; i++) {
                const bool has_degree = degree_of(f, node->args[i]) > 0;
                changed |= has_degree && !is_marked[node->args[i]->id];
                is_marked[node->args[i]->id] |= has_degree;
            }
        }
    }
}

/* The summary keeps a memory of the second degree in a copy, which cannot start from a constant. */
static bool has_start(const leap_node *node)
{
    return node->fill && node->fill->real != 0 && !isnan(node->fill->real);
}

static bool mark_other_uses(const leap_row_form *f, bool *is_marked)
{
    bool is_any = false;
    for (int n = 0; n < f->n_nodes; n++) {
        const leap_node *node = f->nodes[n];
        const leap_need how = fact(f, node)->need;
        if (has_start(node) && degree_of(f, node) > 1)
            is_marked[node->id] = is_any = true;
        if (fact(f, node)->role != LEAP_INPUT_NONE || how == LEAP_NEED_SHOWN ||
            (how == LEAP_NEED_TESTED && find_tested(node)))
            continue;
        for (int i = 0; i < (node->op == LEAP_OP_CHECK ? 1 : node->n_args); i++)
            if (degree_of(f, node->args[i]) > 0 && !is_polynomial_in(node, i))
                is_marked[node->args[i]->id] = is_any = true;
    }
    return is_any;
}

/* Of a product whose degree is too high, the factor to make constant. It is the one that should
 * turn the fewest linear inputs into keys. */
static const leap_node *choose_excess(const leap_row_form *f, const leap_node *product)
{
    leap_node *const *pair = product->args + leap_find_product(product);
    for (int i = 0; i < 2; i++)
        if (degree_of(f, pair[i]) == 1)
            return pair[i];
    const leap_node *higher = pair[degree_of(f, pair[1]) > degree_of(f, pair[0])];
    bool *is_marked = new_marks(f);
    is_marked[higher->id] = true;
    mark_sources(f, is_marked);
    for (int n = 0; n < f->n_nodes; n++) {
        const leap_node *node = f->nodes[n];
        if (is_marked[node->id] && node->op == LEAP_OP_MULTIPLY && is_computed(f, node) &&
            degree_of(f, node->args[0]) > 0 && degree_of(f, node->args[1]) > 0)
            return node->args[fact(f, node->args[0])->role != LEAP_INPUT_LINEAR];
    }
    return higher;
}

static bool mark_excess(const leap_row_form *f, bool *is_marked)
{
    for (int n = 0; n < f->n_nodes; n++)
        if (is_computed(f, f->nodes[n]) && degree_of_product(f, f->nodes[n]) >= TOO_HIGH)
            return is_marked[choose_excess(f, f->nodes[n])->id] = true;
    return false;
}

/* Marks what the value is made of, as far as that has a degree. Returns whether any has. */
static bool mark_linear_parts(const leap_row_form *f, const leap_node *value, bool *is_seen,
                              bool *is_marked)
{
    if (is_seen[value->id] || value == f->loop || !leap_ir_within(value, f->loop))
        return false;
    is_seen[value->id] = true;
    if (degree_of(f, value) > 0)
        return is_marked[value->id] = true;
    bool is_any = false;
    for (int i = 0; i < value->n_args && fact(f, value)->role == LEAP_INPUT_NONE; i++)
        is_any |= mark_linear_parts(f, value->args[i], is_seen, is_marked);
    return is_any;
}

/* A check on keys first fails at a group's first row. With weights, the linear values are those of
 * its heaviest, so the message must show none. */
static bool mark_shown(const leap_row_form *f, bool *is_marked)
{
    bool is_weighted = false, is_any = false;
    for (int i = 0; i < f->n_inputs; i++)
        is_weighted |= fact(f, f->inputs[i])->role == LEAP_INPUT_FACTOR;
    for (int n = 0; n < f->n_nodes && is_weighted; n++) {
        const leap_node *check = f->nodes[n];
        if (check->op == LEAP_OP_CHECK &&
            !mark_linear_parts(f, check->args[0], new_marks(f), new_marks(f)))
            is_any |= mark_linear_parts(f, check, new_marks(f), is_marked);
    }
    return is_any;
}

static void choose_roles(leap_row_form *f)
{
    for (int i = 0; i < f->n_inputs; i++) {
        leap_row_fact *input = fact(f, f->inputs[i]);
        if (input->need == LEAP_NEED_SHOWN)
            input->role = LEAP_INPUT_SHOWN;
        else if (input->role != LEAP_INPUT_FACTOR)
            input->role = f->inputs[i]->type == LEAP_IR_REAL ? LEAP_INPUT_LINEAR : LEAP_INPUT_KEY;
    }
    for (;;) {
        find_degrees(f);
        bool *is_marked = new_marks(f);
        if (!mark_other_uses(f, is_marked) && !mark_excess(f, is_marked) &&
            !mark_shown(f, is_marked))
            return;
        mark_sources(f, is_marked);
        for (int i = 0; i < f->n_inputs; i++)
            if (is_marked[f->inputs[i]->id])
                fact(f, f->inputs[i])->role = LEAP_INPUT_KEY;
    }
}

/* The power of an input of which the node is a multiple, from those of its arguments; or MIXED. */
static int combine_powers(const leap_node *node, const int *powers)
{
    const int first = leap_find_product(node);
    int power =
        first < 0 ? MIXED : powers[node->args[first]->id] + powers[node->args[first + 1]->id];
    if (node->op == LEAP_OP_DIVIDE)
        return powers[node->args[0]->id] - powers[node->args[1]->id];
    for (int i = 0; i < node->n_args && node->op != LEAP_OP_MULTIPLY; i++) {
        const int given = powers[node->args[i]->id];
        if (is_addend(node, i) ? power != MIXED && given != power : first < 0 && given != 0)
            return MIXED;
        power = is_addend(node, i) ? given : power;
    }
    return power == MIXED ? 0 : power;
}

/* The power of the input of which every term is a multiple, if nothing else sees it; or 0. */
static int find_power(const leap_row_form *f, const leap_node *input)
{
    if (input->type != LEAP_IR_REAL || leap_find_inner_loop(f, input))
        return 0;
    int *powers = LEAP_NEW_BY_ID(f->ir, int), common = MIXED;
    powers[input->id] = 1;
    for (int n = 0; n < f->n_nodes; n++) {
        const leap_node *node = f->nodes[n];
        if (fact(f, node)->role != LEAP_INPUT_NONE)
            continue;
        const int power = powers[node->id] = combine_powers(node, powers);
        if (power > MAX_POWER || power < -MAX_POWER)
            return 0;
        if (is_term(f, node) ? common != MIXED && power != common
                             : leap_ir_written_memory(node) && power != 0)
            return 0;
        common = is_term(f, node) ? power : common;
    }
    return common == MIXED ? 0 : common;
}

static bool find_factors(const leap_row_form *f)
{
    bool is_any = false;
    for (int i = 0; i < f->n_inputs; i++) {
        leap_row_fact *input = fact(f, f->inputs[i]);
        input->power = input->role == LEAP_INPUT_KEY ? find_power(f, f->inputs[i]) : 0;
        input->role = input->power ? LEAP_INPUT_FACTOR : input->role;
        is_any |= input->power != 0;
    }
    return is_any;
}

/* Whether the keys can change the node or, if it has a degree, its highest coefficients. */
static bool follows_keys(const leap_row_form *f, const leap_node *node, const bool *follows)
{
    const int degree = degree_of(f, find_receiver(node));
    const bool is_write = leap_ir_written_memory(node) != NULL;
    if (node->op == LEAP_OP_ADD_TO && degree_of(f, leap_ir_last_arg(node)) < degree)
        return false;
    for (int i = 0; i < node->n_args; i++)
        if (follows[node->args[i]->id] &&
            !(is_addend(node, i) && degree_of(f, node->args[i]) < degree))
            return true;
    for (const leap_node *at = node->parent->owner; is_write && at != f->loop;
         at = at->parent->owner)
        if (follows[at->id])
            return true;
    return false;
}

static leap_spread choose_spread(const leap_row_form *f)
{
    if (degree_of(f, f->ir->target) < 2)
        return LEAP_SPREAD_NONE;
    bool *follows = new_marks(f);
    for (bool changed = true; changed;) {
        changed = false;
        for (int n = 0; n < f->n_nodes; n++) {
            const leap_node *node = f->nodes[n];
            const leap_input_role role = fact(f, node)->role;
            if (!follows[find_receiver(node)->id] &&
                (role ? role == LEAP_INPUT_KEY : follows_keys(f, node, follows)))
                follows[find_receiver(node)->id] = changed = true;
        }
    }
    return follows[f->ir->target->id] ? LEAP_SPREAD_BY_GROUP : LEAP_SPREAD_POOLED;
}

leap_row_form leap_find_row_form(leap_ir *ir, leap_node *loop)
{
    join_products(ir, loop);
    leap_row_form f = {.ir = ir, .loop = loop};
    f.facts = LEAP_NEW_BY_ID(ir, leap_row_fact);
    find_inputs(&f);
    if (f.obstacle)
        return f;
    choose_roles(&f);
    if (find_factors(&f))
        choose_roles(&f);
    f.spread = choose_spread(&f);
    return f;
}
