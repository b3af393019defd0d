"""Leave-one-out cross-validation against ArviZ."""

import json
import shutil

import arviz
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats

from support import leapshard

pytestmark = pytest.mark.filterwarnings("ignore")


def loo(*words, **how):
    return json.loads(leapshard("loo", *words, "--format", "json", **how).stdout)


def check(folder, trace, data, *flags, r_eff=None, **how):
    """Holds the totals and every observation against ArviZ's for the same draws."""
    (got,) = loo(trace, "-o", folder / "points.csv", *flags, **how).values()
    expected = arviz.loo(data, pointwise=True, reff=r_eff)
    for name in ["elpd_loo", "se", "p_loo"]:
        assert got[name] == pytest.approx(expected[name], rel=1e-9, abs=1e-8), name
    k, points = expected.pareto_k.values.ravel(), pd.read_csv(folder / "points.csv")
    np.testing.assert_allclose(points.elpd_loo, expected.loo_i.values.ravel(), rtol=0, atol=1e-8)
    np.testing.assert_allclose(points.pareto_k, k, rtol=0, atol=1e-7)
    assert (got["n_high_k"], got["n_k_above_1"]) == ((k > expected.good_k).sum(), (k > 1).sum())
    assert float(got["max_k"]) == pytest.approx(k.max())
    return points


def save(path, log_lik, **posterior):
    posterior = posterior or {"x": log_lik.reshape(*log_lik.shape[:2], -1)[..., 0]}
    data = arviz.from_dict(posterior=posterior, log_likelihood={"y": log_lik})
    data.to_netcdf(path, compress=False)
    return data


@pytest.mark.parametrize("shape", [(4, 1000), (1, 333), (3, 41), (2, 8)])
def test_a_stored_log_likelihood(tmp_path, shape):
    rng = np.random.default_rng(shape)
    slow = scipy.signal.lfilter([0.5], [1, -0.85], rng.normal(size=shape))
    normal, draw = rng.normal(size=shape), np.arange(np.prod(shape)).reshape(shape)
    columns = [-scale * (slow - shift) ** 2 for scale in [1e-4, 0.1, 1, 30] for shift in [0, 3]]
    columns += [-np.exp(3 * normal), -1e5 + normal, 400 * normal, np.round(normal, 1)]
    columns += [np.full(shape, -2.0), -draw / 100, draw / 100, np.log(rng.random(shape))]
    log_lik = np.stack(columns, axis=-1).reshape(*shape, 4, 4)
    data = save(
        tmp_path / "fit.nc", log_lik, slow=slow, fixed=np.ones(shape), both=log_lik[:, :, 0]
    )
    points = check(tmp_path, tmp_path / "fit.nc", data, "--block", 3)
    assert list(points["name"][:5]) == ["y[1,1]", "y[1,2]", "y[1,3]", "y[1,4]", "y[2,1]"]
    if shape == (3, 41):
        check(tmp_path, tmp_path / "fit.nc", data, "--r-eff", 30, r_eff=30, ranks=3)


def test_a_comparison(tmp_path):
    rng = np.random.default_rng(1)
    y = np.concatenate([rng.normal(-1, 1, 90), rng.normal(2, 1, 60)])
    fits = {}
    for name, centre in {"right": 2, "far": 9, "left": -1, "near": -1.001}.items():
        mu = rng.normal(centre, 0.01, (2, 500, 1))
        fits[name] = save(tmp_path / name, scipy.stats.norm.logpdf(y, mu))
    got, expected = loo(*fits, cwd=tmp_path), arviz.compare(fits)
    assert list(got) == list(expected.index)
    for ours, theirs in [("elpd_diff", "elpd_diff"), ("se_diff", "dse")]:
        np.testing.assert_allclose([row[ours] for row in got.values()], expected[theirs], atol=1e-8)
    # ArviZ's optimiser stops early, so the weights are held to the conditions for a maximum too.
    weights = np.array([row["weight"] for row in got.values()])
    densities = np.exp([arviz.loo(fits[name], pointwise=True).loo_i for name in got])
    slopes = (densities / (weights @ densities)).mean(axis=1)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1) and slopes.max() < 1 + 1e-9
    assert got["right"]["weight"] == pytest.approx(expected["weight"]["right"], abs=1e-3)

    shutil.copy(tmp_path / "left", tmp_path / "same")
    _, *rows, _, close, clear = leapshard(
        "loo", "left", "same", "far", cwd=tmp_path
    ).stdout.splitlines()
    assert [row.split()[6] for row in rows] == ["0.50", "0.50", "0.00"]
    assert close == "left and same predict about equally well."
    assert clear.startswith("left predicts better than far")


