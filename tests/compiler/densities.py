"""Random hidden Markov models and truncated distributions."""

import math
from typing import Any

import numpy as np
import tree
from expressions import Expressions, Impossible
from tree import REAL, Dual, Node, Scope, Type, apply, name, statement, total

ROOT_TWO = math.sqrt(2)
normal_tail = tree.lift(
    lambda z: math.erfc(z / ROOT_TWO) / 2, lambda z: -math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
)
logistic_tail = tree.lift(lambda z: 1 / (1 + math.exp(z)), lambda z: -0.25 / math.cosh(z / 2) ** 2)
# Of the standard forms, less their constants: the log density, and the mass above a point.
SYMMETRIC: dict[str, tuple[Any, Any]] = {
    "normal": (lambda z: Dual(-0.5) * z * z, normal_tail),
    "logistic": (lambda z: -z - Dual(2) * tree.log1p_exp(-z), logistic_tail),
}


def log_sum_exp(terms: Any) -> Any:
    peak = Dual(max(term.value for term in terms))
    return peak + tree.log(total(tree.exp(term - peak) for term in terms))


def forward(n_states: int, *arguments: Any) -> Any:
    """Takes each state's log densities, and then logits: the transitions by row, and the start."""
    logits = np.reshape(arguments[n_states:], (n_states + 1, n_states))
    *moves, weights = (row - log_sum_exp(row) for row in logits)
    for step, densities in enumerate(zip(*arguments[:n_states], strict=True)):
        if step > 0:
            weights = np.array([log_sum_exp(weights + into) for into in np.transpose(moves)])
        weights = weights + np.array(densities)
    return log_sum_exp(weights)


def mass_between(tail: Any, lower: Dual | None, upper: Dual | None) -> Any:
    """Of a symmetric distribution, from the side where nothing cancels."""
    if lower is None or (upper is not None and (lower + upper).value < 0):
        assert upper is not None
        lower, upper = -upper, None if lower is None else -lower
    return tail(lower) - (Dual(0) if upper is None else tail(upper))


class Densities(Expressions):
    def hmm(self) -> Node:
        n_states, dim = self.rng.choice([2, 2, 3]), self.dim()
        self.require_elements(dim)
        densities = ", ".join(["{}'"] * n_states)
        simplex = "softmax([" + ", ".join(["{}"] * n_states) + "]')"
        moves = ", ".join([simplex + "'"] * n_states)
        return apply(
            REAL,
            f"hmm_marginal([{densities}], [{moves}], {simplex})",
            lambda *arguments: forward(n_states, *arguments),
            *(self.vector(dim, 0) for _ in range(n_states)),
            *(self.real(0) for _ in range(n_states * (n_states + 1))),
        )

    def location(self, kind: Type) -> Node:
        """It has a parameter, so `~` keeps its terms."""
        value = self.of(self.rng.choice([REAL, kind]), 1)
        return apply(
            Type("location"), "tanh({}) + {}", lambda x, b: tree.tanh(x) + b, value, name(REAL, "b")
        )

    def sides(self) -> tuple[bool, bool]:
        return self.rng.choice([(True, False), (False, True), (True, True), (True, True)])

    def truncated_real(self) -> Node:
        """The variate lies within the bounds, which may be far out in either tail."""
        kind = self.rng.choice([REAL, Type("real", (self.dim(),))])
        family, shift = self.rng.choice(list(SYMMETRIC)), self.rng.choice([0, 0, 0, -6, 6])
        log_density, tail = SYMMETRIC[family]
        has_lower, has_upper = self.sides()

        def term(y: Dual, mean: Dual, s: Dual, reach: Dual) -> Any:
            mean, bound = mean + Dual(shift), Dual(1) + tree.inv_logit(reach)
            lower = (-bound - mean) / s if has_lower else None
            upper = (bound - mean) / s if has_upper else None
            mass = mass_between(tail, lower, upper)
            return log_density((tree.tanh(y) - mean) / s) - tree.log(s) - tree.log(mass)

        bounds = "-1 - inv_logit({3})" * has_lower + ", " + "1 + inv_logit({3})" * has_upper
        return apply(
            Type("density"),
            f"tanh({{0}}) ~ {family}({{1}} + {shift}, {{2}}) T[{bounds}]",
            np.frompyfunc(term, 4, 1),
            *(self.of(kind, 0), self.location(kind), name(Type("scale"), "s"), self.real(0)),
        )

    def truncated_count(self) -> Node:
        has_lower, has_upper = self.sides()
        if self.rng.random() < 0.5:
            kind, least = Type("real", ("N",)), 0
            counts = name(Type("counts"), "c")
        else:
            kind, least = REAL, 1
            counts = apply(Type("counts"), "({} % 4 + 1)", lambda i: i % 4 + 1, self.integer(0))

        def term(count: int, log_rate: Dual) -> Any:
            """The factor exp(-rate) cancels. Counts above 60 have no mass to speak of."""
            support = range(least * has_lower, 5 if has_upper else 60)
            logs = [Dual(k) * log_rate - Dual(math.lgamma(k + 1)) for k in support]
            return Dual(count) * log_rate - log_sum_exp(logs)

        return apply(
            Type("density"),
            f"{{}} ~ poisson(exp({{}})) T[{str(least) * has_lower}, {'4' * has_upper}]",
            np.frompyfunc(term, 2, 1),
            *(counts, self.location(kind)),
        )

    def truncated(self) -> Node:
        return self.one_of(
            truncated_real=(3, self.truncated_real), truncated_count=(2, self.truncated_count)
        )

    def add_to_target(self, value: Node, template: str = "target += {};") -> Node:
        if not self.has_target:
            raise Impossible

        def meaning(scope: Scope, term: Node) -> None:
            scope["target"] += total(np.ravel(term(scope)))

        return statement(template, meaning, value)
