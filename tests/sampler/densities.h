/* Hand-written log densities, and a loop that runs one chain on them. */
#ifndef LEAP_TESTS_SAMPLER_DENSITIES_H
#define LEAP_TESTS_SAMPLER_DENSITIES_H

#include "adapt/warmup/chees.h"
#include "adapt/warmup/metropolis.h"
#include "adapt/warmup/windowed.h"
#include "adapt/warmup/xhmc.h"
#include "kernels/sampler/sampler.h"
#include "tests/support/check.h"

enum { MAX_PARAMETERS = 100 };

/* Fills result[n + 1]. */
typedef void density(int64_t n, const double *x, double *result);

typedef struct {
    leap_sampler_settings settings;
    leap_chain_state state;
    double *vectors;
    density *target;
    leap_adapter *adapt;
    leap_adapt_options warmup;
} test_chain;

static inline leap_sampler_settings usual_settings(int64_t n_parameters, int64_t n_draws)
{
    return (leap_sampler_settings){.seed = 2024,
                                   .n_parameters = n_parameters,
                                   .n_warmup = 1000,
                                   .n_draws = n_draws,
                                   .thin = 1,
                                   .max_depth = 10,
                                   .max_rank = 8,
                                   .n_history = 256,
                                   .step_size = 1.0,
                                   .exhaustion = 0.1};
}

static inline leap_sampler_settings fixed_settings(int64_t n_parameters, int64_t n_draws,
                                                   double step_size)
{
    leap_sampler_settings settings = usual_settings(n_parameters, n_draws);
    settings.n_warmup = 0;
    settings.step_size = step_size;
    settings.has_fixed_step_size = true;
    return settings;
}

static inline leap_chain view(test_chain *c)
{
    return (leap_chain){&c->settings, &c->state, c->vectors};
}

static inline void sync_if_waiting(test_chain *c)
{
    const leap_chain chain = view(c);
    leap_error err;
    if (c->state.phase != LEAP_PHASE_WAITING)
        return;
    int64_t improper = -1;
    const leap_sync_point sync = {&c->warmup, &chain, .n_chains = 1, .n_all_chains = 1};
    CHECK(leap_sync_point_run(c->adapt, sync, &improper, &err) == LEAP_OK);
    leap_sampler_resume(&chain);
}

static inline void evaluate(const test_chain *c, const double *x, double *result)
{
    c->target(c->settings.n_parameters, x, result);
    if (c->adapt == leap_metropolis_adapt)
        leap_team_fill(result + 1, 0.0, c->settings.n_parameters);
}

/* Every parameter starts at `start`. The caller frees the vectors, which begin as NaN. */
static inline test_chain begin_aiming(leap_adapter *adapt, leap_sampler_settings settings,
                                      density *target, double start, double target_accept)
{
    test_chain c = {.settings = settings,
                    .target = target,
                    .adapt = adapt,
                    .warmup = {.target_accept = target_accept}};
    c.vectors = malloc((size_t)(leap_chain_length(&settings) + 1) * sizeof *c.vectors);
    CHECK(c.vectors);
    leap_team_fill(c.vectors, NAN, leap_chain_length(&settings));
    double position[MAX_PARAMETERS], result[MAX_PARAMETERS + 1];
    leap_team_fill(position, start, MAX_PARAMETERS);
    evaluate(&c, position, result);
    const leap_chain chain = view(&c);
    leap_sampler_begin(&chain, 0, position, result);
    sync_if_waiting(&c);
    return c;
}

static inline test_chain begin_chain(leap_sampler_settings settings, density *target, double start)
{
    return begin_aiming(leap_windowed_adapt, settings, target, start, 0.8);
}

/* One step. True if it completed a draw. */
static inline bool step_chain(test_chain *c)
{
    const leap_chain chain = view(c);
    double result[MAX_PARAMETERS + 1];
    evaluate(c, leap_chain_vector(&chain, LEAP_VECTOR_POSITION), result);
    const bool has_drawn = leap_sampler_advance(&chain, result);
    sync_if_waiting(c);
    return has_drawn;
}

/* NULL once the chain has stopped. */
static inline const double *next_draw(test_chain *c)
{
    const leap_chain chain = view(c);
    while (leap_sampler_is_running(&chain)) {
        if (step_chain(c))
            return leap_chain_vector(&chain, LEAP_VECTOR_SAMPLE);
    }
    return NULL;
}

static inline void standard_normal(int64_t n, const double *x, double *result)
{
    result[0] = 0.0;
    for (int64_t i = 0; i < n; i++) {
        result[0] -= 0.5 * x[i] * x[i];
        result[1 + i] = -x[i];
    }
}

/* Independent normals with standard deviations 1, 1/2, 1/3, ... */
static inline void narrowing_normal(int64_t n, const double *x, double *result)
{
    result[0] = 0.0;
    for (int64_t i = 0; i < n; i++) {
        result[1 + i] = -x[i] * (double)((i + 1) * (i + 1));
        result[0] += 0.5 * x[i] * result[1 + i];
    }
}

/* Unit variances, with correlation 0.95. */
static inline void correlated_normal(int64_t n, const double *x, double *result)
{
    CHECK(n == 2);
    const double scale = 1.0 / (1.0 - 0.95 * 0.95);
    result[1] = scale * (0.95 * x[1] - x[0]);
    result[2] = scale * (0.95 * x[0] - x[1]);
    result[0] = 0.5 * (x[0] * result[1] + x[1] * result[2]);
}

#endif
