"""`loo` compares fits only if their log likelihoods are of the same observations."""

import json

import arviz
import h5py
import numpy as np
import pytest

from support import leapshard

N = 12
Y = np.arange(N) % 5 + 1
DATA = {
    "N": N,
    "y": Y,
    "same": Y,
    "other": Y[::-1],
    "x": np.linspace(0, 1, N),
    "u": np.linspace(1, 0, N) ** 2,
    "at": np.roll(np.arange(N) + 1, 1),
}
# The log likelihood of row n. Those of one list are comparable, and no others.
KINDS = [
    [
        "normal_lpdf(y[n] | a + b * x[n], 9)",
        "student_t_lpdf(y[n] | 4, a + b * u[n], 9)",
        "poisson_log_lpmf(same[n] | a)",
        "normal_lpdf(log_y[n] | a, 9) - log_y[n]",
        "normal_lpdf(y[n] - mean(y) | a, 9)",
        "own_lpdf(y[n] | a)",
        "-0.5 * square((y[n] - a - b * x[n]) / 9)",
        "same[n] * (a + b * u[n]) - exp(a + b * u[n]) - lgamma(same[n] + 1)",
    ],
    ["normal_lpdf(log_y[n] | a, 9)", "cauchy_lpdf(log(y[n]) | b, 9)"],
    ["poisson_log_lpmf(other[n] | a)", "-0.5 * square((other[n] - a - b * x[n]) / 9)"],
    ["normal_lpdf(y[at[n]] | a, 9)", "poisson_log_lpmf(same[at][n] | a)"],
    ["normal_lpdf(y[N - n + 1] | a, 9)"],
    ["bernoulli_logit_lpmf(y[n] > 2 | a)"],
    ["normal_lpdf(log(other[n]) | a, 9) - log(other[n])"],
]
QUALIFIED = [
    "at[n] > 6 ? normal_lccdf(y[n] | a, 9) : normal_lpdf(y[n] | a, 9)",
    "binomial_logit_lpmf(same[n] | at[n] + 5, a)",
]
TERMS = [term for kind in KINDS for term in kind] + QUALIFIED
PROGRAM = f"""
functions {{ real own_lpdf(real v, real m) {{ return normal_lpdf(log(v) | m, 9) - log(v); }} }}
data {{ int N; vector[N] y, x, u; array[N] int same, other, at; }}
transformed data {{ vector[N] log_y; for (n in 1:N) log_y[n] = log(y[n]); }}
parameters {{ real a, b; }}
model {{ a ~ std_normal(); b ~ std_normal(); }}
generated quantities {{
  vector[N] {", ".join(f"term{i}" for i in range(len(TERMS)))};
  for (n in 1:N) {{ {" ".join(f"term{i}[n] = {term};" for i, term in enumerate(TERMS))} }}
}}
"""


