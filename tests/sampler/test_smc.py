"""Sequential Monte Carlo: the weights of modes and the evidence against closed forms, and its runs
over ranks, in parts and on the simulated GPU. test_calibration.py has its calibration."""

import json

import arviz
import numpy as np
import pytest
from scipy import integrate, special, stats

from mpi.resuming import Resumable, count_events
from support import HAS_SIMULATOR, SANITIZED, SIMULATE, leapshard

MOST_Z = 4.0


def sample(folder, program, data, *options, seed=1, ranks=None, status=0):
    (folder / "m.stan").write_text(program)
    (folder / "d.json").write_text(json.dumps(data, default=np.ndarray.tolist))
    files = [folder / "m.stan", "--data", folder / "d.json", "--output", folder / "t.h5"]
    usual = ["--overwrite", "--algorithm", "smc", "--seed", seed, "--threads", 1]
    done = leapshard("sample", *files, *usual, *options, ranks=ranks, status=status)
    return done, arviz.from_netcdf(folder / "t.h5").load() if status == 0 else None


def score_evidence(trace, exact):
    attributes = trace.attrs
    error = attributes["log_marginal_likelihood_error"]
    return (attributes["log_marginal_likelihood"] - exact) / error


# The modes are 50 standard deviations apart, and one is twice as wide as the other.
MODES = """
data { real bias; }
parameters { vector[2] x; }
model { target += log_mix(0.3, normal_lpdf(x | -8, 0.2) + bias, normal_lpdf(x | 6, 0.4)); }
generated quantities { int is_low = x[1] < 0; }
"""


@pytest.mark.parametrize("bias", [0, 0.5])
def test_the_weights_of_two_modes(tmp_path, bias):
    _, trace = sample(tmp_path, MODES, {"bias": bias}, "--draws", 2000)
    row = json.loads(leapshard("summary", tmp_path / "t.h5", "--format", "json").stdout)["is_low"]
    assert row["mcse_mean"] < 0.025
    assert (abs(row["mean"] - 0.3) < MOST_Z * row["mcse_mean"]) == (bias == 0)
    assert (abs(score_evidence(trace, 0)) < MOST_Z) == (bias == 0)
    x = trace.posterior["x"].values.reshape(-1, 2)
    assert x[x[:, 0] < 0].std() == pytest.approx(0.2, rel=0.06)
    assert x[x[:, 0] > 0].std() == pytest.approx(0.4, rel=0.06)


def test_the_errors_are_those_between_seeds(tmp_path):
    """Resampling makes relatives of the draws, which the summary's ESS must see."""
    scores = []
    for seed in range(10):
        _, trace = sample(tmp_path, MODES, {"bias": 0}, "--draws", 300, seed=seed)
        is_low = trace.posterior["is_low"].values.astype(float)
        scores.append([(is_low.mean() - 0.3) / float(arviz.mcse(is_low)), score_evidence(trace, 0)])
    assert np.all(np.abs(np.mean(scores, 0)) < MOST_Z / np.sqrt(10)), scores
    assert np.all(np.abs(np.log(np.mean(np.square(scores), 0))) < np.log(4)), scores


MIXTURE = """
data { int D, K; array[K] vector[D] centre; vector[K] sd, weight; real rho; int has_kinks; }
parameters { vector[D] x; }
transformed parameters {
  vector[K] terms;
  for (k in 1:K) {
    vector[D] z = x - centre[k];
    if (k == 1) z[2:] -= rho * (x - centre[k])[:D - 1];
    terms[k] = log(weight[k])
      + (has_kinks ? double_exponential_lpdf(z | 0, sd[k]) : normal_lpdf(z | 0, sd[k]));
  }
}
model { target += log_sum_exp(terms); }
generated quantities { vector[K] share = softmax(terms); }
"""


def mixture(centres, sd, weight, rho=0, has_kinks=0):
    sizes = {"K": len(centres), "D": len(centres[0]), "rho": rho, "has_kinks": has_kinks}
    return {**sizes, "centre": np.array(centres), "sd": sd, "weight": weight}


