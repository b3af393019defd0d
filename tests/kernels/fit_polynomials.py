"""Derives the approximations of kernels/math/special_fits.h. It takes about a minute:

python tests/kernels/fit_polynomials.py | clang-format > kernels/math/special_fits.h
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from mpmath import mp

Real = Any  # mpmath has no type annotations
N_POINTS = 160
N_ROUNDS = 25


@dataclass(frozen=True)
class Fit:
    """A polynomial, or a ratio of two, with close to the least maximum relative error."""

    name: str
    meaning: str
    function: Callable[[Real], Real]
    low: float
    high: float
    n_numerator: int
    n_denominator: int = 1


def exp_rest(r: Real) -> Real:
    return (mp.expm1(r) - r) / r**2


def log_rest(z: Real) -> Real:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def erfcx(x: Real) -> Real:
    return mp.exp(x * x) * mp.erfc(x)


def lgamma_without_zeros(t: Real) -> Real:
    return mp.loggamma(1 + t) / (t * (t - 1))


def digamma_zero() -> Real:
    return mp.findroot(mp.digamma, 1.46) - 1


def digamma_without_zero(t: Real) -> Real:
    return mp.digamma(1 + t) / (t - digamma_zero())


def lgamma_rest(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_rest(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return (mp.log(x) - 0.5 / x - mp.digamma(x)) / z


def trigamma_rest(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return (x * mp.polygamma(1, x) - 1 - 0.5 / x) / z


def quantile_centre(t: Real) -> Real:
    q = mp.sqrt(mp.mpf(9) / 64 - t)
    return mp.sqrt(2) * mp.erfinv(2 * q) / q


def quantile_tail(t: Real) -> Real:
    r = t + 1.375
    return mp.findroot(lambda x: mp.log(mp.ncdf(-x)) + r * r, 1.4 * r - 1 / r)


FITS = [
    Fit("EXP", "(e^x - 1 - x) / x^2", exp_rest, -0.3467, 0.3467, 11),
    Fit("EXP_QUICK", "The same, enough for e^x", exp_rest, -0.3467, 0.3467, 10),
    Fit("EXP_NARROW", "The same", exp_rest, -0.0434, 0.0434, 6),
    Fit("LOG", "(2 atanh(s) - 2 s) / s^3 with x = s^2", log_rest, 0, 0.0401, 7),
    Fit("ERFCX", "exp(x^2) erfc(x)", erfcx, 0, mp.inf, 11, 12),
    Fit("LGAMMA", "lgamma(1 + x) / (x (x - 1))", lgamma_without_zeros, 0, 7, 10, 10),
    Fit("DIGAMMA", "digamma(1 + x) / (x - its zero)", digamma_without_zero, 0, 8, 9, 9),
    Fit("LGAMMA_REST", "y (lgamma(y) - Stirling's formula) with x = 1 / y^2",
        lgamma_rest, 0, 1 / 64, 7),
    Fit("DIGAMMA_REST", "y^2 (log y - 1 / 2y - digamma(y)) with x = 1 / y^2",
        digamma_rest, 0, 1 / 64, 7),
    Fit("TRIGAMMA_REST", "y^2 (y trigamma(y) - 1 - 1 / 2y) with x = 1 / y^2",
        trigamma_rest, 0, 1 / 64, 7),
    Fit("QUANTILE_CENTRE", "inv_Phi(1/2 + q) / q with x = 9/64 - q^2",
        quantile_centre, 0, 9 / 64, 8, 8),
    Fit("QUANTILE_TAIL", "-inv_Phi(exp(-(x + 11/8)^2))", quantile_tail, 0, 26, 13, 12),
]  # fmt: skip


def sample_points(fit: Fit) -> list[Real]:
    """Chebyshev nodes; on a long interval from 0, those of x / (x + 3)."""
    nodes = [(1 - mp.cospi(mp.mpf(i + 0.5) / N_POINTS)) / 2 for i in range(N_POINTS)]
    if fit.high < 1:
        return [fit.low + (fit.high - fit.low) * node for node in nodes]
    end = 1 / (1 + 3 / mp.mpf(fit.high))
    return [3 * end * node / (1 - end * node) for node in nodes]


def evaluate(coefficients: list[Real], x: Real) -> Real:
    return mp.fsum(c * x**k for k, c in enumerate(coefficients))


def solve(fit: Fit) -> tuple[list[Real], list[Real], Real]:
    """Returns numerator, denominator and error.

    Least squares on P - f Q, divided by the last round's f Q (Sanathanan and Koerner), with
    weights that grow where the error is large (Lawson).
    """
    xs = sample_points(fit)
    ys = [fit.function(x) for x in xs]
    columns = [[x**k for x in xs] for k in range(fit.n_numerator)]
    for k in range(1, fit.n_denominator):
        columns.append([-y * x**k for x, y in zip(xs, ys, strict=True)])
    weights = [mp.one] * N_POINTS
    qs = [(1 + x) ** (fit.n_denominator - 1) for x in xs]
    for round_ in range(N_ROUNDS):
        scales = [w / (y * q) ** 2 for w, y, q in zip(weights, ys, qs, strict=True)]
        scaled = [[s * v for s, v in zip(scales, column, strict=True)] for column in columns]
        normal = mp.matrix([[mp.fdot(row, column) for column in columns] for row in scaled])
        solution = list(mp.lu_solve(normal, [mp.fdot(row, ys) for row in scaled]))
        p, q = solution[: fit.n_numerator], [mp.one, *solution[fit.n_numerator :]]
        qs = [evaluate(q, x) for x in xs]
        errors = [abs(evaluate(p, x) / (d * y) - 1) for x, y, d in zip(xs, ys, qs, strict=True)]
        if round_ >= 5:
            weights = [w * e / max(errors) for w, e in zip(weights, errors, strict=True)]
    return p, q, max(errors)


def literals(values: list[Real]) -> str:
    return ", ".join(repr(float(value)) for value in values)


def macro(name: str, coefficients: list[Real]) -> str:
    return (
        f"#define LEAP_{name}(x) LEAP_POLYNOMIAL_{len(coefficients)}(x, {literals(coefficients)})"
    )


def split(name: str, value: Real, n_bits: int) -> Iterator[str]:
    with mp.workprec(n_bits):
        high = +value
    yield f"#define LEAP_{name}_HIGH ({literals([high])})"
    yield f"#define LEAP_{name}_LOW ({literals([value - high])})"


def constants() -> dict[str, Real]:
    return {
        "PI": mp.pi,
        "INV_SQRT_PI": 1 / mp.sqrt(mp.pi),
        "LOG_SQRT_2_PI": mp.log(2 * mp.pi) / 2,
        "LOG_2": mp.log(2),
        "LOG2_E": 1 / mp.log(2),
    }


def lines() -> Iterator[str]:
    yield "/* Polynomial and rational approximations, for scalars and vectors alike."
    yield " * Written by tests/kernels/fit_polynomials.py. Errors are relative, before rounding. */"
    yield "#ifndef LEAP_KERNELS_MATH_SPECIAL_FITS_H\n#define LEAP_KERNELS_MATH_SPECIAL_FITS_H\n"
    yield "/* a + b x + ..., by Horner's rule in x^2, which halves the chain of dependent steps. */"
    yield "#define LEAP_POLYNOMIAL_1(x, a) (a)"
    yield "#define LEAP_POLYNOMIAL_2(x, a, b) ((a) + (b) * (x))"
    for n in range(3, max(max(fit.n_numerator, fit.n_denominator) for fit in FITS) + 1):
        rest = f"(x) * (x) * LEAP_POLYNOMIAL_{n - 2}(x, __VA_ARGS__)"
        yield f"#define LEAP_POLYNOMIAL_{n}(x, a, b, ...) ((a) + (b) * (x) + {rest})"
    yield ""
    for name, value in constants().items():
        yield f"#define LEAP_{name} {literals([value])}"
    yield "\n/* log 2. The high part times an integer below 2^20 is exact. */"
    yield from split("LOG_2", mp.log(2), 32)
    yield "\n/* The zero of digamma(1 + x). */"
    yield from split("DIGAMMA_ZERO", digamma_zero(), 53)
    yield "\n/* 2^(i / 8) */"
    yield f"#define LEAP_EIGHTH_POWERS {literals([2 ** (mp.mpf(i) / 8) for i in range(8)])}"
    for fit in FITS:
        p, q, error = solve(fit)
        interval = f"[{float(fit.low):g}, {float(fit.high):g}]"
        yield f"\n/* {fit.meaning}, on {interval}, to {float(error):.0e}. */"
        if len(q) == 1:
            yield macro(f"{fit.name}_FIT", p)
        else:
            yield macro(f"{fit.name}_NUMERATOR", p)
            yield macro(f"{fit.name}_DENOMINATOR", q)
    yield "\n#endif"


if __name__ == "__main__":
    mp.dps = 120
    print("\n".join(lines()))
