"""A run that is stopped and resumed gives what it would have given anyway."""

import ctypes
import json
import os
import shutil
import signal
import time

import arviz
import h5py
import numpy as np
import pytest

from mpi.fixtures import REGRESSION, regression_data, regression_posterior, the_error
from mpi.resuming import ROW_LONG, Resumable
from support import SANITIZED, SOURCE_DIR, leapshard

slow = pytest.mark.skipif(SANITIZED, reason="too slow under the sanitizers")


def the_stop(done):
    assert done.stderr.count("stopped: ") == 1, done.stderr
    assert "error" not in done.stderr
    return done.stderr[done.stderr.index("stopped: ") :]


def stop_while_drawing(case):
    """Returns the result of the whole run."""
    whole = case.run_whole()
    last = case.events[0]["clock"]
    case.resume(fault=(0, "clock", last - 300, signal.SIGUSR1), status=75)
    assert 0 < case.count_committed() < 100
    return whole


def check_posterior(case, n_rows=100):
    mean, precision = regression_posterior(regression_data(n_rows))
    standard = (case.read("posterior/beta").reshape(-1, 2) - mean) @ np.linalg.cholesky(precision)
    np.testing.assert_allclose(standard.mean(axis=0), 0, atol=0.15)
    np.testing.assert_allclose(standard.std(axis=0), 1, atol=0.1)


def seal(path):
    """Renews a checkpoint's checksum, as docs/formats.md defines it."""
    digest = ctypes.CDLL("libxxhash.so.0").XXH64
    digest.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    digest.restype = ctypes.c_uint64
    body = path.read_bytes()[512:]
    blocks = [body[i : i + 2**20] for i in range(0, len(body), 2**20)]
    total = sum(digest(block, len(block), i) for i, block in enumerate(blocks)) % 2**64
    heading = f"leapshard checkpoint 2\nxxh64 {total:016x}\n"
    path.write_bytes(heading.encode().ljust(512, b"\0") + body)


@pytest.fixture(scope="module")
def stopped_files(tmp_path_factory):
    case = Resumable(tmp_path_factory.mktemp("stopped"))
    return stop_while_drawing(case), case.files()


@pytest.fixture
def stopped(stopped_files, tmp_path):
    """A copy, in a folder with an awkward name."""
    (tmp_path / "it's 12:30").mkdir()
    case = Resumable(tmp_path / "it's 12:30")
    case.whole, files = stopped_files
    for name, content in files.items():
        (case.folder / name).write_bytes(content)
    return case


@pytest.mark.parametrize(
    ("ranks", "settings"),
    [
        (None, {}),
        pytest.param(None, {"--threads": 2, "--thin": 2, "--draws": 50}, marks=slow),
        pytest.param(4, {"--shards": 2}, marks=slow),
    ],
)
def test_a_run_in_many_parts_is_the_same_run(tmp_path, ranks, settings):
    case = Resumable(tmp_path, settings, ranks=ranks)
    whole = case.run_whole()
    case.stop_after(1e-9)
    assert case.saved("chains/iteration").max() == 0
    seen = set()
    for part in range(1, 40):
        if (
            case.resume({"--time-limit": (5 if SANITIZED else 2) * part}, status=None).returncode
            != 75
        ):
            break
        assert case.read("posterior/beta").shape == (3, case.count_committed(), 2)
        case.check_committed(whole)
        seen |= {"warm-up"} if case.saved("chains/iteration").min() < 150 else set()
        seen |= {"trajectory"} if case.saved("chains/trajectory.n_steps").any() else set()
        seen |= {"ahead"} if case.saved("ahead/chain").size else set()
    assert ranks or settings or seen == {"warm-up", "trajectory", "ahead"}
    np.testing.assert_equal(case.result(), whole)
    assert set(case.files()) == {"trace.h5", "trace.h5.checkpoint"}


