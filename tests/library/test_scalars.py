"""Scalar functions: values and partials against mpmath, into the tails."""

from math import inf

import mpmath as mp
import pytest
from family import inv_logit
from harness import Scalar, assert_scalar, evaluate_scalars

PLAIN = [-2.3, -0.4, 1e-9, 0.7, 3.1]
POSITIVE = [1e-9, 0.3, 1.7, 40.5]
INSIDE = [-0.999, -0.2, 1e-9, 0.6]
TAILS = [-800, -40, -3, -1e-9, 0, 0.5, 40, 800]
PROBABILITIES = [1e-200, 1e-5, 0.3, 0.9, 1 - 1e-12]
PAIRS = [(1.5, 0.4), (-2.5, 0.7), (0.3, -4.1)]
SHAPES = [(0.01, 3), (2.5, 0.7), (40, 55), (1e8, 2.5)]
LOG_PAIRS = [(0.3, -1), (-900, -905), (900, 2), (1e-3, -1e-3), (0, -50)]


def unary(name, exact, points, edges=(), **options):
    return Scalar(name, "r", exact, [(x,) for x in points], edges, **options)


def log1p_exp(x):
    return mp.log1p(mp.exp(x))


def inv_phi(p):
    start = -mp.sqrt(-2 * mp.log(p)) if p < 1e-20 else mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda z: mp.log(mp.ncdf(z) / p), (start, start + 0.01))


