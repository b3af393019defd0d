"""Row-long output on the simulated GPU."""

import json
import re
import sys

import numpy as np
import pytest
from scipy import stats
from test_engine import GpuCase, slow, the_message

from mpi.resuming import Resumable
from support import HAS_SIMULATOR, SIMULATE, SOURCE_DIR, leapshard

sys.path.insert(0, str(SOURCE_DIR / "tests/gpu/hardware"))
from correctness import PREDICTING

pytestmark = pytest.mark.skipif(not HAS_SIMULATOR, reason="built without CUDA or NCCL")

SHORT = ["--chains", 1, "--warmup", 0, "--step-size", 0.002, "--max-depth", 2, "--init", 0.5]
SMALL = """
data { int N; vector[N] y; vector[N] scale; }
parameters { real a; }
transformed parameters { vector[N] error = y - a; }
model { error ~ std_normal(); }
generated quantities { array[N] real y_rep = normal_rng(a, scale); }
"""


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "0")


def make_data(n_rows):
    rng = np.random.default_rng(n_rows)
    return {
        "N": n_rows,
        "M": 1,
        "G": 3,
        "H": 600 if n_rows < 5 else 40,
        "x": rng.uniform(-0.5, 0.5, n_rows),
        "y": rng.normal(0, 1, n_rows),
        "scale": rng.uniform(0.1, 2, n_rows),
        "group": rng.integers(1, 4, n_rows),
        "few": np.array([0.7]),
    }


def listed(data):
    return {name: np.asarray(value).tolist() for name, value in data.items()}


def small(folder, n_rows, bad_rows=()):
    scale = [-n if n in bad_rows else 1 for n in range(1, n_rows + 1)]
    return GpuCase(folder, SMALL, {"N": n_rows, "y": [0.5] * n_rows, "scale": scale})


def count(case, key, rank=0):
    return sum(call.get(key, 0) for call in case.calls(rank))


def count_loops(case, rank=0):
    kernels = [name for call in case.calls(rank) for name in call.get("kernels", {})]
    return sum(name.startswith("leap_draw_") for name in kernels)


def reference(d, b, y_rep, counts):
    def by_group(terms):
        return np.bincount(d["group"] - 1, terms, minlength=3)

    x, mu = d["x"], b[0] + b[1] * d["x"]
    log_lik = stats.norm.logpdf(d["y"], mu)
    with np.errstate(invalid="ignore"):
        extreme = np.choose(d["group"] - 1, [1e300 * x, np.full_like(x, -np.inf), np.log(x)])
    return {
        "mu": mu,
        "log_lik": log_lik,
        "partly": np.where(x > 0, mu, np.nan),
        "powers": sum(h * mu**h for h in range(1, d["H"] + 1)),
        "by_group": 1 + by_group(mu),
        "tiny": by_group(np.exp(log_lik - 600)),
        "extreme": by_group(extreme),
        "n_above": 7 + by_group(d["y"] > mu),
        "start": 5 + mu.sum(),
        "bounds": [y_rep.min(), y_rep.max(), counts.min(), counts.max()],
        "total": counts.sum(),
        "spread": y_rep.std(ddof=1),
        "few_rep": d["few"] * b[1],
        "few_total": d["few"].sum() * b[1],
        "back": np.exp(y_rep / 8) + log_lik,
        "narrow": np.outer(1 + by_group(mu), d["few"] * b[1]),
        "wide": np.outer(1 + by_group(mu), mu),
    }


@pytest.mark.parametrize(
    ("n_rows", "shards"),
    [
        pytest.param(1001, 1, marks=slow),
        (1001, 3),
        pytest.param(4, 5, marks=slow, id="empty shard"),
    ],
)
def test_values_are_numpys_and_random_numbers_the_cpus(tmp_path, monkeypatch, n_rows, shards):
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "100" if n_rows > 100 else "0")
    data = make_data(n_rows)
    case = GpuCase(tmp_path, PREDICTING, listed(data))
    case.sample(*SHORT, "--draws", 3, "--device", "cpu")
    y_rep, counts = case.read("posterior/y_rep"), case.read("posterior/counts")
    case.simulate(*SHORT, "--draws", 3, shards=shards, multiprocessors=1, seed=n_rows + shards)
    for rank in range(shards):
        assert count_loops(case, rank) >= 3 * 10 if rank < n_rows else not count_loops(case, rank)
    np.testing.assert_allclose(case.read("posterior/y_rep"), y_rep, atol=1e-10, equal_nan=False)
    np.testing.assert_array_equal(case.read("posterior/counts"), counts)
    for draw in range(3):
        given = [case.read(f"posterior/{name}")[0, draw] for name in ["b", "y_rep", "counts"]]
        for name, expected in reference(data, *given).items():
            group = "log_likelihood" if name == "log_lik" else "posterior"
            found = case.read(f"{group}/{name}")[0, draw]
            np.testing.assert_allclose(found, expected, rtol=1e-9, err_msg=name)


