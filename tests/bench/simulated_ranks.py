#!/usr/bin/env python3
"""Counts the worst rank's memory, messages and file operations, on ranks that SimGrid simulates.

It fails if any of those grows faster than the logarithm of the ranks.
Needs the packages of build/venv, and Debian's libsimgrid-dev from before the build was configured.
"""

import argparse
import resource
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from cases import PROGRAMS, ROOT
from machine import BenchError, absolute, run, verdict
from numpy.typing import ArrayLike

sys.path.append(str(PROGRAMS / "field"))
from field_cases import Data, Random, areas, overdispersed, program_of, shuffled_irt

RANKS_PER_NODE = 16
# From 64 shards on, the trace's chunks keep one form: full for rows, and narrow for persons.
ROWS_PER_SHARD, PERSONS_PER_SHARD = 2048, 50
# Each has its program, and its data for that many ranks, with the same work on each at every size.
# The areas are a strip, whose shards have borders and whose edges move to the shards of their ends.
LAYOUTS: dict[str, tuple[str, Callable[[Random, int], Data]]] = {
    "shards": ("overdispersed", lambda rng, ranks: overdispersed(rng, ROWS_PER_SHARD * ranks)),
    "borders": ("areas", lambda rng, ranks: areas(rng, ROWS_PER_SHARD * ranks, width=32)),
    "shuffled": ("irt", lambda rng, ranks: shuffled_irt(rng, 20 * PERSONS_PER_SHARD * ranks)),
    "chains": ("overdispersed", lambda rng, _: overdispersed(rng, 50)),
    "plain": ("overdispersed", lambda rng, _: overdispersed(rng, 50)),
}
# These run a chain on each rank, the second with --no-reparam.
INDEPENDENT = ["chains", "plain"]
# While shuffled rows are loaded, each shard sends some to every other, so that layout fails.
DEFAULT_LAYOUTS = [layout for layout in LAYOUTS if layout != "shuffled"]
# A shallow tree always reaches its limit, so that every size takes the same steps.
SAMPLER = ["--warmup", 100, "--max-depth", 2, "--seed", 1, "--threads", 1, "--device", "cpu"]
PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="all" prefix="node" suffix="" radical="0-{last}" speed="10Gf" core="{cores}"
           bw="12GBps" lat="1us" loopback_bw="50GBps" loopback_lat="0.2us"/>
