"""The samplers that are compared, and what the parts of the comparison share."""

import argparse
import contextlib
import dataclasses
import json
import queue
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from cases import N_CHAINS, Case, Fit, Posterior, Workload, read_posteriordb
from cmdstan import CmdStan
from machine import BenchError, Cores, build_probes
from ours import Leapshard
from peers import Package

# The rows for whole runs.
RUN_ROWS = {
    "lognormal": 100_000,
    "returns": 2_520,
    "logistic": 50_000,
    "decay": 20_000,
    "crossed": 50_000,
}
SEEDS = range(1, 6)
Peer = CmdStan | Package
Item = TypeVar("Item")
Result = TypeVar("Result")


class Field:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.work: Path = options.work
        self.cores: Cores = options.cores
        (self.work / "runs").mkdir(parents=True, exist_ok=True)
        self.ours = Leapshard(options.leapshard, self.work)
        self.probes = build_probes(self.work)
        self.stanli = Package("stanli", "stanli", self.probes)
        self.numpyro = Package("NumPyro", "numpyro", self.probes)
        self.verdicts: list[list[str]] = []

    @cached_property
    def cmdstan(self) -> CmdStan:
        return CmdStan(self.options.cmdstan, self.work)

    def is_chosen(self, name: str) -> bool:
        return not self.options.cases or name in self.options.cases

    def workloads(self, rows: dict[str, int]) -> list[Workload]:
        return [Workload(name, n, self.work) for name, n in rows.items() if self.is_chosen(name)]

    def posteriors(self) -> list[Posterior]:
        every = read_posteriordb(self.options.posteriordb, self.work)
        return [case for case in every if self.is_chosen(case.name)]

    def on_each_core(
        self, measure: Callable[[Item, Cores], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Measures several items at once, each on a core of its own."""
        idle: queue.Queue[int] = queue.Queue()
        for core in self.cores:
            idle.put(core)

        def on_idle_core(item: Item) -> Result:
            core = idle.get()
            try:
                return measure(item, [core])
            finally:
                idle.put(core)

        with ThreadPoolExecutor(len(self.cores)) as pool:
            return list(pool.map(on_idle_core, items))

    def fit_path(self, peer: Peer, case: Case, seed: int) -> Path:
        return self.work / "runs" / f"{peer.name}-{case.key}-{seed}.json"

    def run_and_keep(
        self, peer: Peer, case: Case, seed: int, cores: Cores, n_chains: int = N_CHAINS
    ) -> Fit:
        fit = peer.sample(case, seed, cores, n_chains)
        self.fit_path(peer, case, seed).write_text(json.dumps(dataclasses.asdict(fit)))
        return fit

    def kept_fit(self, peer: Peer, case: Case, seed: int) -> Fit | None:
        """An earlier run, for its counts. Its time says nothing about the machine as it is now."""
        path = self.fit_path(peer, case, seed)
        return Fit(**json.loads(path.read_text())) if path.exists() else None

    def counted_fit(self, peer: Peer, case: Case, cores: Cores) -> Fit:
        """From the first seed that runs to its end. A rejected generated quantity stops nutpie."""
        for seed in SEEDS:
            if fit := self.kept_fit(peer, case, seed):
                return fit
        n_chains = self.options.counting_chains
        for seed in SEEDS[:-1]:
            with contextlib.suppress(BenchError):
                return self.run_and_keep(peer, case, seed, cores, n_chains)
        return self.run_and_keep(peer, case, SEEDS[-1], cores, n_chains)

    def at_least(self, work: str, measure: str, value: float, target: float) -> None:
        self.judge([work, measure, figure(value), f"at least {target:,g}"], value >= target)

    def at_most(self, work: str, measure: str, value: float, target: float) -> None:
        self.judge([work, measure, figure(value), f"at most {target:,g}"], value <= target)

    def judge(self, row: list[str], is_met: bool) -> None:
        self.verdicts.append([*row, "met" if is_met else "**missed**"])


def figure(value: float | None) -> str:
    """Three significant digits, with no exponent."""
    if value is None:
        return "fails"
    exponent = int(f"{value:.2e}".partition("e")[2] or 0)
    return f"{float(f'{value:.2e}'):,.{max(0, 2 - exponent)}f}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown. Each row is printed as it comes."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
