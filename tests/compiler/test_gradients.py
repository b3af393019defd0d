"""Small programs aimed at one pass each, beside their log density written as a formula.

The formula is differentiated by the complex step, which is exact to rounding.
"""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from numpy import cos, exp, log, sin, sqrt
from running import at, files

import support

HEAD = """
data { int N; int Z; vector[N] x; vector[N] y; array[N] int g; array[N] int r; vector[Z] none; }
parameters { real a; real b; vector[3] u; }
"""
# The signs of a and b differ within the first batch, and the last batch is not full.
POINTS = [
    [-0.7, 0.4, 0.3, -0.2, 0.9],
    [0.6, -0.9, -0.5, 0.8, 0.1],
    [0.2, 0.7, 1.1, 0.35, -0.6],
    [-0.4, -0.3, -0.8, -0.45, 0.55],
    [1.3, 0.15, 0.25, 0.65, -1.0],
]


def make_data(n):
    rng = np.random.default_rng(1)
    x, y = rng.uniform(-1, 1, (2, n)).round(3)
    x[2] = 0
    return {"x": x, "y": y, "g": rng.integers(1, 4, n), "r": rng.integers(1, n + 1, n)}


def make_program(functions, model):
    return f"functions {{ {functions} }}{HEAD}model {{\n{model}\n}}\n"


def recurrence(v):
    state, lp = v.a, 0
    for x in v.x:
        state = sin(state * v.b + x) if (state + x).real > 0 else exp(state * x) - 1.5
        lp += state**2
    return lp


def last_wins(v):
    held = v.u.copy()
    for g, x in zip(v.g, v.x, strict=True):
        held[g - 1] = v.a * x
    return sum(sin(held) * v.u)


def halving(v):
    value = 9 * exp(v.a)
    while value.real > 1:
        value *= 0.5 + 0.1 * sin(v.b)
    return value


def standardised(v):
    eta = v.a * v.x + v.u[v.g - 1]
    centred = eta - eta.mean()
    deviation = sqrt(centred @ centred / (len(eta) - 1))
    return sum(sin(centred * v.y / deviation) + eta[np.argmax(eta.real)])


