/* Reads through HDF5, since another tool may have saved the trace in chunks. */
#include <math.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/digest.h"
#include "base/minmax.h"
#include "io/parts/parameter_runs.h"
#include "io/trace/adaptation_impl.h"
#include "io/trace/group.h"
#include "io/trace/reader.h"

enum { DIGEST_VALUES = 1 << 12 };

typedef struct {
    const char *path;
    leap_trace_reader *reader;
    hid_t datasets[LEAP_N_TUNED];
    leap_tuned sizes;             /* empty if the trace has no such group */
    leap_parameter_layout layout; /* as that of a shard without local parameters */
    bool ok;                      /* the reads so far */
} stored_group;

/* Of rank 0 if it is absent. */
static leap_shape find_shape(const stored_group *g, leap_tuned_part part)
{
    leap_shape shape = {0};
    return g->datasets[part] > 0 && leap_h5_shape(g->datasets[part], &shape) ? shape
                                                                             : (leap_shape){0};
}

/* Reads count values along the last axis. The lines along that are numbered through the others. */
static void read_line(stored_group *g, leap_tuned_part part, int64_t line, int64_t first,
                      int64_t count, double *values)
{
    const leap_trace_array array = leap_tuned_describe(&g->sizes, part);
    hsize_t start[LEAP_COUNT(array.dims)], extents[] = {1, 1, 1};
    start[array.rank - 1] = (hsize_t)first;
    extents[array.rank - 1] = (hsize_t)count;
    for (int axis = array.rank - 2; axis >= 0; line /= array.dims[axis--])
        start[axis] = (hsize_t)(line % array.dims[axis]);
    g->ok = g->ok && leap_h5_read_box(g->datasets[part], H5T_NATIVE_DOUBLE, array.rank, start, NULL,
                                      extents, values);
}

static bool read_layout(stored_group *g)
{
    leap_parameter_layout *layout = &g->layout;
    *layout = leap_layout_of_shared(g->sizes.n_parameters);
    if (g->sizes.n_local_variables > LEAP_MAX_LOCAL_VARIABLES)
        return false;
    for (int64_t end = 0; layout->n_variables < g->sizes.n_local_variables;) {
        double v[LEAP_TUNED_VARIABLE_WORDS] = {0};
        const double n_all = (double)layout->n_all;
        read_line(g, LEAP_TUNED_LOCAL_VARIABLES, layout->n_variables, 0, LEAP_COUNT(v), v);
        if (!(v[0] >= (double)end && v[1] >= 0 && v[1] <= n_all && v[2] >= 0 && v[2] <= n_all &&
              v[0] + v[1] * v[2] <= n_all))
            return false;
        const leap_local_variable variable = {(int64_t)v[0], (int64_t)v[1], (int64_t)v[2], 0, 0};
        layout->variables[layout->n_variables++] = variable;
        layout->n_shared -= variable.n_runs * variable.stride;
        end = variable.first + variable.n_runs * variable.stride;
    }
    g->sizes.n_shared = layout->n_shared;
    return true;
}

static bool has_shape(const stored_group *g, leap_tuned_part part)
{
    const leap_trace_array array = leap_tuned_describe(&g->sizes, part);
    const leap_shape shape = find_shape(g, part);
    bool is_same = shape.rank == array.rank;
    for (int axis = 0; is_same && axis < array.rank; axis++)
        is_same = shape.dims[axis] == array.dims[axis];
    return is_same || leap_tuned_count(&g->sizes, part) == 0;
}

static void measure(stored_group *g, hid_t group)
{
    for (leap_tuned_part part = 0; part < LEAP_N_TUNED; part++) {
        const char *name = leap_tuned_describe(&g->sizes, part).name;
        if (H5Lexists(group, name, H5P_DEFAULT) > 0)
            g->datasets[part] = H5Dopen2(group, name, H5P_DEFAULT);
    }
    const leap_shape scale = find_shape(g, LEAP_TUNED_SCALE);
    g->sizes = (leap_tuned){
        .n_chains = scale.dims[0],
        .n_parameters = scale.dims[1],
        .rank = find_shape(g, LEAP_TUNED_DIRECTIONS).dims[1],
        .transform_length = find_shape(g, LEAP_TUNED_TRANSFORM).dims[0],
        .n_transform_vectors = find_shape(g, LEAP_TUNED_TRANSFORM_VECTORS).dims[0],
        .n_local_variables = find_shape(g, LEAP_TUNED_LOCAL_VARIABLES).dims[0],
        .has_dynamics = find_shape(g, LEAP_TUNED_DYNAMICS).rank > 0,
    };
    g->sizes.has_variance = g->sizes.transform_length > 0;
    g->ok = scale.rank == 2 && g->sizes.n_chains > 0 && has_shape(g, LEAP_TUNED_LOCAL_VARIABLES);
    g->ok = g->ok && read_layout(g) && g->ok;
    for (leap_tuned_part part = 0; part < LEAP_N_TUNED; part++)
        g->ok = g->ok && has_shape(g, part);
}

