"""Holds many expressions of one program against Python: values, and gradients by differences."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from support import run_logp


def answers(text: str, data: Mapping[str, Any], points: Any, *flags: object, **options: Any) -> Any:
    return json.loads(run_logp(text, data, points, *flags, **options).stdout)


def differences(function: Callable[[Any], float], x: Any, step: float = 1e-5) -> Any:
    return [(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(len(x))]


@dataclass
class Case:
    """A Stan expression with its sized type, and its value as a function of the inputs."""

    declared: str
    text: str
    exact: Callable[[Any], Any]
    tolerance: float = 1e-10


class Program:
    """`inputs` gives each parameter's sized type and value. The target is a weighted sum of each
    case's elements, times a parameter of its own; a case's point sets that one alone to 1. Points
    differ a little, so that the chains of a batch do."""

    def __init__(
        self,
        head: str,
        data: Mapping[str, Any],
        inputs: Mapping[str, tuple[str, Any]],
        cases: Sequence[Case],
        *flags: object,
    ):
        self.shapes = {name: np.shape(value) for name, (_, value) in inputs.items()}
        self.cases = cases
        parameters = "".join(f"{declared} {name};\n" for name, (declared, _) in inputs.items())
        results = "".join(f"{case.declared} f{k} = {case.text};\n" for k, case in enumerate(cases))
        model = "".join(self.term(k) for k in range(len(cases)))
        text = f"""{head}
            parameters {{ {parameters} vector[{len(cases)}] chosen; }}
            transformed parameters {{ {results} }}
            model {{ {model} }}"""
        x = np.concatenate([np.ravel(value, "F") for _, value in inputs.values()])
        self.points = [x * (1 + 0.001 * k) for k in range(len(cases))]
        chosen = np.eye(len(cases))
        self.answers = answers(text, data, np.hstack([self.points, chosen]), *flags)

    def term(self, k: int) -> str:
        declared = self.cases[k].declared
        if declared == "real":
            return f"target += chosen[{k + 1}] * f{k};\n"
        add = f"target += chosen[{k + 1}] * cos(i) * x; i += 1;"
        loops = f"for (x in f{k})"
        if declared.startswith("array") and ("vector" in declared or "," in declared):
            loops = f"for (part in f{k}) for (x in part)"
        return f"{{ int i = 0; {loops} {{ {add} }} }}\n"

    def exact(self, case: Case, x: Any) -> Any:
        values = {}
        for name, shape in self.shapes.items():
            part, x = np.split(x, [int(np.prod(shape))])
            values[name] = part.reshape(shape, order="F")[()]
        return np.asarray(case.exact(SimpleNamespace(**values)), float)

    def total(self, case: Case, x: Any) -> float:
        flat = self.exact(case, x).ravel("F" if case.declared.startswith("matrix") else "C")
        return float(flat @ np.cos(np.arange(flat.size)))

    def check(self, case: Case) -> None:
        k = self.cases.index(case)
        answer, x = self.answers[k], self.points[k]
        value = self.exact(case, x)
        allowed = case.tolerance * (1 + np.abs(value).max(initial=0))
        found = np.array(answer["values"][f"f{k}"], float).reshape(value.shape)
        np.testing.assert_allclose(found, value, 0, allowed, equal_nan=False)
        np.testing.assert_allclose(answer["lp"], self.total(case, x), 0, allowed * value.size)
        gradient = np.array(answer["gradient"][: len(x)], float)
        allowed = max(1e-7, 10 * case.tolerance) * (1 + np.linalg.norm(gradient))
        for h in np.random.default_rng(k).normal(size=(3, len(x))):
            slope = (self.total(case, x + 1e-6 * h) - self.total(case, x - 1e-6 * h)) / 2e-6
            np.testing.assert_allclose(gradient @ h, slope, 0, 10 * allowed, equal_nan=False)
