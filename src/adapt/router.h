/* Carries packets of values between the groups of a sync point, when only the senders know who gets
 * what. A packet moves by powers of two, so a rank has as many partners as the logarithm of the
 * groups, whether all send to one or one to all. */
#ifndef LEAP_ADAPT_ROUTER_H
#define LEAP_ADAPT_ROUTER_H

#include "adapt/sync_point.h"

typedef struct {
    int first_group, last_group;    /* each group from one to the other gets it */
    int64_t first_place, end_place; /* where the values belong, as the caller counts */
    const double *values;
} leap_packet;

typedef struct {
    const leap_sync_point *sync;
    int64_t n_values; /* in each packet; peers agree on it */
    leap_packet *packets;
    int64_t count;
} leap_router;

/* Local. The values are not copied, so they must stay as they are until they are delivered. */
void leap_router_add(leap_router *router, leap_packet packet);
/* Local. Adds a packet for one place in one group, and returns its values, in the arena. */
double *leap_router_add_new(leap_router *router, int group, int64_t place);

/* Collective. Leaves the packets that are for this group, in any order. */
void leap_router_deliver(leap_router *router);

#endif
