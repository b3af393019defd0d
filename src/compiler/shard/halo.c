/* Gives each shard the rows that it reads outside its own block, for lags, ragged groups and lists
 * of rows. Before a statement with remote loads, a copy of just its loops and indices finds the
 * range of rows that they reach, and the shards exchange that range. The copy ignores branches,
 * which can only widen it. A loop of the setup block that every shard runs whole is cut into
 * chunks, and gets a halo for each. */
#include "compiler/shard/shard.h"

/* A chunk has at most this many iterations, and a shard's share of the loop is at least this many
 * chunks. */
enum { MAX_CHUNK = 1 << 14, CHUNKS_PER_SHARD = 16 };

bool leap_slice_index(leap_ir *ir, leap_node *load, int axis, leap_node_list *slice)
{
    leap_node *top = leap_ir_top(load);
    const leap_node *array = load->args[0];
    leap_node *statement =
        leap_is_draw_array(ir, array) ? leap_ir_statement_in(array->parent, load) : top;
    return !leap_ir_writes(statement, array) &&
           leap_extend_slice(ir, top, load->args[1 + axis], slice);
}

bool leap_can_stream(leap_ir *ir, leap_node *load, int axis)
{
    leap_node *top = leap_ir_top(load);
    leap_node_list slice = {0};
    if (top->op != LEAP_OP_FOR || !leap_slice_index(ir, load, axis, &slice))
        return false;
    LEAP_EACH_WITHIN (node, top) {
        /* Through such an index, each chunk could reach all the rows. */
        bool is_scattered =
            node->op == LEAP_OP_LOAD || node->op == LEAP_OP_MODULO ||
            (node->op == LEAP_OP_FOR && node != top && node->args[0]->op != LEAP_OP_CONSTANT);
        if (node->is_divided || (is_scattered && leap_list_has(&slice, node)))
            return false;
    }
    return leap_list_has(&slice, top);
}

typedef struct {
    leap_ir *ir;
    leap_builder b;
    leap_node *array, *total; /* the sharded array, and its rows on all shards */
    leap_node *low, *high;    /* scalar slots: the range found so far */
} range_finder;

/* Extends the range to hold the row, if the array has such a row. */
static void widen(leap_builder *b, leap_node *row, const leap_node_map *copies, void *context)
{
    (void)copies;
    const range_finder *f = context;
    leap_node *exists = leap_ir_binary(
        b, LEAP_OP_AND, leap_ir_binary(b, LEAP_OP_LESS_EQUAL, leap_ir_int(f->ir, 0), row),
        leap_ir_binary(b, LEAP_OP_LESS, row, f->total));
    leap_node *low = leap_ir_load(b, f->low, NULL), *high = leap_ir_load(b, f->high, NULL);
    leap_node *is_below =
        leap_ir_binary(b, LEAP_OP_AND, exists, leap_ir_binary(b, LEAP_OP_LESS, row, low));
    leap_node *is_above =
        leap_ir_binary(b, LEAP_OP_AND, exists, leap_ir_binary(b, LEAP_OP_LESS_EQUAL, high, row));
    leap_ir_write(b, LEAP_OP_STORE, f->low, NULL, leap_ir_select(b, is_below, row, low));
    leap_ir_write(b, LEAP_OP_STORE, f->high, NULL,
                  leap_ir_select(b, is_above, leap_ir_offset(b, row, 1), high));
}

/* What a load's index comes from. */
typedef struct {
    const leap_node *divided; /* that loop, or NULL if the index is the same on all shards */
    bool is_remote;           /* another remote load, whose halo must come first */
} origin;

static origin find_origin(leap_ir *ir, leap_node *load)
{
    leap_node_list slice = {0};
    if (!leap_slice_index(ir, load, 0, &slice))
        leap_ir_refuse(ir, load->span, "a bug in the compiler: no halo for %s",
                       load->args[0]->name);
    origin found = {0};
    for (int i = 0; i < slice.count; i++) {
        found.divided = slice.nodes[i]->is_divided ? slice.nodes[i] : found.divided;
        found.is_remote |= slice.nodes[i]->is_remote;
    }
    return found;
}

