"""Bad input and failures end every rank, with one message and the contract's exit status."""

import json
import os
import subprocess
import time

import numpy as np
import pytest
from fixtures import REGRESSION, Case, regression_data, regression_posterior, the_error

from support import LEAPSHARD, launch, leapshard, run, with_unlike_sums

GOOD = regression_data(300)

NO_START = """data { int N; vector[N] x; }
parameters { real mu; }
model {
  for (n in 1:N) {
    if (x[n] > mu + 50) reject("too far: ", x[n]);
    x[n] ~ normal(mu, 1);
  }
}
"""

# The last row fails once a chain has gone far enough from its start.
LATE_FAILURE = """data { int N; vector[N] x; }
parameters { real mu; }
model {
  for (n in 1:N) {
    if (mu > x[n]) fatal_error("passed ", x[n]);
    mu ~ normal(0, 20);
  }
}
"""

BAD_INPUTS = {
    "syntax": ("parameters {\n  real x\n}\n", {}, [], ["model.stan:", "^"]),
    "type": ("model {\n  int n = 1.5;\n}\n", {}, [], ["model.stan:2:", "^"]),
    "missing": (REGRESSION, {"N": 300, "x": GOOD["x"]}, [], ["y is missing"]),
    "size": (REGRESSION, {**GOOD, "x": GOOD["x"][1:]}, [], ["x has size 299", "300"]),
    "last row": (REGRESSION, {**GOOD, "y": [*GOOD["y"][1:], 101]}, [], ["y[300]", "101"]),
    "option": (REGRESSION, GOOD, ["--nchains", 2], ["'--nchains'", "did you mean --chains?"]),
    "other name": (REGRESSION, GOOD, ["--adapt-delta", 0.9], ["did you mean --target-accept?"]),
    "no room": (
        "parameters { vector[1000] x; }",
        {},
        ["--draws", 10**9],
        ["needs 32.4 TB, but its disk has", "--drop", "--thin"],
    ),
    "start": (
        NO_START,
        {"N": 300, "x": [0] * 299 + [99]},
        [],
        ["no finite starting point", "model.stan:5:", "too far: 99"],
    ),
    "no support": (
        "parameters { real x; }\nmodel {\n  x ~ normal(0, 1);\n  x ~ uniform(5, 6);\n}\n",
        {},
        [],
        ["no finite starting point", "model.stan:4:", "adds -inf"],
    ),
}


@pytest.mark.parametrize("ranks", [None, 3])
@pytest.mark.parametrize("kind", BAD_INPUTS)
def test_bad_input_gets_one_message_and_spares_the_old_trace(tmp_path, kind, ranks):
    program, data, flags, parts = BAD_INPUTS[kind]
    case = Case(tmp_path, program, data)
    case.trace.write_text("an earlier run")
    before = set(tmp_path.iterdir())
    result = case.sample(*flags, "--shards", ranks or 1, ranks=ranks, status=2)
    for part in parts:
        assert part in the_error(result)
    assert result.stdout == ""
    assert case.trace.read_text() == "an earlier run"
    assert set(tmp_path.iterdir()) == before


def test_an_existing_trace_needs_overwrite(tmp_path):
    case = Case(tmp_path, REGRESSION, GOOD)
    case.trace.write_text("an earlier run")
    result = case.run("sample", "--output", case.trace, ranks=3, status=2)
    assert "--overwrite" in the_error(result)
    assert case.trace.read_text() == "an earlier run"


def test_an_input_is_never_the_output(tmp_path):
    case = Case(tmp_path, REGRESSION, GOOD)
    result = case.run("sample", "--output", "data.json", "--overwrite", cwd=tmp_path, status=2)
    assert "also an input" in the_error(result)
    assert json.loads((tmp_path / "data.json").read_text()) == GOOD


def test_shards_must_divide_the_ranks(tmp_path):
    result = Case(tmp_path, REGRESSION, GOOD).sample("--shards", 2, ranks=3, status=2)
    assert "--shards 2 does not divide the 3 ranks" in the_error(result)


