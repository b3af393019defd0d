"""Sharded data on the simulated GPU. CTest runs this under tests/gpu/simulate."""

import pytest

from shards import local, test_local
from shards.idioms import IDIOMS
from shards.panels import PANELS, make_panel
from shards.scratch import PRIVATE
from shards.test_idioms import check, check_results
from shards.test_local_runs import ALWAYS, effects

PROGRAMS = IDIOMS | {name: PRIVATE[name] for name in ["scratch that is read afterwards"]}


@pytest.mark.parametrize("name", PROGRAMS)
def test_results(tmp_path, monkeypatch, name):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "0")
    check(tmp_path, PROGRAMS[name], 103, 2, "cuda")


def test_more_steps_than_series(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "0")
    idiom = PANELS["transformed data and a draw that loop over time first"]
    check_results(tmp_path, idiom, make_panel(67, 80), 2, "cuda")


@pytest.mark.parametrize("name", ["bounds and offsets for each row", "crossed groups in any order"])
def test_local_parameters(tmp_path, monkeypatch, name):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "0")
    test_local.check(tmp_path, local.CASES[name], local.make_data(43, 11), 2, "--device", "cuda")


@pytest.mark.parametrize("reduce", ["nccl", "mpi"])
def test_local_parameters_move_as_on_the_cpu(tmp_path, reduce):
    case, _ = effects(tmp_path, 41)
    short = ["--chains", 2, "--warmup", 0, "--step-size", 0.3, "--draws", 4, "--shards", 2]
    draws = []
    for flags in (["--device", "cpu"], ["--device", "cuda", "--reduce", reduce]):
        case.sample(*short, *flags, ranks=2, env=ALWAYS)
        draws.append(case.read("posterior/u"))
    assert draws[1] == pytest.approx(draws[0], abs=1e-7)
    assert draws[0].std(1).min() > 0
