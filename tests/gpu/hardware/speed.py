"""The benchmarks. On a simulated device they run on few rows, and give no time or ratio."""

import statistics
from collections.abc import Sequence

import correctness
from node import BIN, BUNDLE, Failed, Node, Unverified, find_tool, leapshard, require, stop

ROWS = {
    "logistic": 10_000_000,
    "crossed": 2_000_003,
    "decay": 2_000_003,
    "rbf": 500_003,
    "lognormal": 2_000_003,
}
SIMULATED_ROWS = 701
CHAINS = (1, 4)
# 50 predictors of 8 bytes each, and an outcome that is stored in 4.
LOGISTIC_ROW_BYTES = 404

BANDWIDTH_GOAL, BUSY_GOAL, NUMPYRO_GOAL = 0.8, 0.95, 3.0
BUSY_RUN_S = 10.0
SAMPLES_PER_S = 10
NOT_TIMED = "ran, but a simulated device has no speed"


class Missed(Exception):
    """A measurement falls short of its goal. That is not a wrong result."""


def against_goal(found: str, is_met: bool, goal: str) -> str:
    if not is_met:
        raise Missed(f"{found} (goal: {goal})")
    return f"{found} (goal: {goal})"


def busy_fraction(percentages: Sequence[int]) -> float:
    """The mean from the first busy sample to the last, less the second at each end in which the
    driver's own average, over up to a second, still includes the time before or after."""
    busy = [i for i, percentage in enumerate(percentages) if percentage > 0]
    inner = percentages[busy[0] + SAMPLES_PER_S : busy[-1] - SAMPLES_PER_S] if busy else []
    if len(inner) < SAMPLES_PER_S:
        raise Unverified("nvidia-smi saw the GPU busy for under 3 seconds")
    return statistics.fmean(inner) / 100


class Benchmark:
    """One workload at full size. `time` comes first, and makes the data."""

    def __init__(self, node: Node, workload: str) -> None:
        self.node, self.workload = node, workload
        self.n_rows = SIMULATED_ROWS if node.gpu.is_simulated else ROWS[workload]
        self.data = node.scratch / f"{workload}.h5"
        self.layout = node.scratch / f"{workload}.layout.json"
        self.n_parameters = 0
        self.pass_s: dict[int, float] = {}

    def time(self) -> str:
        written = self.node.run([BIN / "write_rows", self.workload, self.n_rows, self.data])
        self.layout.write_text(written.stdout)
        for n_chains in CHAINS:
            result = self.node.read(self.command("bench", "--chains", n_chains))
            require(result["device"].startswith("cuda"), f"it ran on {result['device']}")
            visited = result["rows_visited"]
            require(visited == [self.n_rows], f"it visited {visited} rows of {self.n_rows}")
            self.n_parameters = result["parameters"]
            self.pass_s[n_chains] = n_chains * result["seconds_per_gradient"]
        self.require_hardware()
        times = (f"{1e3 * self.pass_s[n]:.3f} ms for {n}" for n in CHAINS)
        return f"a pass over {self.n_rows:,} rows takes {' and '.join(times)} chains"

    def command(self, verb: str, *options: object) -> list[object]:
        options = ("--init", 0, "--no-collapse", *options)
        return leapshard(verb, self.workload, "cuda", *options, data=self.data)

    def require_times(self) -> None:
        if len(self.pass_s) < len(CHAINS):
            raise Unverified("the pass was not timed")

    def require_hardware(self) -> float:
        """Returns the copy bandwidth."""
        if self.node.gpu.copy_bytes_per_s is None:
            raise Unverified(NOT_TIMED)
        return self.node.gpu.copy_bytes_per_s

    def gradients(self) -> str:
        self.require_times()
        return correctness.large_gradients(self.node, self.workload, self.data, self.n_parameters)

    def bandwidth(self) -> str:
        self.require_times()
        copy_s = self.n_rows * LOGISTIC_ROW_BYTES / self.require_hardware()
        fractions = [copy_s / self.pass_s[n] for n in CHAINS]
        each = (f"{fraction:.1%} with {n}" for fraction, n in zip(fractions, CHAINS, strict=True))
        found = f"of copy bandwidth, {' and '.join(each)} chains"
        return against_goal(found, min(fractions) >= BANDWIDTH_GOAL, f"{BANDWIDTH_GOAL:.0%}")

    def busy(self) -> str:
        self.require_times()
        # So small a step never turns back, and each draw takes 15 of them.
        n_draws = 2 if self.node.gpu.is_simulated else 1 + int(BUSY_RUN_S / (15 * self.pass_s[4]))
        steps = ("--warmup", 0, "--step-size", 1e-8, "--max-depth", 4, "--draws", n_draws)
        sample = self.command("sample", *steps, "--output", self.node.scratch / "busy.h5")
        if self.node.gpu.is_simulated:
            self.node.run(sample)
            raise Unverified(NOT_TIMED)
        fraction = busy_fraction(self.watch(sample))
        found = f"{fraction:.1%} of the time while sampling 4 chains, by nvidia-smi"
        return against_goal(found, fraction >= BUSY_GOAL, f"{BUSY_GOAL:.0%}")

    def watch(self, command: Sequence[object]) -> list[int]:
        """The percentages of time in which a kernel ran, throughout a command."""
        program = find_tool("nvidia-smi")
        if not program:
            raise Unverified("nvidia-smi is missing")
        query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
        loop = [f"--id={self.node.gpu.bus_id}", f"--loop-ms={1000 // SAMPLES_PER_S}"]
        watcher = self.node.start(["stdbuf", "-oL", program, *query, *loop])
        try:
            self.node.run(command)
        finally:
            stop(watcher)
        lines = watcher.communicate()[0].splitlines()
        return [int(line) for line in lines if line.strip().isdigit()]

    def numpyro(self) -> str:
        self.require_times()
        python = self.node.python
        has = "import importlib.util as u, sys; sys.exit(not u.find_spec('numpyro'))"
        if not python or self.node.run([python, "-c", has], must_succeed=False).returncode != 0:
            raise Unverified("NumPyro is not installed")
        script = BUNDLE / "share/check/numpyro_gradient.py"
        settings = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        if self.node.gpu.is_simulated:
            settings["JAX_PLATFORMS"] = "cpu"
        try:
            command = [python, "-B", script, self.workload, self.data, self.layout, *CHAINS]
            result = self.node.read(command, settings)
        except Failed as error:
            raise Unverified(f"NumPyro failed: {error}") from None
        self.require_hardware()
        if result["platform"] != "gpu":
            raise Unverified(f"JAX runs on the {result['platform']} here")
        theirs = dict(zip(CHAINS, result["pass_s"], strict=True))
        ratios = {n: theirs[n] / self.pass_s[n] for n in CHAINS}
        each = (f"{ratios[n]:.2f}x its {1e3 * theirs[n]:.3f} ms with {n}" for n in CHAINS)
        found = f"the speed of NumPyro {result['version']} in float64: {' and '.join(each)} chains"
        if self.workload != "logistic":
            return found
        return against_goal(found, min(ratios.values()) >= NUMPYRO_GOAL, f"{NUMPYRO_GOAL:.0f}x")
