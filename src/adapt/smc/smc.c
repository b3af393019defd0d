#include "adapt/smc/smc.h"

#include <math.h>
#include <string.h>

#include "adapt/metric.h"
#include "adapt/router.h"
#include "adapt/smc/mixture.h"
#include "adapt/smc/population.h"
#include "base/minmax.h"
#include "kernels/sampler/particles.h"

/* The effective size that a rise of the temperature leaves, as a part of a population. */
static const double kept_share = 0.7;
/* The share of the allowed rejections that may be moves with no chance of acceptance. */
static const double failed_share = 0.025;
/* The correlation with the last resampling that may remain, and the most that one stage keeps. */
static const double max_memory = 0.3, max_correlation = 0.9;
/* The range of the pilot's particles covers this many of the second reference's standard
 * deviations. */
static const double scales_in_span = 3.5;
/* The limit on a rise from a mixture, whose light components could otherwise all be lost at once.
 */
static const double max_mixed_rise = 0.125;
/* Log ratios with less variance than this count as uncorrelated. */
static const double min_variance = 0.01;
static const double min_rise = 1e-300, min_rest = 1e-13, min_step = 1e-10;
enum { BISECTIONS = 24, FITTED_PARTICLES = 256 };

static size_t record_bytes(const leap_sync_point *sync)
{
    return (size_t)(2 * sync->settings->n_parameters + 1) * sizeof(double);
}

static bool keeps_enough(const leap_population *p, double rise)
{
    return leap_population_weigh(p, rise).n_effective >= kept_share * (double)p->n_alive;
}

/* The highest temperature at which every population keeps enough effective particles. The rise is
 * found by bisection of its logarithm. */
static double choose_temperature(const leap_sync_point *sync, const leap_population *populations,
                                 double temperature)
{
    double rise = 1.0 - temperature;
    if (leap_modes_count_mixed(sync->chains) > 0)
        rise = fmin(rise, max_mixed_rise);
    for (const leap_population *p = populations; p < populations + sync->options->n_populations;
         p++) {
        if (keeps_enough(p, rise))
            continue;
        double low = fmax(min_rise, 1e-6 * fmin(temperature, rise));
        for (int i = 0; i < BISECTIONS; i++) {
            const double middle = sqrt(low) * sqrt(rise);
            *(keeps_enough(p, middle) ? &low : &rise) = middle;
        }
        rise = low;
    }
    if (rise == 1.0 - temperature)
        return 1.0;
    if (1.0 - temperature < min_rest)
        leap_arena_abandon(sync->arena, LEAP_FAILED,
                           "the particles spread without limit: the posterior is probably "
                           "improper; check that every parameter has a prior or is informed by the "
                           "data, or else raise --spread from %g",
                           sync->options->spread);
    return temperature + rise;
}

static void raise_temperature(const leap_sync_point *sync, const leap_population *populations)
{
    const double before = sync->chains[0].state->tempering.temperature;
    const double temperature = choose_temperature(sync, populations, before),
                 rise = temperature - before;
    for (int64_t index = 0; index < sync->options->n_populations; index++) {
        const leap_population *p = &populations[index];
        const leap_weights w = leap_population_weigh(p, rise);
        leap_population_resample(p, rise);
        for (int64_t c = 0; c < p->n_chains; c++) {
            leap_tempering *tempering = &leap_population_chain(p, c)->state->tempering;
            tempering->temperature = temperature;
            tempering->memory = 1.0;
            tempering->log_evidence += rise * p->peak + leap_fixed_log(w.total / (double)p->count);
            tempering->variance += 1.0 / w.n_effective - 1.0 / (double)p->count;
        }
    }
}

static double find_variance(const leap_chain *pooled, int64_t place)
{
    const int count = pooled->settings->n_history;
    double mean = 0.0, variance = 0.0;
    for (int k = 0; k < count; k++)
        mean += leap_history_record(pooled, k)[place] / count;
    for (int k = 0; k < count; k++) {
        const double deviation = leap_history_record(pooled, k)[place] - mean;
        variance += deviation * deviation / count;
    }
    return variance;
}

