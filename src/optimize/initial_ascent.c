#include "optimize/initial_ascent.h"

#include <string.h>

#include "adapt/sync_point.h"
#include "optimize/ascent.h"

/* An ascent goes on while it makes the minimum gain within MAX_SLOW_ITERATIONS. */
enum { MAX_SLOW_ITERATIONS = 8, MAX_GRADIENTS = 500 };

typedef struct {
    int64_t last_gain;  /* the iteration that last made the minimum gain */
    double solver_work; /* at the first step */
} chain_progress;

typedef struct {
    leap_ascent ascent;
    chain_progress *chains;
} initial_ascent;

/* Moves the chain's start to the optimiser's point whenever that has made the minimum gain. */
static bool observe(void *context, int64_t chain)
{
    const initial_ascent *a = context;
    const leap_job *job = a->ascent.job;
    const leap_lbfgs *lbfgs = &a->ascent.optimisers[chain];
    chain_progress *c = &a->chains[chain];
    double *solver_work = &a->ascent.probes[chain].solver_work;
    if (lbfgs->n_gradients == 1)
        *c = (chain_progress){0};
    if (c->solver_work == 0.0)
        c->solver_work = *solver_work;
    *solver_work = c->solver_work; /* so that its limit never rises */
    const size_t n_bytes = (size_t)lbfgs->n * sizeof(double);
    double *result = job->results + chain * (lbfgs->n + 1);
    if (lbfgs->lp - result[0] >= leap_least_ascent(job->info->parameters.n_all)) {
        c->last_gain = lbfgs->n_iterations;
        memcpy(job->positions + chain * lbfgs->n, lbfgs->position, n_bytes);
        result[0] = lbfgs->lp;
        memcpy(result + 1, lbfgs->gradient, n_bytes);
    }
    return lbfgs->n_gradients < MAX_GRADIENTS &&
           lbfgs->n_iterations - c->last_gain < MAX_SLOW_ITERATIONS;
}

leap_status leap_initial_ascent(leap_job *job, int64_t *n_gradients, leap_error *err)
{
    leap_allocations memory = {0};
    initial_ascent a = {.chains = LEAP_ZEROS(&memory, chain_progress, job->grid.chains.count)};
    leap_status st = leap_ascent_init(&a.ascent, job, &memory, MAX_GRADIENTS, err);
    if (st == LEAP_OK)
        st = leap_comm_agree(job->grid.world, leap_ascent_run(&a.ascent, observe, &a, err), err);
    *n_gradients += a.ascent.n_gradients;
    leap_allocations_free(&memory);
    return st;
}
