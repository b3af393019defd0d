"""Hidden Markov models whose paths underflow, against mpmath, where nothing does.

Run as a program, this takes more random models:

    PYTHONPATH=tests python tests/library/test_hidden_markov.py [COUNT]
"""

import sys
from itertools import product
from math import inf

import mpmath as mp
import numpy as np
from harness import logp, program
from scipy import stats

K, N = 3, 12
CASES = """for (c in 1:C) {{
  matrix[K, N] log_omega = L[c] + dL[c];
  matrix[K, K] Gamma = G[c] + dG[c];
  vector[K] rho = R[c] + dR[c];
  {}
}}"""
ARRAYS = ["array[C] matrix[K, N] {};", "array[C] matrix[K, K] {};", "array[C] vector[K] {};"]
TEXT = program(
    data=["int C, K, N;", *map(str.format, ARRAYS, "LGR")],
    parameters=[*map(str.format, ARRAYS, ["dL", "dG", "dR"])],
    model=[CASES.format("target += hmm_marginal(log_omega, Gamma, rho);")],
    generated_quantities=[
        "vector[C] marginal;",
        "array[C] matrix[K, N] p;",
        CASES.format(
            "marginal[c] = hmm_marginal(log_omega, Gamma, rho);"
            "p[c] = hmm_hidden_state_prob(log_omega, Gamma, rho);"
        ),
    ],
)


def exact(log_omega, transitions, first):
    """The log marginal density, and its derivatives by the three arguments."""
    omega = np.vectorize(mp.exp)(np.array(log_omega, float))
    moves, forward = np.array(transitions, object), [np.array(first, object) * omega[:, 0]]
    for column in omega.T[1:]:
        forward.append(forward[-1] @ moves * column)
    backward = [np.ones(len(moves), object)]
    for column in omega.T[:0:-1]:
        backward.insert(0, moves @ (column * backward[0]))
    total, onward = forward[-1].sum(), omega.T * np.array(backward)
    if total == 0:
        return None
    slopes = (np.array(forward) * backward).T, np.array(forward[:-1]).T @ onward[1:], onward[0]
    return float(mp.log(total)), *((slope / total).astype(float) for slope in slopes)


def probabilities(rng):
    weights = rng.random(K) * rng.choice([1, 1, 0, 0, 1e-40, 1e-200], K)
    weights[rng.integers(K)] += 1
    return weights / weights.sum()


def models(count):
    """First a path that falls out of sight, gains the lead and falls back, all in short steps."""
    lead = [-300] * 3 + [400] * 6 + [-300] * 3
    yield np.array([lead, [0] * N, [-inf] * N]), np.eye(K), np.array([0.5, 0.25, 0.25])
    rng = np.random.default_rng(3)
    for _ in range(count):
        log_omega = rng.normal(size=(K, N)) * rng.choice([1, 30, 300, 2000]) - rng.choice([0, 1e4])
        log_omega[rng.random((K, N)) < rng.choice([0, 0.15])] = -inf
        yield log_omega, np.array([probabilities(rng) for _ in range(K)]), probabilities(rng)


def test_values_probabilities_and_derivatives(count=60):
    given, wanted = zip(*((m, e) for m in models(count) if (e := exact(*m))), strict=True)
    arrays = [np.array(part) for part in zip(*given, strict=True)]
    data = {"C": len(given), "K": K, "N": N} | {
        name: array.tolist() for name, array in zip("LGR", arrays, strict=True)
    }
    sizes = [array.size for array in arrays]
    (answer,) = logp(TEXT, data, [np.zeros(sum(sizes))])
    marginal, *slopes = (np.array(part) for part in zip(*wanted, strict=True))
    np.testing.assert_allclose(answer["marginal"], marginal, 1e-13)
    np.testing.assert_allclose(answer["lp"], marginal.sum(), 1e-13)
    np.testing.assert_allclose(answer["p"], slopes[0], 1e-9, 1e-150)
    assert np.isfinite(answer["gradient"]).all()
    for got, want in zip(np.split(answer["gradient"], np.cumsum(sizes)), slopes, strict=False):
        flat = (want.transpose(0, 2, 1) if want.ndim == 3 else want).ravel()
        np.testing.assert_allclose(np.minimum(got, 1e299), np.minimum(flat, 1e299), 1e-9, 1e-100)


def test_a_chain_that_cannot_return_and_observations_that_are_impossible():
    text = program(
        data=["matrix[2, 4] L;"],
        parameters=["real u;"],
        transformed_parameters=["matrix[2, 2] Gamma = [[1, 0], [inv_logit(u), inv_logit(-u)]];"],
        model=[
            "target += log_sum_exp(hmm_marginal(L, Gamma, [0.5, 0.5]'),",
            "                      hmm_marginal([[log(0), u], [0, u]], Gamma, [1, 0]'));",
        ],
        generated_quantities=[
            "array[3000, 4] int states;",
            "for (n in 1:3000) states[n] = hmm_latent_rng(L, Gamma, [0.5, 0.5]');",
        ],
    )
    log_omega = [[0, -900, 0, -2], [-900, 0, -900, 0]]
    (answer,) = logp(text, {"L": log_omega}, [[0.2]])
    np.testing.assert_allclose(
        [answer["lp"], *answer["gradient"]], [-902.4719923472657, -0.01977487191613532], 1e-11
    )
    leaves = 1 / (1 + np.exp(-0.2))
    stays_first = 1 / (1 + (1 - leaves) * leaves)
    counts = {path: (answer["states"] == path).all(1).sum() for path in product([1, 2], repeat=4)}
    seen = [counts[1, 1, 1, 1], counts[2, 2, 1, 1]]
    assert stats.chisquare(seen, [3000 * stays_first, 3000 * (1 - stays_first)]).pvalue > 1e-5


if __name__ == "__main__":
    test_values_probabilities_and_derivatives(int(sys.argv[1]) if sys.argv[1:] else 2000)