/* For a smooth density, the variances of a parameter and of its gradient multiply to at least 1.
 * Where they fall short, edges confine it, and a normal's pull takes their place. */
static void replace_edges(const leap_chain *pooled, double *gradient_variance)
{
    const int64_t n = pooled->settings->n_parameters;
    for (int64_t i = 0; i < n; i++) {
        const double variance = find_variance(pooled, 1 + i);
        const bool is_confined =
            variance > 0.0 && variance * find_variance(pooled, 1 + n + i) < 0.25;
        for (int k = 0; is_confined && k < pooled->settings->n_history; k++) {
            double *record = leap_history_record(pooled, k);
            record[1 + n + i] -= record[1 + i] / variance;
        }
        gradient_variance[i] = find_variance(pooled, 1 + n + i);
    }
}

/* Fits to the differences between these particles, as if they were the successive draws of one
 * chain that is not stationary. Unlike a covariance, those are hardly swayed by the distance
 * between modes. The first chain gets the metric. */
static void fit_to_particles(const leap_sync_point *sync, const leap_router *particles)
{
    const int64_t n = sync->settings->n_parameters;
    leap_sampler_settings settings = *sync->settings;
    settings.n_history = (int)particles->count;
    leap_chain_state state = *sync->chains[0].state;
    const leap_chain pooled = {
        &settings, &state,
        LEAP_NEW(sync->arena, double, (size_t)leap_chain_resting_length(&settings))};
    leap_metric_copy(&pooled, &sync->chains[0]);
    for (int64_t k = 0; k < particles->count; k++) {
        const double *particle = particles->packets[k].values;
        double *record = memcpy(leap_history_record(&pooled, particles->packets[k].first_place),
                                particle, record_bytes(sync));
        leap_particles_temper(&sync->chains[0], record + 1, record[0], particle + 1 + n,
                              record + 1 + n);
    }
    leap_chain_stats stats = {.chain = &pooled,
                              .count = settings.n_history,
                              .gradient_variance = LEAP_NEW(sync->arena, double, (size_t)n)};
    replace_edges(&pooled, stats.gradient_variance);
    leap_cluster cluster = leap_cluster_of(sync, &stats);
    const leap_clusters alone = leap_clusters_of_one(&cluster);
    leap_metric_fit(&alone);
    leap_metric_copy(&sync->chains[0], &pooled);
}

/* The first group fits it to a few particles from all the chains. */
static void fit_metric(const leap_sync_point *sync)
{
    const int64_t n_all = sync->n_all_chains * sync->settings->n_particles;
    const int64_t count = leap_min(n_all, FITTED_PARTICLES + 3 * (int64_t)sync->settings->max_rank);
    leap_router router = {sync, .n_values = 2 * sync->settings->n_parameters + 1};
    for (int64_t k = 0; k < count; k++) {
        const double *particle = leap_mixture_particle(sync, k * n_all / count);
        if (particle)
            leap_router_add(&router, (leap_packet){0, 0, k, k + 1, particle});
    }
    leap_router_deliver(&router);
    if (leap_comm_rank(sync->groups) == 0)
        fit_to_particles(sync, &router);
    leap_metric_broadcast(sync, &sync->chains[0], 0);
    for (int64_t c = 1; c < sync->n_chains; c++)
        leap_metric_copy(&sync->chains[c], &sync->chains[0]);
}

/* What the last stage's moves say of the step size. */
typedef struct {
    double factor;
    bool have_moved; /* if not, the stage is repeated */
} move_review;

/* The mean rate of acceptance would overlook a small, narrow mode, whose particles would freeze and
 * then die out. So moves that fail outright must be rare as well. */
