"""What a user sees of sharding: traces, choices of variables, refusals and warnings."""

import json
import re

import arviz
import h5py
import numpy as np
import pytest
from scipy import stats

from mpi.fixtures import Case, the_error
from support import leapshard

PREDICTING = """
data { int N; vector[N] x; vector<upper=100>[N] y; int risky; }
transformed data {
  vector[N] noise;
  for (n in 1:N) noise[n] = std_normal_rng();
  real centre = mean(x);
}
parameters { real a; }
transformed parameters { vector[N] mu = a * (x - centre); }
model { y ~ normal(mu, 1); }
generated quantities {
  vector[N] log_lik;
  vector[N] y_rep;
  vector[N] picked;
  for (n in 1:N) {
    log_lik[n] = normal_lpdf(y[n] | mu[n], 1);
    y_rep[n] = normal_rng(mu[n], 1);
    picked[n] = mu[n] * [1, 2][risky];
  }
  array[N] int counts = poisson_rng(rep_vector(30, N));
  vector[N] kept_noise = noise;
  real mean_rep = mean(y_rep);
}
"""
SHORT = ["--chains", 2, "--warmup", 0, "--step-size", 0.01, "--draws", 6]


def predicting(folder, n_rows=1001, **changes):
    rng = np.random.default_rng(0)
    data = {"N": n_rows, "risky": 1, "x": rng.normal(2, 1, n_rows), "y": rng.normal(0, 1, n_rows)}
    data = {name: np.asarray(value).tolist() for name, value in data.items()}
    return Case(folder, PREDICTING, data | changes), data


def test_row_long_output_does_not_depend_on_the_sharding(tmp_path):
    case, data = predicting(tmp_path)
    runs = []
    for ranks, shards in [(1, 1), (3, 3), (4, 2)]:
        case.sample(*SHORT, "--shards", shards, ranks=ranks)
        runs.append(arviz.from_netcdf(case.trace).load())
        runs[-1].close()
        case.trace.unlink()
    for run in runs:
        draws = run.posterior
        mu = draws["a"].values[..., None] * (data["x"] - np.mean(data["x"]))
        np.testing.assert_allclose(draws["mu"], mu, atol=1e-12)
        expected = stats.norm.logpdf(data["y"], mu)
        np.testing.assert_allclose(run.log_likelihood["log_lik"], expected, rtol=1e-12)
        np.testing.assert_allclose(draws["mean_rep"], draws["y_rep"].values.mean(-1), atol=1e-12)
        np.testing.assert_allclose(draws["y_rep"], runs[0].posterior["y_rep"], atol=1e-8)
        for name in ["counts", "kept_noise"]:
            np.testing.assert_array_equal(draws[name], runs[0].posterior[name])
    errors = (draws["y_rep"].values - draws["mu"].values).reshape(12, -1)
    errors = np.vstack([errors, draws["kept_noise"].values[0, 0]])
    assert len(np.unique(errors)) == errors.size
    assert stats.kstest(errors.ravel(), "norm").pvalue > 1e-3
    assert abs(np.corrcoef(errors[:, 1:].ravel(), errors[:, :-1].ravel())[0, 1]) < 0.04


def test_what_is_dropped_is_not_computed(tmp_path):
    case, _ = predicting(tmp_path, 10, risky=3)
    assert "index 3" in the_error(case.sample(*SHORT, "--shards", 2, ranks=2, status=1))
    case.sample(*SHORT, "--drop", "picked,mu")
    with h5py.File(case.trace) as file:
        assert {"a", "y_rep", "mean_rep"} <= set(file["posterior"])
        assert not {"picked", "mu"} & set(file["posterior"])
    case.sample(*SHORT, "--keep", "mean_rep")
    assert list(json.loads(leapshard("summary", case.trace, "--format", "json").stdout)) == [
        "mean_rep"
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--drop", "loglik"], "'loglik', which is not a parameter.*did you mean log_lik"),
        (["--keep", "a,noise"], "--keep names 'noise'"),
        (["--keep", "a", "--drop", "a"], "both --keep and --drop name a"),
    ],
)
def test_a_wrong_choice_of_variables_is_refused(tmp_path, flags, message):
    case, _ = predicting(tmp_path, 10)
    assert re.search(message, the_error(case.sample(*flags, status=2)))


