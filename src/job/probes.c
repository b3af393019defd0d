#include "job/probes.h"

#include <math.h>
#include <string.h>

#include "base/minmax.h"

/* At the origin, a solver may need this many times the work of a small problem. */
static const double origin_work = 16.0;

typedef struct {
    int64_t count; /* 0 ends the service */
    double solver_work;
} request;

/* Whether the first shard sends the points to the group's other ranks. */
static bool is_served(const leap_job *job)
{
    return !leap_has_local_parameters(&job->info->parameters);
}

bool leap_probes_may_ask(const leap_job *job)
{
    return job->grid.chains.count > 0 && (job->grid.shard == 0 || !is_served(job));
}

/* Collective over the group, and agreed there. On a rank that asks, the job's positions begin with
 * the points. */
static leap_status run_pass(const leap_job *job, request asked, leap_error *err)
{
    const int64_t n = job->info->n_parameters;
    const size_t n_bytes = (size_t)n * sizeof(double);
    if (is_served(job))
        leap_comm_broadcast(job->grid.group, job->positions, (size_t)asked.count * n_bytes, 0);
    for (int64_t c = 0; c < job->grid.chains.count; c++) {
        job->probes[c] = (leap_probe){c < asked.count, asked.solver_work};
        if (c >= asked.count)
            memcpy(job->positions + c * n, job->positions, n_bytes);
    }
    return leap_engine_probe(job->engine, job->probes, job->positions, job->results, err);
}

/* A fatal error of the program counts as a rejection, since no chain has come to that point. */
static leap_status evaluate(const void *context, const double *positions, int count,
                            double solver_work, double *results, leap_error *err)
{
    const leap_job *job = context;
    const int64_t n = job->info->n_parameters;
    for (int64_t first = 0; first < count; first += job->grid.chains.count) {
        request asked = {leap_min(count - first, job->grid.chains.count), solver_work};
        if (is_served(job))
            leap_comm_broadcast(job->grid.group, &asked, sizeof asked, 0);
        memcpy(job->positions, positions + first * n, (size_t)(asked.count * n) * sizeof(double));
        const leap_status st = run_pass(job, asked, err);
        if (st == LEAP_STOPPED)
            return st;
        for (int64_t i = 0; i < asked.count * (n + 1); i++)
            results[first * (n + 1) + i] = st == LEAP_OK ? job->results[i] : NAN;
    }
    return LEAP_OK;
}

leap_oracle leap_probes_oracle(const leap_job *job)
{
    return (leap_oracle){job->info->n_parameters, &job->info->parameters,
                         is_served(job) ? NULL : job->grid.group, evaluate, job};
}

void leap_probes_serve(const leap_job *job)
{
    while (job->grid.chains.count > 0 && !leap_probes_may_ask(job)) {
        request asked;
        leap_error ignored; /* the first shard has the same */
        leap_comm_broadcast(job->grid.group, &asked, sizeof asked, 0);
        if (asked.count == 0)
            return;
        run_pass(job, asked, &ignored);
    }
}

void leap_probes_end(const leap_job *job)
{
    if (leap_probes_may_ask(job) && is_served(job))
        leap_comm_broadcast(job->grid.group, &(request){0}, sizeof(request), 0);
    const size_t n_bytes =
        (size_t)(job->grid.chains.count * job->info->n_parameters) * sizeof(double);
    leap_allocations_discard(job->positions, n_bytes);
    if (leap_allocations_discard(job->results, n_bytes))
        leap_allocations_trim(); /* the work on them has freed as much */
}

leap_parameters leap_probes_list_parameters(const leap_program *program,
                                            const leap_model_info *info, leap_arena *arena)
{
    leap_parameter *items = LEAP_NEW(arena, leap_parameter, (size_t)info->n_unconstrained);
    leap_stmt *const *statement =
        leap_program_tree(program)->blocks[LEAP_BLOCK_PARAMETERS]->statements;
    const leap_parameter_layout *layout = &info->parameters;
    int64_t first = 0, n_shared = 0; /* before it, in the program's order */
    for (int64_t i = 0; i < info->n_unconstrained; first += items[i++].n_all) {
        const leap_output *part = &info->unconstrained[i];
        while ((*statement)->kind != LEAP_STMT_DECLARE)
            statement++;
        const leap_sized_type *declared = (*statement++)->declared;
        const leap_local_variable *local =
            part->count > 0 ? leap_local_variable_at(layout, first) : NULL;
        const leap_range held = local ? leap_range_hold(layout, (leap_range){first, 1, part->count})
                                      : (leap_range){n_shared, 1, part->count};
        n_shared += local ? 0 : part->count;
        items[i] = (leap_parameter){part->name,
                                    held.start,
                                    held.count,
                                    part->count,
                                    1,
                                    1,
                                    declared->lower || declared->upper,
                                    local};
        if (part->rank > 0) {
            items[i].slowest = part->dims[0];
            items[i].fastest = part->dims[part->rank - 1];
        }
    }
    return (leap_parameters){items, info->n_unconstrained};
}

typedef struct {
    const leap_job *job;
    leap_structure *structure;
} search;

static void find(leap_prober *prober, void *context)
{
    const search *s = context;
    *s->structure = leap_structure_find(
        prober, leap_probes_list_parameters(s->job->program, s->job->info, prober->arena));
}

leap_status leap_probes_find_structure(const leap_job *job, leap_arena *arena,
                                       leap_structure *structure, int64_t *n_gradients,
                                       leap_error *err)
{
    const leap_oracle oracle = leap_probes_oracle(job);
    leap_prober_task task = {find, &(search){job, structure},
                             .solver_work = origin_work * LEAP_MIN_SOLVER_WORK};
    leap_status st = LEAP_OK;
    leap_probes_serve(job);
    if (leap_probes_may_ask(job) && job->grid.group_index == 0)
        st = leap_prober_perform(arena, &oracle, &task, err);
    leap_probes_end(job);
    *n_gradients = task.n_gradients;
    return leap_comm_agree(job->grid.world, st, err);
}
