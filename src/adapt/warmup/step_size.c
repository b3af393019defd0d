#include "adapt/warmup/step_size.h"

#include <math.h>

#include "adapt/sync_point.h"

static const double mild_abnormality = 0.1, strong_abnormality = 0.5, max_divergent = 0.005;
static const double mild_among_many = 0.75;
/* Among many parameters a raised target is costly, so it may fall again until this iteration. */
enum { LAST_FALL = 64 };
static const double careful_target = 0.9, max_careful_target = 0.95;

void leap_step_size_pool(const leap_cluster *cluster)
{
    for (LEAP_EACH_MEMBER(member, cluster)) {
        if (member->chain->state->step_size > cluster->step_floor)
            member->chain->state->step_size = cluster->step_size;
    }
}

void leap_step_size_raise_target(const leap_cluster *cluster)
{
    if (!cluster->is_stationary || leap_cluster_count_shown(cluster) < LEAP_TELLING_RECORDS)
        return;
    const leap_sync_point *sync = cluster->sync;
    double target = cluster->target_accept;
    const double abnormality = cluster->abnormality;
    const bool has_few = leap_count_all(sync->settings) <= LEAP_FEW_PARAMETERS;
    if (!has_few && sync->iteration < LAST_FALL)
        target = LEAP_USUAL_TARGET_ACCEPT;
    if (cluster->is_curved || (has_few && abnormality > strong_abnormality))
        target = max_careful_target;
    else if ((double)cluster->epoch.n_divergent >
             max_divergent * (double)cluster->epoch.n_iterations)
        target = target < careful_target ? careful_target : max_careful_target;
    else if (abnormality > (has_few ? mild_abnormality : mild_among_many))
        target = fmax(target, careful_target);
    for (LEAP_EACH_MEMBER(member, cluster))
        member->chain->state->adaptation.target_accept = target;
}
