#include "io/trace/adaptation.h"

#include <assert.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/trace/layout.h"
#include "io/trace/reader.h"

#define GROUP "adaptation"

static const struct {
    const char *name;
    bool is_int, by_direction, by_parameter;
} parts[LEAP_N_TUNED] = {
    [LEAP_TUNED_ITERATIONS] = {"iterations", .is_int = true},
    [LEAP_TUNED_RESTARTS] = {"restarts", .is_int = true},
    [LEAP_TUNED_STEP_SIZE] = {.name = "step_size"},
    [LEAP_TUNED_TRAJECTORY_LENGTH] = {.name = "trajectory_length"},
    [LEAP_TUNED_POSITION] = {"position", .by_parameter = true},
    [LEAP_TUNED_SCALE] = {"scale", .by_parameter = true},
    [LEAP_TUNED_STRETCHES] = {"stretches", .by_direction = true},
    [LEAP_TUNED_DIRECTIONS] = {"directions", .by_direction = true, .by_parameter = true},
    [LEAP_TUNED_DYNAMICS] = {"dynamics", .is_int = true},
    [LEAP_TUNED_VARIANCE] = {"variance", .by_parameter = true},
    [LEAP_TUNED_TRANSFORM] = {.name = "transform"},
};

/* In one chain. */
static int64_t count_values(const leap_tuned *tuned, leap_tuned_part part)
{
    if ((part == LEAP_TUNED_DYNAMICS && !tuned->has_dynamics) ||
        (part >= LEAP_TUNED_VARIANCE && tuned->transform_length == 0))
        return 0;
    if (part == LEAP_TUNED_TRANSFORM)
        return tuned->transform_length;
    return (parts[part].by_direction ? tuned->rank : 1) *
           (parts[part].by_parameter ? tuned->n_parameters : 1);
}

static int64_t count_all(const leap_tuned *tuned, leap_tuned_part part)
{
    return (part == LEAP_TUNED_TRANSFORM ? 1 : tuned->n_chains) * count_values(tuned, part);
}

static int64_t count_before(const leap_tuned *tuned, leap_tuned_part end)
{
    int64_t count = 0;
    for (leap_tuned_part part = 0; part < end; part++)
        count += count_all(tuned, part);
    return count;
}

