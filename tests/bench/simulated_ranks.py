#!/usr/bin/env python3
"""Counts the worst rank's memory, messages and file operations, on ranks that SimGrid simulates.

Needs the packages of build/venv, and Debian's libsimgrid-dev from before the build was configured.
"""

import argparse
import math
import resource
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from cases import PROGRAMS, ROOT
from machine import BenchError, absolute, run, verdict

sys.path.append(str(PROGRAMS / "field"))
from field_cases import overdispersed, program_of

RANKS_PER_NODE, ROWS_PER_SHARD = 16, 1000
# The last is independent chains too, with --no-reparam.
LAYOUTS = ["shards", "chains", "plain"]
COUNTS = ["peak memory", "messages", "their bytes", "file operations", "their bytes"]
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


def write_inputs(folder: Path, layout: str, ranks: int) -> list[object]:
    """Each rank has the same work at every size."""
    n_rows = ROWS_PER_SHARD * ranks if layout == "shards" else 50
    with h5py.File(folder / "data.h5", "w") as file:
        file.update(overdispersed(np.random.default_rng(1), n_rows))
    chains, shards = (2, ranks) if layout == "shards" else (ranks, 1)
    words = [program_of("overdispersed"), "--data", folder / "data.h5"]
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
    env["LEAPSHARD_LOCAL_PARAMETERS"] = str(ROWS_PER_SHARD)
    run([*command, build / "tests/bench/libsmpi_leapshard.so", *words], env=env)
    table = np.loadtxt(counts, dtype=np.int64, ndmin=2)
    if len(table) != ranks:
        raise BenchError(f"only {len(table)} of {ranks} ranks finished")
    return [int(count) for count in table[:, 1:].max(axis=0)]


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
            if not np.isfinite(file["posterior/z"][:, 39]).all():
                raise BenchError("the run's last draws are missing")
        if layout == "shards" and not has_local:
            raise BenchError("the shards had no local parameters")
        return found


def report(options: argparse.Namespace, layout: str) -> None:
    measure(options, layout, 2)  # fills the cache
    found = []
    for ranks in options.ranks:
        found.append(measure(options, layout, ranks))
        print(f"{layout} on {ranks} ranks: {found[-1]}", file=sys.stderr, flush=True)
    allowed = math.log(options.ranks[-1]) / math.log(options.ranks[0])
    for job in found[0]:
        print(f"\n{layout + ', ' + job:16}" + "".join(f"{n:12}" for n in options.ranks), end="")
        print("  growth")
        for index, name in enumerate(COUNTS):
            row = [each[job][index] for each in found]
            growth = row[-1] / row[0]
            print(f"{name:16}" + "".join(f"{count:12}" for count in row), end="")
            print(f"{growth:8.2f}  {verdict(f'{allowed:.2f}', growth <= allowed)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--ranks", nargs="+", type=int, default=[16, 64, 256, 1024], help="rising powers of two")
    add("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS, help="default: all")
    add("--build", type=absolute, default=ROOT / "build", help="default: build/")
    add("--work", type=absolute, default="~/.cache/leapshard-bench", help="default: %(default)s")
    options = parser.parse_args()
    if any(n < 2 or n & (n - 1) for n in options.ranks):
        parser.error("--ranks takes powers of two, from 2")
    options.work.mkdir(parents=True, exist_ok=True)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    run(["cmake", "--build", options.build, "--target", "smpi_leapshard"])
    for layout in options.layouts:
        report(options, layout)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"simulated_ranks.py: {error}")
