/* Writes loads, stores and additions: as one vector where the lanes' words lie side by side, by a
 * transposition where a row's chains do, and otherwise lane by lane. */
#include "compiler/analysis/uniformity.h"
#include "compiler/emit/emit.h"
#include "kernels/model/abi.h"

/* How one copy of an access reaches its memory. */
typedef struct {
    const leap_node *access, *memory;
    int copy;
    const char *name;
    int chains, rows;      /* the array's copies and lanes; 1 where it has none */
    const leap_node *mask; /* the lanes that it may change, or NULL for all */
    bool is_in_row_tile; /* it is to the row loop's own row, in an array that is stored in tiles */
} address;

static const char *conjoin(const leap_emitter *e, const char *first, const char *second)
{
    return first ? LEAP_TEXT(e, "%s && %s", first, second) : second;
}

/* An access that the chains share is made in a lane if any of them is running there. */
static const char *is_running(const leap_emitter *e, const address *a, int lane)
{
    const unsigned shared = a->access->varies & e->mask->varies;
    const char *test = NULL;
    LEAP_EACH_COPY (copy, e, e->mask->varies) {
        if (leap_c_place_of(e, shared, copy) != leap_c_place_of(e, shared, a->copy))
            continue;
        const char *one = leap_c_lane(e, e->mask, copy, lane);
        test = test ? LEAP_TEXT(e, "(%s || %s)", test, one) : one;
    }
    return test;
}

static bool is_in_row_tile(const leap_emitter *e, const leap_node *access)
{
    if (!access->args[0]->tile || access->args[1] != e->row_loop)
        return false;
    for (int d = 1; d < access->args[0]->n_args; d++)
        if (access->args[1 + d]->varies & LEAP_BY_ROW)
            return false;
    return true;
}

const char *leap_c_row(const leap_emitter *e, int copy, int lane)
{
    const int vector = copy % e->n_vectors, offset = vector * e->n_rows + lane;
    if (vector > 0 && e->row_loop->has_streams)
        return LEAP_TEXT(e, "(row + %d * stream + %d)", vector, lane);
    return offset ? LEAP_TEXT(e, "(row + %d)", offset) : "row";
}

/* One lane of an index. Loading it again from its column is cheaper than taking a vector apart. */
static const char *index_in_lane(const leap_emitter *e, const leap_node *index, int copy, int lane)
{
    if (e->n_rows <= 1 || !(index->varies & LEAP_BY_ROW))
        return leap_c_lane(e, index, copy, lane);
    if (index == e->row_loop)
        return leap_c_row(e, copy, lane);
    if (index->op == LEAP_OP_ADD && index->args[1]->op == LEAP_OP_CONSTANT)
        return LEAP_TEXT(e, "(%s + %s)", index_in_lane(e, index->args[0], copy, lane),
                         leap_c_operand(e, index->args[1], 0, 1));
    if (index->op == LEAP_OP_LOAD && index->n_args == 2 && is_in_row_tile(e, index))
        return LEAP_TEXT(e, "(int64_t)%s[%s]", leap_c_name(e, index->args[0]),
                         leap_c_row(e, copy, lane));
    return leap_c_lane(e, index, copy, lane);
}

/* Whether one lane's indices are valid, or NULL if they always are. */
static const char *validity(const leap_emitter *e, const address *a, int lane, bool by_lane)
{
    const char *test = by_lane && e->mask ? is_running(e, a, lane) : NULL;
    for (int d = a->is_in_row_tile; a->access->is_speculative && d < a->memory->n_args; d++)
        test = conjoin(e, test,
                       LEAP_TEXT(e, "leap_in_range(%s, %s)",
                                 index_in_lane(e, a->access->args[1 + d], a->copy, lane),
                                 leap_c_operand(e, a->memory->args[d], 0, 1)));
    return test;
}

static bool is_tiled(const leap_node *memory)
{
    return memory->tile > 1 && memory->n_args > 1;
}

