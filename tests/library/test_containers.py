"""Functions of arrays, vectors and matrices, against NumPy and SciPy."""

from functools import cache
from math import comb, e, inf, log, pi

import numpy as np
import pytest
from harness import Expression as E
from harness import Expressions
from numpy.linalg import cholesky, det, inv, norm, solve
from scipy import special, stats

RANDOM = np.random.default_rng(1)
INPUTS = {
    "s": ("real", 0.7),
    "z": ("real", -0.3),
    "u": ("vector", [0.3, -1.2, 2.1]),
    "v": ("vector", [1.4, 0.6, -0.8]),
    "r": ("row_vector", [-0.5, 0.9, 0.2]),
    "a": ("real", [1.1, -0.4, 2.6, 0.1, -1.7]),
    "A": ("matrix", [[0.1, 1.3, -0.6], [0.5, -0.2, 1.9], [-1.5, 0.8, 0.4]]),  # needs pivoting
    "B": ("matrix", RANDOM.normal(size=(3, 2))),
    "X": ("matrix", RANDOM.normal(size=(4, 3))),
    "p": ("vector", RANDOM.normal(size=(2, 3))),
}
DERIVED = [
    "matrix[3, 3] S = A * A' + identity_matrix(3);",
    "matrix[3, 3] L = cholesky_decompose(S);",
    "matrix[3, 3] C = quad_form_diag(S, inv_sqrt(diagonal(S)));",
]
SPARSE = [[0, 0, 4], [0, 0, 0], [5, 6, 0]]
INTS = "{3, -1, 4, 1, 5, -9, 2}"
ints = np.array([3, -1, 4, 1, 5, -9, 2])


def spd(x):
    return x.A @ x.A.T + np.eye(3)


def constant(kind, text, value):
    return E(kind, text, lambda _: value)


REDUCTIONS = [
    E("real", "mean(u)", lambda x: x.u.mean()),
    E("real", "mean(B)", lambda x: x.B.mean()),
    E("real", "variance(a)", lambda x: x.a.var(ddof=1)),
    E("real", "sd(X)", lambda x: x.X.std(ddof=1)),
    E("real", "prod(r)", lambda x: x.r.prod()),
    E("real", "min(a)", lambda x: x.a.min()),
    E("real", "max(X)", lambda x: x.X.max()),
    E("real", "dot_product(u, r)", lambda x: x.u @ x.r),
    E("real", "dot_product(a, a)", lambda x: x.a @ x.a),
    E("real", "dot_self(r)", lambda x: x.r @ x.r),
    E("real", "norm1(a)", lambda x: norm(x.a, 1)),
    E("real", "norm2(a)", lambda x: norm(x.a)),
    E("real", "squared_distance(u, r)", lambda x: norm(x.u - x.r) ** 2),
    E("real", "distance(u, v)", lambda x: norm(x.u - x.v)),
    E("real", "log_sum_exp(X)", lambda x: special.logsumexp(x.X)),
    E("real", "log_sum_exp(u - 900) + 900", lambda x: special.logsumexp(x.u)),
    E("real", "log_sum_exp({s, negative_infinity()})", lambda x: x.s),
    E("real", "exp(log_sum_exp([z, z] + negative_infinity()))", lambda x: 0),
    constant("real", "quantile([3, 1, 9, 4], {0.0, 0.3, 1.0})", [1, 2.8, 9]),
    constant("real", f"mean({INTS})", ints.mean()),
    constant("real", "variance([2.5])", 0),
    constant("real", "exp(log_sum_exp(zeros_vector(0))) + prod(zeros_vector(0))", 1),
    constant("real", "atan({min(zeros_vector(0)), max(zeros_vector(0))})", np.arctan([inf, -inf])),
    constant("real", "{pi(), e(), sqrt2(), log2(), log10()}", [pi, e, 2**0.5, log(2), log(10)]),
    constant("real", "{machine_precision() * 2 ^ 52, trigamma(1.0)}", [1, pi**2 / 6]),
    constant("real", "floor({log10(1000), log2(8), log10(1e15), log2(2 ^ 29)})", [3, 3, 15, 29]),
    constant("real", "{(-2) ^ 3, (-2) ^ 4, 2 ^ -2, 7 ^ 0}", [-8, 16, 0.25, 1]),
    constant("int", f"{{min({INTS}), max({INTS}), prod({INTS})}}", [-9, 5, ints.prod()]),
    constant(
        "int", "{min(2, -3), max(2, -3), abs(-4), int_step(0), int_step(0.5)}", [-3, 2, 4, 0, 1]
    ),
    constant("int", "{is_nan(not_a_number()), is_nan(s), is_inf(log(0)), is_inf(s)}", [1, 0, 1, 0]),
    constant("int", "choose({5, 33, 3, 0}, {2, 16, 4, 0})", [10, comb(33, 16), 0, 1]),
    constant("int", "{rising_factorial(3, 4), falling_factorial(6, 3)}", [360, 120]),
    constant("int", f"abs({INTS})", abs(ints)),
    constant("int", "{min({2147483647}), max({-2147483647})}", [2**31 - 1, 1 - 2**31]),
    constant("real", "quantile([3, 1, 9, 4], 0.5)", 3.5),
    constant("int", "size(quantile(zeros_array(0), {0.5}))", 0),
    constant("int", "{modulus(-7, 3), minus(2), plus(2), logical_negation(3)}", [-1, -2, 2, 0]),
    *(
        constant("int", f"{{{name}(0, 2), {name}(2, 2), {name}(2, 0), {name}(0, 0)}}", truths)
        for name, truths in {
            "logical_and": [0, 1, 0, 0],
            "logical_or": [1, 1, 1, 0],
            "logical_eq": [0, 1, 0, 1],
            "logical_neq": [1, 0, 1, 0],
            "logical_lt": [1, 0, 0, 0],
            "logical_lte": [1, 1, 0, 1],
            "logical_gt": [0, 0, 1, 0],
            "logical_gte": [0, 1, 1, 1],
        }.items()
    ),
    E("int", "rank(a, 1)", lambda x: (x.a < x.a[0]).sum()),
]

