"""The NumPyro baseline: numpyro_gradient.py WORKLOAD DATA.h5 LAYOUT.json CHAINS...

The data and their layout are from write_rows. Prints, as JSON, the seconds that the log density and
gradient take in float64 for each number of chains together. It runs in the node's own Python.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.stats import norm
from numpyro import factor, sample
from numpyro.infer.util import potential_energy

Data = dict[str, Any]
CALLS_PER_RUN = 20


def lognormal(d: Data) -> None:
    mu = sample("mu", dist.TruncatedNormal(1, 2, low=0.1, high=10))
    sigma = sample("sigma", dist.TruncatedNormal(1, 2, low=0.1, high=10))
    sample("x", dist.LogNormal(mu, sigma), obs=d["x"])


def logistic(d: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 2.5))
    beta = sample("beta", dist.Normal(0, 1).expand([d["X"].shape[1]]))
    sample("y", dist.BernoulliLogits(alpha + d["X"] @ beta), obs=d["y"])


def crossed(d: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 2))
    beta = sample("beta", dist.Normal(0, 1).expand([d["X"].shape[1]]))
    a_store = sample(
        "a_store", dist.Normal(0, sample("sd_store", dist.Exponential(1))).expand([1000])
    )
    a_day = sample("a_day", dist.Normal(0, sample("sd_day", dist.Exponential(1))).expand([365]))
    eta = alpha + d["X"] @ beta + a_store[d["store"] - 1] + a_day[d["day"] - 1]
    factor("y", (d["y"] * eta - jnp.exp(eta)).sum())


def decay(d: Data) -> None:
    amplitude, rate = (
        sample("amplitude", dist.LogNormal(1, 1)),
        sample("rate", dist.LogNormal(0, 1)),
    )
    baseline, sigma = sample("baseline", dist.Normal(0, 2)), sample("sigma", dist.Exponential(1))
    outliers = sample("outliers", dist.Uniform(0, 0.5))
    factor("beta_prior", 8 * jnp.log1p(-outliers))
    for name, term, t, y in (
        ("censored", norm.logcdf, d["t_censored"], d["limit"]),
        ("seen", norm.logpdf, d["t"], d["y"]),
    ):
        mu = baseline + amplitude * jnp.exp(-rate * t)
        wide, narrow = term(y, mu, 5 * sigma), term(y, mu, sigma)
        factor(name, jnp.logaddexp(jnp.log(outliers) + wide, jnp.log1p(-outliers) + narrow).sum())


def rbf(d: Data) -> None:
    gamma = sample("gamma", dist.LogNormal(1, 0.5))
    w = sample("w", dist.Normal(0, 2).expand([d["distances"].shape[1]]))
    sample("y", dist.BernoulliLogits(jnp.exp(-gamma * d["distances"]) @ w), obs=d["y"])


def prepare(workload: str, d: Data) -> Any:
    """The data-only work that a careful user does beforehand."""
    if workload == "crossed":
        d["X"] = d["X"] - d["X"].mean(0)
    if workload == "decay":
        censored = d["y"] <= d["limit"]
        d.update(t_censored=d["t"][censored], t=d["t"][~censored], y=d["y"][~censored])
    if workload == "rbf":
        d["distances"] = ((d["X"][:, None] - d["centres"]) ** 2).sum(-1)
    return jax.tree.map(jnp.asarray, d)


def read(path: str, layout: Data) -> Data:
    return {
        name: np.fromfile(path, v["type"], math.prod(v["shape"]), offset=v["offset"]).reshape(
            v["shape"]
        )
        for name, v in layout.items()
    }


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    """Calls are queued without waiting, so that the device does not idle between them."""
    jax.block_until_ready(function(*arguments))
    times = []
    for _ in range(7):
        start = time.perf_counter()
        jax.block_until_ready([function(*arguments) for _ in range(CALLS_PER_RUN)])
        times.append((time.perf_counter() - start) / CALLS_PER_RUN)
    return float(np.median(times))


def main(workload: str, path: str, layout: str, *chains: str) -> None:
    numpyro.enable_x64()
    model = {f.__name__: f for f in (lognormal, logistic, crossed, decay, rbf)}[workload]
    d = prepare(workload, read(path, json.loads(Path(layout).read_text())))
    sites = numpyro.handlers.trace(numpyro.handlers.seed(model, 0)).get_trace(d)
    shapes = {
        name: jnp.shape(site["value"]) for name, site in sites.items() if not site["is_observed"]
    }
    gradient = jax.value_and_grad(lambda point, d: potential_energy(model, (d,), {}, point))
    pass_s = []
    for n in map(int, chains):
        function, batch = (gradient, ()) if n == 1 else (jax.vmap(gradient, (0, None)), (n,))
        point = {
            name: jnp.full((*batch, *shape), 0.01, jnp.float64) for name, shape in shapes.items()
        }
        pass_s.append(seconds(jax.jit(function), point, d))
    print(
        json.dumps(
            {"version": numpyro.__version__, "platform": jax.default_backend(), "pass_s": pass_s}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