/* The caller closes it, after a failure too. */
static leap_status open_group(stored_group *g, const char *path, bool is_needed, leap_error *err)
{
    *g = (stored_group){.path = path, .ok = true};
    const leap_status st = leap_trace_reader_open(path, &g->reader, err);
    if (st != LEAP_OK)
        return st;
    const hid_t file = leap_trace_reader_file(g->reader);
    if (H5Lexists(file, LEAP_TUNED_GROUP, H5P_DEFAULT) > 0) {
        LEAP_H5_LOCAL group = H5Gopen2(file, LEAP_TUNED_GROUP, H5P_DEFAULT);
        measure(g, group);
    } else if (is_needed) {
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s holds no step size and metric: a run stores them when it ends or "
                         "stops, after its warm-up",
                         path);
    }
    return LEAP_OK;
}

static leap_status close_group(stored_group *g, leap_status st, leap_error *err)
{
    for (leap_tuned_part part = 0; part < LEAP_N_TUNED; part++) {
        if (g->datasets[part] > 0)
            leap_h5_close(&g->datasets[part]);
    }
    leap_trace_reader_destroy(g->reader);
    if (st != LEAP_OK || g->ok)
        return st;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s: its group " LEAP_TUNED_GROUP " is damaged", g->path);
}

/* Reads the array's next values, from a row-major position up to `end`, and returns their count. */
static int64_t read_piece(stored_group *g, leap_tuned_part part, int64_t first, int64_t end,
                          double values[DIGEST_VALUES])
{
    const leap_trace_array array = leap_tuned_describe(&g->sizes, part);
    const int64_t length = array.dims[array.rank - 1];
    const int64_t count = leap_min(leap_min(length - first % length, end - first), DIGEST_VALUES);
    read_line(g, part, first / length, first % length, count, values);
    return g->ok ? count : 0;
}

static bool find_checksum(const stored_group *g, leap_tuned_part part, uint32_t *checksum)
{
    return g->ok && leap_tuned_count(&g->sizes, part) > 0 &&
           leap_trace_group_find_checksum(g->datasets[part], checksum);
}

/* What some of an array's values add to its checksum, if it has one. */
static uint32_t sum_values(stored_group *g, leap_tuned_part part, leap_share some)
{
    uint32_t unused = 0;
    if (!find_checksum(g, part, &unused))
        return 0;
    const bool is_int = leap_tuned_describe(&g->sizes, part).is_int;
    double values[DIGEST_VALUES];
    uint64_t sum = 0;
    for (int64_t at = some.first, end = at + some.count; g->ok && at < end;) {
        const int64_t count = read_piece(g, part, at, end, values);
        for (int64_t i = 0; i < count; i++, at++)
            sum += is_int && fabs(values[i]) < 0x1p63 ? leap_digest_of(at, (int64_t)values[i])
                                                      : leap_digest_of_real(at, values[i]);
    }
    return (uint32_t)sum;
}

/* Verifies the parts before `end`. The ranks, if there are any, divide each. They all call it, even
 * those that could not open the group. */
