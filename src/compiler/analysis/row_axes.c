/* Finds the axes of rows, by spreading them from loop to array and from array to loop. A loop
 * *walks* an axis of an array if the index along that axis depends on the loop's index. */
#include "compiler/analysis/row_axes.h"

#include "compiler/analysis/extent.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"

/* Two nested loops over one array divide it about equally well, so the usual choice stands unless
 * the other loop is this many times as long. An inner loop that keeps a total ends each of its runs
 * in an all-reduce, which takes far more rows to repay. */
enum { MIN_GAIN = 2, MIN_SUMMING_GAIN = 64 };

/* In place of an array's axis of rows: it may still get one, or all the rows look it up. */
enum { UNDECIDED = -1, TABLE = -2 };

/* How an index depends on a loop's. If a loop walks several axes of an array, the axis whose
 * pattern comes first here becomes the rows. */
typedef enum {
    IN_STEP,  /* y[n] or y[n - 1] */
    INDIRECT, /* y[list[n]], or a ragged group's segment */
    CYCLIC,   /* y[n % N], so each block of iterations reaches all of it */
    N_PATTERNS,
} pattern;

typedef struct {
    leap_node *array;
    int axis;
    pattern pattern;
    bool adds; /* the access adds to the element */
} walk;

/* A loop that could run over rows. */
typedef struct {
    leap_node *loop;
    int n_walks;
    walk *walks;
    int data_rank; /* the most dimensions among the data that it walks; 0 if it walks none */
    bool fills_output, draws_random;
} candidate;

typedef struct {
    leap_ir *ir;
    leap_row_axes found;
    int n_candidates;
    candidate *candidates;
    int n_sizes;
    leap_node **sizes; /* of the axes of rows that were found, the earliest first */
    bool *is_settled;  /* by id: the loop runs over rows, or can no longer come to */
} finder;

/* x, for x + c or max(x, 0). */
static leap_node *strip_offset(leap_node *value)
{
    value = leap_bare_count(value);
    const bool has_offset = value->op == LEAP_OP_ADD && value->args[1]->op == LEAP_OP_CONSTANT;
    return has_offset ? strip_offset(value->args[0]) : value;
}

/* Whether the shards could divide the loop: its length is the same each time that it runs, and each
 * iteration only sets its own rows and adds to totals. */
static bool is_divisible(const leap_ir *ir, leap_node *loop)
{
    if (loop->op != LEAP_OP_FOR || leap_is_short(loop->args[0]))
        return false;
    const leap_node *size = strip_offset(loop->args[0]);
    if (size->parent && leap_outermost_loop_around(size))
        return false;
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (!dep->is_reducible && !(dep->kind == LEAP_DEP_OWNED && dep->index_axes))
            return false;
    return !(deps->effects & LEAP_EFFECT_PRINTS);
}

/* Whether each run of the loop would end in an all-reduce, if it were divided. The target does not
 * count, since all its terms share the step's one all-reduce. */
static bool keeps_total(const leap_ir *ir, leap_node *loop)
{
    for (const leap_dep *dep = leap_find_loop_deps(ir, loop)->shared; dep; dep = dep->next_shared)
        if (dep->kind == LEAP_DEP_REDUCTION && dep->memory != ir->target)
            return true;
    return false;
}

/* How a loop steps through an array that is declared outside it. */
typedef struct {
    int axis;  /* that some use indexes in step with the loop, or -1 */
    bool lags; /* some use has another index than the loop's along that axis */
} stepping;

static stepping find_stepping(const leap_dep *dep, const leap_node *loop)
{
    stepping found = {.axis = -1};
    for (int i = 0; i < dep->n_uses && !leap_ir_within(dep->memory, loop); i++)
        for (int d = 0; leap_ir_is_access(dep->uses[i]) && d < dep->memory->n_args; d++)
            if (found.axis < 0 && strip_offset(dep->uses[i]->args[1 + d]) == loop)
                found.axis = d;
    for (int i = 0; i < dep->n_uses && found.axis >= 0; i++)
        found.lags |=
            !leap_ir_is_access(dep->uses[i]) || dep->uses[i]->args[1 + found.axis] != loop;
    return found;
}