/* The element's number, from the given axis on. */
static const char *row_major(const leap_emitter *e, const address *a, int axis, int lane)
{
    const char *offset = index_in_lane(e, a->access->args[1 + axis], a->copy, lane);
    for (int d = axis + 1; d < a->memory->n_args; d++)
        offset = LEAP_TEXT(e, "(%s * %s + %s)", offset, leap_c_operand(e, a->memory->args[d], 0, 1),
                           index_in_lane(e, a->access->args[1 + d], a->copy, lane));
    return offset;
}

static const char *count_columns(const leap_emitter *e, const leap_node *memory)
{
    const char *n_columns = "1";
    for (int d = 1; d < memory->n_args; d++)
        n_columns = LEAP_TEXT(e, "%s * %s", n_columns, leap_c_operand(e, memory->args[d], 0, 1));
    return n_columns;
}

static const char *if_valid(const leap_emitter *e, const char *is_valid, const char *offset)
{
    return is_valid ? LEAP_TEXT(e, "(%s ? %s : 0)", is_valid, offset) : offset;
}

static const char *element(const leap_emitter *e, const address *a, int lane, bool by_lane)
{
    const char *offset = row_major(e, a, is_tiled(a->memory), lane);
    if (is_tiled(a->memory))
        offset = LEAP_TEXT(e, "leap_tiled(%s, %s, %s, %d)",
                           index_in_lane(e, a->access->args[1], a->copy, lane), offset,
                           count_columns(e, a->memory), a->memory->tile);
    return if_valid(e, validity(e, a, lane, by_lane), offset);
}

/* The word of an access to the row loop's own row of a tiled array. */
static const char *tiled_word(const leap_emitter *e, const address *a)
{
    const char *row =
        e->n_rows > 1 ? leap_c_row(e, a->copy, 0) : leap_c_operand(e, a->access->args[1], 0, 1);
    if (a->memory->n_args == 1)
        return row;
    const char *column = if_valid(e, validity(e, a, 0, false), row_major(e, a, 1, 0));
    const char *n_columns = count_columns(e, a->memory);
    if (e->n_rows > 1)
        return LEAP_TEXT(e, "%s * %s + %s * %d", row, n_columns, column, a->memory->tile);
    return LEAP_TEXT(e, "leap_tiled(%s, %s, %s, %d)", row, column, n_columns, a->memory->tile);
}

/* The word that a lane uses or, unless by_lane, the first of the adjacent words that all use. */
static const char *word(const leap_emitter *e, const address *a, int lane, bool by_lane)
{
    if (a->is_in_row_tile)
        return tiled_word(e, a);
    const char *offset = element(e, a, lane, by_lane);
    if (a->chains * a->rows == 1)
        return offset;
    int chain = a->chains > 1 ? leap_c_place_of(e, a->memory->varies, a->copy) : 0;
    return LEAP_TEXT(e, "%s * %d + %d", offset, a->chains * a->rows,
                     chain * a->rows + (a->rows > 1 ? lane : 0));
}

/* Whether consecutive rows give consecutive values. */
static bool counts_rows(const leap_emitter *e, const leap_node *index)
{
    if (index->op != LEAP_OP_ADD && index->op != LEAP_OP_SUBTRACT)
        return index == e->row_loop;
    if (index->args[1]->varies & LEAP_BY_ROW)
        return index->op == LEAP_OP_ADD && !(index->args[0]->varies & LEAP_BY_ROW) &&
               counts_rows(e, index->args[1]);
    return counts_rows(e, index->args[0]);
}

/* Whether the lanes' words are anywhere but side by side. */
static bool is_scattered(const leap_emitter *e, const address *a)
{
    if (e->n_rows <= 1 || a->is_in_row_tile || !leap_control_depends_on(a->access, LEAP_BY_ROW))
        return false;
    int last = a->memory->n_args;
    for (int i = 1; i < last; i++)
        if (a->access->args[i]->varies & LEAP_BY_ROW)
            return true;
    return a->chains * a->rows > 1 || is_tiled(a->memory) || e->mask || a->access->is_speculative ||
           !counts_rows(e, a->access->args[last]);
}

