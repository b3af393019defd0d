"""The ODE solvers and integrate_1d, against closed forms and SciPy."""

import functools
import json

import numpy as np
import pytest
from cases import Case, Program, answers, differences
from scipy import integrate, special, stats

from support import leapshard, run_logp

HEAD = """
functions {
  vector prey(real t, vector y, vector k, data real forcing, int power) {
    return [k[1] * y[1] - k[2] * y[1] * y[2] + forcing * sin(t), k[3] * y[1] ^ power - y[2]]';
  }
  array[] real old_prey(real t, array[] real y, array[] real k, data array[] real x_r,
                        array[] int x_i) {
    return to_array_1d(prey(t, to_vector(y), to_vector(k), x_r[1], x_i[1]));
  }
  vector stiff(real t, vector y, tuple(real, matrix) given) {
    if (t < 0) return rep_vector(0, 2);
    return given.2 * [y[1], 1e4 * given.1 * (y[2] - cos(y[1]))]';
  }
  vector decay(real t, vector y, real k) { return -k * y; }
  vector late(real t, vector y, real k) { return t < 1e13 ? y : -k * y; }
  vector nested(real t, vector y, real k) { return -ode_bdf(decay, y, 0, {1}, k)[1]; }
  vector dosed(vector y0, array[] real times, real k) {
    vector[2] y = y0;
    for (i in 2:size(times)) y = ode_adams(decay, y + 1, times[i - 1], {times[i]}, k)[1];
    return y;
  }
  vector halved(vector y, real k, int n) {
    return n == 0 ? y : ode_bdf(decay, halved(y, k, n - 1) / 2, 0, {1}, k)[1];
  }

  real bell(real x, real xc, array[] real p, array[] real x_r, array[] int x_i) {
    return exp(normal_lpdf(x | p[1], p[2]));
  }
  real gamma_kernel(real x, real xc, array[] real p, array[] real x_r, array[] int x_i) {
    return exp((p[1] - 1) * log(x) - x * x_r[1]);
  }
  real beta_kernel(real x, real xc, array[] real p, array[] real x_r, array[] int x_i) {
    return x ^ (p[1] - 1) * (x > 0.5 ? xc : 1 - x) ^ (p[2] - 1);
  }
}
transformed data { array[1] real x_r = {0.3}; array[1] int x_i = {2}; }
"""
INPUTS = {
    "y0": ("vector[2]", [1.2, 0.7]),
    "k": ("vector[3]", [0.9, 0.6, 0.4]),
    "t0": ("real", 0.2),
    "ts": ("array[3] real", [0.25, 1.5, 4.0]),
}


def solve(rates, y0, t0, times, method="DOP853"):
    return integrate.solve_ivp(
        rates, (t0, times[-1]), y0, method, times, rtol=1e-13, atol=1e-13
    ).y.T


def prey(x, y0=None, t0=None, times=None):
    def rates(t, y):
        k = x.k
        return [k[0] * y[0] - k[1] * y[0] * y[1] + 0.3 * np.sin(t), k[2] * y[0] ** 2 - y[1]]

    return solve(rates, x.y0 if y0 is None else y0, t0 or x.t0, x.ts if times is None else times)


def stiff(x):
    def rates(_, y):
        return [-y[0], -1e4 * x.k[0] * (y[1] - np.cos(y[0]))]

    return solve(rates, x.y0, x.t0, x.ts, "LSODA")


def dosed(x):
    first, second = np.exp(-x.k[0] * np.diff(x.ts))
    return ((x.y0 + 1) * first + 1) * second


def bell(x, a, b):
    return np.diff(stats.norm(x.k[0], x.k[1]).cdf([a, b]))[0]


