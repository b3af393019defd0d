"""The sampler on the simulated GPU: what it draws, what it asks of the host, and how it fails."""

import json
import re
from collections import Counter

import numpy as np
import pytest

from mpi.fixtures import REGRESSION, Case, regression_data, regression_posterior
from support import HAS_SIMULATOR, LEAPSHARD, SANITIZED, SIMULATE, launch, run, with_unlike_sums

pytestmark = pytest.mark.skipif(not HAS_SIMULATOR, reason="built without CUDA or NCCL")
slow = pytest.mark.skipif(SANITIZED, reason="too slow under the sanitizers")

WIDE = """
data { int P; }
parameters { vector[P] x; }
model { for (i in 1:P) x[i] ~ normal(i % 7, 1 + i % 3); }
generated quantities { real u = uniform_rng(0, 1); }
"""

# What each row does to a chain that has come far enough from 0.
HAZARDS = """
data { int N; vector[N] wall; vector[N] cliff; vector[N] reach; }
parameters { real mu; }
model {
  for (n in 1:N) {
    if (mu > wall[n]) reject("hit ", wall[n]);
    // cliff
    real z = mu;
    int k = 0;
    while (k < reach[n] * mu) {
      z = sin(z);
      k += 1;
    }
    target += (z - square(mu) / 2) / (9 * N);
  }
}
"""
# With this the rows run in order on every shard, so only the cases about it have it.
CLIFF = 'if (mu > cliff[n]) fatal_error("passed ", cliff[n]);'

STATISTICS = ["lp", "energy", "acceptance_rate", "step_size", "n_steps", "tree_depth", "diverging"]
FIXED = ["--warmup", 0, "--step-size", 0.05, "--draws", 6, "--init", 0.5]
ROAMING = ["--warmup", 0, "--step-size", 0.3, "--init", 0, "--chains", 1]


class GpuCase(Case):
    def simulate(self, *flags, shards=1, ranks=None, status=0, **settings):
        """Samples on the GPU. `settings` are the simulator's, without their prefix."""
        self.logs = self.folder / f"log{len(list(self.folder.iterdir()))}"
        self.logs.mkdir()
        env = {f"LEAP_SIM_{name.upper()}": str(value) for name, value in settings.items()}
        env |= {"LEAP_SIM_LOG": str(self.logs), "LEAPSHARD_NCCL_TIMEOUT": "20"}
        if "stall" in settings.get("fail", ""):
            env["LEAPSHARD_NCCL_TIMEOUT"] = "3"
        words = self.sample_words("--seed", 1, "--device", "cuda", "--shards", shards, *flags)
        ranks = ranks or (shards if shards > 1 else None)
        done = run([SIMULATE, *launch([LEAPSHARD, *words], ranks)], status=status, env=env)
        assert "simulated GPU:" not in done.stderr
        return done

    def calls(self, rank=0):
        (path,) = self.logs.glob(f"rank{rank}-*.jsonl")
        return [json.loads(line) for line in path.read_text().splitlines()]

    def while_sampling(self, rank=0):
        """The sums of a rank's counters from its first launch of a graph to its last."""
        calls = self.calls(rank)
        launches = [i for i, call in enumerate(calls) if call["call"] == "cuGraphLaunch"]
        totals = Counter()
        for call in calls[launches[0] : launches[-1] + 1]:
            del call["call"]
            totals.update(call.pop("kernels", {}))
            totals.update(call)
        return totals

    def everything(self, *variables):
        names = [f"posterior/{v}" for v in variables] + [f"sample_stats/{s}" for s in STATISTICS]
        return {name: self.read(name) for name in names}

    def check_against_cpu(self, flags, variables, **how):
        self.sample(*flags, "--device", "cpu", "--threads", 1)
        expected = self.everything(*variables)
        n_gradients = self.attribute("gradient_evaluations")
        self.simulate(*flags, **how)
        assert self.attribute("device") == "cuda"
        for name, found in self.everything(*variables).items():
            np.testing.assert_allclose(
                found, expected[name], rtol=1e-7, atol=1e-7, equal_nan=False, err_msg=name
            )
        assert self.attribute("gradient_evaluations") == n_gradients


