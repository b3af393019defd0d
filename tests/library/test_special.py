"""Bessel, hypergeometric and inverse functions: values and partials against mpmath."""

import re
from math import inf

import mpmath as mp
import numpy as np
import pytest
from harness import (
    Expression,
    Expressions,
    Scalar,
    assert_scalar,
    evaluate_scalars,
    logp,
    program,
)
from scipy import special

from support import run_logp

ORDERS = [0, 1, 2, -3, 25]
ARGUMENTS = [1e-8, 0.3, 1.99, 2.01, 3.99, 4.01, 24.5, 99, 101, 600]
BESSEL = [(n, x) for n in ORDERS for x in ARGUMENTS]
NEGATIVE = [(0, -2.5), (1, -2.5), (-3, -7), (2, -7)]


def bessel_k(n, x):
    """By the recurrence, which is much quicker than mpmath's limit for a whole order."""
    f, above = mp.besselk(0, x), mp.besselk(1, x)
    for k in range(1, abs(n) + 1):
        f, above = above, f + 2 * k / x * above
    return f


def owens_t(h, a):
    cuts = [x for x in (mp.mpf(4) ** k for k in range(-2, 6)) if x < abs(a)]
    area = mp.quad(
        lambda x: mp.exp(-((h * x) ** 2) / 2) / (1 + x * x),
        [0, *cuts, abs(a)],
        method="gauss-legendre",
    )
    return mp.sign(a) * mp.exp(-h * h / 2) * area / (2 * mp.pi)


def log_quantile(log_p):
    if log_p > -50:
        return -mp.sqrt(2) * mp.erfinv(-2 * mp.expm1(log_p) - 1)
    start = -mp.sqrt(-2 * log_p)
    return mp.findroot(lambda z: mp.log(mp.ncdf(z)) / log_p - 1, (start, start * 0.999))


def beta_quantile(a, b, p):
    start = mp.log(special.betaincinv(float(a), float(b), float(p)))

    def miss(t):
        return mp.log(mp.betainc(a, b, 0, mp.exp(t), regularized=True) / p)

    return mp.exp(mp.findroot(miss, (start, start * (1 + mp.mpf(1e-9)))))


GAUSS = [
    *((0.7, 1.9, 2.3, z) for z in (-1e6, -3, -1, -0.2, 0, 1e-9, 0.5, 0.9, 1 - 1e-9)),
    (1, 1, 2, 0.99),  # c - a - b is whole
    (2.5, 1.5, 2.5, -40),  # a power of 1 - z
    (-3, 2.5, 1.5, 0.6),
    (-20.5, 30, 2, 0.7),  # the series cancels
    (12, 9.5, 3.25, -5),
    (0.5, 1.25, -2.5, 0.8),
    (40, 35, 90.5, 0.95),
    (0, 1.5, 2.5, 0.3),
    (-0.25, -0.75, 44.2, 1 - 1e-9),
]
POLYNOMIAL = (-5, 9.5, 1.5, 0.9999, float(mp.hyp2f1(-5, 9.5, 1.5, 0.9999)))

