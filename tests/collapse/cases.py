"""Programs that collapse, on one set of data, and a way to run them."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from compiler.running import at, files
from support import leapshard

N, K, G = 1201, 3, 5
Data = dict[str, Any]
HEAD = """
data {
  int N; int K; int G; matrix[N, K] X; vector[N] y; vector[N] w;
  array[N] int<lower=1, upper=G> g; array[N] int c;
}
parameters { real a; real<lower=0> s; vector[K] b; vector[G] u; }
"""
POINTS = np.random.default_rng(1).normal(0, 0.5, (3, 2 + K + G)).tolist()


class Form(NamedTuple):
    model: str
    n_summary_rows: int


# A group has a row for its mean, and a spread has one for each value that varies within groups.
FORMS = {
    "a glm call, with an intercept for each group": Form(
        "y ~ normal_id_glm(X, u[g], b, s);", G + K + 1
    ),
    "a loop with an interaction, and a slope and a scale for each group": Form(
        """for (n in 1:N)
             y[n] ~ normal(a + u[g[n]] * X[n, 1] + b[1] * X[n, 1] * X[n, 2], exp(u[g[n]]));""",
        G * (1 + 3),
    ),
    "known scales": Form("y ~ normal(a + X * b, w);", 1 + K + 1),
    "terms of the first degree": Form("w ~ gamma(s, exp(a)); c ~ poisson_log(u[g]);", G),
    "repeated rows": Form(
        "for (n in 1:N) (X[n, 1] > 0) ~ bernoulli_logit(u[g[n]] + a * c[n]);", 2 * G * 4
    ),
}


def make_data(n_rows: int = N) -> Data:
    rng = np.random.default_rng(0)
    sizes = {"N": n_rows, "K": K, "G": G}
    return sizes | {
        "X": rng.normal(size=(n_rows, K)),
        "y": rng.normal(size=n_rows),
        "w": rng.uniform(0.5, 2, n_rows),
        "g": rng.integers(1, G + 1, n_rows),
        "c": rng.integers(0, 4, n_rows),
    }


def inputs(folder: Path, model: str, data: Data) -> list[object]:
    return files(folder, f"{HEAD}model {{\n{model}\n}}", data)


class Outcome(NamedTuple):
    results: Any  # for each point, the log density and then the gradient
    n_summary_rows: int | None
    messages: str


def logp(
    folder: Path, model: str, data: Data, *options: object, shards: int = 1, points: Any = POINTS
) -> Outcome:
    arguments = [*inputs(folder, model, data), *at(folder, points), "--shards", shards, *options]
    done = leapshard("logp", *arguments, "--threads", 1, ranks=shards if shards > 1 else None)
    results = [[point["lp"], *point["gradient"]] for point in json.loads(done.stdout)]
    count = re.search(r"collapsed: \d+ rows to (\d+)", done.stderr)
    return Outcome(np.array(results, dtype=float), int(count[1]) if count else None, done.stderr)


def compare(folder: Path, model: str, data: Data, *options: object, shards: int = 1) -> Outcome:
    """Holds a run against one that visits every row."""
    plain = logp(folder, model, data, "--no-collapse", "--device", "cpu")
    found = logp(folder, model, data, *options, shards=shards)
    assert plain.n_summary_rows is None and np.isfinite(plain.results).all()
    np.testing.assert_allclose(found.results, plain.results, rtol=1e-11, atol=1e-9)
    return found