def test_a_file_that_one_rank_lacks(tmp_path):
    case = Case(tmp_path, REGRESSION, GOOD)
    (tmp_path / "elsewhere").mkdir()
    words = [LEAPSHARD, "sample", "model.stan", "--data", "data.json", "--output", case.trace]
    command = ["-wdir", tmp_path, *words, ":", "-n", 1, "-wdir", tmp_path / "elsewhere", *words]
    assert "model.stan" in the_error(run(command, ranks=2, status=2, timeout_s=60))
    assert not case.trace.exists()


def test_a_pipe_is_never_read_twice(tmp_path):
    case = Case(tmp_path, BAD_INPUTS["no support"][0])
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    for flag, ranks in [("--data", 2), ("--init", None)]:
        result = case.sample(flag, pipe, ranks=ranks, status=2)
        assert f"{pipe} must be an ordinary file" in the_error(result)
    with subprocess.Popen(["timeout", "60", "cp", tmp_path / "data.json", pipe]):
        assert "no finite starting point" in the_error(case.sample("--data", pipe, status=2))


def test_a_failure_on_one_shard_while_sampling(tmp_path):
    case = Case(tmp_path, LATE_FAILURE, {"N": 300, "x": [1e9] * 299 + [4]})
    flags = ["--warmup", 0, "--step-size", 0.05, "--init", 0, "--draws", 100000, "--chains", 1]
    result = case.sample(*flags, "--shards", 3, ranks=3, status=1)
    assert "passed 4" in the_error(result)
    draws = case.read("posterior/mu")
    assert 0 < draws.size < 100000
    assert (draws <= 4).all()


def test_a_failure_in_one_group_stops_the_others(tmp_path):
    """Chains stay in the mode where they start. Those in the left one would run for hours."""
    case = Case(
        tmp_path,
        """parameters { real x; }
        model { target += -100 * square(square(x) - 1); }
        generated quantities { if (x > 0 && uniform_rng(0, 1) < 0.02) fatal_error("unlucky"); }""",
    )
    flags = ["--chains", 2, "--init", 1.2, "--warmup", 0, "--step-size", 0.01, "--seed", 2]
    case.sample(*flags, "--draws", 1)
    assert np.sign(case.read("posterior/x")).ravel().tolist() == [-1, 1]
    result = case.sample(*flags, "--thin", 1000, "--draws", 1000000, ranks=3, status=1)
    assert "unlucky" in the_error(result)


def test_a_flat_posterior_is_called_improper(tmp_path):
    case = Case(tmp_path, "parameters { real x; } model { }")
    assert "improper" in the_error(case.sample(ranks=2, status=1))
    assert not case.trace.exists()


def test_commands_without_ranks_speak_once_under_mpirun(tmp_path):
    assert leapshard("--version", ranks=3).stdout.count("leapshard") == 1
    assert "absent.h5" in the_error(leapshard("summary", tmp_path / "absent.h5", ranks=3, status=2))


def test_shards_that_disagree_fail_rather_than_hang(tmp_path):
    case = Case(tmp_path, REGRESSION, GOOD)
    words = [LEAPSHARD, *case.sample_words("--shards", 2, "--warmup", 0)]
    result = run(with_unlike_sums(words), status=1, timeout_s=60)
    assert "no longer hold the same state" in the_error(result)


def test_a_live_run_commits_draws_that_outlast_it(tmp_path):
    """One of the three groups has no chain, and must still take part."""
    case = Case(tmp_path, REGRESSION, GOOD)
    flags = ["--chains", 2, "--shards", 2, "--warmup", 150, "--thin", 20, "--draws", 1000000]
    command = launch([LEAPSHARD, *case.sample_words(*flags)], 6)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 60
            while leapshard("summary", case.trace, status=None).returncode != 0:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.3)
            assert process.poll() is None
        finally:
            process.terminate()
    summary = json.loads(leapshard("summary", case.trace, "--format", "json").stdout)
    assert summary["beta[2]"]["mean"] == pytest.approx(regression_posterior(GOOD)[0][1], abs=0.2)
