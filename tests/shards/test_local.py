"""Local parameters, and collectives in the density, give what NumPy does."""

import json
import re

import numpy as np
import pytest

from compiler.running import at, files
from shards.local import CASES, DATA, Case, make_data, normal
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
@pytest.mark.parametrize(("n_rows", "n_groups", "n_shards"), [(43, 11, 3), (5, 3, 4)])
@pytest.mark.parametrize("name", CASES)
def test_results(tmp_path, name, n_rows, n_groups, n_shards):
    check(tmp_path, CASES[name], make_data(n_rows, n_groups), n_shards)


@pytest.mark.parametrize("name", ["crossed groups in any order", "neighbours that sum to zero"])
def test_one_shard_moves_and_exchanges_nothing(tmp_path, name):
    check(tmp_path, CASES[name], make_data(43, 11), 1)


@pytest.mark.parametrize("name", CASES)
def test_explain_names_the_local_parameters(tmp_path, name):
    case, data = CASES[name], make_data(43, 11)
    text = explain(tmp_path, case, data)
    assert list_local(text) == case.local.split(), text
    variables = vars(case.split(data, np.zeros(case.split(data)[1]))[0])
    n_shared = sum(v.size for key, v in variables.items() if key not in case.local.split())
    assert f"message: {8 * (n_shared + 1)} bytes" in text, text
    kinds = re.findall(r"^    .*: an? (exchange|scan|all-reduce) of", text, re.MULTILINE)
    assert set(kinds) == set(case.collectives.split()), text
    assert "every shard runs whole" not in text or "stays shared" in name, text
    gathered = re.findall(r"^    (\w+) .* gathered to write", text, re.MULTILINE)
    assert gathered == case.gathered.split(), text


@pytest.mark.parametrize(("least", "expected"), [(0, []), (86, ["z", "v"]), (87, [])])
def test_parameters_are_local_only_if_there_are_enough(tmp_path, least, expected):
    env = {"LEAPSHARD_LOCAL_PARAMETERS": str(least)}
    text = explain(tmp_path, CASES["bounds and offsets for each row"], make_data(43, 11), env)
    assert list_local(text) == expected, text


FAILING = """parameters { real a; vector[N] z; }
model {
  vector[N] h = z;
  real total = 0;
  for (n in 1:N) {
    if (z[n] > 1) reject("early ", n);
    BARRIER
    total += exp(z[n]);
  }
  for (n in 2:N) h[n] += a * h[n - 1];
  for (n in 1:N) {
    if (z[n] < -1) reject("late ", n);
    y[n] ~ normal(h[n], total);
  }
}"""


@pytest.mark.parametrize("barrier", ["", 'if (z[n] == 0.5) fatal_error("fatal ", n);'])
def test_a_failure_on_one_shard_leaves_none_in_a_collective(tmp_path, barrier):
    def run(*changes, status=0):
        points = [[0.1] + [change.get(n, 0.0) for n in range(1, 44)] for change in changes]
        arguments = [*model, *at(tmp_path, points), "--chains", 6, "--shards", 3]
        return leapshard("logp", *arguments, ranks=3, env=LOCAL, status=status)

    model = files(tmp_path, DATA + FAILING.replace("BARRIER", barrier), vars(make_data(43, 11)))
    done = run({40: 2}, {2: -2}, {2: -2, 20: 2}, {3: 2, 41: 0.5}, {}, {42: -2, 20: -2})
    found = re.findall(r"rejected point (\d):\n.*: (\w+ \d+)", done.stderr)
    assert dict(found) == {
        "1": "early 40", "2": "late 2", "3": "early 20", "4": "early 3", "6": "late 20"
    }  # fmt: skip
    assert json.loads(done.stdout)[4]["lp"] == pytest.approx(
        -43 * np.log(43) - 0.5 * np.sum((make_data(43, 11).y / 43) ** 2)
    )
    if barrier:
        assert "fatal 30" in run({}, {2: -2, 30: 0.5}, status=1).stderr


