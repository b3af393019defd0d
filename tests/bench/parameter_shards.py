#!/usr/bin/env python3
"""Measures models with many parameters on shards: messages, memory, steps and posteriors.

Needs the packages of build/venv and two quiet cores. The part `persons` needs 16 GB of memory.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from cases import PROGRAMS, ROOT
from machine import BenchError, absolute, cpu_name, verdict
from scale import MB, Measured, count_bytes, leapshard, measure

sys.path.append(str(PROGRAMS / "field"))
from field_cases import CASES, program_of, write_case

WITH_EFFECTS = ["overdispersed", "irt", "shuffled_irt", "learning", "volatility", "areas"]
N_CHAINS, N_SHARDS, N_ROUNDS = 4, 4, 5
STATISTICS = ["mean", "sd", "mcse_mean", "r_hat"]
# Scales at which each has some thousands of local parameters.
SMALL = {"irt": 0.04, "shuffled_irt": 0.04, "learning": 0.3, "areas": 0.005}


def chosen(options: argparse.Namespace, cases: list[str]) -> list[str]:
    return [case for case in cases if not options.cases or case in options.cases]


def inputs(options: argparse.Namespace, case: str, scale: float = 1) -> list[Any]:
    path = options.work / f"field-{case}-{scale}.h5"
    if not path.exists():
        write_case(case, scale, options.work / "partial.h5").rename(path)
    return [program_of(case), "--data", path]


def bench(options: argparse.Namespace, case: str, shards: int, groups: int = 1) -> dict[str, Any]:
    words = [*inputs(options, case), "--chains", N_CHAINS * groups]
    run = leapshard(options, "bench", *words, ranks=shards * groups, groups=groups)
    return dict(json.loads(run.output))


def sample(options: argparse.Namespace, words: list[Any], ranks: int) -> tuple[Measured, Any]:
    """The run, and its summary."""
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        trace = Path(folder) / "trace.h5"
        run = leapshard(options, "sample", *words, "--output", trace, ranks=ranks)
        summary = measure(options, [options.leapshard, "summary", trace, "--format", "json"])
        return run, json.loads(summary.output)


def report_memory(options: argparse.Namespace) -> None:
    print(f"\nOn {N_SHARDS} shards, with {N_CHAINS} chains, for 26 iterations or 2 minutes")
    print("program        parameters    local  message B  peak MB  limit MB")
    for case in chosen(options, WITH_EFFECTS):
        found = bench(options, case, N_SHARDS)
        words = [*inputs(options, case), "--warmup", 24, "--draws", 2, "--seed", 1]
        words += ["--time-limit", 120]
        with tempfile.TemporaryDirectory(dir=options.work) as folder:
            run = leapshard(options, "sample", *words, "--output", f"{folder}/t.h5", ranks=N_SHARDS)
        n_local = found["local_parameters"]
        n_own = found["parameters"] - n_local + n_local / N_SHARDS
        limit = (
            1.15 * count_bytes(inputs(options, case)[2]) / N_SHARDS
            + 400 * N_CHAINS * n_own
            + 150 * MB
        )
        print(
            f"{case:14} {found['parameters']:10} {n_local:8} {found['message_bytes']:10} "
            f"{run.peak_bytes / MB:8.0f} {limit / MB:9.0f}  "
            + verdict("limit", run.peak_bytes <= limit),
            flush=True,
        )


def report_steps(options: argparse.Namespace) -> None:
    print(f"\nA chain's step, in ms: medians of {N_ROUNDS} rounds that alternate the layouts")
    print("`apart` is the gain of two ranks that send nothing, and so what the machine allows")
    print("program        gradient   1 shard  2 shards   gain  apart")
    layouts = [(1, 1), (2, 1), (1, 2)]
    for case in chosen(options, list(CASES)):
        rounds = [[bench(options, case, *layout) for layout in layouts] for _ in range(N_ROUNDS)]
        gradient, one, two, apart = (
            1e3 * statistics.median(found[layout][f"seconds_per_{key}"] for found in rounds)
            for layout, key in [(0, "gradient"), (0, "step"), (1, "step"), (2, "step")]
        )
        times = f"{gradient:8.2f} {one:9.2f} {two:9.2f} {one / two:6.2f} {one / apart:6.2f}"
        print(f"{case:14} {times}  {verdict('1.7', one / two >= 1.7)}", flush=True)


def report_posteriors(options: argparse.Namespace) -> None:
    print(
        f"\nMeans on {N_SHARDS} shards less those on one, in standard errors; and the sds' ratios"
    )
    print("program          values   local  rms z  worst z  median ratio  worst R-hats")
    for case in chosen(options, WITH_EFFECTS):
        words = inputs(options, case, SMALL.get(case, 0.002))
        found = json.loads(leapshard(options, "bench", *words, ranks=N_SHARDS).output)
        if not (n_local := found["local_parameters"]):
            raise BenchError(f"{case} is too small to have local parameters")
        _, one = sample(options, [*words, "--seed", 1], 1)
        _, many = sample(options, [*words, "--seed", 2], N_SHARDS)
        a, b = (
            {key: np.array([row[key] for row in rows.values()]) for key in STATISTICS}
            for rows in (one, many)
        )
        z = (b["mean"] - a["mean"]) / np.hypot(a["mcse_mean"], b["mcse_mean"])
        print(
            f"{case:14} {len(z):8} {n_local:7} "
            f"{np.sqrt(np.mean(z**2)):6.2f} {np.abs(z).max():8.2f} "
            f"{np.median(b['sd'] / a['sd']):13.3f}  {a['r_hat'].max():.3f} {b['r_hat'].max():.3f}",
            flush=True,
        )


def report_persons(options: argparse.Namespace) -> None:
    words = [*inputs(options, "irt", 100), "--warmup", 10, "--draws", 5, "--max-depth", 4]
    run, summary = sample(options, [*words, "--drop", "ability", "--seed", 1], N_SHARDS)
    print(
        f"\nirt with 5 million persons on {N_SHARDS} shards: {len(summary)} values drawn in "
        f"{run.seconds:.0f} s, with at most {run.peak_bytes / MB:.0f} MB a rank"
    )


def main() -> None:
    reports = {
        "memory": report_memory,
        "steps": report_steps,
        "posteriors": report_posteriors,
        "persons": report_persons,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=reports, default=list(reports), help="default: all")
    add("--cases", nargs="+", choices=CASES, help="default: all")
    add("--leapshard", type=absolute, default=ROOT / "build/leapshard", help="default: in build/")
    add("--work", type=absolute, default="~/.cache/leapshard-bench", help="default: %(default)s")
    options = parser.parse_args()
    options.cores = sorted(os.sched_getaffinity(0))
    options.work.mkdir(parents=True, exist_ok=True)
    print(f"{cpu_name()}, {len(options.cores)} cores")
    for part in options.parts:
        reports[part](options)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"parameter_shards.py: {error}")
