"""The first failure in the program's order is the one that counts, however the code is laid out."""

import json
import re

import numpy as np
import pytest
from running import at, files

import support

# The rows 1 to 24 have y = 1 to 24. Three shards have 8 rows each.
HEAD = "data { int N; vector[N] y; array[N] int g; } parameters { real mu; }\n"
DATA = {"N": 24, "y": list(range(1, 25)), "g": [1, 2] * 12}
SHARDS = ("--shards", 3, "--threads", 2)


def logp(folder, program, points, *options, functions="", **how):
    arguments = files(folder, f"functions {{ {functions} }} {HEAD}{program}", DATA)
    arguments += at(folder, [[mu] for mu in points])
    ranks = 3 if "--shards" in options else None
    return support.leapshard("logp", *arguments, *options, ranks=ranks, **how)


def messages(done):
    return re.findall(r"model\.stan:\d+:\d+: (.*)", done.stderr)


def rejections(folder, program, points, *options, **how):
    done = logp(folder, program, points, *options, **how)
    assert [point["lp"] for point in json.loads(done.stdout)] == ["-Inf"] * len(points)
    return messages(done)


# At mu = 1.5, each is rejected with this message before anything else can go wrong.
REJECTED = {
    "a fatal error that the loop does not change": (
        """for (n in 1:N) {
          if (y[n] < mu) reject("low"); if (mu > 1.2) fatal_error("no"); y[n] ~ normal(mu, 1);
        }""",
        "low (n = 1)",
    ),
    "an index that the loop does not change": (
        """int k = mu > 1.2 ? 99 : 1;
        for (n in 1:N) { if (y[n] < mu) reject("low"); target += y[k]; }""",
        "low (n = 1)",
    ),
    "an index of the data": (
        'for (n in 1:N) { if (y[n] < mu) reject("low"); target += y[N + 1]; }',
        "low (n = 1)",
    ),
    "a fatal error in a later loop": (
        """vector[N] r;
        for (n in 1:N) { if (y[n] > mu + 19) reject("far"); r[n] = y[n] - mu; }
        for (n in 1:N) { if (r[n] < 0.1) fatal_error("no"); r[n] ~ std_normal(); }""",
        "far (n = 21)",
    ),
    "a fatal error between two loops": (
        """vector[N] r;
        for (n in 1:N) { if (y[n] > mu + 19) reject("far"); r[n] = y[n] - mu; }
        if (mu > 1) fatal_error("no");
        r ~ std_normal();""",
        "far (n = 21)",
    ),
    "a fatal error in the next lane": (
        """for (n in 1:N) {
          if (y[n] > mu + 2) fatal_error("no"); if (y[n] > mu) reject("far"); target += y[n] * mu;
        }""",
        "far (n = 2)",
    ),
    "a loop that would not end": (
        """vector[N] r;
        for (n in 1:N) { if (y[n] > mu + 19) reject("far"); r[n] = y[n] - mu; }
        for (n in 1:N) { real z = 0; while (z < 1) z += r[n]; target += z; }""",
        "far (n = 21)",
    ),
    "rejections in two loops and between them": (
        """vector[N] r;
        for (n in 1:N) { if (y[n] > mu + 19) reject("far"); r[n] = y[n] - mu; }
        0 ~ normal(0, 1 - mu);
        for (n in 1:N) { if (r[n] < 0.1) reject("no"); r[n] ~ normal(0, -mu); }""",
        "far (n = 21)",
    ),
    "loops that change places": (
        """for (k in 1:2) for (n in 1:N) {
          if (y[n] * k > mu + 19) reject("far ", k); target += y[n] * mu * k;
        }""",
        "far 1 (n = 21)",
    ),
    "a recursive function": (
        """vector[N] r;
        for (n in 1:N) r[n] = down(y[n] - mu, 2);
        for (n in 1:N) { if (r[n] < 0.1) fatal_error("no"); r[n] ~ std_normal(); }""",
        "deep 19.5",
    ),
}
DOWN = """real down(real x, int n) {
  if (n > 0) return down(x, n - 1); if (x > 19) reject("deep ", x); return x;
}"""
ON_SHARDS = [
    "a fatal error in a later loop",
    "a fatal error in the next lane",
    "rejections in two loops and between them",
    "a recursive function",
]


def check_rejected(folder, case, *options):
    statements, message = REJECTED[case]
    found = rejections(folder, f"model {{ {statements} }}", [1.5], *options, functions=DOWN)
    assert found == [message]


@pytest.mark.parametrize("case", REJECTED)
def test_a_rejection_keeps_later_failures_away(tmp_path, case):
    check_rejected(tmp_path, case)


@pytest.mark.parametrize("case", ON_SHARDS)
def test_the_order_holds_across_shards_and_threads(tmp_path, case):
    check_rejected(tmp_path, case, *SHARDS)
    assert "row loop, divided" in support.leapshard("explain", *files_in(tmp_path)).stdout


def files_in(folder):
    return folder / "model.stan", "--data", folder / "data.json"


@pytest.mark.parametrize("options", [(), SHARDS])
def test_a_later_rejection_does_not_hide_a_fatal_error(tmp_path, options):
    program = """model {
      vector[N] r;
      for (n in 1:N) { if (y[n] > mu + 19) fatal_error("far"); r[n] = y[n] - mu; }
      for (n in 1:N) { if (r[n] < 0.1) reject("no"); r[n] ~ std_normal(); }
      if (mu > 1) reject("nor this");
    }"""
    assert messages(logp(tmp_path, program, [1.5], *options, status=1)) == ["far (n = 21)"]


