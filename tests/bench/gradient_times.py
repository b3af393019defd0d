"""The parts of the comparison that time one gradient."""

import ctypes
import dataclasses
import json
import os
import statistics
import sys
from collections.abc import Iterator

import numpy as np
from cases import N_CHAINS, STAN_RADIUS, Case, Workload
from field import Field, Peer, figure, print_table
from machine import BenchError, Cores, load_probes, time_pass

ROWS = {
    "logistic": 1_000_000,
    "crossed": 1_000_000,
    "decay": 1_000_000,
    "rbf": 100_000,
    "lognormal": 100_000,
    "returns": 2_520,
}
# stanli unrolls a loop over rows, in minutes and gigabytes, so it is timed on fewer and scaled.
STANLI_ROWS = {"crossed": 50_000, "decay": 20_000, "rbf": 2_000}
TIMES_THE_FASTEST_PEER = {"logistic": 4, "crossed": 4, "decay": 4, "rbf": 2.5}
X_WORDS = ROWS["logistic"] * 50
N_REPEATS = 3
N_SHARD_PAIRS = 5
N_SLOWEST = 5


def time_reading(field: Field) -> float:
    """Seconds for one core to read as many numbers as X has, in the faster of two ways."""
    numbers, read = np.ones(X_WORDS), load_probes(field.probes).leap_probe_read

    def time_streams(count: int) -> float:
        return time_pass(lambda n: [read(numbers.ctypes.data, X_WORDS, count) for _ in range(n)])

    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, field.cores[:1])
    seconds = min(time_streams(1), time_streams(4))
    os.sched_setaffinity(0, allowed)
    return seconds


def report_machine(field: Field) -> None:
    fma, result = load_probes(field.probes).leap_probe_fma, ctypes.byref(ctypes.c_double())
    n_rounds = 100_000
    rate = fma(n_rounds, 0.5, result) / time_pass(lambda n: fma(n * n_rounds, 0.5, result))
    bandwidth = 8 * X_WORDS / time_reading(field)
    row = [f"{figure(bandwidth / 1e9)} GB/s", f"{figure(rate / 1e9)} GFLOP/s"]
    print_table("One core's limits", ["Reading memory", "FMA in float64"], [row])


def time_peer(peer: Peer, case: Case, cores: Cores) -> float | None:
    """None if the peer cannot run the case."""
    try:
        return peer.time_gradient(case, cores)
    except BenchError as error:
        reason = str(error).strip().splitlines()[-1][:200]
        print(f"{peer.name} fails on {case.key}: {reason}", file=sys.stderr)
        return None


def workload_rows(field: Field, case: Workload) -> Iterator[list[str]]:
    core, name = field.cores[:1], f"`{case.name}`"
    cmdstan = field.cmdstan.time_gradient(case, core)
    fewer = dataclasses.replace(case, rows=STANLI_ROWS.get(case.name, case.rows))
    stanli = time_peer(field.stanli, fewer, core)
    peers = [
        cmdstan,
        stanli and stanli * case.rows / fewer.rows,
        time_peer(field.numpyro, case, core),
    ]
    fastest = min(seconds for seconds in peers if seconds)

    def time_ours(n_chains: int = N_CHAINS, *flags: str) -> float:
        runs = [field.ours.time_gradient(case, core, n_chains, flags) for _ in range(N_REPEATS)]
        return statistics.median(runs)

    def row(label: str, ours: float) -> list[str]:
        times = [figure(seconds and 1e3 * seconds) for seconds in (*peers, ours)]
        return [label, f"{case.rows:,}", *times, figure(fastest / ours)]

    ours = time_ours()
    yield row(name, ours)
    if case.name in TIMES_THE_FASTEST_PEER:
        target = TIMES_THE_FASTEST_PEER[case.name]
        field.at_least(name, "times the fastest peer", fastest / ours, target)
    if case.name == "lognormal":
        field.at_least(name, "times CmdStan", cmdstan / ours, 1000)
        name, ours = f"{name}, `--no-collapse`", time_ours(N_CHAINS, "--no-collapse")
        field.at_least(name, "times CmdStan", cmdstan / ours, 15)
    elif case.name == "crossed":
        name, ours = f"{name}, 1 chain", time_ours(1)
        field.at_least(name, "times CmdStan", cmdstan / ours, 4)
    elif case.name == "logistic":
        name, ours = f"{name}, 1 chain", time_ours(1)
        field.at_most(name, "over the time to read X", ours / time_reading(field), 1.25)
    else:
        return
    yield row(name, ours)


def report_workloads(field: Field) -> None:
    print_table(
        "Milliseconds for one chain's gradient, on one core",
        ["Workload", "Rows", "CmdStan", "stanli", "NumPyro", "leapshard", "Times the fastest"],
        (row for case in field.workloads(ROWS) for row in workload_rows(field, case)),
    )


def report_posteriordb(field: Field) -> None:
    def measure(case: Case, core: Cores) -> dict[str, float | None]:
        try:
            ours = field.ours.time_gradient(case, core)
        except BenchError:  # the density may be zero near the origin
            case = dataclasses.replace(case, radius=STAN_RADIUS)
            ours = field.ours.time_gradient(case, core)
        peers = {peer.name: time_peer(peer, case, core) for peer in (field.cmdstan, field.stanli)}
        return {**peers, "leapshard": ours}

    cases = field.posteriors()
    if not cases:
        return
    field.cmdstan.build_all(case.program for case in cases)
    times = dict(zip([c.name for c in cases], field.on_each_core(measure, cases), strict=True))
    (field.work / "posteriordb-seconds.json").write_text(json.dumps(times, indent=1))
    rows = []
    for peer, target in [("CmdStan", 6), ("stanli", 1.5)]:
        pairs = [(name, row[peer], row["leapshard"]) for name, row in times.items()]
        ratios = sorted((theirs / ours, name) for name, theirs, ours in pairs if theirs and ours)
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        n_lost = sum(ratio < 1 for ratio, _ in ratios)
        least = ", ".join(f"`{name}` {figure(ratio)}" for ratio, name in ratios[:N_SLOWEST])
        rows.append([peer, str(len(ratios)), figure(mean), str(n_lost), least])
        field.at_least("posteriordb", f"times {peer}, geometric mean", mean, target)
        if peer == "CmdStan":
            field.at_least("posteriordb", "times CmdStan, least", ratios[0][0], 1)
    header = ["Peer", "Cases", "Geometric mean", "Cases lost", "Least ratios"]
    print_table("posteriordb: a peer's time for a gradient over leapshard's", header, rows)


def report_shards(field: Field) -> None:
    if len(field.cores) < 2:
        raise BenchError("the part on shards needs two cores")
    for case in field.workloads({"decay": ROWS["decay"]}):
        # Taken in turn, so that a core that slows for a while spoils a pair and not the result.
        ratios = [
            field.ours.time_gradient(case, field.cores[:1])
            / field.ours.time_gradient(case, field.cores[:2])
            for _ in range(N_SHARD_PAIRS)
        ]
        spread = f"{figure(min(ratios))} to {figure(max(ratios))}"
        measure = f"times 1 shard, median of {N_SHARD_PAIRS} pairs ({spread})"
        field.at_least("`decay`, 2 shards", measure, statistics.median(ratios), 1.85)
