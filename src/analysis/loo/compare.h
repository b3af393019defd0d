/* Compares fits to the same observations by their leave-one-out predictions, and prints them. */
#ifndef LEAP_ANALYSIS_LOO_COMPARE_H
#define LEAP_ANALYSIS_LOO_COMPARE_H

#include "analysis/diagnostics/summary.h"
#include "analysis/loo/loo.h"

enum { LEAP_LOO_MAX_FITS = 64 };

/* Collective, after leap_loo_total. Puts the best fit first, and gives each its distance behind
 * that and its stacking weight: Yao, Vehtari, Simpson and Gelman (2018), arXiv:1704.02030. */
void leap_loo_compare(leap_comm *comm, leap_loo_fit *fits, int n_fits);

/* Local. Warnings about Pareto k go to messages. Both streams remember any error. */
void leap_loo_print(const leap_loo_fit *fits, int n_fits, leap_summary_format format, FILE *results,
                    FILE *messages);

#endif
