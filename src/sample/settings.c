#include "sample/settings.h"

#include <inttypes.h>

#include "adapt/chain_stats.h"
#include "adapt/warmup/windowed.h"
#include "analysis/diagnostics/nested.h"
#include "base/minmax.h"
#include "reparam/words.h"
#include "sample/algorithms.h"

enum { MAX_AUTO_WARMUP = 1000, MAX_DENSE_PARAMETERS = 2000, MIN_TRANSFORMED = 4 };
/* The directions of a metric that is not dense, and the values that they may take in all chains. */
enum { MIN_RANK = 8, MAX_RANK = 128, DIRECTIONS_BUDGET = 1 << 22 };
/* With more shared parameters, too few pairs fit in their budget to give any (adapt/metric.c). */
enum { MAX_CORRECTED = 1 << 18 };
/* The values and the records in all the chains' histories together, and the records in each. */
enum { HISTORY_BUDGET = 1 << 22, MIN_RECORDS = 64, MAX_RECORDS = 1024, MIN_CHAIN_RECORDS = 12 };

leap_status leap_settings_resolve(const leap_sampler_options *options,
                                  const leap_job_request *request, leap_run_settings *settings,
                                  leap_error *err)
{
    const leap_algorithm *algorithm = leap_algorithm_at(options->algorithm);
    *settings = (leap_run_settings){
        .algorithm = algorithm,
        .options = options,
        .n_chains = request->layout.n_chains,
        .thin = options->thin,
        .start = request->start,
        .adapt = {.metric = options->metric,
                  .target_accept = options->target_accept,
                  .is_warm_start = options->warm_start != NULL,
                  .ends_when_converged = options->n_warmup == LEAP_AUTO},
    };
    if (options->n_superchains != LEAP_AUTO) {
        if (settings->n_chains % options->n_superchains != 0)
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "--superchains %" PRId64 " does not divide --chains %" PRId64,
                             options->n_superchains, settings->n_chains);
        settings->start.n_points = options->n_superchains;
    }
    if (options->metric == LEAP_METRIC_LOW_RANK &&
        !leap_algorithm_has(algorithm, LEAP_HAS_GRADIENT))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--metric low-rank needs gradients, and --algorithm %s has none; "
                         "use diag or dense",
                         algorithm->name);
    const leap_status st = algorithm->resolve ? algorithm->resolve(settings, err) : LEAP_OK;
    settings->adapt.n_superchains = settings->start.n_points;
    return st;
}

void leap_settings_identify(const leap_run_settings *settings, leap_identity *identity)
{
    static const char *const metric_names[] = {"auto", "diag", "low-rank", "dense"};
    const leap_sampler_options *options = settings->options;
    leap_identity_add_text(identity, "algorithm", "--algorithm", "%s", settings->algorithm->name);
    leap_identity_add_integer(identity, "chains", "--chains", settings->n_chains);
    if (options->n_warmup == LEAP_AUTO)
        leap_identity_add_text(identity, "warmup", "--warmup", "auto");
    else
        leap_identity_add_text(identity, "warmup", "--warmup", "%" PRId64, options->n_warmup);
    leap_identity_add_text(identity, "metric", "--metric", "%s", metric_names[options->metric]);
    if (settings->algorithm->identify)
        settings->algorithm->identify(settings, identity);
    leap_identity_add_integer(identity, "no_reparam", "--no-reparam", options->no_reparam);
    leap_identity_add_integer(identity, "thin", "--thin", settings->thin);
    leap_identity_add_integer(identity, "max_depth", "--max-depth", options->max_depth);
    leap_identity_add_real(identity, "target_accept", "--target-accept", options->target_accept,
                           "auto");
    leap_identity_add_integer(identity, LEAP_NESTED_ATTRIBUTE, "--superchains",
                              settings->start.n_points);
    leap_identity_add_real(identity, "step_size", "--step-size", options->step_size, "unset");
}

leap_status leap_settings_check_size(const leap_run_settings *settings, int64_t n_parameters,
                                     leap_error *err)
{
    if (settings->options->metric != LEAP_METRIC_DENSE || n_parameters <= MAX_DENSE_PARAMETERS)
        return LEAP_OK;
    return LEAP_FAIL(
        err, LEAP_BAD_INPUT,
        "--metric dense takes at most %d unconstrained parameters, and the program has "
        "%" PRId64 "; use --metric low-rank",
        MAX_DENSE_PARAMETERS, n_parameters);
}

