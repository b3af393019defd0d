"""Traces as ArviZ reads them. write_trace.c says what each holds."""

import os
import signal
import subprocess

import arviz
import h5py
import numpy as np
import pytest

from support import BUILD_DIR, SANITIZED, launch, leapshard, run

WRITE_TRACE = BUILD_DIR / "tests" / "io" / "write_trace"
ENGINES = ["h5netcdf", "netcdf4"]


def write(path, n_chains, n_draws, mode, *variables, **options):
    return run([WRITE_TRACE, path, n_chains, n_draws, mode, *variables], timeout_s=60, **options)


def load(path, engine="h5netcdf"):
    with arviz.rc_context({"data.load": "eager"}):
        return arviz.from_netcdf(path, engine=engine)


def expected(n_chains, n_draws, offset=0, shape=()):
    base = 1e10 * np.arange(n_chains)[:, None] + 1e5 * np.arange(n_draws)
    return np.add.outer(base, offset + np.arange(np.prod(shape)).reshape(shape))


def check(variable, values):
    np.testing.assert_array_equal(variable.values, values)
    assert variable.shape == values.shape


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.h5"


@pytest.fixture(scope="module")
def three_ranks(tmp_path_factory):
    path = tmp_path_factory.mktemp("three") / "it's run 12:30.h5"
    variables = ["par:mu", "par:theta:2:3", "real:none:3:0", "int:k:2", "real:log_lik:5"]
    write(path, 4, 1101, "new", *variables, ranks=3)
    assert list(path.parent.iterdir()) == [path]
    return path


@pytest.mark.parametrize("engine", ENGINES)
def test_arviz_reads_what_three_ranks_wrote(three_ranks, engine):
    trace = load(three_ranks, engine)
    assert sorted(trace.groups()) == ["log_likelihood", "posterior", "sample_stats"]
    posterior, stats = trace.posterior, trace.sample_stats
    assert list(posterior.data_vars) == ["mu", "theta", "k"]
    assert posterior.theta.dims == ("chain", "draw", "theta_dim_0", "theta_dim_1")
    check(posterior.draw, np.arange(1101))
    check(posterior.mu, expected(4, 1101))
    check(posterior.theta, expected(4, 1101, 1, (2, 3)))
    check(posterior.k, expected(4, 1101, 7, (2,)))
    check(trace.log_likelihood.log_lik, expected(4, 1101, 9, (5,)))
    chain, draw = np.indices((4, 1101))
    check(stats.lp, -expected(4, 1101))
    check(stats.acceptance_rate, expected(4, 1101, 0.25))
    check(stats.step_size, expected(4, 1101, 0.5))
    check(stats.energy, expected(4, 1101, 0.75))
    check(stats.tree_depth, draw % 10)
    check(stats.n_steps, chain + draw)
    check(stats.diverging, draw % 4 == 3)
    assert (posterior.k.dtype, stats.n_steps.dtype, stats.diverging.dtype) == ("i8", "i8", bool)
    assert arviz.summary(trace, round_to="none")["mean"]["mu"] == expected(4, 1101).mean()

    assert trace.attrs["format_version"] == 2
    assert trace.attrs["seed"] == 2**63 - 1
    assert list(trace.attrs["rows"]) == [3, 4]
    assert trace.attrs["note"] == ""
    assert trace.attrs["program"].startswith("// θ")
    assert len(trace.attrs["program"]) > 99000


def test_wide_variables_an_awkward_path_and_a_rank_without_chains(tmp_path):
    path = tmp_path / ("12:30 " * 35) / ("a:" * 100)
    path.parent.mkdir()
    variables = ["real:a:5001", "real:b:3:50:61"]
    write(path, 2, 40, "new", *variables, ranks=3)
    posterior = load(path).posterior
    check(posterior.a, expected(2, 40, 0, (5001,)))
    check(posterior.a_dim_0, np.arange(5001))
    check(posterior.b, expected(2, 40, 5001, (3, 50, 61)))


def test_ranks_write_their_slabs(path):
    """One rank's slab of k is empty."""
    variables = [
        "par:mu",
        "real@0:log_lik:70001",
        "int@1:k:3:2:2",
        "real:t.1:2",
        "real@0:named:4:3",
    ]
    write(path, 2, 5, "new", *variables, ranks=3)
    for engine in ENGINES:
        trace = load(path, engine)
        check(trace.posterior.mu, expected(2, 5))
        check(trace.log_likelihood.log_lik, expected(2, 5, 1, (70001,)))
        check(trace.posterior.k, expected(2, 5, 70002, (3, 2, 2)))
        check(trace.posterior["t.1"], expected(2, 5, 70014, (2,)))
        check(trace.posterior.named, expected(2, 5, 70016, (4, 3)))
        check(trace.sample_stats.lp, -expected(2, 5))
        assert trace.posterior.named_dim_0.values.tolist() == [0, 1, 2, 3]
        assert trace.posterior.named_dim_1.values.tolist() == ["north", 'Zürich, "old"', "7"]
    table = leapshard("summary", path, "--format", "csv").stdout
    assert '"named[4,3]"' in table
    assert '"t.1[2]"' in table


def test_a_draw_counts_only_once_every_slab_is_written(path):
    write(path, 2, 20, "fail", "real@0:x:5000", ranks=2, status=1)
    check(load(path).posterior.x, expected(2, 10, 0, (5000,)))


