"""Runs that are stopped, broken and resumed, with the clock and the faults of inject_faults.c."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

import h5py
import numpy as np

from mpi.fixtures import REGRESSION, Case, Floats, regression_data
from support import BUILD_DIR, LEAPSHARD, launch, run

# The rank, the event, which of those events, and a signal or minus an errno.
Fault = tuple[int, str, int, int]

SETTINGS = {"--chains": 3, "--warmup": 150, "--draws": 100, "--seed": 1, "--threads": 1}

ROW_LONG = REGRESSION.replace(
    "real prediction = normal_rng(beta[1], 1);",
    """vector[N] log_lik;
  for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | beta[1] + beta[2] * x[n], 1);
  array[N] real y_rep = normal_rng(beta[1] + beta[2] * x, 1);
  real mean_rep = mean(y_rep);""",
)

# Shared parameters lie before, between and after two local variables, of which one has two runs.
LATENT = """data { int N; vector[N] x, y; }
parameters { vector[2] beta; vector[N] u; real<lower=0> tau; matrix[N, 2] w; real c; }
model {
  beta ~ normal(0, 1);
  tau ~ lognormal(0, 0.3);
  c ~ normal(beta[1], 0.1);
  u ~ normal(0, tau);
  for (n in 1:N) {
    w[n, 1] ~ normal(x[n], 0.1);
    w[n, 2] ~ normal(-x[n], 2);
  }
  y ~ normal(beta[1] + beta[2] * x + u, 1);
}"""


class Resumable(Case):
    """Every run has --resume. `settings` are its other options, and None leaves one out."""

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, object] | None = None,
        *,
        ranks: int | None = None,
        program: str = REGRESSION,
        data: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(folder, program, regression_data(100) if data is None else data)
        self.settings = {**SETTINGS, **(settings or {})}
        self.ranks = ranks
        self.checkpoint = folder / "trace.h5.checkpoint"
        self.wrapper: Sequence[object] = []
        self.env: Mapping[str, str] = {}

    def command(self, changes: Mapping[str, object] | None, fault: Fault | None) -> list[str]:
        settings = {**self.settings, **(changes or {})}
        flags = [word for pair in settings.items() if pair[1] is not None for word in pair]
        environment = [
            f"LD_PRELOAD={BUILD_DIR}/tests/mpi/libinject_faults.so",
            f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
            *([f"LEAP_TEST_FAULT={' '.join(map(str, fault))}"] if fault else []),
        ]
        words = [LEAPSHARD, "sample", *self.inputs, "--output", self.trace, "--resume", *flags]
        return launch([*self.wrapper, *launch(["env", *environment, *words], self.ranks)])

    def resume(
        self,
        changes: Mapping[str, object] | None = None,
        *,
        fault: Fault | None = None,
        status: int | None = 0,
        env: Mapping[str, str] | None = None,
    ) -> CompletedProcess[str]:
        env = {"OMPI_MCA_odls_base_sigkill_timeout": "0", **self.env, **(env or {})}
        return run(self.command(changes, fault), status=status, env=env)

    def stop_after(self, seconds: float) -> CompletedProcess[str]:
        return self.resume({"--time-limit": seconds}, status=75)

    def count_committed(self) -> int:
        return int(self.read("committed_draws"))

    def draws(self) -> dict[str, Floats]:
        """Every dataset of the trace's groups."""
        with h5py.File(self.trace) as file:
            groups = [name for name in file if name != "committed_draws"]
            return {f"{g}/{name}": file[g][name][()] for g in groups for name in file[g]}

    def result(self) -> dict[str, Any]:
        return {**self.draws(), "gradients": self.attribute("gradient_evaluations")}

    def saved(self, name: str) -> Floats:
        with h5py.File(self.checkpoint) as file:
            return np.asarray(file[name])

    def files(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.folder.glob("*trace.h5*")}

    def forget(self) -> None:
        for path in self.folder.glob("*trace.h5*"):
            path.unlink()

    def run_whole(self, changes: Mapping[str, object] | None = None) -> dict[str, Any]:
        """The result of a run that nothing interrupts. It leaves no files."""
        self.events = count_events(self.resume(changes))
        result = self.result()
        assert np.isfinite(result["sample_stats/lp"]).all()
        self.forget()
        return result

    def check_committed(self, whole: Mapping[str, Any]) -> None:
        """The trace shows its committed draws, and nothing that is not a draw."""
        for name, values in self.draws().items():
            if values.ndim > 1:
                n = values.shape[1]
                assert n >= self.count_committed() or name.startswith("adaptation/")
                np.testing.assert_array_equal(values, whole[name][:, :n], err_msg=name)


def with_local_parameters(
    folder: Path, settings: Mapping[str, object], ranks: int | None
) -> Resumable:
    case = Resumable(folder, settings, ranks=ranks, program=LATENT, data=regression_data(21))
    case.env = {"LEAPSHARD_LOCAL_PARAMETERS": "1"}
    return case


def count_events(done: CompletedProcess[str]) -> dict[int, dict[str, int]]:
    """By rank and kind."""
    return {
        int(rank): {kind: int(n) for kind, n in re.findall(r"(\w+) (\d+)", counts)}
        for rank, counts in re.findall(r"events of rank (\d+):(.*)", done.stderr)
    }
