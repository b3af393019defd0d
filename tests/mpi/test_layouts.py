"""The work is really divided, and how it is divided does not change the answer."""

import itertools
import json
import os
import re

import arviz
import h5py
import numpy as np
import pytest
from fixtures import REGRESSION, Case, regression_data, regression_posterior

from support import BUILD_DIR, LEAPSHARD, SANITIZED, leapshard, run

FIXED = ["--warmup", 0, "--step-size", 0.02, "--draws", 10, "--init", 0.5]


def regression(folder, n_rows):
    return Case(folder, REGRESSION, regression_data(n_rows))


def test_three_shards_each_visit_a_third_of_the_rows(tmp_path):
    case = regression(tmp_path, 3000)
    whole = json.loads(case.run("bench", "--threads", 1).stdout)
    assert whole["rows_visited"] == [3000]
    assert whole["seconds_per_gradient"] > 0
    parts = json.loads(case.run("bench", "--shards", 3, "--threads", 1, ranks=3).stdout)
    assert (parts["shards"], parts["chains"], parts["cached"]) == (3, 4, True)
    assert sum(parts["rows_visited"]) == 3000
    np.testing.assert_allclose(parts["rows_visited"], [1000] * 3, rtol=0.05)

    case.sample(*FIXED, "--chains", 1, "--shards", 3, ranks=3)
    n_gradients = case.attribute("gradient_evaluations")
    assert n_gradients == 1 + case.read("sample_stats/n_steps").sum()
    assert case.attribute("rows_visited") == [n * n_gradients for n in parts["rows_visited"]]


@pytest.mark.parametrize("n_rows", [0, 2, 1001])
def test_uneven_and_empty_shards_give_the_exact_gradient(tmp_path, n_rows):
    case = regression(tmp_path, n_rows)
    mean, precision = regression_posterior(regression_data(n_rows))
    points = np.random.default_rng(0).normal(size=(6, 2))  # more than one pass holds
    at = case.write("points.json", points.tolist())
    results = json.loads(case.run("logp", "--at", at, "--shards", 3, ranks=3).stdout)
    gradients = (mean - points) @ precision
    np.testing.assert_allclose([r["gradient"] for r in results], gradients, rtol=1e-10)
    lp = np.array([r["lp"] for r in results]) - 0.5 * (gradients * (points - mean)).sum(axis=1)
    np.testing.assert_allclose(lp, lp[0], rtol=1e-10, atol=1e-10, equal_nan=False)
    assert [r["values"]["beta"] for r in results] == points.tolist()


@pytest.fixture(scope="module")
def first_draws(tmp_path_factory):
    case = regression(tmp_path_factory.mktemp("alone"), 1001)
    case.sample(*FIXED, "--threads", 1)
    return {name: case.read(f"posterior/{name}") for name in ["beta", "prediction"]}


def test_chains_differ_pairwise(first_draws):
    noise = first_draws["prediction"] - first_draws["beta"][..., 0]
    for a, b in itertools.combinations(range(4), 2):
        assert not np.isclose(first_draws["beta"][a], first_draws["beta"][b], rtol=1e-9).any()
        assert not np.isclose(noise[a], noise[b]).any()


@pytest.mark.parametrize(
    ("ranks", "shards", "threads", "said"),
    [
        (2, 1, 1, "2 groups x 1 shard,"),
        (2, 2, 1, "1 group x 2 shards,"),
        (3, 1, 1, "3 groups x 1 shard,"),
        (4, 2, 1, "2 groups x 2 shards,"),
        (5, 1, 1, "1 rank will be idle"),
        (None, 1, 2, "2 threads per rank (dividing chains)"),
        (2, 2, 2, "2 threads per rank (dividing rows)"),
    ],
)
def test_first_draws_agree_in_every_layout(tmp_path, first_draws, ranks, shards, threads, said):
    case = regression(tmp_path, 1001)
    flags = ["--shards", shards, "--threads", threads]
    result = case.sample(*FIXED, *flags, ranks=ranks, env={"OMP_WAIT_POLICY": "passive"})
    assert result.stderr.count(said) == 1
    for name, expected in first_draws.items():
        np.testing.assert_allclose(case.read(f"posterior/{name}"), expected, atol=1e-8)
    assert case.attribute("ranks") == (ranks or 1)
    assert case.attribute("shards") == shards


def test_the_same_seed_gives_the_same_bits(tmp_path):
    case = regression(tmp_path, 100)
    runs = []
    for seed in [0, 0, 1]:
        case.sample("--seed", seed, "--shards", 2, "--warmup", 150, "--draws", 100, ranks=4)
        runs.append(case.read("posterior/beta"))
    assert np.array_equal(runs[0], runs[1])
    assert not (runs[0] == runs[2]).any()