def sample(folder, trace, **changes):
    data = {name: np.asarray(value).tolist() for name, value in (DATA | changes).items()}
    (folder / f"{trace}.json").write_text(json.dumps(data))
    options = ["--chains", 1, "--warmup", 20, "--draws", 100, "-o", f"{trace}.h5"]
    leapshard("sample", "m.stan", "--data", f"{trace}.json", *options, cwd=folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    (folder / "m.stan").write_text(PROGRAM)
    sample(folder, "fit")
    sample(folder, "turned", y=Y[::-1], same=Y[::-1])
    sample(folder, "predictors", x=DATA["u"], u=DATA["x"], at=np.arange(N, 0, -1))
    return folder


def as_log_lik(folder, term, trace="fit"):
    """A copy of the trace, as if its program had called that term log_lik."""
    name, path = f"term{TERMS.index(term)}", folder / f"{trace}{TERMS.index(term)}.h5"
    path.write_bytes((folder / f"{trace}.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        file.move(f"posterior/{name}", "posterior/log_lik")
        program = PROGRAM
        for end in ",;[":
            program = program.replace(name + end, "log_lik" + end)
        file.attrs["program"] = program
    return path


def loo(*words, status=0, **how):
    done = leapshard("loo", *words, status=status, **how)
    assert "taken to have" not in done.stderr
    assert ("do not have the same observations" in done.stderr) == (status == 2)
    return done.stderr


def test_other_likelihoods_names_and_types_of_the_same_observations_are_compared(folder):
    for kind in KINDS[:4]:
        loo(*(as_log_lik(folder, term) for term in kind))
    loo(*(as_log_lik(folder, TERMS[i], trace) for i in (0, 6) for trace in ("fit", "predictors")))


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        (1, "Jacobian"),
        (2, "differs from other"),
        (3, "at picks"),
        (4, "order"),
        (5, "functions"),
        (6, "differs"),
    ],
)
def test_other_observations_are_refused(folder, kind, cause):
    assert cause in loo(as_log_lik(folder, TERMS[0]), as_log_lik(folder, KINDS[kind][0]), status=2)


@pytest.mark.parametrize(
    ("term", "trace"),
    [(TERMS[0], "turned"), (TERMS[6], "turned"), (TERMS[7], "turned"), (KINDS[3][0], "predictors")],
)
def test_one_program_on_other_data_is_refused(folder, term, trace):
    loo(as_log_lik(folder, term), as_log_lik(folder, term, trace), status=2)


@pytest.mark.parametrize("term", QUALIFIED)
def test_other_censoring_or_trials_are_other_observations(folder, term):
    own, other = as_log_lik(folder, term), as_log_lik(folder, term, "predictors")
    assert "at, which censors" in loo(own, other, status=2)
    loo(own, as_log_lik(folder, TERMS[0], "predictors"))


def test_a_transposed_log_likelihood_is_in_another_order(folder):
    draws = np.random.default_rng(0).normal(size=(1, 100, 3, 4))
    for name, values in (("wide", draws), ("tall", draws.swapaxes(2, 3))):
        groups = {"log_likelihood": {"k": values}}
        arviz.from_dict({"a": draws[:, :, 0, 0]}, **groups).to_netcdf(folder / f"{name}.nc")
    assert "transposed" in loo(folder / "wide.nc", folder / "tall.nc", status=2)


def test_an_outcome_under_another_name_must_be_the_fit_s(folder):
    (folder / "renamed.stan").write_text("""data { int N; vector[N] z; } parameters { real a; }
        generated quantities { vector[N] log_lik;
          for (n in 1:N) log_lik[n] = normal_lpdf(z[n] | a, 9); }""")
    words = ["loo", "fit.h5", "--model", "renamed.stan", "--set"]
    leapshard(*words, f"z={Y.tolist()}", cwd=folder)
    done = leapshard(*words, f"z={np.roll(Y, 1).tolist()}", cwd=folder, status=2)
    assert "log_lik is of z, but none of the data" in done.stderr


def test_a_program_that_is_given_decides(folder):
    with h5py.File(as_log_lik(folder, TERMS[2])) as a, h5py.File(as_log_lik(folder, TERMS[8])) as b:
        (folder / "count.stan").write_text(a.attrs["program"])
        (folder / "logged.stan").write_text(b.attrs["program"])
    words = ["fit.h5", as_log_lik(folder, TERMS[0]), "--data", "fit.json", "--model"]
    loo(*words, "count.stan,count.stan", cwd=folder, ranks=2)
    loo(*words, "count.stan,logged.stan", cwd=folder, ranks=2, status=2)


def test_files_of_arviz_are_checked_by_their_observed_data(folder):
    draws = np.random.default_rng(0).normal(size=(1, 100, N))
    for name, observed in [("ints", {"k": Y}), ("moved", {"k": np.roll(Y, 1) * 1.0}), ("no", None)]:
        groups = {"log_likelihood": {"k": draws}, "observed_data": observed}
        arviz.from_dict({"a": draws[:, :, 0]}, **groups).to_netcdf(folder / f"{name}.nc")
    own = as_log_lik(folder, TERMS[0])
    loo(own, folder / "ints.nc")
    loo(own, folder / "moved.nc", status=2)
    assert "taken to have the same observations" in leapshard("loo", own, folder / "no.nc").stderr