static leap_status verify(stored_group *g, leap_comm *comm, leap_tuned_part end, leap_error *err)
{
    const int size = comm ? leap_comm_size(comm) : 1, rank = comm ? leap_comm_rank(comm) : 0;
    int64_t sums[LEAP_N_TUNED] = {0};
    for (leap_tuned_part part = 0; part < end; part++)
        sums[part] =
            sum_values(g, part, leap_share_of(leap_tuned_count(&g->sizes, part), size, rank));
    if (comm)
        leap_comm_sum_int64(comm, sums, end);
    for (leap_tuned_part part = 0; part < end; part++) {
        uint32_t checksum = 0;
        if (find_checksum(g, part, &checksum) && checksum != (uint32_t)sums[part])
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "%s is damaged: " LEAP_TUNED_GROUP "/%s fails its checksum. If you "
                             "changed it yourself, delete its attribute " LEAP_TRACE_CHECKSUMS_NAME,
                             g->path, leap_tuned_describe(&g->sizes, part).name);
    }
    return LEAP_OK;
}

/* One line of a dataset, on its way to a vector in memory. */
typedef struct {
    stored_group *group;
    leap_tuned_part part;
    int64_t line, n_shared;
    double *values;
} line_reader;

static void read_run(void *context, leap_parameter_run run)
{
    const line_reader *r = context;
    if (r->part == LEAP_TUNED_TRANSFORM_VECTORS && !run.is_shared)
        read_line(r->group, r->part, r->line, run.in_kind, run.count,
                  r->values + run.in_shard - r->n_shared);
    else if (r->part == LEAP_TUNED_DIRECTIONS) /* the runs are the file's */
        read_line(r->group, r->part, r->line, run.in_kind, run.count, r->values + run.in_program);
    else if (r->part != LEAP_TUNED_TRANSFORM_VECTORS)
        read_line(r->group, r->part, r->line, run.in_program, run.count, r->values + run.in_shard);
}

static void read_chain(stored_group *g, const leap_parameter_layout *layout, int64_t old,
                       const leap_tuned *tuned, int64_t c)
{
    for (leap_tuned_part part = 0; part < LEAP_TUNED_TRANSFORM; part++) {
        double *values = leap_tuned_at(tuned, part, c);
        if (leap_tuned_count(tuned, part) == 0 || part == LEAP_TUNED_DIRECTIONS)
            continue;
        if (leap_tuned_describe(tuned, part).rank == 1)
            read_line(g, part, 0, old, 1, values);
        else if (part == LEAP_TUNED_STRETCHES)
            read_line(g, part, old, 0, tuned->rank, values);
        else
            leap_parameter_runs_visit(layout, read_run, &(line_reader){g, part, old, 0, values});
    }
    for (int64_t k = 0; k < tuned->rank; k++) {
        line_reader r = {g, LEAP_TUNED_DIRECTIONS, old * tuned->rank + k, 0,
                         leap_tuned_at(tuned, LEAP_TUNED_DIRECTIONS, c) + k * tuned->n_shared};
        if (leap_has_local_parameters(layout))
            read_line(g, r.part, r.line, 0, tuned->n_shared, r.values);
        else
            leap_parameter_runs_visit(&g->layout, read_run, &r);
    }
}

static void read_transform(stored_group *g, const leap_parameter_layout *layout,
                           const leap_tuned *tuned)
{
    if (tuned->transform_length > 0)
        read_line(g, LEAP_TUNED_TRANSFORM, 0, 0, tuned->transform_length,
                  leap_tuned_at(tuned, LEAP_TUNED_TRANSFORM, 0));
    double *vectors = leap_tuned_at(tuned, LEAP_TUNED_TRANSFORM_VECTORS, 0);
    for (int64_t k = 0; k < tuned->n_transform_vectors; k++) {
        line_reader r = {g, LEAP_TUNED_TRANSFORM_VECTORS, k, tuned->n_shared,
                         vectors + k * (tuned->n_parameters - tuned->n_shared)};
        leap_parameter_runs_visit(layout, read_run, &r);
    }
}

static bool have_same_locals(const leap_parameter_layout *a, const leap_parameter_layout *b)
{
    bool is_same = a->n_variables == b->n_variables;
    for (int64_t k = 0; is_same && k < a->n_variables; k++) {
        const leap_local_variable u = a->variables[k], v = b->variables[k];
        is_same = u.first == v.first && u.n_runs * u.stride == v.n_runs * v.stride;
    }
    return is_same;
}

