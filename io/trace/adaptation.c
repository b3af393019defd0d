#include <stdlib.h>

#include "io/trace/adaptation_impl.h"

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

static void add_axis(leap_trace_array *array, const char *name, int64_t size)
{
    array->axes[array->rank] = name;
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
        add_axis(&array, "chain", is_absent ? 0 : tuned->n_chains);
    if (part == LEAP_TUNED_POSITION || part == LEAP_TUNED_SCALE || part == LEAP_TUNED_VARIANCE)
        add_axis(&array, "unconstrained", tuned->n_parameters);
    if (part == LEAP_TUNED_STRETCHES || part == LEAP_TUNED_DIRECTIONS)
        add_axis(&array, "direction", tuned->rank);
    if (part == LEAP_TUNED_DIRECTIONS)
        add_axis(&array, tuned->n_local_variables > 0 ? "shared" : "unconstrained",
                 tuned->n_shared);
    if (part == LEAP_TUNED_TRANSFORM)
        add_axis(&array, "word", tuned->transform_length);
    if (part == LEAP_TUNED_TRANSFORM_VECTORS) {
        add_axis(&array, "vector", tuned->n_transform_vectors);
        add_axis(&array, "local", tuned->n_parameters - tuned->n_shared);
    }
    if (part == LEAP_TUNED_LOCAL_VARIABLES) {
        add_axis(&array, "local_variable", tuned->n_local_variables);
        add_axis(&array, "extent", LEAP_TUNED_VARIABLE_WORDS);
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

/* On rank 0. The datasets lie past the file's old end, where they may be filled before the edit
 * ends.
 */
static bool create_group(leap_h5_edit *edit, const leap_tuned *sizes, leap_columns *columns)
{
    leap_trace_array arrays[LEAP_N_TUNED];
    int n_arrays = 0;
    for (leap_tuned_part part = 0; part < LEAP_N_TUNED; part++) {
        if (leap_tuned_count(sizes, part) > 0)
            arrays[n_arrays++] = leap_tuned_describe(sizes, part);
    }
    bool ok = leap_trace_layout_add_group(edit->file, LEAP_TUNED_GROUP, arrays, n_arrays);
    LEAP_H5_LOCAL group = H5Gopen2(edit->file, LEAP_TUNED_GROUP, H5P_DEFAULT);
    for (leap_tuned_part part = 0; ok && part < LEAP_N_TUNED; part++) {
        if (leap_tuned_count(sizes, part) == 0)
            continue;
        LEAP_H5_LOCAL dataset = H5Dopen2(group, names[part], H5P_DEFAULT);
        ok = leap_columns_add(columns, LEAP_TUNED_GROUP, names[part], dataset, !is_by_chain(part));
    }
    return ok;
}

static leap_status fail(const leap_comm *comm, const char *path, const char *cause, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "cannot write %s from rank %d: %s", path,
                     leap_comm_rank(comm), cause);
}

/* Collective, and agreed. */
static leap_status fill_group(leap_comm *comm, const char *path, const leap_tuned_source *source,
                              leap_columns *columns, leap_error *err)
{
    leap_columns_share(columns, comm);
    leap_row row = {columns, LEAP_TUNED_GROUP, .layout = source->layout,
                    .moves_shared = leap_comm_rank(comm) == 0};
    leap_tuned_begin(&row, LEAP_TUNED_LOCAL_VARIABLES);
    for (int64_t k = 0; k < source->layout->n_variables; k++) {
        const leap_local_variable *v = &source->layout->variables[k];
        leap_row_move_shared(&row, (int64_t[]){v->first, v->n_runs, v->stride},
                             LEAP_TUNED_VARIABLE_WORDS);
    }
    leap_status st = source->write(source->context, &row, err);
    leap_columns_finish(columns);
    if (st == LEAP_OK && leap_columns_failure(columns))
        st = fail(comm, path, leap_columns_failure(columns), err);
    return leap_comm_agree(comm, st, err);
}

leap_status leap_tuned_add(leap_comm *comm, const leap_output_claim *claim, bool may_edit,
                           const leap_tuned_source *source, leap_error *err)
{
    if (!source || !source->write)
        return LEAP_OK;
    leap_columns *columns = leap_columns_create(claim->path, true);
    leap_status st = leap_comm_agree(comm, columns ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    const bool is_editing = st == LEAP_OK && leap_comm_rank(comm) == 0 && may_edit;
    leap_h5_edit edit;
    bool is_there = false, is_ready = false;
    if (is_editing) {
        leap_h5_edit_open(&edit, claim->path, claim->undo_path);
        is_there = H5Lexists(edit.file, LEAP_TUNED_GROUP, H5P_DEFAULT) > 0;
        is_ready =
            !is_there && create_group(&edit, &source->sizes, columns) && leap_h5_edit_pause(&edit);
    }
    leap_comm_broadcast(comm, &is_ready, sizeof is_ready, 0);
    if (is_ready)
        st = fill_group(comm, claim->path, source, columns, err);
    leap_columns_destroy(columns);
    if (is_editing && leap_output_claim_is_lost(claim))
        leap_comm_abort(LEAP_CLAIM_LOST);
    const char *cause = is_editing ? leap_h5_edit_end(&edit, is_ready && st == LEAP_OK) : NULL;
    if (st == LEAP_OK && cause && !is_there)
        st = fail(comm, claim->path, cause, err);
    return leap_comm_agree(comm, st, err);
}
