"""Warm-up as users meet it: metrics, far starts, separate modes, --warm-start and --until-ess."""

import json

import arviz
import h5py
import numpy as np
import pytest

from support import leapshard

NORMAL = """
data { int P; matrix[P, P] precision; }
parameters { vector[P] x; }
model { target += -0.5 * dot_product(x - 3, precision * (x - 3)); }
"""
# The density of N standard normal observations, whatever N is.
TALL = """
data { real N; }
parameters { real mu; real<lower=0> sigma; }
model { target += -N * (log(sigma) + (1 + square(mu)) / (2 * square(sigma))); }
"""
MODES = """
data { real log_odds; }
parameters { vector[2] x; }
model { target += log_sum_exp(log_odds + normal_lpdf(x | [-1, 0]', 0.001),
                              normal_lpdf(x | [1, 0]', [0.001, 0.01]')); }
"""
GROUPS = """
data { int J; vector[J] y; vector[J] sigma; }
parameters { real mu; real<lower=0> tau; vector[J] theta; }
model { mu ~ normal(0, 5); tau ~ cauchy(0, 5); theta ~ normal(mu, tau); y ~ normal(theta, sigma); }
"""
LOCAL = {"LEAPSHARD_LOCAL_PARAMETERS": "1"}


class Model:
    def __init__(self, folder, program, **data):
        self.folder = folder
        (folder / "m.stan").write_text(program)
        (folder / "d.json").write_text(json.dumps(data, default=np.ndarray.tolist))

    def sample(self, *options, output="t.h5", seed=1, **how):
        """Returns the messages."""
        self.trace = self.folder / output
        fixed = ["m.stan", "--data", "d.json", "--output", output, "--overwrite", "--threads", 1]
        return leapshard("sample", *fixed, "--seed", seed, *options, cwd=self.folder, **how).stderr

    def read(self, path):
        with h5py.File(self.trace) as file:
            return file[path][()] if path in file else file.attrs.get(path)

    def covariance(self):
        """The first chain's inverse mass matrix, as docs/formats.md defines it."""
        scale = self.read("adaptation/scale")[0]
        factor = np.eye(scale.size)
        if self.read("adaptation/stretches") is not None:
            directions = self.read("adaptation/directions")[0]
            factor += directions.T * self.read("adaptation/stretches")[0] @ directions
        return np.outer(scale, scale) * (factor @ factor)


def spiked(size):
    """Scales from 1e-4 to 1, and two directions that they leave far too wide and too narrow."""
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(size, 2)))[0]
    scale = np.geomspace(1e-4, 1, size)
    return np.outer(scale, scale) * (np.eye(size) + directions * [400, -0.99] @ directions.T)


def misfit(metric, covariance):
    """The largest factor by which a variance is off, in any direction."""
    return np.exp(np.abs(np.log(np.linalg.eigvals(np.linalg.solve(metric, covariance)).real)).max())


@pytest.fixture
def normal(tmp_path):
    return Model(tmp_path, NORMAL, P=6, precision=np.linalg.inv(spiked(6)))


@pytest.mark.parametrize(("metric", "most"), [("dense", 1.01), ("auto", 1.4), ("low-rank", 2.01)])
def test_the_metric_is_the_covariance(normal, metric, most):
    normal.sample("--metric", metric, "--draws", 10)
    assert misfit(normal.covariance(), spiked(6)) < most
    assert normal.read("adaptation/iterations").max() < 200


def test_a_diagonal_metric_balances_draws_and_gradients(tmp_path):
    covariance = np.array([[4, 0.016], [0.016, 1e-4]])
    model = Model(tmp_path, NORMAL, P=2, precision=np.linalg.inv(covariance))
    model.sample("--metric", "diag", "--warmup", 2000, "--draws", 10)
    expected = np.sqrt(np.diag(covariance) / np.diag(np.linalg.inv(covariance)))
    np.testing.assert_allclose(model.covariance(), np.diag(expected), rtol=0.15)
    assert (model.read("adaptation/iterations") == 2000).all()


def test_a_few_directions_are_found_among_more_parameters_than_draws(tmp_path):
    program = """
    parameters { vector[1000] x; }
    model { x ~ std_normal(); sum(x) ~ normal(0, 0.1); }
    """
    model = Model(tmp_path, program)
    model.sample("--draws", 20, "--keep", "x")
    assert misfit(model.covariance(), np.linalg.inv(np.eye(1000) + 100)) < 5  # of 100,001


