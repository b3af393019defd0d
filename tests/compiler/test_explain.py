"""`explain` speaks of the user's program alone, and says what is true of each variable."""

import os
import re
from pathlib import Path

import pytest
from running import files

from support import leapshard

ROOT = Path(os.environ["LEAP_SOURCE_DIR"])
# No file of the library is this long, so a line below it is not the program's.
PADDING = 1000
N = 600
DATA = {
    "N": N,
    "J": 20,
    "y": [n * 0.37 % 5 for n in range(N)],
    "x": [n * 0.11 % 3 + 0.1 for n in range(N)],
    "g": [n % 20 + 1 for n in range(N)],
}
HEAD = "data { int N; int J; vector[N] y; vector[N] x; array[N] int g; }\n"

# Each makes the compiler or the library allocate something that the program does not name.
HIDDEN = {
    "a literal": """transformed data { matrix[N, 2] X = [y', x']'; }
        parameters { vector[2] b; } model { y ~ student_t(3, append_col(x, y) * b + X * b, 1); }""",
    "a stored reduction": """parameters { real a; } transformed parameters { real u = a; }
        model { for (k in 1:N) y[k] ~ normal(a * (x[k] - mean(x)), 1); }""",
    "computed columns": """parameters { real a; }
        model { for (n in 1:N) if (g[n] > 9) y[n] ~ student_t(3, exp(a * log(x[n])), 1);
                               else target += lgamma(a * sqrt(x[n])); }""",
    "a summary": "parameters { real a; real b; } model { y ~ normal(a + b * x, 1); }",
    "a library's sum": "parameters { real a; } model { target += sin(log_sum_exp(a * x)); }",
    "a library's local": "parameters { real a; } model { y ~ normal(cumulative_sum(a * x), 1); }",
    "a sort of data": """transformed data { real middle = quantile(x, 0.5); }
        parameters { real a; } model { sort_asc(y) ~ normal(a * middle, 1); }""",
    "a routine's arguments": """parameters { real<lower=0> a; }
        model { y ~ multi_normal(x, gp_exp_quad_cov(to_array_1d(x), a, 1.0)); }""",
    "a break": """parameters { real a; }
        model { for (n in 1:N) { if (a > x[n]) break; y[n] ~ normal(a, 1); } }""",
    "a draw's routine": """parameters { real a; } model { y ~ normal(a, 1); }
        generated quantities { vector[N] z; vector[N] w;
          for (n in 1:N) z[n] = (rep_matrix(a, J, J) \\ rep_vector(y[n], J))[1];
          for (n in 1:N) w[n] = sort_asc(head(a * x, n))[1]; }""",
}

NAMES = [
    r", ([A-Za-z]\S*) (?:[=>*] |in \d+ bits|dropped)",
    r"^    (\S+) +(?:sharded|replicated) ",
    r"^    (?:sharded data|data that every shard holds): (.*)",
    r"(?:writes|reads|uses) (\S+)(?:,| on the host)",
    r"(?:overwritten by|iterations share|all the rows of) ([^ ;\n]+)(?:;|$)",
    r"(?:size of|because) (\S+) (?:is|cannot)",
]


def names_in(text):
    lists = [found for pattern in NAMES for found in re.findall(pattern, text, re.MULTILINE)]
    lists = [re.sub(r"^none$|( and )?\d+ computed \w+$", "", found) for found in lists]
    return {name for found in lists for name in found.split(", ") if name}


def strangers(text, program):
    """The names and line numbers in the text that a program, which is padded, does not have."""
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", program)
    words = set(re.findall(r"\w+", code))
    names = {name for name in names_in(text) if re.match(r"\w*", name)[0] not in words}
    names |= {name for name in names_in(text) if re.search(r"\.\D", name)}
    lines = {int(number) for number in re.findall(r"(?:line |stan:)(\d+)", text)}
    return names | {n for n in lines if not PADDING < n <= program.count("\n") + 1}


def explain(folder, program, *options, data=DATA):
    return leapshard("explain", *files(folder, program, data), "--shards", 3, *options).stdout


def rows_of(text, name):
    """The table's layout, bytes and remark for each array with that name."""
    pattern = rf"^    {re.escape(name)} +(\w+) +(\S+)  (.*)"
    return re.findall(pattern, text, re.MULTILINE)


