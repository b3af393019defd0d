"""The checks of results. Each returns what it found, or raises one of node's exceptions."""

import gzip
import json
import math
import random
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from node import (
    BIN,
    WORKLOADS,
    Node,
    Unverified,
    abridge,
    find_tool,
    leapshard,
    on_two_shards,
    require,
)

Points = Sequence[Mapping[str, Any]]
Summary = Mapping[str, Mapping[str, Any]]

CPU_TOLERANCE = 1e-9
CMDSTAN_TOLERANCE = 1e-7
MOST_STANDARD_ERRORS = 5.0
# What each tool prints when it has watched a run and found nothing.
CLEAN_SUMMARIES = {
    "memcheck": "ERROR SUMMARY: 0 errors",
    "racecheck": "RACECHECK SUMMARY: 0 hazards",
    "synccheck": "ERROR SUMMARY: 0 errors",
}

# Row-long output of each kind that a GPU computes.
PREDICTING = """\
functions {
  real halve(real x, int n) {
    if (n == 0) return x;
    return halve(x / 2, n - 1);
  }
}
data {
  int N;
  int M;
  int G;
  int H;
  vector[N] x;
  vector[N] y;
  vector[N] scale;  // which the density does not read
  array[N] int<lower=1, upper=G> group;
  vector[M] few;
}
parameters {
  vector[2] b;
}
transformed parameters {
  vector[N] mu = b[1] + b[2] * x;
}
model {
  y ~ normal(mu, 1);
  few ~ normal(b[1], 1);
}
generated quantities {
  vector[N] log_lik;
  vector[N] y_rep;
  vector[N] partly;
  vector[N] powers;
  vector[G] by_group = rep_vector(1, G);
  vector[G] tiny = rep_vector(0, G);
  vector[G] extreme = rep_vector(0, G);
  array[G] int n_above = rep_array(7, G);
  real start = 5;
  for (n in 1:N) {
    log_lik[n] = normal_lpdf(y[n] | mu[n], 1);
    y_rep[n] = normal_rng(mu[n], scale[n]);
    if (x[n] > 0) partly[n] = mu[n];
    vector[H] terms;
    for (h in 1:H) terms[h] = mu[n] ^ h;
    powers[n] = sum(cumulative_sum(reverse(terms)));
    by_group[group[n]] += mu[n];
    tiny[group[n]] += exp(log_lik[n] - 600);
    extreme[group[n]] += group[n] == 1 ? 1e300 * x[n]
                         : (group[n] == 2 ? log(0 * x[n]) : log(x[n]));
    n_above[group[n]] += y[n] > mu[n];
    start += mu[n];
  }
  array[N] int counts = poisson_rng(20 * scale);
  vector[4] bounds = [min(y_rep), max(y_rep), min(counts), max(counts)]';
  int total = sum(counts);
  real spread = sd(y_rep);
  vector[M] few_rep = few * b[2];
  real few_total = sum(few_rep);
  // From the GPU to the host and back.
  vector[N] eighth;
  for (n in 1:N) eighth[n] = halve(y_rep[n], 3);
  vector[N] back = exp(eighth) + log_lik;
  matrix[G, N] wide;
  for (g in 1:G) for (n in 1:N) wide[g, n] = by_group[g] * mu[n];
  matrix[G, M] narrow;
  for (g in 1:G) for (m in 1:M) narrow[g, m] = by_group[g] * few_rep[m];
}
"""


def answers_of(workload: str) -> Any:
    return json.loads(gzip.decompress((WORKLOADS / f"{workload}.json.gz").read_bytes()))


def new_path(node: Node, name: str) -> Path:
    return Path(tempfile.mkdtemp(dir=node.scratch)) / name


def points_file(node: Node, positions: Sequence[Sequence[float]]) -> Path:
    path = new_path(node, "points.json")
    path.write_text(json.dumps(positions))
    return path


def compare_points(got: Points, wanted: Points, whose: str, tolerance: float) -> float:
    """Returns the greatest relative error. Log densities may differ by a constant."""
    require(len(got) == len(wanted), f"{len(got)} results for {len(wanted)} points")
    first_lp = float(got[0]["lp"]), float(wanted[0]["lp"])
    worst = 0.0
    for number, (ours, theirs) in enumerate(zip(got, wanted, strict=True), 1):
        lp = float(ours["lp"]), float(theirs["lp"])
        scale = 1 + max(map(abs, lp + first_lp))
        pairs = [("change in lp", lp[0] - first_lp[0], lp[1] - first_lp[1], scale)]
        # An element that cancels to nearly zero keeps the rounding of the others.
        floor = 1e-3 * (1 + max(abs(float(x)) for x in theirs["gradient"]))
        for i, (x, y) in enumerate(zip(ours["gradient"], theirs["gradient"], strict=True), 1):
            pairs.append((f"gradient[{i}]", float(x), float(y), abs(float(y)) + floor))
        for name, x, y, scale in pairs:
            error = abs(x - y) / scale
            require(error <= tolerance, f"at point {number}, {name} is {x!r}; {whose} is {y!r}")
            worst = max(worst, error)
    return worst


