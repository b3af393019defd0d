"""The split integrator and quarter turns, which warm-up chooses for a posterior near normal."""

import arviz
import numpy as np
import pytest
from scipy import special, stats

from mpi.fixtures import Case
from mpi.resuming import Resumable

# The logarithms of independent gamma variables: skewed, and nearer to normal as the shape grows.
GAMMAS = """
data { int P; vector[P] shape; }
parameters { vector[P] x; }
model { target += dot_product(shape, x) - sum(exp(x)); }
"""


def gammas(shapes):
    return {"P": len(shapes), "shape": list(shapes)}


def dynamics(case):
    return set(case.read("adaptation/dynamics"))


def test_a_normal_is_followed_exactly(tmp_path):
    """The leapfrog's steps would be about 0.6 here, with a fifth of them rejected."""
    case = Case(tmp_path, "parameters { vector[60] x; } model { x ~ normal(5, 0.01); }")
    assert "follows the normal part exactly\n" in case.sample("--draws", 200).stderr
    assert case.read("sample_stats/acceptance_rate").min() > 1 - 1e-9
    assert case.read("sample_stats/n_steps").max() == 3


def test_quarter_turns_keep_the_tails_of_a_skewed_posterior(tmp_path):
    case = Case(tmp_path, GAMMAS, gammas([10] * 200))
    assert "each draw takes a quarter turn" in case.sample("--draws", 2000).stderr
    assert case.read("sample_stats/n_steps").mean() < 4
    x = case.read("posterior/x")
    assert x.mean() == pytest.approx(special.digamma(10), abs=0.0015)
    assert x.var() == pytest.approx(special.polygamma(1, 10), rel=0.008)
    for chance in [0.01, 0.99]:
        assert (x < np.log(stats.gamma.ppf(chance, 10))).mean() == pytest.approx(chance, abs=5e-4)
    assert arviz.ess(arviz.convert_to_dataset(x), method="tail").x.min() > 3000


def test_one_slow_parameter_keeps_the_trees(tmp_path):
    case = Case(tmp_path, GAMMAS, gammas([100] * 200 + [0.03]))
    assert "quarter turn" not in case.sample("--draws", 10).stderr
    assert 2 not in dynamics(case)


def test_a_warm_start_and_a_resumed_run_keep_them(tmp_path):
    settings = {"--warmup": None, "--chains": 4, "--draws": 30}
    case = Resumable(tmp_path, settings, program=GAMMAS, data=gammas([10] * 200))
    whole = case.run_whole()
    case.resume({"--draws": 7})
    case.resume()
    np.testing.assert_equal(case.result(), whole)
    assert dynamics(case) == {2}
    old = case.trace.rename(tmp_path / "old.h5")
    case.sample("--warm-start", old, "--warmup", 0, "--draws", 100)
    assert dynamics(case) == {2}
    assert case.read("sample_stats/acceptance_rate").mean() > 0.75
    case.sample("--warm-start", old, "--warmup", 0, "--draws", 100, "--algorithm", "xhmc")
    assert case.read("sample_stats/acceptance_rate").mean() > 0.6