/* The initialiser of a vector, from adjacent elements that are stored in fewer than 8 bytes. */
static const char *widened(const leap_emitter *e, const address *a, int lanes)
{
    const char *list =
        LEAP_TEXT(e, "{LEAP_WIDEN_x%d(%s + %s)}", lanes, a->name, word(e, a, 0, false));
    if (a->memory->type == LEAP_IR_INT || a->memory->bytes == sizeof(float))
        return list;
    return LEAP_TEXT(e, "leap_small_to_real_x%d((leap_int_x%d)%s)", lanes, lanes, list);
}

/* What the memory holds at the address. */
static const char *contents(const leap_emitter *e, const address *a, int lanes)
{
    if (a->memory->n_args == 0)
        return a->name;
    if (lanes == 1)
        return LEAP_TEXT(e, "%s[%s]", a->name, word(e, a, 0, false));
    if (!is_scattered(e, a) && a->memory->bytes)
        return widened(e, a, lanes);
    if (!is_scattered(e, a))
        return LEAP_TEXT(e, "%s(%s + %s)", leap_c_function(e, a->memory->type, "load", lanes),
                         a->name, word(e, a, 0, false));
    const char *list = "";
    for (int lane = 0; lane < lanes; lane++)
        list = LEAP_TEXT(e, "%s%s%s[%s]", list, lane ? ", " : "", a->name, word(e, a, lane, true));
    return LEAP_TEXT(e, "{%s}", list);
}

/* Writes lane by lane, in order, since rows may share an index. */
static void scatter(leap_emitter *e, const address *a)
{
    for (int lane = 0; lane < e->n_rows; lane++) {
        const char *is_valid = validity(e, a, lane, true);
        leap_writer_line(&e->w, "%s%s[%s] %s %s;",
                         is_valid ? LEAP_TEXT(e, "if (%s) ", is_valid) : "", a->name,
                         word(e, a, lane, true), a->access->op == LEAP_OP_ADD_TO ? "+=" : "=",
                         leap_c_lane(e, leap_ir_last_arg(a->access), a->copy, lane));
    }
}

static void write(leap_emitter *e, const address *a, int lanes)
{
    leap_ir_type type = a->memory->type;
    const char *old = contents(e, a, lanes);
    const char *value = leap_c_operand(e, leap_ir_last_arg(a->access), a->copy, lanes);
    if (a->access->op == LEAP_OP_ADD_TO)
        value = LEAP_TEXT(e, "%s + %s", old, value);
    if (a->mask)
        value = LEAP_TEXT(e, "%s(%s, %s, %s)", leap_c_function(e, type, "select", lanes),
                          leap_c_operand(e, a->mask, a->copy, lanes), value, old);
    const char *is_valid = validity(e, a, 0, false);
    const char *guard = is_valid ? LEAP_TEXT(e, "if (%s) ", is_valid) : "";
    if (a->memory->n_args == 0 || lanes == 1)
        leap_writer_line(&e->w, "%s%s = %s;", guard, old, value);
    else
        leap_writer_line(&e->w, "%s%s(%s + %s, %s);", guard,
                         leap_c_function(e, type, "store", lanes), a->name, word(e, a, 0, false),
                         value);
}

static address find_address(const leap_emitter *e, const leap_node *access, int copy)
{
    const leap_node *memory = access->args[0];
    bool is_wide = e->n_rows > 1 && leap_adds_wide(access, e->row_loop);
    address a = {.access = access, .memory = memory, .copy = copy, .name = leap_c_name(e, memory)};
    bool has_copies = memory->n_args == 0 ||
                      (e->dialect->has_context_per_chain && !leap_ir_within(memory, e->row_loop));
    a.chains = memory->varies & LEAP_BY_CHAIN && !has_copies ? e->n_chains : 1;
    a.chains *= a.memory->varies & LEAP_BY_ROW ? e->n_vectors : 1;
    a.rows = e->n_rows && (is_wide || memory->varies & LEAP_BY_ROW) ? e->n_rows : 1;
    a.mask = e->mask && !leap_ir_within(memory, e->masked_by) ? e->mask : NULL;
    a.is_in_row_tile = is_in_row_tile(e, access);
    if (is_wide)
        a.name = memory->n_args ? LEAP_TEXT(e, "wide_%s", a.name)
                                : LEAP_TEXT(e, "wide%d_%s", copy / e->n_vectors, a.name);
    else if (has_copies)
        a.name = leap_c_variable(e, memory, copy);
    return a;
}

