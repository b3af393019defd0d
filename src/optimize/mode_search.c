#include "optimize/mode_search.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "base/minmax.h"
#include "kernels/sampler/reference.h"
#include "optimize/distinct_modes.h"
#include "optimize/lbfgs.h"

/* A run has an ascent for each particle, up to MAX_STARTS. For each it may spend START_GRADIENTS
 * on ascents, and PASSED_STARTS gradients on starts that it passes over. */
enum { MAX_STARTS = 4096, START_GRADIENTS = 100, PASSED_STARTS = 400 };
/* One ascent may take this many gradients, and ten more for each parameter. */
enum { ASCENT_GRADIENTS = 400 };
/* A start is compared with so many ends, to within this part of its depth below them. */
enum { RECENT_ENDS = 16 };
static const double max_unexplained = 0.01;
/* The narrowest starts, as a part of --spread. */
static const double min_spread = 0.01;

/* The kinds of start. The three without a name are independent around 0. */
enum { MIRRORED, AROUND, TOGETHER, N_KINDS = 6 };

/* What one chain has done. */
typedef struct {
    leap_lbfgs lbfgs;
    bool is_ascending;           /* or else it asks for its next start */
    int64_t n_ends, n_gradients; /* of the ascents that have ended */
    int64_t n_passed;            /* of those gradients */
    double solver_work;          /* as those ascents left it */
    double *ends; /* [n_starts], each a log density and a position. The first is -inf for no mode */
} chain_search;

struct leap_mode_search {
    leap_job *job;
    const leap_sampler_settings *settings;
    int64_t n, n_starts;  /* the latter is each chain's */
    chain_search *chains; /* [the group's chains] */
    leap_probe *probes;   /* [the group's chains] */
    double *ends;         /* [the group's chains][n_starts][n + 1] */
    bool have_synced;     /* the chains, so that the search is over */
    leap_chain found;     /* holds only the modes that finishing finds */
    leap_allocations memory;
};

static leap_status load_progress(leap_mode_search *s, int c, leap_error *err)
{
    chain_search *own = &s->chains[c];
    own->ends = s->ends + c * s->n_starts * (s->n + 1);
    leap_lbfgs_init(&own->lbfgs, &s->memory, s->job, INT64_MAX);
    leap_chain chain;
    const leap_status st = leap_engine_lend(s->job->engine, c, &chain, err);
    if (st != LEAP_OK)
        return st;
    s->have_synced = chain.state->adaptation.next_sync != 0;
    own->n_ends = chain.state->adaptation.n_records;
    own->solver_work =
        chain.state->solver_work > 0.0 ? chain.state->solver_work : LEAP_MIN_SOLVER_WORK;
    s->probes[c].solver_work = own->solver_work;
    own->n_gradients = chain.state->n_gradients;
    own->n_passed = chain.state->adaptation.n_updates;
    for (int64_t k = 0; k < own->n_ends; k++)
        leap_team_copy(own->ends + k * (s->n + 1), leap_history_record(&chain, k), s->n + 1);
    return st;
}

/* Local. The caller destroys *out, after a failure too. */
static leap_status allocate(leap_job *job, const leap_sampler_settings *settings,
                            leap_mode_search **out, leap_error *err)
{
    leap_mode_search *s = *out = calloc(1, sizeof *s);
    if (!s)
        return LEAP_OUT_OF_MEMORY(err);
    const int64_t n_chains = job->n_chains, n_own = job->grid.chains.count;
    s->job = job;
    s->settings = settings;
    s->n = settings->n_parameters;
    s->n_starts = leap_min(settings->n_particles, (MAX_STARTS - 1) / n_chains + 1);
    s->chains = LEAP_ZEROS(&s->memory, chain_search, n_own);
    s->probes = LEAP_ZEROS(&s->memory, leap_probe, n_own);
    s->ends = LEAP_ZEROS(&s->memory, double, n_own * s->n_starts * (s->n + 1));
    s->found = (leap_chain){settings, NULL,
                            LEAP_ZEROS(&s->memory, double, leap_chain_resting_length(settings))};
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && !s->memory.has_failed && c < n_own; c++)
        st = load_progress(s, c, err);
    return st == LEAP_OK ? leap_allocations_status(&s->memory, err) : st;
}

