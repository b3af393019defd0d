"""Programs whose parameters or densities the shards divide, each with its density in NumPy.

A reference takes the unconstrained variables by name. It gives the log density, up to a constant,
and some values of a draw. It must accept complex numbers, by which the tests find its gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

DATA = """data {
  int N, J, I;
  vector[N] x, y;
  vector[J] w;
  array[N] int<lower=1, upper=J> person, rival;
  array[N] int<lower=1, upper=I> item;
  array[J] int first, last;
}
"""


@dataclass(frozen=True)
class Case:
    program: str
    # Each variable's sizes in the order of storage, in which a matrix has its columns first.
    shapes: str
    reference: Callable[[Any, Any], tuple[Any, dict[str, Any]]]
    local: str
    collectives: str = ""  # the kinds that the density has
    gathered: str = ""  # to write a draw

    def split(self, d: Any, point: Any = None) -> tuple[Any, int]:
        """The point's variables by name, and how long a point is."""
        variables, start = {}, 0
        for name, *sizes in (each.split(":") for each in self.shapes.split()):
            shape = [
                getattr(d, s[0]) + int(s[1:] or 0) if s[0].isalpha() else int(s) for s in sizes
            ]
            end = start + int(np.prod(shape))
            if point is not None:
                variables[name] = point[start:end].reshape(shape)
            start = end
        return SimpleNamespace(**variables), start


def make_data(n_rows: int, n_groups: int) -> Any:
    rng = np.random.default_rng(n_rows)
    ends = np.r_[np.sort(rng.integers(0, n_rows + 1, n_groups - 1)), n_rows]
    return SimpleNamespace(
        N=n_rows,
        J=n_groups,
        I=2,
        x=rng.normal(size=n_rows),
        y=rng.normal(size=n_rows),
        w=rng.normal(size=n_groups),
        person=rng.integers(1, n_groups + 1, n_rows),
        rival=rng.integers(1, n_groups + 1, n_rows),
        item=rng.integers(1, 3, n_rows),
        first=np.r_[0, ends[:-1]] + 1,
        last=ends,
    )


def normal(x: Any) -> Any:
    return -0.5 * np.sum(x * x)


