"""`generate` on new rows, where the fit reduced its own. The right values are NumPy's."""

import json
import platform
import shutil

import h5py
import numpy as np
import pytest

from support import leapshard

PLAINEST = "sse2" if platform.machine() == "x86_64" else "neon"
RANDOM = np.random.default_rng(5)


def rows(n, centre):
    x = RANDOM.normal(centre, 3, n)
    return {
        "N": n,
        "J": 3,
        "x": x,
        "y": x + RANDOM.normal(size=n),
        "X": np.c_[np.ones(n), RANDOM.normal(centre, [1, 5], (n, 2))],
        "y0": [centre, 1] * np.ones(2),
        "g": np.arange(n) % 3 + 1,
    }


OLD, NEW = rows(30, 10), rows(7, 20)
FUNCTIONS = """functions {
#include scale.stan
#include middle.stan
vector decay(real t, vector state, vector x) { return -state / mean(x); }
}"""
INCLUDED = {
    "scale.stan": "vector scale(vector v) { real m = mean(v); return (v - m) / sd(v); }",
    "middle.stan": """real middle(vector v) {
        real s = 0; for (item in v) s += item; return s / rows(v); }""",
}
DATA = """data { int N, J; vector[N] x, y; matrix[N, 3] X; array[N] int<lower=1, upper=J> g;
    array[2] real y0; }"""


def group_means(d):
    return np.array([d["x"][d["g"] == j].mean() for j in (1, 2, 3)])


def scaled(new, old):
    return (new - old.mean(0)) / old.std(0, ddof=1)


