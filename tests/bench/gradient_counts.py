"""The part of the comparison that counts gradients for each effective draw.

Counts do not depend on the machine, so the peers' are kept in the work folder.
"""

import json
import statistics

from cases import N_CHAINS, Case, Fit, Posterior, Workload
from field import RUN_ROWS, SEEDS, Field, Peer, figure, print_table
from machine import Cores
from peers import nutpie

MOST_PER_ESS = {"lognormal": 9, "returns": 9, "logistic": 9, "decay": 9, "crossed": 30}
MANY_ROWS = 5_000_000
# No sampler explores its funnel, so its ESS means nothing.
LEFT_OUT = "eight_schools-eight_schools_centered"
N_WORST = 3


def fit_peers(field: Field, case: Case, cores: Cores) -> list[Fit]:
    """CmdStan's and nutpie's."""
    gradient = "NumPyro" if isinstance(case, Workload) else "stanli"
    peers: list[Peer] = [field.cmdstan, nutpie(field.probes, True, gradient)]
    return [field.counted_fit(peer, case, cores) for peer in peers]


def referenced(field: Field) -> list[Posterior]:
    return [case for case in field.posteriors() if case.has_reference and case.name != LEFT_OUT]


def workload_row(field: Field, case: Workload) -> list[str]:
    case.data()
    fits = field.on_each_core(lambda seed, core: field.ours.sample(case, seed, core), SEEDS)
    ours = statistics.median(fit.gradients_per_ess for fit in fits)
    field.at_most(f"`{case.name}`", "gradients per effective draw", ours, MOST_PER_ESS[case.name])
    if case.name == "logistic":
        few = statistics.median(fit.warmup_gradients for fit in fits)
        tall = Workload(case.name, MANY_ROWS, field.work)
        many = field.ours.sample(tall, 1, field.cores, ["--draws", 10]).warmup_gradients
        measure = f"gradients at {MANY_ROWS:,} rows ({many:,}) over {case.rows:,} ({few:,})"
        field.at_most("`logistic`, warm-up", measure, many / few, 1.5)
    peers = [
        figure(fit.gradients_per_ess)
        + f" ({fit.n_chains} of {N_CHAINS} chains)" * (fit.n_chains < N_CHAINS)
        for fit in fit_peers(field, case, field.cores)
    ]
    return [f"`{case.name}`", f"{case.rows:,}", *peers, figure(ours)]


def posteriordb_row(field: Field, cases: list[Posterior]) -> list[str]:
    def count(case: Case, core: Cores) -> list[float]:
        fits = [*fit_peers(field, case, core), field.ours.sample(case, 1, core)]
        return [fit.gradients_per_ess for fit in fits]

    field.cmdstan.build_all(case.program for case in cases)
    counts = dict(zip([c.name for c in cases], field.on_each_core(count, cases), strict=True))
    (field.work / "posteriordb-counts.json").write_text(json.dumps(counts, indent=1))
    for column, peer, target in [(0, "CmdStan", 4), (1, "nutpie", 1)]:
        ratio = statistics.median(row[column] / row[2] for row in counts.values())
        field.at_least("posteriordb", f"{peer}'s gradients over ours, median", ratio, target)
    worst = sorted(((row[2] / row[0], name) for name, row in counts.items()), reverse=True)
    listed = ", ".join(f"`{name}` {figure(ratio)}" for ratio, name in worst[:N_WORST])
    field.at_most("posteriordb", f"our gradients over CmdStan's, most ({listed})", worst[0][0], 1.5)
    medians = [statistics.median(column) for column in zip(*counts.values(), strict=True)]
    return [f"posteriordb, median of {len(cases)}", "", *map(figure, medians)]


def report_counts(field: Field) -> None:
    rows = [workload_row(field, case) for case in field.workloads(RUN_ROWS)]
    if field.options.posteriordb and referenced(field):
        rows.append(posteriordb_row(field, referenced(field)))
    header = ["Work", "Rows", "CmdStan", "nutpie, low rank", "leapshard"]
    print_table("Gradients, warm-up included, for each effective draw", header, rows)
