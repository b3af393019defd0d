/* Finds the axes of rows by spreading them from loop to array and from array to loop. */
#include "compiler/analysis/row_axes.h"

#include "compiler/analysis/extent.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"

/* Two nested loops over one array divide it about equally well, so the usual choice stands unless
 * the other loop is this many times as long. An inner loop that keeps a total ends each of its runs
 * in an all-reduce, which takes far more rows to repay. */
enum { MIN_GAIN = 2, MIN_SUMMING_GAIN = 64 };

/* For an array that has no axis of rows: it may still get one, or it is a table that all rows use.
 */
enum { UNDECIDED = -1, TABLE = -2 };

/* How an index follows a loop's. An array's rows are the axis with the closest way. */
typedef enum {
    IN_STEP,  /* y[n] or y[n - 1] */
    INDIRECT, /* y[list[n]], or a ragged group's segment */
    CYCLIC,   /* y[n % N], so each block of iterations reaches all of it */
    N_WAYS,
} way;

/* A loop's index decides that of an array along this axis. */
typedef struct {
    leap_node *array;
    int axis;
    way way;
    bool adds;
} walk;

/* A loop that could run over rows. */
typedef struct {
    leap_node *loop;
    int n_walks;
    walk *walks;
    int data_rank; /* the most dimensions among the data that it walks */
    bool fills_output, draws_random;
} candidate;

typedef struct {
    leap_ir *ir;
    leap_row_axes found;
    int n_candidates;
    candidate *candidates;
    int n_sizes;
    leap_node **sizes; /* of the axes of rows that were found, the earliest first */
    const leap_node *
        *follows; /* by id: the latest loop on whose index the node was seen to depend */
} finder;

/* x, for x + c or max(x, 0). */
static leap_node *strip_offset(leap_node *value)
{
    value = leap_bare_count(value);
    const bool has_offset = value->op == LEAP_OP_ADD && value->args[1]->op == LEAP_OP_CONSTANT;
    return has_offset ? strip_offset(value->args[0]) : value;
}

static leap_node *enclosing_loop(const leap_node *node)
{
    leap_node *owner = node->parent ? node->parent->owner : NULL;
    return !owner || leap_ir_is_loop(owner) ? owner : enclosing_loop(owner);
}

/* Whether its range is fixed, and each iteration only sets its own rows and adds to totals. */
static bool is_divisible(const leap_ir *ir, leap_node *loop)
{
    if (loop->op != LEAP_OP_FOR || leap_is_short(loop->args[0]) || enclosing_loop(loop->args[0]))
        return false;
    const leap_loop_deps *deps = leap_find_loop_deps(ir, loop);
    for (const leap_dep *dep = deps->shared; dep; dep = dep->next_shared)
        if (!dep->is_reducible && !(dep->kind == LEAP_DEP_OWNED && dep->index_axes))
            return false;
    return !(deps->effects & LEAP_EFFECT_PRINTS);
}

/* The target does not count, since all its terms share the step's one all-reduce. */
static bool keeps_total(const leap_ir *ir, leap_node *loop)
{
    for (const leap_dep *dep = leap_find_loop_deps(ir, loop)->shared; dep; dep = dep->next_shared)
        if (dep->kind == LEAP_DEP_REDUCTION && dep->memory != ir->target)
            return true;
    return false;
}

/* The axis along which the node accesses an array from outside the loop in step with it, or -1. */
static int find_axis_in_step(const leap_node *node, const leap_node *loop)
{
    for (int d = 0; leap_ir_is_access(node) && d < node->args[0]->n_args; d++)
        if (strip_offset(node->args[1 + d]) == loop && !leap_ir_within(node->args[0], loop))
            return d;
    return -1;
}

static bool steps_through_data(const leap_ir *ir, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop)
        if (leap_is_data_load(ir, node) && find_axis_in_step(node, loop) >= 0)
            return true;
    return false;
}

bool leap_prefers_inner(const leap_ir *ir, leap_node *outer, leap_node *inner)
{
    if (keeps_total(ir, inner))
        return leap_size_exceeds(ir, inner->args[0], MIN_SUMMING_GAIN, outer->args[0]);
    bool share_array = false, outer_lags = false, inner_lags = false;
    LEAP_EACH_WITHIN (node, inner) {
        const int of_outer = find_axis_in_step(node, outer);
        const int of_inner = find_axis_in_step(node, inner);
        if (of_outer < 0 || of_inner < 0)
            continue;
        share_array = true;
        outer_lags |= node->args[1 + of_outer] != outer;
        inner_lags |= node->args[1 + of_inner] != inner;
    }
    /* Every shard would hold all the data of the loop that loses. */
    if (!share_array && !leap_is_short(outer->args[0]))
        return leap_size_exceeds(ir, inner->args[0], 1, outer->args[0]);
    /* A lag along the rows costs a copy of them, as the halo. */
    if (outer_lags && !inner_lags)
        return !leap_size_exceeds(ir, outer->args[0], MIN_GAIN, inner->args[0]);
    return leap_size_exceeds(ir, inner->args[0], MIN_GAIN, outer->args[0]);
}

