"""Checkpoints and warm starts of runs whose parameters are local to shards."""

import shutil
import signal

import arviz
import h5py
import numpy as np
import pytest

from mpi.fixtures import regression_data, the_error
from mpi.resuming import Resumable, with_local_parameters
from support import SANITIZED

slow = pytest.mark.skipif(SANITIZED, reason="too slow under the sanitizers")

SETTINGS = {"--shards": 2, "--warmup": 100, "--draws": 40}
SHARED = {"LEAPSHARD_LOCAL_PARAMETERS": "0"}
# The places of u and w among the unconstrained parameters.
U, W = slice(2, 23), slice(24, 66)


def stop_at(case, n_ticks):
    case.resume(fault=(0, "clock", n_ticks, signal.SIGUSR1), status=75)


def unconstrain(case):
    """The trace's draws, in the program's order."""
    beta, u, tau, w, c = (case.read(f"posterior/{name}") for name in ["beta", "u", "tau", "w", "c"])
    return np.concatenate([beta, u, np.log(tau)[..., None], w[..., 0], w[..., 1], c[..., None]], -1)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """A whole run, and the files of one that stopped in warm-up and then while drawing."""
    case = with_local_parameters(tmp_path_factory.mktemp("local"), SETTINGS, 2)
    whole = case.run_whole()
    n_ticks = case.events[0]["clock"]
    stop_at(case, n_ticks // 3)
    assert 0 < case.saved("chains/iteration").min() < 100
    stop_at(case, n_ticks // 2)
    assert 0 < case.count_committed() < 37
    return whole, case.files()


@pytest.fixture
def stopped(parts, tmp_path):
    case = with_local_parameters(tmp_path, SETTINGS, 2)
    case.whole, files = parts
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    return case


def test_the_same_shards_resume_bit_for_bit(stopped):
    """The checkpoint decides which parameters are local."""
    assert stopped.saved("chains/spans").any()
    assert stopped.saved("chains/reparam.local_vectors").any()
    stopped.resume(env=SHARED)
    np.testing.assert_equal(stopped.result(), stopped.whole)


@slow
def test_draws_that_were_ahead_return_on_other_shards(tmp_path):
    """Without a metric the trees differ in depth, so the chains drift apart."""
    settings = SETTINGS | {"--warmup": 0, "--step-size": 0.08, "--draws": 30}
    case = with_local_parameters(tmp_path, settings, 2)
    whole = case.run_whole()
    stop_at(case, case.events[0]["clock"] * 2 // 3)
    chains, draws, ahead = (case.saved(f"ahead/{name}") for name in ["chain", "draw", "position"])
    assert chains.size > 0
    case.ranks = 3
    case.resume({"--shards": 3})
    for name in ["posterior/u", "posterior/w", "posterior/c"]:
        np.testing.assert_array_equal(case.read(name)[chains, draws], whole[name][chains, draws])
    np.testing.assert_allclose(ahead, unconstrain(case)[chains, draws], rtol=1e-12, atol=1e-14)


@slow
@pytest.mark.parametrize(("ranks", "shards"), [(None, 1), (4, 4), (4, 2)])
def test_other_shards_go_on_with_the_same_trajectories(stopped, ranks, shards):
    n = stopped.count_committed()
    stopped.ranks = ranks
    stopped.resume({"--shards": shards})
    for name in ["posterior/beta", "posterior/u", "posterior/w", "sample_stats/energy"]:
        found, whole = stopped.read(name), stopped.whole[name]
        np.testing.assert_array_equal(found[:, :n], whole[:, :n])
        np.testing.assert_allclose(found[:, : n + 3], whole[:, : n + 3], rtol=1e-6, atol=1e-9)


def test_the_adaptation_is_in_the_programs_order(stopped):
    """The columns of w have the standard deviations 0.1 and 2, about x and -x."""
    with arviz.rc_context({"data.load": "eager"}):
        group = arviz.from_netcdf(stopped.trace).adaptation
    assert [(first, a * b) for first, a, b in group.local_variables.values] == [(2, 21), (24, 42)]
    np.testing.assert_array_equal(group.unconstrained, np.arange(67))
    x, sd = np.array(regression_data(21)["x"]), np.repeat([0.1, 2], 21)
    assert np.abs((group.position[:, W] - np.r_[x, -x]) / sd).max() < 5
    assert np.abs(np.log(np.sqrt(group.variance[:, W]) / sd)).max() < np.log(4)


def start_from(case, path, env, ranks, flags):
    case.forget()
    case.ranks = ranks
    return case.resume({"--warm-start": path, "--shards": ranks or 1} | flags, env=env, status=None)


def test_a_warm_start_on_other_shards_takes_everything(stopped):
    fit = shutil.copy(stopped.trace, stopped.folder / "fit.h5")
    done = start_from(stopped, fit, {}, 3, {"--warmup": 0, "--chains": 4, "--draws": 5})
    assert done.returncode == 0, done.stderr
    assert "other parameters were local" not in done.stderr
    for name in ["step_size", "position", "scale", "variance"]:
        expected = stopped.whole[f"adaptation/{name}"][[0, 1, 2, 0]]
        np.testing.assert_array_equal(stopped.read(f"adaptation/{name}"), expected)
    for name in ["adaptation/transform", "adaptation/transform_vectors"]:
        np.testing.assert_array_equal(stopped.read(name), stopped.whole[name])
    assert stopped.read("sample_stats/acceptance_rate").mean() > 0.5


@slow
def test_a_transform_of_local_parameters_does_not_serve_shared_ones(stopped):
    fit = shutil.copy(stopped.trace, stopped.folder / "fit.h5")
    refused = start_from(stopped, fit, SHARED, None, {"--warmup": 0})
    assert refused.returncode == 2
    assert "other parameters were local to shards; leave out --warmup 0" in the_error(refused)
    done = start_from(stopped, fit, SHARED, None, {"--draws": 5})
    assert done.returncode == 0
    assert "takes its positions, but not its transform and metric" in done.stderr


@slow
def test_a_warm_start_crosses_between_local_and_shared_parameters(tmp_path):
    settings = SETTINGS | {"--metric": "low-rank", "--draws": 5}
    case = with_local_parameters(tmp_path, settings, 2)
    case.inputs.append("--no-reparam")
    case.resume()
    fit, first = shutil.copy(case.trace, tmp_path / "fit.h5"), case.draws()
    assert first["adaptation/directions"].shape[2] == 4

    assert "warning: other" not in start_from(case, fit, SHARED, None, {"--warmup": 0}).stderr
    directions = case.read("adaptation/directions")
    np.testing.assert_array_equal(directions[..., [0, 1, 23, 66]], first["adaptation/directions"])
    assert not directions[..., U].any() and not directions[..., W].any()

    shutil.copy(case.trace, fit)
    assert "takes only the diagonal" in start_from(case, fit, {}, 2, {"--warmup": 0}).stderr
    for name in ["adaptation/scale", "adaptation/position"]:
        np.testing.assert_array_equal(case.read(name), first[name])
    assert "adaptation/directions" not in case.draws()


# Each row has an effect. The groups are too few to be local, unless the environment says otherwise.
TWO_LIKELIHOODS = """data { int N, M, J; vector[N] y; vector[M] w; array[M] int g; }
parameters { vector[N] z; vector[J] u; }
model { z ~ std_normal(); y ~ normal(z, 1); u ~ std_normal(); w ~ normal(u[g], 1); }"""


@pytest.mark.parametrize(
    ("least", "n_local"), [(None, 1100), ("1", 1120)], ids=["by default", "as asked"]
)
def test_a_resumed_run_has_the_same_local_parameters(tmp_path, least, n_local):
    data = {"N": 1100, "M": 60, "J": 20, "y": [0] * 1100, "w": [0] * 60, "g": [*range(1, 21)] * 3}
    settings = {"--shards": 2, "--chains": 1, "--warmup": 10, "--max-depth": 3, "--draws": 2}
    case = Resumable(tmp_path, settings, ranks=2, program=TWO_LIKELIHOODS, data=data)
    case.resume(env={"LEAPSHARD_LOCAL_PARAMETERS": least} if least else {})
    case.ranks = None
    case.resume({"--shards": 1, "--draws": 4})
    assert (case.count_committed(), case.saved("chains/iteration")[0]) == (4, 14)
    with h5py.File(case.checkpoint) as file:
        assert file.attrs["local_parameters"] == n_local


def test_a_start_that_fails_names_its_statement(tmp_path):
    """Only the last shard's effect puts s out of range. A build that checks terms shares u."""
    program = """data { int N, J; vector[N] y; array[N] int g; }
parameters { vector[J] u; real s; }
model {
  y ~ normal(u[g], 1);
  s ~ uniform(0, u[J]);
}"""
    data = {"N": 60, "J": 6, "y": [0] * 60, "g": [*range(1, 7)] * 10}
    (tmp_path / "init.json").write_text('{"u": [9, 9, 9, 9, 9, 1], "s": 2}')
    settings = {"--shards": 2, "--init": tmp_path / "init.json"}
    case = Resumable(tmp_path, settings, ranks=2, program=program, data=data)
    said = the_error(case.resume(env={"LEAPSHARD_LOCAL_PARAMETERS": "1"}, status=2))
    assert "model.stan:5:3: this adds -inf" in said
