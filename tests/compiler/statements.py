"""Random statements, functions and blocks."""

import copy
import itertools
import math
import operator
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tree
from expressions import Function, Impossible, Variable, everything, subscript
from scratches import Scratches
from tree import INT, REAL, Dual, Node, Scope, Type, apply, assignment, jump, name, statement

UPDATES = {"+=": operator.add, "-=": operator.sub, "*=": operator.mul}


def sized(kind: Type) -> str:
    dims = ", ".join(kind.dims)
    if kind.base != "real":
        return f"array[{dims}] int" if dims else "int"
    return ["real", f"vector[{dims}]", f"matrix[{dims}]"][len(kind.dims)]


def declare(kind: Type, variable: str) -> str:
    return f"{sized(kind)} {variable}"


def mentions(expression: Node, variable: Variable) -> bool:
    """The variable or, if that is a tuple's member, any part of the tuple."""
    whole = variable.name.split(".")[0]
    return any(node.template.split(".")[0] == whole for node in expression.walk())


def assign_together(template: str, variables: list[Variable], values: list[Node]) -> Node:
    def meaning(scope: Scope, *children: Node) -> None:
        results = [copy.copy(child(scope)) for child in children]
        scope.update(zip([v.name for v in variables], results, strict=True))

    return statement(template, meaning, *values)