leap_status leap_mode_search_create(leap_job *job, const leap_sampler_settings *settings,
                                    leap_mode_search **out, leap_error *err)
{
    *out = NULL;
    if (settings->max_modes == 0)
        return LEAP_OK;
    leap_mode_search *s = NULL;
    const leap_status st = leap_comm_agree(job->grid.world, allocate(job, settings, &s, err), err);
    /* A group without chains cannot tell. */
    int64_t have_synced = s && s->have_synced;
    leap_comm_max_int64(job->grid.world, &have_synced, 1);
    if (st == LEAP_OK && !have_synced)
        *out = s;
    else
        leap_mode_search_destroy(s);
    return st;
}

void leap_mode_search_destroy(leap_mode_search *s)
{
    if (s)
        leap_allocations_free(&s->memory);
    free(s);
}

/* Between -1 and 1, for the chain's next start. */
static double draw(const leap_mode_search *s, int c, int64_t index)
{
    return 2.0 * leap_random_uniform(s->settings->seed, (uint64_t)(s->job->grid.chains.first + c),
                                     (uint64_t)s->chains[c].n_gradients, LEAP_RANDOM_MODE_SEARCH,
                                     (uint64_t)index) -
           1.0;
}

/* Among many parameters, independent starts all lie at about one distance from 0, and in no
 * direction that a mode would favour. So the starts have many scales. In some the parameters lie
 * together, as the elements of a vector do. Others lie around an earlier end, or are that end with
 * its size and some or all of its signs changed, since an ambiguous sign is a common cause of
 * modes. */
static void choose_start(const leap_mode_search *s, int c, double *start)
{
    const chain_search *own = &s->chains[c];
    const double first = draw(s, c, s->n), second = draw(s, c, s->n + 1);
    const double scale = sqrt(3.0) * s->job->request->start.initial.radius *
                         leap_fixed_exp(fabs(draw(s, c, s->n + 2)) * leap_fixed_log(min_spread));
    const int64_t kind =
        own->n_ends == 0 ? N_KINDS : (int64_t)(N_KINDS * fabs(draw(s, c, s->n + 4)));
    const double *end =
        own->ends + (int64_t)(fabs(draw(s, c, s->n + 3)) * (double)own->n_ends) * (s->n + 1);
    for (int64_t i = 0; i < s->n; i++) {
        const double uniform = draw(s, c, i);
        if (kind == MIRRORED && isfinite(end[0]))
            start[i] = 2.0 * first * (fabs(uniform) < second ? -end[1 + i] : end[1 + i]);
        else if (kind == AROUND && isfinite(end[0]))
            start[i] = end[1 + i] + scale * uniform;
        else if (kind == TOGETHER)
            start[i] = scale * (first + second * second * uniform);
        else
            start[i] = scale * uniform;
    }
}

/* Whether a start lies on the slope of a normal around a mode that has been reached twice of late.
 * The trapezoid rule then gives its log density, whatever the covariance. Such a start costs one
 * gradient in place of an ascent, which leaves many more to look for a small basin. */
static bool is_explained(const leap_mode_search *s, const chain_search *own, const double *start,
                         const double *result)
{
    int count = 0;
    for (int64_t k = own->n_ends - 1; k >= 0 && k >= own->n_ends - RECENT_ENDS && count < 2; k--) {
        const double *end = own->ends + k * (s->n + 1);
        double rise = 0.0;
        for (int64_t i = 0; i < s->n; i++)
            rise += 0.5 * result[1 + i] * (end[1 + i] - start[i]);
        count += fabs(end[0] - result[0] - rise) <= max_unexplained * rise;
    }
    return count == 2;
}

/* Gives a chain the result that it asked for. A funnel has no mode, so an ascent is cut short. */
static void advance(const leap_mode_search *s, int c)
{
    chain_search *own = &s->chains[c];
    const double *result = s->job->results + c * (s->n + 1);
    if (own->is_ascending) {
        leap_lbfgs_advance(&own->lbfgs, result);
    } else if (is_explained(s, own, s->job->positions + c * s->n, result)) {
        own->n_gradients++;
        own->n_passed++;
        own->solver_work = s->probes[c].solver_work;
        return;
    } else {
        own->is_ascending = true;
        for (int64_t i = 0; i <= s->n; i++)
            own->is_ascending &= isfinite(result[i]) != 0;
        if (own->is_ascending)
            leap_lbfgs_begin(&own->lbfgs, s->job->positions + c * s->n, result);
    }
    const leap_lbfgs *lbfgs = &own->lbfgs;
    if (own->is_ascending && lbfgs->outcome == LEAP_ASCENT_RUNNING &&
        lbfgs->n_contradictions < LEAP_MAX_CONTRADICTIONS &&
        lbfgs->n_gradients < ASCENT_GRADIENTS + 10 * s->n)
        return;
    double *end = own->ends + own->n_ends++ * (s->n + 1);
    const bool is_mode = own->is_ascending && lbfgs->outcome == LEAP_ASCENT_CONVERGED;
    end[0] = is_mode ? lbfgs->lp : -INFINITY;
    if (is_mode)
        leap_team_copy(end + 1, lbfgs->position, s->n);
    own->n_gradients += 1 + (own->is_ascending ? lbfgs->n_gradients : 0);
    own->solver_work = s->probes[c].solver_work;
    own->is_ascending = false;
}