SEQUENCES = [
    E("vector", "head(u, 2)", lambda x: x.u[:2]),
    E("row_vector", "tail(r, 2)", lambda x: x.r[1:]),
    E("real", "segment(a, 2, 3)", lambda x: x.a[1:4]),
    E("vector", "tail(u, 0)", lambda x: []),
    E("vector", "tail(p, 1)[1]", lambda x: x.p[1]),
    E("row_vector", "reverse(r)", lambda x: x.r[::-1]),
    E("vector", "cumulative_sum(u)", lambda x: x.u.cumsum()),
    E("row_vector", "cumulative_sum(r)", lambda x: x.r.cumsum()),
    E("real", "cumulative_sum(a)", lambda x: x.a.cumsum()),
    E("vector", "softmax(u + 900)", lambda x: special.softmax(x.u)),
    E("vector", "log_softmax(u)", lambda x: special.log_softmax(x.u)),
    E("real", "sort_asc(a)", lambda x: np.sort(x.a)),
    E("vector", "sort_desc(to_vector(X))", lambda x: -np.sort(-x.X.ravel())),
    E("int", "sort_indices_asc(a)", lambda x: x.a.argsort() + 1),
    E("int", "sort_indices_desc(u)", lambda x: (-x.u).argsort() + 1),
    constant("int", f"sort_asc({INTS})", np.sort(ints)),
    constant("int", f"cumulative_sum({INTS})", ints.cumsum()),
    constant("int", f"reverse({INTS})", ints[::-1]),
    constant("int", "append_array(zeros_int_array(2), ones_int_array(1))", [0, 0, 1]),
    constant("real", "append_array(zeros_array(2), ones_array(1))", [0, 0, 1]),
    constant("vector", "append_row(zeros_vector(2), ones_vector(1))", [0, 0, 1]),
    constant("row_vector", "append_col(zeros_row_vector(2), ones_row_vector(1))", [0, 0, 1]),
    constant("vector", "uniform_simplex(4)", [0.25] * 4),
    constant("int", "one_hot_int_array(3, 2)", [0, 1, 0]),
    constant("real", "one_hot_array(3, 3)", [0, 0, 1]),
    constant("vector", "one_hot_vector(3, 1)", [1, 0, 0]),
    constant("row_vector", "one_hot_row_vector(2, 2)", [0, 1]),
    constant("vector", "linspaced_vector(4, -1, 5)", [-1, 1, 3, 5]),
    constant("row_vector", "linspaced_row_vector(1, -1, 5)", [5]),
    constant("real", "linspaced_array(3, 0, 1)", [0, 0.5, 1]),
    constant("int", "linspaced_int_array(4, 2, 9)", [2, 4, 6, 8]),
    constant("int", "linspaced_int_array(5, 1, 3)", [1, 1, 2, 2, 3]),
    constant("int", "linspaced_int_array(1, 1, 3)", [3]),
]