/* Fetches the range from the other shards. One within the shard's own block becomes that block,
 * which needs no copy. */
static leap_node *fetch(range_finder *f, leap_node **first)
{
    leap_builder *b = &f->b;
    leap_node *low = leap_ir_load(b, f->low, NULL), *high = leap_ir_load(b, f->high, NULL);
    leap_ir_range own = leap_own_block(b, f->total);
    leap_node *end = leap_ir_binary(b, LEAP_OP_ADD, own.first, own.count);
    leap_node *is_own =
        leap_ir_binary(b, LEAP_OP_AND, leap_ir_binary(b, LEAP_OP_LESS_EQUAL, own.first, low),
                       leap_ir_binary(b, LEAP_OP_LESS_EQUAL, high, end));
    *first = leap_ir_select(b, is_own, own.first, low);
    leap_node *count =
        leap_ir_select(b, is_own, own.count, leap_ir_binary(b, LEAP_OP_SUBTRACT, high, low));
    leap_node *halo = leap_ir_add_like(b, f->array, f->array->args);
    halo->args[0] = count;
    halo->storage = LEAP_STORAGE_HOSTED;
    halo->fill = NULL;
    leap_ir_add(b, LEAP_OP_FETCH, LEAP_IR_VOID, 4,
                (leap_node *[]){halo, f->array, f->total, *first});
    return halo;
}

/* For a range that all shards want: each adds its own rows of it to an array of zeros. */
static leap_node *share_by_sum(range_finder *f, leap_node **first)
{
    leap_builder *b = &f->b;
    leap_node *array = f->array, *dims[LEAP_IR_MAX_RANK], *index[LEAP_IR_MAX_RANK];
    *first = leap_ir_load(b, f->low, NULL);
    leap_node *count = leap_ir_binary(b, LEAP_OP_SUBTRACT, leap_ir_load(b, f->high, NULL), *first);
    for (int d = 0; d < array->n_args; d++)
        dims[d] = d == 0 ? leap_ir_not_negative(b, count) : array->args[d];
    leap_node *halo = leap_ir_memory(b, array->type, array->name, array->n_args, dims);
    halo->fill = leap_ir_zero(f->ir, array->type);
    halo->declaration = array->declaration;
    halo->purpose = LEAP_PURPOSE_COMMON_HALO;
    const leap_ir_range own = leap_own_block(b, f->total);
    leap_node *loop = leap_ir_open(b, LEAP_OP_FOR, halo->args[0]);
    leap_node *row = leap_ir_binary(b, LEAP_OP_ADD, loop, *first);
    leap_ir_open(b, LEAP_OP_IF, leap_lies_in(b, row, own));
    index[0] = leap_ir_binary(b, LEAP_OP_SUBTRACT, row, own.first);
    for (int d = 1; d < array->n_args; d++)
        index[d] = leap_ir_open(b, LEAP_OP_FOR, array->args[d]);
    leap_node *value = leap_ir_load(b, array, index);
    index[0] = loop;
    leap_ir_write(b, LEAP_OP_STORE, halo, index, value);
    leap_ir_close(b, loop);
    leap_ir_add(b, LEAP_OP_REDUCE, LEAP_IR_VOID, 1, &halo)->reduction = LEAP_REDUCTION_SUM;
    return halo;
}

