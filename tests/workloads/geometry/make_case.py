#!/usr/bin/env python3
"""Write simulated data for one hierarchical case: make_case.py CASE OUT.json

The same arguments always give the same data.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Data = dict[str, Any]
Array = NDArray[np.float64]


def design(rng: Generator, n: int, k: int) -> tuple[Array, Array]:
    """Predictors, and their part of the linear predictor."""
    x = rng.normal(size=(n, k))
    return x, x @ rng.normal(0, 0.7 / np.sqrt(k), k)


def groups(rng: Generator, trials: Any, tau: float = 0.8) -> Data:
    chance = 1 / (1 + np.exp(0.5 - rng.normal(0, tau, len(trials))))
    return {"J": len(trials), "n": trials, "y": rng.binomial(trials, chance)}


def two_way(rng: Generator, levels: int) -> Data:
    a, b = rng.integers(levels, size=(2, 10 * levels))
    y = rng.normal(1 + rng.normal(size=levels)[a] + rng.normal(size=levels)[b])
    return {"N": 10 * levels, "L": levels, "a": a + 1, "b": b + 1, "y": y}


def slopes(rng: Generator, n: int) -> Data:
    g = n // 200
    group, (x, eta) = rng.integers(g, size=n), design(rng, n, 5)
    effect = rng.multivariate_normal([0, 0], [[0.49, 0.1], [0.1, 0.09]], g)[group]
    mean = np.exp(1.5 + eta + effect[:, 0] + effect[:, 1] * x[:, 0])
    y = rng.poisson(rng.gamma(8, mean / 8))
    return {"N": n, "G": g, "K": 5, "group": group + 1, "X": x, "y": y}


def irt(rng: Generator, n: int) -> Data:
    j, i = n // 20, 200
    person, item = np.repeat(np.arange(j), 20), rng.integers(i, size=n)
    eta = rng.lognormal(0, 0.3, i)[item] * (rng.normal(size=j)[person] - rng.normal(size=i)[item])
    y = (rng.random(n) < 1 / (1 + np.exp(-eta))).astype(int)
    return {"N": n, "J": j, "I": i, "person": person + 1, "item": item + 1, "y": y}


def overdispersed(rng: Generator, n: int) -> Data:
    x, eta = design(rng, n, 8)
    return {"N": n, "K": 8, "X": x, "y": rng.poisson(np.exp(1 + eta + rng.normal(0, 0.5, n)))}


def areas(rng: Generator, side: int) -> Data:
    n = side * side
    cell = np.arange(n).reshape(side, side) + 1
    left = np.r_[cell[:, :-1].ravel(), cell[:-1].ravel()]
    right = np.r_[cell[:, 1:].ravel(), cell[1:].ravel()]
    log_expected, wave = rng.normal(2, 0.5, n), np.sin(np.arange(side) / 5)
    y = rng.poisson(
        np.exp(log_expected + 0.4 * np.outer(wave, wave).ravel() + rng.normal(0, 0.2, n))
    )
    edges = {"E": len(left), "left": left, "right": right}
    return {"N": n, **edges, "log_expected": log_expected, "y": y}


def volatility(rng: Generator, n: int) -> Data:
    h = rng.normal(0, 0.2, n)
    for t in range(1, n):
        h[t] += 0.95 * h[t - 1]
    return {"T": n, "y": rng.normal(0, np.exp((h - 1) / 2))}


# Each case's program, and its data.
CASES: dict[str, tuple[str, Callable[[Generator], Data]]] = {
    "groups-200": ("noncentred", lambda rng: groups(rng, [200] * 50)),
    "groups-20000": ("noncentred", lambda rng: groups(rng, [20_000] * 50)),
    "groups-2000000": ("noncentred", lambda rng: groups(rng, [2_000_000] * 50)),
    "groups-skewed": (
        "noncentred",
        lambda rng: groups(rng, 1 + rng.lognormal(3, 2.5, 200).astype(int)),
    ),
    "groups-5": ("centred", lambda rng: groups(rng, [5] * 100, 0.3)),
    "two-way-500": ("two_way", lambda rng: two_way(rng, 500)),
    "two-way-5000": ("two_way", lambda rng: two_way(rng, 5000)),
    "slopes": ("slopes", lambda rng: slopes(rng, 20_000)),
    "irt": ("irt", lambda rng: irt(rng, 40_000)),
    "overdispersed": ("overdispersed", lambda rng: overdispersed(rng, 5000)),
    "areas": ("areas", lambda rng: areas(rng, 30)),
    "volatility": ("volatility", lambda rng: volatility(rng, 2000)),
}


def find_program(case: str) -> Path:
    return Path(__file__).resolve().with_name(f"{CASES[case][0]}.stan")


def write(case: str, path: Path) -> None:
    data = CASES[case][1](np.random.default_rng(1))
    path.write_text(json.dumps({key: np.asarray(value).tolist() for key, value in data.items()}))


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in CASES:
        sys.exit(f"{__doc__}\nThe cases are {', '.join(CASES)}.")
    write(sys.argv[1], Path(sys.argv[2]))
