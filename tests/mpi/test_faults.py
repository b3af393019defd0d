"""A fault ends the whole job with its cause and its rank, and the run can then be resumed."""

import errno
import os
import re
import signal
import subprocess
import time

import numpy as np
import pytest

from mpi.fixtures import the_error
from mpi.kill_and_resume import MOMENTS, Killer
from mpi.resuming import Resumable
from support import SANITIZED, leapshard

slow = pytest.mark.skipif(SANITIZED, reason="too slow under the sanitizers")
QUICK_WATCH = {"LEAPSHARD_RANK_TIMEOUT": "2"}


@pytest.fixture(scope="module")
def killer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults") / "case"
    return Killer(folder, None, 1, every_s=9) if SANITIZED else Killer(folder, ranks=2, shards=2)


@pytest.fixture
def case(killer):
    killer.case.forget()
    return killer.case


def check_resumes(killer):
    killer.case.resume()
    np.testing.assert_equal(killer.case.result(), killer.whole)


@slow
@pytest.mark.parametrize("seed", range(len(MOMENTS)), ids=MOMENTS)
def test_a_killed_rank_loses_nothing(killer, seed):
    killer.run_trial(seed, MOMENTS[seed])


@slow
def test_a_killed_group_loses_nothing(tmp_path):
    Killer(tmp_path / "groups", ranks=2, shards=1).run_trial(1, "checkpoint")


@slow
def test_a_kill_while_the_trace_is_closed_is_undone(tmp_path):
    case = Resumable(tmp_path)
    whole = case.run_whole()
    seconds = 0.009 * case.events[0]["clock"]  # nine tenths of the run
    n_events = int(case.stop_after(seconds).stderr.split(" structure ")[1].split()[0])
    n_draws = case.count_committed()
    assert 0 < n_draws < 100
    summary = leapshard("summary", case.trace).stdout
    for count in range(2, n_events, n_events // 4):
        case.forget()
        fault = (0, "structure", count, signal.SIGKILL)
        case.resume({"--time-limit": seconds}, fault=fault, status=-signal.SIGKILL)
        assert leapshard("summary", case.trace).stdout == summary
        case.resume({"--seed": 2}, status=2)  # mends the trace, and goes no further
        assert case.read("posterior/beta").shape == (3, n_draws, 2)
        assert case.attribute("is_open") == 1
        assert case.count_committed() == n_draws
        case.check_committed(whole)


@pytest.mark.parametrize(
    ("event", "part", "cause"),
    [
        ("checkpoint", 0.7, errno.ENOSPC),
        pytest.param("checkpoint", 0.7, errno.EACCES, marks=slow),
        pytest.param("draws", 0.7, errno.ENOSPC, marks=slow),
        pytest.param("structure", 0.5, errno.EDQUOT, marks=slow),
        pytest.param("creation", 0.1, errno.ENOSPC, marks=slow),
    ],
)
def test_a_disk_that_takes_no_more(killer, case, event, part, cause):
    count = int(part * case.events[0][event])
    message = case.resume(fault=(0, event, count, -cause), status=1).stderr
    (message,) = re.findall("^error.*", message, re.MULTILINE)
    assert "from rank 0" in message
    assert os.strerror(cause) in message
    assert (".checkpoint" in message) == (event == "checkpoint")
    if event == "checkpoint":
        assert case.saved("chains/iteration").min() > 0
    check_resumes(killer)


@slow
def test_each_group_writes_its_own_chains(tmp_path):
    case = Resumable(tmp_path, {"--shards": 1, "--checkpoint-every": 3}, ranks=2)
    whole = case.run_whole()
    message = the_error(case.resume(fault=(1, "checkpoint", 3, -errno.EIO), status=1))
    assert f"checkpoint from rank 1: {os.strerror(errno.EIO)}" in message
    assert not list(tmp_path.glob(".leapshard-*"))
    case.resume()
    np.testing.assert_equal(case.result(), whole)


@slow
def test_a_folder_that_can_no_longer_be_written(tmp_path):
    """Permissions would not stop root, so the folder is moved away."""
    (tmp_path / "here").mkdir()
    case = Resumable(tmp_path / "here", {"--checkpoint-every": 3})
    whole = case.run_whole()
    fault = (0, "clock", case.events[0]["clock"] // 2, signal.SIGSTOP)
    with subprocess.Popen(case.command(None, fault), stderr=subprocess.PIPE, text=True) as run:
        os.waitpid(run.pid, os.WUNTRACED)
        case.folder.rename(tmp_path / "away")
        run.send_signal(signal.SIGCONT)
        assert "checkpoint from rank 0: No such file" in run.communicate(timeout=60)[1]
    assert run.returncode == 1
    (tmp_path / "away").rename(case.folder)
    assert "resuming from the start" not in case.resume().stderr
    np.testing.assert_equal(case.result(), whole)


def test_a_damaged_checkpoint_is_refused_and_the_one_before_it_serves(killer, case):
    case.stop_after(18)
    good = case.checkpoint.read_bytes()
    flipped = good[:-9] + bytes([good[-9] ^ 1]) + good[-8:]
    for content in [flipped] if SANITIZED else [flipped, good[:3000], b""]:
        case.checkpoint.write_bytes(content)
        before = case.files()
        message = the_error(case.resume(status=2))
        assert "checkpoint is damaged: rank 0" in message
        assert case.files() == before
    case.checkpoint.write_bytes(good.replace(b"checkpoint 2", b"checkpoint 3", 1))
    assert "needs a newer leapshard" in the_error(case.resume(status=2))
    assert f"{case.checkpoint}.previous" in message
    case.checkpoint.unlink()
    assert f"{case.checkpoint}.previous" in the_error(case.resume(status=2))
    os.rename(f"{case.checkpoint}.previous", case.checkpoint)
    check_resumes(killer)


@slow
def test_a_frozen_rank_is_named(killer, case):
    fault = (1, "clock", case.events[1]["clock"] // 2, signal.SIGSTOP)
    done = case.resume(fault=fault, status=1, env=QUICK_WATCH)
    assert "error on rank 0: rank 1, on " in done.stderr
    assert "silent for 2 seconds" in done.stderr
    check_resumes(killer)


@slow
def test_a_slow_rank_is_not_frozen_and_keeps_a_second_run_out(tmp_path):
    """The ranks wait for a C compiler, for longer than they may be silent."""
    case = Resumable(tmp_path, ranks=2)
    gate = tmp_path / "gate"
    compiler = tmp_path / "cc"
    compiler.write_text(
        f'#!/bin/sh\ntouch {gate}.reached\nuntil [ -e {gate} ]; do sleep 0.1; done\nexec cc "$@"\n'
    )
    compiler.chmod(0o755)
    env = {"LEAPSHARD_RANK_TIMEOUT": "3", "LEAPSHARD_CC": str(compiler)}
    env |= {"LEAPSHARD_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen(case.command(None, None), env={**os.environ, **env}) as first:
        try:
            while not (tmp_path / "gate.reached").exists():
                assert first.poll() is None
                time.sleep(0.05)
            assert "another run is writing it" in the_error(case.resume(status=2))
            time.sleep(4)
        finally:
            gate.touch()
    assert first.returncode == 0
    assert case.count_committed() == 100
