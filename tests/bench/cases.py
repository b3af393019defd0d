"""The programs and data that are timed, and what a run on one of them yields."""

import importlib
import json
import math
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from machine import BenchError, run
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "workloads"
GEOMETRY = PROGRAMS / "geometry"
N_CHAINS = 4
STAN_RADIUS = 2.0
# Its data are a gigabyte of JSON.
LEFT_OUT = "mnist-nn_rbm1bJ100"


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    work: Path
    radius: float = STAN_RADIUS  # of the points at which gradients are timed

    @property
    def program(self) -> Path:
        return PROGRAMS / f"{self.name}.stan"

    @property
    def key(self) -> str:
        return f"{self.name}-{self.rows}"

    def simulated(self, suffix: str) -> Path:
        path = self.work / f"{self.key}{suffix}"
        if not path.exists():
            print(f"Simulating {path}", file=sys.stderr)
            partial = path.with_stem(f"{self.key}-partial")
            run([sys.executable, PROGRAMS / "make_data.py", self.name, self.rows, partial])
            partial.rename(path)
        return path

    def json(self) -> Path:
        return self.simulated(".json")

    def data(self) -> Path:
        """In the form that loads fastest."""
        return self.simulated(".h5")


@dataclass(frozen=True)
class Posterior:
    name: str
    program: Path
    archive: Path
    has_reference: bool
    work: Path
    radius: float = 0.1  # an ODE's cost depends on the point, so all get nearly the same

    @property
    def key(self) -> str:
        return self.name

    def json(self) -> Path:
        path = self.work / "posteriordb" / f"{self.name}.json"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with zipfile.ZipFile(self.archive) as archive:
                member = next(n for n in archive.namelist() if Path(n).name == self.archive.stem)
                path.write_bytes(archive.read(member))
        return path

    def data(self) -> Path:
        return self.json()


@dataclass(frozen=True)
class Hierarchy:
    """A case of tests/workloads/geometry/make_case.py."""

    name: str
    program: Path
    work: Path
    radius: float = STAN_RADIUS

    @property
    def key(self) -> str:
        return self.name

    def json(self) -> Path:
        path = self.work / f"{self.name}.json"
        if not path.exists():
            run([sys.executable, GEOMETRY / "make_case.py", self.name, path.with_stem("partial")])
            path.with_stem("partial").rename(path)
        return path

    def data(self) -> Path:
        return self.json()


Case = Workload | Posterior | Hierarchy


def read_posteriordb(copy: Path | None, work: Path) -> list[Posterior]:
    if copy is None or not (copy / "posterior_database" / "posteriors").is_dir():
        raise BenchError("name the folder of a copy of stan-dev/posteriordb by --posteriordb")
    database = copy / "posterior_database"
    entries = {path.stem: json.loads(path.read_text()) for path in database.glob("posteriors/*")}
    return [
        Posterior(
            name,
            database / "models" / "stan" / f"{entry['model_name']}.stan",
            database / "data" / "data" / f"{entry['data_name']}.json.zip",
            bool(entry.get("reference_posterior_name")),
            work,
        )
        for name, entry in sorted(entries.items())
        if name != LEFT_OUT
    ]


@dataclass(frozen=True)
class Fit:
    """A whole run. Its gradients are those of all chains, warm-up included."""

    gradients: int
    warmup_gradients: int
    least_ess: float  # bulk or tail, of any value that varies
    seconds: float
    n_chains: int
    greatest_r_hat: float

    @classmethod
    def of(cls, draws: NDArray[np.float64], gradients: int, warmup: int, seconds: float) -> Self:
        """From draws by chain, draw and variable. ArviZ judges every sampler's."""
        arviz = importlib.import_module("arviz")
        varies = np.isfinite(draws).all(axis=(0, 1)) & (np.ptp(draws, axis=(0, 1)) > 0)
        values = arviz.convert_to_dataset(draws[:, :, varies])
        least = min(float(arviz.ess(values, method=kind).x.min()) for kind in ("bulk", "tail"))
        r_hat = float(arviz.rhat(values).x.max()) if len(draws) > 1 else math.nan
        return cls(gradients, warmup, least, seconds, len(draws), r_hat)

    @property
    def gradients_per_ess(self) -> float:
        return self.gradients / self.least_ess