def test_totals_by_group_stay_on_the_gpu_when_a_loop_over_groups_reads_them(tmp_path):
    program = """\
data { int N; int G; vector[N] y; array[N] int g; vector[G] counts; }
parameters { vector[G] a; }
model { y ~ normal(a[g], 1); }
generated quantities {
  vector[G] total = rep_vector(0, G);
  for (n in 1:N) total[g[n]] += normal_rng(a[g[n]], 1);
  vector[G] means = total ./ counts;
}"""
    data = {"N": 6, "G": 2, "y": [0.5] * 6, "g": [1, 2] * 3, "counts": [3, 3]}
    case = GpuCase(tmp_path, program, data)
    assert ":6: on the GPU" in leapshard("explain", *case.inputs).stdout


def test_explain_says_where_each_loop_runs(tmp_path):
    case = GpuCase(tmp_path, PREDICTING, listed(make_data(50)))
    places = dict(re.findall(r"stan:(\d+): on the (.*)", leapshard("explain", *case.inputs).stdout))
    found = {PREDICTING.splitlines()[int(n) - 1].strip(): place for n, place in places.items()}
    assert found.pop("for (n in 1:N) eighth[n] = halve(y_rep[n], 3);") == (
        "host, because halve is recursive, so it cannot run on a GPU"
    )
    assert "for (n in 1:N) {" in found and set(found.values()) == {"GPU"}


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("for (n in 1:N) { z[n] = a * y[n]; print(z[n]); }", "it prints"),
        ("z[1] = a; for (n in 2:N) z[n] = a * z[n - 1] + y[n];", "the shards do not divide it"),
        (
            "for (n in 1:N) { vector[n] w = rep_vector(a, n); z[n] = sort_asc(w)[1] * y[n]; }",
            r"the size of \w+ is not known before the draw",
        ),
        (
            "for (k in 1:K) { for (n in 1:N) z[n] += a * k * y[n]; z[k] = 0; }",
            "a loop around it also uses z on the host",
        ),
    ],
)
def test_explain_says_why_a_loop_stays_on_the_host(tmp_path, statements, reason):
    program = f"""data {{ int N; int K; vector[N] y; }} parameters {{ real a; }}
    model {{ y ~ normal(a, 1); }} generated quantities {{ vector[N] z; {statements} }}"""
    case = GpuCase(tmp_path, program, {"N": 50, "K": 20, "y": [1] * 50})
    assert re.search(f"on the host, because {reason}", leapshard("explain", *case.inputs).stdout)


@pytest.mark.parametrize("shards", [1, pytest.param(3, marks=slow)])
def test_the_first_row_that_fails_gives_the_message(tmp_path, always, shards):
    case = small(tmp_path, 3001, bad_rows=range(1900, 3001, 7))
    on_cpu = case.sample(*SHORT, "--draws", 2, "--device", "cpu").stderr
    on_gpu = case.simulate(*SHORT, "--draws", 2, shards=shards, multiprocessors=1).stderr
    (message,) = re.findall(r"normal_rng: .* is -1900,.*", on_cpu)
    assert message in on_gpu and count_loops(case)
    assert np.isnan(case.read("posterior/y_rep")).all()
    errors = case.read("posterior/error") + case.read("posterior/a")[..., None]
    np.testing.assert_allclose(errors, 0.5)


