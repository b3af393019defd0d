"""Gradients through a nearly singular matrix, as in a Gaussian process, against mpmath."""

import functools

import mpmath
import numpy as np
import pytest
from cases import answers

JITTER, STEP = 1e-9, mpmath.mpf(10) ** -15


def forward(factor, b):
    x = []
    for i, row in enumerate(factor.tolist()):
        x.append((b[i] - mpmath.fdot(row[:i], x)) / row[i])
    return x


def latent(factor, u, v):
    return mpmath.fdot(u, factor * v)


def bilinear(factor, u, v):
    return mpmath.fdot(forward(factor, u), forward(factor, v))


def log_determinant(factor, *_):
    return 2 * sum(mpmath.log(factor[i, i]) for i in range(factor.rows))


CASES = {
    "u' * (cholesky_decompose(K) * v)": latent,
    "u' * mdivide_left_spd(K, v)": bilinear,
    "u' * inverse_spd(K) * v": bilinear,
    "u' * (K \\ v)": bilinear,
    "u' * inverse(K) * v": bilinear,
    "log_determinant(K)": log_determinant,
    "log_determinant_spd(K)": log_determinant,
    "-2 * multi_normal_lpdf(u | 0 * u, K)": lambda f, u, _: log_determinant(f) + bilinear(f, u, u),
}
PROGRAM = f"""
data {{ int n; array[n] real x; vector[n] u; vector[n] v; }}
parameters {{ real rho; vector[{len(CASES)}] chosen; }}
model {{
  matrix[n, n] K = add_diag(gp_exp_quad_cov(x, 1, rho), {JITTER});
  target += [{", ".join(CASES)}] * chosen;
}}
"""


@functools.cache
def slopes(n):
    """Each case's derivative by the length scale: leapshard's, and the exact one."""
    x = np.linspace(-n / 20, n / 20, n).tolist()
    u, v = np.random.default_rng(n).normal(size=(2, n)).tolist()
    points = np.column_stack([np.ones(len(CASES)), np.eye(len(CASES))])
    found = answers(PROGRAM, {"n": n, "x": x, "u": u, "v": v}, points)
    with mpmath.workdps(50):

        def values(rho):
            rows = [[mpmath.exp(-(((mpmath.mpf(a) - b) / rho) ** 2) / 2) for a in x] for b in x]
            factor = mpmath.cholesky(mpmath.matrix(rows) + JITTER * mpmath.eye(n))
            return np.array([f(factor, mpmath.matrix(u), mpmath.matrix(v)) for f in CASES.values()])

        exact = (values(1 + STEP) - values(1 - STEP)) / (2 * STEP)
    return {text: (found[k]["gradient"][0], float(exact[k])) for k, text in enumerate(CASES)}


@pytest.mark.parametrize("n", [15, 50, 101], ids=["loops", "one block", "two blocks"])
@pytest.mark.parametrize("text", CASES)
def test_a_gradient_loses_no_more_than_the_condition_explains(text, n):
    """The condition number is about 1e10, so rounding the matrix alone costs a few parts in 1e6."""
    found, exact = slopes(n)[text]
    assert found == pytest.approx(exact, rel=1e-4)
