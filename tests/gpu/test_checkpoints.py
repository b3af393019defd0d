"""Checkpoints on the simulated GPU, and between it and the CPU."""

import numpy as np
import pytest
from test_engine import slow

from mpi.fixtures import regression_data
from mpi.resuming import ROW_LONG, Resumable
from support import HAS_SIMULATOR, SIMULATE

pytestmark = pytest.mark.skipif(not HAS_SIMULATOR, reason="built without CUDA or NCCL")

SETTINGS = {"--device": "cuda", "--warmup": 20, "--draws": 12, "--max-depth": 3}
# A graph batch then has a few steps. The test's clock moves at each look for the end of one.
SIMULATOR = ["env", "LEAP_SIM_KERNEL_US=10000", "LEAPSHARD_NCCL_TIMEOUT=1e9"]


def on_gpu(folder, settings=None, **how):
    case = Resumable(folder, {**SETTINGS, **(settings or {})}, **how)
    case.wrapper = [*SIMULATOR, SIMULATE]
    return case


@slow
def test_a_run_in_parts_is_the_same_run(tmp_path):
    """Several threads share each chain, so the device's sums are not the host's."""
    program = "parameters { vector[5] x; } model { x ~ normal(1, 2); }"
    case = on_gpu(tmp_path, program=program, data={})
    whole = case.run_whole()
    case.settings["--draws"] = 8
    case.stop_after(0.3)
    assert 0 < case.saved("chains/iteration").min() < 20
    case.resume({"--checkpoint-every": 0.05})
    case.resume({"--draws": 12})
    assert case.attribute("device") == "cuda"
    np.testing.assert_equal(case.result(), whole)


@slow
@pytest.mark.parametrize("algorithm", ["hmc", "xhmc", "metropolis"])
def test_each_algorithm_draws_what_the_cpu_does(tmp_path, algorithm):
    depth = None if algorithm == "metropolis" else 2
    settings = {"--algorithm": algorithm, "--max-depth": depth, "--chains": 2, "--warmup": 9}
    case = on_gpu(tmp_path, settings, data=regression_data(30))
    on_cpu = case.run_whole({"--device": "cpu"})
    case.resume({"--draws": 5})
    case.resume()
    assert case.attribute("device") == "cuda"
    assert np.ptp(on_cpu["posterior/beta"], axis=1).min() > 0
    for name, values in case.result().items():
        np.testing.assert_allclose(values, on_cpu[name], rtol=1e-6, atol=1e-6, err_msg=name)


@slow
def test_shards_save_the_same_step(tmp_path):
    settings = {"--shards": 2, "--warmup": 5}
    case = on_gpu(tmp_path, settings, ranks=2, program=ROW_LONG, data=regression_data(70))
    whole = case.run_whole()
    np.testing.assert_allclose(whole["posterior/y_rep"].mean(axis=2), whole["posterior/mean_rep"])
    case.stop_after(1e-9)
    case.resume({"--checkpoint-every": 1e-9})
    assert case.attribute("reduce") == "nccl"
    np.testing.assert_equal(case.result(), whole)


def test_a_run_moves_between_devices(tmp_path):
    settings = {"--warmup": 0, "--step-size": 0.03, "--draws": 30}
    case = on_gpu(tmp_path, settings, data=regression_data(30))
    whole = case.run_whole({"--device": "cpu"})
    case.resume({"--device": "cpu", "--time-limit": 0.5}, status=75)
    n_on_cpu = case.count_committed()
    case.stop_after(0.4)
    assert 0 < n_on_cpu < case.count_committed() < 30
    assert case.attribute("device") == "cuda"
    case.resume({"--device": "cpu"})
    for name, values in case.result().items():
        np.testing.assert_allclose(values, whole[name], rtol=1e-7, atol=1e-7, err_msg=name)
