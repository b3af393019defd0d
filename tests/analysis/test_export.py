"""Stan CSV, as cmdstanpy reads it, and stansummary where CMDSTAN names an installation."""

import os
import shutil
from pathlib import Path

import cmdstanpy
import h5py
import numpy as np
import pandas as pd
import pytest

from support import LEAPSHARD, leapshard, run

pytestmark = pytest.mark.filterwarnings("ignore")

PROGRAM = """
parameters { real mu; array[2] matrix[3, 4] x; }
model { mu ~ normal(0, 1); for (i in 1:2) to_vector(x[i]) ~ normal(i, 1); }
generated quantities {
  int k = 100000 * poisson_rng(3);
  tuple(real, vector[2]) t = (mu, [1e-300 * mu, 1e300 * mu]');
  array[3] real odd = {not_a_number(), positive_infinity(), negative_infinity()};
  vector[2] log_lik = [-mu, mu]';
}
"""
STATISTICS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "model.stan").write_text(PROGRAM)
    flags = ["--chains", 3, "--warmup", 100, "--draws", 50, "--thin", 2, "--seed", 1]
    flags += ["--metric", "dense"]
    leapshard("sample", folder / "model.stan", "-o", folder / "fit.h5", *flags)
    listed = leapshard("export", folder / "fit.h5", "--format", "stan-csv").stdout.split()
    assert listed == [str(folder / f"fit_{chain}.csv") for chain in [1, 2, 3]]
    return folder / "fit.h5"


def read(trace, path):
    with h5py.File(trace) as file:
        return file[path][...]


def pooled(draws):
    return draws.reshape(-1, *draws.shape[2:])


def test_cmdstanpy_reads_the_same_bits(trace):
    fit = cmdstanpy.from_output_files(trace.with_name("fit_1.csv"))
    assert (fit.chains, fit.num_draws_sampling, fit.thin, fit.num_draws_warmup) == (3, 50, 2, 50)
    for path in ["posterior/mu", "posterior/x", "posterior/odd", "log_likelihood/log_lik"]:
        got = fit.stan_variable(path.split("/")[1])
        np.testing.assert_array_equal(got, pooled(read(trace, path)))
    members = np.array([t[1] for t in fit.stan_variable("t")])
    np.testing.assert_array_equal(members, pooled(read(trace, "posterior/t.2")))
    for theirs, ours in STATISTICS.items():
        np.testing.assert_array_equal(
            fit.method_variables()[theirs].T, read(trace, f"sample_stats/{ours}")
        )
    counts = pd.read_csv(trace.with_name("fit_3.csv"), comment="#")["k"]
    assert counts.dtype == np.int64 and list(counts) == list(read(trace, "posterior/k")[2])


def test_the_metric_is_the_diagonal_of_the_trace_s(trace):
    parts = (read(trace, f"adaptation/{name}")[1] for name in ["scale", "stretches", "directions"])
    scale, stretches, directions = parts
    root = scale[:, None] * (np.eye(25) + directions.T * stretches @ directions)
    line = trace.with_name("fit_2.csv").read_text().split("mass matrix:\n# ")[1].split("\n")[0]
    np.testing.assert_allclose(np.array(line.split(","), float), np.diag(root @ root.T), rtol=1e-5)


@pytest.mark.skipif("CMDSTAN" not in os.environ, reason="CMDSTAN names no installation")
def test_stansummary_finds_the_same_means(trace, tmp_path):
    stansummary = Path(os.environ["CMDSTAN"]) / "bin" / "stansummary"
    run([stansummary, "-s", 12, "-c", tmp_path / "s.csv", *sorted(trace.parent.glob("*.csv"))])
    means = pd.read_csv(tmp_path / "s.csv", comment="#", index_col=0)["Mean"]
    for index, mean in np.ndenumerate(pooled(read(trace, "posterior/x")).mean(axis=0)):
        assert means[f"x[{','.join(str(i + 1) for i in index)}]"] == pytest.approx(mean, rel=1e-9)