# name: (functions, model, formula). A formula gives None where the program rejects.
CASES = {
    "recurrence through both sides of a branch": (
        "",
        """real s = a;
        for (n in 1:N) {
          if (s + x[n] > 0) s = sin(s * b + x[n]); else s = exp(s * x[n]) - 1.5;
          target += s^2;
        }""",
        recurrence,
    ),
    "data gathered under a branch on parameters": (
        "",
        # The condition checks the index, which leaves the branch free to run on a batch.
        "for (n in 1:N) if (a * x[r[n]] > 0.01) target += sin(b * y[r[n]]);",
        lambda v: sum(sin(v.b * v.y[v.r - 1])[v.a.real * v.x[v.r - 1] > 0.01]),
    ),
    "data lagged under a branch on parameters": (
        "",
        "for (n in 2:N) if (a * x[n] > 0.01) target += sin(b * y[n - 1]);",
        lambda v: sum(sin(v.b * v.y[:-1])[v.a.real * v.x[1:] > 0.01]),
    ),
    "a local array of data under a branch on parameters": (
        "",
        """for (n in 1:N) if (u[g[n]] * x[n] > 0.01) {
          vector[3] marks = rep_vector(0.5, 3);
          marks[g[n]] = y[n];
          target += sin(dot_product(marks, u));
        }""",
        lambda v: sum(
            sin(0.5 * sum(v.u) + (v.y - 0.5) * v.u[v.g - 1])[v.u[v.g - 1].real * v.x > 0.01],
        ),
    ),
    "a user's density keeps the constants that a parameter chooses": (
        """real step_lpdf(vector y, real mu) {
          real lp = 0;
          for (n in 1:rows(y)) if (y[n] < mu) lp += log(0.2); else lp += -exp(y[n] - mu);
          return lp;
        }""",
        "y ~ step(a);",
        lambda v: sum(np.where(v.y < v.a.real, log(0.2), -exp(v.y - v.a))),
    ),
    "a scale that a parameter chooses keeps its logarithm": (
        "",
        """for (n in 1:N) {
          real s;
          if (x[n] < a) { s = 2; y[n] ~ normal(b, s); } else { s = 0.5; y[n] ~ normal(b, s); }
        }""",
        lambda v: sum(
            -0.5 * ((y - v.b) / s) ** 2 - log(s)
            for y, s in zip(v.y, np.where(v.x < v.a.real, 2, 0.5), strict=True)
        ),
    ),
    "a constant that is added a varying number of times": (
        "",
        "for (k in 1:(a > 0 ? 3 : 1)) target += normal_lpdf(y[k] | b, 2);",
        lambda v: sum(
            (-0.125 * (v.y - v.b) ** 2 - log(2 * sqrt(2 * np.pi)))[: 3 if v.a.real > 0 else 1]
        ),
    ),
    "a local of data that changes, and is then read by rows": (
        "",
        """vector[N] d = x;
        for (k in 1:3) { target += sin(u[k] * d[k]); d[k + 1] += d[k]; }
        for (n in 1:N) target += sin(a * exp(d[n]) + y[n]);""",
        lambda v: (
            sum(sin(v.u * np.cumsum(v.x[:3])))
            + sum(sin(v.a * exp(np.append(np.cumsum(v.x[:4]), v.x[4:])) + v.y))
        ),
    ),
    "a counter of data that changes, and is then read by rows": (
        "",
        """int seen = 0;
        for (n in 1:N) { seen += x[n] > 0; target += sin(a * seen); }
        for (n in 1:N) target += sin(b * seen * y[n]);""",
        lambda v: sum(sin(v.a * np.cumsum(v.x > 0))) + sum(sin(v.b * sum(v.x > 0) * v.y)),
    ),
    "a running sum that is also read": (
        "",
        """real total = 0;
        for (n in 1:N) total += sin(a * x[n]);
        target += total;
        target += -2 * total + cos(b * total);""",
        lambda v: cos(v.b * sum(sin(v.a * v.x))) - sum(sin(v.a * v.x)),
    ),
    "NaN in a branch not taken and in a loop that does not run": (
        "",
        """for (n in 1:N) {
          if (a > 0) target += sqrt(a) * x[n];
          target += x[n] == 0 ? b : b * b / x[n];
        }
        for (z in 1:Z) target += sqrt(-1 - b * b) * none[1] + u[7];""",
        lambda v: (
            (sqrt(v.a) * sum(v.x) if v.a.real > 0 else 0)
            + sum(v.b if x == 0 else v.b**2 / x for x in v.x)
        ),
    ),
    "infinite slopes behind every way of not taking a branch": (
        """real root(real t) { if (t <= 0) return 0; return sqrt(t); }
        vector logs(real t) { if (t > 0) return log([t, 2 * t]'); return [0, 0]'; }""",
        """for (n in 1:N) {
          real t = a * x[n];
          target += root(t) + sum(logs(t)) + (t > 0 && log(t) > -2 ? pow(t, b) : 0);
          target += t > 0 ? lognormal_lpdf(t | b, 1) + exp(-1 / t) : 0;
          for (k in 1:2) { if (t <= 0) break; target += t * log(t); }
          if (t <= 0) continue;
          target += b / t;
        }""",
        lambda v: sum(
            sqrt(t)
            + log(2 * t * t)
            + (t**v.b if log(t).real > -2 else 0)
            + (-((log(t) - v.b) ** 2) / 2 - log(t * sqrt(2 * np.pi)) + exp(-1 / t))
            + 2 * t * log(t)
            + v.b / t
            for t in v.a * v.x
            if t.real > 0
        ),
    ),
    "indices far outside any memory in a branch not taken": (
        "real item(vector w, int i) { if (i > rows(w)) return 0; return w[i]; }",
        """for (n in 1:N) {
          int far = (g[n] - 1) * 1000000000 + 1;
          if (far == 1 && a * x[n] > 0) target += u[far] * y[far];
          target += sin(item(u, far)) + (g[n] > 1 ? b : x[2 - far] * u[2 - far]);
          if (far < 4) { vector[3] w = u; w[far] += b; target += prod(w); }
        }""",
        lambda v: sum(
            (v.u[0] * v.y[0] if (v.a * x).real > 0 else 0)
            + sin(v.u[0])
            + v.x[0] * v.u[0]
            + (v.u[0] + v.b) * v.u[1] * v.u[2]
            if g == 1
            else v.b
            for g, x in zip(v.g, v.x, strict=True)
        ),
    ),
    "repeated indices on the left, of which the last wins": (
        "",
        "vector[3] held = u; held[g] = a * x; target += dot_product(sin(held), u);",
        last_wins,
    ),
    "assignments that read their own destination": (
        "",
        """vector[3] v = u;
        matrix[3, 3] m = u * [a, b, 1];
        v[{2, 3, 1}] = v;
        m = m';
        v = m * v;
        v[2:3] = v[1:2];
        target += sin(v);""",
        lambda v: sum(sin(np.array([v.a, v.a, v.b]) * (v.u @ v.u[[2, 0, 1]]))),
    ),
    "a while loop whose length depends on a parameter": (
        "",
        "real v = 9 * exp(a); while (v > 1) v *= 0.5 + 0.1 * sin(b); target += v;",
        halving,
    ),
    "a while loop on a row's data under a branch on parameters": (
        "",
        """for (n in 1:N) {
          int steps = g[n];
          if (a > 0) {
            int k = 0;
            real v = b;
            while (k < steps) { k += 1; v = sin(v); }
            target += v;
          }
        }""",
        lambda v: (v.a.real > 0) * sum(sin([v.b, sin(v.b), sin(sin(v.b))])[v.g - 1]),
    ),
    "a rejection in some chains and one row": (
        "",
        """for (n in 1:N) {
          if (n == 3 && a < 0) reject("negative");
          target += sqrt(a) * y[n] + normal_lpdf(x[n] | 0, b + 0.5);
        }""",
        lambda v: (
            None
            if v.a.real < 0 or v.b.real < -0.5
            else sum(sqrt(v.a) * v.y - 0.5 * (v.x / (v.b + 0.5)) ** 2 - log(v.b + 0.5))
        ),
    ),
    "a function that ends by rejecting": (
        'real root(real v) { if (v > 0) return sqrt(v); reject("negative"); }',
        "for (n in 1:N) target += root(a + 0.1 * x[n]);",
        lambda v: None if v.a.real < 0 else sum(sqrt(v.a + 0.1 * v.x)),
    ),
    "a bad index that only follows a rejection": (
        "",
        """for (n in 1:N) {
          if (a < 0) { reject("negative"); }
          target += sin(a * x[n]);
          if (a < -0.1) target += u[g[n] + 3];
        }""",
        lambda v: None if v.a.real < 0 else sum(sin(v.a * v.x)),
    ),
    "a bad index that only follows a rejection in the rows": (
        "",
        """for (n in 1:N) { if (a + x[n] < -1) reject("low"); target += sin(a * y[n]); }
        target += u[a < -0.3 ? 4 : 1];""",
        lambda v: None if min(v.a.real + v.x) < -1 else sum(sin(v.a * v.y)) + v.u[0],
    ),
    "a vector that every row overwrites": (
        "",
        """vector[3] terms;
        for (n in 1:N) {
          for (k in 1:3) terms[k] = u[k] * x[n] + a * k;
          target += log_sum_exp(terms);
        }""",
        lambda v: sum(log(sum(exp(v.u * x + v.a * np.arange(1, 4)))) for x in v.x),
    ),
    "a vector that every row overwrites from its old contents": (
        "",
        """vector[3] terms = u;
        vector[3] sums = rep_vector(0, 3);
        for (n in 1:N) {
          for (k in 1:3) { terms[k] = x[n] * a; sums[k] += terms[4 - k]; }
          target += sin(sums[1]);
        }""",
        lambda v: sum(sin(v.u[2] + v.a * (np.cumsum(v.x) - v.x))),
    ),
    "a bad index that no chain reaches": (
        "",
        "for (n in 1:N) if (a * x[n] > 0.01) if (g[n] < 3) target += sin(u[g[n] + 1]);",
        lambda v: sum(sin(v.u[v.g[(v.a.real * v.x > 0.01) & (v.g < 3)]])),
    ),
    "a function that adds to the target and returns a vector": (
        """vector paid_lp(vector v, real p) {
          target += sin(p);
          if (p > 0) return v * p;
          target += p;
          return v;
        }""",
        "target += sin(b > 0 ? paid_lp(u, a) : u);",
        lambda v: (
            sum(sin(v.u))
            if v.b.real < 0
            else sin(v.a) + (sum(sin(v.u * v.a)) if v.a.real > 0 else v.a + sum(sin(v.u)))
        ),
    ),
    "ragged groups read with a moving position": (
        "",
        """int pos = 1;
        for (k in 1:3) {
          target += sin(sum(segment(y, pos, g[k])) * u[k]);
          pos += g[k];
        }""",
        lambda v: sum(sin([sum(part) for part in np.split(v.y, np.cumsum(v.g[:3]))[:3]] * v.u)),
    ),
    "arrays of matrices, indexed in several ways at once": (
        "",
        """array[2] matrix[2, 3] m = {[u', a * u'], [b * u', [1, 2, 3]]};
        real weight = 0;
        m[:, 1, {3, 1}] = m[{2, 1}, 2, 1:2];
        for (entry in m[2]) { weight += 1; target += sin(weight * entry); }
        target += cos(m[1, 1]);""",
        lambda v: (
            sum(
                sin(np.arange(1, 7) * [v.a * v.u[1], 1, v.b * v.u[1], 2, v.a * v.u[0], 3]),
            )
            + sum(cos([2, v.u[1], 1]))
        ),
    ),
    "ints that parameters decide, divided toward zero": (
        "",
        """for (n in 1:N) {
          int k = 4 * (a > x[n]) - 7 * (b > y[n]);
          target += sin(a * (k %/% 2) + b * (k % 3));
        }""",
        lambda v: sum(
            sin(v.a * np.trunc(k / 2) + v.b * np.fmod(k, 3))
            for k in 4 * (v.a.real > v.x) - 7 * (v.b.real > v.y)
        ),
    ),
    "a sum over rows that other rows use": (
        "",
        """vector[N] eta = a * x + u[g];
        target += sin((eta - mean(eta)) .* y / sd(eta)) + max(eta);""",
        standardised,
    ),
    "an early return from a loop": (
        """real first_above(vector v, real level) {
          for (k in 1:rows(v)) if (v[k] > level) return sin(k * v[k]);
          return cos(level);
        }""",
        "for (n in 1:N) target += a * first_above(u, b + x[n]);",
        lambda v: sum(
            v.a * next((sin(k * u) for k, u in enumerate(v.u, 1) if u.real > at.real), cos(at))
            for at in v.b + v.x
        ),
    ),
}


