"""Local parameters, and collectives in the density, give what NumPy does."""

import json
import re

import numpy as np
import pytest

from compiler.running import at, files
from shards.local import CASES, DATA, make_data
from support import leapshard

LOCAL = {"LEAPSHARD_LOCAL_PARAMETERS": "1"}


def check(tmp_path, case, data, n_shards, *options, env=LOCAL):
    def evaluate(point):
        return case.reference(data, case.split(data, point)[0])

    length = case.split(data)[1]
    points = 0.4 * np.random.default_rng(1).normal(size=(3, length))
    arguments = [*files(tmp_path, DATA + case.program, vars(data)), *at(tmp_path, points.tolist())]
    done = leapshard("logp", *arguments, "--shards", n_shards, *options, ranks=n_shards, env=env)
    results = json.loads(done.stdout)
    offset = results[0]["lp"] - evaluate(points[0])[0]
    for point, result in zip(points, results, strict=True):
        density, values = evaluate(point)
        assert result["lp"] - offset == pytest.approx(density, rel=1e-10, abs=1e-10)
        gradient = [evaluate(point + 1e-30j * step)[0].imag / 1e-30 for step in np.eye(length)]
        assert result["gradient"] == pytest.approx(gradient, rel=1e-9, abs=1e-9)
        for name, value in values.items():
            np.testing.assert_allclose(result["values"][name], value, 1e-10, 1e-10, err_msg=name)


def explain(tmp_path, case, data, env=LOCAL):
    arguments = files(tmp_path, DATA + case.program, vars(data))
    return leapshard("explain", *arguments, "--shards", 4, "--no-reparam", env=env).stdout


def list_local(text):
    return re.findall(r"^    (\w+) +sharded .* a local parameter", text, re.MULTILINE)


# With 5 rows in 3 groups, one of 4 shards has no group. The sizes share one build.
@pytest.mark.parametrize(("n_rows", "n_groups", "n_shards"), [(43, 11, 1), (43, 11, 3), (5, 3, 4)])
@pytest.mark.parametrize("name", CASES)
def test_results(tmp_path, name, n_rows, n_groups, n_shards):
    check(tmp_path, CASES[name], make_data(n_rows, n_groups), n_shards)


@pytest.mark.parametrize("name", CASES)
def test_explain_names_the_local_parameters(tmp_path, name):
    case, data = CASES[name], make_data(43, 11)
    text = explain(tmp_path, case, data)
    assert list_local(text) == case.local.split(), text
    variables = vars(case.split(data, np.zeros(case.split(data)[1]))[0])
    n_shared = sum(v.size for key, v in variables.items() if key not in case.local.split())
    assert f"message: {8 * (n_shared + 1)} bytes" in text, text


@pytest.mark.parametrize(("least", "expected"), [(0, []), (86, ["z", "v"]), (87, [])])
def test_parameters_are_local_only_if_there_are_enough(tmp_path, least, expected):
    env = {"LEAPSHARD_LOCAL_PARAMETERS": str(least)}
    text = explain(tmp_path, CASES["bounds and offsets for each row"], make_data(43, 11), env)
    assert list_local(text) == expected, text
