/* Pareto-smoothed importance sampling for leaving one observation out, as arviz.loo defines it
 * after Vehtari, Simpson, Gelman, Yao and Gabry (2024), arXiv:1507.02646. The draws pass by once:
 * of its S log likelihoods, an observation keeps only the tail, about 3 sqrt(S), and two sums.
 * Local. */
#ifndef LEAP_ANALYSIS_LOO_PSIS_H
#define LEAP_ANALYSIS_LOO_PSIS_H

#include <stdint.h>

/* All are NaN if a log likelihood was not finite. k is infinite if the tail is too short to fit. */
typedef struct {
    double elpd, p_loo, k;
} leap_psis_point;

typedef struct {
    int64_t n_draws; /* of all chains */
    double r_eff;    /* their relative efficiency, which sets the tail's length */
    int n_threads;
} leap_psis_options;

/* Working memory for a block of observations. */
typedef struct leap_psis leap_psis;

/* What each observation of a block takes. */
int64_t leap_psis_point_bytes(const leap_psis_options *options);

/* Returns NULL when memory is exhausted. */
leap_psis *leap_psis_create(const leap_psis_options *options, int64_t capacity);
void leap_psis_destroy(leap_psis *psis);

/* For each block: begin, add every draw once, and finish. */
void leap_psis_begin(leap_psis *psis, int64_t n_points);
/* log_liks is [n_draws][n_points]. */
void leap_psis_add(leap_psis *psis, const double *log_liks, int64_t n_draws);
/* Returns [n_points], valid until the next block ends. */
const leap_psis_point *leap_psis_finish(leap_psis *psis);

#endif
