"""The summary against ArviZ and NumPy."""

import csv
import json

import arviz
import h5py
import numpy as np
import pytest
import scipy.signal

from support import BUILD_DIR, LEAPSHARD, SANITIZED, leapshard, run

SUMMARISE = BUILD_DIR / "tests" / "analysis" / "summarise"
WRITE_TRACE = BUILD_DIR / "tests" / "io" / "write_trace"
FROM_ARVIZ = ["mean", "sd", "mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat"]
SHAPES = {"s": (), "m": (3, 3000), "t.1": (), "t.2": (1,)}

pytestmark = pytest.mark.filterwarnings("ignore")


def summarise(path, *arguments):
    return run([SUMMARISE, path, *arguments]).stdout


def save(path, **variables):
    arviz.from_dict(posterior=variables).to_netcdf(path)
    return path


def autoregression(rng, phi, shape):
    return scipy.signal.lfilter([1], [1, -phi], rng.normal(size=shape))


def awkward_draws(n_chains, n_draws):
    rng = np.random.default_rng([n_chains, n_draws])
    shape = (n_chains, n_draws)
    chain, draw = np.indices(shape)
    normal = rng.normal(size=shape)
    repeats = np.maximum.accumulate(np.where(rng.random(shape) < 0.2, draw, 0), axis=1)
    return {
        "independent": normal,
        "correlated": autoregression(rng, 0.9, shape),
        "wandering": autoregression(rng, 0.999, shape),
        "antithetic": autoregression(rng, -0.8, shape),
        "apart": normal + 3 * chain,
        "unequal": normal * (1 + chain),
        "heavy": rng.standard_cauchy(shape),
        "narrow": 1e6 + 1e-2 * normal,
        "tiny": 1e-9 * autoregression(rng, 0.5, shape),
        "rejections": np.take_along_axis(normal, repeats, axis=1),
        "counts": rng.poisson(3, shape),
        "rounded": np.round(normal, 1),
        "rare": (rng.random(shape) < 0.02).astype(int),
        "constant": np.full(shape, 2.0),
        "gap": np.where((chain == 0) & (draw == 0), np.nan, normal),
        "infinite": np.where((chain == 0) & (draw == 0), np.inf, normal),
    }


@pytest.mark.parametrize(
    ("n_chains", "n_draws"),
    [(4, 1000), (3, 777), (1, 501), (2, 1), (2, 3), (2, 4), (4, 5), (3, 11), (2, 14), (64, 20)],
)
def test_statistics_agree_with_arviz(tmp_path, n_chains, n_draws):
    variables = awkward_draws(n_chains, n_draws)
    got = json.loads(summarise(save(tmp_path / "trace.nc", **variables), "json"))
    assert list(got) == list(variables)
    for name, key, value in arviz_statistics(variables):
        close = pytest.approx(value, rel=1e-7, abs=1e-17, nan_ok=True)
        assert float(got[name][key]) == close, (name, key)


def arviz_statistics(variables):
    expected = arviz.summary(arviz.from_dict(posterior=variables), round_to="none")
    for name, draws in variables.items():
        wanted = {key: expected[key][name] for key in FROM_ARVIZ}
        if name != "infinite":
            quantiles = np.quantile(draws, [0.05, 0.5, 0.95])
            wanted.update(zip(["q5", "q50", "q95"], quantiles, strict=True))
        yield from ((name, key, value) for key, value in wanted.items())


@pytest.mark.parametrize(("n_chains", "n_draws", "ranks"), [(14, 601, 5), (200, 20, 3)])
def test_ranks_that_divide_the_chains_agree_with_arviz(tmp_path, n_chains, n_draws, ranks):
    """The scalars are elements of one vector, so that they are worked on together."""
    variables = awkward_draws(n_chains, n_draws)
    x = np.stack(list(variables.values()), axis=-1)
    is_stuck, is_slow = np.arange(n_chains) % 5 == 4, np.arange(n_chains) % 3 == 1
    stats = {
        "lp": np.where(is_stuck[:, None], 0, variables["independent"]),
        "acceptance_rate": np.zeros((n_chains, n_draws)),
        "n_steps": np.ones((n_chains, n_draws)),
        "energy": variables["independent"] + 100 * is_slow[:, None] * np.arange(n_draws),
        "diverging": variables["rare"],
    }
    path = tmp_path / "trace.nc"
    arviz.from_dict(posterior={"x": x}, sample_stats=stats).to_netcdf(path)
    with h5py.File(path, "a") as file:
        file.attrs["superchains"] = 2
    table, counts = run([SUMMARISE, path, "divided"], ranks=ranks).stdout.rsplit("}", 1)
    assert counts.split() == [str(a.sum()) for a in (variables["rare"], is_stuck, is_slow)]
    got = dict(zip(variables, json.loads(table + "}").values(), strict=True))
    for name, key, value in arviz_statistics(variables):
        tolerance = {"ess_bulk": 0.01, "r_hat": 0.05 * abs(1 - 1 / value) + 1e-4}.get(key, 1e-7)
        close = pytest.approx(value, rel=np.nan_to_num(tolerance), abs=1e-17, nan_ok=True)
        assert float(got[name][key]) == close, (name, key)
    for name in ["correlated", "apart"]:
        draws = variables[name].reshape(2, -1, n_draws)
        means = draws.mean(-1)
        within = draws.var(-1, ddof=1).mean() + means.var(-1, ddof=1).mean()
        nested = np.sqrt(1 + means.mean(-1).var(ddof=1) / within)
        assert got[name]["r_hat_nested"] == pytest.approx(nested, rel=1e-12)


