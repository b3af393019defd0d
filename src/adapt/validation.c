#include "adapt/validation.h"

#include "adapt/sweep.h"
#include "base/minmax.h"
#include "kernels/sampler/team.h"
#include "reparam/convert.h"

/* No chain is added once there are this many. */
enum { ENOUGH_RECORDS = 400 };

leap_validation leap_validation_choose(const leap_sync_point *sync)
{
    leap_chain_stats *members = LEAP_NEW(sync->arena, leap_chain_stats, (size_t)sync->n_chains);
    leap_validation w = {.chains = {sync, .members = members}};
    int64_t n_stationary = 0;
    for (int64_t c = 0; sync->iteration > 1 && c < sync->n_chains; c++) {
        members[n_stationary] = leap_chain_stats_find(&sync->chains[c]);
        if (members[n_stationary].is_stationary)
            w.n_earlier += members[n_stationary++].count;
    }
    leap_groups_count_earlier(sync, &w.n_earlier, 1);
    int64_t counts[2] = {0, 0}; /* of members and of records */
    while (counts[0] < n_stationary && w.n_earlier + counts[1] < ENOUGH_RECORDS)
        counts[1] += members[counts[0]++].count;
    w.chains.n_members = counts[0];
    leap_groups_count(sync, counts, 2);
    w.chains.n_all_members = counts[0];
    w.chains.n_records = counts[1];
    return w;
}

/* This shard's part of the trapezoid rule's rise between two records. */
static double find_rise(const leap_sync_point *sync, const double *before, const double *after)
{
    const int64_t n = sync->settings->n_parameters;
    double rise = 0.0;
    for (int64_t i = 1 + leap_shards_first_counted(sync); i <= n; i++)
        rise += 0.5 * (after[i] - before[i]) * (after[n + i] + before[n + i]);
    return rise;
}

typedef struct {
    const leap_sync_point *sync;
    leap_stored_transform transform;
    double *records; /* room for two */
} conversion;

/* Gives the member its moments, and returns the squared errors of the trapezoid rule. Unless copies
 * is NULL, it becomes the deviations of each position and gradient from their means. */
static double measure_member(const conversion *c, leap_chain_stats *member, double *copies)
{
    const int64_t n = c->sync->settings->n_parameters;
    double squares = 0.0;
    leap_chain_stats_begin(member);
    for (int64_t k = 0; k < member->count; k++) {
        double *record = c->records + k % 2 * (2 * n + 1);
        const double *before = c->records + (k + 1) % 2 * (2 * n + 1);
        leap_sync_point_check_shards(c->sync);
        leap_convert_record(member->chain, c->sync->shards, c->transform, member->first + k,
                            record);
        leap_chain_stats_add(member, k, record);
        if (copies)
            leap_team_copy(copies + 2 * n * k, record + 1, 2 * n);
        if (k == 0)
            continue;
        double rise = find_rise(c->sync, before, record);
        leap_shards_sum(c->sync, &rise, 1);
        squares += (record[0] - before[0] - rise) * (record[0] - before[0] - rise);
    }
    for (int64_t k = 0; copies && k < member->count; k++) {
        for (int64_t i = 0; i < n; i++) {
            copies[2 * n * k + i] -= member->mean[i];
            copies[2 * n * k + n + i] -= member->gradient_mean[i];
        }
    }
    return squares;
}

/* Room for n_values for each record from this group's first on. */
static double *make_room(const leap_validation *v, leap_prober *prober, int64_t n_values)
{
    return leap_prober_array(prober, n_values * leap_max(v->chains.n_records - v->n_earlier, 0));
}

/* Appends the later groups' values to this one's along a binomial tree, so that the first has them
 * all. Groups beyond the last record take no part. It must follow a check. */
static void gather(const leap_validation *v, double *values, int64_t n_values)
{
    leap_comm *groups = v->chains.sync->groups;
    const int rank = leap_comm_rank(groups);
    const int64_t n_left = v->chains.n_records - v->n_earlier;
    const size_t n_bytes = (size_t)n_values * sizeof *values;
    int64_t count = 0;
    for (LEAP_EACH_MEMBER(member, &v->chains))
        count += member->count;
    for (int distance = 1; count < n_left && (rank & distance) == 0; distance *= 2) {
        int64_t n_more = 0;
        leap_comm_receive(groups, &n_more, sizeof n_more, rank + distance);
        leap_comm_receive(groups, values + count * n_values, (size_t)n_more * n_bytes,
                          rank + distance);
        count += n_more;
    }
    if (rank > 0 && n_left > 0) {
        leap_comm_send(groups, &count, sizeof count, rank & (rank - 1));
        leap_comm_send(groups, values, (size_t)count * n_bytes, rank & (rank - 1));
    }
}

leap_appearance leap_validation_measure(leap_validation *validation, leap_prober *prober,
                                        leap_stored_transform transform)
{
    leap_cluster *chains = &validation->chains;
    const leap_sync_point *sync = chains->sync;
    const int64_t n = prober->n, m = chains->n_records;
    const conversion c = {sync, transform, leap_prober_array(prober, 2 * (2 * n + 1))};
    double *copies =
        leap_cost_needs_deviations(prober, m) ? make_room(validation, prober, 2 * n) : NULL;
    leap_tally errors = leap_tally_begin(sync, 1);
    for (int64_t k = 0, done = 0; k < chains->n_members; done += chains->members[k++].count) {
        const double squares =
            measure_member(&c, &chains->members[k], copies ? copies + 2 * n * done : NULL);
        leap_tally_add(&errors, &squares);
    }
    leap_appearance a = {n, .variances = c.records}; /* which have been used */
    a.abnormality = leap_tally_finish(&errors)[0] / (double)(prober->n_all * m);
    leap_sweep sweep = leap_sweep_begin(leap_clusters_of_one(chains), n, LEAP_N_VARIANCES,
                                        leap_find_variance_terms, NULL);
    for (int64_t i = 0; i < n; i++) {
        const double *sums = leap_sweep_next(&sweep);
        a.variances[i] = sums[LEAP_OF_DRAWS] / (double)m;
        a.variances[n + i] = sums[LEAP_OF_GRADIENTS] / (double)m;
    }
    if (!copies)
        return a;
    gather(validation, copies, 2 * n);
    if (leap_comm_rank(sync->groups) == 0)
        a.deviations = leap_matrix_over(copies, (int)(2 * n), (int)m);
    return a;
}

const double *leap_validation_list_hypers(const leap_validation *validation, leap_prober *prober,
                                          leap_stored_transform transform)
{
    const leap_structure *s = validation->chains.sync->structure;
    const int64_t n = prober->n, n_values = 2 * (int64_t)s->n_hypers;
    double *record = leap_prober_array(prober, 2 * n + 1);
    double *values = make_room(validation, prober, n_values), *next = values;
    for (LEAP_EACH_MEMBER(member, &validation->chains)) {
        for (int64_t k = 0; k < member->count; k++) {
            leap_convert_record(member->chain, prober->shards, transform, member->first + k,
                                record);
            for (int h = 0; h < s->n_hypers; h++) {
                *next++ = record[1 + s->hypers[h].index];
                *next++ = record[1 + n + s->hypers[h].index];
            }
        }
    }
    leap_sync_point_check(validation->chains.sync);
    gather(validation, values, n_values);
    return values;
}
