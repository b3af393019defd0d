"""Kills a rank at random moments, resumes, and compares the result with an uninterrupted run's.

PYTHONPATH=tests python tests/mpi/kill_and_resume.py --trials 200 [--local] [--chains 17]
"""

import argparse
import random
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from mpi.resuming import Resumable, with_local_parameters
from support import leapshard

MOMENTS = ["checkpoint", "draws", "structure", "clock", "creation"]
# Ranks and shards.
LAYOUTS = [(2, 2), (2, 1), (4, 2)]
LOCAL_LAYOUTS = [(2, 2), (3, 3), (4, 2)]


class Killer:
    """Trials on one layout."""

    def __init__(
        self,
        folder: Path,
        ranks: int | None,
        shards: int,
        every_s: int = 3,
        local: bool = False,
        chains: int = 3,
    ) -> None:
        folder.mkdir()
        settings = {"--shards": shards, "--checkpoint-every": every_s, "--chains": chains}
        self.case = (with_local_parameters if local else Resumable)(folder, settings, ranks=ranks)
        self.whole = self.case.run_whole()
        assert ("adaptation/local_variables" in self.whole) == local

    def kill(self, rng: random.Random, moment: str, part: float) -> bool:
        """At one of that part of a whole run's events. False if the run ended before it."""
        case = self.case
        rank = rng.choice([rank for rank, counts in sorted(case.events.items()) if counts[moment]])
        count = rng.randint(1, max(1, int(part * case.events[rank][moment])))
        done = case.resume(fault=(rank, moment, count, signal.SIGKILL), status=None)
        assert done.returncode in (0, 128 + signal.SIGKILL), done.stderr
        if case.trace.exists():
            before = case.files()
            summary = leapshard("summary", case.trace, status=None)
            assert case.files() == before
            assert summary.returncode == 0 or "no committed draws" in summary.stderr, summary.stderr
            if ".trace.h5.undo" not in before:  # which only leapshard reads
                assert (summary.returncode == 0) == (case.count_committed() > 0)
                case.check_committed(self.whole)
        return done.returncode != 0

    def run_trial(self, seed: int, moment: str) -> None:
        rng = random.Random(seed)
        case = self.case
        # Groups do not wait for each other, so the number of events varies between runs.
        for attempt in range(20):
            case.forget()
            if moment != "creation" and rng.random() < 0.4:
                case.resume({"--time-limit": rng.uniform(1, 15)}, status=75)
            if self.kill(rng, moment, 0.8**attempt):
                break
        else:
            raise AssertionError(f"no rank was killed at {moment}")
        case.resume()
        np.testing.assert_equal(case.result(), self.whole)
        left = {path.name for path in case.folder.glob("*trace.h5*")}
        assert left == {"trace.h5", "trace.h5.checkpoint"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--local", action="store_true", help="with parameters local to shards")
    parser.add_argument("--chains", type=int, default=3, help="from 16, ranks pool their writes")
    arguments = parser.parse_args()
    identical: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        killers = [
            Killer(Path(folder, str(i)), *layout, local=arguments.local, chains=arguments.chains)
            for i, layout in enumerate(LOCAL_LAYOUTS if arguments.local else LAYOUTS)
        ]
        for seed in range(arguments.first, arguments.first + arguments.trials):
            moment = MOMENTS[seed % len(MOMENTS)]
            try:
                killers[seed % len(killers)].run_trial(seed, moment)
                identical[moment] += 1
            except (AssertionError, OSError) as failure:
                print(f"seed {seed}, killed at {moment}: {failure}", flush=True)
    print(f"{identical.total()} of {arguments.trials} identical: {dict(identical)}")
    return int(identical.total() != arguments.trials)


if __name__ == "__main__":
    sys.exit(main())
