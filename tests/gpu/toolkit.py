"""NVIDIA's real compilers, which need no GPU, and the workloads' CUDA at their full shapes."""

import ctypes
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from support import BUILD_DIR, WORKLOADS, leapshard, run

# CTest passes on what CMake found.
NVCC = shutil.which(os.environ.get("LEAP_NVCC", "nvcc"))
NVRTC = Path(os.environ.get("LEAP_NVRTC", "/usr/local/cuda/lib64/libnvrtc.so"))
WRITE_ROWS = BUILD_DIR / "tests/gpu/hardware/write_rows"
WORKLOAD_NAMES = sorted(path.stem for path in WORKLOADS.glob("*.stan"))


@dataclass(frozen=True)
class Kernel:
    """As ptxas reports it. The spills include those of the functions that it may call."""

    registers: int
    shared_bytes: int
    stack_bytes: int
    spill_bytes: int


@dataclass(frozen=True)
class Compiled:
    cubin: bytes
    ptx: str
    log: str

    @property
    def kernels(self) -> dict[str, Kernel]:
        def number(pattern: str, text: str) -> int:
            return sum(map(int, re.findall(pattern, text)))

        _, *parts = re.split(r"Compiling entry function '(\w+)'", self.log)
        return {
            name: Kernel(
                registers=number(r"Used (\d+) registers", text),
                shared_bytes=number(r"(\d+) bytes smem", text),
                stack_bytes=number(r"(\d+) bytes stack frame", text),
                spill_bytes=number(r"(\d+) bytes spill", text),
            )
            for name, text in zip(parts[::2], parts[1::2], strict=True)
        }


def nvrtc(
    source: str,
    architecture: int,
    options: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
) -> Compiled:
    """With the options of src/jit/cuda/nvrtc.c."""
    library, program, headers = ctypes.CDLL(str(NVRTC)), ctypes.c_void_p(), headers or {}

    def strings(texts: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
        return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        assert library[f"nvrtcGet{what}Size"](program, ctypes.byref(size)) == 0
        buffer = ctypes.create_string_buffer(size.value)
        assert library[f"nvrtcGet{what}"](program, buffer) == 0
        return buffer.raw

    included = len(headers), strings(list(headers.values())), strings(list(headers))
    assert not library.nvrtcCreateProgram(
        ctypes.byref(program), source.encode(), b"a.cu", *included
    )
    try:
        words = [f"--gpu-architecture=sm_{architecture}", "-std=c++17", "-Xptxas=-v", *options]
        result = library.nvrtcCompileProgram(program, len(words), strings(words))
        log = fetch("ProgramLog").decode()
        assert result == 0, log
        return Compiled(fetch("CUBIN"), fetch("PTX").decode(), log)
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


def full_shape_data(workload: str, folder: Path) -> tuple[Path, dict[str, int]]:
    """Data with as many columns and groups as the benchmarks have, and their scalar ints."""
    if workload in ("power", "returns"):
        path = WORKLOADS / f"{workload}.data.json"
        return path, {k: v for k, v in json.loads(path.read_text()).items() if isinstance(v, int)}
    path = folder / f"{workload}.h5"
    layout = json.loads(run([WRITE_ROWS, workload, 20_011, path]).stdout)
    content = path.read_bytes()
    return path, {
        name: int.from_bytes(content[variable["offset"] :][:4], "little")
        for name, variable in layout.items()
        if variable["type"] == "<i4" and not variable["shape"]
    }


def emit(form: str, model: Path, data: Path | None, n_chains: int) -> str:
    given = ["--data", data] if data else []
    options = ["--chains", n_chains, "--no-collapse", "--emit", form]
    return leapshard("explain", model, *given, *options).stdout