# For each predictor: its transformed data, its expression, and its right value for the new rows.
x, X, x0, X0 = NEW["x"], NEW["X"][:, 1:], OLD["x"], OLD["X"][:, 1:]
KEPT = {
    "unnamed": ("vector[N] z = (x - mean(x)) / sd(x);", "z", scaled(x, x0)),
    "inline": ("", "x / max(x)", x / x0.max()),
    "named": ("real q = quantile(x, 0.5);", "x - q", x - np.median(x0)),
    "by_count": ("", "x - sum(x) / N", x - x0.mean()),
    "loop": ("real m = 0; for (n in 1:N) m += x[n]^2; m /= N;", "x / m", x / (x0**2).mean()),
    "branch": (
        "real least = x[1]; for (n in 2:N) if (x[n] < least) least = x[n];",
        "x - least",
        x - x0.min(),
    ),
    "function": ("real mid = middle(exp(x / 9));", "x - mid", x - np.exp(x0 / 9).mean()),
    "in_function": ("", "scale(square(x))", scaled(x**2, x0**2)),
    "in_rows": ("vector[N] r; for (n in 1:N) r[n] = x[n] / variance(x);", "r", x / x0.var(ddof=1)),
    "of_array": (
        """array[N, 3] real A = to_array_2d(X); vector[N] l;
        for (n in 1:N) l[n] = A[n, 2] - mean(A[, 2]);""",
        "l",
        X[:, 0] - X0[:, 0].mean(),
    ),
    "of_row": ("row_vector[3] sums_X = ones_row_vector(N) * X;", "x / abs(sums_X[1])", x / 30),
    "of_rows": (
        "array[N] row_vector[3] B; for (n in 1:N) B[n] = X[n];",
        "to_vector(B[, 2]) / sd(B[, 2])",
        X[:, 0] / X0[:, 0].std(ddof=1),
    ),
    "brms": (
        """matrix[N, 2] Xc; vector[2] means_X;
        for (i in 2:3) { means_X[i - 1] = mean(X[, i]); Xc[, i - 1] = X[, i] - means_X[i - 1]; }""",
        "Xc * [1, 2]'",
        (X - X0.mean(0)) @ [1, 2],
    ),
    "columns": (
        "matrix[N, 2] Z; for (k in 1:2) Z[, k] = scale(col(X, k + 1));",
        "Z * [1, 2]'",
        scaled(X, X0) @ [1, 2],
    ),
    "groups": (
        """vector[J] xbar = rep_vector(0, J); array[J] int size_of = rep_array(0, J);
        for (n in 1:N) { xbar[g[n]] += x[n]; size_of[g[n]] += 1; }
        for (j in 1:J) xbar[j] /= size_of[j];""",
        "x - xbar[g]",
        x - group_means(OLD)[NEW["g"] - 1],
    ),
    "origin": ("real x_first = x[1];", "x - x_first", x - x0[0]),
    "baseline": ("", "log(abs(x)) - log(abs(x[1]))", np.log(abs(x / x0[0]))),
    "span": ("real width; width = x[N] - x[1];", "x / width", x / (x0[-1] - x0[0])),
    "within": (
        """vector[N] o; for (j in 1:J) { real total = 0; int members = 0;
          for (n in 1:N) if (g[n] == j) { total += x[n]; members += 1; }
          for (n in 1:N) if (g[n] == j) o[n] = x[n] - total / members; }""",
        "o",
        x - group_means(OLD)[NEW["g"] - 1],
    ),
    "sorted": ("real median = sort_asc(x)[N %/% 2];", "x - median", x - np.sort(x0)[14]),
    "product": ("vector[3] c = X' * x / N;", "X * c", NEW["X"] @ (OLD["X"].T @ x0) / 30),
    "in_place": (
        """matrix[N, 2] V = X[, 2:3];
        for (k in 1:2) { V[, k] -= mean(V[, k]); V[, k] /= sd(V[, k]); }""",
        "V * [1, 2]'",
        scaled(X, X0) @ [1, 2],
    ),
    "from_second": (
        "matrix[N, 3] U = X; for (k in 2:3) U[, k] /= quantile(U[, k], 0.25);",
        "U * [0, 1, 2]'",
        X / np.quantile(X0, 0.25, axis=0) @ [1, 2],
    ),
    "local_loop": ("vector[N] centred = x - middle(x);", "centred", x - x0.mean()),
    "welford": (
        """vector[N] e; { real at_mean = 0, squares = 0;
        for (n in 1:N) {
          real step = x[n] - at_mean; at_mean += step / n; squares += step * (x[n] - at_mean); }
        squares /= N - 1; e = (x - at_mean) / sqrt(squares); }""",
        "e",
        scaled(x, x0),
    ),
    "reused": (
        """matrix[N, 2] W; real top;
        for (k in 1:2) { top = 0; for (n in 1:N) top += X[n, k]; W[, k] = X[, k] / top; }""",
        "W * [1, 2]'",
        NEW["X"][:, :2] / OLD["X"][:, :2].sum(0) @ [1, 2],
    ),
    "member": (
        "tuple(vector[N], real) pair = (x, max(-x)); pair.2 *= 2;",
        "pair.1 + pair.2",
        x - 2 * x0.min(),
    ),
    "group_sums": (
        """vector[J] sums = rep_vector(0, J); array[J] int sizes_of = rep_array(0, J);
        for (n in 1:N) { sums[g[n]] += 2 * x[n]; sizes_of[g[n]] += 1; }""",
        "sums[g] ./ to_vector(sizes_of[g])",
        2 * group_means(OLD)[NEW["g"] - 1],
    ),
}
ROW_WISE = {
    "state": ("real population = sum(y0);", "x / population", x / NEW["y0"].sum()),
    "beside": ("tuple(vector[N], real) two = (x, y0[1]);", "two.1 * two.2", x * NEW["y0"][0]),
    "turned_off": ("vector[N] f = x; if (J > 5) f /= quantile(f, 0.7);", "f", x),
    "put_back": (
        "array[N] int order = sort_indices_asc(y), back = sort_indices_asc(order);",
        "x[order][back]",
        x,
    ),
    "sizes": ("", "x / N + size(x)", x / 7 + 7),
    "row_sums": ("vector[N] t; for (n in 1:N) t[n] = sum(X[n, 2:]);", "t", X.sum(1)),
    "row_loop": (
        "vector[N] u; real w; for (n in 1:N) { w = 0; for (k in 2:3) w += X[n, k]; u[n] = w; }",
        "u",
        X.sum(1),
    ),
    "running": ("", "cumulative_sum(x) + rows_dot_self(X)", x.cumsum() + 1 + (X**2).sum(1)),
    "recurrence": (
        "vector[N] d; real before = x[1]; for (n in 1:N) { d[n] = x[n] - before; before = x[n]; }",
        "d",
        np.diff(x, prepend=x[0]),
    ),
    "selection": (
        """int n_first = 0; for (n in 1:N) n_first += g[n] == 1;
        array[n_first] int first; int at = 1; vector[N] v = rep_vector(0, N);
        for (n in 1:N) if (g[n] == 1) { first[at] = n; at += 1; }
        v[first] = x[first];""",
        "v",
        x * (NEW["g"] == 1),
    ),
}
REFUSED = {
    "qr": ("vector[N] Q = qr_thin_Q(X)[, 2] * sqrt(N - 1);", "Q", "qr_thin_Q"),
    "apart": ("", "x * N / dot_self(x)", "dot_self"),
    "ranks": (
        "vector[N] R = zeros_vector(N); for (n in 1:N) for (i in 1:N) R[n] += x[i] < x[n];",
        "R",
        "R",
    ),
    "sorted_twice": ("", "to_vector(sort_indices_asc(sort_indices_asc(x)))", "ranking"),
    "placed": (
        "array[N] int by_x = sort_indices_desc(x); vector[N] p; for (n in 1:N) p[by_x[n]] = n;",
        "p",
        "ranking",
    ),
    "iterated": (
        "vector[N] h = x; for (i in 1:3) { vector[N] less = h / max(h); h = 3 * less; }",
        "h",
        "max",
    ),
    "halving": ("vector[N] halved = x; while (max(halved) > 1) halved /= 2;", "halved", "max"),
    "with_draws": ("", "a * x - sum(a * x) / N", "average"),
    "in_solver": ("", "x * ode_rk45(decay, [a]', 0, {1}, x)[1, 1]", "mean"),
}
CASES = KEPT | ROW_WISE | REFUSED
PROGRAM = "\n".join(
    [
        FUNCTIONS + DATA + "transformed data {",
        *(case[0] for case in CASES.values()),
        "matrix[3, 3] R_inverse = inverse(qr_thin_R(X) / sqrt(N - 1));",
        "} parameters { real a, b; } model { a ~ normal(mean(y), 1); b ~ std_normal();",
        *(f"y ~ normal(a + b * ({case[1]}), 1e4);" for case in CASES.values()),
        "} generated quantities { real x_mean = mean(x), y_mean = mean(y), y_most = max(y);",
        "vector[N] by_R = b * X * R_inverse[, 2];",
        *(f"vector[N] {name} = b * ({case[1]});" for name, case in CASES.items()),
        "}",
    ]
)