def test_long_draws_are_not_held_for_each_chain(path):
    small = int(write(path, 4, 2, "new", "real:x:10").stdout)
    large = int(write(path, 4, 2, "overwrite", "real:x:1000000", "int:k:100000").stdout)
    check(load(path).posterior.k, expected(4, 2, 1000000, (100000,)))
    check(load(path).posterior.x, expected(4, 2, 0, (1000000,)))
    assert SANITIZED or large - small < 2 * 8800  # kilobytes, of which the caller holds half


def test_thousands_of_chains(path):
    n_chains = 32 if SANITIZED else 2048  # AddressSanitizer makes each HDF5 call slow
    write(path, n_chains, 6, "new", "real:x:2", ranks=2)
    check(load(path).posterior.x, expected(n_chains, 6, 0, (2,)))


def test_names_of_dimensions_and_missing_ints(path):
    write(path, 1, 3, "new", "real:chain", "int:draw:2", "real:x_dim_0", "real:x:2", "int:gap")
    for engine in ENGINES:
        posterior = load(path, engine).posterior
        assert list(posterior.data_vars) == ["chain__", "draw__", "x_dim_0__", "x", "gap"]
        check(posterior.draw__, expected(1, 3, 1, (2,)))
        check(posterior.x_dim_0__, expected(1, 3, 3))
        check(posterior.gap, np.array([[6, np.nan, 200006]]))
        assert posterior.draw__.dtype == "i8"


@pytest.mark.parametrize(("n_draws", "variables"), [(5, []), (0, ["real:x:2"])])
def test_no_variables_or_no_draws(path, n_draws, variables):
    write(path, 2, n_draws, "new", *variables)
    for engine in ENGINES:
        assert load(path, engine).sample_stats.lp.shape == (2, n_draws)


def test_an_early_close_keeps_the_draws_that_every_chain_has(path):
    write(path, 3, 20, "short", "real:x:2", "real:log_lik:1", ranks=2)
    for engine in ENGINES:
        trace = load(path, engine)
        check(trace.posterior.x, expected(3, 17, 0, (2,)))
        check(trace.log_likelihood.log_lik, expected(3, 17, 2, (1,)))
        check(trace.sample_stats.draw, np.arange(17))


def test_a_live_trace_is_readable_and_guarded_and_survives_a_kill(path):
    def check_committed():
        with h5py.File(path) as file:
            assert file["committed_draws"][()] == 10
        for engine in ENGINES:
            trace = load(path, engine)
            check(trace.posterior.x, expected(2, 10))
            check(trace.posterior.k, expected(2, 10, 1, (3,)))
            check(trace.sample_stats.diverging, np.indices((2, 10))[1] % 4 == 3)

    command = launch([WRITE_TRACE, path, 2, 20, "hold", "real:x", "int@0:k:3"], ranks=2)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as holder:
        pids = [int(holder.stdout.readline()) for _ in range(2)]
        try:
            check_committed()
            assert "another run is writing it" in write(path, 1, 1, "overwrite", status=2).stderr
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGKILL)
    check_committed()
    write(path, 1, 2, "overwrite", "real:y")
    check(load(path).posterior.y, expected(1, 2))
    assert not list(path.parent.glob("*.lock"))


def test_a_file_that_takes_a_live_traces_place_is_left_alone(path):
    write(f"{path}.other", 2, 50, "new", "real:x")
    other = path.with_suffix(".h5.other").read_bytes()
    result = write(path, 2, 20, "moved", "real:x", ranks=2, status=1)
    assert "was moved or deleted during the run" in result.stderr
    assert path.read_bytes() == other
    check(load(path.with_suffix(".h5.moved")).posterior.x, expected(2, 20))


@pytest.mark.parametrize(
    ("mode", "n_draws", "status", "message"),
    [
        ("new", 5, 2, "already exists; give --overwrite"),
        ("quota", 10000, 1, "File too large"),
    ],
)
def test_the_old_file_survives(path, mode, n_draws, status, message):
    path.write_text("precious")
    stderr = write(path, 2, n_draws, mode, "real:x", ranks=2, status=status).stderr
    assert stderr.count(message) == 1
    assert "HDF5" not in stderr
    assert "Signal" not in stderr
    assert path.read_text() == "precious"
    assert list(path.parent.iterdir()) == [path]


def test_paths_that_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, message in [
        (tmp_path, "not the name of an ordinary file"),
        (tmp_path / "pipe", "not the name of an ordinary file"),
        (tmp_path / "absent" / "trace.h5", "its folder does not exist"),
    ]:
        assert message in write(path, 1, 1, "overwrite", status=2).stderr


def test_a_link_is_followed(path, tmp_path):
    target = tmp_path / "scratch.h5"
    target.write_text("old")
    path.symlink_to(target)
    write(path, 1, 2, "overwrite", "real:x")
    assert path.is_symlink()
    check(load(target).posterior.x, expected(1, 2))


def test_a_write_that_fails_on_one_rank_ends_all(path):
    result = write(path, 3, 20, "fail", "real:x", ranks=3, status=1)
    assert result.stderr.count(f"cannot write {path} from rank 2") == 1
    check(load(path).posterior.x, expected(3, 10))


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer holds on to freed memory")
def test_memory_does_not_grow_with_the_draws(path):
    few, many = (int(write(path, 2, n, "overwrite", "real:x:100").stdout) for n in (2000, 50000))
    assert path.stat().st_size > 80e6
    assert many - few < 8000  # kilobytes
