#include "sample/algorithms.h"

#include <inttypes.h>

#include "adapt/metric.h"
#include "analysis/diagnostics/nested.h"
#include "kernels/sampler/chain.h"
#include "sample/settings.h"

/* Fewer starts would too easily miss a mode. */
enum { MIN_AUTO_SUPERCHAINS = 8 };
/* The most particles are a chain's, and the fewest a population's. */
enum { AUTO_POPULATIONS = 4, MAX_PARTICLES = 1000000, MIN_PARTICLES = 10 };

const char *leap_algorithm_name(const leap_sampler_options *options)
{
    static const char *const names[] = {"nuts", "hmc", "xhmc", "metropolis", "smc"};
    return names[options->algorithm];
}

/* About as many superchains as each has chains. */
static int64_t choose_superchains(int64_t n_chains)
{
    for (int64_t count = MIN_AUTO_SUPERCHAINS; count < n_chains; count++) {
        if (n_chains % count == 0 && count * count >= n_chains)
            return count;
    }
    return n_chains > 1 ? n_chains : 0;
}

static leap_status settle_smc(leap_sampler_options *options, int64_t n_chains, leap_error *err)
{
    options->thin = options->n_moves;

    if (options->n_populations == LEAP_AUTO)
        options->n_populations = n_chains < AUTO_POPULATIONS ? n_chains : AUTO_POPULATIONS;
    if (options->n_populations > n_chains)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--populations %" PRId64 " needs as many --chains",
                         options->n_populations);
    if (options->n_draws > MAX_PARTICLES ||
        n_chains / options->n_populations * options->n_draws < MIN_PARTICLES)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "with --algorithm smc, --draws counts a chain's particles: it may be at "
                         "most %d, and must give each population at least %d",
                         MAX_PARTICLES, MIN_PARTICLES);
    return LEAP_OK;
}

leap_status leap_algorithm_settle(leap_sampler_options *options, int64_t n_chains, leap_error *err)
{
    const bool is_walk = options->algorithm == LEAP_ALGORITHM_METROPOLIS;
    options->is_target_auto = options->target_accept == 0.0;
    if (options->target_accept == 0.0 && !is_walk)
        options->target_accept = 0.8;
    if (options->n_superchains == LEAP_AUTO)
        options->n_superchains =
            options->algorithm == LEAP_ALGORITHM_HMC ? choose_superchains(n_chains) : 0;
    if (options->n_superchains > 0 && n_chains % options->n_superchains != 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--superchains %" PRId64 " does not divide --chains %" PRId64,
                         options->n_superchains, n_chains);
    if (is_walk && options->metric == LEAP_METRIC_LOW_RANK)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--metric low-rank needs gradients, and --algorithm metropolis has none; "
                         "use diag or dense");
    return options->algorithm == LEAP_ALGORITHM_SMC ? settle_smc(options, n_chains, err) : LEAP_OK;
}

/* A value of 0 is written as the word. */
static void add_real(leap_identity *identity, const char *name, const char *option, double value,
                     const char *word)
{
    if (value > 0.0)
        leap_identity_add_text(identity, name, option, "%.15g", value);
    else
        leap_identity_add_text(identity, name, option, "%s", word);
}

void leap_algorithm_identify(const leap_sampler_options *options, int64_t n_chains,
                             leap_identity *identity)
{
    leap_identity_add_text(identity, "algorithm", "--algorithm", "%s",
                           leap_algorithm_name(options));
    leap_identity_add_integer(identity, "chains", "--chains", n_chains);
    if (options->n_warmup == LEAP_AUTO)
        leap_identity_add_text(identity, "warmup", "--warmup", "auto");
    else
        leap_identity_add_text(identity, "warmup", "--warmup", "%" PRId64, options->n_warmup);
    leap_identity_add_text(identity, "metric", "--metric", "%s",
                           leap_settings_name_metric(options->metric));
    if (options->algorithm == LEAP_ALGORITHM_SMC) {
        leap_identity_add_integer(identity, "particles", "--draws", options->n_draws);
        leap_identity_add_integer(identity, "populations", "--populations", options->n_populations);
        leap_identity_add_integer(identity, "moves", "--moves", options->n_moves);
        add_real(identity, "spread", "--spread", options->spread, "auto");
    }
    leap_identity_add_integer(identity, "thin", "--thin", options->thin);
    leap_identity_add_integer(identity, "max_depth", "--max-depth", options->max_depth);
    add_real(identity, "target_accept", "--target-accept",
             options->is_target_auto ? 0.0 : options->target_accept, "auto");
    leap_identity_add_integer(identity, LEAP_NESTED_ATTRIBUTE, "--superchains",
                              options->n_superchains);
    if (options->algorithm == LEAP_ALGORITHM_HMC)
        add_real(identity, "trajectory_length", "--trajectory-length", options->trajectory_length,
                 "auto");
    if (options->algorithm == LEAP_ALGORITHM_XHMC)
        add_real(identity, "exhaustion", "--exhaustion", options->exhaustion, "auto");
    add_real(identity, "step_size", "--step-size", options->step_size, "unset");
}
