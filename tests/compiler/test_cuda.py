"""The CUDA kernels' answers. CTest runs this file on the simulated GPU; a real one does as well."""

import json
import math

import numpy as np
import pytest
import test_gradients
import test_messages
import test_order
from programs import generate
from running import at, files

import support
from fuzz import check, layouts

CASES = list(test_gradients.CASES)[:: 8 if support.SANITIZED else 1]

GROUPED = """
data { int N; int G; array[N] int g; vector[N] w; }
parameters { vector[G] a; }
model { for (n in 1:N) target += w[n] * a[g[n]]; }
"""

# Every way that many parameters are laid out, and a sum into a few from all of them.
MANY = """
data { int P; int M; }
parameters {
  real<lower=0> s; vector[M] m; vector<lower=0>[P] v; matrix[M, P] z; array[M] vector[P] y;
}
transformed parameters { row_vector[P] mixed = m' * z; }
model {
  target += -dot_self(v) * s - sum(square(z)) + mixed[1] + dot_self(mixed);
  for (k in 1:M) y[k] ~ normal(m[k], 1);
}
"""

SCANS = """
data { int P; }
parameters { simplex[P] s; ordered[P] o; sum_to_zero_vector[P] z; }
model { target += sum(sqrt(s)) + sum(sin(o)) - dot_self(cumulative_sum(z)) + log_sum_exp(900 * z); }
"""


def logp(folder, program, data, points, **env):
    arguments = [*files(folder, program, data), *at(folder, points), "--device", "cuda"]
    return json.loads(support.leapshard("logp", *arguments, env=env).stdout)


@pytest.mark.parametrize("case", CASES)
def test_formula(tmp_path, case):
    test_gradients.check(tmp_path, *test_gradients.CASES[case], "--device", "cuda", n=301)


@pytest.mark.parametrize("seed", range(100, 101 if support.SANITIZED else 105))
def test_random_program(tmp_path, seed):
    program = generate(seed)
    for layout in layouts(seed, "cuda"):
        fault = check(program, layout, tmp_path)
        assert fault is None, f"{layout}\n{fault}\n{program}"


def test_sums_by_group_are_exact_in_any_order(tmp_path):
    """One hot group, and terms so unlike in size that the order of adding doubles would show."""
    rng = np.random.default_rng(1)
    g = np.where(rng.random(3000) < 0.9, 1, rng.integers(1, 6, 3000))
    w = rng.normal(size=3000) * 10.0 ** rng.integers(-30, 30, 3000)
    w[g == 5] *= 1e-40
    data = {"N": 3000, "G": 6, "g": g.tolist(), "w": w.tolist()}
    runs = [logp(tmp_path, GROUPED, data, [[0.5] * 6], LEAP_SIM_SEED=seed) for seed in "123"]
    assert runs[0] == runs[1] == runs[2]
    expected = [math.fsum(w[g == group]) for group in range(1, 7)]
    assert runs[0][0]["gradient"] == pytest.approx(expected, rel=1e-14, abs=0)


def test_a_term_too_large_for_a_group_is_not_a_number(tmp_path):
    data = {"N": 2, "G": 2, "g": [1, 2], "w": [1e60, 3.0]}
    assert logp(tmp_path, GROUPED, data, [[0.0, 0.0]])[0]["gradient"] == ["NaN", 3.0]


@pytest.mark.parametrize(("p", "m"), [(700, 2), (3, 70)])
def test_loops_over_parameters_are_spread(tmp_path, p, m):
    data = {"P": p, "M": m}
    cuda = support.leapshard("explain", *files(tmp_path, MANY, data), "--emit", "cuda").stdout
    assert "leap_run_parallel(stacks" in cuda
    assert "(!leap_run_serial(stacks" not in cuda

    point = np.random.default_rng(2).uniform(-1, 1, 1 + m + p + 2 * m * p)
    log_s, means, log_v, z, y = np.split(point, np.cumsum([1, m, p, m * p]))
    s, v, z, y = np.exp(log_s), np.exp(log_v), z.reshape(p, m).T, y.reshape(m, p)
    d_mixed = 2 * means @ z + np.eye(p)[0]
    expected = [
        1 - s * (v @ v),
        z @ d_mixed + (y - means[:, None]).sum(axis=1),
        1 - 2 * s * v**2,
        (np.outer(means, d_mixed) - 2 * z).T.ravel(),
        (means[:, None] - y).ravel(),
    ]
    gradient = logp(tmp_path, MANY, data, [point.tolist()])[0]["gradient"]
    assert gradient == pytest.approx(np.concatenate(expected), rel=1e-11, abs=1e-11)


@pytest.mark.parametrize("p", [2, 128, 300])
def test_running_sums_and_extremes_are_spread(tmp_path, p):
    """The CPU's transforms are held against CmdStan's in tests/library."""
    arguments = files(tmp_path, SCANS, {"P": p})
    cuda = support.leapshard("explain", *arguments, "--emit", "cuda").stdout
    assert "(!leap_run_serial(stacks" not in cuda
    points = np.random.default_rng(3).uniform(-2, 2, (2, 3 * p - 2)).tolist()
    on_cpu = support.leapshard("logp", *arguments, *at(tmp_path, points), "--device", "cpu").stdout
    for gpu, cpu in zip(logp(tmp_path, SCANS, {"P": p}, points), json.loads(on_cpu), strict=True):
        assert gpu["lp"] == pytest.approx(cpu["lp"], rel=1e-12)
        assert gpu["gradient"] == pytest.approx(cpu["gradient"], rel=1e-9, abs=1e-9)


def test_a_print_in_the_model_is_refused(tmp_path):
    program = 'parameters { real a; }\nmodel {\n  print("a is ", a);\n}\n'
    arguments = [*files(tmp_path, program), *at(tmp_path, [[0]]), "--device", "cuda"]
    message = support.leapshard("logp", *arguments, status=2).stderr
    assert "model.stan:3:3:" in message
    assert "cannot run on a GPU" in message


def test_a_rejection_shows_the_containers_of_its_own_row_and_chain(tmp_path):
    test_messages.check_rejection_of_a_row(tmp_path, "--device", "cuda")


@pytest.mark.parametrize(
    "case",
    [
        "an index of the data",
        "a fatal error in a later loop",
        "a fatal error in the next lane",
        "rejections in two loops and between them",
    ],
)
def test_a_rejection_keeps_later_failures_away(tmp_path, case):
    test_order.check_rejected(tmp_path, case, "--device", "cuda")
