"""Checks random programs against their reference, and shrinks those that differ.

Each runs with rows and with chains in the lanes, whole and sharded, without optimisation, and with
every row loop collapsed that can be. Two in three are sharded with local parameters. Its gradient
must also agree with finite differences of its own log density. Where a point fails, the outcome and
the message must be those of the first failure in the program. --polynomial makes programs whose
rows collapse to few.

    PYTHONPATH=tests python3 tests/compiler/fuzz.py --first 1000 --count 500

LEAP_BINARY names the leapshard to test, if it is not build/leapshard.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tree
from programs import Expected, Program, generate
from running import instruction_sets

import support

STEP = 1e-5


@dataclass(frozen=True)
class Layout:
    lanes: str
    simd: str
    chains: int
    threads: int
    shards: int
    device: str
    optimise: str = "on"
    collapse: str = "auto"
    local: int = 0  # the fewest parameters that are made local, or 0 for none


def layouts(seed: int, device: str = "cpu") -> list[Layout]:
    """A batch of chains, the other kind of lanes with any width on shards, and the plainest."""
    rng = random.Random(seed)
    simd = instruction_sets()
    lanes = ["chains", "rows"] if seed % 2 else ["rows", "chains"]
    threads, shards = rng.choice([(1, 3), (2, 2), (3, 2)])
    return [
        Layout(lanes[0], simd[0], 4, 1, 1, device),
        Layout(
            lanes[1],
            rng.choice(simd),
            rng.choice([1, 2, 3]),
            threads,
            shards,
            device,
            local=int(seed % 3 > 0),
        ),
        *([Layout("", simd[0], 1, 1, 1, device, "off")] if device == "cpu" else []),
    ]


def collapsed_layout(seed: int, device: str = "cpu") -> Layout:
    return replace(layouts(seed, device)[seed // 2 % 2], collapse="always")


def differs(found: Any, expected: Any) -> bool:
    found, expected = np.asarray(found, dtype=float).ravel(), np.ravel(expected)
    tolerance = 1e-8 * (1 + np.abs(expected).max(initial=0))
    return found.shape != expected.shape or not np.all(np.abs(found - expected) <= tolerance)


def leaves(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def neighbours(program: Program) -> list[list[float]]:
    """A point and one to either side, where the reference has no jump or kink between them."""
    rng = np.random.default_rng(0)
    for point in program.points:
        step = STEP * rng.normal(size=len(point))
        three = [np.add(point, k * step).tolist() for k in (-1, 0, 1)]
        with suppress(tree.Unsuitable):
            low, middle, high = map(program.evaluate, three)
            passes = not (low.failure or middle.failure or high.failure)
            if passes and follows(three, low.lp, high.lp, middle.gradient, 1e-6):
                return three
    return []


def follows(three: list[list[float]], low: float, high: float, gradient: Any, limit: float) -> bool:
    """Whether the log density changes across the points as the gradient at the middle says."""
    change = np.dot(gradient, np.subtract(three[2], three[0]))
    return bool(abs(high - low - change) <= limit * (STEP + abs(change)))


def compare_failure(message: str, expected: Expected) -> str | None:
    """The message follows the file, line and column, and may end with a loop's index."""
    wanted = expected.failure.args[0] if expected.failure else None
    if re.search(rf"^model\.stan:\d+:\d+: {wanted}", message) if wanted else not message:
        return None
    return f"order: {message!r} is not {expected.failure!r}, in the {expected.failed_block}"


def compare_point(result: Any, message: str, expected: Expected) -> str | None:
    if (expected.gradient is None) != (result["lp"] == "-Inf"):
        return f"rejection: lp is {result['lp']}, with {message!r} and not {expected.failure!r}"
    if expected.gradient is not None and differs(result["lp"], expected.lp):
        return f"lp: {result['lp']}, not {expected.lp}"
    if expected.gradient is not None and differs(result["gradient"], expected.gradient):
        return f"gradient:\n{result['gradient']}, not\n{expected.gradient.tolist()}"
    for key, value in leaves(result["values"]):
        if key in expected.values:
            if differs(value, expected.values[key]):
                return f"value: {key} = {value}, not {expected.values[key].tolist()}"
        elif expected.failed_block != "model" and set(np.ravel(value)) - {"NaN"}:
            return f"value: {key} = {value}, after a rejection in the {expected.failed_block}"
    return compare_failure(message, expected)


def ends_run(expected: Expected) -> bool:
    return isinstance(expected.failure, tree.Fatal) or expected.failed_block == "transformed data"