/* Whether the inner loop's all-reduces would be too many, for the little that each one sums. */
static bool reduces_too_often(const leap_ir *ir, leap_node *outer, leap_node *inner)
{
    return outer->op == LEAP_OP_FOR && keeps_total(ir, inner) &&
           leap_size_exceeds(ir, outer->args[0], MIN_SUMMING_GAIN, inner->args[0]);
}

/* Of two nested divisible loops, whether the inner one should run over rows. The axes that are
 * known so far, which may be NULL, come first: an array that both loops walk decides. */
static bool does_inner_win(const leap_ir *ir, const int *axes, leap_node *outer, leap_node *inner)
{
    bool reads_rows = false;
    LEAP_EACH_WITHIN (node, inner) {
        const int of_inner = find_axis_in_step(node, inner);
        if (of_inner < 0)
            continue;
        const int of_outer = find_axis_in_step(node, outer);
        const int rows = axes ? axes[node->args[0]->id] : UNDECIDED;
        if (of_outer >= 0 && (rows == of_outer || rows == of_inner))
            return rows == of_inner && !reduces_too_often(ir, outer, inner);
        reads_rows |= rows == of_inner && leap_is_data_load(ir, node);
    }
    if (reads_rows)
        return leap_size_exceeds(ir, inner->args[0], 1, outer->args[0]);
    return steps_through_data(ir, inner) && leap_prefers_inner(ir, outer, inner);
}

/* Whether no loop around this divisible one, or inside it, is a better choice for the rows. */
static bool wins_nest(const leap_ir *ir, const int *axes, leap_node *loop)
{
    for (leap_node *outer = enclosing_loop(loop); outer; outer = enclosing_loop(outer))
        if (is_divisible(ir, outer) ? !does_inner_win(ir, axes, outer, loop)
                                    : reduces_too_often(ir, outer, loop))
            return false;
    LEAP_EACH_WITHIN (inner, loop)
        if (inner != loop && is_divisible(ir, inner) && does_inner_win(ir, axes, loop, inner))
            return false;
    return true;
}

/* The two loops may differ: one from 2 to N that reads the data is divisible only once aligned. */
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
            node->storage == LEAP_STORAGE_OUTPUT);
}

static void add_walks(const finder *f, candidate *c, const leap_node *access)
{
    leap_node *array = access->args[0];
    if (leap_ir_within(array, c->loop) || !can_have_rows(f->ir, array))
        return;
    for (int d = 0; d < array->n_args; d++) {
        const leap_node *index = strip_offset(access->args[1 + d]);
        if (f->follows[index->id] != c->loop || leap_is_short(array->args[d]))
            continue;
        const way way = index == c->loop              ? IN_STEP
                        : index->op == LEAP_OP_MODULO ? CYCLIC
                                                      : INDIRECT;
        LEAP_APPEND(f->ir->arena, c->walks, c->n_walks,
                    ((walk){array, d, way, access->op == LEAP_OP_ADD_TO}));
        c->fills_output |= array->storage == LEAP_STORAGE_OUTPUT;
        if (leap_is_data_load(f->ir, access) && array->n_args > c->data_rank)
            c->data_rank = array->n_args;
    }
}

static void add_candidate(finder *f, leap_node *loop)
{
    candidate c = {.loop = loop};
    f->follows[loop->id] = loop;
    LEAP_EACH_WITHIN (node, loop) {
        for (int i = 0; i < node->n_args; i++)
            if (f->follows[node->args[i]->id] == loop)
                f->follows[node->id] = loop;
        const leap_node *written = leap_ir_written_memory(node);
        if (written && f->follows[node->id] == loop)
            f->follows[written->id] = loop;
        if (leap_ir_is_access(node))
            add_walks(f, &c, node);
        c.draws_random |= node->op == LEAP_OP_RANDOM;
    }
    LEAP_APPEND(f->ir->arena, f->candidates, f->n_candidates, c);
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

/* An array that many rows look up, such as u in u[group[n]], would gain nothing from sharding. */
static bool is_looked_up(const finder *f, const leap_node *loop, const walk *w)
{
    return w->way != IN_STEP &&
           leap_extent_exceeds(f->ir, leap_extent_of_size(f->ir, loop->args[0]), 1,
                               leap_extent_of_array(f->ir, w->array));
}

/* Makes the loop one over rows, and what it walks axes of rows. */
static void take(finder *f, const candidate *c)
{
    f->found.is_over_rows[c->loop->id] = true;
    add_size(f, c->loop->args[0]);
    for (way way = IN_STEP; way < N_WAYS; way++) {
        for (const walk *w = c->walks; w < c->walks + c->n_walks; w++) {
            int *axis = &f->found.axis[w->array->id];
            if (w->way != way || *axis != UNDECIDED)
                continue;
            if (!is_looked_up(f, c->loop, w)) {
                *axis = w->axis;
                add_size(f, w->array->args[w->axis]);
            } else if (w->adds) {
                /* Every shard adds to all of it, so no later loop may claim it for rows. */
                *axis = TABLE;
            }
        }
    }
}

/* Whether no loop of its nest has been taken. */
static bool is_free(const finder *f, leap_node *loop)
{
    for (const leap_node *outer = enclosing_loop(loop); outer; outer = enclosing_loop(outer))
        if (f->found.is_over_rows[outer->id])
            return false;
    LEAP_EACH_WITHIN (inner, loop)
        if (f->found.is_over_rows[inner->id])
            return false;
    return true;
}

static bool try_to_take(finder *f, const candidate *c)
{
    if (!c->loop->is_row_loop && !wins_nest(f->ir, f->found.axis, c->loop))
        return false;
    take(f, c);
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
            changed |= walks_rows(f, c) && is_free(f, c->loop) && try_to_take(f, c);
    }
}

