"""Composite functions and the edges of supports: values and derivatives against mpmath.

pytest takes a seeded sample of each grid in formulas.py. Run as a program, this takes all of it:

    PYTHONPATH=tests python tests/library/test_composites.py
"""

import json
import random
import sys
from dataclasses import replace
from math import inf

import mpmath as mp
import numpy as np
import pytest
from composite import evaluate, faults
from family import log_inv_logit
from formulas import GROUPS, binomial, neg_binomial, poisson, simplex_logs
from harness import logp, program

from support import leapshard

SAMPLE = 60


@pytest.mark.parametrize("group", GROUPS)
def test_values_and_partials(group):
    cases = [
        replace(case, points=random.Random(0).sample(case.points, min(SAMPLE, len(case.points))))
        for case in GROUPS[group]
    ]
    assert find_faults(cases) == []


def find_faults(cases):
    found = zip(cases, evaluate(cases), strict=True)
    return [fault for case, answers in found for fault in faults(case, answers)]


EXPOSED = program(
    data=["int N;", "array[N] int y;", "vector[N] e;"],
    parameters=["real a;"],
    model=[
        "target += poisson_log_lpmf(y | log(e) + a);",
        "target += binomial_logit_lpmf(y | 9, log(e) + a);",
        "target += neg_binomial_2_log_lpmf(y | log(e) + a, 2);",
    ],
)


@pytest.mark.parametrize("repeats", [1, 300], ids=["rows", "collapsed"])
def test_counts_with_no_exposure(repeats, tmp_path):
    """They add nothing if they are 0. Otherwise they are impossible, wherever they stand."""
    rows = [(0, 0), (3, 1), (0, 0), (0, 2), (7, 1)] * 3

    def data(first, last):
        y, e = np.transpose(first + rows * repeats + last).tolist()
        return {"N": len(y), "y": y, "e": e}

    def exact(a):
        terms = ((n, mp.log(e) + a) for n, e in rows)
        return repeats * sum(
            poisson(n, x) + binomial(n, 9, x) + neg_binomial(n, x, 2) for n, x in terms
        )

    (answer,) = logp(EXPOSED, data([], []), [[0.5]])
    want = [float(exact(mp.mpf(0.5))), float(mp.diff(exact, 0.5))]
    np.testing.assert_allclose([answer["lp"], *answer["gradient"]], want, 1e-12)
    for ends in ([(1, 0)], []), ([(9, 0)], []), ([], [(1, 0)]):
        assert logp(EXPOSED, data(*ends), [[0.5]])[0]["lp"] == -inf
    (tmp_path / "m.stan").write_text(EXPOSED)
    (tmp_path / "d.json").write_text(json.dumps(data([], [])))
    said = leapshard("explain", tmp_path / "m.stan", "--data", tmp_path / "d.json").stdout
    assert ("collapse" in said) == (repeats > 1), said


def test_draws_where_a_log_probability_is_infinite():
    draws = {
        "categorical_logit_rng([no, 1e8, no]')": 2,
        "multinomial_logit_rng([0, no]', 5)[1]": 5,
        "bernoulli_logit_rng(no)": 0,
        "bernoulli_logit_rng(-no)": 1,
        "bernoulli_logit_glm_rng([[1]], [no]', [1]')[1]": 0,
        "poisson_rng(exp(no))": 0,
        "poisson_log_rng(no)": 0,
        "neg_binomial_2_log_rng(no, 0.5)": 0,
        "ordered_logistic_rng(no, [0, 1]')": 1,
        "ordered_probit_rng(-no, [0, 1]')": 3,
    }
    text = program(
        parameters=["real zero;"],
        generated_quantities=[
            "real no = log(zero);",
            f"array[50, {len(draws)}] int n;",
            f"for (i in 1:50) n[i] = {{{', '.join(draws)}}};",
        ],
    )
    assert logp(text, {}, [[0]])[0]["n"].tolist() == [list(draws.values())] * 50


def test_jacobians_far_from_zero():
    text = program(
        parameters=[
            "real<lower=-1, upper=2> x;",
            "simplex[3] s;",
            "cov_matrix[2] S;",
            "cholesky_factor_corr[2] L;",
            "corr_matrix[2] R;",
            "positive_ordered[2] o;",
        ]
    )

    def exact(x, a, b, first, _, second, factor, correlation, low, step):
        return (
            mp.log(3) + log_inv_logit(x) + log_inv_logit(-x)
            + mp.log(3) / 2 + sum(simplex_logs(a, b))
            + mp.log(4) + 3 * first + 2 * second
            - 2 * mp.log(mp.cosh(factor) * mp.cosh(correlation))
            + low + step
        )  # fmt: skip

    signs = np.random.default_rng(1).choice([-1, 1, 0.3], (12, 10))
    points = signs * np.repeat([20, 400, 800, 1e8], 3)[:, None]
    for point, answer in zip(points, logp(text, {}, points), strict=True):
        x = list(map(mp.mpf, point))
        slopes = [float(mp.diff(exact, x, order)) for order in np.eye(10, dtype=int).tolist()]
        np.testing.assert_allclose(answer["lp"], float(exact(*x)), 1e-12)
        np.testing.assert_allclose(answer["gradient"], slopes, 1e-7, 1e-12)


if __name__ == "__main__":
    lines = [fault for cases in GROUPS.values() for fault in find_faults(cases)]
    n_points = sum(len(case.points) for cases in GROUPS.values() for case in cases)
    print(f"{n_points} points, {len(lines)} faults", *lines, sep="\n  ")
    sys.exit(len(lines) > 0)
