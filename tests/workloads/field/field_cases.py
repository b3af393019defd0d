"""Simulates data for the programs in this folder, and for some in ../geometry."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Data = dict[str, Any]
Random = np.random.Generator


def coin(rng: Random, eta: Array) -> Array:
    heads: Array = (rng.random(eta.shape) < 1 / (1 + np.exp(-eta))).astype(int)
    return heads


def pick(rng: Random, logits: Array) -> Array:
    chosen: Array = (logits + rng.gumbel(size=logits.shape)).argmax(-1) + 1
    return chosen


def design(rng: Random, n: int, k: int) -> tuple[Array, Array]:
    x = rng.normal(size=(n, k))
    return x, x @ rng.normal(0, 0.7 / np.sqrt(k), k)


def overdispersed(rng: Random, n: int) -> Data:
    x, eta = design(rng, n, 8)
    return {"N": n, "K": 8, "X": x, "y": rng.poisson(np.exp(1 + eta + rng.normal(0, 0.5, n)))}


def irt(rng: Random, n: int) -> Data:
    j, i = n // 20, 200
    person, item = np.repeat(np.arange(j), 20), rng.integers(i, size=20 * j)
    eta = rng.lognormal(0, 0.3, i)[item] * (rng.normal(size=j)[person] - rng.normal(size=i)[item])
    return {
        "N": 20 * j,
        "J": j,
        "I": i,
        "person": person + 1,
        "item": item + 1,
        "y": coin(rng, eta),
    }


def learning(rng: Random, n: int) -> Data:
    m, everyone = n // 100, np.arange(n // 100)
    rate, gain = rng.beta(4, 8, m), rng.lognormal(0.7, 0.3, m)
    value, choice, reward = np.zeros((m, 2)), np.empty((m, 120), int), np.empty((m, 120))
    for t in range(120):
        choice[:, t] = pick(rng, gain[:, None] * value)
        reward[:, t] = np.where(
            rng.random(m) < np.where(choice[:, t] == 1 + t // 30 % 2, 0.8, 0.2), 1, -1
        )
        value[everyone, choice[:, t] - 1] += rate * (
            reward[:, t] - value[everyone, choice[:, t] - 1]
        )
    return {
        "M": m,
        "T": 120,
        "trials": rng.integers(80, 121, m),
        "choice": choice,
        "reward": reward,
    }


def volatility(rng: Random, n: int) -> Data:
    h = rng.normal(0, 0.2, n)
    for t in range(1, n):
        h[t] += 0.95 * h[t - 1]
    return {"T": n, "y": rng.normal(0, np.exp((h - 1) / 2))}


def areas(rng: Random, n: int, width: int = 0) -> Data:
    """A square, unless it is given a width."""
    height, width = (n // width, width) if width else (int(np.sqrt(n)),) * 2
    cell = np.arange(height * width).reshape(height, width) + 1
    left, right = (
        np.r_[cell[:, :-1].ravel(), cell[:-1].ravel()],
        np.r_[cell[:, 1:].ravel(), cell[1:].ravel()],
    )
    log_expected = rng.normal(2, 0.5, cell.size)
    waves = np.outer(np.sin(np.arange(height) / 5), np.sin(np.arange(width) / 5))
    y = rng.poisson(np.exp(log_expected + 0.4 * waves.ravel() + rng.normal(0, 0.2, cell.size)))
    return {
        "N": cell.size,
        "E": len(left),
        "left": left,
        "right": right,
        "log_expected": log_expected,
        "y": y,
    }


def cox(rng: Random, n: int) -> Data:
    x, eta = design(rng, n, 20)
    death, exit_ = rng.exponential(np.exp(-eta)), rng.exponential(1, n)
    order = np.argsort(-np.minimum(death, exit_))
    return {"N": n, "K": 20, "X": x[order], "event": (death < exit_)[order].astype(float)}


def selection(rng: Random, n: int) -> Data:
    m = max(n // 2000, 2)
    found = rng.normal(0, 2, 4 * n)
    found = found[rng.random(4 * n) < 1 / (1 + np.exp(-found))][: n // 2]
    return {
        "M": m,
        "S": 1000,
        "N": len(found),
        "samples": rng.normal(rng.normal(0.8, 0.9, (m, 1)), 0.4, (m, 1000)),
        "found": found,
    }


def dosing(rng: Random, n: int) -> Data:
    m, times = n // 8, np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6])
    dose, ka, vmax = rng.uniform(8, 16, m), rng.lognormal(0, 0.3, m), rng.lognormal(0, 0.2, m)
    x, seen, h = np.zeros(m), [], 1e-3
    for step in range(6000):
        x = x + h * (ka * dose * np.exp(-ka * (step + 0.5) * h) - vmax * x / (1 + x))
        if np.isclose(times, (step + 1) * h).any():
            seen.append(x)
    return {
        "M": m,
        "T": 8,
        "times": times,
        "dose": dose,
        "y": np.array(seen).T * rng.lognormal(0, 0.1, (m, 8)),
    }


def shuffled_irt(rng: Random, n: int) -> Data:
    data = irt(rng, n)
    order = rng.permutation(data["N"])
    return data | {name: data[name][order] for name in ("person", "item", "y")}


# Each case's program, its simulation, and its size at scale 1.
CASES: dict[str, tuple[str, Callable[[Random, int], Data], int]] = {
    "overdispersed": ("overdispersed", overdispersed, 10**6),
    "irt": ("irt", irt, 10**6),
    "shuffled_irt": ("irt", shuffled_irt, 10**6),
    "learning": ("learning", learning, 200_000),
    "volatility": ("volatility", volatility, 10**6),
    "areas": ("areas", areas, 250_000),
    "cox": ("cox", cox, 500_000),
    "selection": ("selection", selection, 10**6),
    "dosing": ("dosing", dosing, 4000),
}


def program_of(case: str) -> Path:
    return next(Path(__file__).parents[1].glob(f"*/{CASES[case][0]}.stan"))


def write_case(case: str, scale: float, path: Path) -> Path:
    _, simulate, size = CASES[case]
    with h5py.File(path, "w") as file:
        for name, value in simulate(np.random.default_rng(1), int(size * scale)).items():
            array = np.asarray(value)
            file[name] = array.astype(np.int32) if array.dtype.kind == "i" else array
    return path
