"""A program with a known posterior, and ways to run it and read what it wrote."""

import json
from collections.abc import Mapping
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from support import leapshard

# Linear regression with unit noise and unit normal priors, whose posterior is normal.
REGRESSION = """
data {
  int<lower=0> N;
  vector[N] x;
  vector<upper=100>[N] y;
}
parameters {
  vector[2] beta;
}
model {
  beta ~ normal(0, 1);
  y ~ normal(beta[1] + beta[2] * x, 1);
}
generated quantities {
  real prediction = normal_rng(beta[1], 1);
}
"""

Floats = NDArray[np.float64]


def regression_data(n_rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(n_rows)
    x = rng.normal(0.5, 1, n_rows)
    return {"N": n_rows, "x": x.tolist(), "y": rng.normal(1 - 2 * x, 1).tolist()}


def regression_posterior(data: Mapping[str, Any]) -> tuple[Floats, Floats]:
    """The mean and the precision matrix."""
    design = np.column_stack([np.ones(data["N"]), data["x"]])
    precision = np.eye(2) + design.T @ design
    return np.linalg.solve(precision, design.T @ data["y"]), precision


class Case:
    """A program and its data, in a folder. It keeps its rows, for the ranks to divide."""

    def __init__(self, folder: Path, program: str, data: Mapping[str, Any] | None = None) -> None:
        self.folder = folder
        self.trace = folder / "trace.h5"
        (folder / "model.stan").write_text(program)
        given = ["--data", self.write("data.json", data or {})]
        self.inputs: list[object] = [folder / "model.stan", "--no-collapse", *given]

    def write(self, name: str, value: object) -> Path:
        (self.folder / name).write_text(json.dumps(value))
        return self.folder / name

    def run(self, command: str, *flags: object, **how: Any) -> CompletedProcess[str]:
        return leapshard(command, *self.inputs, *flags, timeout_s=60, **how)

    def sample_words(self, *flags: object) -> list[object]:
        return ["sample", *self.inputs, "--output", self.trace, "--overwrite", *flags]

    def sample(self, *flags: object, **how: Any) -> CompletedProcess[str]:
        seed = [] if "--seed" in flags else ["--seed", 1]
        return leapshard(*self.sample_words(*seed, *flags), timeout_s=60, **how)

    def read(self, name: str) -> Floats:
        with h5py.File(self.trace) as file:
            return np.asarray(file[name])

    def attribute(self, name: str) -> Any:
        with h5py.File(self.trace) as file:
            value = file.attrs[name]
        return value.decode() if isinstance(value, bytes) else np.asarray(value).tolist()


def the_error(result: CompletedProcess[str]) -> str:
    """Standard error from its one error message on. mpirun adds a notice of its own."""
    assert result.stderr.count("error: ") == 1, result.stderr
    return result.stderr[result.stderr.index("error: ") :]
