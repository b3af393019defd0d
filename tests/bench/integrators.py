#!/usr/bin/env python3
"""Compares integrators at equal numbers of gradients, and prints a Markdown table.

The posterior is that of 1,000 logarithms of independent gamma variables, standardised. Each
trajectory starts from an exact draw, and lasts a quarter turn.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
N_PARAMETERS, N_TRIALS, DURATION, N_GRADIENTS = 1000, 2000, 1.75, 6
SHAPES = [1000, 30, 5]
# Blanes, Casas and Sanz-Serna (2014): the kicks and drifts of a step, as shares of it.
TWO, THREE, DRIFT = 0.211781, 0.11888010966548, 0.29619504261126
STAGES = {
    "Leapfrog": ([0.5, 0.5], [1.0]),
    "Two stages": ([TWO, 1 - 2 * TWO, TWO], [0.5, 0.5]),
    "Three stages": ([THREE, 0.5 - THREE, 0.5 - THREE, THREE], [DRIFT, 1 - 2 * DRIFT, DRIFT]),
}
ANGLE = DURATION / N_GRADIENTS
STAGES["Split"] = ([np.tan(ANGLE / 2) / ANGLE] * 2, [np.sin(ANGLE) / ANGLE])


def rejection(shape: float, kicks: list[float], drifts: list[float]) -> float:
    rng, scale = np.random.default_rng(1), shape**-0.5

    def energy(q: Array, p: Array) -> Array:
        return np.asarray((p**2 / 2 + np.exp(scale * q) - shape * scale * q).sum(1))

    q = np.log(rng.gamma(shape, size=(N_TRIALS, N_PARAMETERS))) / scale
    p = rng.normal(size=q.shape)
    before, step = energy(q, p), ANGLE * len(drifts)
    for _ in range(N_GRADIENTS // len(drifts)):
        for kick, drift in zip(kicks, [*drifts, 0], strict=True):
            p = p + kick * step * scale * (shape - np.exp(scale * q))
            q = q + drift * step * p
    return float(1 - np.exp(np.minimum(before - energy(q, p), 0)).mean())


if __name__ == "__main__":
    print(f"| Shape | {' | '.join(STAGES)} |\n{'|---' * (len(STAGES) + 1)}|")
    for shape in SHAPES:
        cells = (f"{rejection(shape, *stages):.1%}" for stages in STAGES.values())
        print(f"| {shape:,} | {' | '.join(cells)} |")
