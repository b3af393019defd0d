"""A trace while its run is alive and after it has died: in ArviZ, and for other commands."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import arviz
import h5py
import numpy as np
import pytest

from mpi.fixtures import the_error
from mpi.resuming import Resumable, count_events
from support import BUILD_DIR, LEAPSHARD, SANITIZED, leapshard, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="too slow under the sanitizers")
ENGINES = ["h5netcdf", "netcdf4"]

# No draw of any variable is 0, which is what room that nothing has filled holds.
PROGRAM = """
data { int N, rejects; }
parameters { real a; }
model { a ~ normal(50, 1); }
generated quantities {
  int k = 7 + bernoulli_rng(0.5);
  vector[N] mu = rep_vector(a, N);
  int late;
  if (rejects && a > 51) reject("too high");
  late = 9;
}
"""


def make_case(folder, n=2, rejects=0, settings=None):
    settings = {"--chains": 2, "--warmup": 50, "--checkpoint-every": 1} | (settings or {})
    return Resumable(folder, settings, program=PROGRAM, data={"N": n, "rejects": rejects})


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    case = make_case(tmp_path_factory.mktemp("files"))
    return case, case.run_whole()


@pytest.fixture
def case(prepared):
    prepared[0].forget()
    return prepared[0]


@pytest.fixture
def whole(prepared):
    return prepared[1]


def load(path, engine):
    with arviz.rc_context({"data.load": "eager"}):
        return arviz.from_netcdf(path, engine=engine)


def check_shows_only_draws(case, whole):
    """Returns how many."""
    for engine in ENGINES:
        trace = load(case.trace, engine)
        n = trace.posterior.sizes["draw"]
        for group in ["posterior", "sample_stats"]:
            np.testing.assert_array_equal(trace[group].draw, np.arange(n))
            for name, variable in trace[group].items():
                np.testing.assert_array_equal(variable, whole[f"{group}/{name}"][:, :n], name)
    assert n >= case.count_committed()
    return n


def kill(case, event, count):
    case.resume(fault=(0, event, count, signal.SIGKILL), status=-signal.SIGKILL)


@contextmanager
def suspended(case, event, count):
    """A run that is stopped at that event."""
    command = case.command(None, (0, event, count, signal.SIGSTOP))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield process
        finally:
            process.kill()


def go_on(process):
    process.send_signal(signal.SIGCONT)
    return process.communicate(timeout=60)[1]


def shimmed(*arguments, **settings):
    """The command, under file_system.c with those of its settings."""
    environment = [f"LEAP_TEST_{name.upper()}={value}" for name, value in settings.items()]
    shim = f"LD_PRELOAD={BUILD_DIR}/tests/mpi/libfile_system.so"
    return ["env", shim, *environment, LEAPSHARD, *map(str, arguments)]


def sample_words(case):
    flags = [word for pair in case.settings.items() for word in pair]
    return ["sample", *case.inputs, "--output", case.trace, *flags]


def test_a_kill_at_any_write_of_a_commit_leaves_only_draws(case, whole, tmp_path):
    middle = int(0.6 * case.events[0]["draws"])
    lengths = set()
    # A commit writes each chain of 11 variables and of their checksums, and then come its own few
    # events.
    for count in range(middle, middle + 49):
        case.forget()
        kill(case, "draws", count)
        with h5py.File(case.trace) as file:
            groups = [file["posterior"], file["sample_stats"]]
            (n,) = {v.shape[1] for group in groups for v in group.values() if v.ndim > 1}
        case.check_committed(whole)
        if n not in lengths:
            assert check_shows_only_draws(case, whole) == n
        lengths.add(n)
    assert len(lengths) > 1
    leapshard("report", case.trace, "-o", tmp_path)
    assert "was killed" in (tmp_path / "trace.html").read_text()
    case.resume()
    np.testing.assert_equal(case.result(), whole)


def test_a_kill_while_room_is_made_shows_the_draws_or_nothing(case, whole):
    case.resume()
    finished = case.files()
    n_events = count_events(case.resume({"--draws": 3000}))[0]["structure"]
    n_refused = 0
    for count in range(n_events // 3, 2 * n_events // 3, 3):
        case.forget()
        for name, content in finished.items():
            (case.folder / name).write_bytes(content)
        case.resume({"--draws": 3000}, fault=(0, "structure", count, signal.SIGKILL), status=None)
        try:
            draws = case.draws()
        except OSError:
            n_refused += 1
            continue
        np.testing.assert_equal(draws, {name: whole[name] for name in draws})
    assert n_refused > 0
    assert "with 100 of 3000 draws" in case.resume({"--draws": 3000}).stderr
    np.testing.assert_equal(case.read("posterior/k")[:, :100], whole["posterior/k"])


def test_a_long_variable_has_no_zeros_in_a_live_trace(tmp_path):
    case = make_case(tmp_path, n=70000, settings={"--draws": 20, "--checkpoint-every": 0.2})
    whole = case.run_whole()
    with suspended(case, "draws", 1):
        assert check_shows_only_draws(case, whole) == 0
    with suspended(case, "draws", case.events[0]["draws"] * 9 // 10) as process:
        assert 0 < check_shows_only_draws(case, whole) < 20
        go_on(process)
    assert check_shows_only_draws(case, whole) == 20


def test_ints_are_reals_only_where_a_rejection_left_them_missing(tmp_path):
    case = make_case(tmp_path, rejects=1)
    case.run_whole()
    kill(case, "clock", case.events[0]["clock"] * 9 // 10)
    n_kept = case.count_committed()
    with h5py.File(case.trace) as file:
        assert (file["posterior/a"][()] > 51).any()
        assert "missing_value" in file["posterior/late"].attrs, "the next job would not know"
    assert 0 < n_kept < 100
    case.resume()
    for engine in ENGINES:
        trace = load(case.trace, engine)
        posterior, stats = trace.posterior, trace.sample_stats
        np.testing.assert_array_equal(posterior.late, np.where(posterior.a > 51, np.nan, 9))
        assert (stats.n_steps.dtype, stats.tree_depth.dtype) == ("i8", "i8")
        assert stats.diverging.dtype == bool


@pytest.mark.parametrize("locks", [{"node": ""}, {"node": "other"}, {"no_flock": 1}], ids=str)
def test_readers_leave_an_edit_that_is_under_way(case, whole, locks, tmp_path):
    with suspended(case, "structure", case.events[0]["structure"] - 3) as process:
        before = case.files()
        assert ".trace.h5.undo" in before
        during = run(shimmed("summary", case.trace, "--format", "csv", **locks)).stdout
        run(shimmed("report", case.trace, "-o", tmp_path, **locks))
        assert "is still going" in (tmp_path / "trace.html").read_text()
        run(shimmed("export", case.trace, "-o", tmp_path, **locks))
        fit = ["--from", case.trace, "-o", tmp_path / "new.h5"]
        run(
            shimmed(
                "generate", case.folder / "model.stan", "--set", "N=2", "rejects=0", *fit, **locks
            )
        )
        assert case.files() == before
        go_on(process)
        assert process.returncode == 0
    np.testing.assert_equal(case.result(), whole)
    assert during == leapshard("summary", case.trace, "--format", "csv").stdout


@pytest.mark.parametrize("locks", [{"node": ""}, {"no_flock": 1}], ids=str)
def test_a_second_run_on_the_node_needs_no_flock(case, whole, locks):
    again = shimmed(*sample_words(case), "--resume", **locks)
    with suspended(case, "clock", case.events[0]["clock"] // 2):
        before = case.files()
        assert "another run is writing it" in the_error(run(again, status=2))
        assert case.files() == before
    run(again)
    np.testing.assert_equal(case.result(), whole)


def test_a_copy_of_a_live_run_can_be_resumed(case, whole, tmp_path):
    with suspended(case, "clock", case.events[0]["clock"] // 2):
        shutil.copytree(case.folder, tmp_path, dirs_exist_ok=True)
        copy = make_case(tmp_path)
        assert "resuming from" in copy.resume().stderr
    np.testing.assert_equal(copy.result(), whole)


def test_a_run_on_another_node_keeps_a_second_one_out(case, tmp_path):
    """The first one waits for its data, for as long as the test likes."""
    os.mkfifo(tmp_path / "data.json")
    words = sample_words(case)
    data = case.folder / "data.json"
    words[words.index(data)] = tmp_path / "data.json"
    lock = case.folder / ".trace.h5.lock"
    with subprocess.Popen(shimmed(*words, node="first"), stderr=subprocess.DEVNULL) as first:
        try:
            while not lock.exists() and first.poll() is None:
                time.sleep(0.02)
            second = run(shimmed(*sample_words(case), "--overwrite", node="second"), status=2)
            assert "another run is writing it" in the_error(second)
            (tmp_path / "data.json").write_text(data.read_text())
            assert first.wait(60) == 0
        finally:
            first.kill()


def test_a_silent_run_on_another_node_gives_way_and_then_changes_nothing(case, whole):
    with suspended(case, "clock", case.events[0]["clock"] // 2) as process:
        long_ago = time.time() - 120
        os.utime(case.folder / ".trace.h5.lock", (long_ago, long_ago))
        run(shimmed(*sample_words(case), "--resume", node="other"))
        after = case.files()
        assert "has taken the file over" in go_on(process)
        assert process.returncode == 1
    assert case.files() == after
    np.testing.assert_equal(case.result(), whole)


def read_journal(command, folder):
    """What happened in the folder, as (call, name, offset)."""
    lines = re.findall(r"^journal (\w+) (\d+) (.*)", run(command).stderr, re.MULTILINE)
    return [
        (call, re.sub("^.leapshard-.*", "draft", os.path.relpath(path, folder)), int(offset))
        for call, offset, path in lines
        if path.startswith(str(folder)) and not path.endswith(".lock")
    ]


def spell(journal, letters):
    return "".join(letters.get((call, name), "") for call, name, _ in journal)


def test_an_edit_reaches_the_disk_in_order(case):
    case.resume()
    size = case.trace.stat().st_size
    command = shimmed(*sample_words(case), "--resume", journal=1)
    command[command.index("--draws") + 1] = "300"
    journal = read_journal(command, case.folder)
    letters = {
        ("write", "trace.h5"): "t",
        ("sync", "trace.h5"): "T",
        ("write", ".trace.h5.undo"): "u",
        ("sync", ".trace.h5.undo"): "U",
        ("unlink", ".trace.h5.undo"): "x",
        ("sync", "."): "F",
    }
    edit = "t*Tu+UFt+TxF"
    assert re.fullmatch(f"{edit}[tTF]+{edit}", spell(journal, letters))
    before_log = journal[: journal.index(("sync", ".trace.h5.undo", 0))]
    offsets = [offset for *what, offset in before_log if what == ["write", "trace.h5"]]
    assert min(offsets) >= size


def test_a_file_is_on_the_disk_before_it_gets_its_name_and_the_name_after(case, tmp_path):
    letters = {("write", "draft"): "d", ("sync", "draft"): "D", ("sync", "."): "F"}
    names = ["trace.h5", "trace.h5.checkpoint", "trace.html"]
    letters |= {("rename", name): "r" for name in names}
    for words, folder in [
        (sample_words(case), case.folder),
        (["report", case.trace, "-o", tmp_path], tmp_path),
    ]:
        order = spell(read_journal(shimmed(*words, journal=1), folder), letters)
        assert order.count("r") == order.count("DrF") > 0


def test_a_new_trace_leaves_no_older_checkpoint(case):
    case.stop_after(0.005 * case.events[0]["clock"])
    assert set(case.files()) == {"trace.h5", "trace.h5.checkpoint", "trace.h5.checkpoint.previous"}
    leapshard("laplace", *case.inputs, "-o", case.trace, "--overwrite", "--draws", 5)
    assert set(case.files()) == {"trace.h5"}


def test_a_trace_that_arviz_has_saved_again_is_not_extended(case, tmp_path):
    case.resume({"--draws": 20})
    arviz.from_netcdf(case.trace).to_netcdf(tmp_path / "saved.nc")
    shutil.move(tmp_path / "saved.nc", case.trace)
    before = case.files()
    assert "another tool has saved it" in the_error(case.resume({"--draws": 30}, status=1))
    assert case.files() == before


def test_a_trace_that_lacks_a_variable_is_not_extended(case):
    case.resume({"--draws": 20})
    with h5py.File(case.trace, "r+") as file:
        file["posterior"].move("mu", "new")
    before = case.files()
    assert "removed or renamed one of its" in the_error(case.resume({"--draws": 30}, status=1))
    assert case.files() == before
