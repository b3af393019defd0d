"""stanli, NumPyro and nutpie, each measured by peer_worker.py."""

import json
import math
import subprocess
import sys
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from cases import Case, Fit
from machine import BenchError, Cores, run

PACKAGES = ["stanli", "nutpie", "numpyro", "jax", "arviz"]
MOST_GRADIENT_S = 120  # to load a case and time it
WORKER = Path(__file__).with_name("peer_worker.py")
# A chain has one core, so threads within it would only compete.
ONE_THREAD = {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false", "OPENBLAS_NUM_THREADS": "1"}


def describe_packages() -> str:
    try:
        return ", ".join(f"{name} {metadata.version(name)}" for name in PACKAGES)
    except metadata.PackageNotFoundError as error:
        hint = f"{sys.executable} -m pip install 'nutpie[stan]' stanli numpyro h5py"
        raise BenchError(f"{error.name} is missing. To install the peers:\n    {hint}") from None


@dataclass(frozen=True)
class Package:
    name: str
    module: str
    probes: Path
    settings: dict[str, object] = field(default_factory=dict)

    def measure(self, what: str, case: Case, cores: Cores, **settings: object) -> Any:
        task = {"measure": f"{self.module}_{what}", "name": case.name, "program": case.program}
        files = {"json": case.json(), "data": case.data(), "probes": self.probes}
        text = json.dumps({**task, **files, **self.settings, **settings}, default=str)
        limit = ["timeout", "--verbose", MOST_GRADIENT_S] if what == "gradient" else []
        output = run([*limit, sys.executable, WORKER, text], cores, ONE_THREAD)
        return json.loads(output.splitlines()[-1])

    def time_gradient(self, case: Case, cores: Cores) -> float:
        return float(self.measure("gradient", case, cores, radius=case.radius))

    def sample(
        self, case: Case, seed: int, cores: Cores, n_chains: int, limit_s: float = math.inf
    ) -> Fit:
        """Only nutpie heeds the limit."""
        fit = self.measure("sample", case, cores, seed=seed, chains=n_chains, limit_s=limit_s)
        if fit is None:
            raise subprocess.TimeoutExpired(self.name, limit_s)
        return Fit(**fit)


def nutpie(probes: Path, low_rank: bool, gradient: str) -> Package:
    """nutpie has no gradients of its own: it takes those of "stanli" or of "NumPyro"."""
    name = "nutpie, low rank" if low_rank else "nutpie"
    return Package(name, "nutpie", probes, {"low_rank": low_rank, "gradient": gradient})
