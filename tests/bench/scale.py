#!/usr/bin/env python3
"""Measures how leapshard's memory and time grow with the rows, and with the ranks.

Needs the packages of build/venv, 10 GB of the work folder and 8 GB of memory; CmdStan needs more
for the JSON part. Large files repeat a simulated block. Use a quiet machine.
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import arviz
import h5py
import numpy as np
from cases import PROGRAMS, ROOT
from cmdstan import CmdStan
from machine import BenchError, absolute, cpu_name, run, verdict

sys.path.append(str(PROGRAMS))
from make_data import simulate

MB = 1e6
BLOCK_ROWS = 100_000
FULL_ROWS = {"logistic": 5_000_000, "crossed": 20_000_000}
PARTS = ["memory", "rows", "json", "output"]
# Runs a rank, and leaves the most memory that it held in a file of its own. It may stop early.
WATCHER = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
open(f"{sys.argv[1]}/{os.getpid()}", "w").write(str(1024 * usage.ru_maxrss))
code = os.waitstatus_to_exitcode(status)
sys.exit(0 if code == 75 else code)"""

COUNTS = """data { int N; array[N] int<lower=0> y; }
transformed data { int total = sum(y); }
parameters { real a; }
model { y ~ poisson_log(a); }
generated quantities { int rows = size(y); int events = total; }
"""
LOG_LIK = """generated quantities {
  vector[N] log_lik;
  for (n in 1:N) log_lik[n] = bernoulli_logit_lpmf(y[n] | alpha + X[n] * beta);
}
"""


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    peak_bytes: int  # of the largest rank


def measure(options: argparse.Namespace, command: list[object], ranks: int = 1) -> Measured:
    with tempfile.TemporaryDirectory() as peaks:
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        watched = [sys.executable, "-S", "-c", WATCHER, peaks, *command]
        start = time.perf_counter()
        cache = {"LEAPSHARD_CACHE": str(options.work / "cache")}
        output = run([*launcher, "-n", ranks, *watched], options.cores, cache)
        seconds = time.perf_counter() - start
        return Measured(output, seconds, max(int(p.read_text()) for p in Path(peaks).iterdir()))


