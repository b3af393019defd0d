"""Random loops that leave out the first or last rows, and reach a row's neighbours."""

import tree
from expressions import Impossible, Variable, subscript
from failures import Failures
from tree import REAL, Node, Type, apply, assignment, statement

ROWS = Type("real", ("N",))


class Stencils(Failures):
    def stencil(self) -> Node:
        """Such a loop fills part of a row-long variable, or adds to the target."""
        if "N" not in self.sizes:
            raise Impossible
        first, cut, n = (
            self.rng.choice([1, 1, 2, 3]),
            self.rng.choice([0, 1, 1, 2]),
            self.fresh("n"),
        )

        def neighbour() -> Node:
            shift = self.rng.randint(1 - first, cut)
            return Node(Type("N"), f"{n} + ({shift})", lambda s: s[n] + shift)

        def value() -> Node:
            row = Variable(n, Type("N"), True, least=first)
            self.variables.append(row)
            try:
                near = [subscript("{}[{}]", REAL, self.variable(ROWS), neighbour()) for _ in "ab"]
                terms = [*near, self.real(self.rng.choice([0, 1]))]
            finally:
                self.variables.pop()
            return apply(REAL, "sin({} - {} * {})", lambda a, b, c: tree.sin(a - b * c), *terms)

        def loop(body: Node) -> Node:
            return statement(
                f"for ({n} in {first}:(N - {cut})) {{}}",
                lambda s, body: tree.repeat(s, body, n, range(first, s["N"] - cut + 1)),
                tree.block([body]),
            )

        if self.has_target and self.rng.random() < 0.3:
            return loop(self.add_to_target(value()))
        older = [v for v in self.variables if v.is_writable and v.type == ROWS]
        if older and self.rng.random() < 0.5:
            filled, start = self.pick(older), []
        else:
            filled = Variable(self.fresh("v"), ROWS, self.data_only, is_writable=True)
            start = [
                assignment(f"vector[N] {filled.name} = {{}};", filled.name, self.vector("N", 1))
            ]
        is_recurrence = bool(start) and self.rng.random() < 0.3
        self.variables += [filled] * is_recurrence
        try:
            with self.on_data(filled.is_data):
                store = assignment(filled.name + "[{1}] = {0};", filled.name, value(), neighbour())
        finally:
            del self.variables[len(self.variables) - is_recurrence :]
        self.variables += [filled] * len(start)
        parts = [*start, loop(store)]
        return statement(
            " ".join("{}" for _ in parts), lambda s, *each: [p(s) for p in each], *parts
        )
