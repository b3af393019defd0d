"""Random well-typed expressions whose indices are in range and whose values are finite."""

import operator
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import tree
from tree import BOOL, INT, REAL, Dual, Node, Type, apply, choice, filled, literal, name, total

T = TypeVar("T")

UNARY = {
    "sin({})": tree.sin,
    "tanh({})": tree.tanh,
    "inv_logit({})": tree.inv_logit,
    "log1p_exp({})": tree.log1p_exp,
    "(-{})": operator.neg,
}
BINARY = {"({} + {})": operator.add, "({} - {})": operator.sub, "({} .* {})": operator.mul}
STATISTICS: dict[str, Callable[..., Dual]] = {
    "mean({})": tree.mean,
    "max({})": tree.largest,
    "min({})": lambda v: -tree.largest(-v),
}


class Impossible(Exception):
    """What is in scope does not allow this construct."""


@dataclass
class Variable:
    name: str
    type: Type
    is_data: bool
    is_writable: bool = False
    least: int = 1  # of an index


@dataclass
class Function:
    """Takes a size, a vector of that size, a real and an index."""

    name: str
    returns_vector: bool
    meaning: Callable[..., Any]


def subscript(template: str, result: Type, container: Node, *indices: Node) -> Node:
    return apply(
        result, template, lambda v, *i: v[tuple(map(tree.position, i))], container, *indices
    )


def everything() -> Node:
    return apply(Type("slice"), ":", lambda: slice(None))


