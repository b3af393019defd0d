"""A loop that breaks is left, in the gradient too. Running these to their bound would never end."""

import numpy as np
import pytest
from cases import answers

SERIES = """
functions {
  real exp_minus_one(real x) {
    real term = 1;
    real total = 0;
    for (i in 1:2000000000) {
      term *= x / i;
      total += term;
      if (abs(term) < 1e-18) break;
    }
    return total;
  }
}
data { int N; vector[N] w; }
parameters { real a; }
model {
  target += square(exp_minus_one(a));
  for (n in 1:N) if (a * w[n] > 0) target += square(exp_minus_one(a * w[n]));
}
"""


@pytest.mark.parametrize("lanes", ["rows", "chains"])
def test_each_lane_stops_at_its_own_term(lanes):
    w, points = np.linspace(-2, 3, 21), [[0.1], [-1.5], [2.0], [1e-9]]
    data = {"N": 21, "w": w.tolist()}
    found = answers(SERIES, data, points, "--threads", 1, env={"LEAPSHARD_LANES": lanes})
    for answer, (a,) in zip(found, points, strict=True):
        used = np.append(w[a * w > 0], 1)
        np.testing.assert_allclose(answer["lp"], np.sum(np.expm1(a * used) ** 2), 1e-12)
        slope = np.sum(2 * used * np.expm1(a * used) * np.exp(a * used))
        np.testing.assert_allclose(answer["gradient"], [slope], 1e-12)
