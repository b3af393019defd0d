#!/usr/bin/env python3
"""Measures the part of a run of `logistic` that goes on its trace and its checkpoints.

The run times its own output: creating, writing, committing and closing the trace, and each
checkpoint, with the waits for the disk and for the other ranks. Use a quiet machine, and a work
folder on the disk that is to be judged.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from machine import BenchError, cpu_name, run

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "workloads"
TARGET = 0.02


def time_output(options: argparse.Namespace, data: Path, seed: int) -> tuple[float, float]:
    """Seconds of output, and of the whole run."""
    command = [options.leapshard, "sample", PROGRAMS / "logistic.stan", "--data", data]
    command += ["--output", data.with_name("trace.h5"), "--overwrite", "--seed", seed]
    command += options.flags
    if options.ranks > 1:
        command = [
            "mpirun",
            "--allow-run-as-root",
            "--oversubscribe",
            "-n",
            options.ranks,
            *command,
        ]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    found = re.search(r"checkpoints took ([\d.]+) of ([\d.]+) s", done.stderr)
    if not found:
        raise BenchError(done.stderr)
    return float(found[1]), float(found[2])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leapshard", type=Path, default=ROOT / "build" / "leapshard")
    parser.add_argument("--work", type=Path, help="where the temporary folder goes")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("flags", nargs="*", help="after --, more options of leapshard sample")
    options = parser.parse_args()
    print(f"logistic with {options.rows:,} rows, on {cpu_name()}")
    fractions = []
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        data = Path(folder, "logistic.h5")
        run([sys.executable, PROGRAMS / "make_data.py", "logistic", options.rows, data])
        for seed in range(options.repeats):
            output_s, whole_s = time_output(options, data, seed)
            fractions.append(output_s / whole_s)
            print(f"{output_s:.3f} of {whole_s:.2f} s: {fractions[-1]:.2%}", flush=True)
    median = statistics.median(fractions)
    print(f"median {median:.2%}  target {TARGET:.0%} {'met' if median < TARGET else 'MISSED'}")
    return int(median >= TARGET)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"error: {error}")
