"""Solvers that are slow at some points: runs keep away from those, and can be stopped in them."""

import os
import signal
import subprocess

import numpy as np
import pytest
from scipy import integrate

from mpi.fixtures import Case
from mpi.resuming import Resumable
from support import LEAPSHARD, launch

# From some starts the gradient points to ever faster recovery, where the system is stiff.
EPIDEMICS = """
functions {
  vector rates(real t, vector x, real b, real c) {
    return [-b * x[1] * x[2], (b * x[1] - c) * x[2]]';
  }
}
data { int M, T; array[M, T] int y; }
parameters { real b0; real<lower=0> s, c, phi; vector[M] b; }
model {
  b0 ~ std_normal(); s ~ std_normal(); b ~ normal(b0, s);
  c ~ lognormal(-1, 0.5); phi ~ gamma(2, 0.1);
  for (m in 1:M) {
    array[T] vector[2] x =
      ode_rk45(rates, [0.99, 0.01]', 0, linspaced_array(T, 1, T), exp(b[m]), c);
    y[m] ~ neg_binomial_2(0.01 + 1000 * to_vector(x[:, 2]), phi);
  }
}
"""


def count_infected(contact):
    def rates(x, _):
        return [-contact * x[0] * x[1], (contact * x[0] - 0.4) * x[1]]

    return 1000 * integrate.odeint(rates, [0.99, 0.01], np.arange(13))[1:, 1]


@pytest.mark.parametrize("command", ["sample", "laplace"])
def test_a_start_does_not_lead_to_where_an_ode_is_stiff(tmp_path, command):
    rng = np.random.default_rng(0)
    y = rng.poisson([count_infected(contact) for contact in rng.lognormal(0, 0.2, 20)])
    case = Case(tmp_path, EPIDEMICS, {"M": 20, "T": 12, "y": y.tolist()})
    case.run(command, "--output", case.trace, "--seed", 101, "--draws", 20, "--threads", 1)
    np.testing.assert_allclose(case.read("posterior/c").mean(1), 0.4, rtol=0.03)
    assert case.attribute("gradient_evaluations") < 6000


# The posterior is a standard normal. The solver of the first row has the more work above an edge.
SLOW = """
functions {
  vector decay(real t, vector y, real rate) { return -rate * y; }
  real wave(real x, real xc, array[] real theta, data array[] real r, data array[] int i) {
    if (i[1] == 0) return 1 + square(sin(theta[1] * x));
    return integrate_1d(wave, 0, 1, {theta[1] + x}, r, {i[1] - 1});
  }
}
data { int N; vector[N] below, above; real edge; int depth; }
parameters { real x; }
model {
  x ~ std_normal();
  for (n in 1:N) {
    real rate = x > edge ? above[n] : below[n];
    vector[1] y = ode_rk45_tol(decay, [1]', 0, {1}, 1e-6, 1e-6, 2000000000, rate + 1e-9 * x)[1];
    target += 1e-9 * y[1];
  }
  if (depth > 0) target += 1e-9 * integrate_1d(wave, 0, 1, {x}, {0.0}, {depth});
}
"""


def slow(below=1, above=1, edge=1, depth=0):
    return {"N": 2, "below": [below, 1], "above": [above, 1], "edge": edge, "depth": depth}


@pytest.mark.parametrize("data", [slow(above=2000), slow(below=2000, above=2000)])
def test_the_draws_reach_where_a_solver_needs_far_more(tmp_path, data):
    case = Case(tmp_path, SLOW, data)
    case.sample("--draws", 150, "--threads", 1)
    assert (case.read("posterior/x") > 1).mean() == pytest.approx(0.159, abs=0.08)
    assert not case.read("sample_stats/diverging").any()


def test_a_warm_up_does_not_wait_for_a_solver(tmp_path):
    case = Case(tmp_path, SLOW, slow(above=1e9, edge=6))
    case.sample("--init", 40, "--draws", 20, "--threads", 1)
    assert np.abs(case.read("posterior/x")).max() < 6


@pytest.mark.parametrize("data", [slow(below=1e9), slow(depth=5)])
def test_a_time_limit_and_progress_inside_the_first_solve(tmp_path, data):
    case = Resumable(tmp_path, {"--init": 0}, program=SLOW, data=data)
    messages = case.stop_after(100).stderr
    assert messages.count("finding starting points, ") > 3
    assert "by --time-limit, before sampling began" in messages


@pytest.mark.parametrize(("ranks", "shards", "threads"), [(None, 1, 2), (2, 1, 1), (2, 2, 1)])
def test_a_signal_reaches_a_solver_on_any_rank(tmp_path, ranks, shards, threads):
    """It goes to the last rank, which with shards is only waiting for the first."""
    case = Case(tmp_path, SLOW, slow(above=1e9, edge=0))
    options = ["--init", 0, "--warmup", 0, "--shards", shards, "--threads", threads, "--seed", 1]
    noting = ["sh", "-c", 'echo $$ > "pid${OMPI_COMM_WORLD_RANK:-0}"; exec "$@"', "sh", LEAPSHARD]
    command = launch(["timeout", 60, *launch([*noting, *case.sample_words(*options)], ranks)])
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        assert any(" spent" in line for line in process.stderr)
        os.kill(int((tmp_path / f"pid{(ranks or 1) - 1}").read_text()), signal.SIGUSR1)
        assert "by SIGUSR1, with 0 of 1000 draws" in process.stderr.read()
    assert process.returncode == 75


def test_progress_goes_on_while_the_first_rank_waits_for_another(tmp_path):
    case = Case(tmp_path, SLOW, {**slow(), "below": [1, 1e9]})
    words = case.sample_words("--init", 0, "--shards", 2, "--threads", 1)
    command = launch(["timeout", 60, *launch([LEAPSHARD, *words], 2)])
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        has_shown = any("finding starting points, " in line for line in process.stderr)
        process.terminate()
    assert has_shown


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_run_that_is_stopped_inside_solvers_is_the_same_run(tmp_path, ranks):
    """The limit of warm-up rejects some of its points, so it too must be resumed."""
    settings = {"--warmup": 30, "--draws": 10, "--shards": ranks or 1}
    case = Resumable(tmp_path, settings, ranks=ranks, program=SLOW, data=slow(100, 10000))
    whole = case.run_whole()
    iterations = set()
    for _ in range(4):
        case.stop_after(0.01 * case.events[0]["clock"] / 6)
        iterations.add(tuple(case.saved("chains/iteration")))
    assert len(iterations) > 2
    case.resume()
    np.testing.assert_equal(case.result(), whole)
