/* How the threads of a block share the density's loops outside the rows, on a GPU. */
#ifndef LEAP_COMPILER_SCHEDULE_CUDA_THREADS_H
#define LEAP_COMPILER_SCHEDULE_CUDA_THREADS_H

#include "compiler/ir/ir.h"

/* A pass, which sets ir->loop_threads. It refuses a density that prints or calls. */
void leap_schedule_threads(leap_ir *ir);

#endif