def test_a_shard_that_leaves_tells_only_its_neighbours(tmp_path):
    """The density has borders and no all-reduce, so the far shards finish their pass."""
    program = """parameters { vector[N] z; }
    model {
      vector[N] step;
      for (n in 1:N) {
        if (z[n] > 1) reject("early ", n);
        if (z[n] == 0.5) fatal_error("fatal ", n);
        step[n] = exp(z[n]);
      }
      for (n in 2:N) y[n] ~ normal(step[n] - step[n - 1], 1);
    }"""
    data = make_data(43, 11)
    text = explain(tmp_path, Case(program, "", None, ""), data)
    assert re.findall(r": an? (exchange|scan|all-reduce) of", text) == ["exchange"], text

    def run(*changes, status=0):
        points = [[change.get(n, 0.0) for n in range(1, 44)] for change in changes]
        arguments = [*files(tmp_path, DATA + program, vars(data)), *at(tmp_path, points)]
        return leapshard("logp", *arguments, "--shards", 4, ranks=4, env=LOCAL, status=status)

    done = run({1: 2}, {}, {20: 2, 43: 0.5}, {43: 2}, {})
    found = re.findall(r"rejected point (\d):\n.*: (\w+ \d+)", done.stderr)
    assert dict(found) == {"1": "early 1", "3": "early 20", "4": "early 43"}
    for result in (json.loads(done.stdout)[i] for i in (1, 4)):
        assert result["gradient"] == pytest.approx(-np.diff(np.r_[0, data.y[1:], 0]))
    assert "fatal 30" in run({}, {30: 0.5}, status=1).stderr


def test_a_draw_that_fails_between_its_collectives(tmp_path):
    program = """parameters { vector[N] z; } model { y ~ normal(z, 1); }
    generated quantities {
      for (n in 1:N) if (z[n] > 1) reject("early ", n);
      vector[N] total = cumulative_sum(z), pair;
      for (n in 1:N) if (total[n] < -1) reject("late ", n);
      for (n in 1:N) pair[n] = total[N + 1 - n];
    }"""
    changes = [{40: 2, 2: -2}, {20: -2}, {30: 0.5}]
    points = [[change.get(n, 0.0) for n in range(1, 44)] for change in changes]
    arguments = [*files(tmp_path, DATA + program, vars(make_data(43, 11))), *at(tmp_path, points)]
    done = leapshard("logp", *arguments, "--shards", 3, ranks=3, env=LOCAL)
    assert re.findall(r": (early \d+|late \d+)", done.stderr) == ["early 40", "late 20"]
    pairs = [result["values"]["pair"] for result in json.loads(done.stdout)]
    assert pairs == [["NaN"] * 43] * 2 + [[0.5] * 14 + [0] * 29]


def test_a_moved_row_fails_under_its_own_number(tmp_path):
    program = """parameters { vector[J] u; }
    model {
      for (n in 1:N) if (u[person[n]] * x[n] > 1) reject("row ", n);
      y ~ normal(u[person], 1);
    }"""
    data = make_data(43, 11)
    points = 3 * np.eye(11) + 0.01
    arguments = [*files(tmp_path, DATA + program, vars(data)), *at(tmp_path, points.tolist())]
    done = leapshard("logp", *arguments, "--shards", 3, ranks=3, env=LOCAL)
    failing = [np.flatnonzero(u[data.person - 1] * data.x > 1) for u in points]
    expected = [(str(i + 1), str(rows[0] + 1)) for i, rows in enumerate(failing) if len(rows)]
    assert re.findall(r"rejected point (\d+):\n.*row (\d+)", done.stderr) == expected
    assert len(expected) > 5


def test_sufficient_statistics_move_to_their_groups(tmp_path):
    case = Case(
        "parameters { vector[J] u; real b; } model { y ~ normal(u[person] + b * x, 1); }",
        "u:J b",
        lambda d, p: (normal(d.y - p.u[d.person - 1] - p.b * d.x), {}),
        "u",
    )
    data = make_data(2000, 11)
    text = explain(tmp_path, case, data)
    assert list_local(text) == ["u"] and "row loop 1 collapsed" in text, text
    check(tmp_path, case, data, 3)


RAGGED = Case(
    """parameters { vector[J] u; real b; }
    model {
      u ~ std_normal();
      for (j in 1:J) y[first[j]:last[j]] ~ normal(u[j] + b * w[j] * x[first[j]:last[j]], 1);
    }""",
    "u:J b",
    lambda d, p: (normal(p.u) + normal(d.y - p.u[d.group] - p.b * d.w[d.group] * d.x), {}),
    "u",
)


