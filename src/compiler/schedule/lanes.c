/* Decides how loops fill the vector registers of a CPU. */
#include <math.h>

#include "compiler/analysis/cost.h"
#include "compiler/analysis/loop_deps.h"
#include "compiler/analysis/uniformity.h"
#include "compiler/schedule/schedule.h"

/* In instructions for each chain: what a vector of rows spends on a gather that it transposes, or
 * takes lane by lane. */
enum { TRANSPOSING_COST = 4, BY_LANE_COST = 24 };
/* A product with fewer columns is over before its latency matters. The other two are sizes of a
 * loop's code, in instructions. */
enum { MIN_LONG_PRODUCT = 8, MAX_CODE_TO_REPEAT = 100, MIN_LONG_ROW = 200 };
/* The last two are where timings of regressions and multilevel models on AVX2 break even. */
enum { N_STREAMS = 4, MIN_STREAMED_COLUMNS = 10, MAX_OVERLAPPED = 36 };

bool leap_can_transpose(const leap_node *access, const leap_node *loop)
{
    const leap_node *array = access->args[0];
    if (!(array->varies & LEAP_BY_CHAIN) || array->type != LEAP_IR_REAL ||
        leap_ir_within(array, loop) || !leap_control_depends_on(access, LEAP_BY_ROW))
        return false;
    for (const leap_node *at = access->parent->owner; at != loop; at = at->parent->owner)
        if (at->args[0]->varies)
            return false;
    return access->op == LEAP_OP_LOAD || !access->is_speculative;
}

bool leap_adds_wide(const leap_node *addition, const leap_node *row_loop)
{
    return addition->op == LEAP_OP_ADD_TO && row_loop->lanes > 1 &&
           !leap_ir_within(addition->args[0], row_loop) &&
           !leap_control_depends_on(addition, LEAP_BY_ROW);
}

int leap_count_wide_lanes(const leap_node_list *row_loops, const leap_node *array)
{
    for (int i = 0; i < row_loops->count; i++) {
        leap_node *loop = row_loops->nodes[i];
        LEAP_EACH_WITHIN (node, loop)
            if (leap_ir_written_memory(node) == array && leap_adds_wide(node, loop))
                return loop->lanes;
    }
    return 0;
}

const leap_node *leap_find_simd_sum(const leap_ir *ir, leap_node *loop)
{
    const leap_node *last = loop->body->last;
    const leap_node *sum = last && last->op == LEAP_OP_ADD_TO ? last->args[0] : NULL;
    if (!sum || sum->n_args > 0 || sum->type != LEAP_IR_REAL ||
        loop->args[0]->op == LEAP_OP_CONSTANT)
        return NULL;
    for (const leap_node *node = loop->body->first; node != last; node = node->next)
        if (node->op != LEAP_OP_LOAD && !leap_ir_is_cheap(node))
            return NULL;
    return leap_dep_of(leap_find_loop_deps(ir, loop), sum)->kind == LEAP_DEP_REDUCTION ? sum : NULL;
}

/* Whether it is a loop like that of a row times a vector: all arithmetic, so that it waits for its
 * sums going forward, and for its stores going back. */
static bool is_long_product(leap_node *loop)
{
    if (loop->op != LEAP_OP_FOR || loop->is_row_loop ||
        (loop->args[0]->op == LEAP_OP_CONSTANT && loop->args[0]->integer < MIN_LONG_PRODUCT))
        return false;
    bool adds = false;
    for (const leap_node *node = loop->body->first; node; node = node->next) {
        if (!leap_ir_is_cheap(node) && !leap_ir_is_access(node))
            return false;
        adds |= node->op == LEAP_OP_ADD_TO && node->varies == (LEAP_BY_CHAIN | LEAP_BY_ROW);
    }
    return adds;
}

