"""What a GPU makes of the routines. CTest runs this file on the simulated one."""

import numpy as np
from cases import answers, differences
from scipy import linalg, stats

from support import run_logp

HOST_AND_LOOPS = """
functions {
  vector decay(real t, vector y, real k) { return -k * y; }
  int factorial(int n) { return n == 0 ? 1 : n * factorial(n - 1); }
}
data { int n; }
transformed data {
  matrix[n, n] K;
  for (i in 1:n) for (j in 1:n) K[i, j] = exp(-abs(i - j) / 3.0);
}
parameters { real a; }
model {
  target += multi_normal_lpdf(K[1] | K[2], add_diag(K, a));
  target += a * factorial(4) * eigenvalues_sym(K)[n];
}
generated quantities { real left = ode_bdf(decay, [1]', 0, {1}, a)[1, 1]; }
"""
K = np.exp(-np.abs(np.subtract.outer(range(21), range(21))) / 3)


def density(x):
    normal = stats.multivariate_normal(K[1], K + x[0] * np.eye(21))
    return normal.logpdf(K[0]) + 24 * x[0] * linalg.eigvalsh(K)[-1]


def test_the_host_calls_routines_and_the_gpu_runs_loops():
    (found,) = answers(HOST_AND_LOOPS, {"n": 21}, [[0.4]], "--device", "cuda")
    np.testing.assert_allclose(found["lp"], density([0.4]), 1e-12)
    np.testing.assert_allclose(found["gradient"], differences(density, np.array([0.4])), 1e-7)
    np.testing.assert_allclose(found["values"]["left"], np.exp(-0.4), 1e-8)


RECURSIVE = """
functions { real power(real x, int n) { return n == 0 ? 1 : x * power(x, n - 1); } }
data { int N; vector[N] y; }
parameters { real a; }
model { y ~ normal(power(a, 3), 1); }
"""


def test_a_call_in_the_density_is_refused_or_sent_to_the_cpu():
    data = {"N": 200_000, "y": [0] * 200_000}
    reason = "power is recursive, so it cannot run on a GPU"
    refused = run_logp(RECURSIVE, data, [[1]], "--device", "cuda", status=2).stderr
    assert reason in refused
    assert "m.stan:2:" in refused
    fallen_back = run_logp(RECURSIVE, data, [[1]], "--no-collapse").stderr
    assert "device: cpu" in fallen_back
    assert reason in fallen_back
