"""Random loops around a variable that is declared before them and set within.

Most set it anew in each iteration. The others only seem to, and carry a value to the next.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import tree
from expressions import Impossible, Variable, subscript
from stencils import Stencils
from tree import INT, REAL, Dual, Node, Type, apply, assignment, name, statement


def sequence(*parts: Node) -> Node:
    return statement(" ".join("{}" for _ in parts), lambda s, *each: [p(s) for p in each], *parts)


class Scratches(Stencils):
    @contextmanager
    def seeing(self, variables: list[Variable]) -> Iterator[None]:
        outer, self.variables = self.variables, variables
        try:
            yield
        finally:
            self.variables = outer

    def over(
        self, dim: str, first: int, body: Callable[[Node], Node], last: Node | None = None
    ) -> Node:
        """A loop, whose body is made from its index."""
        i = self.fresh("i")
        with self.seeing([*self.variables, Variable(i, Type(dim), True, least=first)]):
            made = tree.block([body(name(Type(dim), i))])
        return statement(
            f"for ({i} in {first}:({{}})) {{}}",
            lambda s, last, body: tree.repeat(s, body, i, range(first, last(s) + 1)),
            last or self.size(dim),
            made,
        )

    def set_scratch(self, v: Variable, depth: int = 2) -> Node:
        whole, dims = name(v.type, v.name), v.type.dims

        def set_to(value: Node, *indices: Node) -> Node:
            places = ", ".join(f"{{{i + 1}}}" for i in range(len(indices)))
            left = f"{v.name}[{places}]" if indices else v.name
            return assignment(left + " = {0};", v.name, value, *indices)

        def plus(old: Node) -> Node:
            more = self.integer(0) if v.type == INT else self.real(1)
            return apply(old.type, "({} + {})", operator.add, old, more)

        def nested() -> Node:
            return tree.block([self.set_scratch(v, depth - 1)])

        def either() -> Node:
            return statement(
                "if ({}) {} else {}",
                lambda s, c, a, b: (a if c(s) else b)(s),
                *(self.condition(0), nested(), nested()),
            )

        def accumulate() -> Node:
            return sequence(nested(), self.over(self.dim(), 1, lambda _: set_to(plus(whole))))

        def elements(first: int, last: Node | None = None) -> Node:
            def row(i: Node) -> Node:
                if len(dims) == 1:
                    return set_to(self.real(1), i)
                return self.over(dims[1], 1, lambda j: set_to(self.real(1), i, j))

            return self.over(dims[0], first, row, last)

        def recurrence() -> Node:
            """From the first element or from another, upwards or downwards."""
            kind, size, k = Type(dims[0]), self.size(dims[0]), self.fresh("k")
            with self.seeing([other for other in self.variables if other is not v]):
                start = self.rng.choice([tree.literal(kind, 1), self.index(dims[0])])
            is_mirrored = self.rng.random() < 0.3

            def at(i: Node) -> Node:
                return (
                    apply(kind, "{} + 1 - ({})", lambda n, i: n + 1 - i, size, i)
                    if is_mirrored
                    else i
                )

            old = subscript("{}[{}]", REAL, whole, at(Node(kind, f"{k} - 1", lambda s: s[k] - 1)))
            loop = statement(
                f"for ({k} in ({{}} + 1):{dims[0]}) {{}}",
                lambda s, i, body: tree.repeat(s, body, k, range(i(s) + 1, s[dims[0]] + 1)),
                start,
                set_to(plus(old), at(name(kind, k))),
            )
            return sequence(set_to(self.real(1), at(start)), loop)

        nests, is_array = depth > 0, bool(dims)
        return self.one_of(
            scratch_whole=(2, lambda: set_to(self.of(v.type, self.rng.choice([0, 1, 2])))),
            scratch_either=(2 * nests, either),
            scratch_sum=(3 * (nests and not is_array), accumulate),
            scratch_inner=(nests, lambda: self.over(self.dim(), 1, lambda _: nested())),
            scratch_sometimes=(nests, lambda: tree.when(self.condition(0), nested())),
            scratch_elements=(2 * is_array, lambda: elements(self.rng.choice([1, 1, 2]))),
            scratch_prefix=(is_array, lambda: elements(1, self.index(dims[0]))),
            scratch_recurrence=(len(dims) == 1, recurrence),
        )

    def read_scratch(self, v: Variable) -> Node:
        whole = name(v.type, v.name)
        if v.type == INT:
            return apply(REAL, "(1.0 * {})", Dual, whole)
        if not v.type.dims:
            return whole
        if self.rng.random() < 0.6:
            return apply(REAL, "sum({})", lambda x: tree.total(x.ravel()), whole)
        indices = [self.index(dim) for dim in v.type.dims]
        return subscript("{}[" + ", ".join("{}" for _ in indices) + "]", REAL, whole, *indices)

    def scratch_loop(self, v: Variable, rows: str) -> Node:
        """The loop adds to the target or else fills a new variable, which it returns declared."""
        out = Variable(self.fresh("v"), Type("real", (rows,)), self.data_only, is_writable=True)

        def body(n: Node) -> Node:
            may_read = self.rng.random() < 0.2
            others = [other for other in self.variables if may_read or other is not v]
            with self.seeing(others), self.on_data(v.is_data):
                parts = [self.set_scratch(v)]
            parts += [self.failure() for _ in range(self.rng.random() < self.peril / 4)]
            value = apply(
                REAL,
                "sin({} * {})",
                lambda a, b: tree.sin(a * b),
                self.read_scratch(v),
                self.real(0),
            )
            if self.has_target:
                parts.append(self.add_to_target(value))
            else:
                parts.append(assignment(out.name + "[{1}] = {0};", out.name, value, n))
            return sequence(*(parts[::-1] if self.rng.random() < 0.1 else parts))

        loop = self.over(rows, self.rng.choice([1, 1, 1, 2]), body)
        if self.rng.random() < 0.15:
            loop = self.over(self.dim(), 1, lambda _: loop)
        if self.has_target:
            return loop
        start = assignment(f"vector[{rows}] {out.name} = {{}};", out.name, self.vector(rows, 0))
        self.variables.append(out)
        return sequence(start, loop)

    def scratch_loops(self, v: Variable, declaration: Node) -> Node:
        """One or two loops that use the new variable. Later code may read it, or never see it."""
        rows = "N" if "N" in self.sizes else "D"
        n_before = len(self.variables)
        self.variables.append(v)
        try:
            loops = [self.scratch_loop(v, rows) for _ in range(self.rng.choice([1, 1, 2]))]
        except Impossible:
            del self.variables[n_before:]
            raise
        if self.rng.random() < 0.5:
            self.variables.remove(v)
        return sequence(declaration, *loops)
