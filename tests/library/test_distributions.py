"""Univariate densities and distribution functions: values and partials against mpmath.

pytest takes a seeded sample of each family's grid. Run as a program, this takes all of it:

    PYTHONPATH=tests python tests/library/test_distributions.py [--rows] [--device cuda] [FAMILY...]

An error is allowed if it is small beside the exact result, or beside what a change in the last
digits of an argument does. See `faults`.
"""

import argparse
import random
import re
import sys
from functools import cache
from math import inf, log

import mpmath as mp
import numpy as np
import pytest
from continuous import CONTINUOUS
from discrete import DISCRETE
from harness import Scalar, evaluate_scalars, logp, program

from support import SOURCE_DIR
from support.tails import log_tails

SAMPLE = 24
VALUE_ERROR, PARTIAL_ERROR = 1e-11, 1e-8  # relative
ARGUMENT_ERROR = 1e-13  # relative, in each real argument
TERM_ERROR = 1e-15  # relative, in the terms of a log density that grow with its shapes
UNDERFLOW = 1e-305

FAMILIES = {family.name: family for family in CONTINUOUS + DISCRETE}
TOGETHER = 3  # families in a program; the C compiler's time grows faster than a program's length

# Distributions that have no grid, by the test that holds them against their references.
ELSEWHERE = {
    "test_wiener.py": "wiener",
    "test_state_space.py": "multi_gp multi_gp_cholesky gaussian_dlm_obs lkj_cov",
    "test_containers.py": """categorical multinomial dirichlet multi_normal multi_normal_cholesky
        multi_normal_prec multi_student_t multi_student_t_cholesky lkj_corr lkj_corr_cholesky
        wishart wishart_cholesky inv_wishart inv_wishart_cholesky""",
    "test_vectorised.py": """normal_id_glm bernoulli_logit_glm binomial_logit_glm poisson_log_glm
        neg_binomial_2_log_glm categorical_logit_glm ordered_logistic_glm""",
}


def exact_values(family, x):
    values = {family.suffixes[0]: family.density(*x)}
    if family.tails:
        lower, upper = family.tails(*x)
        values["lcdf"], values["lccdf"] = log_tails(lower, upper)
        values["cdf"] = mp.mpf(lower)
        values["complement"] = mp.mpf(upper)
    return values


def exact_jets(family, point):
    """By suffix: the value, and the partial in each real argument by a forward difference."""
    with mp.workdps(80):
        x = [
            mp.mpf(v) if kind == "r" else int(v)
            for kind, v in zip(family.kinds, point, strict=True)
        ]
        base = exact_values(family, x)
        if family.tails:  # far out, only the logarithm of the smaller tail is nearly linear
            side = "lcdf" if base["cdf"] < base["complement"] else "lccdf"
            other = "lccdf" if side == "lcdf" else "lcdf"
            chain = {side: 1, other: -mp.exp(base[side] - base[other])}
            chain["cdf"] = chain["lcdf"] * base["cdf"]
        partials = {suffix: [] for suffix in family.suffixes}
        for j in (j for j, kind in enumerate(family.kinds) if kind == "r"):
            step = size_of(point, j) * mp.mpf("1e-28")
            moved = exact_values(family, [*x[:j], x[j] + step, *x[j + 1 :]])
            for k, suffix in enumerate(family.suffixes):
                name, factor = (side, chain[suffix]) if k else (suffix, 1)
                change = moved[name] - base[name] if mp.isfinite(base[name]) else 0
                partials[suffix].append(float(factor * change / step))
        return {s: (float(base[s]), np.array(partials[s])) for s in family.suffixes}


def size_of(point, j):
    """An argument that is 0 is a location or a variate, and has its neighbours' size."""
    return abs(point[j]) or abs(point[0]) or point[-1] or 1


