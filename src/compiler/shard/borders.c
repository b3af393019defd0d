/* Lets a divided loop reach rows of its entry point's sharded arrays that other shards own. The
 * setup block finds which rows those are: the *border*. In each pass or draw the shards exchange
 * them, before a loop that loads them or after one that stores or adds to them.
 *
 * An array of the density gets *margins* below and above its block, as wide as the shard reaches,
 * so that an index needs only an offset. A draw's rows stay in the data's order, and may reach
 * anywhere. So its borders are *packed* above the block, and each access looks up its place. */
#include "compiler/shard/shard.h"

typedef struct {
    leap_ir *ir;
    leap_builder b;
    leap_node *array, *total;
    bool is_packed;
    leap_node *margins[2];  /* below and above */
    leap_node *reached;     /* of the border that is being traced */
    leap_node_list summing; /* the statements that add to a border */
} bordered;

static void reach_row(leap_builder *b, leap_node *row, const leap_node_map *copies, void *context)
{
    (void)copies;
    const bordered *a = context;
    leap_ir_add(b, LEAP_OP_REACH, LEAP_IR_VOID, 3, (leap_node *[]){a->reached, a->total, row});
}

/* Those in the statements from first up to end. */
static leap_node_list list_crossings(const bordered *a, leap_node *first, const leap_node *end)
{
    leap_node_list found = {0};
    for (; first != end; first = first->next)
        LEAP_EACH_WITHIN (node, first)
            if (node->is_remote && node->args[0] == a->array && !node->is_colocated)
                leap_list_append(a->ir, &found, node);
    return found;
}

static leap_node *count_row_words(bordered *a)
{
    leap_node *count = leap_ir_int(a->ir, a->is_packed ? 1 : a->ir->batch_width);
    for (int d = 0; d < a->array->n_args; d++)
        if (d != a->array->axis)
            count = leap_ir_binary(&a->b, LEAP_OP_MULTIPLY, count,
                                   leap_ir_not_negative(&a->b, a->array->args[d]));
    return count;
}

/* Also widens the margins to hold the border. */
static leap_node *plan_border(bordered *a, leap_node_list crossings)
{
    leap_builder *b = &a->b;
    a->reached = leap_ir_slot(b, "reached", leap_ir_int(a->ir, 0));
    leap_trace_rows(b, crossings, reach_row, a);
    leap_node *const args[] = {a->reached, a->total, count_row_words(a),
                               leap_ir_bool(a->ir, a->is_packed)};
    leap_node *plan =
        leap_add_plan(b, LEAP_OP_PLAN_BORDER, LEAP_BORDER_WORDS, LEAP_COUNT(args), args);
    for (int side = a->is_packed; side < 2; side++) {
        leap_node *word = leap_ir_int(a->ir, LEAP_BORDER_BELOW + side);
        leap_node *needed = leap_ir_load(b, plan, &word), *known = a->margins[side];
        a->margins[side] =
            leap_ir_select(b, leap_ir_binary(b, LEAP_OP_LESS, known, needed), needed, known);
    }
    return plan;
}

static void locate_row(leap_ir *ir, leap_node *access, leap_node *plan)
{
    leap_builder b = leap_builder_before(ir, access);
    leap_node **row = &access->args[1 + access->args[0]->axis];
    *row = leap_ir_add(&b, LEAP_OP_LOCATE, LEAP_IR_INT, 2, (leap_node *[]){plan, *row});
    access->is_remote = false;
}

/* One exchange serves a statement that writes the border, or all those that load from it before
 * the array next changes. Returns the statement that follows. */
