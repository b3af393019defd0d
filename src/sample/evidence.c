/* The particles move under the density that every other algorithm samples. An auxiliary model that
 * keeps the constants is then evaluated at some of them, and the difference is added to the
 * evidence. */
#include "sample/evidence.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "adapt/smc/mixture.h"
#include "job/aux_model.h"
#include "mpi/sums.h"
#include "sample/sync.h"

/* The particles at which the constants are found, and must agree. */
enum { N_CHECKED = 100 };
/* A solver's steps, or another order of a sum, change a log density by less. */
static const double lp_tolerance = 0.01, lp_relative_tolerance = 1e-11;
/* The least weight of a mode that matters. */
static const double min_weight = 0.01;

enum { N_ATTRIBUTES = 10 };

/* Its numbers are known on rank 0 alone. */
typedef struct {
    int64_t n_populations, n_stages;
    double estimate, error;
    double constants;                                              /* which the estimates include */
    int64_t n_modes, n_modes_left_out, n_modes_lost, n_rare_modes; /* as the trace names them */
    leap_error doubt;      /* why the estimates are NaN, or else empty */
    double *by_population; /* followed by their variances */
    double *checked;       /* [N_CHECKED] particles, each a log density and a position */
    leap_attribute attributes[N_ATTRIBUTES];
} evidence;

leap_build_options leap_evidence_choose_build(const leap_job_request *request)
{
    leap_build_options build = leap_job_choose_build(request, 1, 1, false);
    build.with_initial = false;
    /* The gradient stays, since a solver would take other steps without it. */
    build.with_constants = true;
    return build;
}

leap_status leap_evidence_check(const leap_job *job, leap_error *err)
{
    const leap_status st = job->request->callback ? LEAP_OK : leap_aux_model_check(job, err);
    if (st != LEAP_OK)
        leap_error_set(err, "SMC reads the data again, for the constants that ~ drops, so %s",
                       err->message);
    return leap_comm_agree(job->grid.world, st, err);
}

/* Each population's estimate of the likelihood itself is unbiased, so those are averaged. */
static void pool(evidence *e, const leap_sync_point *sync)
{
    e->error = sqrt(leap_mixture_pool_evidence(sync, e->n_populations, e->by_population).variance);
    double peak = -INFINITY, total = 0.0;
    for (int64_t i = 0; i < e->n_populations; i++)
        peak = fmax(peak, e->by_population[i]);
    for (int64_t i = 0; i < e->n_populations; i++)
        total += exp(e->by_population[i] - peak);
    e->estimate = peak + log(total / (double)e->n_populations);
}

static void count_modes(evidence *e, const leap_chain *chain)
{
    if (chain->settings->max_modes == 0)
        return;
    const leap_mode_list *list = leap_modes_list(chain);
    e->n_modes = (int64_t)list->n_mixed;
    e->n_modes_lost = (int64_t)list->n_lost;
    if (list->n_found > chain->settings->max_modes)
        e->n_modes_left_out = (int64_t)list->n_found;
    for (int k = 0; k < e->n_modes; k++) {
        const leap_mode_normal *mode = leap_modes_at(chain, k);
        e->n_rare_modes += mode->n_starts == 1.0 && mode->log_mass - e->estimate > log(min_weight);
    }
}

static leap_status collect(void *context, leap_sync_point sync, leap_error *err)
{
    (void)err;
    evidence *e = context;
    const leap_sampler_settings *settings = sync.chains[0].settings;
    const int64_t n = settings->n_parameters, n_each = settings->n_particles;
    pool(e, &sync);
    count_modes(e, sync.chains);
    e->n_stages = sync.chains[0].state->adaptation.n_warmup / (n_each * settings->thin);
    for (int64_t k = 0; k < N_CHECKED; k++) {
        const double *particle =
            leap_mixture_particle(&sync, k * sync.n_all_chains * n_each / N_CHECKED);
        if (particle)
            leap_team_copy(e->checked + k * (n + 1), particle, n + 1);
    }
    leap_comm_merge(sync.groups, e->checked, N_CHECKED * (n + 1));
    return LEAP_OK;
}