MATRICES = [
    E("vector", "col(X, 2)", lambda x: x.X[:, 1]),
    E("row_vector", "row(X, 4)", lambda x: x.X[3]),
    E("matrix", "block(X, 2, 2, 3, 2)", lambda x: x.X[1:, 1:]),
    E("vector", "sub_col(X, 2, 3, 2)", lambda x: x.X[1:3, 2]),
    E("row_vector", "sub_row(X, 4, 2, 2)", lambda x: x.X[3, 1:]),
    E("vector", "diagonal(X)", lambda x: np.diag(x.X)),
    E("real", "trace(A)", lambda x: x.A.trace()),
    E("matrix", "diag_matrix(u)", lambda x: np.diag(x.u)),
    E("matrix", "add_diag(X, s)", lambda x: x.X + x.s * np.eye(4, 3)),
    E("matrix", "add_diag(A, r)", lambda x: x.A + np.diag(x.r)),
    E("matrix", "symmetrize_from_lower_tri(A)", lambda x: np.tril(x.A) + np.tril(x.A, -1).T),
    E("matrix", "diag_pre_multiply(r, B)", lambda x: np.diag(x.r) @ x.B),
    E("matrix", "diag_post_multiply(X, u)", lambda x: x.X @ np.diag(x.u)),
    E("matrix", "quad_form_diag(A, u)", lambda x: np.diag(x.u) @ x.A @ np.diag(x.u)),
    E("vector", "rows_dot_product(A, A')", lambda x: (x.A * x.A.T).sum(1)),
    E("vector", "rows_dot_product(u, v)", lambda x: x.u * x.v),
    E("row_vector", "columns_dot_product(B, A * B)", lambda x: (x.B * (x.A @ x.B)).sum(0)),
    E("vector", "rows_dot_self(X)", lambda x: (x.X**2).sum(1)),
    E("row_vector", "columns_dot_self(X)", lambda x: (x.X**2).sum(0)),
    E("matrix", "tcrossprod(B)", lambda x: x.B @ x.B.T),
    E("matrix", "crossprod(B)", lambda x: x.B.T @ x.B),
    E("matrix", "multiply_lower_tri_self_transpose(X)", lambda x: np.tril(x.X) @ np.tril(x.X).T),
    E("real", "quad_form(A, u)", lambda x: x.u @ x.A @ x.u),
    E("matrix", "quad_form(A, B)", lambda x: x.B.T @ x.A @ x.B),
    E("real", "quad_form_sym(S, u)", lambda x: x.u @ spd(x) @ x.u),
    E("matrix", "quad_form_sym(S, B)", lambda x: x.B.T @ spd(x) @ x.B),
    E("real", "trace_dot(B', A * B)", lambda x: np.trace(x.B.T @ x.A @ x.B)),
    E("real", "trace_quad_form(A, B)", lambda x: np.trace(x.B.T @ x.A @ x.B)),
    E(
        "real",
        "trace_gen_quad_form(X[1:2, 1:2], A, B)",
        lambda x: np.trace(x.X[:2, :2] @ x.B.T @ x.A @ x.B),
    ),
    E("vector", "add(multiply(A, u), elt_divide(u, v))", lambda x: x.A @ x.u + x.u / x.v),
    E("vector", "subtract(divide(u, s), elt_multiply(u, v))", lambda x: x.u / x.s - x.u * x.v),
    constant("int", "divide(7, 2)", 3),
    constant("vector", f"csr_extract_w({SPARSE})", [4, 5, 6]),
    constant("int", f"csr_extract_v({SPARSE})", [3, 1, 2]),
    constant("int", f"csr_extract_u({SPARSE})", [1, 2, 2, 4]),
    constant("matrix", "csr_to_dense_matrix(3, 3, [4, 5, 6]', {3, 1, 2}, {1, 2, 2, 4})", SPARSE),
    constant("vector", f"csr_extract({SPARSE}).1", [4, 5, 6]),
    constant("int", f"csr_extract({SPARSE}).2", [3, 1, 2]),
    constant("int", f"csr_extract({SPARSE}).3", [1, 2, 2, 4]),
    E("matrix", "minus(plus(B))", lambda x: -x.B),
    E("matrix", "matrix_power(A, 5)", lambda x: np.linalg.matrix_power(x.A, 5)),
    E(
        "vector",
        "csr_matrix_times_vector(3, 3, u, {3, 1, 2}, {1, 2, 2, 4}, v)",
        lambda x: [x.u[0] * x.v[2], 0, x.u[1:] @ x.v[:2]],
    ),
]

