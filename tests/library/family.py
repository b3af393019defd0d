"""A distribution in mpmath with the grid on which it is swept, and what such definitions share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any

import mpmath as mp
import numpy as np
from mpmath import exp, expm1, log, log1p, loggamma, pi

Exact = Callable[..., Any]
Point = tuple[float, ...]


@dataclass
class Family:
    """`density` gives the log density, and `tails` the masses at or below the variate and above it.

    `below` and `above` are arguments at which the first or the second is 0, and `outside` those
    where the density is. `sizes` are the places of the shapes and counts, with which the terms of
    the log density grow; `summed` says that the tails are multiples of that density. `form`
    has the arguments of the call, if some are containers.
    """

    name: str
    kinds: str
    density: Exact
    tails: Exact | None
    points: list[Point]
    below: Point = ()
    above: Point = ()
    outside: Point = ()
    lacks: Sequence[str] = ()
    sizes: Sequence[int] = ()
    summed: bool = False
    form: str = ""
    suffixes: list[str] = field(init=False)

    def __post_init__(self) -> None:
        tails = [s for s in ("cdf", "lcdf", "lccdf") if self.tails and s not in self.lacks]
        self.suffixes = ["lpmf" if self.kinds[0] == "i" else "lpdf", *tails]


def grid(variates: Callable[..., Iterable[float]], *axes: Sequence[float]) -> list[Point]:
    """Each combination of the parameters, with each of the variates that suit it."""
    return [(y, *rest) for rest in product(*axes) for y in dict.fromkeys(variates(*rest))]


def around(mean: float, deviation: float) -> list[float]:
    return [mean + z * deviation for z in (-35, -6, -0.75, 0.1, 1.25, 9, 45, 300)]


def inside(values: Iterable[float], low: float, high: float) -> list[float]:
    return [y for y in values if low < y < high]


def whole(values: Iterable[float], most: float = 2e9) -> list[float]:
    return [int(n) for n in values if 0 <= n <= most]


ZS = [-1e50, -1e8, -900, -40, -6, -0.75, -(2**-30), 2**-12, 1.25, 9, 37, 140, 690, 1e8, 1e50]
RATIOS = [1e-100, 1e-20, 1e-3, 0.3, 1 + 2**-30, 4, 600, 1e4, 1e20, 1e100]
PROBABILITIES = [1e-100, 1e-12, 1e-3, 0.3, 0.93, 1 - 2**-40]
SHAPES = [1e-10, 0.01, 0.45, 1, 2.5, 40, 3e3, 1e6]
WIDE_SHAPES = [*SHAPES, 1e12]
SCALES = [1e-30, 0.75, 1e30]
LOG_ODDS = [-1e8, -800, -30, -2, 2**-30, 0.5, 30, 800]


def ncdf(z: Any) -> Any:
    return mp.ncdf(z) if z > -1e6 else mp.npdf(z) / -z * (1 - z**-2 + 3 * z**-4 - 15 * z**-6)


def log_npdf(z: Any) -> Any:
    return -(z * z + log(2 * pi)) / 2


def lbeta(a: Any, b: Any) -> Any:
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def lchoose(n: Any, k: Any) -> Any:
    return loggamma(n + 1) - loggamma(k + 1) - loggamma(n - k + 1)


def inv_logit(x: Any) -> Any:
    return 1 / (1 + exp(-x))


def log_inv_logit(x: Any) -> Any:
    return -log1p(exp(-x))


def logistic_density(z: Any) -> Any:
    return log_inv_logit(z) + log_inv_logit(-z)


def symmetric(lower_tail: Exact) -> Exact:
    """Both tails, from a formula that holds for z <= 0."""

    def tails(z: Any, *shape: Any) -> Any:
        small = lower_tail(-abs(z), *shape)
        return (small, 1 - small) if z < 0 else (1 - small, small)

    return tails


def from_hazard(hazard: Any) -> Any:
    hazard = min(hazard, mp.mpf("1e400"))  # beyond a double either way, and mpmath would be slow
    return -expm1(-hazard), exp(-hazard)


@cache
def legendre() -> list[tuple[Any, Any]]:
    return [
        (mp.mpf(x + 1) / 2, mp.mpf(w) / 2)
        for x, w in np.transpose(np.polynomial.legendre.leggauss(14))
    ]


def falling_integral(f: Exact, length: Any, scale: Any) -> Any:
    """Of a function that falls from 0 on, over panels that double from `scale`. The rule is fixed,
    so its error, of 1e-15, is smooth in f's parameters."""
    total, low, high = mp.mpf(0), 0, mp.ldexp(1, int(mp.floor(log(scale, 2) + 0.0123)))
    while low < length:
        width = min(high, length) - low
        part = width * mp.fsum(w * f(low + width * x) for x, w in legendre())
        total, low, high = total + part, high, 2 * high
        if part < 1e-20 * total:
            break
    return total
