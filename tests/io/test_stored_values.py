"""HDF5 and netCDF files whose stored numbers are not their values, as h5py, netCDF4 and xarray
write them. Where those can read the values back, they are the reference."""

import json

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from converting import Converter

from support import BUILD_DIR, leapshard, run

Y = "int N; vector[N] y;"
K = "int N; array[N] int y;"
READ_DATA = BUILD_DIR / "tests" / "io" / "read_data"
FILE = {"d.nc": None}


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Converter(tmp_path)


def write_h5(values, dtype=None, path="d.nc", **attributes):
    with h5py.File(path, "w") as file:
        file["y"] = np.array(values, dtype)
        file["y"].attrs.update(attributes)


def write_nc(stored, dtype, size=None, fill_value=None, **attributes):
    with netCDF4.Dataset("d.nc", "w") as file:
        file.createDimension("N", size or len(stored))
        y = file.createVariable("y", dtype, ("N",), fill_value=fill_value)
        y.set_auto_maskandscale(False)
        y.setncatts(attributes)
        y[: len(stored)] = np.array(stored, dtype)


@pytest.mark.parametrize(
    ("stored", "dtype", "attributes", "expected"),
    [
        ([250, 325], "i2", {"scale_factor": 0.01, "add_offset": 10.0}, [12.5, 13.25]),
        ([250, 325], "i2", {"scale_factor": np.float32(0.01)}, [2.5, 3.25]),
        ([1, 2], "u1", {"add_offset": 1000}, [1001, 1002]),
        ([0.5, 2], "f4", {"scale_factor": 0.1}, [0.05, 0.2]),
        ([3, 4], "i2", {"scale_factor": "0.5", "missing_value": "none"}, [1.5, 2]),
        ([-1, 5], "i1", {"_Unsigned": "true"}, [255, 5]),
        ([255, 5], "u1", {"_Unsigned": "false"}, [-1, 5]),
        ([-2, 5], "i2", {"_Unsigned": "true", "scale_factor": 0.5}, [32767, 2.5]),
        ([-56, 5], "i1", {"valid_range": np.array([0, 255], "i2")}, [200, 5]),
        ([0, 100], "i2", {"scale_factor": 0.1, "add_offset": 5, "valid_range": [5.0, 15]}, [5, 15]),
        ([0.1, 0], "f4", {"valid_max": 0.1, "missing_value": [-1, 9]}, [np.float32(0.1), 0]),
        ([0, 255], "u1", {"missing_value": -9999}, [0, 255]),
        ([-127, 127], "i1", {}, [-127, 127]),
    ],
    ids=range(13),
)
@pytest.mark.parametrize("write", [write_h5, write_nc])
def test_values_are_decoded(convert, write, stored, dtype, attributes, expected):
    write(stored, dtype, **attributes)
    assert convert(FILE, Y)["y"] == pytest.approx(expected, rel=1e-15)


def test_decoded_integers_get_room(convert):
    write_h5([30, 70, 32000], "i2", scale_factor=0.1)
    assert convert(FILE, K)["y"] == [3, 7, 3200]
    write_h5([100, -100], "i1", scale_factor=1000, add_offset=1)
    assert convert(FILE, K)["y"] == convert(FILE)["y"] == [100001, -99999]
    write_h5([-1, 1], "i4", _Unsigned="true")
    assert convert(FILE, K)["y"] == [2**32 - 1, 1]
    write_h5([5, 10], "i2", scale_factor=0.1)
    assert "y[1] is 0.5, but the program declares an int" in convert.refusal(FILE, K)
    write_h5([5, 10], "i2", scale_factor=[0.1, 0.2])
    assert "its scale_factor is not one finite number" in convert.refusal(FILE, Y)


