"""Truncated distributions, with their derivatives, against mpmath: in both tails, across narrow
intervals and with infinite bounds.

pytest takes a sample of a few families. Run as a program, this takes every family's grid:

    PYTHONPATH=tests python tests/library/test_truncation.py [FAMILY...]
"""

import random
import sys
from collections import defaultdict
from functools import cache
from itertools import pairwise
from math import inf, isfinite, log

import mpmath as mp
import numpy as np
import pytest
from composite import Composite, evaluate, faults
from continuous import CONTINUOUS
from discrete import DISCRETE
from family import ncdf
from harness import logp, program

FAMILIES = {family.name: family for family in CONTINUOUS + DISCRETE if "lccdf" in family.suffixes}
QUICK = ["normal", "gamma", "weibull", "poisson", "neg_binomial_2", "yule_simon"]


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
    """The statement drops constants, so the density is taken off again by the same statement."""
    grids = defaultdict(list)
    for y, *rest in family.points:
        if family.density(*exactly(family, (y, *rest))) > -1e9:
            grids[tuple(rest)].append(y)
    points = [
        (low, high, *rest)
        for rest, variates in grids.items()
        for low, high in intervals(family, sorted(variates))
        if low < high or family.kinds[0] == "i"
    ]
    arguments = ", ".join(f"{{{j}}}" for j in range(2, len(family.kinds) + 1))
    variate = "({0} > negative_infinity() ? {0} : {1})"

    def exact(low, high, *rest):
        start = low - (family.kinds[0] == "i")
        return -mp.log(mass(lambda y: family.tails(y, *rest) if y > floor else (0, 1), start, high))

    floor = -inf if family.kinds[0] == "r" or not family.below else family.below[0]
    return Composite(
        f"{variate} ~ {family.name}({arguments}) T[{{0}}, {{1}}];"
        f"target += -{family.name}_lu{family.suffixes[0][1:]}({variate} | {arguments});".replace(
            " | )", ")"
        ),
        family.kinds[0] + family.kinds,
        exact,
        random.Random(family.name).sample(points, min(most, len(points))),
        lambda *point: slack(family, point),
        value_error=1e-10,
        partial_error=1e-7,
    )


def exactly(family, point):
    return [
        mp.mpf(v) if kind == "r" else int(v) for kind, v in zip(family.kinds, point, strict=True)
    ]


def slack(family, point):
    """The terms of the log density cancel, and a difference of tails may lose three digits."""
    low, high, *rest = point
    at = (low if isfinite(low) else high, *rest)
    largest = max([1, *(at[j] for j in family.sizes)])
    terms = largest * (1 + max(abs(log(abs(v))) for v in (*at, 9) if v))
    return 1e-12 * (1 + abs(float(family.density(*exactly(family, at))))) + 1e-13 * terms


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


@cache
def quick(group):
    cases = [truncated(FAMILIES[name], 30) for name in QUICK] if group else PROGRAMS_OWN
    return list(zip(cases, evaluate(cases), strict=True))


@pytest.mark.parametrize("name", QUICK)
def test_the_mass_between_two_bounds(name):
    assert list(faults(*quick(True)[QUICK.index(name)])) == []


@pytest.mark.parametrize("k", range(len(PROGRAMS_OWN)))
def test_a_distribution_of_the_program(k):
    assert list(faults(*quick(False)[k])) == []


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
