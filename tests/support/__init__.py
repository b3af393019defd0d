"""Runs leapshard, or any program, on some ranks under a time limit.

CTest sets the environment that this reads: see tests/CMakeLists.txt.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

SOURCE_DIR = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ.get("LEAP_BUILD_DIR", SOURCE_DIR / "build"))
LEAPSHARD = Path(os.environ.get("LEAP_BINARY", BUILD_DIR / "leapshard"))
WORKLOADS = SOURCE_DIR / "tests" / "workloads"
SIMULATE = SOURCE_DIR / "tests" / "gpu" / "simulate"
HAS_SIMULATOR = (BUILD_DIR / "simulator" / "libnccl.so.2").exists()
SANITIZED = "LEAP_SANITIZE" in os.environ


def launch(command: Sequence[object], ranks: int | None = None) -> list[str]:
    """The command line: under mpirun, unless `ranks` is None."""
    launcher = [os.environ.get("LEAP_MPIEXEC", "mpirun"), "-n", ranks] if ranks else []
    return [str(word) for word in [*launcher, *command]]


def with_unlike_sums(command: Sequence[object]) -> list[str]:
    """The command line for two ranks, of which the second gets other sums than the first."""
    faulty = [
        "env",
        f"LD_PRELOAD={BUILD_DIR}/tests/mpi/libunlike_sums.so",
        f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
    ]
    return launch([*command, ":", "-n", 1, *faulty, *command], 1)


def run(
    command: Sequence[object],
    *,
    ranks: int | None = None,
    status: int | None = 0,
    timeout_s: float = 120,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs a program and returns its output as text. `env` adds to the environment.

    Fails if it outlasts `timeout_s` or does not exit with `status`; None accepts any status.
    """
    words = launch(command, ranks)
    with subprocess.Popen(
        words,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout_s)
        except subprocess.TimeoutExpired:
            _stop(process)
            raise AssertionError(f"{words} did not end within {timeout_s} s") from None
    if status is not None and process.returncode != status:
        raise AssertionError(
            f"{words} exited with {process.returncode}, not {status}\n{stdout}\n{stderr}"
        )
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


def leapshard(
    *arguments: object,
    ranks: int | None = None,
    status: int | None = 0,
    timeout_s: float = 120,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """`run` for the leapshard under test."""
    command = [LEAPSHARD, *arguments]
    return run(command, ranks=ranks, status=status, timeout_s=timeout_s, env=env, cwd=cwd)


def run_logp(
    program: str, data: Mapping[str, Any], points: object, *flags: object, **how: Any
) -> subprocess.CompletedProcess[str]:
    """`leapshard logp` on a program's text. The points may be NumPy's."""
    with tempfile.TemporaryDirectory() as scratch:
        model, data_file, at = (Path(scratch) / name for name in ("m.stan", "d.json", "at.json"))
        model.write_text(program)
        data_file.write_text(json.dumps(data))
        at.write_text(json.dumps(points, default=lambda array: array.tolist()))
        return leapshard("logp", model, "--data", data_file, "--at", at, *flags, **how)


def _stop(process: subprocess.Popen[str]) -> None:
    """SIGTERM first, which lets mpirun end its ranks."""
    process.terminate()
    try:
        process.wait(timeout=10)
    except subprocess.TimeoutExpired:
        process.kill()
