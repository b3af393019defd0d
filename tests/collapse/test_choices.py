"""When row loops are collapsed, and what a user is told of it."""

import json

import numpy as np
import pytest

from collapse.cases import G, N, compare, inputs, logp, make_data
from compiler.running import instruction_sets
from support import WORKLOADS, leapshard

MEANS = "y ~ normal(u[g], s);"


@pytest.mark.parametrize(
    ("model", "n_rows", "verdict"),
    [
        (MEANS, N, f"about {G + 1} rows stand for {N}"),
        (MEANS, 499, None),
        ("y ~ student_t(4, a, s);", N, "every row is kept: too few of them are alike"),
        ("c ~ poisson_log(X * b);", N, "every row is kept: too few of them are alike"),
        ("for (n in 1:N) y[n] ~ normal(sin(a * n), s);", N, "every row is kept: too few"),
        ("for (n in 1:N) if (a > y[n]) target += X[n] * b;", N, "kept: line 8 reads data"),
        ("for (n in 2:N) y[n] ~ normal(a * y[n - 1], s ^ c[n]);", N, "few enough groups"),
        ("c ~ neg_binomial_2(exp(a), s);", N, f"about 4 rows stand for {N}"),
    ],
)
def test_explain(tmp_path, model, n_rows, verdict):
    arguments = inputs(tmp_path, model, make_data(n_rows))
    text = leapshard("explain", *arguments).stdout
    assert verdict in text if verdict else "every row" not in text
    assert ("collapsed" in text) == (verdict is not None and "kept" not in verdict)
    assert "collapsed" not in leapshard("explain", *arguments, "--no-collapse").stdout


def test_data_that_do_not_repeat_get_the_code_that_they_would_without_the_pass():
    model = [WORKLOADS / "logistic.stan", "--data", WORKLOADS / "logistic.data.json"]
    for form in ["summary", "c"]:
        texts = [
            leapshard("explain", *model, "--emit", form, *flags).stdout.splitlines()
            for flags in ([], ["--no-collapse"])
        ]
        assert [line for line in texts[0] if "every row is kept" not in line] == texts[1]


def test_bench_counts_the_rows_and_the_layout_follows_the_collapsed_cost(tmp_path):
    arguments = [*inputs(tmp_path, MEANS, make_data(40000)), "--chains", 1, "--threads", 1]
    found, plain = (
        json.loads(leapshard("bench", *arguments, *flags, ranks=2).stdout)
        for flags in ([], ["--no-collapse", "--device", "cpu"])
    )
    keys = ["shards", "rows", "rows_visited", "rows_collapsed"]
    assert [found[key] for key in keys] == [1, G + 1, [G + 1, 0], 40000]
    assert [plain[key] for key in keys] == [2, 40000, [20000, 20000], 0]
    assert "too small to gain" in found["device_reason"]


def test_code_compiled_for_few_rows_serves_many(tmp_path, monkeypatch):
    simd = instruction_sets()[-1]
    monkeypatch.setenv("LEAPSHARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LEAPSHARD_SIMD", simd)
    leapshard("compile", *inputs(tmp_path, MEANS, make_data(50)), "--simd", simd, "--chains", 1)
    monkeypatch.setenv("LEAPSHARD_CC", "/no/such/cc")
    assert logp(tmp_path, MEANS, make_data(), "--chains", 1).n_summary_rows == G + 1


def test_a_search_that_the_data_defeat_keeps_every_row(tmp_path):
    """Nothing can be told beforehand of what rounding leaves."""
    model = "floor(1000 * y) ~ student_t(4, a, s);"
    found = compare(tmp_path, model, make_data(), shards=2)
    assert "every row of the loop at line 8 is kept: too few of them are alike" in found.messages


@pytest.mark.parametrize(("n_groups", "expected"), [(2500, 2500), (5000, None)])
def test_shards_count_their_groups_together(tmp_path, n_groups, expected):
    """A summary may have a quarter of the rows, and neither shard alone has more groups."""
    data = make_data(10000) | {"y": np.arange(10000) * n_groups // 10000 / 1000 + 1e-4}
    found = compare(tmp_path, "floor(1000 * y) ~ student_t(4, a, s);", data, shards=2)
    assert found.n_summary_rows == expected


def test_the_data_are_still_checked(tmp_path):
    data = make_data()
    data["w"][700] = -np.pi
    arguments = inputs(tmp_path, "w ~ lognormal(a, s);", data)
    assert "collapsed" in leapshard("explain", *arguments).stdout
    assert "-3.14" in leapshard("bench", *arguments, status=2).stderr
