"""The Wiener distribution. With fixed parameters it is held against its series in mpmath, and with
varying ones against averages of those series that take the variabilities by their definition."""

from functools import cache
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from harness import Scalar, evaluate_scalars, logp, program
from scipy import special

NAMES = ("wiener_lpdf", "wiener_lcdf_unnorm", "wiener_lccdf_unnorm")

# y, the separation, the non-decision time, the bias and the drift.
FIXED = [
    (0.25 + t * a * a, a, 0.25, beta, delta)
    for t, (a, beta, delta) in product(
        [0.002, 0.04, 0.29, 0.31, 2, 300],
        [(1.5, 0.4, 1), (0.5, 0.55, 2**-20), (3, 0.999, -6), (2, 1e-6, 14), (4, 0.7, 5)],
    )
]
# Then the variabilities of the drift, the bias and the non-decision time.
VARYING = [
    (0.9, 1.5, 0.25, 0.4, 1, 0.8, 0.2, 0.15),
    (0.3, 1.5, 0.25, 0.6, -2, 1.5, 0.3, 0.2),
    (0.26, 2, 0.25, 0.5, 3, 0.5, 0.5, 0.1),
    (0.6, 1, 0.25, 0.7, 4, 2, 0.5, 0.5),
    (9, 2, 0.25, 0.3, 0.5, 0.3, 0.1, 0.3),
    (0.9, 1.5, 0.25, 0.4, 1, 0, 0, 0.15),
    (0.9, 1.5, 0.25, 0.4, 1, 0.8, 0.2, 0),
]


def fixed_logs(y, a, tau, beta, delta):
    """The Fourier series, with enough digits for all that cancels in it early on."""
    t = y - tau
    digits = 60 + int(((a + abs(delta) * t) ** 2 / t / 4) if t < 2 * a * a else 0)
    with mp.workdps(digits):
        distance, density, late = a * (1 - beta), 0, 0
        for k in range(1, 3 + int(mp.sqrt(digits * a * a / t / 2))):
            rate = (delta**2 + (k * mp.pi / a) ** 2) / 2
            term = mp.pi / a**2 * k * mp.sinpi(k * (1 - beta)) * mp.exp(delta * distance - rate * t)
            density, late = density + term, late + term / rate
        ever = mp.expm1(-2 * delta * a * beta) / mp.expm1(-2 * delta * a)
        return [mp.log(density), mp.log(ever - late), mp.log(late)]


def rule(n, low, high):
    x, w = special.roots_sh_legendre(n)
    return low + (high - low) * x, w * (high - low)


def series(t, a, beta, delta):
    """Density and masses, in doubles: by the method of images early on, and else as above."""
    t, beta, delta = (x[..., None] for x in np.broadcast_arrays(t, beta, delta))
    distance = a * (1 - beta)
    ever = (np.expm1(-2 * delta * a * beta) / np.expm1(-2 * delta * a))[..., 0]
    if t.real.max() < a.real**2:
        r = distance + 2 * a * np.arange(-4, 4)
        density = r * np.exp(delta * (distance - delta * t / 2) - r * r / (2 * t)) / t**1.5
        sign = np.sign(r.real)
        r = sign * r
        early = sum(
            np.exp(delta * distance - v * r + special.log_ndtr((v * t - r) / t**0.5))
            for v in (delta, -delta)
        )
        early = (sign * early).sum(-1)
        return density.sum(-1) / np.sqrt(2 * np.pi), early, ever - early
    k = np.arange(1, 9)
    rate = (delta**2 + (k * np.pi / a) ** 2) / 2
    term = np.pi / a**2 * k * np.sin(np.pi * k * (1 - beta)) * np.exp(delta * distance - rate * t)
    return term.sum(-1), ever - (term / rate).sum(-1), (term / rate).sum(-1)


