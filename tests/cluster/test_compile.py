"""`compile` on a login node, and runs on nodes that have no compiler."""

import json
import platform
import re

import h5py
import numpy as np
import pytest
from site_model import Model, check_gradient, check_posterior, simulated

from support import LEAPSHARD, SIMULATE, SOURCE_DIR, leapshard, run

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs two instruction sets")
SETS = ["avx512", "avx2", "sse2"] if platform.machine() == "x86_64" else ["neon"]
NO_COMPILER = {"LEAPSHARD_CC": "/no/such/cc"}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """The model, and the environment of a node without a compiler. The login node has the
    narrowest CPU, and its data have other rows: more than it could hold."""
    folder = tmp_path_factory.mktemp("filled")
    model, env = Model(folder), {"LEAPSHARD_CACHE": str(folder / "cache")}
    with h5py.File(folder / "huge.h5", "w") as file:
        file["N"] = 2**40
        file.create_dataset("y", shape=(2**40,), dtype=np.float64, chunks=(1024,))
    words = ["compile", model.program, "--data", folder / "huge.h5"]
    done = leapshard(*words, env=env | {"LEAPSHARD_SIMD": SETS[-1]}, timeout_s=300)
    assert done.stdout.startswith(f"cache: {folder / 'cache'}\nsimd: {' '.join(SETS)}\ngpu: none")
    return model, env | NO_COMPILER


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (None, ["--threads", 1]),
        (None, ["--threads", 2]),
        (4, ["--shards", 1]),
        (2, ["--shards", 2]),
    ],
)
@pytest.mark.parametrize("has_init", [False, True])
def test_any_layout_finds_its_code(filled, tmp_path, ranks, flags, has_init):
    model, env = filled
    (tmp_path / "init.json").write_text('{"mu": 1}')
    init = ["--init", tmp_path / "init.json"] if has_init else []
    output = ["--output", tmp_path / "trace.h5", "--seed", 1, "--draws", 200, "--warmup", 100]
    leapshard("sample", *model.inputs, *output, *flags, *init, ranks=ranks, env=env)
    check_posterior(tmp_path / "trace.h5", 4, 200)


@on_x86
def test_unlike_cpus_in_one_job_each_get_their_own_code(filled):
    model, env = filled
    words = [LEAPSHARD, *model.logp_words, "--shards", 2]
    done = run(
        [*words, ":", "-n", 1, "env", "LEAPSHARD_SIMD=sse2", *words],
        ranks=1,
        env=env | {"LD_DEBUG": "files"},
    )
    check_gradient(done.stdout)
    loaded = set(re.findall(r"calling init: \S*/cache/(\w+\.so)", done.stderr))
    assert len(loaded) == (1 if "on cpu (sse2)" in done.stderr else 2)


def test_a_miss_names_the_command_that_mends_it(tmp_path):
    """This program has no starting point, and a build of its own says which line is to blame."""
    program = "data { int N; }\nparameters { real mu; }\nmodel {\n target += log(-exp(mu));\n}"
    model, env = Model(tmp_path, program), {"LEAPSHARD_CACHE": str(tmp_path / "cache")}
    words = ["sample", *model.inputs, "--output", model.trace, "--chains", 1]
    said = leapshard(*words, env=env | NO_COMPILER, status=1).stderr
    advice = re.search(r"leapshard compile MODEL --data FILE\.\.\. (--simd \w+)$", said)
    assert advice, said
    leapshard("compile", *model.inputs, "--chains", 1, *advice[1].split(), env=env)
    assert "model.stan:4:" in leapshard(*words, env=env | NO_COMPILER, status=2).stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--simd", "avx3"], f"--simd takes {', '.join(SETS)}, not 'avx3'"),
        (["--gpu", "sm_90", "--device", "cpu"], "--gpu and --device cpu contradict"),
        pytest.param(["--gpu", "h100"], "such as sm_90, not 'h100'", marks=simulated),
        pytest.param(["--gpu", "sm_70"], "from sm_80 on", marks=simulated),
    ],
)
def test_wrong_targets_are_refused(tmp_path, flags, said):
    assert said in leapshard("compile", *Model(tmp_path).inputs, *flags, status=2).stderr