def compare(
    done: subprocess.CompletedProcess[str], references: list[Expected], may_blame_data: bool
) -> str | None:
    """A point that may end the run is the only one. A check on data alone ends it with status 2."""
    first = references[0]
    statuses = {2 if first.failed_block == "transformed data" else int(ends_run(first))}
    error = re.search(r"^error: (.*)", done.stderr, re.MULTILINE)
    if done.returncode not in statuses | ({2} if may_blame_data else set()):
        return f"status {done.returncode}: {done.stderr}\nand not {first.failure!r}"
    if done.returncode != 0:
        return compare_failure(error[1] if error else "", first)
    messages = dict(re.findall(r"rejected .*point (\d+):\n(.*)", done.stderr))
    for i, (result, expected) in enumerate(zip(json.loads(done.stdout), references, strict=True)):
        fault = compare_point(result, messages.get(str(i + 1), ""), expected)
        if fault:
            return f"{fault}\nat point {i + 1}"
    return None


def run(
    program: Program, points: list[list[float]], layout: Layout, folder: Path
) -> subprocess.CompletedProcess[str]:
    (folder / "model.stan").write_text(str(program))
    (folder / "data.json").write_text(json.dumps(program.data_file()))
    (folder / "points.json").write_text(json.dumps(points))
    return support.leapshard(
        *("logp", "model.stan", "--data", "data.json", "--at", "points.json"),
        *("--chains", layout.chains, "--threads", layout.threads, "--shards", layout.shards),
        *("--device", layout.device),
        ranks=layout.shards if layout.shards > 1 else None,
        env={
            "LEAPSHARD_LANES": layout.lanes,
            "LEAPSHARD_SIMD": layout.simd,
            "LEAPSHARD_OPTIMISE": layout.optimise,
            "LEAPSHARD_COLLAPSE": layout.collapse,
            "LEAPSHARD_LOCAL_PARAMETERS": str(layout.local),
        },
        status=None,
        cwd=folder,
    )


def check(program: Program, layout: Layout, folder: Path) -> str | None:
    """What is wrong, starting with its kind and a colon, or None. It leaves the input in folder."""
    three = neighbours(program)
    cases = [(point, program.evaluate(point)) for point in program.points + three]
    may_blame_data = all(expected.gradient is None for _, expected in cases)
    alone = [case for case in cases if may_blame_data or ends_run(case[1])]
    together = [case for case in cases if not may_blame_data and not ends_run(case[1])]
    # Each takes a run of its own, so the layouts share them out.
    chosen = random.Random(str(layout)).sample(alone, min(len(alone), 1 + may_blame_data))
    for group in [[case] for case in chosen] + [together] * bool(together):
        done = run(program, [point for point, _ in group], layout, folder)
        fault = compare(done, [expected for _, expected in group], may_blame_data)
        if fault:
            return fault
    if not three:
        return None
    low, middle, high = json.loads(done.stdout)[-3:]
    if not follows(three, low["lp"], high["lp"], middle["gradient"], 1e-5):
        return (
            f"differences: lp goes from {low['lp']} to {high['lp']} around the last point but one"
        )
    return None


def shrink(program: Program, layout: Layout, folder: Path, fault: str) -> None:
    """Simplifies the program for as long as it shows the same kind of fault."""

    def still_fails() -> bool:
        try:
            found = check(program, layout, folder)
        except (KeyError, IndexError, OverflowError, tree.Unsuitable):
            return False
        return found is not None and found.split(":")[0] == fault.split(":")[0]

    program.shrink(still_fails)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many seeds")
    parser.add_argument("--no-shrink", action="store_true", help="print failures as they are")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--sharded", action="store_true", help="run only the sharded layout")
    parser.add_argument("--collapsed", action="store_true", help="run only the collapsed layout")
    parser.add_argument("--polynomial", action="store_true", help="add a loop of polynomials")
    options = parser.parse_args()
    n_failures = 0
    for seed in range(options.first, options.first + options.count):
        program = generate(seed, options.polynomial)
        plain = [] if options.collapsed else layouts(seed, options.device)
        with tempfile.TemporaryDirectory() as scratch:
            faults = (
                (each, check(program, each, Path(scratch)))
                for each in [*plain, collapsed_layout(seed, options.device)]
                if each.shards > 1 or not options.sharded
            )
            layout, fault = next((pair for pair in faults if pair[1]), (None, None))
        if not layout or not fault:
            print(f"seed {seed} agrees", flush=True)
            continue
        n_failures += 1
        folder = Path(tempfile.mkdtemp(prefix=f"leapshard-seed-{seed}-"))
        if not options.no_shrink:
            shrink(program, layout, folder, fault)
        fault = check(program, layout, folder)
        print(f"seed {seed} FAILS in {folder} with {layout}\n{fault}\n{program}", flush=True)
    return 1 if n_failures else 0


if __name__ == "__main__":
    sys.exit(main())
