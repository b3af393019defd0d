"""R dump files, --set, inferred sizes, --transpose, and the convert command itself."""

import gzip
import json
import math

import h5py
import numpy as np
import pytest

from support import LEAPSHARD, leapshard, run

DUMP = """# written by stan_rdump, and by dump
N <- 3L
"y" <-
c(1, -2.5e-1,
  +Inf)
down <- 2:-1; none <- integer(0)
`zeros` = double(2)
X <- structure(c(1, 2, 3, 4, 5, 6), .Dim = c(2L, 3L))
cube <- structure(1:24, dim = 2:4, dimnames = list(c("a)", 'b\\''), NULL, NULL))
named <- c(a = TRUE, `b c` = FALSE, 7:8)
one <- c(.5)
"""


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode())])
def test_r_dump(convert, pack):
    assert convert({"data": pack(DUMP.replace("\n", "\r\n"))}) == {
        "N": 3,
        "y": [1, -0.25, math.inf],
        "down": [2, 1, 0, -1],
        "none": [],
        "zeros": [0, 0],
        "X": [[1, 3, 5], [2, 4, 6]],
        "cube": np.arange(1, 25).reshape((2, 3, 4), order="F").tolist(),
        "named": [1, 0, 7, 8],
        "one": [0.5],
    }


def test_r_dump_may_hold_other_things(convert):
    text = 'title <- "a # (b"\nf <-\nfunction(x) {\n  x + 1\n}\nl <- list(a = 1,\n b = "x")\nx <- 2'
    assert convert({"data.R": text}, "real x;") == {"x": 2}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x <- structure(c(1, 2, NA, 4), .Dim = c(2, 2))", "x[1,2] is NA"),
        ("x <- structure(1:5, .Dim = c(2, 2))", "has size 2 x 2 by its .Dim, but has 5 values"),
        ('x <-\nc(1, "a")', 'line 2 has the text "a"'),
        ("x <- c(1 2)", 'line 1 has an unexpected "2"'),
        ("x <- 1 + 2", 'data.R:1: not a valid R dump: expected NAME <- VALUE, but found "+"'),
        ("x <- 1\nx <- 2", "x is given twice"),
        ("x <- c(1, 2", "the file ends within x; is it truncated?"),
        ("x <- 1\nunused <- c(1, 2", "the file ends within unused"),
        ("x <- 1\ny", "is it truncated?"),
    ],
)
def test_r_dump_refusals(convert, text, expected):
    assert expected in convert.refusal({"data.R": text}, "matrix[2, 2] x;")


def test_files_and_sets_merge_and_sizes_are_inferred(convert):
    files = {"a.json": '{"X": [[1, 2], [3, 4], [5, 6]], "t": [{"1": 1, "2": [2, 3]}]}'}
    files |= {"b.R": "z <- 4", "c.csv": "y\n7\n8\n9\n"}
    block = """int N, K, M, T; matrix[N, K] X; vector[N] y; vector[M] z; real s; vector[K] m;
               array[T] tuple(int, vector[K]) t; array[N - 3] real none;"""
    sets = ["--set", "s=.5", "--set", "m=[1,-1]"]
    given = {"X": [[1, 2], [3, 4], [5, 6]], "y": [7, 8, 9], "z": [4], "s": 0.5, "m": [1, -1]}
    derived = {"N": 3, "K": 2, "M": 1, "T": 1, "t.1": [1], "t.2": [[2, 3]]}
    assert convert(files, block, *sets, "--drop", "none") == given | derived
    for flags, expected in {
        ("--set", "z=1"): "z is given twice, in --set and in b.R",
        ("--set", "y=[1,2,3]"): "y is given twice, in --set and in c.csv",
        ("--set", "N=2"): "X has size 3 x 2, but in the program it has size 2 x 2",
        ("--set", "k=2"): "--set names k, which is not in the program's data block; did you mean K",
        ("--set", "K=2,5"): '--set K takes a number such as 0.5, or JSON such as [1,2], not "2,5"',
        ("--data", "b.R"): "the file b.R is given twice",
    }.items():
        assert expected in convert.refusal(files, block, *sets, *flags)


def test_a_size_that_cannot_be_inferred_names_the_cause(convert):
    block = "int N; vector[N] y;"
    assert "y[2] is null" in convert.refusal({"a.json": '{"y": [1, null]}'}, block)
    assert "N is missing, and cannot be inferred: variable y is missing" in convert.refusal(
        {"a.json": '{"z": 1}'}, block
    )


