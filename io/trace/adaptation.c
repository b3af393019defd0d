#include <stdlib.h>

#include "base/minmax.h"
#include "io/trace/adaptation_impl.h"

enum { BLOCK_COORDINATES = 1 << 12 };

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

static bool list_if_there(hid_t group, const char *name, bool is_one_row, leap_columns *columns)
{
    if (H5Lexists(group, name, H5P_DEFAULT) <= 0)
        return true;
    LEAP_H5_LOCAL dataset = H5Dopen2(group, name, H5P_DEFAULT);
    return leap_columns_add(columns, LEAP_TUNED_GROUP, name, dataset, is_one_row);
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
    for (leap_tuned_part part = 0; ok && part < LEAP_N_TUNED; part++)
        ok = list_if_there(group, names[part], !is_by_chain(part), columns);
    for (size_t i = 0; ok && i < LEAP_COUNT(axes); i++)
        ok = list_if_there(group, axes[i], true, columns);
    return ok;
}

static leap_status fail(const leap_comm *comm, const char *path, const char *cause, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "cannot write %s from rank %d: %s", path,
                     leap_comm_rank(comm), cause);
}

/* The ranks divide its coordinates, which count from 0. */
static void number_axis(const leap_comm *comm, leap_columns *columns, const char *name)
{
    const int64_t size = leap_columns_select(columns, LEAP_TUNED_GROUP, name).length;
    const leap_share blocks = leap_share_of((size + BLOCK_COORDINATES - 1) / BLOCK_COORDINATES,
                                            leap_comm_size(comm), leap_comm_rank(comm));
    for (int64_t block = blocks.first; block < blocks.first + blocks.count; block++) {
        const int64_t first = block * BLOCK_COORDINATES;
        int64_t coordinates[BLOCK_COORDINATES];
        for (int64_t i = 0; i < BLOCK_COORDINATES; i++)
            coordinates[i] = first + i;
        leap_columns_move(columns, 0, first, leap_min(size - first, BLOCK_COORDINATES),
                          coordinates);
    }
}

/* Collective, and agreed. */
static leap_status fill_group(leap_comm *comm, const char *path, const leap_tuned_source *source,
                              leap_columns *columns, leap_error *err)
{
    leap_columns_share(columns, comm);
    for (size_t i = 0; i < LEAP_COUNT(axes); i++)
        number_axis(comm, columns, axes[i]);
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
