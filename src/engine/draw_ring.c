#include "engine/draw_ring.h"

#include <string.h>

#include "base/minmax.h"
#include "base/shape.h"

enum { RING_BYTES = 1 << 20, RING_DRAWS = 512, VALUE_BYTES = 16 << 20 };

bool leap_draw_ring_is_needed(const leap_model *model, const leap_comm *group)
{
    return leap_comm_rank(group) == 0 || leap_model_describe(model)->writes_together;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return leap_max(leap_min(value, most), least);
}

/* The bytes of a whole draw, not of this shard's values, so that every shard's ring is as long. */
static int64_t count_whole_bytes(const leap_model_info *info)
{
    int64_t n_values = info->parameters.n_all;
    for (const leap_output *o = info->outputs; o < info->outputs + info->n_outputs; o++)
        n_values += clamp(leap_shape_count_of(o->rank, o->dims), 0, RING_BYTES);
    return n_values * (int64_t)sizeof(double);
}

void leap_draw_ring_init(leap_draw_ring *ring, leap_allocations *memory,
                         const leap_engine_options *options, leap_draw_writer *writer,
                         int64_t n_min)
{
    const leap_model_info *info = leap_model_describe(options->model);
    *ring = (leap_draw_ring){
        .writer = writer,
        .first_chain = options->first_chain,
        .is_shared = leap_comm_size(options->group) > 1 && info->writes_together,
        .n_parameters = info->n_parameters,
        .n_values = info->n_values,
    };
    const int64_t value_bytes = ring->n_values * (int64_t)sizeof(double);
    ring->capacity = clamp(RING_BYTES / (count_whole_bytes(info) + 1), n_min, RING_DRAWS);
    ring->n_buffers =
        ring->is_shared ? 1 : clamp(VALUE_BYTES / (value_bytes + 1), 1, ring->capacity);
    ring->draws = LEAP_ZEROS(memory, leap_draw, ring->capacity);
    ring->positions = LEAP_ZEROS(memory, double, ring->capacity * ring->n_parameters);
    if (ring->positions) /* which calloc may have touched, long before the first draw */
        leap_allocations_discard(ring->positions,
                                 (size_t)(ring->capacity * ring->n_parameters) * sizeof(double));
    ring->values = LEAP_ZEROS(memory, double, ring->n_buffers * ring->n_values);
}

int64_t leap_draw_ring_room(const leap_draw_ring *ring)
{
    return ring->capacity - ring->n_kept;
}

static leap_status write_values(leap_draw_ring *ring, leap_draw *draw, int64_t place,
                                leap_error *err)
{
    double *values = ring->values + place * ring->n_values;
    bool is_rejected = false;
    leap_status st =
        leap_draw_writer_write(ring->writer, draw->position, ring->first_chain + draw->chain,
                               draw->iteration, values, &is_rejected, err);
    if (is_rejected && ring->first_rejection.message[0] == '\0')
        ring->first_rejection = *err;
    draw->values = values;
    draw->rejection = is_rejected ? &ring->first_rejection : NULL;
    return st;
}

leap_status leap_draw_ring_add(leap_draw_ring *ring, const leap_raw_draw *draw,
                               const double *position, leap_error *err)
{
    double *copy = ring->positions + ring->n_kept * ring->n_parameters;
    memcpy(copy, position, (size_t)ring->n_parameters * sizeof *copy);
    leap_draw *kept = &ring->draws[ring->n_kept];
    *kept = (leap_draw){.chain = (int)draw->chain,
                        .iteration = draw->iteration,
                        .transition = draw->transition,
                        .position = copy};
    const bool is_now = !ring->is_shared && ring->n_kept < ring->n_buffers;
    leap_status st = is_now ? write_values(ring, kept, ring->n_kept, err) : LEAP_OK;
    ring->n_kept += st == LEAP_OK;
    return st;
}

leap_status leap_draw_ring_take(leap_draw_ring *ring, leap_draw **draw, leap_error *err)
{
    *draw = NULL;
    if (ring->n_taken == ring->n_kept) {
        ring->n_taken = ring->n_kept = 0;
        return LEAP_OK;
    }
    leap_draw *next = &ring->draws[ring->n_taken++];
    leap_status st = next->values ? LEAP_OK : write_values(ring, next, 0, err);
    if (st == LEAP_OK)
        *draw = next;
    return st;
}
