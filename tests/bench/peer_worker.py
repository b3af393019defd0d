"""One measurement of a peer that is a Python package, in a process of its own. See peers.py.

It reads a task as JSON from its argument and prints the result as JSON. A clock starts after the
imports, and before the program is compiled or the data are read.
"""

import ctypes
import dataclasses
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cases import N_CHAINS, Fit
from machine import BenchError, load_probes, time_pass
from numpy.typing import NDArray

Task = dict[str, Any]
Array = NDArray[np.float64]
N_WARMUP = N_DRAWS = 1000
MOST_TRIES = 400


def side_by_side(arrays: Any) -> Array:
    """Arrays whose first axes are chain and draw, as one."""
    return np.concatenate([np.reshape(a, (*a.shape[:2], -1)) for a in arrays if a.size], 2)


def find_points(model: Any, radius: float) -> Array:
    """Starting points as a sampler draws them."""
    points = []
    for point in np.random.default_rng(1).uniform(
        -radius, radius, (MOST_TRIES, model.n_unconstrained)
    ):
        try:
            lp, gradient = model.log_prob_grad(point)
        except RuntimeError:
            continue
        if np.isfinite(lp) and np.isfinite(gradient).all():
            points.append(point)
        if len(points) == N_CHAINS:
            break
    if not points:
        raise BenchError("no starting point has a finite gradient")
    return np.array(points)


def stanli_gradient(task: Task) -> float:
    """Through its C interface, so that Python costs it nothing."""
    import stanli

    model = stanli.Model(stan_file=task["program"], data=task["json"], fast_math=True)
    points, gradient = find_points(model, task["radius"]), np.empty(model.n_unconstrained)
    function = ctypes.cast(stanli._lib.stanli_grad, ctypes.c_void_p)
    arguments = [function, model._m, points.ctypes.data, *points.shape, gradient.ctypes.data]
    repeat = load_probes(task["probes"]).leap_probe_gradients
    return time_pass(lambda n: repeat(*arguments, n)) / len(points)


def stanli_sample(task: Task) -> Fit:
    import stanli

    start = time.perf_counter()
    model = stanli.Model(stan_file=task["program"], data=task["json"], fast_math=True)
    fit = model.sample(
        chains=task["chains"],
        seed=task["seed"],
        parallel_chains=task["cores"],
        save_warmup=True,
        refresh=0,
    )
    seconds = time.perf_counter() - start
    steps = fit.sampler_stats[:, :, stanli.SAMPLER_COLUMNS.index("n_leapfrog__")] + 1
    warmup = int(steps[:, :N_WARMUP].sum())
    return Fit.of(fit.draws()[:, N_WARMUP:], int(steps.sum()), warmup, seconds)


def jax_density(task: Task) -> tuple[Callable[..., Any], Any, int]:
    """The log density of a flat vector and the data, the data, and the vector's length."""
    import jax
    import numpyro_models
    from jax.flatten_util import ravel_pytree
    from numpyro import handlers
    from numpyro.infer import util

    model, data = numpyro_models.load(task["name"], task["data"])
    sites = jax.eval_shape(
        lambda d: {
            name: site["value"]
            for name, site in handlers.trace(handlers.seed(model, 0)).get_trace(d).items()
            if not site["is_observed"]
        },
        data,
    )
    flat, unravel = ravel_pytree({name: np.zeros(site.shape) for name, site in sites.items()})

    def density(point: Any, d: Any) -> Any:
        return -util.potential_energy(model, (d,), {}, unravel(point))

    return density, data, len(flat)


def numpyro_gradient(task: Task) -> float:
    """The better of one chain and all of them under vmap."""
    import jax

    density, data, n_parameters = jax_density(task)
    units = np.random.default_rng(1).uniform(-1, 1, (N_CHAINS, n_parameters))
    points = jax.numpy.asarray(task["radius"] * units)

    def time_calls(function: Callable[..., Any], at: Any) -> float:
        compiled = jax.jit(function).lower(at, data).compile()
        jax.block_until_ready(compiled(at, data))
        return time_pass(lambda n: [jax.block_until_ready(compiled(at, data)) for _ in range(n)])

    one = jax.value_and_grad(density)
    return min(time_calls(one, points[0]), time_calls(jax.vmap(one, (0, None)), points) / N_CHAINS)