/* Serves loads of one array, which lie in the region, from a halo made at the builder. */
static void open_halo(leap_builder at, leap_node *region, leap_node_list loads, bool is_common)
{
    leap_ir *ir = at.ir;
    range_finder f = {.ir = ir,
                      .b = at,
                      .array = loads.nodes[0]->args[0],
                      .total = leap_block_of(ir, loads.nodes[0]->args[0]).total};
    f.b.span = loads.nodes[loads.count - 1]->span;
    f.low = leap_ir_slot(&f.b, "low", leap_ir_int(ir, INT64_MAX));
    f.high = leap_ir_slot(&f.b, "high", leap_ir_int(ir, 0));
    leap_trace(&f.b, region, loads, widen, &f);
    leap_node *first = NULL, *halo = is_common ? share_by_sum(&f, &first) : fetch(&f, &first);
    halo->span = f.b.span;
    for (int i = 0; i < loads.count; i++) {
        leap_node *load = loads.nodes[i];
        leap_builder b = leap_builder_before(ir, load);
        load->args[0] = halo;
        load->args[1] = leap_ir_binary(&b, LEAP_OP_SUBTRACT, load->args[1], first);
        load->is_remote = false;
    }
}

/* The loop becomes one chunk of itself, inside a loop over the chunks. */
static void cut_into_chunks(leap_ir *ir, leap_node *loop)
{
    leap_builder b = leap_builder_before(ir, loop);
    leap_node *total = leap_ir_not_negative(&b, loop->args[0]);
    leap_node *n_shards = leap_ir_add(&b, LEAP_OP_N_SHARDS, LEAP_IR_INT, 0, NULL);
    leap_node *n_parts =
        leap_ir_binary(&b, LEAP_OP_MULTIPLY, leap_ir_int(ir, CHUNKS_PER_SHARD), n_shards);
    leap_node *part = leap_ir_offset(&b, leap_ir_binary(&b, LEAP_OP_DIVIDE, total, n_parts), 1);
    leap_node *length = leap_ir_lesser(&b, part, leap_ir_int(ir, MAX_CHUNK));
    leap_node *chunk = leap_ir_open(
        &b, LEAP_OP_FOR, leap_ir_offset(&b, leap_ir_binary(&b, LEAP_OP_DIVIDE, total, length), 1));
    leap_node *start = leap_ir_binary(&b, LEAP_OP_MULTIPLY, chunk, length);
    loop->args[0] = leap_ir_lesser(&b, length, leap_ir_binary(&b, LEAP_OP_SUBTRACT, total, start));
    leap_ir_move(&b, loop);
    b = leap_builder_at_start(ir, loop->body);
    leap_node *row = leap_ir_add(&b, LEAP_OP_ADD, LEAP_IR_INT, 2, (leap_node *[]){loop, start});
    leap_ir_redirect(loop, loop, row);
    row->args[0] = loop;
}

/* Each load gets its own halo, since two may be far apart. Returns the loop's statement. */
static leap_node *stream(leap_ir *ir, leap_node *loop)
{
    leap_node_list loads = {0};
    LEAP_EACH_WITHIN (load, loop)
        if (load->is_remote && leap_can_stream(ir, load, 0))
            leap_list_append(ir, &loads, load);
    if (loads.count > 0)
        cut_into_chunks(ir, loop);
    for (int i = 0; i < loads.count; i++)
        open_halo(leap_builder_before(ir, loop), loop, (leap_node_list){1, &loads.nodes[i]}, true);
    return leap_ir_top(loop);
}

/* Only the loads of one divided loop share a halo: y[N] may be far from a shard's y[n - 1]. */
static void serve(leap_ir *ir, leap_node *first)
{
    leap_node *top = leap_ir_top(first);
    const leap_node *divided = find_origin(ir, first).divided;
    leap_node_list loads = {0};
    leap_list_append(ir, &loads, first);
    LEAP_EACH_WITHIN (load, top) {
        if (load == first || !load->is_remote || load->args[0] != first->args[0])
            continue;
        const origin found = find_origin(ir, load);
        if (divided && found.divided == divided && !found.is_remote)
            leap_list_append(ir, &loads, load);
    }
    open_halo(leap_builder_before(ir, top->op == LEAP_OP_ENTRY ? ir->density : top), top, loads,
              !divided);
}

void leap_make_halos(leap_ir *ir)
{
    for (leap_node *top = ir->setup.first; top; top = top->next)
        top = stream(ir, top);
    LEAP_EACH_NODE (node, ir)
        if (node->is_remote && leap_is_data_load(ir, node))
            serve(ir, node);
}