def test_a_transposed_matrix_is_named_and_can_be_read(convert, tmp_path):
    x = np.arange(6.0).reshape(3, 2)
    with h5py.File(tmp_path / "r.h5", "w") as file:
        file["X"], file["y"] = x.T, [1, 2, 3]
    block = "int N, K; matrix[N, K] X; vector[N] y;"
    message = convert.refusal({"r.h5": None}, block)
    assert "X has size 2 x 3, but in the program it has size 3 x 2; it looks transposed" in message
    assert message.endswith("pass --transpose X")
    assert convert({"r.h5": None}, block, "--transpose", "X")["X"] == x.tolist()


def test_integers_are_written_narrow_and_exactly(convert, tmp_path):
    with h5py.File(tmp_path / "big.h5", "w") as file:
        file["big"] = [2**62 + 1, 0]
    files = {"t.csv": "a,b,c,d\n1,200,70000,0.5\n", "big.h5": None}
    assert convert(files)["big"] == [2**62 + 1, 0]
    assert "writing out.h5: 100%" in convert.notes
    with h5py.File(tmp_path / "out.h5") as file:
        assert [file[name].dtype for name in "abcd"] == ["i1", "i2", "i4", "f8"]
    assert set(convert(files, None, "--keep", "a,c")) == {"a", "c"}
    assert set(convert(files, None, "--drop", "a,big")) == {"b", "c", "d"}
    assert "variable e is missing" in convert.refusal(files, None, "--keep", "e")


def test_nothing_is_lost(tmp_path):
    (tmp_path / "t.csv").write_text("x\n" + "0.5\n" * 50000)
    (tmp_path / "old.h5").write_text("precious")
    words = ["convert", "t.csv", "--output"]
    assert "already exists" in leapshard(*words, "old.h5", status=2, cwd=tmp_path).stderr
    result = leapshard(*words, "t.csv", "--overwrite", status=2, cwd=tmp_path)
    assert "is also an input" in result.stderr
    limited = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", LEAPSHARD, *words, "old.h5"]
    assert "File too large" in run([*limited, "--overwrite"], status=1, cwd=tmp_path).stderr
    assert (tmp_path / "old.h5").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.h5", "t.csv"]
    leapshard(*words, "old.h5", "--overwrite", cwd=tmp_path)
    assert h5py.is_hdf5(tmp_path / "old.h5")


def test_a_pipe(tmp_path):
    script = 'printf "x;y\\n0,5;1\\n" | gzip | "$0" convert /dev/stdin --output out.h5'
    run(["sh", "-c", script, LEAPSHARD], cwd=tmp_path)
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["x"][0] == 0.5


def test_a_table_and_its_conversion_give_the_density_of_their_numbers(tmp_path):
    (tmp_path / "model.stan").write_text("""
        data { int N, K, J; matrix[N, K] X; vector[N] y; array[N] int<lower=1, upper=J> g; real s; }
        parameters { vector[K] b; vector[J] a; }
        model { y ~ normal(X * b + a[g], s); }""")
    rng = np.random.default_rng(2)
    x, y, g = rng.normal(size=(101, 2)), rng.normal(size=101), rng.integers(0, 3, 101)
    rows = [f"{u};{v};{w};{'abc'[i]}\n" for (u, v), w, i in zip(x, y, g, strict=True)]
    (tmp_path / "t.csv").write_text("u;v;outcome;G\n" + "".join(rows).replace(".", ","))
    point = rng.normal(size=5)
    (tmp_path / "at.json").write_text(json.dumps([point.tolist()]))
    residuals = (y - x @ point[:2] - point[2:][g]) / 4
    expected = [*(x.T @ residuals), *np.bincount(g, residuals)]
    table = ["--data", "t.csv", "--bind", "X=u,v", "y=outcome", "--set", "s=2"]
    leapshard("convert", "model.stan", *table, "--output", "t.h5", cwd=tmp_path)
    for data in [table, ["--data", "t.h5"]]:
        words = ["logp", "model.stan", *data, "--at", "at.json", "--shards", 2]
        result = leapshard(*words, ranks=2, cwd=tmp_path)
        assert json.loads(result.stdout)[0]["gradient"] == pytest.approx(expected, rel=1e-10)
        assert result.stderr.count('in g, 1 is "a", 2 is "b", 3 is "c"') == 1
