"""Sharded data on the simulated GPU. CTest runs this under tests/gpu/simulate."""

import pytest

from shards.idioms import IDIOMS
from shards.scratch import PRIVATE
from shards.test_idioms import check

PROGRAMS = IDIOMS | {name: PRIVATE[name] for name in ["scratch that is read afterwards"]}


@pytest.mark.parametrize("name", PROGRAMS)
def test_results(tmp_path, monkeypatch, name):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "0")
    check(tmp_path, PROGRAMS[name], 103, 2, "cuda")
