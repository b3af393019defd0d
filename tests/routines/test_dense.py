"""Dense algebra against SciPy. The size is data, so one build runs both the loops and LAPACK."""

import functools
import os
import subprocess

import numpy as np
import pytest
from cases import Case, Program, answers, differences
from scipy import linalg, stats

from support import LEAPSHARD, SANITIZED

HEAD = """
functions {
  matrix spd(matrix A) { return add_diag(A + A', 4); }
  matrix reverse_rows(matrix A) { return A[reverse(linspaced_int_array(rows(A), 1, rows(A)))]; }
}
data { int size_given; }
transformed data { int n = size_given; int m = n + 3; }
"""


def spd(x):
    return x.A + x.A.T + 4 * np.eye(len(x.A))


def shifted(x):
    return x.A + 2 * np.eye(len(x.A))


def leading(vectors):
    return np.sign(vectors[0])


def eigenvectors(a):
    vectors = linalg.eigh(a)[1]
    return vectors * leading(vectors)


def svd(a):
    u, s, vt = linalg.svd(a, full_matrices=False)
    return u * leading(vt.T), s, vt.T * leading(vt.T)


def qr(a, mode):
    q, r = linalg.qr(a, mode=mode)
    signs = np.ones(len(r))
    signs[: min(r.shape)] = np.sign(np.diag(r))
    return q * signs, signs[:, None] * r


SQUARE, TALL, WIDE, S = "matrix[n, n]", "matrix[m, n]", "matrix[n, m]", "add_diag(A, 2)"
CASES = [
    Case(SQUARE, "cholesky_decompose(spd(A))", lambda x: linalg.cholesky(spd(x), lower=True)),
    Case(
        WIDE, f"mdivide_left_tri_low({S}, B')", lambda x: linalg.solve(np.tril(shifted(x)), x.B.T)
    ),
    Case(TALL, f"mdivide_right_tri_low(B, {S})", lambda x: x.B @ linalg.inv(np.tril(shifted(x)))),
    Case(WIDE, f"reverse_rows({S}) \\ B'", lambda x: linalg.solve(shifted(x)[::-1], x.B.T)),
    Case(SQUARE, "inverse_spd(spd(A))", lambda x: linalg.inv(spd(x))),
    Case(
        "real",
        f"determinant(reverse_rows({S}) / 2)",
        lambda x: linalg.det(shifted(x)[::-1] / 2),
    ),
    Case("real", f"log_determinant({S})", lambda x: np.linalg.slogdet(shifted(x))[1]),
    Case(
        "real",
        "multi_normal_lpdf(B[1] | B[2], spd(A))",
        lambda x: stats.multivariate_normal(x.B[1], spd(x)).logpdf(x.B[0]),
    ),
    Case(TALL, "B * A' + B", lambda x: x.B @ x.A.T + x.B),
    Case(SQUARE, "crossprod(B)", lambda x: x.B.T @ x.B),
    Case("vector[n]", "eigenvalues_sym(spd(A))", lambda x: linalg.eigvalsh(spd(x))),
    Case(SQUARE, "eigenvectors_sym(spd(A))", lambda x: eigenvectors(spd(x)), 1e-8),
    Case(TALL, "qr_thin_Q(B)", lambda x: qr(x.B, "economic")[0]),
    Case(WIDE, "qr_thin_R(B')", lambda x: qr(x.B.T, "economic")[1]),
    Case(TALL, "qr_R(B)", lambda x: qr(x.B, "full")[1]),
    Case("matrix[m, m]", "qr(B).1", lambda x: qr(x.B, "full")[0]),
    Case("vector[n]", "singular_values(B)", lambda x: svd(x.B)[1]),
    Case(TALL, "svd_U(B)", lambda x: svd(x.B)[0], 1e-8),
    Case(TALL, "svd_V(B')", lambda x: svd(x.B.T)[2], 1e-8),
    Case(TALL, "generalized_inverse(B')", lambda x: linalg.pinv(x.B.T)),
    Case(
        SQUARE,
        "generalized_inverse(A[:, 1:2] * B[1:2])",
        lambda x: linalg.pinv(x.A[:, :2] @ x.B[:2]),
    ),
    Case(SQUARE, "matrix_exp(9 * A)", lambda x: linalg.expm(9 * x.A)),
]
# These are plain Stan source, in which a sanitizer has nothing new to find.
if SANITIZED:
    CASES = [case for case in CASES if not case.text.startswith(("matrix_exp", "qr(", "multi_"))]


@functools.cache
def program(n, n_cases, is_fixed):
    """A size that is fixed in the text leaves only LAPACK's side to compile."""
    rng = np.random.default_rng(n)
    inputs = {
        "A": (SQUARE, rng.normal(size=(n, n)) / np.sqrt(n) / 2),
        "B": (TALL, rng.normal(size=(n + 3, n))),
    }
    head = HEAD.replace("= size_given", f"= {n}") if is_fixed else HEAD
    return Program(head, {"size_given": n}, inputs, CASES[:n_cases])


