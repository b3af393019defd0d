"""Effects that are local to their shards: the posterior against quadrature, and its cost."""

import json

import h5py
import numpy as np
import pytest

from mpi.fixtures import Case, the_error
from reparam import reference
from reparam.hierarchies import WITH_LOCAL, listed
from support import leapshard

# More than a tile of effects on one shard, with known errors that are both small and large.
N = 1100
PROGRAM = """
data { int N; vector[N] x, y, s; }
parameters { vector[N] e; real mu, beta; real<lower=0> tau; }
model { tau ~ exponential(1); %s }
"""
MODELS = {
    "centred": "e ~ normal(mu + beta * x, tau); y ~ normal(e, s);",
    "non-centred": "e ~ std_normal(); y ~ normal(mu + beta * x + tau * e, s);",
}
rng = np.random.default_rng(0)
X, S = rng.normal(1, 1, N), np.exp(rng.uniform(-3, 1.5, N))
Y = rng.normal(1 - X, np.hypot(0.5, S))


def exact(is_centred):
    """Means and standard deviations. Given tau all else is normal."""
    design, taus, rows = np.c_[np.ones(N), X], np.linspace(0.3, 0.8, 200), []
    for tau in taus:
        weight = 1 / (tau**2 + S**2)
        covariance = np.linalg.inv(design.T * weight @ design)
        line = covariance @ (design.T * weight @ Y)
        residual, pull = Y - design @ line, tau**2 * weight
        lp = np.log(weight).sum() + np.log(np.linalg.det(covariance)) - weight @ residual**2
        spread = np.einsum("ni,ij,nj->n", design, covariance, design)
        if is_centred:
            mean, variance = Y - (1 - pull) * residual, pull * S**2 + (1 - pull) ** 2 * spread
        else:
            mean, variance = pull * residual / tau, pull * (S**2 + pull * spread) / tau**2
        rows.append((lp / 2 - tau, np.r_[mean, line, tau], np.r_[variance, np.diag(covariance), 0]))
    lp, means, variances = map(np.array, zip(*rows, strict=True))
    weights = np.exp(lp - lp.max()) / np.exp(lp - lp.max()).sum()
    mean = weights @ means
    return mean, np.sqrt(weights @ (variances + (means - mean) ** 2))


def sample(folder, name, shards, env=WITH_LOCAL):
    case = Case(folder, PROGRAM % MODELS[name], listed(N=N, x=X, y=Y, s=S))
    flags = ["--draws", 250, "--shards", shards, "--threads", 1]
    said = case.sample(*flags, ranks=shards, env=env).stderr
    assert f"reparameterised: e, {N} groups of 1 effect; {name}, scaled by tau; following" in said
    return case


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("name", MODELS)
def test_the_posterior_is_exact_and_costs_little(tmp_path, name, shards):
    case = sample(tmp_path, name, shards)
    assert reference.read(case.trace).local.size == N
    check_posterior(case, name)


def test_so_it_is_when_as_many_effects_are_shared_and_have_coarse_weights(tmp_path):
    case = sample(tmp_path, "non-centred", 1, env={"LEAPSHARD_LOCAL_PARAMETERS": "0"})
    t = reference.read(case.trace)
    weights = [link[3] for link in reference.links(t.words, reference.blocks(t.words)[0, -1])]
    assert t.local.size == 0 and sum(w < 0 for w in weights) > 1
    with h5py.File(f"{case.trace}.checkpoint") as file:
        z, x = file["chains/sample"][0], file["chains/reparam.sample"][0]
    np.testing.assert_allclose(reference.to_program(t, z), x, atol=1e-9)
    check_posterior(case, "non-centred")


def check_posterior(case, name):
    draws = np.dstack([case.read(f"posterior/{v}") for v in ["e", "mu", "beta", "tau"]])
    mean, sd = exact(name == "centred")
    np.testing.assert_allclose((draws.mean((0, 1)) - mean) / sd, 0, atol=0.25)
    np.testing.assert_allclose(draws.std((0, 1)) / sd, 1, atol=0.25)
    assert np.mean(draws.std((0, 1)) / sd) == pytest.approx(1, abs=0.01)
    rows = json.loads(leapshard("summary", case.trace, "--format", "json").stdout)
    least = min(rows[v]["ess_bulk"] for v in ["mu", "beta", "tau"])
    assert case.read("sample_stats/n_steps").sum() < 15 * least


def test_damage_on_one_shard_is_one_error(tmp_path):
    case = sample(tmp_path, "non-centred", 1)
    old = case.trace.rename(tmp_path / "old.h5")
    with h5py.File(old, "r+") as file:
        del file["adaptation/transform_vectors"].attrs["checksums"]
        file["adaptation/transform_vectors"][reference.CURVATURE, -1] = -1
    done = case.sample("--warm-start", old, "--shards", 3, ranks=3, env=WITH_LOCAL, status=2)
    assert "the transform in" in the_error(done)