def compare_with_cmdstan(got: Points, workload: str) -> float:
    answers = answers_of(workload)
    tolerance = answers.get("tolerance", CMDSTAN_TOLERANCE)
    return compare_points(got, answers["points"], "CmdStan's", tolerance)


def cmdstan_points(node: Node, workload: str) -> Path:
    return points_file(node, [point["unconstrained"] for point in answers_of(workload)["points"]])


def gradients(node: Node, workload: str) -> str:
    at = cmdstan_points(node, workload)
    cpu = node.read(leapshard("logp", workload, "cpu", "--at", at, "--threads", 1))
    from_cpu = from_cmdstan = 0.0
    for n_chains in (1, 4):
        gpu = node.read(leapshard("logp", workload, "cuda", "--at", at, "--chains", n_chains))
        from_cpu = max(from_cpu, compare_points(gpu, cpu, "the CPU's", CPU_TOLERANCE))
        from_cmdstan = max(from_cmdstan, compare_with_cmdstan(gpu, workload))
    return f"within {from_cpu:.0e} of the CPU's and {from_cmdstan:.0e} of CmdStan's; 1 and 4 chains"


def large_gradients(node: Node, workload: str, data: Path, n_parameters: int) -> str:
    """On data that keep every block of the GPU at work, unlike those of CmdStan's answers."""
    positions = [[0.3 * math.sin(1 + i + 7 * j) for i in range(n_parameters)] for j in range(4)]
    at = points_file(node, positions)
    cpu, gpu, again = (
        node.read(leapshard("logp", workload, device, "--at", at, "--no-collapse", data=data))
        for device in ("cpu", "cuda", "cuda")
    )
    error = compare_points(gpu, cpu, "the CPU's", CPU_TOLERANCE)
    require(gpu == again, "a second run gave other bits")
    return f"within {error:.0e} of the CPU's; the same bits in a second run"


def flatten(value: Any) -> list[float]:
    if not isinstance(value, list):
        return [float(value)]
    return [x for item in value for x in flatten(item)]


def compare_values(got: Mapping[str, Any], wanted: Mapping[str, Any]) -> float:
    """Returns the greatest relative error."""
    worst = 0.0
    for name, value in wanted.items():
        ours, theirs = flatten(got[name]), flatten(value)
        floor = 1e-3 * max((abs(y) for y in theirs if math.isfinite(y)), default=0)
        for i, (x, y) in enumerate(zip(ours, theirs, strict=True), 1):
            if x == y or (math.isnan(x) and math.isnan(y)):
                continue
            error = abs(x - y) / (abs(y) + floor + math.ulp(0))
            require(error <= CPU_TOLERANCE, f"number {i} of {name} is {x!r}; the CPU's is {y!r}")
            worst = max(worst, error)
    return worst


def row_long_output(node: Node) -> str:
    """With more rows than an H100 has threads."""
    n_rows, rng = 1001 if node.gpu.is_simulated else 300_007, random.Random(1)
    data: dict[str, object] = {"N": n_rows, "M": 1, "G": 3, "H": 40, "few": [0.7]}
    for name, least, most in [("x", -0.5, 0.5), ("y", -2, 2), ("scale", 0.1, 2)]:
        data[name] = [rng.uniform(least, most) for _ in range(n_rows)]
    data["group"] = [rng.randint(1, 3) for _ in range(n_rows)]
    model, data_path = new_path(node, "predicting.stan"), new_path(node, "data.json")
    model.write_text(PREDICTING)
    data_path.write_text(json.dumps(data))
    at = points_file(node, [[0.3, -0.2]])
    logp = [BIN / "leapshard", "logp", model, "--data", data_path, "--at", at, "--seed", 1]
    cpu, gpu, again = (
        node.read([*logp, "--device", device], {"LEAPSHARD_GPU_ROWS": "0"})[0]["values"]
        for device in ("cpu", "cuda", "cuda")
    )
    require(all(map(math.isfinite, flatten(cpu["back"]))), "the CPU rejected the draw")
    error = compare_values(gpu, cpu)
    require(gpu == again, "a second run gave other bits")
    return f"within {error:.0e} of the CPU's, random numbers too; the same bits in a second run"


