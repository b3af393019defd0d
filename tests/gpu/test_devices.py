"""Which device and reduction a run gets, what it says of them, and how it refuses."""

import json
import re
import socket
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import HAS_SIMULATOR, LEAPSHARD, SANITIZED, SIMULATE, launch, leapshard, run

NO_CUDA = "(no NVIDIA driver|this leapshard was built without the CUDA toolkit)"

quick = pytest.mark.skipif(not HAS_SIMULATOR, reason="no simulated GPU in this build")
simulated = pytest.mark.skipif(
    not HAS_SIMULATOR or SANITIZED, reason="no simulated GPU in this build, or a slow build"
)
without_gpu = pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")

# `unused` makes a model large without making it slow.
MEAN = """
data { int N; vector[N] y; int M; vector[M] unused; }
transformed data { print("prepared"); }
parameters { real mu; }
model { y ~ normal(mu, 1); }
"""
NO_ROWS = MEAN.replace("y ~ normal(mu, 1);", "mu ~ normal(y[1], 1);")
PRINTING = MEAN.replace("model {", 'model { print("mu is ", mu);')
Y = np.linspace(-1, 2, 37)
SMALL, LARGE = 1, 130_000
SHORT = ["--warmup", 0, "--step-size", 0.1, "--draws", 3, "--seed", 1]


class Model:
    def __init__(self, folder, size=SMALL, program=MEAN):
        self.folder = folder
        (folder / "m.stan").write_text(program)
        data = {"N": len(Y), "y": Y.tolist(), "M": size, "unused": [0] * size}
        (folder / "d.json").write_text(json.dumps(data))
        (folder / "at.json").write_text("[[0.25]]")

    def words(self, command, *flags):
        own = {"logp": ["--at", "at.json"], "sample": ["--output", "t.h5", *SHORT], "bench": []}
        return [command, "m.stan", "--data", "d.json", *own[command], *flags]

    def run(self, command, *flags, **how):
        return simulate(self.words(command, *flags), cwd=self.folder, **how)

    def check_gradient(self, *flags, **how):
        """Returns the lines of standard error."""
        done = self.run("logp", *flags, **how)
        assert json.loads(done.stdout)[0]["gradient"] == pytest.approx([np.sum(Y - 0.25)], 1e-12)
        return done.stderr.splitlines()

    def attributes(self):
        with h5py.File(self.folder / "t.h5") as trace:
            return {key: trace.attrs[key] for key in ["device", "device_reason", "gpu", "reduce"]}


def simulate(words, *, ranks=None, each=None, **how):
    """`each` holds the settings of each rank, as NAME=VALUE words."""
    command = launch([LEAPSHARD, *words], ranks)
    if each:
        parts = [launch(["env", *own.split(), LEAPSHARD, *words], 1) for own in each]
        command = parts[0] + [word for part in parts[1:] for word in [":", *part[1:]]]
    # After a failure, mpirun otherwise waits two seconds for ranks that have already ended.
    done = run(["env", "OMPI_MCA_odls_base_sigkill_timeout=0", SIMULATE, *command], **how)
    assert "simulated GPU:" not in done.stderr
    return done


def the_error(done):
    assert done.stderr.count("error: ") == 1, done.stderr
    assert not done.stdout
    return done.stderr.split("error: ")[1]


def counters(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("rank*.json"))]


def visible(*lists):
    return [f"CUDA_VISIBLE_DEVICES={gpus}" for gpus in lists]


@without_gpu
@pytest.mark.parametrize(("command", "ranks"), [("sample", 2), ("logp", None), ("bench", None)])
def test_cuda_is_refused_on_a_machine_without_it(tmp_path, command, ranks):
    words = Model(tmp_path).words(command, "--device", "cuda")
    error = the_error(leapshard(*words, ranks=ranks, cwd=tmp_path, status=2))
    assert re.match(f"--device cuda cannot be met: {NO_CUDA}", error)
    assert not (tmp_path / "t.h5").exists()


@without_gpu
def test_auto_and_devices_say_why_a_machine_has_no_gpu(tmp_path):
    model = Model(tmp_path, LARGE)
    done = leapshard(*model.words("sample", "--shards", 2), ranks=2, cwd=tmp_path)
    found = model.attributes()
    reason = found.pop("device_reason")
    assert found == {"device": "cpu", "gpu": "none", "reduce": "mpi"}
    assert re.match(NO_CUDA, reason)
    assert done.stderr.count(f"device: cpu; {reason}\n") == 1
    rows = [line.split(maxsplit=2) for line in leapshard("devices", ranks=2).stdout.splitlines()]
    assert rows[1:] == [[rank, socket.gethostname(), f"none: {reason}"] for rank in "01"]


