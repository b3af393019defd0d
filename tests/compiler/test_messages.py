"""Errors name their cause and place, and a program's text and names stay text."""

import itertools
import json

import pytest
from running import at, files

import support

# Stan's strings cannot hold a double quote or a line break.
AWKWARD = r"100% %s %n %v %% \n \ */ /* // ??/ ??= {0} $HOME `id` 'é' \x41 \0 \\"


def logp(tmp_path, program, data=None, points=((0.5,),), **how):
    return support.leapshard("logp", *files(tmp_path, program, data), *at(tmp_path, points), **how)


def test_strings_stay_text(tmp_path):
    program = f"""
    transformed data {{ print("{AWKWARD}", 7, "\\"); }}
    parameters {{ real a; }}
    model {{ if (a < 0) reject(a, "{AWKWARD}", 8); target += a; }}
    """
    done = logp(tmp_path, program, points=[[-2], [3]])
    assert f"{AWKWARD}7\\\n" in done.stderr
    assert f"-2{AWKWARD}8" in done.stderr
    assert [point["lp"] for point in json.loads(done.stdout)] == ["-Inf", 3]


def test_names_that_mean_something_in_c(tmp_path):
    names = ["double", "long", "goto", "unsigned", "NULL", "NAN", "errno", "linux", "main"]
    names += ["context", "chain_context", "partial", "position", "result", "row", "site"]
    names += ["i", "n", "end"]
    names += ["column", "tape", "adjoint", "d_i", "wide_i", "int64_t", "leap_size", "mark1", "v1"]
    program = f"""
    data {{ int N; {" ".join(f"vector[N] {name};" for name in names[::2])} }}
    parameters {{ {" ".join(f"vector[1] {name};" for name in names[1::2])} }}
    model {{ for (register in 1:N) target +=
      {" + ".join(f"{x}[register] * {b}[1]" for x, b in zip(names[::2], names[1::2], strict=True))};
    }}"""
    data = {"N": 9} | {name: [k] * 9 for k, name in enumerate(names[::2])}
    [found] = json.loads(logp(tmp_path, program, data, [[1] * len(names[1::2])]).stdout)
    assert found["gradient"] == [9 * k for k in range(len(names[1::2]))]
    assert list(found["values"]) == names[1::2]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("target += u[4];", ["index 4", "u", "size is 3"]),
        ("for (n in 1:N) target += u[g[n]] * x[n];", ["index 0", "u", "n = 10"]),
        ("for (n in 1:N) target += u[1] * x[n + 1];", ["index 12", "x", "size is 11"]),
        ("x ~ normal(u[g], 1);", ["index 0", "u"]),
        ("if (u[1] > 0) target += x[N + 1];", ["index 12", "x"]),
        ("target += x[u[1] > 0 ? -1 : 1];", ["index -1", "x"]),
        ("target += sum(u[2:5]);", ["index 5", "u"]),
        ("vector[N] v; v[0] = u[1];", ["index 0", "v"]),
        ("vector[N] v = u;", ["size 3", "v", "size is 11"]),
        ("target += sum(x + u);", ["11", "3"]),
        ("x ~ normal(u, 1);", ["normal", "11", "3"]),
        ("vector[2 - N] v;", ["v", "-9"]),
    ],
)
def test_index_and_size_errors_name_the_line(tmp_path, statement, words):
    program = f"""data {{ int N; vector[N] x; array[N] int g; }}
    parameters {{ vector[3] u; }}
    model {{
      {statement}
      u ~ normal(0, 1);
    }}"""
    data = {"N": 11, "x": [1] * 11, "g": [1] * 9 + [0, 1]}
    done = logp(tmp_path, program, data, [[-1, 0, 0], [1, 0, 0]], status=None)
    assert done.returncode in (1, 2)
    assert done.stdout == ""
    message = done.stderr.split("error: ")[1].splitlines()[0]
    assert "model.stan:4:" in message
    for word in words:
        assert word in message.split("model.stan:4:")[1]


@pytest.mark.parametrize(
    ("functions", "statement", "feature", "culprit"),
    [
        ("", "complex z = to_complex(a, 1);", "complex", "z"),
        ("", "target += get_real(2i);", "complex", "2i"),
        (
            "vector f(vector y) { return y; }",
            "target += solve_newton(f, [a]');",
            "solve_newton",
            "solve_newton",
        ),
        (
            "vector f(real t, vector y, vector dy) { return y + dy; }",
            "target += dae(f, [a]', [-a]', 0, {1.0})[1];",
            "dae",
            "dae",
        ),
    ],
)
def test_unsupported_features_are_refused(tmp_path, functions, statement, feature, culprit):
    program = f"functions {{\n{functions}\n}}\nparameters {{ real a; }}\nmodel {{\n{statement}\n}}"
    lines = logp(tmp_path, program, status=2).stderr.splitlines()
    assert feature in lines[0]
    assert "not supported" in lines[0]
    caret = next(i for i, line in enumerate(lines) if "^" in line)
    assert lines[caret - 1][lines[caret].index("^") :].startswith(culprit)


def stacked(kind, body, count):
    """Functions up to f(), each of which calls the one before it as g()."""
    names = [f"f{i}" for i in range(count - 1)] + ["f"]
    return f"{kind} f0({kind} x) {{ return x; }}" + "".join(
        f"{kind} {name}({kind} x) {{ return {body.replace('g', before)}; }}"
        for before, name in itertools.pairwise(names)
    )


LIMITS = {
    "calls": (stacked("real", "g(x)", 101), "target += f(a);", "nested at most 100 deep"),
    "depth": (stacked("real", "g(x)" + " + x" * 2000, 50), "target += f(a);", "too deep"),
    "depth of vectors": (
        "vector f(vector x) { return x" + "'" * 2000 + "; }",
        "target += f(f([a]'));",
        "too deep",
    ),
    "exits": ("", "while (1) {" + "if (a > 0) break;" * 2600 + "}", "too deep"),
    "operations": (stacked("real", "g(x) + g(x)", 60), "target += f(1.0);", "too large"),
    "dimensions": ("", f"array[{'1,' * 10}1] tuple(int, matrix[1, 1]) t;", "at most 12 dimensions"),
    "message": ("", f"reject({'a,' * 23}a);", "at most 23 values"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_program_past_a_limit_is_refused(tmp_path, limit):
    functions, statement, words = LIMITS[limit]
    program = f"functions {{ {functions} }} parameters {{ real a; }} model {{ {statement} }}"
    assert words in support.leapshard("explain", *files(tmp_path, program), status=2).stderr


def check_rejection_of_a_row(tmp_path, *options, env=None):
    program = """data { int N; matrix[N, 2] X; } parameters { vector[2] b; }
    model {
      for (n in 1:N) { if (X[n] * b > 30) reject(X[n], " by ", b); target += X[n] * b; }
    }"""
    data = {"N": 21, "X": [[20 * (n == 9), n] for n in range(21)]}
    arguments = [*files(tmp_path, program, data), *at(tmp_path, [[1, 1], [2, 0.5]]), *options]
    done = support.leapshard("logp", *arguments, env=env)
    assert [point["lp"] for point in json.loads(done.stdout)] == [230, "-Inf"]
    assert "[20,9] by [2,0.5] (n = 10)" in done.stderr


@pytest.mark.parametrize("lanes", ["rows", "chains"])
def test_a_rejection_shows_the_containers_of_its_own_row_and_chain(tmp_path, lanes):
    check_rejection_of_a_row(tmp_path, env={"LEAPSHARD_LANES": lanes})
