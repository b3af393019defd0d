"""Options, initial values, and what a run tells its user."""

import contextlib
import html
import json
import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fixtures import REGRESSION, Case, regression_data, the_error

from support import LEAPSHARD, SANITIZED, SOURCE_DIR, launch, leapshard, run

COMMANDS = ["sample", "summary", "logp", "bench", "explain"]
SAMPLE = "sample m.stan --output t.h5"
STILL = ["--warmup", 0, "--step-size", 1e-9, "--max-depth", 1, "--draws", 1]

BOUNDED = """
parameters { real a; real<lower=a> b; vector<lower=0>[2] c; }
model { a ~ normal(0, 1); b ~ normal(0, 1); c ~ exponential(1); }
"""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "no command given"),
        ("smaple m.stan", "unknown command 'smaple'; did you mean sample?"),
        ("sample --output t.h5", "sample needs a MODEL"),
        ("sample m.stan", "sample needs --output TRACE"),
        ("logp m.stan", "logp needs --at POINTS.json"),
        ("sample m.stan --output --chains 2", "--output needs a value"),
        (f"{SAMPLE} other.stan", "takes one MODEL"),
        (f"{SAMPLE} --over", "unknown option '--over'; did you mean --overwrite?"),
        (f"{SAMPLE} --max_depth=3", "did you mean --max-depth?"),
        (f"{SAMPLE} --format json", "--format is not an option of sample"),
        (f"{SAMPLE} --seed 1 --seed 2", "--seed is given twice"),
        (f"{SAMPLE} --overwrite=no", "--overwrite takes no value"),
        (f"{SAMPLE} --chains 0", "--chains must be a whole number from 1 to 65536, not '0'"),
        (f"{SAMPLE} --draws 10k", "--draws must be a whole number"),
        (f"{SAMPLE} --warmup -1", "--warmup must be auto or a whole number from 0"),
        (f"{SAMPLE} --seed 99999999999999999999", "from 0 to 9223372036854775807"),
        (f"{SAMPLE} --shards all", "--shards must be auto or a whole number"),
        (f"{SAMPLE} --target-accept 1", "above 0 and below 1"),
        (f"{SAMPLE} --step-size nan", "--step-size must be a number above 0"),
        (f"{SAMPLE} --init -2", "a file or a radius"),
        (f"{SAMPLE} --device gpu", "--device must be auto|cpu"),
        (f"{SAMPLE} --moves 2", "--moves has no meaning for --algorithm nuts"),
        (f"{SAMPLE} --max-depth 5 --algorithm metropolis", "--max-depth has no meaning for"),
        (f"{SAMPLE} --trajectory-length 2", "no meaning for --algorithm nuts; it is for hmc"),
        (f"{SAMPLE} --algorithm hmc --exhaustion 1", "it is for xhmc"),
        (f"{SAMPLE} --algorithm metropolis --metric low-rank", "needs gradients"),
        (f"{SAMPLE} --superchains 3", "--superchains 3 does not divide --chains 4"),
        (f"{SAMPLE} --time-limit 2:30", "seconds above 0, [D-]H:MM:SS or none, not '2:30'"),
        ("devices m.stan", "devices takes no file"),
    ],
)
def test_a_wrong_command_line_is_explained(line, message):
    assert message in the_error(leapshard(*line.split(), status=2))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_manual_list_every_option(command):
    assert command in leapshard("--help").stdout
    options = re.findall(r"^  (--[a-z-]+)", leapshard(command, "--help").stdout, re.MULTILINE)
    manual = (SOURCE_DIR / "docs" / "commands.md").read_text()
    assert options
    assert [option for option in options if f"`{option}" not in manual] == []


@pytest.mark.skipif(SANITIZED, reason="needs many quick runs")
def test_runs_without_mpirun_can_start_together(tmp_path):
    (tmp_path / "model.stan").write_text("parameters { real a; } model { a ~ normal(0, 1); }")
    (tmp_path / "points.json").write_text("[[2]]")

    def gradient(_):
        done = leapshard("logp", "model.stan", "--at", "points.json", cwd=tmp_path)
        return json.loads(done.stdout)[0]["gradient"]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(gradient, range(120))) == [[-2]] * 120


