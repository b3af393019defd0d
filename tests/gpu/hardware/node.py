"""The node under check: its GPU and tools, and running commands on it within a budget of time."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).resolve().parents[2]
WORKLOADS = BUNDLE / "share/workloads"
BIN = BUNDLE / "bin"

# A command that takes longer than this is taken to have hung.
COMMAND_LIMIT_S = 150
GRACE_S = 3.0

PACKAGED_LIBRARIES = """
import pathlib, sys
for folder in sys.path:
    for path in pathlib.Path(folder).resolve().glob("nvidia/*/lib/" + sys.argv[1]):
        print(path.parent)
"""


class Failed(Exception):
    """A wrong result, or a command that failed or hung."""


class Unverified(Exception):
    """The node lacks what a check needs."""


class OutOfTime(Exception):
    """The budget is spent."""


def require(condition: bool, message: str) -> None:
    """Conditions are written so that NaN fails them."""
    if not condition:
        raise Failed(message)


def abridge(log: str) -> str:
    lines = log.strip().splitlines()
    return "\n".join(lines if len(lines) <= 30 else [*lines[:20], "...", *lines[-10:]])


@dataclass(frozen=True)
class Gpu:
    name: str
    count: int
    bus_id: str
    cuda_version: str
    is_simulated: bool
    is_shareable: bool  # by several processes at once
    copy_bytes_per_s: float | None  # None on a simulated device


def toolkit_folders() -> list[Path]:
    named = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")]
    nvcc = shutil.which("nvcc")
    beside_nvcc = [Path(nvcc).resolve().parents[1]] if nvcc else []
    return [*(Path(folder) for folder in named if folder), *beside_nvcc, Path("/usr/local/cuda")]


def find_tool(name: str) -> str | None:
    folders = [os.environ.get("PATH", ""), *(str(folder / "bin") for folder in toolkit_folders())]
    return shutil.which(name, path=os.pathsep.join(folders))


def stop(process: subprocess.Popen[str]) -> None:
    """Ends a process that leads a session, and its children. SIGTERM lets mpirun end its ranks."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, ending)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_S)


class Node:
    def __init__(self, scratch: Path, budget_s: float, python: str) -> None:
        self.scratch = scratch
        self.deadline_s = time.monotonic() + budget_s - 2 * GRACE_S
        self.python = shutil.which(python)
        # The settings of the node's own MPI, or of a launcher around us, are not for ours.
        foreign = ("OMPI_", "OPAL_", "PMI_", "PMIX_")
        self.environment = {
            "LEAPSHARD_CACHE": str(scratch / "cache"),
            **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
        }
        self.gpu = Gpu(**self.read([BIN / "python", "-B", BUNDLE / "share/check/driver.py"]))
        self.nccl = self.find_nccl()

    def find_nccl(self) -> str | None:
        """Where NCCL is, which later commands will find too."""
        name = "libnccl.so.2"
        loads = [BIN / "python", "-c", f"import ctypes; ctypes.CDLL('{name}')"]
        if self.run(loads, must_succeed=False).returncode == 0:
            return "on the library path"
        folders = [
            str(top / "lib64") for top in toolkit_folders() if (top / "lib64" / name).exists()
        ]
        if self.python:
            search = self.run([self.python, "-c", PACKAGED_LIBRARIES, name], must_succeed=False)
            folders += search.stdout.splitlines()
        if not folders:
            return None
        path = [self.environment.get("LD_LIBRARY_PATH"), folders[0]]
        self.environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, path))
        return f"in {folders[0]}"

    def start(
        self, command: Sequence[object], environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[str]:
        if time.monotonic() >= self.deadline_s:
            raise OutOfTime("the budget was spent before this")
        return subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            env={**self.environment, **(environment or {})},
            start_new_session=True,
        )

    def run(
        self,
        command: Sequence[object],
        environment: Mapping[str, str] | None = None,
        must_succeed: bool = True,
    ) -> subprocess.CompletedProcess[str]:
        shown = shlex.join(str(word) for word in command)
        process = self.start(command, environment)
        hung_s = time.monotonic() + COMMAND_LIMIT_S
        try:
            # In short waits, since an interrupt brings the deadline forward from another thread.
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=0.2)
                    break
                if time.monotonic() >= self.deadline_s:
                    raise OutOfTime(f"the budget ran out during {shown}")
                require(time.monotonic() < hung_s, f"{COMMAND_LIMIT_S} s without end: {shown}")
        finally:
            if process.returncode is None:
                stop(process)
        if must_succeed and process.returncode != 0:
            raise Failed(f"status {process.returncode} from {shown}\n{abridge(stderr)}")
        return subprocess.CompletedProcess(shown, process.returncode, stdout, stderr)

    def read(self, command: Sequence[object], environment: Mapping[str, str] | None = None) -> Any:
        """What a command prints as JSON."""
        return json.loads(self.run(command, environment).stdout)


def leapshard(
    verb: str, workload: str, device: str, *options: object, data: Path | None = None
) -> list[object]:
    """The command line for a workload, by default with the data of CmdStan's answers."""
    model, data = WORKLOADS / f"{workload}.stan", data or WORKLOADS / f"{workload}.data.json"
    return [BIN / "leapshard", verb, model, "--data", data, "--device", device, *options]


def on_two_shards(command: Sequence[object], reduce: str) -> list[object]:
    launcher = [BIN / "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    launcher += ["--mca", "mpi_yield_when_idle", "1"]
    return [*launcher, "-n", 2, *command, "--shards", 2, "--reduce", reduce]
