"""All-reduces across processes, and the ways in which they fail."""

import ctypes as c
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from bindings import (
    GLOBAL,
    CallError,
    Gpu,
    Library,
    cuda,
    download,
    end_capture,
    new_stream,
    python_command,
    simulate,
    upload,
)

RESULTS = ["success", "cuda", "system", "internal", "argument", "usage", "remote", "in progress"]
nccl = Library("libnccl.so.2", lambda _, code: RESULTS[code])
FLOAT64, SUM = 8, 0


class UniqueId(c.Structure):
    _fields_ = (("internal", c.c_char * 128),)


class Config(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("magic", c.c_uint),
        ("version", c.c_uint),
        ("blocking", c.c_int),
    )


def new_id():
    unique = UniqueId()
    nccl.ncclGetUniqueId(c.byref(unique))
    return unique


class Communicator:
    """A non-blocking one."""

    def __init__(self, unique, rank=0, n_ranks=1):
        self.handle = c.c_uint64()
        config = Config(c.sizeof(Config), 0xCAFEBEEF, 0, 0)
        with pytest.raises(CallError, match="in progress"):
            nccl.ncclCommInitRankConfig(
                c.byref(self.handle), n_ranks, unique, rank, c.byref(config)
            )

    def state(self):
        state = c.c_int()
        nccl.ncclCommGetAsyncError(self.handle, c.byref(state))
        return RESULTS[state.value]

    def settle(self):
        while (state := self.state()) == "in progress":
            time.sleep(0.001)
        return state

    def start_sum(self, address, n, stream=0):
        nccl.ncclAllReduce(address, address, n, FLOAT64, SUM, self.handle, stream)

    def sum(self, address, n, stream=0):
        with pytest.raises(CallError, match="in progress"):
            self.start_sum(address, n, stream)
        return self.settle()

    def wait(self, stream=0, n_polls=10**9):
        for _ in range(n_polls):
            with suppress(CallError):
                cuda.cuStreamQuery(stream)
                return "done"
            if (state := self.state()) != "success":
                return state
        return "pending"


def await_file(path):
    while not path.exists():
        time.sleep(0.005)


def join(folder, n_ranks):
    rank, path = int(os.environ["OMPI_COMM_WORLD_RANK"]), Path(folder) / "id"
    if rank == 0:
        path.with_suffix(".new").write_bytes(bytes(new_id()))
        path.with_suffix(".new").rename(path)
    await_file(path)
    return rank, Communicator(UniqueId.from_buffer_copy(path.read_bytes()), rank, n_ranks)


def run_pair(function, folder, *arguments, **settings):
    """Not under mpirun, which would end one rank as soon as the other died."""
    command = python_command(function, str(folder), *arguments)
    with ThreadPoolExecutor(2) as pool:
        ranks = pool.map(lambda r: simulate(command, OMPI_COMM_WORLD_RANK=r, **settings), (0, 1))
        return [done.stdout.strip() for done in ranks]


def contribution(rank):
    return np.random.default_rng(rank).normal(size=100_000)


def sum_in_a_graph(folder):
    with Gpu(device=int(os.environ["OMPI_COMM_WORLD_RANK"])):
        rank, comm = join(folder, 3)
        comm.settle()
        device, stream = upload(contribution(rank)), new_stream(flags=0)
        comm.sum(device, 100_000, stream)
        cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
        comm.sum(device, 10, stream)
        graph = end_capture(stream)
        for _ in range(4):
            cuda.cuGraphLaunch(graph, stream)
        np.save(f"{folder}/{rank}.npy", download(device, 100_000, float))
        cuda.cuGraphExecDestroy(graph)
        nccl.ncclCommDestroy(comm.handle)


def test_ranks_get_the_same_sums_directly_and_from_graphs(tmp_path):
    mpirun = [os.environ.get("LEAP_MPIEXEC", "mpirun"), "-n", "3"]
    done = simulate([*mpirun, *python_command(sum_in_a_graph, str(tmp_path))])
    assert done.returncode == 0, done.stderr
    assert "simulated GPU" not in done.stderr
    expected = sum(map(contribution, range(3)))
    expected[:10] *= 3**4
    results = np.array([np.load(tmp_path / f"{rank}.npy") for rank in range(3)])
    assert (results == results[0]).all()
    assert abs(results[0] - expected).max() < 1e-12


