/* Names a size by a formula in the data's ints, and compares two through the plan. */
#include "compiler/analysis/extent.h"

#include <inttypes.h>
#include <string.h>

/* A size that the program spells out counts columns, unless it is this great. */
enum { MIN_CONSTANT_ROWS = 1000 };
/* A formula of more levels than this counts as unknown. */
enum { MAX_FORMULA_DEPTH = 4 };

static const leap_extent short_extent = {"", 1}, unknown_extent = {NULL, 0};

bool leap_is_short(const leap_node *size)
{
    return size->op == LEAP_OP_CONSTANT && size->integer < MIN_CONSTANT_ROWS;
}

bool leap_extent_is_short(leap_extent extent)
{
    return extent.formula && !*extent.formula;
}

static leap_extent measure_constant(const leap_ir *ir, const leap_node *size)
{
    return (leap_extent){leap_arena_format(ir->arena, "%" PRId64, size->integer), size->real};
}

static leap_extent measure_int(const leap_ir *ir, const leap_node *variable)
{
    const leap_data_view *view = ir->trial ? ir->trial->view : NULL;
    int64_t value = 0;
    const bool is_given = view && view->peek_int(view->context, variable->name, &value);
    /* Without data, a size is taken to exceed those that are declared after it. */
    const double presumed = (double)INT32_MAX / (1 + variable->id);
    return (leap_extent){variable->name, is_given ? (double)value : presumed};
}

/* A computed size, such as sum(sizes), is known if it is a dimension of an array of the data. */
static leap_extent measure_dimension(const leap_ir *ir, leap_node *size)
{
    const leap_data_view *view = ir->trial ? ir->trial->view : NULL;
    for (const leap_node *array = ir->setup.first; array; array = array->next) {
        for (int d = 0; array->storage == LEAP_STORAGE_FILE && d < array->n_args; d++) {
            if (!leap_same_count(array->args[d], size))
                continue;
            const int64_t length = view ? view->size(view->context, array->name, d) : -1;
            return (leap_extent){leap_arena_format(ir->arena, "dims(%s)[%d]", array->name, d + 1),
                                 length >= 0 ? (double)length : INT32_MAX};
        }
    }
    return unknown_extent;
}

/* op is LEAP_OP_ADD or LEAP_OP_MULTIPLY. */
static leap_extent combine(const leap_ir *ir, leap_op op, leap_extent a, leap_extent b)
{
    if (leap_extent_is_short(a) || leap_extent_is_short(b))
        return leap_extent_is_short(a) ? b : a;
    if (!a.formula || !b.formula)
        return unknown_extent;
    if (op == LEAP_OP_ADD)
        return (leap_extent){leap_arena_format(ir->arena, "(%s + %s)", a.formula, b.formula),
                             a.value + b.value};
    return (leap_extent){leap_arena_format(ir->arena, "%s * %s", a.formula, b.formula),
                         a.value * b.value};
}

static leap_extent measure(const leap_ir *ir, leap_node *size, int depth)
{
    size = leap_bare_count(size);
    if (leap_is_short(size))
        return short_extent;
    if (size->op == LEAP_OP_CONSTANT)
        return measure_constant(ir, size);
    const leap_node *memory = leap_ir_read_memory(size);
    if (memory && memory->storage == LEAP_STORAGE_FILE && memory->n_args == 0)
        return measure_int(ir, memory);
    leap_extent found = unknown_extent;
    if (depth > 0 && (size->op == LEAP_OP_ADD || size->op == LEAP_OP_MULTIPLY))
        found = combine(ir, size->op, measure(ir, size->args[0], depth - 1),
                        measure(ir, size->args[1], depth - 1));
    return found.formula ? found : measure_dimension(ir, size);
}

leap_extent leap_extent_of_size(const leap_ir *ir, leap_node *size)
{
    return measure(ir, size, MAX_FORMULA_DEPTH);
}

leap_extent leap_extent_times(const leap_ir *ir, leap_extent a, leap_extent b)
{
    return combine(ir, LEAP_OP_MULTIPLY, a, b);
}

leap_extent leap_extent_of_array(const leap_ir *ir, const leap_node *array)
{
    leap_extent extent = short_extent;
    for (int d = 0; d < array->n_args; d++)
        extent = leap_extent_times(ir, extent, leap_extent_of_size(ir, array->args[d]));
    return extent;
}

leap_extent leap_extent_of_data(const leap_ir *ir, leap_node *region)
{
    leap_extent most = short_extent;
    LEAP_EACH_WITHIN (node, region) {
        if (!leap_is_data_load(ir, node))
            continue;
        const leap_extent extent = leap_extent_of_array(ir, node->args[0]);
        most = leap_extent_exceeds(ir, extent, 1, most) ? extent : most;
    }
    return most;
}

static bool is_listed(const leap_comparisons *comparisons, const char *text)
{
    for (int i = 0; i < comparisons->count; i++)
        if (strcmp(comparisons->texts[i], text) == 0)
            return true;
    return false;
}

bool leap_extent_exceeds(const leap_ir *ir, leap_extent a, int factor, leap_extent b)
{
    if (leap_extent_is_short(a) || leap_extent_is_short(b))
        return !leap_extent_is_short(a);
    if (!a.formula || !b.formula)
        return false;
    const char *times = factor == 1 ? "" : leap_arena_format(ir->arena, "%d * ", factor);
    const char *text = leap_arena_format(ir->arena, "%s > %s%s", a.formula, times, b.formula);
    if (!ir->trial)
        return is_listed(&ir->plan->comparisons, text);
    leap_comparisons *found = &ir->trial->comparisons;
    const bool holds = a.value > factor * b.value;
    if (holds && !is_listed(found, text))
        LEAP_APPEND(ir->arena, found->texts, found->count, text);
    return holds;
}

bool leap_size_exceeds(const leap_ir *ir, leap_node *a, int factor, leap_node *b)
{
    const leap_extent first = leap_extent_of_size(ir, a);
    const bool is_exact = b->op == LEAP_OP_CONSTANT && first.formula;
    return leap_extent_exceeds(ir, first, factor,
                               is_exact ? measure_constant(ir, b) : leap_extent_of_size(ir, b));
}
