#include "adapt/chain_cluster.h"

#include <math.h>

/* Two chains are apart beyond this many standard deviations, and unlike beyond this ratio of
 * scales. */
static const double max_distance = 5.0, max_scale_ratio = 4.0;
static const double curved_abnormality = 1.0;
/* A chain is compared with at most this many clusters, so the time is linear in the chains. */
enum { MAX_COMPARED = 16 };

static int64_t count_parameters(const leap_cluster *cluster)
{
    return cluster->members[0].chain->settings->n_parameters;
}

static bool belongs(const leap_chain_stats *stats, const leap_cluster *cluster)
{
    const leap_chain_stats *first = &cluster->members[0];
    if (fabs(stats->lp_mean - first->lp_mean) > stats->lp_tolerance + first->lp_tolerance)
        return false;
    bool is_apart = false, is_unlike = false;
    for (int64_t i = 0; i < count_parameters(cluster); i++) {
        const double distance = fabs(stats->mean[i] - first->mean[i]);
        is_apart |= distance > max_distance * sqrt(stats->variance[i] + first->variance[i]);
    }
    for (int64_t i = 0; is_apart && i < count_parameters(cluster); i++)
        is_unlike |= fabs(leap_chain_stats_log_scale(stats, i) -
                          leap_chain_stats_log_scale(first, i)) > log(max_scale_ratio);
    return !is_unlike;
}

/* Under a normal, the trapezoid rule gives the rise from the mean to a record exactly. */
static double unexplained_lp(const leap_chain_stats *stats, int64_t k)
{
    const double *x = leap_chain_stats_position(stats, k), *g = leap_chain_stats_gradient(stats, k);
    double rise = 0.0;
    for (int64_t i = 0; i < stats->chain->settings->n_parameters; i++)
        rise += 0.5 * (x[i] - stats->mean[i]) * (g[i] + stats->gradient_mean[i]);
    return leap_chain_stats_lp(stats, k) - stats->lp_mean - rise;
}

static double find_abnormality(const leap_cluster *cluster)
{
    double unexplained = 0.0, whole = 0.0;
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        double sum = 0.0;
        for (int64_t k = 0; k < stats->count; k++) {
            const double rest = unexplained_lp(stats, k);
            sum += rest;
            unexplained += rest * rest;
            whole += pow(leap_chain_stats_lp(stats, k) - stats->lp_mean, 2.0);
        }
        unexplained -= sum * sum / (double)stats->count;
    }
    return unexplained / whole;
}

leap_clusters leap_clusters_form(leap_arena *arena, const leap_chain *chains, int64_t n_chains)
{
    leap_clusters all = {LEAP_NEW(arena, leap_cluster, n_chains), 0};
    leap_cluster *stationary[MAX_COMPARED];
    int n_stationary = 0;
    for (int64_t c = 0; c < n_chains; c++) {
        const leap_chain_stats stats = leap_chain_stats_measure(arena, &chains[c]);
        leap_cluster *cluster = NULL;
        for (int p = 0; stats.is_stationary && !cluster && p < n_stationary; p++)
            cluster = belongs(&stats, stationary[p]) ? stationary[p] : NULL;
        if (!cluster) {
            cluster = &all.clusters[all.count++];
            if (stats.is_stationary && n_stationary < MAX_COMPARED)
                stationary[n_stationary++] = cluster;
        }
        LEAP_APPEND(arena, cluster->members, cluster->n_members, stats);
        cluster->n_records += stats.count;
    }
    for (leap_cluster *cluster = all.clusters; cluster < all.clusters + all.count; cluster++) {
        cluster->abnormality = find_abnormality(cluster);
        cluster->is_curved = leap_cluster_is_stationary(cluster) &&
                             cluster->n_records >= LEAP_TELLING_RECORDS &&
                             cluster->abnormality > curved_abnormality;
    }
    return all;
}

bool leap_cluster_is_stationary(const leap_cluster *cluster)
{
    return cluster->members[0].is_stationary;
}

double leap_cluster_mean_lp(const leap_cluster *cluster)
{
    double mean = 0.0;
    for (int64_t m = 0; m < cluster->n_members; m++)
        mean += cluster->members[m].lp_mean / (double)cluster->n_members;
    return mean;
}

leap_variances leap_cluster_variances(const leap_cluster *cluster, int64_t i)
{
    leap_variances v = {0};
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        const double share = (double)stats->count / (double)cluster->n_records;
        v.of_draws += share * stats->variance[i];
        v.of_gradients += share * stats->gradient_variance[i];
        v.squared_slope += share * stats->gradient_mean[i] * stats->gradient_mean[i];
    }
    return v;
}

double leap_cluster_min_ess(leap_arena *arena, const leap_cluster *cluster)
{
    const int64_t n = count_parameters(cluster);
    const double n_records = (double)cluster->n_records;
    double *mean = LEAP_NEW(arena, double, n), *variance = LEAP_NEW(arena, double, n);
    double *jumps = LEAP_NEW(arena, double, n);
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        for (int64_t i = 0; i < n; i++)
            mean[i] += stats->mean[i] * (double)stats->count / n_records;
    }
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        for (int64_t i = 0; i < n; i++)
            variance[i] +=
                (stats->variance[i] + pow(stats->mean[i] - mean[i], 2.0)) * (double)stats->count;
        for (int64_t k = 1; k < stats->count; k++) {
            const double *x = leap_chain_stats_position(stats, k),
                         *before = leap_chain_stats_position(stats, k - 1);
            for (int64_t i = 0; i < n; i++)
                jumps[i] += (x[i] - before[i]) * (x[i] - before[i]);
        }
    }
    double max_correlation = 0.0;
    for (int64_t i = 0; i < n; i++)
        max_correlation =
            fmax(max_correlation, variance[i] > 0.0 ? 1.0 - 0.5 * jumps[i] / variance[i] : 1.0);
    return n_records * (1.0 - max_correlation) / (1.0 + max_correlation);
}
