"""Holds an expression of scalars, and its derivatives, against a formula in mpmath."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

import mpmath as mp
import numpy as np
from harness import logp, program

Point = Sequence[float]


@dataclass
class Composite:
    """`text` is an expression, or statements that add to the target, with places `{0}` and so on
    for the arguments. `kinds` has "i" for an int, "r" for a real and "d" for a real of the data.

    `slack` gives the absolute error that is allowed at a point beside the relative one. A
    derivative has that over the size of its argument, or over `unit` if that is 0 or infinite."""

    text: str
    kinds: str
    exact: Callable[..., Any]
    points: Sequence[Point]
    slack: Callable[..., float] = lambda *_: 1e-14
    functions: str = ""
    unit: Callable[..., float] = lambda *_: 1
    value_error: float = 1e-11
    partial_error: float = 1e-8


def evaluate(cases: Sequence[Composite], options: Sequence[str] = ()) -> list[list[Any]]:
    """For each point of each case: the log density, and its partial in each real argument. One
    program has all cases, and a last parameter chooses the row of the data to add to the others."""
    width = max(len(case.kinds) for case in cases)
    rows = [(k, point) for k, case in enumerate(cases) for point in case.points]
    model = [f"int row = to_row(chosen, {len(rows)});"]
    for k, case in enumerate(cases):
        forms = {"i": "n[row, {0}]", "d": "x[row, {0}]", "r": "(x[row, {0}] + u[{0}])"}
        text = case.text.format(*(forms[kind].format(j + 1) for j, kind in enumerate(case.kinds)))
        model.append(
            f"if (which[row] == {k}) {{ {text if ';' in text else f'target += {text};'} }}"
        )
    source = program(
        functions=[
            "int to_row(real x, int n) { int i = 1; while (i < x && i < n) i += 1; return i; }",
            *dict.fromkeys(case.functions for case in cases),
        ],
        data=[
            f"array[{len(rows)}] int which;",
            f"array[{len(rows)}, {width}] int n;",
            f"array[{len(rows)}, {width}] real x;",
        ],
        parameters=[f"vector[{width}] u;", "real chosen;"],
        model=model,
    )
    table = [[*point, *[0] * (width - len(point))] for _, point in rows]
    data = {
        "which": [k for k, _ in rows],
        "x": table,
        "n": [[int(x) if abs(x) < 2**31 else 0 for x in row] for row in table],
    }
    answers = iter(logp(source, data, [[0] * width + [i + 1] for i in range(len(rows))], options))
    return [[next(answers) for _ in case.points] for case in cases]


def size_of(case: Composite, point: Point, j: int) -> float:
    return abs(point[j]) if point[j] and isfinite(point[j]) else case.unit(*point)


def exact_jet(case: Composite, point: Point) -> tuple[float, dict[int, float]]:
    """The value, and by place each real argument's partial, by a forward difference."""
    with mp.workdps(130):
        x = [
            int(v) if kind == "i" else mp.mpf(v) for kind, v in zip(case.kinds, point, strict=True)
        ]
        value, partials = case.exact(*x), {}
        for j in (j for j, kind in enumerate(case.kinds) if kind == "r" and mp.isfinite(value)):
            step = size_of(case, point, j) * mp.mpf("1e-45") * (-1 if point[j] == 1 else 1)
            partials[j] = float((case.exact(*x[:j], x[j] + step, *x[j + 1 :]) - value) / step)
        return float(value), partials


def faults(case: Composite, answers: Sequence[Any]) -> Iterator[str]:
    """What is wrong, in words."""
    for point, answer in zip(case.points, answers, strict=True):
        exact, partials = exact_jet(case, point)
        slack, value = case.slack(*point), float(answer["lp"])
        allowed = case.value_error * abs(exact) + slack if isfinite(exact) else 0
        if value != exact and not abs(value - exact) <= allowed:
            yield f"{case.text} at {point}: {value}, not {exact}"
        shared = 1e-13 * max(
            (abs(d) * size_of(case, point, j) for j, d in partials.items()), default=0
        )
        for j, want in partials.items():
            got = answer["gradient"][j]
            allowed = (
                (case.partial_error + slack) * abs(want)
                + (slack + shared) / size_of(case, point, j)
                + 1e-300
            )
            if not (np.isfinite(got) and abs(got - want) <= allowed):
                yield f"{case.text} at {point}: partial {j} is {got}, not {want}"