static leap_status read_request(stored_group *g, const leap_tuned_request *request,
                                leap_tuned *tuned, leap_error *err)
{
    const leap_parameter_layout *layout = request->layout;
    *tuned = g->sizes;
    tuned->n_chains = request->chains.count;
    tuned->n_parameters = request->n_parameters;
    tuned->n_shared = layout->n_shared;
    tuned->n_local_variables = 0;
    if (!have_same_locals(layout, &g->layout)) {
        tuned->transform_length = tuned->n_transform_vectors = 0;
        tuned->rank = leap_has_local_parameters(layout) ? 0 : tuned->rank;
    }
    const leap_status st = leap_tuned_allocate(tuned, err);
    if (st != LEAP_OK)
        return st;
    for (int64_t c = 0; c < tuned->n_chains; c++) {
        const int64_t old = (request->chains.first + c) / leap_max(request->n_alike, 1);
        read_chain(g, layout, old % g->sizes.n_chains, tuned, c);
    }
    read_transform(g, layout, tuned);
    return LEAP_OK;
}

leap_status leap_tuned_read(const char *path, const leap_tuned_request *request, leap_tuned *stored,
                            leap_tuned *tuned, leap_error *err)
{
    stored_group g;
    leap_status st = open_group(&g, path, true, err);
    *stored = g.sizes;
    if (st == LEAP_OK && g.ok && g.sizes.n_parameters == request->layout->n_all)
        st = read_request(&g, request, tuned, err);
    return close_group(&g, st, err);
}

leap_status leap_tuned_read_any(const char *path, leap_tuned *tuned, leap_error *err)
{
    stored_group g;
    leap_status st = open_group(&g, path, false, err);
    const leap_parameter_layout layout = leap_layout_of_shared(g.sizes.n_parameters);
    const leap_tuned_request whole = {{0, g.sizes.n_chains}, 0, &layout, layout.n_all};
    if (st == LEAP_OK)
        st = verify(&g, NULL, LEAP_N_TUNED, err);
    if (st == LEAP_OK && g.ok && g.sizes.n_chains > 0)
        st = read_request(&g, &whole, tuned, err);
    return close_group(&g, st, err);
}

leap_status leap_tuned_read_scalars(const char *path, leap_share chains, leap_tuned *tuned,
                                    leap_error *err)
{
    stored_group g;
    leap_status st = open_group(&g, path, false, err);
    *tuned = (leap_tuned){.n_chains =
                              leap_max(leap_min(g.sizes.n_chains - chains.first, chains.count), 0),
                          .has_dynamics = g.sizes.has_dynamics};
    if (st == LEAP_OK && tuned->n_chains == g.sizes.n_chains)
        st = verify(&g, NULL, LEAP_TUNED_POSITION, err);
    if (st == LEAP_OK && tuned->n_chains > 0)
        st = leap_tuned_allocate(tuned, err);
    for (leap_tuned_part part = 0; st == LEAP_OK && part < LEAP_N_TUNED; part++) {
        if (leap_tuned_count(tuned, part) > 0)
            read_line(&g, part, 0, chains.first, tuned->n_chains, leap_tuned_at(tuned, part, 0));
    }
    return close_group(&g, st, err);
}

/* A checksum stands for its array. */
static void digest_part(stored_group *g, leap_tuned_part part, XXH64_state_t *state)
{
    uint32_t checksum = 0;
    if (find_checksum(g, part, &checksum)) {
        XXH64_update(state, &checksum, sizeof checksum);
        return;
    }
    double values[DIGEST_VALUES];
    for (int64_t at = 0, end = leap_tuned_count(&g->sizes, part); g->ok && at < end;) {
        const int64_t count = read_piece(g, part, at, end, values);
        XXH64_update(state, values, (size_t)count * sizeof *values);
        at += count;
    }
}

leap_status leap_tuned_digest(const char *path, leap_comm *comm, uint64_t *digest, leap_error *err)
{
    stored_group g;
    leap_status st = open_group(&g, path, true, err);
    const leap_status verified = verify(&g, comm, LEAP_N_TUNED, err);
    st = st == LEAP_OK ? verified : st;
    XXH64_state_t state;
    XXH64_reset(&state, 0);
    const bool is_first = !comm || leap_comm_rank(comm) == 0;
    for (leap_tuned_part part = 0; st == LEAP_OK && is_first && part < LEAP_N_TUNED; part++)
        digest_part(&g, part, &state);
    *digest = XXH64_digest(&state);
    return close_group(&g, st, err);
}
