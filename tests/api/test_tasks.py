"""The C interface, through client.c, on all ranks but the first."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest

from support import BUILD_DIR, SOURCE_DIR, leapshard, run

CLIENT = BUILD_DIR / "tests" / "api" / "api_client"
LIBRARY = BUILD_DIR / "libleapshard.so"
COMMON = ["output=trace.h5", "seed=3"]


def play(folder, scene, *options, ranks=2, env=None):
    """The lines of status and message. The library itself must have printed nothing."""
    command = ["env", "-u", "OPENBLAS_NUM_THREADS", CLIENT, scene, *COMMON, *options]
    result = run(command, ranks=ranks + 1, cwd=folder, env=env)
    assert result.stderr == ""
    return result.stdout.splitlines()


def posterior(path):
    with h5py.File(path) as trace:
        return {name: values[:] for name, values in trace["posterior"].items() if values.ndim > 1}


@pytest.mark.parametrize(
    ("scene", "options", "precision"),
    [("sample", [], 1 + 2), ("walk", ["shards=1", "thin=30"], 1)],
)
def test_a_density_is_summed_over_its_shards(tmp_path, scene, options, precision):
    no_compiler = {"LEAPSHARD_CC": "/nonexistent", "LEAPSHARD_CACHE": str(tmp_path / "cache")}
    assert play(tmp_path, scene, *options, env=no_compiler) == ["0 "]
    draws = posterior(tmp_path / "trace.h5")
    assert draws["b"].shape == (4, 1000, 2, 3)
    values = np.column_stack([draws["a"].reshape(-1), draws["b"].reshape(-1, 6)])
    z = (values - np.arange(7)) * np.sqrt(precision)
    np.testing.assert_allclose(z.mean(axis=0), 0, atol=0.08)
    np.testing.assert_allclose(z.std(axis=0), 1, atol=0.08)


def test_a_density_takes_initial_values_and_drops_variables(tmp_path):
    start = [[10, 20, 30], [40, 50, 60]]
    (tmp_path / "init.json").write_text(json.dumps({"b": start}))
    still = ["warmup=0", "step-size=1e-9", "max-depth=1", "draws=1"]
    assert play(tmp_path, "sample", "init=init.json", "drop=a", *still, ranks=1) == ["0 "]
    draws = posterior(tmp_path / "trace.h5")
    assert list(draws) == ["b"]
    np.testing.assert_allclose(draws["b"][:, 0], [start] * 4, atol=1e-6)


def test_a_run_that_is_asked_to_stop_resumes_with_the_same_draws(tmp_path):
    stopped, resumed = play(tmp_path, "stop", "draws=300")
    assert stopped.startswith("75 by leap_task_stop, with ")
    assert resumed == "0 "
    play(tmp_path, "sample", "output=whole.h5", "draws=300")
    np.testing.assert_equal(posterior(tmp_path / "trace.h5"), posterior(tmp_path / "whole.h5"))


def test_a_task_that_has_run_behaves_as_a_fresh_one(tmp_path):
    options = ["algorithm=hmc", "warmup=20", "draws=5"]
    first, second, refused, again = play(tmp_path, "again", *options, "seed=auto")
    assert first == second == again == "0 "
    assert refused.startswith("2 second.h5 already exists")
    with h5py.File(tmp_path / "first.h5") as one, h5py.File(tmp_path / "second.h5") as two:
        assert one.attrs["seed"] != two.attrs["seed"]
        assert one.attrs["superchains"] == 8  # which do not divide the last run's 12 chains
    assert play(tmp_path, "sample", *options, "chains=12") == ["0 "]
    np.testing.assert_equal(posterior(tmp_path / "again.h5"), posterior(tmp_path / "trace.h5"))


def test_the_check_names_the_wrong_element_of_a_gradient(tmp_path):
    right, wrong, many_right, one_of_many_wrong = play(tmp_path, "check")
    assert right == many_right == "0 "
    assert one_of_many_wrong.startswith("2 the gradient for b[2,377] is ")
    found = re.fullmatch(r"2 the gradient for b\[2,2\] is (\S+), .* give (\S+), .* is (\S+)", wrong)
    claimed, difference, position = map(float, found.groups())
    assert difference == pytest.approx(3 * (5 - position))
    assert claimed == pytest.approx(3.002 * (5 - position))
    assert list(tmp_path.iterdir()) == []


def test_a_failure_on_one_rank_reaches_all_and_the_process_goes_on(tmp_path):
    assert play(tmp_path, "fail") == [
        "2 unknown option '--drws'; did you mean --draws?",
        "2 ranks 0 and 1 were given different --draws",
        "2 --device names another device than the density's",
        "2 a parameter's name is a letter and then letters, digits and underscores, not 'c;d'",
        "2 c cannot have the size -1",
        "1 out of memory",
        "2 sample needs a communicator",
        "1 the density returned 7 on shard 1",
    ]


@pytest.fixture
def decimal_comma(tmp_path):
    """The environment of a locale that writes one half as 0,5."""
    if not shutil.which("localedef"):
        pytest.skip("needs localedef")
    source = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    (tmp_path / "source").write_text(source)
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (tmp_path / "map").write_text(f"<code_set_name> ASCII\nCHARMAP\n{characters}END CHARMAP\n")
    run(["localedef", "-c", "-f", "./map", "-i", "./source", "./comma"], cwd=tmp_path, status=None)
    env = {"LOCPATH": str(tmp_path), "LC_NUMERIC": "comma", "LC_ALL": ""}
    assert run(["printf", "%.1f", "1"], env=env).stdout == "1,0"
    return env


def test_a_program_with_data_in_memory_gives_the_commands_draws(tmp_path, decimal_comma):
    (tmp_path / "model.stan").write_text("""
        data { int N; matrix[N, 2] x; array[N] int<lower=0, upper=1> y; }
        parameters { vector[2] beta; }
        model { beta ~ normal(0, 2.5); y ~ bernoulli_logit(x * beta); }""")
    rows = range(101)
    data = {"x": [[1, n / 64] for n in rows], "y": [int(n % 3 == 0) for n in rows]}
    (tmp_path / "data.json").write_text(json.dumps(data))
    options = ["shards=2", "draws=50", "target-accept=0.85"]
    assert play(tmp_path, "program", *options, env=decimal_comma) == ["0 ", "0 "]
    words = ["model.stan", "--data", "data.json", "--seed", 3, "--output", "command.h5"]
    leapshard("sample", *words, *(f"--{option}" for option in options), ranks=2, cwd=tmp_path)
    draws = posterior(tmp_path / "command.h5")
    np.testing.assert_equal(posterior(tmp_path / "trace.h5"), draws)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["beta[2]"]["mean"] == pytest.approx(draws["beta"][..., 1].mean())


def symbols(which):
    lines = run(["nm", "--dynamic", which, LIBRARY]).stdout.splitlines()
    return {line.split()[-1].split("@")[0] for line in lines}


def test_the_library_exports_what_the_header_declares_and_the_manual_describes():
    header = (SOURCE_DIR / "src" / "include" / "leapshard.h").read_text()
    declared = set(re.findall(r"^(?!typedef)\w[\w *]*\b(leap_\w+)\(", header, re.MULTILINE))
    assert symbols("--defined-only") == declared
    manual = (SOURCE_DIR / "docs" / "api.md").read_text()
    assert {name for name in declared if f"`{name}(" not in manual} == set()


def test_the_library_neither_exits_nor_prints_nor_knows_all_the_ranks():
    used = symbols("--undefined-only")
    assert {"MPI_Comm_dup", "fprintf"} <= {name.strip("_").removesuffix("_chk") for name in used}
    forbidden = """exit _exit _Exit quick_exit atexit signal stdout stderr printf
        __printf_chk vprintf puts putchar perror setlocale chdir
        ompi_mpi_comm_world MPI_Init MPI_Init_thread MPI_Finalize"""
    assert used & set(forbidden.split()) == set()
