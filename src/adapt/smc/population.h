/* One of SMC's populations at a sync point. Its particles are in the order of its chains, so each
 * group has a range of them, which may be empty. Collective. */
#ifndef LEAP_ADAPT_SMC_POPULATION_H
#define LEAP_ADAPT_SMC_POPULATION_H

#include "adapt/sync_point.h"

typedef struct {
    const leap_sync_point *sync;
    int64_t index;
    int64_t count, n_alive; /* of all its particles, and those with a finite density and gradient */
    int64_t n_earlier, n_chains; /* its chains in the earlier groups, and in this one */
    /* The log of posterior / reference at this group's particles, less the greatest of any group,
     * which is `peak`. */
    double *log_ratios, peak;
} leap_population;

/* Fails the sync point if none is alive. */
leap_population leap_population_find(const leap_sync_point *sync, int64_t index);

/* Local. One of its n_chains in this group. */
const leap_chain *leap_population_chain(const leap_population *population, int64_t c);

/* The sum of the weights that a rise of the temperature gives, and their effective number. */
typedef struct {
    double total, n_effective;
} leap_weights;

leap_weights leap_population_weigh(const leap_population *population, double rise);

/* Systematic resampling, which keeps the order. Relatives therefore stay neighbours, so that the
 * autocorrelation of the draws shows what they have in common, and few go to another group. */
void leap_population_resample(const leap_population *population, double rise);

/* The squared deviations of the log ratios, within each part of the reference. */
double leap_population_measure_spread(const leap_population *population);

#endif
