/* Runs the divided loops of a draw on the GPU, on a stream of their own: the engine's side of
 * kernels/model/draws.h. Local. */
#ifndef LEAP_ENGINE_CUDA_DRAWS_H
#define LEAP_ENGINE_CUDA_DRAWS_H

#include "engine/cuda/memory.h"
#include "model/compiled.h"
#include "model/draw_writer.h"

typedef struct leap_cuda_draws leap_cuda_draws;

/* Takes no device memory yet. *out is NULL if the host computes all of a draw, which the calls
 * below accept. It lasts as long as the queue. */
leap_status leap_cuda_draws_create(leap_queue *queue, CUmodule module,
                                   const leap_compiled_model *model, leap_cuda_draws **out,
                                   leap_error *err);

/* Adds the device memory of leap_cuda_draws_upload. */
void leap_cuda_draws_count(const leap_cuda_draws *draws, leap_cuda_memory_need *need);
/* Takes all the memory, and enqueues on the queue's stream the upload of the data that the density
 * does not read. image is a host copy of leap_pass.data. */
void leap_cuda_draws_upload(leap_cuda_draws *draws, const char *image);

/* From here on, the writer computes its draws with the GPU. */
void leap_cuda_draws_serve(leap_cuda_draws *draws, leap_draw_writer *writer);

#endif
