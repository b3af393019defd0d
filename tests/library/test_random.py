"""Random number generators: each one's draws against its distribution in SciPy."""

import re
from functools import cache
from math import exp, pi, sqrt
from types import SimpleNamespace

import numpy as np
import pytest
from harness import logp, program
from scipy import special, stats

from support import SOURCE_DIR

N = 10000
LEVEL = 1e-5  # of each test; there are about a hundred

THETA = [0.2, 0, 0.5, 0.3]
BETA = [1, -0.5, 0.3]
SIGMA = np.array([[2, 0.6, -0.9], [0.6, 1, 0.2], [-0.9, 0.2, 1.5]])
MU = np.array([1, -2, 0.5])
W = np.array([0.5, -1, 2])  # the direction in which vectors and matrices are looked at
SPREAD = W @ SIGMA @ W
PRECISION = W @ np.linalg.inv(SIGMA) @ W
DATA = {"N": N, "S": SIGMA.tolist(), "mu": MU.tolist(), "w": W.tolist()}


def categories(masses):
    return stats.rv_discrete(values=(np.arange(len(masses)) + 1, masses))


def reflected(distribution):
    return SimpleNamespace(cdf=lambda x: distribution.sf(-x))


def mixed_neg_binomial(r, alpha, beta):
    """SciPy's takes only a whole r."""
    n = np.arange(2000)
    mass = (
        special.binom(n + r - 1, n) * special.beta(alpha + r, beta + n) / special.beta(alpha, beta)
    )
    return stats.rv_discrete(values=(n, mass / mass.sum()))


def ordinal(cdf):
    return categories(np.diff([0, *cdf(np.array([-1, 0.5, 2]) - 0.3), 1]))


CONTINUOUS = {
    "std_normal_rng()": stats.norm(),
    "normal_rng(1, 2)": stats.norm(1, 2),
    "lognormal_rng(1, 2)": stats.lognorm(2, scale=exp(1)),
    "skew_normal_rng(1, 2, -3)": stats.skewnorm(-3, 1, 2),
    "exp_mod_normal_rng(1, 2, 0.25)": stats.exponnorm(2, 1, 2),
    "student_t_rng(1.5, 1, 2)": stats.t(1.5, 1, 2),
    "cauchy_rng(1, 2)": stats.cauchy(1, 2),
    "logistic_rng(1, 2)": stats.logistic(1, 2),
    "double_exponential_rng(1, 2)": stats.laplace(1, 2),
    "skew_double_exponential_rng(1, 2, 0.2)": stats.laplace_asymmetric(0.5, 1, 2.5),
    "gumbel_rng(1, 2)": stats.gumbel_r(1, 2),
    "exponential_rng(4)": stats.expon(0, 0.25),
    "gamma_rng(0.05, 4)": stats.gamma(0.05, 0, 0.25),
    "gamma_rng(1, 4)": stats.gamma(1, 0, 0.25),
    "gamma_rng(1e6, 4)": stats.gamma(1e6, 0, 0.25),
    "inv_gamma_rng(2.5, 4)": stats.invgamma(2.5, 0, 4),
    "chi_square_rng(3)": stats.chi2(3),
    "inv_chi_square_rng(3)": stats.invgamma(1.5, 0, 0.5),
    "scaled_inv_chi_square_rng(3, 2)": stats.invgamma(1.5, 0, 6),
    "weibull_rng(1.5, 2)": stats.weibull_min(1.5, 0, 2),
    "frechet_rng(1.5, 2)": stats.invweibull(1.5, 0, 2),
    "rayleigh_rng(2)": stats.rayleigh(0, 2),
    "loglogistic_rng(2, 3)": stats.fisk(3, 0, 2),
    "pareto_rng(2, 3)": stats.pareto(3, 0, 2),
    "pareto_type_2_rng(1, 2, 3)": stats.lomax(3, 1, 2),
    "beta_rng(0.3, 4)": stats.beta(0.3, 4),
    "beta_proportion_rng(0.25, 8)": stats.beta(2, 6),
    "uniform_rng(-1, 3)": stats.uniform(-1, 4),
    "von_mises_rng(1, 0)": stats.uniform(1 - pi, 2 * pi),
    "von_mises_rng(1, 0.4)": stats.vonmises(0.4, 1),
    "von_mises_rng(1, 0.6)": stats.vonmises(0.6, 1),
    "von_mises_rng(1, 20)": stats.vonmises(20, 1),
    "von_mises_rng(-1, 2)": stats.vonmises(2, 2 * pi - 1),
    "von_mises_rng(0, 1e308) * 1e154": stats.norm(),
    "gamma_rng(1e18, 1e9)": stats.norm(1e9, 1),
    "log(inv_gamma_rng(0.02, 1))": reflected(stats.loggamma(0.02)),
    "student_t_rng(0.05, 0, 1)": stats.t(0.05),
    "student_t_rng(1e300, 0, 1)": stats.norm(),
    "beta_rng(1e12, 1e12)": stats.norm(0.5, sqrt(1 / 8e12)),
    "beta_rng(0.02, 1e9) * 1e9": stats.gamma(0.02),
    "skew_normal_rng(0, 1, 1e200)": stats.halfnorm(),
    "lkj_corr_rng(3, 1e8)[2, 3]": stats.norm(0, sqrt(0.5e-8)),
    "dirichlet_rng([0.4, 2, 3]')[1]": stats.beta(0.4, 5),
    "w' * multi_normal_rng(mu, S)": stats.norm(W @ MU, sqrt(SPREAD)),
    "w' * multi_normal_cholesky_rng(mu, L)": stats.norm(W @ MU, sqrt(SPREAD)),
    "w' * multi_student_t_rng(3, mu', S)": stats.t(3, W @ MU, sqrt(SPREAD)),
    "w' * multi_student_t_cholesky_rng(3, mu, L)": stats.t(3, W @ MU, sqrt(SPREAD)),
    "lkj_corr_rng(4, 0.7)[4, 3]": stats.beta(1.7, 1.7, -1, 2),
    "lkj_corr_cholesky_rng(4, 0.7)[3, 1]": stats.beta(1.7, 1.7, -1, 2),
    "quad_form(wishart_rng(3.5, S), w)": stats.chi2(3.5, 0, SPREAD),
    "dot_self(w' * wishart_cholesky_rng(3.5, L))": stats.chi2(3.5, 0, SPREAD),
    "quad_form(inv_wishart_rng(3.5, S), w)": stats.invgamma(0.75, 0, SPREAD / 2),
    "quad_form(chol2inv(inv_wishart_cholesky_rng(3.5, L)), w)": stats.chi2(3.5, 0, PRECISION),
}