static leap_node *add_exchange(bordered *a, leap_node *first)
{
    leap_node *end = first->next;
    leap_node_list crossings = list_crossings(a, first, end);
    if (crossings.count == 0)
        return end;
    const leap_span span = crossings.nodes[0]->span;
    const leap_op op = crossings.nodes[0]->op;
    while (op == LEAP_OP_LOAD && end && !leap_ir_writes(end, a->array))
        end = end->next;
    crossings = list_crossings(a, first, end);
    leap_node *plan = plan_border(a, crossings);
    for (int i = 0; a->is_packed && i < crossings.count; i++)
        locate_row(a->ir, crossings.nodes[i], plan);
    leap_builder b = (op == LEAP_OP_LOAD ? leap_builder_before : leap_builder_after)(
        a->ir, first->is_row_loop ? leap_first_row_loop(a->ir) : first);
    b.span = span;
    leap_node *exchange = leap_ir_add(&b, LEAP_OP_EXCHANGE, LEAP_IR_VOID, 3,
                                      (leap_node *[]){a->array, plan, a->margins[0]});
    exchange->is_put = op == LEAP_OP_STORE;
    exchange->is_sum = op == LEAP_OP_ADD_TO;
    if (exchange->is_sum)
        leap_list_append(a->ir, &a->summing, first);
    return end;
}

static void add_margins(bordered *a)
{
    leap_node **n_rows = &a->array->args[a->array->axis];
    for (int side = 0; side < 2; side++)
        *n_rows = leap_ir_binary(&a->b, LEAP_OP_ADD, *n_rows, a->margins[side]);
    leap_node *lowest = leap_ir_binary(&a->b, LEAP_OP_SUBTRACT,
                                       leap_own_block(&a->b, a->total).first, a->margins[0]);
    LEAP_EACH_WITHIN (node, a->array->parent->owner) {
        if (node->op == LEAP_OP_SCAN && node->args[0] == a->array)
            node->args[LEAP_SCAN_MARGIN] = a->margins[0];
        if (node->op == LEAP_OP_EXCHANGE && node->args[0] == a->array)
            node->args[2] = a->margins[0];
        if (!leap_ir_is_access(node) || node->args[0] != a->array)
            continue;
        leap_builder b = leap_builder_before(a->ir, node);
        leap_node **row = &node->args[1 + a->array->axis];
        *row = node->is_remote ? leap_ir_binary(&b, LEAP_OP_SUBTRACT, *row, lowest)
                               : leap_ir_binary(&b, LEAP_OP_ADD, *row, a->margins[0]);
        node->is_remote = node->is_colocated = false;
    }
}

/* A shard's sums for other shards' rows start from zero. */
static void clear_margins(const bordered *a, leap_node *statement)
{
    leap_node *array = a->array, *index[LEAP_IR_MAX_RANK];
    for (int side = 0; side < 2; side++) {
        leap_builder b = leap_builder_before(a->ir, statement);
        for (int d = 0; d < array->n_args; d++)
            index[d] =
                leap_ir_open(&b, LEAP_OP_FOR, d == array->axis ? a->margins[side] : array->args[d]);
        if (side == 1)
            index[array->axis] = leap_ir_binary(
                &b, LEAP_OP_ADD, index[array->axis],
                leap_ir_binary(&b, LEAP_OP_SUBTRACT, array->args[array->axis], a->margins[1]));
        leap_ir_write(&b, LEAP_OP_STORE, array, index, leap_ir_real(a->ir, 0));
    }
}

static void make_border(leap_ir *ir, leap_node *array)
{
    const bool is_packed = array->parent == ir->write->body;
    bordered a = {ir,        leap_builder_before(ir, ir->density),
                  array,     leap_total_of(ir, array),
                  is_packed, .margins = {leap_ir_int(ir, 0), leap_ir_int(ir, 0)}};
    a.b.span = array->span;
    /* The position has no room for margins. The copy comes next, and gets the border. */
    if (leap_is_view(array) && list_crossings(&a, array, NULL).count > 0) {
        leap_node *copy = leap_copy_view(ir, array);
        copy->is_sharded = true;
        copy->axis = array->axis;
        return;
    }
    for (leap_node *top = array; top;)
        top = add_exchange(&a, top);
    add_margins(&a);
    for (int i = 0; i < a.summing.count; i++)
        clear_margins(&a, a.summing.nodes[i]);
}

void leap_make_borders(leap_ir *ir)
{
    for (leap_node *top = ir->density->body->first; top; top = top->next)
        if (top->is_sharded)
            make_border(ir, top);
    for (leap_node *top = ir->write->body->first; top; top = top->next)
        if (top->is_sharded && leap_is_draw_array(ir, top))
            make_border(ir, top);
}
