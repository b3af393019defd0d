"""The table of passes, seen through `explain --after`: every pass can be printed, and the main ones
make the change that they exist for."""

import functools
import re
import tempfile
from pathlib import Path

import pytest
from running import files

import support


def density(data, parameters, model, functions=""):
    return f"""functions {{ {functions} }} data {{ int N; {data} }}
        parameters {{ {parameters} }} model {{ {model} }}"""


REGRESSION = density(
    "int J; array[N] int g; vector[N] x; vector[N] y;",
    "vector[J] a; real b;",
    "vector[N] mu = a[g] + b * log(x); target += -square(y - mu) - exp(b) - lgamma(N);",
)
RECURSIVE = """real power(real x, int n) {
    if (n == 0) { PRINT return 1; }
    vector[n] v;
    for (i in 1 : n) v[i] = x * i;
    return sum(v) * power(x, n - 1);
}"""
CALLS = density("", "real b;", "target += power(b, N);", RECURSIVE.replace("PRINT", ""))
PRINTS = density("", "real b;", "target += power(b, N);", RECURSIVE.replace("PRINT", "print(x);"))
RAGGED = density(
    "int M; array[N] int n; vector[M] y;",
    "real b;",
    "int at = 1; for (i in 1 : N) { target += b * sum(y[at : at + n[i] - 1]); at += n[i]; }",
)
LAGGED = density("vector[N] y;", "real b;", "for (i in 2 : N) y[i] ~ normal(b * y[i - 1], 1);")
PAIRS = density(
    "vector[N] y;", "real b;", "vector[N] e = y - b; for (i in 2 : N) target += e[i] * e[i - 1];"
)
RESIDUALS = density(
    "vector[N] y;",
    "real b;",
    "vector[N] e; e[1] = y[1]; for (i in 2 : N) e[i] = y[i] - b * y[i - 1]; target += -square(e);",
)
NESTED = density(
    "array[3] vector[N] y;", "vector[3] b;", "for (k in 1 : 3) target += -square(y[k] - b[k]);"
)
SCALED = density(
    "vector[N] y;", "real b;", "real s = sum(y); for (i in 1 : N) target += exp(b) * y[i] / s;"
)
LOGS = density("vector[N] y;", "real b;", "for (i in 1 : N) target += log(y[i] + b);")
COUNTS = density("array[N] int y;", "real b;", "y ~ bernoulli_logit(b);")
PRODUCT = density("", "matrix[N, N] a;", "matrix[N, N] p = a * a; target += -trace(p * p);")
BRANCH = density(
    "vector[N] y;",
    "real b;",
    """for (i in 1 : N) {
        if (y[i] > 0) target += lgamma(b * y[i]) + erf(b * y[i]);
        else target += exp(b * y[i]) + tanh(b * y[i]);
    }""",
)
DATA = {
    REGRESSION: {"N": 300, "J": 2, "g": [1, 2] * 150, "x": [1.1] * 300, "y": [0.3] * 300},
    COUNTS: {"N": 2000, "y": [0, 1] * 1000},
    PAIRS: {"N": 300, "y": [0.1] * 300},
    RESIDUALS: {"N": 300, "y": [0.1] * 300},
    NESTED: {"N": 300, "y": [[0.1] * 300] * 3},
}


def explain(program, *options, **keywords):
    with tempfile.TemporaryDirectory() as folder:
        words = files(Path(folder), program, DATA.get(program))
        words = words if program in DATA else words[:1]
        return support.leapshard("explain", *words, *options, **keywords)


@functools.cache
def passes():
    message = explain(REGRESSION, "--after", "nothing", status=2).stderr
    assert 'there is no pass "nothing"' in message
    return message.strip().split("the passes are: ")[1].split(", ")


@functools.cache
def ir_after(program, name, form="ir"):
    return explain(program, "--emit", form, "--after", name).stdout


def section(ir, name):
    """The setup block, the density or the callees."""
    program, _, callees = ir.partition("\ncallee ")
    setup, entry, *_ = program.split("\nentry()")
    return {"setup": setup, "density": entry, "callees": callees}[name]


def test_names_are_unique_words():
    assert len(set(passes())) == len(passes()) > 30
    assert all(re.fullmatch(r"[a-z]+(-[a-z]+)*", name) for name in passes())


def test_every_pass_can_be_printed_with_the_callees():
    for name in passes():
        ir = ir_after(CALLS, name)
        assert "of callee 0" in section(ir, "density"), name
        assert 'entry() "forward"' in section(ir, "callees"), name


def test_the_last_pass_gives_the_final_form():
    assert ir_after(CALLS, passes()[-1]) == explain(CALLS, "--emit", "ir").stdout