def test_nccl_is_refused_on_the_cpu(tmp_path):
    words = Model(tmp_path).words("logp", "--device", "cpu", "--reduce", "nccl")
    assert "--reduce nccl needs GPUs" in the_error(leapshard(*words, cwd=tmp_path, status=2))


@simulated
@pytest.mark.parametrize(
    ("size", "flags", "said"),
    [
        (LARGE, ["--device", "cpu"], "device: cpu; --device cpu was given"),
        (SMALL, [], "device: cpu; the model is too small to gain from a GPU"),
        (LARGE, [], "device: cuda; the model is large enough to gain from a GPU"),
        (SMALL, ["--chains", 256], "device: cuda; the model is large enough to gain from a GPU"),
    ],
)
def test_cuda_is_loaded_only_to_be_used(tmp_path, size, flags, said):
    lines = Model(tmp_path, size).check_gradient(*flags, env={"LD_DEBUG": "files"})
    assert lines.count(said) == 1
    loaded = set(re.findall(r"file=\S*lib(cuda|nvrtc|nccl)", "\n".join(lines)))
    assert loaded == ({"cuda", "nvrtc"} if "cuda;" in said else set())


@simulated
def test_explain_prints_cuda_without_loading_it(tmp_path):
    Model(tmp_path)
    done = simulate(["explain", tmp_path / "m.stan", "--emit", "cuda"], env={"LD_DEBUG": "files"})
    assert "__global__" in done.stdout
    assert re.search("file=libc.so", done.stderr)
    assert not re.search(r"file=\S*lib(cuda|nvrtc|nccl)", done.stderr)


@simulated
@pytest.mark.parametrize(
    ("n_gpus", "each", "expected"),
    [
        (3, ["", "", ""], [0, 1, 2]),
        (4, ["", ""], [0, 1]),
        (4, visible("2", "0", "3"), [2, 0, 3]),
        (4, visible("3,1", "3,1"), [3, 1]),
        (4, visible("0,1", "2,3", "0,1", "2,3"), [0, 2, 1, 3]),
        (2, visible("0,1", "0"), [1, 0]),
        (2, ["", "", ""], [0, 1, 0]),
        (2, visible("1", "1"), [1, 1]),
    ],
)
def test_ranks_get_gpus(node_uuids, n_gpus, each, expected):
    done = simulate(["devices"], each=each, env={"LEAP_SIM_DEVICES": str(n_gpus)})
    header, *rows = done.stdout.splitlines()
    assert header.split() == ["rank", "host", "GPU"]
    for rank, (row, gpu) in enumerate(zip(rows, expected, strict=True)):
        assert row.split()[:2] == [str(rank), socket.gethostname()]
        sharing = ", shared by 2 ranks" if expected.count(gpu) == 2 else ""
        assert row.endswith(f"Simulated GPU, sm_90, 4.0 GiB, {node_uuids[gpu]}{sharing}")


@pytest.fixture(scope="module")
def node_uuids():
    uuids = [
        simulate(["devices"], env={"CUDA_VISIBLE_DEVICES": str(gpu)}).stdout.split()[-1]
        for gpu in range(4)
    ]
    assert len(set(uuids)) == 4
    assert all(re.fullmatch(r"GPU-\w{8}(-\w{4}){3}-\w{12}", uuid) for uuid in uuids)
    return uuids


@quick
def test_devices_lists_ranks_whose_gpu_is_missing_or_unusable():
    each = ["", "LEAP_SIM_DEVICES=0", "LEAP_SIM_CAPABILITY=70"]
    rows = simulate(["devices"], each=each).stdout.splitlines()[1:]
    assert ["none: no CUDA device" in row for row in rows] == [False, True, False]
    assert ["unusable: " in row for row in rows] == [False, False, True]


