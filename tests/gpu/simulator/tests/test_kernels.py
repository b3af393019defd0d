"""Kernels compute what the CUDA programming guide says, and faulty ones are caught."""

import ctypes as c
import math
from pathlib import Path

import numpy as np
import pytest
from bindings import CallError, Gpu, allocate, compile_cubin, cuda, nvrtc, upload
from scipy import special

LANES = np.arange(32)


def test_every_thread_of_every_block_runs_once(gpu):
    out = gpu.run("indices", 12 * 60, grid=(2, 3, 2), block=(5, 4, 3))
    assert (out.reshape(12, 60) == 1000 * np.arange(12)[:, None] + np.arange(60) % 32).all()


def test_arguments_of_any_size_arrive(gpu):
    class Mixed(c.Structure):
        _fields_ = (("letter", c.c_int8), ("values", c.c_double * 40))

    large = Mixed(20, tuple(range(40)))
    assert gpu.run("arguments", 1, c.c_int8(1), large, c.c_int(300), dtype=float) == [360]


@pytest.mark.parametrize("n", [32, 128, 1024])
def test_block_sums(gpu, n):
    out = gpu.run("sums", 3 * n, 2, grid=(3, 1, 1), block=(n, 1, 1), dtype=float)
    assert (out.reshape(3, n) == n * (n - 1) / 2 + 2 * n * np.arange(3)[:, None]).all()


def test_warp_operations(gpu):
    peers = [sum(1 << j for j in range(i % 3, 32, 3)) for i in range(32)]
    expected = [
        LANES // 8 * 8 + 3,
        np.where(LANES % 16 >= 3, LANES - 3, LANES),
        np.where(LANES % 16 < 13, LANES + 3, LANES),
        np.where(LANES & 8, LANES - 8, LANES),  # a later group may read an earlier one only
        peers[0],
        2,
        peers,
        [-sum(range(i % 3, 32, 3)) for i in range(32)],
        -5,
        2**32 - 1,
        peers,
        5,
        2,
    ]
    for row, values in zip(
        gpu.run("warp_operations", 13 * 32).reshape(13, 32), expected, strict=True
    ):
        np.testing.assert_array_equal(row, values)


def test_active_masks_follow_branches_and_may_split(gpu):
    masks = abs(gpu.run("divergent", 64 * 32, grid=(64, 1, 1))).reshape(64, 32)
    branch = np.where(LANES % 2, 0xAAAAAAAA, 0x55555555)
    assert (masks >> LANES & 1).all()
    assert not (masks & ~branch).any()
    assert 0.5 < (masks == branch).mean() < 1
    for row in masks:
        assert all(row[j] == mask for mask in row for j in LANES if mask >> j & 1)


def test_nobody_waits_for_threads_that_have_exited(gpu):
    assert list(gpu.run("early_exit", 40, block=(96, 1, 1))) == [4032] * 32 + [4008] * 8


def test_a_thread_may_spin_on_an_atomic(gpu):
    assert list(gpu.run("relay", 65, block=(64, 1, 1))[:64]) == list(range(64))


