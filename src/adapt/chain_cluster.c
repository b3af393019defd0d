#include "adapt/chain_cluster.h"

#include <math.h>

/* Two chains are apart beyond this many standard deviations, and unlike beyond this ratio of
 * scales. */
static const double farthest = 5.0, most_unlike = 4.0;
/* A chain is compared with this many parties, which keeps a meeting linear in the chains. */
enum { MOST_COMPARED = 16 };

static int64_t count_parameters(const leap_party *party)
{
    return party->members[0].chain->settings->n_parameters;
}

static bool belongs(const leap_window *w, const leap_party *party)
{
    const leap_window *leader = &party->members[0];
    if (fabs(w->lp_mean - leader->lp_mean) > w->lp_tolerance + leader->lp_tolerance)
        return false;
    bool is_apart = false, is_unlike = false;
    for (int64_t i = 0; i < count_parameters(party); i++) {
        const double distance = fabs(w->mean[i] - leader->mean[i]);
        is_apart |= distance > farthest * sqrt(w->variance[i] + leader->variance[i]);
    }
    for (int64_t i = 0; is_apart && i < count_parameters(party); i++)
        is_unlike |=
            fabs(leap_window_log_scale(w, i) - leap_window_log_scale(leader, i)) > log(most_unlike);
    return !is_unlike;
}

leap_parties leap_parties_form(leap_arena *arena, const leap_chain *chains, int64_t n_chains)
{
    leap_parties all = {LEAP_NEW(arena, leap_party, n_chains), 0};
    leap_party *arrived[MOST_COMPARED];
    int n_arrived = 0;
    for (int64_t c = 0; c < n_chains; c++) {
        const leap_window window = leap_window_survey(arena, &chains[c]);
        leap_party *party = NULL;
        for (int p = 0; window.has_arrived && !party && p < n_arrived; p++)
            party = belongs(&window, arrived[p]) ? arrived[p] : NULL;
        if (!party) {
            party = &all.parties[all.count++];
            if (window.has_arrived && n_arrived < MOST_COMPARED)
                arrived[n_arrived++] = party;
        }
        LEAP_APPEND(arena, party->members, party->n_members, window);
        party->n_records += window.count;
    }
    return all;
}

bool leap_party_has_arrived(const leap_party *party)
{
    return party->members[0].has_arrived;
}

double leap_party_mean_lp(const leap_party *party)
{
    double mean = 0.0;
    for (int64_t m = 0; m < party->n_members; m++)
        mean += party->members[m].lp_mean / (double)party->n_members;
    return mean;
}

/* Under a normal, the trapezoid rule gives the rise from the mean to a record exactly. */
static double unexplained_lp(const leap_window *w, int64_t k)
{
    const double *x = leap_window_position(w, k), *g = leap_window_gradient(w, k);
    double rise = 0.0;
    for (int64_t i = 0; i < w->chain->settings->n_parameters; i++)
        rise += 0.5 * (x[i] - w->mean[i]) * (g[i] + w->gradient_mean[i]);
    return leap_window_lp(w, k) - w->lp_mean - rise;
}

double leap_party_abnormality(const leap_party *party)
{
    double unexplained = 0.0, whole = 0.0;
    for (const leap_window *w = party->members; w < party->members + party->n_members; w++) {
        double sum = 0.0;
        for (int64_t k = 0; k < w->count; k++) {
            const double rest = unexplained_lp(w, k);
            sum += rest;
            unexplained += rest * rest;
            whole += pow(leap_window_lp(w, k) - w->lp_mean, 2.0);
        }
        unexplained -= sum * sum / (double)w->count;
    }
    return unexplained / whole;
}

double leap_party_least_ess(leap_arena *arena, const leap_party *party)
{
    const int64_t n = count_parameters(party);
    const double n_records = (double)party->n_records;
    double *mean = LEAP_NEW(arena, double, n), *variance = LEAP_NEW(arena, double, n);
    double *jumps = LEAP_NEW(arena, double, n);
    for (const leap_window *w = party->members; w < party->members + party->n_members; w++) {
        for (int64_t i = 0; i < n; i++)
            mean[i] += w->mean[i] * (double)w->count / n_records;
    }
    for (const leap_window *w = party->members; w < party->members + party->n_members; w++) {
        for (int64_t i = 0; i < n; i++)
            variance[i] += (w->variance[i] + pow(w->mean[i] - mean[i], 2.0)) * (double)w->count;
        for (int64_t k = 1; k < w->count; k++) {
            const double *x = leap_window_position(w, k), *before = leap_window_position(w, k - 1);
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
