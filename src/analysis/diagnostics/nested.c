#include "analysis/diagnostics/nested.h"

#include <math.h>

void leap_nesting_add(leap_nesting *nesting, double mean, double variance)
{
    const int64_t n_members = nesting->n_chains / nesting->n_superchains;
    leap_moments_add(&nesting->superchain, mean, 1);
    nesting->within += variance / (double)nesting->n_chains;
    if (nesting->superchain.count < (double)n_members)
        return;
    leap_moments_add(&nesting->between, nesting->superchain.mean, 1);
    nesting->within += leap_moments_variance(&nesting->superchain) / (double)nesting->n_superchains;
    nesting->superchain = (leap_moments){0};
}

double leap_nesting_r_hat(const leap_nesting *nesting, int64_t n_draws)
{
    return nesting->n_chains * n_draws > nesting->n_superchains
               ? sqrt(1 + leap_moments_variance(&nesting->between) / nesting->within)
               : NAN;
}

double leap_nested_r_hat(const double *draws, int64_t n_chains, int64_t n_draws,
                         int64_t n_superchains)
{
    leap_nesting nesting = {.n_chains = n_chains, .n_superchains = n_superchains};
    for (int64_t c = 0; c < n_chains; c++) {
        leap_moments chain = {0};
        for (int64_t i = 0; i < n_draws; i++)
            leap_moments_add(&chain, *draws++, 1);
        leap_nesting_add(&nesting, chain.mean, leap_moments_variance(&chain));
    }
    return leap_nesting_r_hat(&nesting, n_draws);
}