def bounded(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    z, v = d.x + np.exp(p.z), p.a + np.exp(p.s) * p.v
    density = np.sum(p.z) + p.s + d.N * p.s + normal(z) + normal(v) + normal(d.y - z * v - p.b)
    return density, {"z": z, "v": v, "both": z + v, "sorted": np.sort(z), "top": v[0]}


def matrices(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    wide, tall = p.wide.T, p.tall.T
    rising = np.cumsum(np.c_[p.rising[:, 0], np.exp(p.rising[:, 1])], axis=1)
    mean = p.b @ wide + tall @ p.b[:2] + rising[:, 1] * d.x
    density = normal(wide) + normal(tall) + np.sum(p.rising[:, 1]) + normal(d.y - mean)
    return density, {"wide": wide, "tall": tall, "rising": rising}


def crossed(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    ability, slope = np.exp(p.ability), p.slopes.T
    mean = (ability + slope[0] + d.w)[d.person - 1] * d.x + slope[1, d.person - 1] - p.b[d.item - 1]
    mean = mean + np.r_[0, d.y[:-1]] + 0.01 * np.arange(1, d.N + 1)
    priors = np.sum(p.ability) + normal(ability) + normal(slope)
    return priors + normal(d.y - mean), {
        "fitted": ability[d.person - 1] * d.x,
        "gap": slope[1, d.rival - 1] - slope[:, d.person - 1].sum(0),
        "spread": np.sum((ability[d.rival - 1] - ability[-1]) ** 2),
    }


def helmert(free: Any) -> Any:
    """By the basis of Stan's reference manual."""
    n = len(free)
    basis = [np.r_[np.ones(i), -i, np.zeros(n - i)] / np.sqrt(i * (i + 1)) for i in range(1, n + 1)]
    return free @ np.array(basis)


def neighbours(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    field = helmert(p.field)
    density = normal(field[d.person - 1] - field[d.rival - 1]) + normal(d.w - p.a * field)
    return density, {"field": field}


def walk(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    level = p.level
    density = normal(level[0] - p.a) + normal(level[2:] - 2 * level[1:-1] + level[:-2])
    density += normal(d.y - level[:, 0]) + normal(level[-1, 1] * level[1, 0])
    return density, {"end": level[-1], "steps": np.diff(level, axis=0)}


def sums(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    terms = np.exp(p.a * d.x + p.z)
    by_item = np.array([np.sum((terms * d.y)[d.item == i]) for i in (1, 2)])
    density = normal(p.z) + normal(np.sum(p.z)) - 3 * np.log(np.sum(terms))
    return density + normal(0.1 * by_item) + normal(d.y - terms / np.mean(terms)), {}


def risk_sets(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    eta = p.a * d.x + p.b * d.y
    at_risk = np.cumsum(np.exp(eta))
    return np.sum(d.y * (eta - np.log(at_risk))) - np.sum(
        np.log(at_risk[d.last[d.last > 0] - 1])
    ), {}


def recur(factors: Any, terms: Any, state: Any = 0) -> Any:
    states = []
    for factor, term in zip(*np.broadcast_arrays(factors, terms), strict=True):
        state = factor * state + term
        states.append(state)
    return np.array(states)


def volatility(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    h = recur(p.phi, np.r_[p.shock[0] / np.exp(p.phi), p.shock[1:]]) + p.mu
    return normal(p.shock) + normal(d.y - h), {"h": h}


def recurrences(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    gain = p.a * np.tanh(d.x)
    back = recur(1 - gain[::-1], (gain * p.z)[::-1], p.b)[::-1]
    level = recur(p.a, np.r_[p.b, (p.b - p.a * p.b + p.z)[1:]])
    errors = recur(-p.b, d.y - p.a * d.x)
    density = normal(back - d.y) + normal(back[0]) + normal(level - d.x) + normal(errors)
    smooth = recur(np.tanh(d.x), p.z * d.w[d.person - 1], p.b)
    values = {"total": np.cumsum(p.z), "smooth": smooth, "state": smooth[-1]}
    values["damped"] = recur(p.a, np.r_[p.b, p.z[1:]])
    return density + normal(np.r_[0, errors[:-1]] * d.x), values


def slices(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    mu = np.full(d.N, p.a)
    for j in range(d.J):
        rows = slice(d.first[j] - 1, min(d.last[j] + 2, d.N - 1))
        mu[rows] = np.cumsum(np.exp(p.u[j] * d.x[rows]))
    return normal(p.u) + normal(d.y - mu), {
        "mu": mu,
        "scaled": np.repeat(p.u, d.last - d.first + 1) * d.y,
    }


def imputed(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    filled = d.x.astype(p.missing.dtype)
    for row, value in zip(d.rival, p.missing, strict=False):
        filled[row - 1] = value
    return normal(p.missing) + normal(d.y - filled), {"filled": filled}


def classes(d: Any, p: Any) -> tuple[Any, dict[str, Any]]:
    fit = np.outer(p.u, p.b)
    np.add.at(fit, d.person - 1, -0.5 * (d.y[:, None] - np.outer(p.u[d.person - 1], p.b)) ** 2)
    np.add.at(fit[:, 0], d.rival - 1, d.x * p.u[d.rival - 1])
    return np.sum(np.log(np.sum(np.exp(fit), axis=1))), {"fit": fit}


CASES = {
    "bounds and offsets for each row": Case(
        """parameters {
          real a;
          vector<lower=x>[N] z;
          real<lower=0> s;
          array[N] real<offset=a, multiplier=s> v;
          real b;
        }
        transformed parameters { vector[N] both = z + to_vector(v); }
        model { z ~ std_normal(); v ~ std_normal(); y ~ normal(z .* to_vector(v) + b, 1); }
        generated quantities { vector[N] sorted = sort_asc(z); real top = v[1]; }""",
        "a z:N s v:N b",
        bounded,
        "z v",
        gathered="z",
    ),
    "matrices along either axis": Case(
        """parameters {
          matrix[3, N] wide; vector[3] b; matrix[N, 2] tall; array[N] ordered[2] rising;
        }
        model {
          to_vector(wide) ~ std_normal();
          to_vector(tall) ~ std_normal();
          for (n in 1:N)
            y[n] ~ normal(b' * wide[:, n] + tall[n] * b[1:2] + rising[n, 2] * x[n], 1);
        }""",
        "wide:N:3 b:3 tall:2:N rising:N:2",
        matrices,
        "wide tall rising",
    ),
    "a variable that is sorted stays shared": Case(
        """parameters { vector[N] z; vector[J] u; }
        model { y ~ normal(sort_asc(z), 1); u ~ std_normal(); }""",
        "z:N u:J",
        lambda d, p: (normal(d.y - np.sort(p.z)) + normal(p.u), {"u": p.u}),
        "u",
    ),
    "crossed groups in any order": Case(
        """parameters { vector<lower=0>[J] ability; vector[I] b; matrix[2, J] slopes; }
        model {
          ability ~ std_normal();
          to_vector(slopes) ~ std_normal();
          for (n in 1:N)
            y[n] ~ normal((ability[person[n]] + slopes[1, person[n]] + w[person[n]]) * x[n]
                          + slopes[2, person[n]] - b[item[n]] + (n > 1 ? y[n - 1] : 0)
                          + 0.01 * n, 1);
        }
        generated quantities {
          vector[N] fitted = ability[person] .* x, gap;
          for (n in 1:N) gap[n] = slopes[2, rival[n]] - sum(slopes[:, person[n]]);
          real spread = sum(square(ability[rival] - ability[J]));
        }""",
        "ability:J b:I slopes:J:2",
        crossed,
        "ability slopes",
    ),
    "effects for rows and for groups": Case(
        """parameters { vector[J] u; vector[N] z; }
        model { u ~ std_normal(); y ~ normal(u[person] + z, 1); }""",
        "u:J z:N",
        lambda d, p: (normal(p.u) + normal(d.y - p.u[d.person - 1] - p.z), {}),
        "z",
    ),
    "neighbours that sum to zero": Case(
        """parameters { sum_to_zero_vector[J] field; real a; }
        model {
          target += -0.5 * dot_self(field[person] - field[rival]);
          w ~ normal(a * field, 1);
        }""",
        "field:J-1 a",
        neighbours,
        "field",
        "exchange scan all-reduce",
    ),
    "a random walk": Case(
        """parameters { real a; array[N] vector[2] level; }
        model {
          level[1] ~ normal(a, 1);
          for (n in 3:N) level[n] ~ normal(2 * level[n - 1] - level[n - 2], 1);
          for (n in 1:N) y[n] ~ normal(level[n, 1], 1);
          target += -0.5 * square(level[N, 2] * level[2, 1]);
        }
        generated quantities {
          vector[2] end = level[N];
          array[N - 1] vector[2] steps;
          for (n in 2:N) steps[n - 1] = level[n] - level[n - 1];
        }""",
        "a level:N:2",
        walk,
        "level",
        "exchange all-reduce",
    ),
    "sums that are used nonlinearly": Case(
        """parameters { real a; vector[N] z; }
        model {
          vector[N] terms = exp(a * x + z);
          vector[2] by_item = zeros_vector(2);
          for (n in 1:N) by_item[item[n]] += terms[n] * y[n];
          z ~ std_normal();
          sum(z) ~ std_normal();
          target += -3 * log_sum_exp(a * x + z);
          by_item ~ normal(0, 10);
          y ~ normal(terms / mean(terms), 1);
        }""",
        "a z:N",
        sums,
        "z",
        "all-reduce",
    ),
    "risk sets": Case(
        """parameters { real a, b; }
        model {
          vector[N] eta = a * x + b * y;
          vector[N] at_risk = cumulative_sum(exp(eta));
          target += dot_product(y, eta - log(at_risk));
          for (j in 1:J) if (last[j] > 0) target += -log(at_risk[last[j]]);
        }""",
        "a b",
        risk_sets,
        "",
        "exchange scan",
    ),
    "an autoregression": Case(
        """parameters { real mu, phi; vector[N] shock; }
        transformed parameters {
          vector[N] h = shock;
          h[1] /= exp(phi);
          for (t in 2:N) h[t] += phi * h[t - 1];
          h += mu;
        }
        model { shock ~ std_normal(); y ~ normal(h, 1); }""",
        "mu phi shock:N",
        volatility,
        "shock",
        "scan all-reduce",
    ),
    "recurrences in both directions": Case(
        """parameters { real a, b; vector[N] z; }
        model {
          vector[N] level;
          real back = b, error = 0;
          for (i in 1:N) {
            back += a * tanh(x[N + 1 - i]) * (z[N + 1 - i] - back);
            y[N + 1 - i] ~ normal(back, 1);
          }
          back ~ std_normal();
          level[1] = b;
          for (n in 2:N) level[n] = b + a * (level[n - 1] - b) + z[n];
          x ~ normal(level, 1);
          for (n in 1:N) {
            target += -0.5 * square(error * x[n]);
            error = y[n] - (a * x[n] + b * error);
            error ~ std_normal();
          }
        }
        generated quantities {
          vector[N] total = cumulative_sum(z), smooth, damped;
          damped[1] = b;
          for (n in 2:N) damped[n] = a * damped[n - 1] + z[n];
          real state = b;
          for (n in 1:N) {
            state = tanh(x[n]) * state + z[n] * w[person[n]];
            smooth[n] = state;
          }
        }""",
        "a b z:N",
        recurrences,
        "z",
        "exchange scan all-reduce",
    ),
    "a recurrence that starts afresh from no value": Case(
        """parameters { real a; }
        model {
          real state;
          for (n in 1:N) {
            state = (n == 1 || item[n] == 2 ? 0 : a * state) + a * x[n];
            y[n] ~ normal(state, 1);
          }
        }""",
        "a",
        lambda d, p: (normal(d.y - recur(p.a * (d.item == 1), p.a * d.x)), {}),
        "",
        "scan",
    ),
    "slices that overlap and leave a row out": Case(
        """parameters { real a; vector[J] u; }
        transformed parameters {
          vector[N] mu = rep_vector(a, N);
          for (j in 1:J) {
            int end = min(last[j] + 2, N - 1);
            mu[first[j]:end] = cumulative_sum(exp(u[j] * x[first[j]:end]));
          }
        }
        model { u ~ std_normal(); y ~ normal(mu, 1); }
        generated quantities {
          vector[N] scaled;
          int place = 1;
          for (j in 1:J)
            for (i in first[j]:last[j]) { scaled[place] = u[j] * y[place]; place += 1; }
        }""",
        "a u:J",
        slices,
        "u",
        "exchange",
    ),
    "missing values, whose number the transformed data compute": Case(
        """transformed data { int M = J - 1; array[M] int rows = rival[1:M]; }
        parameters { vector[M] missing; }
        transformed parameters {
          vector[N] filled = x;
          filled[rows] = missing;
        }
        model {
          missing ~ std_normal();
          y ~ normal(filled, 1);
        }""",
        "missing:J-1",
        imputed,
        "missing",
        "exchange",
    ),
    "sums by group that are used nonlinearly": Case(
        """parameters { vector[J] u; vector[2] b; }
        transformed parameters {
          array[J] vector[2] fit;
          for (j in 1:J) fit[j] = u[j] * b;
          for (n in 1:N) fit[person[n]] += -0.5 * square(y[n] - u[person[n]] * b);
          for (n in 1:N) fit[rival[n], 1] += x[n] * u[rival[n]];
        }
        model { for (j in 1:J) target += log_sum_exp(fit[j]); }""",
        "u:J b:2",
        classes,
        "u",
        "exchange",
        gathered="u",
    ),
}