static bool is_read_data(const leap_ir *ir, const leap_dep *dep)
{
    return dep->n_reads > 0 && dep->memory->parent == &ir->setup;
}

static bool steps_through_data(const leap_ir *ir, leap_node *loop)
{
    for (const leap_dep *dep = leap_find_loop_deps(ir, loop)->outer; dep; dep = dep->next)
        if (is_read_data(ir, dep) && find_stepping(dep, loop).axis >= 0)
            return true;
    return false;
}

bool leap_prefers_inner(const leap_ir *ir, leap_node *outer, leap_node *inner)
{
    if (keeps_total(ir, inner))
        return leap_size_exceeds(ir, inner->args[0], MIN_SUMMING_GAIN, outer->args[0]);
    bool share_array = false, outer_lags = false, inner_lags = false;
    for (const leap_dep *dep = leap_find_loop_deps(ir, inner)->outer; dep; dep = dep->next) {
        const stepping of_outer = find_stepping(dep, outer), of_inner = find_stepping(dep, inner);
        if (of_outer.axis < 0 || of_inner.axis < 0)
            continue;
        share_array = true;
        outer_lags |= of_outer.lags;
        inner_lags |= of_inner.lags;
    }
    /* With no array in common, every shard holds all the data of the loop that is not divided. */
    if (!share_array && !leap_is_short(outer->args[0]))
        return leap_size_exceeds(ir, inner->args[0], 1, outer->args[0]);
    /* Reading other rows than the shard's own costs a copy of them, so avoid the loop that does. */
    if (outer_lags && !inner_lags)
        return !leap_size_exceeds(ir, outer->args[0], MIN_GAIN, inner->args[0]);
    return leap_size_exceeds(ir, inner->args[0], MIN_GAIN, outer->args[0]);
}

/* Whether dividing the inner loop would take too many all-reduces, each of too few rows. */
static bool reduces_too_often(const leap_ir *ir, leap_node *outer, leap_node *inner)
{
    return outer->op == LEAP_OP_FOR && keeps_total(ir, inner) &&
           leap_size_exceeds(ir, outer->args[0], MIN_SUMMING_GAIN, inner->args[0]);
}

/* Of two nested divisible loops, whether the inner one should run over rows. `axes` gives the axes
 * of rows that are known so far, and may be NULL. If both loops step through an array that has one,
 * that array decides. */
static bool does_inner_win(const leap_ir *ir, const int *axes, leap_node *outer, leap_node *inner)
{
    bool reads_rows = false;
    for (const leap_dep *dep = leap_find_loop_deps(ir, inner)->outer; dep && axes;
         dep = dep->next) {
        const int rows = axes[dep->memory->id];
        const int of_outer = find_stepping(dep, outer).axis,
                  of_inner = find_stepping(dep, inner).axis;
        if (of_inner >= 0 && of_outer >= 0 && (rows == of_outer || rows == of_inner))
            return rows == of_inner && !reduces_too_often(ir, outer, inner);
        reads_rows |= of_inner >= 0 && rows == of_inner && is_read_data(ir, dep);
    }
    if (reads_rows)
        return leap_size_exceeds(ir, inner->args[0], 1, outer->args[0]);
    return steps_through_data(ir, inner) && leap_prefers_inner(ir, outer, inner);
}

/* Whether no loop around this divisible one, or inside it, is a better choice for the rows. */
static bool wins_nest(const leap_ir *ir, const int *axes, leap_node *loop)
{
    for (leap_node *outer = loop->parent->owner; outer; outer = outer->parent->owner)
        if (is_divisible(ir, outer) ? !does_inner_win(ir, axes, outer, loop)
                                    : reduces_too_often(ir, outer, loop))
            return false;
    LEAP_EACH_WITHIN (inner, loop)
        if (inner != loop && is_divisible(ir, inner) && does_inner_win(ir, axes, loop, inner))
            return false;
    return true;
}

