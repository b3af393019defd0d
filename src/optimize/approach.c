#include "optimize/approach.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "optimize/lbfgs.h"

/* A climb goes on while it gains a stride within PATIENCE iterations. */
enum { PATIENCE = 8, MOST_GRADIENTS = 500 };
/* In log density, for each parameter and ten more. */
static const double stride = 4.0;
/* A climb that is this short is finished, whatever the time limit. */
static const double least_stop_s = 1.0;

typedef struct {
    leap_lbfgs climb;
    int64_t last_stride; /* the iteration that gained it */
} climber;

typedef struct {
    leap_job *job;
    int64_t n;
    climber *climbers;
    double *trials, *results; /* as the job's */
} approach;

static bool is_climbing(const climber *c)
{
    return c->climb.outcome == LEAP_CLIMB_RUNNING && c->climb.n_gradients < MOST_GRADIENTS &&
           c->climb.n_iterations - c->last_stride < PATIENCE;
}

/* Gives a chain's climb its result, and moves the chain there if that completes a stride. */
static void advance(const approach *a, int64_t chain)
{
    climber *c = &a->climbers[chain];
    const size_t n_bytes = (size_t)a->n * sizeof(double);
    double *result = a->job->results + chain * (a->n + 1);
    leap_lbfgs_advance(&c->climb, a->results + chain * (a->n + 1));
    if (c->climb.lp - result[0] < stride * (double)(a->n + 10))
        return;
    c->last_stride = c->climb.n_iterations;
    memcpy(a->job->positions + chain * a->n, c->climb.position, n_bytes);
    result[0] = c->climb.lp;
    memcpy(result + 1, c->climb.gradient, n_bytes);
}

/* Collective over the group, and agreed there. */
static leap_status climb(const approach *a, double deadline_s, int64_t *n_gradients,
                         leap_error *err)
{
    const leap_grid *grid = &a->job->grid;
    const double begin_s = omp_get_wtime();
    for (;;) {
        int64_t n_climbing = 0;
        for (int64_t c = 0; c < grid->chains.count; c++) {
            const leap_lbfgs *own = &a->climbers[c].climb;
            n_climbing += is_climbing(&a->climbers[c]);
            memcpy(a->trials + c * a->n, is_climbing(&a->climbers[c]) ? own->trial : own->position,
                   (size_t)a->n * sizeof(double));
        }
        if (n_climbing == 0)
            return LEAP_OK;
        int64_t is_late = omp_get_wtime() > deadline_s && omp_get_wtime() > begin_s + least_stop_s;
        leap_comm_max_int64(grid->group, &is_late, 1);
        if (is_late)
            return LEAP_FAIL(err, LEAP_STOPPED, "by the time limit, before sampling began");
        const leap_status st = leap_engine_evaluate(a->job->engine, a->trials, a->results, 1, err);
        if (st != LEAP_OK)
            return st;
        *n_gradients += n_climbing;
        for (int64_t c = 0; c < grid->chains.count; c++) {
            if (is_climbing(&a->climbers[c]))
                advance(a, c);
        }
    }
}

leap_status leap_approach(leap_job *job, double deadline_s, int64_t *n_gradients, leap_error *err)
{
    const int64_t n = job->info->n_parameters, n_chains = job->grid.chains.count;
    const approach a = {
        .job = job,
        .n = n,
        .climbers = calloc((size_t)n_chains + 1, sizeof(climber)),
        .trials = calloc((size_t)(n_chains * n) + 1, sizeof(double)),
        .results = calloc((size_t)(n_chains * (n + 1)) + 1, sizeof(double)),
    };
    bool has_memory = a.climbers && a.trials && a.results;
    for (int64_t c = 0; has_memory && c < n_chains; c++) {
        has_memory = leap_lbfgs_init(&a.climbers[c].climb, n, MOST_GRADIENTS);
        if (has_memory)
            leap_lbfgs_begin(&a.climbers[c].climb, job->positions + c * n,
                             job->results + c * (n + 1));
    }
    leap_status st =
        leap_comm_agree(job->grid.group, has_memory ? LEAP_OK : LEAP_OUT_OF_MEMORY(err), err);
    if (st == LEAP_OK && has_memory)
        st = climb(&a, deadline_s, n_gradients, err);
    for (int64_t c = 0; a.climbers && c < n_chains; c++)
        leap_lbfgs_free(&a.climbers[c].climb);
    free(a.climbers);
    free(a.trials);
    free(a.results);
    return leap_comm_agree(job->grid.world, st, err);
}
