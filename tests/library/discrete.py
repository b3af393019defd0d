"""The distributions of counts and categories."""

from itertools import count
from math import inf
from typing import Any

import mpmath as mp
from family import (
    LOG_ODDS,
    PROBABILITIES,
    RATIOS,
    SHAPES,
    WIDE_SHAPES,
    ZS,
    Exact,
    Family,
    Point,
    around,
    from_hazard,
    grid,
    inv_logit,
    lbeta,
    lchoose,
    log_inv_logit,
    ncdf,
    symmetric,
    whole,
)
from mpmath import exp, log, log1p, loggamma

from support.tails import beta_tails, gamma_tails


def counts(
    name: str, density: Exact, tails: Exact | None, points: list[Point], **options: Any
) -> Family:
    """A family of a count, perhaps of a number of trials, and of reals."""
    n_ints = 1 + name.startswith(("binomial", "beta_binomial"))
    kinds = ("i" * n_ints).ljust(len(points[0]), "r")
    options = {"below": (-1, *points[0][1:]), "sizes": range(n_ints), **options}
    return Family(name, kinds, density, tails, points, **options)


def count_variates(mean: float, variance: float, most: float = 2e9) -> list[float]:
    return whole([0, 1, 7, 300, 1e6, most, *around(mean, variance**0.5)], most)


def binomial(n: int, trials: int, log_p: Any, log_q: Any) -> Any:
    return lchoose(trials, n) + n * log_p + (trials - n) * log_q


def neg_binomial(n: int, shape: Any, odds: Any) -> Any:
    return lchoose(n + shape - 1, n) - n * log1p(1 / odds) - shape * log1p(odds)


def neg_binomial_variates(shape: float, odds: float) -> list[float]:
    return count_variates(shape * odds, shape * odds * (1 + odds), 1e7)


def beta_binomial(n: int, trials: int, a: Any, b: Any) -> Any:
    return lchoose(trials, n) + lbeta(n + a, trials - n + b) - lbeta(a, b)


def beta_neg_binomial(n: int, r: Any, a: Any, b: Any) -> Any:
    return lchoose(n + r - 1, n) + lbeta(a + r, b + n) - lbeta(a, b)


def summed(density: Exact, ratio: Exact) -> Exact:
    """Both tails from the masses up to n, with as many digits as their complement needs. `ratio` is
    that of the mass at k + 1 to the mass at k."""

    def tails(n: int, *parameters: Any) -> Any:
        for extra in (40 * 4**k for k in count()):
            with mp.extradps(extra):
                mass = total = exp(density(0, *parameters))
                for k in range(n):
                    mass *= ratio(k, *parameters)
                    total += mass
                if 1 - total > mp.mpf(10) ** -extra:
                    return total, 1 - total

    return tails


FEW_SHAPES = [1e-8, 0.3, 2.5, 150, 1e6]