/* The loop that reads the data need not be the one that can be divided. It may run from 2 to N, and
 * become divisible only once it is aligned. */
bool leap_can_count_rows(const leap_ir *ir, leap_node *size)
{
    bool reads_data = false, can_divide = false;
    LEAP_EACH_NODE (loop, ir) {
        if (loop->op != LEAP_OP_FOR || strip_offset(loop->args[0]) != strip_offset(size))
            continue;
        const bool wins = is_divisible(ir, loop) && wins_nest(ir, NULL, loop);
        can_divide |= wins;
        reads_data |= wins ? leap_loops_over_data(ir, loop) : steps_through_data(ir, loop);
        if (reads_data && can_divide)
            return true;
    }
    return false;
}

/* Whether all shards run the node together, outside the density. */
static bool is_collective(const leap_ir *ir, leap_node *node)
{
    const leap_node *top = leap_ir_top(node);
    return top->op != LEAP_OP_ENTRY || top == ir->write;
}

static bool can_have_rows(const leap_ir *ir, leap_node *node)
{
    return leap_ir_is_array(node) && is_collective(ir, node) &&
           (node->storage == LEAP_STORAGE_LOCAL || node->storage == LEAP_STORAGE_FILE ||
            node->storage == LEAP_STORAGE_OUTPUT || node->is_sharded);
}

static void add_walk(leap_ir *ir, candidate *c, const leap_node *access, int axis)
{
    leap_node *array = access->args[0];
    const leap_node *index = strip_offset(access->args[1 + axis]);
    const pattern pattern = index == c->loop              ? IN_STEP
                            : index->op == LEAP_OP_MODULO ? CYCLIC
                                                          : INDIRECT;
    LEAP_APPEND(ir->arena, c->walks, c->n_walks,
                ((walk){array, axis, pattern, access->op == LEAP_OP_ADD_TO}));
    c->fills_output |= array->storage == LEAP_STORAGE_OUTPUT;
    if (leap_is_data_load(ir, access) && array->n_args > c->data_rank)
        c->data_rank = array->n_args;
}

/* Sets depends_on[id] to the loop for each value and memory that depends on the loop's index. */
static candidate describe_loop(leap_ir *ir, leap_node *loop, const leap_node **depends_on)
{
    candidate c = {.loop = loop};
    depends_on[loop->id] = loop;
    LEAP_EACH_WITHIN (node, loop) {
        for (int i = 0; i < node->n_args; i++)
            if (depends_on[node->args[i]->id] == loop)
                depends_on[node->id] = loop;
        const leap_node *written = leap_ir_written_memory(node);
        if (written && depends_on[node->id] == loop)
            depends_on[written->id] = loop;
        c.draws_random |= node->op == LEAP_OP_RANDOM;

        leap_node *array = leap_ir_is_access(node) ? node->args[0] : NULL;
        if (!array || leap_ir_within(array, loop) || !can_have_rows(ir, array))
            continue;
        for (int d = 0; d < array->n_args; d++)
            if (depends_on[node->args[1 + d]->id] == loop && !leap_is_short(array->args[d]))
                add_walk(ir, &c, node, d);
    }
    return c;
}

static void add_size(finder *f, leap_node *size)
{
    size = strip_offset(size);
    for (int i = 0; i < f->n_sizes; i++)
        if (f->sizes[i] == size)
            return;
    if (!leap_is_short(size))
        LEAP_APPEND(f->ir->arena, f->sizes, f->n_sizes, size);
}

/* Gives the array the axis that the loop walks, unless the loop only looks it up, as a loop over
 * many n does u in u[group[n]]. Each shard would need all of u then. */