DISCRETE = {
    "bernoulli_rng(0.3)": stats.bernoulli(0.3),
    "bernoulli_logit_rng(-1)": stats.bernoulli(special.expit(-1)),
    "bernoulli_logit_glm_rng(S, mu, w)[1]": stats.bernoulli(special.expit(1 + SIGMA[0] @ W)),
    "binomial_rng(12, 0.3)": stats.binom(12, 0.3),
    "binomial_rng(70, 0.9)": stats.binom(70, 0.9),
    "binomial_rng(1000000000, 1e-8)": stats.binom(10**9, 1e-8),
    "beta_binomial_rng(40, 2, 0.7)": stats.betabinom(40, 2, 0.7),
    "hypergeometric_rng(9, 7, 12)": stats.hypergeom(19, 7, 9),
    "hypergeometric_rng(10, 3, 8)": stats.hypergeom(11, 3, 10),
    "hypergeometric_rng(5, 2, 3)": stats.randint(2, 3),
    "hypergeometric_rng(1000000000, 300, 2000000000)": stats.binom(300, 0.5),
    "binomial_rng(2000000000, 0.5)": stats.binom(2 * 10**9, 0.5),
    "binomial_rng(2000000000, 1)": stats.randint(2 * 10**9, 2 * 10**9 + 1),
    "beta_binomial_rng(1000000, 1e-9, 3e-9) / 1000000": stats.bernoulli(0.25),
    "to_int(round(dirichlet_rng([1e-200, 3e-200]')[1]))": stats.bernoulli(0.25),
    "poisson_rng(1e-300)": stats.randint(0, 1),
    "poisson_rng(1e9)": stats.poisson(1e9),
    "neg_binomial_2_rng(6, 1e300)": stats.poisson(6),
    "neg_binomial_2_rng(6, 0.001)": stats.nbinom(0.001, 0.001 / 6.001),
    "beta_neg_binomial_rng(2.5, 6, 3.5)": mixed_neg_binomial(2.5, 6, 3.5),
    "yule_simon_rng(1.5)": stats.yulesimon(1.5),
    "discrete_range_rng(-2000000000, 2000000000)": stats.randint(-2 * 10**9, 2 * 10**9 + 1),
    "discrete_range_rng(-2, 4)": stats.randint(-2, 5),
    "poisson_rng(0.3)": stats.poisson(0.3),
    "poisson_rng(9.9)": stats.poisson(9.9),
    "poisson_rng(10)": stats.poisson(10),
    "poisson_rng(1e8)": stats.poisson(1e8),
    "poisson_log_rng(4)": stats.poisson(exp(4)),
    "neg_binomial_rng(2.5, 0.25)": stats.nbinom(2.5, 0.2),
    "neg_binomial_2_rng(6, 0.5)": stats.nbinom(0.5, 0.5 / 6.5),
    "neg_binomial_2_log_rng(2, 3)": stats.nbinom(3, 3 / (3 + exp(2))),
    f"categorical_rng({THETA}')": categories(THETA),
    f"categorical_logit_rng({BETA}')": categories(special.softmax(BETA)),
    "ordered_logistic_rng(0.3, [-1, 0.5, 2]')": ordinal(special.expit),
    "ordered_probit_rng(0.3, [-1, 0.5, 2]')": ordinal(special.ndtr),
    f"multinomial_rng({THETA}', 50)[1]": stats.binom(50, 0.2),
    f"multinomial_logit_rng({BETA}', 9)[2]": stats.binom(9, special.softmax(BETA)[1]),
    "dirichlet_multinomial_rng([0.4, 2, 3]', 9)[2]": stats.betabinom(9, 2, 3.4),
}