def skewed():
    """The first of the 8 groups has half the rows."""
    data, sizes = make_data(140, 8), np.array([70] + [10] * 7)
    data.last, data.group = np.cumsum(sizes), np.repeat(np.arange(8), sizes)
    data.first = data.last - sizes + 1
    return data


@pytest.mark.parametrize(("n_shards", "least"), [(4, "0"), (3, "1")])
def test_ragged_groups_that_are_divided_by_their_work(tmp_path, n_shards, least):
    check(tmp_path, RAGGED, skewed(), n_shards, env={"LEAPSHARD_LOCAL_PARAMETERS": least})


def test_a_shard_takes_one_long_group_or_many_short_ones(tmp_path):
    """The first shard owns 4 effects and keeps 1 group, so it sends 3 and gets their adjoints."""

    def count_bytes(data):
        arguments = [*files(tmp_path, DATA + RAGGED.program, vars(data)), "--shards", 2]
        done = leapshard("bench", *arguments, "--chains", 1, ranks=2, env=LOCAL)
        return json.loads(done.stdout)["message_bytes"]

    even = skewed()
    even.last = np.cumsum([17, 18] * 4)
    even.first = np.r_[0, even.last[:-1]] + 1
    assert count_bytes(skewed()) - count_bytes(even) == 2 * 3 * 8


SPILLING = Case(
    """parameters { vector[J] u; matrix[J, 2] v; }
    model {
      for (n in 1:N) if (u[person[n]] * x[n] > 5) reject("row ", n);
      y ~ normal(exp(u[person] .* x) + v[person, 2], 1);
    }""",
    "u:J v:2:J",
    lambda d, p: (normal(d.y - np.exp(p.u[d.person - 1] * d.x) - p.v[1, d.person - 1]), {}),
    "u v",
)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_rows_spill_from_a_shard_with_long_groups(tmp_path, is_sorted):
    data = make_data(140, 8)
    people = skewed().group + 1
    data.person = people if is_sorted else np.random.default_rng(1).permutation(people)
    check(tmp_path, SPILLING, data, 3)
    point = np.r_[4, np.zeros(23)]
    arguments = [
        *files(tmp_path, DATA + SPILLING.program, vars(data)),
        *at(tmp_path, [list(point)]),
    ]
    done = leapshard("logp", *arguments, "--shards", 3, ranks=3, env=LOCAL)
    first = np.flatnonzero((data.person == 1) & (data.x > 1.25))[0] + 1
    assert re.findall(r": row (\d+)", done.stderr) == [str(first)]


def test_rows_spill_only_if_the_shards_would_be_uneven(tmp_path):
    """The first shard has 4 groups. Of its 100 rows it passes on the last 30, which are 3 groups.
    Each has 3 effects, which go one way, and their adjoints the other."""

    def count_bytes(people):
        data = make_data(140, 8)
        data.person = people
        arguments = [*files(tmp_path, DATA + SPILLING.program, vars(data)), "--shards", 2]
        done = leapshard("bench", *arguments, "--chains", 1, ranks=2, env=LOCAL)
        return json.loads(done.stdout)["message_bytes"]

    even = count_bytes(np.repeat(np.arange(1, 9), [17, 18] * 4))
    assert count_bytes(np.repeat(np.arange(1, 9), [19] * 4 + [16] * 4)) == even
    assert count_bytes(skewed().group + 1) - even == 3 * 3 * 2 * 8


def test_a_solver_for_each_subject_is_worth_shards(tmp_path):
    program = """functions { vector rates(real t, vector v, real k) { return -k * v; } }
    data { int J; vector[J] w; }
    parameters { real a; }
    model { for (j in 1:J) w[j] ~ normal(ode_rk45(rates, [1]', 0, {1.0}, a * j)[1, 1], 1); }"""
    arguments = files(tmp_path, program, vars(make_data(43, 11)))
    done = leapshard("bench", *arguments, "--chains", 1, ranks=2)
    assert json.loads(done.stdout)["shards"] == 2
