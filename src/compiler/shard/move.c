/* Moves each row of a row loop to the shard that owns its group, once, in the setup block. The
 * loop's reads of that group's effects are then of the shard's own.
 *
 * The shards own equal numbers of groups, which may have very unequal numbers of rows. So rows may
 * *spill* to the next shards, and reach their groups through a border. */
#include "compiler/ir/describe.h"
#include "compiler/opt/opt.h"
#include "compiler/shard/shard.h"

typedef struct {
    leap_ir *ir;
    leap_node *loop;
    leap_builder b;
    leap_node *n_groups;
    leap_node *destinations, *route; /* see leap_runtime.route */
    leap_node *count;                /* of this shard's rows afterwards */
} mover;

/* The inverse of leap_own_block. A row with no valid group never reads one, and so stays. */
static void store_destination(leap_builder *b, leap_node *group, const leap_node_map *copies,
                              void *context)
{
    const mover *m = context;
    leap_node *n_shards = leap_ir_add(b, LEAP_OP_N_SHARDS, LEAP_IR_INT, 0, NULL);
    leap_node *least = leap_ir_binary(b, LEAP_OP_DIVIDE, m->n_groups, n_shards);
    leap_node *spare = leap_ir_binary(b, LEAP_OP_MODULO, m->n_groups, n_shards);
    leap_node *most = leap_ir_offset(b, least, 1);
    leap_node *is_early =
        leap_ir_binary(b, LEAP_OP_LESS, group, leap_ir_binary(b, LEAP_OP_MULTIPLY, spare, most));
    leap_node *owner = leap_ir_binary(
        b, LEAP_OP_DIVIDE,
        leap_ir_select(b, is_early, group, leap_ir_binary(b, LEAP_OP_SUBTRACT, group, spare)),
        leap_ir_select(b, is_early, most, least));
    leap_node *is_valid =
        leap_lies_in(b, group, (leap_ir_range){leap_ir_int(m->ir, 0), m->n_groups});
    leap_node *row = leap_copy_of(copies, m->loop);
    leap_ir_write(
        b, LEAP_OP_STORE, m->destinations, &row,
        leap_ir_select(b, is_valid, owner, leap_ir_add(b, LEAP_OP_SHARD, LEAP_IR_INT, 0, NULL)));
}

static leap_node *read_route(mover *m, int word)
{
    return leap_ir_load(&m->b, m->route, (leap_node *[]){leap_ir_int(m->ir, word)});
}

static void find_route(mover *m, leap_node *key)
{
    leap_builder *b = &m->b;
    m->n_groups = leap_total_of(m->ir, key->args[0]);
    leap_node *n_rows =
        leap_ir_select(b, leap_has_other_shards(b), m->loop->args[0], leap_ir_int(m->ir, 0));
    m->destinations = leap_ir_memory(b, LEAP_IR_INT, "destinations", 1, &n_rows);
    m->destinations->bytes = sizeof(int16_t);
    m->destinations->purpose = LEAP_PURPOSE_SURPLUS;
    leap_trace_rows(b, (leap_node_list){1, &key}, store_destination, m);
    leap_node *const args[] = {m->destinations, m->loop->args[1],
                               leap_ir_bool(m->ir, m->loop->may_spill)};
    m->route = leap_add_plan(b, LEAP_OP_ROUTE, LEAP_ROUTE_WORDS, LEAP_COUNT(args), args);
    m->count = leap_ir_binary(b, LEAP_OP_ADD, m->loop->args[0], read_route(m, LEAP_ROUTE_GAIN));
}

/* Fills a new array with the rows of another, or if that is NULL with their shifts. */
static void add_move(mover *m, leap_node *moved, leap_node *array)
{
    moved->args[0] = m->count;
    moved->storage = LEAP_STORAGE_HOSTED;
    moved->fill = NULL;
    leap_node *const args[] = {moved, m->route, m->destinations, m->loop->args[1], array};
    leap_ir_add(&m->b, LEAP_OP_MOVE, LEAP_IR_VOID, LEAP_MOVE_SOURCE + (array != NULL), args);
}

static void move_arrays(mover *m)
{
    leap_node_map *copies = leap_map_create(m->ir->arena);
    LEAP_EACH_WITHIN (load, m->loop) {
        if (!leap_is_data_load(m->ir, load) || !load->args[0]->is_sharded)
            continue;
        leap_node *array = load->args[0];
        if (!leap_reads_own_row(m->loop, load))
            leap_ir_refuse(m->ir, load->span, "a bug in the compiler: %s cannot move", array->name);
        if (!leap_map_has(copies, array)) {
            leap_node *moved = leap_ir_copy(&m->b, array, copies);
            const leap_node *content = leap_fate_of(m->ir, array)->becomes;
            moved->declaration = (content ? content : array)->declaration;
            add_move(m, moved, array);
        }
        load->args[0] = leap_copy_of(copies, array);
    }
}

static void move_loop(leap_ir *ir, leap_node *loop, leap_node *key)
{
    mover m = {ir, loop, .b = leap_builder_before(ir, ir->density)};
    m.b.span = loop->span;
    find_route(&m, key);
    move_arrays(&m);
    leap_node *shift = leap_ir_memory(&m.b, LEAP_IR_INT, "column", 1, &m.count);
    shift->tile = loop->lanes;
    shift->is_sharded = true;
    shift->purpose = LEAP_PURPOSE_SHIFTS;
    shift->bytes = loop->shift_bytes % (int)sizeof(int64_t);
    add_move(&m, shift, NULL);
    leap_restore_row_index(ir, loop, shift, read_route(&m, LEAP_ROUTE_OFFSET));
    loop->args[0] = m.count;
    loop->is_shuffled = true;
    LEAP_EACH_WITHIN (load, loop)
        load->is_colocated &= !loop->may_spill;
    leap_add_note(ir, loop->span,
                  leap_arena_format(ir->arena, "each row moves to the shard that holds its %s",
                                    leap_describe_memory(ir, key->args[0], key)));
    if (loop->may_spill)
        leap_add_note(ir, loop->span, "a shard that would get too many rows passes some on");
}

void leap_move_rows(leap_ir *ir)
{
    bool has_moved = false;
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop)) {
        leap_node *key = loop;
        while (key && !key->is_colocated)
            key = leap_ir_walk(key, loop);
        if (key)
            move_loop(ir, loop, key);
        has_moved |= key != NULL;
    }
    if (!has_moved)
        return;
    leap_dce(ir);
    leap_node *const *last_users = leap_find_last_users(ir);
    for (leap_node *top = ir->setup.first; top; top = top->next)
        if (top->op == LEAP_OP_MOVE && top->n_args > LEAP_MOVE_SOURCE)
            top->is_last_use = last_users[top->args[LEAP_MOVE_SOURCE]->id] == top;
}