def test_chains_stuck_at_different_values_have_infinite_r_hat(tmp_path):
    path = save(tmp_path / "trace.nc", x=np.repeat([[0.1], [0.7]], 100, axis=1))
    assert json.loads(summarise(path, "json"))["x"]["r_hat"] == "Inf"


def test_names_blocks_and_committed_draws(tmp_path):
    path = tmp_path / "trace.h5"
    variables = ["par:draw", "real:m:2:2100", "int:gap", "real:t:3:30:41", "real:log_lik:2"]
    run([WRITE_TRACE, path, 2, 10, "new", *variables])
    with h5py.File(path, "a") as file:
        file["committed_draws"][()] = 6
    got = json.loads(summarise(path, "json"))

    def names(name, *shape):
        return [f"{name}[{','.join(str(i + 1) for i in index)}]" for index in np.ndindex(shape)]

    in_order = ["draw", *names("m", 2, 2100), "gap", *names("t", 3, 30, 41), *names("log_lik", 2)]
    assert list(got) == in_order
    means = [1e10 / 2 + 1e5 * 2.5 + offset for offset in range(len(in_order))]
    means[in_order.index("gap")] = "NaN"
    assert [row["mean"] for row in got.values()] == means


def test_csv_and_table_show_what_json_does(tmp_path):
    normal = np.random.default_rng(1).normal(size=(2, 50, 1, 2))
    variables = {"theta": normal, "narrow": 1234.5 + 1e-4 * normal[:, :, 0, 0]}
    path = save(tmp_path / "trace.nc", **variables, **{'a"b': np.ones((2, 50))})
    exact = json.loads(summarise(path, "json"))
    rows = {row.pop("name"): row for row in csv.DictReader(summarise(path, "csv").splitlines())}
    header, *lines = summarise(path, "table").splitlines()
    assert {len(line) for line in lines} == {len(header)}
    table = {line.split()[0]: line.split()[1:] for line in lines}
    assert list(rows) == list(table) == ["theta[1,1]", "theta[1,2]", "narrow", 'a"b']
    for name, row in exact.items():
        assert list(row) == list(rows[name]) == header.split()[1:]
        values = np.array(list(row.values()), float)
        np.testing.assert_array_equal(np.array(list(rows[name].values()), float), values)
        np.testing.assert_allclose(np.array(table[name], float), values, rtol=0.02)
    assert float(table["narrow"][0]) == pytest.approx(exact["narrow"]["mean"], abs=1e-5)


def test_closing_summary_is_bounded_and_finds_the_worst(tmp_path):
    path = tmp_path / "trace.h5"
    run([WRITE_TRACE, path, 2, 200, "new", "real:g:50", "par:u:50", "par:s", "real:log_lik:9"])
    rng = np.random.default_rng(2)
    with h5py.File(path, "a") as file:
        for name in ["g", "u", "s"]:
            del file["posterior"][name].attrs["checksums"]
        for name in ["g", "u"]:
            file["posterior"][name][...] = rng.normal(size=(2, 200, 50))
        file["posterior/s"][...] = 1
        file["posterior/u"][0, :, 7] += 5
        file["posterior/g"][0, :, 3] += 50
        file["posterior/g"][:, :, 3] += np.arange(200) / 5

    *table, more, findings = summarise(path, "brief", 20, 4).splitlines()
    assert [line.split()[0] for line in table] == ["name", "u[1]", "u[2]", "u[3]", "s"]
    assert more.startswith("(97 more")
    assert findings == "u[8] u[8] u[8]"

    *table, _, findings = summarise(path, "brief", 60, 5).splitlines()
    assert [line.split()[0] for line in table] == ["name", "g[1]", "g[2]", "u[1]", "u[2]", "s"]
    assert findings.startswith("g[4] g[4] ")


def test_thinning_keeps_every_kth_draw(tmp_path):
    draws = np.random.default_rng(3).normal(size=(2, 70001, 2))
    whole, thinned = save(tmp_path / "a", x=draws), save(tmp_path / "b", x=draws[:, ::7])
    assert summarise(whole, "json", 7) == summarise(thinned, "json")
    row = json.loads(summarise(whole, "json"))["x[2]"]
    assert row["ess_bulk"] == pytest.approx(float(arviz.ess(draws[..., 1])), rel=1e-6)


