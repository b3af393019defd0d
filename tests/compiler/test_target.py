"""Statements that add to the log density, against SciPy. Differences in lp cancel its constant."""

import json

import numpy as np
import pytest
from running import at, files
from scipy import stats

import support

Y, K = np.array([0.6, 1.4, 1.1]), np.array([2, 5, 3])
HEAD = """
functions {
  void prior_lp(real x) { x ~ normal(1, 2); target += -abs(x); }
  real twice_jacobian(real x) { jacobian += x / 3; return 2 * x; }
  real part(array[] int k, int start, int end, vector y, real m) {
    return poisson_log_lpmf(k | m * y[start:end]);
  }
}
data { vector[3] y; array[3] int k; }
parameters { real m; }
transformed parameters { real t = twice_jacobian(m); }
"""


def cut(distribution, values, low, high):
    mass = distribution.cdf(high) - distribution.cdf(low)
    density = distribution.logpmf if values is K else distribution.logpdf
    return np.sum(density(values) - np.log(mass))


CASES = {
    "y ~ normal(m, 2) T[0.5, ];": lambda m: cut(stats.norm(m, 2), Y, 0.5, np.inf),
    "y ~ normal(m * y, 2) T[, 1.5];": lambda m: cut(stats.norm(m * Y, 2), Y, -np.inf, 1.5),
    "y[1] ~ normal(m * y, 2) T[m - 2, 3];": lambda m: cut(stats.norm(m * Y, 2), Y[0], m - 2, 3),
    "k ~ poisson(exp(m)) T[2, ];": lambda m: cut(stats.poisson(np.exp(m)), K, 1, np.inf),
    "k ~ poisson(exp(m)) T[2, 5];": lambda m: cut(stats.poisson(np.exp(m)), K, 1, 5),
    "prior_lp(t);": lambda m: stats.norm(1, 2).logpdf(2 * m) - abs(2 * m),
    "target += reduce_sum(part, k, 1, y, m);": lambda m: (
        stats.poisson(np.exp(m * Y)).logpmf(K).sum()
    ),
}


def logp(folder, model, points, status=0):
    arguments = files(folder, f"{HEAD}model {{ {model} }}", {"y": Y.tolist(), "k": K.tolist()})
    return support.leapshard("logp", *arguments, *at(folder, points), status=status)


@pytest.mark.parametrize("model", CASES)
def test_density(tmp_path, model):
    def density(m):
        return CASES[model](m) + m / 3

    first, second = json.loads(logp(tmp_path, model, [[0.3], [1.2]]).stdout)
    assert second["lp"] - first["lp"] == pytest.approx(density(1.2) - density(0.3), rel=1e-10)
    slope = (density(0.3 + 1e-5) - density(0.3 - 1e-5)) / 2e-5
    assert first["gradient"] == pytest.approx([slope], rel=1e-7)


def test_a_parameter_beyond_its_truncation_is_rejected(tmp_path):
    inside, beyond = json.loads(logp(tmp_path, "m ~ normal(0, 1) T[0, ];", [[1], [-1]]).stdout)
    assert inside["lp"] == pytest.approx(-0.5 + np.log(2) + 1 / 3)
    assert beyond["lp"] == "-Inf"


def test_data_beyond_their_truncation_are_refused(tmp_path):
    done = logp(tmp_path, "y ~ normal(m, 1) T[1, ];", [[0]], status=2)
    assert "the variate is 0.6, which is beyond the truncation at 1" in done.stderr


def test_a_bad_index_names_the_array_that_held_it(tmp_path):
    done = logp(tmp_path, "y[k] ~ normal(m, 1);", [[0]], status=2)
    assert "index 5, from k, is out of range for y, where the size is 3 (element 2)" in done.stderr


def test_a_scratch_vector_outside_the_loop_leaves_it_a_row_loop(tmp_path):
    model = """vector[2] terms;
    for (n in 1:3) {
      for (j in 1:2) terms[j] = normal_lpdf(y[n] | j * m, 1);
      target += log_sum_exp(terms);
    }"""
    first, second = json.loads(logp(tmp_path, model, [[0.3], [1.2]]).stdout)
    density = [np.log(stats.norm.pdf(Y, m) + stats.norm.pdf(Y, 2 * m)).sum() for m in (0.3, 1.2)]
    assert second["lp"] - first["lp"] == pytest.approx(density[1] - density[0] + 0.9 / 3)
    assert "row loop, divided" in support.leapshard("explain", tmp_path / "model.stan").stdout
