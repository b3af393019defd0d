"""The loops decide which axis is sharded, whichever size is the greatest."""

import json
import re

import h5py
import numpy as np
import pytest

from mpi.fixtures import Case, the_error
from shards.panels import PANELS, make_panel, smoothed
from shards.test_idioms import check_explanation, check_results, inputs
from support import leapshard

SERIES = PANELS["a matrix with a row for each series"]
SHORT = ["--chains", 1, "--warmup", 0, "--step-size", 1e-3, "--max-depth", 2, "--draws", 30]


def explain(folder, idiom, shape, *flags):
    return leapshard("explain", *inputs(folder, idiom, make_panel(*shape)), *flags).stdout


def read_axes(code):
    """For each array of the data that generated C reads in blocks, the axis that they divide."""
    reads = re.findall(r'read\(context, "(\w+)", &\(leap_array\)\{\w+, \d+, \d+, true, (\d+)', code)
    return {name: int(axis) for name, axis in reads}


@pytest.mark.parametrize("name", PANELS)
def test_results_with_more_steps_than_series(tmp_path, name):
    check_results(tmp_path, PANELS[name], make_panel(67, 80), 3, "cpu")


def test_results_with_a_few_long_series(tmp_path):
    idiom = PANELS["a draw that fills all steps but the first"]
    check_results(tmp_path, idiom, make_panel(3, 80), 3, "cpu")


def test_results_where_the_two_sizes_are_equal(tmp_path):
    idiom = PANELS["transformed data and a draw that loop over time first"]
    check_results(tmp_path, idiom, make_panel(67, 67), 3, "cpu")


@pytest.mark.parametrize("shape", [(67, 80), (80, 67), (67, 67)])
@pytest.mark.parametrize("name", PANELS)
def test_explain_says_what_is_sharded(tmp_path, name, shape):
    check_explanation(PANELS[name], explain(tmp_path, PANELS[name], shape))


def test_a_plan_without_a_density_shards_the_series(tmp_path):
    assert read_axes(explain(tmp_path, SERIES, (67, 80), "--generate", "--emit", "c")) == {"y": 0}


def test_only_comparisons_that_shape_the_code_are_in_the_plan(tmp_path):
    def plan(name, shape):
        return explain(tmp_path, PANELS[name], shape, "--no-collapse").splitlines()[0]

    for name in ["a matrix with a row for each series", "two samples", "independent terms"]:
        assert plan(name, (67, 80)) == plan(name, (80, 67))
    assert "T > 2 * S" in plan("independent terms", (3, 80))
    assert plan("independent terms", (3, 80)) == plan("independent terms", (5, 300))


@pytest.mark.parametrize(
    ("name", "shape", "variable", "axis"),
    [
        ("independent terms", (67, 80), "y", 0),
        ("independent terms", (3, 80), "y", 1),
        ("a lag of every series in each term", (67, 80), "by_step", 0),
        ("a draw that fills all steps but the first", (3, 80), "y", 1),
        ("a long loop inside two short ones", (3, 80), "blocks", 2),
        ("a matrix with a row for each series", (3, 800), "y", 0),
        ("a matrix with a column for each series", (67, 67), "by_step", 1),
    ],
)
def test_the_axis_along_which_the_data_are_read(tmp_path, name, shape, variable, axis):
    code = explain(tmp_path, PANELS[name], shape, "--emit", "c")
    assert read_axes(code)[variable] == axis


def test_a_rank_needs_only_its_share_of_memory(tmp_path):
    case = Case(tmp_path, SERIES.program)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["S"], file["T"], file["J"] = 4 * 10**6, 5 * 10**6, 2
        file.create_dataset("y", (4 * 10**6, 5 * 10**6), "f8", chunks=(100, 100))
    refusal = leapshard("bench", case.inputs[0], "--data", tmp_path / "data.h5", ranks=2, status=2)
    needed = float(re.search(r"about (\d+) bytes", the_error(refusal)).group(1))
    assert needed == pytest.approx(8 * 20e12 / 2, rel=1e-3)


def test_data_that_share_a_build_each_get_their_own_warning(tmp_path):
    program = """data { int S; int T; vector[S] of_series; vector[T] of_step; }
    parameters { real a; }
    model {
      of_step ~ normal(a, 1);
      real level = 0;
      for (s in 1:S) { of_series[s] ~ normal(level, 1); level = a * sin(level) + of_series[s]; }
    }"""
    plans = set()
    for n_steps, warns in [(80, True), (200, False)]:
        folder = tmp_path / str(n_steps)
        folder.mkdir()
        data = {name: np.asarray(value).tolist() for name, value in make_panel(67, n_steps).items()}
        case = Case(folder, program, data)
        stderr = case.sample(*SHORT, "--shards", 2, ranks=2).stderr
        assert bool(re.search(r"every shard repeats the loop at \S*model.stan:6", stderr)) == warns
        plans.add(leapshard("explain", *case.inputs).stdout.splitlines()[0])
    assert len(plans) == 1


def test_generate_and_loo_compute_each_series_on_its_shard(tmp_path):
    panel = make_panel(67, 80)
    case = Case(tmp_path, SERIES.program, {k: np.asarray(v).tolist() for k, v in panel.items()})
    case.sample(*SHORT, "--drop", "log_lik", "--init", case.write("init.json", {"b": [0.1, 0.1]}))
    expected = np.array(
        [smoothed(panel["y"], b)[1]["log_lik"] for b in case.read("posterior/b")[0]]
    )
    generated = tmp_path / "generated.h5"
    data = case.inputs[2:]
    leapshard("generate", case.inputs[0], *data, "--from", case.trace, "--output", generated,
              "--shards", 3, ranks=3)  # fmt: skip
    with h5py.File(generated) as file:
        np.testing.assert_allclose(file["log_likelihood/log_lik"][0], expected, rtol=1e-11)
    (stored,) = json.loads(leapshard("loo", generated, "--format", "json").stdout).values()
    recomputing = leapshard("loo", case.trace, *data, "--block", 7, "--format", "json", ranks=3)
    (again,) = json.loads(recomputing.stdout).values()
    assert again["elpd_loo"] == pytest.approx(stored["elpd_loo"])
