"""Vectorised distributions: each is a row loop, and each signature of a generalised linear model is
the plain density of its predictor."""

import json
import re
import sys
from functools import cache
from itertools import product

import numpy as np
import pytest
from continuous import CONTINUOUS
from discrete import DISCRETE
from harness import call, logp, program
from scipy import special, stats

from support import SOURCE_DIR, leapshard

sys.path.insert(0, str(SOURCE_DIR / "tests/gpu"))
import toolkit

DATA = ["int N;", "vector[N] y;", "array[N] int n;", "matrix[N, 3] X;"]
OTHERS = [
    "y ~ wiener(p, p, p, eta);",
    "for (i in 1:N) y[i] ~ wiener(p, p, p, X[i] * b, p);",
    "n ~ ordered_logistic(eta, b);",
    "n ~ ordered_probit(eta, b);",
    "y ~ normal_id_glm(X, p, b, p);",
    "y ~ normal_id_glm(X, eta, b, eta);",
    "n ~ bernoulli_logit_glm(X, p, b);",
    "n ~ binomial_logit_glm(n, X, eta, b);",
    "n ~ poisson_log_glm(X, eta, b);",
    "n ~ neg_binomial_2_log_glm(X, p, b, p);",
    "n ~ ordered_logistic_glm(X, b, b);",
    "n ~ categorical_logit_glm(X, b, B);",
]


def statements(suffix):
    """For each family, with a row-long first parameter."""
    for family in CONTINUOUS + DISCRETE:
        if family.form or "r" not in family.kinds[1:]:
            continue
        variate, *rest = ({"r": "p", "i": "n"}[kind] for kind in family.kinds)
        variate, arguments = variate.replace("p", "y"), ", ".join(rest).replace("p", "eta", 1)
        if not suffix:
            yield f"{variate} ~ {family.name}({arguments});"
        elif suffix in family.suffixes:
            yield f"target += {family.name}_{suffix}({variate} | {arguments});"


def explain(folder, lines, *options):
    text = program(
        data=DATA,
        parameters=["real p;", "vector[3] b;", "matrix[3, 3] B;"],
        model=[re.sub(r"\beta\b", "(X * b)", line) for line in lines],
    )
    (folder / "m.stan").write_text(text)
    data = {"N": 40, "y": [0.5] * 40, "n": [1] * 40, "X": [[1, 2, 3]] * 40}
    (folder / "d.json").write_text(json.dumps(data))
    return leapshard("explain", folder / "m.stan", "--data", folder / "d.json", *options).stdout


@pytest.mark.parametrize("line", [*statements(""), *OTHERS])
def test_a_density_is_one_row_loop_that_the_chains_share(tmp_path, line):
    notes = re.findall(r"m\.stan:\d+: (.*)", explain(tmp_path, [line]))
    (note,) = (note for note in notes if "regrouped" not in note)
    assert note.startswith("row loop")


def test_distribution_functions_are_row_loops(tmp_path):
    notes = explain(tmp_path, [*statements("lcdf"), *statements("lccdf")])
    assert "row loop" in notes
    assert "whole" not in notes


@pytest.mark.skipif(not toolkit.NVRTC.is_file(), reason="no NVRTC")
def test_the_special_functions_of_the_tails_compile_for_a_gpu(tmp_path):
    lines = [line for line in statements("lccdf") if re.search(" (beta|gamma|yule_simon)_l", line)]
    compiled = toolkit.nvrtc(explain(tmp_path, lines, "--emit", "cuda"), 90)
    assert "leap_rows_0" in compiled.kernels
    assert "warning" not in compiled.log


GIVEN = {
    "array[3] int n": np.array([1, 0, 1]),
    "array[3] int k": np.array([3, 1, 2]),
    "vector[3] y": np.array([0.4, -1, 2]),
    "matrix[3, 2] X": np.array([[1, 2], [-0.5, 0.3], [0.7, -1]]),
    "vector[3] a": np.array([0.2, 1.5, 0.6]),
    "vector[2] b": np.array([-0.4, 0.9]),
    "matrix[2, 3] B": np.array([[0.3, -1, 0.5], [1, 0.2, -0.7]]),
}
VALUES = {declared.split()[-1]: value for declared, value in GIVEN.items()}
N, K, Y, X, A = ([name, f"{name}[1]"] for name in "nkyXa")


def category(k, log_masses):
    return (np.eye(3)[k - 1] * log_masses).sum(-1)


def ordinal(k, x, b, cuts):
    below = special.expit(cuts - np.expand_dims(x @ b, -1))
    return category(k, np.log(np.diff(below, prepend=0, append=1)))


# The choices for each argument, and the terms of the log density.
MODELS = {
    "normal_id_glm_lpdf": (
        [Y, X, A, "b", A],
        lambda y, x, a, b, s: stats.norm.logpdf(y, a + x @ b, s),
    ),
    "bernoulli_logit_glm_lpmf": (
        [N, X, A, "b"],
        lambda n, x, a, b: stats.bernoulli.logpmf(n, special.expit(a + x @ b)),
    ),
    "poisson_log_glm_lpmf": (
        [K, X, A, "b"],
        lambda n, x, a, b: stats.poisson.logpmf(n, np.exp(a + x @ b)),
    ),
    "binomial_logit_glm_lpmf": (
        [N, K, X, A, "b"],
        lambda n, k, x, a, b: stats.binom.logpmf(n, k, special.expit(a + x @ b)),
    ),
    "neg_binomial_2_log_glm_lpmf": (
        [K, X, A, "b", A[1:]],
        lambda n, x, a, b, phi: stats.nbinom.logpmf(n, phi, phi / (phi + np.exp(a + x @ b))),
    ),
    "categorical_logit_glm_lpmf": (
        [K, X, "a", "B"],
        lambda k, x, a, b: category(k, special.log_softmax(a + x @ b, -1)),
    ),
    "ordered_logistic_glm_lpmf": ([K, X, "b", "b"], ordinal),
}


def is_signature(name, arguments):
    """Stan lacks some of the forms in which little has a row for each observation."""
    single = {argument[0] for argument in arguments if "[" in argument}
    if name.startswith("binomial") and len(single & {"n", "k"}) == 1:
        return single & {"X", "a"} == {"a"}
    return name.startswith(("categorical", "ordered")) or not {arguments[0][0], "X"} <= single


CALLS = {
    call(name, arguments): (terms, arguments)
    for name, (choices, terms) in MODELS.items()
    for arguments in product(*choices)
    if is_signature(name, arguments)
}


@cache
def found():
    text = program(
        data=[f"{declared};" for declared in GIVEN],
        parameters=["real unused;"],
        generated_quantities=[f"row_vector[{len(CALLS)}] f = [{', '.join(CALLS)}];"],
    )
    (answer,) = logp(text, {name: value.tolist() for name, value in VALUES.items()}, [[0]])
    return dict(zip(CALLS, answer["f"], strict=True))


@pytest.mark.parametrize("text", CALLS)
def test_each_signature_of_a_linear_model(text):
    terms, arguments = CALLS[text]
    values = [VALUES[a[0]][0] if "[" in a else VALUES[a] for a in arguments]
    assert found()[text] == pytest.approx(terms(*values).sum(), rel=1e-12)
