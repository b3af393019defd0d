"""Random row loops that are mostly polynomials of the rows' data, and so collapse to few rows."""

import operator
from collections.abc import Callable

import tree
from expressions import Variable
from statements import Statements
from tree import BOOL, REAL, Dual, Node, Scope, Type, apply, assignment, choice, name, statement


def of_row(text: str, meaning: Callable[[Scope, int], object], kind: Type = REAL) -> Node:
    return Node(kind, text, lambda s: meaning(s, s["n"] - 1))


class Polynomials(Statements):
    """The row is n, which other expressions see only where they are meant to spoil a polynomial."""

    def datum(self) -> Node:
        return self.rng.choice(
            [
                of_row("x[n]", lambda s, n: s["x"][n]),
                of_row("y[n]", lambda s, n: s["y"][n]),
                of_row("x[r[n]]", lambda s, n: s["x"][s["r"][n] - 1]),
                of_row("X[n, K]", lambda s, n: s["X"][n, -1]),
                of_row("sin(y[n])", lambda s, n: tree.sin(s["y"][n])),
                of_row("(1.0 * c[n])", lambda s, n: Dual(s["c"][n])),
            ]
        )

    def weight(self) -> Node:
        return self.one_of(
            positive=(3, lambda: apply(REAL, "exp({})", tree.exp, self.datum())),
            count=(1, lambda: of_row("(1.0 * c[n])", lambda s, n: Dual(s["c"][n]))),
            signed=(0.5, self.datum),
        )

    def coefficient(self) -> Node:
        def spoiled() -> Node:
            self.variables.append(Variable("n", Type("N"), True))
            try:
                return self.real(1)
            finally:
                self.variables.pop()

        return self.one_of(
            plain=(4, lambda: name(REAL, self.rng.choice("abs"))),
            by_group=(2, lambda: of_row("u[g[n]]", lambda s, n: s["u"][s["g"][n] - 1])),
            any_scalar=(1, lambda: self.real(1)),
            spoiled=(0.3, spoiled),
        )

    def test(self) -> Node:
        return self.one_of(
            of_count=(2, lambda: of_row("(c[n] > 1)", lambda s, n: s["c"][n] > 1, BOOL)),
            of_datum=(1, lambda: self.above(self.datum(), 0.0713)),
            of_parameter=(1, lambda: self.above(self.coefficient(), 0.0713)),
        )

    def pair(self, signs: str, first: Node, second: Node) -> Node:
        sign = self.rng.choice(signs)
        function = {"+": operator.add, "-": operator.sub, "*": operator.mul}[sign]
        operands = self.rng.sample([first, second], 2)
        return apply(REAL, f"({{}} {sign} {{}})", function, *operands)

    def polynomial(self, degree: int, depth: int) -> Node:
        if degree == 0:
            return self.coefficient()

        def inner(most: int = degree) -> Node:
            return self.polynomial(most, depth - 1)

        def lower() -> Node:
            return inner(self.rng.randint(0, degree))

        def local() -> Node:
            return name(REAL, self.pick([v for v in self.locals if v[1] <= degree])[0])

        def density() -> Node:
            def meaning(y: Dual, mean: Dual, scale: Dual) -> Dual:
                z = (y - mean) / scale
                log_scale: Dual = tree.log(scale)
                return Dual(-0.5) * z * z - log_scale - Dual(0.9189385332046727)

            own = apply(REAL, "exp({})", tree.exp, self.coefficient())
            sigma = self.rng.choice([scale, scale, own])
            return apply(REAL, "normal_lpdf({} | {}, {})", meaning, self.datum(), inner(1), sigma)

        shared = of_row("(X[n] * beta)", lambda s, n: tree.total(s["X"][n] * s["beta"]))
        varying = of_row("(X[n] * W[g[n]]')", lambda s, n: s["X"][n] @ s["W"][s["g"][n] - 1])
        scale = name(REAL, "s")
        nests, squares = depth > 0, depth > 0 and degree == 2
        return self.one_of(
            slope=(2, lambda: self.pair("*+-", self.coefficient(), self.datum())),
            shared=(1, lambda: shared),
            varying=(0.5, lambda: varying),
            local=(3, local),
            sum=(4 * nests, lambda: self.pair("+-", inner(), lower())),
            scaled=(2 * nests, lambda: self.pair("*", self.coefficient(), inner())),
            divided=(nests, lambda: apply(REAL, "({} / {})", operator.truediv, inner(), scale)),
            chosen=(nests, lambda: choice(self.test(), inner(), lower())),
            too_high=(0.3 * nests, lambda: self.pair("*", self.datum(), inner())),
            curved=(0.2 * nests, lambda: apply(REAL, "sin({})", tree.sin, inner())),
            product=(4 * squares, lambda: self.pair("*", inner(1), inner(1))),
            square=(4 * squares, lambda: apply(REAL, "square({})", lambda x: x * x, inner(1))),
            density=(6 * squares, density),
        )

    def accumulate(self) -> list[Node]:
        """A local that an inner loop or a branch adds to, so that it stays in memory."""
        v, degree = self.fresh("sum"), self.rng.choice([1, 1, 2])
        start = assignment(f"real {v} = {{}};", v, self.polynomial(self.rng.randint(0, degree), 1))
        more = self.polynomial(degree, 1)
        self.locals.append((v, degree))
        if self.rng.random() < 0.5:
            update = assignment(f"{v} = {{}};", v, self.pair("+-", name(REAL, v), more))
            return [start, tree.when(self.test(), update)]
        column = of_row("(beta[k] * X[n, k])", lambda s, n: (s["beta"] * s["X"][n])[s["k"] - 1])
        total = self.pair("+-", name(REAL, v), self.pair("+-", column, more))
        loop = statement(
            "for (k in 1:K) {}",
            lambda s, body: tree.repeat(s, body, "k", range(1, s["K"] + 1)),
            assignment(f"{v} = {{}};", v, total),
        )
        return [start, loop]

    def row_term(self, weight: Node | None) -> Node:
        value = self.polynomial(self.rng.choice([1, 2, 2, 2]), 2)
        term = self.add_to_target(self.pair("*", weight, value) if weight else value)
        return tree.when(self.test(), term) if self.rng.random() < 0.3 else term

    def polynomial_loop(self) -> Node:
        self.locals: list[tuple[str, int]] = []
        weight = self.weight() if self.rng.random() < 0.3 else None
        body = [line for _ in range(self.rng.randrange(3)) for line in self.accumulate()]
        body += [self.row_term(weight) for _ in range(self.rng.choice([1, 1, 2, 3]))]
        if self.rng.random() < 0.3:
            too_large = self.above(self.polynomial(1, 0), 1.5713)
            body.append(tree.when(too_large, self.explicit(tree.Rejected, ["n"])))
        return statement(
            "for (n in 1:N) {}",
            lambda s, body: tree.repeat(s, body, "n", range(1, s["N"] + 1)),
            tree.block(body),
        )