static void give_axis(finder *f, const leap_node *loop, const walk *w)
{
    const leap_ir *ir = f->ir;
    if (w->pattern == IN_STEP || !leap_extent_exceeds(ir, leap_extent_of_size(ir, loop->args[0]), 1,
                                                      leap_extent_of_array(ir, w->array))) {
        f->found.axis[w->array->id] = w->axis;
        add_size(f, w->array->args[w->axis]);
    } else if (w->adds) {
        /* Every shard adds to all of it, so no later loop may claim it for rows. */
        f->found.axis[w->array->id] = TABLE;
    }
}

/* If the loop is the best of its nest, makes it one over rows, and what it walks axes of rows. */
static bool try_to_take(finder *f, const candidate *c)
{
    if (!c->loop->is_divided && !wins_nest(f->ir, f->found.axis, c->loop))
        return false;
    f->found.is_over_rows[c->loop->id] = true;
    for (const leap_node *outer = c->loop; outer; outer = outer->parent->owner)
        f->is_settled[outer->id] = true;
    LEAP_EACH_WITHIN (inner, c->loop)
        f->is_settled[inner->id] = true;
    add_size(f, c->loop->args[0]);
    for (pattern pattern = IN_STEP; pattern < N_PATTERNS; pattern++)
        for (const walk *w = c->walks; w < c->walks + c->n_walks; w++)
            if (w->pattern == pattern && f->found.axis[w->array->id] == UNDECIDED)
                give_axis(f, c->loop, w);
    return true;
}

static bool walks_rows(const finder *f, const candidate *c)
{
    for (int i = 0; i < c->n_walks; i++)
        if (f->found.axis[c->walks[i].array->id] == c->walks[i].axis)
            return true;
    return false;
}

/* Takes each loop that walks an axis of rows, until no more do. */
static void spread(finder *f)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (const candidate *c = f->candidates; c < f->candidates + f->n_candidates; c++)
            changed |= !f->is_settled[c->loop->id] && walks_rows(f, c) && try_to_take(f, c);
    }
}

/* Whether the size is n_rows, or a sum or product with it, as N - 1, N + M and N * K are of N. */
static bool grows_with(leap_node *size, const leap_node *n_rows, int depth)
{
    size = strip_offset(size);
    if (size == n_rows || depth == 0 || (size->op != LEAP_OP_ADD && size->op != LEAP_OP_MULTIPLY))
        return size == n_rows;
    return grows_with(size->args[0], n_rows, depth - 1) ||
           grows_with(size->args[1], n_rows, depth - 1);
}

/* An array that no loop has linked to the rows, such as a parameter for each row, takes the axis
 * that has their size. */
static void match_sizes(finder *f)
{
    LEAP_EACH_NODE (array, f->ir) {
        int *axis = &f->found.axis[array->id];
        for (int i = 0; i < f->n_sizes && *axis == UNDECIDED && can_have_rows(f->ir, array); i++)
            for (int d = 0; d < array->n_args && *axis == UNDECIDED; d++)
                *axis = grows_with(array->args[d], f->sizes[i], 2) ? d : UNDECIDED;
    }
    spread(f);
}

static bool is_size_of_data(const leap_ir *ir, leap_node *size)
{
    for (const leap_node *array = ir->setup.first; array; array = array->next)
        for (int d = 0; array->storage == LEAP_STORAGE_FILE && d < array->n_args; d++)
            if (strip_offset(array->args[d]) == strip_offset(size))
                return true;
    return false;
}

static bool is_longest(const finder *f, leap_node *size)
{
    for (int i = 0; i < f->n_sizes; i++)
        if (leap_size_exceeds(f->ir, f->sizes[i], 1, size))
            return false;
    return true;
}

/* The loops from which a new axis of rows may start, in the order in which they are tried. */
typedef enum {
    ROW_LOOPS,
    MARKED_LOOPS, /* the others that are marked as divided */
    /* Those that fill a variable of the trace. One that only transforms parameters must be as long
     * as some of the data. */
    OUTPUT_LOOPS,
    /* A draw's other loops. What they compute may have to reach all shards at each draw, which only
     * the longest loops repay. */
    LONG_DRAW_LOOPS,
    DATA_LOOPS,
} loop_kind;