def test_a_billion_rows_take_no_longer_to_reach(tmp_path):
    gradients = {}
    for size in (5e4, 1e9):
        model = Model(tmp_path, TALL, N=size)
        assert "stuck" not in model.sample("--draws", 200)
        assert np.abs(model.read("posterior/mu")).max() < 5 * size**-0.5
        assert model.read("posterior/sigma").std() == pytest.approx((2 * size) ** -0.5, rel=0.15)
        sampling = model.read("sample_stats/n_steps").sum()
        gradients[size] = model.read("gradient_evaluations") - sampling
    assert gradients[1e9] < 1.5 * gradients[5e4]


def test_a_funnel_is_not_taken_for_a_mode(tmp_path):
    """The density has no limit as tau goes to 0, where there is no probability."""
    y = np.random.default_rng(0).normal(30, np.sqrt(2), 500)
    model = Model(tmp_path, GROUPS, J=y.size, y=y, sigma=np.ones(y.size))
    model.sample("--draws", 100)
    tau = model.read("posterior/tau").mean(axis=1)
    np.testing.assert_allclose(tau, np.sqrt(y.var() - 1), atol=0.1)


def test_centred_eight_schools_reports_its_divergences(tmp_path):
    """The data are Rubin's (1981). For one seed in four, four chains never diverge."""
    y, sigma = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    model = Model(tmp_path, GROUPS, J=8, y=y, sigma=sigma)
    messages = model.sample("--no-reparam", "--chains", 24)
    count = model.read("sample_stats/diverging").sum()
    assert count > 0 and f"{count} of 24000 iterations diverged" in messages


@pytest.mark.parametrize(("bend", "target"), [(0, 0.8), (0.7, 0.95)])
def test_a_curved_posterior_gets_more_careful_steps(tmp_path, bend, target):
    program = """
    data { real bend; }
    parameters { vector[5] x; vector[5] y; }
    model { x ~ std_normal(); y ~ normal(bend * square(x), 1); }
    """
    model = Model(tmp_path, program, bend=bend)
    model.sample("--chains", 16, "--warmup", 150)
    rejection = 1 - model.read("sample_stats/acceptance_rate").mean()
    assert rejection == pytest.approx(1 - target, rel=0.35)
    assert model.read("posterior/y").var() == pytest.approx(1 + 2 * bend**2, rel=0.1)


def test_separate_modes_stay_separate_and_get_their_own_metrics(tmp_path):
    model = Model(tmp_path, MODES, log_odds=-7)
    messages = model.sample("--chains", 8, "--draws", 200, "--init", 1)
    x = model.read("posterior/x")
    is_right = x[:, 0, 0] > 0
    assert 0 < is_right.sum() < 8 and "the chains disagree" in messages
    assert not model.read("adaptation/restarts").any()
    expected = np.where(is_right, 0.01, 0.001)
    np.testing.assert_allclose(model.read("adaptation/scale")[:, 1], expected, rtol=0.01)


def test_a_chain_in_a_mode_of_no_weight_is_moved(tmp_path):
    model = Model(tmp_path, MODES, log_odds=-100)
    messages = model.sample("--chains", 8, "--draws", 200, "--init", 1)
    assert (model.read("posterior/x")[..., 0] > 0).all()
    assert model.read("adaptation/restarts").sum() == messages.count("was stuck") > 0
    assert len(set(model.read("posterior/x")[:, 0, 0])) == 8
    assert "with care" in leapshard("report", model.trace).stdout
    moved = f"moved {messages.count('was stuck')} of 8 chains"
    assert moved in model.trace.with_suffix(".html").read_text()


# The left side has the far greater density but 1% of the probability, and is correlated in more
# directions than a metric holds.
UNEQUAL_VOLUMES = """
data { int D; real rho; real sd; }
parameters { real side; vector[D] x; }
model {
  target += normal_lpdf(abs(side) | 1, 0.02);
  if (side > 0) {
    target += log(0.99) + std_normal_lpdf(x);
  } else {
    target += log(0.01) + normal_lpdf(x[1] | 0, sd / sqrt(1 - rho^2));
    target += normal_lpdf(x[2:] | rho * x[:D - 1], sd);
  }
}
"""