def faults(family, suffix, point, value, partials, exact, slopes, on_gpu):
    """What is wrong at one point, in words."""
    if on_gpu:  # whose sums of partials are in fixed point, from 2^-234 to 2^156
        partials = np.where((abs(slopes) < 1e-55) | (abs(slopes) > 1e45), slopes, partials)
    if not np.isfinite(partials).all() and exact > -1e190:
        yield f"partials {partials}"
    if exact == -inf:
        if value != -inf or np.isnan(partials).any():
            yield f"{value} with partials {partials}, not -inf"
        return
    sizes = np.array([size_of(point, j) for j, kind in enumerate(family.kinds) if kind == "r"])
    slack = ARGUMENT_ERROR * np.abs(slopes * sizes).max(initial=0) + UNDERFLOW
    largest = max([1, *(point[j] for j in family.sizes)])
    terms = TERM_ERROR * largest * (1 + max(abs(log(abs(v))) for v in (*point, 9) if v))
    if suffix in ("lpdf", "lpmf"):
        slack += 10 * terms
    elif family.summed:
        slack += terms * (min(abs(exact), 1) if suffix != "cdf" else min(exact, 1))
    if not abs(value - exact) <= VALUE_ERROR * abs(exact) + slack:
        yield f"{value}, not {exact}"
    chained = UNDERFLOW * min(np.maximum(sizes, 1 / sizes).max(initial=1), 1e52) ** 2
    allowed = PARTIAL_ERROR * np.abs(slopes) + slack / sizes + chained  # a factor may underflow
    if exact > -1e190 and not (np.abs(partials - slopes) <= allowed).all():  # see evaluate_scalars
        yield f"partials {partials}, not {slopes}"


def scalars(family, points):
    def ends(at_bottom, at_top):
        return [(*x, f) for x, f in ((family.below, at_bottom), (family.above, at_top)) if x]

    edges = {"cdf": ends(0, 1), "lcdf": ends(-inf, 0), "lccdf": ends(0, -inf)}
    outside = [(*family.outside, -inf)] if family.outside else []
    return [
        Scalar(
            f"{family.name}_{s}{family.form}",
            family.kinds,
            family.density,
            points,
            edges.get(s, outside),
        )
        for s in family.suffixes
    ]


def evaluate(families, choose, *how):
    functions = [function for family in families for function in scalars(family, choose(family))]
    return evaluate_scalars(functions, *how)


def sweep(family, points, found, on_gpu=False):
    jets = [exact_jets(family, point) for point in points]
    for suffix, function in zip(family.suffixes, scalars(family, points), strict=True):
        rows = list(zip(*found[function.name], strict=True))
        for point, jet, row in zip(points, jets, rows, strict=False):
            for fault in faults(family, suffix, point, *row, *jet[suffix], on_gpu):
                yield f"{function.name}{point}: {fault}"
        for edge, (value, partials) in zip(function.edges, rows[len(points) :], strict=True):
            if value != edge[-1] or not np.isfinite(partials).all():
                yield f"{function.name}{edge[:-1]}: {value} with partials {partials}"


def sample(family):
    return random.Random(family.name).sample(family.points, min(SAMPLE, len(family.points)))


@cache
def sampled(group):
    return evaluate(list(FAMILIES.values())[TOGETHER * group :][:TOGETHER], sample)


@pytest.mark.parametrize("name", FAMILIES)
def test_values_and_partials(name):
    found = sampled(list(FAMILIES).index(name) // TOGETHER)
    assert list(sweep(FAMILIES[name], sample(FAMILIES[name]), found)) == []


def test_no_distribution_is_left_out():
    """Of the library's, those that the type checker knows by name; the rest are their parts."""
    library = "".join(path.read_text() for path in SOURCE_DIR.glob("src/library/*.stan"))
    defined = re.findall(r"^real (\w+)_(lpdf|lpmf|cdf|lcdf|lccdf)\(", library, re.MULTILINE)
    public = set(re.findall(r"\w+", (SOURCE_DIR / "src/lang/builtins.c").read_text()))
    needed = {(name, s) for name, s in defined if {name, f"{name}_{s}"} & public}
    swept = {(name, s) for name, family in FAMILIES.items() for s in family.suffixes}
    assert swept <= needed
    assert {name for name, _ in needed - swept} == set(" ".join(ELSEWHERE.values()).split())


def test_forty_deviations_below_the_mean():
    text = program(parameters=["real mu;"], model=["target += normal_lcdf(0 | mu, 1);"])
    (answer,) = logp(text, {}, [[40]])
    np.testing.assert_allclose([answer["lp"], *answer["gradient"]], [-804.6084, -40.02497], 1e-7)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", metavar="FAMILY", default=FAMILIES)
    parser.add_argument("--rows", action="store_true", help="take the partials from row loops")
    parser.add_argument("--sample", action="store_true", help="take only pytest's points")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    choose = sample if given.sample else lambda family: family.points
    n_faults = 0
    for each in map(FAMILIES.get, given.names):
        found = evaluate([each], choose, given.rows, ["--device", given.device])
        lines = list(sweep(each, choose(each), found, given.device == "cuda"))
        print(f"{each.name}: {len(choose(each))} points, {len(lines)} faults", *lines, sep="\n  ")
        n_faults += len(lines)
    sys.exit(n_faults > 0)