PROBLEMS = [
    ("LEAP_SIM_DEVICES", "0", "no CUDA device"),
    ("CUDA_VISIBLE_DEVICES", "", 'no CUDA device is visible: CUDA_VISIBLE_DEVICES is ""'),
    ("LEAP_SIM_DRIVER_VERSION", "11080", "driver is too old: it supports CUDA 11.8"),
    ("LEAP_SIM_CAPABILITY", "75", "too old: its compute capability is 7.5"),
    ("LEAP_SIM_FAIL", "cuInit:1:803", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
    ("LEAP_SIM_FAIL", "cuDevicePrimaryCtxRetain:1:46", "CUDA_ERROR_DEVICE_UNAVAILABLE"),
    ("LEAP_SIM_FAIL", "cuModuleLoadData", "cuModuleLoadData failed"),
    ("LEAP_SIM_MEMORY", "1000", "too little memory"),
]


@simulated
@pytest.mark.parametrize(("name", "value", "reason"), PROBLEMS)
def test_a_problem_on_one_rank_is_refused_once(tmp_path, name, value, reason):
    flags = ["--device", "cuda", "--shards", 2]
    done = Model(tmp_path).run("sample", *flags, each=["", f"{name}={value}"], status=2)
    error = the_error(done)
    assert error.startswith(f"--device cuda cannot be met: rank 1 on {socket.gethostname()}: ")
    assert reason in error
    assert not (tmp_path / "t.h5").exists()


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        pytest.param(*PROBLEMS[0], marks=simulated),
        pytest.param(*PROBLEMS[-2], marks=quick),
        pytest.param(*PROBLEMS[-1], marks=simulated),
    ],
)
def test_auto_takes_every_rank_to_the_cpu_if_one_has_a_problem(tmp_path, name, value, reason):
    lines = Model(tmp_path, LARGE).check_gradient("--shards", 2, each=["", f"{name}={value}"])
    (said,) = [line for line in lines if line.startswith("device: ")]
    # Memory is judged before loading, by the least that any rank has.
    assert said.startswith(f"device: cpu; {reason if 'memory' in reason else 'rank 1 on '}")
    assert reason in said
    assert lines.count("prepared") == 1


@simulated
def test_a_missing_library_is_named(tmp_path):
    model = Model(tmp_path)
    flags = ["--device", "cuda", "--shards", 2]
    done = model.run("logp", *flags, ranks=2, env={"LEAP_SIM_WITHOUT": "nvrtc"}, status=2)
    assert the_error(done).startswith("--device cuda cannot be met: no NVRTC: ")
    lines = model.check_gradient(*flags, ranks=2, env={"LEAP_SIM_WITHOUT": "nccl"})
    assert sum(line.startswith("reduce: mpi; no NCCL: ") for line in lines) == 1


@simulated
def test_a_pipe_is_not_read_again_for_the_cpu(tmp_path):
    Model(tmp_path, LARGE)
    line = '"$0" bench m.stan --data <(cat d.json)'
    command = [SIMULATE, "bash", "-c", line, LEAPSHARD]
    error = the_error(
        run(command, cwd=tmp_path, env={"LEAP_SIM_FAIL": "cuModuleLoadData"}, status=2)
    )
    assert "pass --device cpu" in error
    assert "cuModuleLoadData failed" in error


@simulated
def test_the_compiler_must_suit_the_driver_and_the_gpu(tmp_path):
    model = Model(tmp_path)
    done = model.run("logp", "--device", "cuda", env={"LEAP_SIM_CAPABILITY": "990"}, status=2)
    assert "cannot compile for the Simulated GPU (sm_990)" in the_error(done)
    model.check_gradient("--device", "cuda", env={"LEAP_SIM_DRIVER_VERSION": "14000"})


@simulated
def test_a_statement_that_needs_the_cpu_is_named(tmp_path):
    model = Model(tmp_path, LARGE, PRINTING)
    assert "m.stan:5:" in the_error(model.run("logp", "--device", "cuda", status=2))
    lines = model.check_gradient()
    assert any(re.match("device: cpu; .*m.stan:5:", line) for line in lines)


@simulated
def test_auto_keeps_a_program_without_rows_on_the_cpu(tmp_path):
    model = Model(tmp_path, LARGE, NO_ROWS)
    assert "device: cpu; the program has no rows" in model.run("logp").stderr


@simulated
def test_bad_data_are_not_blamed_on_the_gpu(tmp_path):
    model = Model(tmp_path, LARGE, MEAN.replace("int N", "int<upper=3> N"))
    assert "GPU" not in the_error(model.run("logp", status=2))


