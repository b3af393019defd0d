/* Chains that learn together. A party's chains have arrived at one level of the log density, and
 * are either in one place or of one shape. A chain that is still climbing is a party of its own. */
#ifndef LEAP_ADAPT_CHAIN_CLUSTER_H
#define LEAP_ADAPT_CHAIN_CLUSTER_H

#include "adapt/chain_stats.h"

typedef struct {
    leap_window *members; /* in the order of the chains */
    int64_t n_members;
    int64_t n_records; /* in all their windows */
} leap_party;

typedef struct {
    leap_party *parties;
    int64_t count;
} leap_parties;

leap_parties leap_parties_form(leap_arena *arena, const leap_chain *chains, int64_t n_chains);

bool leap_party_has_arrived(const leap_party *party);
double leap_party_mean_lp(const leap_party *party);

/* The share of the log density's variance that no normal explains. */
double leap_party_abnormality(const leap_party *party);

/* The effective size of the party's records for its slowest parameter, from the jumps between them.
 * It is small too if the chains have not met. */
double leap_party_least_ess(leap_arena *arena, const leap_party *party);

#endif