leap_status leap_tuned_allocate(leap_tuned *tuned, leap_error *err)
{
    tuned->values = calloc((size_t)count_before(tuned, LEAP_N_TUNED) + 1, sizeof(double));
    return tuned->values ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

double *leap_tuned_at(const leap_tuned *tuned, leap_tuned_part part, int64_t chain)
{
    return tuned->values + count_before(tuned, part) + chain * count_values(tuned, part);
}

double leap_tuned_diagonal(const leap_tuned *tuned, int64_t chain, int64_t parameter)
{
    if (tuned->transform_length > 0)
        return leap_tuned_at(tuned, LEAP_TUNED_VARIANCE, chain)[parameter];
    const double *stretches = leap_tuned_at(tuned, LEAP_TUNED_STRETCHES, chain);
    const double *u = leap_tuned_at(tuned, LEAP_TUNED_DIRECTIONS, chain) + parameter;
    const double scale = leap_tuned_at(tuned, LEAP_TUNED_SCALE, chain)[parameter];
    double whitened = 1;
    for (int64_t k = 0; k < tuned->rank; k++, u += tuned->n_parameters)
        whitened += stretches[k] * (2 + stretches[k]) * *u * *u;
    return scale * scale * whitened;
}

uint64_t leap_tuned_digest(const leap_tuned *tuned)
{
    assert(tuned->values);
    return XXH64(tuned->values, (size_t)count_before(tuned, LEAP_N_TUNED) * sizeof(double), 0);
}

static leap_trace_array describe(const leap_tuned *tuned, leap_tuned_part part)
{
    leap_trace_array array = {parts[part].name, parts[part].is_int, 1,
                              {"chain"},        {tuned->n_chains},  leap_tuned_at(tuned, part, 0)};
    if (part == LEAP_TUNED_TRANSFORM) {
        array.axes[0] = "word";
        array.dims[0] = tuned->transform_length;
    }
    if (parts[part].by_direction) {
        array.axes[array.rank] = "direction";
        array.dims[array.rank++] = tuned->rank;
    }
    if (parts[part].by_parameter) {
        array.axes[array.rank] = "unconstrained";
        array.dims[array.rank++] = tuned->n_parameters;
    }
    return array;
}

bool leap_tuned_write(const leap_tuned *tuned, int64_t file)
{
    leap_trace_array arrays[LEAP_N_TUNED];
    int n_arrays = 0;
    for (leap_tuned_part part = 0; part < LEAP_N_TUNED; part++) {
        if (count_values(tuned, part) > 0)
            arrays[n_arrays++] = describe(tuned, part);
    }
    return H5Lexists(file, GROUP, H5P_DEFAULT) > 0 ||
           leap_trace_layout_add_group(file, GROUP, arrays, n_arrays);
}

/* Of rank 0 if it is absent. */
static leap_shape find_shape(hid_t group, leap_tuned_part part)
{
    leap_shape shape = {0};
    if (H5Lexists(group, parts[part].name, H5P_DEFAULT) <= 0)
        return shape;
    LEAP_H5_LOCAL dataset = H5Dopen2(group, parts[part].name, H5P_DEFAULT);
    return leap_h5_shape(dataset, &shape) ? shape : (leap_shape){0};
}

static leap_status read_group(hid_t file, const char *path, leap_tuned *tuned, leap_error *err)
{
    if (H5Lexists(file, GROUP, H5P_DEFAULT) <= 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s holds no step size and metric: a run stores them when it ends or "
                         "stops, after its warm-up",
                         path);
    LEAP_H5_LOCAL group = H5Gopen2(file, GROUP, H5P_DEFAULT);
    const leap_shape scale = find_shape(group, LEAP_TUNED_SCALE);
    const leap_shape directions = find_shape(group, LEAP_TUNED_DIRECTIONS);
    *tuned = (leap_tuned){scale.dims[0],
                          scale.dims[1],
                          directions.dims[1],
                          find_shape(group, LEAP_TUNED_TRANSFORM).dims[0],
                          find_shape(group, LEAP_TUNED_DYNAMICS).rank > 0,
                          NULL};
    bool ok = scale.rank == 2 && tuned->n_chains > 0;
    if (ok && leap_tuned_allocate(tuned, err) != LEAP_OK)
        return LEAP_FAILED;
    for (leap_tuned_part part = 0; ok && part < LEAP_N_TUNED; part++) {
        const hsize_t count = (hsize_t)count_all(tuned, part);
        if (count == 0)
            continue;
        LEAP_H5_LOCAL dataset = H5Dopen2(group, parts[part].name, H5P_DEFAULT);
        LEAP_H5_LOCAL space = H5Screate_simple(1, &count, NULL);
        ok = H5Dread(dataset, H5T_NATIVE_DOUBLE, space, H5S_ALL, H5P_DEFAULT,
                     leap_tuned_at(tuned, part, 0)) >= 0;
    }
    return ok ? LEAP_OK
              : LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: its group " GROUP " is damaged", path);
}

static leap_status read_trace(const char *path, bool is_needed, leap_tuned *tuned, leap_error *err)
{
    leap_trace_reader *reader = NULL;
    leap_status st = leap_trace_reader_open(path, &reader, err);
    const hid_t file = st == LEAP_OK ? leap_trace_reader_file(reader) : H5I_INVALID_HID;
    if (st == LEAP_OK && (is_needed || H5Lexists(file, GROUP, H5P_DEFAULT) > 0))
        st = read_group(file, path, tuned, err);
    leap_trace_reader_destroy(reader);
    return st;
}

leap_status leap_tuned_read(const char *path, leap_tuned *tuned, leap_error *err)
{
    return read_trace(path, true, tuned, err);
}

leap_status leap_tuned_read_any(const char *path, leap_tuned *tuned, leap_error *err)
{
    return read_trace(path, false, tuned, err);
}