COUNTS = [
    counts(
        "bernoulli",
        lambda n, p: log(p) if n else log1p(-p),
        lambda n, p: (1 - p, p) if n == 0 else (1, 0),
        grid(lambda _: [0, 1], PROBABILITIES),
        above=(1, 0.3),
    ),
    counts(
        "bernoulli_logit",
        lambda n, x: log_inv_logit(x if n else -x),
        None,
        grid(lambda _: [0, 1], LOG_ODDS),
    ),
    counts(
        "binomial",
        lambda n, trials, p: binomial(n, trials, log(p), log1p(-p)),
        lambda n, trials, p: beta_tails(trials - n, n + 1, 1 - p, p),
        grid(
            lambda N, p: count_variates(N * p, N * p * (1 - p), N - 1),
            [1, 10, 900, 10**6],
            PROBABILITIES,
        ),
        above=(10, 10, 0.4),
    ),
    counts(
        "binomial_logit",
        lambda n, trials, x: binomial(n, trials, log_inv_logit(x), log_inv_logit(-x)),
        None,
        grid(lambda N, _: [0, N // 3, N], [0, 7, 10**6], LOG_ODDS),
    ),
    counts(
        "beta_binomial",
        beta_binomial,
        summed(beta_binomial, lambda k, N, a, b: (N - k) * (a + k) / ((k + 1) * (b + (N - k - 1)))),
        grid(
            lambda N, *_: whole([0, 3, 9, 70, 199], N - 1),
            [1, 10, 200, 10**6],
            FEW_SHAPES,
            FEW_SHAPES,
        ),
        above=(10, 10, 2, 3),
        outside=(11, 10, 2, 3),
        sizes=[1, 2, 3],
        summed=True,
    ),
    Family(
        "hypergeometric",
        "iiii",
        lambda n, draws, a, b: lchoose(a, n) + lchoose(b, draws - n) - lchoose(a + b, draws),
        None,
        [(2, 5, 7, 9), (0, 3, 2, 3), (0, 4000, 10**6, 4000), (500, 1000, 10**9, 10**9)],
        sizes=[1],
    ),
    Family(
        "discrete_range",
        "iii",
        lambda n, low, high: -log(high - low + 1),
        lambda n, low, high: [mp.mpf(m) / (high - low + 1) for m in (n - low + 1, high - n)],
        [(2, -3, 7), (-3, -3, 7), (0, -(2 * 10**9), 1), (0, 0, 2 * 10**9)],
        (-4, -3, 7),
        (7, -3, 7),
        (8, -3, 7),
    ),
    counts(
        "poisson",
        lambda n, rate: n * log(rate) - rate - loggamma(n + 1),
        lambda n, rate: gamma_tails(n + 1, rate)[::-1],
        grid(lambda rate: count_variates(rate, rate), [*RATIOS, 1e6]),
        outside=(2, inf),
    ),
    counts(
        "poisson_log",
        lambda n, x: n * x - exp(x) - loggamma(n + 1),
        None,
        grid(lambda _: [0, 3, 10**6], [*LOG_ODDS[:-1], 13.8, 400]),
    ),
    counts(
        "neg_binomial",
        lambda n, a, b: neg_binomial(n, a, 1 / b),
        lambda n, a, b: beta_tails(a, n + 1, b, 1),
        grid(lambda a, b: neg_binomial_variates(a, 1 / b), SHAPES, [1e-30, 1e-3, 0.5, 40, 1e30]),
    ),
    counts(
        "neg_binomial_2",
        lambda n, mu, phi: neg_binomial(n, phi, mu / phi),
        lambda n, mu, phi: beta_tails(phi, n + 1, phi, mu),
        grid(
            lambda mu, phi: neg_binomial_variates(phi, mu / phi),
            [1e-30, 0.2, 6, 900, 1e30],
            WIDE_SHAPES,
        ),
    ),
    counts(
        "neg_binomial_2_log",
        lambda n, eta, phi: neg_binomial(n, phi, exp(eta) / phi),
        None,
        grid(lambda *_: [0, 3, 10**6], LOG_ODDS, WIDE_SHAPES),
    ),
    counts(
        "beta_neg_binomial",
        beta_neg_binomial,
        summed(
            beta_neg_binomial, lambda k, r, a, b: (r + k) * (b + k) / ((k + 1) * (a + b + r + k))
        ),
        grid(lambda *_: [0, 3, 40, 200], FEW_SHAPES, FEW_SHAPES, FEW_SHAPES),
        sizes=[0, 1, 2, 3],
        summed=True,
    ),
    counts(
        "yule_simon",
        lambda n, a: log(a) + lbeta(n, a + 1),
        lambda n, a: from_hazard(-log(n) - lbeta(n, a + 1)),
        grid(lambda _: [1, 2, 17, 300, 2 * 10**9], WIDE_SHAPES),
        below=(0, 2),
        sizes=[],
    ),
]


def ordinal(name: str, tails: Exact) -> Family:
    def density(n: int, eta: Any, low: Any, high: Any) -> Any:
        (below, not_below), (not_above, above) = tails(low - eta), tails(high - eta)
        return log([below, not_above - below if low < eta else not_below - above, above][n - 1])

    points = grid(lambda *_: [1, 2, 3], ZS[2:-2], [-0.5], [-0.4999, 1, 60])
    return Family(name, "irrr", density, None, points, form="({0} | {1}, [{2}, {3}]')")


CATEGORIES = [
    ordinal("ordered_logistic", symmetric(inv_logit)),
    ordinal("ordered_probit", symmetric(ncdf)),
    Family(
        "categorical_logit",
        "irr",
        lambda n, a, b: log_inv_logit(a - b if n == 1 else b - a),
        None,
        grid(lambda *_: [1, 2], LOG_ODDS, LOG_ODDS),
        form="({0} | [{1}, {2}]')",
    ),
    Family(
        "multinomial_logit",
        "iirr",
        lambda n, m, a, b: binomial(n, n + m, log_inv_logit(a - b), log_inv_logit(b - a)),
        None,
        grid(lambda *_: [0, 5], [3, 10**6], LOG_ODDS, [0.25]),
        sizes=[1],
        form="({{{0}, {1}}} | [{2}, {3}]')",
    ),
    Family(
        "dirichlet_multinomial",
        "iirr",
        lambda n, m, a, b: beta_binomial(n, n + m, a, b),
        None,
        grid(lambda *_: [0, 5], [3, 10**6], WIDE_SHAPES, WIDE_SHAPES),
        sizes=[0, 1],
        form="({{{0}, {1}}} | [{2}, {3}]')",
    ),
]

DISCRETE = COUNTS + CATEGORIES