def test_a_run_goes_on_where_one_shard_rejects_before_another_would_end_it(tmp_path):
    program = """model {
      mu ~ normal(0, 1);
      for (n in 1:N) {
        if (n == 2 && mu > 0) reject("high");
        if (n == 20 && mu > 0) fatal_error("no");
        target += 1e-9 * y[n] * mu;
      }
    }"""
    trace = tmp_path / "trace.h5"
    flags = ["--output", trace, "--shards", 2, "--chains", 2, "--warmup", 150, "--seed", 1]
    support.leapshard("sample", *files(tmp_path, HEAD + program, DATA), *flags, ranks=2)
    summary = json.loads(support.leapshard("summary", trace, "--format", "json").stdout)["mu"]
    assert summary["mean"] == pytest.approx(-np.sqrt(2 / np.pi), abs=5 * summary["mcse_mean"])


@pytest.mark.parametrize("lanes", ["rows", "chains"])
def test_each_chain_of_a_batch_has_its_own_first_rejection(tmp_path, lanes):
    program = """model {
      for (n in 1:N) { if (y[n] > mu) reject("above"); if (y[n] > mu - 1) reject("near"); }
      y ~ normal(0, 20 - mu);
    }"""
    found = rejections(tmp_path, program, [0.5, 6.5, 22.5, 30], env={"LEAPSHARD_LANES": lanes})
    assert found[:3] == ["above (n = 1)", "near (n = 6)", "near (n = 22)"]
    assert "-10" in found[3]


@pytest.mark.parametrize(("shown", "value"), [("n", 2), ("z", 3)])
def test_a_collapsed_loop_names_its_first_row_and_not_its_heaviest(tmp_path, shown, value):
    program = f"""model {{ for (n in 1:N) {{
      real z = y[n] + 1;
      if (g[n] > mu) reject("at ", {shown});
      target += sqrt(y[n]) * normal_lpdf(z | mu, 1);
    }} }}"""
    env = {"LEAPSHARD_COLLAPSE": "always"}
    assert rejections(tmp_path, program, [1.5], env=env) == [f"at {value} (n = 2)"]
    assert (
        "stats" in support.leapshard("explain", *files_in(tmp_path), "--emit", "ir", env=env).stdout
    )


@pytest.mark.parametrize("options", [(), SHARDS])
@pytest.mark.parametrize("block", ["transformed data", "model"])
def test_checks_on_data_keep_their_order(tmp_path, block, options):
    loops = """{
      for (n in 1:N) if (y[n] > 20) reject("far");
      for (n in 1:N) if (y[n] > 1) reject("no");
    }"""
    program = f"data {{ int N; vector[N] y; }} {block} {loops}"
    arguments = [*files(tmp_path, program, DATA), *at(tmp_path, [[]]), *options]
    done = support.leapshard("logp", *arguments, status=2, ranks=3 if options else None)
    assert messages(done) == ["far (n = 21)"]


def test_data_that_fail_a_check_end_the_run_unless_a_rejection_comes_first(tmp_path):
    program = 'model { if (mu > 1) reject("high"); target += y[N + 1]; }'
    assert "index 25" in messages(logp(tmp_path, program, [0], status=2))[0]
    flags = ["--output", tmp_path / "trace.h5"]
    assert "index 25" in support.leapshard("sample", *files_in(tmp_path), *flags, status=2).stderr


@pytest.mark.parametrize("options", [(), SHARDS])
def test_a_rejection_leaves_its_block_and_the_later_ones_not_a_number(tmp_path, options):
    program = """
    transformed parameters { real first = 1; vector<upper=30>[N] scaled = mu * y; }
    model { if (mu < 0) reject("model"); }
    generated quantities {
      real early = 2; vector[N] twice = 2 * y; int k = 3;
      if (mu < 0) fatal_error("no");
      for (n in 1:N) if (y[n] > 10 * mu + 19) reject("far");
      for (n in 1:N) if (y[n] > 99 * mu) fatal_error("no");
    }"""
    done = logp(tmp_path, program, [1, 0.1, 1.3, -1], *options)
    known = [
        [key for key, value in point["values"].items() if set(np.ravel(value)) != {"NaN"}]
        for point in json.loads(done.stdout)
    ]
    before = ["mu", "first", "scaled"]
    assert known == [[*before, "early", "twice", "k"], before, ["mu"], before]
    assert "far (n = 21)" in messages(done)


def test_only_what_precedes_a_rejection_is_printed(tmp_path):
    functions = """vector f(vector v, real x) {
      if (x > 5) return v;
      print("one"); if (x < 0) reject("low"); return 2 * v;
    }"""
    program = """model {
      vector[N] r = f(y, mu);
      for (n in 1:N) { if (y[n] > mu + 19) reject("far"); target += r[n] * mu; }
      print("two");
    }"""
    for mu, printed in [(-1, ["one"]), (1, ["one"]), (5, ["one", "two"])]:
        done = logp(tmp_path, program, [mu], "--chains", 1, functions=functions)
        assert re.findall(r"^(one|two)$", done.stderr, re.MULTILINE) == printed


def test_nothing_is_printed_after_another_shard_has_failed(tmp_path):
    program = """generated quantities {
      vector[N] z;
      for (n in 1:N) { if (y[n] > mu) reject("far"); z[n] = y[n]; }
      print("passed ", mu);
    }"""
    done = logp(tmp_path, program, [20, 30], *SHARDS)
    assert re.findall(r"^passed \d+", done.stderr, re.MULTILINE) == ["passed 30"]
    assert messages(done) == ["far (n = 21)"]


def test_a_sum_whose_length_a_parameter_decides(tmp_path):
    program = "model { real s = 0; for (n in 1:(mu > 0 ? 3 : N)) s += y[n] * mu; target += s^2; }"
    assert json.loads(logp(tmp_path, program, [2]).stdout)[0]["lp"] == 144
