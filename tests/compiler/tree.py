"""Stan programs as trees that print themselves and evaluate themselves on dual numbers.

Nothing here comes from the compiler: it is the reference that random programs are checked against.
"""

import copy
import math
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

LIMIT = 1e4


class Unsuitable(Exception):
    """The program's numbers grow too large, or a branch hangs on rounding."""


class Failure(Exception):
    """A check fails. Its argument is a regular expression for the message."""


class Rejected(Failure):
    pass


class Fatal(Failure):
    pass


class Break(Exception):
    pass


class Continue(Exception):
    pass


class Return(Exception):
    pass


class Dual:
    """A value and its gradient, which is the scalar 0 for data."""

    def __init__(self, value: float, slope: Any = 0.0) -> None:
        if not abs(value) < LIMIT:
            raise Unsuitable
        self.value = float(value)
        self.slope = slope

    def __add__(self, other: "Dual") -> "Dual":
        return Dual(self.value + other.value, self.slope + other.slope)

    def __sub__(self, other: "Dual") -> "Dual":
        return Dual(self.value - other.value, self.slope - other.slope)

    def __mul__(self, other: "Dual") -> "Dual":
        return Dual(self.value * other.value, self.slope * other.value + self.value * other.slope)

    def __truediv__(self, other: "Dual") -> "Dual":
        quotient = self.value / other.value
        return Dual(quotient, (self.slope - quotient * other.slope) / other.value)

    def __neg__(self) -> "Dual":
        return Dual(-self.value, -self.slope)

    def exceeds(self, threshold: float) -> bool:
        if abs(self.value - threshold) < 1e-7:
            raise Unsuitable
        return self.value > threshold


def lift(value: Callable[[float], float], slope: Callable[[float], float]) -> Any:
    """A function with a known derivative, on a Dual or on each one of an array."""
    return np.frompyfunc(lambda x: Dual(value(x.value), slope(x.value) * x.slope), 1, 1)


exp = lift(math.exp, math.exp)
log = lift(math.log, lambda x: 1 / x)
sqrt = lift(math.sqrt, lambda x: 0.5 / math.sqrt(x))
sin = lift(math.sin, math.cos)
tanh = lift(math.tanh, lambda x: 1 - math.tanh(x) ** 2)
inv_logit = lift(lambda x: (1 + math.tanh(x / 2)) / 2, lambda x: (1 - math.tanh(x / 2) ** 2) / 4)
log1p_exp = lift(lambda x: float(np.logaddexp(0, x)), lambda x: (1 + math.tanh(x / 2)) / 2)


def total(terms: Iterable[Dual]) -> Dual:
    return sum(terms, Dual(0))


def mean(terms: Any) -> Dual:
    return total(terms) / Dual(len(terms))


def largest(terms: Iterable[Dual]) -> Dual:
    best = max(terms, key=lambda x: x.value)
    if any(best.value - x.value < 1e-7 and np.any(x.slope != best.slope) for x in terms):
        raise Unsuitable
    return best


def filled(shape: tuple[int, ...], element: Callable[..., Any]) -> Any:
    array = np.empty(shape, dtype=object)
    for index in np.ndindex(*shape):
        array[index] = element(*index)
    return array


class Type(NamedTuple):
    """`base` is real, int, bool, or the size that an index runs up to. `dims` name sizes."""

    base: str
    dims: tuple[str, ...] = ()


REAL, INT, BOOL = Type("real"), Type("int"), Type("bool")
STATEMENT, BLOCK = Type("statement"), Type("block")

Scope = dict[str, Any]


@dataclass
class Node:
    """`template` has a place for each child. `meaning` takes a scope and then the children."""

    type: Type
    template: str
    meaning: Callable[..., Any]
    children: list["Node"] = field(default_factory=list)

    def __call__(self, scope: Scope) -> Any:
        return self.meaning(scope, *self.children)

    def __str__(self) -> str:
        if self.type != BLOCK:
            return self.template.format(*self.children)
        return "{\n" + textwrap.indent("".join(f"{s}\n" for s in self.children), "  ") + "}"

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def apply(result: Type, template: str, function: Callable[..., Any], *children: Node) -> Node:
    """An expression that evaluates all its children."""
    return Node(result, template, lambda s, *c: function(*(n(s) for n in c)), list(children))


def name(result: Type, text: str) -> Node:
    return Node(result, text, lambda s: s[text])


def literal(result: Type, value: float) -> Node:
    text = f"({value})" if value < 0 else str(value)
    return apply(result, text, lambda: Dual(value) if result == REAL else value)


def choice(condition: Node, first: Node, second: Node) -> Node:
    children = [condition, first, second]
    return Node(first.type, "({} ? {} : {})", lambda s, c, a, b: (a if c(s) else b)(s), children)


def block(statements: list[Node]) -> Node:
    return Node(BLOCK, "", lambda s, *c: [statement(s) for statement in c], statements)


def statement(template: str, meaning: Callable[..., Any], *children: Node) -> Node:
    return Node(STATEMENT, template, meaning, list(children))


def when(condition: Node, body: Node) -> Node:
    return statement("if ({}) {}", lambda s, c, a: c(s) and a(s), condition, body)


def jump(template: str, kind: type[Exception], *values: Node) -> Node:
    def meaning(scope: Scope, *children: Node) -> None:
        raise kind(*(child(scope) for child in children))

    return statement(template, meaning, *values)


def assignment(template: str, variable: str, value: Node, *indices: Node) -> Node:
    """The template takes the value and then the indices, each an int, an array or a slice."""

    def meaning(scope: Scope, value: Node, *indices: Node) -> None:
        result = copy.copy(value(scope))
        if indices:
            scope[variable][tuple(position(index(scope)) for index in indices)] = result
        else:
            scope[variable] = result

    return statement(template, meaning, value, *indices)


def position(index: Any) -> Any:
    """NumPy's form of a Stan index."""
    if isinstance(index, slice):
        return index
    if np.any(np.asarray(index) < 1):
        raise IndexError(index)
    return np.asarray(index, dtype=int) - 1 if np.ndim(index) else index - 1


def repeat(scope: Scope, body: Node, variable: str, values: Iterable[Any]) -> None:
    for value in values:
        scope[variable] = value
        try:
            body(scope)
        except Break:
            return
        except Continue:
            continue
