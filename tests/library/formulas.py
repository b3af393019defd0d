"""Functions that compose exp, log and sums, each with its formula and a grid of hard arguments."""

from collections.abc import Callable, Sequence
from itertools import product
from math import inf
from typing import Any

import mpmath as mp
from composite import Composite, Point
from family import inv_logit, lbeta, lchoose, log_inv_logit, ncdf
from mpmath import exp, fsum, log, log1p, loggamma, sqrt

LOGS = [-inf, -1e8, -800, -40, -0.3, 0, 1e-9, 2, 750]
ODDS = [*LOGS, inf]
WEIGHTS = [0, 1e-300, 1e-20, 0.3, 1 - 2**-50, 1]
MAGNITUDES = [1e-300, 1e-170, 1e-20, 1, 1e170, 1e300]
FREE = [-700, -40, -3, 1e-9, 20, 40, 300]


def case(
    text: str, kinds: str, exact: Callable[..., Any], *axes: Sequence[float], **options: Any
) -> Composite:
    """On the grid of the axes, less the points that `where` leaves out."""
    where = options.pop("where", lambda *_: True)
    return Composite(text, kinds, exact, [x for x in product(*axes) if where(*x)], **options)


def terms(*x: float) -> float:
    """The slack where terms as large as the arguments cancel."""
    return 1e-14 * max(1, *(abs(v) for v in x if abs(v) < inf))


def times(n: Any, x: Any) -> Any:
    return n * x if n else 0


def log_sum(*x: Any) -> Any:
    return log(fsum(map(exp, x)))


def log_share(first: Any, *rest: Any) -> Any:
    return 0 if first == inf else -inf if inf in rest else first - log_sum(first, *rest)


def poisson(n: int, x: Any) -> Any:
    return -inf if x > 709 else times(n, x) - exp(x) - loggamma(n + 1)


def binomial(n: int, trials: int, x: Any) -> Any:
    return lchoose(trials, n) + times(n, log_inv_logit(x)) + times(trials - n, log_inv_logit(-x))


def neg_binomial(n: int, x: Any, phi: Any) -> Any:
    odds = x - log(phi)
    return lchoose(n + phi - 1, n) + times(n, log_inv_logit(odds)) + phi * log_inv_logit(-odds)


def ordinal(cdf: Callable[..., Any]) -> Callable[..., Any]:
    def density(n: int, eta: Any, low: Any, high: Any) -> Any:
        if mp.isinf(eta):
            return 0 if n == (1 if eta < 0 else 3) else -inf
        side = -1 if low > eta else 1
        middle = abs(cdf(side * (high - eta)) - cdf(side * (low - eta)))
        return log([cdf(low - eta), middle, cdf(eta - high)][n - 1])

    return density


def mixed(text: str, kinds: str, exact: Callable[..., Any], *axes: Sequence[float]) -> Composite:
    """A density in a mixture, where it must add nothing to the gradient if it is 0."""
    return case(
        f"log_mix(0.25, -3, {text})",
        kinds,
        lambda *x: log(exp(-3) / 4 + 0.75 * exp(exact(*x))),
        *axes,
    )


