/* The logarithm of a region's probability is the mean log density there plus the entropy of its
 * draws. An estimate of the entropy errs in proportion to the number of parameters, but it has
 * bounds that hold for every shape and correlation (adapt/cluster_stats.c). A cluster is stuck if
 * even its upper bound is negligible beside another's lower one. */
#include "adapt/warmup/stuck_chains.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "adapt/cluster_stats.h"
#include "base/console.h"
#include "base/minmax.h"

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
/* Each donor is broadcast, and each warning is a reduction. */
enum { MAX_DONORS = 8, MAX_WARNINGS = 8 };

/* They are infinite where nothing is known. */
static leap_bounds bound_log_mass(const leap_cluster *cluster)
{
    if (!cluster->is_stationary)
        return (leap_bounds){-INFINITY, INFINITY};
    const leap_bounds entropy = cluster->entropy;
    const double lp = cluster->mean_lp, ess = leap_cluster_min_ess(cluster);
    const bool has_edges =
        (double)cluster->epoch.n_divergent > max_divergent * (double)cluster->epoch.n_iterations;
    /* The logarithm of a sample's standard deviation is too low by about 1 / ESS, which adds up
     * over the parameters. This allows for twice that, and for the random errors. */
    const double ratio = (double)leap_count_all(cluster->sync->settings) / fmax(ess, min_ess);
    const double error = 2.0 * ratio + 3.0 * sqrt(ratio);
    return (leap_bounds){has_edges ? -INFINITY : lp + entropy.low - error,
                         ess < min_ess ? INFINITY : lp + entropy.high + error};
}

/* In a mode of its own, a chain's mean gradient is 0. On a narrow ridge that leads to the best
 * cluster it can seem to have mixed, since each parameter then varies mostly across the ridge.
 * Only its root can tell. */
