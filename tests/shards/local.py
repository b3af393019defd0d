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
    has_collectives: bool = False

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
}
