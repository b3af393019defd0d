#include "analysis/diagnostics/nested.h"

#include <math.h>

leap_nesting leap_nesting_begin(const leap_division *division, int64_t n_superchains)
{
    const int64_t n_members = division->n_chains / n_superchains;
    return (leap_nesting){division->n_chains, n_superchains,
                          .n_leading = (n_members - division->own.first % n_members) % n_members};
}

/* Of the next chains' means, which are all in one superchain. */
static void add_means(leap_nesting *nesting, const leap_moments *means)
{
    const int64_t n_members = nesting->n_chains / nesting->n_superchains;
    leap_moments_merge(nesting->leading.count < (double)nesting->n_leading ? &nesting->leading
                                                                           : &nesting->superchain,
                       means);
    if (nesting->superchain.count < (double)n_members)
        return;
    leap_moments_add(&nesting->between, nesting->superchain.mean, 1);
    nesting->within += leap_moments_variance(&nesting->superchain) / (double)nesting->n_superchains;
    nesting->superchain = (leap_moments){0};
}

void leap_nesting_add(leap_nesting *nesting, double mean, double variance)
{
    nesting->within += variance / (double)nesting->n_chains;
    add_means(nesting, &(leap_moments){1, mean, 0});
}

void leap_nesting_add_draws(leap_nesting *nesting, const double *draws, int64_t n_draws)
{
    leap_moments chain = {0};
    for (int64_t i = 0; i < n_draws; i++)
        leap_moments_add(&chain, draws[i], 1);
    leap_nesting_add(nesting, chain.mean, leap_moments_variance(&chain));
}

void leap_nesting_merge(leap_nesting *nesting, const leap_nesting *next)
{
    add_means(nesting, &next->leading);
    leap_moments_merge(&nesting->between, &next->between);
    nesting->within += next->within;
    add_means(nesting, &next->superchain);
}

double leap_nesting_r_hat(const leap_nesting *nesting, int64_t n_draws)
{
    return nesting->n_chains * n_draws > nesting->n_superchains
               ? sqrt(1 + leap_moments_variance(&nesting->between) / nesting->within)
               : NAN;
}
