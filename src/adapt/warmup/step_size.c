#include "adapt/warmup/step_size.h"

#include <math.h>

#include "adapt/sync_point.h"

static const double max_ratio = 3.0;
static const double mild_abnormality = 0.1, strong_abnormality = 0.5, max_divergent = 0.005;
static const double mild_among_many = 0.75;
/* Among many parameters a raised target is costly, so it may fall again until this iteration. */
enum { LAST_FALL = 64 };
static const double careful_target = 0.9, max_careful_target = 0.95;

/* The geometric mean of the steps above the floor. */
static double average(const leap_cluster *cluster, double floor)
{
    leap_tally tally = leap_tally_begin(cluster->sync, 2);
    for (LEAP_EACH_MEMBER(member, cluster)) {
        if (member->chain->state->step_size > floor)
            leap_tally_add(&tally, (double[]){leap_same_log(member->chain->state->step_size), 1.0});
    }
    const double *sums = leap_tally_finish(&tally);
    return leap_same_exp(sums[0] / sums[1]);
}

void leap_step_size_pool(const leap_cluster *cluster)
{
    const double floor = average(cluster, 0.0) / max_ratio, mean = average(cluster, floor);
    for (LEAP_EACH_MEMBER(member, cluster)) {
        if (member->chain->state->step_size > floor)
            member->chain->state->step_size = mean;
    }
}

void leap_step_size_raise_target(const leap_cluster *cluster)
{
    if (!cluster->is_stationary || leap_cluster_count_shown(cluster) < LEAP_TELLING_RECORDS)
        return;
    const leap_sync_point *sync = cluster->sync;
    int64_t n_divergent = 0, n_iterations = 0;
    double target = 0.0;
    for (LEAP_EACH_MEMBER(member, cluster)) {
        const leap_adaptation *adaptation = &member->chain->state->adaptation;
        n_divergent += adaptation->n_divergent;
        n_iterations += adaptation->n_iterations;
        target = fmax(target, adaptation->target_accept);
    }
    leap_groups_count(sync, &n_divergent, 1);
    leap_groups_count(sync, &n_iterations, 1);
    leap_groups_max(sync, &target, 1);
    const double abnormality = cluster->abnormality;
    const bool has_few = leap_count_all(sync->settings) <= LEAP_FEW_PARAMETERS;
    if (!has_few && sync->iteration < LAST_FALL)
        target = LEAP_USUAL_TARGET_ACCEPT;
    if (cluster->is_curved || (has_few && abnormality > strong_abnormality))
        target = max_careful_target;
    else if ((double)n_divergent > max_divergent * (double)n_iterations)
        target = target < careful_target ? careful_target : max_careful_target;
    else if (abnormality > (has_few ? mild_abnormality : mild_among_many))
        target = fmax(target, careful_target);
    for (LEAP_EACH_MEMBER(member, cluster))
        member->chain->state->adaptation.target_accept = target;
}
