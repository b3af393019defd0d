#include "adapt/router.h"

#include <math.h>
#include <string.h>

#include "adapt/reduce.h"
#include "base/minmax.h"
#include "mpi/exchange.h"

void leap_router_add(leap_router *router, leap_packet packet)
{
    LEAP_APPEND(router->sync->arena, router->packets, router->count, packet);
}

double *leap_router_add_new(leap_router *router, int group, int64_t place)
{
    double *values = LEAP_NEW(router->sync->arena, double, (size_t)router->n_values);
    leap_router_add(router, (leap_packet){group, group, place, place + 1, values});
    return values;
}

/* As it travels: the packet, and then its values. */
static size_t packed_bytes(const leap_router *router)
{
    return sizeof(leap_packet) + (size_t)router->n_values * sizeof(double);
}

/* Whether the packet is for the group `to`, or for one beyond it in the direction of the shift. */
static bool is_bound(const leap_packet *packet, int to, int shift)
{
    return shift > 0 ? packet->last_group >= to : packet->first_group <= to;
}

/* One exchange. A rank that runs out of memory goes on with nothing to send and drops what it gets,
 * so that one check after all the exchanges is enough. */
typedef struct {
    leap_router *router;
    int to, shift;
    char *sent, *received;
    size_t n_sent, n_received;
} exchange;

/* Packs the packets that are bound that way, and keeps what is left of them for nearer groups. */
static void pack(void *context)
{
    exchange *x = context;
    leap_router *router = x->router;
    const int to = x->to, shift = x->shift;
    size_t n_bytes = 0;
    for (int64_t k = 0; k < router->count; k++)
        n_bytes += is_bound(&router->packets[k], to, shift) ? packed_bytes(router) : 0;
    char *packed = x->sent = leap_arena_alloc(router->sync->arena, n_bytes, 1);
    x->n_sent = n_bytes;
    int64_t n_kept = 0;
    for (int64_t k = 0; k < router->count; k++) {
        leap_packet kept = router->packets[k], sent = kept;
        if (is_bound(&kept, to, shift)) {
            if (shift > 0) {
                sent.first_group = (int)leap_max(sent.first_group, to);
                kept.last_group = to - 1;
            } else {
                sent.last_group = (int)leap_min(sent.last_group, to);
                kept.first_group = to + 1;
            }
            memcpy(packed, &sent, sizeof sent);
            memcpy(packed + sizeof sent, sent.values, packed_bytes(router) - sizeof sent);
            packed += packed_bytes(router);
        }
        if (kept.first_group <= kept.last_group)
            router->packets[n_kept++] = kept;
    }
    router->count = n_kept;
}

static void make_room(void *context)
{
    exchange *x = context;
    x->received = leap_arena_alloc(x->router->sync->arena, x->n_received, 1);
}

static void unpack(void *context)
{
    const exchange *x = context;
    for (size_t done = 0; done < x->n_received; done += packed_bytes(x->router)) {
        leap_packet *packet = (leap_packet *)(x->received + done);
        packet->values = (const double *)(packet + 1);
        leap_router_add(x->router, *packet);
    }
}

static leap_status shift_packets(leap_router *router, int shift, leap_status st, leap_error *err)
{
    const leap_sync_point *sync = router->sync;
    const int rank = leap_comm_rank(sync->groups), size = leap_comm_size(sync->groups);
    const int to = rank + shift, from = rank - shift;
    exchange x = {router, to, .shift = shift};
    st = st == LEAP_OK ? leap_arena_run(sync->arena, pack, &x, err) : st;
    leap_comm_exchange(sync->groups, to, &x.n_sent, to >= 0 && to < size ? sizeof x.n_sent : 0,
                       from, &x.n_received, from >= 0 && from < size ? sizeof x.n_received : 0);
    st = st == LEAP_OK ? leap_arena_run(sync->arena, make_room, &x, err) : st;
    const size_t piece = LEAP_BUFFER_WORDS * sizeof(double);
    for (size_t done = 0; done < leap_max_size(x.n_sent, x.n_received); done += piece) {
        const size_t n_out = done < x.n_sent ? leap_min_size(x.n_sent - done, piece) : 0;
        const size_t n_in = done < x.n_received ? leap_min_size(x.n_received - done, piece) : 0;
        char *in =
            x.received && n_in > 0 ? x.received + done : (char *)leap_sync_point_buffer(sync);
        leap_comm_exchange(sync->groups, to, n_out > 0 ? x.sent + done : NULL, n_out, from, in,
                           n_in);
    }
    return st == LEAP_OK ? leap_arena_run(sync->arena, unpack, &x, err) : st;
}

/* After the shifts by some distance, each packet is nearer than that to all of its groups. */
void leap_router_deliver(leap_router *router)
{
    const leap_sync_point *sync = router->sync;
    const int rank = leap_comm_rank(sync->groups);
    double furthest[2] = {0.0, 0.0}; /* up and down */
    for (const leap_packet *packet = router->packets; packet < router->packets + router->count;
         packet++) {
        furthest[0] = fmax(furthest[0], packet->last_group - rank);
        furthest[1] = fmax(furthest[1], rank - packet->first_group);
    }
    leap_groups_max(sync, furthest, 2);
    leap_status st = LEAP_OK;
    leap_error err;
    for (int distance = 1 << 30; distance > 0; distance /= 2) {
        if (distance <= furthest[0])
            st = shift_packets(router, distance, st, &err);
        if (distance <= furthest[1])
            st = shift_packets(router, -distance, st, &err);
    }
    if (st != LEAP_OK)
        leap_arena_abandon(sync->arena, st, "%s", err.message);
    leap_sync_point_check(sync);
}
