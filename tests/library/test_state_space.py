"""Hidden Markov models against sums over all paths, and the normal models of matrices against the
joint normal distribution of their elements."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from harness import Expression, Expressions, logp, program
from scipy import linalg, special, stats

RNG = np.random.default_rng(7)
INPUTS = {
    name: ("matrix", RNG.normal(size=shape))
    for name, shape in {"Y": (3, 4), "A": (3, 3), "B": (2, 2), "F": (2, 3)}.items()
} | {"u": ("vector", RNG.normal(size=3)), "m": ("vector", RNG.normal(size=2))}
DERIVED = [
    "matrix[3, 3] Gamma = [softmax(A[1]')', softmax(A[2]')', softmax(A[3]')'];",
    "matrix[3, 3] S = add_diag(tcrossprod(A), 1);",
    "matrix[4, 4] K = add_diag(crossprod(Y), 1);",
]


def log_paths(log_omega, transitions, first):
    """Every sequence of states, and the log of its joint density with the observations."""
    n_states, n = np.shape(log_omega)
    paths = np.array(list(product(range(n_states), repeat=n)))
    with np.errstate(divide="ignore"):
        moves = np.log(first)[paths[:, 0]] + np.log(transitions)[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, moves + np.asarray(log_omega)[paths, np.arange(n)].sum(1)


def marginal(log_omega, x):
    chain = special.softmax(x.A, 1), special.softmax(x.u)
    return special.logsumexp(log_paths(log_omega, *chain)[1])


def dynamic(x, observed, system):
    """Each observation is linear in the initial state and the disturbances so far."""
    n = x.Y.shape[1]
    powers = [x.F.T @ np.linalg.matrix_power(x.B, k) for k in range(n + 1)]
    effect = np.block(
        [[powers[t - s] if s <= t else 0 * x.F.T for s in range(n + 1)] for t in range(1, n + 1)]
    )
    sources = linalg.block_diag(x.B @ x.B.T, *[system] * n)
    covariance = effect @ sources @ effect.T + np.kron(np.eye(n), observed)
    return stats.multivariate_normal(effect[:, :2] @ x.m, covariance).logpdf(x.Y.ravel("F"))


def process(x):
    return stats.matrix_normal(None, np.diag(np.exp(-x.u)), x.Y.T @ x.Y + np.eye(4)).logpdf(x.Y)


def scaled_lkj(x):
    """The uniform density of correlation matrices of size 3 is 2 / pi^2, and their determinant's
    mean is 3 / 8."""
    covariance = x.A @ x.A.T + np.eye(3)
    sd = np.sqrt(np.diag(covariance))
    correlations = np.linalg.det(covariance / np.outer(sd, sd)) * 2 / np.pi**2 / (3 / 8)
    return stats.lognorm(np.exp(x.u), scale=np.exp(x.u)).logpdf(sd).sum() + np.log(correlations)


CASES = [
    Expression("real", text, exact)
    for text, exact in {
        "hmm_marginal(Y, Gamma, softmax(u))": lambda x: marginal(x.Y, x),
        "4000 + hmm_marginal(Y - 1000, Gamma, softmax(u))": lambda x: marginal(x.Y, x),
        "hmm_marginal(Y[:, 2:2], Gamma, softmax(u))": lambda x: marginal(x.Y[:, 1:2], x),
        "hmm_marginal([[m[1] - 900, 0], [0, m[2]]], [[0.5, 0.5], [0, 1]], [1, 0]') + 900": (
            lambda x: x.m[0] + np.log(0.5 + 0.5 * np.exp(x.m[1]))
        ),
        "gaussian_dlm_obs_lpdf(Y | F, B, S, tcrossprod(F), m, tcrossprod(B))": (
            lambda x: dynamic(x, x.A @ x.A.T + np.eye(3), x.F @ x.F.T)
        ),
        "gaussian_dlm_obs_lpdf(Y | F, B, exp(u), [[1, 0], [0, 0]], m, tcrossprod(B))": (
            lambda x: dynamic(x, np.diag(np.exp(x.u)), np.diag([1, 0]))
        ),
        "multi_gp_lpdf(Y | K, exp(u))": process,
        "multi_gp_cholesky_lpdf(Y | cholesky_decompose(K), exp(u))": process,
        "multi_gp_lpdf(Y[1:0] | K, u[1:0])": lambda _: 0,
        "hmm_marginal(Y[:, 1:0], Gamma, softmax(u))": lambda _: 0,
        "lkj_cov_lpdf(S | u, exp(u), 2)": scaled_lkj,
    }.items()
]


@cache
def expressions():
    return Expressions(INPUTS, DERIVED, CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.text)
def test_value_and_gradient(case):
    expressions().check(case)


def test_hidden_states_follow_their_posterior():
    chain = {
        "log_omega": [[-800, -802, -799], [-801, -800, -800.5], [-799, -800, -801]],
        "Gamma": [[0.6, 0.4, 0], [0.1, 0.5, 0.4], [0.3, 0, 0.7]],
        "rho": [0.3, 0.7, 0],
    }
    text = program(
        data=["matrix[3, 3] log_omega;", "matrix[3, 3] Gamma;", "vector[3] rho;"],
        parameters=["real unused;"],
        generated_quantities=[
            "matrix[3, 3] p = hmm_hidden_state_prob(log_omega, Gamma, rho);",
            "matrix[3, 0] none = hmm_hidden_state_prob(log_omega[:, 1:0], Gamma, rho);",
            "array[5000, 3] int states;",
            "for (n in 1:5000) states[n] = hmm_latent_rng(log_omega, Gamma, rho);",
        ],
    )
    (answer,) = logp(text, chain, [[0]])
    paths, logs = log_paths(*chain.values())
    posterior = special.softmax(logs)
    np.testing.assert_allclose(answer["p"], [posterior @ (paths == k) for k in range(3)], 1e-11)
    seen = (answer["states"][:, None] - 1 == paths).all(2).sum(0)
    assert stats.chisquare(seen[posterior > 0], 5000 * posterior[posterior > 0]).pvalue > 1e-5