def regression(folder, n_rows=300):
    return GpuCase(folder, REGRESSION, regression_data(n_rows))


def hazards(folder, wall=1e9, cliff=None, reach=0):
    """The hazard is in the last row, so that one shard alone meets it."""
    data = {"wall": [1e9] * 299 + [wall], "cliff": [1e9] * 299 + [cliff or 1e9]}
    program = HAZARDS.replace("// cliff", CLIFF) if cliff else HAZARDS
    return GpuCase(folder, program, {"N": 300, "reach": [0] * 299 + [reach], **data})


def the_message(done):
    (message,) = re.findall(r"^error.*", done.stderr, re.MULTILINE)
    return done.stderr[done.stderr.index(message) :]


@slow
@pytest.mark.parametrize("shards", [1, 3])
def test_sampling_leaves_the_host_out(tmp_path, shards):
    case = regression(tmp_path, 30)
    kernel_us = 190
    flags = ["--chains", 1, "--warmup", 0, "--step-size", 0.03, "--draws", 80]
    case.simulate(*flags, shards=shards, kernel_us=kernel_us)
    n_leapfrogs = case.read("sample_stats/n_steps").sum()
    for rank in range(shards):
        counts = case.while_sampling(rank)
        n_steps = counts["leap_advance"]
        assert 900 < kernel_us * counts["launches"] / n_steps < 1000
        # Finished chains idle through the two graph batches that were already enqueued.
        assert 1000 < n_leapfrogs <= n_steps <= n_leapfrogs + 2 * 160
        assert counts["leap_prologue"] == n_steps
        assert counts["all_reduces"] == (n_steps if shards > 1 else 0)
        assert 0 < counts["synchronisations"] <= n_steps / 64
        for name in ["uploads", "allocations", "host_allocations", "graph_instantiations"]:
            assert counts[name] == 0, name


@slow
def test_slow_steps_go_few_at_a_time_and_draw_the_same(tmp_path):
    case = regression(tmp_path)
    case.simulate(*FIXED, kernel_us=200)
    expected = case.everything("beta", "prediction")
    case.simulate(*FIXED, kernel_us=10_000)
    counts = case.while_sampling()
    assert counts["leap_advance"] <= 3 * (counts["leap_open"] + 1)
    np.testing.assert_equal(case.everything("beta", "prediction"), expected)


@pytest.mark.parametrize(
    ("chains", "n_rows", "flags", "how"),
    [
        pytest.param(1, 300, [], {}, marks=slow),
        (5, 300, ["--thin", 2], {}),
        pytest.param(5, 1001, [], {"shards": 3}, marks=slow),
        pytest.param(5, 1001, ["--reduce", "mpi"], {"shards": 3}, marks=slow),
        pytest.param(4, 2, ["--max-depth", 3], {"shards": 3}, marks=slow, id="empty shard"),
        pytest.param(5, 300, [], {"shards": 2, "ranks": 4}, marks=slow, id="two groups"),
        pytest.param(1, 300, [], {"ranks": 2}, marks=slow, id="idle rank"),
    ],
)
def test_first_draws_are_the_cpus(tmp_path, chains, n_rows, flags, how):
    flags = [*FIXED, "--chains", chains, *flags]
    regression(tmp_path, n_rows).check_against_cpu(flags, ["beta", "prediction"], **how)


@slow
def test_thousands_of_chains(tmp_path):
    flags = ["--chains", 4096, "--warmup", 0, "--step-size", 0.1, "--max-depth", 1, "--draws", 2]
    regression(tmp_path, 5).check_against_cpu(flags, ["beta", "prediction"])