NEW, OLD = "array[3] vector[2]", "array[3, 2] real"
OLD_ARGUMENTS = "old_prey, to_array_1d(y0), t0, ts, to_array_1d(k), x_r, x_i"
ADJOINT = "1e-9, [1e-9, 1e-9]', 1e-8, [1e-8, 1e-8]', 1e-8, 1e-8, 9999, 50, 1, 1, 2"
P = "{k[1], k[2]}, x_r, x_i"
CASES = [
    Case(NEW, "ode_rk45(prey, y0, t0, ts, k, 0.3, 2)", prey, 3e-5),
    Case(NEW, "ode_bdf(prey, y0, t0, ts, k, 0.3, 2)", prey, 1e-7),
    Case(NEW, "ode_rk45_tol(prey, y0, t0, ts, 1e-11, 1e-11, 9999, k, 0.3, 2)", prey, 1e-9),
    Case(NEW, "ode_ckrk_tol(prey, y0, t0, ts, 1e-11, 1e-11, 9999, k, 0.3, 2)", prey, 1e-9),
    Case(NEW, f"ode_adjoint_tol_ctl(prey, y0, t0, ts, {ADJOINT}, k, 0.3, 2)", prey, 1e-7),
    Case(OLD, f"integrate_ode_adams({OLD_ARGUMENTS})", prey, 1e-7),
    Case(OLD, f"integrate_ode_rk45({OLD_ARGUMENTS}, 1e-10, 1e-10, 1e4)", prey, 1e-8),
    Case(
        NEW,
        "ode_ckrk(prey, [1, 2]', 1, {2, 2, 3}, k, 0.3, 2)",
        lambda x: prey(x, [1, 2], 1, [2, 3])[[0, 0, 1]],
        3e-5,
    ),
    Case(
        NEW,
        "ode_bdf_tol(stiff, y0, t0, ts, 1e-9, 1e-9, 2000, (k[1], -identity_matrix(2)))",
        stiff,
        1e-6,
    ),
    Case(
        "vector[2]",
        "ode_bdf_tol(nested, y0, 0, {1}, 1e-7, 1e-7, 999, k[1])[1]",
        lambda x: x.y0 * np.exp(-np.exp(-x.k[0])),
        1e-5,
    ),
    *(
        Case(
            "vector[2]",
            f"ode_{method}_tol(late, y0, 1e13, {{1e13 + 2}}, 1e-10, 1e-10, 9999, k[1])[1]",
            lambda x: x.y0 * np.exp(-2 * x.k[0]),
            1e-7,
        )
        for method in ("rk45", "ckrk", "adams", "bdf")
    ),
    Case("vector[2]", "dosed(y0, ts, k[1])", dosed, 1e-7),
    Case("vector[2]", "halved(y0, k[3], 3)", lambda x: x.y0 * np.exp(-3 * x.k[2]) / 8, 1e-7),
    Case("real", f"integrate_1d(bell, -t0, ts[2], {P})", lambda x: bell(x, -x.t0, x.ts[1])),
    Case(
        "real",
        f"integrate_1d(bell, negative_infinity(), t0, {P}, 1e-10)",
        lambda x: bell(x, -np.inf, x.t0),
    ),
    Case("real", f"integrate_1d(bell, negative_infinity(), positive_infinity(), {P})", lambda x: 1),
    Case(
        "real",
        f"integrate_1d(gamma_kernel, 0, positive_infinity(), {P})",
        lambda x: special.gamma(x.k[0]) / 0.3 ** x.k[0],
    ),
    Case("real", f"integrate_1d(beta_kernel, 0, 1, {P})", lambda x: special.beta(*x.k[:2])),
]


@functools.cache
def program():
    return Program(HEAD, {}, INPUTS, CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.text)
def test_solver(case):
    program().check(case)


SUBJECTS = """
functions { vector decay(real t, vector y, real k) { return -k * y; } }
data { int N; vector[N] dose; vector[N] when; vector[N] seen; }
transformed data { real half = ode_adams(decay, [1]', 0, {1}, log(2))[1, 1]; }
parameters { real k; real scale; }
model {
  for (n in 1:N) {
    array[1] vector[1] y = ode_bdf(decay, [scale * dose[n]]', 0, {when[n]}, k);
    target += -half * square(seen[n] - y[1, 1]);
  }
}
"""
DOSE, WHEN, SEEN = np.linspace(1, 2, 19), np.linspace(3, 0.1, 19), np.cos(np.arange(19))
SUBJECT_DATA = {"N": 19, "dose": DOSE.tolist(), "when": WHEN.tolist(), "seen": SEEN.tolist()}


@pytest.mark.parametrize(("ranks", "flags"), [(None, ["--threads", 2]), (3, ["--shards", 3])])
def test_a_solve_for_each_row(ranks, flags):
    def density(x):
        return -0.5 * np.sum((SEEN - x[1] * DOSE * np.exp(-x[0] * WHEN)) ** 2)

    points = np.array([[0.7, 1.3], [-0.2, 0.4]])
    found = answers(SUBJECTS, SUBJECT_DATA, points, *flags, ranks=ranks)
    for answer, x in zip(found, points, strict=True):
        np.testing.assert_allclose(answer["lp"], density(x), 1e-7)
        np.testing.assert_allclose(answer["gradient"], differences(density, x), 1e-6)


