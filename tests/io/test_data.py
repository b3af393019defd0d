"""The readers of data and points, on files as Python, R and h5py write them."""

import gzip
import json
import math

import h5py
import numpy as np
import pytest

from support import BUILD_DIR, run

READ_DATA = BUILD_DIR / "tests" / "io" / "read_data"


def read(paths, *declarations):
    result = run([READ_DATA, *paths, "--", *declarations])
    assert result.stderr == ""
    return json.loads(result.stdout)


def refusal(paths, *declarations):
    message = run([READ_DATA, *paths, "--", *declarations], status=2).stderr
    assert message.count("\n") == 1
    return message


@pytest.fixture
def text_file(tmp_path):
    def write(content, name="data.json"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def hdf5_file(tmp_path):
    def write(name="data.h5", options=None, **variables):
        with h5py.File(tmp_path / name, "w") as file:
            for key, value in variables.items():
                file.create_dataset(key, data=value, **(options or {}))
        return tmp_path / name

    return write


def test_numbers_are_rounded_as_python_rounds_them(text_file):
    rng = np.random.default_rng(1)
    doubles = rng.integers(0, 2**64, 20000, dtype=np.uint64).view(np.float64)
    texts = [repr(float(x)) for x in doubles if math.isfinite(x)]
    texts += [f"{x:.25e}" for x in rng.normal(size=5000)]
    texts += ["9007199254740993", "9007199254740993.0000001", "2.2250738585072011e-308", "5e-324"]
    texts += ["1e-400", "1e-99999999999", "2.4703282292062328e-324", "1" + "0" * 40, "1E+5"]
    path = text_file('{"x": [' + ",".join(texts) + "]}")
    got = read([path], f"real:x:{len(texts)}")["x"]
    assert [float(x) for x in got] == [float(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "declaration", "expected"),
    [
        ("[[1, 2, 3], [4, 5, 6.5]]", "real:x:2:3", [[1, 2, 3], [4, 5, 6.5]]),
        ("[[[1, 2]], [[3, 4]]]", "int:x:2:1:2", [[[1, 2]], [[3, 4]]]),
        ("[3.0, 1e3, -0, 3000000000, true, false]", "int:x:6", [3, 1000, 0, 3000000000, 1, 0]),
        ('[NaN, "NaN", "nan"]', "real:x:3", ["NaN"] * 3),
        ('[Inf, Infinity, "Inf", "Infinity", "+inf"]', "real:x:5", ["Inf"] * 5),
        ('[-Inf, -Infinity, "-Inf", "-Infinity", "-inf"]', "real:x:5", ["-Inf"] * 5),
        ("[]", "real:x:0", []),
        ("[]", "int:x:0:0", []),
        ("[]", "real:x:2:0", [[], []]),
        ("[[], []]", "real:x:2:0", [[], []]),
        ("[7]", "int:x", 7),
        ("7", "real:x:1", [7]),
        ("7", "real:x:1:1", [[7]]),
        ("7.0", "peek:x", 7),
        ("7.5", "peek:x", "NaN"),
        ("[7, 8]", "peek:x", "NaN"),
    ],
)
def test_json_values(text_file, text, declaration, expected):
    assert read([text_file('{"x": ' + text + "}")], declaration) == {"x": expected}


@pytest.mark.parametrize(
    ("text", "declaration", "expected"),
    [
        ("[1, 2]", "real:x:3", "x has size 2, but in the program it has size 3"),
        ("[1, 2]", "real:x", "x has size 2, but in the program it is a scalar"),
        ("1", "real:x:2", "x is a scalar, but in the program it has size 2"),
        ("1", "real:x:0", "x is a scalar, but in the program it has size 0"),
        ("[]", "real:x:1:1", "x has size 0, but in the program it has size 1 x 1"),
        ("[[1, 2, 3], [4, 5, 6]]", "real:x:3:2", "it has size 3 x 2; it looks transposed"),
        ("[1, 2, 3, 4]", "real:x:2:2", "the number of values is right, but not their nesting"),
        ("[[1, 2], [3, 4], [5]]", "real:x:3:2", "x[3] has size 1, but x[1] has size 2"),
        ("[[], [1]]", "real:x:2:0", "x[2] has size 1, but x[1] has size 0"),
        ("[[[1], [2]], [[3], [4, 5]]]", "real:x:2:2:1", "x[2,2] has size 2, but x[1,1] has size 1"),
        ("[[1], 2]", "real:x:2:1", "x[2] is a number"),
        ("[1, [2]]", "real:x:2", "x[2] is a list"),
        ("[[1, 2], [null, 4]]", "real:x:2:2", "x[2,1] is null"),
        ('[1, "NA"]', "real:x:2", 'x[2] is "NA"'),
        ('[1, "2"]', "real:x:2", 'x[2] is the text "2"'),
        ('[1, ""]', "real:x:2", 'x[2] is the text ""'),
        ('{"1": 2}', "real:x", "x is an object"),
        ("[[1, 2], [3, 4.1]]", "int:x:2:2", "x[2,2] is 4.1, but the program declares an int"),
        ("3.0000000000000004", "int:x", "x is 3.0000000000000004, but"),
        ("NaN", "int:x", "x is nan, but"),
        ("9007199254740993", "int:x", "too large for an int"),
        ('1, "x": 1', "int:x", "x is given twice"),
        ("[" * 33 + "]" * 33, "real:x", "x has more than 32 dimensions"),
        ("[" * 100000, "real:x", "nested more than 500 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_json_refusals(text_file, text, declaration, expected):
    path = text_file('{"x": ' + text + "}")
    message = refusal([path], declaration)
    assert message.startswith(f"{path}:")
    assert expected in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"a": 1,\r\n "x": [1, 2\r\n   3]}', ":3:4: not valid JSON: Missing a comma"),
        (b'\xef\xbb\xbf{"x": NA}', ":1:8: not valid JSON"),
        (b'{"x": [' + b"1,\n" * 100000 + b"  ?]}", ":100001:3: not valid JSON"),
        (b'{"x": [1, 2', "is it truncated? (the last variable begun is x)"),
        (b'{"x": 1}\n{"x": 2}', ":2:1: not valid JSON"),
        (b'{"x": 1}\0 2', ":1:9: not valid JSON"),
        (b'{"x": [1, 2,]}', "a comma too many"),
        (b'// counts\n{"x": 1}', "no comments"),
        (b"{'x': 1}", "double quotes"),
        (b"x,y", "must begin with {"),
        (b"", "empty"),
        (b"[1]", "expected an object of variables"),
        ('{"x": 1}'.encode("utf-16"), "save it as UTF-8"),
        (gzip.compress(b'{"x": 1}')[:-1], "the gzip file is truncated"),
    ],
    ids=range(14),
)
def test_syntax_errors(text_file, content, expected):
    assert expected in refusal([text_file(content)], "real:x")


def test_unused_variables_may_hold_anything(text_file):
    content = b"""\xef\xbb\xbf{"note": "caf\xe9", "gap": null, "ragged": [[1], [2, 3], 4],\r
        "meta": {"x": [{"x": 9}], "more": {}}, "note": 2, "x": 1.5, "labels": ["a", "b"]}"""
    assert read([text_file(content)], "real:x") == {"x": 1.5}


def test_missing_things(text_file, tmp_path):
    path = text_file('{"Sigma_y": 1}')
    assert f'sigma_y is missing from {path}; is it misspelt as "Sigma_y"' in refusal(
        [path], "real:sigma_y"
    )
    assert "no data file was given" in refusal([], "real:x")
    assert read([], "real:x:3:0") == {"x": [[], [], []]}
    assert "No such file" in refusal([tmp_path / "absent.json"])
    assert "Is a directory" in refusal([tmp_path])


def test_files_merge(text_file, hdf5_file):
    paths = [text_file('{"N": 2, "z": 0}'), hdf5_file(y=[0.5, 2], K=4, z=0)]
    assert read(paths, "peek:K", "int:N", "real:y:2") == {"K": 4, "N": 2, "y": [0.5, 2]}
    assert f"z is given twice, in {paths[0]} and in {paths[1]}" in refusal(paths, "int:z")


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", ">f8", "g"])
def test_hdf5_types(hdf5_file, dtype):
    x = np.array([[1, 0, 100], [7, 0, 3]]).astype(dtype)
    path = hdf5_file(x=x, y=x, options={"compression": "gzip", "shuffle": True, "chunks": (1, 2)})
    expected = x.astype(int).tolist()
    assert read([path], "int:x:2:3", "real:y:2:3") == {"x": expected, "y": expected}


def test_hdf5_shapes_and_refusals(hdf5_file):
    path = hdf5_file(
        name="named.json",
        one=[5],
        none=np.zeros((0, 3)),
        void=h5py.Empty("f8"),
        x=[[1, 2, 3], [4, 5.5, 6]],
        huge=np.array([1, 2**64 - 1], dtype="u8"),
        text="a",
        pair=1j,
        **{"group/inner": 1},
    )
    with h5py.File(path, "a") as file:
        file["broken"] = h5py.SoftLink("/nowhere")
    got = read([path], "int:one", "real:none:0:3", "real:void:0")
    assert got == {"one": 5, "none": [], "void": []}
    for declaration, expected in {
        "real:x:3:2": "transposed",
        "int:x:2:3": "x[2,2] is 5.5",
        "int:huge:2": "too large for an int",
        "real:text": "text holds text",
        "real:pair": "pair holds neither",
        "real:group": "group is a group",
        "real:broken": "broken is a broken link",
    }.items():
        assert expected in refusal([path], declaration)


@pytest.mark.parametrize("form", ["json", None, (2, 3, 2), (5, 1, 4)])
def test_slabs_along_each_axis(text_file, hdf5_file, form):
    x = np.arange(5 * 7 * 4).reshape(5, 7, 4) - 20
    wrong = np.where(x == 99, 0.5, x)
    if form == "json":
        path = text_file(json.dumps({"x": x.tolist(), "wrong": wrong.tolist()}))
    else:
        path = hdf5_file(x=x, wrong=wrong, options=form and {"chunks": form, "compression": "gzip"})
    for slabs in ["0/1", "0/3", "1/2", "1/4", "2/3"]:
        assert read([path], f"int/{slabs}:x:5:7:4") == {"x": x.tolist()}
    assert "wrong[5,2,4] is 0.5" in refusal([path], "int/2/3:wrong:5:7:4")


def test_text_beyond_the_memory_of_the_spool(text_file):
    n = 300_000
    x = np.stack([np.arange(n) * 0.5, -np.arange(n)], axis=1)
    k = np.arange(n) ** 2 // 10**6 * (-1) ** np.arange(n)
    path = text_file(json.dumps({"x": x.tolist(), "k": k.tolist()}))
    got = read([path], f"real/0/7001:x:{n}:2", f"int/0/9001:k:{n}")
    assert np.array_equal(got["x"], x)
    assert np.array_equal(got["k"], k)


def test_chunks_too_large_for_the_cache(hdf5_file):
    x = np.arange(5 * 3 * 2.0).reshape(5, 3, 2)
    options = {"chunks": (3, 2, 550_000), "maxshape": (None,) * 3, "compression": 1}
    assert read([hdf5_file(x=x, options=options)], "int/0/2:x:5:3:2") == {"x": x.tolist()}


def test_integer_widths(text_file, hdf5_file):
    types = {"?": 1, "i1": 1, "u1": 2, ">i2": 2, "u2": 4, "i4": 4, "u4": 8, "i8": 8, "f4": 8}
    path = hdf5_file(big=-(2**63) + 1, **{name: np.ones(2, name) for name in types})
    assert read([path], *(f"bytes:{name}" for name in types)) == types
    assert read([path], "int:big") == {"big": -(2**63) + 1}
    widths = {"-128": 1, "128": 2, "-32769": 4, "2147483648": 8, "0.5": 8}
    path = text_file(json.dumps({name: [0, float(name)] for name in widths}))
    assert read([path], *(f"bytes:{name}" for name in widths)) == widths


def test_hdf5_group(hdf5_file):
    path = hdf5_file(name="at 12:30.h5", x=1, **{"a/b/x": 2})
    assert read([path], "int:x") == {"x": 1}
    assert read([f"{path}:/a/b"], "int:x") == {"x": 2}
    assert 'has no group "/c"' in refusal([f"{path}:/c"])


def test_tuples(text_file):
    pairs = [[{"1": i, "2": [{"2": [i, j], "1": -j} for j in range(3)]}] for i in range(2)]
    path = text_file(json.dumps({"t": pairs, "u": {"1": [1, 2], "2": 0.5}, "none": []}))
    got = read([path], "int:t.1:2:1", "int:t.2.1:2:1:3", "int:t.2.2:2:1:3:2", "int:u.1:2")
    assert got == {
        "t.1": [[0], [1]],
        "t.2.1": [[[0, -1, -2]]] * 2,
        "t.2.2": [[[[i, j] for j in range(3)]] for i in range(2)],
        "u.1": [1, 2],
    }
    assert read([path], "real:u.2", "real:none.1:0") == {"u.2": 0.5, "none.1": []}
    for text, expected in {
        '[{"1": 1, "2": 2}, {"1": 1}]': "t[2] lacks a member",
        '[{"1": 1}, {"1": 1, "2": 2}]': "t[2] has a member that",
        '[{"1": 1, "1": 1}]': "t[1] has a member twice",
        '[{"1": 1}, 2]': "t[2] is a number",
        '[{"1": [1]}, {"1": [1, 2]}]': "t.1[2] has size 2",
    }.items():
        assert expected in refusal([text_file('{"t": ' + text + "}")], "int:t.1:2")


def test_damaged_hdf5(hdf5_file):
    path = hdf5_file(x=np.arange(5000.0), options={"compression": "gzip"})
    with h5py.File(path) as file:
        offset = file["x"].id.get_chunk_info(0).byte_offset
    content = path.read_bytes()
    path.write_bytes(content[:offset] + bytes(50) + content[offset + 50 :])
    assert "cannot read x, which may be damaged" in refusal([path], "real:x:5000")
    path.write_bytes(content[:-100])
    assert "truncated" in refusal([path], "real:x:5000")


def test_hdf5_filter_that_is_not_installed(tmp_path):
    path = tmp_path / "data.h5"
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (4,), "f8", compression=300, allow_unknown_filter=True)
        x.id.write_direct_chunk((0,), bytes(32))
    assert "x is compressed with filter 300" in refusal([path], "real:x:4")


@pytest.mark.parametrize(("points", "size"), [([[0.1, 2], [0, -1]], 2), ([], 3), ([[], []], 0)])
def test_points(text_file, points, size):
    result = run([READ_DATA, "--points", text_file(json.dumps(points)), size])
    assert json.loads(result.stdout) == points


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[1, 2]", "expected a list of vectors"),
        ("[[1, 2, 3]]", "size 3, but the program's unconstrained parameters have size 2"),
        ("[[1, 2], [3]]", "points[2] has size 1"),
        ('{"mu": 1}', "points is an object"),
    ],
)
def test_bad_points(text_file, text, expected):
    assert expected in run([READ_DATA, "--points", text_file(text), 2], status=2).stderr


def test_printed_strings_are_escaped(text_file):
    name = 'a"b\\c\n\x01é'
    assert read([text_file(json.dumps({name: 1}))], f"int:{name}") == {name: 1}
