#include "optimize/initial_ascent.h"

#include <stdlib.h>
#include <string.h>

#include "optimize/ascent.h"

/* A climb goes on while it gains a stride within PATIENCE iterations. */
enum { PATIENCE = 8, MAX_GRADIENTS = 500 };
/* In log density, for each parameter and ten more. */
static const double stride = 4.0;

typedef struct {
    int64_t last_stride; /* the iteration that gained it */
    double solver_work;  /* at the first step */
} climber;

typedef struct {
    leap_ascent ascent;
    climber *climbers;
} approach;

/* Moves the chain to its climb if that has completed a stride. */
static bool observe(void *context, int64_t chain)
{
    const approach *a = context;
    const leap_job *job = a->ascent.job;
    const leap_lbfgs *climb = &a->ascent.climbs[chain];
    climber *c = &a->climbers[chain];
    double *solver_work = &a->ascent.probes[chain].solver_work;
    if (climb->n_gradients == 1)
        *c = (climber){0};
    if (c->solver_work == 0.0)
        c->solver_work = *solver_work;
    *solver_work = c->solver_work; /* so that its limit never rises */
    const size_t n_bytes = (size_t)climb->n * sizeof(double);
    double *result = job->results + chain * (climb->n + 1);
    if (climb->lp - result[0] >= stride * (double)(climb->n + 10)) {
        c->last_stride = climb->n_iterations;
        memcpy(job->positions + chain * climb->n, climb->position, n_bytes);
        result[0] = climb->lp;
        memcpy(result + 1, climb->gradient, n_bytes);
    }
    return climb->n_gradients < MAX_GRADIENTS && climb->n_iterations - c->last_stride < PATIENCE;
}

leap_status leap_initial_ascent(leap_job *job, int64_t *n_gradients, leap_error *err)
{
    leap_comm *world = job->grid.world;
    approach a = {.climbers = calloc((size_t)job->grid.chains.count + 1, sizeof(climber))};
    leap_status st = leap_comm_agree(world, a.climbers ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    if (st == LEAP_OK)
        st = leap_ascent_init(&a.ascent, job, MAX_GRADIENTS, err);
    if (st == LEAP_OK)
        st = leap_comm_agree(world, leap_ascent_run(&a.ascent, observe, &a, err), err);
    *n_gradients += a.ascent.n_gradients;
    leap_ascent_free(&a.ascent);
    free(a.climbers);
    return st;
}