COUNTS = [0, 1, 7]
CUTS = [-0.5], [-0.5 + 1e-12, -0.49999, -0.499, 3]
EDGES = [
    case("poisson_log_lpmf({0} | {1})", "ir", poisson, COUNTS, ODDS),
    case("poisson_log_glm_lpmf({{{0}}} | [[1]], {1}, [0]')", "ir", poisson, COUNTS, ODDS),
    mixed("poisson_log_lpmf({0} | {1})", "ir", poisson, COUNTS, ODDS),
    *(
        mixed(text, "idr", lambda n, e, x: poisson(n, log(e) + x), COUNTS, [0, 2], [-1, 3])
        for text in (
            "poisson_lpmf({0} | {1} * exp({2}))",
            "poisson_log_lpmf({0} | log({1} * exp({2})))",
        )
    ),
    case("neg_binomial_2_log_lpmf({0} | {1}, {2})", "irr", neg_binomial, COUNTS, ODDS, [0.1, 30]),
    mixed("neg_binomial_2_log_lpmf({0} | {1}, {2})", "irr", neg_binomial, COUNTS, [-inf], [2]),
    case("binomial_logit_lpmf({0} | {1}, {2})", "iir", binomial, COUNTS, [7], ODDS),
    case("bernoulli_logit_lpmf({0} | {1})", "ir", lambda n, x: binomial(n, 1, x), [0, 1], ODDS),
    mixed(
        "binomial_lpmf({0} | 7, {1} * {2})",
        "idr",
        lambda n, e, p: binomial(n, 7, log(e * p / (1 - e * p))),
        COUNTS,
        [0, 1],
        [0.3],
    ),
    case(
        "categorical_logit_lpmf(1 | [{0}, {1}, 0]')"
        " + categorical_logit_lpmf({{2}} | [{0}, 0, {1}]')",
        "rr",
        lambda a, b: log_share(a, b, 0) + log_share(0, a, b),
        LOGS,
        LOGS,
    ),
    case(
        "multinomial_logit_lpmf({{{0}, {1}}} | [{2}, {3}]')",
        "iirr",
        lambda n, m, a, b: binomial(n, n + m, a - b),
        *[COUNTS[::2]] * 2,
        LOGS,
        [-inf, 1],
        where=lambda _, __, a, b: max(a, b) > -inf,
    ),
    case(
        "multinomial_lpmf({{{0}, 2}} | [{1} * {2}, 1 - {1} * {2}]')",
        "idr",
        lambda n, e, p: binomial(n, n + 2, log(e * p / (1 - e * p))),
        COUNTS,
        [0, 1],
        [1e-300, 0.3],
    ),
    case(
        "dirichlet_lpdf([0, 0.25, 0.75]' | [{0}, {1}, 2]')",
        "dr",
        lambda a, b: times(a - 1, -inf) + log(b * (b + 1) * (b + 2) * 3 / 4**b),
        [0.5, 1, 2],
        [1e-9, 3],
    ),
    *(
        case(
            f"ordered_{name}_lpmf({{0}} | {{1}}, [{{2}}, {{3}}]')",
            "irrr",
            ordinal(cdf),
            [1, 2, 3],
            [-inf, -900, -40, -0.3, 9, 1e4, inf],
            *CUTS,
        )
        for name, cdf in (("logistic", inv_logit), ("probit", ncdf))
    ),
    *(
        case(f"{name}_lpdf({{0}} | {rest})", "d", lambda _: -inf, [end])
        for name, rest, end in [
            ("chi_square", "3", inf),
            ("rayleigh", "2", inf),
            ("gumbel", "0, 1", -inf),
            ("skew_normal", "0, 1, 0", inf),
        ]
    ),
]


def mixture(theta: Any, a: Any, b: Any) -> Any:
    return log(theta * exp(a) + (1 - theta) * exp(b))


def has_a_finite_slope(theta: float, a: float, b: float) -> bool:
    """At a weight of 0 or 1, a finite difference holds only where the densities are alike."""
    return 0 < theta < 1 or not abs(a - b) > 50 or (a > b) == (theta == 1)


LOGARITHMS = [
    case("log_sum_exp({0}, {1})", "rr", log_sum, LOGS, LOGS),
    case("log_sum_exp([{0}, {1}, {2}])", "rrr", log_sum, LOGS, LOGS, [-inf, 1]),
    case("log_sum_exp({{{0}, {1}}})", "dd", lambda *_: inf, ODDS, [inf]),
    case(
        "log_diff_exp({0}, {1})",
        "rr",
        lambda a, b: log(exp(a) - exp(b)),
        LOGS,
        [*LOGS, 2 - 1e-12],
        where=lambda a, b: a >= b,
    ),
    case(
        "log_inv_logit_diff({0}, {1})",
        "rr",
        lambda a, b: log(
            abs(inv_logit(a) - inv_logit(b) if b < 0 else inv_logit(-b) - inv_logit(-a))
        ),
        ODDS,
        [*ODDS, 2 - 1e-12],
        where=lambda a, b: a >= b,
    ),
    case("log_softmax([{0}, {1}, 0]')[1]", "rr", lambda a, b: log_share(a, b, 0), ODDS, LOGS),
    case("softmax([{0}, {1}, 0]')[2]", "rr", lambda a, b: exp(log_share(b, a, 0)), ODDS, LOGS),
    *(
        item
        for text in ("log_mix({0}, {1}, {2})", "log_mix([{0}, 1 - {0}], [{1}, {2}])")
        for item in (
            case(text, "rrr", mixture, WEIGHTS, LOGS, LOGS[::2], where=has_a_finite_slope),
            case(text, "drr", mixture, [0, 1], LOGS, LOGS[::2]),
        )
    ),
    case("lmultiply({0}, {1})", "dr", lambda a, b: times(a, log(b)), [0, 2], [0, 1e-300, 3]),
]