def test_arviz_opens_a_stopped_run_with_the_draws_that_every_chain_has(stopped):
    n = stopped.count_committed()
    assert (stopped.saved("chains/iteration") - 150).min() == n
    assert stopped.saved("ahead/draw").size == (stopped.saved("chains/iteration") - 150 - n).sum()
    with arviz.rc_context({"data.load": "eager"}):
        trace = arviz.from_netcdf(stopped.trace)
    np.testing.assert_array_equal(trace.posterior.beta, stopped.whole["posterior/beta"][:, :n])
    np.testing.assert_array_equal(trace.sample_stats.draw, np.arange(n))
    stopped.resume()
    with arviz.rc_context({"data.load": "eager"}):
        trace = arviz.from_netcdf(stopped.trace, engine="netcdf4")
    np.testing.assert_array_equal(trace.posterior.beta, stopped.whole["posterior/beta"])
    np.testing.assert_array_equal(trace.posterior.draw, np.arange(100))


def test_a_checkpoint_holds_only_what_is_live(stopped):
    n_parameters = stopped.saved("chains/sample").shape[1]
    n_spans = 1 + max(int(n).bit_count() for n in stopped.saved("chains/trajectory.n_leaves"))
    assert 0 < stopped.saved("chains/spans").shape[1] <= 3 * n_spans * n_parameters
    assert stopped.saved("chains/history").size == 0
    positions = stopped.saved("chains/warmup.positions")
    np.testing.assert_array_equal(positions, stopped.whole["adaptation/position"])


def test_a_finished_run_is_left_alone_or_extended(stopped_files, tmp_path):
    case = Resumable(tmp_path)
    case.resume({"--draws": 7})
    before = case.files()
    assert "nothing to do" in case.resume({"--draws": 7}).stderr
    assert case.files() == before
    case.inputs.append("--overwrite")
    assert "with 7 of 100 draws" in case.resume().stderr
    np.testing.assert_equal(case.result(), stopped_files[0])
    case.checkpoint.unlink()
    assert "nothing to do" in case.resume().stderr
    assert "checkpoint is missing" in the_error(case.resume({"--draws": 101}, status=2))


@slow
def test_a_seed_that_was_left_to_the_run_stays_with_it(tmp_path):
    program = """transformed data { real centre = normal_rng(0, 100); }
    generated quantities { real x = normal_rng(centre, 1); if (x > centre + 1) reject("far"); }"""
    case = Resumable(tmp_path, {"--seed": None}, program=program, data={})
    case.stop_after(3)
    assert 0 < case.count_committed() < 100
    case.resume()
    warning = case.resume({"--draws": 130}).stderr.split("rejected")[1].split("draws")[0]
    result, seed = case.result(), case.attribute("seed")
    case.forget()
    assert warning in case.resume({"--draws": 130, "--seed": seed}).stderr
    np.testing.assert_equal(case.result(), result)


@slow
def test_draws_far_ahead_wait_on_the_disk(tmp_path):
    """The chain in the narrow mode diverges at each first step, and the other takes 15."""
    program = """parameters { real side; vector[3000] x; }
    model { side ~ normal(side > 0 ? 1 : -1, 0.01); x ~ normal(0, side > 0 ? 1e-6 : 1); }"""
    settings = {"--chains": 2, "--warmup": 0, "--step-size": 0.002, "--max-depth": 4}
    settings |= {"--seed": 2, "--init": 1.2, "--draws": 170, "--checkpoint-every": 5}
    case = Resumable(tmp_path, settings, program=program, data={})
    whole = case.run_whole()
    case.stop_after(14)
    assert case.saved("ahead/position").nbytes > 2.5e6
    case.resume()
    np.testing.assert_equal(case.result(), whole)


@slow
def test_other_layouts_continue_it(stopped):
    n = stopped.count_committed()
    chains, draws = stopped.saved("ahead/chain"), stopped.saved("ahead/draw")
    assert chains.size > 0
    stopped.settings["--draws"] = 1000
    stopped.ranks = 2
    stopped.resume({"--shards": 2, "--time-limit": 5}, status=75)
    stopped.ranks = 4
    stopped.resume({"--shards": 1})
    assert (stopped.attribute("ranks"), stopped.attribute("shards")) == (4, 1)
    for name in ["posterior/beta", "posterior/prediction", "sample_stats/energy"]:
        found, whole = stopped.read(name), stopped.whole[name]
        np.testing.assert_array_equal(found[:, :n], whole[:, :n])
        np.testing.assert_array_equal(found[chains, draws], whole[chains, draws])
        np.testing.assert_allclose(found[:, : n + 3], whole[:, : n + 3], rtol=1e-6)
    check_posterior(stopped)


