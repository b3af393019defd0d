/* Which of the modes that were found before SMC began go into its second reference
 * (kernels/sampler/reference.h), and whether the particles kept them. The calls are local unless
 * they take a sync point. */
#ifndef LEAP_ADAPT_SMC_MIXTURE_H
#define LEAP_ADAPT_SMC_MIXTURE_H

#include "adapt/sync_point.h"
#include "kernels/sampler/reference.h"

/* The record of a particle, counting through all the chains of the run. NULL if it is not in one of
 * this group's. */
static inline const double *leap_mixture_particle(const leap_sync_point *sync, int64_t index)
{
    const int64_t n_each = sync->chains[0].settings->n_particles;
    const int64_t c = index / n_each - (int64_t)sync->chains[0].state->id;
    return c >= 0 && c < sync->n_chains ? leap_history_record(&sync->chains[c], index % n_each)
                                        : NULL;
}

typedef struct {
    double mean, variance; /* the latter is the mean's */
} leap_evidence_estimate;

/* Collective over the groups, without a check. Gathers the populations' log evidence, and then its
 * variances, in 2 n_populations values that begin as zeros. Returns their average. A few
 * populations may agree by luck, so the variance is at least that of independent particles. */
leap_evidence_estimate leap_mixture_pool_evidence(const leap_sync_point *sync,
                                                  int64_t n_populations, double *values);

/* The least log mass at which a mode may have any weight beside one of this log mass. Laplace's
 * approximation errs more with more parameters. */
double leap_mixture_min_log_mass(double log_mass, int64_t n_parameters);

/* Chooses the mixture at the end of the pilot pass. Returns the share that the modes leave to the
 * first normal. */
double leap_mixture_choose(const leap_sync_point *sync);

/* The mixed mode whose term is the greatest at a position; or their count, for the first normal. */
int leap_mixture_classify(const leap_chain *chain, const double *position, bool may_be_first);

/* Once the second pass has reached the posterior, sets the run's first chain's n_lost. */
void leap_mixture_count_lost(const leap_sync_point *sync);

#endif
