"""Random Stan programs with their data, and what they must evaluate to."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tree
from expressions import Impossible, Variable
from polynomials import Polynomials
from statements import declare
from tree import INT, REAL, Dual, Node, Scope, Type

DATA = {
    "flag": INT,
    "t": REAL,
    "c": Type("int", ("N",)),
    "g": Type("J", ("N",)),
    "r": Type("N", ("N",)),
    "m": Type("int", ("J",)),
    "p": Type("K", ("K",)),
    "X": Type("real", ("N", "K")),
    "h": Type("real", ("E",)),
    "x": Type("real", ("N",)),
    "y": Type("real", ("N",)),
}
PARAMETERS = {
    "e": Type("real", ("E",)),
    "W": Type("real", ("J", "K")),
    "w": Type("real", ("N",)),
    "u": Type("real", ("J",)),
    "beta": Type("real", ("K",)),
    "b": REAL,
    "a": REAL,
}
BLOCKS = [
    "functions",
    "transformed data",
    "transformed parameters",
    "model",
    "generated quantities",
]
MAX_CHARACTERS = 3500


@dataclass
class Expected:
    """Without a gradient, lp means nothing. values has only those of the blocks that ended."""

    lp: float
    gradient: Any
    values: dict[str, Any]
    failure: tree.Failure | None = None
    failed_block: str = ""


@dataclass
class Program:
    sizes: dict[str, int]
    data: dict[str, Any]
    blocks: dict[str, Node]
    points: list[list[float]]
    known: dict[tuple[Any, ...], Expected] = field(default_factory=dict)

    def __str__(self) -> str:
        data = [f"int {size};" for size in self.sizes] + [
            f"{declare(t, v)};" for v, t in DATA.items()
        ]
        parameters = ["real<lower=0> s;"] + [f"{declare(t, v)};" for v, t in PARAMETERS.items()]
        parts = [f"{title} {self.blocks[title]}\n" for title in BLOCKS]
        parts.insert(1, f"data {{ {' '.join(data)} }}\n")
        parts.insert(3, f"parameters {{ {' '.join(parameters)} }}\n")
        return "".join(parts)

    def data_file(self) -> dict[str, Any]:
        return self.sizes | {key: np.asarray(value).tolist() for key, value in self.data.items()}

    def start(self, point: list[float]) -> Scope:
        scope: Scope = self.sizes | self.data
        for variable, kind in DATA.items():
            if kind.base == "real":
                scope[variable] = np.frompyfunc(Dual, 1, 1)(scope[variable])
        numbers = map(Dual, point, np.eye(len(point)))
        scope["target"] = next(numbers)  # the Jacobian of s
        scope["s"] = tree.exp(scope["target"])
        for variable, kind in PARAMETERS.items():
            shape = tuple(self.sizes[dim] for dim in reversed(kind.dims))
            scope[variable] = tree.filled(shape, lambda *_: next(numbers)).T[()]
        return scope

    def evaluate(self, point: list[float]) -> Expected:
        key = (str(self), *point)
        if key not in self.known:
            self.known[key] = self.compute(point)
        return self.known[key]

    def compute(self, point: list[float]) -> Expected:
        scope, result = self.start(point), Expected(0, None, {})
        plain = np.frompyfunc(lambda x: x.value if isinstance(x, Dual) else x, 1, 1)
        for title in BLOCKS:
            try:
                self.blocks[title](scope)
            except tree.Failure as failure:
                result.failure, result.failed_block = failure, title
                break
            result.values = {k: np.asarray(plain(v), dtype=float) for k, v in scope.items()}
            if title == "model":
                result.lp, result.gradient = scope["target"].value, scope["target"].slope
                if not np.all(np.abs(result.gradient) < 100 * tree.LIMIT):
                    raise tree.Unsuitable
        return result

    def shrink(self, still_fails: Callable[[], bool]) -> None:
        """Tries simpler forms of each part in turn, and keeps those that still fail."""
        for title in reversed(BLOCKS):
            for node in self.blocks[title].walk():
                for i in reversed(range(len(node.children))):
                    before = node.children
                    for replacement in simpler(node, before[i]):
                        node.children = before[:i] + replacement + before[i + 1 :]
                        if still_fails():
                            break
                        node.children = before


def simpler(parent: Node, node: Node) -> list[list[Node]]:
    """What might stand in the node's place."""
    if parent.type == tree.BLOCK:
        return [[]]
    inner = [
        [n]
        for n in node.walk()
        if n is not node and n.type == node.type and node.type.base == "real"
    ]
    return sorted(inner, key=lambda nodes: len(str(nodes[0])))[:2]


