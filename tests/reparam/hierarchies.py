"""Hierarchical programs in many spellings, their data, and what should be found in each."""

from typing import Any, NamedTuple

import numpy as np


class Hierarchy(NamedTuple):
    program: str
    data: dict[str, Any]
    found: list[str]  # the lines of explain


def listed(**data: Any) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in data.items()}


def rows(n_each: int = 4, n_groups: int = 12) -> dict[str, Any]:
    """Balanced, so that the likelihood looks as much like a prior as it can."""
    rng = np.random.default_rng(n_each)
    group, x = np.repeat(np.arange(n_groups), n_each), rng.normal(size=n_groups * n_each)
    other = rng.integers(9, size=x.size)
    a, b, u = rng.normal(size=(3, n_groups))
    mean = 0.6 * a[group] + 0.5 * u[group] + (0.3 + 0.4 * b[group] + 0.2 * a[group]) * x
    return listed(
        N=x.size, J=n_groups, g=group + 1, h=other + 1, x=x, u=u, y=rng.normal(mean)
    ) | listed(k=rng.poisson(np.exp(mean)))


def on_rows(parameters: str, model: str, *found: str, n_each: int = 4) -> Hierarchy:
    program = f"""
    data {{ int N, J; array[N] int g, h, k; vector[N] x, y; vector[J] u; }}
    parameters {{ real mu; real<lower=0> sigma; {parameters} }}
    model {{ mu ~ normal(0, 3); sigma ~ normal(0, 2); {model} }}
    """
    return Hierarchy(program, rows(n_each), list(found))


def nested(parameters: str, model: str, *found: str, trials: int = 20) -> Hierarchy:
    rng = np.random.default_rng(3)
    of_b, of_c = np.r_[:6, rng.integers(6, size=14)], np.r_[:20, rng.integers(20, size=50)]
    eta = rng.normal(0, 0.6, 6)[of_b][of_c] + rng.normal(0, 0.4, 20)[of_c] + rng.normal(0, 0.3, 70)
    n = rng.integers(trials, 2 * trials, size=70)
    program = f"""
    data {{ array[20] int of_b; array[70] int of_c, n, y; }}
    parameters {{ real mu; vector<lower=0>[3] s; {parameters} }}
    model {{ mu ~ normal(0, 2); s ~ normal(0, 1); {model} }}
    """
    data = listed(of_b=of_b + 1, of_c=of_c + 1, n=n, y=rng.binomial(n, 1 / (1 + np.exp(-eta))))
    return Hierarchy(program, data, list(found))


def nested_non_centred(trials: int) -> Hierarchy:
    return nested(
        "vector[70] c; vector[6] a; vector[20] b;",
        """a ~ std_normal(); b ~ std_normal(); c ~ std_normal();
        y ~ binomial_logit(n, mu + s[1] * a[of_b[of_c]] + s[2] * b[of_c] + s[3] * c);""",
        "c, 70 groups of 1 effect; non-centred, scaled by s; within a, b",
        "a, 6 groups of 1 effect; non-centred, scaled by s",
        "b, 20 groups of 1 effect; non-centred, scaled by s; within a",
        trials=trials,
    )


def nested_mixed(trials: int) -> Hierarchy:
    return nested(
        "vector[6] a; vector[20] b; vector[70] c;",
        """a ~ std_normal(); b ~ normal(mu + s[1] * a[of_b], s[2]); c ~ normal(b[of_c], s[3]);
        y ~ binomial_logit(n, c);""",
        "a, 6 groups of 1 effect; non-centred, scaled by s",
        "b, 20 groups of 1 effect; centred, scaled by s; within a",
        "c, 70 groups of 1 effect; centred, scaled by s; within b",
        trials=trials,
    )


def correlated_non_centred(n_each: int) -> Hierarchy:
    return on_rows(
        "vector<lower=0>[2] tau; matrix[2, J] z; cholesky_factor_corr[2] L; real beta, gamma;",
        """matrix[J, 2] r = (diag_pre_multiply(tau, L) * z)';
        tau ~ exponential(1); L ~ lkj_corr_cholesky(2); target += std_normal_lpdf(to_vector(z));
        y ~ normal(mu + gamma * u[g] + r[g, 1] + (beta + r[g, 2]) .* x, sigma);""",
        "z, 12 groups of 2 correlated effects; non-centred, scaled by tau, L",
        n_each=n_each,
    )


def crossed(n_each: int) -> Hierarchy:
    return on_rows(
        "real<lower=0> s, t; vector[J] a; vector[9] b;",
        """s ~ exponential(1); t ~ normal(0.5, 0.1); a ~ normal(0, s); b ~ std_normal();
        y ~ normal(mu + a[g] + t * b[h], sigma);""",
        "a, 12 groups of 1 effect; centred, scaled by s",
        "b, 9 groups of 1 effect; non-centred, scaled by t",
        n_each=n_each,
    )