def test_an_unfinished_trace_gives_its_committed_draws_of_the_chosen(trace, tmp_path):
    cut = shutil.copy(trace, tmp_path / "cut.h5")
    with h5py.File(cut, "a") as file:
        file.attrs["is_finished"] = 0
        file["committed_draws"][()] = 7
    (tmp_path / "out").mkdir()
    result = leapshard("export", cut, "--keep", "mu", "-o", tmp_path / "out")
    assert "has not finished" in result.stderr
    variables = cmdstanpy.from_output_files(tmp_path / "out").stan_variables()
    assert list(variables) == ["mu"]
    np.testing.assert_array_equal(variables["mu"], pooled(read(trace, "posterior/mu")[:, :7]))


def test_draws_without_a_sampler_span_several_batches(tmp_path):
    draws = np.arange(5 * 600 * 500, dtype=np.int32).reshape(1, 5, 600, 500)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["posterior/x"] = draws
    leapshard("export", tmp_path / "a.h5", "-o", tmp_path / "b.csv")
    text = (tmp_path / "b_1.csv").read_text()
    header, *lines = (line for line in text.splitlines() if not line.startswith("#"))
    assert "algorithm = fixed_param" in text and header.startswith("lp__,accept_stat__,x.1.1,x.2.1")
    got = np.array([np.fromstring(line, np.int32, sep=",")[2:] for line in lines])
    np.testing.assert_array_equal(got, draws[0].transpose(0, 2, 1).reshape(5, -1))


def test_refusals_write_nothing(trace, tmp_path):
    (tmp_path / "fit_3.csv").write_text("mine")
    with h5py.File(tmp_path / "odd.h5", "w") as file:
        file["posterior/a,b"] = np.zeros((1, 1))
    for words, message in [
        ([trace], "fit_3.csv already exists"),
        ([trace, "--keep", "x[1]"], "whole variables"),
        ([trace, "--format", "csv"], "must be stan-csv"),
        ([tmp_path / "odd.h5"], "cannot hold the name 'a,b'"),
    ]:
        assert message in leapshard("export", *words, "-o", tmp_path, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit_3.csv", "odd.h5"]
    leapshard("export", trace, "-o", tmp_path, "--overwrite")
    assert (tmp_path / "fit_3.csv").read_text() == trace.with_name("fit_3.csv").read_text()


def test_an_older_fit_goes_and_other_files_stay(trace, tmp_path):
    with h5py.File(tmp_path / "fit.h5", "w") as file:
        file["posterior/a"] = np.ones((11, 4))
    leapshard("export", tmp_path / "fit.h5")
    shutil.copy(tmp_path / "fit_1_config.json", tmp_path / "fit_2_config.json")
    others = ["fit_12.csv", "fit_4_config.json", "fit_notes.csv"]
    for name in others:
        (tmp_path / name).write_text("mine")
    copies = ["fit_05.csv", "fit_5_1.csv", "fit2_5.csv", "fit_5.csv.bak"]
    for name in copies:
        shutil.copy(tmp_path / "fit_5.csv", tmp_path / name)

    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def check_refused(message, *flags, limit="unlimited", status=2):
        before = contents()
        shell = ["sh", "-c", f'trap "" XFSZ; ulimit -f {limit}; exec "$@"', "sh"]
        done = run([*shell, LEAPSHARD, "export", trace, "-o", tmp_path, *flags], status=status)
        assert message in done.stderr
        assert contents() == before

    check_refused("File too large", "--overwrite", limit=8, status=1)
    shutil.copy(tmp_path / "fit_5.csv", tmp_path / "fit_2024.csv")
    check_refused("fit_2024.csv would pass for a chain", "--overwrite")
    (tmp_path / "fit_2024.csv").unlink()
    ours = ["fit_1.csv", "fit_2.csv", "fit_3.csv", "fit_1_config.json"]
    for name in ours:
        (tmp_path / name).unlink()
    check_refused("belongs to an older fit; give --overwrite")
    leapshard("export", trace, "-o", tmp_path, "--overwrite")
    assert set(contents()) == {"fit.h5", *ours, *others, *copies}
