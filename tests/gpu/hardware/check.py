"""Checks leapshard on this node's GPU, against its CPU path, CmdStan's answers and the speed goals.

Exit status: 0 nothing was wrong, 1 a check failed, 2 the check cannot start, 3 it ran out of time.
"""

import argparse
import os
import signal
import sys
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import correctness
import driver  # noqa: F401 (it runs as a process, but what it imports must be packed)
import speed
from node import BIN, WORKLOADS, Failed, Node, OutOfTime, Unverified

Check = tuple[str, Callable[[], str]]
PARTS = ("gradients", "goals", "posteriors", "draws", "ranks", "sanitizer", "speed")
VERDICTS: dict[type[Exception], str] = {
    Failed: "FAILED",
    OutOfTime: "NOT RUN",
    Unverified: "unverified",
    speed.Missed: "missed",
}


def attempt(check: Check) -> tuple[str, str]:
    try:
        return "ok", check[1]()
    except (Failed, OutOfTime, Unverified, speed.Missed) as error:
        return VERDICTS[type(error)], str(error)
    except (ValueError, LookupError, ArithmeticError, OSError) as error:
        return "FAILED", repr(error)


def benchmarks(node: Node, workloads: Sequence[str]) -> Iterator[Check]:
    """NumPyro is slow to start, so all else comes before it."""
    all_of_them = [speed.Benchmark(node, workload) for workload in workloads]
    for benchmark in all_of_them:
        yield f"{benchmark.workload} pass", benchmark.time
        yield f"{benchmark.workload} gradients", benchmark.gradients
        if benchmark.workload == "logistic":
            yield "logistic bandwidth", benchmark.bandwidth
            yield "logistic GPU busy", benchmark.busy
    for benchmark in all_of_them:
        yield f"{benchmark.workload} NumPyro", benchmark.numpyro


def checks_of(part: str, node: Node, workloads: Sequence[str]) -> list[Check]:
    # For what takes one workload, which must have rows and mix quickly.
    preferred = "logistic" if "logistic" in workloads else "lognormal"
    if part == "gradients":
        return [(name, partial(correctness.gradients, node, name)) for name in workloads]
    if part == "posteriors":
        each = [(name, partial(correctness.posterior, node, name)) for name in workloads]
        return [*each, (f"{preferred}, wide", partial(correctness.many_chains, node, preferred))]
    if part == "draws":
        return [("row-long output", partial(correctness.row_long_output, node))]
    if part == "ranks":
        return [
            ("MPI across ranks", partial(correctness.two_shards, node, preferred, "mpi")),
            ("NCCL across ranks", partial(correctness.nccl_across_ranks, node, preferred)),
        ]
    if part == "sanitizer":
        # `crossed` adds the scheme for group-indexed gradients.
        return [
            (f"{name} {tool}", partial(correctness.sanitizer, node, name, tool))
            for name in [preferred, *{"crossed"}.intersection(workloads)]
            for tool in correctness.CLEAN_SUMMARIES
        ]
    large = [name for name in workloads if name in speed.ROWS]
    return list(benchmarks(node, [n for n in large if (n == "logistic") == (part == "goals")]))


def describe(node: Node) -> None:
    gpu = node.gpu
    print(node.run([BIN / "leapshard", "--version"]).stdout.strip())
    print(f"{gpu.count} x {gpu.name}, CUDA {gpu.cuda_version}; NCCL is {node.nccl or 'missing'}")
    if gpu.copy_bytes_per_s is None:
        print("This device is SIMULATED: sizes are small, and nothing here says how a GPU behaves.")
    else:
        print(f"Copy bandwidth: {gpu.copy_bytes_per_s / 1e9:.0f} GB/s, read plus written")
        print("The goals are set for an H100.")


def report(node: Node, parts: Sequence[str], workloads: Sequence[str]) -> Counter[str]:
    # Compiling takes most of a small check's time, so several run at once. Benchmarks run alone.
    n_together = min(4, len(os.sched_getaffinity(0))) if node.gpu.is_shareable else 1
    totals: Counter[str] = Counter()
    for part in parts:
        print(f"\n{part.capitalize()}")
        checks = checks_of(part, node, workloads)
        is_parallel = part in ("gradients", "posteriors", "sanitizer")
        with ThreadPoolExecutor(n_together if is_parallel else 1) as pool:
            try:
                outcomes = pool.map(attempt, checks)
                for (name, _), (verdict, found) in zip(checks, outcomes, strict=True):
                    lines = textwrap.indent(found, " " * 6).lstrip()
                    print(f"  {verdict:<10}  {name:<20}  {lines}", flush=True)
                    totals[verdict] += 1
            except KeyboardInterrupt:
                node.deadline_s = 0
                raise
    return totals


def parse() -> argparse.Namespace:
    workloads = sorted(path.stem for path in WORKLOADS.glob("*.stan"))
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--workloads", nargs="+", choices=workloads, default=workloads)
    add("--budget", type=int, default=460, metavar="SECONDS", help="460 by default")
    add("--scratch", type=Path, metavar="FOLDER", help="with 5 GB free; by default TMPDIR")
    add("--python", default="python3", help="the one that has NumPyro or NCCL, if any does")
    return parser.parse_args()


def main() -> int:
    arguments = parse()
    begin_s = time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if arguments.scratch and not arguments.scratch.is_dir():
        print(f"Cannot start: {arguments.scratch} is not a folder", file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory(prefix="leapshard-", dir=arguments.scratch) as scratch:
        try:
            node = Node(Path(scratch).resolve(), arguments.budget, arguments.python)
            describe(node)
        except (Failed, OutOfTime) as error:
            print(f"Cannot start: {error}", file=sys.stderr)
            return 2
        parts = [part for part in PARTS if part in arguments.parts]
        totals = report(node, parts, list(dict.fromkeys(arguments.workloads)))
    counts = ", ".join(f"{totals[verdict]} {verdict}" for verdict in ("ok", *VERDICTS.values()))
    took = f"in {time.monotonic() - begin_s:.0f} s"
    print(f"\n{counts}, {'on a simulated device' if node.gpu.is_simulated else took}")
    return 1 if totals["FAILED"] else 3 if totals["NOT RUN"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