def stacked(n_each: int) -> Hierarchy:
    return on_rows(
        "vector<lower=0>[2] s; vector[J + 9] b;",
        """s ~ exponential(1); b ~ std_normal();
        vector[J + 9] e = append_row(rep_vector(s[1], J), rep_vector(s[2], 9)) .* b;
        y ~ normal(mu + head(e, J)[g] + tail(e, 9)[h] .* x, sigma);""",
        "b[13:21], 9 groups of 1 effect; non-centred, scaled by s",
        "b[1:12], 12 groups of 1 effect; non-centred, scaled by s",
        n_each=n_each,
    )


def items() -> Hierarchy:
    rng = np.random.default_rng(5)
    person, item = np.repeat(np.arange(120), 10), np.tile(np.arange(10), 120)
    eta = rng.normal(size=120)[person] - rng.normal(size=10)[item]
    program = """
    data { array[1200] int person, item, y; }
    parameters { vector[120] ability; vector[10] difficulty; vector<lower=0>[10] slope; }
    model {
      ability ~ std_normal(); difficulty ~ normal(0, 2); slope ~ lognormal(0, 0.5);
      y ~ bernoulli_logit(slope[item] .* (ability[person] - difficulty[item]));
    }
    """
    found = [
        "ability, 120 groups of 1 effect",
        "difficulty, 10 groups of 1 effect; within slope",
        "slope, 10 groups of 1 effect",
    ]
    y = rng.binomial(1, 1 / (1 + np.exp(-eta)))
    return Hierarchy(program, listed(person=person + 1, item=item + 1, y=y), found)


CENTRED = "a, 12 groups of 1 effect; centred, scaled by tau"
NON_CENTRED = "a, 12 groups of 1 effect; non-centred, scaled by tau"
SPELLINGS = {
    "centred": on_rows(
        "real<lower=0> tau; real gamma; vector[J] a;",
        "tau ~ exponential(1); a ~ normal(mu + gamma * u, tau); y ~ normal(a[g], sigma);",
        CENTRED,
    ),
    "by hand, with a precision": on_rows(
        "real<lower=0> tau; array[J] real a;",
        """tau ~ gamma(2, 2);
        for (j in 1:J) target += 0.5 * (log(tau) - tau * square(a[j] - 2));
        for (n in 1:N) k[n] ~ poisson_log(mu + a[g[n]]);""",
        CENTRED,
    ),
    "a bounded scale and heavy tails": on_rows(
        "real<lower=0, upper=20> tau; vector[J] a;",
        "a ~ student_t(4, 0, tau); k ~ poisson_log(mu + a[g]);",
        CENTRED,
    ),
    "a funnel without data": on_rows(
        "real<lower=0> tau; vector[J] a;", "tau ~ normal(0, 1); a ~ normal(mu, tau);", CENTRED
    ),
    "offset and multiplier": on_rows(
        "real<lower=0> tau; vector<offset=mu, multiplier=tau>[J] a;",
        "tau ~ exponential(1); a ~ normal(mu, tau); y ~ normal(a[g], sigma);",
        NON_CENTRED,
    ),
    "a log scale and a wider prior": on_rows(
        "real tau; vector[J] a;",
        "tau ~ normal(-2, 1); a ~ normal(0, 5); y ~ normal(mu + exp(tau) * a[g], sigma);",
        NON_CENTRED,
    ),
    "correlated, non-centred": correlated_non_centred(4),
    "correlated, centred": on_rows(
        "vector<lower=0>[2] tau; corr_matrix[2] Omega; real beta; array[J] vector[2] r;",
        """tau ~ exponential(1); Omega ~ lkj_corr(2);
        r ~ multi_normal([mu, beta]', quad_form_diag(Omega, tau));
        for (n in 1:N) y[n] ~ normal(r[g[n], 1] + r[g[n], 2] * x[n], sigma);""",
        "r, 12 groups of 2 correlated effects; centred, scaled by tau, Omega",
    ),
    "correlated by hand": on_rows(
        "real<lower=0> s, t; real<lower=-1, upper=1> rho; array[2] vector[J] z;",
        """s ~ exponential(1); t ~ exponential(1); z[1] ~ std_normal(); z[2] ~ std_normal();
        vector[J] slope = t * (rho * z[1] + sqrt(1 - square(rho)) * z[2]);
        y ~ normal(mu + s * z[1, g] + slope[g] .* x, sigma);""",
        "z, 12 groups of 2 correlated effects; non-centred, scaled by s, t, rho",
    ),
    "nested, non-centred": nested_non_centred(20),
    "nested, centred": nested(
        "vector[6] a; vector[20] b; vector[70] c;",
        """a ~ normal(mu, s[1]); b ~ normal(a[of_b], s[2]); c ~ normal(b[of_c], s[3]);
        y ~ binomial_logit(n, c);""",
        "a, 6 groups of 1 effect; centred, scaled by s",
        "b, 20 groups of 1 effect; centred, scaled by s; within a",
        "c, 70 groups of 1 effect; centred, scaled by s; within b",
    ),
    "nested, centred within non-centred": nested_mixed(20),
    "crossed": crossed(40),
    "two factors in one vector": stacked(40),
    "fixed effects and two centred factors in one vector": on_rows(
        "real<lower=0> s, t; vector[J + 11] b;",
        """s ~ exponential(1); t ~ exponential(1);
        b[1:2] ~ normal(0, 5); b[3:11] ~ normal(0, s); b[12:] ~ normal(mu, t);
        y ~ normal(b[1] * x + b[2] * u[g] + b[3:11][h] + b[12:][g], sigma);""",
        "b[3:11], 9 groups of 1 effect; centred, scaled by s",
        "b[12:23], 12 groups of 1 effect; centred, scaled by t",
        n_each=40,
    ),
    "items": items(),
    "fixed effects": on_rows("vector[J] a;", "a ~ normal(0, 2); y ~ normal(mu + a[g], sigma);"),
    "fixed effects on counts": on_rows(
        "vector[J] a;", "a ~ normal(0, 2); k ~ poisson_log(mu + a[g]);"
    ),
}