def summarise(
    node: Node,
    workload: str,
    device: str,
    n_chains: int = 4,
    launch: Callable[[Sequence[object]], Sequence[object]] = list,
) -> Any:
    trace = new_path(node, "trace.h5")
    n = 150 if node.gpu.is_simulated else 1000
    # About one draw in fifteen of `crossed` is effective.
    n_draws = max(100, 4 * n // n_chains) * (3 if workload == "crossed" else 1)
    sizes = ("--chains", n_chains, "--warmup", n, "--draws", n_draws, "--threads", 1)
    # Another seed on the CPU, so that the two runs' errors are independent.
    seed = 1 if device == "cuda" else 2
    sample = leapshard("sample", workload, device, "--output", trace, "--seed", seed, *sizes)
    node.run(launch(sample))
    summary = node.read([BIN / "leapshard", "summary", trace, "--format", "json"])
    trace.unlink()
    return summary


def compare_posteriors(got: Summary, wanted: Summary, whose: str) -> float:
    """Returns the greatest difference of a mean or an sd, in standard errors."""
    worst = 0.0
    for name, theirs in wanted.items():
        ours = {key: float(value) for key, value in got[name].items()}
        if ours["q5"] == ours["q95"]:
            require(math.isclose(ours["mean"], theirs["mean"]), f"{name} is stuck at {ours['q5']}")
            continue
        # Without this, chains that do not mix would pass by their large standard errors.
        require(
            ours["r_hat"] <= 1.1 and ours["ess_bulk"] >= 50,
            f"{name} has R-hat {ours['r_hat']:.3f} and bulk ESS {ours['ess_bulk']:.0f}",
        )
        for key in ("mean", "sd"):
            # CmdStan's answers lack the error of an sd. Ours shows how it relates to the mean's.
            scaled = float(theirs["mcse_mean"]) * ours[f"mcse_{key}"] / ours["mcse_mean"]
            their_error = float(theirs.get(f"mcse_{key}", scaled))
            z = abs(ours[key] - float(theirs[key])) / math.hypot(ours[f"mcse_{key}"], their_error)
            message = f"the {key} of {name} is {ours[key]:.6g}; {whose} is {theirs[key]}"
            require(z <= MOST_STANDARD_ERRORS, f"{message}, {z:.1f} standard errors away")
            worst = max(worst, z)
    return worst


def posterior(node: Node, workload: str) -> str:
    gpu = summarise(node, workload, "cuda")
    from_cmdstan = compare_posteriors(gpu, answers_of(workload)["posterior"], "CmdStan's")
    from_cpu = compare_posteriors(gpu, summarise(node, workload, "cpu"), "the CPU's")
    require(summarise(node, workload, "cuda") == gpu, "a second run gave other bits")
    return (
        f"within {from_cpu:.1f} standard errors of the CPU's and {from_cmdstan:.1f} of CmdStan's; "
        "the same bits in a second run"
    )


def many_chains(node: Node, workload: str) -> str:
    n_chains = 9 if node.gpu.is_simulated else 4095
    got = summarise(node, workload, "cuda", n_chains)
    error = compare_posteriors(got, answers_of(workload)["posterior"], "CmdStan's")
    return f"{n_chains} chains are within {error:.1f} standard errors of CmdStan's posterior"


def two_shards(node: Node, workload: str, reduce: str) -> str:
    def launch(command: Sequence[object]) -> Sequence[object]:
        return on_two_shards(command, reduce)

    if node.gpu.count < 2 and not node.gpu.is_shareable:
        raise Unverified("the one GPU takes one process at a time")
    layout = node.read(launch(leapshard("bench", workload, "cuda")))
    used = layout["shards"], layout["reduce"]
    require(used == (2, reduce), f"{used[0]} shards reduced by {used[1]}")
    at = cmdstan_points(node, workload)
    compare_with_cmdstan(
        node.read(launch(leapshard("logp", workload, "cuda", "--at", at))), workload
    )
    got = summarise(node, workload, "cuda", launch=launch)
    compare_posteriors(got, answers_of(workload)["posterior"], "CmdStan's")
    return f"two ranks gave CmdStan's gradients and posterior for {workload}"


def nccl_across_ranks(node: Node, workload: str) -> str:
    if not node.nccl:
        raise Unverified("no libnccl.so.2 on the library path, in the toolkit or in Python")
    if node.gpu.count < 2:
        raise Unverified("two ranks need two GPUs, and there is one")
    found = two_shards(node, workload, "nccl")
    if node.gpu.is_simulated:
        raise Unverified(f"{found}, but through a stand-in for NCCL")
    return found


def sanitizer(node: Node, workload: str, tool: str) -> str:
    program = find_tool("compute-sanitizer")
    if not program:
        raise Unverified("compute-sanitizer is missing")
    if node.gpu.is_simulated:
        raise Unverified("compute-sanitizer cannot watch a simulated device")
    log, trace = new_path(node, "sanitizer.log"), new_path(node, "trace.h5")
    watch = [program, "--tool", tool, "--target-processes", "all", "--log-file", log]
    # leapshard checks each call's result itself, and expects some to be errors.
    watch += ["--report-api-errors", "no"]
    sizes = ("--warmup", 20, "--draws", 4, "--max-depth", 3, "--seed", 1)
    sample = leapshard("sample", workload, "cuda", "--output", trace, *sizes)
    done = node.run([*watch, "--error-exitcode", 99, *sample], must_succeed=False)
    report = log.read_text(errors="replace") if log.exists() else ""
    if "Device not supported" in report:
        raise Unverified("compute-sanitizer does not support this device")
    require(
        done.returncode == 0 and CLEAN_SUMMARIES[tool] in report,
        f"status {done.returncode} from {done.args}\n{abridge(report)}\n{abridge(done.stderr)}",
    )
    return "nothing found in a short run of the sampler"