class Statements(Scratches):
    def __init__(self, rng: random.Random, sizes: dict[str, int]) -> None:
        super().__init__(rng, sizes)
        self.n_loops = 0
        self.data_share = rng.choice([0.1, 0.3, 0.6])
        self.allows_ints = True  # transformed parameters do not
        self.result: Type | None = None

    @contextmanager
    def freezing(self, wanted: Callable[[Variable], bool]) -> Iterator[None]:
        frozen = [v for v in self.variables if v.is_writable and wanted(v)]
        for variable in frozen:
            variable.is_writable = False
        try:
            yield
        finally:
            for variable in frozen:
                variable.is_writable = True

    def value_for(self, variable: Variable, kind: Type) -> Node:
        with self.on_data(variable.is_data):
            return self.of(kind, self.rng.choice([0, 1, 1, 2]))

    def new_variable(self, called: str) -> Variable:
        rank = self.rng.choices([0, 1, 2], [5, 5, 1])[0]
        dims = tuple(self.rng.sample(list(self.sizes), min(rank, len(self.sizes))))
        kind = Type("real", (self.dim(),) if rank == 1 else dims)
        if self.allows_ints and self.rng.random() < 0.15:
            kind = INT
        is_data = self.data_only or self.rng.random() < self.data_share
        return Variable(called, kind, is_data, is_writable=True)

    def declaration(self) -> Node:
        called = self.fresh("v")
        if self.rng.random() < 0.15:
            variables = [self.new_variable(f"{called}.{i}") for i in (1, 2)]
            members = ", ".join(sized(v.type) for v in variables)
            template = f"tuple({members}) {called} = ({{}}, {{}});"
        else:
            variables = [self.new_variable(called)]
            template = declare(variables[0].type, called) + " = {};"
        values = [self.value_for(v, v.type) for v in variables]
        self.variables += variables
        return assign_together(template, variables, values)

    def scratch(self) -> Node:
        variable = self.new_variable(self.fresh("v"))
        template = declare(variable.type, variable.name) + " = {};"
        start = assignment(template, variable.name, self.value_for(variable, variable.type))
        return self.scratch_loops(variable, start)

    def index_list(self) -> Node:
        """The rows that pass a test of the data, and then row 1 for the rest."""
        self.require_elements("N")
        if not self.allows_ints:
            raise Impossible
        v, count, n = self.fresh("list"), self.fresh("count"), self.fresh("n")
        self.variables.append(Variable(n, Type("N"), True))
        try:
            with self.on_data(True):
                test = self.condition(0)
        finally:
            self.variables.pop()
        self.variables += [Variable(count, INT, True), Variable(v, Type("N", ("N",)), True)]

        def meaning(scope: Scope, test: Node) -> None:
            rows = [k for k in range(1, scope["N"] + 1) if test(scope | {n: k})]
            scope[count], scope[v] = len(rows), np.array(rows + [1] * (scope["N"] - len(rows)))

        return statement(
            f"int {count} = 0; array[N] int {v} = rep_array(1, N);\n"
            f"for ({n} in 1:N) if ({{}}) {{{{ {count} += 1; {v}[{count}] = {n}; }}}}",
            meaning,
            test,
        )

    def ragged(self) -> Node:
        """The rows in J groups, whose sizes are m."""
        j, start = self.fresh("j"), self.fresh("start")
        group = Node(
            Type("group"),
            f"sin(u[{j}] * segment({{}}, {start}, m[{j}]))",
            lambda s, v: tree.sin(v(s)[s[start] - 1 :][: s["m"][s[j] - 1]] * s["u"][s[j] - 1]),
            [self.vector("N", 1)],
        )

        def meaning(scope: Scope, term: Node) -> None:
            scope[start] = 1
            for number, size in enumerate(scope["m"], 1):
                scope[j] = number
                term(scope)
                scope[start] += size

        return statement(
            f"{{{{ int {start} = 1; for ({j} in 1:J) {{{{ {{}} {start} += m[{j}]; }}}} }}}}",
            meaning,
            self.add_to_target(group),
        )

    def fill_rows(self) -> Node:
        """A new row-long variable, one row at a time."""
        is_data, n = self.data_only, self.fresh("n")
        variable = Variable(self.fresh("v"), Type("real", ("N",)), is_data, is_writable=True)
        least = self.rng.choice([1, 1, 2])
        self.variables.append(Variable(n, Type("N"), True, least=least))
        try:
            checks = tree.block([self.failure() for _ in range(self.rng.random() < self.peril / 4)])
            value = self.real(2)
        finally:
            self.variables.pop()
        self.variables.append(variable)

        def meaning(scope: Scope, checks: Node, value: Node) -> None:
            scope[variable.name] = tree.filled((scope["N"],), lambda _: Dual(0))
            for row in range(least, scope["N"] + 1):
                scope[n] = row
                checks(scope)
                scope[variable.name][row - 1] = value(scope)

        return statement(
            f"vector[N] {variable.name} = rep_vector(0, N);\n"
            f"for ({n} in {least}:N) {{{{ {{}} {variable.name}[{n}] = {{}}; }}}}",
            meaning,
            checks,
            value,
        )

    def checked_rows(self) -> Node:
        """A loop over the rows that does nothing but check them."""
        n = self.fresh("n")
        self.variables.append(Variable(n, Type("N"), True))
        try:
            body = tree.block([self.failure() for _ in range(self.rng.choice([1, 1, 2, 3]))])
        finally:
            self.variables.pop()
        return statement(
            f"for ({n} in 1:N) {{}}",
            lambda s, body: tree.repeat(s, body, n, range(1, s["N"] + 1)),
            body,
        )

    def rival_checks(self) -> list[Node]:
        """Loops that the compiler would like to join, and checks between them."""
        return [
            self.one_of(
                rival_check=(1, self.failure),
                rival_rows=(3, self.checked_rows),
                rival_fill=(2, self.fill_rows),
                rival_loop=(1, lambda: self.for_loop(2)),
            )
            for _ in range(self.rng.choice([2, 3]))
        ]

    def unpack(self) -> Node:
        first = self.pick([v for v in self.variables if v.is_writable])
        second = self.pick([v for v in self.variables if v.is_writable and v is not first])
        values = [self.value_for(v, v.type) for v in (first, second)]
        template = f"({first.name}, {second.name}) = ({{}}, {{}});"
        return assign_together(template, [first, second], values)

    def place(self, variable: Variable) -> tuple[Type, list[Node]]:
        """A part of the variable: its type, and the indices that select it."""
        dims, draw = variable.type.dims, self.rng.random()
        if not dims or draw < (0.2 if self.n_loops else 0.5):
            return variable.type, []
        if len(dims) == 2 and draw < 0.6:
            return Type("real", dims[:1]), [everything(), self.index(dims[1])]
        if len(dims) == 1 and draw < (0.27 if self.n_loops else 0.75):
            indices = self.multi_index(self.dim())
            if indices.type.base == dims[0]:
                return Type("real", indices.type.dims), [indices]
        return REAL, [self.index(dim) for dim in dims]

    def assign(self) -> Node:
        variable = self.pick([v for v in self.variables if v.is_writable])
        with self.on_data(variable.is_data):
            kind, indices = self.place(variable)
        if any(mentions(index, variable) for index in indices):
            raise Impossible  # Stan forbids it
        value = self.value_for(variable, kind)
        places = ", ".join(f"{{{i + 1}}}" for i in range(len(indices)))
        left = variable.name + (f"[{places}]" if indices else "")
        sign = self.rng.choice(["=", "=", "+=", "+=", "-=", "*="] if kind != INT else ["=", "+="])
        if sign == "=":
            return assignment(left + " = {0};", variable.name, value, *indices)
        old = name(variable.type, variable.name)
        if indices:
            old = subscript("", kind, old, *indices)
        # The old value is no child, since the text does not show it. It shares the indices.
        update = Node(Type("update"), "{}", lambda s, v: UPDATES[sign](old(s), v(s)), [value])
        text = ".*=" if sign == "*=" and kind.dims else sign
        return assignment(f"{left} {text} {{0}};", variable.name, update, *indices)

    def slide(self) -> Node:
        """Overlapping slices."""
        variable = self.pick([v for v in self.variables if v.is_writable and len(v.type.dims) == 1])
        v, dim = variable.name, variable.type.dims[0]
        self.require_elements(dim)
        to = apply(Type("slice"), f"2:{dim}", lambda: slice(1, None))
        value = Node(Type("part"), f"{v}[1:{dim} - 1]", lambda s: s[v][:-1])
        return assignment(v + "[{1}] = {0};", v, value, to)

    def likelihood(self) -> Node:
        if not self.has_target:
            raise Impossible
        kind = REAL if self.rng.random() < 0.3 + 0.6 * self.n_loops else Type("real", (self.dim(),))
        if self.rng.random() < 0.5:
            return self.add_to_target(self.normal_density(kind, "{} ~ normal({}, {})", 0), "{};")
        constant = math.log(2 * math.pi) / 2
        return self.add_to_target(self.normal_density(kind, "normal_lpdf({} | {}, {})", constant))

    def use(self, variable: Variable) -> Node:
        """Lets a local matter, linearly or not."""
        value = name(variable.type, variable.name)
        if variable.type == INT:
            value = apply(REAL, "({} * {})", lambda i, x: Dual(i) * x, value, self.real(0))
        if variable.is_data:
            value = apply(value.type, "({} * {})", operator.mul, value, name(REAL, "b"))
        if self.rng.random() < 0.6:
            value = apply(value.type, "sin({})", tree.sin, value)
        return self.add_to_target(value)

    def body(self, depth: int, *bound: Variable, n_declarations: int = 0) -> Node:
        start = len(self.variables)
        self.variables += bound
        statements = [self.declaration() for _ in range(self.rng.randint(0, n_declarations))]
        statements += [self.statement(depth) for _ in range(self.rng.choice([1, 1, 2, 3]))]
        if self.has_target:
            statements += [self.use(v) for v in self.variables[start:] if v.is_writable]
        del self.variables[start:]
        return tree.block(statements)

    def loop_body(self, depth: int, bound: Variable, n_declarations: int = 0) -> Node:
        if self.n_loops >= 2:
            raise Impossible
        self.n_loops += 1
        body = self.body(depth - 1, bound, n_declarations=n_declarations)
        self.n_loops -= 1
        return body

    def for_loop(self, depth: int) -> Node:
        dim, i, least = self.dim(), self.fresh("i"), self.rng.choice([1, 1, 1, 2])
        first, last, draw = tree.literal(Type("bound"), least), self.size(dim), self.rng.random()
        if draw < 0.1:
            last = self.index(dim)
        elif draw < 0.25:
            last = apply(Type("bound"), "min({}, {})", min, self.integer(0), last)
        body = self.loop_body(depth, Variable(i, Type(dim), True, least=least))

        def meaning(scope: Scope, first: Node, last: Node, body: Node) -> None:
            """The body may change the upper bound."""
            counts = itertools.takewhile(lambda k: k <= last(scope), itertools.count(first(scope)))
            tree.repeat(scope, body, i, counts)

        return statement(f"for ({i} in ({{}}):({{}})) {{}}", meaning, first, last, body)

    def row_loop(self) -> Node:
        """A loop over the rows that can only add to the target."""
        n, least = self.fresh("n"), self.rng.choice([1, 1, 2])
        with self.freezing(lambda _: True):
            body = self.loop_body(3, Variable(n, Type("N"), True, least=least), n_declarations=2)
        if self.rng.random() < 0.7:
            # With the indices checked here, branches that use them can still run on a batch.
            gathers = Node(
                Type("gathers"),
                f"u[g[{n}]] * x[r[{n}]]",
                lambda s: s["u"][s["g"][s[n] - 1] - 1] * s["x"][s["r"][s[n] - 1] - 1],
            )
            body.children.insert(0, self.add_to_target(gathers))
        return statement(
            f"for ({n} in {least}:N) {{}}",
            lambda s, body: tree.repeat(s, body, n, range(least, s["N"] + 1)),
            body,
        )

    def for_each(self, depth: int) -> Node:
        found = self.pick(self.visible(lambda v: v.type.base == "real" and len(v.type.dims) == 1))
        item, v = self.fresh("item"), found.name

        def meaning(scope: Scope, body: Node) -> None:
            """The body may change the items to come, unless they are a tuple's member."""
            items = (scope[v][k] for k in range(len(scope[v])))
            tree.repeat(scope, body, item, scope[v].copy() if "." in v else items)

        body = self.loop_body(depth, Variable(item, REAL, found.is_data))
        return statement(f"for ({item} in {v}) {{}}", meaning, body)

    def while_loop(self, depth: int) -> Node:
        k = self.fresh("k")
        condition = self.condition(1)

        def meaning(scope: Scope, condition: Node, body: Node) -> None:
            counts = itertools.takewhile(lambda i: i == 1 or condition(scope), range(1, 4))
            tree.repeat(scope, body, k, counts)

        template = (
            f"{{{{ int {k} = 0; while ({k} < 3 && ({k} == 0 || {{}})) {{{{ {k} += 1; {{}} }}}} }}}}"
        )
        return statement(
            template, meaning, condition, self.loop_body(depth, Variable(k, INT, True))
        )

    def branch(self, depth: int) -> Node:
        condition, body = self.condition(1), self.body(depth - 1)
        if self.rng.random() < 0.5:
            return tree.when(condition, body)
        return statement(
            "if ({}) {} else {}",
            lambda s, c, a, b: (a if c(s) else b)(s),
            *(condition, body, self.body(depth - 1)),
        )

    def statement(self, depth: int) -> Node:
        def leave(how: Node) -> Node:
            return tree.when(self.condition(1), how)

        def give_back() -> Node:
            assert self.result
            return leave(jump("return {};", tree.Return, self.of(self.result, 1)))

        nests, loops, counts = depth > 0, self.n_loops > 0, self.has_target
        return self.one_of(
            declaration=(3, self.declaration),
            assign=(8, self.assign),
            unpack=(1, self.unpack),
            index_list=(2 * (depth == 3), self.index_list),
            fill_rows=(10 * (depth == 3), self.fill_rows),
            stencil=(8 * (depth == 3), self.stencil),
            scratch=(12 if depth == 3 else nests * (not loops), self.scratch),
            ragged=(1.5 * (depth == 3 and counts), self.ragged),
            slide=(0.3, self.slide),
            term=(2 * counts, lambda: self.add_to_target(self.real(2))),
            likelihood=(counts, self.likelihood),
            for_loop=(nests * (2 if loops else 8), lambda: self.for_loop(depth)),
            row_loop=(8 * (depth == 3 and counts), self.row_loop),
            for_each=(nests * 0.4, lambda: self.for_each(depth)),
            while_loop=(nests * 0.7, lambda: self.while_loop(depth)),
            branch=(nests * 2.5, lambda: self.branch(depth)),
            leave=(loops * 0.5, lambda: leave(jump("break;", tree.Break))),
            skip=(loops * 0.5, lambda: leave(jump("continue;", tree.Continue))),
            give_back=(2 * bool(self.result), give_back),
            failure=(self.peril * (1 + 3 * loops), self.failure),
            checked_rows=(3 * self.peril * (depth == 3), self.checked_rows),
            truncated=(1.5 * counts, lambda: self.add_to_target(self.truncated(), "{};")),
            hmm=(1.5 * counts, lambda: self.add_to_target(self.hmm())),
        )

    def function(self) -> Node:
        """Its callers have an index, so its size is positive."""
        outer = self.sizes, self.variables
        kind = Type("real", ("D",))
        self.sizes = {"D": 1}
        self.variables = [
            Variable("z", kind, False),
            Variable("q", REAL, False),
            Variable("at", Type("D"), False),
        ]
        self.result = result = self.rng.choice([REAL, kind])
        self.variables.append(Variable("out", result, False, is_writable=True))
        start = assignment(
            declare(result, "out") + " = {};", "out", name(result, "z" if result.dims else "q")
        )
        body = self.body(2, n_declarations=1)
        body.children = [
            start,
            *body.children,
            jump("return {};", tree.Return, name(result, "out")),
        ]
        self.sizes, self.variables = outer
        self.result = None

        def meaning(*arguments: Any) -> Any:
            scope = dict(zip(["D", "z", "q", "at"], arguments, strict=True))
            try:
                body(scope)
            except tree.Return as returned:
                return returned.args[0]
            raise tree.Unsuitable

        function = Function(self.fresh("f"), result != REAL, meaning)
        self.functions.append(function)
        returns = "vector" if result.dims else "real"
        return statement(
            f"{returns} {function.name}(int D, vector z, real q, int at) {{}}",
            lambda *_: None,
            body,
        )

    def top_level(self, n_statements: int) -> Node:
        """A block whose variables stay in scope, and can no longer be assigned."""
        count = self.rng.choice([0, 1, 2, 2]) if n_statements else 0
        statements = [self.declaration() for _ in range(count)]
        statements += [self.statement(3) for _ in range(n_statements)]
        if n_statements and self.rng.random() < self.peril / 6:
            statements += self.rival_checks()
        if self.has_target:
            own = [v for v in self.variables if v.name.startswith("v")]
            statements += [self.use(v) for v in own if self.rng.random() < 0.75]
        for variable in self.variables:
            variable.is_writable = False
        return tree.block(statements)
