"""The parts of the comparison on hierarchical models. No run in them is projected."""

import dataclasses
import json
import math
import runpy
import statistics
import subprocess

from cases import GEOMETRY, N_CHAINS, Case, Fit, Hierarchy, Workload
from field import RUN_ROWS, Field, Peer, figure, print_table
from peers import nutpie

# The targets, in gradients for each effective draw.
MOST_PER_ESS = {
    "groups-200": 15,
    "groups-20000": 15,
    "groups-2000000": 15,
    "groups-skewed": 20,
    "groups-5": 35,
    "two-way-500": 50,
    "two-way-5000": 70,
    "slopes": 35,
    "irt": 80,
    "overdispersed": 80,
    "areas": 150,
    "volatility": 120,
    "logistic": 5,
    "crossed": 20,
}
SEEDS = (1, 2, 3)
ALL_DRAWS = N_CHAINS * 1000


def choose_cases(field: Field) -> list[Case]:
    find_program = runpy.run_path(str(GEOMETRY / "make_case.py"))["find_program"]
    return [
        Workload(name, RUN_ROWS[name], field.work)
        if name in RUN_ROWS
        else Hierarchy(name, find_program(name), field.work)
        for name in MOST_PER_ESS
        if field.is_chosen(name)
    ]


def run_peer(field: Field, peer: Peer, case: Case) -> Fit:
    """A run that is stopped has 0 gradients, and counts as if all its draws had been effective.

    The peers take an hour, so their runs are kept in the work folder.
    """
    limit_s = field.options.patience
    path = field.work / "runs" / f"{peer.name}-{case.key}-within-{limit_s:g}.json"
    if not path.exists():
        case.json(), case.data()
        build_s = 0.0
        if peer is field.cmdstan:
            field.cmdstan.build(case.program)
            build_s = field.cmdstan.time_build(case, field.cores)
        try:
            fit = peer.sample(case, 1, field.cores, N_CHAINS, limit_s)
        except subprocess.TimeoutExpired:
            fit = Fit(0, 0, ALL_DRAWS, limit_s, N_CHAINS, math.nan)
        path.write_text(json.dumps(dataclasses.asdict(fit) | {"seconds": fit.seconds + build_s}))
    return Fit(**json.loads(path.read_text()))


def run_peers(field: Field, case: Case) -> list[Fit]:
    gradient = "NumPyro" if isinstance(case, Workload) else "stanli"
    peers: list[Peer] = [field.cmdstan, nutpie(field.probes, True, gradient)]
    return [run_peer(field, peer, case) for peer in peers]


def cost_ms(fit: Fit) -> float:
    return 1e3 * fit.seconds / fit.least_ess


def describe(value: float, fit: Fit) -> str:
    return "over " * (fit.gradients == 0) + figure(value)


def report_runs(field: Field) -> None:
    ratios = []

    def compare(case: Case) -> list[str]:
        peers = run_peers(field, case)
        fits = [field.ours.sample(case, seed, field.cores, cold=True) for seed in SEEDS]
        ours, best = statistics.median(map(cost_ms, fits)), min(peers, key=cost_ms)
        ratios.append(cost_ms(best) / ours)
        cells = [describe(cost_ms(fit), fit) + "†" * (fit.greatest_r_hat > 1.05) for fit in peers]
        seconds = statistics.median(fit.seconds for fit in fits)
        return [f"`{case.name}`", *cells, figure(ours), figure(seconds), describe(ratios[-1], best)]

    print_table(
        f"Milliseconds per effective draw, from source to draws, on {len(field.cores)} cores "
        "(† R-hat above 1.05)",
        ["Case", "CmdStan", "nutpie, low rank", "leapshard", "Its run, s", "Times the better peer"],
        map(compare, choose_cases(field)),
    )
    mean = statistics.geometric_mean(ratios)
    field.at_least("hierarchies", "times the better peer, geometric mean", mean, 20)


def count(field: Field, case: Case) -> list[str]:
    case.data()
    fits = field.on_each_core(lambda seed, core: field.ours.sample(case, seed, core), SEEDS)
    per_ess = statistics.median(fit.gradients_per_ess for fit in fits)
    r_hat = statistics.median(fit.greatest_r_hat for fit in fits)
    name = f"`{case.name}`"
    field.at_most(name, "gradients per effective draw", per_ess, MOST_PER_ESS[case.name])
    field.judge([name, "greatest R-hat", f"{r_hat:.3f}", "at most 1.01"], r_hat <= 1.01)
    return [name, figure(per_ess), f"{r_hat:.3f}"]


def report_counts(field: Field) -> None:
    print_table(
        "Gradients, warm-up included, for each effective draw",
        ["Case", "Gradients", "Greatest R-hat"],
        (count(field, case) for case in choose_cases(field)),
    )
