#include <stdlib.h>

#include "io/trace/adaptation_impl.h"
#include "io/trace/group.h"

/* The names of the group's dimensions. */
enum { CHAIN, UNCONSTRAINED, DIRECTION, SHARED, WORD, VECTOR, LOCAL, LOCAL_VARIABLE, EXTENT };
static const char *const axes[] = {"chain",  "unconstrained", "direction",      "shared", "word",
                                   "vector", "local",         "local_variable", "extent"};

static const char *const names[LEAP_N_TUNED] = {
    [LEAP_TUNED_ITERATIONS] = "iterations",
    [LEAP_TUNED_RESTARTS] = "restarts",
    [LEAP_TUNED_STEP_SIZE] = "step_size",
    [LEAP_TUNED_TRAJECTORY_LENGTH] = "trajectory_length",
    [LEAP_TUNED_POSITION] = "position",
    [LEAP_TUNED_SCALE] = "scale",
    [LEAP_TUNED_STRETCHES] = "stretches",
    [LEAP_TUNED_DIRECTIONS] = "directions",
    [LEAP_TUNED_DYNAMICS] = "dynamics",
    [LEAP_TUNED_VARIANCE] = "variance",
    [LEAP_TUNED_TRANSFORM] = "transform",
    [LEAP_TUNED_TRANSFORM_VECTORS] = "transform_vectors",
    [LEAP_TUNED_LOCAL_VARIABLES] = "local_variables",
};

static bool is_by_chain(leap_tuned_part part)
{
    return part < LEAP_TUNED_TRANSFORM;
}

static void add_axis(leap_trace_array *array, int axis, int64_t size)
{
    array->axes[array->rank] = axes[axis];
    array->dims[array->rank++] = size;
}

leap_trace_array leap_tuned_describe(const leap_tuned *tuned, leap_tuned_part part)
{
    leap_trace_array array = {
        .name = names[part],
        .is_int = part <= LEAP_TUNED_RESTARTS || part == LEAP_TUNED_DYNAMICS ||
                  part == LEAP_TUNED_LOCAL_VARIABLES,
    };
    const bool is_absent = (part == LEAP_TUNED_DYNAMICS && !tuned->has_dynamics) ||
                           (part == LEAP_TUNED_VARIANCE && !tuned->has_variance);
    if (is_by_chain(part))
        add_axis(&array, CHAIN, is_absent ? 0 : tuned->n_chains);
    if (part == LEAP_TUNED_POSITION || part == LEAP_TUNED_SCALE || part == LEAP_TUNED_VARIANCE)
        add_axis(&array, UNCONSTRAINED, tuned->n_parameters);
    if (part == LEAP_TUNED_STRETCHES || part == LEAP_TUNED_DIRECTIONS)
        add_axis(&array, DIRECTION, tuned->rank);
    if (part == LEAP_TUNED_DIRECTIONS)
        add_axis(&array, tuned->n_local_variables > 0 ? SHARED : UNCONSTRAINED, tuned->n_shared);
    if (part == LEAP_TUNED_TRANSFORM)
        add_axis(&array, WORD, tuned->transform_length);
    if (part == LEAP_TUNED_TRANSFORM_VECTORS) {
        add_axis(&array, VECTOR, tuned->n_transform_vectors);
        add_axis(&array, LOCAL, tuned->n_parameters - tuned->n_shared);
    }
    if (part == LEAP_TUNED_LOCAL_VARIABLES) {
        add_axis(&array, LOCAL_VARIABLE, tuned->n_local_variables);
        add_axis(&array, EXTENT, LEAP_TUNED_VARIABLE_WORDS);
    }
    return array;
}

int64_t leap_tuned_count(const leap_tuned *tuned, leap_tuned_part part)
{
    const leap_trace_array array = leap_tuned_describe(tuned, part);
    int64_t count = 1;
    for (int axis = 0; axis < array.rank; axis++)
        count *= array.dims[axis];
    return count;
}

static int64_t count_before(const leap_tuned *tuned, leap_tuned_part end)
{
    int64_t count = 0;
    for (leap_tuned_part part = 0; part < end; part++)
        count += leap_tuned_count(tuned, part);
    return count;
}

leap_status leap_tuned_allocate(leap_tuned *tuned, leap_error *err)
{
    tuned->values = calloc((size_t)count_before(tuned, LEAP_N_TUNED) + 1, sizeof(double));
    return tuned->values ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

double *leap_tuned_at(const leap_tuned *tuned, leap_tuned_part part, int64_t chain)
{
    const int64_t n_earlier =
        chain == 0 ? 0 : leap_tuned_count(tuned, part) / tuned->n_chains * chain;
    return tuned->values + count_before(tuned, part) + n_earlier;
}

double leap_tuned_diagonal(const leap_tuned *tuned, int64_t chain, int64_t parameter)
{
    if (tuned->has_variance)
        return leap_tuned_at(tuned, LEAP_TUNED_VARIANCE, chain)[parameter];
    const double *stretches = leap_tuned_at(tuned, LEAP_TUNED_STRETCHES, chain);
    const double *u = leap_tuned_at(tuned, LEAP_TUNED_DIRECTIONS, chain) + parameter;
    const double scale = leap_tuned_at(tuned, LEAP_TUNED_SCALE, chain)[parameter];
    double whitened = 1;
    for (int64_t k = 0; k < tuned->rank; k++, u += tuned->n_parameters)
        whitened += stretches[k] * (2 + stretches[k]) * *u * *u;
    return scale * scale * whitened;
}

void leap_tuned_begin(leap_row *row, leap_tuned_part part)
{
    leap_row_begin(row, names[part]);
}

typedef struct {
    const leap_tuned_source *source;
    bool is_root;
} filler;

static leap_status fill(void *context, leap_columns *columns, leap_error *err)
{
    const filler *f = context;
    const leap_parameter_layout *layout = f->source->layout;
    leap_row row = {columns, LEAP_TUNED_GROUP, .layout = layout, .moves_shared = f->is_root};
    leap_tuned_begin(&row, LEAP_TUNED_LOCAL_VARIABLES);
    for (int64_t k = 0; k < layout->n_variables; k++) {
        const leap_local_variable *v = &layout->variables[k];
        leap_row_move_shared(&row, (int64_t[]){v->first, v->n_runs, v->stride},
                             LEAP_TUNED_VARIABLE_WORDS);
    }
    return f->source->write(f->source->context, &row, err);
}

leap_status leap_tuned_add(leap_comm *comm, const leap_output_claim *claim, bool may_edit,
                           const leap_tuned_source *source, leap_error *err)
{
    if (!source || !source->write)
        return LEAP_OK;
    leap_trace_array arrays[LEAP_N_TUNED];
    filler f = {source, leap_comm_rank(comm) == 0};
    leap_added_group group = {LEAP_TUNED_GROUP, arrays, 0, fill, &f};
    for (leap_tuned_part part = 0; part < LEAP_N_TUNED; part++) {
        if (leap_tuned_count(&source->sizes, part) > 0)
            arrays[group.n_arrays++] = leap_tuned_describe(&source->sizes, part);
    }
    return leap_trace_group_add(comm, claim, may_edit, &group, err);
}
