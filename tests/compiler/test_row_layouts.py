"""How rows meet the vector registers: gathers, several vectors, regrouping, products of
logarithms and narrow columns. Each is held against its formula."""

import json

import h5py
import numpy as np
import pytest
from numpy import exp, log
from running import at, files, instruction_sets

import support

RNG = np.random.default_rng(8)


def evaluate(folder, program, data, points, *options, env=None, ranks=None):
    arguments = [*files(folder, program, data), *at(folder, np.asarray(points).tolist()), *options]
    done = support.leapshard("logp", *arguments, env=env, ranks=ranks)
    return json.loads(done.stdout), done.stderr


def explain(folder, *options, env=None):
    arguments = [folder / "model.stan", "--data", folder / "data.json", *options]
    return support.leapshard("explain", *arguments, env=env).stdout


def assert_follows(results, points, density):
    """The complex step differentiates the formula exactly."""
    for result, point in zip(results, points, strict=True):
        steps = point + 1e-30j * np.eye(len(point))
        assert result["lp"] == pytest.approx(density(point), rel=1e-12)
        assert result["gradient"] == pytest.approx(
            [density(step).imag * 1e30 for step in steps], rel=1e-10, abs=1e-10
        )


GROUPS = """
data { int N; int K; matrix[N, K] X; array[N] int g; array[N] int h; vector[N] y; }
parameters { vector[K] beta; vector[3] u; vector[5] v; }
model {
  vector[N] eta = X * beta + u[g] + v[h];
  target += y .* eta - exp(eta) - log1p_exp(eta);
}"""


def groups_density(p, x, g, h, y):
    k = x.shape[1]
    eta = x @ p[:k] + p[k + g] + p[k + 3 + h]
    return np.sum(y * eta - exp(eta) - log(1 + exp(eta)))


@pytest.mark.parametrize(("chains", "simd"), [(1, 0), (2, 0), (4, 0), (2, 1), (4, 1)])
def test_an_index_repeated_within_a_vector(tmp_path, chains, simd):
    n, k = 61, 9
    x, y = RNG.normal(0, 0.3, (n, k)), RNG.normal(size=n)
    g, h = RNG.integers(3, size=n), np.arange(n) // 13
    points = RNG.normal(0, 0.5, (4, k + 8))
    env = {"LEAPSHARD_SIMD": instruction_sets()[: simd + 1][-1], "LEAPSHARD_LANES": "rows"}
    data = {"N": n, "K": k, "X": x, "g": g + 1, "h": h + 1, "y": y}
    options = ["--chains", chains, "--threads", 1]
    results, _ = evaluate(tmp_path, GROUPS, data, points, *options, env=env)
    assert_follows(results, points, lambda p: groups_density(p, x, g, h, y))
    assert "2 vectors at a time" in explain(tmp_path, "--emit", "ir", env=env)


@pytest.mark.parametrize(("chains", "threads", "n"), [(1, 1, 4096 + 61), (2, 2, 333), (1, 1, 7)])
def test_vectors_that_walk_their_own_stretches_miss_no_row(tmp_path, chains, threads, n):
    k = 12
    x, y = RNG.normal(0, 0.3, (n, k)), RNG.normal(size=n)
    g, h = RNG.integers(3, size=n), np.arange(n) * 5 // n
    points = RNG.normal(0, 0.5, (2, k + 8))
    narrow = [name for name in instruction_sets() if name != "avx512"]
    env = {"LEAPSHARD_SIMD": narrow[0], "LEAPSHARD_LANES": "rows"}
    data = {"N": n, "K": k, "X": x, "g": g + 1, "h": h + 1, "y": y}
    options = ["--chains", chains, "--threads", threads]
    results, _ = evaluate(tmp_path, GROUPS, data, points, *options, env=env)
    assert_follows(results, points, lambda p: groups_density(p, x, g, h, y))
    ir = explain(tmp_path, "--emit", "ir", "--chains", chains, env=env)
    assert "4 vectors at a time from their own stretches" in ir


WIDE = """
data { int N; int K; matrix[N, K] X; } parameters { vector[K] b; }
model { for (n in 1:N) if (X[n, 1] > -1) target += sin(X[n] * b); }"""


@pytest.mark.parametrize(("chains", "simd"), [(1, 0), (4, 0), (2, -1)])
def test_sums_too_many_to_keep_a_lane_for_each_row(tmp_path, chains, simd):
    x, points = RNG.normal(size=(37, 1100)), RNG.normal(0, 0.1, (4, 1100))
    data, env = {"N": 37, "K": 1100, "X": x}, {"LEAPSHARD_SIMD": instruction_sets()[simd]}
    options = ["--chains", chains, "--threads", 1]
    results, _ = evaluate(tmp_path, WIDE, data, points, *options, env=env)
    x = x[x[:, 0] > -1]
    for result, b in zip(results, points, strict=True):
        assert result["gradient"] == pytest.approx(np.cos(x @ b) @ x, rel=1e-10, abs=1e-10)


