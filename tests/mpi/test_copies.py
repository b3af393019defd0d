"""Ranks with their own copies of the inputs: equal ones pass, and others get one message."""

import json
import shutil

import h5py
import numpy as np
import pytest

from support import LEAPSHARD, leapshard, run

PROGRAM = """
data { int N, J; array[N] int<lower=1, upper=J> g; vector[N] y; real scale; }
parameters { vector[J] a; }
model {
#include prior.stan
  y ~ normal(a[g], 1);
}
generated quantities {
  vector[N] log_lik; for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | a[g[n]], 1);
}
"""
ROWS = "g,y\neast,1\nwest,2\neast,3\nwest,4\n"
DATA = ["--data", "rows.csv", "--set", "scale=2"]
LOGP = ["logp", "m.stan", "--at", "at.json"]
SAMPLE = ["sample", "m.stan", *DATA, "--draws", 20, "--warmup", 20]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    files = {
        "m.stan": PROGRAM,
        "prior.stan": "a ~ normal(0, scale);",
        "rows.csv": ROWS,
        "at.json": "[[0, 0]]",
        "init.json": '{"a": [1, 2]}',
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    for seed, trace in enumerate(["fit.h5", "other.h5"]):
        leapshard(*SAMPLE, "--seed", seed, "-o", trace, cwd=folder)
    return folder


@pytest.fixture
def nodes(original, tmp_path):
    return [shutil.copytree(original, tmp_path / name) for name in ("one", "two")]


def on_nodes(nodes, words, *, second=None, counts=(1, 1), status=2):
    rest = [":", "-n", counts[1], "-wdir", nodes[1], LEAPSHARD, *(second or words)]
    done = run(["-wdir", nodes[0], LEAPSHARD, *words, *rest], ranks=counts[0], status=status)
    errors = [line for line in done.stderr.splitlines() if line.startswith("error")]
    assert len(errors) == (status != 0)
    return errors[0] if errors else done.stdout


@pytest.mark.parametrize(
    ("name", "text", "shards", "subject"),
    [
        ("rows.csv", ROWS.replace("1", "9"), 2, "values of the data variable y"),
        ("rows.csv", ROWS.replace("4", "9"), 1, "values of the data variable y"),
        ("rows.csv", ROWS + "west,5\n", 2, "sizes of the data variable g"),
        ("rows.csv", ROWS.replace("west", "south"), 2, "labels of the data variable g"),
        ("prior.stan", "a ~ normal(1, scale);", 2, "programs from prior.stan"),
        ("at.json", "[[0, 1]]", 2, "copies of --at at.json"),
    ],
)
def test_a_copy_that_differs_is_named(nodes, name, text, shards, subject):
    (nodes[1] / name).write_text(text)
    message = on_nodes(nodes, [*LOGP, *DATA, "--shards", shards])
    assert f"ranks 0 and 1 read different {subject};" in message


def test_long_data_are_compared_in_rows_that_a_rank_does_not_use(nodes):
    n = 150_000
    y = np.arange(n) % 8 / 4
    for node in nodes:
        with h5py.File(node / "rows.h5", "w") as file:
            file["y"], file["g"], file["J"], file["scale"] = y, np.ones(n, int), 2, 2
    words = [*LOGP, "--data", "rows.h5", "--shards", 3, "--no-collapse"]
    (point,) = json.loads(on_nodes(nodes, words, counts=(1, 2), status=0))
    assert point["gradient"] == pytest.approx([y.sum(), 0])
    with h5py.File(nodes[0] / "rows.h5", "r+") as file:
        file["y"][-1] = 0
    assert "values of the data variable y" in on_nodes(nodes, words, counts=(1, 2))


def test_options_that_differ_are_named(nodes):
    words = [*SAMPLE, "-o", nodes[0] / "new.h5"]
    other = [str(word).replace("scale=2", "scale=3") for word in words]
    assert "values of the data variable scale" in on_nodes(nodes, words, second=other)
    other = [*words, "--target-accept", 0.9]
    assert "given different --target-accept" in on_nodes(nodes, words, second=other)
    (nodes[1] / "init.json").write_text('{"a": [1, 3]}')
    assert "copies of --init init.json" in on_nodes(nodes, [*words, "--init", "init.json"])


def test_ranks_with_different_commands_get_one_message(nodes):
    sample, summary = [*SAMPLE, "-o", "new.h5"], ["summary", "fit.h5"]
    assert "given different commands" in on_nodes(nodes, sample, second=summary)
    assert "given different commands" in on_nodes(nodes, summary, second=sample)
    assert "unknown option '--drws'" in on_nodes(nodes, sample, second=[*sample, "--drws", 3])
    assert on_nodes(nodes, summary, status=0).count("a[1]") == 1


def test_ranks_do_not_wait_for_ever_for_one_that_a_wrapper_keeps_out_of_mpi(nodes):
    wrapper = 'if [ "$PMIX_RANK" = 0 ]; then "$0" --version; exec sleep 100; fi; exec "$0" "$@"'
    words = ["sh", "-c", wrapper, LEAPSHARD, *SAMPLE, "-o", "new.h5"]
    done = run(words, ranks=3, cwd=nodes[0], env={"LEAPSHARD_RANK_TIMEOUT": "2"}, status=1)
    assert done.stderr.count("error: some ranks have not started MPI") == 1


def test_traces_that_differ_are_named(nodes):
    on_nodes(nodes, ["loo", "fit.h5"], status=0)
    shutil.copy(nodes[1] / "other.h5", nodes[1] / "fit.h5")
    output = ["-o", nodes[0] / "new.h5"]
    assert "different fits from fit.h5" in on_nodes(nodes, ["loo", "fit.h5"])
    generate = ["generate", "m.stan", *DATA, "--from", "fit.h5", *output]
    assert "different fits from fit.h5" in on_nodes(nodes, generate)
    assert "--warm-start fit.h5" in on_nodes(nodes, [*SAMPLE, "--warm-start", "fit.h5", *output])
