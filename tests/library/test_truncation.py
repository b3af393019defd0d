"""Truncated distributions, with their derivatives, against mpmath: in both tails, across narrow
intervals and with infinite bounds.

pytest takes a sample of a few families. Run as a program, this takes every family's grid:

    PYTHONPATH=tests python tests/library/test_truncation.py [FAMILY...]
"""

import random
import sys
from collections import defaultdict
from functools import cache, partial
from itertools import pairwise
from math import inf, isfinite, log

import mpmath as mp
import numpy as np
import pytest
from composite import Composite, evaluate, faults
from continuous import CONTINUOUS
from discrete import DISCRETE
from family import legendre, ncdf
from harness import logp, program

FAMILIES = {family.name: family for family in CONTINUOUS + DISCRETE if "lccdf" in family.suffixes}
QUICK = [
    "normal",
    "gamma",
    "weibull",
    "poisson",
    "neg_binomial_2",
    "yule_simon",
    "double_exponential",
]


def mass(tails, low, high):
    """From the smaller tails. `tails` gives the masses at or below a point and above it."""
    below, above = (0, 1) if low == -inf else tails(low)
    not_above, beyond = (1, 0) if high == inf else tails(high)
    return not_above - below if below < 0.5 else above - beyond


def intervals(family, variates):
    """Between neighbours on the grid, narrow ones at each, and ones without an end."""
    is_discrete = family.kinds[0] == "i"
    yield from pairwise(variates)
    for y, after in pairwise(variates):
        if is_discrete:
            yield from ((y, min(y + width, after)) for width in (0, 1, 2, 5, 40))
        else:
            yield from ((y, y + min(after - y, abs(y)) * share) for share in (1e-11, 1e-6, 1e-3))
            yield from [(y, inf), (-inf, y)]