@slow
def test_other_shards_write_the_rows_of_draws_that_were_ahead(tmp_path):
    case = Resumable(tmp_path, {"--shards": 2}, ranks=2, program=ROW_LONG)
    whole = stop_while_drawing(case)
    chains, draws = case.saved("ahead/chain"), case.saved("ahead/draw")
    assert chains.size > 0
    case.ranks = 3
    case.resume({"--shards": 3})
    for name in ["posterior/y_rep", "posterior/mean_rep", "log_likelihood/log_lik"]:
        found = case.read(name)
        np.testing.assert_allclose(found[chains, draws], whole[name][chains, draws], rtol=1e-12)
    data, beta = regression_data(100), case.read("posterior/beta")
    residuals = data["y"] - beta[..., :1] - beta[..., 1:] * data["x"]
    np.testing.assert_allclose(found, -(residuals**2 + np.log(2 * np.pi)) / 2, rtol=1e-12)


@pytest.mark.parametrize("name", ["drawing", pytest.param("warming", marks=slow)])
def test_a_run_of_version_1_opens_and_resumes(tmp_path, name):
    """The files are never made again: every release must take them as they are."""
    kept = SOURCE_DIR / "tests" / "io" / "version1"
    program, data = (kept / "model.stan").read_text(), json.loads((kept / "data.json").read_text())
    case = Resumable(tmp_path, {"--draws": 1000}, program=program, data=data)
    shutil.copy(kept / f"{name}.h5", case.trace)
    shutil.copy(kept / f"{name}.h5.checkpoint", case.checkpoint)
    before, chains = case.read("posterior/mu"), case.saved("ahead/chain")
    draws, ahead = case.saved("ahead/draw"), case.saved("ahead/position")[:, 0]
    assert (before.size > 0 and ahead.size > 0) == (name == "drawing")
    if before.size > 0:
        summary = json.loads(leapshard("summary", case.trace, "--format", "json").stdout)
        assert summary["mu"]["mean"] == pytest.approx(before.mean(), rel=1e-12)
    assert "resuming from the start" not in case.resume().stderr
    mu = case.read("posterior/mu")
    np.testing.assert_array_equal(mu[:, : before.shape[1]], before)
    np.testing.assert_array_equal(mu[chains, draws], ahead)
    np.testing.assert_array_equal(case.read("posterior/twice"), 2 * mu)
    assert mu.mean() == pytest.approx(np.mean(data["y"]), abs=0.07)
    assert mu.std() == pytest.approx(data["N"] ** -0.5, abs=0.05)


def test_a_reparameterised_run_of_version_1_ends_its_trajectories(tmp_path):
    """The release that stopped it went on to draw `next_mu`."""
    kept = SOURCE_DIR / "tests" / "io" / "version1"
    known = json.loads((kept / "groups.json").read_text())
    program = (kept / "groups.stan").read_text()
    case = Resumable(tmp_path, {"--draws": 20}, program=program, data=known["data"])
    shutil.copy(kept / "groups.h5", case.trace)
    shutil.copy(kept / "groups.h5.checkpoint", case.checkpoint)
    n = case.count_committed()
    case.resume()
    np.testing.assert_allclose(case.read("posterior/mu")[:, n], known["next_mu"], rtol=1e-6)
    assert case.read("adaptation/transform").size > 0