@pytest.mark.parametrize(
    ("data", "options", "ranks"),
    [
        (mixture(np.outer([1, -1], np.ones(10)), [0.05, 0.1], [0.5, 0.5]), [], None),
        (mixture(np.outer([2, 0], np.ones(20)), [0.05, 0.15], [0.3, 0.7]), [], None),
        (mixture(np.random.default_rng(1).normal(size=(2, 8)), [0.05, 0.1], [0.6, 0.4]), [], None),
        (mixture(np.outer([2, -2], np.ones(8)), [0.03, 0.1], [0.5, 0.5], has_kinks=1), [], None),
        (mixture(np.zeros((2, 10)), [0.05, 0.5], [0.5, 0.5]), [], None),
        (
            mixture(np.outer([3, 0, -2], np.ones(8)), [0.05, 0.2, 0.1], [0.5, 0.2, 0.3], rho=0.9),
            ["--shards", 1],
            2,
        ),
    ],
    ids=["half as wide", "twenty", "anywhere", "kinks", "nested", "three"],
)
def test_a_narrow_mode_keeps_its_weight(tmp_path, data, options, ranks):
    done, trace = sample(tmp_path, MIXTURE, data, "--draws", 300, *options, ranks=ranks)
    np.testing.assert_allclose(trace.posterior["share"].mean(axis=(0, 1)), data["weight"], atol=0.1)
    assert trace.attrs["log_marginal_likelihood_error"] < 0.1
    assert abs(score_evidence(trace, 0)) < MOST_Z
    assert "lost" not in done.stderr


def test_a_mode_with_far_fewer_particles_than_its_peak_suggests_is_a_finding(tmp_path):
    """Only the tip of the second normal counts, which its Hessian cannot show."""
    program = """
    parameters { real x; }
    model { target += normal_lpdf(x | abs(x - 2) < 0.035 ? 2 : -4, 1); }
    """
    done, trace = sample(tmp_path, program, {}, "--draws", 300)
    assert "lost 1 of the modes" in done.stderr and trace.attrs["modes"] == 2
    assert "Do not rely" in leapshard("report", tmp_path / "t.h5").stdout


def test_more_modes_than_there_is_room_for_are_a_finding(tmp_path):
    program = "parameters { vector[7] x; } model { square(x) ~ normal(1, 0.2); }"
    done, trace = sample(tmp_path, program, {}, "--draws", 200)
    assert "there are at least 12" in done.stderr and trace.attrs["modes"] == 0


# Constants are dropped in the rows, in a function, under truncation and in a term of data alone.
# The regression's unknown scale gives the tempered densities a funnel.
CONJUGATE = """
functions {
  real noisy_lpdf(real y, real mean, real sd) { return normal_lupdf(y | mean, sd); }
}
data { int N; matrix[N, 3] X; vector[N] y; array[N] int counts; real bias; }
parameters { real<lower=0> variance; vector[3] beta; real<lower=0> rate; }
model {
  variance ~ inv_gamma(3, 2);
  beta ~ normal(0, 2 * sqrt(variance));
  for (n in 1:N) y[n] ~ noisy(X[n] * beta, sqrt(variance));
  rate ~ normal(1, 2) T[0, ];
  counts ~ poisson(rate);
  0.7 ~ exponential(3);
  target += bias * log(variance);
}
"""
RATE = stats.truncnorm(-0.5, np.inf, 1, 2)
OF_DATA = stats.expon(scale=1 / 3).logpdf(0.7)


def conjugate(bias=0):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(41, 3))
    y, counts = x @ [1, -2, 0.5] + rng.normal(0, 0.3, 41), rng.poisson(3, 41)
    rates = np.linspace(1, 6, 2001)
    terms = RATE.logpdf(rates) + stats.poisson.logpmf(counts[:, None], rates).sum(0)
    exact = (
        stats.multivariate_t(shape=(np.eye(41) + 4 * x @ x.T) * 2 / 3, df=6).logpdf(y)
        + np.log(integrate.trapezoid(np.exp(terms), rates))
        + OF_DATA
    )
    return {"N": 41, "X": x, "y": y, "counts": counts, "bias": bias}, exact


