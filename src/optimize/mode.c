#include "optimize/mode.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <string.h>

#include "job/find_nonfinite.h"
#include "job/parameter_name.h"
#include "optimize/ascent.h"
#include "optimize/initial_points.h"

/* Two ends whose log densities differ by more are not one mode. */
static const double lp_tolerance = 0.01, lp_relative_tolerance = 1e-10;
/* Where e^x, or its square, leaves the range of doubles. */
static const double min_overflow = 300.0, max_overflow = 750.0;
static const double first_report_s = 5.0, longest_silence_s = 600.0;

/* How a chain ended. All are doubles, so that one sum tells every group. */
typedef struct {
    double outcome, lp, n_iterations;
} ending;

typedef struct {
    leap_job *job;
    leap_ascent ascent;
    ending *endings; /* [the run's] */
    double begin_s, report_s;
} search;

static bool report(void *context, int64_t chain)
{
    search *s = context;
    const leap_lbfgs *lbfgs = &s->ascent.optimisers[chain];
    if (leap_job_is_root(s->job) && omp_get_wtime() - s->begin_s >= s->report_s) {
        fprintf(leap_messages(), "iteration %" PRId64 ": lp %.10g\n", lbfgs->n_iterations,
                lbfgs->lp);
        s->report_s += fmin(s->report_s, longest_silence_s);
    }
    return true;
}

/* Collective over the group. The job's position for the chain is its last trial. */
static leap_status explain_edge(leap_job *job, int chain, leap_error *err)
{
    leap_error why;
    if (leap_engine_evaluate(job->engine, job->positions, job->results, 1, &why) != LEAP_OK ||
        (!leap_engine_rejection(job->engine, chain, &why) &&
         !leap_find_nonfinite(job, job->positions + chain * job->info->n_parameters, &why)))
        leap_error_set(&why, "the log density or its gradient is not finite");
    return LEAP_FAIL(
        err, LEAP_FAILED,
        "found no mode: the log density still rises at an edge of its support; declare "
        "the bounds that the parameters must keep. Beyond the edge:\n%s",
        why.message);
}

/* Collective over the group. Why one of its chains found no mode. */
static leap_status explain(const search *s, int chain, leap_error *err)
{
    const leap_lbfgs *c = &s->ascent.optimisers[chain];
    /* The parameter that is far from 0 and freely moving away, such as a funnel's log scale. */
    int64_t suspect = 0;
    for (int64_t i = 1; i < c->n; i++) {
        if (c->position[i] * c->gradient[i] * c->variances[i] >
            c->position[suspect] * c->gradient[suspect] * c->variances[suspect])
            suspect = i;
    }
    const double end = c->position[suspect];
    const bool has_overflowed = fabs(end) > min_overflow && fabs(end) < max_overflow;
    if (c->outcome == LEAP_ASCENT_BLOCKED && !has_overflowed) {
        memcpy(s->job->positions + chain * c->n, c->trial, (size_t)c->n * sizeof(double));
        return explain_edge(s->job, chain, err);
    }
    const leap_parameter_name name = leap_parameter_name_find(s->job, suspect);
    if (c->outcome == LEAP_ASCENT_EXHAUSTED)
        return LEAP_FAIL(err, LEAP_FAILED,
                         "found no mode in %" PRId64
                         " iterations: the log density is still rising, "
                         "at %.10g, as %s moves. Raise --iterations, unless the posterior is "
                         "improper or a hierarchical scale is going to 0",
                         c->n_iterations, c->lp, name.text);
    return LEAP_FAIL(
        err, LEAP_FAILED,
        "found no mode: the log density rises without limit as %s, unconstrained, goes "
        "to %.3g and beyond. A hierarchical model does so where a scale goes to 0 (a "
        "funnel), and so can an improper posterior. Sample it, or write it non-centred "
        "and with proper priors",
        name.text, end);
}