@pytest.mark.parametrize("algorithm", ["nuts", "xhmc"])
def test_deep_trees_of_version_1_end_as_they_would_have(tmp_path, algorithm):
    """`trees.json` has what the release that stopped them went on to draw."""
    kept = SOURCE_DIR / "tests" / "io" / "version1"
    settings = {"--algorithm": algorithm, "--chains": 16, "--seed": 5, "--draws": 3}
    settings |= {"--warmup": 0, "--step-size": 0.00002, "--max-depth": 20}
    case = Resumable(tmp_path, settings, program=(kept / "trees.stan").read_text(), data={})
    shutil.copy(kept / f"trees_{algorithm}.h5", case.trace)
    shutil.copy(kept / f"trees_{algorithm}.h5.checkpoint", case.checkpoint)
    assert case.saved("chains/trajectory.n_spans").max() > 8
    assert "resuming from the start" not in case.resume().stderr
    known = json.loads((kept / "trees.json").read_text())[algorithm]
    np.testing.assert_array_equal(case.read("sample_stats/n_steps"), known["n_steps"])
    np.testing.assert_allclose(case.read("posterior/x")[..., 0], known["first_x"], atol=1e-6)


def test_a_run_of_smc_of_version_1_resumes(tmp_path):
    """It was stopped in its first pass. The evidence is the integral of a normal's kernel."""
    kept = SOURCE_DIR / "tests" / "io" / "version1"
    program, data = (kept / "model.stan").read_text(), json.loads((kept / "data.json").read_text())
    case = Resumable(tmp_path, {"--algorithm": "smc", "--warmup": None}, program=program, data=data)
    shutil.copy(kept / "tempering.h5", case.trace)
    shutil.copy(kept / "tempering.h5.checkpoint", case.checkpoint)
    assert "resuming from the start" not in case.stop_after(1).stderr
    case.resume()
    y = np.array(data["y"])
    exact = 0.5 * np.log(2 * np.pi / y.size) - 0.5 * y.size * y.var()
    assert case.attribute("log_marginal_likelihood") == pytest.approx(exact, abs=0.2)
    assert case.read("posterior/mu").mean() == pytest.approx(y.mean(), abs=0.15)


def check_refused(case, message, changes=None):
    before = case.files()
    assert message in the_error(case.resume(changes, status=2))
    assert case.files() == before


@slow
def test_a_changed_setting_is_refused_by_name(stopped):
    for option, before, now in [
        ("--chains", 3, 4),
        ("--warmup", 150, 151),
        ("--thin", 1, 2),
        ("--max-depth", 10, 9),
        ("--target-accept", "auto", 0.9),
        ("--metric", "auto", "diag"),
        ("--step-size", "unset", 0.5),
        ("--seed", 1, 2),
        ("--init", 2, 1),
    ]:
        check_refused(stopped, f"{option} was {before}, and is now {now}", {option: now})
    check_refused(stopped, "--drop do with prediction has changed", {"--drop": "prediction"})
    check_refused(stopped, "--draws was 100, and may rise but not fall", {"--draws": 99})


def test_a_changed_program_or_datum_is_refused_by_name(stopped):
    data = regression_data(100)
    stopped.write("data.json", {**data, "y": [*data["y"][:-1], data["y"][-1] + 1e-9]})
    check_refused(stopped, "the data variable y has changed")
    stopped.write("data.json", data)
    (stopped.folder / "model.stan").write_text(REGRESSION.replace("(0, 1)", "(0, 2)"))
    check_refused(stopped, "the program has changed")


@slow
def test_the_same_data_in_another_form_are_the_same(stopped):
    with h5py.File(stopped.folder / "data.h5", "w") as file:
        file.update({**regression_data(100), "unused": 1})
    stopped.inputs[-1] = stopped.folder / "data.h5"
    stopped.resume()
    np.testing.assert_equal(stopped.result(), stopped.whole)


@slow
def test_changed_initial_values_or_includes_are_refused(tmp_path):
    (tmp_path / "part.stan").write_text(REGRESSION)
    case = Resumable(tmp_path, program="#include part.stan\n")
    case.settings["--init"] = case.write("init.json", {"beta": [1, 2]})
    case.stop_after(1)
    assert arviz.from_netcdf(case.trace).posterior.beta.shape == (3, 0, 2)
    case.write("init.json", {"beta": [1, 3]})
    check_refused(case, "--init was file:")
    case.write("init.json", {"beta": [1, 2]})
    (tmp_path / "part.stan").write_text(REGRESSION.replace("(beta[1], 1)", "(beta[2], 1)"))
    check_refused(case, "a file that the program includes has changed")