def random_data(rng: random.Random, sizes: dict[str, int]) -> dict[str, Any]:
    def draw(base: str) -> float:
        if base == "real":
            return 0.0 if rng.random() < 0.1 else round(rng.uniform(-1.2, 1.2), 3)
        return rng.randrange(4) if base == "int" else rng.randint(1, sizes[base])

    data = {
        variable: tree.filled(tuple(sizes[d] for d in kind.dims), lambda *_, k=kind: draw(k.base))[
            ()
        ]
        for variable, kind in DATA.items()
    }
    ends = sorted(rng.randint(0, sizes["N"]) for _ in range(sizes["J"] - 1))
    return data | {"m": np.diff([0, *ends, sizes["N"]]).astype(object)}


def random_program(rng: random.Random, is_polynomial: bool) -> Program:
    sizes = {
        "N": rng.choice([0, 1, 5, 8, 11, 11, 11, 19, 19, 19, 19, 37]),
        "K": rng.choice([1, 2, 3, 3, 5]),
        "J": rng.choice([1, 2, 3, 5]),
        "E": rng.choice([0, 0, 2]),
    }
    sizes["N"] += 24 * is_polynomial
    maker = Polynomials(rng, sizes)
    blocks = {"functions": tree.block([maker.function() for _ in range(rng.choice([0, 0, 1, 2]))])}
    maker.variables = [Variable(v, kind, True) for v, kind in DATA.items()]
    maker.data_only = True
    blocks["transformed data"] = maker.top_level(rng.choice([0, 0, 1, 2]))
    maker.data_only = False
    maker.variables += [Variable(v, kind, False) for v, kind in PARAMETERS.items()]
    maker.allows_ints = False
    blocks["transformed parameters"] = maker.top_level(rng.choice([0, 0, 2]))
    maker.allows_ints = maker.has_target = True
    outer = list(maker.variables)
    blocks["model"] = maker.top_level(rng.choice([0, 0, 0, 1] if is_polynomial else [1, 2, 3, 4]))
    if is_polynomial:
        blocks["model"].children.append(maker.polynomial_loop())
    maker.variables, maker.has_target = outer, False
    blocks["generated quantities"] = maker.top_level(rng.choice([0, 0, 1, 2]))
    n = 1 + sum(int(np.prod([sizes[d] for d in kind.dims])) for kind in PARAMETERS.values())
    points = [[round(rng.uniform(-1, 1), 4) for _ in range(n)] for _ in range(5)]
    # The checks start to fail as a, which is the last, nears 1.
    points += [[*point[:-1], round(rng.uniform(0.6, 0.95), 4)] for point in points[:4]]
    return Program(sizes, random_data(rng, sizes), blocks, points)


def generate(seed: int, is_polynomial: bool = False) -> Program:
    """The seed's first program that is well conditioned at all its points. Few fail at them all."""
    rng = random.Random(seed)
    while True:
        try:
            program = random_program(rng, is_polynomial)
            if len(str(program)) > MAX_CHARACTERS:
                continue
            failures = [program.evaluate(point).failure for point in program.points]
            if not all(failures) or rng.random() < 0.25:
                return program
        except (tree.Unsuitable, Impossible, OverflowError):
            continue