def test_initial_values_of_a_dropped_parameter_with_a_bound_from_sharded_rows(tmp_path):
    program = """data { int N; vector[N] y; }
    parameters { real<upper=min(y)> shift; real a; }
    transformed parameters { real gap = min(y) - shift; }
    model { y - shift ~ lognormal(a, 1); }"""
    case = Case(tmp_path, program, {"N": 5, "y": [5, 4, 6, 3, 7]})
    (tmp_path / "init.json").write_text('{"shift": 2.5, "a": 0}')
    flags = ["--init", tmp_path / "init.json", "--drop", "shift"]
    still = ["--chains", 1, "--warmup", 0, "--step-size", 1e-9, "--max-depth", 1, "--draws", 1]
    assert "--init" not in case.sample(*flags, *still, "--shards", 2, ranks=2).stderr
    assert case.read("posterior/gap") == pytest.approx(0.5)

    case.trace.unlink()
    huge = tmp_path / "huge.h5"
    with h5py.File(huge, "w") as file:
        file["N"] = 10**13
        file.create_dataset("y", (10**13,), "f8", chunks=(1000,))
    result = leapshard("sample", case.inputs[0], "--data", huge, *flags, "--output", case.trace,
                       status=2)  # fmt: skip
    assert "ranks with that much each would do" in the_error(result)


@pytest.mark.parametrize("row", [1, 1001])
def test_a_bad_row_on_one_shard_ends_all_before_their_reduction(tmp_path, row):
    case, _ = predicting(tmp_path, y=[101 * (n == row) for n in range(1, 1002)])
    error = the_error(case.sample("--shards", 3, ranks=3, status=2))
    assert f"y[{row}] is 101" in error


def test_a_draw_that_one_shard_rejects_is_rejected_by_all(tmp_path):
    program = """
    data { int N; vector[N] s; } parameters { real a; } model { a ~ std_normal(); }
    generated quantities { vector[N] z = to_vector(normal_rng(a, s)); real total = sum(z); }"""
    case = Case(tmp_path, program, {"N": 4, "s": [1, 1, 1, -1]})
    assert "is -1" in case.sample(*SHORT, "--shards", 2, ranks=2).stderr
    assert np.isnan(case.read("posterior/z")).all() and np.isnan(case.read("posterior/total")).all()
    assert np.isfinite(case.read("posterior/a")).all()


def unwritten(path, n_rows):
    """A file of any size that takes no room."""
    with h5py.File(path, "w") as file:
        file["N"] = n_rows
        file.create_dataset("X", (n_rows, 10), "f8", chunks=(1000, 10))
        file.create_dataset("y", (n_rows,), "i1", chunks=(1000,))
    return path


CENTRED = """
data { int N; matrix[N, 10] X; array[N] int y; }
transformed data {
  matrix[N, 10] Xc;
  for (k in 1:10) Xc[:, k] = X[:, k] - mean(X[:, k]);
}
parameters { vector[10] b; }
model { y ~ poisson_log(Xc * b); }
"""


def test_explain_gives_the_bytes_of_a_rank_and_of_a_message(tmp_path):
    case = Case(tmp_path, CENTRED)
    data = unwritten(tmp_path / "data.h5", 10**10)
    text = leapshard("explain", case.inputs[0], "--data", data, "--shards", 8).stdout
    assert re.search(r"X +sharded +100000000000  kept; overwritten by Xc", text), text
    assert re.search(r"y +sharded +1250000000  kept", text), text
    assert "message: 88 bytes for each chain" in text


def test_data_that_cannot_fit_are_refused_with_the_ranks_that_would_do(tmp_path):
    case = Case(tmp_path, CENTRED)
    data = unwritten(tmp_path / "data.h5", 10**13)
    error = the_error(leapshard("bench", case.inputs[0], "--data", data, ranks=2, status=2))
    needed, available, ranks = map(
        float, re.search(r"about (\d+) bytes.* is (\d+) bytes\. (\d+) ranks", error).groups()
    )
    assert needed == pytest.approx(81e13 / 2, rel=1e-3)
    assert 81e13 / ranks < available < 1.2 * 81e13 / ranks

    (tmp_path / "model.stan").write_text(CENTRED.replace("mean(X[:, k])", "sort_asc(X[:, k])[1]"))
    error = the_error(leapshard("bench", case.inputs[0], "--data", data, status=2))
    assert "No number of such ranks would do" in error