SIZES = [1e-9, 0.5, 3, 150, 1e6, 1e15, 1e100]
GAMMAS = [
    case("lbeta({0}, {1})", "rr", lbeta, SIZES[:-1], SIZES[:-1]),
    case("lchoose({0}, {1})", "rr", lchoose, SIZES[:-1], SIZES, where=lambda n, k: k < n),
    case("lchoose({0} + {1}, {1})", "dr", lambda m, k: lchoose(m + k, k), [1, 200], SIZES[1:-2]),
    case(
        "log_rising_factorial({0}, {1})",
        "rr",
        lambda x, n: loggamma(x + n) - loggamma(x),
        SIZES[:-1],
        [*SIZES[:-1], -1e6 + 150, -1e15 + 150],
        where=lambda x, n: x + n > 0,
    ),
    case(
        "log_falling_factorial({0}, {1})",
        "rr",
        lambda x, n: loggamma(x + 1) - loggamma(x - n + 1),
        SIZES[:-1],
        [*SIZES[:-1], 1e6 - 150, 1e15 - 150],
        where=lambda x, n: n <= x,
    ),
    case("falling_factorial({0}, {1})", "ri", mp.ff, [-2.5, 3, 1e15], [0, 2, 5, 20]),
    case(
        "lmgamma(3, {0})",
        "r",
        lambda x: 1.5 * log(mp.pi) + fsum(loggamma(x - j / 2) for j in range(3)),
        [1 + 1e-9, *SIZES[2:]],
    ),
]


def scaled(text: str, exact: Callable[..., Any], offsets: Sequence[float] = (0,)) -> Composite:
    """The log of a function of three numbers, which are huge, tiny or far from 0."""
    points: list[Point] = [
        (m * (offset + 3), m * (offset - 1), m * (offset + 0.5))
        for m, offset in product(MAGNITUDES, offsets)
        if m * offset < 1e305
    ]
    return Composite(f"log({text})", "rrr", lambda *x: log(exact(*x)), points, partial_error=1e-6)


def deviation(*x: Any) -> Any:
    return sqrt(fsum((v - fsum(x) / 3) ** 2 for v in x) / 2)


def local_level(first: Any, noise: Any, drift: Any) -> Any:
    """The joint normal density of three observations of a random walk."""
    covariance = mp.matrix(3, 3)
    for i, j in product(range(3), repeat=2):
        covariance[i, j] = first + drift * (1 + min(i, j)) + noise * (i == j)
    return normal(mp.matrix([5, 5.25, 4.875]), covariance)


def normal(y: Any, covariance: Any) -> Any:
    return -((y.T * covariance**-1 * y)[0] + log(mp.det(2 * mp.pi * covariance))) / 2


def pair(s: Any, t: Any) -> Any:
    return mp.matrix([[s * s, s * t / 2], [s * t / 2, t * t]])


def student(s: Any, t: Any, nu: Any) -> Any:
    distance = (mp.matrix([[3, 1]]) * pair(1, 1) ** -1 * mp.matrix([3, 1]))[0]
    return -(nu / 2 + 1) * log1p(distance / nu) - log(2 * mp.pi * s * t * sqrt(0.75))


