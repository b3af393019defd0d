"""A density that is the caller's CUDA kernel, on the simulated GPU."""

import h5py
import numpy as np

from support import BUILD_DIR, SIMULATE, launch, run

ON_CUDA, IN_CUDA_GRAPH = 1, 2


def play(folder, where, fail_at=0, algorithm=()):
    folder.mkdir(exist_ok=True)
    client = BUILD_DIR / "tests" / "api" / "api_cuda_client"
    command = launch([client, where, fail_at, *algorithm], ranks=2)
    return run([SIMULATE, *command], cwd=folder, env={"LEAP_SIM_DEVICES": "3"}).stdout.splitlines()


def test_a_kernel_is_summed_over_shards_with_and_without_a_graph(tmp_path):
    n_calls, draws = {}, {}
    for where in (ON_CUDA, IN_CUDA_GRAPH):
        *statuses, n_calls[where] = play(tmp_path / str(where), where)
        assert statuses == ["0 ", "0 "]
        with h5py.File(tmp_path / str(where) / "trace.h5") as trace:
            assert (trace.attrs["device"], trace.attrs["reduce"]) == ("cuda", "nccl")
            draws[where] = trace["posterior/x"][:].reshape(-1, 2)
    z = (draws[ON_CUDA] - [0, 1]) * np.sqrt(1 + 2)
    np.testing.assert_allclose(z.mean(axis=0), 0, atol=0.25)
    np.testing.assert_allclose(z.std(axis=0), 1, atol=0.2)
    np.testing.assert_equal(draws[IN_CUDA_GRAPH], draws[ON_CUDA])
    assert int(n_calls[IN_CUDA_GRAPH]) < 260 < int(n_calls[ON_CUDA])


def test_a_failure_on_one_shard_is_returned_on_all(tmp_path):
    assert play(tmp_path, ON_CUDA, fail_at=100)[:2] == [
        "0 ",
        "1 the density returned -3 on shard 1",
    ]


def test_smc_finds_the_evidence_without_calling_the_kernel_from_the_host(tmp_path):
    assert play(tmp_path, IN_CUDA_GRAPH, algorithm=["smc"])[:2] == ["0 ", "0 "]
    with h5py.File(tmp_path / "trace.h5") as trace:
        assert trace.attrs["dropped_constants"] == 0
        assert abs(trace.attrs["log_marginal_likelihood"] - np.log(2 * np.pi / 3)) < 0.75