@pytest.mark.parametrize("case", HIDDEN)
def test_what_the_program_does_not_name_is_not_named(tmp_path, case):
    program = "\n" * PADDING + HEAD + HIDDEN[case]
    text = explain(tmp_path, program)
    assert "y" in names_in(text) or "x" in names_in(text), text
    assert not strangers(text, program), text


def test_the_projects_programs_are_explained_in_their_own_names(tmp_path):
    paths = [*ROOT.glob("tests/workloads/*.stan"), *ROOT.glob("jobs/examples/**/*.stan")]
    assert len(paths) >= 10
    for path in paths:
        program = "\n" * PADDING + path.read_text()
        (tmp_path / "model.stan").write_text(program)
        for options in [[], ["--generate"]] if "generated quantities" in program else [[]]:
            text = leapshard("explain", tmp_path / "model.stan", "--shards", 3, *options).stdout
            assert not strangers(text, program), text


def test_a_users_variable_is_shown_whatever_its_name(tmp_path):
    text = explain(tmp_path, HEAD + """
    transformed data { vector[N] column = x + y; vector[N] literal = x .* y; }
    parameters { real a; }
    model {
      vector[N] result = a * x;
      for (n in 2:N) result[n] += a * result[n - 1] * x[n];
      y ~ student_t(3, result + a * column, a * literal);
    }""")  # fmt: skip
    assert {"column", "literal", "result"} <= names_in(text), text
    assert "computed" not in text


def test_a_variable_is_named_when_it_is_built_in_place(tmp_path):
    text = explain(tmp_path, HEAD + """transformed data { vector[N] log_x = log(x); }
    parameters { real a; } model { y ~ student_t(3, a * log_x, 1); }""")  # fmt: skip
    assert rows_of(text, "x") == [("sharded", "1600", "kept; overwritten by log_x")]
    assert set(re.search("sharded data: (.*)", text)[1].split(", ")) == {"y", "log_x"}


def test_what_every_rank_holds_is_replicated(tmp_path):
    text = explain(tmp_path, HEAD + """parameters { vector[N] noise; real a; }
    transformed parameters {
      vector[N] level = cumulative_sum(noise);
      vector[N] fitted = a * x;
    }
    model { y ~ normal(level + fitted + noise, 1); }
    generated quantities { vector[N] residual = y - fitted; }""")  # fmt: skip
    for name in ["noise", "level"]:
        assert [row[:2] for row in rows_of(text, name)] == [("replicated", str(8 * N))], text
    for name in ["fitted", "residual"]:
        assert rows_of(text, name) == [("sharded", str(8 * N // 3), "in each draw")], text


def test_each_copy_of_a_variable_says_why_it_exists(tmp_path):
    text = explain(tmp_path, HEAD + """parameters { real a; } model {
      vector[N] level = a * y;
      for (n in 2:N) level[n] += a * sin(level[n - 1]) * y[n];
      y ~ student_t(3, level, 1);
    }""")  # fmt: skip
    whole, copy = rows_of(text, "y")
    assert whole[0] == "replicated" and re.fullmatch("kept; line [34] needs all of it", whole[2])
    assert copy == ("sharded", "1600", "kept; a copy of the elements that line 5 reads")


def test_a_line_of_an_included_file_is_named_with_it(tmp_path):
    (tmp_path / "noisy.stan").write_text('real noisy(real v) {\n print("v"); return v; }\n')
    functions = "functions {\n#include noisy.stan\n}"
    text = explain(tmp_path, functions + HEAD + """parameters { real a; }
    model { for (n in 1:N) y[n] ~ normal(noisy(a), 1); }""")  # fmt: skip
    assert "runs whole: line 2 of noisy.stan prints" in text


def test_a_runs_warning_names_no_local_of_the_library(tmp_path):
    program = (
        "\n" * PADDING + HEAD + "parameters { real a; } model { y ~ normal(sort_asc(a * x), 1); }"
    )
    words = ["--shards", 2, "--chains", 1, "--warmup", 10, "--draws", 10, "--seed", 1]
    done = leapshard(
        "sample", *files(tmp_path, program, DATA), *words, "-o", tmp_path / "trace.h5", ranks=2
    )
    warning = re.search("every shard repeats the loop.*", done.stderr)[0]
    assert "an intermediate result" in warning and not strangers(warning, program)