def test_the_seed_decides_the_order(cubin, monkeypatch):
    def order(seed):
        monkeypatch.setenv("LEAP_SIM_SEED", str(seed))
        with Gpu(cubin) as gpu:
            counter = upload(np.zeros(1, np.int64))
            return gpu.run("tickets", 5 * 128, counter, grid=(5, 1, 1), block=(128, 1, 1))

    orders = np.array([order(seed) for seed in range(12)])
    assert (np.sort(orders) == np.arange(5 * 128)).all()
    assert (order(3) == orders[3]).all()
    first = orders.argmin(axis=1)
    for level in (first // 128, first // 32 % 4, first % 32):
        assert len(set(level)) > 2


@pytest.mark.parametrize(
    ("distance", "barrier", "is_safe"), [(1, 0, False), (1, 1, True), (32, 1, False), (32, 2, True)]
)
def test_a_missing_barrier_shows(gpu, distance, barrier, is_safe):
    out = gpu.run("neighbours", 64, distance, barrier, block=(64, 1, 1), dtype=float)
    assert (out == 1).all() == is_safe


def test_shared_memory_is_poisoned_for_each_block(gpu):
    out = gpu.run("stale_shared", 6, grid=(3, 1, 1), block=(1, 1, 1), shared=8, dtype=float)
    assert np.isnan(out).all()


@pytest.mark.parametrize("x", [1e-12, 1e-5, 0.3, 0.5, 0.999])
def test_functions_that_the_c_library_lacks(gpu, x):
    expected = [math.sin(math.pi * min(x, 1 - x)), math.sin(math.pi * (0.5 - x))]
    expected += [special.erfcx(x), special.erfcx(400 * x), special.erfinv(x), special.erfcinv(x)]
    expected += [special.ndtr(x), special.ndtri(x), x**-0.5]
    out = gpu.run("mathematics", 9, c.c_double(x), dtype=float)
    np.testing.assert_allclose(out, expected, rtol=1e-13, atol=1e-18, equal_nan=False)


@pytest.mark.parametrize(
    ("kernel", "code", "words"),
    [
        ("split_barrier", "LAUNCH_FAILED", "cannot complete: other threads wait at test.cu:"),
        ("missing_lane", "LAUNCH_FAILED", "names lane 5, which waits at test.cu:"),
        ("unlike_masks", "LAUNCH_FAILED", "its mask 0x3 names lane 1"),
        ("exited_source", "LAUNCH_FAILED", "reads lane 5, which is absent"),
        ("unnamed_source", "LAUNCH_FAILED", "reads lane 9, which is absent"),
        ("unnamed_self", "LAUNCH_FAILED", "leaves out the calling lane"),
        ("misaligned", "MISALIGNED_ADDRESS", "misaligned"),
        ("past_dynamic_shared", "ILLEGAL_ADDRESS", "dynamic shared memory"),
        ("past_static_shared", "ILLEGAL_ADDRESS", "(31,0,0): an index out of bounds at test.cu:"),
        ("long_shift", "LAUNCH_FAILED", "a shift by too many bits"),
        ("zero_divisor", "LAUNCH_FAILED", "division by zero"),
        ("much_local_memory", "ILLEGAL_ADDRESS", "not device memory"),
        ("trap", "LAUNCH_FAILED", "a trap"),
    ],
)
def test_faults_are_named_and_stick(gpu, capfd, kernel, code, words):
    gpu.launch(kernel, allocate(256))
    for later_call in (cuda.cuCtxSynchronize, lambda: allocate(8), lambda: cuda.cuStreamQuery(0)):
        with pytest.raises(CallError, match=code):
            later_call()
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith(f"simulated GPU: kernel {kernel}")
    assert words in line


@pytest.mark.parametrize(
    "shape",
    [
        {"grid": (0, 1, 1)},
        {"grid": (2**31, 1, 1)},
        {"grid": (1, 65536, 1)},
        {"grid": (1, 1, 65536)},
        {"block": (0, 1, 1)},
        {"block": (1025, 1, 1)},
        {"block": (33, 32, 1)},
        {"block": (1, 1, 65)},
        {"shared": 48 * 1024 + 1},
    ],
)
def test_launch_limits(gpu, shape):
    with pytest.raises(CallError, match="INVALID_VALUE"):
        gpu.launch("store", allocate(8), 0, **shape)
    assert gpu.run("store", 1, 0, grid=(1, 65535, 1), block=(1, 1, 1)) == [1]


def test_launch_bounds_and_opting_in_to_shared_memory(gpu):
    gpu.launch("bounded", block=(64, 1, 1))
    with pytest.raises(CallError, match="INVALID_VALUE"):
        gpu.launch("bounded", block=(65, 1, 1))
    max_dynamic_shared = 8
    with pytest.raises(CallError, match="INVALID_VALUE"):
        cuda.cuFuncSetAttribute(gpu.function("bounded"), max_dynamic_shared, 228 * 1024)
    cuda.cuFuncSetAttribute(gpu.function("bounded"), max_dynamic_shared, 200 * 1024)
    gpu.launch("bounded", shared=200 * 1024)
    cuda.cuCtxSynchronize()


def test_static_shared_memory_has_a_limit():
    source = 'extern "C" __global__ void large() { __shared__ char bytes[48 * 1024 + 1]; }'
    with Gpu(compile_cubin(source)) as gpu, pytest.raises(CallError, match="INVALID_VALUE"):
        gpu.launch("large")


@pytest.mark.parametrize("name", ["mangled", "absent"])
def test_only_kernels_with_c_linkage_are_found(gpu, name):
    with pytest.raises(CallError, match="NOT_FOUND"):
        gpu.function(name)


@pytest.mark.parametrize(("option", "expected"), [("--fmad=false", 0), ("--fmad=true", -(2**-60))])
def test_headers_macros_and_fusing(option, expected):
    if expected and " fma " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU cannot fuse")
    source = """
        #include "folder/product.h"
        #if __CUDACC__ && __CUDACC_RTC__ && __CUDA_ARCH__ == 900 && !__GNUC__ && !__x86_64__
        extern "C" __global__ void NAME(double *out, double x) { *out = PRODUCT - 1; }
        #endif"""
    headers = {"folder/product.h": "#define PRODUCT (1 + x) * (1 - x)"}
    with Gpu(compile_cubin(source, option, "-DNAME=fuse", headers=headers)) as gpu:
        assert gpu.run("fuse", 1, c.c_double(2**-30), dtype=float) == [expected]


@pytest.mark.parametrize(
    ("source", "option", "words"),
    [
        ("#include <stdint.h>", "-DA", "COMPILATION: test.cu:1.*stdint.h"),
        ("\n\n__device__ double x = INFINITY;", "-DA", "(?s)COMPILATION.*test.cu:3.*INFINITY"),
        ("", "-O3", "INVALID_OPTION"),
        ("", "-arch=sm_70", "INVALID_OPTION"),
    ],
)
def test_what_nvrtc_refuses(source, option, words):
    with pytest.raises(CallError, match=words):
        compile_cubin(source, option)


def test_a_header_is_known_only_by_its_whole_name():
    headers = {"folder/a.h": '#include "b.h"', "folder/b.h": ""}
    with pytest.raises(CallError, match=r"(?s)COMPILATION.*folder/a\.h:1.*b\.h"):
        compile_cubin('#include "folder/a.h"', headers=headers)


def test_no_real_nvrtc_has_this_version():
    minor = c.c_int()
    nvrtc.get("nvrtcVersion", c.byref(minor), kind=c.c_int)
    assert minor.value >= 1000


@pytest.mark.parametrize(
    ("variable", "value", "code"),
    [
        ("LEAP_SIM_CAPABILITY", "80", "NO_BINARY_FOR_GPU"),
        ("LEAP_SIM_CAPABILITY", "100", "NO_BINARY_FOR_GPU"),
        ("LEAP_SIM_DRIVER_VERSION", "11080", "INVALID_IMAGE"),
    ],
)
def test_a_cubin_needs_its_architecture_and_driver(cubin, monkeypatch, variable, value, code):
    monkeypatch.setenv(variable, value)
    with Gpu(), pytest.raises(CallError, match=code):
        cuda.get("cuModuleLoadData", cubin)


def test_foreign_and_damaged_cubins_are_refused(gpu, cubin):
    for image in (b"\x7fELF" + bytes(100), cubin[:-1] + b"\x55"):
        with pytest.raises(CallError, match="INVALID_IMAGE"):
            cuda.get("cuModuleLoadData", image)
    assert gpu.run("store", 1, 0) == [1]
