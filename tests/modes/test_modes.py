"""optimize and laplace, against closed forms and CmdStan."""

import json
from pathlib import Path

import arviz
import h5py
import numpy as np
import pytest
from scipy import special, stats

from support import HAS_SIMULATOR, LEAPSHARD, SANITIZED, SIMULATE, leapshard, run

HERE = Path(__file__).parent

REGRESSION = """
data { int N; matrix[N, 3] X; vector[N] y; real offset_lp; }
parameters { vector[3] beta; real<lower=0> sigma; }
model { y ~ normal(X * beta, sigma); target += offset_lp; }
generated quantities { vector[N] residual = y - X * beta; real noise = normal_rng(0, 1); }
"""
N = 203


def write(folder, program, data):
    (folder / "m.stan").write_text(program)
    (folder / "d.json").write_text(json.dumps(data, default=np.ndarray.tolist))
    return [folder / "m.stan", "--data", folder / "d.json", "--seed", 1, "--threads", 1]


def regression(folder, offset_lp=0):
    """Columns of unlike scales, two of which are nearly collinear."""
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(N), rng.normal(2000, 5, N), rng.normal(0, 1e-4, N)])
    y = x @ [-30, 0.02, 5000] + rng.normal(0, 0.7, N)
    return write(folder, REGRESSION, {"N": N, "X": x, "y": y, "offset_lp": offset_lp}), x, y


def least_squares(x, y, divisor):
    beta = np.linalg.lstsq(x, y)[0]
    variance = np.sum((y - x @ beta) ** 2) / divisor
    return beta, np.sqrt(variance), variance * np.linalg.inv(x.T @ x)


def check_mode(result, x, y, divisor):
    mode = json.loads(result.stdout)
    beta, sigma, covariance = least_squares(x, y, divisor)
    assert np.all(np.abs(mode["beta"] - beta) < 1e-5 * np.sqrt(np.diag(covariance)))
    assert mode["sigma"] == pytest.approx(sigma, rel=1e-7)
    np.testing.assert_allclose(mode["residual"], y - x @ beta, atol=1e-5)
    assert "warning" not in result.stderr


def check_trace(path, x, y, divisor):
    """log_q is exactly the quadratic form of the closed form's Hessian."""
    beta, sigma, covariance = least_squares(x, y, divisor)
    trace = arviz.from_netcdf(path)
    draws, log_sigma = trace.posterior["beta"].values, np.log(trace.posterior["sigma"].values)
    white = np.dstack(
        [
            (draws - beta) @ np.linalg.cholesky(np.linalg.inv(covariance)),
            (log_sigma - np.log(sigma)) * np.sqrt(2 * divisor),
        ]
    )
    np.testing.assert_allclose(trace.sample_stats["log_q"], -0.5 * np.sum(white**2, -1), rtol=1e-4)
    np.testing.assert_allclose(trace.posterior["residual"], y - draws @ x.T, atol=1e-9)
    return trace, white.reshape(-1, 4)


@pytest.mark.parametrize(("options", "divisor"), [([], N), (["--jacobian"], N - 1)])
def test_the_mode_of_a_regression(tmp_path, options, divisor):
    files, x, y = regression(tmp_path)
    check_mode(leapshard("optimize", *files, *options), x, y, divisor)


def test_slopes_lead_where_rounding_hides_every_difference(tmp_path):
    files, x, y = regression(tmp_path, offset_lp=-1e15)
    check_mode(leapshard("optimize", *files), x, y, N)


@pytest.mark.skipif(SANITIZED, reason="too slow under the sanitizers")
def test_ten_million_rows(tmp_path):
    program = """
    data { int N; vector[N] x; array[N] int y; }
    parameters { real a, b; }
    model { y ~ bernoulli_logit(a + b * x); }
    """
    rng = np.random.default_rng(2)
    x = rng.uniform(2, 4, 10**7)
    y = rng.random(x.size) < special.expit(x - 2.5)
    files = write(tmp_path, program, {"N": x.size})
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file["x"], file["y"] = x, y.astype(np.int8)
    mode = json.loads(leapshard("optimize", *files, "--data", tmp_path / "d.h5").stdout)
    (tmp_path / "d.h5").unlink()
    p = special.expit(mode["a"] + mode["b"] * x)
    w = p * (1 - p)
    score, wx = np.array([np.sum(y - p), (y - p) @ x]), w * x
    information = [[w.sum(), wx.sum()], [wx.sum(), wx @ x]]
    assert np.sqrt(score @ np.linalg.solve(information, score)) < 1e-5