def test_ranks_share_the_observations_of_a_comparison(tmp_path):
    rng = np.random.default_rng(2)
    constants = rng.normal(size=(2, 70_000)) + np.array([[0], [-0.1]])
    for name, log_lik in zip("ab", constants, strict=True):
        with h5py.File(tmp_path / name, "w") as file:
            file["posterior/x"], file["log_likelihood/y"] = [[0, 1]], [[log_lik, log_lik]]
    alone, shared = (loo("a", "b", cwd=tmp_path, ranks=ranks)["b"] for ranks in [None, 2])
    differences = constants[0] - constants[1]
    assert shared["elpd_diff"] == alone["elpd_diff"] == pytest.approx(differences.sum())
    assert shared["se_diff"] == pytest.approx(differences.std() * 70_000**0.5)
    assert shared["weight"] == pytest.approx(alone["weight"], abs=1e-9)


# log_lik has its rows on its second axis, and they are apart. centred needs a sum over all rows,
# and lagged a recurrence.
PROGRAM = """
data { int N; vector[N] x; array[2] vector[N] y; }
transformed data { vector[N] z = x - mean(x); real noise = uniform_rng(0.9, 1.1); }
parameters { simplex[2] w; real<lower=0> sigma; }
transformed parameters { vector[N] mu = w[1] + w[2] * z; }
model { sigma ~ exponential(1); for (j in 1:2) y[j] ~ normal(mu, noise * sigma); }
generated quantities {
  matrix[2, N] log_lik;
  vector[N] centred = -square(y[1] - mu - log_sum_exp(mu) / N);
  vector[N] lagged;
  for (n in 1:N) for (j in 1:2) log_lik[j, n] = normal_lpdf(y[j, n] | mu[n], noise * sigma);
  lagged[1] = -sigma;
  for (n in 2:N) lagged[n] = lagged[n - 1] / 2 - square(x[n] - w[1]);
}
"""


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with the program, its data, and traces with and without the long variables."""
    folder = tmp_path_factory.mktemp("loo")
    rng = np.random.default_rng(3)
    data = {"N": 301, "x": rng.normal(size=301).tolist(), "y": rng.normal(size=(2, 301)).tolist()}
    (folder / "data.json").write_text(json.dumps(data))
    (folder / "model.stan").write_text(PROGRAM)
    flags = ["--chains", 2, "--draws", 100, "--warmup", 100, "--seed", 5]
    leapshard("sample", "model.stan", "--data", "data.json", "-o", "full.h5", *flags, cwd=folder)
    shutil.copy(folder / "full.h5", folder / "lean.h5")
    with h5py.File(folder / "lean.h5", "a") as file:
        for path in ["log_likelihood", "posterior/centred", "posterior/lagged", "posterior/mu"]:
            del file[path]
    return folder


@pytest.mark.parametrize(
    ("variable", "ranks", "flags"),
    [
        ("log_lik", None, ["--threads", 2, "--block", 70]),
        ("log_lik", 2, ["--block", 50]),
        ("centred", 2, ["--block", 50]),
        ("lagged", 2, ["--block", 70, "--model", "model.stan"]),
    ],
)
def test_a_recomputed_log_likelihood_is_the_stored_one(fitted, variable, ranks, flags):
    full = arviz.from_netcdf(fitted / "full.h5")
    stored = (full.log_likelihood if variable == "log_lik" else full.posterior)[variable].values
    posterior = {name: full.posterior[name].values for name in ["w", "sigma"]}
    data = arviz.from_dict(posterior=posterior, log_likelihood={"y": stored})
    words = ["model.stan", "--data", "data.json", "--generate", "--keep", variable, "--emit", "c"]
    code = leapshard("explain", *words, cwd=fitted).stdout
    assert ("writes_rows_apart = true" in code) == (variable == "log_lik")
    assert ("->reduce(" in code[code.index("void write_draw") :]) == (variable == "centred")
    flags = ["--data", "data.json", "--variable", variable, *flags]
    check(fitted, "lean.h5", data, *flags, ranks=ranks, cwd=fitted)


def test_refusals(fitted):
    data = json.loads((fitted / "data.json").read_text())
    data["y"][1][40] += 1e-9
    (fitted / "other.json").write_text(json.dumps(data))
    log_lik = np.zeros((2, 8, 3))
    save(fitted / "short.nc", log_lik)
    log_lik[1, 4, 2] = -np.inf
    save(fitted / "zero.nc", log_lik)
    for words, message in [
        (["lean.h5"], "give the run's data with --data"),
        (["lean.h5", "--data", "other.json"], "y is not what lean.h5 was fitted to"),
        (["lean.h5", "--variable", "ll"], "the program of lean.h5 has no ll"),
        (["short.nc", "--variable", "ll"], "no program to compute it"),
        (["full.h5", "short.nc"], "full.h5 has 602 observations and short.nc has 3"),
        (["zero.nc"], "y[3] is NaN or infinite"),
    ]:
        assert message in leapshard("loo", *words, "-o", "no.csv", status=2, cwd=fitted).stderr
    assert not (fitted / "no.csv").exists()
