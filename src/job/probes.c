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

/* Collective over the group, and agreed there. On rank 0 the job's positions begin with the points.
 */
static leap_status run_pass(const leap_job *job, request asked, leap_error *err)
{
    const int64_t n = job->info->n_parameters;
    const size_t n_bytes = (size_t)n * sizeof(double);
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
    return (leap_oracle){job->info->n_parameters, evaluate, job};
}

void leap_probes_serve(const leap_job *job)
{
    while (job->grid.group_index == 0 && job->grid.shard > 0) {
        request asked;
        leap_error ignored; /* rank 0 has the same */
        leap_comm_broadcast(job->grid.group, &asked, sizeof asked, 0);
        if (asked.count == 0)
            return;
        run_pass(job, asked, &ignored);
    }
}

void leap_probes_end(const leap_job *job)
{
    if (leap_job_is_root(job))
        leap_comm_broadcast(job->grid.group, &(request){0}, sizeof(request), 0);
}

leap_parameters leap_probes_list_parameters(const leap_program *program,
                                            const leap_model_info *info, leap_arena *arena)
{
    leap_parameter *items = LEAP_NEW(arena, leap_parameter, (size_t)info->n_unconstrained);
    leap_stmt *const *statement =
        leap_program_tree(program)->blocks[LEAP_BLOCK_PARAMETERS]->statements;
    for (int64_t i = 0, start = 0; i < info->n_unconstrained; start += items[i++].count) {
        const leap_output *part = &info->unconstrained[i];
        while ((*statement)->kind != LEAP_STMT_DECLARE)
            statement++;
        const leap_sized_type *declared = (*statement++)->declared;
        items[i] = (leap_parameter){part->name, start, part->count,
                                    1,          1,     declared->lower || declared->upper};
        if (part->rank > 0) {
            items[i].slowest = part->dims[0];
            items[i].fastest = part->dims[part->rank - 1];
        }
    }
    return (leap_parameters){items, info->n_unconstrained};
}

typedef struct {
    const leap_job *job;
    leap_arena *arena;
    leap_structure *structure;
    int64_t *n_gradients;
} search;

static void find(void *context)
{
    const search *s = context;
    const leap_oracle oracle = leap_probes_oracle(s->job);
    leap_prober prober = leap_prober_begin(s->arena, &oracle, origin_work * LEAP_MIN_SOLVER_WORK);
    *s->structure = leap_structure_find(
        &prober, leap_probes_list_parameters(s->job->program, s->job->info, s->arena));
    *s->n_gradients = prober.n_gradients;
}

leap_status leap_probes_find_structure(const leap_job *job, leap_arena *arena,
                                       leap_structure *structure, int64_t *n_gradients,
                                       leap_error *err)
{
    search s = {job, arena, structure, .n_gradients = NULL};
    s.n_gradients = n_gradients;
    leap_status st = LEAP_OK;
    leap_probes_serve(job);
    if (leap_job_is_root(job))
        st = arena ? leap_arena_run(arena, find, &s, err) : LEAP_OUT_OF_MEMORY(err);
    leap_probes_end(job);
    return leap_comm_agree(job->grid.world, st, err);
}