/* With chains in the lanes, a gather of parameters is one plain load for the whole batch. Rows must
 * pay for it out of the lanes that the chains would leave empty, and out of the time that they
 * would spend waiting for a product, or for a row too long for the CPU to overlap with the next. */
static bool prefers_chains(const leap_ir *ir, leap_node *loop)
{
    const double idle_share = 1 - (double)ir->batch_width / ir->plan->vector_width;
    const double count = leap_count_instructions(loop);
    double gain = idle_share > 0 ? idle_share * count : fmax(0, count - MAX_OVERLAPPED), loss = 0;
    LEAP_EACH_WITHIN (node, loop) {
        if (is_long_product(node))
            gain += leap_count_runs(node->body->first, loop);
        if (!leap_ir_is_access(node) || !leap_control_depends_on(node, LEAP_BY_ROW) ||
            !(node->args[0]->varies & LEAP_BY_CHAIN))
            continue;
        const bool transposes = ir->plan->vector_width > 2 && leap_can_transpose(node, loop);
        loss += leap_count_runs(node, loop) * (transposes ? TRANSPOSING_COST : BY_LANE_COST);
    }
    return gain < loss;
}

static bool has_rows_in_lanes(const leap_ir *ir, leap_node *loop)
{
    LEAP_EACH_WITHIN (node, loop)
        if (leap_control_depends_on(node, LEAP_BY_ROW) && !leap_ir_is_access(node))
            return false;
    if (ir->plan->lanes != LEAP_LANES_AUTO)
        return ir->plan->lanes == LEAP_LANES_ROWS;
    return ir->batch_width == 1 || !prefers_chains(ir, loop);
}

/* The columns of the data that a product crosses. The plan knows every small count. */
static int64_t count_columns(const leap_ir *ir, leap_node *product)
{
    LEAP_EACH_WITHIN (node, product)
        if (leap_is_data_load(ir, node) && node->n_args == 3 && node->varies == LEAP_BY_ROW)
            return product->args[0]->op == LEAP_OP_CONSTANT ? product->args[0]->integer : INT64_MAX;
    return 0;
}

/* A narrow batch on a wide matrix waits for memory, which a core reads faster from several places
 * at once. Vectors of a whole cache line come close to that speed from one. */
static bool gains_from_streams(const leap_ir *ir, leap_node *loop)
{
    if (ir->batch_width > 2 || ir->plan->vector_width >= 8 ||
        leap_measure_code(loop) > MAX_CODE_TO_REPEAT)
        return false;
    LEAP_EACH_WITHIN (node, loop)
        if (is_long_product(node) && count_columns(ir, node) >= MIN_STREAMED_COLUMNS)
            return true;
    return false;
}

/* A second vector doubles the code, so the products must be most of the work. Or else the batch
 * must be narrow, and a row so long that the CPU cannot see on to the next while it waits. */
static int count_vectors(const leap_ir *ir, leap_node *loop)
{
    const int size = leap_measure_code(loop);
    if (ir->batch_width <= 2 && size >= MIN_LONG_ROW && size <= 2 * MIN_LONG_ROW)
        return 2;
    LEAP_EACH_WITHIN (node, loop)
        if (is_long_product(node) &&
            (size <= MAX_CODE_TO_REPEAT || count_columns(ir, node) == INT64_MAX))
            return 2;
    return 1;
}

void leap_choose_lanes(leap_ir *ir)
{
    for (leap_node *loop = leap_first_row_loop(ir); loop; loop = leap_next_row_loop(loop)) {
        const bool is_wide = ir->plan->for_gpu || has_rows_in_lanes(ir, loop);
        loop->lanes = is_wide ? ir->plan->vector_width : 1;
        const bool has_vectors = is_wide && !ir->plan->for_gpu;
        loop->has_streams = has_vectors && gains_from_streams(ir, loop);
        loop->vectors = loop->has_streams ? N_STREAMS : has_vectors ? count_vectors(ir, loop) : 1;
    }
}
