"""The transform, written from its description in docs/formats.md."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
CURVATURE, PULL, LOCATION, LOG_GAIN = range(4)


def record(words: Array, offset: float, length: float) -> Array:
    return words[int(offset) : int(offset + length)]


def factor(words: Array, offset: float, z: Array) -> float:
    value, n_terms, terms = record(words, offset, 3)
    for parameter, rate, slope, bend, sign in record(words, terms, 5 * n_terms).reshape(-1, 5):
        t = rate * z[int(parameter)]
        value *= np.exp(slope * t + bend * np.logaddexp(0, t)) * [1, np.tanh(t / 2), t][int(sign)]
    return float(value)


def links(words: Array, offset: float) -> Iterator[Array]:
    while offset:
        *link, offset = record(words, offset, 7)
        yield np.array(link)


def blocks(words: Array) -> Array:
    return record(words, 7, 10 * words[0]).reshape(-1, 10)


def to_program(words: Array, z: Array) -> Array:
    n_effects, n_directions, directions, n_warps, warps = words[1:6]
    z = z.copy()
    for parameter, centre, width, skew in record(words, warps, 4 * n_warps).reshape(-1, 4):
        z[int(parameter)] += width * skew * (1 - np.hypot(1, (z[int(parameter)] - centre) / width))
    places = [(b[0] + b[1] * np.arange(b[2])).astype(int) for b in blocks(words)]
    y, x = z[np.concatenate(places)], z.copy()
    for k in range(int(n_directions)):
        direction = record(words, directions + k * (n_effects + 1), n_effects + 1)
        y = y + direction[0] * direction[1:] * (direction[1:] @ y)
    effects: list[Array] = []
    standard: list[Array] = []
    for place, block in zip(places, blocks(words), strict=True):
        count, first, unit, n_earlier, factors, _, columns, link = block[2:]
        sums = record(words, columns, 4 * count).reshape(4, -1).copy()
        for column, source, parents, weights, centre, reach in links(words, link):
            if parents:
                value = effects[int(source)][record(words, parents, count).astype(int)]
            else:
                value = z[int(source)]
            if reach:
                value = centre + (value - centre) / np.hypot(1, (value - centre) / reach)
            sums[int(column)] += record(words, weights, count) * value
        *row, scale = (factor(words, factors + 3 * k, z) for k in range(int(n_earlier) + 1))
        for entry, earlier in zip(row, standard[len(standard) - len(row) :], strict=True):
            sums[LOCATION] += entry * earlier
        width = (sums[CURVATURE] + scale**-2) ** -0.5
        mean = (sums[PULL] - sums[CURVATURE] * sums[LOCATION]) * width**2
        deviation = np.exp(sums[LOG_GAIN]) * (mean + record(y, first, count) * width)
        effects.append(sums[LOCATION] + deviation)
        standard.append(deviation / scale)
        x[place] = unit * standard[-1] if unit else effects[-1]
    return x


def jacobian(words: Array, z: Array) -> Array:
    steps = 1e-5 * np.eye(z.size)
    return np.array([to_program(words, z + s) - to_program(words, z - s) for s in steps]).T / 2e-5
