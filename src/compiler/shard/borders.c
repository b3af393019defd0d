/* Lets a divided loop of the density reach rows of its sharded arrays that other shards own. Such
 * an array gets *margins* below and above its block, as wide as the shard reaches. The setup block
 * finds which rows there are really reached: the *border*. In each pass the shards exchange those,
 * before a loop that loads them or after one that stores them. */
#include "compiler/shard/shard.h"

typedef struct {
    leap_ir *ir;
    leap_builder b;
    leap_node *array, *total;
    leap_ir_range own;
    leap_node *margins[2]; /* below and above: slots while they are found, and then their values */
    leap_node *is_reached; /* for each row of the block and its margins */
} bordered;

static leap_node *exists(const bordered *a, leap_builder *b, leap_node *row)
{
    return leap_lies_in(b, row, (leap_ir_range){leap_ir_int(a->ir, 0), a->total});
}

static void widen_margins(leap_builder *b, leap_node *row, const leap_node_map *copies,
                          void *context)
{
    (void)copies;
    const bordered *a = context;
    leap_node *place = leap_ir_binary(b, LEAP_OP_SUBTRACT, row, a->own.first);
    leap_node *const needed[] = {
        leap_ir_unary(b, LEAP_OP_NEGATE, place),
        leap_ir_offset(b, leap_ir_binary(b, LEAP_OP_SUBTRACT, place, a->own.count), 1)};
    for (int side = 0; side < 2; side++) {
        leap_node *known = leap_ir_load(b, a->margins[side], NULL);
        leap_node *is_wider = leap_ir_binary(b, LEAP_OP_AND, exists(a, b, row),
                                             leap_ir_binary(b, LEAP_OP_LESS, known, needed[side]));
        leap_ir_write(b, LEAP_OP_STORE, a->margins[side], NULL,
                      leap_ir_select(b, is_wider, needed[side], known));
    }
}

/* The row that an array holds first, once it has its margins. */
static leap_node *find_lowest(bordered *a)
{
    return leap_ir_binary(&a->b, LEAP_OP_SUBTRACT, a->own.first, a->margins[0]);
}

static void mark_row(leap_builder *b, leap_node *row, const leap_node_map *copies, void *context)
{
    (void)copies;
    const bordered *a = context;
    leap_node *place = leap_ir_binary(
        b, LEAP_OP_ADD, leap_ir_binary(b, LEAP_OP_SUBTRACT, row, a->own.first), a->margins[0]);
    leap_ir_write(b, LEAP_OP_STORE, a->is_reached, &place, leap_ir_int(a->ir, 1))->is_speculative =
        true;
}

static bool crosses_border(const leap_node *access, const leap_node *array)
{
    return access->is_remote && access->args[0] == array && !access->is_at_home;
}

/* Appends those in the statements from first up to end. */
static leap_node_list list_crossings(const bordered *a, leap_node *first, const leap_node *end)
{
    leap_node_list found = {0};
    for (; first != end; first = first->next)
        LEAP_EACH_WITHIN (node, first)
            if (crosses_border(node, a->array))
                leap_list_append(a->ir, &found, node);
    return found;
}

static void add_margins(bordered *a, leap_node_list crossings)
{
    for (int side = 0; side < 2; side++) {
        a->margins[side] = leap_ir_slot(&a->b, "margin", leap_ir_int(a->ir, 0));
        a->margins[side]->purpose = LEAP_PURPOSE_SURPLUS;
    }
    leap_trace_rows(&a->b, crossings, widen_margins, a);
    leap_node **n_rows = &a->array->args[a->array->axis];
    for (int side = 0; side < 2; side++) {
        a->margins[side] = leap_ir_load(&a->b, a->margins[side], NULL);
        *n_rows = leap_ir_binary(&a->b, LEAP_OP_ADD, *n_rows, a->margins[side]);
    }
}

/* One exchange serves the statements from first up to end. */
static void add_exchange(bordered *a, leap_node *first, const leap_node *end)
{
    const leap_node_list crossings = list_crossings(a, first, end);
    if (crossings.count == 0)
        return;
    leap_node *n_rows = a->array->args[a->array->axis];
    a->is_reached = leap_trace_memory(&a->b, "is_reached", sizeof(int8_t), n_rows);
    a->is_reached->fill = leap_ir_int(a->ir, 0);
    leap_trace_rows(&a->b, crossings, mark_row, a);
    leap_node *plan =
        leap_add_plan(&a->b, LEAP_OP_PLAN_BORDER, 4,
                      (leap_node *[]){a->is_reached, n_rows, a->margins[0], a->total});
    const bool is_put = crossings.nodes[0]->op == LEAP_OP_STORE;
    leap_builder b = (is_put ? leap_builder_after : leap_builder_before)(a->ir, first);
    b.span = crossings.nodes[0]->span;
    leap_ir_add(&b, LEAP_OP_EXCHANGE, LEAP_IR_VOID, 2, (leap_node *[]){a->array, plan})->is_put =
        is_put;
}

static void count_from_lowest(bordered *a)
{
    leap_node *lowest = find_lowest(a);
    LEAP_EACH_WITHIN (node, a->ir->density) {
        if (node->op == LEAP_OP_SCAN && node->args[0] == a->array)
            node->args[LEAP_SCAN_MARGIN] = a->margins[0];
        if (!leap_ir_is_access(node) || node->args[0] != a->array)
            continue;
        leap_builder b = leap_builder_before(a->ir, node);
        leap_node **row = &node->args[1 + a->array->axis];
        *row = node->is_remote ? leap_ir_binary(&b, LEAP_OP_SUBTRACT, *row, lowest)
                               : leap_ir_binary(&b, LEAP_OP_ADD, *row, a->margins[0]);
        node->is_remote = node->is_at_home = false;
    }
}

static void make_border(leap_ir *ir, leap_node *array)
{
    bordered a = {ir, leap_builder_before(ir, ir->density), array,
                  .total = leap_total_of(ir, array)};
    a.b.span = array->span;
    a.own = leap_own_block(&a.b, a.total);
    a.margins[0] = leap_ir_int(ir, 0);
    const leap_node_list crossings = list_crossings(&a, array, NULL);
    if (crossings.count > 0)
        add_margins(&a, crossings);
    leap_node *rows = leap_first_row_loop(ir);
    for (leap_node *top = array; top != rows; top = top->next)
        add_exchange(&a, top, top->next);
    add_exchange(&a, rows, NULL);
    count_from_lowest(&a);
}

void leap_make_borders(leap_ir *ir)
{
    for (leap_node *top = ir->density->body->first; top; top = top->next)
        if (top->is_sharded)
            make_border(ir, top);
}