@pytest.mark.parametrize(
    ("stored", "dtype", "attributes"),
    [
        ([1, -9999], "f8", {"_FillValue": -9999}),
        ([1, 1e20], "f4", {"missing_value": 1e20}),
        ([1, -99.9], "f8", {"missing_value": np.float32(-99.9)}),
        ([1, 98], "i4", {"missing_value": [99, 98]}),
        ([1, -1], "i2", {"_FillValue": np.int16(-1), "_Unsigned": "true", "scale_factor": 2}),
        ([1, 11], "i2", {"valid_range": [0, 10], "scale_factor": 0.1}),
        ([1, -0.5], "f8", {"valid_min": 0}),
        ([1, 7], "i8", {"valid_max": 6}),
        ([1, -(2**31)], "i4", {"rhdf5-NA.OK": 1}),
    ],
    ids=range(9),
)
def test_missing_values_are_refused(convert, stored, dtype, attributes):
    write_h5(stored, dtype, **attributes)
    for block in [Y, K]:
        message = convert.refusal(FILE, block)
        assert "y[2] is" in message
        assert "Stan has no missing values" in message


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "u2", "i4", "i8", "u8"])
def test_netcdf_fills_what_was_never_written(convert, dtype):
    write_nc([1, 2], dtype, size=3)
    assert "y[3] is" in convert.refusal(FILE, Y)
    assert "y[3] is" in convert.refusal(FILE, K)


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_xarray(convert, engine):
    rng = np.random.default_rng(1)
    data = xr.Dataset(
        {
            "y": ("N", rng.normal(280, 10, 4)),
            "X": (("K", "N"), rng.normal(size=(4, 4))),
            "flag": ("N", [True, False, True, True]),
            "gap": ("N", [1, np.nan, 2, 3]),
            "when": ("N", np.array(["2020-01-01", "NaT", "2020-01-03", "2020-01-04"], "M8[ns]")),
        },
        coords={"N": [10, 20, 30, 40]},
    )
    packing = {"dtype": "i2", "scale_factor": 0.002, "add_offset": 280.0, "_FillValue": -32768}
    data.to_netcdf("d.nc", engine=engine, encoding={"y": packing}, unlimited_dims=["N"])
    block = "int N, K; vector[N] y, x; matrix[N, K] X; array[N] int flag;"
    got = convert(FILE, block, "--transpose", "X", "--bind", "x=N")
    with xr.open_dataset("d.nc", engine=engine) as back:
        assert got.pop("y") == pytest.approx(back.y.values, rel=1e-15)
    expected = {"N": 4, "K": 4, "x": [10, 20, 30, 40], "flag": [1, 0, 1, 1]}
    assert got == expected | {"X": data.X.values.T.tolist()}
    assert "pass --transpose X" in convert.refusal(FILE, block, "--bind", "x=N")
    assert np.isnan(convert(FILE, "vector[4] gap;")["gap"][1])
    assert "when[2] is" in convert.refusal(FILE, "vector[4] when;")
    data[["y"]].drop_vars("N").to_netcdf("d.nc", engine="scipy")
    assert "classic netCDF-3" in convert.refusal(FILE, Y)


def test_dimensions(convert):
    with netCDF4.Dataset("d.nc", "w") as file:
        for name, size in {"N": 3, "J": 5, "T": None, "y": 2, "x": 3, "M": 1}.items():
            file.createDimension(name, size)
        file.createVariable("y", "f8", ("N",))[:] = [1, 2, 3]
        file.createVariable("g", "i4", ("N",))[:] = [1, 4, 2]
        file.createVariable("M", "i4", ("M",))[:] = [7]
        file.createVariable("whole", "i4", ("T",))[:] = [1, 2, 3, 4]
        file.createVariable("short", "i4", ("T",))[:] = [1, 2]
    block = Y + "int J, T, M; array[N] int<lower=1, upper=J> g;"
    expected = {"N": 3, "y": [1, 2, 3], "J": 5, "T": 4, "M": 7, "g": [1, 4, 2]}
    assert convert(FILE, block) == expected
    assert convert(FILE, block, "--set", "N=3", "J=4") == expected | {"J": 4}
    assert set(convert(FILE, None, "--drop", "short")) == {"y", "g", "M", "whole"}
    assert "x is missing" in convert.refusal(FILE, "vector[3] x;")
    assert convert(FILE | {"x.json": '{"x": [4, 5, 6]}'}, "vector[3] x;") == {"x": [4, 5, 6]}
    assert "only 2 of the 4 steps" in convert.refusal(FILE, "int S; array[S] int short;")


def test_enumerations(convert):
    def write(members, values):
        write_h5(values, h5py.enum_dtype(members, "u1"))

    index = "int N, J; array[N] int<lower=1, upper=J> y;"
    write({"rain": 40, "clear": 0, "cloud": 5}, [40, 0, 5, 0])
    labels = ["clear", "cloud", "rain"]
    assert convert(FILE, index) == {"N": 4, "J": 3, "y": [3, 1, 2, 1], "y.labels": labels}
    assert convert(FILE, K)["y"] == [40, 0, 5, 0]
    assert "an enumeration of categories" in convert.refusal(FILE, Y)
    write({"FALSE": 0, "TRUE": 1, "NA": 2}, [1, 0])
    assert convert(FILE, Y)["y"] == [1, 0]
    write({"FALSE": 0, "TRUE": 1, "NA": 2}, [1, 2])
    assert "y[2] is 2, which stands for NA" in convert.refusal(FILE, K)