@pytest.mark.parametrize(("size", "rho", "sd"), [(400, 0.99, 0.3), (30, 0.9, 0.001)])
def test_no_chain_is_moved_from_a_wide_mode_of_low_density(tmp_path, size, rho, sd):
    model = Model(tmp_path, UNEQUAL_VOLUMES, D=size, rho=rho, sd=sd)
    messages = model.sample("--chains", 8, "--warmup", 130, "--draws", 20, "--keep", "side")
    assert 0 < (model.read("posterior/side")[:, 0] > 0).sum() < 8
    assert not model.read("adaptation/restarts").any() and "chains disagree" in messages


def test_a_chain_on_a_ridge_is_left_to_follow_it(tmp_path):
    """So many trials fix each alpha + effect, and only the prior tells the two apart."""
    program = """
    data { int J; array[J] int n, y; }
    parameters { real alpha; real<lower=0> tau; vector[J] effect; }
    model { tau ~ std_normal(); effect ~ normal(0, tau); y ~ binomial_logit(n, alpha + effect); }
    """
    logits = np.random.default_rng(0).normal(-0.5, 0.02, 200)
    n = np.full(logits.size, 2 * 10**8)
    model = Model(tmp_path, program, J=n.size, n=n, y=(n / (1 + np.exp(-logits))).astype(int))
    for seed in range(3):
        model.sample("--draws", 50, "--keep", "tau", seed=seed)
        assert not model.read("adaptation/restarts").any()
        np.testing.assert_allclose(model.read("posterior/tau").mean(1), logits.std(), rtol=0.05)


@pytest.mark.parametrize(("ranks", "shards"), [(None, 1), (4, 2)])
def test_a_parameter_without_a_density_is_named(tmp_path, ranks, shards):
    program = """
    parameters { simplex[3] a; matrix[2, 2] b; }
    model { [b[1, 1], b[1, 2], b[2, 2]] ~ std_normal(); }
    """
    messages = Model(tmp_path, program).sample("--shards", shards, ranks=ranks, status=1)
    assert messages.count("no limit to b[2,1]: the posterior is probably improper") == 1


def test_pooling_does_not_depend_on_the_ranks_but_on_the_seed(normal):
    """Every rank has a full batch of chains, since a narrower kernel may round differently."""
    options = ["--draws", 20, "--chains", 13]
    normal.sample(*options, seed=0)
    alone = normal.read("posterior/x")
    normal.sample(*options, "--shards", 1, seed=0, ranks=3)
    np.testing.assert_array_equal(normal.read("posterior/x"), alone)
    normal.sample(*options, seed=1)
    assert not np.isin(normal.read("posterior/x"), alone).any()


@pytest.mark.parametrize(
    "options", [["--init", 1], ["--algorithm", "metropolis"], ["--algorithm", "smc"]]
)
def test_separate_modes_adapt_alike_on_any_ranks(tmp_path, options):
    """NUTS moves chains to another rank's mode, and SMC its particles."""
    model = Model(tmp_path, MODES, log_odds=-100)
    options = [*options, "--chains", 13, "--draws", 20, "--shards", 1]
    said = [line for line in model.sample(*options).splitlines() if "was stuck" in line]
    alone = model.read("posterior/x"), model.read("log_marginal_likelihood")
    messages = model.sample(*options, ranks=3)
    np.testing.assert_equal(
        (model.read("posterior/x"), model.read("log_marginal_likelihood")), alone
    )
    assert all(messages.count(line) == 1 for line in said) and bool(said) == ("--init" in options)


def test_a_transform_is_the_same_on_any_ranks(tmp_path):
    rng = np.random.default_rng(0)
    model = Model(tmp_path, GROUPS, J=12, y=rng.normal(0, 2, 12), sigma=rng.lognormal(size=12))
    options = ["--chains", 12, "--draws", 20, "--shards", 1]
    assert "reparameterised: theta" in model.sample(*options)
    alone = model.read("posterior/theta"), model.read("gradient_evaluations")
    model.sample(*options, ranks=3)
    np.testing.assert_equal(
        (model.read("posterior/theta"), model.read("gradient_evaluations")), alone
    )