@slow
@pytest.mark.parametrize("n_parameters", [0, 3, 301])
def test_adaptation_is_the_cpus_in_teams_of_any_size(tmp_path, n_parameters):
    """20 iterations have a search, dual averaging, a window of the metric and another search."""
    flags = ["--warmup", 20, "--draws", 3, "--max-depth", 2]
    variables = ["x", "u"] if n_parameters else ["u"]
    GpuCase(tmp_path, WIDE, {"P": n_parameters}).check_against_cpu(flags, variables)


@slow
def test_chains_that_fill_their_part_of_the_ring_wait(tmp_path):
    """A segment of 32 MiB holds 10 draws of each chain, and each step makes one."""
    case = GpuCase(tmp_path, WIDE, {"P": 100_000})
    flags = ["--warmup", 0, "--step-size", 0.01, "--max-depth", 1, "--draws", 14]
    case.check_against_cpu(flags, ["x", "u"], kernel_us=1500)


@slow
def test_the_posterior_is_right_after_a_full_warm_up(tmp_path):
    case = regression(tmp_path, 30)
    case.simulate("--warmup", 150, "--draws", 150)
    mean, precision = regression_posterior(regression_data(30))
    standard = (case.read("posterior/beta").reshape(-1, 2) - mean) @ np.linalg.cholesky(precision)
    np.testing.assert_allclose(standard.mean(axis=0), 0, atol=0.3)
    np.testing.assert_allclose(standard.std(axis=0), 1, atol=0.2)


@slow
@pytest.mark.parametrize("kind", ["teams", "shards"])
def test_the_order_of_threads_changes_no_bit(tmp_path, kind):
    case = GpuCase(tmp_path, WIDE, {"P": 301}) if kind == "teams" else regression(tmp_path, 1001)
    variable, shards = ("x", 1) if kind == "teams" else ("beta", 3)
    runs = []
    for order in [1, 2]:
        case.simulate("--warmup", 20, "--draws", 5, "--max-depth", 2, shards=shards, seed=order)
        runs.append(case.everything(variable))
    assert all(np.isfinite(values).all() for values in runs[0].values())
    np.testing.assert_equal(runs[0], runs[1])


@slow
@pytest.mark.parametrize("shards", [1, 3])
def test_a_rejection_is_a_divergence(tmp_path, shards):
    case = hazards(tmp_path, wall=1)
    case.check_against_cpu([*ROAMING, "--draws", 12], ["mu"], shards=shards)
    assert case.read("sample_stats/diverging").any()
    assert (case.read("posterior/mu") <= 1).all()


@slow
def test_a_rejected_start_is_explained(tmp_path):
    done = hazards(tmp_path, wall=-5).simulate(*ROAMING, shards=3, status=2)
    assert re.search(r"model\.stan:6:.*hit -5", the_message(done), re.DOTALL)


@pytest.mark.parametrize(
    ("shards", "flags"),
    [(1, []), pytest.param(3, [], marks=slow), pytest.param(3, ["--reduce", "mpi"], marks=slow)],
)
def test_pools_grow_in_mid_run_and_change_nothing(tmp_path, shards, flags):
    case = hazards(tmp_path, reach=40)
    case.check_against_cpu([*ROAMING, "--draws", 6, *flags], ["mu"], shards=shards)
    if not flags:
        for rank in range(shards):
            assert case.while_sampling(rank)["allocations"] > 0


@slow
@pytest.mark.parametrize("shards", [1, 3])
def test_a_fatal_error_in_mid_run_keeps_the_draws_before_it(tmp_path, shards):
    case = hazards(tmp_path, cliff=6)
    flags = ["--warmup", 0, "--step-size", 0.3, "--max-depth", 2, "--init", 0, "--chains", 1]
    expected = the_message(case.sample(*flags, "--device", "cpu", status=1))
    draws = case.read("posterior/mu")
    assert "passed 6" in expected
    assert 0 < draws.size < 1000
    assert the_message(case.simulate(*flags, shards=shards, status=1)).startswith(expected)
    np.testing.assert_allclose(case.read("posterior/mu"), draws, rtol=1e-7)


