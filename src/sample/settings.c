#include "sample/settings.h"

#include <inttypes.h>

#include "adapt/metric.h"
#include "adapt/metropolis.h"
#include "adapt/smc.h"
#include "kernels/sampler/particles.h"

enum {
    LONGEST_AUTO_WARMUP = 1000,
    MAX_DENSE_PARAMETERS = 2000,
    MAX_RANK = 128,
    /* Over all chains, the values that --metric auto may spend on directions, and any on history.
     */
    DIRECTIONS_BUDGET = 1 << 22,
    HISTORY_BUDGET = 1 << 22,
    /* Over all chains. */
    MODES_BUDGET = 1 << 20, /* values, unless the particles take more */
    MIN_RECORDS = 64,
    MAX_RECORDS = 1024,
    MIN_CHAIN_RECORDS = 12,
};

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static int choose_max_rank(const leap_sampler_options *options, int64_t n_chains, int64_t n)
{
    int64_t rank = n < MAX_RANK ? n : MAX_RANK;
    const int64_t n_affordable = DIRECTIONS_BUDGET / (n * n_chains);
    if (options->metric == LEAP_METRIC_DENSE && n <= MAX_DENSE_PARAMETERS)
        rank = n;
    else if (options->metric == LEAP_METRIC_DIAGONAL || n == 1)
        rank = 0;
    else if (n_affordable < rank)
        rank = clamp(n_affordable, n < 8 ? n : 8, rank);
    return (int)(rank + LEAP_RANK_BLOCK - 1) / LEAP_RANK_BLOCK * LEAP_RANK_BLOCK;
}

static int choose_history(const leap_sampler_options *options, int64_t n_chains, int64_t n)
{
    int64_t n_records = clamp(HISTORY_BUDGET / (2 * n), MIN_RECORDS, MAX_RECORDS);
    if (options->metric == LEAP_METRIC_DENSE && n_records < 2 * n)
        n_records = 2 * n;
    const int64_t n_each = (n_records - 1) / n_chains + 1;
    return (int)(n_each < MIN_CHAIN_RECORDS ? MIN_CHAIN_RECORDS : n_each);
}

static int choose_max_modes(const leap_sampler_options *options, int64_t n_chains, int64_t n)
{
    if (n == 0 || n > MAX_DENSE_PARAMETERS)
        return 0;
    const int64_t n_values =
        clamp(options->n_draws * (2 * n + 1), MODES_BUDGET / n_chains, INT64_MAX);
    return (int)clamp(n_values / leap_mode_length(n), 0, LEAP_MAX_MODES);
}

leap_sampler_settings leap_settings_choose(const leap_sampler_options *options, int64_t n_chains,
                                           int64_t n_parameters, uint64_t seed)
{
    leap_sampler_settings settings = {
        .seed = seed,
        .n_parameters = n_parameters,
        .n_draws = options->n_draws,
        .thin = options->thin,
        .max_depth = (int)options->max_depth,
        .step_size = options->step_size > 0.0 ? options->step_size : 1.0,
        .has_fixed_step_size = options->step_size > 0.0 && options->n_warmup == 0,
        .algorithm = options->algorithm,
        .trajectory_length = options->trajectory_length,
        .exhaustion = options->exhaustion,
    };
    if (n_parameters > 0 && options->n_warmup != 0) {
        settings.n_warmup =
            options->n_warmup == LEAP_AUTO ? LONGEST_AUTO_WARMUP : options->n_warmup;
        settings.n_history = choose_history(options, n_chains, n_parameters);
    }
    if (settings.n_warmup > 0 || (n_parameters > 0 && options->warm_start))
        settings.max_rank = choose_max_rank(options, n_chains, n_parameters);
    if (settings.algorithm == LEAP_ALGORITHM_METROPOLIS && n_parameters > 0)
        leap_metropolis_adjust(&settings, n_chains, options->n_warmup == LEAP_AUTO,
                               options->step_size > 0.0);
    if (settings.algorithm == LEAP_ALGORITHM_SMC) {
        settings.n_particles = options->n_draws;
        settings.max_modes = choose_max_modes(options, n_chains, n_parameters);
        settings.n_history = (int)settings.n_particles + LEAP_N_SPARE_RECORDS;
        settings.n_warmup =
            n_parameters > 0 ? LEAP_MAX_STAGES * settings.n_particles * settings.thin : 0;
    }
    return settings;
}

leap_status leap_settings_check(const leap_sampler_options *options, int64_t n_parameters,
                                leap_error *err)
{
    if (options->metric != LEAP_METRIC_DENSE || n_parameters <= MAX_DENSE_PARAMETERS)
        return LEAP_OK;
    return LEAP_FAIL(
        err, LEAP_BAD_INPUT,
        "--metric dense takes at most %d unconstrained parameters, and the program has "
        "%" PRId64 "; use --metric low-rank",
        MAX_DENSE_PARAMETERS, n_parameters);
}

const char *leap_settings_name_metric(leap_metric_form metric)
{
    static const char *const names[] = {"auto", "diag", "low-rank", "dense"};
    return names[metric];
}