FUNCTIONS = [
    *(unary(name, getattr(mp, name), PLAIN) for name in ("exp", "expm1", "erf", "erfc")),
    *(unary(name, getattr(mp, name), PLAIN) for name in ("sin", "cos", "tan", "atan")),
    *(unary(name, getattr(mp, name), PLAIN) for name in ("sinh", "cosh", "tanh", "asinh")),
    *(unary(name, getattr(mp, name), INSIDE) for name in ("asin", "acos", "atanh", "log1p")),
    *(unary(name, getattr(mp, name), POSITIVE) for name in ("log", "cbrt", "digamma")),
    unary("sqrt", mp.sqrt, POSITIVE, [(0, 0)]),
    unary("acosh", mp.acosh, [1.001, 2, 1e5]),
    unary("abs", abs, PLAIN, [(0, 0)]),
    unary("floor", mp.floor, PLAIN),
    unary("ceil", mp.ceil, PLAIN),
    unary("trunc", lambda x: mp.mpf(int(x)), PLAIN),
    unary("round", mp.nint, PLAIN, [(2.5, 3), (-0.5, -1)]),
    unary("step", lambda x: mp.mpf(x > 0), PLAIN, [(0, 1)]),
    unary("square", lambda x: x * x, PLAIN),
    unary("inv", lambda x: 1 / x, PLAIN),
    unary("inv_square", lambda x: x**-2, PLAIN),
    unary("inv_sqrt", lambda x: x**-0.5, POSITIVE),
    unary("exp2", lambda x: 2**x, [*PLAIN, 2, 1, -1]),
    unary("log2", lambda x: mp.log(x, 2), [*POSITIVE, 8]),
    unary("log10", mp.log10, [*POSITIVE, 1000]),
    unary("tgamma", mp.gamma, [*POSITIVE, -1.5]),
    unary("lgamma", lambda x: mp.log(abs(mp.gamma(x))), [*POSITIVE, -1.5, 1e9]),
    unary("log1m", lambda x: mp.log1p(-x), INSIDE),
    unary("logit", lambda p: mp.log(p / (1 - p)), PROBABILITIES),
    unary("inv_logit", inv_logit, TAILS, [(inf, 1), (-inf, 0)]),
    unary("log1p_exp", log1p_exp, TAILS, [(-inf, 0)]),
    unary("log_inv_logit", lambda x: -log1p_exp(-x), TAILS, [(inf, 0), (-inf, -inf)]),
    unary("log1m_inv_logit", lambda x: -log1p_exp(x), TAILS, [(-inf, 0), (inf, -inf)]),
    unary(
        "log1m_exp", lambda x: mp.log1p(-mp.exp(x)), [-800, -40, -1.1, -0.5, -1e-12], [(-inf, 0)]
    ),
    unary("inv_cloglog", lambda x: -mp.expm1(-mp.exp(x)), [-40, -1, 0.5, 4], [(800, 1)]),
    unary("Phi", mp.ncdf, [-30, -3, 0, 0.5, 7], [(-inf, 0), (inf, 1)]),
    unary("Phi_approx", lambda x: inv_logit(0.07056 * x**3 + 1.5976 * x), PLAIN),
    unary("inv_Phi", inv_phi, PROBABILITIES),
    unary("std_normal_qf", inv_phi, [0.2, 0.99]),
    unary("inv_erfc", lambda x: mp.erfinv(1 - x), [1e-12, 0.4, 1.9]),
    Scalar(
        "pow",
        "rr",
        mp.power,
        [(1.7, y) for y in (2, 1, 3, 0.5, -1, -2, 0, 0.37, -4.2)],
        [(0, 2, 0), (0, 0.5, 0), (0, 0, 1)],
    ),
    Scalar("hypot", "rr", mp.hypot, PAIRS),
    Scalar("atan2", "rr", mp.atan2, PAIRS),
    Scalar("fmin", "rr", min, PAIRS),
    Scalar("fmax", "rr", max, PAIRS),
    Scalar("fdim", "rr", lambda x, y: max(x - y, 0), PAIRS),
    Scalar("fmod", "rr", lambda x, y: x - int(x / y) * y, PAIRS),
    Scalar("fma", "rrr", lambda x, y, z: x * y + z, [(2, -3.5, 0.25)]),
    Scalar("ldexp", "ri", mp.ldexp, [(0.3, 5), (-7, -3), (1, 0)]),
    Scalar("squared_distance", "rr", lambda x, y: (x - y) ** 2, PAIRS),
    Scalar("lmultiply", "rr", lambda a, b: a * mp.log(b), [(2, 0.3), (0, 4)], [(0, 0, 0)]),
    Scalar(
        "log_sum_exp",
        "rr",
        lambda a, b: max(a, b) + log1p_exp(-abs(a - b)),
        [*LOG_PAIRS, (2, 2), (-3, 8)],
        [(-inf, 2, 2), (2, -inf, 2), (-inf, -inf, -inf)],
    ),
    Scalar(
        "log_diff_exp",
        "rr",
        lambda a, b: a + mp.log1p(-mp.exp(b - a)),
        LOG_PAIRS,
        [(2, -inf, 2), (-inf, -inf, -inf)],
    ),
    Scalar(
        "log_inv_logit_diff",
        "rr",
        lambda a, b: mp.log(inv_logit(a) - inv_logit(b)),
        [(0.3, -1), (-900, -905), (45, 44), (1e-3, -1e-3)],
    ),
    Scalar(
        "log_mix",
        "rrr",
        lambda t, a, b: mp.log(t * mp.exp(a) + (1 - t) * mp.exp(b)),
        [*((0.3, a, b) for a, b in LOG_PAIRS), (1e-30, 0, -60), (0.999, -5, 7), (0.5, 2, 2)],
        [
            (0, 900, -900, -900),
            (1, -900, 900, -900),
            (0.25, -inf, 0, float(mp.log(0.75))),
            (0.5, -inf, -inf, -inf),
        ],
    ),
    Scalar("lbeta", "rr", lambda a, b: mp.log(mp.beta(a, b)), SHAPES, floor=1e-14),
    Scalar("beta", "rr", lambda a, b: abs(mp.beta(a, b)), [*SHAPES[:3], (-0.5, 2.25)]),
    Scalar(
        "lchoose",
        "rr",
        lambda n, k: mp.log(mp.binomial(n, k)),
        [(5, 2), (7.5, 0.3), (1e9, 3), (4, 0), (4, 4)],
        floor=1e-14,
    ),
    Scalar(
        "lmgamma",
        "ir",
        lambda k, x: mp.log(mp.fprod(mp.pi ** (j / 2) * mp.gamma(x - j / 2) for j in range(k))),
        [(1, 0.4), (4, 3.3)],
    ),
    Scalar(
        "log_rising_factorial",
        "rr",
        lambda x, n: mp.log(mp.rf(x, n)),
        [*SHAPES, (100.5, 7), (1e14, 3)],
    ),
    Scalar("log_falling_factorial", "rr", lambda x, n: mp.log(mp.ff(x, n)), [(5.5, 2), (1e9, 3.5)]),
    Scalar("rising_factorial", "ri", mp.rf, [(2.5, 3), (-1.5, 4), (3, 0)]),
    Scalar("falling_factorial", "ri", mp.ff, [(2.5, 4), (7, 2), (3, 0)]),
    Scalar(
        "gamma_p",
        "rr",
        lambda a, x: mp.gammainc(a, 0, x, regularized=True),
        SHAPES[:3],
        [(2, 0, 0)],
    ),
    Scalar(
        "gamma_q", "rr", lambda a, x: mp.gammainc(a, x, regularized=True), SHAPES[:3], [(2, 0, 1)]
    ),
    Scalar(
        "inc_beta",
        "rrr",
        lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
        [(2, 3, 0.2), (0.4, 30, 0.1)],
        [(2, 3, 0, 0), (2, 3, 1, 1), (0, 3, 0.2, 1), (2, 0, 0.2, 0)],
    ),
    Scalar("binary_log_loss", "ir", lambda y, p: -mp.log(p if y else 1 - p), [(0, 0.2), (1, 0.2)]),
]


@pytest.fixture(scope="module")
def found():
    return evaluate_scalars(FUNCTIONS)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_value_and_partials(found, function):
    assert_scalar(function, *found[function.name])
