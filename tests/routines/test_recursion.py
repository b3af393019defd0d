"""Recursive functions, against the same mathematics written without recursion."""

import functools
import math

import numpy as np
import pytest
from cases import Case, Program, answers, differences
from scipy import linalg, stats

import support
from support import run_logp

HEAD = """
functions {
  int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
  real power(real x, int n) { if (n == 0) return 1; return x * power(x, n - 1); }
  real even(real x, int n) { return n == 0 ? x : sin(odd(x, n - 1)); }
  real odd(real x, int n) { return n == 0 ? -x : x * even(x, n - 1); }
  real halve(real x) { return x < 0.1 ? x : x + halve(x / 2); }

  vector sorted(vector x) {
    int n = rows(x);
    if (n < 2) return x;
    return merge(sorted(x[1:n %/% 2]), sorted(x[n %/% 2 + 1:n]));
  }
  vector merge(vector a, vector b) {
    if (rows(a) == 0) return b;
    if (rows(b) == 0) return a;
    if (a[1] < b[1]) return append_row(a[1], merge(a[2:], b));
    return append_row(b[1], merge(a, b[2:]));
  }
  // Measuring each ?: before computing it would take 2^n calls.
  vector powers(real x, int n) {
    return x * (n == 1 ? [1]' : append_row(1, powers(x, n - 1)));
  }
  array[] int countdown(int n) { return n == 1 ? {1} : append_array({n}, countdown(n - 1)); }
  tuple(matrix, array[] real) walk(tuple(matrix, int) state) {
    if (state.2 == 0) return (identity_matrix(2), {0.0});
    tuple(matrix[2, 2], array[state.2] real) rest = walk((state.1, state.2 - 1));
    return (state.1 * rest.1, append_array(rest.2, {trace(rest.1)}));
  }
  real top(matrix A, int n) {
    return n == 0 ? 0 : eigenvalues_sym(A)[2] + top(A .* A, n - 1);
  }
  real spread_lpdf(vector y, real s) {
    if (rows(y) == 0) return 0;
    return normal_lupdf(y[1] | 0, s) + spread_lupdf(y[2:] | 2 * s);
  }
}
transformed data { int five = fibonacci(5); }
"""
INPUTS = {
    "a": ("real", 0.9),
    "v": ("vector[five]", [0.3, -1.2, 2.5, 0.1, -0.4]),
    "M": ("matrix[2, 2]", [[0.5, -0.3], [0.8, 0.2]]),
}
power = np.linalg.matrix_power


def even(x, n):
    return x if n == 0 else math.sin(-x if n == 1 else x * even(x, n - 2))


CASES = [
    Case("real", "power(a, 7) * fibonacci(10)", lambda x: 55 * x.a**7),
    Case("real", "power(1 + a / 1000, 900)", lambda x: (1 + x.a / 1000) ** 900),
    Case("real", "even(a, 9)", lambda x: even(x.a, 9)),
    Case("real", "halve(a)", lambda x: x.a * (2 - 1 / 16)),
    Case("vector[5]", "sorted(v)", lambda x: np.sort(x.v)),
    Case("vector[60]", "powers(a, 60)", lambda x: x.a ** np.arange(1, 61)),
    Case(
        "real",
        "a > 0.1 ? powers(2, 3)[3] * a : fibonacci(6)",
        lambda x: 8 * x.a if x.a > 0.1 else 8,
    ),
    Case("vector[4]", "v[countdown(4)]", lambda x: x.v[3::-1]),
    Case("matrix[2, 2]", "walk((M, 4)).1", lambda x: power(x.M, 4)),
    Case(
        "array[4] real",
        "walk((M, 3)).2",
        lambda x: [0, *(np.trace(power(x.M, n)) for n in range(3))],
    ),
    Case(
        "real",
        "top(M + M', 3)",
        lambda x: sum(linalg.eigvalsh((x.M + x.M.T) ** n)[1] for n in (1, 2, 4)),
    ),
    Case(
        "real",
        "spread_lpdf(v | a)",
        lambda x: stats.norm(0, x.a * 2.0 ** np.arange(5)).logpdf(x.v).sum(),
    ),
]


