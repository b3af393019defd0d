#include "optimize/initial_points.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/minmax.h"
#include "base/spelling.h"
#include "jit/dropped.h"
#include "job/find_nonfinite.h"
#include "job/parameter_name.h"
#include "kernels/math/random.h"

enum { MAX_TRIES = 100 };

typedef struct {
    leap_job *job;
    int64_t n_parameters;
    int restart; /* 0 at first. Each restart has other random numbers */
    leap_probe
        *probes; /* [the group's chains], each asking for a pass until its chain has a start */
} search;

/* Local. Applies the initial values afresh for each try: how one is unconstrained can depend on a
 * parameter that was drawn at random. */
static leap_status propose(const leap_job *job, int64_t chain, int attempt, double *position,
                           leap_error *err)
{
    const leap_initial *initial = &job->request->start.initial;
    const int64_t own = chain - job->grid.chains.first;
    if (job->request->start.n_points > 0)
        chain /= job->n_chains / job->request->start.n_points;
    for (int64_t i = 0; i < job->info->n_parameters; i++) {
        const int64_t index = leap_program_index(&job->info->parameters, i);
        const double uniform = leap_random_uniform(job->seed, (uint64_t)chain, (uint64_t)attempt,
                                                   LEAP_RANDOM_INITIAL, (uint64_t)index);
        position[i] = initial->radius * (2.0 * uniform - 1.0);
    }
    if (job->warm_start.values && attempt == 0) {
        const double *old = job->warm_positions + own * job->info->n_parameters;
        for (int64_t i = 0; i < job->info->n_parameters; i++)
            position[i] = isnan(old[i]) ? position[i] : old[i];
    }
    if (!initial->path)
        return LEAP_OK;
    leap_data *values = NULL;
    leap_status st = leap_data_open(&initial->path, 1, &values, err);
    if (st == LEAP_OK)
        st = leap_model_unconstrain(job->model, values, position, err);
    leap_data_destroy(values);
    return st;
}

static bool has_locals(const leap_job *job)
{
    return leap_has_local_parameters(&job->info->parameters);
}

/* Collective over the shards that propose. A value that is out of its bounds may be within them for
 * other random values. */
static leap_status propose_within_bounds(const leap_job *job, int64_t chain, int attempt,
                                         double *position, leap_error *err)
{
    leap_status st = LEAP_BAD_INPUT;
    for (int retry = 0; st == LEAP_BAD_INPUT && retry < MAX_TRIES; retry++) {
        st = propose(job, chain, attempt + retry * MAX_TRIES, position, err);
        st = has_locals(job) ? leap_comm_agree(job->grid.group, st, err) : st;
    }
    if (st == LEAP_BAD_INPUT)
        leap_error_set(err, "--init: %s", err->message);
    return st;
}

/* Collective over the group. The shared parameters are shard 0's, since libm may differ between
 * nodes. */
static leap_status propose_all(const search *s, int attempt, leap_error *err)
{
    leap_job *job = s->job;
    const leap_grid *grid = &job->grid;
    leap_status st = LEAP_OK;
    for (int64_t c = 0; c < grid->chains.count; c++) {
        double *position = job->positions + c * s->n_parameters;
        if (!s->probes[c].is_asking)
            continue;
        if (st == LEAP_OK && (grid->shard == 0 || has_locals(job)))
            st = propose_within_bounds(job, grid->chains.first + c,
                                       s->restart * MAX_TRIES * MAX_TRIES + attempt, position, err);
        leap_comm_broadcast(grid->group, position,
                            (size_t)job->info->parameters.n_shared * sizeof(double), 0);
    }
    return leap_comm_agree(grid->group, st, err);
}

/* A value of a chain's result that is not finite. */
typedef struct {
    int64_t index; /* 0 for the log density, or 1 + a parameter's in the program; -1 if none */
    const char *kind;
} not_finite;

/* Collective over the group. The first such value, in the program's order. */
static not_finite find_not_finite(const search *s, int64_t chain)
{
    static const char *const kinds[] = {"not a number", "-infinity", "+infinity"};
    const int64_t n_kinds = LEAP_COUNT(kinds);
    const double *result = s->job->results + chain * (s->n_parameters + 1);
    int64_t first = INT64_MAX;
    for (int64_t i = 0; i <= s->n_parameters; i++) {
        if (isfinite(result[i]))
            continue;
        const int64_t index = i == 0 ? 0 : 1 + leap_program_index(&s->job->info->parameters, i - 1);
        first = leap_min(first, index * n_kinds + (isnan(result[i]) ? 0 : 1 + (result[i] > 0.0)));
    }
    leap_comm_min_int64(s->job->grid.group, &first, 1);
    return first == INT64_MAX ? (not_finite){-1, NULL}
                              : (not_finite){first / n_kinds, kinds[first % n_kinds]};
}

