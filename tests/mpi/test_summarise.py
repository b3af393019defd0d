"""--summarise, against the draws of twin variables in the same run."""

import csv
import json
import signal

import arviz
import h5py
import numpy as np
import pytest

from mpi.fixtures import the_error
from mpi.resuming import Resumable
from support import SANITIZED, leapshard

pytestmark = pytest.mark.skipif(SANITIZED, reason="too slow under the sanitizers")

N = 60
PROGRAM = """
data { int N; vector[N] x, y; }
parameters { real a, b; }
model { y ~ normal(a + b * x, 1); }
generated quantities {
  vector[N] log_lik, full_log_lik;
  array[N, 2] int k, full_k;
  for (n in 1:N) {
    log_lik[n] = normal_lpdf(y[n] | a + b * x[n], 1);
    full_log_lik[n] = log_lik[n];
    for (j in 1:2) {
      k[n, j] = poisson_rng(exp(a));
      full_k[n, j] = k[n, j];
    }
  }
  real far = 1e9 + a, full_far = far, full_b = b, fixed = 0.1, statistic = 1;
}
"""
TWINS = ["b", "log_lik", "k", "far"]
SUMMARISED = ",".join([*TWINS, "fixed", "statistic"])


def make_case(folder, settings=None, ranks=None, program=PROGRAM):
    x, noise = np.random.default_rng(1).normal(size=(2, N))
    data = {"N": N, "x": x.tolist(), "y": (1 + x + noise).tolist()}
    settings = {"--summarise": SUMMARISED, "--draws": 128, "--warmup": 100} | (settings or {})
    return Resumable(folder, settings, ranks=ranks, program=program, data=data)


def summarise(path):
    return json.loads(leapshard("summary", path, "--format", "json").stdout)


def column(rows, name, statistic):
    return np.array([float(v[statistic]) for k, v in rows.items() if k.split("[")[0] == name])


def twin(path, name):
    """By chain, draw and scalar."""
    with h5py.File(path) as file:
        draws = file[f"posterior/full_{name}"][()].astype(float)
    return draws.reshape(*draws.shape[:2], -1)


def check_moments(path, names=TWINS):
    rows = summarise(path)
    for name in names:
        draws = twin(path, name)
        tolerance = 1e-5 if name == "far" else 1e-11
        mean, sd = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1), ddof=1)
        np.testing.assert_allclose(column(rows, name, "mean"), mean, rtol=1e-12, equal_nan=False)
        np.testing.assert_allclose(column(rows, name, "sd"), sd, rtol=tolerance, equal_nan=False)
    return rows


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    case = make_case(tmp_path_factory.mktemp("finished"))
    case.whole = case.run_whole()
    case.resume()
    return case


@pytest.mark.parametrize("name", TWINS)
def test_the_statistics_are_those_of_the_draws(finished, name):
    """128 draws are 16 batches of 8, so the halves and the batch means are the usual ones."""
    rows, draws = check_moments(finished.trace, [name]), twin(finished.trace, name)
    draws -= draws.mean(axis=(0, 1))
    tolerance = 1e-4 if name == "far" else 1e-10
    batches = draws.reshape(3 * 16, 8, -1).mean(axis=1)
    mcse = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    ess = np.minimum(draws.var(axis=(0, 1), ddof=1) / mcse**2, 384 * np.log10(384))
    r_hat = arviz.rhat(arviz.convert_to_dataset(draws), method="split").x
    for statistic, expected in {"mcse_mean": mcse, "ess_bulk": ess, "r_hat": r_hat}.items():
        np.testing.assert_allclose(column(rows, name, statistic), expected, rtol=tolerance)
    assert np.isnan(column(rows, name, "q50")).all()