@slow
def test_a_draw_only_brings_back_its_rows(tmp_path):
    n_rows, totals = 10_000, []
    case = small(tmp_path, n_rows)
    keys = ["allocations", "host_allocations", "upload_bytes", "download_bytes"]
    for n_draws in [2, 5]:
        case.simulate(*SHORT, "--draws", n_draws, kernel_us=20_000)
        totals.append({key: count(case, key) for key in keys} | {"loops": count_loops(case)})
    each = {key: (totals[1][key] - totals[0][key]) / 3 for key in totals[0]}
    assert each["allocations"] == each["host_allocations"] == each["upload_bytes"] == 0
    assert each["loops"] >= 2
    assert 2 * 8 * n_rows < each["download_bytes"] < 2.1 * 8 * n_rows
    assert 2 * 4 * n_rows < totals[0]["upload_bytes"] < 2.5 * 4 * n_rows  # y and scale, as floats
    assert not case.while_sampling()["allocations"]

    needed = count(case, "allocation_bytes")
    error = the_message(case.simulate(*SHORT, memory=needed - 8 * n_rows, status=2))
    counted, ranks = re.search(r"(\d+) bytes needed.*About (\d+) ranks", error).groups()
    assert int(counted) == pytest.approx(needed, rel=0.01) and ranks == "2"


@slow
def test_too_few_rows_stay_on_the_host(tmp_path, monkeypatch):
    case = small(tmp_path, 9_999)
    case.simulate(*SHORT, "--draws", 1, kernel_us=20_000)
    assert count_loops(case) == 0 and np.isfinite(case.read("posterior/y_rep")).all()
    monkeypatch.setenv("LEAPSHARD_GPU_ROWS", "many")
    assert "LEAPSHARD_GPU_ROWS" in the_message(case.simulate(*SHORT, status=2))


@slow
@pytest.mark.parametrize("shards", [1, 2])
def test_a_failure_in_a_draw_ends_the_run(tmp_path, always, shards):
    case = small(tmp_path, 300)
    counters = tmp_path / "counters"
    counters.mkdir()
    case.simulate(*SHORT, "--draws", 2, shards=shards, kernel_us=20_000, counters=counters)
    (path,) = counters.glob(f"rank{shards - 1}-*.json")
    launched = [c["kernels"] for c in case.calls(shards - 1) if c["call"] == "cuLaunchKernel"]
    n_later = launched[::-1].index({"leap_draw_0": 1})
    last = json.loads(path.read_text())["calls"]["cuLaunchKernel"] - n_later
    fail = f"cuLaunchKernel:{last}@{shards - 1}"
    done = case.simulate(*SHORT, "--draws", 2, shards=shards, kernel_us=20_000, fail=fail, status=1)
    assert "cuLaunchKernel" in done.stderr


@slow
def test_a_resumed_run_has_the_same_rows(tmp_path, always):
    settings = {"--device": "cuda", "--warmup": 5, "--draws": 8, "--max-depth": 2}
    data = {"N": 200, "y": [0.5] * 200, "scale": [1] * 200}
    case = Resumable(tmp_path, settings, program=SMALL, data=data)
    case.wrapper = ["env", "LEAP_SIM_KERNEL_US=10000", SIMULATE]
    whole = case.run_whole()
    case.stop_after(0.3)
    case.resume({})
    assert np.isfinite(whole["posterior/y_rep"]).all()
    np.testing.assert_equal(case.result(), whole)


@slow
def test_rows_beyond_the_pinned_buffer_cross_both_ways(tmp_path):
    """A sum of 2^20 + 1 rows, too, over more blocks than a block has threads."""
    program = """
    functions { real same(real x, int n) { if (n == 0) return x; return same(x, n - 1); } }
    data { int N; int M; vector[M] y; vector[N] x; }
    parameters { real a; } model { y ~ normal(a, 1); }
    generated quantities {
      vector[N] z;
      for (n in 1:N) z[n] = same(a + x[n], 1);
      vector[N] w = z * 2;
      real total = sum(w);
    }"""
    x = np.arange(2**20 + 1) % 1013
    case = GpuCase(tmp_path, program, {"N": len(x), "M": 1, "y": [0], "x": x.tolist()})
    case.simulate(*SHORT, "--draws", 1, multiprocessors=20, kernel_us=20_000)
    expected = 2 * (case.read("posterior/a")[0, 0] + x)
    assert count(case, "upload_bytes") > 8 * len(x) and count_loops(case)
    np.testing.assert_allclose(case.read("posterior/w")[0, 0], expected, rtol=1e-14)
    assert case.read("posterior/total")[0, 0] == pytest.approx(expected.sum(), rel=1e-12)