BRANCH = """
data { int N; matrix[N, 2] X; vector[N] y; array[N] int kind; }
parameters { vector[2] b; }
model {
  for (n in 1:N) {
    real eta = X[n] * b;
    if (kind[n] == 1) {
      if (y[n] * b[1] > 100) reject("too large");
      target += sin(exp(eta) * y[n]);
    } else {
      target += cos(eta + y[n]) * n / N;
    }
  }
}
generated quantities { vector[N] copy = y; }"""


@pytest.mark.parametrize(("threads", "shards"), [(1, 1), (2, 2)])
def test_regrouped_rows_keep_their_data_and_their_numbers(tmp_path, threads, shards):
    n = 9001
    x, y, kind = RNG.normal(0, 0.5, (n, 2)), RNG.normal(size=n), RNG.random(n) < 0.3
    y[7000], kind[7000] = 90, True
    points = np.array([[0.3, -0.2], [-0.5, 0.4], [0.9, 0.1], [2, 0]])
    data = {"N": n, "X": x, "y": y, "kind": kind.astype(int)}
    options = ["--threads", threads, "--shards", shards]
    results, messages = evaluate(tmp_path, BRANCH, data, points, *options, ranks=shards)

    def density(b):
        other = np.cos(x @ b + y) * np.arange(1, n + 1) / n
        return np.sum(np.where(kind, np.sin(exp(x @ b) * y), other))

    assert_follows(results[:3], points[:3], density)
    assert results[0]["values"]["copy"] == y.tolist()
    assert results[3]["lp"] == "-Inf"
    assert "too large (n = 7001)" in messages
    assert "rows are regrouped" in explain(tmp_path)


LOGARITHMS = """
data { int N; vector[N] x; } parameters { real a; }
model { for (n in 1:N) target += log(x[n] * a) - log1p(x[n] * a * a); }"""


@pytest.mark.parametrize("simd", [0, -1])
def test_a_sum_of_logarithms_neither_overflows_nor_hides_a_zero(tmp_path, simd):
    x = 10.0 ** np.concatenate([np.full(40, 300), np.full(45, -300), RNG.uniform(-5, 5, 4200)])
    points, env = (
        np.array([[0.7], [3.0], [0.0], [-1.0]]),
        {"LEAPSHARD_SIMD": instruction_sets()[simd]},
    )
    data = {"N": len(x), "x": x}
    results, _ = evaluate(tmp_path, LOGARITHMS, data, points, "--threads", 1, env=env)
    for result, (a,) in zip(results[:2], points, strict=False):
        assert result["lp"] == pytest.approx(np.sum(log(x * a) - np.log1p(x * a * a)), rel=1e-13)
    assert [result["lp"] for result in results[2:]] == ["-Inf", "NaN"]
    assert "as -log" in explain(tmp_path, "--emit", "ir", env=env)


NARROW = """
data { int N; matrix[N, 3] X; vector[N] flag; vector[N] count; vector[N] large; }
parameters { vector[3] b; }
model { for (n in 2:N) target += sin(X[n] * b + flag[n - 1]) * count[n] + b[1] * large[n]; }"""


@pytest.mark.parametrize("shards", [1, 2])
def test_narrow_reals_lose_nothing(tmp_path, shards):
    n = 43
    data = {
        "N": n,
        "X": RNG.normal(size=(n, 3)).astype(np.float32),
        "flag": RNG.integers(-1, 2, n, dtype=np.int8),
        "count": RNG.integers(0, 256, n, dtype=np.uint8),
        "large": RNG.integers(2**24, 2**25, n, dtype=np.int32),
    }
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.update(data)
    model = [files(tmp_path, NARROW)[0], "--data", tmp_path / "data.h5"]
    points = RNG.normal(size=(4, 3))
    arguments = [*model, *at(tmp_path, points.tolist()), "--shards", shards]
    results = json.loads(support.leapshard("logp", *arguments, ranks=shards).stdout)
    x, flag, count, large = (data[name].astype(float) for name in list(data)[1:])
    assert_follows(
        results,
        points,
        lambda b: np.sum(np.sin(x[1:] @ b + flag[:-1]) * count[1:] + b[0] * large[1:]),
    )
    plan = support.leapshard("explain", *model).stdout.partition("\n")[0]
    assert plan.endswith("X in 32 bits, flag in 8 bits, count in 16 bits")
