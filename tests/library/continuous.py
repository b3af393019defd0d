"""The continuous distributions of one variable."""

from collections.abc import Sequence
from itertools import product
from math import inf
from math import pi as float_pi
from typing import Any

import mpmath as mp
from family import (
    PROBABILITIES,
    RATIOS,
    SCALES,
    SHAPES,
    WIDE_SHAPES,
    ZS,
    Exact,
    Family,
    Point,
    around,
    falling_integral,
    from_hazard,
    grid,
    inside,
    inv_logit,
    lbeta,
    log_npdf,
    logistic_density,
    ncdf,
    symmetric,
)
from mpmath import exp, expm1, log, log1p, loggamma, pi, sqrt

from support.tails import beta_tails, gamma_tails


def located(
    name: str, density: Exact, tails: Exact, shapes: Sequence[float] = (), **options: Any
) -> Family:
    """A family with a location, a scale and perhaps a shape, from its standard form."""
    first = name == "student_t"

    def arrange(y: float, mu: float, sigma: float, *shape: float) -> Point:
        return (y, *shape, mu, sigma) if first else (y, mu, sigma, *shape)

    def standard(y: Any, *rest: Any) -> Any:
        mu, sigma, *shape = (*rest[1:], rest[0]) if first else rest
        return (y - mu) / sigma, *shape

    places = [(0.5, 2), (0, 1e-30), (0, 1e30)]
    axes = [options.pop("zs", ZS), *[shapes] * bool(shapes)]
    points = [arrange(m + s * z, m, s, *shape) for m, s in places for z, *shape in product(*axes)]
    return Family(
        name,
        "r" * len(points[0]),
        lambda *x: density(*standard(*x)) - log(x[3 if first else 2]),
        lambda *x: tails(*standard(*x)),
        points,
        arrange(-inf, 0.5, 2, *shapes[2:3]),
        arrange(inf, 0.5, 2, *shapes[2:3]),
        **options,
    )


def skew_normal_tails(z: Any, a: Any) -> Any:
    """Phi(z) - 2 T(z, a), with Owen's T(h, a) as T(h, infinity) less the integral from a on."""
    if a < 0:
        return skew_normal_tails(-z, -a)[::-1]
    thin = falling_integral(
        lambda s: exp(-z * z * s * (a + s / 2)) / (1 + (a + s) ** 2),
        inf,
        1 / (z * z * a + abs(z) + 1 / (1 + a)),
    )
    thin *= exp(-z * z * (1 + a * a) / 2) / pi
    return (thin, 1 - thin) if z < 0 else (thin + 1 - 2 * ncdf(-z), 2 * ncdf(-z) - thin)


def skew_laplace_tails(z: Any, tau: Any) -> Any:
    small = tau * exp(2 * z * (1 - tau)) if z < 0 else (1 - tau) * exp(-2 * z * tau)
    return (small, 1 - small) if z < 0 else (tau - (1 - tau) * expm1(-2 * z * tau), small)


def exp_mod_shift(y: Any, mu: Any, sigma: Any, rate: Any) -> Any:
    z, k = (y - mu) / sigma, rate * sigma
    return exp(k * (k / 2 - z)) * ncdf(z - k)


def exp_mod_tails(y: Any, mu: Any, sigma: Any, rate: Any) -> Any:
    with mp.extradps(40):
        shift = exp_mod_shift(y, mu, sigma, rate)
        return ncdf((y - mu) / sigma) - shift, ncdf((mu - y) / sigma) + shift


def von_mises_tails(y: Any, mu: Any, kappa: Any) -> Any:
    def from_trough(x: Any) -> Any:
        """The integral over [-pi, -|x|], for |x| <= pi."""
        scale = 1 / (1 + sqrt(kappa) + kappa * abs(mp.sin(x)))
        return falling_integral(lambda s: exp(kappa * mp.cos(abs(x) + s)), pi - abs(x), scale)

    def place(x: Any) -> Any:
        """How many troughs lie below x, and the signed integral from the nearest."""
        turns = mp.floor(x / (2 * pi))
        x -= 2 * pi * turns + pi
        return turns, mp.sign(x) * from_trough(pi - abs(x))

    whole_turn = 2 * pi * mp.besseli(0, kappa)
    (i, start), (j, end) = place(-pi - mu), place(y - mu)
    share = (end - start) / whole_turn
    return j - i + share, 1 - (j - i) - share