/* Collective over the group. */
static leap_status explain_failure(const search *s, int chain, int n_tries, leap_error *err)
{
    const leap_job *job = s->job;
    const not_finite found = find_not_finite(s, chain);
    leap_error why;
    bool is_explained = leap_engine_rejection(job->engine, chain, &why);
    if (!is_explained && found.index == 0)
        is_explained = leap_find_nonfinite(job, job->positions + chain * s->n_parameters, &why);
    if (!is_explained) {
        if (found.index == 0)
            leap_error_set(&why, "the log density is %s", found.kind);
        else
            leap_error_set(&why, "the gradient is %s for %s", found.kind,
                           leap_parameter_name_find(job, found.index - 1).text);
    }
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "chain %" PRId64 " found no finite starting point in %d %s; "
                     "check the program or %s. At the last point:\n%s",
                     job->grid.chains.first + chain + 1, n_tries, n_tries == 1 ? "try" : "tries",
                     job->request->start.remedy, why.message);
}

/* Collective over the group. */
static leap_status search_group(const search *s, int64_t *n_gradients, leap_error *err)
{
    leap_job *job = s->job;
    const bool is_random =
        job->request->start.initial.radius > 0.0 && job->info->parameters.n_all > 0;
    const int n_tries = is_random ? MAX_TRIES : 1;
    int failed = -1;
    for (int attempt = 0; attempt < n_tries; attempt++) {
        /* Another random point is cheaper than a long solve, but every point may need one. */
        const bool has_choice = is_random && !(job->warm_start.values && attempt == 0);
        for (int c = 0; c < job->grid.chains.count; c++)
            s->probes[c].solver_work = has_choice ? ldexp(LEAP_MIN_SOLVER_WORK, attempt) : 0.0;
        leap_status st = propose_all(s, attempt, err);
        if (st == LEAP_OK)
            st = leap_engine_probe(job->engine, s->probes, job->positions, job->results, err);
        if (st != LEAP_OK)
            return st;
        failed = -1;
        for (int c = (int)job->grid.chains.count - 1; c >= 0; c--) {
            *n_gradients += s->probes[c].is_asking;
            s->probes[c].is_asking = find_not_finite(s, c).index >= 0;
            failed = s->probes[c].is_asking ? c : failed;
        }
        if (failed < 0)
            return LEAP_OK;
    }
    return explain_failure(s, failed, n_tries, err);
}

/* A file may hold a whole earlier draw or mode, so only names that the program lacks are suspect.
 */
static void warn_if_unknown(const leap_job *job, const char *name)
{
    if (leap_program_has_variable(job->program, name) || strcmp(name, "lp__") == 0)
        return;
    leap_spelling spelling = {.typed = name};
    for (int i = 0; i < job->info->n_outputs; i++) {
        const leap_output *output = &job->info->outputs[i];
        if (output->role == LEAP_ROLE_PARAMETER)
            leap_spelling_offer(&spelling, output->name);
    }
    if (spelling.nearest)
        leap_job_warn(job, "--init gives '%s', which is not a parameter; did you mean '%s'?", name,
                      spelling.nearest);
    else
        leap_job_warn(job, "--init gives '%s', which is not a parameter", name);
}

/* Local. */
static leap_status check_initial_file(const leap_job *job, leap_error *err)
{
    leap_data *values = NULL;
    leap_status st = leap_data_open(&job->request->start.initial.path, 1, &values, err);
    if (st != LEAP_OK)
        return LEAP_FAIL(err, st, "--init: %s", err->message);
    for (size_t i = 0; leap_data_name(values, i); i++)
        warn_if_unknown(job, leap_data_name(values, i));
    leap_data_destroy(values);
    return LEAP_OK;
}

leap_status leap_initial_points_find(leap_job *job, int64_t *n_gradients, leap_error *err)
{
    *n_gradients = 0;
    const search s = {
        .job = job,
        .n_parameters = job->info->n_parameters,
        .probes = job->probes,
    };
    leap_status st = LEAP_OK;
    for (int c = 0; c < job->grid.chains.count; c++)
        s.probes[c].is_asking = true;
    if (job->request->start.initial.path && leap_job_is_root(job))
        st = check_initial_file(job, err);
    st = leap_comm_agree(job->grid.world, st, err);
    if (st == LEAP_OK)
        st = search_group(&s, n_gradients, err);
    return leap_comm_agree(job->grid.world, st, err);
}

bool leap_initial_points_are_random(const leap_job *job)
{
    const leap_initial *initial = &job->request->start.initial;
    return initial->radius > 0.0 && !initial->path && !job->warm_start.values;
}

leap_status leap_initial_points_redraw(leap_job *job, leap_probe *probes, int restart,
                                       int64_t *n_gradients, leap_error *err)
{
    return search_group(&(search){job, job->info->n_parameters, restart, probes}, n_gradients, err);
}
