#include "adapt/cluster_stats.h"

#include "adapt/sweep.h"

static const double curved_abnormality = 1.0;
/* A step that is this many times below the cluster's is left out of their mean. */
static const double max_step_ratio = 3.0;
/* A scale is skewed if a line explains less than this share of its gradient's variance. */
static const double least_explained = 0.93;
/* A gradient counts as constant if its variance is below this share of its square. */
static const double constant_share = 1e-24;

/* This shard's part of the rise from the mean to a record, by the trapezoid rule. Under a normal
 * that is exact. */
static double find_rise(const leap_sync_point *sync, const leap_chain_stats *stats, int64_t k)
{
    const double *x = leap_chain_stats_position(stats, k), *g = leap_chain_stats_gradient(stats, k);
    double rise = 0.0;
    for (int64_t i = leap_shards_first_counted(sync); i < sync->settings->n_parameters; i++)
        rise += 0.5 * (x[i] - stats->mean[i]) * (g[i] + stats->gradient_mean[i]);
    return rise;
}

/* Collective over the shards. rises has room for the records. */
static void measure_shape(const leap_sync_point *sync, leap_chain_stats *stats, double *rises)
{
    for (int64_t k = 0; k < stats->count; k++)
        rises[k] = find_rise(sync, stats, k);
    leap_shards_sum(sync, rises, stats->count);
    double sum = 0.0, squares = 0.0;
    for (int64_t k = 0; k < stats->count; k++) {
        const double deviation = leap_chain_stats_lp(stats, k) - stats->lp_mean;
        sum += deviation - rises[k];
        squares += (deviation - rises[k]) * (deviation - rises[k]);
        stats->lp_squares += deviation * deviation;
    }
    stats->unexplained_squares = squares - sum * sum / (double)stats->count;
}

/* The first sweep has these items, and then the parameters. */
enum { LP_MEAN, LP_SQUARES, UNEXPLAINED_SQUARES, LOG_STEP, N_SCALARS };

static void find_mean_term(const leap_cluster *cluster, const leap_chain_stats *member,
                           int64_t item, const void *context, double *terms)
{
    (void)cluster;
    (void)context;
    if (item >= N_SCALARS)
        terms[0] = member->mean[item - N_SCALARS] * (double)member->count;
    else
        terms[0] =
            (const double[]){[LP_MEAN] = member->lp_mean,
                             [LP_SQUARES] = member->lp_squares,
                             [UNEXPLAINED_SQUARES] = member->unexplained_squares,
                             [LOG_STEP] = leap_same_log(member->chain->state->step_size)}[item];
}

static void take_means(leap_cluster *cluster, leap_sweep *sweep)
{
    const double n_members = (double)cluster->n_all_members;
    double sums[N_SCALARS];
    for (int item = 0; item < N_SCALARS; item++)
        sums[item] = leap_sweep_next(sweep)[0];
    cluster->mean_lp = sums[LP_MEAN] / n_members;
    cluster->step_floor = leap_same_exp(sums[LOG_STEP] / n_members) / max_step_ratio;
    cluster->abnormality = sums[UNEXPLAINED_SQUARES] / sums[LP_SQUARES];
    cluster->is_curved = cluster->is_stationary && cluster->n_records >= LEAP_TELLING_RECORDS &&
                         cluster->abnormality > curved_abnormality;
    for (int64_t i = 0; i < cluster->sync->settings->n_parameters; i++) {
        const double sum = leap_sweep_next(sweep)[0];
        if (cluster->n_members > 0 && cluster->n_all_members > 1)
            cluster->centre[i] = sum / (double)cluster->n_records;
    }
}

/* The second sweep's items are the parameters, the hyperparameters and then the step size. After
 * its variances a hyperparameter has its covariance with its gradient. For the mixing, a parameter
 * has its squared offset from the centre and its squared jumps. */
enum { COVARIANCE = LEAP_N_VARIANCES, SQUARED_OFFSET = LEAP_N_VARIANCES, JUMPS, N_MIXING_TERMS };

static int count_hypers(const leap_sync_point *sync)
{
    return sync->structure ? sync->structure->n_hypers : 0;
}

static void find_mixing_terms(const leap_cluster *cluster, const leap_chain_stats *member,
                              int64_t i, double *terms)
{
    const double offset = member->mean[i] - cluster->centre[i];
    terms[SQUARED_OFFSET] = (double)member->count * offset * offset;
    double before = leap_chain_stats_position(member, 0)[i];
    for (int64_t k = 1; k < member->count; k++) {
        const double now = leap_chain_stats_position(member, k)[i];
        terms[JUMPS] += (now - before) * (now - before);
        before = now;
    }
}

static void find_spread_terms(const leap_cluster *cluster, const leap_chain_stats *member,
                              int64_t item, const void *measures_mixing, double *terms)
{
    const leap_sync_point *sync = cluster->sync;
    const int64_t h = item - sync->settings->n_parameters;
    const double step = member->chain->state->step_size;
    if (h < 0) {
        leap_find_variance_terms(cluster, member, item, NULL, terms);
        if (*(const bool *)measures_mixing && cluster->is_stationary)
            find_mixing_terms(cluster, member, item, terms);
    } else if (h < count_hypers(sync)) {
        const int64_t i = sync->structure->hypers[h].index;
        leap_find_variance_terms(cluster, member, i, NULL, terms);
        for (int64_t k = 0; k < member->count; k++)
            terms[COVARIANCE] += (leap_chain_stats_position(member, k)[i] - member->mean[i]) *
                                 leap_chain_stats_gradient(member, k)[i];
    } else if (step > cluster->step_floor) {
        terms[0] = leap_same_log(step);
        terms[1] = 1.0;
    }
}

