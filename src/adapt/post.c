#include "adapt/post.h"

#include <math.h>
#include <string.h>

#include "adapt/reduce.h"
#include "base/minmax.h"
#include "mpi/exchange.h"

enum { PIECE_BYTES = 1 << 30 };

void leap_post_add(leap_post *post, leap_parcel parcel)
{
    LEAP_APPEND(post->sync->arena, post->parcels, post->count, parcel);
}

double *leap_post_add_new(leap_post *post, int group, int64_t place)
{
    double *values = LEAP_NEW(post->sync->arena, double, (size_t)post->n_values);
    leap_post_add(post, (leap_parcel){group, group, place, place + 1, values});
    return values;
}

/* As it travels: the parcel, and then its values. */
static size_t packed_bytes(const leap_post *post)
{
    return sizeof(leap_parcel) + (size_t)post->n_values * sizeof(double);
}

/* Whether the parcel is for the group `to`, or for one beyond it in the direction of the shift. */
static bool is_bound(const leap_parcel *parcel, int to, int shift)
{
    return shift > 0 ? parcel->last_group >= to : parcel->first_group <= to;
}

/* Packs the parcels that are bound that way, and keeps what is left of them for nearer groups. */
static void pack(leap_post *post, int to, int shift, char *packed)
{
    int64_t n_kept = 0;
    for (int64_t k = 0; k < post->count; k++) {
        leap_parcel kept = post->parcels[k], sent = kept;
        if (is_bound(&kept, to, shift)) {
            if (shift > 0) {
                sent.first_group = (int)leap_max(sent.first_group, to);
                kept.last_group = to - 1;
            } else {
                sent.last_group = (int)leap_min(sent.last_group, to);
                kept.first_group = to + 1;
            }
            memcpy(packed, &sent, sizeof sent);
            memcpy(packed + sizeof sent, sent.values, packed_bytes(post) - sizeof sent);
            packed += packed_bytes(post);
        }
        if (kept.first_group <= kept.last_group)
            post->parcels[n_kept++] = kept;
    }
    post->count = n_kept;
}

static size_t count_piece(size_t n_bytes, size_t done)
{
    return done < n_bytes ? leap_min_size(n_bytes - done, PIECE_BYTES) : 0;
}

static void shift_parcels(leap_post *post, int shift)
{
    const leap_sync_point *sync = post->sync;
    const int rank = leap_comm_rank(sync->groups), size = leap_comm_size(sync->groups);
    const int to = rank + shift, from = rank - shift;
    size_t n_sent = 0, n_received = 0;
    for (int64_t k = 0; k < post->count; k++)
        n_sent += is_bound(&post->parcels[k], to, shift) ? packed_bytes(post) : 0;
    leap_sync_point_check(sync);
    leap_comm_exchange(sync->groups, to, &n_sent, to >= 0 && to < size ? sizeof n_sent : 0, from,
                       &n_received, from >= 0 && from < size ? sizeof n_received : 0);
    char *sent = leap_arena_alloc(sync->arena, n_sent, 1);
    char *received = leap_arena_alloc(sync->arena, n_received, 1);
    pack(post, to, shift, sent);
    leap_sync_point_check(sync);
    for (size_t done = 0; done < leap_max_size(n_sent, n_received); done += PIECE_BYTES)
        leap_comm_exchange(
            sync->groups, to, sent + leap_min_size(done, n_sent), count_piece(n_sent, done), from,
            received + leap_min_size(done, n_received), count_piece(n_received, done));
    for (size_t done = 0; done < n_received; done += packed_bytes(post)) {
        leap_parcel *parcel = (leap_parcel *)(received + done);
        parcel->values = (const double *)(parcel + 1);
        leap_post_add(post, *parcel);
    }
}

/* After the shifts by some distance, each parcel is nearer than that to all of its groups. */
void leap_post_deliver(leap_post *post)
{
    const leap_sync_point *sync = post->sync;
    const int rank = leap_comm_rank(sync->groups);
    double furthest[2] = {0.0, 0.0}; /* up and down */
    for (const leap_parcel *parcel = post->parcels; parcel < post->parcels + post->count;
         parcel++) {
        furthest[0] = fmax(furthest[0], parcel->last_group - rank);
        furthest[1] = fmax(furthest[1], rank - parcel->first_group);
    }
    leap_groups_max(sync, furthest, 2);
    leap_shards_max(sync, furthest, 2); /* since they check each other at every shift */
    for (int distance = 1 << 30; distance > 0; distance /= 2) {
        if (distance <= furthest[0])
            shift_parcels(post, distance);
        if (distance <= furthest[1])
            shift_parcels(post, -distance);
    }
}
