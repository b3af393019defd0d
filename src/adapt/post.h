/* Carries parcels of values between the groups of a sync point, when only the senders know who gets
 * what. A parcel moves by powers of two, so a rank has as many partners as the logarithm of the
 * groups, whether all send to one or one to all. */
#ifndef LEAP_ADAPT_POST_H
#define LEAP_ADAPT_POST_H

#include "adapt/sync_point.h"

typedef struct {
    int first_group, last_group;    /* each group from one to the other gets it */
    int64_t first_place, end_place; /* where the values belong, as the caller counts */
    const double *values;
} leap_parcel;

typedef struct {
    const leap_sync_point *sync;
    int64_t n_values; /* in each parcel; peers agree on it */
    leap_parcel *parcels;
    int64_t count;
} leap_post;

/* Local. The values are not copied, so they must stay as they are until they are delivered. */
void leap_post_add(leap_post *post, leap_parcel parcel);
/* Local. Adds a parcel for one place in one group, and returns its values, in the arena. */
double *leap_post_add_new(leap_post *post, int group, int64_t place);

/* Collective. Leaves the parcels that are for this group, in any order. */
void leap_post_deliver(leap_post *post);

#endif