@cache
def draws():
    calls = [*CONTINUOUS, *DISCRETE]
    text = program(
        data=["int N;", "matrix[3, 3] S;", "vector[3] mu;", "vector[3] w;"],
        transformed_data=["matrix[3, 3] L = cholesky_decompose(S);"],
        parameters=["real unused;"],
        generated_quantities=[
            f"array[N] {'int' if call in DISCRETE else 'real'} x{k}; "
            f"for (n in 1:N) x{k}[n] = {call};"
            for k, call in enumerate(calls)
        ],
    )
    (answer,) = logp(text, DATA, [[0]])
    return {call: answer[f"x{k}"] for k, call in enumerate(calls)}


@pytest.mark.parametrize("call", CONTINUOUS)
def test_continuous(call):
    assert stats.kstest(draws()[call], CONTINUOUS[call].cdf).pvalue > LEVEL


@pytest.mark.parametrize("call", DISCRETE)
def test_discrete(call):
    """A uniform point in each draw's step of the distribution function is uniform on (0, 1)."""
    x, place = np.unique(draws()[call], return_inverse=True)
    low, high = DISCRETE[call].cdf([x - 1, x])[:, place]
    assert (high > low).all()
    assert stats.kstest(np.random.default_rng(1).uniform(low, high), "uniform").pvalue > LEVEL


def test_no_generator_is_left_out():
    """Those of the library that the type checker knows by name; the rest are its parts."""
    library = "".join(path.read_text() for path in SOURCE_DIR.glob("src/library/*.stan"))
    defined = set(re.findall(r"^\w.* (\w+)_rng\(", library, re.MULTILINE))
    public = set(re.findall(r"\w+", (SOURCE_DIR / "src/lang/builtins.c").read_text()))
    drawn = set(re.findall(r"(\w+)_rng", " ".join([*CONTINUOUS, *DISCRETE])))
    assert (defined & public) - drawn == {"hmm_latent"}  # which test_state_space.py draws


def test_an_array_of_locations_gives_independent_vectors():
    text = program(
        data=["int N;", "matrix[3, 3] S;", "vector[3] mu;"],
        parameters=["real unused;"],
        generated_quantities=[
            "array[N] vector[3] normal = multi_normal_rng(rep_array(mu', N), S);",
            "array[N] vector[3] student = multi_student_t_rng(3, rep_array(mu, N), S);",
        ],
    )
    (answer,) = logp(text, DATA, [[0]])
    for name, exact in (("normal", stats.norm()), ("student", stats.t(3))):
        assert stats.kstest((answer[name] - MU) @ W / sqrt(SPREAD), exact.cdf).pvalue > LEVEL