@functools.cache
def program():
    return Program(HEAD, {}, INPUTS, CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.text)
def test_function(case):
    program().check(case)


EFFECTS = """
functions {
  void chain_lp(vector x) {
    if (rows(x) < 2) return;
    x[2] ~ normal(x[1], 2);
    chain_lp(x[2:]);
  }
  vector scaled_lp(vector x, int n) {
    target += -n * dot_self(x);
    if (n == 0) return x;
    return scaled_lp(x / 2, n - 1);
  }
  real hermite(real x, int n) {
    if (x > 50) reject("too far at ", n);
    return n == 0 ? 1 : n == 1 ? x : x * hermite(x + (n == 2), n - 1) - (n - 1) * hermite(x, n - 2);
  }
  vector uniforms_rng(int n) {
    if (n == 0) return rep_vector(0, 0);
    real first = uniform_rng(0, 1);
    return append_row(first, uniforms_rng(n - 1));
  }
}
data { int N; array[N] int degree; }
parameters { vector[3] x; }
model {
  chain_lp(x);
  vector[3] unused = scaled_lp(x, 2);
  for (n in 1:N) target += hermite(x[1], degree[n]);
}
generated quantities {
  array[4] vector[250] u;
  for (i in 1:4) u[i] = uniforms_rng(250);
  real last = uniform_rng(0, 1);
}
"""
DEGREES = [n % 5 for n in range(13)]


def hermite(x, n):
    return x**n if n < 2 else x * hermite(x + (n == 2), n - 1) - (n - 1) * hermite(x, n - 2)


def effects_density(x):
    return -np.sum(np.diff(x) ** 2) / 8 - 2.25 * x @ x + sum(hermite(x[0], n) for n in DEGREES)


@pytest.mark.parametrize(("ranks", "flags"), [(None, ["--threads", 2]), (3, ["--shards", 3])])
def test_terms_rejections_and_random_numbers(ranks, flags):
    points = np.array([[0.3, -0.5, 1.1], [49.5, 0, 0], [-1.4, 0.2, 0.6]])
    found = answers(EFFECTS, {"N": 13, "degree": DEGREES}, points, *flags, ranks=ranks)
    assert found[1]["lp"] == "-Inf"
    for k in (0, 2):
        np.testing.assert_allclose(found[k]["lp"], effects_density(points[k]), 1e-12)
        slopes = differences(effects_density, points[k])
        np.testing.assert_allclose(found[k]["gradient"], slopes, 1e-7)
    drawn = [*np.ravel(found[0]["values"]["u"]), found[0]["values"]["last"]]
    assert len(set(drawn)) == 1001
    assert stats.kstest(drawn, "uniform").pvalue > 1e-4


DEEP = """
functions {
  vector descend(real x, int n) {
    if (n < 3) print("at ", n);
    if (n == 0) return [x]';
    return descend(x, n - 1);
  }
}
data { int n; }
parameters { real a; }
model { print("at the top"); target += descend(a, n); }
"""


def test_prints_come_once():
    ran = run_logp(DEEP, {"n": 2000}, [[1]], "--threads", 1)
    lines = [line for line in ran.stderr.splitlines() if line.startswith("at ")]
    assert lines == ["at the top", "at 2", "at 1", "at 0"] * max(1, lines.count("at the top"))


def test_endless_recursion_is_an_error():
    ran = run_logp(DEEP.replace("n < 3", "n == 7"), {"n": -1}, [[1]], status=1)
    limits = ["recursion can be at most 10000 calls deep", "the thread's stack is full"]
    assert any(f"descend: {limit}" in ran.stderr for limit in limits[: 1 + support.SANITIZED])


def test_a_small_stack_is_an_error(tmp_path):
    (tmp_path / "m.stan").write_text(DEEP)
    (tmp_path / "d.json").write_text('{"n": 9000}')
    (tmp_path / "at.json").write_text("[[1]]")
    command = [support.LEAPSHARD, "logp", "m.stan", "--data", "d.json", "--at", "at.json"]
    limited = ["sh", "-c", 'ulimit -s 1024 && exec "$@"', "sh", *command]
    assert (
        "descend: the thread's stack is full" in support.run(limited, cwd=tmp_path, status=1).stderr
    )
