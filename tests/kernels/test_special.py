"""The special functions that libm lacks, against mpmath, at every width and instruction set."""

import itertools
import subprocess
from functools import partial
from math import inf, nan

import numpy as np
import pytest
from mpmath import mp

from support import BUILD_DIR
from support.tails import beta_tails, gamma_tails, log_tails

mp.dps = 60
SKIPPED = 77


def evaluate(name, points):
    """One row for each point, one column for each width of each instruction set of this CPU."""
    rows = np.ones((-(-len(points) // 8) * 8, 3))
    arguments = np.array(points, dtype=float).reshape(len(points), -1)
    rows[: len(points), : arguments.shape[1]] = arguments
    columns = []
    for probe in (BUILD_DIR / "tests" / "kernels").glob("simd_probe_*"):
        done = subprocess.run(
            [probe, name], input=rows.tobytes(), stdout=subprocess.PIPE, timeout=60, check=False
        )
        if done.returncode != SKIPPED:
            done.check_returncode()
            columns.append(np.frombuffer(done.stdout).reshape(len(rows), -1)[: len(points)])
    values = np.hstack(columns)
    assert values.shape[1] >= 3
    return values


def check(name, points, expected, tolerance, floor=1e-300):
    """The error is relative to the expected value, or to `floor` if that is larger."""
    expected = np.array([float(value) for value in expected])[:, None]
    values = evaluate(name, points)
    errors = (abs(values - expected) / np.maximum(abs(expected), floor)).max(axis=1)
    worst = errors.argmax()
    assert errors[worst] <= tolerance, (points[worst], values[worst], expected[worst])


def test_digamma():
    rng = np.random.default_rng(1)
    xs = [*rng.uniform(0, 12, 600), *np.logspace(-300, 300, 101), 1, 2, 8, 1.4616321449683622]
    check("digamma", xs, map(mp.digamma, xs), 2e-15)
    xs = [*rng.uniform(-30, 0, 100), -1e-20, -0.5, -1e6 - 0.25]
    check("digamma", xs, map(mp.digamma, xs), 4e-15, floor=1)


def test_trigamma():
    rng = np.random.default_rng(2)
    xs = [*rng.uniform(-12, 12, 200), *np.logspace(-150, 300, 46), -1e-20]
    check("trigamma", xs, [mp.polygamma(1, x) for x in xs], 2e-15)


def test_inv_phi():
    rng = np.random.default_rng(3)
    ps = [*rng.random(200), *np.logspace(-323, -1, 100), 0.125, 0.875, 0.5 + 1e-16, 1 - 1e-16]
    starts = evaluate("inv_Phi", ps)[:, 0]
    roots = [
        mp.findroot(lambda x, p=p: mp.log(mp.ncdf(x) / p), start)
        for p, start in zip(ps, starts, strict=True)
    ]
    check("inv_Phi", ps, roots, 2e-15)


def test_lbeta():
    sizes = [1e-300, 1e-8, 0.3, 1, 2.5, 7.9, 8, 30, 1e4, 1e9, 1e18, 1e200]
    points = list(itertools.product(sizes, sizes))
    with mp.workdps(250):
        expected = [mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(mp.mpf(a) + b) for a, b in points]
    check("lbeta", points, expected, 4e-15, floor=1)


def test_differences_of_gamma_functions():
    points = list(
        itertools.product([1e-9, 0.3, 4, 15.9, 16, 1e3, 1e15], [1e-20, 1e-4, 0.9, 50, 1e9])
    )
    for name, f in (("lgamma_difference", mp.loggamma), ("digamma_difference", mp.digamma)):
        check(name, points, [f(mp.mpf(x) + d) - f(x) for x, d in points], 2e-14)


def log_beta_tail(a, b, odds):
    return log_tails(*beta_tails(a, b, odds, 1))[0]


def test_the_reference_tails_are_mpmaths():
    for a, x in [(0.3, 0.1), (2.5, 40), (30, 90)]:
        exact = mp.gammainc(a, x, regularized=True)
        assert abs(gamma_tails(a, x)[1] / exact - 1) < 1e-45
        exact = mp.betainc(a, 7.5, 0, mp.mpf(x) / (mp.mpf(x) + 1), regularized=True)
        assert abs(beta_tails(a, 7.5, x, 1)[0] / exact - 1) < 1e-45


def slope(function, at):
    step = mp.mpf(at) * mp.mpf("1e-13")
    return (function(at + step) - function(at - step)) / (2 * step)


@pytest.mark.parametrize(("name", "side"), [("log_gamma_p", 0), ("log_gamma_q", 1)])
def test_incomplete_gamma(name, side):
    shapes = [1e-10, 0.01, 0.5, 1, 1.49, 1.5, 3, 7.5, 40, 1000]
    points = list(itertools.product(shapes, [1e-200, 1e-5, 0.4, 0.99, 1, 2.6, 9, 50, 800, 1e5]))
    for a in [2, 10, 300.5, 1e6]:
        points += [(a, a + z * a**0.5) for z in [-1.3, -0.1, 0, 0.1, 1, 6]] + [(a, a - 0.5)]

    def tail(a, x):
        return log_tails(*gamma_tails(a, x))[side]

    check(name, points, [tail(a, x) for a, x in points], 1e-12)
    check(f"{name}_dlog", points, [x * slope(partial(tail, a), x) for a, x in points], 1e-12)
    slopes = [slope(partial(tail, x=x), a) for a, x in points]
    check(f"{name}_da", points[:-7], slopes[:-7], 1e-12)
    check(f"{name}_da", points[-7:], slopes[-7:], 2e-9)  # at the mean, about 1e-15 a


def test_incomplete_beta():
    shapes = [1e-12, 0.02, 0.5, 3, 12.5, 200]
    points = list(itertools.product(shapes, shapes, [1e-100, 1e-4, 0.25, 1, 13, 1e30]))
    points += [(2e4, 3e4, odds) for odds in [0.1, 0.661, 0.666, 0.67, 0.72]]
    points += [(0.5, 1e9, 1e-9), (4, 1e12, 1e-11), (1e5, 0.5, 99)]
    check("log_beta_tail", points, [log_beta_tail(*point) for point in points], 1e-12)
    by_a = [slope(partial(log_beta_tail, b=b, odds=odds), a) for a, b, odds in points]
    check("log_beta_tail_da", points, by_a, 1e-11)
    by_b = [slope(partial(log_beta_tail, a, odds=odds), b) for a, b, odds in points]
    check("log_beta_tail_db", points, by_b, 1e-11)
    by_log = [odds * slope(partial(log_beta_tail, a, b), odds) for a, b, odds in points]
    check("log_beta_tail_dlog", points, by_log, 1e-12)


def tail_by_quadrature(a, b, x):
    """log P(a, x) if b is None, or else the log beta tail at the odds x, and its derivatives by a
    and by log(x), from the density of the logarithm of the variable."""
    a, start = mp.mpf(a), mp.log(x)
    constant = mp.loggamma(a) + (mp.loggamma(b) - mp.loggamma(a + b) if b else 0)
    shift = mp.digamma(a) - (mp.digamma(a + b) if b else 0)

    def density(t):
        return mp.exp(a * t - ((a + b) * mp.log1p(mp.exp(t)) if b else mp.exp(t)) - constant)

    def by_a(t):
        return density(t) * (t - (mp.log1p(mp.exp(t)) if b else 0) - shift)

    sd = mp.sqrt(1 / a + (1 / mp.mpf(b) if b else 0))
    steps = [start - sd * k for k in range(18, -1, -2)]
    mass, slope_a = (
        mp.quad(f, steps, method="gauss-legendre", maxdegree=3) for f in (density, by_a)
    )
    return mp.log(mass), slope_a / mass, density(start) / mass


@pytest.mark.parametrize("a", [4e7, 6e7, 1e12, 1e20])
def test_huge_shapes_near_the_mean(a):
    scores = [-6, -3.1, -2.9, -0.4, 0, 2.9, 3.1]
    for name, b in (("log_gamma_p", None), ("log_beta_tail", a), ("log_beta_tail", 2**10 * a)):
        xs = [a / (b or 1) * (1 + z * (1 / a + 1 / (b or inf)) ** 0.5) for z in scores]
        points = [(a, b, x) if b else (a, x) for x in xs]
        with mp.workdps(55):
            exact = zip(*(tail_by_quadrature(a, b, x) for x in xs), strict=True)
        for suffix, expected, error in zip(
            ("", "_da", "_dlog"), exact, (3e-11, 1e-7, 3e-11), strict=True
        ):
            rounding = 1e-15 * a**0.5 if b else 0  # of the odds, as they become a proportion
            check(name + suffix, points, expected, error + rounding)


EDGES = {
    "digamma": {0: nan, -3: nan, inf: inf, -inf: nan, nan: nan, 5e-324: -inf},
    "trigamma": {0: inf, -3: inf, inf: 0, -inf: nan, nan: nan},
    "inv_Phi": {0: -inf, 1: inf, 0.5: 0, -0.1: nan, 1.1: nan, nan: nan},
    "lbeta": {(0, 1): inf, (2, inf): -inf, (-1, 2): nan, (2, nan): nan},
    "log_gamma_p": {(2, 0): -inf, (2, inf): 0, (inf, 2): -inf, (0, 1): nan, (2, -1): nan},
    "log_gamma_q": {(2, 0): 0, (2, inf): -inf, (nan, 1): nan, (1, nan): nan, (1, 1e300): -1e300},
    "log_gamma_p_da": {(2, 0): 0, (2, inf): 0, (2, 1e300): 0},
    "log_beta_tail": {(2, 3, 0): -inf, (2, 3, inf): 0, (2, 3, -1): nan, (0, 3, 0.5): nan},
    "log_beta_tail_db": {(2, 3, 0): 0, (2, 3, inf): 0, (2, 3, nan): nan},
    "lgamma_difference": {(2, 0): 0, (0, 1): nan, (-inf, 1): nan, (1, nan): nan},
    "digamma_difference": {(2, 0): 0, (0, 1): nan, (-inf, 1): nan, (1, nan): nan},
}


@pytest.mark.parametrize("name", EDGES)
def test_edges(name):
    for column in evaluate(name, list(EDGES[name])).T:
        np.testing.assert_array_equal(column, list(EDGES[name].values()))