def test_a_constant_and_the_other_formats(finished):
    rows = summarise(finished.trace)
    fixed = rows["fixed"]
    assert [fixed[key] for key in ("mean", "sd", "mcse_mean", "r_hat")] == [0.1, 0, 0, "NaN"]
    assert rows["statistic"]["mean"] == 1
    text = leapshard("summary", finished.trace, "--format", "csv", "--keep", "k[7,2]").stdout
    (line,) = csv.DictReader(text.splitlines())
    assert float(line["r_hat"]) == rows["k[7,2]"]["r_hat"]
    assert f"{rows['b']['r_hat']:.3f}" in leapshard("summary", finished.trace, "--keep", "b").stdout


@pytest.mark.parametrize("engine", ["h5netcdf", "netcdf4"])
def test_arviz_reads_and_copies_the_summaries(finished, tmp_path, engine):
    trace = arviz.from_netcdf(finished.trace, engine=engine)
    assert "k" not in trace.posterior
    assert trace.summaries.k.dims == ("chain", "statistic", "k_dim_0", "k_dim_1")
    means = trace.summaries.k.sel(statistic="mean")
    np.testing.assert_allclose(means, trace.posterior.full_k.mean("draw"), rtol=1e-12)
    trace.to_netcdf(tmp_path / "copy.nc")
    assert summarise(tmp_path / "copy.nc") == summarise(finished.trace)


def test_other_commands_show_it_or_say_why_not(finished, tmp_path):
    trace, model, data = finished.trace, finished.inputs[0], finished.inputs[-2:]
    leapshard("report", trace, "-o", tmp_path, "--show", "k[3,1]")
    page = (tmp_path / "trace.html").read_text()
    assert "kept no draws of <code>b</code>" in page
    assert f"{summarise(trace)['k[3,1]']['r_hat']:.3f}" in page.split("k[3,1]")[1]
    assert "no draws of k, because" in leapshard("export", trace, "-o", tmp_path).stderr
    assert ",k.1.1," not in (tmp_path / "trace_1.csv").read_text()
    for words, name in [
        (["export", trace, "--keep", "far", "-o", tmp_path / "far"], "far"),
        (["loo", trace], "log_lik"),
        (["generate", model, *data, "--from", trace, "-o", tmp_path / "new.h5"], "b"),
    ]:
        assert f"its run had --summarise {name}" in the_error(leapshard(*words, status=2))


def test_a_damaged_summary_is_refused(finished, tmp_path):
    value = finished.read("summaries/far")[1, 2].tobytes()
    (tmp_path / "t.h5").write_bytes(finished.trace.read_bytes().replace(value, bytes(8)))
    message = the_error(leapshard("summary", tmp_path / "t.h5", status=2))
    assert "far fails its checksum in the summary of chain 2" in message


def test_names_are_checked(finished, tmp_path):
    message = the_error(finished.resume({"--summarise": "b"}, status=2))
    assert "what --summarise does with log_lik has changed" in message
    case = make_case(tmp_path)
    assert "did you mean fixed?" in the_error(case.resume({"--summarise": "fixd"}, status=2))
    assert "--drop leave" in the_error(case.resume({"--drop": "fixed"}, status=2))
    assert not case.files()


def test_kills_stops_and_more_draws_change_nothing(finished, tmp_path):
    case = make_case(tmp_path, {"--checkpoint-every": 1.5})
    case.run_whole({"--draws": 90})
    events, n_shown = case.events[0], 0
    for event, part in [("clock", 0.8), ("draws", 0.8), ("structure", 0.7)]:
        case.forget()
        fault = (0, event, int(part * events[event]), signal.SIGKILL)
        case.resume({"--draws": 90}, fault=fault, status=-signal.SIGKILL)
        done = leapshard("summary", case.trace, "--format", "json", "--keep", "b", status=None)
        if done.returncode == 0:
            assert "last checkpoint" in done.stderr
            n_shown += json.loads(done.stdout)["b"]["mean"] != "NaN"
        else:
            assert "no committed draws" in done.stderr
        case.resume({"--draws": 90})
        case.resume()
        np.testing.assert_equal(case.result(), finished.whole)
    assert n_shown > 0


