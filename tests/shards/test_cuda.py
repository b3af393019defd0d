"""Sharded data on the simulated GPU. CTest runs this under tests/gpu/simulate."""

import pytest

from shards.idioms import IDIOMS
from shards.panels import PANELS, make_panel
from shards.scratch import PRIVATE
from shards.test_idioms import check, check_results

PROGRAMS = IDIOMS | {name: PRIVATE[name] for name in ["scratch that is read afterwards"]}


@pytest.mark.parametrize("name", PROGRAMS)
def test_results(tmp_path, monkeypatch, name):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "0")
    check(tmp_path, PROGRAMS[name], 103, 2, "cuda")


def test_more_steps_than_series(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "0")
    idiom = PANELS["transformed data and a draw that loop over time first"]
    check_results(tmp_path, idiom, make_panel(67, 80), 2, "cuda")