def test_arviz_reads_the_exact_posterior_from_several_ranks(tmp_path):
    case = regression(tmp_path, 50)
    result = case.sample("--chains", 5, "--shards", 2, ranks=4)
    assert "warning" not in result.stderr
    assert "beta[2]" in result.stdout
    trace = arviz.from_netcdf(case.trace)
    assert trace.posterior["beta"].shape == (5, 1000, 2)
    assert not trace.sample_stats["diverging"].any()
    assert case.attribute("device") == "cpu"
    assert case.attribute("program") == REGRESSION

    table = arviz.summary(trace, round_to="none")
    mean, precision = regression_posterior(regression_data(50))
    sd = np.sqrt(np.diag(np.linalg.inv(precision)))
    ours = json.loads(leapshard("summary", case.trace, "--format", "json").stdout)
    for i in range(2):
        row = table.loc[f"beta[{i}]"]
        assert abs(row["mean"] - mean[i]) < 4 * row["mcse_mean"]
        assert abs(row["sd"] - sd[i]) < 4 * row["mcse_sd"]
        assert row["ess_bulk"] > 1000
        for key in ["mean", "sd", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"]:
            assert ours[f"beta[{i + 1}]"][key] == pytest.approx(row[key], rel=1e-6)


def test_auto_shards_only_where_it_pays(tmp_path):
    result = regression(tmp_path, 10).sample(*FIXED, ranks=2)
    assert "2 groups x 1 shard (--shards auto)" in result.stderr
    flags = [*FIXED, "--chains", 1, "--max-depth", 1]
    result = regression(tmp_path, 50000).sample(*flags, ranks=2)
    assert "1 group x 2 shards (--shards auto)" in result.stderr


def test_shards_without_rows_warn_and_stay_right(tmp_path):
    case = Case(tmp_path, "parameters { real x; } model { x ~ normal(0, 1); }")
    result = case.run("logp", "--at", case.write("points.json", [[3]]), "--shards", 2, ranks=2)
    assert result.stderr.count("no rows to divide") == 1
    assert json.loads(result.stdout)[0]["gradient"] == [-3]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_local_ranks_divide_the_cores(tmp_path):
    case = regression(tmp_path, 10)
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    command = ["taskset", "-c", cores, LEAPSHARD, *case.sample_words(*FIXED)]
    run(command, env={"OMP_NUM_THREADS": "8"})
    assert np.ravel(case.attribute("threads")).tolist() == [2]
    run(command, ranks=2)
    assert case.attribute("threads") == [1, 1]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer has its own allocator")
@pytest.mark.parametrize(("ranks", "shards", "threads"), [(1, 1, 2), (2, 2, 1)])
def test_sampling_allocates_nothing_in_its_steady_state(tmp_path, ranks, shards, threads):
    case = regression(tmp_path, 100)
    layout = ["--shards", shards, "--threads", threads]
    case.sample(*FIXED, *layout, ranks=ranks)  # fills the cache

    def count(*flags):
        preload = f"LD_PRELOAD={BUILD_DIR}/tests/mpi/libcount_allocations.so"
        words = case.sample_words("--seed", 1, *layout, *flags)
        text = run(["env", preload, LEAPSHARD, *words], ranks=ranks).stderr
        counts = np.array(re.findall(r"allocations: (\d+) own, (\d+) in all", text), dtype=int)
        assert len(counts) == ranks
        return *counts.sum(axis=0), case.attribute("gradient_evaluations")

    own, total, n_gradients = count("--warmup", 200, "--draws", 200)
    more_own, more_total, more_gradients = count("--warmup", 200, "--draws", 3000)
    assert own > 0
    assert more_own == own
    # HDF5 allocates for each block that it writes, and Open MPI once inside each all-reduce.
    if shards == 1:
        assert more_total - total < (more_gradients - n_gradients) / 20


def test_many_groups_share_the_closing_summary_and_the_lists_of_ranks(tmp_path):
    """The last of the ten groups has no chain, and the chains start in three superchains."""
    case = Case(tmp_path, REGRESSION, regression_data(50))
    words = ["sample", *case.inputs, "--output", case.trace, "--resume", "--seed", 1]
    words += ["--chains", 9, "--superchains", 3, "--shards", 1, "--threads", 1, "--warmup", 20]
    words += ["--summarise", "prediction"]
    closing = leapshard(*words, "--draws", 40, ranks=10, timeout_s=120).stdout
    got, exact = (
        np.array([line.split()[1:] for line in table.splitlines()[1:]], float)
        for table in (closing, leapshard("summary", case.trace).stdout)
    )
    assert got.shape == (3, 11)
    np.testing.assert_allclose(got, exact, rtol=0.01)
    assert case.read("ranks/threads").tolist() == [1] * 10
    assert (case.read("ranks/rows_visited") > 0).tolist() == [True] * 9 + [False]
    leapshard("report", case.trace, "--output", tmp_path / "report.html")
    assert "This trace does not say" not in (tmp_path / "report.html").read_text()
    leapshard(*words, "--draws", 41)
    assert np.ravel(case.attribute("threads")).tolist() == [1]
    with h5py.File(case.trace) as file:
        assert "ranks" not in file
