"""Builds and times CmdStan's models, tuned as an expert would."""

import hashlib
import math
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
from cases import Case, Fit
from machine import BenchError, Cores, cpu_name, first_line, run
from numpy.typing import NDArray

TUNING = ["O=2", "CXXFLAGS=-march=native", "STAN_NO_RANGE_CHECKS=true"]
HINT = """name CmdStan's folder, the one with its makefile, by --cmdstan or CMDSTAN. To install it:
    micromamba create -p ~/cmdstan -c conda-forge cmdstan
    export CMDSTAN=~/cmdstan/bin/cmdstan"""
N_WARMUP = 1000
HERE = Path(__file__).resolve().parent
PROGRAMS_PER_BUILD = 15

# Sampling uses 4 of the 16 forms of a density that Stan compiles.
EVERY_DENSITY = "return log_prob_impl<propto__, jacobian__>("
DENSITIES_OF_NUTS = "return log_prob_impl<stan::is_var<T_>::value, true>("
# In place of the factory that stanc writes: the executable's name says which model it is.
FACTORY = """#define USING_R
{includes}
stan::model::model_base &new_model(stan::io::var_context &data, unsigned seed, std::ostream *out)
{{
{choices}    throw std::invalid_argument("this executable has been renamed");
}}

stan::math::profile_map &get_stan_profile_data()
{{
    static stan::math::profile_map none;
    return none;
}}
"""
INCLUDE = '#define stan_model {name}_type\n#include "{name}.hpp"\n#undef stan_model\n'
CHOICE = """    if (strstr(program_invocation_name, "{name}"))
        return *new {name}_type(data, seed, out);
"""


def name_of(program: Path) -> str:
    return f"m{hashlib.sha256(program.read_bytes()).hexdigest()[:16]}"


def read_draws(path: Path) -> tuple[list[str], NDArray[np.float64]]:
    """The names of the columns, and the draws."""
    with path.open() as file:
        header, *rows = (line for line in file if not line.startswith("#"))
    return header.strip().split(","), np.loadtxt(rows, delimiter=",", ndmin=2)


