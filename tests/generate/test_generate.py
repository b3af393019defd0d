"""`generate`: its values against NumPy's, from the draws that the fit's trace holds."""

import json
import os
import re
import shutil

import arviz
import h5py
import numpy as np
import pytest
from scipy import special, stats

from support import (
    HAS_SIMULATOR,
    LEAPSHARD,
    SANITIZED,
    SIMULATE,
    SOURCE_DIR,
    launch,
    leapshard,
    run,
)

PROGRAM = """
data {
  int N; int J; vector[N] y; array[N] int<lower=1, upper=J> g;
  int M; vector[M] x; array[M] int<lower=1, upper=J> h;
}
transformed data { real unused = normal_rng(0, 1); real feature = normal_rng(0, 1); }
parameters {
  real<upper=min(y)> floor_y; vector[N] z; vector[J] a; simplex[3] s;
  array[2] matrix[2, 3] B; array[2] tuple(real<lower=0>, vector[2]) pairs;
}
transformed parameters { vector[J] twice = 2 * a; }
model {
  floor_y ~ normal(0, 1); z ~ normal(0, 1); y ~ normal(a[g] + z, 1);
  for (i in 1:2) {
    to_vector(B[i]) ~ normal(0, 1); pairs[i].1 ~ exponential(1); pairs[i].2 ~ normal(0, 1);
  }
}
generated quantities {
  real seen = feature; real z_sum = sum(z);
  vector[M] mu = twice[h] + x * floor_y;
  real total = sum(mu);
  array[M] real noise = normal_rng(rep_vector(0, M), 1);
  vector[2] mixed = B[1] * s + B[2][:, 2] * pairs[2].1 + pairs[1].2;
}
"""
M = 60
X = np.arange(M) / 8
NEW_LABELS = ["inf", "pear"] * (M // 2)
NEW = ["--data", "new.csv", "--factor", "h"]


def read(path, group="posterior"):
    with h5py.File(path) as trace:
        return {name: values[:] for name, values in trace[group].items() if values.ndim > 1}


def write_new(folder, labels):
    rows = "".join(f"{x},{label}\n" for x, label in zip(X, labels, strict=True))
    (folder / "new.csv").write_text("x,h\n" + rows)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    (folder / "m.stan").write_text(PROGRAM)
    (folder / "old.csv").write_text('y,g\n1,pear\n2,apple\n3,inf\n4,"fig ""x"""\n')
    words = [
        "--data",
        "old.csv",
        "--factor",
        "g",
        "--set",
        "M=0",
        "--chains",
        3,
        "--draws",
        20,
        "--warmup",
        30,
    ]
    leapshard("sample", "m.stan", *words, "--seed", 1, "--output", "fit.h5", cwd=folder)
    write_new(folder, NEW_LABELS)
    return folder


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "own")


def generate(folder, *more, output="new.h5", drop=("--drop", "z_sum"), **how):
    words = ["--from", "fit.h5", *NEW, "--output", output, "--seed", 2, *drop]
    return leapshard("generate", "m.stan", *words, *more, cwd=folder, **how)