def test_a_history_of_seven_records_gives_a_metric_and_an_end(tmp_path):
    """The b are independent, with gradients that the local z fill with noise."""
    program = """data { int N; array[N] int<lower=1, upper=6> k; }
                 parameters { vector[6] b; vector[N] z; }
                 model { z ~ std_normal(); for (n in 1:N) 0 ~ normal(b[k[n]] + z[n], 1); }"""
    size = 6 * 44000
    model = Model(tmp_path, program, N=size, k=np.arange(size) % 6 + 1)
    model.sample("--chains", 1, "--draws", 1, "--keep", "b", "--no-reparam", env=LOCAL)
    assert model.read("adaptation/iterations")[0] < 400
    # The variance of a b is 12 / N, and that of its gradient N / 6.
    scale = model.read("adaptation/scale")[0]
    np.testing.assert_allclose(np.log(scale[:6] * size**0.5 / 72**0.25), 0, atol=1)
    np.testing.assert_allclose(scale[6:], 0.5**0.5, rtol=0.05)
    assert model.read("adaptation/stretches") is None


def test_very_many_shared_parameters_adapt_from_a_short_history(tmp_path):
    """Their sum is held near 0, which is the one direction that the diagonal cannot serve."""
    program = """data { int N; vector[N] s; }
                 parameters { vector[N] z; }
                 model { z ~ normal(0, s); sum(z ./ s) ~ normal(0, 0.2 * sqrt(N)); }"""
    size = 66000
    scales = np.exp(np.linspace(-1, 1, size))
    model = Model(tmp_path, program, N=size, s=scales)
    options = ["--draws", 1, "--no-reparam"]
    model.sample(*options, env={"LEAPSHARD_LOCAL_PARAMETERS": "0"})
    assert model.read("adaptation/iterations")[0] < 300
    np.testing.assert_allclose(model.read("adaptation/scale")[0], scales, rtol=0.05)


def test_a_local_parameter_without_a_density_is_named(tmp_path):
    program = """data { int N; vector[N] w; } parameters { real m; vector[N] z; }
                 model { m ~ std_normal(); for (n in 1:N) 0 ~ normal(w[n] * z[n], 1); }"""
    model = Model(tmp_path, program, N=40, w=1.0 * (np.arange(40) != 33))
    messages = model.sample("--shards", 2, "--no-reparam", ranks=4, status=1, env=LOCAL)
    assert messages.count("no limit to z") == 1


def test_a_warm_start_needs_no_warm_up(normal):
    normal.sample("--draws", 10, output="old.h5")
    metric, step_size = normal.covariance(), normal.read("adaptation/step_size")
    assert set(arviz.from_netcdf(normal.trace).adaptation.sizes) >= {"chain", "unconstrained"}
    normal.sample("--warm-start", "old.h5", "--warmup", 0, "--chains", 6, seed=2)
    np.testing.assert_array_equal(normal.covariance(), metric)
    assert (step_size == normal.read("sample_stats/step_size")[:4].T).all()
    assert misfit(np.cov(normal.read("posterior/x").reshape(-1, 6).T), spiked(6)) < 1.3
    normal.sample("--warm-start", "old.h5", "--draws", 10)
    assert misfit(normal.covariance(), spiked(6)) < 1.4

    assert "also an input" in normal.sample("--warm-start", "t.h5", status=2)
    assert "--warm-start was file:" in normal.sample("--resume", "--draws", 20, status=2)
    other = Model(normal.folder, TALL, N=10)
    message = other.sample("--warm-start", "old.h5", status=2)
    assert "is for 6 unconstrained parameters, and this run has 2" in message


@pytest.mark.parametrize(
    "options", [["--warm-start", "first.h5", "--warmup", 0], ["--algorithm", "smc"]]
)
def test_a_run_without_a_warm_up_passes_on_a_typical_point(tmp_path, options):
    model = Model(tmp_path, TALL, N=1e4)
    model.sample("--draws", 10, output="first.h5")
    model.sample("--draws", 30, *options, output="second.h5")
    model.sample("--draws", 100, "--warm-start", "second.h5", "--warmup", 0)
    assert np.abs(model.read("posterior/mu")).max() < 0.05


def test_a_log_density_that_dwarfs_its_own_changes_does_not_hang_a_sync_point(tmp_path):
    """The mean of 86 such values rounds to above them all."""
    program = "parameters { real x; } model { target += abs(x) < 3 ? -1.1e20 : -1e300; }"
    model = Model(tmp_path, program)
    model.sample("--algorithm", "metropolis", "--warmup", 2000)
    assert model.read("posterior/x").std() == pytest.approx(3**0.5, rel=0.1)


def test_a_history_that_no_memory_holds_is_refused_before_it_is_made(tmp_path):
    program = "data { int P; } parameters { vector[P] x; } model { x ~ std_normal(); }"
    options = ["--algorithm", "smc", "--draws", 10**6]
    assert "too little memory" in Model(tmp_path, program, P=10**6).sample(*options, status=2)


