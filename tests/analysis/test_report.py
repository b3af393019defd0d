"""Reports, as headless Chromium lays them out."""

import fcntl
import html
import json
import re
import shutil
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlencode

import arviz
import h5py
import numpy as np
import pytest

from support import SANITIZED, leapshard, run

pytestmark = pytest.mark.filterwarnings("ignore")

LABELS = ["<script>alert(1)</script>", "\"'><img src=x onerror=alert(1)>", "R&amp;D -->", "Århus"]
FUNNEL = """// </pre><script>alert(1)</script>
data { int N, J; array[N] int<lower=1, upper=J> group; vector[N] y; }
parameters { real<lower=0> tau; vector[J] theta; }
model { tau ~ normal(0, 3); theta ~ normal(0, tau); y ~ normal(theta[group], 30); }
"""
FUNNEL_NAME = "<b>funnel&.h5"


def save(path, posterior, stats=None, **attributes):
    with h5py.File(path, "w") as file:
        for group, variables in [("posterior", posterior), ("sample_stats", stats or {})]:
            for name, values in variables.items():
                file[f"{group}/{name}"] = values
        file.attrs.update(attributes)
    return path


def sample_funnel(folder):
    (folder / "funnel.stan").write_text(FUNNEL)
    cells = ['"' + label.replace('"', '""') + f'",{i}' for i, label in enumerate(LABELS * 3)]
    (folder / "data.csv").write_text("\n".join(["group,y", *cells]))
    inputs = [folder / "funnel.stan", "--data", folder / "data.csv", "-o", folder / FUNNEL_NAME]
    flags = ["--seed", 1, "--draws", 300, "--warmup", 150, "--target-accept", 0.5, "--shards", 2]
    leapshard("sample", *inputs, *flags, "--no-reparam", ranks=2)
    return folder / FUNNEL_NAME


def unfinished(source, path, n_committed):
    shutil.copy(source, path)
    with h5py.File(path, "a") as file:
        file.attrs["is_finished"] = 0
        file["committed_draws"][()] = n_committed
    return path