def test_such_rows_are_sharded_and_a_gpu_is_refused(tmp_path):
    (tmp_path / "m.stan").write_text(SUBJECTS)
    assert "m.stan:7: row loop" in leapshard("explain", tmp_path / "m.stan").stdout
    refused = leapshard("explain", tmp_path / "m.stan", "--emit", "cuda", status=2).stderr
    assert "m.stan:8:" in refused
    assert "ode_bdf cannot run on a GPU" in refused


FAILING = """
functions {
  vector grow(real t, vector y, real k) {
    if (k == 7) reject("no sevens at ", t);
    return k == 8 ? [1, 2]' : k * square(y);
  }
  vector drain(real t, vector y, real k, real last) {
    if (t > last) reject("past the end");
    return t < 1 ? -k * y ^ 1.5 : [0]';
  }
  real pole(real x, real xc, array[] real p, array[] real x_r, array[] int x_i) { return 1 / x; }
}
transformed data { array[0] real none; array[0] int no_ints; }
parameters { real which; real y0; real t; real k; }
model {
  if (which == 0) target += ode_rk45(grow, [y0]', 0, {t, 2}, k)[2];
  if (which == 1) target += ode_bdf_tol(grow, [y0]', 0, {t, 2}, 1e-8, 1e-8, 5000, k)[2];
  if (which == 2) target += ode_ckrk_tol(grow, [y0]', 0, {t}, 1e-12, 1e-12, 3, k)[1];
  if (which == 3) target += ode_adams_tol(grow, [y0]', 0, {t}, 1e-12, 1e-12, 3, k)[1];
  if (which == 4) target += integrate_1d(pole, y0, t, none, none, no_ints);
  if (which == 5) target += ode_rk45(grow, [log(y0)]', 0, {t}, log(k))[1];
  if (which == 6) target += ode_rk45(drain, [y0]', 0, {1e-12, t, t * (1 + 1e-15), 2}, k, 2)[4];
  if (which == 7) target += ode_ckrk(drain, [y0]', 0, {1e-12, t, t * (1 + 1e-15), 2}, k, 2)[4];
}
"""
FAILURES = [
    ([0, 1, 0.5, 1], "ode_rk45: the solver cannot meet its tolerances on the way to the time 2"),
    ([1, 1, 0.5, 1], "ode_bdf_tol: the solver"),
    ([2, 1, 9, -1], "ode_ckrk_tol: the solver did not reach the time 9 within max_num_steps"),
    ([3, 1, 9, -1], "ode_adams_tol: the solver did not reach the time 9 within max_num_steps"),
    ([0, 1, 1, 7], "no sevens at 0"),
    ([1, 1, 1, 7], "no sevens at 0"),
    ([0, 1, 3, -1], "the times must not decrease, but 2 follows 3"),
    ([0, 1, 0, -1], "the initial time is 0, but must be less than 0"),
    ([5, 0, 1, 1], "an element of the initial state is -inf"),
    ([5, 1, 1, 0], "an argument for the function is -inf"),
    ([4, 0, 1, 0], "integrate_1d: the integra"),
    ([4, 2, 1, 0], "the lower limit is 2, but must be at most 1"),
]


def test_failures_reject_the_point_and_leave_the_solvers_sound():
    good = [[0, 1, 1, -1], [1, 1, 1, -1]]
    ran = run_logp(FAILING, {}, [point for point, _ in FAILURES] + good)
    found = json.loads(ran.stdout)
    for answer, (_, message) in zip(found, FAILURES, strict=False):
        assert answer["lp"] == "-Inf"
        assert message in ran.stderr
    for answer in found[-2:]:
        np.testing.assert_allclose(answer["gradient"], [0, 1 / 9, 0, 2 / 9], 1e-4)


def test_explicit_solvers_pass_nan_and_a_jump_and_remember_no_earlier_problem():
    """The first step overshoots to a negative state, where the rate is NaN."""
    points = [[6, 1, 0.5, 200], [7, 1, 0.5, 200]]
    others = [[0, 1, 0.5, 1], [6, -1, 0.5, 1], [7, -1, 0.5, 1], [7, 1, 0.1, 0.1]]
    found = answers(FAILING, {}, points + others + points, "--threads", 1)
    assert found[:2] == found[-2:]
    for answer in found[:2]:
        np.testing.assert_allclose(answer["lp"], 101**-2, 0, 1e-5)
        np.testing.assert_allclose(answer["gradient"], [0, 101**-3, 0, -(101**-3)], 0, 1e-5)


def test_rates_of_the_wrong_size_end_the_run():
    ran = run_logp(FAILING, {}, [[0, 1, 1, 8]], status=1)
    assert "ode_rk45: the function returns 2 derivatives, but the state has 1" in ran.stderr
