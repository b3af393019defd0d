"""Empty containers, a foreign locale and a faulty C compiler, from the data to the results."""

import json

import h5py
import pytest
from running import at, files, instruction_sets

import support

EMPTY = """
data {
  int N; int K; matrix[N, K] X; array[N, K] int counts; array[N] int<lower=1, upper=K> g;
  vector[N] y; array[N] tuple(real, vector[K]) pairs; cov_matrix[1] one;
}
parameters {
  real a; vector<lower=0>[K] beta; array[N] simplex[3] shares; ordered[K] cuts;
  matrix<offset=a>[2, K] m; array[K] tuple(real, vector[2]) t; cholesky_factor_corr[K] L;
}
transformed parameters { vector[N] mu = X * beta + cuts[g]; }
model {
  a ~ normal(sum(m) + dot_self(beta), 1);
  y ~ normal(mu, 1) T[0, ];
  y ~ normal_id_glm(X, a, beta, 1);
  for (n in 1:N) counts[n] ~ poisson_log(L * pairs[n].2);
}
generated quantities { array[N] real again = normal_rng(mu, 1); matrix[K, K] square = X' * X; }
"""
NOTHING = {"N": 0, "K": 0, "X": [], "counts": [], "g": [], "y": [], "pairs": [], "one": [[1]]}


def test_everything_may_be_empty(tmp_path):
    model = files(tmp_path, EMPTY, NOTHING)
    done = support.leapshard("logp", *model, *at(tmp_path, [[3]]), "--shards", 2, ranks=2)
    names = ["beta", "shares", "cuts", "t", "L", "mu", "again", "square"]
    values = {name: [] for name in names} | {"a": 3, "m": [[], []]}
    assert json.loads(done.stdout) == [{"lp": -4.5, "gradient": [-3], "values": values}]
    trace = tmp_path / "trace.h5"
    support.leapshard("sample", *model, "--warmup", 50, "--draws", 20, "--output", trace)
    assert list(json.loads(support.leapshard("summary", trace, "--format", "json").stdout)) == ["a"]


def test_an_empty_list_is_no_matrix_of_one(tmp_path):
    arguments = [*files(tmp_path, EMPTY, NOTHING | {"one": []}), *at(tmp_path, [[3]])]
    error = support.leapshard("logp", *arguments, status=2).stderr
    assert "one has size 0, but in the program it has size 1 x 1" in error


@pytest.fixture
def commas(tmp_path):
    """The environment of a locale that writes 1.234,5. It is built here from nothing."""
    codes = "".join(f"<U{i:04X}> \\x{i:02x}\n" for i in range(128))
    (tmp_path / "ascii").write_text(
        f"<code_set_name> ANSI_X3.4-1968\nCHARMAP\n{codes}END CHARMAP\n"
    )
    (tmp_path / "source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    )
    # It warns of the missing categories, with a status that is not 0.
    inputs = ["-f", tmp_path / "ascii", "-i", tmp_path / "source"]
    support.run(["localedef", "-c", *inputs, tmp_path / "commas"], status=None)
    env = {"LOCPATH": str(tmp_path), "LC_ALL": "commas"}
    assert support.run(["printf", "%.1f", "3"], env=env).stdout == "3,0"
    return env


def test_the_locale_changes_no_number(tmp_path, commas):
    program = """data { real<lower=0.25> x; } transformed data { print("x is ", x * 1000); }
    parameters { real a; } model { a ~ normal(x, 1.5e-1); }"""
    model = files(tmp_path, program, {"x": 1.2345})

    def results(name, env):
        env |= {"LEAPSHARD_CACHE": str(tmp_path / f"{name}-cache")}
        trace = tmp_path / f"{name}.h5"
        options = ["--step-size", "0.125", "--warmup", 0, "--draws", 20, "--seed", 1]
        sampled = support.leapshard("sample", *model, *options, "--output", trace, env=env)
        assert "x is 1234.5\n" in sampled.stderr
        with h5py.File(trace) as written:
            assert written["sample_stats/step_size"][0, 0] == 0.125
        commands = [["summary", trace, "--format", form] for form in ["table", "csv", "json"]]
        commands += [["explain", *model, "--emit", "c"], ["logp", *model, *at(tmp_path, [[1.5]])]]
        return [support.leapshard(*command, env=env).stdout for command in commands]

    foreign = results("foreign", commas)
    assert foreign == results("plain", {"LC_ALL": "C"})
    assert json.loads(foreign[-1])[0]["gradient"] == pytest.approx([(1.2345 - 1.5) / 0.15**2])


BACKWARDS = """
data { int N; }
transformed data {
  matrix[N, 2] M;
  for (n in 1:N) M[n] = [1, 2] * 4.0^(n - 1);
  real total = 0;
  for (n in 1:N) for (k in 1:2) total += M[n, 3 - k];
}
parameters { real b; }
model { target += square(sum(M * b)); }
generated quantities {
  real once = total, each = 0;
  for (n in 1:N) for (k in 1:2) each += M[n, 3 - k] * b;
}
"""


def test_a_sum_over_short_rows_read_backwards(tmp_path):
    """GCC 12.2 makes 1364 of these ten powers of two, if it may vectorise the loops."""
    model = files(tmp_path, BACKWARDS, {"N": 5})
    done = support.leapshard("logp", *model, *at(tmp_path, [[1]]), "--chains", 1)
    (result,) = json.loads(done.stdout)
    assert result["values"] == pytest.approx({"b": 1, "once": 1023, "each": 1023})
    assert result["gradient"] == pytest.approx([2 * 1023**2])


MASKS = """
data { int N; vector[N] y; }
parameters { vector[N] w; real a, b; }
model { for (n in 1:N) w[n] ~ normal(min(w) > 0.2 ? 0.0 * sqrt(min(w)) : b, y[n]); }
"""


def test_masks_derived_from_masks_compile_for_the_plainest_vectors(tmp_path):
    """GCC 12.2 crashes on this for SSE2, if it sees where the masks come from."""
    model = files(tmp_path, MASKS, {"N": 3, "y": [1, 2, 2]})
    points = at(tmp_path, [[1, 2, 4, 0, 1], [-1, 2, 4, 0, 1]])
    env = {"LEAPSHARD_SIMD": instruction_sets()[-1], "LEAPSHARD_LANES": "chains"}
    done = support.leapshard("logp", *model, *points, "--chains", 3, env=env)
    above, below = (result["gradient"] for result in json.loads(done.stdout))
    assert above == pytest.approx([-1, -0.5, -1, 0, 0])
    assert below == pytest.approx([2, -0.25, -0.75, 0, -1])