def check_constants(trace, data):
    variance, beta, rate = (trace.posterior[name].values for name in ["variance", "beta", "rate"])
    sd = np.sqrt(variance)[..., None]
    lp = (
        stats.invgamma(3, scale=2).logpdf(variance)
        + stats.norm.logpdf(beta, 0, 2 * sd).sum(-1)
        + stats.norm.logpdf(data["y"], beta @ data["X"].T, sd).sum(-1)
        + RATE.logpdf(rate)
        + stats.poisson.logpmf(data["counts"], rate[..., None]).sum(-1)
        + OF_DATA
        + np.log(variance * rate)
    )
    found = trace.sample_stats["lp"] + trace.attrs["dropped_constants"]
    np.testing.assert_allclose(found, lp, rtol=1e-10)


def test_an_analytic_evidence(tmp_path):
    data, exact = conjugate()
    done, trace = sample(tmp_path, CONJUGATE, data, "--draws", 500)
    check_constants(trace, data)
    assert trace.attrs["log_marginal_likelihood_error"] < 0.05
    assert abs(score_evidence(trace, exact)) < MOST_Z
    estimate, each = trace.attrs["log_marginal_likelihood"], trace.attrs["log_marginal_likelihoods"]
    assert estimate == pytest.approx(special.logsumexp(each) - np.log(4))
    assert f"log marginal likelihood: {estimate:.3f}," in done.stdout
    assert trace.sample_stats["diverging"].shape == (4, 500)


def test_the_evidence_shows_a_planted_bias(tmp_path):
    data, exact = conjugate(bias=0.2)
    _, trace = sample(tmp_path, CONJUGATE, data, "--draws", 500)
    assert abs(score_evidence(trace, exact)) > MOST_Z


def test_populations_over_groups_and_shards(tmp_path):
    data, exact = conjugate()
    options = ["--chains", 7, "--populations", 2, "--draws", 30, "--shards", 2]
    _, trace = sample(tmp_path, CONJUGATE, data, *options, ranks=4)
    check_constants(trace, data)
    assert len(trace.attrs["log_marginal_likelihoods"]) == 2
    assert trace.attrs["log_marginal_likelihood_error"] < 0.25
    assert abs(score_evidence(trace, exact)) < MOST_Z


def test_the_transforms_keep_a_prior_normalised(tmp_path):
    program = """
    parameters {
      simplex[3] p; cov_matrix[2] S; cholesky_factor_corr[3] L; real<lower=-1, upper=4> u;
    }
    model {
      p ~ dirichlet([2, 3, 4]); S ~ wishart(8, identity_matrix(2)); L ~ lkj_corr_cholesky(2);
      u ~ uniform(-1, 4);
    }
    """
    _, trace = sample(tmp_path, program, {}, "--draws", 200)
    assert trace.attrs["log_marginal_likelihood_error"] < 0.1
    assert abs(score_evidence(trace, 0)) < MOST_Z


EDGES = """
data { real edge; int K; }
parameters { vector[K] x; }
model {
  2.5 ~ normal(1, 3);
  for (k in 1:K) {
    if (edge == 1) {
      if (x[k] > 0) x[k] ~ normal(0, 1); else x[k] ~ normal(0, 2);
    } else if (edge == 2) {
      x[k] ~ exponential(2);
    } else if (edge == 3) {
      x[k] ~ uniform(1, 1.000001);
    }
  }
}
"""


def test_constants_that_vary_give_no_evidence(tmp_path):
    """The draws are still of Stan's density, in which each side has the same peak."""
    done, trace = sample(tmp_path, EDGES, {"edge": 1, "K": 1})
    assert "there is no log marginal likelihood" in done.stderr
    assert np.isnan(trace.attrs["log_marginal_likelihood"])
    assert (trace.posterior["x"] > 0).mean() == pytest.approx(1 / 3, abs=0.04)


