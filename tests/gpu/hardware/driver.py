"""Asks the CUDA driver about the first GPU, and times copies within its memory. Prints JSON.

It is a process of its own, so that its context is gone before leapshard starts.
"""

import ctypes
import json
import os
import statistics
import sys
import time
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

# From cuda.h.
COMPUTE_MODE = 20
COMPUTE_MODE_DEFAULT = 0

TILE_BYTES = 1 << 20
COPIES_PER_RUN = 8


class Driver:
    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            sys.exit(f"no CUDA driver: {error}")
        self.call("cuInit", 0)

    def call(self, function: str, *arguments: object) -> None:
        if result := self.library[function](*arguments):
            name = c_char_p()
            self.library.cuGetErrorName(result, byref(name))
            sys.exit(f"{function} gave {(name.value or b'error').decode()} ({result})")

    def number(self, function: str, *arguments: object) -> int:
        value = c_int()
        self.call(function, byref(value), *arguments)
        return value.value

    def text(self, function: str, device: int) -> str:
        value = ctypes.create_string_buffer(256)
        self.call(function, value, len(value), device)
        return value.value.decode()


def copy_bandwidth(driver: Driver, n_bytes: int) -> float:
    """Bytes read plus bytes written in a second. n_bytes is TILE_BYTES times a power of two."""
    source, target = c_uint64(), c_uint64()
    for buffer in (source, target):
        driver.call("cuMemAlloc_v2", byref(buffer), c_size_t(n_bytes))
    # Zeros can move faster than real data.
    tile = os.urandom(TILE_BYTES)
    driver.call("cuMemcpyHtoD_v2", source, tile, c_size_t(TILE_BYTES))
    filled = TILE_BYTES
    while filled < n_bytes:
        driver.call("cuMemcpyDtoD_v2", c_uint64(source.value + filled), source, c_size_t(filled))
        filled *= 2

    times_s = []
    for _ in range(11):
        driver.call("cuCtxSynchronize")
        begin_s = time.perf_counter()
        for _ in range(COPIES_PER_RUN):
            driver.call("cuMemcpyDtoD_v2", target, source, c_size_t(n_bytes))
        driver.call("cuCtxSynchronize")
        times_s.append(time.perf_counter() - begin_s)

    arrived = ctypes.create_string_buffer(TILE_BYTES)
    last_tile = c_uint64(target.value + n_bytes - TILE_BYTES)
    driver.call("cuMemcpyDtoH_v2", arrived, last_tile, c_size_t(TILE_BYTES))
    if arrived.raw != tile:
        sys.exit("a copy within the GPU's memory changed the data")
    for buffer in (source, target):
        driver.call("cuMemFree_v2", buffer)
    return 2 * n_bytes * COPIES_PER_RUN / statistics.median(times_s)


def describe(driver: Driver) -> dict[str, Any]:
    device = driver.number("cuDeviceGet", 0)
    name = driver.text("cuDeviceGetName", device)
    is_simulated = "simulated" in name.lower()
    context, free, total = c_void_p(), c_size_t(), c_size_t()
    driver.call("cuDevicePrimaryCtxRetain", byref(context), device)
    driver.call("cuCtxSetCurrent", context)
    driver.call("cuMemGetInfo_v2", byref(free), byref(total))
    # Far more than any cache holds.
    n_bytes = 2 * TILE_BYTES if is_simulated else min(1 << 31, 1 << (free.value.bit_length() - 3))
    bandwidth = copy_bandwidth(driver, n_bytes)
    driver.call("cuDevicePrimaryCtxRelease_v2", device)
    version = driver.number("cuDriverGetVersion")
    mode = driver.number("cuDeviceGetAttribute", COMPUTE_MODE, device)
    return {
        "name": name,
        "count": driver.number("cuDeviceGetCount"),
        "bus_id": driver.text("cuDeviceGetPCIBusId", device),
        "cuda_version": f"{version // 1000}.{version % 1000 // 10}",
        "is_simulated": is_simulated,
        "is_shareable": mode == COMPUTE_MODE_DEFAULT,
        "copy_bytes_per_s": None if is_simulated else bandwidth,
    }


if __name__ == "__main__":
    print(json.dumps(describe(Driver())))