@pytest.mark.parametrize(("n_groups", "n_reached"), [(10**12, 10**12), (10**13, 5 * 10**12)])
def test_the_memory_check_counts_the_groups_that_a_draw_may_fetch(tmp_path, n_groups, n_reached):
    """Each of 2 shards has half the rows, and no row reaches more than one group."""

    def count_needed(effect):
        program = f"""data {{ int N, J; array[N] int g; }}
        parameters {{ vector[J] u; }} model {{ u ~ std_normal(); }}
        generated quantities {{
          vector[N] fitted;
          for (n in 1:N) fitted[n] = g[n] + {effect};
        }}"""
        arguments = [Case(tmp_path, program).inputs[0], "--data", data, "--shards", 2]
        result = leapshard("sample", *arguments, "--output", tmp_path / "t.h5", ranks=2, status=2)
        return float(re.search(r"about (\d+) bytes", the_error(result))[1])

    data = tmp_path / "data.h5"
    with h5py.File(data, "w") as file:
        file["N"], file["J"] = 10**13, n_groups
        file.create_dataset("g", (10**13,), "i8", chunks=(1000,))
    assert count_needed("u[g[n]]") - count_needed("u[1]") == pytest.approx(50 * n_reached, rel=1e-3)


def test_a_draw_is_counted_where_no_row_loop_has_its_length(tmp_path):
    case = Case(tmp_path, """data { int N; array[N] int y; } parameters { real a; }
    model { real level = 0; for (n in 1:N) level = a * sin(level) + y[n]; level ~ normal(0, 1); }
    generated quantities { matrix[N, 1000000] z = rep_matrix(a, N, 1000000); }""")  # fmt: skip
    data = unwritten(tmp_path / "data.h5", 10**7)
    words = ["--data", data, "--chains", 1, "--output", tmp_path / "trace.h5"]
    error = the_error(leapshard("sample", case.inputs[0], *words, status=2))
    assert float(re.search(r"about (\d+) bytes", error)[1]) >= 8e13


def test_a_computed_size_is_taken_from_the_file(tmp_path):
    case = Case(tmp_path, """data { array[2] int sizes; matrix[sum(sizes), 10] X; }
    parameters { real a; } model { X[:, 1] ~ normal(a, 1); }""")  # fmt: skip
    data = unwritten(tmp_path / "data.h5", 10**10)
    with h5py.File(data, "a") as file:
        file["sizes"] = [10**10 - 1, 1]
    text = leapshard("explain", case.inputs[0], "--data", data, "--shards", 8).stdout
    assert re.search(r"X +sharded +100000000000  kept", text), text


LAGGED = """
data { int N; matrix[N, 10] X; }
parameters { real a; }
model { X[:, 1] ~ normal(a, 1); }
generated quantities {
  real ends = a * (X[1, 2] + X[N, 2]);
  real change = 0;
  for (n in 2:N) change += a * (X[n, 2] - X[n - 1, 2]);
}
"""


def test_the_estimate_counts_a_window_only_where_it_is_a_copy(tmp_path):
    case = Case(tmp_path, LAGGED)
    data = unwritten(tmp_path / "data.h5", 10**13)
    for ranks, copies in [(1, 1), (2, 2)]:
        error = the_error(leapshard("bench", case.inputs[0], "--data", data, ranks=ranks, status=2))
        needed = float(re.search(r"about (\d+) bytes", error).group(1))
        assert needed == pytest.approx(copies * 80e13 / ranks, rel=1e-3)


def test_forced_shards_that_repeat_the_heavy_loop_get_a_warning(tmp_path):
    program = """data { int N; vector[N] y; vector[3] z; }
    parameters { real a; }
    model {
      z ~ normal(a, 1);
      real level = 0;
      for (n in 1:N) { y[n] ~ normal(level, 1); level = a * sin(level) + y[n]; }
    }"""
    case = Case(tmp_path, program, {"N": 5, "y": [1, 2, 3, 4, 5], "z": [1, 2, 3]})
    warning = r"warning: every shard repeats the loop at \S*model.stan:6, because line 6"
    assert re.search(warning, case.sample(*SHORT, "--shards", 2, ranks=2).stderr)
    assert "every shard" not in case.sample(*SHORT, "--shards", 1, ranks=2).stderr


def test_the_labels_of_a_text_column_become_coordinates(tmp_path):
    program = """
    data { int N; int J; array[N] int<lower=1, upper=J> town; vector[N] y; }
    parameters { vector[J] level; }
    model { y ~ normal(level[town], 0.1); }"""
    case = Case(tmp_path, program)
    (tmp_path / "towns.csv").write_text("town,y\nÅre,3\nOslo,1\nBern,-2\nOslo,1\n")
    leapshard("sample", case.inputs[0], "--data", tmp_path / "towns.csv", "--output", case.trace,
              "--seed", 1, "--shards", 2, ranks=2)  # fmt: skip
    level = arviz.from_netcdf(case.trace).posterior["level"].mean(["chain", "draw"])
    found = {town: float(level.sel(level_dim_0=town)) for town in ["Oslo", "Bern", "Åre"]}
    assert found == pytest.approx({"Oslo": 1, "Bern": -2, "Åre": 3}, abs=0.03)
