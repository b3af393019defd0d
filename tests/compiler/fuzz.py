"""Checks random programs against their reference, and shrinks those that differ.

Each runs with rows and with chains in the lanes, whole and sharded, without optimisation, and with
every row loop collapsed that can be. Its gradient must also agree with finite differences of its
own log density. --polynomial makes programs whose rows collapse to few.

    PYTHONPATH=tests python3 tests/compiler/fuzz.py --first 1000 --count 500

LEAP_BINARY names the leapshard to test, if it is not build/leapshard.
"""

import argparse
import json
import random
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


def layouts(seed: int, device: str = "cpu") -> list[Layout]:
    """A batch of chains, the other kind of lanes with any width on shards, and the plainest."""
    rng = random.Random(seed)
    simd = instruction_sets()
    lanes = ["chains", "rows"] if seed % 2 else ["rows", "chains"]
    threads, shards = rng.choice([(1, 3), (2, 2), (3, 2)])
    return [
        Layout(lanes[0], simd[0], 4, 1, 1, device),
        Layout(lanes[1], rng.choice(simd), rng.choice([1, 2, 3]), threads, shards, device),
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
            if low and middle and high and follows(three, low.lp, high.lp, middle.gradient, 1e-6):
                return three
    return []


def follows(three: list[list[float]], low: float, high: float, gradient: Any, limit: float) -> bool:
    """Whether the log density changes across the points as the gradient at the middle says."""
    change = np.dot(gradient, np.subtract(three[2], three[0]))
    return bool(abs(high - low - change) <= limit * (STEP + abs(change)))


def compare(results: list[Any], references: list[Expected | None]) -> str | None:
    for i, (result, expected) in enumerate(zip(results, references, strict=True)):
        if (expected is None) != (result["lp"] == "-Inf"):
            return f"rejection: point {i} has lp {result['lp']}"
        if expected is None:
            continue
        if differs(result["lp"], expected.lp):
            return f"lp: point {i} has {result['lp']}, not {expected.lp}"
        if differs(result["gradient"], expected.gradient):
            return (
                f"gradient: point {i} has\n{result['gradient']}, not\n{expected.gradient.tolist()}"
            )
        for key, value in leaves(result["values"]):
            if differs(value, expected.values[key]):
                return f"value: point {i} has {key} = {value}, not {expected.values[key].tolist()}"
    return None


def check(program: Program, layout: Layout, folder: Path) -> str | None:
    """What is wrong, starting with its kind and a colon, or None. It leaves the input in folder."""
    three = neighbours(program)
    points = program.points + three
    references = [program.evaluate(point) for point in points]
    (folder / "model.stan").write_text(str(program))
    (folder / "data.json").write_text(json.dumps(program.data_file()))
    (folder / "points.json").write_text(json.dumps(points))
    done = support.leapshard(
        *("logp", "model.stan", "--data", "data.json", "--at", "points.json"),
        *("--chains", layout.chains, "--threads", layout.threads, "--shards", layout.shards),
        *("--device", layout.device),
        ranks=layout.shards if layout.shards > 1 else None,
        env={
            "LEAPSHARD_LANES": layout.lanes,
            "LEAPSHARD_SIMD": layout.simd,
            "LEAPSHARD_OPTIMISE": layout.optimise,
            "LEAPSHARD_COLLAPSE": layout.collapse,
        },
        status=None,
        cwd=folder,
    )
    if done.returncode != 0:
        return f"status {done.returncode}: {done.stderr}"
    results = json.loads(done.stdout)
    fault = compare(results, references)
    if fault or not three:
        return fault
    low, middle, high = results[-3:]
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