def test_shards_take_over_each_others_summaries(tmp_path):
    """Some chains are ahead at each stop, so their draws must not count twice."""
    case = make_case(tmp_path, {"--draws": 300, "--shards": 2}, ranks=2)
    case.resume({"--draws": 21})
    for case.ranks, shards in (3, 3), (4, 2):
        case.resume({"--shards": shards, "--time-limit": 4}, status=75)
        counts = case.read("summaries/far")[:, 0]
        assert counts.max() > counts.min() == case.count_committed()
    case.ranks = None
    case.resume({"--shards": 1})
    rows = check_moments(case.trace)
    draws = arviz.convert_to_dataset(twin(case.trace, "k"))
    ratios = column(rows, "k", "mcse_mean") / arviz.mcse(draws).x
    assert np.median(ratios) == pytest.approx(1, abs=0.1)
    r_hat = arviz.rhat(draws, method="split").x
    np.testing.assert_allclose(column(rows, "k", "r_hat"), r_hat, atol=0.005)


def test_chains_that_disagree_are_looked_at_in_the_summaries(tmp_path):
    case = make_case(tmp_path, {"--warmup": 0, "--step-size": 1e-6, "--max-depth": 1})
    said = case.resume({"--summarise": "b", "--keep": "b"}).stderr
    assert "look at each chain's mean and drift in the group summaries" in said.replace("`", "")
    case.forget()
    assert "look at its trace" in case.resume({"--summarise": None, "--keep": "b"}).stderr


def test_nested_r_hat_and_generate(tmp_path):
    case = make_case(tmp_path, {"--chains": 8, "--superchains": 2, "--draws": 3, "--warmup": 30})
    case.resume({"--summarise": "far"})
    rows = check_moments(case.trace, ["far"])
    assert rows["far"]["r_hat_nested"] == pytest.approx(rows["full_far"]["r_hat_nested"], rel=1e-5)
    assert rows["far"]["r_hat"] == "NaN"
    new = tmp_path / "new.h5"
    inputs = [case.inputs[0], *case.inputs[-2:]]
    leapshard("generate", *inputs, "--from", case.trace, "-o", new, "--summarise", "k,log_lik")
    check_moments(new, ["k", "log_lik"])


def test_a_run_that_fails_keeps_the_summary_of_its_draws(tmp_path):
    program = PROGRAM.replace(
        "real far", 'if (uniform_rng(0, 1) < 0.01) fatal_error("end");\nreal far'
    )
    case = make_case(tmp_path, {"--chains": 1, "--draws": 5000}, program=program)
    assert "end" in the_error(case.resume(status=1))
    assert case.count_committed() > 1
    check_moments(case.trace)


def test_summaries_that_are_not_stored_yet_are_not_taken_for_overflows(tmp_path):
    case = make_case(tmp_path, {"--draws": 400})
    case.run_whole()
    fault = (0, "clock", int(0.9 * case.events[0]["clock"]), signal.SIGKILL)
    case.resume(fault=fault, status=-signal.SIGKILL)
    leapshard("report", case.trace, "-o", tmp_path)
    page = (tmp_path / "trace.html").read_text()
    assert f"cover only 0 of the {case.count_committed()} draws" in page
    assert "NaN or infinite" not in page


def test_infinite_and_huge_values(tmp_path):
    program = """parameters { real b; } model { b ~ std_normal(); } generated quantities {
      real up = b > 1 ? positive_infinity() : b, down = -up,
        both = b < -1 ? negative_infinity() : up, huge = exp(400 + b), full_huge = huge; }"""
    case = make_case(tmp_path, {"--summarise": "up,down,both,huge"}, program=program)
    assert "disagree" not in case.resume().stderr
    rows = summarise(case.trace)
    means = [float(rows[name]["mean"]) for name in ["up", "down", "both", "huge"]]
    np.testing.assert_allclose(means, [np.inf, -np.inf, np.nan, twin(case.trace, "huge").mean()])
