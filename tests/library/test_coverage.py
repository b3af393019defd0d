"""Every function that the type checker knows compiles, unless docs/stan.md lists it as refused.

The tests try a few signatures of each function. Run as a program, this tries them all, up to an
array rank, and prints those that fail: `test_coverage.py [--rank R] [PATTERN...]`.
"""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import pytest

from support import BUILD_DIR, SOURCE_DIR, leapshard, run

CALLS_PER_PROGRAM = 40


@dataclass(frozen=True)
class Signature:
    """An argument is a type, perhaps after "data ", or a function's signature, or None for the
    tuple that is passed on to that function."""

    name: str
    result: str
    arguments: tuple[Any, ...]

    def types(self) -> list[str]:
        return [self.result, *(a for a in self.arguments if isinstance(a, str))]

    def rank(self) -> int:
        return max(array_rank(kind) for kind in self.types())

    def is_complex(self) -> bool:
        return any("complex" in kind for kind in self.types())


def array_rank(kind: str) -> int:
    array = re.match(r"(data )?array\[(,*)\]", kind)
    return len(array[2]) + 1 if array else 0


def expand(name: str, result: str, *parameters: Any) -> Iterator[Signature]:
    choices = [
        list(expand(*p["function"])) if isinstance(p, dict) else p or [None] for p in parameters
    ]
    return (Signature(name, result, arguments) for arguments in product(*choices))


@cache
def signatures() -> dict[str, list[Signature]]:
    """By name. Of two with the same arguments, the checker takes the first."""
    found = defaultdict(dict)
    for line in run([BUILD_DIR / "tests/library/list_signatures"]).stdout.splitlines():
        for signature in expand(*json.loads(line)):
            found[signature.name].setdefault(signature.arguments, signature)
    return {name: list(overloads.values()) for name, overloads in found.items()}


def sized(kind: str) -> str:
    """The type with the size 3 in every dimension."""
    kind = re.sub(r"array\[(,*)\]", lambda m: f"array[3{', 3' * len(m[1])}]", kind)
    return (
        kind.removeprefix("data ").replace("vector", "vector[3]").replace("matrix", "matrix[3, 3]")
    )


def flattened(kind: str, name: str) -> str:
    """A real that depends on a variable of this type."""
    if "tuple" in kind or "complex" in kind:
        return "0"
    first = name + "[1]" * array_rank(kind)
    return f"sum({first})" if kind.endswith(("vector", "matrix")) else first


def arguments_for(
    signature: Signature, label: str, blocks: dict[str, dict[str, str]]
) -> Iterator[str]:
    """Names the arguments of a call, and declares them in `blocks`. A real argument is a parameter
    wherever it may be."""
    for j, argument in enumerate(signature.arguments):
        if argument is None:
            yield "(1.0,)"
        elif isinstance(argument, Signature):
            name = f"f{label}_{j}"
            passed_on = ["real"] if None in signature.arguments[j + 1 : j + 2] else []
            declared = ", ".join(
                f"{t} x{i}" for i, t in enumerate([*argument.arguments, *passed_on])
            )
            body = f"{{ {sized(argument.result)} y; return y; }}"
            blocks["functions"][name] = f"{argument.result} {name}({declared}) {body}"
            yield name
        else:
            name = f"x{j}_" + re.sub(r"\W", "_", argument.replace(",", "c"))
            block = "data" if re.search("data|int", argument) else "parameters"
            blocks[block][name] = f"{sized(argument)} {name};"
            yield name