const char *leap_c_element(const leap_emitter *e, const leap_node *access, int copy)
{
    address a = find_address(e, access, copy);
    return element(e, &a, 0, false);
}

const char *leap_c_sum(const leap_emitter *e, const leap_node *addition, int copy)
{
    return find_address(e, addition, copy).name;
}

/* Whether the node loads the row's elements of the matrix in a loop over its columns. */
static bool sweeps_matrix(const leap_emitter *e, const leap_node *node, const leap_node *matrix)
{
    return node->op == LEAP_OP_LOAD && node->args[0] == matrix && matrix->n_args == 2 &&
           is_in_row_tile(e, node) && node->args[2] == node->parent->owner;
}

/* The loops over a matrix's columns share the prefetching of later rows, so that it is spread over
 * the whole iteration. A burst would stall on memory in one loop, and leave it idle in the next.
 * Streams look only one vector ahead, since they share the cache. */
static void prefetch(leap_emitter *e, const leap_node *load)
{
    const leap_node *matrix = load->args[0];
    int n_sweeps = 0, turn = -1;
    LEAP_EACH_WITHIN (node, e->row_loop) {
        turn = node == load && sweeps_matrix(e, node, matrix) ? n_sweeps : turn;
        n_sweeps += sweeps_matrix(e, node, matrix);
    }
    for (int vector = 0; turn < 0 && n_sweeps == 0 && vector < e->n_vectors; vector++) {
        const address a = find_address(e, load, vector);
        leap_writer_line(&e->w, "LEAP_PREFETCH(%s + %s);", a.name, tiled_word(e, &a));
    }
    if (turn < 0)
        return;
    const char *n_columns = leap_c_operand(e, matrix->args[1], 0, 1);
    const char *column = leap_c_name(e, load->args[2]);
    if (load->args[2]->is_reversed)
        column = LEAP_TEXT(e, "(%s - 1 - %s)", n_columns, column);
    if (e->row_loop->has_streams) {
        for (int vector = turn; vector < e->n_vectors; vector += n_sweeps)
            leap_writer_line(&e->w, "__builtin_prefetch(%s + %s * %s + %s * %d);",
                             leap_c_name(e, matrix), leap_c_row(e, vector, e->n_rows), n_columns,
                             column, e->n_rows);
        return;
    }
    const int n_words = (e->n_rows * e->n_vectors + n_sweeps - 1) / n_sweeps;
    for (int word = 0; word < n_words; word += LEAP_ALIGNMENT / leap_element_bytes(matrix))
        leap_writer_line(&e->w, "LEAP_PREFETCH(%s + (row + %d) * %s + %s * %d + %d);",
                         leap_c_name(e, matrix), turn * n_words, n_columns, column, n_words, word);
}