@simulated
@pytest.mark.parametrize(
    ("flags", "how", "said"),
    [
        ([], {"ranks": 2}, "nccl"),
        ([], {"each": visible("0", "1")}, "nccl"),
        (["--reduce", "mpi"], {"ranks": 2}, "mpi; --reduce mpi was given"),
        ([], {"each": visible("1", "1")}, "mpi; shards of one group share a GPU"),
        ([], {"each": visible("0", "1", "0", "1")}, "mpi; ranks share a GPU"),
        (["--reduce", "nccl"], {"each": visible("0", "1", "0", "1")}, "nccl"),
        ([], {"each": ["", "LEAP_SIM_FAIL=ncclCommInitRankConfig"]}, "mpi; ncclCommInitRankConfig"),
        ([], {"each": ["", "", "LEAP_SIM_FAIL=ncclGetUniqueId", ""]}, "mpi; ncclGetUniqueId"),
    ],
)
def test_the_reduction_that_is_named_is_used(tmp_path, flags, how, said):
    env = {"LEAP_SIM_COUNTERS": str(tmp_path)}
    flags = ["--device", "cuda", "--shards", 2, *flags]
    lines = Model(tmp_path).check_gradient(*flags, **how, env=env)
    assert sum(line.startswith(f"reduce: {said}") for line in lines) == 1
    assert [rank["all_reduces"] > 0 for rank in counters(tmp_path)[:2]] == [said == "nccl"] * 2
    each = how.get("each", [])
    is_shared = any("VISIBLE" in own and each.count(own) > 1 for own in each)
    assert sum("warning: 2 ranks share a GPU" in line for line in lines) == is_shared


@simulated
@pytest.mark.parametrize(
    ("each", "reason"),
    [
        (visible("1", "1"), "shards of one group share a GPU"),
        (["", "LEAP_SIM_FAIL=ncclCommInitRankConfig"], "ncclCommInitRankConfig failed"),
        (["", "LEAPSHARD_NCCL_TIMEOUT=soon"], 'LEAPSHARD_NCCL_TIMEOUT is "soon"'),
    ],
)
def test_nccl_is_used_or_refused(tmp_path, each, reason):
    done = Model(tmp_path).run("logp", "--reduce", "nccl", "--shards", 2, each=each, status=2)
    assert the_error(done).startswith(f"--reduce nccl cannot be met: {reason}")


@simulated
@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("ncclAllReduce", "ncclAllReduce failed"),
        ("async", "NCCL's all-reduce failed"),
        ("stall", "so another rank must be dead or stuck"),
    ],
)
def test_a_failure_of_nccl_ends_the_job(tmp_path, failure, message):
    env = {"LEAP_SIM_FAIL": f"{failure}@1"}
    if failure == "stall":
        env["LEAPSHARD_NCCL_TIMEOUT"] = "3"
    done = Model(tmp_path).run("logp", "--reduce=nccl", "--shards", 2, ranks=2, env=env, status=1)
    assert message in done.stderr


@quick
def test_the_trace_records_the_device(tmp_path):
    model = Model(tmp_path)
    done = model.run("sample", "--device", "cuda", "--shards", 2, "--threads", 3, ranks=2)
    assert model.attributes() == {
        "device": "cuda",
        "device_reason": "--device cuda was given",
        "gpu": "Simulated GPU",
        "reduce": "nccl",
    }
    assert done.stderr.count("1 thread per rank, on cuda (Simulated GPU)") == 1
    assert done.stderr.count("device: cuda; --device cuda was given\n") == 1
    assert done.stderr.count("warning: --threads has no effect") == 1


@simulated
def test_bench_reports_the_device(tmp_path):
    result = json.loads(Model(tmp_path).run("bench", "--device", "cuda").stdout)
    found = [result[key] for key in ["device", "device_reason", "gpu", "reduce", "rows_visited"]]
    assert found == ["cuda", "--device cuda was given", "Simulated GPU", "none", [len(Y)]]


@simulated
def test_cubins_are_cached_for_each_architecture(tmp_path):
    model = Model(tmp_path)

    def count_compilations(name, **env):
        (tmp_path / name).mkdir()
        env |= {"LEAPSHARD_CACHE": "cache", "LEAP_SIM_COUNTERS": name}
        model.check_gradient("--device", "cuda", env=env)
        return counters(tmp_path / name)[0]["compilations"]

    n_first = count_compilations("first")
    assert n_first > 0
    assert count_compilations("again") == 0
    assert count_compilations("other", LEAP_SIM_CAPABILITY="80") == n_first
    for cubin in (tmp_path / "cache").glob("*.cubin"):
        cubin.write_bytes(cubin.read_bytes()[:-100])
    assert count_compilations("damaged") == n_first
