"""The workloads as a careful user of NumPyro writes them, with the work on data done beforehand."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import jax.numpy as jnp
import numpyro
from jax.scipy import stats
from numpyro import distributions as dist

Data = dict[str, Any]
Model = Callable[[Data], None]


def normals(name: str, scale: Any, count: int) -> Any:
    return numpyro.sample(name, dist.Normal(0, scale).expand([count]))


def lognormal(data: Data) -> None:
    prior = dist.TruncatedNormal(1, 2, low=0.1, high=10)
    mu, sigma = numpyro.sample("mu", prior), numpyro.sample("sigma", prior)
    numpyro.sample("log_x", dist.Normal(mu, sigma), obs=data["log_x"])


def returns(data: Data) -> None:
    mean = numpyro.sample("mean_return", dist.Normal(0, 0.01))
    volatility = numpyro.sample("volatility", dist.HalfCauchy(1))
    numpyro.sample("r", dist.Normal(mean, volatility), obs=data["r"])


def logistic(data: Data) -> None:
    eta = numpyro.sample("alpha", dist.Normal(0, 2.5))
    eta += data["X"] @ normals("beta", 1, data["X"].shape[1])
    numpyro.sample("y", dist.BernoulliLogits(eta), obs=data["y"])


def crossed(data: Data) -> None:
    eta = numpyro.sample("alpha", dist.Normal(0, 2))
    eta += data["X"] @ normals("beta", 1, data["X"].shape[1])
    for group, levels in [("store", "stores"), ("day", "days")]:
        spread = numpyro.sample(f"sd_{group}", dist.Exponential(1))
        eta += normals(f"a_{group}", spread, len(data[levels]))[data[group]]
    numpyro.factor("y", jnp.sum(data["y"] * eta - jnp.exp(eta)))


def decay(data: Data) -> None:
    amplitude = numpyro.sample("amplitude", dist.LogNormal(1, 1))
    rate = numpyro.sample("rate", dist.LogNormal(0, 1))
    baseline = numpyro.sample("baseline", dist.Normal(0, 2))
    sigma = numpyro.sample("sigma", dist.Exponential(1))
    outliers = numpyro.sample("outliers", dist.Uniform(0, 0.5))
    numpyro.factor("outliers_prior", dist.Beta(1, 9).log_prob(outliers))

    def mixture(log_term: Callable[..., Any], t: Any, y: Any) -> Any:
        mu = baseline + amplitude * jnp.exp(-rate * t)
        outlying = jnp.log(outliers) + log_term(y, mu, 5 * sigma)
        return jnp.logaddexp(outlying, jnp.log1p(-outliers) + log_term(y, mu, sigma)).sum()

    numpyro.factor("below", mixture(stats.norm.logcdf, data["t_below"], data["limit"]))
    numpyro.factor("above", mixture(stats.norm.logpdf, data["t_above"], data["y_above"]))


def rbf(data: Data) -> None:
    features = jnp.exp(-numpyro.sample("gamma", dist.LogNormal(1, 0.5)) * data["distances"])
    score = features @ normals("w", 2, features.shape[1])
    numpyro.sample("y", dist.BernoulliLogits(score), obs=data["y"])


MODELS: dict[str, Model] = {
    model.__name__: model for model in (lognormal, returns, logistic, crossed, decay, rbf)
}


def load(name: str, path: Path) -> tuple[Model, Data]:
    numpyro.enable_x64()
    numpyro.enable_validation(False)
    with h5py.File(path) as file:
        data = {key: jnp.asarray(dataset[()]) for key, dataset in file.items()}
    if name == "lognormal":
        data["log_x"] = jnp.log(data["x"])
    elif name == "crossed":
        data |= {"X": data["X"] - data["X"].mean(0), "store": data["store"] - 1}
        data |= {"day": data["day"] - 1, "stores": jnp.arange(data["S"])}
        data["days"] = jnp.arange(data["D"])
    elif name == "decay":
        below = data["y"] <= data["limit"]
        data |= {"t_below": data["t"][below], "t_above": data["t"][~below]}
        data["y_above"] = data["y"][~below]
    elif name == "rbf":
        data["distances"] = jnp.square(data["X"][:, None] - data["centres"]).sum(-1)
    return MODELS[name], data
