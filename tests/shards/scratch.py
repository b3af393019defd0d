"""Programs with a scratch variable that is declared outside a loop, each with its meaning in NumPy.

They have the data of shards.idioms, and its one parameter, the vector b of two.
"""

import numpy as np
from scipy import special

from shards.idioms import Data, Floats, Idiom

DATA = """data {
  int N; int K; int G; matrix[N, K] X; vector[N] y;
  array[N] int group; array[N] int censored; array[G] int sizes;
}
"""
PARAMETERS = "parameters { vector[2] b; }\n"


def squares(residual: Floats) -> float:
    return float(-0.5 * np.sum(residual**2))


SCALARS = f"""functions {{
  real total_lpdf(vector y, matrix X, real slope) {{
    real total = 0;
    real s;
    for (n in 1:rows(y)) {{
      s = 0;
      for (k in 1:cols(X)) s += sin(slope * X[n, k]);
      total += normal_lpdf(y[n] | s, 1);
    }}
    return total;
  }}
}}
{DATA}transformed data {{
  vector[N] z;
  {{
    real s;
    for (n in 1:N) {{ s = 0; for (k in 1:K) s += X[n, k] / k; z[n] = s; }}
  }}
}}
{PARAMETERS}model {{
  real m; real s; int k;
  for (n in 1:N) {{
    if (censored[n] == 1) m = exp(0.1 * b[1] * z[n]);
    else if (censored[n] == 0) m = tanh(b[2] * y[n]);
    else reject("censored must be 0 or 1");
    y[n] ~ normal(m, 1);
  }}
  for (n in 1:N) {{
    s = 0;
    k = 1;
    while (k <= group[n]) {{ s += b[2] * X[n, k]; k += 1; }}
    if (y[n] > 0) {{ m = 2 * b[1]; s += m; }}
    z[n] ~ normal(s, 1);
  }}
  m = b[1] * b[2];
  target += -square(m);
  y ~ total(X, b[1]);
}}
generated quantities {{
  vector[N] fit;
  {{
    real m;
    for (n in 1:N) {{ m = b[1]; for (k in 1:K) m *= cos(X[n, k]); fit[n] = m; }}
  }}
}}
"""


def scalars(d: Data, b: Floats) -> tuple[float, Data]:
    x, y = d["X"], d["y"]
    z = x @ (1 / np.arange(1, 6))
    m = np.where(d["censored"] == 1, np.exp(0.1 * b[0] * z), np.tanh(b[1] * y))
    s = b[1] * (x * (np.arange(5) < d["group"][:, None])).sum(1) + 2 * b[0] * (y > 0)
    density = squares(y - m) + squares(z - s) + squares(y - np.sin(b[0] * x).sum(1))
    return density - (b[0] * b[1]) ** 2, {"fit": b[0] * np.cos(x).prod(1)}


ARRAYS = f"""{DATA}{PARAMETERS}model {{
  vector[K] v; vector[K] logit; vector[K] level; vector[3] three; matrix[2, K] M;
  logit[1] = 0;
  for (n in 1:N) {{
    v = b[1] * X[n]';
    target += v[group[n]] - log_sum_exp(v);
  }}
  for (n in 1:N) {{
    if (censored[n] == 1) v = rep_vector(b[2], K); else for (k in 1:K) v[K - k + 1] = k * y[n];
    for (k in 2:K) logit[k] = b[2] * v[k];
    target += logit[group[n]] - log_sum_exp(logit);
  }}
  for (n in 1:N) {{
    level[1] = y[n];
    for (k in 2:K) level[k] = b[1] * level[k - 1] + X[n, k];
    three[3] = level[group[n]]; three[1] = b[2]; three[2] = y[n];
    M[1] = X[n]; M[2] = level';
    target += -log_sum_exp(three) - 0.01 * sum(M * M');
  }}
}}
"""


def arrays(d: Data, b: Floats) -> tuple[float, Data]:
    x, y, chosen = d["X"], d["y"], (np.arange(d["N"]), d["group"] - 1)
    v = np.where(d["censored"][:, None] == 1, b[1], y[:, None] * np.arange(5, 0, -1))
    logit = b[1] * v * (np.arange(5) > 0)
    level = np.column_stack([y, x[:, 1:]])
    for k in range(1, 5):
        level[:, k] += b[0] * level[:, k - 1]
    density = special.log_softmax(b[0] * x, 1)[chosen] + special.log_softmax(logit, 1)[chosen]
    density -= np.logaddexp(np.logaddexp(level[chosen], b[1]), y) + 0.01 * ((x + level) ** 2).sum(1)
    return density.sum(), {}


