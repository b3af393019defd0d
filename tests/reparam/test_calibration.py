"""Simulation-based calibration of hierarchical models with the transform on, and with a build whose
transform has no Jacobian."""

import json

import h5py
import numpy as np
import pytest

from sampler.test_calibration import MOST_Z, N_RANKED, score_ranks
from support import BUILD_DIR, LEAPSHARD, run

WITHOUT_JACOBIAN = BUILD_DIR / "tests/reparam/reparam_without_jacobian"
J, X, THIN = 6, np.array([-1, -0.3, 0.5, 1.2]), 5
PROGRAM = """
data {{ vector[4] x; array[6, 4] int y; }}
parameters {{ real mu; vector<lower=0>[{n_scales}] tau; {parameters} }}
transformed parameters {{ {effects} }}
model {{
  mu ~ normal(1, 0.5);
  tau ~ lognormal(-1, 0.6);
  {prior}
  for (j in 1:6) y[j] ~ poisson_log({mean});
}}
"""
PROGRAMS = {
    "centred": PROGRAM.format(
        n_scales=1,
        parameters="vector[6] a;",
        effects="vector[6] effect = a - mu;",
        prior="a ~ normal(mu, tau[1]);",
        mean="a[j]",
    ),
    "non-centred": PROGRAM.format(
        n_scales=1,
        parameters="vector[6] z;",
        effects="vector[6] effect = tau[1] * z;",
        prior="z ~ std_normal();",
        mean="mu + effect[j]",
    ),
    "correlated": PROGRAM.format(
        n_scales=2,
        parameters="cholesky_factor_corr[2] L; matrix[2, 6] z;",
        effects="matrix[2, 6] effect = diag_pre_multiply(tau, L) * z; real rho = L[2, 1];",
        prior="L ~ lkj_corr_cholesky(2); to_vector(z) ~ std_normal();",
        mean="mu + effect[1, j] + effect[2, j] * x",
    ),
}


def simulate(rng, name):
    """The true values by name, and the data."""
    mu, tau, z = rng.normal(1, 0.5), rng.lognormal(-1, 0.6, 2), rng.normal(size=(2, J))
    rho = 2 * rng.beta(2, 2) - 1
    effect = tau[:, None] * [z[0], rho * z[0] + np.sqrt(1 - rho**2) * z[1]]
    truth = {"mu": mu, "tau": tau, "effect": effect, "rho": rho}
    if name != "correlated":
        effect[1] = 0
        truth = {"mu": mu, "tau": tau[:1], "effect": effect[0]}
    return truth, rng.poisson(np.exp(mu + effect[0, :, None] + effect[1, :, None] * X))


def rank_truths(folder, name, n_replications, binary=None):
    """By quantity and replication, among those in which the transform was kept. That depends on
    the data alone, so the ranks are still uniform. A binary takes over after warm-up."""
    (folder / "m.stan").write_text(PROGRAMS[name])
    words = ["sample", "m.stan", "--data", "d.json", "--overwrite", "--threads", 1, "--chains", 1]
    words += ["--draws", N_RANKED, "--thin", THIN]
    ranks = []
    for seed in range(n_replications):
        truth, y = simulate(np.random.default_rng(seed), name)
        (folder / "d.json").write_text(json.dumps({"x": X.tolist(), "y": y.tolist()}))
        run([LEAPSHARD, *words, "--seed", seed, "--output", "t.h5"], cwd=folder)
        if binary:
            (folder / "t.h5").rename(folder / "old.h5")
            more = ["--warm-start", "old.h5", "--warmup", 0, "--seed", seed, "--output", "t.h5"]
            run([binary, *words, *more], cwd=folder)
        with h5py.File(folder / "t.h5") as file:
            if "transform" in file["adaptation"]:
                below = [(file["posterior"][key][0] < truth[key]).sum(0) for key in truth]
                ranks.append(np.concatenate([np.ravel(count) for count in below]))
    assert len(ranks) > 0.8 * n_replications
    return np.transpose(ranks)


@pytest.mark.parametrize("name", PROGRAMS)
def test_ranks_are_uniform(tmp_path, name):
    scores = score_ranks(rank_truths(tmp_path, name, 160))
    assert np.all(np.abs(scores) < MOST_Z), scores


@pytest.mark.parametrize("name", PROGRAMS)
def test_ranks_show_a_missing_jacobian(tmp_path, name):
    scores = score_ranks(rank_truths(tmp_path, name, 30, WITHOUT_JACOBIAN))
    assert np.abs(scores).max() > MOST_Z, scores