SOLVERS = [
    E("matrix", "L", lambda x: cholesky(spd(x))),
    E("real", "log_determinant_spd(S)", lambda x: log(det(spd(x)))),
    E("matrix", "inverse_spd(S)", lambda x: inv(spd(x))),
    E("matrix", "chol2inv(L)", lambda x: inv(spd(x))),
    E("vector", "mdivide_left_tri_low(A, u)", lambda x: solve(np.tril(x.A), x.u)),
    E("matrix", "mdivide_left_tri_low(A, B)", lambda x: solve(np.tril(x.A), x.B)),
    E("row_vector", "mdivide_right_tri_low(r, A)", lambda x: x.r @ inv(np.tril(x.A))),
    E("vector", "mdivide_left_spd(S, u)", lambda x: solve(spd(x), x.u)),
    E("matrix", "mdivide_right_spd(X, S)", lambda x: x.X @ inv(spd(x))),
    E("vector", "A \\ u", lambda x: solve(x.A, x.u)),
    E("matrix", "X / A", lambda x: x.X @ inv(x.A)),
    E("matrix", "inverse(A)", lambda x: inv(x.A)),
    E("real", "determinant(A)", lambda x: det(x.A)),
    E("real", "log_determinant(-A)", lambda x: log(abs(det(x.A)))),
    E("row_vector", "r / A", lambda x: x.r @ inv(x.A)),
    constant("real", "determinant([[0, 1], [0, 2]])", 0),
]


def distances(first, second, scale):
    first, second = (np.reshape(points, (len(points), -1)) for points in (first, second))
    return norm((first[:, None] - second[None]) / scale, axis=2)


KERNELS = {
    "exp_quad": lambda d: np.exp(-(d**2) / 2),
    "exponential": lambda d: np.exp(-d),
    "matern32": lambda d: (1 + 3**0.5 * d) * np.exp(-(3**0.5) * d),
    "matern52": lambda d: (1 + 5**0.5 * d + 5 * d**2 / 3) * np.exp(-(5**0.5) * d),
}
COVARIANCES = [
    *(
        case
        for name, kernel in KERNELS.items()
        for case in (
            E(
                "matrix",
                f"gp_{name}_cov(a, s, v[1])",
                lambda x, k=kernel: x.s**2 * k(distances(x.a, x.a, x.v[0])),
            ),
            E(
                "matrix",
                f"gp_{name}_cov(p, {{u}}, s, exp(a[1:3]))",
                lambda x, k=kernel: x.s**2 * k(distances(x.p, [x.u], np.exp(x.a[:3]))),
            ),
        )
    ),
    E(
        "matrix",
        "gp_periodic_cov(p, s, v[1], u[3])",
        lambda x: x.s**2 * np.exp(-2 * (np.sin(pi * distances(x.p, x.p, x.u[2])) / x.v[0]) ** 2),
    ),
    E("matrix", "gp_dot_prod_cov(p, s)", lambda x: x.s**2 + x.p @ x.p.T),
    E("matrix", "gp_dot_prod_cov(a, a[1:2], s)", lambda x: x.s**2 + np.outer(x.a, x.a[:2])),
]