def program_for(calls: Sequence[Signature]) -> str:
    """Each result goes to a function that takes its type, and from there to the density, which
    therefore needs its derivatives."""
    blocks: dict[str, dict[str, str]] = {"functions": {}, "data": {}, "parameters": {}}
    lines = []
    for k, signature in enumerate(calls):
        given = ", ".join(arguments_for(signature, str(k), blocks))
        if re.search("_(lpdf|lpmf|l?c?cdf)$", signature.name):
            given = given.replace(",", " |", 1)
        use = f"real use{k}({signature.result} y) {{ return {flattened(signature.result, 'y')}; }}"
        blocks["functions"][f"use{k}"] = use
        lines.append(f"total += use{k}({signature.name}({given}));")
    text = "".join(f"{name} {{ {' '.join(body.values())} }}\n" for name, body in blocks.items())
    body = "{ real total = 0;\n" + "\n".join(lines)
    if calls[0].name.endswith("_rng"):
        return f"{text}generated quantities {body} }}"
    if calls[0].name.endswith("_jacobian"):
        return f"{text}transformed parameters {body} }} model {{ target += total; }}"
    return f"{text}model {body} target += total; }}"


def complaint(calls: Sequence[Signature]) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "m.stan").write_text(program_for(calls))
        done = leapshard("explain", "m.stan", status=None, cwd=Path(scratch))
    return f"status {done.returncode}: {done.stderr}" if done.returncode else None


def failures(calls: Sequence[Signature]) -> dict[Signature, str]:
    """Tries many calls at once, and halves a program that fails."""
    kinds = defaultdict(list)
    for call in calls:
        kinds[call.name.endswith("_rng"), call.name.endswith("_jacobian")].append(call)
    waiting = [
        kind[first : first + CALLS_PER_PROGRAM]
        for kind in kinds.values()
        for first in range(0, len(kind), CALLS_PER_PROGRAM)
    ]
    found = {}
    while waiting:
        batch = waiting.pop()
        message = complaint(batch)
        if message and len(batch) > 1:
            waiting += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        elif message:
            found[batch[0]] = message
    return found


def real_signatures(name: str, rank: int) -> list[Signature]:
    return [s for s in signatures()[name] if not s.is_complex() and s.rank() <= rank]


def samples(name: str) -> list[Signature]:
    """The first and the last signature for each number of arguments."""
    by_count = defaultdict(list)
    for signature in real_signatures(name, 2) or signatures()[name][:1]:
        by_count[len(signature.arguments)].append(signature)
    return list(dict.fromkeys(s for group in by_count.values() for s in (group[0], group[-1])))


def listed_patterns() -> list[str]:
    """The names, with `*` for any text, in the table under "What is refused"."""
    section = (SOURCE_DIR / "docs/stan.md").read_text().split("## What is refused")[1]
    rows = [line for line in section.split("\n## ")[0].splitlines() if line.startswith("|")]
    return re.findall("`([^`]+)`", "\n".join(rows))


def matching(patterns: Sequence[str]) -> list[str]:
    return [name for name in signatures() if any(fnmatchcase(name, p) for p in patterns)]


@pytest.mark.parametrize("pattern", listed_patterns())
def test_what_is_listed_is_refused_by_name_with_its_place(pattern):
    names = matching([pattern])
    assert names, "Stan has no such function"
    for name in names:
        signature = samples(name)[0]
        message = complaint([signature])
        assert message, f"{name} compiles now: take it off the list in docs/stan.md"
        subject = "complex numbers are" if signature.is_complex() else f"the function {name} is"
        assert re.search(rf"status 2: .*m\.stan:\d+:\d+: {subject} not supported", message), message


def test_what_is_not_listed_compiles():
    refused = set(matching(listed_patterns()))
    names = [name for name in signatures() if name not in refused]
    assert len(names) > 400
    found = failures([signature for name in names for signature in samples(name)])
    assert not found, "\n".join(f"{s}: {message}" for s, message in found.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rank", type=int, default=2)
    parser.add_argument("patterns", nargs="*", default=["*"])
    options = parser.parse_args()
    refused = set(matching(listed_patterns()))
    names = [name for name in matching(options.patterns) if name not in refused]
    calls = [signature for name in names for signature in real_signatures(name, options.rank)]
    found = failures(calls)
    for signature, message in found.items():
        print(signature.name, signature.arguments, message.splitlines()[0])
    print(f"{len(found)} of {len(calls)} signatures fail")
    raise SystemExit(bool(found))


if __name__ == "__main__":
    main()