def test_the_modes_are_cmdstans():
    """From CmdStan 2.39's optimize with its tolerances near 0, without the Jacobian and with it."""
    expected = json.loads((HERE / "constrained.cmdstan.json").read_text())
    files = [HERE / "constrained.stan", "--data", HERE / "constrained.json", "--seed", 1]
    constants = []
    for theirs, options in zip(expected, [[], ["--jacobian"]], strict=True):
        ours = json.loads(leapshard("optimize", *files, *options).stdout)
        constants.append(ours.pop("lp__") - theirs.pop("lp__"))
        assert list(ours) == list(theirs)
        for name, value in theirs.items():
            np.testing.assert_allclose(ours[name], value, atol=1e-6, err_msg=name)
    assert constants[0] == pytest.approx(constants[1], abs=1e-7)


def test_a_mode_starts_another_run(tmp_path):
    files, _, _ = regression(tmp_path)
    mode = leapshard("optimize", *files, "--drop", "residual").stdout
    assert list(json.loads(mode)) == ["lp__", "beta", "sigma", "noise"]
    (tmp_path / "mode.json").write_text(mode)
    again = leapshard("optimize", *files, "--init", tmp_path / "mode.json", "--iterations", 12)
    assert "warning" not in again.stderr
    assert "--iterations" in leapshard("optimize", *files, "--iterations", 12, status=1).stderr


def test_laplace_draws_from_the_closed_form(tmp_path):
    files, x, y = regression(tmp_path)
    path = tmp_path / "t.h5"
    assert "warning" not in leapshard("laplace", *files, "--output", path).stderr
    trace, white = check_trace(path, x, y, N - 1)
    assert white.shape == (1000, 4)
    assert all(stats.kstest(column, "norm").pvalue > 1e-3 for column in white.T)
    assert np.abs(np.corrcoef(white.T) - np.eye(4)).max() < 4 / np.sqrt(1000)
    sigma, residual = trace.posterior["sigma"].values, trace.posterior["residual"].values
    lp = -(N - 1) * np.log(sigma) - 0.5 * np.sum(residual**2, -1) / sigma**2
    np.testing.assert_allclose(trace.sample_stats["lp"], lp, rtol=1e-9)
    assert len(np.unique(trace.posterior["noise"])) == 1000
    summary = json.loads(leapshard("summary", path, "--format", "json").stdout)
    assert summary["sigma"]["mean"] == pytest.approx(sigma.mean())
    assert "--overwrite" in leapshard("laplace", *files, "--output", path, status=2).stderr
    assert "laplace" in leapshard("sample", *files, "--output", path, "--resume", status=2).stderr


def test_laplace_without_the_jacobian_or_lp(tmp_path):
    files, x, y = regression(tmp_path)
    leapshard("laplace", *files, "--output", tmp_path / "t.h5", "--no-jacobian", "--skip-lp")
    trace, _ = check_trace(tmp_path / "t.h5", x, y, N)
    assert np.isnan(trace.sample_stats["lp"]).all()


@pytest.mark.parametrize(("ranks", "shards", "chains"), [(4, 2, 3), (3, 1, 2)])
def test_ranks(tmp_path, ranks, shards, chains):
    files, x, y = regression(tmp_path)
    layout = ["--shards", shards, "--chains", chains, "--draws", 20]
    leapshard("laplace", *files, "--output", tmp_path / "t.h5", *layout, ranks=ranks)
    check_trace(tmp_path / "t.h5", x, y, N - 1)


def test_shards_print_one_mode(tmp_path):
    files, x, y = regression(tmp_path)
    check_mode(leapshard("optimize", *files, "--shards", 2, ranks=2), x, y, N)


