"""Constraining transforms: CmdStan's values, the inverse, and the Jacobian by differences."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from harness import declaration, logp, program

# What CmdStan 2.39 makes of each declaration at the point `start()`.
RECORDED = json.loads(Path(__file__).with_name("transforms.json").read_text())


@dataclass
class Constraint:
    """`function` and the extra arguments are those of its `_constrain` and `_unconstrain`.
    `coordinates` picks the elements in which Stan's density is defined, or is None if it is not a
    change of variables."""

    declared: str
    n_free: int
    function: str
    coordinates: object = np.ravel
    bounds: str = ""
    sizes: str = ""


def triangle(offset):
    return lambda x: x[np.tril_indices(x.shape[0], offset, x.shape[1])]


MINUS, PLUS = "negative_infinity()", "positive_infinity()"
CONSTRAINTS = [
    Constraint("vector<lower=1.5>[2]", 2, "lower_bound", bounds=", 1.5"),
    Constraint("vector<upper=-2>[2]", 2, "upper_bound", bounds=", -2"),
    Constraint("vector<offset=3, multiplier=0.5>[2]", 2, "offset_multiplier", bounds=", 3, 0.5"),
    *(
        Constraint(f"vector<lower={a}, upper={b}>[2]", 2, "lower_upper_bound", bounds=f", {a}, {b}")
        for a, b in ((-1, 4), (-1, PLUS), (MINUS, 4), (MINUS, PLUS))
    ),
    Constraint("ordered[4]", 4, "ordered"),
    Constraint("positive_ordered[3]", 3, "positive_ordered"),
    Constraint("simplex[4]", 3, "simplex", lambda x: x[:-1]),
    Constraint("simplex[1]", 0, "simplex", lambda x: x[:-1]),
    Constraint("unit_vector[3]", 3, "unit_vector", None),
    Constraint("sum_to_zero_vector[4]", 3, "sum_to_zero", None),
    Constraint("sum_to_zero_matrix[3, 4]", 6, "sum_to_zero", None),
    Constraint("column_stochastic_matrix[3, 2]", 4, "stochastic_column", lambda x: x[:-1].ravel()),
    Constraint("row_stochastic_matrix[2, 4]", 6, "stochastic_row", lambda x: x[:, :-1].ravel()),
    Constraint("cholesky_factor_corr[4]", 6, "cholesky_factor_corr", triangle(-1), sizes=", 4"),
    Constraint("cholesky_factor_cov[4, 2]", 7, "cholesky_factor_cov", triangle(0), sizes=", 4, 2"),
    Constraint("corr_matrix[4]", 6, "corr_matrix", triangle(-1), sizes=", 4"),
    Constraint("cov_matrix[3]", 6, "cov_matrix", triangle(0), sizes=", 3"),
]
ENDS = np.cumsum([c.n_free for c in CONSTRAINTS])
STEP = 1e-6


def start():
    return 1.5 * np.sin(np.arange(1.0, ENDS[-1] + 1) ** 2)


@cache
def answers(scale):
    """At a multiple of the start, and a step above and below it in each coordinate."""
    inverses = []
    for k, c in enumerate(CONSTRAINTS):
        shape = np.shape(RECORDED[c.declared])
        free = f"{c.function}_unconstrain(x{k}{c.bounds})"
        inverses += [
            f"vector[{c.n_free}] free{k} = to_vector({free});",
            f"{declaration('matrix' if shape[1:] else 'vector', shape)} again{k}"
            f" = {c.function}_constrain({free}{c.bounds}{c.sizes});",
        ]
    text = program(
        parameters=[f"{c.declared} x{k};" for k, c in enumerate(CONSTRAINTS)],
        generated_quantities=inverses,
    )
    point, steps = scale * start(), STEP * np.eye(ENDS[-1])
    at, *moved = logp(text, {}, [point, *(point + steps), *(point - steps)])
    return at, list(zip(moved[: ENDS[-1]], moved[ENDS[-1] :], strict=True))


def free_part(k):
    return slice(ENDS[k] - CONSTRAINTS[k].n_free, ENDS[k])


@pytest.mark.parametrize("k", range(len(CONSTRAINTS)), ids=[c.declared for c in CONSTRAINTS])
def test_value_and_round_trip(k):
    (at, _), constraint = answers(1), CONSTRAINTS[k]
    free = start()[free_part(k)]
    if constraint.function == "unit_vector":
        free /= np.linalg.norm(free)
    np.testing.assert_allclose(at[f"x{k}"], RECORDED[constraint.declared], 1e-12, 1e-14)
    np.testing.assert_allclose(at[f"free{k}"], free, 1e-10)
    np.testing.assert_allclose(at[f"again{k}"], at[f"x{k}"], 1e-10, 1e-14)


def log_jacobian(scale):
    _, moved = answers(scale)
    total = 0
    for k, c in enumerate(CONSTRAINTS):
        if c.function == "unit_vector":
            total -= np.sum((scale * start()[free_part(k)]) ** 2) / 2
        elif c.coordinates and c.n_free:
            columns = [c.coordinates(a[f"x{k}"] - b[f"x{k}"]) for a, b in moved[free_part(k)]]
            total += np.linalg.slogdet(np.array(columns) / (2 * STEP))[1]
    return total


def test_the_log_density_is_the_log_jacobian_up_to_a_constant():
    change = answers(1)[0]["lp"] - answers(-0.4)[0]["lp"]
    assert change == pytest.approx(log_jacobian(1) - log_jacobian(-0.4), abs=1e-6)


def test_the_gradient_is_that_of_the_log_density():
    at, moved = answers(1)
    slopes = [(a["lp"] - b["lp"]) / (2 * STEP) for a, b in moved]
    np.testing.assert_allclose(at["gradient"], slopes, 0, 1e-7)


def test_the_jacobian_functions_do_what_declarations_do():
    parameters, constrained = [], []
    for k, c in enumerate(CONSTRAINTS):
        shape = np.shape(RECORDED[c.declared])
        kind = "matrix" if shape[1:] else "vector"
        lost = {"stochastic_column": (1, 0), "stochastic_row": (0, 1)}.get(c.function, (1, 1))
        takes_matrix = kind == "matrix" and not c.sizes
        free = np.subtract(shape, lost).tolist() if takes_matrix else [c.n_free]
        parameters.append(f"{declaration('matrix' if takes_matrix else 'vector', free)} free{k};")
        constrained.append(
            f"{declaration(kind, shape)} x{k} = {c.function}_jacobian(free{k}{c.bounds}{c.sizes});"
        )
    (got,) = logp(program(parameters=parameters, transformed_parameters=constrained), {}, [start()])
    np.testing.assert_allclose(got["gradient"], answers(1)[0]["gradient"], 1e-12, 1e-14)
    for k, c in enumerate(CONSTRAINTS):
        np.testing.assert_allclose(got[f"x{k}"], RECORDED[c.declared], 1e-12, 1e-14)


def test_the_smallest_sizes():
    declared = [
        "ordered[0]",
        "positive_ordered[0]",
        "sum_to_zero_vector[1]",
        "corr_matrix[1]",
        "cholesky_factor_corr[1]",
        "cholesky_factor_corr[0]",
        "cov_matrix[1]",
    ]
    text = program(
        parameters=[f"{kind} x{k};" for k, kind in enumerate(declared)],
        model=["x3 ~ lkj_corr(2);", "x4 ~ lkj_corr_cholesky(2);", "x5 ~ lkj_corr_cholesky(2);"],
    )
    (got,) = logp(text, {}, [[0.5]])
    values = np.concatenate([got[f"x{k}"].ravel() for k in range(len(declared))])
    np.testing.assert_allclose(values, [0, 1, 1, np.e])
    np.testing.assert_allclose(got["gradient"], [2])