def test_keep_and_drop_choose_variables_and_their_parts(tmp_path):
    rng = np.random.default_rng(4)
    posterior = {name: rng.normal(size=(2, 8, *shape)) for name, shape in SHAPES.items()}
    stats = {"lp": rng.normal(size=(2, 8)), "s": rng.normal(size=(2, 8))}
    path = tmp_path / "trace.nc"
    arviz.from_dict(posterior=posterior, sample_stats=stats).to_netcdf(path)

    def summary(*flags, status=0):
        return leapshard("summary", path, "--format", "json", *flags, status=status)

    whole = json.loads(summary("--threads", 2).stdout)
    assert whole["m[3,2999]"]["mean"] == pytest.approx(posterior["m"][:, :, 2, 2998].mean())
    for flags, names in [
        (["--keep", "s,m[2,7]"], ["s", "m[2,7]"]),
        (["--keep", "m[:,3000],t"], ["m[1,3000]", "m[2,3000]", "m[3,3000]", "t.1", "t.2[1]"]),
        (["--keep", "m[2:, 5:6]", "--drop", "m[3,5]"], ["m[2,5]", "m[2,6]", "m[3,6]"]),
        (["--keep", "m[3]"], [f"m[3,{i + 1}]" for i in range(3000)]),
        (["--drop", "m,t.2"], ["s", "t.1"]),
    ]:
        assert list(json.loads(summary(*flags).stdout).items()) == [(n, whole[n]) for n in names]
    lp = json.loads(summary("--keep", "lp").stdout)["lp"]
    assert lp["mean"] == pytest.approx(stats["lp"].mean())
    for name in ["m[0]", "m[4]", "m[1,2,3]", "m[3:2]", "m[1", "m[x]", "m[1]2"]:
        assert "m has size 3 x 3000" in summary("--keep", name, status=2).stderr
    assert "did you mean lp?" in summary("--drop", "lpp", status=2).stderr


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own memory would exceed the limit")
def test_a_trace_larger_than_memory_is_streamed(tmp_path):
    """1,280 MB of draws do not fit, nor would a million rows. Unwritten chunks take no disk."""
    path = tmp_path / "trace.h5"
    with h5py.File(path, "w") as file:
        x = file.create_dataset(
            "posterior/x", (2, 80, 1_000_000), "f8", chunks=(1, 80, 1000), fillvalue=np.nan
        )
        x[:, :, -1] = np.arange(160).reshape(2, 80)
    script = 'ulimit -d 100000; "$0" summary "$1" --format csv --threads 1 | sed -n \'$p;$=\''
    last, n_lines = run(["bash", "-o", "pipefail", "-c", script, LEAPSHARD, path]).stdout.split()
    assert last.startswith('"x[1000000]",79.5,')
    assert n_lines == "1000001"


def test_pages_join_into_one_document(tmp_path):
    path = save(tmp_path / "trace.nc", x=np.arange(40000.0).reshape(1, 1, -1))
    assert [row["mean"] for row in json.loads(summarise(path, "json")).values()] == [*range(40000)]
    means = [line.split()[1] for line in summarise(path, "table").splitlines()]
    assert means == ["mean", *map(str, range(40000))]


def test_a_trace_without_variables(tmp_path):
    run([WRITE_TRACE, tmp_path / "trace.h5", 1, 8, "new"])
    assert json.loads(summarise(tmp_path / "trace.h5", "json")) == {}
    assert summarise(tmp_path / "trace.h5", "brief", 9, 9).endswith("none none none\n")


def test_files_that_are_refused(tmp_path):
    (tmp_path / "text").write_text("{}")
    h5py.File(tmp_path / "data", "w").close()
    with h5py.File(tmp_path / "future", "w") as file:
        file.attrs["format_version"] = 3
    run([WRITE_TRACE, tmp_path / "empty", 1, 0, "new", "real:x"])
    (tmp_path / "cut").write_bytes((tmp_path / "empty").read_bytes()[:5000])
    content = (tmp_path / "empty").read_bytes()
    with h5py.File(tmp_path / "empty") as file:
        header = h5py.h5o.get_info(file["posterior/x"].id).addr + 30
    (tmp_path / "scratched").write_bytes(content[:header] + b"scratch" + content[header + 7 :])
    for name, message in {
        "scratched": "may be damaged",
        "absent": "No such file",
        "text": "cannot read",
        "data": "is not a trace",
        "future": "format version 3",
        "empty": "no committed draws",
        "cut": "truncated",
    }.items():
        # HDF5 itself leaks an object header whose checksum is wrong.
        env = {"LSAN_OPTIONS": "detect_leaks=0"} if name == "scratched" else {}
        stderr = run([SUMMARISE, tmp_path / name, "json"], status=2, env=env).stderr
        assert message in stderr
        assert stderr.count("\n") == 1