@pytest.mark.skipif(
    SANITIZED or not HAS_SIMULATOR,
    reason="needs the simulated GPU",
)
def test_laplace_on_gpus(tmp_path):
    files, x, y = regression(tmp_path)
    options = ["--output", tmp_path / "t.h5", "--device", "cuda", "--chains", 1, "--draws", 5]
    run([SIMULATE, LEAPSHARD, "laplace", *files, *options, "--shards", 2], ranks=2)
    trace, _ = check_trace(tmp_path / "t.h5", x, y, N - 1)
    assert trace.attrs["device"] == "cuda"


# One program, so that it is compiled once.
FLAWS = """
data { real flaw; int K; }
parameters { real a, b; real<lower=0> tau; vector[K] theta; }
model {
  if (flaw == 1) {
    theta ~ normal(a, tau);
    linspaced_vector(K, -1, 2) ~ normal(theta, 10);
  } else {
    theta ~ normal(0, 1);
    if (flaw == 2) tau ~ exponential(1); else tau ~ lognormal(0, 1);
  }
  if (flaw == 3) a + b ~ normal(1, 0.01);
  else if (flaw == 4) a * b ~ normal(1, 0.01);
  else {
    b ~ normal(0, 1);
    if (flaw == 5) target += a;
    else if (flaw == 6) a ~ double_exponential(1, 1);
    else if (flaw == 7) 1.1 ~ uniform(0, a);
    else if (flaw == 8) target += a^2 - a^4 + 0.5 * a^3;
    else a ~ normal(1, 5);
  }
}
"""


def flawed(folder, flaw, size=6):
    return [*write(folder, FLAWS, {"flaw": flaw, "K": size}), "--chains", 4]


@pytest.mark.parametrize(
    ("flaw", "options", "status", "message"),
    [
        (1, [], 1, "rises without limit as tau,"),
        (2, [], 0, "warning: the log density is flat along tau,"),
        (3, [], 0, "flat along a together with b,"),
        (4, [], 0, "flat along a together with b,"),
        (5, [], 1, "as a moves"),
        (7, [], 1, "1.1 ~ uniform(0, a)"),
        (8, ["--init", 0], 1, "not negative definite: the log density curves upward along a,"),
    ],
)
def test_optimize_says_why_there_is_no_mode(tmp_path, flaw, options, status, message):
    result = leapshard("optimize", *flawed(tmp_path, flaw), *options, status=status)
    assert message in result.stderr
    assert bool(result.stdout) == (status == 0)


def test_a_kink_is_a_mode(tmp_path):
    result = leapshard("optimize", *flawed(tmp_path, 6))
    assert json.loads(result.stdout)["a"] == pytest.approx(1, abs=1e-5)
    assert "warning" not in result.stderr


def test_the_highest_of_several_modes_is_kept(tmp_path):
    result = leapshard("optimize", *flawed(tmp_path, 8)[:-1], 16)
    assert json.loads(result.stdout)["a"] == pytest.approx(max(np.roots([-4, 1.5, 2])))
    assert "starts ended at a lower mode" in result.stderr


def test_the_report_of_an_approximation_knows_of_its_other_modes(tmp_path):
    trace = tmp_path / "laplace.h5"
    result = leapshard("laplace", *flawed(tmp_path, 8)[:-1], 16, "--output", trace)
    finding = "of 16 starts ended at a lower mode"
    assert result.stderr.count(finding) == 1
    leapshard("report", trace)
    assert finding in trace.with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("flaw", "size", "status", "message"),
    [(3, 6, 1, "flat along a together with b"), (6, 6, 1, "kink"), (0, 1998, 2, "at most 2000")],
)
def test_laplace_refuses_and_leaves_the_old_trace(tmp_path, flaw, size, status, message):
    path = tmp_path / "t.h5"
    path.write_text("old")
    options = ["--output", path, "--overwrite", "--no-jacobian"]
    result = leapshard("laplace", *flawed(tmp_path, flaw, size), *options, status=status)
    assert message in result.stderr
    assert path.read_text() == "old"