static move_review review_moves(const leap_sync_point *sync)
{
    leap_tally tally = leap_tally_begin(sync, 3);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_chain_state *state = sync->chains[c].state;
        leap_tally_add(&tally, (double[]){(double)state->adaptation.n_iterations,
                                          state->adaptation.sum_acceptance,
                                          (double)state->tempering.n_failed});
        state->adaptation.n_iterations = state->tempering.n_failed = 0;
        state->adaptation.sum_acceptance = 0.0;
    }
    const double *sums = leap_tally_finish(&tally);
    const double n_moves = sums[0], n_accepted = sums[1], n_failed = sums[2];
    if (n_moves == 0.0)
        return (move_review){1.0, true};
    const double n_allowed =
        (1.0 - leap_sync_point_target_accept(sync, LEAP_USUAL_TARGET_ACCEPT)) * n_moves;
    const double failure = n_failed / (failed_share * n_allowed + 1.0);
    /* Rejections grow as the step's square, so the fourth root corrects half of the excess. */
    const double excess = fmax((n_moves - n_accepted) / n_allowed, failure);
    return (move_review){fmin(fmax(1.0 / sqrt(sqrt(excess)), 0.4), 1.15),
                         failure < 20.0 && n_accepted > 0.25 * (n_moves - n_allowed)};
}

/* Whether the particles have moved far enough from where they were resampled. In a funnel they
 * need several stages for that, and would otherwise fall behind the temperature. Modes that no
 * move can join keep some correlation for ever, so each stage counts for at least a little. */
static bool are_decorrelated(const leap_sync_point *sync, const leap_population *populations)
{
    const double temperature = sync->chains[0].state->tempering.temperature;
    leap_tally jumps = leap_tally_begin(sync, 1);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        leap_tally_add(&jumps, &sync->chains[c].state->tempering.squared_jumps);
        sync->chains[c].state->tempering.squared_jumps = 0.0;
    }
    if (temperature == 0.0)
        return true;
    const double squared_jumps = leap_tally_finish(&jumps)[0];
    double squares = 0.0;
    for (int64_t index = 0; index < sync->options->n_populations; index++)
        squares += temperature * temperature * leap_population_measure_spread(&populations[index]);
    const double least = min_variance * (double)(sync->n_all_chains * sync->settings->n_particles);
    const double correlation = squares > least ? 1.0 - squared_jumps / (2.0 * squares) : 0.0;
    const double memory =
        sync->chains[0].state->tempering.memory * fmin(fmax(correlation, 0.0), max_correlation);
    for (int64_t c = 0; c < sync->n_chains; c++)
        sync->chains[c].state->tempering.memory = memory;
    return memory <= max_memory;
}

/* The step size is fixed within a stage. The last stage cannot be repeated, so its step only
 * shrinks. */
static void set_step_size(const leap_sync_point *sync, double factor)
{
    const leap_chain_state *first = sync->chains[0].state;
    const double step_size =
        first->step_size * (first->tempering.temperature == 1.0 ? fmin(factor, 0.9) : factor);
    if (step_size < min_step)
        leap_arena_abandon(sync->arena, LEAP_FAILED,
                           "the particles found no step small enough to be accepted, at a "
                           "temperature of %.3g; lower --spread from %g",
                           first->tempering.temperature, sync->options->spread);
    for (int64_t c = 0; c < sync->n_chains; c++)
        sync->chains[c].state->step_size = step_size;
}

static void begin_stage(const leap_sync_point *sync)
{
    const int64_t length = sync->settings->n_particles * sync->settings->thin;
    const leap_tempering *tempering = &sync->chains[0].state->tempering;
    if (tempering->temperature == 1.0 && !tempering->is_pilot) {
        leap_sync_point_end_warmup(sync);
        return;
    }
    if (sync->iteration == sync->n_warmup)
        leap_arena_abandon(sync->arena, LEAP_FAILED,
                           "%d stages have raised the temperature only to %.3g; the model is "
                           "too large for SMC, or --spread %g is far from its scale",
                           LEAP_MAX_STAGES, tempering->temperature, sync->options->spread);
    for (int64_t c = 0; c < sync->n_chains; c++)
        sync->chains[c].state->adaptation.next_sync = sync->iteration + length;
}

