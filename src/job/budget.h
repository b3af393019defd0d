/* What a job will need of each rank's memory, and what the ranks have. */
#ifndef LEAP_JOB_BUDGET_H
#define LEAP_JOB_BUDGET_H

#include "base/status.h"
#include "job/layout.h"
#include "mpi/comm.h"

/* Collective. The least that any rank has of its node's memory, or of its control group's, when
 * the ranks of a node share that equally. *source receives which of the two it is. */
double leap_budget_find(leap_comm *world, const char **source);

/* Local. Refuses shards that would not fit, and says how many would. */
leap_status leap_budget_check(const leap_layout_request *request, int n_shards, const char *source,
                              leap_error *err);

#endif