def test_storage_that_was_never_written(convert):
    with h5py.File("d.nc", "w") as file:
        file.create_dataset("none", (4,), "f8")
        file.create_dataset("scalar", (), "i4")
        file.create_dataset("raw", (6,), "f8", chunks=(2,), fill_time="never")[:2] = 1
        file.create_dataset("X", (4, 6), "i2", chunks=(2, 3), compression=1)[:, :3] = 1
        file.create_dataset("marked", (4,), "f8", fillvalue=-1)[:3] = 1
        file.create_dataset("grown", data=[0, 0], maxshape=(None,), chunks=(2,)).resize((5,))
        file.create_dataset("zeros", data=np.zeros((3, 5)), chunks=(2, 2), compression=1)
        file.create_dataset("outside", data=[1.0, 2, 3], external="raw.bin")
        file["linked"] = h5py.ExternalLink("other.h5", "/y")
    for block, expected in {
        "vector[4] none;": "none was never written",
        "int scalar;": "scalar was never written",
        "vector[6] raw;": "raw[3] was never written",
        "matrix[4, 6] X;": "X[1,4] was never written",
        "vector[4] marked;": "marked[4] is -1, the fill value",
        "array[5] int grown;": "grown[3] was never written",
        "vector[2] linked;": "a broken link to /y in other.h5",
    }.items():
        assert expected in convert.refusal(FILE, block)
    assert "X[4,1] was" in convert.refusal(FILE, "matrix[6, 4] X;", "--transpose", "X")
    got = convert(FILE, "matrix[3, 5] zeros; vector[3] outside;")
    assert got == {"zeros": [[0] * 5] * 3, "outside": [1, 2, 3]}
    (convert.folder / "raw.bin").write_bytes(bytes(16))
    assert "raw.bin, which is truncated" in convert.refusal(FILE, "vector[3] outside;")
    (convert.folder / "raw.bin").unlink()
    assert "raw.bin, which is missing" in convert.refusal(FILE, "vector[3] outside;")


@pytest.mark.parametrize("compression", [None, 1])
def test_any_absent_chunk_is_found_by_any_slabs(convert, compression):
    for absent in range(3):
        with h5py.File("d.nc", "w") as file:
            y = file.create_dataset("y", (8,), "f8", chunks=(3,), compression=compression)
            for i in {0, 1, 2} - {absent}:
                y[3 * i : 3 * i + 3] = i
        for thickness in [1, 2, 4, 8]:
            message = run([READ_DATA, "d.nc", "--", f"real/0/{thickness}:y:8"], status=2).stderr
            assert f"y[{3 * absent + 1}] was never written" in message


def write_virtual(path, names, size):
    layout = h5py.VirtualLayout((size,), "f8")
    for i, name in enumerate(names):
        layout[2 * i : 2 * i + 2] = h5py.VirtualSource(name, "y", (2,))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("y", layout)


def test_virtual_datasets(convert):
    (convert.folder / "sub").mkdir()
    files = {"sub/v.h5": None}
    write_virtual("sub/v.h5", ["a.h5", "/moved/b%%.h5"], 4)
    write_h5([1, 2], "f8", "sub/a.h5")
    assert "source y in /moved/b%.h5 is missing" in convert.refusal(files, Y)
    write_h5([0, 4], "i2", "sub/b%.h5")
    assert convert(files, Y)["y"] == [1, 2, 0, 4]
    for fault, expected in [
        (lambda file: file.create_dataset("z", data=[3, 4]), "no such dataset"),
        (lambda file: file.create_dataset("y", data=[3]), "has size 1, so some"),
        (lambda file: file.create_dataset("y", (2,), "f8"), "b%.h5 was never written"),
        (lambda file: file.create_dataset("y", (2,), "f8", chunks=(1,)), "y[1] in /moved"),
        (lambda file: file.create_dataset("y", data=[3, -9], fillvalue=-9), "y[4] is -9"),
        (
            lambda file: file.create_dataset("y", data=[3, 4]).attrs.create("add_offset", 1),
            "packed",
        ),
    ]:
        with h5py.File("sub/b%.h5", "w") as file:
            fault(file)
        assert expected in convert.refusal(files, Y)
    write_virtual("sub/b%.h5", ["gone.h5"], 2)
    assert "source y in gone.h5 is missing" in convert.refusal(files, Y)
    write_virtual("sub/v.h5", ["a.h5"], 3)
    assert "y[3] is missing: the virtual dataset maps no source" in convert.refusal(files, Y)