class Expressions:
    def __init__(self, rng: random.Random, sizes: dict[str, int]) -> None:
        self.rng = rng
        self.sizes = sizes
        self.variables: list[Variable] = []
        self.functions: list[Function] = []
        self.data_only = False
        self.has_target = False
        self.tastes: dict[str, float] = {}

    def pick(self, options: list[T]) -> T:
        """Favours the last, which are the innermost variables."""
        if not options:
            raise Impossible
        return self.rng.choices(options, [2 + i for i in range(len(options))])[0]

    def one_of(self, **makers: tuple[float, Callable[[], Node]]) -> Node:
        """Each program has its own taste for each construct, so that rare mixtures arise."""
        while makers:
            for key in makers:
                self.tastes.setdefault(key, self.rng.choice([0.02, 1, 1, 3]))
            weights = [weight * self.tastes[key] for key, (weight, _) in makers.items()]
            if not any(weights):
                break
            try:
                return makers.pop(self.rng.choices(list(makers), weights)[0])[1]()
            except Impossible:
                continue
        raise Impossible

    @contextmanager
    def on_data(self, is_wanted: bool) -> Iterator[None]:
        outer, self.data_only = self.data_only, self.data_only or is_wanted
        try:
            yield
        finally:
            self.data_only = outer

    def visible(self, wanted: Callable[[Variable], object]) -> list[Variable]:
        return [v for v in self.variables if wanted(v) and (v.is_data or not self.data_only)]

    def variable(self, wanted: Type) -> Node:
        return name(wanted, self.pick(self.visible(lambda v: v.type == wanted)).name)

    def dim(self) -> str:
        return self.rng.choices(list(self.sizes), [3 if d == "N" else 1 for d in self.sizes])[0]

    def size(self, dim: str) -> Node:
        return name(Type("size"), dim)

    def require_elements(self, dim: str) -> None:
        """The size is positive, or this code is in a loop over it."""
        if self.sizes[dim] == 0 and not any(v.type == Type(dim) for v in self.variables):
            raise Impossible

    def element(self, base: str) -> Node:
        arrays = self.visible(lambda v: v.type.base == base and v.type.dims)
        running = {v.type.base for v in self.variables if not v.type.dims}
        found = self.pick(arrays + 2 * [v for v in arrays if v.type.dims[0] in running])
        indices = [self.index(dim, base == "real") for dim in found.type.dims]
        template = "{}[" + ", ".join("{}" for _ in indices) + "]"
        return subscript(template, Type(base), name(found.type, found.name), *indices)

    def index(self, dim: str, may_nest: bool = True) -> Node:
        self.require_elements(dim)
        kind, size = Type(dim), self.size(dim)

        def lag() -> Node:
            found = self.pick(self.visible(lambda v: v.type == kind and v.least > 1))
            return apply(kind, "{} - 1", lambda i: i - 1, name(kind, found.name))

        def mirror() -> Node:
            return apply(kind, "{} + 1 - {}", lambda n, i: n + 1 - i, size, self.variable(kind))

        def wrap() -> Node:
            return apply(kind, "{} % {} + 1", lambda i, n: i % n + 1, self.variable(INT), size)

        first, last = literal(kind, 1), name(kind, dim)
        return self.one_of(
            loop_index=(12, lambda: self.variable(kind)),
            lag=(8, lag),
            mirror=(0.5, mirror),
            gather=(5 * may_nest, lambda: self.element(dim)),
            wrap=(0.08, wrap),
            either_end=(0.03 * may_nest, lambda: choice(self.condition(0), first, last)),
            end=(0.7, lambda: self.rng.choice([first, last])),
        )

    def integer(self, depth: int) -> Node:
        """Never negative."""

        def combined() -> Node:
            terms = self.integer(depth - 1), self.integer(depth - 1)
            return apply(INT, "(({} + {}) % 5)", lambda i, j: (i + j) % 5, *terms)

        return self.one_of(
            int_variable=(2, lambda: self.variable(INT)),
            int_element=(2, lambda: self.element("int")),
            int_index=(1, lambda: apply(INT, "({})", int, self.index(self.dim(), False))),
            int_literal=(1, lambda: literal(INT, self.rng.randrange(4))),
            int_sum=(depth > 0, combined),
            int_test=(depth > 0, lambda: apply(INT, "({})", int, self.condition(depth - 1))),
        )

    def above(self, value: Node, threshold: float) -> Node:
        return apply(BOOL, f"({{}} > {threshold})", lambda x: x.exceeds(threshold), value)

    def condition(self, depth: int) -> Node:
        def logical(template: str, meaning: Callable[..., Any]) -> Node:
            return Node(BOOL, template, meaning, [self.condition(depth - 1) for _ in range(2)])

        def on_int() -> Node:
            bound = self.rng.randrange(3)
            sign, test = self.pick([(">", operator.gt), ("==", operator.eq), ("!=", operator.ne)])
            return apply(BOOL, f"({{}} {sign} {bound})", lambda i: test(i, bound), self.integer(0))

        threshold = self.rng.choice([-0.3137, 0.0713, 0.4519])

        def on_real(is_data: bool) -> Node:
            with self.on_data(is_data):
                return self.above(self.real(depth), threshold)

        return self.one_of(
            on_real=(3, lambda: on_real(False)),
            on_data=(1, lambda: on_real(True)),
            on_int=(2, on_int),
            both=(0.5 * depth, lambda: logical("({} && {})", lambda s, a, b: a(s) and b(s))),
            either=(0.5 * depth, lambda: logical("({} || !{})", lambda s, a, b: a(s) or not b(s))),
        )

    def guarded(self, depth: int) -> Node:
        """The branch not taken would be NaN or infinite."""
        text, function = self.pick(
            [("log({0})", tree.log), ("sqrt({0})", tree.sqrt), ("1 / {0}", lambda x: Dual(1) / x)]
        )
        return Node(
            REAL,
            "({0} > 0.2113 ? {1} * (" + text + ") : {2})",
            lambda s, x, a, b: a(s) * function(x(s)) if x(s).exceeds(0.2113) else b(s),
            [self.real(depth), self.real(0), self.real(0)],
        )

    def guarded_element(self) -> Node:
        """The branch not taken would index out of range."""
        dim = self.dim()
        return Node(
            REAL,
            "({0} >= 1 && {0} <= {1} ? {2}[{0}] : {3})",
            lambda s, i, n, v, b: v(s)[i(s) - 1] if 1 <= i(s) <= n(s) else b(s),
            [self.integer(0), self.size(dim), self.variable(Type("real", (dim,))), self.real(0)],
        )

    def call(self, dim: str, depth: int, returns_vector: bool) -> Node:
        function = self.pick([f for f in self.functions if f.returns_vector == returns_vector])
        return apply(
            Type("real", (dim,) if returns_vector else ()),
            function.name + "({}, {}, {}, {})",
            function.meaning,
            *(self.size(dim), self.vector(dim, depth), self.real(depth), self.index(dim)),
        )

    def member(self, kind: Type, depth: int) -> Node:
        """Of one of two tuples, which a branch or an index chooses."""
        other = self.rng.choice([REAL, Type("real", (self.dim(),))])
        pairs = [
            apply(
                Type("tuple"), "({}, {})", lambda _, x: x, self.of(other, 0), self.of(kind, depth)
            )
            for _ in range(2)
        ]
        if self.rng.random() < 0.5:
            return apply(kind, "{}.2", lambda x: x, choice(self.condition(0), *pairs))
        return apply(
            kind, "({{{}, {}}}[1 + {}]).2", lambda a, b, c: b if c else a, *pairs, self.condition(0)
        )

    def reduction(self, depth: int) -> Node:
        dim = self.dim()
        v = self.vector(dim, depth)

        def log_sum_exp() -> Node:
            self.require_elements(dim)
            return apply(REAL, "log_sum_exp({})", lambda v: tree.log(total(tree.exp(v))), v)

        def dot() -> Node:
            w = self.vector(dim, depth)
            return apply(REAL, "dot_product({}, {})", lambda v, w: total(v * w), v, w)

        def head() -> Node:
            return apply(REAL, "sum({}[1:{}])", lambda v, i: total(v[:i]), v, self.index(dim))

        def statistic() -> Node:
            self.require_elements(dim)
            return apply(REAL, *self.rng.choice(list(STATISTICS.items())), v)

        def between() -> Node:
            ends = self.index(dim), self.index(dim)
            return apply(REAL, "sum({}[({}):({})])", lambda v, i, j: total(v[i - 1 : j]), v, *ends)

        def of_matrix() -> Node:
            matrix = self.matrix((dim, self.dim()), depth)
            return apply(REAL, "sum({})", lambda m: total(m.flat), matrix)

        return self.one_of(
            sum=(2, lambda: apply(REAL, "sum({})", total, v)),
            log_sum_exp=(1, log_sum_exp),
            dot=(2, dot),
            head=(0.5, head),
            statistic=(2, statistic),
            between=(0.5, between),
            of_matrix=(0.5, of_matrix),
            of_expression=(1, lambda: subscript("{}[{}]", REAL, v, self.index(dim))),
        )

    def elementwise(self, result: Type, depth: int) -> Node:
        unary = self.rng.random() < 0.35
        template, function = self.rng.choice(list((UNARY if unary else BINARY).items()))
        operands = [self.of(result, depth) for _ in range(1 if unary else 2)]
        text = template if result.dims else template.replace(".*", "*")
        return apply(result, text, function, *operands)

    def real(self, depth: int) -> Node:
        if depth <= 0 or self.rng.random() < 0.15:
            return self.one_of(
                scalar=(4, lambda: self.variable(REAL)),
                element=(5, lambda: self.element("real")),
                constant=(0.7, lambda: literal(REAL, self.rng.choice([0.0, 1.0, -0.5, 0.3, 2.0]))),
                promoted=(0.5, lambda: apply(REAL, "(1.0 * {})", Dual, self.integer(0))),
            )
        d = depth - 1

        def quotient() -> Node:
            terms = self.real(d), self.real(d)
            return apply(
                REAL, "({} / (1 + square({})))", lambda a, b: a / (Dual(1) + b * b), *terms
            )

        def clipped() -> Node:
            floor = Dual(0.1931)
            return apply(
                REAL, "fmax({}, 0.1931)", lambda x: x if x.exceeds(0.1931) else floor, self.real(d)
            )

        def so_far() -> Node:
            return Node(
                REAL, "tanh(0.01 * target())", lambda s: tree.tanh(Dual(0.01) * s["target"])
            )

        def unnormalised() -> Node:
            density = self.normal_density(REAL, "normal_lupdf({} | {}, {})", 0)
            return apply(REAL, "inv_logit({})", tree.inv_logit, density)

        in_model = self.has_target and not self.data_only
        return self.one_of(
            so_far=(0.15 * in_model, so_far),
            unnormalised=(0.3 * in_model, unnormalised),
            member=(0.5, lambda: self.member(REAL, d)),
            arithmetic=(10, lambda: self.elementwise(REAL, d)),
            quotient=(1, quotient),
            clipped=(0.5, clipped),
            choice=(1, lambda: choice(self.condition(d), self.real(d), self.real(d))),
            guarded=(1, lambda: self.guarded(d)),
            guarded_element=(0.5, self.guarded_element),
            reduction=(2, lambda: self.reduction(d)),
            call=(2, lambda: self.call(self.dim(), d, False)),
        )

    def repeated(self, dims: tuple[str, ...], value: Node) -> Node:
        template = "rep_vector({}, {})" if len(dims) == 1 else "rep_matrix({}, {}, {})"
        return apply(
            Type("real", dims),
            template,
            lambda x, *shape: filled(shape, lambda *_: x),
            value,
            *map(self.size, dims),
        )

    def multi_index(self, length: str) -> Node:
        """An array of that many indices, with repeats. Its type's base is the size they run to."""
        found = self.pick(
            self.visible(lambda v: v.type.base in self.sizes and v.type.dims == (length,))
        )
        return name(found.type, found.name)

    def vector(self, dim: str, depth: int) -> Node:
        kind, d = Type("real", (dim,)), depth - 1

        def line(axis: int) -> Node:
            found = self.pick(
                self.visible(lambda v: len(v.type.dims) == 2 and v.type.dims[axis] == dim)
            )
            at = self.index(found.type.dims[1 - axis])
            template, indices = [("{}[{}, {}]", [everything(), at]), ("({}[{}]')", [at])][axis]
            return subscript(template, kind, name(found.type, found.name), *indices)

        def gathered() -> Node:
            indices = self.multi_index(dim)
            return subscript("{}[{}]", kind, self.vector(indices.type.base, d), indices)

        def product() -> Node:
            inner = self.dim()
            operands = self.matrix((dim, inner), d), self.vector(inner, d)
            return apply(
                kind,
                "({} * {})",
                lambda m, v: filled((len(m),), lambda i: total(m[i] * v)),
                *operands,
            )

        def shifted() -> Node:
            self.require_elements(dim)
            operands = self.vector(dim, d), self.real(0), self.size(dim)
            template = "append_row({0}[2:{2}], {1})"
            return apply(kind, template, lambda v, x, _: np.append(v[1:], x), *operands)

        def centred() -> Node:
            self.require_elements(dim)
            return apply(kind, "({0} - mean({0}))", lambda v: v - tree.mean(v), self.of(kind, d))

        def scaled() -> Node:
            return apply(kind, "({} * {})", operator.mul, self.vector(dim, d), self.real(d))

        if depth <= 0:
            return self.one_of(
                vector=(8, lambda: self.variable(kind)),
                column=(1, lambda: line(0)),
                row=(3, lambda: line(1)),
                repeated=(0.5, lambda: self.repeated((dim,), self.real(0))),
            )
        return self.one_of(
            plain=(2, lambda: self.vector(dim, 0)),
            elementwise=(5, lambda: self.elementwise(kind, d)),
            scaled=(2, scaled),
            centred=(1, centred),
            vector_member=(0.5, lambda: self.member(kind, d)),
            gathered=(2, gathered),
            product=(1, product),
            shifted=(0.5, shifted),
            cumulative=(
                0.5,
                lambda: apply(kind, "cumulative_sum({})", np.cumsum, self.of(kind, d)),
            ),
            reversed=(0.5, lambda: apply(kind, "reverse({})", np.flip, self.of(kind, d))),
            which=(1, lambda: choice(self.condition(0), self.of(kind, d), self.of(kind, d))),
            vector_call=(2, lambda: self.call(dim, d, True)),
        )

    def matrix(self, dims: tuple[str, ...], depth: int) -> Node:
        kind, flipped = Type("real", dims), Type("real", dims[::-1])

        def outer() -> Node:
            operands = [self.vector(dim, depth - 1) for dim in dims]
            return apply(kind, "({} * {}')", np.outer, *operands)

        def rows() -> Node:
            indices = self.multi_index(dims[0])
            source = self.variable(Type("real", (indices.type.base, dims[1])))
            return subscript("{}[{}]", kind, source, indices)

        return self.one_of(
            matrix=(6, lambda: self.variable(kind)),
            transposed=(2, lambda: apply(kind, "({}')", np.transpose, self.variable(flipped))),
            outer=(1, outer),
            rows=(1, rows),
            matrix_arithmetic=(3 * (depth > 0), lambda: self.elementwise(kind, depth - 1)),
            uniform=(0.5, lambda: self.repeated(dims, self.real(0))),
        )

    def of(self, kind: Type, depth: int) -> Node:
        if kind == INT:
            return self.integer(min(depth, 1))
        if len(kind.dims) == 2:
            return self.matrix(kind.dims, depth)
        return self.vector(kind.dims[0], depth) if kind.dims else self.real(depth)

    def normal_density(self, kind: Type, template: str, constant: float) -> Node:
        """Its scale is the parameter s, so `~` drops only the constant."""

        def density(y: Any, mean: Any, s: Dual) -> Dual:
            rest = tree.log(s) + Dual(constant)
            return total(Dual(-0.5) * e * e / s / s - rest for e in np.ravel(y - mean))

        operands = self.of(kind, 0), self.of(kind, 2), name(Type("scale"), "s")
        return apply(Type("density"), template, density, *operands)