/* Sets the job's positions, and counts the chains that ask for one. */
static int choose_positions(const leap_mode_search *s)
{
    int n_asking = 0;
    for (int c = 0; c < s->job->grid.chains.count; c++) {
        const chain_search *own = &s->chains[c];
        double *position = s->job->positions + c * s->n;
        s->probes[c].is_asking = own->n_ends < s->n_starts &&
                                 own->n_passed < PASSED_STARTS * s->n_starts &&
                                 own->n_gradients - own->n_passed < START_GRADIENTS * s->n_starts;
        if (own->is_ascending)
            leap_team_copy(position, own->lbfgs.trial, s->n);
        else if (s->probes[c].is_asking)
            choose_start(s, c, position);
        n_asking += s->probes[c].is_asking;
    }
    return n_asking;
}

leap_status leap_mode_search_advance(leap_mode_search *s, double time_limit_s,
                                     leap_chain_totals *status, leap_error *err)
{
    leap_job *job = s->job;
    const double deadline_s = omp_get_wtime() + time_limit_s;
    leap_status st = LEAP_OK;
    int64_t is_late = false;
    *status = (leap_chain_totals){0};
    for (int64_t pass = 0, next_look = 0; (status->n_running = choose_positions(s)) > 0 && !is_late;
         pass++) {
        st = leap_engine_probe(job->engine, s->probes, job->positions, job->results, err);
        if (st != LEAP_OK)
            break;
        for (int c = 0; c < job->grid.chains.count; c++) {
            if (s->probes[c].is_asking)
                advance(s, c);
        }
        if (pass == next_look) {
            is_late = omp_get_wtime() >= deadline_s;
            leap_comm_max_int64(job->grid.group, &is_late, 1);
            next_look += 1 + pass / 8;
        }
    }
    status->n_waiting = job->grid.chains.count - status->n_running;
    return st;
}

/* modes may be NULL. */
static leap_status store(leap_mode_search *s, const double *modes, leap_error *err)
{
    leap_status st = LEAP_OK;
    for (int c = 0; st == LEAP_OK && c < s->job->grid.chains.count; c++) {
        const chain_search *own = &s->chains[c];
        leap_chain chain;
        if ((st = leap_engine_lend(s->job->engine, c, &chain, err)) != LEAP_OK)
            break;
        chain.state->adaptation.n_records = own->n_ends;
        chain.state->n_gradients = own->n_gradients;
        chain.state->adaptation.n_updates = own->n_passed;
        chain.state->solver_work = own->solver_work;
        for (int64_t k = 0; k < own->n_ends; k++)
            leap_team_copy(leap_history_record(&chain, k), own->ends + k * (s->n + 1), s->n + 1);
        if (modes)
            leap_team_copy(leap_chain_modes(&chain), modes, leap_chain_modes_length(s->settings));
        st = leap_engine_return(s->job->engine, c, err);
    }
    return st;
}

leap_status leap_mode_search_save(leap_mode_search *search, leap_error *err)
{
    return store(search, NULL, err);
}

leap_status leap_mode_search_finish(leap_mode_search *s, leap_error *err)
{
    const leap_grid *grid = &s->job->grid;
    const int64_t n_ends = grid->chains.count * s->n_starts;
    for (chain_search *own = s->chains; own < s->chains + grid->chains.count; own++) {
        for (int64_t k = own->n_ends; k < s->n_starts; k++)
            own->ends[k * (s->n + 1)] = -INFINITY;
    }
    int64_t n_gradients = 0;
    const leap_status st =
        leap_distinct_modes_find(s->job, s->ends, n_ends, &s->found, &n_gradients, err);
    if (st != LEAP_OK)
        return st;
    if (grid->group_index == 0)
        s->chains[0].n_gradients += n_gradients;
    return leap_comm_agree(grid->world, store(s, leap_chain_modes(&s->found), err), err);
}