def check(tmp_path, functions, model, formula, *options, n=21, env=None, ranks=None):
    data = make_data(n)
    on_file = {"N": n, "Z": 0, "none": []} | {key: value.tolist() for key, value in data.items()}
    program = make_program(functions, model)
    arguments = [*files(tmp_path, program, on_file), *at(tmp_path, POINTS), *options]
    results = json.loads(support.leapshard("logp", *arguments, env=env, ranks=ranks).stdout)

    def density(point):
        return formula(SimpleNamespace(a=point[0], b=point[1], u=point[2:], **data))

    offsets = []
    for result, point in zip(results, np.array(POINTS, dtype=complex), strict=True):
        if density(point) is None:
            assert result["lp"] == "-Inf"
            continue
        gradient = [np.imag(density(point + 1e-30j * unit)) * 1e30 for unit in np.eye(len(point))]
        assert result["gradient"] == pytest.approx(gradient, rel=1e-9, abs=1e-9)
        offsets.append(result["lp"] - density(point).real)
    assert offsets == pytest.approx([offsets[0]] * len(offsets), rel=0, abs=1e-7)


@pytest.mark.parametrize("lanes", ["rows", "chains"])
@pytest.mark.parametrize("case", CASES)
def test_formula(tmp_path, case, lanes):
    check(tmp_path, *CASES[case], env={"LEAPSHARD_LANES": lanes})


@pytest.mark.parametrize(("chains", "threads", "shards"), [(1, 1, 1), (9, 3, 1), (4, 2, 3)])
def test_rows_across_many_tiles(tmp_path, chains, threads, shards):
    check(
        tmp_path,
        "",
        "for (n in 2:N) target += sin(a * x[n] + b * y[n - 1] + u[g[n]]);",
        lambda v: sum(sin(v.a * v.x[1:] + v.b * v.y[:-1] + v.u[v.g[1:] - 1])),
        *("--chains", chains, "--threads", threads, "--shards", shards),
        n=13007,
        env={"LEAPSHARD_LANES": "rows"},
        ranks=shards,
    )
