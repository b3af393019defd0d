"""The variables of README.md, each in a process that `simulate` starts."""

import ctypes as c
import json
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from bindings import (
    GLOBAL,
    CallError,
    Gpu,
    allocate,
    cuda,
    end_capture,
    new_stream,
    pinned,
    python_command,
    simulate,
    upload,
)

LIST_DEVICES = """
import ctypes as c
cuda, n, uuid = c.CDLL("libcuda.so.1"), c.c_int(), c.create_string_buffer(16)
print(cuda.cuDeviceGetCount(c.byref(n)), cuda.cuInit(0), cuda.cuDeviceGetCount(c.byref(n)))
for i in range(n.value):
    cuda.cuDeviceGetUuid_v2(uuid, i)
    print(uuid.raw[3])
"""


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "3 0 0 0 1 2 3"),
        ({"LEAP_SIM_DEVICES": 0}, "3 100 3"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "3 100 3"),
        ({"CUDA_VISIBLE_DEVICES": "3,1,-1,2"}, "3 0 0 3 1"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-00000002-7369"}, "3 0 0 2"),
        ({"CUDA_VISIBLE_DEVICES": "1,1"}, "3 101 3"),
    ],
)
def test_visible_devices(settings, expected, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    done = simulate([sys.executable, "-c", LIST_DEVICES], **settings)
    assert done.stdout.split() == expected.split()


def test_the_device_describes_itself(gpu, monkeypatch):
    monkeypatch.setenv("LEAP_SIM_CAPABILITY", "86")
    monkeypatch.setenv("LEAP_SIM_MULTIPROCESSORS", "7")
    monkeypatch.setenv("LEAP_SIM_DRIVER_VERSION", "12040")
    name = c.create_string_buffer(64)
    cuda.cuDeviceGetName(name, 64, 0)
    assert b"Simulated" in name.value
    assert [cuda.get("cuDeviceGetAttribute", which, 0) for which in (75, 76, 16)] == [8, 6, 7]
    assert cuda.get("cuDriverGetVersion") == 12040


@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        ({"LEAP_SIM_WITHOUT": "nccl,driver"}, 1, "libcuda.so.1"),
        ({"LEAP_SIM_WITHOUT": "cuda"}, 2, "not 'cuda'"),
        ({"LEAP_SIM_DEVICES": "4x"}, 2, "LEAP_SIM_DEVICES has '4x'"),
        ({"LEAP_SIM_FAIL": "cuInit:first"}, 2, "LEAP_SIM_FAIL has 'first'"),
        ({"LEAP_BUILD_DIR": Path(__file__).parent}, 77, "no simulated GPU"),
    ],
)
def test_missing_libraries_and_bad_settings(settings, status, words):
    done = simulate([sys.executable, "-c", LIST_DEVICES], **settings)
    assert done.returncode == status
    assert words in done.stderr


def allocate_and_launch(cubin_file):
    with Gpu(Path(cubin_file).read_bytes()) as gpu:
        for _ in range(4):
            try:
                allocate(8)
                gpu.launch("bounded")
                cuda.cuCtxSynchronize()
                print("ok")
            except CallError as error:
                print(str(error).removeprefix("CUDA_ERROR_"))


def test_injected_failures(cubin_file):
    done = simulate(
        python_command(allocate_and_launch, cubin_file),
        LEAP_SIM_FAIL="cuMemAlloc@4,cuMemAlloc:2@5,kernel:2:214",
        OMPI_COMM_WORLD_RANK=5,
    )
    assert done.stdout.split() == ["ok", "OUT_OF_MEMORY", "ECC_UNCORRECTABLE", "ECC_UNCORRECTABLE"]


def do_some_of_everything(cubin_file):
    with Gpu(Path(cubin_file).read_bytes()) as gpu:
        device, seen, stream = upload(np.zeros(64)), pinned(3), new_stream()
        cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
        gpu.launch("add", device, 1, stream=stream)
        gpu.launch("add", device, 1, stream=stream)
        cuda.cuMemcpyDtoHAsync_v2(seen.ctypes.data, device, 24, stream)
        graph = end_capture(stream)
        for _ in range(5):
            cuda.cuGraphLaunch(graph, stream)
        for _ in range(2):
            with suppress(CallError):
                cuda.cuStreamQuery(stream)
        gpu.launch("bounded")
        cuda.cuMemcpyDtoD_v2(device, device + 40, 40)
        cuda.cuMemsetD8_v2(device, 0, 8)
        with suppress(CallError):
            allocate(0)
        cuda.cuMemFree_v2(device)


def test_counters_and_the_log(cubin_file, tmp_path):
    command = python_command(do_some_of_everything, cubin_file)
    simulate(command, LEAP_SIM_COUNTERS=tmp_path, LEAP_SIM_LOG=tmp_path).check_returncode()
    (path,) = tmp_path.glob("rank0-*.json")
    counters = json.loads(path.read_text())
    assert counters.pop("calls")["cuStreamQuery"] == 2
    assert counters.pop("kernels") == {"add": 10, "bounded": 1}
    assert +Counter(counters) == {
        "uploads": 1,
        "upload_bytes": 512,
        "downloads": 5,
        "download_bytes": 120,
        "device_copies": 1,
        "device_copy_bytes": 40,
        "memsets": 1,
        "launches": 11,
        "graph_launches": 5,
        "graph_instantiations": 1,
        "allocations": 1,
        "allocation_bytes": 512,
        "host_allocations": 1,
        "host_allocation_bytes": 24,
        "frees": 1,
        "synchronisations": 4,  # the upload and its wait, the second query, and the free
        "module_loads": 1,
        "violations": 1,
    }
    lines = [json.loads(line) for line in path.with_suffix(".jsonl").read_text().splitlines()]
    calls = [line.pop("call") for line in lines]
    first = calls.index("cuGraphLaunch")
    assert calls[first : first + 7] == ["cuGraphLaunch"] * 5 + ["cuStreamQuery", "cuLaunchKernel"]
    assert [line.pop("kernels") for line in lines if "kernels" in line][:5] == [{"add": 2}] * 5
    assert sum(map(Counter, lines), Counter()) == +Counter(counters)