def write_data(path, data):
    path.write_text(json.dumps({name: np.asarray(value).tolist() for name, value in data.items()}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    (folder / "fit").mkdir()
    for name, text in (INCLUDED | {"m.stan": PROGRAM}).items():
        (folder / name).write_text(text)
    write_data(folder / "old.json", OLD)
    write_data(folder / "new.json", NEW)
    write_data(folder / "both.json", OLD | {"M": 7, "u": x})
    options = ["--chains", 1, "--draws", 3, "--warmup", 20, "--keep", "a,b", "--shards", 2]
    sample = ["sample", "m.stan", "--data", "old.json", "-o", "fit/fit.h5", *options]
    leapshard(*sample, ranks=2, cwd=folder)
    shutil.copy(folder / "fit/fit.h5", folder / "bare.h5")
    with h5py.File(folder / "bare.h5", "r+") as trace:
        for name in ("reductions", "included_bytes", "int_digests_as_reals"):
            del trace.attrs[name]
    return folder


def generate(folder, data, *options, program="m.stan", fit="fit/fit.h5", **how):
    """The values of the first draw, with b; or the error."""
    words = ["generate", program, "--from", fit, "--data", data, "-o", "out.h5", "--overwrite"]
    done = leapshard(*words, *options, cwd=folder, **how)
    if done.returncode:
        return done.stderr[done.stderr.index("error: ") :]
    with h5py.File(folder / "out.h5") as out, h5py.File(folder / fit) as trace:
        values = {name: v[0, 0] for name, v in out["posterior"].items() if v.ndim > 1}
        return values | {"b": trace["posterior/b"][0, 0]}


@pytest.mark.parametrize("ranks", [1, 3])
def test_new_rows_are_on_the_scale_of_the_fit(folder, ranks):
    got = generate(folder, "new.json", "--drop", ",".join(REFUSED), "--shards", ranks, ranks=ranks)
    for name, case in (KEPT | ROW_WISE).items():
        np.testing.assert_allclose(got[name], got["b"] * case[2], rtol=1e-10, err_msg=name)
    assert [got["x_mean"], got["y_mean"]] == pytest.approx([x.mean(), NEW["y"].mean()])
    R = np.linalg.qr(OLD["X"]).R
    R_inverse = np.linalg.inv(R * np.sign(np.diag(R))[:, None] / np.sqrt(29))
    np.testing.assert_allclose(got["by_R"], got["b"] * NEW["X"] @ R_inverse[:, 1])
    assert got["y_most"] == NEW["y"].max()


@pytest.mark.parametrize("name", REFUSED)
def test_what_the_fit_cannot_hold_is_refused_for_other_rows(folder, name):
    message = generate(folder, "new.json", "--keep", name, status=2)
    assert f"{REFUSED[name][2]} here reduces the rows of " in message


def test_the_fit_s_own_rows_are_never_refused(folder):
    got = generate(folder, "old.json", "--keep", ",".join(REFUSED))
    np.testing.assert_allclose(got["ranks"], got["b"] * x0.argsort().argsort())


def test_compile_builds_for_a_fit(folder, tmp_path):
    words = [
        "m.stan",
        "--generate",
        "--from",
        "fit/fit.h5",
        "--data",
        "new.json",
        "--keep",
        "inline",
    ]
    env = {"LEAPSHARD_CACHE": str(tmp_path / "cache"), "LEAPSHARD_SIMD": PLAINEST}
    leapshard("compile", *words, "--simd", PLAINEST, cwd=folder, env=env)
    got = generate(folder, "new.json", "--keep", "inline", env=env | {"LEAPSHARD_CC": "false"})
    np.testing.assert_allclose(got["inline"], got["b"] * KEPT["inline"][2])


def test_a_trace_without_the_values_serves_its_own_rows_and_row_wise_work(folder):
    message = generate(folder, "new.json", "--keep", "in_function", fit="bare.h5", status=2)
    assert message.startswith("error: scale.stan:1:")
    got = generate(folder, "old.json", "--keep", "in_function", fit="bare.h5")
    np.testing.assert_allclose(got["in_function"], got["b"] * scaled(x0**2, x0**2))
    got = generate(folder, "new.json", "--keep", "selection,sizes,y_mean", fit="bare.h5")
    np.testing.assert_allclose(got["selection"], got["b"] * ROW_WISE["selection"][2])


OTHER = """data { int N, M; vector[N] x; vector[M] u; } parameters { real b; }
generated quantities {
  vector[M] right = b * (u - mean(x)) / sd(x);
  vector[M] wrong = b * (u - sum(u) / M);
  real at_mean = b * (mean(u) - mean(x)) / sd(x);
  real weighted = dot_product(u / sum(u), exp(right));
  real explained = 1 - sum(square(u - right)) / sum(square(u - mean(u)));
}"""


def test_another_program_may_use_the_fit_s_reductions_but_not_stand_in_for_them(folder):
    (folder / "other.stan").write_text(OTHER)
    got = generate(folder, "both.json", "--drop", "wrong", program="other.stan")
    right = got["b"] * scaled(x, x0)
    np.testing.assert_allclose(got["right"], right)
    assert got["at_mean"] == pytest.approx(right.mean())
    assert got["weighted"] == pytest.approx(x @ np.exp(right) / x.sum())
    assert got["explained"] == pytest.approx(1 - ((x - right) ** 2).sum() / 7 / x.var())
    message = generate(folder, "both.json", "--keep", "wrong", program="other.stan", status=2)
    assert message.startswith("error: other.stan:4:")
    assert "reduces the rows of u" in message
    write_data(folder / "renamed.json", {"M": 30, "u": x0})
    got = generate(folder, "renamed.json", "--keep", "wrong", program="other.stan")
    np.testing.assert_allclose(got["wrong"], got["b"] * (x0 - x0.mean()))


COPIES = """data { int N; matrix[N, 3] X, X_copy; vector[N] y; }
transformed data {
  vector[3] means, means_copy;
  for (k in 1:3) means[k] = mean(X[, k]);
  for (k in 1:3) means_copy[k] = mean(X_copy[, k]);
}
parameters { real b; vector[3] first, second; }
model {
  first ~ std_normal(); second ~ std_normal(); b ~ std_normal();
  y ~ normal((X - rep_matrix(means', N)) * (first + second), 1e4);
}
generated quantities { real shift = dot_product(means_copy, second); }"""


def test_the_means_of_a_copy_that_only_the_intercepts_need_are_the_fit_s(tmp_path):
    """As in brms's categorical models."""
    (tmp_path / "m.stan").write_text(COPIES)
    for name, data in (("old", OLD), ("new", NEW)):
        write_data(tmp_path / f"{name}.json", data | {"X_copy": data["X"]})
    options = ["--chains", 1, "--draws", 1, "--warmup", 0, "-o", "fit.h5"]
    leapshard("sample", "m.stan", "--data", "old.json", *options, cwd=tmp_path)
    with h5py.File(tmp_path / "fit.h5") as trace:
        right = OLD["X"].mean(0) @ trace["posterior/second"][0, 0]
    assert generate(tmp_path, "new.json", fit="fit.h5")["shift"] == pytest.approx(right)