static int choose_max_rank(const leap_run_settings *settings, int64_t n)
{
    const leap_metric_form metric = settings->options->metric;
    const int64_t n_affordable = DIRECTIONS_BUDGET / (n * settings->n_chains);
    int64_t rank = leap_min(leap_min(n, MAX_RANK), leap_max(n_affordable, MIN_RANK));
    if (n > LEAP_MANY_PARAMETERS) /* and the few records could not show more */
        rank = n > MAX_CORRECTED
                   ? 0
                   : leap_min(n_affordable, MIN_RANK) / LEAP_RANK_BLOCK * LEAP_RANK_BLOCK;
    if (metric == LEAP_METRIC_DENSE && n <= MAX_DENSE_PARAMETERS)
        rank = n;
    else if (metric == LEAP_METRIC_DIAGONAL || n == 1)
        rank = 0;
    return (int)(rank + LEAP_RANK_BLOCK - 1) / LEAP_RANK_BLOCK * LEAP_RANK_BLOCK;
}

/* The same on any number of shards. */
static int choose_history(const leap_run_settings *settings, const leap_parameter_layout *layout)
{
    const bool is_lean =
        leap_history_is_short(layout) && leap_settings_allow_local_parameters(settings->options);
    const int64_t n = layout->n_all, least = is_lean ? 1 : MIN_RECORDS;
    int64_t n_records = leap_min(leap_max(HISTORY_BUDGET / (2 * n), least), MAX_RECORDS);
    if (settings->options->metric == LEAP_METRIC_DENSE)
        n_records = leap_max(n_records, 2 * n);
    return (int)leap_max((n_records - 1) / settings->n_chains + 1,
                         is_lean ? LEAP_MIN_SHORT_HISTORY : MIN_CHAIN_RECORDS);
}

bool leap_settings_allow_local_parameters(const leap_sampler_options *options)
{
    return leap_algorithm_has(leap_algorithm_at(options->algorithm), LEAP_HAS_LOCAL_PARAMETERS) &&
           options->metric != LEAP_METRIC_DENSE;
}

bool leap_settings_may_fit_transform(const leap_run_settings *settings)
{
    const leap_sampler_options *options = settings->options;
    return !options->no_reparam && leap_algorithm_has(settings->algorithm, LEAP_HAS_TRANSFORM) &&
           (options->n_warmup == LEAP_AUTO || options->n_warmup >= LEAP_MIN_FITTING_WARMUP);
}

leap_sampler_settings leap_settings_for_kernels(const leap_run_settings *settings,
                                                int64_t n_parameters,
                                                const leap_parameter_layout *layout, uint64_t seed)
{
    const int64_t n_all = layout->n_all;
    const leap_sampler_options *options = settings->options;
    leap_sampler_settings kernels = {
        .seed = seed,
        .n_parameters = n_parameters,
        .n_draws = options->n_draws,
        .thin = settings->thin,
        .max_depth = (int)options->max_depth,
        .step_size = options->step_size > 0.0 ? options->step_size : 1.0,
        .has_fixed_step_size = options->step_size > 0.0 && options->n_warmup == 0,
        .trajectory_length = options->trajectory_length,
        .exhaustion = options->exhaustion,
        .layout = *layout,
    };
    if (n_all > 0 && options->n_warmup != 0) {
        kernels.n_warmup = options->n_warmup == LEAP_AUTO ? MAX_AUTO_WARMUP : options->n_warmup;
        kernels.n_history = choose_history(settings, layout);
    }
    if (layout->n_shared > 0 && (kernels.n_warmup > 0 || options->warm_start))
        kernels.max_rank = choose_max_rank(settings, layout->n_shared);
    const bool may_inherit = options->warm_start && !options->no_reparam;
    if (n_all >= MIN_TRANSFORMED && (may_inherit || leap_settings_may_fit_transform(settings))) {
        const leap_transform_room limit =
            leap_words_limit(layout->n_shared, n_parameters - layout->n_shared, settings->n_chains);
        kernels.transform_length = limit.n_words;
        kernels.n_transform_vectors = leap_has_local_parameters(layout) ? limit.n_vectors : 0;
    }
    if (settings->algorithm->adjust_kernels)
        settings->algorithm->adjust_kernels(settings, &kernels);
    return kernels;
}
