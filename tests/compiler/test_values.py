"""Values of the smallest programs, initial values, and random generated quantities."""

import json

import h5py
import numpy as np
import pytest
from running import at, files

import support

CONSTRAINED = """
parameters {
  real<lower=1> a;
  real<lower=a, upper=2 * a> b;
  simplex[3] share;
  array[2] ordered[2] cuts;
  matrix<offset=1, multiplier=a>[2, 3] m;
}
model {
  a ~ normal(0, 1);
  for (k in 1:2) cuts[k] ~ normal(0, 1);
  to_vector(m) ~ normal(0, 1);
}
"""
INITIAL = {
    "a": 3,
    "b": 4.5,
    "share": [0.2, 0.5, 0.3],
    "cuts": [[-1, 2], [0.5, 0.75]],
    "m": [[1, 2, 3], [4, 5, 6]],
}


@pytest.mark.parametrize(
    ("model", "lp", "slope"),
    [("", 0, 0), ("target += a;", 3, 1), ("target += -a * a;", -9, -6), ("target += 2;", 2, 0)],
)
def test_a_program_without_data_or_checks(tmp_path, model, lp, slope):
    program = f"parameters {{ real a; }} model {{ {model} }}"
    done = support.leapshard("logp", *files(tmp_path, program), *at(tmp_path, [[3]]))
    assert json.loads(done.stdout) == [{"lp": lp, "gradient": [slope], "values": {"a": 3}}]


def start(tmp_path, initial, status=0):
    """Samples with steps so short that the chains stay where they start."""
    (tmp_path / "init.json").write_text(json.dumps(initial))
    return support.leapshard(
        *("sample", *files(tmp_path, CONSTRAINED), "--init", tmp_path / "init.json"),
        *("--warmup", 0, "--draws", 1, "--step-size", 1e-12, "--max-depth", 1, "--seed", 1),
        *("--output", tmp_path / "trace.h5"),
        status=status,
    )


@pytest.mark.parametrize("missing", [(), ("b", "share"), ("a", "b", "cuts")])
def test_chains_start_at_the_given_values(tmp_path, missing):
    start(tmp_path, {key: value for key, value in INITIAL.items() if key not in missing})
    with h5py.File(tmp_path / "trace.h5") as trace:
        for key, value in INITIAL.items():
            first = trace["posterior"][key][:, 0]
            if key in missing:
                assert len(np.unique(first.round(6), axis=0)) == 4
            else:
                assert first == pytest.approx(np.array([value] * 4), abs=1e-8)


@pytest.mark.parametrize(
    ("key", "value"),
    [("a", 0.5), ("b", 7), ("share", [0.5, 0.5, 0.5]), ("cuts", [[0, 1], [1, 0]]), ("m", [[1]])],
)
def test_wrong_initial_values_are_named(tmp_path, key, value):
    error = start(tmp_path, INITIAL | {key: value}, status=2).stderr.split("error: ")[1]
    assert (
        key in error.splitlines()[0].replace("[", " ").replace(":", " ").replace("'", " ").split()
    )
    assert not (tmp_path / "trace.h5").exists()


def generated(tmp_path, functions, quantities):
    program = f"""functions {{ {functions} }} parameters {{ real a; }}
    generated quantities {{ {quantities} }}"""
    done = support.leapshard("logp", *files(tmp_path, program), *at(tmp_path, [[1]] * 40))
    return [point["values"] for point in json.loads(done.stdout)]


def test_a_random_container_is_drawn_once(tmp_path):
    draws = generated(
        tmp_path,
        "vector minus_itself(vector v) { return v - v; }",
        """matrix[2, 2] copies = rep_matrix(to_vector(normal_rng([a, a], 1)), 2);
        vector[2] gathered = to_vector(normal_rng([a, a], 1))[{1, 1}];
        vector[2] product = [[1, 1], [1, 1]] * to_vector(normal_rng([a, a], 1));
        vector[2] nothing = minus_itself(to_vector(normal_rng([a, a], 1)));""",
    )
    for draw in draws:
        assert draw["copies"][0][0] == draw["copies"][0][1] != draw["copies"][1][0]
        assert draw["gathered"][0] == draw["gathered"][1]
        assert draw["product"][0] == draw["product"][1]
        assert draw["nothing"] == [0, 0]


def test_a_function_may_return_a_random_size(tmp_path):
    draws = generated(
        tmp_path,
        "vector some_rng(real x) { if (bernoulli_rng(0.5)) return [x]'; return [x, x]'; }",
        "real total = sum(some_rng(a));",
    )
    assert {draw["total"] for draw in draws} == {1, 2}


def test_each_element_has_its_own_bounds_and_scale(tmp_path):
    """An infinite bound is none, and a bound may be a parameter."""
    program = """data { vector[4] low; vector[4] high; array[1] matrix[2, 2] shift; }
    parameters {
      vector<lower=low, upper=high>[4] v;
      vector<upper=v>[4] below;
      array[1] matrix<offset=shift, multiplier=v[1]>[2, 2] m;
    }"""
    data = {"low": [1, 2, "-Inf", "-Inf"], "high": [3, "Inf", 5, "Inf"]}
    data["shift"] = [[[1, 2], [3, 4]]]
    x = np.linspace(-1, 1, 12)
    done = support.leapshard("logp", *files(tmp_path, program, data), *at(tmp_path, [list(x)]))
    [found] = json.loads(done.stdout)
    share = 1 / (1 + np.exp(-x[0]))
    v = np.array([1 + 2 * share, 2 + np.exp(x[1]), 5 - np.exp(x[2]), x[3]])
    assert found["values"]["v"] == pytest.approx(v)
    assert found["values"]["below"] == pytest.approx(v - np.exp(x[4:8]))
    assert found["values"]["m"] == pytest.approx(data["shift"] + v[0] * x[8:].reshape(2, 2).T)
    first = 1 - 2 * share + 4 * 2 * share * (1 - share) / v[0]
    assert found["gradient"] == pytest.approx([first, 1, 1, 0, 1, 1, 1, 1, 0, 0, 0, 0])
