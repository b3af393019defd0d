"""A reparameterised run on several ranks, stopped and resumed, and as a warm start."""

import json
import shutil
import signal

import h5py
import numpy as np
import pytest

from mpi.fixtures import Case, the_error
from mpi.resuming import Resumable
from reparam.hierarchies import SPELLINGS, correlated_non_centred
from support import leapshard

SLOPES = correlated_non_centred(200)
SAID = "reparameterised: " + SLOPES.found[0] + "; following mu, beta, gamma\n"


def steps(case):
    return case.read("sample_stats/n_steps").mean()


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    case = Case(tmp_path_factory.mktemp("first"), *SLOPES[:2])
    assert SAID in case.sample("--threads", 1).stderr
    return case


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path, *SLOPES[:2])


def check_same_posterior(case, first):
    for name in ["mu", "gamma", "tau", "z"]:
        found, expected = (c.read(f"posterior/{name}") for c in (case, first))
        spread = expected.std((0, 1))
        np.testing.assert_allclose(
            (found - expected.mean((0, 1))).mean((0, 1)) / spread, 0, atol=0.2
        )
        np.testing.assert_allclose(found.std((0, 1)) / spread, 1, atol=0.2)


def test_without_it_the_posterior_is_the_same_and_costlier(case, first):
    assert "reparameterised:" not in case.sample("--no-reparam", "--draws", 2000).stderr
    with h5py.File(case.trace) as file:
        assert "transform" not in file["adaptation"]
    check_same_posterior(case, first)
    assert steps(case) > 2 * steps(first)


def test_without_it_much_data_is_far_costlier(tmp_path):
    case = Case(tmp_path, *correlated_non_centred(2000)[:2])
    case.sample("--draws", 100)
    with_it = steps(case)
    case.sample("--draws", 100, "--no-reparam")
    assert steps(case) > 4 * with_it


@pytest.mark.parametrize(("ranks", "shards"), [(3, 3), (4, 1), (4, 2)])
def test_every_layout_gains(case, first, ranks, shards):
    assert case.sample("--shards", shards, "--threads", 1, ranks=ranks).stderr.count(SAID) == 1
    check_same_posterior(case, first)
    assert steps(case) < 10


@pytest.mark.parametrize("algorithm", ["hmc", "xhmc"])
def test_other_algorithms_gain(case, first, algorithm):
    assert SAID in case.sample("--algorithm", algorithm).stderr
    check_same_posterior(case, first)


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_run_that_is_stopped_anywhere_resumes_with_the_same_draws(tmp_path, ranks):
    program, data, _ = SPELLINGS["crossed"]
    settings = {"--warmup": 80, "--draws": 40, "--shards": ranks}
    case = Resumable(tmp_path, settings, ranks=ranks, program=program, data=data)
    whole = case.run_whole()
    assert "adaptation/transform" in whole
    n_ticks, phases = case.events[0]["clock"], set()
    for share in [0.1, 0.25, 0.4, 0.55, 0.85]:
        case.forget()
        case.resume(fault=(0, "clock", int(share * n_ticks), signal.SIGUSR1), status=75)
        if case.checkpoint.exists():
            phases.add(bool(case.saved("chains/iteration").min() < 80))
        case.resume()
        np.testing.assert_equal(case.result(), whole)
    assert phases == {True, False}
    case.inputs.append("--no-reparam")
    assert "--no-reparam was 0" in the_error(case.resume(status=2))


def test_initial_values_are_the_programs(case, first):
    """Steps this small leave a chain where it began."""
    z = np.linspace(-1, 1, 24).reshape(2, 12)
    start = case.write("init.json", {"z": z.tolist(), "tau": [0.5, 0.25]})
    flags = ["--warmup", 0, "--step-size", 1e-9, "--max-depth", 1, "--draws", 1]
    assert SAID in case.sample("--warm-start", first.trace, "--init", start, *flags).stderr
    np.testing.assert_allclose(case.read("posterior/z")[0, 0], z, atol=1e-6)


@pytest.mark.parametrize(
    "flags",
    [["--warmup", 0], [], ["--warmup", 0, "--algorithm", "hmc"], ["--warmup", 0, "--chains", 7]],
)
def test_a_warm_start_takes_the_transform(case, first, flags):
    assert SAID in case.sample("--warm-start", first.trace, "--seed", 2, *flags).stderr
    check_same_posterior(case, first)
    assert steps(case) < 20
    is_kept = np.array_equal(case.read("adaptation/transform"), first.read("adaptation/transform"))
    assert is_kept == ("--warmup" in flags)
    assert np.isfinite(case.read("adaptation/position")).all()


def test_a_warm_start_follows_more_data(tmp_path, first):
    case = Case(tmp_path, *correlated_non_centred(2000)[:2])
    assert SAID in case.sample("--warm-start", first.trace, "--draws", 100).stderr
    assert steps(case) < 10


def test_a_run_without_the_transform_takes_no_metric_of_it(case, first):
    flags = ["--warm-start", first.trace, "--no-reparam", "--draws", 10]
    assert "leave out --warmup 0" in the_error(case.sample(*flags, "--warmup", 0, status=2))
    assert "reparameterised:" not in case.sample(*flags).stderr


@pytest.mark.parametrize(
    ("word", "value"), [(0, 3), (4, 9), (7, 1e6), (9, 0.5), (16, 1), (17, 4), (-1, np.nan)]
)
def test_a_damaged_transform_is_refused(case, first, word, value):
    damaged = shutil.copy(first.trace, case.folder / "old.h5")
    with h5py.File(damaged, "r+") as file:
        del file["adaptation/transform"].attrs["checksums"]
        file["adaptation/transform"][word] = value
    assert "the transform in" in the_error(case.sample("--warm-start", damaged, status=2))


def test_what_the_trace_passes_on_is_in_the_programs_coordinates(tmp_path, first):
    points = first.read("adaptation/position").tolist()
    at = json.loads(first.run("logp", "--at", first.write("at.json", points)).stdout)
    assert min(point["lp"] for point in at) > first.read("sample_stats/lp").min() - 10
    leapshard("export", shutil.copy(first.trace, tmp_path / "fit.h5"), cwd=tmp_path)
    text = min(tmp_path.glob("*.csv")).read_text().partition("mass matrix:\n# ")[2]
    diagonal = np.array(text.partition("\n")[0].split(", "), float)
    variances = first.read("posterior/z").var((0, 1)).T.ravel()
    assert 0.5 < np.median(diagonal[4:28] / variances) < 2