/* The fourth root of var(draws) / var(gradients). Where the density is flat, or a plane between
 * walls, the gradient is constant and only the draws can tell. The same goes for a curved
 * posterior, which is far wider than it is steep. */
static double find_scale(const leap_cluster *cluster, const double *sums)
{
    return cluster->is_curved ||
                   sums[LEAP_OF_GRADIENTS] <= constant_share * sums[LEAP_SQUARED_SLOPE]
               ? sqrt(sums[LEAP_OF_DRAWS] / (double)cluster->n_records)
               : sqrt(sqrt(sums[LEAP_OF_DRAWS]) / sqrt(sums[LEAP_OF_GRADIENTS]));
}

/* Until the shards have been reduced, the ESS holds the greatest correlations. The entropy is at
 * most that of independent normals with the draws' variances, and, by the logarithmic Sobolev
 * inequality, at least that of independent normals with the gradients' mean squares. */
static void add_mixing(leap_cluster *cluster, int64_t i, const double *sums)
{
    const double n_records = (double)cluster->n_records;
    const double squares = sums[LEAP_OF_DRAWS] + sums[SQUARED_OFFSET];
    double *greatest =
        i < leap_count_shared(cluster->sync->settings) ? &cluster->ess.shared : &cluster->ess.local;
    *greatest = fmax(*greatest, squares > 0.0 ? 1.0 - 0.5 * sums[JUMPS] / squares : 1.0);
    if (i < leap_shards_first_counted(cluster->sync))
        return;
    const double information = (sums[LEAP_OF_GRADIENTS] + sums[LEAP_SQUARED_SLOPE]) / n_records;
    cluster->entropy.low +=
        0.5 * leap_same_log(fmin(sums[LEAP_OF_DRAWS] / n_records, 1.0 / information));
    cluster->entropy.high += 0.5 * leap_same_log(squares / n_records);
}

/* Collective over the shards. */
static void finish_mixing(leap_cluster *cluster)
{
    double r[] = {cluster->ess.shared, cluster->ess.local};
    double entropy[] = {cluster->entropy.low, cluster->entropy.high};
    leap_shards_max(cluster->sync, r, LEAP_COUNT(r));
    leap_shards_sum(cluster->sync, entropy, LEAP_COUNT(entropy));
    const double n_records = (double)cluster->n_records;
    cluster->ess = (leap_least_ess){n_records * (1.0 - r[0]) / (1.0 + r[0]),
                                    n_records * (1.0 - r[1]) / (1.0 + r[1])};
    cluster->entropy = (leap_bounds){entropy[0], entropy[1]};
}

static void take_spreads(leap_cluster *cluster, leap_sweep *sweep, bool measures_mixing)
{
    for (int64_t i = 0; i < cluster->sync->settings->n_parameters; i++) {
        const double *sums = leap_sweep_next(sweep);
        if (cluster->scales)
            cluster->scales[i] = find_scale(cluster, sums);
        if (measures_mixing && cluster->is_stationary)
            add_mixing(cluster, i, sums);
    }
    for (int h = 0; h < count_hypers(cluster->sync); h++) {
        const double *sums = leap_sweep_next(sweep);
        cluster->has_skewed_scale |=
            sums[COVARIANCE] * sums[COVARIANCE] <
            least_explained * sums[LEAP_OF_DRAWS] * sums[LEAP_OF_GRADIENTS];
    }
    const double *steps = leap_sweep_next(sweep);
    cluster->step_size = leap_same_exp(steps[0] / steps[1]);
}

void leap_clusters_measure(const leap_clusters *all, bool measures_mixing)
{
    const leap_sync_point *sync = all->sync;
    const int64_t n = sync->settings->n_parameters;
    leap_cluster *const first = all->clusters, *const end = first + all->count;
    double *rises = LEAP_NEW(sync->arena, double, (size_t)sync->settings->n_history);
    for (leap_cluster *cluster = first; cluster < end; cluster++) {
        if (cluster->n_members > 0 && cluster->n_all_members > 1)
            cluster->centre = LEAP_NEW(sync->arena, double, (size_t)n);
        if (cluster->is_stationary && leap_cluster_is_root(cluster))
            cluster->scales = LEAP_NEW(sync->arena, double, (size_t)n);
        for (int64_t m = 0; m < cluster->n_members; m++)
            measure_shape(sync, &cluster->members[m], rises);
    }
    leap_sweep sweep = leap_sweep_begin(*all, N_SCALARS + n, 1, find_mean_term, NULL);
    for (leap_cluster *cluster = first; cluster < end; cluster++)
        take_means(cluster, &sweep);
    leap_sweep_restart(&sweep, n + count_hypers(sync) + 1,
                       measures_mixing ? N_MIXING_TERMS : COVARIANCE + 1, find_spread_terms,
                       &measures_mixing);
    for (leap_cluster *cluster = first; cluster < end; cluster++)
        take_spreads(cluster, &sweep, measures_mixing);
    for (leap_cluster *cluster = first; measures_mixing && cluster < end; cluster++)
        finish_mixing(cluster);
}