class CmdStan:
    name = "CmdStan"

    def __init__(self, home: Path | None, work: Path) -> None:
        if home is None or not (home / "makefile").is_file():
            raise BenchError(HINT)
        self.home = home
        # conda-forge's CmdStan links only with the compiler that comes with it.
        bundled = next(home.parent.glob("*-conda-*-g++"), "g++")
        self.compiler = os.environ.get("CXX", bundled)
        stanc = first_line([home / "bin" / "stanc", "--version"])
        compiler = first_line([self.compiler, "--version"])
        self.description = f"CmdStan with {stanc} --O1, {compiler}, {' '.join(TUNING)}"
        identity = hashlib.sha256(f"{home} {self.description} {cpu_name()}".encode())
        self.folder = work / f"cmdstan-{identity.hexdigest()[:8]}"

    @cached_property
    def toolchain(self) -> tuple[list[str], list[str]]:
        """The makefile's command, with a precompiled header, and the libraries that it links.

        The header and the main object are our own: -march changes Eigen's alignment, so those in
        CmdStan's folder cannot be shared.
        """
        settings = [f"CXX={self.compiler}", "PRECOMPILED_HEADERS=false", *TUNING]
        words = shlex.split(run(["make", "-s", "-C", self.home, *settings, "compile_info"]))
        split = next(i for i, word in enumerate(words) if word.startswith("src/cmdstan/main"))
        command = ["env", "-C", str(self.home), *words[:split]]
        header = self.folder / "header.hpp"
        if not (self.folder / "main.o").exists():
            self.folder.mkdir(exist_ok=True)
            header.write_text("#include <stan/model/model_header.hpp>\n")
            run([*command, "-c", "-x", "c++-header", header, "-o", f"{header}.gch"])
            timer = HERE / "cmdstan_timer.cc"
            run([*command, "-c", "-include", header, timer, "-o", self.folder / "timer.o"])
            run([*command, "-c", "src/cmdstan/main.cpp", "-o", self.folder / "main.o"])
        return [*command, "-include", str(header)], words[split + 1 :]

    def compile(
        self, programs: Sequence[Path], folder: Path, only_nuts: bool, cores: Cores
    ) -> Path:
        """Returns one object with all the programs."""
        includes, choices = "", ""
        for program in programs:
            name = name_of(program)
            stanc = [self.home / "bin" / "stanc", "--O1", f"--name={name}", program]
            header = folder / f"{name}.hpp"
            run([*stanc, f"--o={header}"], cores)
            if only_nuts:
                header.write_text(header.read_text().replace(EVERY_DENSITY, DENSITIES_OF_NUTS))
            includes += INCLUDE.format(name=name)
            choices += CHOICE.format(name=name)
        (folder / "models.cpp").write_text(FACTORY.format(includes=includes, choices=choices))
        run([*self.toolchain[0], "-c", folder / "models.cpp", "-o", folder / "models.o"], cores)
        return folder / "models.o"

    def link(self, models: Path, main: str, cores: Cores = ()) -> Path:
        command, libraries = self.toolchain
        objects = [models, self.folder / f"{main}.o"]
        run([*command, *objects, *libraries, "-s", "-o", models.with_name(main)], cores)
        return models.with_name(main)

    def build_all(self, programs: Iterable[Path]) -> None:
        """Builds each text once. Most of a build goes on Stan's headers, so programs share one."""
        by_name = {name_of(program): program for program in programs}
        missing = [name for name in by_name if not (self.folder / f"{name}-timer").exists()]
        for first in range(0, len(missing), PROGRAMS_PER_BUILD):
            names = missing[first : first + PROGRAMS_PER_BUILD]
            print("Building", *(by_name[name].name for name in names), file=sys.stderr)
            _ = self.toolchain
            with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                models = self.compile([by_name[name] for name in names], Path(folder), True, ())
                for main in ("main", "timer"):
                    executable = self.link(models, main)
                    for name in names:
                        (self.folder / f"{name}-{main}").unlink(missing_ok=True)
                        (self.folder / f"{name}-{main}").hardlink_to(executable)

    def build(self, program: Path, main: str = "main") -> Path:
        """The program's executable, or its "timer"."""
        self.build_all([program])
        return self.folder / f"{name_of(program)}-{main}"

    def time_gradient(self, case: Case, cores: Cores) -> float:
        return float(run([self.build(case.program, "timer"), case.json(), case.radius], cores))

    def time_build(self, case: Case, cores: Cores) -> float:
        """Seconds from source to executable, with the header and the main object at hand."""
        _ = self.toolchain
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            start = time.perf_counter()
            self.link(self.compile([case.program], Path(folder), False, cores), "main", cores)
            return time.perf_counter() - start

    def sample(
        self, case: Case, seed: int, cores: Cores, n_chains: int, limit_s: float = math.inf
    ) -> Fit:
        """A process for each chain, as many at once as there are cores. The build is not timed."""
        command = [self.build(case.program), "sample", "save_warmup=1"]
        command += ["random", f"seed={seed}", "data", f"file={case.json()}"]
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            paths = [Path(folder) / f"{chain}.csv" for chain in range(n_chains)]
            commands = [
                [*command, f"id={chain}", "output", f"file={path}", "refresh=0"]
                for chain, path in enumerate(paths, 1)
            ]
            start = time.perf_counter()
            with ThreadPoolExecutor(len(cores)) as pool:
                list(pool.map(lambda w: run(w, cores, deadline=start + limit_s), commands))
            seconds = time.perf_counter() - start
            outputs = [read_draws(path) for path in paths]
        names, draws = outputs[0][0], np.stack([output[1] for output in outputs])
        # Each transition also takes a gradient at its starting point.
        steps = draws[:, :, names.index("n_leapfrog__")] + 1
        kept = draws[:, N_WARMUP:, [not name.endswith("__") for name in names]]
        return Fit.of(kept, int(steps.sum()), int(steps[:, :N_WARMUP].sum()), seconds)
