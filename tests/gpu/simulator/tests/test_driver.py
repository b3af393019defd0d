"""Memory, streams, events and graphs keep the rules of cuda.h and the driver's manual."""

import ctypes as c
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from bindings import (
    GLOBAL,
    RELAXED,
    THREAD_LOCAL,
    CallError,
    Gpu,
    allocate,
    cuda,
    download,
    end_capture,
    new_stream,
    pinned,
    python_command,
    record,
    simulate,
    upload,
)


def refused(code):
    return pytest.raises(CallError, match=f"^CUDA_ERROR_{code}$")


def in_another_thread(body):
    context = cuda.get("cuCtxGetCurrent")
    with ThreadPoolExecutor(1, initializer=lambda: cuda.cuCtxSetCurrent(context)) as pool:
        return pool.submit(body).result()


def read_device_memory():
    with Gpu():
        address = allocate(8)
        print("allocated", flush=True)
        c.string_at(address, 8)


def test_the_host_cannot_touch_device_memory():
    done = simulate(python_command(read_device_memory))
    assert (done.stdout, done.returncode) == ("allocated\n", -signal.SIGSEGV)


def die_during_an_endless_kernel(cubin_file):
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, lambda *_: None)
    with Gpu(Path(cubin_file).read_bytes()) as gpu:
        os.killpg(os.getpid(), signal.SIGTERM)
        print(gpu.run("store", 1, 0)[0], flush=True)
        gpu.launch("relay", allocate(512))
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        cuda.cuCtxSynchronize()


def test_the_device_ignores_the_signals_of_a_job_and_ends_with_its_host(cubin_file):
    """A device that lived on would keep the output open."""
    done = simulate(python_command(die_during_an_endless_kernel, cubin_file))
    assert (done.stdout, done.returncode) == ("1\n", -signal.SIGALRM)


def test_new_memory_is_poisoned_and_aligned(gpu):
    address = allocate(8000)
    assert address % 256 == 0
    assert np.isnan(download(address, 1000, float)).all()
    assert (abs(download(address, 2000, np.int32)) > 10**9).all()


@pytest.mark.parametrize(("n", "index"), [(32, 32), (5, 5), (5, 31), (5, -1), (512, -1), (5, 9999)])
def test_writes_out_of_bounds(gpu, n, index):
    assert gpu.run("store", n, n - 1)[-1] == 1
    with refused("ILLEGAL_ADDRESS"):
        gpu.run("store", n, index)


def test_kernels_touch_pinned_memory_but_no_other_of_the_host(gpu, capfd):
    locked, ordinary = pinned(1), np.zeros(1, np.int64)
    gpu.launch("store", locked.ctypes.data, 0)
    cuda.cuCtxSynchronize()
    gpu.launch("store", ordinary.ctypes.data, 0)
    with refused("ILLEGAL_ADDRESS"):
        cuda.cuCtxSynchronize()
    assert (locked, ordinary) == (1, 0)
    assert "not device memory" in capfd.readouterr().err


def test_freed_memory_is_gone(gpu):
    address = allocate(8)
    cuda.cuMemFree_v2(address)
    allocate(8)
    with refused("INVALID_VALUE"):
        cuda.cuMemFree_v2(address)
    gpu.launch("store", address, 0)
    with refused("ILLEGAL_ADDRESS"):
        cuda.cuCtxSynchronize()


def test_bad_ranges_and_handles(gpu):
    device, host, locked = allocate(64), np.zeros(9), pinned(4).ctypes.data
    for bad_call in (
        lambda: allocate(0),
        lambda: cuda.cuMemcpyHtoD_v2(device, host.ctypes.data, 65),
        lambda: cuda.cuMemcpyHtoD_v2(host.ctypes.data, host.ctypes.data, 8),
        lambda: cuda.cuMemcpyHtoD_v2(device, device + 8, 8),
        lambda: cuda.cuMemcpyDtoHAsync_v2(locked, device, 40, 0),
        lambda: cuda.cuMemcpyDtoD_v2(device, device + 8, 16),
        lambda: cuda.cuMemsetD32Async(device + 2, 0, 1, 0),
        lambda: cuda.cuMemFree_v2(device + 8),
        lambda: cuda.cuMemFree_v2(locked),
    ):
        with refused("INVALID_VALUE"):
            bad_call()
    stream = new_stream()
    cuda.cuStreamDestroy_v2(stream)
    with refused("INVALID_HANDLE"):
        cuda.cuStreamQuery(stream)


def test_memory_runs_out(gpu, monkeypatch):
    monkeypatch.setenv("LEAP_SIM_MEMORY", "10000")
    address = allocate(6000)
    total = c.c_size_t()
    assert (cuda.get("cuMemGetInfo_v2", c.byref(total)), total.value) == (4000, 10000)
    with refused("OUT_OF_MEMORY"):
        allocate(4001)
    cuda.cuMemFree_v2(address)
    allocate(10000)