def test_data_files_merge_and_may_come_before_the_program(tmp_path):
    data = regression_data(5)
    case = Case(tmp_path, REGRESSION, data)
    at = case.write("points.json", [[1, 2]])
    parts = [case.write(f"{name}.json", {name: value}) for name, value in data.items()]
    words = ["--data", parts[0], f"--at={at}", "--data", *parts[1:], tmp_path / "model.stan"]
    assert leapshard("logp", *words).stdout == case.run("logp", "--at", at).stdout


def test_explain_prints_each_form(tmp_path):
    case = Case(tmp_path, REGRESSION, regression_data(5))
    texts = [case.run("explain", *flags).stdout for flags in [[], ["--emit=ir"], ["--emit=c"]]]
    assert ["#include" in text for text in texts] == [False, False, True]
    assert all(texts)
    assert texts[0] != texts[1]


def test_initial_values_may_be_partial(tmp_path):
    """b's bound is drawn at random, and is often above the value given for b."""
    case = Case(tmp_path, BOUNDED)
    initial = case.write("init.json", {"b": -0.5, "c": [3, 4], "cc": 1})
    result = case.sample(*STILL, "--init", initial, "--shards", 2, ranks=2)
    assert result.stderr.count("'cc', which is not a parameter; did you mean 'c'?") == 1
    np.testing.assert_allclose(case.read("posterior/b"), -0.5, atol=1e-6)
    np.testing.assert_allclose(case.read("posterior/c")[:, 0], [[3, 4]] * 4, atol=1e-6)
    assert len(set(case.read("posterior/a").round(4).ravel())) == 4

    result = case.sample("--init", case.write("init.json", {"c": [3, -4]}), status=2)
    assert "--init" in the_error(result)
    assert "c[2]" in the_error(result)


def test_initial_radius(tmp_path):
    case = Case(tmp_path, BOUNDED)
    case.sample(*STILL, "--init", 0)
    np.testing.assert_allclose(case.read("posterior/c"), 1, atol=1e-6)
    case.sample(*STILL, "--init", 0.5, "--chains", 64)
    assert 0.4 < np.abs(case.read("posterior/a")).max() < 0.5


def test_a_start_is_tried_again_until_it_is_finite(tmp_path):
    case = Case(tmp_path, 'parameters { real x; } model { if (x < 1.5) reject("low"); }')
    case.sample(*STILL)
    assert (case.read("posterior/x") > 1.5).all()
    assert "in 1 try" in the_error(case.sample("--init", 0, status=2))
    result = case.run("logp", "--at", case.write("points.json", [[0], [2]]))
    assert [point["lp"] for point in json.loads(result.stdout)] == ["-Inf", 0]
    assert result.stderr.count("rejected point 1") == 1


def test_thinning_keeps_every_kth_draw(tmp_path):
    case = Case(tmp_path, BOUNDED)
    case.sample("--warmup", 100, "--draws", 30)
    every = case.read("posterior/c")
    case.sample("--warmup", 100, "--draws", 10, "--thin", 3)
    assert np.array_equal(case.read("posterior/c"), every[:, 2::3])


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds freed memory back")
def test_memory_does_not_grow_with_the_draws(tmp_path):
    """A process's peak includes its parent's at the time, so the parent is a small one."""
    case = Case(tmp_path, "generated quantities { real z = normal_rng(3, 1); }")
    case.sample()  # fills the cache
    report = "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
    peaks_kb = []
    for n_draws in [10000, 200000]:
        words = case.sample_words("--threads", 1, "--draws", n_draws)
        result = run([sys.executable, "-c", report, LEAPSHARD, *words])
        peaks_kb.append(int(result.stdout.split()[-1]))
    assert "uses 1 draw in 20;" in result.stderr
    assert peaks_kb[1] < peaks_kb[0] + 10000


def test_a_run_without_a_seed_records_a_new_one(tmp_path):
    case = Case(tmp_path, BOUNDED)
    leapshard(*case.sample_words(*STILL), ranks=2)
    seed, draws = case.attribute("seed"), case.read("posterior/a")
    case.sample(*STILL, "--seed", seed)
    np.testing.assert_allclose(case.read("posterior/a"), draws)
    leapshard(*case.sample_words(*STILL))
    assert case.attribute("seed") != seed


