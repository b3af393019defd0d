"""Every algorithm against an exact posterior, and in simulation-based calibration (Talts et al.
2018). Each check is also run with a planted bias, which it must find."""

import json
from typing import NamedTuple

import arviz
import h5py
import numpy as np
import pytest
from scipy import stats

from support import leapshard


class Algorithm(NamedTuple):
    short: str  # the options for N_RANKED draws that are nearly independent
    long: str  # for an effective sample size of several thousand, with one regression
    n_together: int = 60  # replications in one run


ALGORITHMS = {
    "nuts": Algorithm("--metric diag --draws 50", "--draws 8000"),
    "hmc": Algorithm("--metric diag --draws 100", "--draws 10000"),
    "xhmc": Algorithm("--metric diag --draws 50", "--draws 8000"),
    "metropolis": Algorithm(
        "--metric diag --warmup 10000 --draws 10 --thin 1000", "--draws 8000 --thin 20", 20
    ),
    "smc": Algorithm("--metric diag --draws 15 --moves 2 --populations 1", "--draws 2000", 10),
}

# B unrelated regressions, so that one run serves B replications. A bias of 1 is what a forgotten
# Jacobian does.
PROGRAM = """
data {
  int B;
  vector[4] x;
  array[B] vector[4] y;
  real bias;
}
parameters {
  vector<lower=0>[B] variance;
  vector[B] intercept, slope;
}
model {
  for (b in 1:B) {
    real sd = sqrt(variance[b]);
    variance[b] ~ inv_gamma(3, 2);
    intercept[b] ~ normal(0, 2 * sd);
    slope[b] ~ normal(0, 2 * sd);
    y[b] ~ normal(intercept[b] + slope[b] * x, sd);
    target += -bias * log(variance[b]);
  }
}
"""
SHAPE, SCALE, PRIOR_SD = 3, 2, 2
# The second makes the intercept and the slope correlated.
X, LOPSIDED_X = np.array([-1.5, -0.5, 1, 1.5]), np.array([0.5, 1, 1.5, 3])
NAMES = ["variance", "intercept", "slope"]
N_REPLICATIONS, N_RANKED, N_BINS = 240, 39, 8
MOST_Z = 4.0


def simulate(rng, count):
    variance = SCALE / rng.gamma(SHAPE, size=count)
    intercept, slope = rng.normal(0, PRIOR_SD * np.sqrt(variance), size=(2, count))
    y = rng.normal(intercept[:, None] + slope[:, None] * X, np.sqrt(variance)[:, None])
    return np.array([variance, intercept, slope]), y


def sample(folder, name, options, seed, x, y, bias):
    """The draws, as [parameter, chain, draw, regression]."""
    model, data, trace = folder / "model.stan", folder / "data.json", folder / "trace.h5"
    model.write_text(PROGRAM)
    data.write_text(json.dumps({"B": len(y), "x": x.tolist(), "y": y.tolist(), "bias": bias}))
    files = [model, "--data", data, "--output", trace, "--overwrite"]
    leapshard(
        "sample", *files, "--algorithm", name, "--seed", seed, "--threads", 1, *options.split()
    )
    with h5py.File(trace) as file:
        return np.array([file["posterior"][parameter][:] for parameter in NAMES])


def with_likelihood(parameters, y):
    """Its rank shows faults that each parameter's own hides (Modrak et al. 2023)."""
    variance, intercept, slope = parameters[..., None]
    terms = stats.norm.logpdf(y, intercept + slope * X, np.sqrt(variance))
    return np.array([*parameters, terms.sum(-1)])


def rank_truths(folder, name, n_replications, bias):
    """For each quantity and replication, how many of N_RANKED draws lie below the truth."""
    algorithm, ranks = ALGORITHMS[name], []
    for seed in range(-(-n_replications // algorithm.n_together)):
        truth, y = simulate(np.random.default_rng(seed), algorithm.n_together)
        draws = sample(folder, name, algorithm.short, seed, X, y, bias).reshape(3, -1, len(y))
        spread = draws[:, np.linspace(0, draws.shape[1] - 1, N_RANKED).astype(int)]
        ranks.append((with_likelihood(spread, y) < with_likelihood(truth, y)[:, None]).sum(1))
    return np.concatenate(ranks, axis=1)


def score_ranks(ranks):
    """Standard normal scores, if the ranks are uniform: of their shift, spread and histogram."""
    scores = stats.norm.ppf((np.arange(N_RANKED + 1) + 0.5) / (N_RANKED + 1))
    found = [
        (f[ranks].mean(1) - f.mean()) / f.std() * np.sqrt(ranks.shape[1])
        for f in [scores, scores**2]
    ]
    counts = [np.bincount(row * N_BINS // (N_RANKED + 1), minlength=N_BINS) for row in ranks]
    return np.array([*found, stats.norm.isf(stats.chisquare(counts, axis=1).pvalue / 2)])


def score_exact(folder, name, bias):
    """Maps the draws to what should be three independent standard normals, and returns the errors
    of their first and second moments, and the Monte Carlo standard errors."""
    y = np.array([0.3, -1.1, 2.0, 4.2])
    draws = sample(folder, name, ALGORITHMS[name].long, 1, LOPSIDED_X, y[None], bias)[..., 0]
    design = np.column_stack([np.ones(4), LOPSIDED_X])
    precision = design.T @ design + np.eye(2) / PRIOR_SD**2
    mean = np.linalg.solve(precision, design.T @ y)
    variance = stats.invgamma(SHAPE + 2, scale=SCALE + (y @ y - mean @ precision @ mean) / 2)
    white = (np.moveaxis(draws[1:], 0, -1) - mean) @ np.linalg.cholesky(precision)
    z = [stats.norm.ppf(variance.cdf(draws[0])), *np.moveaxis(white, -1, 0) / np.sqrt(draws[0])]
    moments = z + [z[i] * z[j] - (i == j) for i in range(3) for j in range(i + 1)]
    return np.array([[moment.mean(), float(arviz.mcse(moment))] for moment in moments]).T


@pytest.mark.parametrize("name", ALGORITHMS)
def test_ranks_are_uniform(tmp_path, name):
    scores = score_ranks(rank_truths(tmp_path, name, N_REPLICATIONS, bias=0))
    assert np.all(np.abs(scores) < MOST_Z), scores


@pytest.mark.parametrize("name", ALGORITHMS)
def test_ranks_show_a_planted_bias(tmp_path, name):
    scores = score_ranks(rank_truths(tmp_path, name, N_REPLICATIONS // 4, bias=2))
    assert np.abs(scores).max() > MOST_Z, scores


@pytest.mark.parametrize("name", ALGORITHMS)
def test_moments_are_exact(tmp_path, name):
    errors, standard_errors = score_exact(tmp_path, name, bias=0)
    assert np.all(standard_errors < 0.025), standard_errors
    assert np.all(np.abs(errors / standard_errors) < MOST_Z), errors / standard_errors


@pytest.mark.parametrize("name", ALGORITHMS)
def test_moments_show_a_planted_bias(tmp_path, name):
    errors, standard_errors = score_exact(tmp_path, name, bias=0.25)
    assert np.abs(errors / standard_errors).max() > MOST_Z, errors / standard_errors