static int64_t choose_best(const search *s)
{
    int64_t best = 0;
    for (int64_t c = 1; c < s->job->n_chains; c++) {
        if (s->endings[c].outcome == LEAP_ASCENT_CONVERGED &&
            (s->endings[best].outcome != LEAP_ASCENT_CONVERGED ||
             s->endings[c].lp > s->endings[best].lp))
            best = c;
    }
    return best;
}

static void count_others(const search *s, leap_mode *mode)
{
    for (const ending *e = s->endings; e < s->endings + s->job->n_chains; e++) {
        if (e->outcome != LEAP_ASCENT_CONVERGED)
            mode->n_lost_starts++;
        else if (mode->lp - e->lp > lp_tolerance + lp_relative_tolerance * fabs(mode->lp))
            mode->n_lower_starts++;
    }
}

/* Collective, and agreed. */
static leap_status compare(const search *s, leap_mode *mode, leap_error *err)
{
    const leap_grid *grid = &s->job->grid;
    const size_t n = (size_t)s->job->info->n_parameters;
    const int64_t n_chains = s->job->n_chains;
    for (int64_t c = 0; c < grid->chains.count; c++) {
        const leap_lbfgs *own = &s->ascent.optimisers[c];
        s->endings[grid->chains.first + c] =
            (ending){own->outcome, own->lp, (double)own->n_iterations};
    }
    leap_comm_sum(grid->peers, &s->endings->outcome,
                  (size_t)n_chains * sizeof(ending) / sizeof(double));
    const int64_t best = choose_best(s), own = best - grid->chains.first;
    const bool is_own = own >= 0 && own < grid->chains.count;
    if (s->endings[best].outcome != LEAP_ASCENT_CONVERGED)
        return leap_comm_agree(grid->world, is_own ? explain(s, (int)own, err) : LEAP_OK, err);
    if (is_own) {
        memcpy(mode->position, s->ascent.optimisers[own].position, n * sizeof(double));
        memcpy(mode->variances, s->ascent.optimisers[own].variances, n * sizeof(double));
    }
    leap_comm_sum(grid->peers, mode->position, n);
    leap_comm_sum(grid->peers, mode->variances, n);
    mode->n_gradients += s->ascent.n_gradients;
    leap_comm_sum_int64(grid->peers, &mode->n_gradients, 1);
    mode->lp = s->endings[best].lp + 0.0; /* never -0 */
    mode->n_iterations = (int64_t)s->endings[best].n_iterations;
    if (leap_job_is_root(s->job))
        fprintf(leap_messages(),
                "converged to lp %.10g in %" PRId64 " iteration%s, from %" PRId64 " gradient%s\n",
                mode->lp, mode->n_iterations, leap_plural(mode->n_iterations), mode->n_gradients,
                leap_plural(mode->n_gradients));
    count_others(s, mode);
    return LEAP_OK;
}

leap_status leap_mode_find(leap_job *job, int64_t max_iterations, leap_mode *mode, leap_error *err)
{
    const int64_t n = job->info->n_parameters;
    *mode = (leap_mode){0};
    if (n == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s has no parameters, so it has no mode to find",
                         job->request->program_name);
    mode->position = LEAP_ZEROS(&job->memory, double, n);
    mode->variances = LEAP_ZEROS(&job->memory, double, n);
    leap_allocations memory = {0};
    search s = {job, .endings = LEAP_ZEROS(&memory, ending, job->n_chains),
                .begin_s = omp_get_wtime(), .report_s = first_report_s};
    leap_status st = leap_job_check_memory(job, err);
    if (st == LEAP_OK)
        st = leap_ascent_init(&s.ascent, job, &memory, max_iterations, err);
    if (st == LEAP_OK)
        st = leap_initial_points_find(job, &mode->n_gradients, err);
    if (st == LEAP_OK)
        st = leap_comm_agree(job->grid.world, leap_ascent_run(&s.ascent, report, &s, err), err);
    if (st == LEAP_OK)
        st = compare(&s, mode, err);
    leap_allocations_free(&memory);
    return st;
}
