/* Statistics of a chain's recent history: whether it has reached a typical set, and where. Local.
 */
#ifndef LEAP_ADAPT_CHAIN_STATS_H
#define LEAP_ADAPT_CHAIN_STATS_H

#include "kernels/sampler/chain.h"

/* With more parameters than this, or any local ones, a chain's history is *short*: a few records,
 * which stand for many iterations. */
enum { LEAP_MANY_PARAMETERS = 1 << 16, LEAP_MIN_SHORT_HISTORY = 7 };

static inline bool leap_history_is_short(const leap_parameter_layout *layout)
{
    return leap_has_local_parameters(layout) || layout->n_all > LEAP_MANY_PARAMETERS;
}

typedef struct {
    const leap_chain *chain;
    int64_t first, count; /* the records of the history that are covered */
    /* False while the log density is still rising. Only the last few records are then covered. */
    bool is_stationary;
    double lp_mean, lp_tolerance; /* another mean within the tolerance counts as the same */
    /* Each has a value for each of this shard's parameters. They are kept in vectors of the chain
     * that have no use while it waits. */
    double *mean, *variance, *gradient_mean, *gradient_variance;
    /* cluster_stats.c's: the log density's squared deviations, and what a normal leaves of them. */
    double lp_squares, unexplained_squares;
} leap_chain_stats;

/* Both are for a chain with at least two records. The first leaves out the means and variances, and
 * the second is only for a chain that waits. */
leap_chain_stats leap_chain_stats_find(const leap_chain *chain);
leap_chain_stats leap_chain_stats_measure(const leap_chain *chain);

/* For a chain that waits, measures other records in place of its own. k counts them from 0. */
void leap_chain_stats_begin(leap_chain_stats *stats);
void leap_chain_stats_add(const leap_chain_stats *stats, int64_t k, const double *record);

/* Writes the mean position alone. */
void leap_chain_stats_average(const leap_chain_stats *stats, double *mean);

/* The parts of the k-th record that is covered. */
double leap_chain_stats_lp(const leap_chain_stats *stats, int64_t k);
const double *leap_chain_stats_position(const leap_chain_stats *stats, int64_t k);
const double *leap_chain_stats_gradient(const leap_chain_stats *stats, int64_t k);

#endif
