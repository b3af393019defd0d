#include "adapt/witnesses.h"

#include "adapt/pooled.h"
#include "adapt/post.h"
#include "kernels/sampler/team.h"
#include "reparam/convert.h"

/* No chain is added once there are this many. */
enum { ENOUGH_RECORDS = 400 };

leap_witnesses leap_witnesses_choose(const leap_sync_point *sync)
{
    leap_chain_stats *members = LEAP_NEW(sync->arena, leap_chain_stats, (size_t)sync->n_chains);
    leap_witnesses w = {.chains = {sync, .members = members}};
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

/* Sends n_values for each of this group's records to the first group. */
static leap_post send_to_first(const leap_witnesses *w, const double *values, int64_t n_values)
{
    leap_post post = {w->chains.sync, .n_values = n_values};
    int64_t place = w->n_earlier;
    for (LEAP_EACH_MEMBER(member, &w->chains)) {
        for (int64_t k = 0; k < member->count; k++, place++, values += n_values)
            leap_post_add(&post, (leap_parcel){0, 0, place, place + 1, values});
    }
    leap_post_deliver(&post);
    return post;
}

static int64_t count_own(const leap_witnesses *w)
{
    int64_t count = 0;
    for (LEAP_EACH_MEMBER(member, &w->chains))
        count += member->count;
    return count;
}

leap_appearance leap_witnesses_measure(leap_witnesses *witnesses, leap_prober *prober,
                                       leap_stored_transform transform)
{
    leap_cluster *chains = &witnesses->chains;
    const leap_sync_point *sync = chains->sync;
    const int64_t n = prober->n, m = chains->n_records;
    const conversion c = {sync, transform, leap_prober_array(prober, 2 * (2 * n + 1))};
    double *copies = leap_cost_needs_deviations(prober, m)
                         ? leap_prober_array(prober, 2 * n * count_own(witnesses))
                         : NULL;
    leap_tally errors = leap_tally_begin(sync, 1);
    for (int64_t k = 0, done = 0; k < chains->n_members; done += chains->members[k++].count) {
        const double squares =
            measure_member(&c, &chains->members[k], copies ? copies + 2 * n * done : NULL);
        leap_tally_add(&errors, &squares);
    }
    leap_appearance a = {n, .variances = c.records}; /* which have been used */
    a.abnormality = leap_tally_finish(&errors)[0] / (double)(prober->n_all * m);
    leap_sweep sweep =
        leap_sweep_begin(chains, n, LEAP_N_VARIANCES, leap_find_variance_terms, NULL);
    for (int64_t i = 0; i < n; i++) {
        const double *sums = leap_sweep_next(&sweep);
        a.variances[i] = sums[LEAP_OF_DRAWS] / (double)m;
        a.variances[n + i] = sums[LEAP_OF_GRADIENTS] / (double)m;
    }
    if (!copies)
        return a;
    const leap_post post = send_to_first(witnesses, copies, 2 * n);
    a.deviations = leap_matrix_over(leap_prober_array(prober, 2 * n * post.count), (int)(2 * n),
                                    (int)post.count);
    for (const leap_parcel *parcel = post.parcels; parcel < post.parcels + post.count; parcel++)
        leap_team_copy(&LEAP_AT(a.deviations, 0, parcel->first_place), parcel->values, 2 * n);
    return a;
}

const double *leap_witnesses_list_hypers(const leap_witnesses *witnesses, leap_prober *prober,
                                         leap_stored_transform transform)
{
    const leap_structure *s = witnesses->chains.sync->structure;
    const int64_t n = prober->n, n_values = 2 * (int64_t)s->n_hypers;
    double *record = leap_prober_array(prober, 2 * n + 1);
    double *own = leap_prober_array(prober, n_values * count_own(witnesses)), *next = own;
    for (LEAP_EACH_MEMBER(member, &witnesses->chains)) {
        for (int64_t k = 0; k < member->count; k++) {
            leap_convert_record(member->chain, prober->shards, transform, member->first + k,
                                record);
            for (int h = 0; h < s->n_hypers; h++) {
                *next++ = record[1 + s->hypers[h].index];
                *next++ = record[1 + n + s->hypers[h].index];
            }
        }
    }
    const leap_post post = send_to_first(witnesses, own, n_values);
    double *values = leap_prober_array(prober, n_values * post.count);
    for (const leap_parcel *parcel = post.parcels; parcel < post.parcels + post.count; parcel++) {
        for (int64_t j = 0; j < n_values; j++)
            values[j * post.count + parcel->first_place] = parcel->values[j];
    }
    return values;
}
