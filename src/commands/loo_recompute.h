/* Leave-one-out for a log likelihood that the trace does not hold, computed again from its draws.
 */
#ifndef LEAP_COMMANDS_LOO_RECOMPUTE_H
#define LEAP_COMMANDS_LOO_RECOMPUTE_H

#include "analysis/loo/loo.h"
#include "record/posterior_draws.h"

/* Collective, and agreed. Sets the fit's relative efficiency, shape and rows. The request is as
 * leap_posterior_draws_open left it, with no program name for the trace's own program. */
leap_status leap_loo_recompute(leap_comm *world, leap_posterior_draws *trace,
                               const leap_job_request *request, leap_loo_fit *fit, leap_error *err);

#endif
