/* The parts of the device process: main.cpp serves the driver, and scheduler.cpp runs blocks. */
#ifndef LEAP_SIMULATOR_DEVICE_H
#define LEAP_SIMULATOR_DEVICE_H

#include <cuda.h>

#include "../common/protocol.h"

namespace sim
{
/* Reports the error, with the kernel and thread that were running, and exits. */
[[noreturn]] __attribute__((format(printf, 2, 3))) void fault(CUresult code, const char *format,
                                                              ...);

void seed_orders(uint64_t seed);
uint32_t random_bits();

/* Runs the block that blockIdx and blockDim describe, to its end. */
void run_block(const sim_kernel &kernel, void *const *arguments);
} // namespace sim

#endif