def test_predictions_use_the_fits_values_labels_and_transformed_data(folder):
    with h5py.File(folder / "fit.h5", "r+") as trace:
        del trace["posterior/s"].attrs["checksums"], trace["posterior/pairs.1"].attrs["checksums"]
        trace["posterior/s"][0, 0] = [0, 1, 0]
        trace["posterior/pairs.1"][0, 0] = [0, 0]
    generate(folder)
    fit, new = read(folder / "fit.h5"), read(folder / "new.h5")
    assert list(new) == ["seen", "mu", "total", "noise", "mixed"]
    # The fit sorted apple, fig, inf, pear.
    mu = 2 * fit["a"][..., [2, 3] * (M // 2)] + X * fit["floor_y"][..., None]
    mixed = (
        np.einsum("cdij,cdj->cdi", fit["B"][:, :, 0], fit["s"])
        + fit["B"][:, :, 1, :, 1] * fit["pairs.1"][..., 1:]
        + fit["pairs.2"][:, :, 0]
    )
    np.testing.assert_allclose(new["mu"], mu, atol=1e-12)
    np.testing.assert_allclose(new["total"], mu.sum(axis=-1), atol=1e-10)
    np.testing.assert_allclose(new["mixed"], mixed, atol=1e-12)
    np.testing.assert_array_equal(new["seen"], fit["seen"])
    assert len(np.unique(new["noise"])) == new["noise"].size
    assert stats.kstest(new["noise"].ravel(), "norm").pvalue > 1e-3
    assert arviz.from_netcdf(folder / "new.h5").posterior["mu"].shape == (3, 20, M)


def test_layouts_and_subsets_give_the_same_values(folder):
    generate(folder, "--threads", 1)
    whole = read(folder / "new.h5")
    cases = [
        (["--threads", 3], None, np.s_[:]),
        (["--shards", 2], 4, np.s_[:]),
        (["--shards", 1, "--chains", 2, "--draws", 6], 3, np.s_[:2, :18:3]),
    ]
    for options, ranks, part in cases:
        generate(folder, *options, "--overwrite", ranks=ranks)
        for name, values in read(folder / "new.h5").items():
            np.testing.assert_allclose(values, whole[name][part], rtol=1e-12, atol=1e-12)


def test_the_code_is_sharded_and_has_no_density(folder):
    words = ["explain", "m.stan", "--generate", *NEW, "--keep", "mu"]
    arrays = leapshard(*words, "--shards", 2, cwd=folder).stdout
    assert re.findall(r"(\w+) +sharded", arrays) == ["x", "h", "mu"]
    ir = leapshard(*words, "--emit", "ir", cwd=folder).stdout
    density, write = ir.split('"density"')[1].split('"write"')
    assert "load(" in write
    assert "load(" not in density


@pytest.mark.skipif(SANITIZED, reason="the simulated GPU is slow enough")
@pytest.mark.skipif(not HAS_SIMULATOR, reason="needs the simulated GPU")
def test_a_gpu_gives_the_cpus_values(folder):
    generate(folder, "--draws", 2)
    words = ["--from", "fit.h5", *NEW, "--drop", "z_sum", "--seed", 2, "--draws", 2]
    command = [LEAPSHARD, "generate", "m.stan", *words, "--output", "gpu.h5", "--device", "cuda"]
    env = {"LEAPSHARD_GPU_ROWS": "1", "LEAP_SIM_COUNTERS": str(folder)}
    run([SIMULATE, *launch([*command, "--shards", 2], ranks=2)], cwd=folder, env=env)
    counters = [json.loads(path.read_text()) for path in folder.glob("rank*.json")]
    assert ["leap_draw_0" in c["kernels"] for c in counters] == [True, True]
    assert not any("leap_prologue" in c["kernels"] for c in counters)
    on_gpu = read(folder / "gpu.h5")
    for name, values in read(folder / "new.h5").items():
        np.testing.assert_allclose(on_gpu[name], values, rtol=1e-10, atol=1e-12)


def test_draws_that_do_not_fit_the_program_are_refused(fitted, folder):
    def refusal(*more, **how):
        message = generate(folder, *more, status=2, **how).stderr
        assert not (folder / "new.h5").exists()
        return message

    sized = refusal("--set", "N=5", drop=())
    assert "the parameter z has size 5 with these data, but in fit.h5 it has size 4" in sized
    assert "has only 3 chains x 20 draws, so lower --draws" in refusal("--draws", 21)
    assert "is also an input" in refusal("--overwrite", output="fit.h5")
    write_new(folder, ["plum", *NEW_LABELS[1:]])
    unseen = refusal(ranks=2)
    assert 'h has 1 label that the fit did not have, such as "plum"' in unseen
    assert "the parameter a has no draws for that" in unseen
    write_new(folder, ["w", "x", "y", "z"] * (M // 4))
    with h5py.File(folder / "fit.h5", "r+") as trace:
        trace.attrs["labels"] = "{}"
        trace["posterior/a"].dims[2].detach_scale(trace["posterior/a_dim_0"])
        del trace["posterior/a_dim_0"]
    assert "where the fit's data gave numbers for a" in refusal()
    shutil.copy(fitted / "fit.h5", folder)
    write_new(folder, NEW_LABELS)
    with h5py.File(folder / "fit.h5", "r+") as trace:
        del trace["posterior/floor_y"]
    assert "fit.h5 has no draws of the parameter floor_y" in refusal()
    words = ["generate", "m.stan", *NEW, "--drop", "z_sum", "--output", "new.h5"]
    assert "needs --from TRACE" in leapshard(*words, status=2, cwd=folder).stderr


def test_a_program_may_need_no_data_at_all(folder):
    words = ["--from", "fit.h5", "--keep", "seen,s", "--output", "new.h5"]
    leapshard("generate", "m.stan", *words, cwd=folder)
    fit = read(folder / "fit.h5")
    np.testing.assert_equal(read(folder / "new.h5"), {"s": fit["s"], "seen": fit["seen"]})


def test_a_program_without_parameters_simulates(tmp_path):
    (tmp_path / "m.stan").write_text("""
        data { int N; }
        generated quantities {
          real u = uniform_rng(0, 1); array[N] int y;
          if (u < 0.1) reject("too low");
          for (n in 1:N) y[n] = poisson_rng(3);
        }""")
    words = ["--set", "N=1001", "--chains", 2, "--draws", 50, "--seed", 1, "--shards", 2]
    result = leapshard("generate", "m.stan", *words, "--output", "t.h5", ranks=2, cwd=tmp_path)
    draws = read(tmp_path / "t.h5")
    is_rejected = np.isnan(draws["u"])
    assert 2 < is_rejected.sum() < 25
    assert f"generated quantities of {is_rejected.sum()} of 100 draws" in result.stderr
    assert "repeats" not in result.stderr
    y = draws["y"][~is_rejected]
    assert len(np.unique(y, axis=0)) == len(y)
    assert (y.mean(), y.var()) == pytest.approx((3, 3), abs=0.06)


def test_the_kernel_example_predicts_a_disc(tmp_path):
    path = {"PATH": f"{LEAPSHARD.parent}:{os.environ['PATH']}"}
    run([SOURCE_DIR / "jobs" / "examples" / "kernel" / "run"], cwd=tmp_path, env=path)
    fit, p = read(tmp_path / "fit.h5"), read(tmp_path / "predictions.h5")["p_new"]
    grid = (np.arange(4) + 0.5) / 4
    along = (np.arange(11)[:, None] / 20 - grid) ** 2
    squares = (along[:, :, None] + along[:, None, :]).reshape(11, 16)
    features = np.exp(-fit["gamma"][..., None, None] * squares)
    np.testing.assert_allclose(p, special.expit((features * fit["w"][:, :, None]).sum(axis=-1)))
    assert p[..., 2].mean() < 0.2 < 0.8 < p[..., 10].mean()
    summary = leapshard("summary", "predictions.h5", "--format", "json", cwd=tmp_path).stdout
    assert json.loads(summary)["y_new[11]"]["mean"] == pytest.approx(p[..., 10].mean(), abs=0.03)
