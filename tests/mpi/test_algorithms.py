"""HMC, XHMC and the random walk as runs: on shards, in parts, and in their traces."""

import json
import signal

import numpy as np
import pytest

from mpi.fixtures import REGRESSION, Case, regression_data, regression_posterior, the_error
from mpi.resuming import Resumable
from support import SANITIZED, leapshard

ALGORITHMS = ["hmc", "xhmc", "metropolis"]


def summarise(case):
    return json.loads(leapshard("summary", case.trace, "--format", "json").stdout)


@pytest.mark.skipif(SANITIZED, reason="too slow under the sanitizers")
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_sharded_run_in_parts_is_the_same_run(tmp_path, algorithm):
    settings = {"--algorithm": algorithm, "--shards": 2, "--draws": 100, "--thin": 4}
    case = Resumable(tmp_path, {**settings, "--warmup": 1500}, ranks=2)
    whole = case.run_whole()
    mean, precision = regression_posterior(regression_data(100))
    standard = (whole["posterior/beta"].reshape(-1, 2) - mean) @ np.linalg.cholesky(precision)
    np.testing.assert_allclose([standard.mean(0), standard.std(0)], [[0, 0], [1, 1]], atol=0.3)
    case.resume(fault=(0, "clock", case.events[0]["clock"] * 4 // 5, signal.SIGUSR1), status=75)
    assert np.all(case.saved("chains/algorithm") == 1 + ALGORITHMS.index(algorithm))
    assert algorithm != "hmc" or case.saved("chains/iteration").max() < 1500, "is still adapting"
    case.resume()
    np.testing.assert_equal(case.result(), whole)
    assert case.attribute("algorithm") == algorithm


def test_groups_of_chains_adapt_as_one(tmp_path):
    case = Case(tmp_path, "parameters { vector[3] x; } model { x ~ student_t(9, 0, [1, 2, 3]'); }")
    flags = ["--algorithm", "hmc", "--chains", 32, "--draws", 40, "--threads", 1]
    assert "R-hat" not in case.sample(*flags).stderr
    alone, n_steps = case.read("posterior/x"), case.read("sample_stats/n_steps")
    assert np.all(n_steps == n_steps[0])
    assert len(set(n_steps[0])) > 1
    case.sample(*flags, "--shards", 1, ranks=2)
    np.testing.assert_array_equal(case.read("posterior/x"), alone)

    assert case.attribute("superchains") == 8
    x = alone[..., 0].reshape(8, 4, 40)
    within = x.mean(2).var(1, ddof=1) + x.var(2, ddof=1).mean(1)
    nested = np.sqrt(1 + x.mean((1, 2)).var(ddof=1) / within.mean())
    assert summarise(case)["x[1]"]["r_hat_nested"] == pytest.approx(nested, rel=1e-12)


def test_nested_r_hat_sees_chains_that_remember_their_start(tmp_path):
    case = Case(tmp_path, REGRESSION, regression_data(5))
    flags = ["--chains", 12, "--warmup", 0, "--step-size", 1e-6, "--draws", 1, "--max-depth", 1]
    assert "nested R-hat is" in case.sample(*flags, "--superchains", 3).stderr
    starts = case.read("posterior/beta").reshape(3, 4, 2)
    assert np.ptp(starts, axis=1).max() < 1e-4 < np.ptp(starts, axis=0).min()
    assert summarise(case)["beta[1]"]["r_hat_nested"] > 1000
    case.sample(*flags)
    assert "r_hat_nested" not in summarise(case)["beta[1]"]


def test_a_walk_needs_no_derivative(tmp_path):
    """The gradient of this density is nowhere finite."""
    program = """data { int N; vector[N] y; real zero; } parameters { real a; }
    model { a ~ normal(0, 1); y ~ normal(a + acosh(1 + zero * a), 1); }"""
    case = Case(tmp_path, program, {"N": 3, "y": [1, 2, 5], "zero": 0})
    assert "the gradient is not a number for a" in the_error(case.sample(status=2))
    case.sample("--algorithm", "metropolis", "--thin", 5)
    a, lp = case.read("posterior/a"), case.read("sample_stats/lp")
    assert [a.mean(), a.std()] == pytest.approx([2, 0.5], abs=0.04)
    assert np.ptp(lp + 2 * (a - 2) ** 2) < 1e-12
    np.testing.assert_array_equal(case.read("sample_stats/energy"), -lp)
    for name, value in {"n_steps": 1, "tree_depth": 0, "diverging": 0}.items():
        assert np.all(case.read(f"sample_stats/{name}") == value)


def test_a_walk_ends_on_a_flat_posterior(tmp_path):
    case = Case(tmp_path, "parameters { real a, b; } model { a ~ normal(0, 1); }")
    done = case.sample("--algorithm", "metropolis", status=1)
    assert "no limit to b:" in the_error(done)
