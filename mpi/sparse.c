/* Bruck's all-to-all, on the requests that exist. In round k a request goes 2^k ranks on if that
 * bit is set in the distance that it has left. So a rank has log2 R partners, holds only what
 * passes through it, and names the sender of each message that it receives. */
#include "mpi/sparse.h"

#include <stdlib.h>

#include "base/minmax.h"
#include "mpi/exchange.h"

/* Requests arrive on the stack, so that a rank without memory can still take part. */
enum { PIECE = 256 };

void leap_requests_add(leap_requests *list, leap_request request)
{
    if (list->count == list->capacity) {
        const int64_t capacity = 2 * list->capacity + 4;
        leap_request *items = reallocarray(list->items, (size_t)capacity, sizeof *items);
        if (!items) {
            list->has_failed = true;
            return;
        }
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = request;
}

static size_t count_piece_bytes(int64_t n_left)
{
    return (size_t)leap_min(leap_max(n_left, 0), PIECE) * sizeof(leap_request);
}

static void forward(leap_comm *comm, int64_t step, leap_requests *held)
{
    const int64_t rank = leap_comm_rank(comm), size = leap_comm_size(comm);
    const int to = (int)((rank + step) % size), from = (int)((rank + size - step) % size);
    leap_requests leaving = {0};
    int64_t n_kept = 0, n_coming = 0;
    for (int64_t i = 0; i < held->count; i++) {
        if ((held->items[i].to - rank + size) % size & step)
            leap_requests_add(&leaving, held->items[i]);
        else
            held->items[n_kept++] = held->items[i];
    }
    held->count = n_kept;
    held->has_failed |= leaving.has_failed;
    leap_comm_exchange(comm, to, &leaving.count, sizeof n_coming, from, &n_coming, sizeof n_coming);
    for (int64_t done = 0; done < leap_max(leaving.count, n_coming); done += PIECE) {
        leap_request piece[PIECE];
        const size_t n_bytes = count_piece_bytes(n_coming - done);
        leap_comm_exchange(comm, to, done < leaving.count ? leaving.items + done : NULL,
                           count_piece_bytes(leaving.count - done), from, piece, n_bytes);
        for (size_t i = 0; i < n_bytes / sizeof *piece; i++)
            leap_requests_add(held, piece[i]);
    }
    free(leaving.items);
}

static int compare_senders(const void *first, const void *second)
{
    return ((const leap_request *)first)->from - ((const leap_request *)second)->from;
}

leap_requests leap_comm_deliver(leap_comm *comm, const leap_requests *sent)
{
    leap_requests held = {.has_failed = sent->has_failed};
    for (int64_t i = 0; i < sent->count; i++)
        leap_requests_add(&held, sent->items[i]);
    for (int64_t step = 1; step < leap_comm_size(comm); step *= 2)
        forward(comm, step, &held);
    if (held.count > 0)
        qsort(held.items, (size_t)held.count, sizeof *held.items, compare_senders);
    return held;
}