/* Collective over the first group, and agreed there. */
static leap_status find_constants(const leap_job *job, const double *checked, double *constants,
                                  leap_error *err)
{
    const leap_build_options build = leap_evidence_choose_build(job->request);
    leap_aux_model aux;
    leap_status st = leap_aux_model_init(&aux, job, &build, err);
    for (int64_t k = 0; st == LEAP_OK && k < N_CHECKED; k++) {
        const double *particle = checked + k * (job->info->n_parameters + 1);
        st =
            leap_comm_agree(job->grid.group, leap_aux_model_evaluate(&aux, particle + 1, err), err);
        leap_comm_sum(job->grid.group, aux.result, 1);
        const double lp = aux.result[0], dropped = lp - particle[0];
        *constants = k == 0 ? dropped : *constants;
        const double tolerance = lp_tolerance + lp_relative_tolerance * fabs(lp);
        if (st == LEAP_OK && !(isfinite(lp) && fabs(dropped - *constants) <= tolerance))
            st = LEAP_FAIL(err, LEAP_FAILED,
                           "what ~ and _lupdf drop is %.6g at one draw and %.6g at another, as in "
                           "a mixture or under a condition on a parameter. That changes the "
                           "posterior too: use target += with _lpdf or _lpmf there",
                           *constants, dropped);
    }
    leap_aux_model_free(&aux);
    return st;
}

static void describe(evidence *e, leap_conclusion *conclusion)
{
    const leap_attribute attributes[N_ATTRIBUTES] = {
        {"log_marginal_likelihood", .reals = &e->estimate},
        {"log_marginal_likelihood_error", .reals = &e->error},
        {"log_marginal_likelihoods", .reals = e->by_population, .n_list = e->n_populations},
        {"dropped_constants", .reals = &e->constants},
        {"stages", .integer = e->n_stages},
        {LEAP_DIAGNOSIS_EVIDENCE_DOUBT, .text = e->doubt.message},
        {"modes", .integer = e->n_modes},
        {LEAP_DIAGNOSIS_MODES_LEFT_OUT, .integer = e->n_modes_left_out},
        {LEAP_DIAGNOSIS_MODES_LOST, .integer = e->n_modes_lost},
        {LEAP_DIAGNOSIS_RARE_MODES, .integer = e->n_rare_modes},
    };
    conclusion->attributes = memcpy(e->attributes, attributes, sizeof attributes);
    conclusion->n_attributes = N_ATTRIBUTES;
    if (!e->doubt.message[0])
        snprintf(conclusion->line, sizeof conclusion->line,
                 "log marginal likelihood: %.3f, with a standard error of %.3f, from %" PRId64
                 " population%s and %" PRId64 " stage%s\n",
                 e->estimate, e->error, e->n_populations, leap_plural(e->n_populations),
                 e->n_stages, leap_plural(e->n_stages));
}

leap_status leap_evidence_find(leap_job *job, const leap_run_settings *settings,
                               const leap_sampler_settings *kernels, leap_conclusion *conclusion,
                               leap_error *err)
{
    const int64_t n_populations = settings->adapt.n_populations;
    const size_t n_values = N_CHECKED * (size_t)(kernels->n_parameters + 1);
    evidence *e = LEAP_ZEROS(&job->memory, evidence, 1);
    double *by_population = LEAP_ZEROS(&job->memory, double, 2 * n_populations);
    double *checked = LEAP_ZEROS(&job->memory, double, n_values);
    leap_status st = leap_job_check_memory(job, err);
    if (st != LEAP_OK)
        return st;
    *e = (evidence){n_populations, .by_population = by_population, .checked = checked};
    st = leap_sync_chains(job, kernels, collect, e, err);
    if (st != LEAP_OK)
        return st;
    if (job->grid.group_index == 0 && !job->request->callback) { /* which drops no constants */
        leap_comm_broadcast(job->grid.group, e->checked, n_values * sizeof(double), 0);
        leap_error why;
        if (find_constants(job, e->checked, &e->constants, &why) != LEAP_OK) {
            e->constants = e->error = NAN;
            e->doubt = why;
        }
        e->estimate += e->constants;
        for (int64_t i = 0; i < n_populations; i++)
            e->by_population[i] += e->constants;
    }
    describe(e, conclusion);
    return LEAP_OK;
}