def synthetic_traces(folder):
    rng = np.random.default_rng(1)
    normal = rng.normal(size=(4, 500))
    wide = rng.normal(size=(2, 20, 100_000)).astype(np.float32)
    wide[0, :, 77_776] += 50
    wide[:, :, 77_776] += np.arange(20)
    spike = np.where(np.arange(2000).reshape(4, 500) == 1250, 9.0, normal)
    awkward = {
        "narrow": 1e9 + 1e-3 * normal,
        "huge": 1e300 * normal,
        "heavy": rng.standard_cauchy((4, 500)),
        "rare": (normal > 2.5).astype(int),
        "constant": np.ones((4, 500)),
        "gaps": np.where(normal > 2, np.nan, np.where(normal < -2, -np.inf, normal)),
        "nothing": np.full((4, 500), np.nan),
        "<i>" + "long" * 50: normal,
    }
    many = rng.normal(size=(200, 30))
    many[137] += 9
    # Rank 0 computes for 6 s and spends 1 s in the all-reduce, where rank 1 also waits 4 s for it.
    times = {"setup": [1, 1], "kernel": [6, 2], "sampler": [0, 0], "reduce": [1, 5]}
    times |= {"values": [0, 0], "output": [2, 0], "waiting": [0, 2]}
    times = {f"{part}_us": np.array(seconds) * 10**6 for part, seconds in times.items()}
    marked = {"diverging": spike == 9}
    apart = {"x": normal + np.arange(4)[:, None] * 20}
    stuck = {"lp": np.zeros((1, 50)), "acceptance_rate": np.zeros((1, 50))}
    stuck["n_steps"] = np.ones((1, 50))
    approximate = {"lp": normal, "log_q": normal / 2}
    return {
        "good": [save(folder / "good.h5", {"x": normal}, ranks=2, shards=2, **times)],
        "spike": [save(folder / "spike.h5", {"x": spike, "y": -spike}, marked)],
        "apart": [save(folder / "apart.h5", apart)],
        "wide": [save(folder / "wide.h5", {"x": wide}), "--show", "x[99999]"],
        "awkward": [save(folder / "awkward.h5", awkward), "--show", "constant"],
        "many": [save(folder / "many.h5", {"x": many})],
        "stuck": [save(folder / "stuck.h5", {"x": np.ones((1, 50))}, stuck)],
        "single": [save(folder / "single.h5", {"x": np.ones((1, 1))})],
        "laplace": [save(folder / "laplace.h5", {"x": normal}, approximate, algorithm="laplace")],
    }


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    funnel = sample_funnel(folder)
    cases = {"funnel": [funnel], **synthetic_traces(folder)}
    for name, count in {"stopped": 300, "killed": 100, "live": 100, "warming": 0}.items():
        cases[name] = [unfinished(funnel, folder / f"{name}.h5", count)]
    with open(folder / ".live.h5.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, words in cases.items():
            leapshard("report", *words, "-o", folder / f"{name}.html")
    return {name: words[0] for name, words in cases.items()}


@pytest.fixture(scope="module")
def pages(traces):
    browser = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if SANITIZED or not browser:
        pytest.skip("needs Chromium, and the build without sanitizers has looked")
    folder = traces["good"].parent
    query = urlencode({name: (folder / f"{name}.html").as_uri() for name in traces})
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files"]
    inspector = Path(__file__).with_name("inspect_pages.html").as_uri()
    profile = f"--user-data-dir={folder / 'profile'}"
    dom = run([browser, *flags, profile, "--dump-dom", f"{inspector}?{query}"]).stdout
    found = json.loads(html.unescape(re.search(r'<pre id="out">(.*?)</pre>', dom, re.S)[1]))
    assert found.keys() == traces.keys()
    return found


def plots_of(page, kind):
    return [plot for plot in page["plots"] if plot["kind"] == kind]


def paths_of(plot, kind):
    return [path for path in plot["paths"] if kind in path["kind"].split()]


def read_off(plot, pixel, *, is_vertical):
    """The value at a pixel, as a reader would take it from the ticks."""
    ticks = [tick for tick in plot["ticks"] if tick["isVertical"] == is_vertical]
    line = np.polyfit([t["at"] for t in ticks], [t["value"] for t in ticks], 1)
    return np.polyval(line, pixel)


def test_every_page_is_small_inert_and_laid_out(traces, pages):
    for name, page in pages.items():
        source = (traces["good"].parent / f"{name}.html").read_text()
        assert len(source) < 500_000 and page["height"] < 8000, name
        assert not re.search(r'd="[^"]*(nan|inf)', source), name
        assert page["loaded"] == 0 and page["overflows"] == [], name
        assert not {"script", "img", "a", "link", "iframe"} & set(page["tags"]), name
        assert not {"src", "href", "onerror"} & set(page["attributes"]), name
        for plot in page["plots"]:
            for left, top, right, bottom in (mark["box"] for mark in plot["paths"] + plot["ticks"]):
                assert -1 <= left <= right <= plot["size"][0] + 1, (name, plot["kind"])
                assert -1 <= top <= bottom <= plot["size"][1] + 1, (name, plot["kind"])
            along = [tick["box"] for tick in plot["ticks"] if not tick["isVertical"]]
            assert all(a[2] < b[0] for a, b in pairwise(along)), name


def test_names_labels_and_the_program_stay_text(pages):
    page = pages["funnel"]
    assert page["title"] == FUNNEL_NAME and page["program"] == FUNNEL
    names = [row[0] for row in page["tables"]["scalars"][1:]]
    thetas = [f"theta[{i + 1}] {label}" for i, label in enumerate(sorted(LABELS))]
    assert names == ["tau", *thetas, "lp"]
    assert ("<i>" + "long" * 50)[:100] + "…" in pages["awkward"]["plotted"]


def test_a_run_has_every_section_with_arviz_s_numbers(traces, pages):
    page, trace = pages["funnel"], arviz.from_netcdf(traces["funnel"])
    assert " ".join(page["sections"]) == "verdict summary plots pairs energy chains time run"
    kinds = ["trace", "ranks", "density", "pair", "energy"]
    assert [len(plots_of(page, kind)) for kind in kinds] == [6, 6, 6, 10, 1]
    tau = dict(zip(*page["tables"]["scalars"][:2], strict=True))
    expected = arviz.summary(trace, var_names="tau", round_to="none")
    for column in ["mean", "sd", "ess_bulk", "r_hat"]:
        assert float(tau[column]) == pytest.approx(expected[column]["tau"], rel=0.03)
    chains = np.array(page["tables"]["chains"][1:], float)
    divergent = trace.sample_stats.diverging.values.sum(axis=1)
    np.testing.assert_array_equal(chains[:, 4], divergent)
    np.testing.assert_allclose(chains[:, 6], arviz.bfmi(trace), atol=0.0051)
    assert page["findings"][0].startswith(f"{divergent.sum()} of 1200 iterations diverged")
    assert "log10 tau" in page["tables"]["pairs"][-1]


@pytest.mark.parametrize(
    ("name", "verdict", "finding"),
    [
        ("spike", "Use these draws with care", "1 of 2000 iterations diverged"),
        ("apart", "Do not rely on these draws", "the chains disagree"),
        ("awkward", "Use these draws with care", "NaN or infinite for 2 of 8 scalars"),
        ("stuck", "Do not rely on these draws", "1 of 1 chains never moved"),
        ("single", "Do not rely on these draws", "too short to be checked"),
        ("laplace", "Use these draws with care", "normal approximation"),
        ("stopped", None, "The run stopped early"),
        ("killed", None, "The run was killed, with 100 of 300 draws"),
        ("live", None, "The run is still going, with 100 of 300 draws"),
        ("warming", "No draws yet", "with 0 of 300 draws"),
    ],
)
def test_verdicts(pages, name, verdict, finding):
    assert verdict in (None, pages[name]["verdict"])
    assert any(finding in text for text in pages[name]["findings"]), pages[name]["findings"]


def test_independent_draws_pass(pages):
    assert (pages["good"]["verdict"], pages["good"]["findings"]) == ("No sign of trouble", [])


def test_a_divergence_is_drawn_where_it_was(pages):
    trace = plots_of(pages["spike"], "trace")[0]
    tops = [read_off(trace, path["box"][1], is_vertical=True) for path in paths_of(trace, "trace")]
    assert tops[2] == pytest.approx(9, abs=0.15) and max(tops[:2] + tops[3:]) < 4.5
    rug = paths_of(trace, "divergent")[0]["box"]
    assert read_off(trace, rug[0], is_vertical=False) == pytest.approx(251, abs=2)
    (pair,) = plots_of(pages["spike"], "pair")
    left, top, right, bottom = paths_of(pair, "divergent")[0]["box"]
    x = read_off(pair, (left + right) / 2, is_vertical=False)
    assert abs(x) == pytest.approx(9, abs=0.1)
    assert read_off(pair, (top + bottom) / 2, is_vertical=True) == pytest.approx(-x, abs=0.15)


def test_ranks_and_densities_tell_chains_apart(pages):
    (ranks,), (density,) = (plots_of(pages["apart"], kind) for kind in ["ranks", "density"])
    for chain, path in enumerate(paths_of(ranks, "area")):
        *tops, base = map(float, re.findall(r"V([\d.]+)", path["d"]))
        assert [i for i, top in enumerate(tops) if top < base] == [*range(5 * chain, 5 * chain + 5)]
    for chain in range(4):
        points = np.array(paths_of(density, f"c{chain}")[0]["d"][1:].split(), float).reshape(-1, 2)
        peak = read_off(density, points[points[:, 1].argmin(), 0], is_vertical=False)
        assert peak == pytest.approx(20 * chain, abs=1.5)


def test_of_many_scalars_and_chains_the_chosen_and_the_worst_are_shown(pages):
    page = pages["wide"]
    names = [row[0] for row in page["tables"]["scalars"][1:]]
    assert names[:4] == ["Chosen", "x[99999]", "Worst mixed", "x[77777]"] and len(names) < 30
    assert page["plotted"][:2] == ["x[99999]", "x[77777]"]
    assert page["tables"]["variables"][1][:3] == ["x", "100,000", "100,000"]
    (trace,) = plots_of(pages["many"], "trace")
    bottoms = [read_off(trace, p["box"][3], is_vertical=True) for p in paths_of(trace, "trace")]
    assert len(bottoms) == 6 and max(bottoms) > 5


def test_a_wait_in_the_all_reduce_counts_as_imbalance(pages):
    seconds = {row[0]: float(row[1]) for row in pages["good"]["tables"]["parts"][1:]}
    expected = {"setup": 1, "kernel": 4, "sampler": 0, "all-reduce": 1, "values": 0, "I/O": 1}
    assert seconds == {**expected, "imbalance": 3}
    shares = np.array([[1, 6, 0, 1, 0, 2, 0], [1, 2, 0, 1, 0, 0, 6]]) / 10
    np.testing.assert_allclose(pages["good"]["bars"], shares, atol=0.005)
    assert "parts" in pages["stopped"]["tables"] and "parts" not in pages["live"]["tables"]


def test_a_run_measures_each_part_on_each_rank(traces):
    with h5py.File(traces["funnel"]) as file:
        for part in ["setup", "kernel", "sampler", "reduce", "values", "output", "waiting"]:
            times = file.attrs[f"{part}_us"]
            assert times.shape == (2,) and times[0] > 0, part


def test_a_report_replaces_only_a_report(tmp_path):
    trace = save(tmp_path / "fit.h5", {"x": np.zeros((1, 1))})
    for _ in range(2):
        assert leapshard("report", trace).stdout.startswith(f"{tmp_path / 'fit.html'}: ")
    page = (tmp_path / "fit.html").read_text()
    (tmp_path / "mine.html").write_text("mine")
    other = save(tmp_path / "other.h5", {"x": np.zeros((1, 1))})
    for flags, message in [
        (["-o", tmp_path / "mine.html"], "already exists"),
        (["-o", trace, "--overwrite"], "is also an input"),
        (["-o", other, "--overwrite"], "is an HDF5 file"),
        (["-o", tmp_path / "absent/a.html"], "folder does not exist"),
        (["--show", "y"], "--show names 'y'"),
    ]:
        assert message in leapshard("report", trace, *flags, status=2).stderr
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["fit.h5", "fit.html", "mine.html", "other.h5"]
    assert [(tmp_path / name).read_text() for name in ["fit.html", "mine.html"]] == [page, "mine"]
