"""The transform, written from its description in docs/formats.md."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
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


class Transform(NamedTuple):
    words: Array
    vectors: Array = np.empty((0, 0))
    local: NDArray[np.int64] = np.empty(0, int)  # the places of the local parameters


def read(trace: Path) -> Transform:
    with h5py.File(trace) as file:
        group = file["adaptation"]
        if "transform_vectors" not in group:
            return Transform(group["transform"][:])
        local = [np.arange(first, first + a * b) for first, a, b in group["local_variables"]]
        return Transform(group["transform"][:], group["transform_vectors"][:], np.hstack(local))


def values(t: Transform, block: Array, place: NDArray[np.int64], where: float) -> Array:
    """One of the block's arrays."""
    array, field = (int(where), 0) if where >= 0 else divmod(int(-1 - where), 4)
    if block[3] >= 0:
        found = record(t.words, array, block[2])
    else:
        found = t.vectors[array, np.searchsorted(t.local, place)]
    if where >= 0:
        return found
    bits = found.view(np.uint64) >> np.uint64(48 - 16 * field) << np.uint64(48)
    return bits.view(np.float64)


def columns_of(t: Transform, block: Array, place: NDArray[np.int64]) -> Array:
    if block[3] >= 0:
        return record(t.words, block[8], 4 * block[2]).reshape(4, -1).copy()
    return np.array([values(t, block, place, k) if k < block[8] else 0 * place for k in range(4)])


def to_program(t: Transform, position: Array) -> Array:
    words, shared = t.words, np.delete(np.arange(position.size), t.local)
    n_effects, n_directions, directions, n_warps, warps = words[1:6]
    z = position[shared]
    for parameter, centre, width, skew in record(words, warps, 4 * n_warps).reshape(-1, 4):
        z[int(parameter)] += width * skew * (1 - np.hypot(1, (z[int(parameter)] - centre) / width))
    ranges = [(b[0] + b[1] * np.arange(b[2])).astype(int) for b in blocks(words)]
    places = [r if b[3] < 0 else shared[r] for r, b in zip(ranges, blocks(words), strict=True)]
    y, x = position.copy(), position.copy()
    x[shared] = z
    stretched = np.concatenate(places)[: int(n_effects)]
    for k in range(int(n_directions)):
        direction = record(words, directions + k * (n_effects + 1), n_effects + 1)
        y[stretched] += direction[0] * direction[1:] * (direction[1:] @ y[stretched])
        z = np.append(z, direction[1:] @ y[stretched])
    effects: list[Array] = []
    standard: list[Array] = []
    for place, block in zip(places, blocks(words), strict=True):
        unit, n_earlier, factors, _, _, link = block[4:]
        sums = columns_of(t, block, place)
        for column, source, parents, weights, centre, reach in links(words, link):
            value = effects[int(source)] if parents else z[int(source)]
            if parents > 0:
                value = value[values(t, block, place, parents).astype(int)]
            if reach:
                value = centre + (value - centre) / np.hypot(1, (value - centre) / reach)
            sums[int(column)] += values(t, block, place, weights) * value
        *row, scale = (factor(words, factors + 3 * k, z) for k in range(int(n_earlier) + 1))
        for entry, earlier in zip(row, standard[len(standard) - len(row) :], strict=True):
            sums[LOCATION] += entry * earlier
        width = (sums[CURVATURE] + scale**-2) ** -0.5
        mean = (sums[PULL] - sums[CURVATURE] * sums[LOCATION]) * width**2
        deviation = np.exp(sums[LOG_GAIN]) * (mean + y[place] * width)
        effects.append(sums[LOCATION] + deviation)
        standard.append(deviation / scale)
        x[place] = unit * standard[-1] if unit else effects[-1]
    return x


def jacobian(t: Transform, z: Array) -> Array:
    steps = 1e-5 * np.eye(z.size)
    return np.array([to_program(t, z + s) - to_program(t, z - s) for s in steps]).T / 2e-5