@pytest.mark.parametrize("n", [25] if SANITIZED else [3, 25])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.text)
def test_function(case, n):
    program(n, len(CASES), SANITIZED).check(case)


def test_a_cholesky_factor_of_several_blocks():
    program(140, 1, True).check(CASES[0])


ROWS = """
data { int N; int n; vector[N] w; }
transformed data {
  matrix[n, n] K;
  for (i in 1:n) for (j in 1:n) K[i, j] = exp(-abs(i - j) / 3.0);
}
parameters { real a; real b; }
model {
  target += b * eigenvalues_sym(K)[1];
  for (r in 1:N) {
    matrix[n, n] S = add_diag(K, b);
    for (again in 1:2)
      if (a * w[r] > 0.1 * again) S = add_diag(tcrossprod(cholesky_decompose(S)), a * w[r]);
    target += w[r] * log_determinant_spd(S);
  }
}
"""
W = np.linspace(-1, 1, 11)
K = np.exp(-np.abs(np.subtract.outer(range(25), range(25))) / 3)


def rows_density(x):
    a, b = x
    values = linalg.eigvalsh(K)
    shifts = b + a * W * ((a * W > 0.1).astype(int) + (a * W > 0.2))
    return b * values[0] + W @ np.log(np.add.outer(shifts, values)).sum(1)


@pytest.mark.parametrize(("ranks", "flags"), [(None, ["--threads", 2]), (3, ["--shards", 3])])
def test_calls_under_masks_in_a_row_loop(ranks, flags):
    """The chains of a batch take different branches, and one of them is rejected."""
    points = np.array([[0.7, 0.3], [-0.4, 0.1], [0.3, -5], [0.01, 1], [2.1, 0.5]])
    found = answers(ROWS, {"N": 11, "n": 25, "w": W.tolist()}, points, *flags, ranks=ranks)
    assert found[2]["lp"] == "-Inf"
    for k in (0, 1, 3, 4):
        np.testing.assert_allclose(found[k]["lp"], rows_density(points[k]), 1e-11)
        slopes = differences(rows_density, points[k])
        np.testing.assert_allclose(found[k]["gradient"], slopes, 1e-6, 1e-7)


EDGES = """
data { int z; }
parameters { real a; }
transformed parameters { vector[3] same = eigenvalues_sym(a * identity_matrix(3)); }
model { target += sum(same) + sum(singular_values(a * identity_matrix(3))); }
generated quantities {
  matrix[z, z] E;
  matrix[z, 2] F;
  int total = size(eigenvalues_sym(E)) + size(svd_V(F)) + size(qr_Q(F)) + size(qr_R(F'))
              + size(qr_thin_Q(F)) + size(generalized_inverse(F)) + size(matrix_exp(E));
  vector[2] undefined = singular_values([[1, not_a_number()], [2, 3]]);
  matrix[2, 1] turned = scale_matrix_exp_multiply(2, [[0, -1], [1, 0]], [[1], [0]]);
  matrix[3, 3] Q = qr_Q([[-2, 1], [0, 3], [0, 0]]);
}
"""


def test_repeated_values_and_empty_matrices():
    (found,) = answers(EDGES, {"z": 0}, [[2]])
    np.testing.assert_allclose(found["gradient"], [6])
    assert found["values"]["total"] == 0
    assert found["values"]["undefined"] == ["NaN", "NaN"]
    np.testing.assert_array_equal(found["values"]["Q"], np.diag([-1, 1, 1]))
    np.testing.assert_allclose(found["values"]["turned"], [[np.cos(2)], [np.sin(2)]], 1e-14)


PRODUCT = """
data { int n; }
parameters { matrix[n, n] A; }
model {
  matrix[n, n] C = rep_matrix(0, n, n);
  for (i in 1:n) for (j in 1:n) for (k in 1:n) C[i, j] += A[i, k] * A[j, k];
  target += sum(square(C));
}
"""


def test_three_loops_give_the_product_at_any_size():
    a = np.random.default_rng(1).normal(size=(30, 30))
    (found,) = answers(PRODUCT, {"n": 30}, [a.ravel("F")])
    np.testing.assert_allclose(found["gradient"], (4 * a @ a.T @ a).ravel("F"), 0, 1e-10)
    assert answers(PRODUCT, {"n": 1}, [[2]])[0]["gradient"] == [32]


def test_the_command_starts_none_of_the_threads_of_openblas():
    """The manual does not fit in the pipe, so the command waits while its threads are counted."""
    command, env = [LEAPSHARD, "--man"], os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, bufsize=0, pipesize=4096, env=env
    ) as ran:
        assert ran.stdout.read(1)
        threads = os.listdir(f"/proc/{ran.pid}/task")
        assert len(ran.stdout.read()) > 4096
    assert len(threads) == 1