@slow
def test_an_improper_posterior_is_named(tmp_path):
    case = GpuCase(tmp_path, HAZARDS, {"N": 0, "wall": [], "cliff": [], "reach": []})
    done = case.simulate("--chains", 1, status=1)
    assert "chain 1 found no limit to its steps" in the_message(done)
    assert not case.trace.exists()


@slow
def test_shards_that_disagree_fail_rather_than_hang(tmp_path):
    flags = ["--device", "cuda", "--reduce", "mpi", "--shards", 2, "--warmup", 0]
    words = [LEAPSHARD, *regression(tmp_path).sample_words(*flags)]
    done = run([SIMULATE, *with_unlike_sums(words)], status=1)
    assert "no longer hold the same state" in the_message(done)


@slow
@pytest.mark.parametrize(
    ("fail", "shards", "flags", "said"),
    [
        ("kernel:400", 1, [], "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("cuGraphLaunch:9", 1, [], "cuGraphLaunch"),
        ("cuLaunchKernel:100", 1, [], "cuLaunchKernel"),  # during a capture
        ("kernel:400@1", 3, [], "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("kernel:400@1", 3, ["--reduce", "mpi"], "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("cuGraphInstantiateWithFlags@2", 3, [], "cuGraphInstantiate"),
        ("async:80@2", 3, [], "NCCL"),
    ],
)
def test_a_failure_on_one_rank_ends_the_job(tmp_path, fail, shards, flags, said):
    done = regression(tmp_path).simulate(*flags, shards=shards, fail=fail, status=1)
    assert said in the_message(done)


@slow
@pytest.mark.parametrize("fail", ["stall:80@1", "death:80@1"])
def test_a_lost_peer_ends_the_job(tmp_path, fail):
    """Each of the other ranks may notice it, and so may mpirun."""
    done = regression(tmp_path).simulate(shards=3, fail=fail, status=None)
    assert done.returncode != 0
    assert re.search(r"error on rank \d: .*NCCL|rank 1 .*signal 9", done.stderr)


@slow
def test_too_little_memory_is_refused_with_a_number_of_ranks_that_fits(tmp_path):
    case = regression(tmp_path, 200_000)
    flags = ["--chains", 1, "--warmup", 0, "--step-size", 1e-4, "--max-depth", 1, "--draws", 1]
    message = the_message(case.simulate(*flags, memory=1_500_000, status=2))
    found = re.search(r"about (\d+) bytes.* GPU's memory is (\d+) bytes. (\d+) ranks", message)
    needed, free, ranks = map(int, found.groups())
    assert free <= 1_500_000 < 2 * 8 * 200_000 <= needed < 3_300_000
    assert ranks == 3
    assert "upload" not in "".join(path.read_text() for path in case.logs.iterdir())
    case.simulate(*flags, memory=1_500_000, shards=ranks)


@slow
def test_ranks_that_share_a_gpu_divide_its_memory(tmp_path):
    """Either shard's 1.6 MB would fit, but not both."""
    case = regression(tmp_path, 200_000)
    flags = ["--chains", 1, "--warmup", 0, "--step-size", 1e-4, "--max-depth", 1, "--draws", 1]
    message = the_message(case.simulate(*flags, shards=2, devices=1, memory=2_500_000, status=2))
    found = re.search(r"about (\d+) bytes.* GPU's memory is (\d+) bytes", message)
    needed, free = map(int, found.groups())
    assert free <= 1_250_000 < needed < 2_000_000


@slow
def test_more_batches_than_a_grid_holds_are_refused(tmp_path):
    done = hazards(tmp_path).simulate("--chains", 65536, "--draws", 1, status=2)
    assert "at most 65535 chains" in the_message(done)


@slow
def test_a_pool_that_outgrows_the_memory_is_refused(tmp_path):
    case = hazards(tmp_path, reach=3000)
    done = case.simulate(*ROAMING, shards=3, memory=1_000_000, status=2)
    assert re.search(r"too little memory.*bytes needed", the_message(done))
