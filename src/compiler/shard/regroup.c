/* A vector of rows runs both sides of a branch if its rows disagree, and so does a warp. Where data
 * alone decide a costly branch, the rows that take it are moved together, once, in the setup block.
 *
 * They move within blocks, so that every thread still gets its share of each side. */
#include "compiler/analysis/cost.h"
#include "compiler/opt/opt.h"
#include "compiler/shard/shard.h"

/* A row's distance from its first place must fit in two bytes. */
enum { BLOCK_ROWS = 2048, SHIFT_BYTES = 2, MIN_BRANCH_COST = 32 };

typedef struct {
    leap_ir *ir;
    leap_node *loop;
    leap_node_list arrays; /* those that the loop reads at its own row */
} regrouper;

static leap_node *find_branch(const leap_node *loop)
{
    leap_node *best = NULL;
    double most = MIN_BRANCH_COST;
    for (leap_node *node = loop->body->first; node; node = node->next) {
        if (node->op == LEAP_OP_IF && node->args[0]->varies == LEAP_BY_ROW &&
            leap_count_instructions(node) >= most) {
            best = node;
            most = leap_count_instructions(node);
        }
    }
    return best;
}

bool leap_reads_own_row(const leap_node *loop, const leap_node *node)
{
    return node->op == LEAP_OP_LOAD && node->args[0]->tile && node->args[1] == loop;
}

/* Whether anything but the loop's reading of its own rows will use the array once they have moved.
 * A halo may share its array's memory, and so may moved rows. */
static bool has_other_readers(const regrouper *r, const leap_node *array)
{
    LEAP_EACH_NODE (node, r->ir)
        for (int i = 0; i < node->n_args; i++)
            if (node->args[i] == array &&
                (node->op == LEAP_OP_FETCH || node->op == LEAP_OP_MOVE ||
                 (leap_ir_top(node)->op == LEAP_OP_ENTRY &&
                  !(leap_ir_within(node, r->loop) && leap_reads_own_row(r->loop, node)))))
                return true;
    return false;
}

/* Returns false if a matrix would have to be held twice. */
static bool list_arrays(regrouper *r)
{
    LEAP_EACH_WITHIN (node, r->loop) {
        if (!leap_reads_own_row(r->loop, node) || leap_list_has(&r->arrays, node->args[0]))
            continue;
        leap_list_append(r->ir, &r->arrays, node->args[0]);
        if (node->args[0]->n_args > 1 && has_other_readers(r, node->args[0]))
            return false;
    }
    return true;
}

static leap_node *new_column(const regrouper *r, leap_builder *b, leap_ir_type type,
                             const char *name, int bytes)
{
    leap_node *column = leap_ir_memory(b, type, name, 1, r->loop->args);
    column->tile = r->loop->lanes;
    column->is_sharded = true;
    column->bytes = bytes;
    return column;
}

static leap_node *copy_for_loop(const regrouper *r, leap_builder *b, leap_node *array)
{
    leap_node *copy = new_column(r, b, array->type, array->name, array->bytes);
    copy->declaration = array->declaration;
    copy->purpose = LEAP_PURPOSE_COPY;
    copy->span = r->loop->span;
    leap_node *row = leap_ir_open(b, LEAP_OP_FOR, r->loop->args[0]);
    leap_ir_write(b, LEAP_OP_STORE, copy, &row, leap_ir_load(b, array, &row));
    leap_ir_close(b, row);
    LEAP_EACH_WITHIN (node, r->loop)
        if (leap_reads_own_row(r->loop, node) && node->args[0] == array)
            node->args[0] = copy;
    return copy;
}

static void swap_rows(leap_builder b, leap_node *array, leap_node *row, leap_node *other)
{
    leap_node *here[LEAP_IR_MAX_RANK] = {row}, *there[LEAP_IR_MAX_RANK] = {other};
    for (int d = 1; d < array->n_args; d++)
        here[d] = there[d] = leap_ir_open(&b, LEAP_OP_FOR, array->args[d]);
    leap_node *mine = leap_ir_load(&b, array, here), *theirs = leap_ir_load(&b, array, there);
    leap_ir_write(&b, LEAP_OP_STORE, array, here, theirs);
    leap_ir_write(&b, LEAP_OP_STORE, array, there, mine);
}