def leapshard(
    options: argparse.Namespace, verb: str, *words: object, ranks: int = 1, groups: int = 1
) -> Measured:
    """Without collapsing, which would find that the rows repeat."""
    layout = ["--shards", ranks // groups, "--threads", 1, "--device", "cpu", "--no-collapse"]
    return measure(options, [options.leapshard, verb, *words, *layout], ranks)


def load(options: argparse.Namespace, model: Path, data: Path, ranks: int = 1) -> Measured:
    """A run that loads the data and evaluates no point."""
    (options.work / "none.json").write_text("[]")
    words = [model, "--data", data, "--at", options.work / "none.json"]
    return leapshard(options, "logp", *words, ranks=ranks)


def hdf5_file(work: Path, name: str, n_rows: int) -> Path:
    path = work / f"{name}-{n_rows}-repeated.h5"
    if path.exists():
        return path
    data = simulate(name, BLOCK_ROWS)
    data["N"] = n_rows
    with h5py.File(work / "partial.h5", "w") as file:
        for variable, value in data.items():
            if np.ndim(value) == 0:
                file[variable] = value
                continue
            dataset = file.create_dataset(variable, (n_rows, *value.shape[1:]), value.dtype)
            for first in range(0, n_rows, BLOCK_ROWS):
                dataset[first : first + BLOCK_ROWS] = value
    return (work / "partial.h5").rename(path)


def count_bytes(path: Path) -> int:
    with h5py.File(path) as file:
        return sum(dataset.nbytes for dataset in file.values())


def report_memory(options: argparse.Namespace) -> None:
    print("\nFrom HDF5, with 4 chains. The limit is 1.15 x a rank's share of the data + 150 MB")
    print("workload        rows ranks  share MB  peak MB  load s  gradient ms")
    for name, full in FULL_ROWS.items():
        model = PROGRAMS / f"{name}.stan"
        load(options, model, hdf5_file(options.work, name, full // 10))  # fills the cache
        for n_rows, ranks in [(full // 10, 1), (full // 2, 1), (full, 1), (full, 2), (full, 8)]:
            data = hdf5_file(options.work, name, n_rows)
            timed = leapshard(options, "bench", model, "--data", data, ranks=ranks)
            loaded = load(options, model, data, ranks)
            share = count_bytes(data) / ranks
            limit = 1.15 * share + 150 * MB
            gradient_ms = 1e3 * json.loads(timed.output)["seconds_per_gradient"]
            sizes = f"{n_rows:>11,}{ranks:>6}{share / MB:>10.0f}{timed.peak_bytes / MB:>9.0f}"
            target = verdict(f"{limit / MB:.0f} MB", timed.peak_bytes < limit)
            print(
                f"{name:<9}{sizes}{loaded.seconds:>8.2f}{gradient_ms:>13.2f}  {target}", flush=True
            )


def report_rows(options: argparse.Namespace) -> None:
    n_rows, block, a = 2**31 + 3, np.arange(2**24, dtype=np.int8) % 4, 0.25
    with tempfile.TemporaryDirectory(dir=options.work) as name:
        folder = Path(name)
        with h5py.File(folder / "data.h5", "w") as file:
            file["N"] = n_rows
            y = file.create_dataset("y", (n_rows,), np.int8)
            for first in range(0, 2**31, block.size):
                y[first : first + block.size] = block
            y[2**31 :] = [100, 101, 102]
        (folder / "model.stan").write_text(COUNTS)
        (folder / "at.json").write_text(f"[[0], [{a}]]")
        words = [folder / "model.stan", "--data", folder / "data.h5", "--at", folder / "at.json"]
        total = 3 * 2**30 + 303
        print(f"\nA Poisson likelihood of {n_rows:,} rows, against its closed form")
        for ranks in [1, 2]:
            done = leapshard(options, "logp", *words, "--chains", 2, ranks=ranks)
            origin, point = json.loads(done.output)
            errors = [
                (point["lp"] - origin["lp"]) / (a * total - n_rows * math.expm1(a)) - 1,
                point["gradient"][0] / (total - n_rows * math.exp(a)) - 1,
            ]
            is_exact = point["values"] == {"a": a, "rows": n_rows, "events": total}
            target = verdict("1e-9", is_exact and all(abs(error) < 1e-9 for error in errors))
            cost = f"{done.seconds:.0f} s, {done.peak_bytes / MB:.0f} MB a rank"
            print(f"{ranks} shards: lp {errors[0]:.1e}, gradient {errors[1]:.1e}; {cost}  {target}")


def json_file(work: Path, n_rows: int) -> Path:
    path = work / f"logistic-{n_rows}-repeated.json"
    if path.exists():
        return path
    data = simulate("logistic", BLOCK_ROWS)
    with (work / "partial.json").open("w") as out:
        out.write(f'{{"N": {n_rows}, "K": {data["K"]}')
        for variable in ["X", "y"]:
            block = json.dumps(data[variable].tolist())[1:-1]
            out.write(f', "{variable}": [{block}')
            for _ in range(n_rows // BLOCK_ROWS - 1):
                out.write(f", {block}")
            out.write("]")
        out.write("}")
    return (work / "partial.json").rename(path)


def report_json(options: argparse.Namespace) -> None:
    n_rows, model = FULL_ROWS["logistic"], PROGRAMS / "logistic.stan"
    data, arrays = json_file(options.work, n_rows), 8 * 51 * n_rows
    peer = CmdStan(options.cmdstan, options.work).build(model)
    load(options, model, json_file(options.work, BLOCK_ROWS))  # fills the cache
    ours = load(options, model, data)
    command = [peer, "sample", "algorithm=fixed_param", "num_warmup=0", "num_samples=0", "init=0"]
    output = f"file={options.work / 'none.csv'}"
    theirs = measure(options, [*command, "data", f"file={data}", "output", output])
    print(
        f"\nLoading {data.stat().st_size / MB:.0f} MB of JSON, with {arrays / MB:.0f} MB of arrays"
    )
    for name, done in [("leapshard", ours), ("CmdStan", theirs)]:
        memory = f"{done.peak_bytes / MB:.0f} MB, {done.peak_bytes / arrays:.2f} x the arrays"
        print(f"{name:<10}{done.seconds:>6.1f} s  {memory}")
    print(verdict("1.3 x", ours.peak_bytes < 1.3 * arrays), end="; ")
    print(verdict("faster", ours.seconds < theirs.seconds))


def has_log_lik(trace: Path, data: Path) -> bool:
    """Whether ArviZ finds it whole, with the right last draw."""
    opened = arviz.from_netcdf(trace)  # type: ignore[no-untyped-call,unused-ignore]
    found, last = opened.log_likelihood["log_lik"], opened.posterior.isel(draw=-1)
    with h5py.File(data) as file:
        eta = last["alpha"].item() + file["X"][:] @ last["beta"].values[0]
        expected = file["y"][:] * eta - np.logaddexp(0, eta)
    return bool(found.shape == (1, 200, len(eta)) and np.allclose(found[0, -1], expected))


def report_output(options: argparse.Namespace) -> None:
    data = hdf5_file(options.work, "logistic", 1_000_000)
    print("\nlog_lik for 1,000,000 rows, 1 chain and 200 draws, against a run that drops it")
    with tempfile.TemporaryDirectory(dir=options.work) as name:
        model = Path(name) / "model.stan"
        model.write_text((PROGRAMS / "logistic.stan").read_text() + LOG_LIK)
        words = [model, "--data", data, "--overwrite", "--chains", 1]
        words += ["--draws", 200, "--warmup", 0, "--step-size", 1e-4, "--max-depth", 1, "--seed", 1]
        for ranks in [1, 2]:
            trace = Path(name) / f"trace-{ranks}.h5"
            run_words = [*words, "--output", trace]
            plain = leapshard(options, "sample", *run_words, "--drop", "log_lik", ranks=ranks)
            full = leapshard(options, "sample", *run_words, ranks=ranks)
            is_right = has_log_lik(trace, data)
            extra = full.peak_bytes - plain.peak_bytes
            cost = f"{extra / MB:.0f} MB and {full.seconds - plain.seconds:.0f} s more"
            print(f"{ranks} shards: {cost}  {verdict('300 MB', extra < 300 * MB and is_right)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--leapshard", type=absolute, default=ROOT / "build/leapshard", help="default: in build/")
    add("--cmdstan", type=absolute, default=os.getenv("CMDSTAN"), help="default: $CMDSTAN")
    add("--work", type=absolute, default="~/.cache/leapshard-bench", help="default: %(default)s")
    options = parser.parse_args()
    options.cores = sorted(os.sched_getaffinity(0))
    options.work.mkdir(parents=True, exist_ok=True)
    print(f"{cpu_name()}, {len(options.cores)} cores")
    reports = [report_memory, report_rows, report_json, report_output]
    for part, report in zip(PARTS, reports, strict=True):
        if part in options.parts:
            report(options)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"scale.py: {error}")
