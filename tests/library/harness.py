"""Evaluates many library calls in one Stan program, through `leapshard logp`."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

from support import run_logp

mp.mp.dps = 60

Array = NDArray[np.float64]
Answer = dict[str, Any]


def program(**blocks: Sequence[str]) -> str:
    """Stan text from the lines of each block, in the order given."""
    return "".join(
        name.replace("_", " ") + " {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
        for name, lines in blocks.items()
    )


def logp(
    text: str, data: Mapping[str, Any], points: Any, options: Sequence[str] = ()
) -> list[Answer]:
    """For each point: `lp`, `gradient` and each variable of the program, as arrays."""
    return [
        {name: np.array(value, float) for name, value in {**answer.pop("values"), **answer}.items()}
        for answer in json.loads(run_logp(text, data, points, *options).stdout)
    ]


def call(name: str, arguments: Sequence[str]) -> str:
    """A call as Stan writes it, with a bar after the variate of a probability function. A name
    with places for the arguments, `{0}` and so on, is the call itself."""
    if "{" in name:
        return name.format(*arguments)
    if name.endswith(("_lpdf", "_lpmf", "cdf")):
        return f"{name}({arguments[0]} | {', '.join(arguments[1:])})"
    return f"{name}({', '.join(arguments)})"


@dataclass
class Scalar:
    """A function of scalars. `kinds` has "i" for each int argument and "r" for each real one.

    At `points`, value and partials must be those of `exact`. Each of `edges` is the arguments and
    then the value; there the partials need only be finite, as a mixture that holds it needs.
    """

    name: str
    kinds: str
    exact: Callable[..., Any]
    points: Sequence[Sequence[float]]
    edges: Sequence[Sequence[float]] = ()
    floor: float = 1e-250  # the absolute error allowed, beside the relative one

    def rows(self) -> Array:
        return np.array([*self.points, *(edge[:-1] for edge in self.edges)], float)


def evaluate_scalars(
    functions: Sequence[Scalar], as_rows: bool = False, options: Sequence[str] = ()
) -> dict[str, tuple[Array, Array]]:
    """By name: the values at a function's rows, and the partials in its real arguments. With
    `as_rows` the partials come from row loops."""
    declared, parameters, results, model = [], [], [], []
    data: dict[str, Any] = {}
    point: list[float] = []
    for k, function in enumerate(functions):
        n = len(function.rows())
        for j, (kind, column) in enumerate(zip(function.kinds, function.rows().T, strict=True)):
            if kind == "i":
                declared.append(f"array[{n}] int x{k}_{j};")
                data[f"x{k}_{j}"] = [int(x) for x in column]
            else:
                parameters.append(f"vector[{n}] u{k}_{j};")
                declared.append(f"vector[{n}] x{k}_{j};")
                data[f"x{k}_{j}"] = column.tolist()
                point += [0] * n
        # The data hold the arguments, which may be infinite; the parameters, at 0, are added.
        arguments = [
            f"x{k}_{j}[i]" + f" + u{k}_{j}[i]" * (kind == "r")
            for j, kind in enumerate(function.kinds)
        ]
        results += [f"vector[{n}] f{k};"]
        term = call(function.name, arguments)
        results += [f"for (i in 1:{n}) f{k}[i] = {term};"]
        term = term if as_rows else f"f{k}[i]"
        model += [f"for (i in 1:{n}) target += log_sum_exp({term}, -1e200);"]  # 0 weight for log(0)
    text = program(
        data=declared, parameters=parameters, transformed_parameters=results, model=model
    )
    (answer,) = logp(text, data, [point], options)
    found, gradient = {}, answer["gradient"]
    for k, function in enumerate(functions):
        shape = function.kinds.count("r"), len(function.rows())
        partials, gradient = np.split(gradient, [shape[0] * shape[1]])
        found[function.name] = answer[f"f{k}"], partials.reshape(shape).T
    return found


def exact_partial(function: Callable[..., Any], x: list[Any], j: int) -> float:
    step = (abs(x[j]) or 1) * mp.mpf("1e-25")
    above, below = (function(*x[:j], x[j] + h, *x[j + 1 :]) for h in (step, -step))
    return float((above - below) / (2 * step))


def assert_scalar(function: Scalar, values: Array, partials: Array) -> None:
    reals = [j for j, kind in enumerate(function.kinds) if kind == "r"]
    for point, value, slopes in zip(function.points, values, partials, strict=False):
        x = [mp.mpf(v) if j in reals else int(v) for j, v in enumerate(point)]
        exact = float(function.exact(*x))
        assert abs(value - exact) <= 1e-11 * abs(exact) + function.floor, (point, value, exact)
        for j, slope in zip(reals, slopes, strict=True):
            want = exact_partial(function.exact, x, j)
            allowed = 1e-9 * abs(want) + function.floor + 1e-30 * abs(exact / (point[j] or 1))
            assert abs(slope - want) <= allowed, (point, j, slope, want)
    n = len(function.points)
    for edge, value, slopes in zip(function.edges, values[n:], partials[n:], strict=True):
        np.testing.assert_allclose(value, edge[-1], rtol=1e-14, err_msg=str(edge))
        assert np.isfinite(slopes).all(), (edge, slopes)


@dataclass
class Expression:
    """Stan text of the given type, without sizes, and a function of the inputs for its value."""

    kind: str
    text: str
    exact: Callable[[Any], Any]


def declaration(kind: str, shape: Sequence[int]) -> str:
    """Gives sizes to a type. Dimensions beyond the type's own are an array's."""
    split = len(shape) - {"real": 0, "int": 0, "matrix": 2}.get(kind, 1)
    outer, inner = list(shape[:split]), list(shape[split:])
    return (f"array{outer} " if outer else "") + kind + (str(inner) if inner else "")


class Expressions:
    """Expressions over shared inputs, a dict from name to type and value, which are parameters.
    `derived` declares further variables for them to use.

    The target is a weighted sum of each expression's elements, times a parameter of its own. One
    point for each expression sets that parameter alone to 1, and so gives that gradient alone.
    """

    def __init__(
        self,
        inputs: Mapping[str, tuple[str, Any]],
        derived: Sequence[str],
        cases: Sequence[Expression],
    ):
        self.inputs, self.cases = inputs, cases
        self.x = np.concatenate([self.flatten(*given) for given in inputs.values()])
        results: list[str] = []
        counted: list[str] = []
        model = []
        for k, case in enumerate(cases):
            value = self.exact(case, self.x)
            line = f"{declaration(case.kind, value.shape)} f{k} = {case.text};"
            (counted if case.kind == "int" else results).append(line)
            if case.kind != "int" and value.size > 0:
                total = f"weight[1:{value.size}] * to_vector(f{k})" if value.shape else f"f{k}"
                model.append(f"target += chosen[{k + 1}] * ({total});")
        parameters = [f"{declaration(t, np.shape(v))} {name};" for name, (t, v) in inputs.items()]
        text = program(
            data=["row_vector[50] weight;"],
            parameters=[*parameters, f"vector[{len(cases)}] chosen;"],
            transformed_parameters=[*derived, *results],
            model=model,
            generated_quantities=counted,
        )
        self.weight = np.cos(np.arange(50.0))
        points = [[*self.x, *chosen] for chosen in np.eye(len(cases))]
        self.answers = logp(text, {"weight": self.weight.tolist()}, points)

    @staticmethod
    def flatten(kind: str, value: Any) -> Array:
        return np.ravel(np.asarray(value, float), "F" if kind == "matrix" else "C")

    def exact(self, case: Expression, x: Array) -> Array:
        values = {}
        for name, (kind, value) in self.inputs.items():
            part, x = np.split(x, [np.size(value)])
            values[name] = part.reshape(np.shape(value), order="F" if kind == "matrix" else "C")[()]
        return np.asarray(case.exact(type("Inputs", (), values)), float)

    def check(self, case: Expression) -> None:
        k = self.cases.index(case)
        answer, value = self.answers[k], self.exact(case, self.x)
        np.testing.assert_allclose(answer[f"f{k}"].reshape(value.shape), value, 1e-11, 1e-13)
        if case.kind == "int":
            return
        slopes = [
            (self.exact(case, self.x + step) - self.exact(case, self.x - step)).ravel("F") / 2e-6
            for step in 1e-6 * np.eye(len(self.x))
        ]
        gradient = np.array(slopes) @ self.weight[: value.size]
        scale = 1 + np.abs(gradient).max()
        np.testing.assert_allclose(answer["gradient"][: len(self.x)], gradient, 0, 1e-7 * scale)