FUNCTIONS = [
    Scalar(
        "bessel_first_kind",
        "ir",
        mp.besselj,
        [*BESSEL, *NEGATIVE, (0, 1e12), (300, 299), (300, 301), (300, 40), (1, 0)],
        [(0, 0, 1), (2, 0, 0), (1, inf, 0)],
    ),
    Scalar("bessel_second_kind", "ir", mp.bessely, [*BESSEL[::3], (1, 1e12)], [(1, inf, 0)]),
    Scalar(
        "modified_bessel_first_kind",
        "ir",
        mp.besseli,
        [*((abs(n), x) for n, x in BESSEL + NEGATIVE), (300, 40), (1, 0)],
        [(0, 0, 1), (-2, 0, 0)],
    ),
    Scalar(
        "modified_bessel_second_kind", "ir", bessel_k, [*BESSEL[::3], (1000, 800)], [(1, inf, 0)]
    ),
    Scalar(
        "log_modified_bessel_first_kind",
        "rr",
        lambda v, x: mp.log(mp.besseli(v, x)),
        [(v, x) for v in (0, 0.4, 70, 101, 3000) for x in (1e-8, 2, 71, 72, 99.9, 100.1, 2e3)]
        + [(0, 1e12), (2.5, 1e12), (-0.6, 3), (-0.6, 300)],
        [(2, 0, -inf)],
        floor=1e-14,
    ),
    Scalar(
        "owens_t",
        "rr",
        owens_t,
        [(0.3, 0.5), (-2, 1), (0, 3), (8.5, 1), (30, -0.9), (1e-3, 500), (5, 1.1), (1, 1e-9)],
        [(0, inf, 0.25), (inf, 2, 0), (2, 0, 0), (1, inf, float(mp.ncdf(-1) / 2))],
    ),
    Scalar(
        "trigamma", "r", lambda x: mp.psi(1, x), [(x,) for x in (1e-9, 0.3, 7, 1e6, -0.3, -12.6)]
    ),
    Scalar(
        "lambert_w0",
        "r",
        mp.lambertw,
        [(x,) for x in (-0.36787944117, -0.36781, -0.3678, -0.26, -0.24, 0, 1e-200, 1, 30, 1e300)],
    ),
    Scalar(
        "lambert_wm1",
        "r",
        lambda x: mp.lambertw(x, -1),
        [(x,) for x in (-0.36787944117, -0.36781, -0.3678, -0.26, -0.24, -1e-3, -1e-300)],
    ),
    Scalar(
        "std_normal_log_qf",
        "r",
        log_quantile,
        [(x,) for x in (-1e-12, -0.1, -0.7, -30, -699, -701, -1e4, -1e12)],
        [(-inf, -inf)],
    ),
    Scalar(
        "inv_inc_beta",
        "rrr",
        beta_quantile,
        [(2, 3, 0.2), (0.05, 4, 0.3), (0.5, 0.5, 0.9), (300, 40, 1e-40), (3, 2e3, 1 - 1e-9)],
        [(2, 3, 0, 0), (2, 3, 1, 1), (1e-3, 2, 1e-3, 0), (2, 1e-4, 0.4, 1)],
    ),
    Scalar("hypergeometric_1F0", "rr", lambda a, z: (1 - z) ** -a, [(2.5, 0.3), (-4, -0.9)]),
    Scalar(
        "hypergeometric_2F1",
        "rrrr",
        mp.hyp2f1,
        GAUSS,
        [(-2, 3, 4, 5, 8.5), (-1, 2, -4, 0.5, 1.25), (1, 2, 5, 1, 2), POLYNOMIAL],
        floor=1e-15,
    ),
]


def series(a, b, z, name="hypergeometric_pFq", exact=mp.hyper):
    """The inputs, which are 0, are added to the first of `a` and of `b`, and to z."""

    def moved(values, by):
        return [values[0] + by, *values[1:]] if values else []

    def text(values, by):
        items = ", ".join([f"{x} + {by}" for x in values[:1]] + [str(x) for x in values[1:]])
        return f"[{items}]" if values else "zeros_vector(0)"

    inside = abs(z) != 1
    return Expression(
        "real",
        f"{name}({text(a, 'da')}, {text(b, 'db')}, {z}{' + dz' * inside})",
        lambda x: exact(moved(a, x.da), moved(b, x.db), z + x.dz * inside),
    )


def digamma_sum(a, b, z):
    """3F2(a, 1, 1; b, 2; 1), which is (b - 1) / (a - 1) (digamma(b - 1) - digamma(b - a))."""
    return (b[0] - 1) / (mp.mpf(a[0]) - 1) * (mp.psi(0, b[0] - 1) - mp.psi(0, b[0] - a[0]))


