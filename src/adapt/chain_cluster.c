#include "adapt/chain_cluster.h"

#include <math.h>

/* Two chains are apart beyond this many standard deviations, and unlike beyond this ratio of
 * scales. */
static const double farthest = 5.0, most_unlike = 4.0;
/* A chain is compared with this many parties, which keeps a meeting linear in the chains. */
enum { MAX_COMPARED = 16 };

static int64_t count_parameters(const leap_cluster *cluster)
{
    return cluster->members[0].chain->settings->n_parameters;
}

static bool belongs(const leap_chain_stats *w, const leap_cluster *cluster)
{
    const leap_chain_stats *leader = &cluster->members[0];
    if (fabs(w->lp_mean - leader->lp_mean) > w->lp_tolerance + leader->lp_tolerance)
        return false;
    bool is_apart = false, is_unlike = false;
    for (int64_t i = 0; i < count_parameters(cluster); i++) {
        const double distance = fabs(w->mean[i] - leader->mean[i]);
        is_apart |= distance > farthest * sqrt(w->variance[i] + leader->variance[i]);
    }
    for (int64_t i = 0; is_apart && i < count_parameters(cluster); i++)
        is_unlike |= fabs(leap_chain_stats_log_scale(w, i) -
                          leap_chain_stats_log_scale(leader, i)) > log(most_unlike);
    return !is_unlike;
}

leap_clusters leap_clusters_form(leap_arena *arena, const leap_chain *chains, int64_t n_chains)
{
    leap_clusters all = {LEAP_NEW(arena, leap_cluster, n_chains), 0};
    leap_cluster *arrived[MAX_COMPARED];
    int n_stationary = 0;
    for (int64_t c = 0; c < n_chains; c++) {
        const leap_chain_stats window = leap_chain_stats_measure(arena, &chains[c]);
        leap_cluster *cluster = NULL;
        for (int p = 0; window.is_stationary && !cluster && p < n_stationary; p++)
            cluster = belongs(&window, arrived[p]) ? arrived[p] : NULL;
        if (!cluster) {
            cluster = &all.clusters[all.count++];
            if (window.is_stationary && n_stationary < MAX_COMPARED)
                arrived[n_stationary++] = cluster;
        }
        LEAP_APPEND(arena, cluster->members, cluster->n_members, window);
        cluster->n_records += window.count;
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

/* Under a normal, the trapezoid rule gives the rise from the mean to a record exactly. */
static double unexplained_lp(const leap_chain_stats *w, int64_t k)
{
    const double *x = leap_chain_stats_position(w, k), *g = leap_chain_stats_gradient(w, k);
    double rise = 0.0;
    for (int64_t i = 0; i < w->chain->settings->n_parameters; i++)
        rise += 0.5 * (x[i] - w->mean[i]) * (g[i] + w->gradient_mean[i]);
    return leap_chain_stats_lp(w, k) - w->lp_mean - rise;
}

double leap_cluster_abnormality(const leap_cluster *cluster)
{
    double unexplained = 0.0, whole = 0.0;
    for (const leap_chain_stats *w = cluster->members; w < cluster->members + cluster->n_members;
         w++) {
        double sum = 0.0;
        for (int64_t k = 0; k < w->count; k++) {
            const double rest = unexplained_lp(w, k);
            sum += rest;
            unexplained += rest * rest;
            whole += pow(leap_chain_stats_lp(w, k) - w->lp_mean, 2.0);
        }
        unexplained -= sum * sum / (double)w->count;
    }
    return unexplained / whole;
}

double leap_cluster_least_ess(leap_arena *arena, const leap_cluster *cluster)
{
    const int64_t n = count_parameters(cluster);
    const double n_records = (double)cluster->n_records;
    double *mean = LEAP_NEW(arena, double, n), *variance = LEAP_NEW(arena, double, n);
    double *jumps = LEAP_NEW(arena, double, n);
    for (const leap_chain_stats *w = cluster->members; w < cluster->members + cluster->n_members;
         w++) {
        for (int64_t i = 0; i < n; i++)
            mean[i] += w->mean[i] * (double)w->count / n_records;
    }
    for (const leap_chain_stats *w = cluster->members; w < cluster->members + cluster->n_members;
         w++) {
        for (int64_t i = 0; i < n; i++)
            variance[i] += (w->variance[i] + pow(w->mean[i] - mean[i], 2.0)) * (double)w->count;
        for (int64_t k = 1; k < w->count; k++) {
            const double *x = leap_chain_stats_position(w, k),
                         *before = leap_chain_stats_position(w, k - 1);
            for (int64_t i = 0; i < n; i++)
                jumps[i] += (x[i] - before[i]) * (x[i] - before[i]);
        }
    }
    double most_correlation = 0.0;
    for (int64_t i = 0; i < n; i++)
        most_correlation =
            fmax(most_correlation, variance[i] > 0.0 ? 1.0 - 0.5 * jumps[i] / variance[i] : 1.0);
    return n_records * (1.0 - most_correlation) / (1.0 + most_correlation);
}