NESTED = f"""{DATA}{PARAMETERS}model {{
  real s; vector[N] buffer; int start = 0; array[K] vector[2] alpha;
  for (j in 1:2)
    for (n in 1:N) {{
      s = b[j];
      for (k in 1:K) s += 0.1 * sin(j * b[1] * X[n, k]);
      y[n] ~ normal(s, 1);
    }}
  for (g in 1:G) {{
    for (i in 1:sizes[g]) buffer[i] = b[2] * y[start + i];
    for (i in 1:sizes[g]) target += -square(buffer[i] - buffer[sizes[g] - i + 1]);
    start += sizes[g];
  }}
  // The forward algorithm from each row's first occasion, as in capture-recapture models.
  for (n in 1:N) {{
    if (censored[n] == 0) {{
      for (j in 1:2) alpha[group[n], j] = j * y[n];
      for (k in (group[n] + 1):K)
        for (j in 1:2) alpha[k, j] = b[j] * sum(alpha[k - 1]) + X[n, k];
      target += -0.01 * dot_self(alpha[K]);
    }}
  }}
}}
"""


def nested(d: Data, b: Floats) -> tuple[float, Data]:
    x, y = d["X"], d["y"]
    density = sum(squares(y - b[j - 1] - 0.1 * np.sin(j * b[0] * x).sum(1)) for j in (1, 2))
    for n in np.flatnonzero(d["censored"] == 0):
        alpha = np.array([1, 2]) * y[n]
        for k in range(d["group"][n], 5):
            alpha = b * alpha.sum() + x[n, k]
        density -= 0.01 * alpha @ alpha
    groups = np.split(b[1] * y, np.cumsum(d["sizes"])[:-1])
    return density + sum(2 * squares(g - g[::-1]) for g in groups), {}


LAST_VALUES = f"""{DATA}transformed data {{
  real t = 7; vector[N] z;
  for (n in 1:N) {{ t = 0; for (k in 1:K) t += X[n, k]; z[n] = t; }}
}}
{PARAMETERS}transformed parameters {{
  real<lower=0> m = 5; vector[N] mu;
  for (n in 1:N) {{ m = exp(0.1 * b[1] * z[n]); mu[n] = m + y[n] * b[2]; }}
}}
model {{
  vector[K] v = rep_vector(b[1], K);
  y ~ normal(mu, 1);
  for (n in 1:N) {{ v = b[2] * X[n]'; target += -log_sum_exp(v); }}
  target += -dot_self(v) - m * t;
}}
generated quantities {{
  real r = -1; int k = -2; real inner = -3; vector[K] w = rep_vector(-4, K);
  vector[N] first; vector[N] second;
  for (n in 1:N) {{
    r = y[n] - b[1]; k = group[n];
    for (j in 1:K) inner = j * r;
    first[n] = r * k + inner;
  }}
  for (n in 1:N) {{ for (j in 2:K) w[j] = b[2] * X[n, j]; second[n] = max(w); }}
}}
"""


def last_values(d: Data, b: Floats) -> tuple[float, Data]:
    def last(values: Floats, start: Floats | float) -> Floats:
        return np.asarray(values[-1] if len(values) else start)

    x, y = d["X"], d["y"]
    z, r, v = x.sum(1), y - b[0], b[1] * x
    m, w = np.exp(0.1 * b[0] * z), np.where(np.arange(5) > 0, v, -4)
    density = squares(y - m - y * b[1]) - np.log(np.exp(v).sum(1)).sum()
    density += 2 * squares(last(v, np.full(5, b[0]))) - last(m, 5) * last(z, 7)
    return density, {
        "m": last(m, 5),
        "mu": m + y * b[1],
        "r": last(r, -1),
        "k": last(d["group"], -2),
        "inner": last(5 * r, -3),
        "w": last(w, np.full(5, -4)),
        "first": r * (d["group"] + 5),
        "second": w.max(1),
    }


BOUNDED = DATA.replace("int group", "int<lower=1, upper=5> group").replace(
    "int censored", "int<lower=0, upper=1> censored"
)
CASES = f"""{BOUNDED}{PARAMETERS}model {{
  real m; real s = 0; vector[K] v;
  for (n in 1:N) {{
    if (group[n] == 1) m = b[1]; else if (group[n] < 5) m = y[n]; else if (group[n] == 5) m = b[2];
    if (censored[n] == 0) s = b[1] * y[n];
    if (censored[n] == 1) s = exp(b[2]);
    for (k in 1:group[n]) v[k] = b[2] * X[n, k];
    target += -square(m - s) + v[1] - log_sum_exp(v[:group[n]]);
  }}
  target += s;
}}
"""


