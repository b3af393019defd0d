"""The scripts of jobs/, under a real SLURM."""

import json
import shlex
import shutil

import numpy as np
import pytest
import slurm
from site_model import (
    Model,
    check_posterior,
    isolated,
    read_draws,
    simulated,
    wait_until,
    write_script,
)
from slurm import submit

from support import LEAPSHARD, SIMULATE, run

missing = [name for name in slurm.PROGRAMS if not shutil.which(name)]
pytestmark = [isolated, pytest.mark.skipif(bool(missing), reason=f"no {', '.join(missing)}")]

SHORT = ["--warmup", 100, "--draws", 200, "--seed", 1]
# Seconds of work, with a checkpoint near its start.
LONG = ["--thin", 3000, "--draws", 300, "--seed", 1, "--shards", 1, "--checkpoint-every", 0.1]
ENDLESS = ["--thin", 100000, "--draws", 10000, "--shards", 1, "--checkpoint-every", 0.1]
TWO_NODES = ["--nodes=2", "--ntasks=2"]


@pytest.fixture(scope="module", autouse=True)
def timed_jobs(tmp_path_factory):
    """Starts the cluster, with a job of each script that is already within two minutes of its end.
    SLURM looks for those only twice a minute, so they idle beside the other tests."""
    with slurm.cluster(tmp_path_factory.mktemp("slurm")):
        folder = tmp_path_factory.mktemp("timed")
        idle = write_script(folder / "idle", "trap 'exit 75' USR1; while true; do sleep 0.5; done")
        options = ["--time=2", "--nodes=1", "--ntasks=1", "--ntasks-per-node=1"]
        options += ["--cpus-per-task=1"]
        env = {"LEAPSHARD": str(idle), "LEAPSHARD_RESTARTS": "0"}
        yield {
            script: submit(script, options + more, folder=folder, env=env)
            for script, more in {
                "chains": [],
                "sharded-cpu": [],
                "sharded-gpu": ["--gpus-per-node=1"],
                "requeue": [],
            }.items()
        }


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / 'it\'s a "run": $(touch x); `touch x` *'
    folder.mkdir()
    return Model(folder)


def start(script, options, model, *flags, **env):
    words = [*model.inputs, "--output", model.trace, *flags]
    return submit(script, options, *words, folder=model.trace.parent.parent, env=env)


def wait_for_checkpoint(model):
    wait_until(model.trace.with_suffix(".h5.checkpoint").exists, "a checkpoint")


def test_independent_chains(model):
    log = start("chains", [], model, *SHORT).finish()
    assert "4 chains in 4 groups x 1 shard" in log
    check_posterior(model.trace, 4, 200)
    assert not list(model.trace.parent.parent.glob("**/x"))


def test_shards_on_the_cpus_of_two_nodes(model):
    job = start("sharded-cpu", [], model, *SHORT)
    assert "4 chains in 1 group x 4 shards" in job.finish()
    assert job.field("NumNodes") == "2"
    check_posterior(model.trace, 4, 200)


@simulated
def test_shards_on_the_gpus_of_two_nodes(model, tmp_path):
    """Both nodes are this machine, so the second one's GPUs are renumbered to be others."""
    (tmp_path / "counters").mkdir()
    node = write_script(
        tmp_path / "node",
        "IFS=, read -r first second <<<$CUDA_VISIBLE_DEVICES\n"
        "CUDA_VISIBLE_DEVICES=$((first + 4 * SLURM_NODEID)),$((second + 4 * SLURM_NODEID))\n"
        f'exec {shlex.join(map(str, [SIMULATE, LEAPSHARD]))} "$@"',
    )
    env = {"LEAPSHARD": str(node), "LEAP_SIM_DEVICES": "8", "LEAP_SIM_COUNTERS": "counters"}
    options = ["--ntasks-per-node=2", "--gpus-per-node=2"]
    flags = ["--warmup", 40, "--draws", 60, "--seed", 1]
    log = start("sharded-gpu", options, model, *flags, LEAP_SIM_HANG_MS="100000", **env).finish()
    assert "1 group x 4 shards" in log
    assert "reduce: nccl\n" in log
    assert "share a GPU" not in log
    counters = [json.loads(path.read_text()) for path in (tmp_path / "counters").iterdir()]
    assert sorted(each["rank"] for each in counters if each["all_reduces"] > 0) == [0, 1, 2, 3]
    check_posterior(model.trace, 4, 60)


def test_a_signalled_job_requeues_and_gives_the_draws_of_a_whole_run(model, tmp_path):
    job = start("requeue", TWO_NODES, model, *LONG)
    wait_for_checkpoint(model)
    run(["scancel", "--signal=USR1", job.number])
    whole = Model(tmp_path)
    words = [*whole.inputs, "--output", whole.trace, *LONG]
    submit("requeue", TWO_NODES, *words, folder=tmp_path).finish()
    log = job.finish()
    assert job.field("Restarts") == "1"
    assert log.count("stopped: by SIGUSR1") == log.count("resuming from") == 1
    check_posterior(model.trace, 4, 300)
    assert np.array_equal(read_draws(model.trace), read_draws(whole.trace))


def test_a_cancelled_job_stays_cancelled(model):
    job = start("requeue", TWO_NODES, model, *ENDLESS)
    wait_for_checkpoint(model)
    run(["scancel", job.number])
    job.finish("CANCELLED")
    assert job.field("Restarts") == "0"


def test_an_error_is_not_requeued(model):
    model.data.write_text('{"N": 3}')
    job = start("requeue", TWO_NODES, model)
    assert "error: " in job.finish("FAILED")
    assert (job.field("ExitCode"), job.field("Restarts")) == ("2:0", "0")


def test_every_script_is_warned_before_its_time_limit(timed_jobs):
    for job in timed_jobs.values():
        job.finish("FAILED")
        assert (job.field("ExitCode"), job.field("Restarts")) == ("75:0", "0")
    assert "has used its restarts" in timed_jobs["requeue"].log()
