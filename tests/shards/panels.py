"""Programs with more than one long axis, each with its density and values in NumPy.

All take the sizes S and T, which tests give in each order. Both exceed 64, so that the plan does
not treat either as a count of columns.
"""

import numpy as np
from scipy import special

from shards.idioms import Data, Floats, Idiom


def make_panel(n_series: int, n_steps: int) -> Data:
    rng = np.random.default_rng(n_series)
    y = rng.normal(0, 1, (n_series, n_steps))
    return {
        "S": n_series,
        "T": n_steps,
        "J": 2,
        "I": 3,
        "y": y,
        "by_step": y.T,
        "count": rng.integers(0, 5, (n_series, n_steps)),
        "cube": rng.normal(0, 1, (n_series, 2, n_steps)),
        "blocks": rng.normal(0, 1, (2, 3, n_steps)),
        "of_series": rng.normal(0, 1, n_series),
        "of_step": rng.normal(0, 1, n_steps),
        "unread": rng.normal(0, 1, n_steps),
    }


def smooth(y: Floats, b: Floats) -> Floats:
    """Each series' predictions, by exponential smoothing."""
    level = np.zeros(y.shape)
    for t in range(1, y.shape[1]):
        level[:, t] = b[0] * level[:, t - 1] + b[1] * y[:, t - 1]
    return level


def smoothed(y: Floats, b: Floats) -> tuple[float, Data]:
    terms = -0.5 * (y - smooth(y, b)) ** 2
    return terms.sum(), {"log_lik": terms.sum(1)}


def centred_series(d: Data, b: Floats) -> tuple[float, Data]:
    z = d["y"] - d["y"].mean(0)
    total, values = smoothed(z, b)
    return total, values | {"fitted": smooth(z, b).T, "by_time": b[0] * z.max(0)}


def hidden_states(d: Data, b: Floats) -> tuple[float, Data]:
    emission = -0.5 * (d["y"][:, :, None] - b) ** 2
    forward = emission[:, 0]
    for t in range(1, d["T"]):
        moved = np.logaddexp(forward + np.log(0.9), forward[:, ::-1] + np.log(0.1))
        forward = moved + emission[:, t]
    return special.logsumexp(forward, axis=1).sum(), {}


def regression(d: Data, b: Floats) -> tuple[float, Data]:
    scale = d["y"].std(0, ddof=1)
    beta = b[0] + b[1] * d["of_step"]
    terms = -0.5 * (d["of_series"] - (d["y"] - d["y"].mean(0)) @ beta / d["T"]) ** 2
    return terms.sum() - 0.5 * ((b[0] / scale) ** 2).sum(), {"log_lik": terms}


def two_samples(d: Data, b: Floats) -> tuple[float, Data]:
    first, second = d["of_series"] - b[0], d["of_step"] - b[1]
    return -0.5 * (first @ first + second @ second), {"first": first, "second": second}


def only_summarised(d: Data, b: Floats) -> tuple[float, Data]:
    residual = d["of_series"] - b[0] * d["of_step"].mean() - b[1]
    return -0.5 * residual @ residual, {"predicted": b[0] * d["by_step"][:, 0]}


def both_ways(d: Data, b: Floats) -> tuple[float, Data]:
    return smoothed(d["y"], b)[0] + smoothed(d["y"].T, b)[0], {}


def independent(d: Data, b: Floats) -> tuple[float, Data]:
    residual = d["y"] - b[0] * d["of_series"][:, None] - b[1]
    return -0.5 * (residual**2).sum(), {"log_lik": -0.5 * residual**2}


def autoregression(d: Data, b: Floats) -> tuple[float, Data]:
    terms = -0.5 * (d["y"][:, 1:] - b[0] * d["y"][:, :-1] - b[1]) ** 2
    return terms.sum(), {"log_lik": terms.sum(1)}


def spatial_lags(d: Data, b: Floats) -> tuple[float, Data]:
    weights = np.exp(-((d["of_series"][:, None] - d["of_series"]) ** 2))
    residual = d["y"][:, 1:] - b[0] * weights @ d["y"][:, :-1] - b[1]
    return -0.5 * (residual**2).sum(), {}


def lagged_terms(d: Data, b: Floats) -> tuple[float, Data]:
    terms = -0.5 * (d["y"][:, 1:] - b[0] * d["y"][:, :-1] - b[1]) ** 2
    return terms.sum(), {"log_lik": np.pad(terms, ((0, 0), (1, 0)))}


def flattened(d: Data, b: Floats) -> tuple[float, Data]:
    residual = d["y"] - np.exp(b[0] * d["of_series"])[:, None] - b[1] * d["count"]
    return -0.5 * (residual**2).sum(), {"residual": residual}


def predicted(d: Data, b: Floats) -> tuple[float, Data]:
    basis = np.exp(-((d["of_series"][:, None] - b[0] * np.arange(1, d["T"] + 1)) ** 2))
    return -0.5 * b @ b, {"prediction": basis.sum(1)}


