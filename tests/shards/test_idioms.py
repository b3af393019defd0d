"""Sharded data give the density, gradient and values that NumPy does."""

import json
import re

import numpy as np
import pytest

from compiler.running import at, files
from shards.idioms import IDIOMS, make_data
from support import leapshard

POINTS = [[0.3, -0.2], [-0.4, 0.5], [0.1, 0.1]]


def inputs(folder, idiom, data):
    return files(folder, idiom.program, {k: np.asarray(v).tolist() for k, v in data.items()})


def gradient(function, point):
    steps = 1e-5 * np.eye(2)
    return [(function(point + step) - function(point - step)) / 2e-5 for step in steps]


def numbers(value):
    return np.array(json.loads(json.dumps(value).replace('"NaN"', "NaN")), dtype=float)


def check(tmp_path, idiom, n_rows, n_shards, device):
    check_results(tmp_path, idiom, make_data(n_rows), n_shards, device)


def check_results(tmp_path, idiom, data, n_shards, device):
    arguments = [*inputs(tmp_path, idiom, data), *at(tmp_path, POINTS), "--device", device]
    output = leapshard("logp", *arguments, "--shards", n_shards, ranks=n_shards).stdout
    results = json.loads(output)
    offset = results[0]["lp"] - idiom.reference(data, np.array(POINTS[0]))[0]
    for point, result in zip(np.array(POINTS), results, strict=True):
        density, values = idiom.reference(data, point)
        assert result["lp"] - offset == pytest.approx(density, rel=1e-11)
        expected = gradient(lambda b: idiom.reference(data, b)[0], point)
        assert result["gradient"] == pytest.approx(expected, rel=1e-6, abs=1e-6)
        for variable, value in values.items():
            found = numbers(result["values"][variable])
            np.testing.assert_allclose(found, value, rtol=1e-11, atol=1e-12, err_msg=variable)


def check_explanation(idiom, text):
    found = set(re.findall(r"^    (\w+) +(sharded|replicated) ", text, re.MULTILINE))
    for variable in idiom.sharded.split():
        assert (variable, "sharded") in found and (variable, "replicated") not in found, text
    for variable in idiom.replicated.split():
        assert re.search(rf"{variable} +replicated .*line \d+ needs all of it", text), text


# With 6 rows, some of 4 shards have none of a shorter loop.
@pytest.mark.parametrize(("n_rows", "n_shards"), [(103, 1), (103, 3), (6, 4)])
@pytest.mark.parametrize("name", IDIOMS)
def test_results(tmp_path, name, n_rows, n_shards):
    check(tmp_path, IDIOMS[name], n_rows, n_shards, "cpu")


@pytest.mark.parametrize("name", IDIOMS)
def test_explain_says_what_is_sharded(tmp_path, name):
    idiom = IDIOMS[name]
    text = leapshard("explain", *inputs(tmp_path, idiom, make_data(103))).stdout
    check_explanation(idiom, text)
    assert ("every shard runs whole" in text) == ("recurrence" in name), text
