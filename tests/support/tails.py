"""Both tails of the gamma and beta distributions, in mpmath's numbers, to about 45 digits.

mpmath's own functions take minutes, or give up, at large shapes. These sum the continued fractions
of DLMF 8.9.2 and 8.17.22 in `decimal`, which is compiled.
"""

from collections.abc import Callable
from decimal import Decimal, localcontext
from itertools import count
from typing import Any

import mpmath as mp


def fraction(numerator: Callable[..., Decimal], *arguments: Any) -> Any:
    """1 / (1 + d(1) / (1 + d(2) / ...)) by Lentz's method, with d(n) = numerator(n, *arguments)."""
    with localcontext(prec=90):
        given = [Decimal(mp.nstr(mp.mpf(x), 85)) for x in arguments]
        value, c, d, before = Decimal(1), Decimal(1), Decimal(0), Decimal(1)
        small = Decimal("1e-62")
        for n in count(1):
            term = numerator(n, *given)
            c, d = 1 + term / c, 1 / (1 + term * d)
            value *= c * d
            change = abs(c * d - 1)
            if change + before < small:
                break
            before = change
        return 1 / mp.mpf(str(value))


def gamma_tails(a: Any, x: Any) -> tuple[Any, Any]:
    """P(a, x) and Q(a, x)."""
    a, x = mp.mpf(a), mp.mpf(x)
    power = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    if x > a + 4 * mp.sqrt(a) + 8:
        upper = power / x * fraction(lambda n, a, x: ((n + 1) // 2 - n % 2 * a) / x, a, x)
        return 1 - upper, upper
    lower = power / a * mp.hyp1f1(1, a + 1, x, maxterms=10**6)  # DLMF 8.5.1
    return lower, 1 - lower


def beta_numerator(n: int, a: Decimal, b: Decimal, x: Decimal) -> Decimal:
    m = n // 2
    return x * (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) / ((a + n - 1) * (a + n))


def beta_tails(a: Any, b: Any, p: Any, q: Any) -> tuple[Any, Any]:
    """I_x(a, b) and its complement, at x = p / (p + q)."""
    a, b, p, q = map(mp.mpf, (a, b, p, q))
    if p * (b + 1) > q * (a + 1):
        upper, lower = beta_tails(b, a, q, p)
        return lower, upper
    log_beta = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    power = mp.exp(-a * mp.log1p(q / p) - b * mp.log1p(p / q) - log_beta)
    lower = power / a * fraction(beta_numerator, a, b, p / (p + q))
    return lower, 1 - lower


def log_tails(lower: Any, upper: Any) -> tuple[Any, Any]:
    """The logarithms of both tails, from whichever is smaller."""
    if lower < upper:
        return mp.log(lower), mp.log1p(-lower)
    return mp.log1p(-upper), mp.log(upper)
