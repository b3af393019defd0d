"""The program that this suite runs, its exact answers, and small tools."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

import h5py
import numpy as np
import pytest
from numpy.typing import NDArray

from support import HAS_SIMULATOR, leapshard

simulated = pytest.mark.skipif(not HAS_SIMULATOR, reason="no simulated GPU")
isolated = pytest.mark.skipif(
    "LEAP_ISOLATED" not in os.environ, reason="runs only under tests/cluster/isolate"
)

PROGRAM = """
data { int N; vector[N] y; }
parameters { real mu; }
model { y ~ normal(mu, 1); }
"""
Y = np.arange(100) % 7 - 1.5


class Model:
    """The mean of Y under a flat prior, in a folder."""

    def __init__(self, folder: Path, program: str = PROGRAM) -> None:
        self.program, self.data = folder / "model.stan", folder / "data.json"
        self.points, self.trace = folder / "points.json", folder / "trace.h5"
        self.program.write_text(program)
        self.data.write_text(json.dumps({"N": len(Y), "y": Y.tolist()}))
        self.points.write_text("[[0.5]]")
        self.inputs: list[object] = [self.program, "--data", self.data]
        self.logp_words: list[object] = ["logp", *self.inputs, "--at", self.points]

    def logp(self, *flags: object, **how: Any) -> CompletedProcess[str]:
        """Checks the gradient, if the run succeeds."""
        done = leapshard(*self.logp_words, *flags, **how)
        if done.returncode == 0:
            check_gradient(done.stdout)
        return done


def check_gradient(output: str) -> None:
    assert json.loads(output)[0]["gradient"] == pytest.approx([np.sum(Y - 0.5)], rel=1e-12)


def read_draws(trace: Path) -> NDArray[np.float64]:
    with h5py.File(trace) as file:
        return np.asarray(file["posterior/mu"])


def check_posterior(trace: Path, n_chains: int, n_draws: int) -> None:
    """Within five standard errors, if a fifth of the draws are effective."""
    draws = read_draws(trace)
    assert draws.shape == (n_chains, n_draws)
    scores, error = (draws - Y.mean()) * np.sqrt(len(Y)), np.sqrt(5 / draws.size)
    assert abs(scores.mean()) < 5 * error
    assert abs(scores.std() - 1) < 5 * error / np.sqrt(2)


def write_script(path: Path, body: str) -> Path:
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path


def wait_until(holds: Callable[[], object], what: str, timeout_s: float = 150) -> None:
    deadline = time.monotonic() + timeout_s
    while not holds():
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.05)