UNBOUNDED = [
    Family("std_normal", "r", log_npdf, symmetric(ncdf), [(z,) for z in ZS], (-inf,), (inf,)),
    located("normal", log_npdf, symmetric(ncdf), zs=[*ZS, 0]),
    located(
        "student_t",
        lambda z, nu: -(nu + 1) / 2 * log1p(z * z / nu) - log(nu) / 2 - lbeta(nu / 2, 0.5),
        symmetric(lambda z, nu: beta_tails(nu / 2, 0.5, nu, z * z)[0] / 2 if z else mp.mpf(0.5)),
        WIDE_SHAPES,
        zs=[*ZS, 0],
    ),
    located("cauchy", lambda z: -log(pi * (1 + z * z)), symmetric(lambda z: mp.atan2(1, -z) / pi)),
    located("logistic", logistic_density, symmetric(inv_logit)),
    located("double_exponential", lambda z: -abs(z) - log(2), symmetric(lambda z: exp(z) / 2)),
    located("gumbel", lambda z: -z - exp(-z), lambda z: from_hazard(exp(-z))[::-1]),
    located(
        "skew_normal",
        lambda z, a: log(2 * ncdf(a * z)) + log_npdf(z),
        skew_normal_tails,
        [-1e8, -40, -0.5, 1e-9, 3, 1e4],
        zs=ZS[1:-1],
    ),
    located(
        "skew_double_exponential",
        lambda z, tau: log(2 * tau * (1 - tau)) - 2 * z * (tau - (z < 0)),
        skew_laplace_tails,
        [1e-12, 1e-3, 0.25, 1 - 2**-40],
    ),
    Family(
        "exp_mod_normal",
        "rrrr",
        lambda *x: log(x[3] * exp_mod_shift(*x)),
        exp_mod_tails,
        grid(
            lambda m, s, _: [m + s * z for z in ZS[1:-1]],
            [0.5],
            [2],
            [1e-12, 1e-4, 0.009, 0.011, 0.7, 20, 1e6],
        ),
        (-inf, 0, 1, 1),
        (inf, 0, 1, 1),
        (inf, 0, 1, 1),
    ),
    Family(
        "von_mises",
        "rrr",
        lambda y, mu, k: k * mp.cos(y - mu) - log(2 * pi * mp.besseli(0, k)),
        von_mises_tails,
        grid(
            lambda mu, k: inside([-3.14, -2, 0.3, 3.1, *around(mu, k**-0.5)], -3.141, 3.141),
            [-9, 0.01, 0.5, 3],
            [1e-8, 0.3, 2, 19, 21, 99, 101, 900, 1e6],
        ),
        (-float_pi, 0.5, 2),
        (float_pi, 0.5, 2),
    ),
]


def positive(
    name: str, density: Exact, tails: Exact, points: list[Point], **options: Any
) -> Family:
    ends = {"below": (0, *points[0][1:]), "above": (inf, *points[0][1:])}
    return Family(name, "r" * len(points[0]), density, tails, points, **{**ends, **options})


def gamma_variates(a: float) -> list[float]:
    return inside([*RATIOS, *around(a, a**0.5)], 0, inf)


def gamma_like(
    name: str, power: int, form: Exact, *axes: Sequence[float], **options: Any
) -> Family:
    """The variate to this power is gamma, with the shape and rate that `form` gives."""

    def density(y: Any, *parameters: Any) -> Any:
        a, b = form(*parameters)
        return a * log(b * y**power) - b * y**power - loggamma(a) - log(y)

    def tails(y: Any, *parameters: Any) -> Any:
        a, b = form(*parameters)
        return gamma_tails(a, b * y**power)[::power]

    points = grid(
        lambda *p: [(x / form(*p)[1]) ** power for x in gamma_variates(form(*p)[0])], *axes
    )
    return positive(name, density, tails, points, sizes=[1], **options)


def powers(shape: float, scale: float) -> list[float]:
    """Variates y at which y / scale, or its power, is each of the ratios."""
    return [scale * r**e for e in (1, 1 / max(shape, 1)) for r in RATIOS]


# Rounding y / scale moves a partial by the shape squared, so a large shape has an exact scale.
POWERS = grid(powers, SHAPES[:-2], SCALES) + grid(powers, SHAPES[-2:], [1])


def extreme_density(y: Any, a: Any, log_hazard: Any) -> Any:
    return log(a / y) + log_hazard - exp(log_hazard)


