#include "analysis/diagnostics/nested.h"

#include <math.h>

/* Welford's recurrence, which leaves equal values a spread of exactly 0. */
typedef struct {
    double count, mean, squares;
} moments;

static void add(moments *m, double value)
{
    const double deviation = value - m->mean;
    m->mean += deviation / ++m->count;
    m->squares += deviation * (value - m->mean);
}

static double variance(const moments *m)
{
    return m->count > 1 ? m->squares / (m->count - 1) : m->squares;
}

double leap_nested_r_hat(const double *draws, int64_t n_chains, int64_t n_draws,
                         int64_t n_superchains)
{
    const int64_t n_members = n_chains / n_superchains;
    moments between = {0};
    double within = 0;
    for (int64_t k = 0; k < n_superchains; k++) {
        moments superchain = {0};
        for (int64_t m = 0; m < n_members; m++) {
            moments chain = {0};
            for (int64_t i = 0; i < n_draws; i++)
                add(&chain, *draws++);
            add(&superchain, chain.mean);
            within += variance(&chain) / (double)n_chains;
        }
        add(&between, superchain.mean);
        within += variance(&superchain) / (double)n_superchains;
    }
    return n_members * n_draws > 1 ? sqrt(1 + variance(&between) / within) : NAN;
}