</platform>
"""
SIMULATOR = [
    "smpi/simulate-computation:no",
    "smpi/allgather:bruck",
    "smpi/allreduce:redbcast",  # the quickest to simulate
    "smpi/reduce:binomial",
    "smpi/bcast:binomial_tree",
    "smpi/gather:ompi_binomial",
    "smpi/barrier:ompi_recursivedoubling",
    "smpi/send-is-detached-thresh:1000000",
    "network/model:CM02",
]


def is_logarithmic(ranks: ArrayLike, counts: ArrayLike, slack: float) -> bool:
    """Under a + b log2(ranks) every doubling adds b, whatever a is. A linear term adds twice as
    much each time. The slack is what a doubling may add by chance, or as a unit is rounded up."""
    added = np.diff(counts) / np.diff(np.log2(ranks))
    return bool(added[-1] <= 1.1 * max(added[-2], 0) + slack)


def has_steady_rounds(ranks: ArrayLike, counts: ArrayLike) -> bool:
    """A collective has log2(ranks) rounds, so it is their number and size that must not grow. In
    warm-up those vary with the data."""
    each = np.array(counts) / np.log2(ranks)
    return bool(each[-1] <= 1.1 * each[:-1].max())


# In the order of smpi/count_mpi.c. All the messages are judged by their two parts, which come last.
COUNTS: dict[str, Callable[[ArrayLike, ArrayLike], bool] | None] = {
    "peak memory": partial(is_logarithmic, slack=32768),
    "messages": None,
    "message bytes": None,
    "file operations": partial(is_logarithmic, slack=32),
    "file bytes": partial(is_logarithmic, slack=32768),
    "collective messages": has_steady_rounds,
    "collective bytes": has_steady_rounds,
    "other messages": partial(is_logarithmic, slack=16),
    "other bytes": partial(is_logarithmic, slack=4096),
}


def write_inputs(folder: Path, layout: str, ranks: int) -> list[object]:
    program, simulate_data = LAYOUTS[layout]
    with h5py.File(folder / "data.h5", "w") as file:
        file.update(simulate_data(np.random.default_rng(1), ranks))
    chains, shards = (ranks, 1) if layout in INDEPENDENT else (2, ranks)
    words = [program_of(program), "--data", folder / "data.h5"]
    words += ["--no-reparam"] if layout == "plain" else []
    return [*words, "--chains", chains, "--shards", shards, *SAMPLER]


def simulate(build: Path, folder: Path, ranks: int, words: list[object]) -> list[int]:
    """The greatest of each count over the ranks."""
    platform, hosts, counts = folder / "platform.xml", folder / "hosts", folder / "counts"
    platform.write_text(PLATFORM.format(last=(ranks - 1) // RANKS_PER_NODE, cores=RANKS_PER_NODE))
    hosts.write_text("".join(f"node{rank // RANKS_PER_NODE}\n" for rank in range(ranks)))
    counts.unlink(missing_ok=True)
    command: list[object] = ["smpirun", "-np", ranks, "-platform", platform, "-hostfile", hosts]
    command += ["-wrapper", f"env LD_PRELOAD={build}/tests/bench/libsmpi_counters.so"]
    command += [f"--cfg={setting}" for setting in SIMULATOR]
    env = {"LEAP_SMPI_COUNTS": str(counts), "LEAPSHARD_RANK_TIMEOUT": "0", "TMPDIR": str(folder)}
    env["LEAPSHARD_LOCAL_PARAMETERS"] = str(2 * PERSONS_PER_SHARD)
    run([*command, build / "tests/bench/libsmpi_leapshard.so", *words], env=env)
    table = np.loadtxt(counts, dtype=np.int64, ndmin=2)
    if len(table) != ranks:
        raise BenchError(f"only {len(table)} of {ranks} ranks finished")
    return [int(count) for count in table.max(axis=0)]


def measure(options: argparse.Namespace, layout: str, ranks: int) -> dict[str, list[int]]:
    """A new run, and then a job that resumes it for as many draws again."""
    with tempfile.TemporaryDirectory(dir=options.work) as name:
        folder = Path(name)
        inputs = write_inputs(folder, layout, ranks)
        words = ["sample", *inputs, "--output", folder / "trace.h5", "--resume"]
        found = {
            job: simulate(options.build, folder, ranks, [*words, "--draws", n_draws])
            for job, n_draws in [("new", 20), ("resumed", 40)]
        }
        with h5py.File(folder / "trace.h5") as file:
            has_local = "local_variables" in file["adaptation"]
            longest = max(file["posterior"].values(), key=lambda variable: variable.size)
            if not np.isfinite(longest[:, 39]).all():
                raise BenchError("the run's last draws are missing")
        if layout not in INDEPENDENT and not has_local:
            raise BenchError("the shards had no local parameters")
        return found


def report(options: argparse.Namespace, layout: str) -> list[str]:
    """Returns the counts that grow too fast."""
    measure(options, layout, 2)  # fills the cache
    found, missed = [], []
    for ranks in options.ranks:
        found.append(measure(options, layout, ranks))
        print(f"{layout} on {ranks} ranks: {found[-1]}", file=sys.stderr, flush=True)
    for job in found[0]:
        print(f"\n{layout + ', ' + job:20}" + "".join(f"{n:12}" for n in options.ranks), end="")
        print("  growth")
        for index, (name, judge) in enumerate(COUNTS.items()):
            row = [each[job][index] for each in found]
            is_met = not judge or judge(options.ranks, row)
            missed += [] if is_met else [f"{name} of {layout}, {job}"]
            print(f"{name:20}" + "".join(f"{count:12}" for count in row), end="")
            said = verdict("logarithmic", is_met) if judge else ""
            print(f"{row[-1] / row[0]:8.2f}  {said}", flush=True)
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--ranks", nargs="+", type=int, default=[16, 64, 256, 1024], help="rising powers of two")
    add(
        "--layouts",
        nargs="+",
        choices=LAYOUTS,
        default=DEFAULT_LAYOUTS,
        help="default: %(default)s",
    )
    add("--build", type=absolute, default=ROOT / "build", help="default: build/")
    add("--work", type=absolute, default="~/.cache/leapshard-bench", help="default: %(default)s")
    options = parser.parse_args()
    if any(n < 2 or n & (n - 1) for n in options.ranks):
        parser.error("--ranks takes powers of two, from 2")
    if len(options.ranks) < 3 or options.ranks != sorted(set(options.ranks)):
        parser.error("--ranks takes at least three rising numbers, to show how the counts bend")
    options.work.mkdir(parents=True, exist_ok=True)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    run(["cmake", "--build", options.build, "--target", "smpi_leapshard"])
    missed = [count for layout in options.layouts for count in report(options, layout)]
    if missed:
        raise BenchError("these grow faster than the logarithm: " + "; ".join(missed))


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"simulated_ranks.py: {error}")
