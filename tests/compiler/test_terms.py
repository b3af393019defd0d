"""The values of terms of the log density. All cases share one program, in which case i adds its
term times the parameter w[i], so that the gradient holds each term. It is held against SciPy."""

import json

import numpy as np
import pytest
from running import at, files
from scipy import special, stats

import support

FUNCTIONS = """
real wide_lpdf(real x, real m, real s) { return normal_lupdf(x | m, s) + 1; }
real outer_lpdf(real x, real m, real s) { return wide_lupdf(x | m, s); }
real copied_lpdf(real x, real m, real s) { real local = s; return normal_lupdf(x | m, local); }
real part_lpmf(array[] int k, int start, int end, real m) { return poisson_lupmf(k | m); }
void prior_lp(real x, real s) { x ~ normal(0, s); }
real seen_lp(real x) { target += x; return target(); }
vector pair_lp(real x) { target += x; if (x > 0) return [x, x]'; return [x]'; }
real shifted_jacobian(real x) { jacobian += 2 * x; return x + 1; }
real own_lpdf(vector x, vector m) { return normal_lpdf(x | m, 1); }
real own_lcdf(real x, vector m) { return normal_lcdf(x | m, 1); }
real own_lcdf(real x, real m) { return normal_lcdf(x | m, 1); }
real own_lccdf(real x, vector m) { return normal_lccdf(x | m, 1); }
real same_lpdf(vector x, real m) { return normal_lpdf(x | m, 1); }
real same_lcdf(real x, real m) { return normal_lcdf(x | m, 1); }
real same_lccdf(real x, real m) { return normal_lccdf(x | m, 1); }
vector job(vector shared, vector own, data array[] real x, data array[] int n) {
  return shared[1] * own[1] * to_vector(x[:n[1]]);
}
"""
M, Y, K = 0.7, np.array([0.6, 1.4, 1.1]), np.array([2, 5, 3])
DATA = {"y": Y.tolist(), "k": K.tolist(), "s": 2, "x": [[1, 2], [3, 4], [5, 6]]}
DATA |= {"n": [[2], [0], [1]], "none": []}
DECLARATIONS = """
data {
  vector[3] y; array[3] int k; real s; array[3, 2] real x; array[3, 1] int n; array[0] int none;
}
transformed data { array[3] vector[1] own = {[1]', [2]', [3]'}; }
"""
SQUARES = -0.5 * ((Y - M) / 2) ** 2
WHOLE = stats.norm(M, 2).logpdf(Y)
POISSON = np.sum(K * np.log(M) - M)
UNIT = stats.norm(M * Y, 1)

# What an expression is worth, or what a statement adds to target().
CASES = {
    "normal_lpdf(y | m, s)": WHOLE.sum(),
    "normal_lupdf(y | m, s)": SQUARES.sum(),
    "normal_lupdf(y | m, s + 0 * m)": SQUARES.sum() - 3 * np.log(2),
    "normal_lupdf(y | 1, s)": 0,
    "poisson_lupmf(k | m)": POISSON,
    "log_sum_exp(normal_lupdf(y[1] | m, s), exponential_lupdf(m | s))": special.logsumexp(
        [SQUARES[0], -2 * M]
    ),
    "wide_lpdf(y[1] | m, s)": WHOLE[0] + 1,
    "wide_lupdf(y[1] | m, s)": SQUARES[0] + 1,
    "outer_lpdf(y[1] | m, s)": WHOLE[0] + 1,
    "outer_lupdf(y[1] | m, s)": SQUARES[0] + 1,
    "copied_lupdf(y[1] | m, s)": SQUARES[0] - np.log(2),
    "copied_lupdf(y[1] | 1, s)": 0,
    "reduce_sum(part_lupmf, k, 1, m)": POISSON,
    "reduce_sum_static(part_lpmf, k, 2, m)": stats.poisson(M).logpmf(K).sum(),
    "reduce_sum(part_lpmf, none, 1, m)": 0,
    "sum(map_rect(job, [m]', own, x, n))": 18 * M,
    "dot_self(map_rect(job, [m]', own, x, n))": 230 * M**2,
    "y ~ normal(m, s);": SQUARES.sum(),
    "y[1] ~ wide(m, s);": SQUARES[0] + 1,
    "prior_lp(m, s);": -0.5 * (M / 2) ** 2,
    "for (i in 1:2) { real seen = seen_lp(m); target += seen - target() + 1; };": 2 * M + 2,
    "target += sum(pair_lp(m));": 3 * M,
    "target += {[[m, 1]], [[2, 3]]};": M + 6,
    "y ~ own(m * y) T[0, ];": np.sum(UNIT.logpdf(Y) - UNIT.logsf(0)),
    "y ~ own(m * y) T[, 2];": np.sum(UNIT.logpdf(Y) - UNIT.logcdf(2)),
    "y ~ own(m * y) T[0, 2];": np.sum(UNIT.logpdf(Y) - np.log(UNIT.cdf(2) - UNIT.cdf(0))),
    "y ~ same(m) T[0, ];": np.sum(stats.norm(M).logpdf(Y) - stats.norm(M).logsf(0)),
    "y[none] ~ normal(m, 1) T[0, 1];": 0,
}


def program():
    lines = [
        f"before = target(); {case} terms[{i}] = target() - before;"
        if case.endswith(";")
        else f"terms[{i}] = {case};"
        for i, case in enumerate(CASES, 2)
    ]
    return f"""functions {{{FUNCTIONS}}}{DECLARATIONS}
    parameters {{ real<lower=0> m; vector[{len(CASES) + 1}] w; }}
    transformed parameters {{ real t = shifted_jacobian(m); }}
    model {{
      real before;
      vector[rows(w)] terms;
      terms[1] = target();
      {chr(10).join(lines)}
      target += dot_product(w, terms);
    }}"""


@pytest.fixture(scope="module")
def terms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terms")
    point = [np.log(M)] + [0] * (len(CASES) + 1)
    done = support.leapshard("logp", *files(folder, program(), DATA), *at(folder, [point]))
    return dict(zip(["start", *CASES], json.loads(done.stdout)[0]["gradient"][1:], strict=True))


def test_the_target_starts_with_the_jacobians(terms):
    assert terms["start"] == pytest.approx(np.log(M) + 2 * M)


@pytest.mark.parametrize("case", CASES)
def test_term(terms, case):
    assert terms[case] == pytest.approx(CASES[case], rel=1e-10, abs=1e-12)


def test_summed_jobs_and_what_follows_a_read_of_the_target_are_sharded(tmp_path):
    code = f"""functions {{{FUNCTIONS}}}{DECLARATIONS}
    parameters {{ real m; }}
    model {{
      target += m;
      target += square(target());
      target += sum(map_rect(job, [m]', own, x, n));
      target += reduce_sum(part_lupmf, k, 1, m);
    }}"""
    arguments = files(tmp_path, code, DATA)
    explained = support.leapshard("explain", *arguments).stdout
    assert "runs whole" not in explained
    assert "sharded data: own, n" in explained
    done = support.leapshard("logp", *arguments, *at(tmp_path, [[M]]), "--shards", 2, ranks=2)
    [found] = json.loads(done.stdout)
    assert found["lp"] == pytest.approx(M + M**2 + 18 * M + POISSON)
    assert found["gradient"] == pytest.approx([1 + 2 * M + 18 + K.sum() / M - 3])
