"""Sampling with parameters that are local to the shards, against an exact posterior."""

import json
import re

import numpy as np
import pytest

from mpi.fixtures import Case, the_error

ALWAYS = {"LEAPSHARD_LOCAL_PARAMETERS": "1"}
# The matrix is stored by column, so a shard holds two runs of it, between shared parameters.
EFFECTS = """
data { int N; matrix[N, 2] y; }
parameters { real a; matrix[N, 2] u; real b; }
model {
  a ~ std_normal();
  b ~ std_normal();
  for (n in 1:N) {
    u[n] ~ normal([a, b], 2);
    y[n] ~ normal(u[n], 1);
  }
}
"""


def effects(folder, n_rows):
    y = np.random.default_rng(1).normal([1, -2], 5**0.5, (n_rows, 2))
    return Case(folder, EFFECTS, {"N": n_rows, "y": y.tolist()}), y


def check_posterior(case, y):
    variance = 1 / (1 + len(y) / 5)
    centre = variance * y.sum(0) / 5
    found = np.stack([case.read("posterior/a"), case.read("posterior/b")], -1)
    assert found.mean((0, 1)) == pytest.approx(centre, abs=0.25 * variance**0.5)
    assert found.var((0, 1)) == pytest.approx(variance, rel=0.3)
    z = (case.read("posterior/u") - 0.8 * y - 0.2 * centre) / np.sqrt(0.8 + 0.04 * variance)
    assert np.abs(z.mean((0, 1))).max() < 0.3
    assert np.mean(z**2) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("algorithm", "ranks", "shards", "flags"),
    [("nuts", 3, 3, ["--no-reparam"]), ("hmc", 2, 2, []), ("xhmc", 4, 2, [])],
)
def test_posterior(tmp_path, algorithm, ranks, shards, flags):
    case, y = effects(tmp_path, 41)
    case.sample("--algorithm", algorithm, "--shards", shards, *flags, ranks=ranks, env=ALWAYS)
    check_posterior(case, y)


def test_a_shard_may_hold_none(tmp_path):
    case, y = effects(tmp_path, 2)
    case.sample("--shards", 3, "--draws", 3000, ranks=3, env=ALWAYS)
    check_posterior(case, y)


def test_dropping_them_changes_no_other_draw(tmp_path):
    case, _ = effects(tmp_path, 41)
    case.sample("--shards", 2, "--draws", 20, ranks=2, env=ALWAYS)
    expected = case.read("posterior/a")
    dropped = ["--shards", 2, "--drop", "u", "--output", case.trace, "--seed", 1]
    case.run("sample", *dropped, "--draws", 10, "--overwrite", ranks=2, env=ALWAYS)
    case.run("sample", *dropped, "--draws", 20, "--resume", ranks=2)
    np.testing.assert_array_equal(case.read("posterior/a"), expected)


def bench(case, *flags, ranks):
    return json.loads(case.run("bench", "--shards", ranks, *flags, ranks=ranks).stdout)


def test_many_are_local_by_default_and_are_not_sent(tmp_path):
    case, _ = effects(tmp_path, 3000)
    found = bench(case, ranks=2)
    assert (found["parameters"], found["local_parameters"]) == (6002, 6000)
    assert found["message_bytes"] < 1000
    assert found["seconds_per_step"] > 0
    whole = bench(case, "--algorithm", "metropolis", ranks=2)
    assert (whole["local_parameters"], whole["message_bytes"]) == (0, 8 * (6002 + 2))


def test_explain_counts_a_shards_part_of_the_sampler(tmp_path):
    case, _ = effects(tmp_path, 3000)
    said = [case.run("explain", "--shards", shards).stdout for shards in (2, 4)]
    few, many = (int(re.findall(r"sampler: at most (\d+) bytes", text)[0]) for text in said)
    assert few / many == pytest.approx(2, rel=0.05)


def test_initial_values_reach_their_shards(tmp_path):
    case, y = effects(tmp_path, 41)
    start = case.write("start.json", {"a": 3, "u": y.tolist()})
    still = ["--warmup", 0, "--step-size", 1e-12, "--max-depth", 1, "--draws", 1]
    case.sample("--init", start, *still, "--shards", 3, ranks=3, env=ALWAYS)
    assert case.read("posterior/u")[:, 0] == pytest.approx(np.stack([y] * 4), abs=1e-9)
    assert case.read("posterior/a") == pytest.approx(3)


def test_a_gradient_that_fails_on_one_shard_names_its_parameter(tmp_path):
    program = """data { int N; vector[N] y; } parameters { real a; vector[N] u; }
    model { a ~ std_normal(); for (n in 1:N) target += -cbrt(u[n] - y[n]) - u[n]^2; }"""
    case = Case(tmp_path, program, {"N": 9, "y": [1] * 7 + [0, 1]})
    done = case.sample("--init", 0, "--shards", 3, ranks=3, env=ALWAYS, status=2)
    assert "the gradient is -infinity for u" in the_error(done)


def test_a_draw_that_fails_on_one_shard_leaves_none_in_a_scan(tmp_path):
    """Only the first shard writes these draws."""
    program = """data { int N; vector[N] y; } parameters { real a; }
    model { y ~ normal(cumulative_sum(exp(a * y)) / N, 1); }
    generated quantities { if (uniform_rng(0, 1) < 0.05) fatal_error("unlucky"); }"""
    case = Case(tmp_path, program, {"N": 30, "y": np.linspace(0, 1, 30).tolist()})
    assert "a scan of" in case.run("explain", "--shards", 3).stdout
    done = case.sample("--shards", 3, "--chains", 6, "--warmup", 20, ranks=3, status=1)
    assert "unlucky" in the_error(done)