CASES = density("", "real b;", "real m = 0; for (n in 1:N) { if (n > b) m = b; target += m; }")

# A pass, a program, where to look, and a pattern whose matches become more (+) or fewer (-).
CHANGES = [
    ("simplify-callees", CALLS, "callees", "-", r"skips\.\d+"),
    ("mark-printing-calls", PRINTS, "density", "+", r"print\(\)"),
    ("simplify-values", REGRESSION, "density", "-", r"load\(b\.\d+\)"),
    ("simplify", CASES, "density", "-", r"if\("),
    ("split-target", REGRESSION, "density", "+", r"add_to\(target"),
    ("solve-inductions", RAGGED, "density", "+", r"at\.\d+: int = memory\(%"),
    ("stage-checks", REGRESSION, "density", "-", r"out of range"),
    ("stage-checks", REGRESSION, "setup", "+", r"out of range"),
    ("fuse", REGRESSION, "density", "-", r"mu\.\d+: real.* = memory"),
    ("fuse", CALLS, "callees", "-", r"v\.\d+: real.* = memory\(%"),
    ("rematerialize", PAIRS, "density", "-", r"e\.\d+: real.* = memory"),
    ("align-loops", RESIDUALS, "density", "-", r"= for\("),
    ("licm", SCALED, "density", "+", r"\n  %\d+: .* math\(\S+\) exp"),
    ("drop-derivatives-of-data", REGRESSION, "density", "-", r"tangent\("),
    ("stage", SCALED, "setup", "+", r"add_to\(sum\."),
    ("interchange", NESTED, "density", "+", r"\n    %\d+: int = for\(3\)"),
    ("find-row-loops", REGRESSION, "density", "+", r"by row = for"),
    ("choose-batch-width", REGRESSION, "setup", "+", r"chains at a time"),
    ("choose-lanes", REGRESSION, "density", "+", r"rows, \d+ to a vector"),
    ("choose-shards", REGRESSION, "setup", "+", r"divided among shards"),
    ("choose-shards", REGRESSION, "setup", "+", r"y\.\d+: .* sharded"),
    ("narrow-storage", REGRESSION, "setup", "+", r"g\.\d+: .* in 8 bits"),
    ("localize", REGRESSION, "setup", "+", r"read\(y\."),
    ("collapse", COUNTS, "setup", "+", r"stats_add\("),
    ("make-columns", REGRESSION, "density", "-", r"math\(\S+\) log"),
    ("localize", LAGGED, "density", "+", r"remote"),
    ("make-halos", LAGGED, "setup", "+", r"fetch\("),
    ("reuse-storage", REGRESSION, "setup", "+", r"store\(x\."),
    ("regroup-rows", BRANCH, "setup", "+", r"store\(y\."),
    ("use-gemm", PRODUCT, "density", "+", r"call\(.* product"),
    ("differentiate", REGRESSION, "density", "+", r"add_to\(d_a\."),
    ("differentiate", CALLS, "callees", "+", r'entry\(\) "reverse"'),
    ("multiply-logs", LOGS, "density", "+", r"add_to\(row_terms.* as log"),
]


@pytest.mark.parametrize(
    "name, program, where, sign, pattern", CHANGES, ids=[f"{c[0]} in {c[2]}" for c in CHANGES]
)
def test_a_pass_makes_its_change(name, program, where, sign, pattern):
    previous = passes()[passes().index(name) - 1]
    before, after = (section(ir_after(program, p), where) for p in (previous, name))
    growth = len(re.findall(pattern, after)) - len(re.findall(pattern, before))
    assert growth > 0 if sign == "+" else growth < 0, f"{before}\n\n{after}"


def test_the_form_for_a_gpu_can_be_printed():
    last = passes()[-1]
    assert "divided among threads" in section(ir_after(REGRESSION, last, "cuda"), "density")
    assert "divided among threads" not in ir_after(REGRESSION, last)


def test_only_a_call_that_can_reach_a_print_counts_as_one():
    loud = "real loud(int n) { print(n); return n > 0 ? loud(n - 1) : 0; }"
    functions = RECURSIVE.replace("PRINT", "") + loud
    program = density("", "real b;", "target += loud(N); target += power(b, N);", functions)
    code = section(ir_after(program, "mark-printing-calls"), "density")
    assert re.findall(r'print\(\) ""\n *call\(.*?\) "(\w+)"', code) == ["loud"]


def test_optimising_passes_are_skipped_when_optimisation_is_off():
    def printed(name):
        return explain(REGRESSION, "--after", name, env={"LEAPSHARD_OPTIMISE": "off"}).stdout

    assert printed("stage-checks") == printed("licm")
    assert ir_after(REGRESSION, "stage-checks") != ir_after(REGRESSION, "licm")
