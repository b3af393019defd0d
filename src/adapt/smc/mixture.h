/* Which of the modes that were found before SMC began go into its second reference
 * (kernels/sampler/reference.h), and whether the particles kept them. The calls take all the chains
 * of a sync point, of which chain c < n_populations stands for its population. Local. */
#ifndef LEAP_ADAPT_SMC_MIXTURE_H
#define LEAP_ADAPT_SMC_MIXTURE_H

#include "kernels/sampler/reference.h"

/* The record of a particle, counting through all the chains. */
static inline const double *leap_mixture_particle(const leap_chain *chains, int64_t index)
{
    const int64_t n_each = chains[0].settings->n_particles;
    return leap_history_record(&chains[index / n_each], index % n_each);
}

typedef struct {
    double mean, variance; /* the latter is the mean's */
} leap_evidence_estimate;

/* Averages the populations' log evidence. A few populations may agree by luck, so the variance is
 * at least that of independent particles. */
leap_evidence_estimate leap_mixture_pool_evidence(const leap_chain *chains, int64_t n_populations);

/* The least log mass at which a mode may have any weight beside one of this log mass. Laplace's
 * approximation errs more with more parameters. */
double leap_mixture_min_log_mass(double log_mass, int64_t n_parameters);

/* Chooses the mixture at the end of the pilot pass. Returns the share that the modes leave to the
 * first normal. */
double leap_mixture_choose(const leap_chain *chains, int64_t n_chains, int64_t n_populations);

/* The mixed mode whose term is the greatest at a position; or their count, for the first normal. */
int leap_mixture_classify(const leap_chain *chain, const double *position, bool may_be_first);

/* Once the second pass has reached the posterior, sets the first chain's n_lost. */
void leap_mixture_count_lost(const leap_chain *chains, int64_t n_chains, int64_t n_populations);

#endif
