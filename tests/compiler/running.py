"""Runs small programs, given as text, for the compiler's tests."""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any

import support


def files(folder: Path, program: str, data: dict[str, Any] | None = None) -> list[object]:
    """Writes the program and its data, which may be NumPy's, and returns the arguments for them."""
    (folder / "model.stan").write_text(program)
    (folder / "data.json").write_text(json.dumps(data or {}, default=lambda x: x.tolist()))
    return [folder / "model.stan", "--data", folder / "data.json"]


def at(folder: Path, points: list[list[float]]) -> list[object]:
    (folder / "points.json").write_text(json.dumps(points))
    return ["--at", folder / "points.json"]


@functools.cache
def instruction_sets() -> list[str]:
    """Those that this CPU has, widest first."""
    with tempfile.TemporaryDirectory() as folder:
        model = files(Path(folder), "parameters { real a; }")
        found = [
            simd
            for simd in ["avx512", "avx2", "sse2", "neon"]
            if "does not have"
            not in support.leapshard(
                "explain", *model, env={"LEAPSHARD_SIMD": simd}, status=None
            ).stderr
        ]
    return found
