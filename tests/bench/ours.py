"""Times leapshard."""

import json
import math
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np
from cases import N_CHAINS, Case, Fit
from machine import Cores, first_line, run


def read_trace(path: Path, seconds: float) -> Fit:
    with h5py.File(path) as trace:
        total = int(np.asarray(trace.attrs["gradient_evaluations"]).item())
        kept = int(trace["sample_stats/n_steps"][:].sum())
        arrays = [array[:] for array in trace["posterior"].values() if array.ndim >= 2]
    draws = np.concatenate([a.reshape(*a.shape[:2], math.prod(a.shape[2:])) for a in arrays], 2)
    return Fit.of(draws, total, total - kept, seconds)


class Leapshard:
    name = "leapshard"

    def __init__(self, program: Path, work: Path) -> None:
        self.program, self.work = program, work
        self.cache = {"LEAPSHARD_CACHE": str(work / "cache")}
        self.description = (
            f"{first_line([program, '--version'])}, {first_line(['cc', '--version'])}"
        )

    def command(self, verb: str, case: Case) -> list[object]:
        return [self.program, verb, case.program, "--data", case.data()]

    def time_gradient(
        self, case: Case, cores: Cores, n_chains: int = N_CHAINS, flags: Sequence[str] = ()
    ) -> float:
        """With a shard and a thread on each core."""
        command = [*self.command("bench", case), "--chains", n_chains, "--threads", 1, *flags]
        command += ["--init", case.radius, "--seed", 1]
        if len(cores) > 1:
            launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
            command = [*launcher, "-n", len(cores), *command, "--shards", len(cores)]
        return float(json.loads(run(command, cores, self.cache))["seconds_per_gradient"])

    def sample(
        self, case: Case, seed: int, cores: Cores, flags: Sequence[object] = (), cold: bool = False
    ) -> Fit:
        """A whole process. If it is cold, it starts with an empty cache."""
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            trace = Path(folder) / "trace.h5"
            command = [*self.command("sample", case), "--output", trace, "--seed", seed, *flags]
            start = time.perf_counter()
            run(command, cores, {"LEAPSHARD_CACHE": f"{folder}/cache"} if cold else self.cache)
            return read_trace(trace, time.perf_counter() - start)