@simulated
def test_gpu_nodes_need_no_nvrtc_and_the_login_node_no_driver(tmp_path):
    model = Model(tmp_path)
    env = {"LEAPSHARD_CACHE": str(tmp_path / "cache"), "LEAPSHARD_SIMD": SETS[-1]}

    def on_node(capability, *words, status=0):
        node = {"LEAP_SIM_WITHOUT": "nvrtc", "LEAP_SIM_CAPABILITY": capability}
        words = [SIMULATE, LEAPSHARD, *words, "--device", "cuda", "--chains", 1]
        return run(words, env=env | node | NO_COMPILER, status=status)

    flags = ["--device", "cuda", "--chains", 1, "--simd", SETS[-1], "--gpu", "sm_80,sm_90"]
    words = [SIMULATE, LEAPSHARD, "compile", *model.inputs, *flags]
    done = run(words, env=env | {"LEAP_SIM_WITHOUT": "driver,nccl"}, timeout_s=300)
    assert "gpu: sm_80 sm_90, for drivers of CUDA 1" in done.stdout

    check_gradient(on_node("80", *model.logp_words).stdout)
    (tmp_path / "init.json").write_text(json.dumps({"mu": 1}))
    flags = ["--output", model.trace, "--init", tmp_path / "init.json", "--seed", 1]
    on_node("90", "sample", *model.inputs, *flags, "--warmup", 100, "--draws", 200)
    check_posterior(model.trace, 1, 200)
    said = on_node("86", *model.logp_words, status=2).stderr
    assert "no NVRTC" in said
    assert "leapshard compile MODEL --data FILE... --gpu sm_86" in said


def test_dropped_variables_and_arrays_of_ints_are_planned_as_in_a_run(tmp_path):
    example = SOURCE_DIR / "jobs" / "examples" / "sensors"
    inputs = [f"{example}.stan", "--data", f"{example}.json", "--drop", "noise", "--chains", 1]
    env = {"LEAPSHARD_CACHE": str(tmp_path / "cache"), "LEAPSHARD_SIMD": SETS[-1]}
    leapshard("compile", *inputs, "--simd", SETS[-1], env=env)
    output = ["--output", tmp_path / "trace.h5", "--shards", 2, "--draws", 10, "--warmup", 10]
    leapshard("sample", *inputs, *output, ranks=2, env=env | NO_COMPILER)
    with h5py.File(tmp_path / "trace.h5") as file:
        assert "gain" in file["posterior"]
        assert "noise" not in file["posterior"]


@pytest.mark.parametrize("n_compiled_groups", [1100, 20])
def test_local_group_effects_need_no_compiler_and_nor_does_resuming(tmp_path, n_compiled_groups):
    (tmp_path / "m.stan").write_text(
        "data { int N, J; vector[N] y; array[N] int g; } parameters { vector[J] u; }"
        "model { u ~ std_normal(); y ~ normal(u[g], 1); }"
    )
    for name, n_groups in {"login.h5": n_compiled_groups, "run.h5": 1100}.items():
        with h5py.File(tmp_path / name, "w") as file:
            groups = np.repeat(np.arange(n_groups) + 1, 2)
            file.update(N=groups.size, J=n_groups, y=np.zeros(groups.size), g=groups)
    inputs = [tmp_path / "m.stan", "--chains", 1, "--no-collapse", "--data"]
    env = {"LEAPSHARD_CACHE": str(tmp_path / "cache"), "LEAPSHARD_SIMD": SETS[-1]}
    leapshard("compile", *inputs, tmp_path / "login.h5", "--simd", SETS[-1], env=env)
    words = [*inputs, tmp_path / "run.h5", "-o", tmp_path / "t.h5", "--resume", "--warmup", 5]
    for draws in [2, 4]:
        leapshard("sample", *words, "--shards", 2, "--draws", draws, ranks=2, env=env | NO_COMPILER)
    with h5py.File(tmp_path / "t.h5") as file:
        assert file["posterior/u"].shape == (1, 4, 1100)
        assert "local_variables" in file["adaptation"]
