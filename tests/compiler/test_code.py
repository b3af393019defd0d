"""What is generated: its shape, its warnings and its place in the cache."""

import json
import re

import pytest
from programs import generate
from running import at, files

import support


def explain(arguments, form):
    return support.leapshard("explain", *arguments, "--emit", form).stdout


def workload(name):
    return [support.WORKLOADS / f"{name}.stan", "--data", support.WORKLOADS / f"{name}.data.json"]


def density_of(ir):
    return ir[ir.index('entry() "density"') : ir.index('entry() "write"')]


def arrays_sized_by(size, ir, part):
    """The local arrays of the part that have the data's int `size` among their sizes."""
    value = re.search(rf"(%\d+): int = load\({size}\.\d+\)", ir)[1]
    arrays = re.findall(r"(\S+): .* = memory\((.+)\) local", part)
    return [name for name, sizes in arrays if value in sizes.split(", ")]


REGRESSION = """
data { int N; int K; matrix[N, K] X; array[N] int y; }
parameters { real alpha; vector[K] beta; }
"""
ROWS = {"N": 3, "K": 2, "X": [[1, 2], [3, 4], [5, 6]], "y": [0, 1, 1]}


@pytest.mark.parametrize(
    "likelihood",
    [
        "model { for (n in 1:N) y[n] ~ bernoulli_logit(alpha + X[n] * beta); }",
        "model { y ~ bernoulli_logit(alpha + X * beta); }",
        "model { y ~ bernoulli_logit_glm(X, alpha, beta); }",
        "model { target += bernoulli_logit_lpmf(y | alpha + X * beta); }",
        """transformed parameters { vector[N] eta = X * beta; }
        model { vector[N] mu = rep_vector(alpha, N); mu += eta; y ~ bernoulli_logit(mu); }""",
    ],
)
def test_each_way_to_write_a_regression_is_one_row_loop(tmp_path, likelihood):
    model = files(tmp_path, REGRESSION + likelihood, ROWS)
    summary, ir = explain(model, "summary"), explain(model, "ir")
    assert summary.count("row loop, divided") == 1
    assert "data that every shard holds: none" in summary
    assert arrays_sized_by("N", ir, density_of(ir)) == []
    assert "tape" not in density_of(ir)


def test_a_recurrence_keeps_its_array_and_is_named(tmp_path):
    recurrence = """model {
      vector[N] level = X * beta;
      for (n in 2:N) level[n] += alpha * tanh(level[n - 1]);
      y ~ bernoulli_logit(level);
    }"""
    model = files(tmp_path, REGRESSION + recurrence, ROWS)
    ir = explain(model, "ir")
    assert arrays_sized_by("N", ir, density_of(ir))
    assert re.search(r"every shard runs whole: line \d writes level", explain(model, "summary"))


def test_rbf_never_stores_its_kernel_matrix():
    ir = explain(workload("rbf"), "ir")
    assert arrays_sized_by("M", ir, ir)
    assert arrays_sized_by("N", ir, density_of(ir)) == []
    count = re.search(r"(%\d+): int = load\(M\.\d+\)", ir)[1]
    assert not re.search(rf"memory\((.+, {count}|{count}, .+)\) local", ir)
    # Whatever is taped is released within the row.
    before_rows = re.split(r"for\(.*\) rows", density_of(ir))[0]
    assert "push(" not in before_rows


def test_code_does_not_grow_with_a_loop_count(tmp_path):
    program = (support.WORKLOADS / "power.stan").read_text()
    few, many = (explain(files(tmp_path, program, {"N": 50, "steps": n}), "c") for n in (10, 1000))
    assert "model line" in few
    assert few == many


def test_the_cache_is_keyed_by_program_includes_and_plan(tmp_path):
    program = "data { int N; int K; matrix[N, K] X; } parameters { real a; }\n#include part.stan\n"
    (tmp_path / "part.stan").write_text("model { a ~ normal(sum(X), 1); }")
    data = {"N": 1, "K": 2, "X": [[1, 2]]}
    cache = {"LEAPSHARD_CACHE": str(tmp_path / "cache")}

    def without_compiler(program, data, *options):
        arguments = [*files(tmp_path, program, data), *at(tmp_path, [[0]]), *options]
        done = support.leapshard(
            "logp", *arguments, env=cache | {"LEAPSHARD_CC": "false"}, status=None
        )
        if done.returncode != 0:
            assert "false failed on the generated code" in done.stderr
            return None
        return json.loads(done.stdout)[0]["gradient"]

    assert without_compiler(program, data) is None
    runs = [
        support.leapshard("bench", *files(tmp_path, program, data), env=cache) for _ in range(2)
    ]
    assert [json.loads(run.stdout)["cached"] for run in runs] == [False, True]
    assert without_compiler(program, data) == [3]
    assert without_compiler(program, {"N": 2, "K": 2, "X": [[1, 2], [3, 4]]}) == [10]
    assert without_compiler(program, {"N": 1, "K": 3, "X": [[1, 2, 3]]}) is None
    assert without_compiler(program, data, "--chains", 1) is None
    assert without_compiler(program.replace("real a", "real<lower=0> a"), data) is None
    (tmp_path / "part.stan").write_text("model { a ~ normal(sum(X), 2); }")
    assert without_compiler(program, data) is None


def assert_no_warnings(tmp_path, model):
    (tmp_path / "model.c").write_text(explain(model, "c"))
    flags = ["-std=gnu11", "-march=native", "-fopenmp-simd", "-Wall", "-Wextra", "-Werror"]
    source = ["-fsyntax-only", "-I", support.SOURCE_DIR, tmp_path / "model.c"]
    support.run(["cc", *flags, *source])


@pytest.mark.parametrize("name", ["crossed", "decay", "logistic", "power", "rbf"])
def test_a_workload_compiles_without_warnings(tmp_path, name):
    assert_no_warnings(tmp_path, workload(name))


@pytest.mark.parametrize("seed", range(10))
def test_a_random_program_compiles_without_warnings(tmp_path, seed):
    program = generate(seed)
    assert_no_warnings(tmp_path, files(tmp_path, str(program), program.data_file()))
