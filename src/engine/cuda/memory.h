/* Whether an engine fits its GPU's memory, and how many ranks would. Local. */
#ifndef LEAP_ENGINE_CUDA_MEMORY_H
#define LEAP_ENGINE_CUDA_MEMORY_H

#include "engine/cuda/queue.h"

/* Bytes on this rank's GPU. They are doubles, so that no size that a program asks for overflows. */
typedef struct {
    double data_bytes;  /* shared out by more shards, if the program has rows */
    double chain_bytes; /* shared out by more chain groups */
    double fixed_bytes;
} leap_cuda_memory_need;

/* This rank's part of the run. */
typedef struct {
    int n_chains, n_shards, n_groups;
    bool has_rows;
} leap_cuda_memory_layout;

/* need includes what the queue holds already. Fails with LEAP_BAD_INPUT if it does not fit. */
leap_status leap_cuda_memory_check(leap_queue *queue, const leap_cuda_memory_need *need,
                                   const leap_cuda_memory_layout *layout, leap_error *err);

#endif