PAIR = "[[{0}^2, {0} * {1} / 2], [{0} * {1} / 2, {1}^2]]"
SPREADS = [1e-40, 2, 1e20]
SUMS = [
    scaled("norm2([{0}, {1}, {2}])", lambda *x: mp.norm(x)),
    scaled("norm1([{0}, {1}, {2}])", lambda *x: mp.norm(x, 1)),
    scaled("distance([{0}, {1}], [{2}, {2}])", lambda a, b, c: mp.hypot(a - c, b - c), (0, 1e9)),
    scaled("sd({{{0}, {1}, {2}}})", deviation, (0, 1e9)),
    scaled("hypot({0}, hypot({1}, {2}))", lambda *x: mp.norm(x)),
    case("variance([{0} + 1, {0}, {0} - 4])", "d", lambda _: 7, [0, 1e9, 1e15]),
    case(
        "log_determinant([[3 * {0}, {0}], [{1}, -2 * {1}]])",
        "rr",
        lambda a, b: log(7 * a * b),
        [1e-170, 1],
        [1e-170, 1e100],
    ),
]

MATRICES = [
    case(
        f"log_determinant_spd({PAIR})",
        "rr",
        lambda s, t: log(0.75 * (s * t) ** 2),
        SPREADS,
        SPREADS,
    ),
    case(
        f"multi_normal_lpdf([1, 2] | [0, 0], {PAIR})",
        "rr",
        lambda s, t: normal(mp.matrix([1 / s, 2 / t]), pair(1, 1)) - log(s * t),
        SPREADS,
        SPREADS,
    ),
    case(
        f"multi_student_t_lpdf([3 * {{0}}, {{1}}] | {{2}}, [0, 0], {PAIR})",
        "rrr",
        student,
        SPREADS,
        SPREADS[1:],
        [1e-9, 3, 1e4, 1e15],
        slack=lambda *_: 1e-13,
    ),
    case(
        "gaussian_dlm_obs_lpdf([[5, 5.25, 4.875]] | [[1]], [[1]], [{1}]', [[{2}]], [0]', [[{0}]])",
        "rrr",
        local_level,
        [1, 1e7, 1e15],
        [1e-4, 1],
        [1e-6, 1],
        slack=lambda *_: 1e-11,
    ),
]


def simplex_logs(a: Any, b: Any) -> list[Any]:
    """The logs of the softmax of a vector with these coordinates in Helmert's basis."""
    x = a / sqrt(2) + b / sqrt(6), b / sqrt(6) - a / sqrt(2), -2 * b / sqrt(6)
    return [v - log_sum(*x) for v in x]


def transformed(
    text: str, kinds: str, exact: Callable[..., Any], *axes: Sequence[float]
) -> Composite:
    return case(text, kinds, exact, *axes, slack=terms)


TRANSFORMS = [
    transformed(
        "log(lower_upper_bound_constrain({0}, 0, {1}))",
        "rr",
        lambda x, w: log(w) + log_inv_logit(x),
        FREE,
        [0.3],
    ),
    transformed(
        "log(-lower_upper_bound_constrain({0}, -{1}, 0))",
        "rr",
        lambda x, w: log(w) + log_inv_logit(-x),
        FREE,
        [0.3],
    ),
    case("lower_upper_bound_constrain({0}, -5, 0.1) <= 0.1", "d", lambda _: 1, FREE),
    case("lower_upper_bound_constrain({0}, -5, 0.7) <= 0.7", "d", lambda _: 1, FREE),
    transformed(
        "log(simplex_constrain([{0}, {1}]')[1])",
        "rr",
        lambda a, b: simplex_logs(a, b)[0],
        FREE[1:],
        FREE[1:],
    ),
    transformed(
        "log(cholesky_factor_corr_constrain([{0}]', 2)[2, 2])",
        "r",
        lambda x: -log(mp.cosh(x)),
        FREE,
    ),
    case("unit_vector_constrain([3 * {0}, 4 * {0}]')[1]", "d", lambda _: 0.6, MAGNITUDES),
]

GROUPS = {
    "edges": EDGES,
    "logarithms": LOGARITHMS + GAMMAS,
    "sums": SUMS + MATRICES + TRANSFORMS,
}