def sum_twice(folder, devices, counts):
    """Each rank prints how its sums ended."""
    rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
    with Gpu(device=devices[rank]):
        _, comm = join(folder, 2)
        device, state = upload(np.ones(4)), comm.settle()
        if state == "success":
            comm.sum(device, 4)
            assert comm.wait() == "done"
            comm.sum(device, counts[rank])
            is_stalled = os.environ.get("LEAP_SIM_FAIL") == f"stall:2@{rank}"
            state = comm.wait(n_polls=3) if is_stalled else comm.wait()
        nccl.ncclCommAbort(comm.handle)
        cuda.cuCtxSynchronize()
        print(state)


@pytest.mark.parametrize(
    ("devices", "counts", "failure", "expected"),
    [
        ((0, 1), (4, 4), "", ["done", "done"]),
        ((1, 1), (4, 4), "", ["usage", "usage"]),
        ((0, 1), (4, 3), "", ["usage", "usage"]),
        ((0, 1), (4, 4), "death:2@1", ["remote", ""]),
        ((0, 1), (4, 4), "async:2@0", ["system", "remote"]),
        ((0, 1), (4, 4), "stall:2@1", ["remote", "pending"]),
    ],
)
def test_failures_are_asynchronous_and_abort_ends_them(
    tmp_path, devices, counts, failure, expected
):
    assert run_pair(sum_twice, tmp_path, devices, counts, LEAP_SIM_FAIL=failure) == expected


def sum_while_one_host_is_busy(folder):
    with Gpu(device=int(os.environ["OMPI_COMM_WORLD_RANK"])):
        rank, comm = join(folder, 2)
        comm.settle()
        device = upload(np.array([rank + 1.0]))
        comm.sum(device, 1)
        if rank == 0:
            await_file(Path(folder) / "summed")
        print(download(device, 1, float)[0])
        (Path(folder) / "summed").touch()


def test_a_waiting_peer_gets_the_work_of_a_busy_host(tmp_path):
    assert run_pair(sum_while_one_host_is_busy, tmp_path) == ["3.0", "3.0"]


def test_a_communicator_is_unusable_while_a_call_is_in_progress(gpu):
    comm, device, host = Communicator(new_id()), upload(np.ones(4)), np.ones(4)
    with pytest.raises(CallError, match="argument"):
        comm.start_sum(device, 4)
    assert comm.settle() == "success"
    for address, n in ((host.ctypes.data, 4), (device, 5)):
        with pytest.raises(CallError, match="cuda"):
            comm.start_sum(address, n)
    with pytest.raises(CallError, match="in progress"):
        comm.start_sum(device, 4)
    cuda.cuStreamQuery(0)  # nothing is on the stream yet
    assert comm.settle() == "success"
    assert comm.wait(n_polls=1) == "pending"
    with pytest.raises(CallError, match="in progress"):
        nccl.ncclCommFinalize(comm.handle)
    assert comm.settle() == "success"
    cuda.cuStreamQuery(0)
    nccl.ncclCommDestroy(comm.handle)
    with pytest.raises(CallError, match="argument"):
        comm.state()


def hang(how):
    with Gpu():
        comm, device, stream = Communicator(new_id()), upload(np.ones(1)), new_stream()
        comm.settle()
        cuda.cuStreamBeginCapture_v2(stream, GLOBAL)
        comm.sum(device, 1, stream)
        graph = end_capture(stream)
        if how == "graphs":
            nccl.ncclCommDestroy(comm.handle)
        cuda.cuGraphLaunch(graph, stream)
        cuda.cuStreamSynchronize(stream)


@pytest.mark.parametrize("how", ["graphs", "blocking wait"])
def test_what_would_hang_ends_the_process(how):
    done = simulate(python_command(hang, how), LEAP_SIM_FAIL="async", LEAP_SIM_HANG_MS=50)
    assert done.returncode == 97
    assert how in done.stderr
