"""Programs whose data must be sharded, each with its density and values in NumPy.

Every program has one parameter, the vector b of two. A reference gives the log density, up to a
constant, and the values of a draw.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]
Data = dict[str, Any]


@dataclass(frozen=True)
class Idiom:
    program: str
    reference: Callable[[Data, Floats], tuple[float, Data]]
    sharded: str
    replicated: str = ""


def make_data(n: int) -> Data:
    rng = np.random.default_rng(n)
    cuts = np.sort(rng.integers(0, n + 1, 4))
    sizes = np.diff([0, *cuts, n])
    return {
        "N": n,
        "K": 5,
        "G": 5,
        "I": 3,
        "X": rng.normal(3, 1, (n, 5)),
        "y": rng.normal(0, 1, n),
        "count": rng.integers(-300, 300, n),
        "group": rng.integers(1, 6, n),
        "censored": rng.integers(0, 2, n),
        "shuffle": rng.permutation(n) + 1,
        "sizes": sizes,
        "answer": rng.integers(0, 2, (3, n)),
    }


def transformed(d: Data, b: Floats) -> tuple[float, Data]:
    x, y = d["X"][:, 1:], d["y"]
    z = (x - x.mean(0)) / x.std(0, ddof=1)
    residual = y - b[0] - b[1] * z.sum(1)
    return -0.5 * residual @ residual, {
        "extremes": [y.min(), y.max(), d["count"].min(), d["count"].max()],
        "members": np.bincount(d["group"] - 1, minlength=5) + 7,
        "gram": x.T @ x,
        "log_lik": -0.5 * residual**2,
        "wide": z.T * b[1],
        "spread": residual.std(ddof=1),
    }


def lags(d: Data, b: Floats) -> tuple[float, Data]:
    y, x = d["y"], d["X"]
    change = np.concatenate([[0], np.diff(y)])
    mean = b[0] * (y[1:-1] + 0.5 * y[:-2]) + b[1] * (change[1:-1] + x[:-2].sum(1))
    residual = np.concatenate([[y[0] - b[0]], y[2:] - mean])
    return -0.5 * residual @ residual, {
        "forecast": b[0] * y[-1],
        "step": np.concatenate([[np.nan], b[1] * np.diff(y)]),
    }


def inner_rows(d: Data, b: Floats) -> tuple[float, Data]:
    y = d["y"]
    slope = np.concatenate([[9], y[2:] - y[:-2], [9]])
    residual = y - np.append(b[0] * slope[1:], b[1])
    return -0.5 * residual @ residual, {"ahead": np.append(y[2:], b[0] * y[-2:])}


def listed(d: Data, b: Floats) -> tuple[float, Data]:
    mu = np.exp(0.1 * (b[0] + b[1] * (d["X"] - d["X"].mean(0)).sum(1)))
    residual, is_censored = d["y"] - mu, d["censored"] == 1
    mixed = d["X"][d["shuffle"] - 1, 2]
    return (
        -0.5 * (residual[~is_censored] ** 2).sum()
        - 0.125 * (residual[is_censored] ** 2).sum()
        - 0.5 * ((mixed - b[0]) ** 2).sum()
    ), {"mixed": mixed * b[1]}


def ragged(d: Data, b: Floats) -> tuple[float, Data]:
    residual = d["y"] - b[0] * np.repeat(np.arange(1, 6), d["sizes"]) - b[1] * d["X"].sum(1)
    return -0.5 * residual @ residual, {}


def two_indices(d: Data, b: Floats) -> tuple[float, Data]:
    eta = np.exp(b[0] / np.arange(1, 4))[:, None] * (d["y"] - b[1])
    terms = d["answer"] * eta - np.logaddexp(0, eta)
    return terms.sum(), {"log_lik": terms}


def recurrence(d: Data, b: Floats) -> tuple[float, Data]:
    level, total = 0.0, 0.0
    for value in d["y"]:
        total -= 0.5 * (value - level) ** 2
        level = 0.5 * np.sin(level) + b[0] * value
    residual = d["X"][:, 0] - b[1]
    return total - 0.5 * residual @ residual, {"middle": np.sort(d["count"])[1]}


def branches(d: Data, b: Floats) -> tuple[float, Data]:
    x, y = d["X"], d["y"]
    total = -0.5 * ((y - np.exp(b)[d["censored"]]) ** 2).sum()
    if b[1] > 0:
        total -= 0.5 * ((x[:, 0] - np.log(b[1])) ** 2).sum()
    elif b[0] > 0:
        total -= 0.5 * ((x[:, 1] - np.sqrt(-b[1])) ** 2).sum()
    mean = np.concatenate([[b[0]], b[1] * x[:-1, 3]])
    return total - 0.5 * ((x[:, 2] - mean) ** 2).sum(), {"mu": mean}


def running(d: Data, b: Floats) -> tuple[float, Data]:
    x, y = d["X"], d["y"]
    group = np.repeat(np.arange(5), d["sizes"])
    sums = np.bincount(group, x[:, 0], 5)
    residual = y - b[0] * (group + 1) - b[1] * sums[group]
    stacked = np.concatenate([np.cumsum(x[:, 1]), x[d["censored"] == 1].sum(1)])
    return -0.5 * residual @ residual - 0.5 * ((stacked - b[1]) ** 2).sum(), {
        "by_group": b[0] * np.bincount(group, y, 5),
        "end": len(y) + 1,
        "peak": d["count"].argmax() + 1,
        "change": b[0] * np.diff(y),
    }


def computed(d: Data, b: Floats) -> tuple[float, Data]:
    residual = d["y"] - b[0] * np.repeat(np.arange(1, 6), d["sizes"])
    return -0.5 * residual @ residual, {"shifted": d["y"] - b[1]}


def weighted(d: Data, b: Floats) -> tuple[float, Data]:
    squares = ((d["y"] - b[0]) ** 2).sum()
    terms = stats.norm.logpdf(d["X"][:, 0], b[0]).sum()
    return -0.5 * squares / np.exp(b[1]) + b[1] ** 2 * terms + (b[0] + d["y"].sum() * b[1]) / 5, {}


IDIOMS = {
    "sums with a factor": Idiom(
        """
        data { int N; int K; int G; matrix[N, K] X; vector[N] y; }
        parameters { vector[2] b; }
        model {
          target += -0.5 * dot_self(y - b[1]) / exp(b[2]);
          target += normal_lpdf(X[:, 1] | b[1], 1) * square(b[2]);
          real total = b[1];
          for (n in 1:N) total += y[n] * b[2];
          target += total / G;
        }""",
        weighted,
        "X y",
    ),
    "branches around the rows, and a first row apart": Idiom(
        """
        data { int N; int K; matrix[N, K] X; vector[N] y; array[N] int censored; }
        transformed data { int is_long = N > 2; vector[is_long ? 0 : N] absent; }
        parameters { vector[2] b; }
        transformed parameters {
          vector[N] mu;
          mu[1] = b[1];
          for (n in 2:N) mu[n] = b[2] * X[n - 1, 4];
        }
        model {
          if (is_long) {
            vector[2] level = exp(b);
            for (n in 1:N) y[n] ~ normal(level[censored[n] + 1], 1);
          } else {
            for (n in 1:N) y[n] ~ normal(absent[n] / (b[1] - b[1]), 1);
          }
          if (b[2] > 0) X[:, 1] ~ normal(log(b[2]), 1);
          else if (b[1] > 0) X[:, 2] ~ normal(sqrt(-b[2]), 1);
          X[:, 3] ~ normal(mu, 1);
        }""",
        branches,
        "X y censored mu",
    ),
    "running positions, and loops that take the rows in turn": Idiom(
        """
        data { int N; int K; int G; matrix[N, K] X; vector[N] y; array[G] int sizes;
               array[N] int censored; array[N] int count; }
        transformed data {
          vector[G] sums;
          int next = 1;
          for (g in 1:G) { sums[g] = sum(segment(X[:, 1], next, sizes[g])); next += sizes[g]; }
          vector[sum(censored)] chosen;
          next = 0;
          for (n in 1:N) if (censored[n]) { next += 1; chosen[next] = sum(X[n]); }
          vector[N + rows(chosen)] stacked = append_row(cumulative_sum(X[:, 2]), chosen);
          int best = 0;
          real most = -1000;
          for (n in 1:N) if (count[n] > most) { best = n; most = count[n]; }
        }
        parameters { vector[2] b; }
        model {
          int row = 1;
          for (g in 1:G) for (i in 1:sizes[g]) {
            y[row] ~ normal(g * b[1] + b[2] * sums[g], 1);
            row += 1;
          }
          stacked ~ normal(b[2], 1);
        }
        generated quantities {
          vector[G] by_group;
          int end = 1;
          for (g in 1:G) { by_group[g] = b[1] * sum(segment(y, end, sizes[g])); end += sizes[g]; }
          int peak = best;
          vector[N - 1] change = b[1] * (y[2:N] - y[1:N - 1]);
        }""",
        running,
        "X y censored count chosen change",
    ),
    "a length that is computed": Idiom(
        """
        data { int G; array[G] int sizes; vector[sum(sizes)] y; }
        parameters { vector[2] b; }
        model {
          int start = 1;
          for (g in 1:G) { segment(y, start, sizes[g]) ~ normal(g * b[1], 1); start += sizes[g]; }
        }
        generated quantities { vector[sum(sizes)] shifted = y - b[2]; }""",
        computed,
        "y shifted",
    ),
    "transformed data and generated quantities": Idiom(
        """
        data { int N; int K; int G; matrix[N, K] X; vector[N] y; array[N] int count;
               array[N] int<lower=1, upper=G> group; }
        transformed data {
          matrix[N, K - 1] Z;
          for (k in 2:K) Z[:, k - 1] = (X[:, k] - mean(X[:, k])) / sd(X[:, k]);
          array[G] int n_members = rep_array(7, G);
          for (n in 1:N) n_members[group[n]] += 1;
          vector[4] bounds = [min(y), max(y), min(count), max(count)]';
        }
        parameters { vector[2] b; }
        model { y ~ normal(b[1] + Z * rep_vector(b[2], K - 1), 1); }
        generated quantities {
          vector[4] extremes = bounds;
          array[G] int members = n_members;
          matrix[K - 1, K - 1] gram = X[:, 2:K]' * X[:, 2:K];
          vector[N] log_lik = -0.5 * square(y - b[1] - Z * rep_vector(b[2], K - 1));
          matrix[K - 1, N] wide = b[2] * Z';
          real spread = sd(y - Z * rep_vector(b[2], K - 1));
        }""",
        transformed,
        "X y count group Z log_lik wide",
    ),
    "lags": Idiom(
        """
        data { int N; int K; matrix[N, K] X; vector<lower=-9>[N] y; }
        transformed data {
          vector[N] change;
          change[1] = 0;
          for (n in 2:N) change[n] = y[n] - y[n - 1];
        }
        parameters { vector[2] b; }
        model {
          y[1] ~ normal(b[1], 1);
          for (n in 3:N) {
            real mu = b[2] * (change[n - 1] + sum(X[n - 2]));
            for (k in 1:2) mu += b[1] * y[n - k] / k;
            y[n] ~ normal(mu, 1);
          }
        }
        generated quantities {
          real forecast = b[1] * y[N];
          vector[N] step;
          for (n in 2:N) step[n] = b[2] * (y[n] - y[n - 1]);
        }""",
        lags,
        "X y change step",
    ),
    "loops that end before the last row": Idiom(
        """
        data { int N; vector[N] y; }
        transformed data {
          vector[N] slope = rep_vector(9, N);
          for (n in 2:(N - 1)) slope[n] = y[n + 1] - y[n - 1];
        }
        parameters { vector[2] b; }
        model {
          vector[N] mu = rep_vector(b[2], N);
          for (n in 1:(N - 1)) mu[n] = b[1] * slope[n + 1];
          y ~ normal(mu, 1);
        }
        generated quantities {
          vector[N] ahead = b[1] * y;
          for (n in 3:N) ahead[n - 2] = y[n];
        }""",
        inner_rows,
        "y slope ahead",
    ),
    "lists of rows": Idiom(
        """
        data { int N; int K; matrix[N, K] X; vector[N] y; array[N] int censored;
               array[N] int shuffle; }
        transformed data {
          int n_seen = 0;
          int n_cut = 0;
          array[N] int seen;
          array[N] int cut;
          for (n in 1:N) {
            if (censored[n]) { n_cut += 1; cut[n_cut] = n; }
            else { n_seen += 1; seen[n_seen] = n; }
          }
          matrix[N, K] Xc;
          for (k in 1:K) Xc[:, k] = X[:, k] - mean(X[:, k]);
        }
        parameters { vector[2] b; }
        model {
          vector[N] mu = rep_vector(0, N);
          mu += b[1] + Xc * rep_vector(b[2], K);
          mu = exp(0.1 * mu);
          y[seen[1:n_seen]] ~ normal(mu[seen[1:n_seen]], 1);
          y[cut[1:n_cut]] ~ normal(mu[cut[1:n_cut]], 2);
          X[shuffle, 3] ~ normal(b[1], 1);
        }
        generated quantities { vector[N] mixed = b[2] * X[shuffle, 3]; }""",
        listed,
        "X Xc y seen cut shuffle mixed censored",
    ),
    "ragged groups": Idiom(
        """
        data { int N; int K; int G; matrix[N, K] X; vector[N] y; array[G] int sizes; }
        parameters { vector[2] b; }
        model {
          vector[N] mu = X * rep_vector(b[2], K);
          int start = 1;
          for (g in 1:G) {
            segment(y, start, sizes[g]) ~ normal(g * b[1] + segment(mu, start, sizes[g]), 1);
            start += sizes[g];
          }
        }""",
        ragged,
        "X y",
    ),
    "two indices, of which the inner is long": Idiom(
        """
        data { int N; int I; vector[N] y; array[I, N] int<lower=0, upper=1> answer; }
        parameters { vector[2] b; }
        model { for (i in 1:I) answer[i] ~ bernoulli_logit(exp(b[1] / i) * (y - b[2])); }
        generated quantities {
          matrix[I, N] log_lik;
          for (i in 1:I) for (n in 1:N)
            log_lik[i, n] = bernoulli_logit_lpmf(answer[i, n] | exp(b[1] / i) * (y[n] - b[2]));
        }""",
        two_indices,
        "y answer log_lik",
    ),
    "a recurrence and a sort, which need all the rows": Idiom(
        """
        data { int N; int K; matrix[N, K] X; vector[N] y; array[N] int count; }
        transformed data { int second = sort_asc(count)[2]; }
        parameters { vector[2] b; }
        model {
          real level = 0;
          for (n in 1:N) {
            y[n] ~ normal(level, 1);
            level = 0.5 * sin(level) + b[1] * y[n];
          }
          X[:, 1] ~ normal(b[2], 1);
        }
        generated quantities { int middle = second; }""",
        recurrence,
        "X",
        "y count",
    ),
}