WITH_LOCAL = {"LEAPSHARD_LOCAL_PARAMETERS": "1"}


def per_row(parameters: str, model: str, *found: str) -> Hierarchy:
    """Each of the 32 rows has effects of its own, which are local to its shard."""
    rng = np.random.default_rng(7)
    x, group = rng.normal(size=(32, 6)), np.arange(32) % 4
    y = rng.normal(0.3 * x[:, :1] + rng.normal(size=(32, 1)) + group[:, None], 0.5, (32, 6))
    program = f"""
    data {{ int N; array[N] int g; matrix[N, 6] X; array[N] vector[6] y; }}
    parameters {{ real mu; {parameters} }}
    model {{ mu ~ normal(0, 3); {model} }}
    """
    return Hierarchy(program, listed(N=32, g=group + 1, X=x, y=y), list(found))


LOCAL = {
    "non-centred": per_row(
        "vector[N] z; real<lower=0> tau; vector[6] beta;",
        """tau ~ exponential(1); beta ~ std_normal(); z ~ std_normal();
        for (n in 1:N) y[n] ~ normal(mu + X[n] * beta + tau * z[n], 1);""",
        "z, 32 groups of 1 effect; non-centred, scaled by tau; following mu, beta",
    ),
    "centred, within groups": per_row(
        "vector<lower=0>[2] s; vector[N] e; vector[4] a;",
        """s ~ exponential(1); a ~ normal(mu, s[1]);
        for (n in 1:N) { e[n] ~ normal(a[g[n]], s[2]); y[n] ~ normal(e[n], 1); }""",
        "e, 32 groups of 1 effect; centred, scaled by s; within a",
        "a, 4 groups of 1 effect; centred, scaled by s",
    ),
    "correlated, by group": per_row(
        "array[N] vector[2] r; vector<lower=0>[2] tau; cholesky_factor_corr[2] L;",
        """tau ~ exponential(1); L ~ lkj_corr_cholesky(2);
        for (n in 1:N) {
          r[n] ~ multi_normal_cholesky([mu, 0]', diag_pre_multiply(tau, L));
          y[n] ~ normal(r[n, 1] + r[n, 2] * X[n]', 0.5);
        }""",
        "r, 32 groups of 2 correlated effects; centred, scaled by tau, L",
    ),
    "correlated, by component": per_row(
        "matrix[N, 2] z; real<lower=0> s, t; real<lower=-1, upper=1> rho;",
        """s ~ exponential(1); t ~ exponential(1);
        for (n in 1:N) {
          z[n] ~ std_normal();
          real slope = t * (rho * z[n, 1] + sqrt(1 - square(rho)) * z[n, 2]);
          y[n] ~ normal(mu + s * z[n, 1] + slope * X[n]', 0.5);
        }""",
        "z, 32 groups of 2 correlated effects; non-centred, scaled by s, t, rho",
    ),
    "two vectors": per_row(
        "vector[N] u; vector<lower=0>[2] s; vector[N] v;",
        """s ~ exponential(1); u ~ std_normal(); v ~ std_normal();
        for (n in 1:N) y[n] ~ normal(mu + s[1] * u[n] + s[2] * v[n] * (1 + X[n]'), 0.5);""",
        "v, 32 groups of 1 effect; non-centred, scaled by s; within u",
    ),
    "multiplied": per_row(
        "vector[N] z; real<lower=0> s; vector<lower=0>[4] slope;",
        """s ~ exponential(1); slope ~ lognormal(0, s); z ~ std_normal();
        for (n in 1:N) y[n] ~ normal(slope[g[n]] * z[n], 0.5);""",
        "z, 32 groups of 1 effect; within slope",
    ),
    "crossed": per_row(
        "real<lower=0> s, t; vector[N] z; vector[6] item;",
        """s ~ exponential(1); t ~ exponential(1); z ~ std_normal(); item ~ normal(0, t);
        for (n in 1:N) y[n] ~ normal(s * z[n] + item + 0.3 * X[n]' .* item, 0.5);""",
        "z, 32 groups of 1 effect; non-centred, scaled by s",
    ),
}