def blocks(d: Data, b: Floats) -> tuple[float, Data]:
    mean = np.exp(b[0] * np.arange(1, 3)[:, None] + b[1] * np.arange(1, 4))
    return -0.5 * ((d["blocks"] - mean[:, :, None]) ** 2).sum(), {}


SMOOTHING = """
functions {
  real smoothing_terms(vector series, vector b) {
    real level = 0;
    real total = 0;
    for (t in 1:rows(series)) {
      total -= 0.5 * square(series[t] - level);
      level = b[1] * level + b[2] * series[t];
    }
    return total;
  }
}"""


def smoothing(declaration: str, series: str, transformed: str = "") -> str:
    """A recurrence in each series, where `series` is series s as a vector."""
    return f"""{SMOOTHING}
    data {{ int S; int T; int J; {declaration}; }}
    transformed data {{ {transformed} }}
    parameters {{ vector[2] b; }}
    model {{ for (s in 1:S) target += smoothing_terms({series}, b); }}
    generated quantities {{
      vector[S] log_lik;
      for (s in 1:S) log_lik[s] = smoothing_terms({series}, b);
    }}"""


PANELS = {
    "a matrix with a row for each series": Idiom(
        smoothing("matrix[S, T] y", "y[s]'"), lambda d, b: smoothed(d["y"], b), "y log_lik"
    ),
    "a matrix with a column for each series": Idiom(
        smoothing("matrix[T, S] by_step", "by_step[:, s]"),
        lambda d, b: smoothed(d["y"], b),
        "by_step log_lik",
    ),
    "an array of ints": Idiom(
        smoothing("array[S, T] int<lower=0> count", "to_vector(count[s])"),
        lambda d, b: smoothed(d["count"], b),
        "count log_lik",
    ),
    "three dimensions": Idiom(
        smoothing("array[S, J] vector[T] cube", "cube[s, 1] - cube[s, 2]"),
        lambda d, b: smoothed(d["cube"][:, 0] - d["cube"][:, 1], b),
        "cube log_lik",
    ),
    "a computed size": Idiom(
        smoothing(
            "array[S] vector[T] y",
            "change[s]",
            """int n_changes = T - 1;
            array[S] vector[n_changes] change;
            for (s in 1:S) change[s] = y[s, 2:T] - y[s, 1:n_changes];""",
        ),
        lambda d, b: smoothed(np.diff(d["y"]), b),
        "y change log_lik",
    ),
    "transformed data and a draw that loop over time first": Idiom(
        SMOOTHING
        + """
        data { int S; int T; array[S, T] real y; }
        transformed data {
          matrix[T, S] z;
          for (t in 1:T) {
            real centre = mean(y[:, t]);
            for (s in 1:S) z[t, s] = y[s, t] - centre;
          }
        }
        parameters { vector[2] b; }
        model { for (s in 1:S) target += smoothing_terms(z[:, s], b); }
        generated quantities {
          vector[S] log_lik;
          matrix[T, S] fitted = rep_matrix(0, T, S);
          vector[T] by_time;
          for (s in 1:S) log_lik[s] = smoothing_terms(z[:, s], b);
          for (t in 2:T) for (s in 1:S) fitted[t, s] = b[1] * fitted[t - 1, s] + b[2] * z[t - 1, s];
          for (t in 1:T) by_time[t] = b[1] * max(z[t]);
        }""",
        centred_series,
        "y log_lik fitted",
    ),
    "a hidden Markov model for each subject": Idiom(
        """
        data { int S; int T; array[S, T] real y; }
        parameters { vector[2] b; }
        model {
          for (s in 1:S) {
            vector[2] forward = -0.5 * square(y[s, 1] - b);
            for (t in 2:T) {
              vector[2] moved;
              for (k in 1:2) moved[k] = log_mix(0.9, forward[k], forward[3 - k]);
              forward = moved - 0.5 * square(y[s, t] - b);
            }
            target += log_sum_exp(forward);
          }
        }""",
        hidden_states,
        "y",
    ),
    "a regression with a row loop over its columns too": Idiom(
        """
        data { int S; int T; matrix[S, T] y; vector[S] of_series; vector[T] of_step; }
        transformed data {
          vector[T] scale;
          matrix[S, T] centred;
          for (t in 1:T) scale[t] = sd(y[:, t]);
          for (t in 1:T) centred[:, t] = y[:, t] - mean(y[:, t]);
        }
        parameters { vector[2] b; }
        transformed parameters { vector[T] beta = (b[1] + b[2] * of_step) / T; }
        model {
          for (t in 1:T) target += -0.5 * square(b[1] / scale[t]);
          of_series ~ normal(centred * beta, 1);
        }
        generated quantities {
          vector[S] log_lik;
          for (s in 1:S) log_lik[s] = -0.5 * square(of_series[s] - centred[s] * beta);
        }""",
        regression,
        "y of_series log_lik",
    ),
    "two samples": Idiom(
        """
        data { int S; int T; vector[S] of_series; vector[T] of_step; }
        parameters { vector[2] b; }
        model { of_series ~ normal(b[1], 1); of_step ~ normal(b[2], 1); }
        generated quantities {
          vector[S] first = of_series - b[1];
          vector[T] second = of_step - b[2];
        }""",
        two_samples,
        "of_series of_step first second",
    ),
    "arrays that no row loop reads": Idiom(
        """
        data { int S; int T; vector[S] of_series; vector[T] of_step, unread; matrix[T, S] by_step; }
        transformed data { real centre = mean(of_step); }
        parameters { vector[2] b; }
        model { of_series ~ normal(b[1] * centre + b[2], 1); }
        generated quantities { vector[T] predicted = b[1] * by_step[:, 1]; }""",
        only_summarised,
        "of_series of_step unread by_step predicted",
    ),
    "an array that two row loops read along different axes": Idiom(
        SMOOTHING
        + """
        data { int S; int T; matrix[S, T] y; }
        parameters { vector[2] b; }
        model {
          for (s in 1:S) target += smoothing_terms(y[s]', b);
          for (t in 1:T) target += smoothing_terms(y[:, t], b);
        }""",
        both_ways,
        "",
        "y",
    ),
    "independent terms": Idiom(
        """
        data { int S; int T; matrix[S, T] y; vector[S] of_series; }
        parameters { vector[2] b; }
        model { for (s in 1:S) y[s] ~ normal(b[1] * of_series[s] + b[2], 1); }
        generated quantities {
          matrix[S, T] log_lik;
          for (t in 1:T) for (s in 1:S)
            log_lik[s, t] = -0.5 * square(y[s, t] - b[1] * of_series[s] - b[2]);
        }""",
        independent,
        "y of_series log_lik",
    ),
    "lags in a loop over time": Idiom(
        """
        data { int S; int T; matrix[T, S] by_step; }
        parameters { vector[2] b; }
        model { for (t in 2:T) by_step[t] ~ normal(b[1] * by_step[t - 1] + b[2], 1); }
        generated quantities {
          vector[S] log_lik = rep_vector(0, S);
          for (s in 1:S) for (t in 2:T)
            log_lik[s] -= 0.5 * square(by_step[t, s] - b[1] * by_step[t - 1, s] - b[2]);
        }""",
        autoregression,
        "by_step log_lik",
    ),
    "a lag of every series in each term": Idiom(
        """
        data { int S; int T; matrix[T, S] by_step; vector[S] of_series; }
        parameters { vector[2] b; }
        model {
          for (t in 2:T) for (s in 1:S) by_step[t, s] ~ normal(
            b[1] * (by_step[t - 1] * exp(-square(of_series - of_series[s]))) + b[2], 1);
        }""",
        spatial_lags,
        "by_step",
    ),
    "a draw that fills all steps but the first": Idiom(
        """
        data { int S; int T; matrix[S, T] y; }
        parameters { vector[2] b; }
        model { for (s in 1:S) for (t in 2:T) y[s, t] ~ normal(b[1] * y[s, t - 1] + b[2], 1); }
        generated quantities {
          matrix[S, T] log_lik = rep_matrix(0, S, T);
          for (s in 1:S) for (t in 2:T)
            log_lik[s, t] = -0.5 * square(y[s, t] - b[1] * y[s, t - 1] - b[2]);
        }""",
        lagged_terms,
        "y log_lik",
    ),
    "a matrix of residuals that is flattened": Idiom(
        """
        data { int S; int T; matrix[S, T] y; vector[S] of_series; array[S, T] int count; }
        parameters { vector[2] b; }
        transformed parameters {
          matrix[S, T] residual;
          for (s in 1:S) {
            real level = exp(b[1] * of_series[s]);
            residual[s] = y[s] - level;
            for (t in 1:T) residual[s, t] -= b[2] * count[s, t];
          }
        }
        model { to_vector(residual) ~ std_normal(); }""",
        flattened,
        "y count residual",
    ),
    "a prediction that sums over basis functions": Idiom(
        """
        data { int S; int T; vector[S] of_series; vector[T] unread; }
        parameters { vector[2] b; }
        transformed parameters { vector[T] centre = b[1] * linspaced_vector(T, 1, T); }
        model { b ~ std_normal(); }
        generated quantities {
          vector[S] prediction;
          for (s in 1:S) prediction[s] = sum(exp(-square(of_series[s] - centre)));
        }""",
        predicted,
        "of_series prediction",
    ),
    "a long loop inside two short ones": Idiom(
        """
        data { int J; int I; int T; array[J, I] vector[T] blocks; }
        parameters { vector[2] b; }
        model { for (j in 1:J) for (i in 1:I) blocks[j, i] ~ normal(exp(b[1] * j + b[2] * i), 1); }
        """,
        blocks,
        "blocks",
    ),
}