def test_a_program_without_parameters_simulates(tmp_path):
    case = Case(tmp_path, "generated quantities { real z = normal_rng(3, 1); }")
    case.sample(ranks=2)
    z = case.read("posterior/z")
    assert z.shape == (4, 1000)
    assert len(np.unique(z)) == z.size
    assert abs(z.mean() - 3) < 4 / np.sqrt(z.size)


def test_rejected_generated_quantities_are_nan_and_counted(tmp_path):
    case = Case(
        tmp_path,
        """parameters { real x; } model { x ~ normal(0, 1); }
        generated quantities { real root; if (x < 0) reject("negative"); root = sqrt(x); }""",
    )
    result = case.sample("--draws", 100, ranks=2)
    x, root = case.read("posterior/x"), case.read("posterior/root")
    assert np.array_equal(np.isnan(root), x < 0)
    assert result.stderr.count(f"generated quantities of {(x < 0).sum()} of 400 draws") == 1
    assert "negative" in result.stderr


def test_a_poor_run_is_warned_of(tmp_path):
    case = Case(
        tmp_path,
        """parameters { real v; vector[30] x; }
        model { v ~ normal(0, 3); x ~ normal(0, exp(v)); }""",
    )
    result = case.sample(
        "--no-reparam", "--max-depth", 3, "--target-accept", 0.3, "--draws", 300, ranks=2
    )
    n_divergent = case.read("sample_stats/diverging").sum()
    n_deep = (case.read("sample_stats/tree_depth") == 3).sum()
    assert f"warning: {n_divergent} of 1200 iterations diverged" in result.stderr
    assert f"warning: {n_deep} of 1200 iterations reached the maximum tree depth" in result.stderr
    for kind in ["R-hat", "bulk ESS", "tail ESS"]:
        assert f"warning: {kind} is" in result.stderr
    assert len(result.stdout.splitlines()) < 25


TROUBLED = """
data { real spread; }
parameters { real v; vector[100] x; }
model { v ~ normal(0, spread); x ~ normal(0, exp(v)); }
generated quantities { if (x[1] < 0) reject("<negative>"); real root = sqrt(x[1]); }
"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--max-depth", 3, "--thin", 2], ["E-BFMI is under", "of 1200 iterations reached"]),
        (["--warmup", 0, "--step-size", 1000], ["4 of 4 chains never moved", "600 of 600 iter"]),
        (["--until-ess", 1000], ["before --until-ess", "NaN or infinite", "<negative>"]),
    ],
)
def test_a_run_warns_of_what_its_report_finds(tmp_path, options, expected):
    case = Case(tmp_path, TROUBLED, {"spread": 1})
    closing = case.sample("--no-reparam", "--draws", 150, *options).stderr.partition("\nwrote ")[2]
    warnings = closing.split("\nwarning: ")[1:]
    assert all(any(text in warning for warning in warnings) for text in expected), warnings
    leapshard("report", case.trace)
    page = case.trace.with_suffix(".html").read_text()
    assert "<negative>" not in page
    items = re.findall(r"<li>(.*?)</li>", page.split("</section>")[0], re.DOTALL)
    findings = [html.unescape(re.sub(r"<.*?>", "", item)) for item in items]
    assert [re.sub(r"\W", "", text).lower() for text in findings] == [
        re.sub(r"\W", "", text).lower() for text in warnings
    ]


@pytest.mark.parametrize("ranks", [None, 2])
def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(tmp_path, ranks):
    case = Case(tmp_path, REGRESSION, regression_data(5))
    command = launch(["timeout", 60, *launch([LEAPSHARD, *case.sample_words()], ranks)])
    ours, theirs = pty.openpty()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that its last user has gone
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert re.search(rb"\rsampling \[#{20}\] 100%, \S+ spent, 0:00 left, \d+ divergence", shown)

    log = subprocess.run(command, stdin=quiet, capture_output=True, check=True).stderr
    assert re.search(rb"^sampling 100%, \S+ spent, 0:00 left, \d+ divergence", log, re.MULTILINE)
    assert b"\r" not in log
    assert b"\x1b" not in log
