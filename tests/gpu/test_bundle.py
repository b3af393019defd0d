"""The hardware check's bundle, on the simulated device, in a root without MPI, HDF5 or Python."""

import contextlib
import gzip
import json
import math
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import BUILD_DIR, SIMULATE, SOURCE_DIR, WORKLOADS, run

HARDWARE = SOURCE_DIR / "tests/gpu/hardware"
sys.path.insert(0, str(HARDWARE))
import correctness  # noqa: E402
import node  # noqa: E402
import speed  # noqa: E402

PYTHON = Path("/usr/bin/python3")
UNSHARE = ["unshare", "--map-root-user", "--mount"]
# Covers each path before "--", in the mount namespace alone, and runs what follows.
HIDE = """
while [ "$1" != -- ]; do
    if [ -d "$1" ]; then mount -t tmpfs none "$1"; else mount --bind /dev/null "$1"; fi || exit 98
    shift
done
shift
exec "$@"
"""
ABSENT = {
    "/usr/lib/x86_64-linux-gnu": "openmpi pmix* hwloc hdf5 libmpi.* libopen-* libmca_* libpmix.* "
    "libhwloc.* libevent_* libhdf5_openmpi*.so.* libcurl.* libgomp.so.* openblas-*",
    "/usr/lib": "python3*",
    "/usr/bin": "python3 mpirun orted",
    "/usr/share": "openmpi",
    "/etc": "openmpi",
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    if not PYTHON.exists():
        pytest.skip(f"the bundle carries {PYTHON}, which is missing")
    folder = tmp_path_factory.mktemp("bundle")
    run([PYTHON, "-B", HARDWARE / "pack.py", BUILD_DIR, folder / "packed"])
    return (folder / "packed").rename(folder / "moved elsewhere")


@pytest.fixture(scope="module")
def bare():
    """The start of a command line that runs the rest in the bare root."""
    if not shutil.which("unshare") or run([*UNSHARE, "true"], status=None).returncode != 0:
        pytest.skip("no privilege to make a mount namespace")
    paths = {
        path.resolve()
        for folder, patterns in ABSENT.items()
        for pattern in patterns.split()
        for path in Path(folder).glob(pattern)
        if path.exists()
    }
    outermost = sorted(path for path in paths if not paths & set(path.parents))
    return [*UNSHARE, "sh", "-c", HIDE, "sh", *outermost, "--", "env", "PATH=/usr/bin:/bin"]


@pytest.fixture(scope="module")
def check(bundle, bare):
    if run([SIMULATE, "true"], status=None).returncode == 77:
        pytest.skip("no simulated GPU in this build")

    def run_check(*options, status=0, env=None):
        command = [*bare, SIMULATE, bundle / "bin/check", *options]
        return run(command, status=status, env=env, timeout_s=500)

    return run_check


def verdicts(report):
    rows = re.findall(r"^  (ok|FAILED|NOT RUN|unverified|missed) +(.+?)  +(.*)", report, re.M)
    return [(name, verdict) for verdict, name, _ in rows]


def test_the_bundle_is_small_and_has_no_links(bundle):
    files = [path for path in bundle.rglob("*") if not path.is_dir()]
    assert sum(path.stat().st_size for path in files) < 50e6
    assert not any(path.is_symlink() for path in files)


def test_the_bundle_holds_every_library_that_it_loads(bundle):
    loader, path = bundle / "lib/system/ld-linux-x86-64.so.2", f"{bundle}/lib:{bundle}/lib/system"
    for file in [*bundle.glob("libexec/*[!h]"), *bundle.glob("lib/*/*.so")]:
        found = re.findall(
            r"=> (.*) \(", run([loader, "--library-path", path, "--list", file]).stdout
        )
        assert all(library.startswith(str(bundle)) for library in found), file


def test_the_root_is_bare(bare):
    for command in ([BUILD_DIR / "leapshard"], ["mpirun"], [PYTHON]):
        assert run([*bare, *command, "--version"], status=None).returncode in (126, 127)


@pytest.mark.parametrize("node_glibc", ["2.28", "2.99"])
def test_two_ranks_sample_with_the_newer_c_library(bundle, bare, tmp_path, node_glibc):
    """Stand-ins say which glibc the node has, and record what the compiler is started with."""
    scripts = {
        "getconf": f"echo glibc {node_glibc}",
        "cc": f'env >{tmp_path}/env; cat /proc/$PPID/maps >{tmp_path}/maps; exec /usr/bin/cc "$@"',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    settings = [f"PATH={tmp_path}:/usr/bin:/bin", f"LEAPSHARD_CACHE={tmp_path}", "LD_LIBRARY_PATH="]
    trace, leapshard = tmp_path / "trace.h5", bundle / "bin/leapshard"
    sample = [leapshard, "sample", WORKLOADS / "returns.stan", "--output", trace, "--seed", 1]
    options = ["--data", WORKLOADS / "returns.data.json", "--device", "cpu"]
    run([*bare, *settings, bundle / "bin/mpirun", "-n", 2, *sample, *options])
    summary = json.loads(run([*bare, leapshard, "summary", trace, "--format", "json"]).stdout)
    answers = json.loads(gzip.decompress((WORKLOADS / "returns.json.gz").read_bytes()))
    correctness.compare_posteriors(summary, answers["posterior"], "CmdStan's")
    assert not re.search(r"^LD_\w+=.*moved elsewhere", (tmp_path / "env").read_text(), re.M)
    assert ("lib/system/libc.so.6" in (tmp_path / "maps").read_text()) == (node_glibc == "2.28")


def test_the_check_passes_and_claims_nothing_of_hardware(check):
    report = check("--workloads", "lognormal").stdout
    assert verdicts(report) == [
        ("lognormal", "ok"),
        ("lognormal", "ok"),
        ("lognormal, wide", "ok"),
        ("row-long output", "ok"),
        ("MPI across ranks", "ok"),
        ("NCCL across ranks", "unverified"),
        ("lognormal memcheck", "unverified"),
        ("lognormal racecheck", "unverified"),
        ("lognormal synccheck", "unverified"),
        ("lognormal pass", "unverified"),
        ("lognormal gradients", "ok"),
        ("lognormal NumPyro", "unverified"),
    ]
    assert "SIMULATED" in report
    assert "through a stand-in for NCCL" in report
    assert not re.search(r"\d ?(m?s\b|GB/s|%)", report)


def test_the_goals_are_not_judged_on_a_simulated_device(check):
    report = check("--parts", "goals").stdout
    assert dict(verdicts(report)) == {
        "logistic pass": "unverified",
        "logistic gradients": "ok",
        "logistic bandwidth": "unverified",
        "logistic GPU busy": "unverified",
        "logistic NumPyro": "unverified",
    }
    assert not re.search(r"\d ?(m?s\b|GB/s|%)", report)


def test_one_gpu_leaves_nccl_unverified(check):
    report = check("--parts", "ranks", "--workloads", "lognormal", env={"LEAP_SIM_DEVICES": "1"})
    assert verdicts(report.stdout) == [
        ("MPI across ranks", "ok"),
        ("NCCL across ranks", "unverified"),
    ]
    assert "two GPUs" in report.stdout


def test_a_wrong_gradient_fails(check, bundle):
    path = bundle / "share/workloads/lognormal.json.gz"
    original = path.read_bytes()
    answers = json.loads(gzip.decompress(original))
    answers["points"][-1]["gradient"][1] *= 1 + 1e-5
    path.write_bytes(gzip.compress(json.dumps(answers).encode()))
    try:
        report = check("--parts", "gradients", "--workloads", "lognormal", status=1).stdout
    finally:
        path.write_bytes(original)
    assert verdicts(report) == [("lognormal", "FAILED")]
    assert "gradient[2]" in report


def test_the_budget_ends_a_command_that_hangs(check, tmp_path):
    (tmp_path / "cc").write_text("#!/bin/sh\nexec sleep 1000\n")
    (tmp_path / "cc").chmod(0o755)
    settings = {"LEAPSHARD_CC": str(tmp_path / "cc"), "LEAPSHARD_CACHE": str(tmp_path)}
    done = check("--budget", 11, status=None, env=settings)
    # On a busy machine the budget may end before the first check.
    assert done.returncode in (2, 3)
    assert "the budget" in done.stdout + done.stderr
    assert "ok" not in dict(verdicts(done.stdout)).values()


@pytest.mark.parametrize(
    "wrong", [[[1, "NaN"], [1e-200, 0]], [[1, 2], [1e-200, 1e-9]], [[1, "Inf"], [0, 0]]]
)
def test_a_wrong_value_fails(wrong):
    right = {"z": [[1, 2], [1e-200, 0]], "missing": "NaN"}
    assert correctness.compare_values(right, right) == 0
    with pytest.raises(node.Failed, match="of z is"):
        correctness.compare_values(right | {"z": wrong}, right)


def test_no_device_is_a_refusal(check):
    assert "CUDA_ERROR_NO_DEVICE" in check(status=2, env={"LEAP_SIM_DEVICES": "0"}).stderr


@pytest.mark.parametrize(
    "change", [{"lp": 2.001}, {"lp": "NaN"}, {"gradient": [1, "NaN"]}, {"gradient": [1, 3.001]}]
)
def test_points_that_differ_are_refused(change):
    wanted = [{"lp": 10, "gradient": [0, 0]}, {"lp": 12, "gradient": [1, 3]}]
    got = [{"lp": 0, "gradient": [0, 0]}, {"lp": 2, "gradient": [1, 3]}]
    assert correctness.compare_points(got, wanted, "theirs", 1e-7) == 0
    with pytest.raises(node.Failed):
        correctness.compare_points([got[0], got[1] | change], wanted, "theirs", 1e-7)


@pytest.mark.parametrize(
    "change",
    [{"mean": 0.2}, {"sd": 1.2}, {"mean": "NaN"}, {"r_hat": 1.5}, {"q5": 1.6, "mean": 1.6}],
)
def test_posteriors_that_differ_are_refused(change):
    wanted = {"x": {"mean": 0, "sd": 1, "mcse_mean": 0.02}}
    got = {"mean": 0.05, "sd": 1, "q5": -1.6, "q95": 1.6, "r_hat": 1, "ess_bulk": 2500}
    got |= {"mcse_mean": 0.02, "mcse_sd": 0.02}
    z = correctness.compare_posteriors({"x": got}, wanted, "theirs")
    assert z == pytest.approx(0.05 / math.hypot(0.02, 0.02))
    with pytest.raises(node.Failed):
        correctness.compare_posteriors({"x": got | change}, wanted, "theirs")


def test_idle_time_within_a_run_counts_and_that_around_it_does_not():
    ramp = [30] * speed.SAMPLES_PER_S
    during = [100] * 30 + [0] * 10
    assert speed.busy_fraction([0] * 50 + ramp + during + ramp + [30] + [0] * 50) == 0.75
    with pytest.raises(node.Unverified):
        speed.busy_fraction([0] * 50)


def test_bandwidth_is_judged_by_the_slower_pass(tmp_path):
    gpu = SimpleNamespace(is_simulated=False, copy_bytes_per_s=4.04e12)
    benchmark = speed.Benchmark(SimpleNamespace(gpu=gpu, scratch=tmp_path), "logistic")
    # 4.04 GB at 4.04 TB/s take 1 ms.
    benchmark.pass_s = {1: 1e-3, 4: 1.2e-3}
    assert "100.0% with 1 and 83.3% with 4" in benchmark.bandwidth()
    benchmark.pass_s[4] = 2e-3
    with pytest.raises(speed.Missed, match=r"50\.0% with 4"):
        benchmark.bandwidth()


@pytest.mark.parametrize(
    ("status", "log", "outcome"),
    [
        (0, "ERROR SUMMARY: 0 errors", None),
        (99, "Invalid __global__ write of size 8\nERROR SUMMARY: 10 errors", node.Failed),
        (1, "ERROR SUMMARY: 0 errors", node.Failed),
        (0, "Target application terminated before first instrumented API call", node.Failed),
        (99, "Error: Device not supported. Please refer to", node.Unverified),
    ],
)
def test_only_a_watched_and_clean_run_passes_the_sanitizer(
    tmp_path, monkeypatch, status, log, outcome
):
    def pretend(command, must_succeed):
        command[command.index("--log-file") + 1].write_text(log)
        return SimpleNamespace(returncode=status, args="", stderr="")

    monkeypatch.setattr(correctness, "find_tool", lambda name: name)
    real = SimpleNamespace(gpu=SimpleNamespace(is_simulated=False), scratch=tmp_path, run=pretend)
    with pytest.raises(outcome) if outcome else contextlib.nullcontext():
        assert "nothing found" in correctness.sanitizer(real, "logistic", "memcheck")