/* Swaps each row that meets the condition with its block's first that does not. shift receives
 * the way from each row's new place back to its old one. */
static void move_rows(const regrouper *r, leap_builder *b, const leap_node *condition,
                      leap_node *shift)
{
    leap_ir *ir = r->ir;
    leap_node_map *copies = leap_map_create(ir->arena);
    leap_node *front_slot = leap_ir_slot(b, "front", leap_ir_int(ir, 0));
    leap_node *row = leap_map_put(copies, r->loop, leap_ir_open(b, LEAP_OP_FOR, r->loop->args[0]));
    leap_node *place = leap_ir_binary(b, LEAP_OP_MODULO, row, leap_ir_int(ir, BLOCK_ROWS));
    leap_node *is_first = leap_ir_binary(b, LEAP_OP_EQUAL, place, leap_ir_int(ir, 0));
    leap_node *front = leap_ir_select(b, is_first, row, leap_ir_load(b, front_slot, NULL));
    leap_ir_write(b, LEAP_OP_STORE, front_slot, NULL, front);
    leap_ir_write(b, LEAP_OP_STORE, shift, &row, leap_ir_int(ir, 0));
    leap_copy_data_work(b, r->loop->body, false, copies);
    leap_ir_open(b, LEAP_OP_IF, leap_map_get(copies, condition));
    for (int i = 0; i < r->arrays.count; i++)
        swap_rows(*b, r->arrays.nodes[i], row, front);
    leap_node *distance = leap_ir_binary(b, LEAP_OP_SUBTRACT, row, front);
    leap_ir_write(b, LEAP_OP_STORE, shift, &row,
                  leap_ir_binary(b, LEAP_OP_SUBTRACT, leap_ir_load(b, shift, &front), distance));
    leap_ir_write(b, LEAP_OP_STORE, shift, &front, distance);
    leap_ir_write(b, LEAP_OP_STORE, front_slot, NULL, leap_ir_offset(b, front, 1));
}

void leap_restore_row_index(leap_ir *ir, leap_node *loop, leap_node *shift, leap_node *offset)
{
    leap_builder b = leap_builder_at_start(ir, loop->body);
    leap_node *old =
        leap_ir_binary(&b, LEAP_OP_ADD, loop,
                       leap_ir_binary(&b, LEAP_OP_ADD, leap_ir_load(&b, shift, &loop), offset));
    LEAP_EACH_WITHIN (node, loop)
        for (int i = leap_reads_own_row(loop, node) ? 2 : 0; i < node->n_args && node != old; i++)
            if (node->args[i] == loop)
                node->args[i] = old;
}

void leap_regroup_rows(leap_ir *ir)
{
    leap_hide_density_data(ir, true);
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop)) {
        /* A barrier must not run for a row until the checks of all earlier rows have passed. */
        if (leap_effects(ir, loop) & (LEAP_EFFECT_CALLS | LEAP_EFFECT_UNBOUNDED))
            continue;
        regrouper r = {.ir = ir, .loop = loop};
        const leap_node *branch = find_branch(loop);
        if (branch && list_arrays(&r)) {
            leap_builder setup = leap_builder_before(ir, ir->density);
            setup.span = branch->span;
            for (int i = 0; i < r.arrays.count; i++)
                if (has_other_readers(&r, r.arrays.nodes[i]))
                    r.arrays.nodes[i] = copy_for_loop(&r, &setup, r.arrays.nodes[i]);
            leap_node *shift = new_column(&r, &setup, LEAP_IR_INT, "column", SHIFT_BYTES);
            move_rows(&r, &setup, branch->args[0], shift);
            leap_restore_row_index(ir, loop, shift, leap_ir_int(ir, 0));
            loop->is_shuffled = true;
            leap_add_note(ir, branch->span, "rows are regrouped by this branch");
        }
    }
    leap_hide_density_data(ir, false);
    leap_dce(ir);
}