def least_ess(trace):
    table = arviz.summary(arviz.from_netcdf(trace), round_to="none")
    assert table.r_hat.max() < 1.01
    return min(table.ess_bulk.min(), table.ess_tail.min())


def test_until_ess_ends_when_arviz_agrees_and_can_be_raised(normal):
    options = ["--chains", 8, "--draws", 100000, "--until-ess"]  # a full batch on each of 2 ranks
    normal.sample(*options, 3000, "--shards", 1, output="whole.h5", ranks=2)
    whole = normal.read("posterior/x")
    assert 3000 <= least_ess(normal.trace) < 4500 and normal.read("is_finished")
    assert normal.trace.stat().st_size < 5 * whole.nbytes  # room for --draws would take 100 times

    normal.sample(*options, 1000)
    assert 1000 <= least_ess(normal.trace) < 3000
    assert "nothing to do; a higher --until-ess would" in normal.sample(*options, 1000, "--resume")
    normal.sample(*options, 3000, "--resume")
    assert least_ess(normal.trace) >= 3000
    np.testing.assert_array_equal(normal.read("posterior/x")[:, :375], whole[:, :375])


def test_until_ess_stops_at_the_draws_and_says_so(normal):
    assert "before --until-ess was met" in normal.sample("--draws", 150, "--until-ess", 1000)
    assert normal.read("posterior/x").shape[1] == 150
    assert "--until-ess" not in normal.sample("--draws", 9000, "--until-ess", 1000, "--resume")
    assert 1000 <= least_ess(normal.trace) < 2000


@pytest.mark.parametrize(("ranks", "shards"), [(3, 3), (9, 1)])
def test_until_ess_judges_every_shard_and_chain(tmp_path, ranks, shards):
    """The last value of `tied` tells the chains apart for ever if `gap` is wide."""
    program = """data { int N; vector[N] y; real gap; }
        parameters { vector[N] u; real side; }
        model { y ~ normal(u, 1); target += -0.5 * square(abs(side) - gap); }
        generated quantities { vector[N] tied = u; tied[N] += side; }"""
    options = ["--chains", 9, "--shards", shards, "--draws", 400, "--until-ess", 300, "--warmup", 0]
    options += ["--step-size", 0.5, "--keep", "tied"]
    for gap, is_met in [(0, True), (40, False)]:
        model = Model(tmp_path, program, N=7, y=np.arange(7), gap=gap)
        messages = model.sample(*options, "--thin", 3, ranks=ranks, env=LOCAL)
        assert ("before --until-ess was met" not in messages) == is_met
        assert (model.read("posterior/tied").shape[1] < 400) == is_met


def test_until_ess_is_refused_where_it_could_never_end_a_run(tmp_path):
    model = Model(tmp_path, TALL + "generated quantities { real log_lik = -mu^2; }", N=10)
    assert "leave none" in model.sample("--until-ess", 100, "--keep", "log_lik", status=2)
    simulation = Model(tmp_path, "generated quantities { real z = std_normal_rng(); }")
    assert "without parameters" in simulation.sample("--until-ess", 100, status=2)


def test_a_warm_up_that_ends_on_the_slope_is_a_finding(tmp_path):
    """Single steps cannot follow so long and curved a ridge to its top in 50 iterations."""
    program = """parameters { real x, y; }
                 model { x ~ normal(30, 0.03); y ~ normal(square(x), 0.001); }"""
    model = Model(tmp_path, program)
    messages = model.sample("--warmup", 50, "--draws", 20, "--max-depth", 1)
    assert model.read("posterior/x").min() < 29.8
    finding = "of 4 chains was still rising"
    assert finding in messages.partition("\nwrote ")[2]
    leapshard("report", model.trace)
    assert finding in model.trace.with_suffix(".html").read_text()


@pytest.mark.parametrize(("sigma", "is_heavy"), [(0.3, False), (3, True)])
def test_a_tail_whose_moments_rest_on_a_few_draws_is_a_finding(tmp_path, sigma, is_heavy):
    """The kurtosis of these lognormals is 4.6 and 4e15."""
    program = """data { real sigma; } parameters { real<lower=0> x; }
                 model { x ~ lognormal(0, sigma); } generated quantities { real y = x^20; }"""
    messages = Model(tmp_path, program, sigma=sigma).sample()
    assert messages.count("warning") == messages.count("the tail of x is so heavy") == is_heavy
