/* Draws that wait on the host to be taken. The ring starts again from 0 whenever it has been
 * emptied. A draw is turned into the program's values as it comes or, once those have filled their
 * room, as it is taken, so a row-long variable is held once whatever the number of chains. Local.
 */
#ifndef LEAP_ENGINE_DRAW_RING_H
#define LEAP_ENGINE_DRAW_RING_H

#include "base/allocations.h"
#include "engine/engine.h"
#include "model/draw_writer.h"

/* A zeroed one is empty, and has no room. */
typedef struct {
    leap_draw_writer *writer;
    int64_t first_chain; /* the number in the run of the draws' chain 0 */
    /* The shards compute each draw together, as they take it, so all must keep them in one order.
     */
    bool is_shared;
    leap_draw *draws;
    double *positions; /* [capacity][n_parameters] */
    double *values;    /* [n_buffers][n_values] */
    int64_t n_parameters, n_values, capacity, n_buffers, n_kept, n_taken;
    leap_error first_rejection;
} leap_draw_ring;

/* Whether this shard writes any values of a draw. */
bool leap_draw_ring_is_needed(const leap_model *model, const leap_comm *group);

/* Makes room for at least n_min draws, and more if they are small. The ring lasts as long as the
 * memory, whose status the caller checks. */
void leap_draw_ring_init(leap_draw_ring *ring, leap_allocations *memory,
                         const leap_engine_options *options, leap_draw_writer *writer,
                         int64_t n_min);

int64_t leap_draw_ring_room(const leap_draw_ring *ring);

/* The ring must have room. */
leap_status leap_draw_ring_add(leap_draw_ring *ring, const leap_raw_draw *draw,
                               const double *position, leap_error *err);

/* As leap_engine_take_draw. */
leap_status leap_draw_ring_take(leap_draw_ring *ring, leap_draw **draw, leap_error *err);

#endif
