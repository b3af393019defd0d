"""Sharded data on the simulated GPU. CTest runs this under tests/gpu/simulate."""

import pytest

from shards.idioms import IDIOMS
from shards.test_idioms import check


@pytest.mark.parametrize("name", IDIOMS)
def test_results(tmp_path, monkeypatch, name):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "0")
    check(tmp_path, name, 103, 2, "cuda")
