/* Evaluates the sizes of a program's arrays, and adds up those that are live together. */
#include "compiler/analysis/footprint.h"

#include "compiler/ir/numbering.h"

#include <math.h>

static double evaluate_operation(leap_op op, double x, double y, double z)
{
    switch (op) {
    case LEAP_OP_N_SHARDS:
        return 1;
    case LEAP_OP_SHARD:
        return 0;
    case LEAP_OP_ADD:
        return x + y;
    case LEAP_OP_SUBTRACT:
        return x - y;
    case LEAP_OP_MULTIPLY:
        return x * y;
    case LEAP_OP_DIVIDE:
        return trunc(x / y);
    case LEAP_OP_MODULO:
        return fmod(x, y);
    case LEAP_OP_NEGATE:
        return -x;
    case LEAP_OP_LESS:
        return x < y;
    case LEAP_OP_LESS_EQUAL:
        return x <= y;
    case LEAP_OP_SELECT:
        return x != 0 ? y : z;
    default:
        return NAN;
    }
}

/* A size that the program computes, such as sum(sizes), is also the length of the data it sizes. */
static void take_lengths(const leap_ir *ir, const leap_data_view *view, double *values)
{
    for (const leap_node *top = ir->setup.first; top; top = top->next) {
        const bool is_read = top->op == LEAP_OP_READ;
        if (!is_read && !(leap_ir_is_array(top) && top->storage == LEAP_STORAGE_FILE))
            continue;
        const leap_node *array = is_read ? top->args[0] : top;
        const leap_node *size = leap_bare_count(top->args[is_read]);
        const int64_t length = view->size(view->context, array->name, is_read ? array->axis : 0);
        if (size->op == LEAP_OP_LOAD && length >= 0)
            values[size->id] = (double)length;
    }
}

static void evaluate_block(const leap_block *block, const leap_data_view *view, double *values)
{
    for (const leap_node *node = block->first; node; node = node->next) {
        double args[3] = {0};
        int64_t given = 0;
        for (int i = 0; i < node->n_args && i < 3; i++)
            args[i] = values[node->args[i]->id];
        if (node->op == LEAP_OP_LOAD && node->args[0]->storage == LEAP_STORAGE_FILE &&
            node->n_args == 1 && view->peek_int(view->context, node->args[0]->name, &given))
            values[node->id] = (double)given;
        else if (node->op == LEAP_OP_LOAD && node->args[0]->purpose == LEAP_PURPOSE_SURPLUS)
            values[node->id] = 0;
        else if (node->type != LEAP_IR_REAL && node->op != LEAP_OP_LOAD &&
                 !isnan(args[0] + args[1] + args[2]))
            values[node->id] = evaluate_operation(node->op, args[0], args[1], args[2]);
    }
}

const double *leap_evaluate_setup(const leap_ir *ir, const leap_data_view *view)
{
    double *values = LEAP_NEW_BY_ID(ir, double);
    for (int id = 0; id < ir->n_nodes; id++)
        values[id] = NAN;
    for (size_t i = 0; i < LEAP_COUNT(ir->constants); i++)
        for (const leap_node *constant = ir->constants[i]; constant; constant = constant->next)
            values[constant->id] = constant->real;
    take_lengths(ir, view, values);
    evaluate_block(&ir->setup, view, values);
    evaluate_block(ir->write->body, view, values);
    return values;
}

double leap_array_bytes(const leap_node *array, const double *values)
{
    double bytes = leap_element_bytes(array);
    for (int d = 0; d < array->n_args; d++)
        bytes *= values[array->args[d]->id] < 0 ? 0 : values[array->args[d]->id];
    return bytes;
}

static void add(leap_bytes *sum, const leap_node *array, const double *values)
{
    *(array->is_sharded ? &sum->sharded : &sum->whole) += fmax(leap_array_bytes(array, values), 0);
}

static leap_parameter_counts count_parameters(const leap_ir *ir, const double *values)
{
    leap_parameter_counts counts = {0};
    for (const leap_node *top = ir->setup.first; top; top = top->next) {
        if (top->op != LEAP_OP_DECLARE ||
            (top->role != LEAP_ROLE_UNCONSTRAINED && top->role != LEAP_ROLE_GIVEN))
            continue;
        const double count = fmax(leap_array_bytes(top, values), 0) / sizeof(double);
        counts.all += count;
        counts.local += top->is_sharded ? count : 0;
    }
    return counts;
}

leap_parameter_counts leap_count_parameters(const leap_ir *ir, const leap_data_view *view)
{
    return count_parameters(ir, leap_evaluate_setup(ir, view));
}

/* The position and the result have a shard's own local parameters only. */
static leap_bytes measure_entry(const leap_ir *ir, const leap_node *entry, const double *values)
{
    const double local_bytes = count_parameters(ir, values).local * sizeof(double);
    leap_bytes sum = {0};
    for (const leap_node *top = entry->body->first; top; top = top->next) {
        if (leap_ir_is_array(top))
            add(&sum, top, values);
        if (top == ir->result || top->storage == LEAP_STORAGE_INPUT)
            sum = (leap_bytes){sum.sharded + local_bytes, fmax(sum.whole - local_bytes, 0)};
    }
    return sum;
}