/* Takes the loops that pass the test. Those that walk matrices go first: in a wide regression, a
 * loop over the columns' scales must not take the design matrix from the loop over its rows. */
static void start_from(finder *f, bool (*is_start)(const finder *, const candidate *))
{
    for (int rank = LEAP_IR_MAX_RANK; rank >= 0; rank--)
        for (const candidate *c = f->candidates; c < f->candidates + f->n_candidates; c++)
            if (c->data_rank == rank && is_free(f, c->loop) && is_start(f, c) && try_to_take(f, c))
                spread(f);
}

/* As N - 1, N + M and N * K do with N. */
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

/* Leaves whole what the loops over rows use and have not given an axis. */
static void find_tables(finder *f)
{
    for (const candidate *c = f->candidates; c < f->candidates + f->n_candidates; c++)
        for (leap_node *node = c->loop; node && f->found.is_over_rows[c->loop->id];
             node = leap_ir_walk(node, c->loop))
            if (leap_ir_is_access(node) && f->found.axis[node->args[0]->id] == UNDECIDED)
                f->found.axis[node->args[0]->id] = TABLE;
}

static bool is_row_loop(const finder *f, const candidate *c)
{
    (void)f;
    return c->loop->is_row_loop;
}

static bool sizes_data(const leap_ir *ir, leap_node *size)
{
    for (const leap_node *array = ir->setup.first; array; array = array->next)
        for (int d = 0; array->storage == LEAP_STORAGE_FILE && d < array->n_args; d++)
            if (strip_offset(array->args[d]) == strip_offset(size))
                return true;
    return false;
}

/* A loop that only transforms parameters is worth dividing if it is as long as some of the data. */
static bool fills_draw(const finder *f, const candidate *c)
{
    return c->fills_output &&
           (c->data_rank > 0 || c->draws_random || f->ir->plan->is_generate_only ||
            sizes_data(f->ir, c->loop->args[0]));
}

/* What such a loop computes may have to reach all shards, at each draw. Only a long one repays
 * that. */
static bool is_long_in_draw(const finder *f, const candidate *c)
{
    bool pays = (c->data_rank > 0 || c->draws_random) && leap_ir_within(c->loop, f->ir->write);
    for (int i = 0; i < f->n_sizes && pays; i++)
        pays = !leap_size_exceeds(f->ir, f->sizes[i], 1, c->loop->args[0]);
    return pays;
}

static bool reads_data(const finder *f, const candidate *c)
{
    (void)f;
    return c->data_rank > 0;
}

/* From here on the loops of a draw are settled. */
static void keep_setup_candidates(finder *f)
{
    int n_kept = 0;
    for (int i = 0; i < f->n_candidates; i++)
        if (leap_ir_top(f->candidates[i].loop)->op != LEAP_OP_ENTRY)
            f->candidates[n_kept++] = f->candidates[i];
    f->n_candidates = n_kept;
}

/* Data that only recurrences read, or nothing does, still need not be loaded whole. */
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
                .follows = LEAP_NEW(ir->arena, const leap_node *, n_nodes)};
    LEAP_EACH_NODE (node, ir) {
        f.found.axis[node->id] = UNDECIDED;
        if (node->is_row_loop ||
            (node->op == LEAP_OP_FOR && is_collective(ir, node) && is_divisible(ir, node)))
            add_candidate(&f, node);
    }
    start_from(&f, is_row_loop);
    match_sizes(&f);
    start_from(&f, fills_draw);
    start_from(&f, is_long_in_draw);
    match_sizes(&f);
    find_tables(&f);
    keep_setup_candidates(&f);
    start_from(&f, reads_data);
    give_first_axis(&f);
    return f.found;
}