SERIES = [
    series([], [1.5], 30),
    series([0.5], [2.5], -60),
    series([-4, 0.3], [1.5, 2], -2),
    series([2], [-30.5], 9),
    series([0.5, 1.5], [2.5], -0.9),
    series([0.5, 1.5, 2], [2.5, 3.1], 0.7, "hypergeometric_3F2"),
    series([0.5, 1.5, 2], [2.5, 3.1], -1, "hypergeometric_3F2"),
    series([2.5, 1, 1], [2.9, 2], 1, "hypergeometric_3F2", digamma_sum),
]


@pytest.fixture(scope="module")
def sums():
    return Expressions(dict.fromkeys(("da", "db", "dz"), ("real", 0.0)), [], SERIES)


@pytest.mark.parametrize("case", SERIES, ids=lambda case: case.text)
def test_hypergeometric_series(sums, case):
    with mp.workdps(20):
        sums.check(case)


@pytest.fixture(scope="module")
def found():
    return evaluate_scalars(FUNCTIONS)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_value_and_partials(found, function):
    assert_scalar(function, *found[function.name])


REJECTED = {
    "bessel_second_kind(1, x)": "the argument is 0, but must be positive",
    "modified_bessel_second_kind(1, x - 1)": "the argument is -1, but must be positive",
    "log_modified_bessel_first_kind(x - 2, 1)": "the order is -2, but must be at least -1",
    "lambert_w0(x - 0.5)": "the argument is -0.5, but must be at least -0.36",
    "lambert_wm1(x + 1)": "the argument is 1, but must be between",
    "std_normal_log_qf(x + 1)": "the log probability is 1, but must be at most 0",
    "inv_inc_beta(x, 1, 0.5)": "the first shape is 0",
    "hypergeometric_1F0(2, x - 1)": "is 1, but must be less than 1",
    "hypergeometric_2F1(1, 2, 2.5, x + 1)": "the series diverges at 1",
    "hypergeometric_2F1(1, 2, x - 3, 0.5)": "is -3, where the function has a pole",
    "hypergeometric_pFq([1, 2, 3], [2], x + 0.5)": "the series diverges at 0.5",
    "hypergeometric_pFq([1], [2, 3], x - 4000)": "loses more than half of its digits",
}


def test_arguments_outside_the_domain_are_rejected():
    text = program(
        parameters=["real which;", "real x;"],
        model=[f"if (which == {k}) target += {call};" for k, call in enumerate(REJECTED)],
    )
    run = run_logp(text, {}, [[k, 0] for k in range(len(REJECTED))])
    messages = re.findall(r"point \d+:\n(.*)", run.stderr)
    for (call, expected), message in zip(REJECTED.items(), messages, strict=True):
        assert call.split("(")[0] in message
        assert expected in message


def test_rows_take_different_branches_in_one_vector():
    x = np.exp(5 * np.sin(np.arange(37.0)))
    terms = {
        "bessel_first_kind(5, z)": lambda z: special.jv(5, z),
        "atan(bessel_second_kind(1, z))": lambda z: np.arctan(special.y1(z)),
        "log(modified_bessel_second_kind(2, z))": lambda z: np.log(special.kn(2, z)),
        "log_modified_bessel_first_kind(s, z)": lambda z: np.log(special.iv(z[0] / x[0], z)),
        "owens_t(0.5, z)": lambda z: special.owens_t(0.5, z),
        "lambert_w0(z)": lambda z: special.lambertw(z).real,
    }
    text = program(
        data=["int N;", "vector[N] x;"],
        parameters=["real s;"],
        model=[f"for (n in 1:N) {{ real z = s * x[n]; target += {' + '.join(terms)}; }}"],
    )

    def exact(s):
        return sum(term(s * x).sum() for term in terms.values())

    points = [0.4, 1.3]
    answers = logp(text, {"N": len(x), "x": x.tolist()}, [[s] for s in points])
    for s, answer in zip(points, answers, strict=True):
        assert answer["lp"] == pytest.approx(exact(s), rel=1e-12)
        slope = (exact(s + 1e-6) - exact(s - 1e-6)) / 2e-6
        assert answer["gradient"][0] == pytest.approx(slope, rel=1e-7)
