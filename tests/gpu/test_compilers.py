"""The generated CUDA and the sampler's kernels, through NVIDIA's real NVRTC, ptxas and nvcc."""

import functools
import json
import re
import sys

import floors
import pytest
import toolkit
from toolkit import WORKLOAD_NAMES, emit, nvrtc

from support import SOURCE_DIR, WORKLOADS, run

sys.path.insert(0, str(SOURCE_DIR / "tests/compiler"))
sys.path.insert(0, str(SOURCE_DIR / "tests/gpu/hardware"))
import programs
import test_gradients as formulas
from correctness import PREDICTING

pytestmark = pytest.mark.skipif(not toolkit.NVRTC.is_file(), reason="no NVRTC")
ARCHITECTURES = (80, 90)
KERNELS = SOURCE_DIR / "kernels"
OTHER_FILES = [*SOURCE_DIR.glob("jobs/examples/**/*.stan"), *SOURCE_DIR.glob("tests/golden/*.stan")]


@pytest.fixture(scope="module")
def data_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return functools.cache(lambda workload: toolkit.full_shape_data(workload, folder))


def kernels_of(source, architecture, *arguments):
    compiled = nvrtc(source, architecture, *arguments)
    assert compiled.cubin.startswith(b"\x7fELF")
    assert f".target sm_{architecture}" in compiled.ptx
    assert "warning" not in compiled.log, compiled.log
    return compiled.kernels


def compile_model(source):
    """Returns the row kernels, for each architecture."""
    found = {}
    for architecture in ARCHITECTURES:
        kernels = kernels_of(source, architecture)
        assert kernels.keys() >= {"leap_prologue", "leap_epilogue"}
        found |= {(architecture, k): v for k, v in kernels.items() if k.startswith("leap_rows")}
    return found


def compile_text(folder, program, data, n_chains):
    (folder / "model.stan").write_text(program)
    (folder / "data.json").write_text(json.dumps(data))
    compile_model(emit("cuda", folder / "model.stan", folder / "data.json", n_chains))


@pytest.mark.parametrize("n_chains", [1, 4])
@pytest.mark.parametrize("workload", WORKLOAD_NAMES)
def test_workloads_compile_and_their_row_kernels_do_not_spill(data_of, workload, n_chains):
    rows = compile_model(
        emit("cuda", WORKLOADS / f"{workload}.stan", data_of(workload)[0], n_chains)
    )
    assert bool(rows) == (workload != "power")
    assert {name: kernel for name, kernel in rows.items() if kernel.spill_bytes} == {}


def test_a_rows_additions_do_not_wait_for_memory(data_of):
    """They would if ptxas could not tell that their addresses are in global memory."""
    source = emit("cuda", WORKLOADS / "crossed.stan", data_of("crossed")[0], 1)
    additions = re.findall(r"\b(?:atom|red)\.(\S*)add\.(\w+)", nvrtc(source, 90).ptx)
    assert set(additions) == {("global.", "f64"), ("global.", "u64")}


@pytest.mark.parametrize("model", sorted(OTHER_FILES), ids=lambda path: path.stem)
def test_examples_and_golden_programs_compile(model):
    data = model.with_suffix(".json")
    compile_model(emit("cuda", model, data if data.exists() else None, 4))


@pytest.mark.parametrize(("number", "case"), list(enumerate(formulas.CASES)))
def test_the_gradient_tests_programs_compile(tmp_path, number, case):
    functions, model, _ = formulas.CASES[case]
    data = {name: value.tolist() for name, value in formulas.make_data(21).items()}
    program = formulas.make_program(functions, model)
    compile_text(tmp_path, program, data | {"N": 21, "Z": 0}, (1, 4)[number % 2])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_kernels_of_a_draw_compile(tmp_path, architecture):
    (tmp_path / "model.stan").write_text(PREDICTING)
    kernels = kernels_of(emit("cuda", tmp_path / "model.stan", None, 1), architecture)
    assert kernels.keys() >= {"leap_draw_9", "leap_gather", "leap_fill", "leap_add_wide_sums"}


@pytest.mark.parametrize("seed", range(2))
def test_random_programs_compile(tmp_path, seed):
    program = programs.generate(seed)
    compile_text(tmp_path, str(program), program.data_file(), (1, 4)[seed % 2])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_sampler_compiles(architecture):
    headers = {str(h.relative_to(SOURCE_DIR)): h.read_text() for h in KERNELS.rglob("*.h")}
    headers |= dict.fromkeys(("stdint.h", "stdbool.h", "stddef.h", "math.h", "string.h"), "")
    source = (KERNELS / "sampler/sampler.cu").read_text()
    assert "leap_advance" in kernels_of(source, architecture, ["--fmad=false"], headers)


@pytest.mark.skipif(not toolkit.NVCC, reason="no nvcc")
@pytest.mark.parametrize("workload", ["crossed", "decay"])
def test_nvcc_accepts_the_printed_file(tmp_path, data_of, workload):
    source = emit("cuda", WORKLOADS / f"{workload}.stan", data_of(workload)[0], 1)
    (tmp_path / "model.cu").write_text(source)
    done = run([toolkit.NVCC, "-cubin", "-arch=sm_90", "model.cu"], cwd=tmp_path)
    assert done.stderr == ""
    assert b"leap_rows_0" in (tmp_path / "model.cubin").read_bytes()


def test_a_spill_would_be_seen():
    source = """extern "C" __global__ void hungry(double *x, int n) {
        double sums[40] = {};
        for (int i = 0; i < n; i++)
            for (int k = 0; k < 40; k++) sums[k] += x[40 * i + k];
        for (int k = 0; k < 40; k++) x[k] = sums[k];
    }"""
    assert nvrtc(source, 90).kernels["hungry"].spill_bytes == 0
    assert nvrtc(source, 90, ["--maxrregcount=32"]).kernels["hungry"].spill_bytes > 0


def test_the_table_counts_what_a_regression_must_do(data_of):
    """A row has 50 predictors and an outcome, and each chain multiplies and adds each predictor
    on the way forward and again on the way back."""
    data, sizes = data_of("logistic")
    cost = floors.RowCost(emit("ir", WORKLOADS / "logistic.stan", data, 4), sizes, 4, per_call=0)
    assert cost.bytes == 8 * 50 + 4
    assert 4 * 200 <= cost.operations <= 4 * 215