@pytest.mark.parametrize("size", [0, 2])
def test_rejected_particles_and_none(tmp_path, size):
    _, trace = sample(tmp_path, EDGES, {"edge": 2, "K": size}, "--draws", 200)
    difference = trace.attrs["log_marginal_likelihood"] - stats.norm(1, 3).logpdf(2.5)
    assert abs(difference) <= MOST_Z * trace.attrs["log_marginal_likelihood_error"] + 1e-12 < 0.4


@pytest.mark.parametrize(
    ("edge", "options", "status", "message"),
    [
        (0, ["--draws", 300], 1, "probably improper"),
        (2, ["--draws", 5], 2, "each population at least 10"),
        (2, ["--populations", 5], 2, "needs as many --chains"),
        (2, ["--warmup", 100], 2, "--warmup has no meaning for --algorithm smc"),
        (3, [], 2, "change --spread"),
    ],
)
def test_failures(tmp_path, edge, options, status, message):
    done, _ = sample(tmp_path, EDGES, {"edge": edge, "K": 1}, *options, status=status)
    assert message in done.stderr


IN_PARTS = {"--algorithm": "smc", "--warmup": None}


def result_of(case):
    return {**case.result(), "evidence": case.attribute("log_marginal_likelihoods")}


def test_a_run_in_parts_is_the_same_run(tmp_path):
    case = Resumable(tmp_path, {**IN_PARTS, "--populations": 2, "--draws": 40})
    seconds = 0.01 * count_events(case.resume())[0]["clock"]
    whole = result_of(case)
    assert "--draws was 40" in case.resume({"--draws": 50}, status=2).stderr
    case.forget()
    case.stop_after(1e-9)
    assert case.saved("chains/tempering.temperature")[0] == 0
    passes = set()
    for _ in range(12):
        if case.resume({"--time-limit": seconds / 4}, status=None).returncode != 75:
            break
        passes.add(case.saved("chains/tempering.is_scouting")[0])
    assert passes == {0, 1}
    case.resume()
    np.testing.assert_equal(result_of(case), whole)


def test_a_search_for_modes_in_parts_is_the_same_search(tmp_path):
    data = mixture([[1] * 3, [-1] * 3], [0.05, 0.1], [0.5, 0.5]) | {"centre": [[1] * 3, [-1] * 3]}
    case = Resumable(tmp_path, {**IN_PARTS, "--draws": 20}, program=MIXTURE, data=data)
    whole = case.run_whole()
    counts = set()
    for _ in range(3):
        case.stop_after(2)
        assert not case.saved("chains/iteration").any()
        counts.add(case.saved("chains/n_gradients").sum())
    assert len(counts) == 3
    case.resume()
    np.testing.assert_equal(case.result(), whole)
    assert case.attribute("modes") == 2


def test_a_group_without_chains_resumes_with_the_others(tmp_path):
    settings = {**IN_PARTS, "--chains": 1, "--draws": 40, "--shards": 1}
    case = Resumable(tmp_path, settings)
    seconds = 0.01 * count_events(case.resume())[0]["clock"]
    whole = case.read("posterior/beta")
    case.forget()
    case.stop_after(seconds * 0.8)
    assert case.saved("chains/iteration").all()
    case.ranks = 2
    case.resume()
    np.testing.assert_allclose(case.read("posterior/beta").mean(1), whole.mean(1), atol=0.1)


@pytest.mark.skipif(SANITIZED or not HAS_SIMULATOR, reason="no simulated GPU, or a slow build")
def test_a_gpu_draws_what_the_cpu_does(tmp_path):
    program = """
    parameters { vector[3] x; }
    model { target += log_mix(0.5, normal_lpdf(x | 3, 1), normal_lpdf(x | -3, 2)); }
    """
    options = {"--chains": 2, "--populations": 1, "--draws": 8, "--moves": 1, "--spread": 3}
    case = Resumable(tmp_path, {**IN_PARTS, **options}, program=program, data={})
    case.resume()
    on_cpu = result_of(case)
    case.forget()
    case.wrapper = [SIMULATE]
    case.resume({"--device": "cuda"})
    assert case.attribute("device") == "cuda"
    for name, values in result_of(case).items():
        np.testing.assert_allclose(values, on_cpu[name], rtol=1e-6, err_msg=name)