def numpyro_sample(task: Task) -> Fit:
    """A host device for each chain."""
    import jax
    import numpyro
    import numpyro_models

    numpyro.set_host_device_count(task["chains"])
    start = time.perf_counter()
    model, data = numpyro_models.load(task["name"], task["data"])
    sizes = {"num_warmup": N_WARMUP, "num_samples": N_DRAWS, "num_chains": task["chains"]}
    mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(model), **sizes, progress_bar=False)
    # Collects the warm-up too, without the second compilation that mcmc.warmup would cost.
    mcmc._set_collection_params(0, N_WARMUP + N_DRAWS, N_WARMUP + N_DRAWS)
    mcmc.run(jax.random.key(task["seed"]), data, extra_fields=["num_steps"])
    draws = jax.block_until_ready(mcmc.get_samples(group_by_chain=True))
    seconds = time.perf_counter() - start
    steps = np.asarray(mcmc.get_extra_fields(group_by_chain=True)["num_steps"])
    kept = side_by_side(np.asarray(array) for array in draws.values())[:, N_WARMUP:]
    return Fit.of(kept, int(steps.sum()), int(steps[:, :N_WARMUP].sum()), seconds)


def nutpie_on_stanli(task: Task) -> Any:
    """stanli's library has BridgeStan's interface, and takes the program among the data."""
    import stanli
    from nutpie import _lib, compile_stan

    code = Path(task["program"]).read_text()
    mir = stanli.stan_to_mir(code, fast_math=True)
    library = _lib.StanLibrary(stanli._runtime_lib_path())
    model = compile_stan.CompiledStanModel({}, {}, code, None, library, None)
    program = {"build_id": stanli.build_id(), "mir": mir, "name": "bench"}
    return model.with_data(**json.loads(Path(task["json"]).read_text()), __stanli=program)


def nutpie_on_jax(task: Task) -> Any:
    """Its draws stay unconstrained, which no bulk ESS can tell."""
    import jax
    from nutpie.compiled_pyfunc import from_pyfunc

    density, data, n_parameters = jax_density(task)
    both = jax.jit(jax.value_and_grad(density))

    def evaluate(point: Array) -> tuple[float, Array]:
        lp, gradient = both(point, data)
        return float(lp), np.asarray(gradient)

    def expand(point: Array) -> dict[str, Array]:
        return {"point": point}

    variables = [np.dtype(float)], [(n_parameters,)], ["point"]
    return from_pyfunc(n_parameters, lambda: evaluate, lambda *_: expand, *variables)


def give_up() -> None:
    print("null", flush=True)
    os._exit(0)


def nutpie_sample(task: Task) -> Fit:
    import nutpie

    if task["gradient"] == "NumPyro":
        import numpyro_models  # noqa: F401

    start = time.perf_counter()
    timer = threading.Timer(min(task["limit_s"], threading.TIMEOUT_MAX), give_up)
    timer.daemon = True
    timer.start()
    model = nutpie_on_jax(task) if task["gradient"] == "NumPyro" else nutpie_on_stanli(task)
    layout = {"chains": task["chains"], "cores": task["cores"], "seed": task["seed"]}
    trace = nutpie.sample(
        model, **layout, low_rank_modified_mass_matrix=task["low_rank"], progress_bar=False
    )
    seconds = time.perf_counter() - start
    timer.cancel()
    warmup = int(trace.warmup_sample_stats["n_steps"].sum())
    draws = side_by_side(array.values for array in trace.posterior.values())
    return Fit.of(draws, warmup + int(trace.sample_stats["n_steps"].sum()), warmup, seconds)


MEASURES: dict[str, Callable[[Task], float | Fit]] = {
    f.__name__: f
    for f in (stanli_gradient, stanli_sample, numpyro_gradient, numpyro_sample, nutpie_sample)
}

if __name__ == "__main__":
    given = json.loads(sys.argv[1]) | {"cores": len(os.sched_getaffinity(0))}
    result = MEASURES[given["measure"]](given)
    print(json.dumps(dataclasses.asdict(result) if isinstance(result, Fit) else result))