def test_a_context_is_current_to_one_thread_until_it_is_released():
    with Gpu(), ThreadPoolExecutor(1) as pool:
        stream = new_stream()
        with refused("INVALID_CONTEXT"):
            pool.submit(allocate, 8).result()
    for late_call in (lambda: allocate(8), lambda: cuda.cuStreamQuery(stream)):
        with refused("CONTEXT_IS_DESTROYED"):
            late_call()


def test_only_awaited_work_runs(gpu):
    seen, stream = pinned(32), new_stream()
    gpu.launch("add", seen.ctypes.data, 1, stream=stream)
    event = record(stream)
    gpu.launch("add", seen.ctypes.data, 10, stream=stream)
    cuda.cuStreamSynchronize(new_stream())
    cuda.cuStreamSynchronize(0)
    assert seen[0] == 0
    cuda.cuEventSynchronize(event)
    assert seen[0] == 1
    with refused("NOT_READY"):
        cuda.cuStreamQuery(stream)
    assert seen[0] == 1
    cuda.cuStreamQuery(stream)
    assert seen[0] == 11


@pytest.mark.parametrize("is_ordered", [False, True])
def test_streams_are_ordered_only_by_events(gpu, is_ordered):
    device, seen = upload(np.zeros(32, np.int64)), pinned(32)
    compute, copy = new_stream(), new_stream()
    gpu.launch("add", device, 1, stream=compute)
    if is_ordered:
        cuda.cuStreamWaitEvent(copy, record(compute), 0)
    cuda.cuMemcpyDtoHAsync_v2(seen.ctypes.data, device, 256, copy)
    cuda.cuStreamSynchronize(copy)
    assert seen[0] == is_ordered


@pytest.mark.parametrize(("seed", "expected"), [("1", 0), ("2", 1)])
def test_with_even_seeds_other_streams_overtake(gpu, monkeypatch, seed, expected):
    monkeypatch.setenv("LEAP_SIM_SEED", seed)
    device, seen, copy = upload(np.zeros(32, np.int64)), pinned(1), new_stream()
    cuda.cuMemcpyDtoHAsync_v2(seen.ctypes.data, device, 8, copy)
    gpu.launch("add", device, 1, stream=new_stream())
    cuda.cuStreamSynchronize(copy)
    assert seen[0] == expected


@pytest.mark.parametrize(("flags", "expected"), [(0, 7), (1, 0)])
def test_only_blocking_streams_are_ordered_with_the_legacy_stream(gpu, flags, expected):
    device, seen, stream = upload(np.zeros(32, np.int64)), pinned(1), new_stream(flags)
    cuda.cuMemcpyHtoD_v2(device, c.byref(c.c_int64(7)), 8)
    cuda.cuMemcpyDtoHAsync_v2(seen.ctypes.data, device, 8, stream)
    cuda.cuStreamSynchronize(stream)
    assert seen[0] == expected
    gpu.launch("add", device, 7, stream=stream)
    assert download(device, 2)[1] == expected


def test_pinned_sources_are_read_late_and_pageable_ones_at_once(gpu):
    device, locked, ordinary = allocate(16), pinned(1), np.zeros(1, np.int64)
    cuda.cuMemcpyHtoDAsync_v2(device, locked.ctypes.data, 8, 0)
    cuda.cuMemcpyHtoDAsync_v2(device + 8, ordinary.ctypes.data, 8, 0)
    locked[0] = ordinary[0] = 5
    assert list(download(device, 2)) == [5, 0]


def test_event_times(gpu, monkeypatch):
    monkeypatch.setenv("LEAP_SIM_KERNEL_US", "250")
    start = record(0)
    for _ in range(3):
        gpu.launch("bounded")
    end, untimed = record(0), record(0, flags=2)
    with refused("NOT_READY"):
        cuda.get("cuEventElapsedTime", start, end)
    cuda.cuCtxSynchronize()
    assert cuda.get("cuEventElapsedTime_v2", start, end, kind=c.c_float) == 0.75
    for bad in (untimed, cuda.get("cuEventCreate", 0)):
        with refused("INVALID_HANDLE"):
            cuda.get("cuEventElapsedTime", start, bad)