def truncated(family, most):
    """The statement adds the density too, so another takes that off again."""
    is_discrete = family.kinds[0] == "i"
    floor = family.below[0] if is_discrete else -inf
    grids = defaultdict(list)
    for y, *rest in family.points:
        if family.density(*exactly(family, (y, *rest))) > -1e9:
            grids[tuple(rest)].append(y)
    if family.name == "uniform":
        grids = {(-1, 2): [-0.9, 1e-20, 0.3, 1.9, 2]}
    points = [
        (low, high, *rest)
        for rest, variates in grids.items()
        for low, high in intervals(family, sorted(variates))
        if low < high or is_discrete
    ]

    def tails(rest):
        return lambda y: family.tails(y, *rest) if y > floor else (0, 1)

    def exact(low, high, *rest):
        return -mp.log(mass(tails(rest), low - is_discrete, high))

    @cache
    def share(low, high, *rest):
        """Of the mass in the smaller tail that holds it."""
        with mp.workdps(130):
            (low, *rest), high = exactly(family, (low, *rest)), exactly(family, (high, *rest))[0]
            of = partial(mass, tails(rest))
            start = low - is_discrete
            return float(of(start, high) / min(of(-inf, high), of(start, inf)))

    def slack(low, high, *rest):
        """The terms of the log density cancel. So do the tails, unless the density is flat."""
        first, last = (low, high) if isfinite(high - low) else [min(low, high, key=abs)] * 2
        three = (first, (first + last) // 2 if is_discrete else (first + last) / 2, last)
        logs = [float(family.density(*exactly(family, (y, *rest)))) for y in three]
        is_flat = np.ptp(logs) < 1e-3 or (is_discrete and high - low < 3)
        largest = max([1, *((first, *rest)[j] for j in family.sizes)])
        terms = largest * (1 + max(abs(log(abs(v))) for v in (first, *rest, 9) if v))
        tail_error = 1e-13 * (not is_flat) + 1e-15 * terms * family.summed
        lost = tail_error / share(low, high, *rest)
        return 1e-12 * (1 + abs(logs[0])) + 1e-13 * terms + lost + rounding(family, (first, *rest))

    variate = "({0} > negative_infinity() ? {0} : {1})"
    arguments = [f"{{{j}}}" for j in range(2, len(family.kinds) + 1)]
    density = f"{family.name}_lu{family.suffixes[0][1:]}({variate} | {', '.join(arguments)})"
    sample = random.Random(family.name).sample(points, min(most, len(points)))
    return Composite(
        f"{variate} ~ {family.name}({', '.join(arguments)}) T[{{0}}, {{1}}];"
        f"target += -{density.replace(' | )', ')')};",
        family.kinds[0] + family.kinds,
        exact,
        [point for point in sample if share(*point) > 1e-40],  # which the reference resolves
        slack,
        unit=lambda *point: min((abs(x) for x in point if x and isfinite(x)), default=1),
        value_error=1e-10,
        partial_error=1e-7,
    )


def exactly(family, point):
    return [
        mp.mpf(v) if kind == "r" else int(v) for kind, v in zip(family.kinds, point, strict=True)
    ]


def rounding(family, point):
    """What a change in the last digit of an argument does to the log density."""
    x = exactly(family, point)
    reals = (j for j, kind in enumerate(family.kinds) if kind == "r")
    moved = (family.density(*x[:j], x[j] * (1 - mp.mpf(1e-15)), *x[j + 1 :]) for j in reals)
    return float(max((abs(f - family.density(*x)) for f in moved), default=0))


OWN = """
real own_lpdf(real y, real mu) { print("called"); return -0.5 * (y - mu)^2 - 0.5 * log(2 * pi()); }
real own_lcdf(real y, real mu) { return log(Phi(y - mu)); }
real own_lccdf(real y, real mu) { return log(Phi(mu - y)); }
real plain_lpdf(real y, real mu) { return -0.5 * (y - mu)^2; }
real plain_lcdf(real y, real mu) { return normal_lcdf(y | mu, 1); }
real plain_lccdf(real y, real mu) { return log1m(Phi(y - mu)); }
real unused_lpdf(vector y, real mu) { return 0; }
real unused_lcdf(real y, real mu) { return normal_lcdf(y | mu, 1); }
real unused_lccdf(real y, real mu) { if (mu < 0) reject("not written"); return 0; }
real geometric_lpmf(int n, real p) { return log(p) + n * log1m(p); }
real geometric_lcdf(int n, real p) { return log1m(pow(1 - p, n + 1)); }
real geometric_lccdf(int n, real p) { return (n + 1) * log1m(p); }
"""


def own(name, variate, points):
    return Composite(
        f"{variate} ~ {name}({{2}}) T[{{0}}, {{1}}]; target += -{name}_lpdf({variate} | {{2}});",
        "rrr",
        lambda a, b, mu: -mp.log(mass(lambda y: (ncdf(y - mu), ncdf(mu - y)), a, b)),
        points,
        lambda *_: 1e-11,
        OWN,
    )


WIDE = [(0, 1, mu) for mu in (-20, -7, -4, 0.3, 7, 20)]
PROGRAMS_OWN = [
    own("own", "[0.5][1]", [*WIDE, (-inf, 1, 2), (0, inf, -9), (0.5, 0.5 + 1e-10, -12)]),
    own("plain", "[0.5][1]", [*WIDE, (0.5, 0.5001, 0)]),
    own("unused", "[0.5]'", WIDE),
    Composite(
        "{0} ~ geometric({2}) T[{0}, {1}];",
        "iir",
        lambda a, b, p: mp.log(p / (1 - (1 - p) ** (b - a + 1))),
        [(0, 3, 0.3), (0, 0, 0.3), (3000, 3002, 0.3), (10**6, 10**6 + 9, 2**-20)],
        lambda *_: 1e-11,
        OWN,
    ),
]

CORNER_AND_TROUGH = [
    Composite(
        "{0} ~ von_mises({2}, {3}) T[{0}, {1}]; target += -log(2 * pi());",
        "rrrr",
        lambda a, b, mu, k: k * mp.cos(a - mu) - mp.log(arc(a, b, mu, k)),
        [(-2, 0.3, 3, 60), (1, 1 + 1e-11, -9, 900)],
        lambda *_: 1e-11,
    ),
    Composite(
        "{0} ~ double_exponential({2}, 1) T[{0}, {1}];",
        "rrr",
        lambda a, b, mu: a - mu - mp.log(1 - (mp.exp(a - mu) + mp.exp(mu - b)) / 2),
        [(1 - 1e-7, 1 + 3e-7, 1)],
    ),
]
SPECIAL = PROGRAMS_OWN + CORNER_AND_TROUGH


def arc(low, high, mu, kappa):
    """By a fixed rule, whose error is smooth in the arguments."""
    width = (high - low) / 30
    nodes = ((low + width * (k + x), w) for k in range(30) for x, w in legendre())
    return width * mp.fsum(w * mp.exp(kappa * mp.cos(y - mu)) for y, w in nodes)


@cache
def quick(group):
    cases = [truncated(FAMILIES[name], 30) for name in QUICK] if group else SPECIAL
    return list(zip(cases, evaluate(cases), strict=True))


@pytest.mark.parametrize("name", QUICK)
def test_the_mass_between_two_bounds(name):
    assert list(faults(*quick(True)[QUICK.index(name)])) == []


@pytest.mark.parametrize("k", range(len(SPECIAL)))
def test_the_programs_own_distributions_a_corner_and_a_trough(k):
    assert list(faults(*quick(False)[k])) == []


def test_no_mass_is_guessed_where_the_programs_own_tails_have_underflowed():
    text = program(functions=[OWN], parameters=["real mu;"], model=["0.5 ~ plain(mu) T[0, 1];"])
    assert not np.isfinite(logp(text, {}, [[-45]])[0]["lp"])


def test_rows_and_chains_that_need_different_forms():
    """Side by side in the lanes of one vector, and for whole vectors at once."""
    bounds = [(0, 1), (0.25, 0.25 + 1e-9), (-inf, 1), (0, inf), (-inf, inf)] * 7
    shift = np.linspace(-60, 60, len(bounds))
    text = program(
        data=["int N;", "vector[N] low, high, shift;"],
        parameters=["real mu;"],
        model=[
            "for (n in 1:N) 0.25 ~ normal(mu + shift[n], 1) T[low[n], high[n]];",
            "rep_vector(0.25, N) ~ normal(mu + shift, 1) T[0, 1];",
            "rep_vector(0.25, N) ~ normal(mu, 1) T[0, 1];",
            "for (n in 1:N) 0.25 ~ normal(mu, 1) T[low[n], ];",
        ],
    )
    rows = [(*ends, s) for ends, s in zip(bounds, shift, strict=True)]
    rows += [row for a, _, s in rows for row in ((0, 1, s), (0, 1, 0), (a, inf, 0))]

    def exact(mu):
        return sum(
            -((0.25 - mu - s) ** 2) / 2
            - mp.log(mass(lambda y, m=mu + s: (ncdf(y - m), ncdf(m - y)), a, b))
            for a, b, s in rows
        )

    low, high = np.transpose(bounds).tolist()
    data = {"N": len(bounds), "low": low, "high": high, "shift": shift.tolist()}
    points = [-45, 0.5, 45, -8]
    for mu, answer in zip(points, logp(text, data, [[mu] for mu in points]), strict=True):
        want = [float(exact(mp.mpf(mu))), float(mp.diff(exact, mu))]
        np.testing.assert_allclose([answer["lp"], *answer["gradient"]], want, 1e-11)


if __name__ == "__main__":
    n_faults = 0
    for each in sys.argv[1:] or FAMILIES:
        case = truncated(FAMILIES[each], 120)
        lines = [line.split(" at ")[1] for line in faults(case, *evaluate([case]))]
        print(f"{each}: {len(case.points)} points, {len(lines)} faults", *lines, sep="\n  ")
        n_faults += len(lines)
    sys.exit(n_faults > 0)
