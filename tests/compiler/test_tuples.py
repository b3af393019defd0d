"""Tuples as data, parameters, initial values and outputs."""

import json

import h5py
import numpy as np
import pytest
from running import at, files

import support

PROGRAM = """
data { tuple(int<lower=0>, vector[2]) given; array[given.1] tuple(real<lower=0>, int) records; }
parameters {
  array[2, 2] tuple(real<lower=0>, array[2] tuple(vector<lower=given.2>[2], ordered[2])) grid;
  tuple(real, matrix[2, 2]) pair;
}
transformed parameters { tuple(real<upper=9>, real) derived = (pair.1, grid[1, 2].1); }
model {
  for (record in records) target += record.1 * record.2 * derived.1;
  target += sum(pair.2[1]);
}
"""
DATA = {
    "given": {"1": 3, "2": [10, 20]},
    "records": [{"1": 0.5, "2": 2}, {"1": 1.5, "2": 4}, {"1": 1, "2": -3}],
}
POINT = np.arange(41) / 50


def grid_item(free):
    return {
        "1": np.exp(free[0]),
        "2": [
            {"1": np.add([10, 20], np.exp(u[:2])), "2": [u[2], u[2] + np.exp(u[3])]}
            for u in free[1:].reshape(2, 4)
        ],
    }


# CmdStan reads whole tuples, with an array's first index changing fastest.
VALUES = {
    "grid": [[grid_item(POINT[9 * (i + 2 * j) :][:9]) for j in range(2)] for i in range(2)],
    "pair": {"1": POINT[36], "2": POINT[37:].reshape(2, 2).T},
}


def rounded(values):
    text = json.dumps(values, default=np.ndarray.tolist)
    return json.loads(text, parse_float=lambda x: round(float(x), 9))


def test_parameters_are_in_cmdstans_order(tmp_path):
    done = support.leapshard("logp", *files(tmp_path, PROGRAM, DATA), *at(tmp_path, [list(POINT)]))
    [found] = json.loads(done.stdout)
    derived = {"1": POINT[36], "2": np.exp(POINT[18])}
    assert rounded(found["values"]) == rounded(VALUES | {"derived": derived})
    assert found["gradient"] == pytest.approx([1, 1, 1, 0, 1, 1, 1, 0, 1] * 4 + [4, 1, 0, 1, 0])


def test_members_are_checked_and_named(tmp_path):
    arguments = [*files(tmp_path, PROGRAM, DATA), *at(tmp_path, [[10] * 41])]
    assert "derived.1 is 10" in support.leapshard("logp", *arguments).stderr
    files(tmp_path, PROGRAM, DATA | {"records": [{"1": x, "2": 1} for x in (1, -2, 3)]})
    assert "records.1[2] is -2" in support.leapshard("logp", *arguments, status=2).stderr


def test_chains_start_at_given_tuples(tmp_path):
    (tmp_path / "init.json").write_text(json.dumps(rounded(VALUES)))
    support.leapshard(
        *("sample", *files(tmp_path, PROGRAM, DATA), "--init", tmp_path / "init.json"),
        *("--warmup", 0, "--draws", 1, "--step-size", 1e-12, "--max-depth", 1, "--seed", 1),
        *("--output", tmp_path / "trace.h5"),
    )
    ordered = [[[inner["2"] for inner in item["2"]] for item in row] for row in VALUES["grid"]]
    with h5py.File(tmp_path / "trace.h5") as trace:
        assert trace["posterior/grid.2.2"][0, 0] == pytest.approx(np.array(ordered), abs=1e-7)
        assert trace["posterior/pair.2"][3, 0] == pytest.approx(VALUES["pair"]["2"], abs=1e-7)