@slow
def test_a_density_may_shift_only_between_releases(stopped):
    with h5py.File(stopped.checkpoint, "r+") as file:
        for name in ["lp", "proposal.candidate_lp"]:
            file["chains"][name][:] += 2000
        for name in ["energy", "initial_energy", "proposal.candidate_energy"]:
            file["chains"][name][:] -= 2000
    seal(stopped.checkpoint)
    check_refused(stopped, "the model is not the same")
    with h5py.File(stopped.checkpoint, "r+") as file:
        file.attrs["inference_library_version"] = "0.0.1"
    seal(stopped.checkpoint)
    assert "lp is -2000 higher" in stopped.resume().stderr
    for name, values in stopped.draws().items():
        np.testing.assert_allclose(values, stopped.whole[name], rtol=1e-9, err_msg=name)


@slow
def test_files_that_do_not_belong_together_are_refused(stopped):
    early = stopped.files()
    stopped.resume()
    stopped.trace.write_bytes(early["trace.h5"])
    check_refused(stopped, "draws, but held 100 when")
    stopped.trace.unlink()
    assert "starts again" in stopped.stop_after(1).stderr
    stopped.trace.write_bytes(early["trace.h5"])
    check_refused(stopped, "belongs to another run")
    stopped.trace.write_text("notes")
    check_refused(stopped, "as a trace")


@pytest.mark.parametrize(
    ("number", "ranks", "shards", "rank"),
    [
        pytest.param(signal.SIGUSR1, 4, 2, 3, marks=slow),
        pytest.param(signal.SIGTERM, 2, 1, 1, marks=slow),
        (signal.SIGINT, None, 1, 0),
    ],
)
def test_a_signal_to_any_rank_stops_all(tmp_path, number, ranks, shards, rank):
    """The trajectories would each take hours."""
    settings = {"--shards": shards, "--warmup": 0, "--step-size": 1e-12, "--max-depth": 30}
    case = Resumable(tmp_path, settings, ranks=ranks)
    done = case.resume(fault=(rank, "clock", 200, number), status=75)
    assert the_stop(done).startswith(f"stopped: by {number.name}, with 0 of 100 draws")
    assert case.saved("chains/iteration").tolist() == [0, 0, 0]
    assert case.saved("chains/trajectory.n_steps").min() > 0


@slow
def test_a_signal_while_starting(tmp_path):
    case = Resumable(tmp_path, ranks=2)
    done = case.resume(fault=(1, "clock", 2, signal.SIGINT), status=75)
    assert "stopped: by" in done.stderr or "Exit code:    75" in done.stderr
    assert not case.trace.exists()
    case.resume(fault=(1, "clock", 2, signal.SIGUSR1), status=75)
    case.resume()
    assert case.count_committed() == 100


@slow
def test_a_signal_cuts_an_endless_start_short(tmp_path):
    case = Resumable(tmp_path)
    (tmp_path / "data.json").unlink()
    os.mkfifo(tmp_path / "data.json")
    done = case.resume(fault=(0, "clock", 2, signal.SIGTERM), status=75)
    assert "could not be saved" in the_stop(done)


@slow
def test_the_time_limit_is_kept_and_by_default_is_slurms(tmp_path):
    case = Resumable(tmp_path, {"--draws": 2000})
    done = case.resume({"--time-limit": "0:00:20"}, status=75)
    assert "by --time-limit" in the_stop(done)
    assert 1500 < int(done.stderr.split(" clock ")[1].split()[0]) < 2000

    squeue = tmp_path / "squeue"
    squeue.write_text("#!/bin/sh\necho '7_1 8 1-00:00:00'; echo '7_2 7 0:12'\n")
    squeue.chmod(0o755)
    job = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    done = case.resume(status=75, env=job)
    assert "time limit: 12 s" in done.stderr
    assert "by the end of the SLURM allocation" in the_stop(done)
    done = case.resume(status=75, env={"SLURM_JOB_END_TIME": str(int(time.time()) + 60)})
    assert "by the end of the SLURM allocation" in the_stop(done)
    case.resume({"--time-limit": "none"}, env=job)
