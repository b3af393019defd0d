"""The transform and the split integrator on the simulated GPU."""

import numpy as np
import pytest

from gpu.test_engine import GpuCase
from reparam.hierarchies import LOCAL, SPELLINGS, WITH_LOCAL


@pytest.mark.parametrize(
    ("name", "variable"),
    [("correlated, centred", "r"), ("nested, non-centred", "c"), ("items", "difficulty")],
)
def test_a_transform_draws_what_it_does_on_the_cpu(tmp_path, name, variable):
    case = GpuCase(tmp_path, *SPELLINGS[name][:2])
    assert "reparameterised" in case.sample("--draws", 1).stderr
    old = case.trace.rename(tmp_path / "old.h5")
    flags = ["--warm-start", old, "--warmup", 0, "--draws", 3, "--chains", 2, "--max-depth", 3]
    case.check_against_cpu(flags, [variable])


@pytest.mark.parametrize(
    ("name", "variable", "shards"),
    [("centred, within groups", "e", 1), ("correlated, by group", "r", 1), ("crossed", "z", 2)],
)
def test_so_does_one_of_local_effects(tmp_path, monkeypatch, name, variable, shards):
    for key, value in WITH_LOCAL.items():
        monkeypatch.setenv(key, value)
    case = GpuCase(tmp_path, *LOCAL[name][:2])
    case.sample("--warmup", 64, "--draws", 1)
    assert case.read("adaptation/transform_vectors").any()
    old = case.trace.rename(tmp_path / "old.h5")
    flags = ["--warm-start", old, "--warmup", 0, "--draws", 3, "--chains", 2, "--max-depth", 3]
    case.check_against_cpu(flags, [variable], shards=shards)


@pytest.mark.parametrize("shards", [1, 2])
def test_the_device_serves_the_fit(tmp_path, shards):
    case = GpuCase(tmp_path, *SPELLINGS["crossed"][:2])
    flags = ["--warmup", 16, "--draws", 2, "--chains", 1, "--max-depth", 2]
    case.sample(*flags, "--device", "cpu")
    expected = case.read("adaptation/transform")
    assert "reparameterised: b" in case.simulate(*flags, shards=shards).stderr
    n_effects, n_directions, directions = expected[1:4].astype(int)
    assert n_directions > 0 and directions + n_directions * (n_effects + 1) == expected.size
    found = case.read("adaptation/transform")
    np.testing.assert_allclose(found[:directions], expected[:directions], rtol=1e-3, atol=1e-3)
