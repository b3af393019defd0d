"""The workloads give what CmdStan recorded for them."""

import gzip
import json

import numpy as np
import pytest
from running import at, instruction_sets

import support

NAMES = sorted(path.stem for path in support.WORKLOADS.glob("*.stan"))


def check(tmp_path, name, *options, **how):
    recorded = json.loads(gzip.decompress((support.WORKLOADS / f"{name}.json.gz").read_bytes()))
    points, tolerance = recorded["points"], recorded.get("tolerance", 1e-9)
    done = support.leapshard(
        *("logp", recorded["model"], "--data", recorded["data"], *options),
        *at(tmp_path, [point["unconstrained"] for point in points]),
        cwd=support.WORKLOADS,
        **how,
    )
    results = json.loads(done.stdout)
    for found, expected in zip(results, points, strict=True):
        assert found["lp"] - results[0]["lp"] == pytest.approx(
            expected["lp"] - points[0]["lp"], abs=tolerance * (1 + abs(expected["lp"]))
        )
        scale = 1 + np.abs(expected["gradient"]).max()
        assert found["gradient"] == pytest.approx(expected["gradient"], abs=tolerance * scale)
        for key, value in expected["values"].items():
            assert np.ravel(found["values"][key]) == pytest.approx(np.ravel(value), rel=1e-9)


@pytest.mark.parametrize("simd", instruction_sets())
@pytest.mark.parametrize("name", NAMES)
def test_one_rank(tmp_path, name, simd):
    check(tmp_path, name, env={"LEAPSHARD_SIMD": simd})


@pytest.mark.parametrize("name", NAMES)
def test_three_shards(tmp_path, name):
    check(tmp_path, name, "--shards", 3, ranks=3)
