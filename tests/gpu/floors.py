"""Prints the table of docs/gpu.md, which states the method: what the workloads' row kernels must
read and compute, and the least time that this takes on an H100. It measures nothing.

    PYTHONPATH=tests python3 tests/gpu/floors.py
"""

import math
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import toolkit

from support import WORKLOADS

# The H100 SXM's data sheet: memory, and float64 without the tensor cores.
BYTES_PER_S, OPERATIONS_PER_S = 3.35e12, 34e12
# Of one multiprocessor of compute capability 9.0, as cuda_occupancy.h has them.
MOST_WARPS, MOST_BLOCKS, PARTITIONS, PARTITION_REGISTERS = 64, 32, 4, 16384
SHARED_BYTES, RESERVED_SHARED_BYTES = 228 * 1024, 1024
WARPS_PER_BLOCK = 4  # LEAP_ROW_THREADS in kernels/model/pass.h

ARITHMETIC = ("add", "subtract", "multiply", "divide")
HEADINGS = (
    *("Workload", "Chains", "Bytes", "Operations", "Registers", "Occupancy"),
    *("Memory floor, ms", "Arithmetic floor, ms"),
)


def depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def body(lines: list[str], head: int) -> list[str]:
    ends = (i for i in range(head + 1, len(lines)) if depth(lines[i]) <= depth(lines[head]))
    return lines[head + 1 : next(ends, len(lines))]


class RowCost:
    """Counts one iteration of the row loops in the text of `explain --emit ir`."""

    def __init__(self, ir: str, sizes: Mapping[str, int], n_chains: int, per_call: int) -> None:
        self.sizes, self.n_chains, self.per_call = sizes, n_chains, per_call
        lines = ir.splitlines()
        matches = (re.match(r" *(\S+): (\w+)(.*?) = (\w+)\((.*?)\)", line) for line in lines)
        # By name: type, variance, operation and operands.
        self.values = {m[1]: (m[2], m[3], m[4], m[5].split(", ")) for m in matches if m}
        narrow = {a: int(n) // 8 for a, n in re.findall(r"(\S+): .* in (\d+) bits", ir)}
        self.bytes = self.operations = 0
        for head, line in enumerate(lines):
            if row_loop := re.match(r" *(%\d+): .* = for\(.*\) rows", line):
                loop = body(lines, head)
                arrays = set(re.findall(rf"load\((\S+), {row_loop[1]}[,)]", "\n".join(loop)))
                self.bytes += sum(self.row_length(a) * narrow.get(a, 8) for a in arrays)
                self.operations += self.count(loop)

    def size(self, operand: str) -> int:
        if operand.isdigit():
            return int(operand)
        _, _, operation, operands = self.values[operand]
        assert operation == "load", f"{operand} is not a size in the data"
        return self.sizes[operands[0].partition(".")[0]]

    def row_length(self, array: str) -> int:
        return math.prod(map(self.size, self.values[array][3][1:]))

    def count_statement(self, line: str) -> int:
        name = re.match(r" *(?:add_to\()?([^\s:,]+)", line)
        kind, variance, operation, _ = self.values.get(name[1] if name else "", ("", "", "", []))
        if operation == "math":
            cost = 0 if "abs" in line.split() else self.per_call
        else:
            cost = operation in ARITHMETIC or line.lstrip().startswith("add_to(")
        return cost * (kind == "real") * (self.n_chains if "chain" in variance else 1)

    def count(self, lines: list[str]) -> int:
        total = at = 0
        while at < len(lines):
            line, inner = lines[at], body(lines, at)
            at += 1 + len(inner)
            if loop := re.search(r"= for\((\S+)\)", line):
                total += self.size(loop[1]) * self.count(inner)
            elif line.lstrip().startswith("if("):
                has_else = at < len(lines) and lines[at].strip() == "else"
                otherwise = body(lines, at) if has_else else []
                at += has_else + len(otherwise)
                total += min(self.count(inner), self.count(otherwise))
            else:
                assert not inner, f"cannot count {line}"
                total += self.count_statement(line)
        return total


def operations_of_exp() -> int:
    source = 'extern "C" __global__ void f(double *x) { *x = exp(*x); }'
    found = re.findall(r"\b(fma|add|sub|mul)(?:\.rn)?\.f64", toolkit.nvrtc(source, 90).ptx)
    return len(found) + found.count("fma")


def occupancy(kernel: toolkit.Kernel) -> float:
    warp_registers = 256 * math.ceil(32 * kernel.registers / 256)
    block_bytes = 128 * math.ceil((kernel.shared_bytes + RESERVED_SHARED_BYTES) / 128)
    n_warps = min(MOST_WARPS, PARTITIONS * (PARTITION_REGISTERS // warp_registers))
    n_blocks = min(MOST_BLOCKS, n_warps // WARPS_PER_BLOCK, SHARED_BYTES // block_bytes)
    return n_blocks * WARPS_PER_BLOCK / MOST_WARPS


def print_workload(workload: str, folder: Path, per_call: int) -> None:
    model = WORKLOADS / f"{workload}.stan"
    data, sizes = toolkit.full_shape_data(workload, folder)
    for n_chains in (1, 4):
        cost = RowCost(toolkit.emit("ir", model, data, n_chains), sizes, n_chains, per_call)
        if not cost.bytes:
            return
        kernels = toolkit.nvrtc(toolkit.emit("cuda", model, data, n_chains), 90).kernels
        (kernel,) = (kernels[name] for name in kernels if name.startswith("leap_rows"))
        floors_s = 1e7 * cost.bytes / BYTES_PER_S, 1e7 * cost.operations / OPERATIONS_PER_S
        cells = (
            *(f"`{workload}`", n_chains, cost.bytes, f"{cost.operations:,}", kernel.registers),
            f"{occupancy(kernel):.0%}",
            *(f"**{1e3 * t:.3f}**" if t == max(floors_s) else f"{1e3 * t:.3f}" for t in floors_s),
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    per_call = operations_of_exp()
    print(f"A function counts as {per_call} operations.\n")
    print("|", " | ".join(HEADINGS), "|")
    print("|---" * len(HEADINGS) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for workload in toolkit.WORKLOAD_NAMES:
            print_workload(workload, Path(folder), per_call)


if __name__ == "__main__":
    main()