def ordinal(cdf, outcomes, eta, cuts):
    edges, outcomes = np.array([-inf, *cuts, inf]), np.array(outcomes)
    return np.log(cdf(edges[outcomes] - eta) - cdf(edges[outcomes - 1] - eta)).sum()


def linear(x):
    return x.X @ x.u + x.s


def density(text, exact):
    return E("real", text, lambda x: np.sum(exact(x)))


CATEGORICAL = [
    density("categorical_lpmf(2 | softmax(u))", lambda x: special.log_softmax(x.u)[1]),
    density(
        "categorical_lpmf({3, 3, 1} | softmax(u))", lambda x: special.log_softmax(x.u)[[2, 2, 0]]
    ),
    density("categorical_logit_lpmf(2 | u)", lambda x: special.log_softmax(x.u)[1]),
    density("categorical_logit_lpmf({3, 1} | u)", lambda x: special.log_softmax(x.u)[[2, 0]]),
    density(
        "ordered_logistic_lpmf({1, 4, 2} | v, sort_asc(u))",
        lambda x: ordinal(special.expit, [1, 4, 2], x.v, np.sort(x.u)),
    ),
    density(
        "ordered_logistic_lpmf({2, 3} | v[1:2], {u[2:3], r[1:2]'})",
        lambda x: [
            ordinal(special.expit, 2, x.v[0], x.u[1:]),
            ordinal(special.expit, 3, x.v[1], x.r[:2]),
        ],
    ),
    density(
        "ordered_probit_lpmf({1, 2, 3, 4} | X[:, 1], sort_asc(u))",
        lambda x: ordinal(special.ndtr, [1, 2, 3, 4], x.X[:, 0], np.sort(x.u)),
    ),
    density(
        "ordered_probit_lpmf(2 | s - 20, u[2:3])",
        lambda x: log(special.ndtr(x.s - 20 - x.u[1]) - special.ndtr(x.s - 20 - x.u[2])),
    ),
    density(
        "multinomial_lpmf({2, 0, 5} | softmax(u))",
        lambda x: stats.multinomial.logpmf([2, 0, 5], 7, special.softmax(x.u)),
    ),
    density(
        "multinomial_logit_lpmf({2, 0, 5} | u)",
        lambda x: stats.multinomial.logpmf([2, 0, 5], 7, special.softmax(x.u)),
    ),
    density(
        "dirichlet_lpdf({softmax(u), softmax(v)} | exp(r))",
        lambda x: [stats.dirichlet.logpdf(special.softmax(y), np.exp(x.r)) for y in (x.u, x.v)],
    ),
    density(
        "dirichlet_multinomial_lpmf({2, 5} | exp(u[1:2]))",
        lambda x: stats.betabinom.logpmf(2, 7, *np.exp(x.u[:2])),
    ),
    density("log_mix(softmax(u), a[1:3])", lambda x: log(special.softmax(x.u) @ np.exp(x.a[:3]))),
    density("log_mix(softmax(u), p)", lambda x: np.log(np.exp(x.p) @ special.softmax(x.u))),
    density(
        "normal_id_glm_lpdf(to_vector(a[1:4]) | X, s, u, v[1])",
        lambda x: stats.norm.logpdf(x.a[:4], linear(x), x.v[0]),
    ),
    density(
        "bernoulli_logit_glm_lpmf({0, 1, 1} | r, v, u)",
        lambda x: stats.bernoulli.logpmf([0, 1, 1], special.expit(x.r @ x.u + x.v)),
    ),
    density(
        "binomial_logit_glm_lpmf({0, 1, 4, 2} | 4, X, s, u)",
        lambda x: stats.binom.logpmf([0, 1, 4, 2], 4, special.expit(linear(x))),
    ),
    density(
        "poisson_log_glm_lpmf({0, 1, 4, 2} | X, s, u)",
        lambda x: stats.poisson.logpmf([0, 1, 4, 2], np.exp(linear(x))),
    ),
    density(
        "neg_binomial_2_log_glm_lpmf({0, 1, 4, 2} | X, s, u, v[1])",
        lambda x: stats.nbinom.logpmf([0, 1, 4, 2], x.v[0], x.v[0] / (x.v[0] + np.exp(linear(x)))),
    ),
    density(
        "ordered_logistic_glm_lpmf({1, 3, 2, 3} | X, v, u[2:3])",
        lambda x: ordinal(special.expit, [1, 3, 2, 3], x.X @ x.v, x.u[1:]),
    ),
    density(
        "categorical_logit_glm_lpmf({1, 3, 2, 3} | X, v, A)",
        lambda x: special.log_softmax(x.X @ x.A + x.v, axis=1)[range(4), [0, 2, 1, 2]],
    ),
    density(
        "dirichlet_lpdf(softmax(u)' | {exp(r), exp(v')})",
        lambda x: [stats.dirichlet.logpdf(special.softmax(x.u), np.exp(y)) for y in (x.r, x.v)],
    ),
    density("normal_lpdf(head(u, 0) | s, s)", lambda x: 0),
    density("normal_cdf(u | r, s)", lambda x: stats.norm.cdf(x.u, x.r, x.s).prod()),
]


