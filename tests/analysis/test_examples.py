"""The tutorial and the manual's snippets, word for word, and the tall example."""

import os
import re
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.stats

from support import LEAPSHARD, SOURCE_DIR, leapshard, run

EXAMPLES = SOURCE_DIR / "jobs" / "examples"
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def blocks(page, language):
    text = (SOURCE_DIR / "docs" / page).read_text()
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M))


def number_after(word, text):
    return float(re.search(rf"^{word}\s+(\S+)", text, re.M)[1])


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder in which it ends, and what it printed."""
    root = tmp_path_factory.mktemp("checkout")
    shutil.copytree(EXAMPLES, root / "jobs" / "examples")
    (root / "build").mkdir()
    (root / "build" / "leapshard").symlink_to(LEAPSHARD)
    result = run(["bash", "-ec", blocks("tutorial.md", "sh")], cwd=root)
    assert "warning" not in result.stderr
    return root / "build" / "returns", result.stdout


def mean_sharpe(folder):
    with h5py.File(folder / "student.h5") as file:
        return file["posterior/sharpe"][...].mean()


def test_the_tutorial_gives_what_it_says(tutorial):
    folder, printed = tutorial
    assert blocks("tutorial.md", "stan") in (folder / "normal.stan").read_text()
    returns = pd.read_csv(folder / "returns.csv")["return"]
    sharpe = returns.mean() / returns.std() * 252**0.5
    shown = blocks("tutorial.md", "text")
    for text in [printed, shown]:
        assert number_after("sharpe", text) == pytest.approx(sharpe, abs=0.04)
        assert "normal.html: No sign of trouble" in text
        assert "student.h5 predicts better than normal.h5" in text
    for fit in ["student.h5", "normal.h5"]:
        assert number_after(fit, printed) == pytest.approx(number_after(fit, shown), abs=1)


def test_reading_from_python(tutorial, monkeypatch, capsys):
    folder, _ = tutorial
    leapshard("export", "student.h5", cwd=folder)
    monkeypatch.chdir(folder)
    exec(blocks("results.md", "python"), {})
    *_, shape, mean = capsys.readouterr().out.splitlines()
    assert shape == "(4, 1000)" and float(mean) == pytest.approx(mean_sharpe(folder))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R, with ncdf4, posterior and loo")
def test_reading_from_r(tutorial):
    folder, printed = tutorial
    (folder / "read.R").write_text(blocks("results.md", "r"))
    from_r = run(["Rscript", "read.R"], cwd=folder).stdout
    assert number_after("mean", from_r) == pytest.approx(mean_sharpe(folder), rel=1e-6)
    ours = number_after("student.h5", printed)
    assert number_after("elpd_loo", from_r) == pytest.approx(ours, abs=0.11)


def test_the_tall_example_finds_the_exact_leave_one_out_densities(tmp_path):
    """Under flat priors, a row that is left out has a Student's t density."""
    path = {"PATH": f"{LEAPSHARD.parent}{os.pathsep}{PATH}"}
    run([EXAMPLES / "tall" / "run", 3000], cwd=tmp_path, env=path)
    with h5py.File(tmp_path / "tall.h5") as file, h5py.File(tmp_path / "fit.h5") as fit:
        y, design = file["y"][...], np.column_stack([np.ones(3000), file["X"]])
        assert "log_likelihood" not in fit
    basis = np.linalg.qr(design).Q
    residuals, spare = y - basis @ (basis.T @ y), 1 - (basis**2).sum(axis=1)
    freedom = len(y) - design.shape[1] - 2
    variances = (residuals @ residuals - residuals**2 / spare) / freedom / spare
    exact = scipy.stats.t.logpdf(residuals / spare, freedom, scale=variances**0.5)
    got = pd.read_csv(tmp_path / "rows.csv")
    np.testing.assert_allclose(got.elpd_loo, exact, atol=0.03)
    assert got.elpd_loo.sum() == pytest.approx(exact.sum(), abs=0.6)
    assert got.p_loo.sum() == pytest.approx(10, abs=1)
