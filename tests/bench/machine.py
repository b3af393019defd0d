"""Runs the programs that are timed, and describes the machine."""

import ctypes
import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

Cores = Sequence[int]
N_RUNS = 5
LEAST_RUN_S = 0.01


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


def run(
    command: Sequence[object],
    cores: Cores = (),
    env: Mapping[str, str] | None = None,
    deadline: float = math.inf,
) -> str:
    """Returns the standard output of a program, pinned to `cores` if any are given.

    Raises subprocess.TimeoutExpired if it still runs at the deadline, by time.perf_counter.
    """
    pin = ["taskset", "-c", ",".join(map(str, cores))] if cores else []
    words = [*pin, *map(str, command)]
    done = subprocess.run(
        words,
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, **(env or {})},
        timeout=deadline - time.perf_counter() if math.isfinite(deadline) else None,
    )
    if done.returncode != 0:
        output = done.stdout[-2000:] + done.stderr[-2000:]
        raise BenchError(f"{' '.join(words)} exited with {done.returncode}\n{output}")
    return done.stdout


def first_line(command: Sequence[object]) -> str:
    return run(command).partition("\n")[0]


def cpu_name() -> str:
    lines = run(["lscpu"], env={"LC_ALL": "C"}).splitlines()
    fields = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    vectors = [name for name in ("avx2", "avx512f", "asimd") if name in fields["Flags"].split()]
    return f"{fields['Model name']} (model {fields['Model']}; {' '.join(vectors)})"


def absolute(path: str) -> Path:
    return Path(path).expanduser().resolve()


def time_pass(repeat: Callable[[int], object]) -> float:
    """The median seconds of one pass, from runs long enough for the clock. repeat(n) makes n."""
    n_passes = 1
    times: list[float] = []
    while len(times) < N_RUNS:
        start = time.perf_counter()
        repeat(n_passes)
        seconds = time.perf_counter() - start
        if not times and seconds < LEAST_RUN_S:
            n_passes *= 2
        else:
            times.append(seconds)
    return statistics.median(times) / n_passes


def build_probes(work: Path) -> Path:
    library = work / "probes.so"
    options = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    run(["cc", *options, Path(__file__).with_name("probes.c"), "-o", work / "partial.so"])
    return (work / "partial.so").rename(library)


def load_probes(library: Path) -> ctypes.CDLL:
    probes = ctypes.CDLL(str(library))
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    probes.leap_probe_read.argtypes = [pointer, count, count]
    probes.leap_probe_fma.argtypes = [count, ctypes.c_double, pointer]
    probes.leap_probe_fma.restype = count
    probes.leap_probe_gradients.argtypes = [pointer] * 3 + [count, count, pointer, count]
    return probes


def verdict(target: str, met: bool) -> str:
    return f"{target} {'met' if met else 'MISSED'}"