def test_a_graph_replays_what_was_captured_across_streams(gpu):
    device, seen = upload(np.zeros(32, np.int64)), pinned(32)
    stream, side, amount = new_stream(), new_stream(), c.c_int64(3)
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    gpu.launch("add", device, amount, stream=stream)
    amount.value = 100
    cuda.cuStreamWaitEvent(side, record(stream), 0)
    cuda.cuMemcpyDtoHAsync_v2(seen.ctypes.data, device, 256, side)
    cuda.cuStreamWaitEvent(stream, record(side), 0)
    graph = end_capture(stream)
    cuda.cuCtxSynchronize()
    assert seen[0] == 0
    cuda.cuGraphLaunch(graph, side)
    cuda.cuGraphLaunch(graph, stream)
    cuda.cuGraphExecDestroy(graph)
    cuda.cuStreamSynchronize(stream)
    assert (seen == 6).all()


def merge(stream, _event, _graph):
    other = new_stream()
    cuda.cuStreamBeginCapture_v2(other, RELAXED)
    try:
        cuda.cuStreamWaitEvent(stream, record(other), 0)
    finally:
        end_capture(other)


def end_in_a_fork(stream, _event, _graph):
    fork = new_stream()
    cuda.cuStreamWaitEvent(fork, record(stream), 0)
    end_capture(fork)


@pytest.mark.parametrize(
    ("mistake", "code"),
    [
        (lambda s, e, g: cuda.cuStreamSynchronize(s), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda s, e, g: cuda.cuStreamQuery(s), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda s, e, g: cuda.cuCtxSynchronize(), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda s, e, g: cuda.cuEventQuery(e), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda s, e, g: allocate(8), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda s, e, g: pinned(8), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda s, e, g: cuda.cuGraphLaunch(g, s), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda s, e, g: cuda.cuEventSynchronize(record(s)), "CAPTURED_EVENT"),
        (lambda s, e, g: cuda.cuStreamWaitEvent(s, e, 0), "STREAM_CAPTURE_ISOLATION"),
        (lambda s, e, g: record(0), "STREAM_CAPTURE_IMPLICIT"),
        (merge, "STREAM_CAPTURE_MERGE"),
        (end_in_a_fork, "STREAM_CAPTURE_UNMATCHED"),
    ],
)
def test_mistakes_invalidate_a_capture(gpu, mistake, code):
    stream = new_stream(flags=0)
    event = record(stream)
    cuda.cuStreamBeginCapture_v2(stream, THREAD_LOCAL)
    graph = end_capture(stream)
    cuda.cuStreamBeginCapture_v2(stream, THREAD_LOCAL)
    with refused(code):
        mistake(stream, event, graph)
    with refused("STREAM_CAPTURE_INVALIDATED"):
        gpu.launch("bounded", stream=stream)
    with refused("STREAM_CAPTURE_INVALIDATED"):
        end_capture(stream)
    gpu.launch("bounded", stream=stream)
    cuda.cuStreamSynchronize(stream)


def test_how_a_capture_begins_and_ends(gpu):
    stream, fork = new_stream(), new_stream()
    with refused("STREAM_CAPTURE_UNSUPPORTED"):
        cuda.cuStreamBeginCapture_v2(0, GLOBAL)
    with refused("ILLEGAL_STATE"):
        end_capture(stream)
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    with refused("ILLEGAL_STATE"):
        cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    cuda.cuStreamWaitEvent(fork, record(stream), 0)
    gpu.launch("bounded", stream=fork)
    with refused("STREAM_CAPTURE_UNJOINED"):
        end_capture(stream)
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    with refused("STREAM_CAPTURE_WRONG_THREAD"):
        in_another_thread(lambda: end_capture(stream))


def test_capture_modes_decide_who_may_allocate(gpu):
    stream = new_stream()
    cuda.cuStreamBeginCapture_v2(stream, RELAXED)
    allocate(8)
    end_capture(stream)
    cuda.cuStreamBeginCapture_v2(stream, THREAD_LOCAL)
    in_another_thread(lambda: allocate(8))
    end_capture(stream)
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    with refused("STREAM_CAPTURE_UNSUPPORTED"):
        in_another_thread(lambda: allocate(8))
    with refused("STREAM_CAPTURE_INVALIDATED"):
        end_capture(stream)


def test_releasing_a_context_ends_its_captures():
    with Gpu():
        cuda.cuStreamBeginCapture_v2(new_stream(), GLOBAL)
    with Gpu():
        assert allocate(8)


@pytest.mark.parametrize("code", ["ILLEGAL_ADDRESS", "LAUNCH_FAILED"])
def test_a_graph_must_not_outlive_its_memory_or_module(gpu, code):
    device, stream = allocate(8), new_stream()
    cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
    cuda.cuMemsetD8Async(device, 0, 8, stream)
    gpu.launch("bounded", stream=stream)
    graph = end_capture(stream)
    if code == "ILLEGAL_ADDRESS":
        cuda.cuMemFree_v2(device)
    else:
        cuda.cuModuleUnload(gpu.module)
    cuda.cuGraphLaunch(graph, stream)
    with refused(code):
        cuda.cuStreamSynchronize(stream)
