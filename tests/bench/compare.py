#!/usr/bin/env python3
"""Times leapshard beside CmdStan, stanli, nutpie and NumPyro, and prints Markdown tables.

docs/performance.md has the method, and how to install the peers. The first run simulates the data,
builds CmdStan's models and counts the peers' gradients, which takes about an hour and 5 GB of the
work folder. Use a quiet machine.
"""

import argparse
import os
import sys
import time

import gradient_counts
import gradient_times
import hierarchy_runs
import whole_runs
from cases import N_CHAINS, ROOT
from field import Field, print_table
from machine import BenchError, absolute, cpu_name
from peers import describe_packages

PARTS = {
    "machine": gradient_times.report_machine,
    "gradients": gradient_times.report_workloads,
    "shards": gradient_times.report_shards,
    "posteriordb": gradient_times.report_posteriordb,
    "runs": whole_runs.report_runs,
    "hierarchies": hierarchy_runs.report_runs,
    "hierarchy-counts": hierarchy_runs.report_counts,
    "first-draw": whole_runs.report_first_draws,
    "counts": gradient_counts.report_counts,
}
WITHOUT_PEERS = {"machine", "shards", "first-draw", "hierarchy-counts"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add("--cases", nargs="+", help="workloads and posteriors, by name; default: all")
    add("--leapshard", type=absolute, default=ROOT / "build/leapshard", help="default: in build/")
    add("--cmdstan", type=absolute, default=os.getenv("CMDSTAN"), help="default: $CMDSTAN")
    add("--posteriordb", type=absolute, help="the folder of a copy of stan-dev/posteriordb")
    add("--work", type=absolute, default="~/.cache/leapshard-bench", help="default: %(default)s")
    cores = sorted(os.sched_getaffinity(0))[:2]
    add("--cores", nargs="+", type=int, default=cores, help="to pin to; default: %(default)s")
    longest = "seconds; a peer's longer run is projected from its kept counts; default: %(default)s"
    add("--longest-run", type=float, default=20, help=longest)
    patience = "seconds, after which a peer's run on a hierarchy is stopped; default: %(default)s"
    add("--patience", type=float, default=150, help=patience)
    counting = "that a peer runs where its gradients have not been counted; default: %(default)s"
    add("--counting-chains", type=int, choices=range(1, 5), default=N_CHAINS, help=counting)
    return parser.parse_args()


def compare(options: argparse.Namespace) -> None:
    # Test environments set this, and it makes threads sleep between steps.
    os.environ.pop("OMP_WAIT_POLICY", None)
    field = Field(options)
    known = {*gradient_times.ROWS, "power", *hierarchy_runs.MOST_PER_ESS}
    if options.posteriordb or "posteriordb" in options.parts:
        known |= {case.name for case in field.posteriors()}
    if unknown := set(options.cases or ()) - known:
        raise BenchError(f"there is no case named {min(unknown)}")
    print(f"- {cpu_name()}, cores {options.cores}\n- {field.ours.description}")
    if set(options.parts) - WITHOUT_PEERS:
        print(f"- {field.cmdstan.description}\n- {describe_packages()}")
    try:
        for part in options.parts:
            start = time.perf_counter()
            PARTS[part](field)
            print(f"({part} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)
    finally:
        if field.verdicts:
            print_table("Targets", ["Work", "Measure", "Result", "Target", ""], field.verdicts)


if __name__ == "__main__":
    try:
        compare(parse_options())
    except (BenchError, OSError) as error:
        sys.exit(f"compare.py: {error}")