def correlation(x):
    scale = np.diag(spd(x)) ** -0.5
    return spd(x) * np.outer(scale, scale)


def lkj(matrix, eta):
    """From the vine: the partial correlations are independent, and beta on (-1, 1)."""
    r21, r31, r32 = matrix[1, 0], matrix[2, 0], matrix[2, 1]
    spread = np.sqrt((1 - r21**2) * (1 - r31**2))
    shapes = np.array([eta + 0.5, eta + 0.5, eta])
    partials = [r21, r31, (r32 - r21 * r31) / spread]
    return stats.beta.logpdf(partials, shapes, shapes, -1, 2).sum() - log(spread)


def squaring(matrix):
    """The log Jacobian of the map from a 3 by 3 Cholesky factor to the matrix."""
    return log(8) + np.log(np.diag(cholesky(matrix))) @ [3, 2, 1]


normal, student = stats.multivariate_normal.logpdf, stats.multivariate_t.logpdf
MULTIVARIATE = [
    density("multi_normal_lpdf(u | r, S)", lambda x: normal(x.u, x.r, spd(x))),
    density("multi_normal_lpdf({r, u'} | v, S)", lambda x: normal([x.r, x.u], x.v, spd(x))),
    density("multi_normal_cholesky_lpdf(u | v, L)", lambda x: normal(x.u, x.v, spd(x))),
    density("multi_normal_cholesky_lpdf(u | p, L)", lambda x: normal(x.p, x.u, spd(x))),
    density("multi_normal_prec_lpdf(p | v, S)", lambda x: normal(x.p, x.v, inv(spd(x)))),
    density("multi_student_t_lpdf(p | s, v, S)", lambda x: student(x.p, x.v, spd(x), x.s)),
    density("multi_student_t_cholesky_lpdf(u | s, v, L)", lambda x: student(x.u, x.v, spd(x), x.s)),
    density("lkj_corr_lpdf(C | s)", lambda x: lkj(correlation(x), x.s)),
    density(
        "lkj_corr_cholesky_lpdf(cholesky_decompose(C) | s)",
        lambda x: lkj(correlation(x), x.s) + log(cholesky(correlation(x))[1, 1]),
    ),
    *(
        case
        for name, exact in (("wishart", stats.wishart), ("inv_wishart", stats.invwishart))
        for case in (
            density(
                f"{name}_lpdf(S | 3 + s, crossprod(X))",
                lambda x, f=exact: f.logpdf(spd(x), 3 + x.s, x.X.T @ x.X),
            ),
            density(
                f"{name}_cholesky_lpdf(L | 3 + s, cholesky_decompose(crossprod(X)))",
                lambda x, f=exact: f.logpdf(spd(x), 3 + x.s, x.X.T @ x.X) + squaring(spd(x)),
            ),
        )
    ),
]

GROUPS = [REDUCTIONS + SEQUENCES + CATEGORICAL, MATRICES + COVARIANCES, SOLVERS + MULTIVARIATE]


@cache
def evaluated(group):
    return Expressions(INPUTS, DERIVED, GROUPS[group])


@pytest.mark.parametrize(
    ("group", "case"),
    [pytest.param(k, case, id=case.text) for k, group in enumerate(GROUPS) for case in group],
)
def test_value_and_gradient(group, case):
    evaluated(group).check(case)
