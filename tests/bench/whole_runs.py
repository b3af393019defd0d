"""The parts of the comparison that time a run from its source to its draws."""

import statistics
import tempfile
import time

from cases import N_CHAINS, PROGRAMS, Workload
from field import RUN_ROWS, Field, Peer, figure, print_table
from gradient_times import ROWS
from machine import run
from peers import nutpie

NAMES = ["logistic", "crossed", "decay"]
PEERS = ["CmdStan", "stanli", "NumPyro", "nutpie", "nutpie, low rank"]
N_SEEDS = 3
N_REPEATS = 3


def time_peer(field: Field, peer: Peer, case: Workload, gradient_s: float) -> tuple[float, bool]:
    """Seconds per effective draw, and whether they are projected.

    A run that would outlast --longest-run is not repeated. It is given the time of the gradients
    that it took before, on perfectly used cores, which flatters it.
    """
    build_s = field.cmdstan.time_build(case, field.cores) if peer is field.cmdstan else 0
    # stanli has CmdStan's sampler and random numbers.
    sampler = field.cmdstan if peer is field.stanli else peer
    fit = field.counted_fit(sampler, case, field.cores)
    share = fit.n_chains / N_CHAINS
    floor_s = fit.gradients / share * gradient_s / len(field.cores)
    if floor_s > field.options.longest_run:
        return (build_s + floor_s) / (fit.least_ess / share), True
    fit = field.run_and_keep(peer, case, 1, field.cores)
    return (build_s + fit.seconds) / fit.least_ess, False


def run_row(field: Field, case: Workload) -> list[str]:
    fits = [field.ours.sample(case, 1 + i, field.cores, cold=True) for i in range(N_SEEDS)]
    ours = statistics.median(fit.seconds / fit.least_ess for fit in fits)
    peers: list[Peer] = [field.cmdstan, field.stanli, field.numpyro]
    gradients = {peer.name: peer.time_gradient(case, field.cores[:1]) for peer in peers}
    times = [time_peer(field, peer, case, gradients[peer.name]) for peer in peers]
    faster = min(["stanli", "NumPyro"], key=gradients.__getitem__)
    for low_rank in (False, True):
        peer = nutpie(field.probes, low_rank, faster)
        times.append(time_peer(field, peer, case, gradients[faster]))
    work = f"`{case.name}`, a whole run"
    field.at_least(work, "times CmdStan", times[0][0] / ours, 12)
    field.at_least(work, "times the fastest peer", min(times)[0] / ours, 5)
    cells = [figure(1e3 * seconds) + "*" * is_projected for seconds, is_projected in times]
    seconds = statistics.median(fit.seconds for fit in fits)
    return [f"`{case.name}`", f"{case.rows:,}", *cells, figure(1e3 * ours), figure(seconds)]


def report_runs(field: Field) -> None:
    print_table(
        f"Milliseconds per effective draw, from source to draws, on {len(field.cores)} cores "
        "(* projected)",
        ["Workload", "Rows", *PEERS, "leapshard", "leapshard's run, s"],
        (run_row(field, case) for case in field.workloads({n: RUN_ROWS[n] for n in NAMES})),
    )


def time_first_draw(field: Field, name: str) -> float:
    with tempfile.TemporaryDirectory(dir=field.work) as folder:
        command = [field.ours.program, "sample", PROGRAMS / f"{name}.stan"]
        command += ["--data", PROGRAMS / f"{name}.data.json", "--output", f"{folder}/trace.h5"]
        command += ["--warmup", "0", "--draws", "1", "--seed", "1"]
        start = time.perf_counter()
        run(command, field.cores[:1], {"LEAPSHARD_CACHE": f"{folder}/cache"})
        return time.perf_counter() - start


def report_first_draws(field: Field) -> None:
    names = [name for name in (*ROWS, "power") if field.is_chosen(name)]
    times = [statistics.median(time_first_draw(field, n) for _ in range(N_REPEATS)) for n in names]
    print_table(
        "Seconds for a run of one draw on small data, on one core, with an empty cache",
        [f"`{name}`" for name in names],
        [[figure(seconds) for seconds in times]],
    )
