#include "sample/algorithms.h"

#include <inttypes.h>

#include "adapt/metric.h"
#include "kernels/sampler/chain.h"

/* Fewer starts would too easily miss a mode. */
enum { MIN_AUTO_SUPERCHAINS = 8 };
/* The most particles are a chain's, and the fewest a population's. */
enum { AUTO_POPULATIONS = 4, MAX_PARTICLES = 1000000, MIN_PARTICLES = 10 };

const char *leap_algorithm_name(const leap_run_options *options)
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

static leap_status settle_smc(leap_run_options *options, leap_error *err)
{
    options->thin = options->n_moves;
    /* The search for a start only shows early that some point is finite, or why none is. */
    options->initial.radius = options->spread;
    if (options->n_populations == LEAP_AUTO)
        options->n_populations =
            options->n_chains < AUTO_POPULATIONS ? options->n_chains : AUTO_POPULATIONS;
    if (options->n_populations > options->n_chains)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--populations %" PRId64 " needs as many --chains",
                         options->n_populations);
    if (options->n_draws > MAX_PARTICLES ||
        options->n_chains / options->n_populations * options->n_draws < MIN_PARTICLES)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "with --algorithm smc, --draws counts a chain's particles: it may be at "
                         "most %d, and must give each population at least %d",
                         MAX_PARTICLES, MIN_PARTICLES);
    return LEAP_OK;
}

leap_status leap_algorithm_settle(leap_run_options *options, leap_error *err)
{
    const bool is_walk = options->algorithm == LEAP_ALGORITHM_METROPOLIS;
    options->is_target_auto = options->target_accept == 0.0;
    if (options->target_accept == 0.0 && !is_walk)
        options->target_accept = 0.8;
    if (options->n_superchains == LEAP_AUTO)
        options->n_superchains =
            options->algorithm == LEAP_ALGORITHM_HMC ? choose_superchains(options->n_chains) : 0;
    if (options->n_superchains > 0 && options->n_chains % options->n_superchains != 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--superchains %" PRId64 " does not divide --chains %" PRId64,
                         options->n_superchains, options->n_chains);
    if (is_walk && options->metric == LEAP_METRIC_LOW_RANK)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--metric low-rank needs gradients, and --algorithm metropolis has none; "
                         "use diag or dense");
    return options->algorithm == LEAP_ALGORITHM_SMC ? settle_smc(options, err) : LEAP_OK;
}
