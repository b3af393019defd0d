"""Random statements that can fail, each with a message of its own."""

import itertools
import random

import tree
from densities import Densities
from tree import BOOL, REAL, Dual, Node, Scope, Type, apply, name, statement


class Failures(Densities):
    def __init__(self, rng: random.Random, sizes: dict[str, int]) -> None:
        super().__init__(rng, sizes)
        self.numbers = itertools.count(1)
        self.peril = rng.choice([0, 1, 2, 4, 4])
        # A program with no fatal error is compiled otherwise, so that its chains share a pass.
        self.ends_runs = rng.random() < 0.6

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def indices(self) -> list[str]:
        return [v.name for v in self.variables if v.type.base in self.sizes and not v.type.dims]

    def hazard(self) -> Node:
        """A condition that seldom holds, unless the parameter a, or a function's q, is high."""
        drivers = self.visible(lambda v: v.name in ("a", "q"))
        with self.on_data(not drivers or self.rng.random() < 0.06):
            value = self.real(self.rng.choice([0, 0, 1]))
            if self.data_only:
                return self.above(apply(REAL, "tanh({})", tree.tanh, value), 0.8013)
        if self.indices() and self.rng.random() < 0.6:
            pace = round(self.rng.uniform(0.2, 3), 2)
            index = name(Type("index"), self.rng.choice(self.indices()))
            value = apply(REAL, f"sin({pace} * {{}})", lambda i: tree.sin(Dual(pace * i)), index)
        level = apply(
            Type("level"),
            "{} + 0.3 * tanh({})",
            lambda driver, x: driver + Dual(0.3) * tree.tanh(x),
            *(name(Type("driver"), drivers[0].name), value),
        )
        return self.above(level, self.rng.choice([0.8013, 0.8513, 0.9013]))

    def explicit(self, kind: type[tree.Failure], indices: list[str]) -> Node:
        """Its message shows the indices, so that it tells which iteration failed."""
        word, label = "reject" if kind == tree.Rejected else "fatal_error", self.fresh("check ")

        def meaning(scope: Scope) -> None:
            raise kind(" ".join([label, *(str(scope[i]) for i in indices)]) + r"( \(|$)")

        shown = "".join(f', " ", {i}' for i in indices)
        return statement(f'{word}("{label}"{shown});', meaning)

    def failing(self, template: str, failure: tree.Failure) -> Node:
        """An expression that fails if its hazard holds, and whose value hardly matters."""

        def meaning(scope: Scope, hazard: Node) -> None:
            if hazard(scope):
                raise type(failure)(*failure.args)

        text = f"{{{{ real {self.fresh('unused')} = {template}; }}}}"
        return statement(text, meaning, self.hazard())

    def bad_argument(self) -> Node:
        """The library rejects it."""
        scale = -100 - next(self.numbers)
        return self.failing(
            f"normal_lpdf(0.5 | 0, {{}} ? {scale} : 1)", tree.Rejected(rf"normal.* {scale}\b")
        )

    def some_vector(self) -> tuple[str, str]:
        """The name of one that has elements, and that of its size."""
        found = self.pick(self.visible(lambda v: v.type.base == "real" and len(v.type.dims) == 1))
        self.require_elements(found.type.dims[0])
        return found.name, found.type.dims[0]

    def bad_index(self) -> Node:
        index = 100 + next(self.numbers)
        return self.failing(
            f"{self.some_vector()[0]}[{{}} ? {index} : 1]", tree.Fatal(rf"index {index}\b")
        )

    def guarded_index(self) -> Node:
        """An index that a rejection keeps in range, wholly or in part."""
        (vector, size), k, offset = self.some_vector(), self.fresh("at"), 100 + next(self.numbers)

        def meaning(scope: Scope, hazard: Node, guard: Node) -> None:
            scope[k] = offset if hazard(scope) else 1
            guard(scope)
            if scope[k] > scope[size]:
                raise tree.Fatal(rf"index {offset}\b")

        is_beyond = Node(BOOL, f"{k} > {size}", lambda s: s[k] > s[size])
        test = is_beyond if self.rng.random() < 0.5 else self.hazard()
        use = f"real {self.fresh('unused')} = {vector}[{k}];"
        return statement(
            f"{{{{ int {k} = {{}} ? {offset} : 1; {{}} {use} }}}}",
            meaning,
            self.hazard(),
            tree.block([tree.when(test, self.explicit(tree.Rejected, self.indices()))]),
        )

    def failure(self) -> Node:
        def on_hazard(kind: type[tree.Failure]) -> Node:
            return tree.when(self.hazard(), self.explicit(kind, self.indices()))

        return self.one_of(
            reject=(4, lambda: on_hazard(tree.Rejected)),
            bad_argument=(1, self.bad_argument),
            fatal_error=(2 * self.ends_runs, lambda: on_hazard(tree.Fatal)),
            bad_index=(self.ends_runs, self.bad_index),
            guarded_index=(self.ends_runs, self.guarded_index),
        )