def varying_logs(y, a, tau, beta, delta, sv, sw, st):
    """A product rule over the delay, the start and the drift."""
    shift, by_shift = rule(20, -0.5, 0.5)
    z = np.arange(-8, 8, 0.3) + 0.013
    drifts, by_drift = delta + sv * z, np.exp(-z * z / 2) * 0.3 / np.sqrt(2 * np.pi)
    reach = 1 if st.real < (y - tau).real else (y - tau) / st
    root, by_root = rule(64, 0, 1)  # crowded towards the shortest decisions
    times, by_time = y - tau - st * reach * (1 - root**2), 2 * root * by_root * reach
    starts = (beta + sw * shift)[:, None]
    parts = series(times[:, None, None], a, starts, drifts)
    density, early, late = (by_time @ (part @ by_drift @ by_shift) for part in parts)
    if reach != 1:  # the other delays have not yet ended
        ever = np.expm1(-2 * drifts * a * starts) / np.expm1(-2 * drifts * a)
        late += (1 - reach) * (ever @ by_drift @ by_shift)
    return np.log([density, early, late])


@cache
def found(n_arguments):
    points = FIXED if n_arguments == 5 else VARYING
    return evaluate_scalars([Scalar(name, "r" * n_arguments, float, points) for name in NAMES])


def check(point, k, exact, directions, slopes, tolerances):
    """`slopes` has a row for each direction, and a column for each function."""
    for j, name in enumerate(NAMES):
        value, partials = (column[k] for column in found(len(point))[name])
        assert abs(value - exact[j]) <= tolerances[j] * (1 + abs(exact[j])), name
        allowed = 30 * tolerances[j] * (1 + np.abs(slopes[:, j]).max())
        assert np.abs(directions @ partials - slopes[:, j]).max() <= allowed, name


@pytest.mark.parametrize("point", FIXED, ids=str)
def test_fixed_parameters(point):
    x, step = [mp.mpf(v) for v in point], mp.mpf("1e-25")
    base = np.array(fixed_logs(*x))
    moved = np.array([fixed_logs(*x[:j], x[j] * (1 + step), *x[j + 1 :]) for j in range(5)])
    slopes = ((moved - base) / step).astype(float)
    check(
        point, FIXED.index(point), base.astype(float), np.diag(point), slopes, [1e-11, 1e-9, 1e-9]
    )


@pytest.mark.parametrize("point", VARYING, ids=str)
def test_varying_parameters(point):
    directions = np.random.default_rng(1).uniform(-1, 1, (2, 8))
    above, below = (
        np.array([varying_logs(*point + h * d) for d in directions]) for h in (1e-7, -1e-7)
    )
    slopes = (above - below) / 2e-7
    check(point, VARYING.index(point), (above[0] + below[0]) / 2, directions, slopes, [1e-7] * 3)


def test_vectors_are_added_and_the_precision_is_accepted():
    rows = np.array(VARYING[:2])
    drifting = sum(varying_logs(*row * [1, 1, 1, 1, 1, 1, 0, 0])[0] for row in rows)
    fixed = sum(np.array(fixed_logs(*map(mp.mpf, row[:5])), float) for row in rows)
    varying = sum(varying_logs(*row) for row in rows)
    cases = {
        "wiener_lpdf(x[1] | x[2], 0.25, x[4], to_array_1d(x[5]))": fixed[0],
        "wiener_lpdf(x[1] | x[2], x[3], x[4], x[5], x[6], 1e-4)": drifting,
        "wiener_lpdf(x[1] | x[2], x[3], x[4], x[5], x[6], x[7], x[8], 1e-4)": varying[0],
        "wiener_lcdf_unnorm(x[1], x[2], x[3], x[4], x[5], 1e-4)": fixed[1],
        "wiener_lccdf_unnorm(x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], 1e-4)": varying[2],
    }
    text = program(
        data=["array[8] vector[2] x;"],
        parameters=["real unused;"],
        generated_quantities=[f"row_vector[{len(cases)}] f = [{', '.join(cases)}];"],
    )
    (answer,) = logp(text, {"x": rows.T.tolist()}, [[0]])
    np.testing.assert_allclose(answer["f"], list(cases.values()), 1e-7)