def test_virtual_datasets_that_grow(convert):
    def write(*mappings):
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
        for i, name in enumerate(mappings):
            space.select_hyperslab((2 * i,), (h5py.h5s.UNLIMITED,), (2 * len(mappings),), (2,))
            creation.set_virtual(space, name, b"y", h5py.h5s.create_simple((2,)))
        with h5py.File("d.nc", "w") as file:
            h5py.h5d.create(file.id, b"y", h5py.h5t.IEEE_F64LE, space, dcpl=creation)

    for i, name in enumerate(["a0", "a1", "b0", "b1"]):
        write_h5([i, i], "f8", name)
    write(b"a%b", b"b%b")
    assert convert(FILE, Y)["y"] == [0, 0, 2, 2, 1, 1, 3, 3]
    (convert.folder / "a1").unlink()
    assert "source y in a1 is missing" in convert.refusal(FILE, Y)
    write(b"a%b")
    assert convert(FILE, Y)["y"] == [0, 0]
    write_h5([3, 3], "f8", "a30")
    assert "number 1 is missing, although there is the later y in a30" in convert.refusal(FILE, Y)
    write(b"c%b")
    assert "source y in c0 is missing" in convert.refusal(FILE, Y)


def test_a_source_that_is_being_written(convert, monkeypatch):
    write_h5([1, 2], "f8", "a.h5")
    write_virtual("d.nc", ["a.h5"], 2)
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    with h5py.File("a.h5", "a", locking=True):
        assert convert(FILE, Y)["y"] == [1, 2]
        in_library = run([READ_DATA, "d.nc", "--", "real:y:2"], status=2)
        assert "set HDF5_USE_FILE_LOCKING=FALSE" in in_library.stderr


def test_a_source_that_is_data_too(convert, monkeypatch):
    write_h5([1, 2], "f8", "a.h5")
    with h5py.File("a.h5", "a") as file:
        file["x"] = [3, 4]
    write_virtual("d.nc", ["a.h5"], 2)
    with h5py.File("d.nc", "a") as file:
        file.move("y", "z")
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    got = convert({**FILE, "a.h5": None}, "vector[2] z, x;")
    assert (got["z"], got["x"]) == ([1, 2], [3, 4])


def test_more_sources_than_may_be_open(convert):
    names = [f"{i}.h5" for i in range(300)]
    for i, name in enumerate(names):
        write_h5([2 * i, 2 * i + 1], "f8", name)
    write_virtual("d.nc", names, 600)
    command = ["prlimit", "--nofile=280", READ_DATA, "d.nc", "--"]
    assert json.loads(run([*command, "real/0/50:y:600"]).stdout)["y"] == list(range(600))
    assert "Too many open files" in run([*command, "real:y:600"], status=2).stderr


def test_a_pandas_store(convert):
    with h5py.File("d.nc", "w") as file:
        file.create_group("frame").attrs["pandas_type"] = "frame"
        file["frame/block0_values"] = [[1.0]]
    assert "is a pandas store" in convert.refusal(FILE, Y)
    assert "is a pandas store" in convert.refusal({"d.nc:/frame": None}, Y)


def test_shards_decode_alike_and_fail_together(convert):
    program = """data { int N; vector[N] y; } parameters { real a; }
                 model { target += -0.5 * dot_self(y - a); }"""
    (convert.folder / "m.stan").write_text(program)
    (convert.folder / "at.json").write_text("[[0]]")
    words = ["logp", "m.stan", "--data", "d.nc", "--at", "at.json", "--shards", 2]
    write_nc(range(100), "i1", fill_value=-1, scale_factor=2.5, add_offset=1000)
    got = json.loads(leapshard(*words, ranks=2).stdout)
    assert got[0]["gradient"] == [2.5 * 4950 + 100_000]
    write_nc(range(99), "i1", size=100, fill_value=-1, scale_factor=2.5, add_offset=1000)
    assert leapshard(*words, ranks=2, status=2).stderr.count("y[100] is -1, its _FillValue") == 1
