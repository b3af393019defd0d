#include "optimize/ascent.h"

#include <string.h>

#include "optimize/initial_points.h"

enum { MAX_STARTS = 8 };

leap_status leap_ascent_init(leap_ascent *a, leap_job *job, leap_allocations *memory,
                             int64_t max_iterations, leap_error *err)
{
    const int64_t n = job->info->n_parameters, n_chains = job->grid.chains.count;
    *a = (leap_ascent){
        .job = job,
        .optimisers = LEAP_ZEROS(memory, leap_lbfgs, n_chains),
        .probes = LEAP_ZEROS(memory, leap_probe, n_chains),
        .trials = LEAP_ZEROS(memory, double, n_chains *n),
        .results = LEAP_ZEROS(memory, double, n_chains *(n + 1)),
    };
    for (int64_t c = 0; a->optimisers && c < n_chains; c++)
        leap_lbfgs_init(&a->optimisers[c], memory, job, max_iterations);
    return leap_comm_agree(job->grid.world, leap_allocations_status(memory, err), err);
}

/* Without a solver, the gradient is exact. */
static bool has_wrong_gradient(const leap_ascent *a, int64_t c)
{
    return a->probes[c].solver_work > 0.0 &&
           a->optimisers[c].n_contradictions >= LEAP_MAX_CONTRADICTIONS;
}

static void begin(leap_ascent *a, int64_t c)
{
    const int64_t n = a->job->info->n_parameters;
    leap_lbfgs_begin(&a->optimisers[c], a->job->positions + c * n, a->job->results + c * (n + 1));
    a->probes[c] = (leap_probe){.is_asking = a->optimisers[c].outcome == LEAP_ASCENT_RUNNING};
}

/* Collective over the group, and agreed there. */
static leap_status run_passes(leap_ascent *a, bool may_restart, leap_ascent_observer *observe,
                              void *context, leap_error *err)
{
    const int64_t n = a->job->info->n_parameters, n_chains = a->job->grid.chains.count;
    for (;;) {
        int64_t n_asking = 0;
        for (int64_t c = 0; c < n_chains; c++) {
            const leap_lbfgs *own = &a->optimisers[c];
            n_asking += a->probes[c].is_asking;
            memcpy(a->trials + c * n, a->probes[c].is_asking ? own->trial : own->position,
                   (size_t)n * sizeof(double));
        }
        if (n_asking == 0)
            return LEAP_OK;
        const leap_status st =
            leap_engine_probe(a->job->engine, a->probes, a->trials, a->results, err);
        if (st != LEAP_OK)
            return st;
        a->n_gradients += n_asking;
        for (int64_t c = 0; c < n_chains; c++) {
            if (!a->probes[c].is_asking)
                continue;
            leap_lbfgs_advance(&a->optimisers[c], a->results + c * (n + 1));
            a->probes[c].is_asking = observe(context, c) &&
                                     a->optimisers[c].outcome == LEAP_ASCENT_RUNNING &&
                                     !(may_restart && has_wrong_gradient(a, c));
        }
    }
}

leap_status leap_ascent_run(leap_ascent *a, leap_ascent_observer *observe, void *context,
                            leap_error *err)
{
    const int64_t n_chains = a->job->grid.chains.count;
    for (int64_t c = 0; c < n_chains; c++)
        begin(a, c);
    for (int attempt = 1;; attempt++) {
        const bool may_restart = attempt < MAX_STARTS && leap_initial_points_are_random(a->job);
        leap_status st = run_passes(a, may_restart, observe, context, err);
        bool is_any_wrong = false;
        for (int64_t c = 0; c < n_chains; c++)
            is_any_wrong |= a->probes[c].is_asking = has_wrong_gradient(a, c);
        if (st != LEAP_OK || !may_restart || !is_any_wrong)
            return st;
        st = leap_initial_points_redraw(a->job, a->probes, attempt, &a->n_gradients, err);
        if (st != LEAP_OK)
            return st;
        for (int64_t c = 0; c < n_chains; c++) {
            if (has_wrong_gradient(a, c))
                begin(a, c);
        }
    }
}