/* Fits the reference to the particles' extremes, so that a light mode counts as much as a heavy
 * one. For a normal posterior that gives about twice its standard deviations. */
static void span_particles(const leap_sync_point *sync, leap_reference reference)
{
    const int64_t n = sync->settings->n_parameters;
    double *minus_low = reference.centre, *high = reference.scale;
    leap_team_fill(minus_low, -INFINITY, n);
    leap_team_fill(high, -INFINITY, n);
    for (int64_t c = 0; c < sync->n_chains; c++) {
        for (int64_t k = 0; k < sync->settings->n_particles; k++) {
            const double *position = leap_history_record(&sync->chains[c], k) + 1;
            for (int64_t i = 0; i < n; i++) {
                minus_low[i] = fmax(minus_low[i], -position[i]);
                high[i] = fmax(high[i], position[i]);
            }
        }
    }
    leap_groups_max(sync, minus_low, n);
    leap_groups_max(sync, high, n);
    for (int64_t i = 0; i < n; i++) {
        const double width = high[i] + minus_low[i];
        reference.centre[i] = 0.5 * width - minus_low[i];
        reference.scale[i] = width > 0.0 ? width / scales_in_span : sync->options->spread;
    }
}

static void begin_pass(const leap_sync_point *sync, bool is_pilot)
{
    const int64_t n = sync->settings->n_parameters;
    const leap_reference reference = leap_reference_first(&sync->chains[0]);
    double share = 1.0;
    if (is_pilot) {
        leap_team_fill(reference.centre, 0.0, n);
        leap_team_fill(reference.scale, sync->options->spread, n);
    } else {
        share = leap_mixture_choose(sync);
        span_particles(sync, reference);
    }
    *reference.log_peak = leap_fixed_log(share);
    for (int64_t i = 0; i < n; i++)
        *reference.log_peak -= leap_fixed_log(reference.scale[i] * sqrt(2.0 * M_PI));
    for (const leap_chain *chain = sync->chains; chain < sync->chains + sync->n_chains; chain++) {
        memmove(leap_reference_first(chain).log_peak, reference.log_peak, record_bytes(sync));
        leap_team_copy(leap_chain_vector(chain, LEAP_VECTOR_SCALE), reference.scale, n);
        chain->state->rank = 0;
        chain->state->solver_work = fmax(chain->state->solver_work, sync->options->min_solver_work);
        chain->state->step_size = 1.0 / sqrt(sqrt((double)n));
        chain->state->tempering = (leap_tempering){.is_pilot = is_pilot};
    }
}

static void end_stage(const leap_sync_point *sync)
{
    const leap_tempering *tempering = &sync->chains[0].state->tempering;
    const move_review moves = review_moves(sync);
    leap_population *populations =
        LEAP_NEW(sync->arena, leap_population, (size_t)sync->options->n_populations);
    for (int64_t index = 0; index < sync->options->n_populations; index++)
        populations[index] = leap_population_find(sync, index);
    const bool may_lag = tempering->is_pilot && tempering->temperature < 1.0;
    if ((are_decorrelated(sync, populations) || may_lag) && moves.have_moved) {
        if (tempering->temperature == 1.0) {
            begin_pass(sync, false);
            return;
        }
        raise_temperature(sync, populations);
        if (tempering->temperature == 1.0)
            leap_mixture_count_lost(sync);
    }
    fit_metric(sync);
    set_step_size(sync, moves.factor);
}

void leap_smc_adapt(const leap_sync_point *sync)
{
    if (sync->iteration == 0)
        begin_pass(sync, true);
    else
        end_stage(sync);
    begin_stage(sync);
}