/* A row's words for the batch's chains lie side by side, so they move as one short vector. */
static void emit_transposed(leap_emitter *e, const leap_node *access)
{
    for (int vector = 0; vector < e->n_vectors; vector++) {
        const address a = find_address(e, access, vector);
        const char *elements = "", *values = "";
        for (int lane = 0; lane < e->n_rows; lane++)
            elements =
                LEAP_TEXT(e, "%s%s%s", elements, lane ? ", " : "", element(e, &a, lane, true));
        const char *place =
            LEAP_TEXT(e, "%s, %d, (const int64_t[]){%s}", a.name, e->n_chains, elements);
        if (access->op == LEAP_OP_ADD_TO) {
            for (int chain = 0; chain < e->n_chains; chain++)
                values = LEAP_TEXT(e, "%s%s%s", values, chain ? ", " : "",
                                   leap_c_operand(e, leap_ir_last_arg(access),
                                                  chain * e->n_vectors + vector, e->n_rows));
            leap_writer_line(&e->w, "leap_scatter_x%d(%s, (leap_real_x%d[]){%s});", e->n_rows,
                             place, e->n_rows, values);
            continue;
        }
        const char *all = LEAP_TEXT(e, "%s_all%d", leap_c_name(e, access), vector);
        leap_writer_line(&e->w, "leap_real_x%d %s[%d];", e->n_rows, all, e->n_chains);
        leap_writer_line(&e->w, "leap_gather_x%d(%s, %s);", e->n_rows, place, all);
        for (int chain = 0; chain < e->n_chains; chain++)
            leap_c_define(e, access, chain * e->n_vectors + vector,
                          LEAP_TEXT(e, "%s[%d]", all, chain));
    }
}

static void emit_copies(leap_emitter *e, const leap_node *access, unsigned variance)
{
    const int lanes = leap_c_lanes(e, variance);
    LEAP_EACH_COPY (copy, e, variance) {
        const address a = find_address(e, access, copy);
        if (access->op == LEAP_OP_LOAD)
            leap_c_define(e, access, copy, contents(e, &a, lanes));
        else if (is_scattered(e, &a))
            scatter(e, &a);
        else
            write(e, &a, a.rows > 1 ? a.rows : lanes);
    }
}

/* An addition that all rows make to one element of an array without a wide copy. */
static void add_sums(leap_emitter *e, const leap_node *addition)
{
    const char *list = "";
    LEAP_EACH_COPY (copy, e, LEAP_BY_CHAIN | LEAP_BY_ROW) {
        const char *term = leap_c_operand(e, leap_ir_last_arg(addition), copy, e->n_rows);
        if (e->mask)
            term = LEAP_TEXT(e, "leap_select_x%d(%s, %s, leap_splat_x%d(0.0))", e->n_rows,
                             leap_c_operand(e, e->mask, copy, e->n_rows), term, e->n_rows);
        list = LEAP_TEXT(e, "%s%s%s", list, copy % e->n_vectors ? " + " : copy ? ", " : "", term);
    }
    const address a = find_address(e, addition, 0);
    const char *is_valid = validity(e, &a, 0, false);
    leap_writer_line(&e->w, "if (%s) leap_add_sums_x%d(%s + %s * %d, %d, (leap_real_x%d[]){%s});",
                     is_valid ? is_valid : "true", e->n_rows, leap_c_name(e, a.memory),
                     element(e, &a, 0, false), e->n_chains, e->n_chains, e->n_rows, list);
}

static void emit_wide_addition(leap_emitter *e, const leap_node *addition)
{
    const bool is_array = leap_ir_is_array(addition->args[0]);
    if (is_array) {
        leap_writer_open(&e->w, "if (!has_wide_%s)", leap_c_name(e, addition->args[0]));
        add_sums(e, addition);
        leap_emit_else(e);
    }
    emit_copies(e, addition, LEAP_BY_CHAIN | LEAP_BY_ROW);
    if (is_array)
        leap_writer_close(&e->w, "");
}

void leap_emit_access(leap_emitter *e, const leap_node *access)
{
    if (e->n_rows > 1 && access->args[0]->n_args > 1 && is_in_row_tile(e, access))
        prefetch(e, access);
    const bool has_kernel = e->n_rows > 2 && (e->n_chains > 1 || access->op == LEAP_OP_ADD_TO);
    if (has_kernel && leap_can_transpose(access, e->row_loop))
        emit_transposed(e, access);
    else if (e->n_rows > 1 && leap_adds_wide(access, e->row_loop))
        emit_wide_addition(e, access);
    else
        emit_copies(e, access, access->varies);
}