def cases(d: Data, b: Floats) -> tuple[float, Data]:
    y, group = d["y"], d["group"]
    m = np.select([group == 1, group < 5], [b[0], y], b[1])
    s = np.where(d["censored"] == 0, b[0] * y, np.exp(b[1]))
    v = np.where(np.arange(5) < group[:, None], b[1] * d["X"], -np.inf)
    return 2 * squares(m - s) + special.log_softmax(v, 1)[:, 0].sum() + s[-1], {}


PATTERNS = f"""functions {{
  real power(real x, int k) {{ return k == 0 ? 1 : x * power(x, k - 1); }}
}}
{DATA}{PARAMETERS}model {{
  matrix[K, K] L = rep_matrix(b[2], K, K); vector[2 * K] v;
  for (n in 1:N) {{
    for (i in 1:K) for (j in 1:i) L[i, j] = b[1] * X[n, j];
    for (k in 1:K) {{ v[2 * k - 1] = y[n]; v[2 * k] = b[2] * X[n, k]; }}
    target += -0.001 * dot_self(L * X[n]') - log_sum_exp(v);
  }}
}}
generated quantities {{
  matrix[K, K] D = rep_matrix(b[1], K, K); vector[N] total;
  for (n in 1:N) {{ for (k in 1:K) D[k, k] = power(X[n, k], 2); total[n] = sum(D); }}
}}
"""


def patterns(d: Data, b: Floats) -> tuple[float, Data]:
    x = d["X"]
    lower = np.where(np.tri(5), b[0] * x[:, None, :], b[1])
    density = 0.002 * squares(np.einsum("nij,nj->ni", lower, x))
    density -= np.log(5 * np.exp(d["y"]) + np.exp(b[1] * x).sum(1)).sum()
    return density, {"D": np.where(np.eye(5), x[-1] ** 2, b[0]), "total": (x**2).sum(1) + 20 * b[0]}


CARRIED = f"""{DATA}{PARAMETERS}model {{
  real m = 1; real before = 2; real found = 3; vector[K] v = rep_vector(4, K);
  for (n in 1:N) {{ if (censored[n] == 1) m = exp(b[1] * y[n]); y[n] ~ normal(m, 1); }}
  for (n in 1:N) {{ y[n] ~ normal(before, 1); before = b[2] * y[n]; }}
  for (n in 1:N) {{ for (k in 1:group[n]) v[k] = b[1] * X[n, k]; y[n] ~ normal(sum(v), 1); }}
  for (n in 1:N) if (group[n] == 2) {{ found = sin(b[2] * y[n]); target += found; }}
  target += -square(found);
}}
generated quantities {{
  real seen = -1; vector[N] held;
  for (n in 1:N) {{ if (censored[n] == 1) seen = exp(b[1] * y[n]); held[n] = seen; }}
}}
"""


def carried(d: Data, b: Floats) -> tuple[float, Data]:
    m, before, found, seen, v, density, held = 1.0, 2.0, 3.0, -1.0, np.full(5, 4.0), 0.0, []
    for x, y, group, censored in zip(d["X"], d["y"], d["group"], d["censored"], strict=True):
        if censored:
            m = seen = np.exp(b[0] * y)
        v[:group] = b[0] * x[:group]
        density += squares(y - np.array([m, before, v.sum()]))
        before = b[1] * y
        if group == 2:
            found = np.sin(b[1] * y)
            density += found
        held.append(seen)
    return density - found**2, {"seen": seen, "held": held}


PRIVATE = {
    "scratch scalars": Idiom(SCALARS, scalars, "X y z group censored fit"),
    "scratch arrays": Idiom(ARRAYS, arrays, "X y group censored"),
    "scratch in nests": Idiom(NESTED, nested, "X y"),
    "scratch that is set case by case": Idiom(CASES, cases, "X y group censored"),
    "scratch that is filled in a pattern": Idiom(PATTERNS, patterns, "X y total"),
    "scratch that is read afterwards": Idiom(LAST_VALUES, last_values, "X y z mu first second"),
}
NOT_PRIVATE = Idiom(CARRIED, carried, "")