double leap_bytes_of_shard(leap_bytes bytes, int n_shards)
{
    return bytes.whole + bytes.sharded / n_shards;
}

const leap_node *leap_halo_source(const leap_node *array)
{
    const leap_node *next = array->next;
    if (!next || leap_ir_written_memory(next) != array)
        return NULL;
    if (next->op == LEAP_OP_MOVE && next->n_args > LEAP_MOVE_SOURCE)
        return next->args[LEAP_MOVE_SOURCE];
    return next->op == LEAP_OP_FETCH ? next->args[1] : NULL;
}

/* What the setup block's arrays take during one of its statements. With one shard, a halo is its
 * array's own memory. With several, it is a copy that is taken to be about a block long. */
static leap_bytes measure_setup(const leap_numbering *numbering, const leap_node *now,
                                const double *values, leap_node *const *last_users, int *n_halos,
                                double *halos)
{
    leap_bytes sum = {0};
    for (const leap_node *array = now; array; array = array->previous) {
        if (!leap_ir_is_array(array))
            continue;
        /* Rows that move give up their memory as they go. */
        const leap_node *last = last_users[array->id];
        const int is_live = leap_order_of(numbering, last) >= leap_order_of(numbering, now) &&
                            !(last->is_last_use && last == now->next && array != now);
        const int n_holders = is_live + n_halos[array->id];
        n_halos[array->id] = 0;
        if (leap_halo_source(array)) {
            n_halos[leap_halo_source(array)->id] += is_live;
        } else if (array->purpose == LEAP_PURPOSE_SHIFTS) {
            *halos += n_holders * fmax(leap_array_bytes(array, values), 0);
        } else if (n_holders > 0) {
            add(&sum, array, values);
            *halos += (n_holders - 1) * fmax(leap_array_bytes(array, values), 0);
        }
    }
    return sum;
}

/* How often the trace of a border looks up a row in the data, over all shards. A lag reaches only a
 * few other rows, and the slices of ragged groups are taken to do so too. */
static double count_lookups(leap_ir *ir, const leap_node *plan, const double *values)
{
    double count = 0;
    LEAP_EACH_NODE (reach, ir) {
        if (reach->op != LEAP_OP_REACH || reach->args[0] != plan->args[1] ||
            !leap_loops_over_data(ir, leap_ir_top(reach)))
            continue;
        double n_runs = 1;
        for (const leap_node *at = reach->parent->owner; at; at = at->parent->owner)
            n_runs *= at->op == LEAP_OP_FOR ? values[at->args[0]->id] : 1;
        count += fmax(n_runs, 0);
    }
    return count;
}

/* A row of a packed border is in the array and in two shards' messages, besides its entries in
 * their lists (runtime/borders.c). */
static void measure_borders(leap_ir *ir, const double *values, leap_footprint *found)
{
    enum { N_COPIES = 3, LIST_BYTES = 26 };
    for (const leap_node *plan = ir->setup.first; plan; plan = plan->next) {
        if (plan->op != LEAP_OP_PLAN_BORDER || !leap_ir_last_arg(plan)->integer)
            continue;
        const double n_lookups = count_lookups(ir, plan, values);
        const double row_bytes =
            LIST_BYTES + N_COPIES * sizeof(double) * fmax(values[plan->args[3]->id], 0);
        found->reached += n_lookups * row_bytes;
        found->reachable += n_lookups > 0 ? fmax(values[plan->args[2]->id], 0) * row_bytes : 0;
    }
}

leap_footprint leap_find_footprint(leap_ir *ir, const leap_data_view *view)
{
    const double *values = leap_evaluate_setup(ir, view);
    leap_node *const *last_users = leap_find_last_users(ir);
    int *n_halos = LEAP_NEW_BY_ID(ir, int);
    const leap_parameter_counts counts = count_parameters(ir, values);
    leap_footprint found = {.draw = measure_entry(ir, ir->write, values),
                            .chain_parts = measure_entry(ir, ir->density, values),
                            .n_parameters = counts.all,
                            .n_local_parameters = counts.local};
    const leap_numbering numbering = leap_ir_number(ir);
    for (leap_node *top = ir->setup.first; top != ir->density->next; top = top->next) {
        if (!leap_ir_is_array(top) && top != ir->density)
            continue;
        found.kept_halos = 0;
        found.kept = measure_setup(&numbering, top, values, last_users, n_halos, &found.kept_halos);
        found.halos = fmax(found.halos, found.kept.sharded + found.kept_halos);
        found.loading.sharded = fmax(found.loading.sharded, found.kept.sharded);
        found.loading.whole = fmax(found.loading.whole, found.kept.whole);
    }
    found.halos -= found.loading.sharded;
    measure_borders(ir, values, &found);
    return found;
}