POSITIVE = [
    positive(
        "lognormal",
        lambda y, mu, s: log_npdf((log(y) - mu) / s) - log(s * y),
        lambda y, mu, s: symmetric(ncdf)((log(y) - mu) / s),
        grid(lambda *_: RATIOS, [-1, 200], [1e-8, 0.04, 1.5, 1e8]),
        outside=(0, 0.2, 0.7),
    ),
    positive(
        "exponential",
        lambda y, b: log(b) - b * y,
        lambda y, b: from_hazard(b * y),
        grid(lambda b: [r / b for r in RATIOS], SCALES),
    ),
    gamma_like("gamma", 1, lambda a, b: (a, b), SHAPES, SCALES),
    gamma_like("inv_gamma", -1, lambda a, b: (a, b), SHAPES, SCALES, outside=(-1, 2, 3)),
    gamma_like("chi_square", 1, lambda nu: (nu / 2, 0.5), SHAPES),
    gamma_like("inv_chi_square", -1, lambda nu: (nu / 2, 0.5), SHAPES, outside=(0, 2)),
    gamma_like(
        "scaled_inv_chi_square", -1, lambda nu, s: (nu / 2, nu * s * s / 2), SHAPES, [1e-9, 3]
    ),
    positive(
        "weibull",
        lambda y, a, s: extreme_density(y, a, a * log(y / s)),
        lambda y, a, s: from_hazard((y / s) ** a),
        POWERS,
        sizes=[1],
        outside=(0, 2, 3),
    ),
    positive(
        "frechet",
        lambda y, a, s: extreme_density(y, a, a * log(s / y)),
        lambda y, a, s: from_hazard((s / y) ** a)[::-1],
        POWERS,
        sizes=[1],
        below=(),
    ),
    positive(
        "rayleigh",
        lambda y, s: log(y / s**2) - (y / s) ** 2 / 2,
        lambda y, s: from_hazard((y / s) ** 2 / 2),
        grid(lambda s: [s * r for r in [*RATIOS[:-1], 37]], SCALES),
    ),
    positive(
        "loglogistic",
        lambda y, s, b: log(b / y) + logistic_density(b * log(y / s)),
        lambda y, s, b: symmetric(inv_logit)(b * log(y / s)),
        [(y, scale, shape) for y, shape, scale in POWERS],
        sizes=[2],
        lacks=("lcdf", "lccdf"),
    ),
    positive(
        "pareto",
        lambda y, low, a: log(a / y) - a * log(y / low),
        lambda y, low, a: from_hazard(a * log(y / low)),
        grid(lambda low, _: [low * (1 + r) for r in [2**-40, *RATIOS[2:]]], SCALES, SHAPES),
        outside=(1, 2, 3),
        sizes=[2],
    ),
    positive(
        "pareto_type_2",
        lambda y, mu, s, a: log(a / s) - (a + 1) * log1p((y - mu) / s),
        lambda y, mu, s, a: from_hazard(a * log1p((y - mu) / s)),
        grid(
            lambda mu, s, _: inside([mu + s * r for r in RATIOS], mu, inf), [0, -3], SCALES, SHAPES
        ),
    ),
]


def beta_density(y: Any, a: Any, b: Any) -> Any:
    return (a - 1) * log(y) + (b - 1) * log1p(-y) - lbeta(a, b)


def beta_variates(a: float, b: float) -> list[float]:
    deviation = (a * b / (a + b + 1)) ** 0.5 / (a + b)
    return inside([*PROBABILITIES, *around(a / (a + b), deviation)], 0, 1 - 1e-13)


BOUNDED = [
    Family(
        "beta",
        "rrr",
        beta_density,
        lambda y, a, b: beta_tails(a, b, y, 1 - y),
        grid(beta_variates, SHAPES, SHAPES),
        (0, 2, 3),
        (1, 2, 3),
        sizes=[1, 2],
    ),
    Family(
        "beta_proportion",
        "rrr",
        lambda y, mu, k: beta_density(y, mu * k, (1 - mu) * k),
        lambda y, mu, k: beta_tails(mu * k, (1 - mu) * k, y, 1 - y),
        grid(lambda mu, k: beta_variates(mu * k, (1 - mu) * k), [1e-6, 0.65, 0.999], SHAPES),
        lacks=("cdf",),
        sizes=[2],
    ),
    Family(
        "uniform",
        "rrr",
        lambda y, a, b: -log(b - a),
        lambda y, a, b: ((y - a) / (b - a), (b - y) / (b - a)),
        [(0.3, -1, 2), (7.5, 7, 9), (1e-100, 0, 3), (-1e-100, -3, 0), (1, -1e30, 2)],
        (-2, -1, 2),
        (3, -1, 2),
        (3, -1, 2),
    ),
]


CONTINUOUS = UNBOUNDED + POSITIVE + BOUNDED
