"""A scratch variable that is declared outside a loop does not keep the loop from being sharded."""

import re

import numpy as np
import pytest

from shards.idioms import Idiom, make_data
from shards.scratch import BOUNDED, DATA, NOT_PRIVATE, PARAMETERS, PRIVATE
from shards.test_idioms import check, check_results, inputs
from support import leapshard

PROGRAMS = PRIVATE | {"carried": NOT_PRIVATE}


def explain(folder, idiom):
    return leapshard("explain", *inputs(folder, idiom, make_data(103))).stdout


def reasons(text):
    return re.findall(r"every shard runs whole: line \d+ (.*)", text)


@pytest.mark.parametrize("n_shards", [1, 3])
@pytest.mark.parametrize("name", PROGRAMS)
def test_results(tmp_path, name, n_shards):
    check(tmp_path, PROGRAMS[name], 103, n_shards, "cpu")


# With 2 rows, the last of 3 shards has none. With none, each variable keeps its first value.
@pytest.mark.parametrize("n_rows", [2, 0])
def test_the_last_value_of_a_short_loop(tmp_path, n_rows):
    check(tmp_path, PRIVATE["scratch that is read afterwards"], n_rows, 3, "cpu")


@pytest.mark.parametrize("name", PRIVATE)
def test_explain_says_that_the_rows_are_sharded(tmp_path, name):
    text = explain(tmp_path, PRIVATE[name])
    found = set(re.findall(r"^    (\w+) +(sharded|replicated) ", text, re.MULTILINE))
    for variable in PRIVATE[name].sharded.split():
        assert (variable, "sharded") in found and (variable, "replicated") not in found, text
    assert "runs whole" not in text


def test_explain_names_what_is_carried(tmp_path):
    earlier = "which an earlier iteration may have set"
    assert reasons(explain(tmp_path, NOT_PRIVATE)) == [
        f"uses m, {earlier}",
        f"uses before, {earlier}",
        f"uses v, {earlier}",
        "writes found, which is read after the loop",
    ]


def test_a_long_buffer_that_a_row_barely_uses_is_not_copied(tmp_path):
    model = """model {
      vector[N] buffer;
      for (n in 1:N) {
        buffer[group[n]] = b[1] * y[n];
        for (k in 1:K) buffer[group[n]] += sin(b[2] * X[n, k]);
        target += -square(buffer[group[n]]);
      }
    }"""
    idiom = Idiom(DATA + PARAMETERS + model, NOT_PRIVATE.reference, "")
    assert reasons(explain(tmp_path, idiom)) == [
        "writes buffer, which is too long to give each iteration its own"
    ]


def test_a_long_buffer_is_copied_if_the_data_are_padded_to_its_length(tmp_path):
    model = """model {
      vector[K] v;
      for (n in 1:N) {
        v[1] = y[n];
        for (k in 2:group[n]) v[k] = b[1] * v[k - 1] + X[n, k];
        target += sin(v[group[n]]);
      }
    }"""

    def reference(d, b):
        rows = zip(d["y"], d["X"], d["group"], strict=True)
        return sum(np.sin(np.polyval([y, *x[1:length]], b[0])) for y, x, length in rows), {}

    rng = np.random.default_rng(1)
    data = make_data(50) | {"K": 60, "X": rng.normal(size=(50, 60))}
    data["group"] = rng.integers(1, 61, 50)
    idiom = Idiom(BOUNDED.replace("upper=5", "upper=K") + PARAMETERS + model, reference, "X y")
    assert "runs whole" not in leapshard("explain", *inputs(tmp_path, idiom, data)).stdout
    check_results(tmp_path, idiom, data, 1, "cpu")