static bool is_of_kind(const finder *f, const candidate *c, loop_kind kind)
{
    const leap_ir *ir = f->ir;
    const bool is_work_on_rows = c->data_rank > 0 || c->draws_random;
    switch (kind) {
    case ROW_LOOPS:
        return c->loop->is_row_loop;
    case MARKED_LOOPS:
        return c->loop->is_divided;
    case OUTPUT_LOOPS:
        return c->fills_output && (is_work_on_rows || ir->plan->is_generate_only ||
                                   is_size_of_data(ir, c->loop->args[0]));
    case LONG_DRAW_LOOPS:
        return is_work_on_rows && leap_ir_within(c->loop, ir->write) &&
               is_longest(f, c->loop->args[0]);
    default:
        return c->data_rank > 0;
    }
}

/* Takes the loops of one kind. Those that walk matrices go first: in a wide regression, a loop over
 * the columns' scales must not take the design matrix from the loop over its rows. */
static void start_from(finder *f, loop_kind kind)
{
    for (int rank = LEAP_IR_MAX_RANK; rank >= 0; rank--)
        for (const candidate *c = f->candidates; c < f->candidates + f->n_candidates; c++)
            if (c->data_rank == rank && !f->is_settled[c->loop->id] && is_of_kind(f, c, kind) &&
                try_to_take(f, c))
                spread(f);
}

/* Keeps the setup block's loops, which run once, from changing what runs at each step or draw. The
 * arrays that the loops over rows use without an axis stay whole, and a draw's other loops too. */
static void settle_entry_points(finder *f)
{
    for (const candidate *c = f->candidates; c < f->candidates + f->n_candidates; c++) {
        f->is_settled[c->loop->id] |= leap_ir_top(c->loop)->op == LEAP_OP_ENTRY;
        if (!f->found.is_over_rows[c->loop->id])
            continue;
        LEAP_EACH_WITHIN (node, c->loop)
            if (leap_ir_is_access(node) && f->found.axis[node->args[0]->id] == UNDECIDED)
                f->found.axis[node->args[0]->id] = TABLE;
    }
}

/* Data that only recurrences read, or that nothing reads, still need not be loaded whole. */
static void give_first_axis(finder *f)
{
    for (leap_node *array = f->ir->setup.first; array; array = array->next) {
        int *axis = &f->found.axis[array->id];
        for (int d = 0; can_have_rows(f->ir, array) && d < array->n_args; d++)
            *axis = *axis == UNDECIDED && !leap_is_short(array->args[d]) ? d : *axis;
    }
}

leap_row_axes leap_find_row_axes(leap_ir *ir)
{
    leap_find_uniformity(ir);
    const size_t n_nodes = (size_t)ir->n_nodes;
    finder f = {.ir = ir,
                .found = {LEAP_NEW(ir->arena, int, n_nodes), LEAP_NEW(ir->arena, bool, n_nodes)},
                .is_settled = LEAP_NEW(ir->arena, bool, n_nodes)};
    const leap_node **depends_on = LEAP_NEW(ir->arena, const leap_node *, n_nodes);
    LEAP_EACH_NODE (node, ir) {
        f.found.axis[node->id] = node->is_sharded ? node->axis : UNDECIDED;
        if (node->is_divided || (is_collective(ir, node) && is_divisible(ir, node)))
            LEAP_APPEND(ir->arena, f.candidates, f.n_candidates,
                        describe_loop(ir, node, depends_on));
    }
    start_from(&f, ROW_LOOPS);
    start_from(&f, MARKED_LOOPS);
    match_sizes(&f);
    start_from(&f, OUTPUT_LOOPS);
    start_from(&f, LONG_DRAW_LOOPS);
    match_sizes(&f);
    settle_entry_points(&f);
    start_from(&f, DATA_LOOPS);
    give_first_axis(&f);
    return f.found;
}
