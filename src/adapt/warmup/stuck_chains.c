/* The logarithm of a region's probability is the mean log density there plus the entropy of its
 * draws. An estimate of the entropy errs in proportion to the number of parameters, but it has
 * bounds that hold for every shape and correlation. It is at most that of independent normals with
 * the draws' variances, and, by the logarithmic Sobolev inequality, at least that of independent
 * normals with the gradients' mean squares. A cluster is stuck if even its upper bound is
 * negligible beside another's lower one. */
#include "adapt/warmup/stuck_chains.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/console.h"

/* The gap in log probability between two clusters' bounds that counts as negligible. */
static const double min_gap = 10.0;
/* With a lower ESS, a cluster may only be on its way, and its variances bound nothing. */
static const double min_ess = 10.0;
/* The standard errors within which a mean counts as 0. */
static const double max_z = 3.0;
/* Gradients do not show an edge of the support, but trajectories diverge at it. */
static const double max_divergent = 0.1;
/* A cluster that does not mix is waited for until it has taken this many times the work of one
 * that does. It is then allowed this many times the room that it has shown. */
static const double max_cost = 16.0, room_factor = 10.0;

typedef struct {
    double low, high; /* infinite where nothing is known */
} bounds;

static bool has_edges(const leap_cluster *cluster)
{
    double excess = 0.0;
    for (LEAP_EACH_MEMBER(stats, cluster)) {
        const leap_adaptation *a = &stats->chain->state->adaptation;
        excess += (double)a->n_divergent - max_divergent * (double)a->n_iterations;
    }
    return excess > 0.0;
}

/* Both lack one constant, which is the same for every cluster. */
static bounds bound_entropy(const leap_cluster *cluster)
{
    bounds entropy = {0.0, 0.0};
    const leap_chain_stats *first = cluster->members;
    for (int64_t i = 0; i < first->chain->settings->n_parameters; i++) {
        double within = 0.0, offset = 0.0, squared_offset = 0.0, information = 0.0;
        for (LEAP_EACH_MEMBER(stats, cluster)) {
            const double share = (double)stats->count / (double)cluster->n_records;
            within += share * stats->variance[i];
            offset += share * (stats->mean[i] - first->mean[i]);
            squared_offset += share * pow(stats->mean[i] - first->mean[i], 2.0);
            information +=
                share * (stats->gradient_variance[i] + pow(stats->gradient_mean[i], 2.0));
        }
        entropy.low += 0.5 * log(fmin(within, 1.0 / information));
        entropy.high += 0.5 * log(within + squared_offset - offset * offset);
    }
    return entropy;
}

static bounds bound_log_mass(leap_arena *arena, const leap_cluster *cluster)
{
    if (!leap_cluster_is_stationary(cluster))
        return (bounds){-INFINITY, INFINITY};
    const bounds entropy = bound_entropy(cluster);
    const double lp = leap_cluster_mean_lp(cluster), ess = leap_cluster_min_ess(arena, cluster);
    /* The logarithm of a sample's standard deviation is too low by about 1 / ESS, which adds up
     * over the parameters. This allows for twice that, and for the random errors. */
    const double ratio =
        (double)cluster->members[0].chain->settings->n_parameters / fmax(ess, min_ess);
    const double error = 2.0 * ratio + 3.0 * sqrt(ratio);
    return (bounds){has_edges(cluster) ? -INFINITY : lp + entropy.low - error,
                    ess < min_ess ? INFINITY : lp + entropy.high + error};
}

/* In a mode of its own, a chain's mean gradient is 0. On a narrow ridge that leads to the best
 * cluster it can seem to have mixed, since each parameter then varies mostly across the ridge. */
static bool is_on_slope(const leap_chain_stats *own, const leap_chain_stats *best)
{
    double mean = 0.0, squares = 0.0;
    for (int64_t k = 0; k < own->count; k++) {
        double slope = 0.0;
        for (int64_t i = 0; i < own->chain->settings->n_parameters; i++)
            slope += leap_chain_stats_gradient(own, k)[i] * (best->mean[i] - own->mean[i]);
        mean += slope / (double)own->count;
        squares += slope * slope / (double)own->count;
    }
    return mean * mean * (double)own->count > max_z * max_z * (squares - mean * mean);
}

/* A gradient takes as long as its solvers, if it has any. */
static double measure_cost(const leap_chain_stats *stats)
{
    const leap_chain_state *state = stats->chain->state;
    return (double)state->n_gradients * fmax(state->solver_work, 1.0);
}

/* The upper bound for a chain that does not mix: its greatest density, all over a region that in
 * every parameter reaches far beyond both its own draws and the best cluster's. */
static double bound_unmixed(const leap_chain_stats *own, const leap_chain_stats *best)
{
    if (measure_cost(own) < max_cost * measure_cost(best))
        return INFINITY;
    double log_mass = -INFINITY;
    for (int64_t k = 0; k < own->count; k++)
        log_mass = fmax(log_mass, leap_chain_stats_lp(own, k));
    for (int64_t i = 0; i < own->chain->settings->n_parameters; i++)
        log_mass += log(room_factor * (fabs(own->mean[i] - best->mean[i]) +
                                       sqrt(own->variance[i] + best->variance[i])));
    return log_mass;
}

static double bound_unmixed_cluster(const leap_cluster *cluster, const leap_cluster *best)
{
    double log_mass = -INFINITY;
    for (int64_t k = 0; k < cluster->n_members; k++)
        log_mass = fmax(log_mass, bound_unmixed(&cluster->members[k], &best->members[0]));
    return log_mass;
}

static void restart(const leap_chain *chain, const leap_cluster *best, double gap)
{
    const leap_chain_state own = *chain->state;
    const leap_chain *donor = best->members[own.id % (uint64_t)best->n_members].chain;
    fprintf(leap_messages(),
            "chain %" PRIu64 " was stuck where the log probability is at least "
            "%.3g lower, so it goes on warming up from where chain %" PRIu64 " is\n",
            own.id + 1, gap, donor->state->id + 1);
    memcpy(chain->vectors, donor->vectors,
           (size_t)leap_chain_resting_length(chain->settings) * sizeof(double));
    *chain->state = *donor->state;
    chain->state->id = own.id;
    chain->state->n_gradients = own.n_gradients;
    chain->state->adaptation.n_restarts = own.adaptation.n_restarts + 1;
}

bool leap_stuck_chains_restart(leap_arena *arena, const leap_clusters *all)
{
    if (all->count < 2)
        return false;
    bounds *log_masses = LEAP_NEW(arena, bounds, all->count);
    int64_t best = 0;
    for (int64_t i = 0; i < all->count; i++) {
        log_masses[i] = bound_log_mass(arena, &all->clusters[i]);
        best = log_masses[i].low > log_masses[best].low ? i : best;
    }
    bool has_restarted = false;
    for (int64_t i = 0; i < all->count; i++) {
        const leap_cluster *cluster = &all->clusters[i];
        if (isinf(log_masses[i].high) || is_on_slope(cluster->members, all->clusters[best].members))
            log_masses[i].high = bound_unmixed_cluster(cluster, &all->clusters[best]);
        const double gap = log_masses[best].low - log_masses[i].high;
        for (int64_t k = 0; gap > min_gap && k < cluster->n_members; k++) {
            restart(cluster->members[k].chain, &all->clusters[best], gap);
            has_restarted = true;
        }
    }
    return has_restarted;
}