static bool is_on_slope(const leap_cluster *cluster, const leap_chain_stats *best)
{
    const leap_sync_point *sync = cluster->sync;
    const leap_chain_stats *own = leap_cluster_first(cluster);
    if (!own)
        return false;
    double *slopes = LEAP_NEW(sync->arena, double, (size_t)own->count);
    for (int64_t k = 0; k < own->count; k++) {
        const double *gradient = leap_chain_stats_gradient(own, k);
        for (int64_t i = leap_shards_first_counted(sync); i < sync->settings->n_parameters; i++)
            slopes[k] += gradient[i] * (best->mean[i] - own->mean[i]);
    }
    leap_shards_sum(sync, slopes, own->count);
    double mean = 0.0, squares = 0.0;
    for (int64_t k = 0; k < own->count; k++) {
        mean += slopes[k] / (double)own->count;
        squares += slopes[k] * slopes[k] / (double)own->count;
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
static double bound_unmixed(const leap_sync_point *sync, const leap_chain_stats *own,
                            const leap_chain_stats *best)
{
    double peak = -INFINITY, log_room = 0.0;
    for (int64_t k = 0; k < own->count; k++)
        peak = fmax(peak, leap_chain_stats_lp(own, k));
    for (int64_t i = leap_shards_first_counted(sync); i < sync->settings->n_parameters; i++)
        log_room += leap_same_log(room_factor * (fabs(own->mean[i] - best->mean[i]) +
                                                 sqrt(own->variance[i] + best->variance[i])));
    leap_shards_sum(sync, &log_room, 1);
    return peak + log_room;
}

/* Over this group's members. */
static double bound_unmixed_cluster(const leap_cluster *cluster, const leap_chain_stats *best,
                                    double best_cost)
{
    double log_mass = -INFINITY;
    for (LEAP_EACH_MEMBER(own, cluster))
        log_mass = fmax(log_mass, measure_cost(own) < max_cost * best_cost
                                      ? INFINITY
                                      : bound_unmixed(cluster->sync, own, best));
    return log_mass;
}

/* Which chains are stuck, and which give them their places. */
typedef struct {
    const leap_sync_point *sync;
    double *gaps; /* for each of this group's chains, or 0 if it is not stuck */
    int64_t donors[MAX_DONORS];
    int64_t n_donors;
} rescue;

static int64_t id_of(const leap_chain *chain)
{
    return (int64_t)chain->state->id;
}

/* The first members of the best cluster. */
static void choose_donors(rescue *r, const leap_cluster *best)
{
    for (int64_t m = 0; r->n_donors < MAX_DONORS; r->n_donors++) {
        const int64_t own = best && m < best->n_members ? id_of(best->members[m].chain) : INT64_MAX;
        r->donors[r->n_donors] = leap_groups_least(r->sync, own);
        if (r->donors[r->n_donors] == INT64_MAX)
            return;
        m += r->donors[r->n_donors] == own;
    }
}

static void warn(const rescue *r, int64_t n_stuck)
{
    const leap_sync_point *sync = r->sync;
    for (int64_t k = 0, c = 0; k < leap_min(n_stuck, MAX_WARNINGS); k++) {
        while (c < sync->n_chains && r->gaps[c] == 0.0)
            c++;
        const int64_t own = c < sync->n_chains ? id_of(&sync->chains[c]) : INT64_MAX;
        const int64_t id = leap_groups_least(sync, own);
        double gap = id == own ? r->gaps[c++] : 0.0;
        leap_groups_max(sync, &gap, 1);
        if (leap_console_is_first())
            fprintf(leap_messages(),
                    "chain %" PRId64 " was stuck where the log probability is at least "
                    "%.3g lower, so it goes on warming up from where chain %" PRId64 " is\n",
                    id + 1, gap, r->donors[id % r->n_donors] + 1);
    }
    if (n_stuck > MAX_WARNINGS && leap_console_is_first())
        fprintf(leap_messages(), "the same goes for %" PRId64 " more chain%s\n",
                n_stuck - MAX_WARNINGS, leap_plural(n_stuck - MAX_WARNINGS));
}

static bool takes_donor(const rescue *r, int64_t c, int64_t k)
{
    return r->gaps[c] > 0.0 && id_of(&r->sync->chains[c]) % r->n_donors == k;
}

/* In another group than the donor's, its vectors arrive in the first chain that takes them. */
static void give_place(const rescue *r, int64_t k)
{
    const leap_sync_point *sync = r->sync;
    const leap_chain *source = NULL;
    for (int64_t c = 0; !source && c < sync->n_chains; c++)
        source = takes_donor(r, c, k) ? &sync->chains[c] : NULL;
    if (!leap_groups_any(sync, source != NULL))
        return;
    const int root = leap_sync_point_find_group(sync, r->donors[k]);
    if (leap_comm_rank(sync->groups) == root)
        source = &sync->chains[r->donors[k] - id_of(sync->chains)];
    const size_t n_bytes = (size_t)leap_chain_resting_length(sync->settings) * sizeof(double);
    leap_chain_state given = *(source ? source : sync->chains)->state;
    leap_groups_broadcast(sync, &given, sizeof given, root);
    leap_groups_broadcast(sync, source ? source->vectors : NULL, n_bytes, root);
    for (int64_t c = 0; source && c < sync->n_chains; c++) {
        const leap_chain *chain = &sync->chains[c];
        if (!takes_donor(r, c, k))
            continue;
        if (chain != source)
            memcpy(chain->vectors, source->vectors, n_bytes);
        given.id = chain->state->id;
        given.n_gradients = chain->state->n_gradients;
        given.adaptation.n_restarts = chain->state->adaptation.n_restarts + 1;
        *chain->state = given;
    }
}

/* One reduction, which in most runs spares all the others. */
static bool may_any_be_stuck(const leap_clusters *all)
{
    enum { LOW, MINUS_HIGH, COST, MINUS_COST, N_VALUES };
    double most[N_VALUES] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    for (int64_t i = 0; all->n_all > 1 && i < all->count; i++) {
        const leap_bounds log_mass = bound_log_mass(&all->clusters[i]);
        most[LOW] = fmax(most[LOW], log_mass.low);
        most[MINUS_HIGH] = fmax(most[MINUS_HIGH], -log_mass.high);
        for (LEAP_EACH_MEMBER(member, &all->clusters[i])) {
            most[COST] = fmax(most[COST], measure_cost(member));
            most[MINUS_COST] = fmax(most[MINUS_COST], -measure_cost(member));
        }
    }
    leap_groups_max(all->sync, most, N_VALUES);
    return most[LOW] > -INFINITY &&
           (most[LOW] + most[MINUS_HIGH] > min_gap || most[COST] >= max_cost * -most[MINUS_COST]);
}

/* Fills the rescue's gaps, and counts this group's stuck chains. */
static int64_t find_gaps(const rescue *r, const leap_clusters *all, const leap_winner *best)
{
    double best_cost = best->first.chain ? measure_cost(&best->first) : 0.0;
    leap_groups_max(r->sync, &best_cost, 1);
    struct mixing {
        double is_unmixed, high;
    } *found = LEAP_NEW(r->sync->arena, struct mixing, (size_t)all->count);
    for (int64_t i = 0; i < all->count; i++) {
        const leap_cluster *cluster = &all->clusters[i];
        if (cluster != best->cluster)
            found[i] = (struct mixing){isinf(bound_log_mass(cluster).high) ||
                                           is_on_slope(cluster, &best->first),
                                       bound_unmixed_cluster(cluster, &best->first, best_cost)};
    }
    leap_groups_max(r->sync, (double *)found, 2 * all->n_pooled);
    int64_t n_stuck = 0;
    for (int64_t i = 0; i < all->count; i++) {
        const leap_cluster *cluster = &all->clusters[i];
        const double gap = best->score - (found[i].is_unmixed > 0.0 ? found[i].high
                                                                    : bound_log_mass(cluster).high);
        for (int64_t k = 0; cluster != best->cluster && gap > min_gap && k < cluster->n_members;
             k++, n_stuck++)
            r->gaps[cluster->members[k].chain - r->sync->chains] = gap;
    }
    return n_stuck;
}

bool leap_stuck_chains_restart(const leap_clusters *all)
{
    const leap_sync_point *sync = all->sync;
    if (!may_any_be_stuck(all))
        return false;
    double *lows = LEAP_NEW(sync->arena, double, (size_t)all->count);
    for (int64_t i = 0; i < all->count; i++)
        lows[i] = bound_log_mass(&all->clusters[i]).low;
    const leap_winner best = leap_clusters_elect(all, lows);
    rescue r = {sync, .gaps = LEAP_NEW(sync->arena, double, (size_t)sync->n_chains)};
    int64_t n_stuck = find_gaps(&r, all, &best);
    leap_groups_count(sync, &n_stuck, 1);
    if (n_stuck == 0)
        return false;
    choose_donors(&r, best.cluster);
    assert(r.n_donors > 0);
    warn(&r, n_stuck);
    for (int64_t k = 0; k < r.n_donors; k++)
        give_place(&r, k);
    return true;
}
