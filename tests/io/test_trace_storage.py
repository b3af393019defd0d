"""How a trace lies on the disk: checksums, packed ints and the writes that make it."""

import ctypes
import json
import re
import shutil

import arviz
import h5py
import numpy as np
import pytest
import xarray

from support import BUILD_DIR, LEAPSHARD, SANITIZED, leapshard, run

WRITE_TRACE = BUILD_DIR / "tests" / "io" / "write_trace"
unshimmed = pytest.mark.skipif(SANITIZED, reason="the sanitizers must be loaded first")

PROGRAM = """
parameters { real a; }
model { a ~ std_normal(); }
generated quantities {
  vector[600] log_lik = a * linspaced_vector(600, 0.1, 0.2);
  array[3] int k = poisson_rng([1, 100, 1e6]);
}
"""


def write(path, n_chains, n_draws, mode, *variables, **options):
    run([WRITE_TRACE, path, n_chains, n_draws, mode, *variables], **options)


def expected(n_chains, n_draws, offset, shape):
    """As write_trace.c says."""
    base = 1e10 * np.arange(n_chains)[:, None] + 1e5 * np.arange(n_draws)
    return np.add.outer(base, offset + np.arange(np.prod(shape)).reshape(shape))


def traffic(folder, *command, ranks=None):
    """The offsets and sizes of the reads, and of the writes, of traces in the folder."""
    shim = ["env", f"LD_PRELOAD={BUILD_DIR}/tests/mpi/libfile_system.so", "LEAP_TEST_TRAFFIC=1"]
    lines = re.findall(
        r"traffic (\w+) (\d+) (\d+) (\S+)", run([*shim, *command], ranks=ranks).stderr
    )
    ours = [line for line in lines if line[3].startswith(str(folder))]
    return [
        np.array([line[1:3] for line in ours if line[0] == call], int).reshape(-1, 2).T
        for call in ("read", "write")
    ]


def read_checksums(file, name):
    """HDF5 takes an object's address for a reference to it."""
    own, address = file[name].attrs["checksums"]
    assert own == h5py.h5o.get_info(file[name].id).addr
    with h5py.File("scratch", "w", driver="core", backing_store=False) as scratch:
        holder = scratch.create_dataset("r", (1,), h5py.ref_dtype)
        holder.id.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([address]), h5py.h5t.STD_REF_OBJ)
        return file[holder[0]][()]


def mix(position, bits):
    z = (bits + (position + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def compute_checksums(values, width):
    """As docs/formats.md defines them, for a vector whose tiles have that width."""
    xxh64 = ctypes.CDLL("libxxhash.so.0").XXH64
    xxh64.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    xxh64.restype = ctypes.c_uint64
    for chain, draw in np.ndindex(values.shape[:2]):
        for tile in range(0, values.shape[2], width):
            for first in range(tile, tile + width, 256):
                block = values[chain, draw, first : min(first + 256, tile + width)].tobytes()
                seed = mix(first, mix(draw, chain))
                yield xxh64(block, len(block), seed) % 2**32 if block else 0


@pytest.mark.parametrize("ranks", [None, 3, 7])
def test_every_layout_gives_the_values_and_the_documented_checksums(tmp_path, ranks):
    """Tiles lie within a slab, across two or across all, and some slabs are empty."""
    shapes = {
        "real@0:a": (5001,),
        "int@0:b": (300000,),
        "real@0:c": (3,),
        "real@1:d": (900, 5, 2),
        "int@1:e": (3, 4500),
        "real@0:f": (5, 3000),
        "real@0:g": (1000, 7),
    }
    path = tmp_path / "trace.h5"
    variables = [":".join([kind, *map(str, shape)]) for kind, shape in shapes.items()]
    write(path, 2, 3, "new", *variables, ranks=ranks)
    offset = 0
    with h5py.File(path) as file:
        for kind, shape in shapes.items():
            name, values = f"posterior/{kind[-1]}", expected(2, 3, offset, shape)
            np.testing.assert_array_equal(file[name], values)
            offset += np.prod(shape)
            if len(shape) == 1:
                checksums = list(compute_checksums(values, file[name].chunks[2]))
                np.testing.assert_array_equal(read_checksums(file, name).ravel(), checksums)
    got = json.loads(leapshard("summary", path, "--keep", "d,e,g", "--format", "json").stdout)
    assert got["g[1000,7]"]["mean"] == pytest.approx(values[..., -1, -1].mean(), rel=1e-14)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    (folder / "m.stan").write_text(PROGRAM)
    leapshard("sample", "m.stan", "-o", "fit.h5", "--draws", 60, "--seed", 1, cwd=folder)
    return folder


@pytest.fixture
def fit(fitted, tmp_path):
    shutil.copy(fitted / "m.stan", tmp_path)
    return shutil.copy(fitted / "fit.h5", tmp_path / "fit.h5")


def flip(path, name, chain, *offsets):
    """Changes a bit of those bytes of the chain's first chunk."""
    with h5py.File(path) as file:
        start = (chain, *[0] * (file[name].ndim - 1))
        address = file[name].id.get_chunk_info_by_coord(start).byte_offset
    content = bytearray(path.read_bytes())
    for offset in offsets:
        content[address + offset] ^= 1
    path.write_bytes(content)


def refusal(fit, *words):
    stderr = leapshard(*words, cwd=fit.parent, status=2).stderr
    assert stderr.count("error") == 1
    return stderr


@pytest.mark.parametrize(
    "command", ["summary", "report", "export", "loo", "generate m.stan -o new.h5 --from"]
)
def test_every_command_names_the_damaged_draws(fit, command):
    flip(fit, "posterior/a", 2, 8 * 40, 8 * 42)
    message = refusal(fit, *command.split(), "fit.h5")
    assert "fit.h5 is damaged: a fails its checksum in draws 41 to 43 of chain 3" in message


def test_damage_spoils_only_its_block(fit):
    flip(fit, "log_likelihood/log_lik", 1, 8 * (600 * 5 + 300))
    assert "draw 6 of chain 2, at or after log_lik[257]" in refusal(fit, "summary", fit)
    leapshard("summary", fit, "--keep", "a,k,log_lik[1:256]")


@pytest.mark.parametrize(
    ("offset", "message"), [(21 + 4 * 3 * 7, "checksum in draw 8 of chain 1"), (5, "head")]
)
def test_damaged_ints(fit, offset, message):
    flip(fit, "posterior/k", 0, offset)
    assert message in refusal(fit, "summary", fit)


def mean_of(path, name):
    return json.loads(leapshard("summary", path, "--format", "json").stdout)[name]["mean"]


@pytest.mark.parametrize("engine", ["h5netcdf", "netcdf4"])
def test_what_users_do_to_a_trace(fit, tmp_path, engine):
    with xarray.open_datatree(fit, engine=engine) as tree:
        tree.load()
    assert set(tree.children) == {"posterior", "log_likelihood", "sample_stats", "adaptation"}
    a = tree["posterior/a"].values
    tree["posterior/a"].values = a + 1
    tree.isel(draw=slice(None, None, 2)).to_netcdf(tmp_path / "thinned.nc", engine=engine)
    assert mean_of(tmp_path / "thinned.nc", "a") == pytest.approx(a[:, ::2].mean() + 1)

    xarray.Dataset({"y": ("n", [1.0, 2.0])}).to_netcdf(fit, "a", group="more", engine=engine)
    assert mean_of(fit, "a") == pytest.approx(a.mean())
    with h5py.File(fit, "r+") as file:
        file["posterior/a"][0, 0] += 240
        file["posterior/k"][0, 0, 0] += 240
    for name in "ak":
        assert re.search(f"damaged: {name} .* delete", refusal(fit, "summary", fit))
        with h5py.File(fit, "r+") as file:
            del file["posterior"][name].attrs["checksums"]
    assert mean_of(fit, "a") == pytest.approx(a.mean() + 1)
    assert mean_of(fit, "k[1]") == pytest.approx(tree["posterior/k"][..., 0].mean() + 1)


def test_ints_take_four_bytes_and_read_as_eight(tmp_path):
    path = tmp_path / "trace.h5"
    write(path, 1, 300, "new", "int:k:4000")
    assert path.stat().st_size < 4.5 * 300 * 4000 + 300_000
    for engine in ["h5netcdf", "netcdf4"]:
        with xarray.open_dataset(path, group="posterior", engine=engine) as posterior:
            k = posterior.k.values
        assert k.dtype == np.int64
        np.testing.assert_array_equal(k * k, expected(1, 300, 0, (4000,)).astype(int) ** 2)


def test_ints_that_outgrow_four_bytes_during_a_run_and_after_it(tmp_path):
    """The values pass 2^31 in draw 21,475."""
    path = tmp_path / "trace.h5"
    write(path, 1, 30000, "new", "int:k:2", "int:gap")
    write(path, 1, 30002, "more", "int:k:2", "int:gap")
    assert list(tmp_path.iterdir()) == [path]
    gap = expected(1, 30002, 2, ())
    gap[0, 1] = np.nan
    for engine in ["h5netcdf", "netcdf4"]:
        posterior = arviz.from_netcdf(path, engine=engine).posterior
        np.testing.assert_array_equal(posterior.k, expected(1, 30002, 0, (2,)))
        np.testing.assert_array_equal(posterior.gap, gap)
    assert mean_of(path, "k[2]") == pytest.approx(1e5 * 30001 / 2 + 1, rel=1e-14)


def test_ints_at_the_ends_of_four_bytes(tmp_path):
    values = [-(2**31), -1, 0, 2**31 - 2]
    (tmp_path / "m.stan").write_text(
        "data { array[4] int n; } generated quantities {"
        "  array[4] int k = n; int low = n[1] - 1, high = n[4] + 1, unset; }"
    )
    setting = f"n={json.dumps(values)}"
    leapshard("generate", "m.stan", "--set", setting, "-o", "t.h5", "--draws", 2, cwd=tmp_path)
    with h5py.File(tmp_path / "t.h5") as file:
        np.testing.assert_array_equal(file["posterior/k"], np.tile(values, (4, 2, 1)))
        for name, value in {"low": -(2**31) - 1, "high": 2**31 - 1, "unset": -(2**31)}.items():
            np.testing.assert_array_equal(file["posterior"][name], np.full((4, 2), value))
        for name in ["k", "unset"]:
            assert file["posterior"][name].id.get_chunk_info(0).filter_mask == 0


@unshimmed
@pytest.mark.parametrize(("length", "n_draws"), [(2**18, 4), (2**13, 128)])
def test_shards_write_whole_stripes_once(tmp_path, length, n_draws):
    path = tmp_path / "trace.h5"
    command = [WRITE_TRACE, path, 1, n_draws, "new", f"real@0:x:{length}"]
    _, (offsets, sizes) = traffic(tmp_path, *command, ranks=5)
    is_stripe = (sizes == 2**20) & (offsets % 2**20 == 0)
    assert len(set(offsets[is_stripe])) == is_stripe.sum() == 8
    assert sizes[~is_stripe].sum() < 8 * length + 400_000  # the coordinates, and the structure


@unshimmed
def test_resuming_and_reading_a_block_cost_no_more_in_a_long_trace(tmp_path):
    costs = []
    for n_draws in 2000, 20000:
        path = tmp_path / f"{n_draws}.h5"
        write(path, 1, n_draws, "new", "real:x:300", "int:k:100")
        command = [WRITE_TRACE, path, 1, n_draws + 2, "more", "real:x:300", "int:k:100"]
        costs.append(sum(sizes.sum() for _, sizes in traffic(tmp_path, *command)))
    assert costs[1] < 1.2 * costs[0] < 3e6
    write(path, 2, 10, "overwrite", "real:x:200000", "int:k:200000")
    (_, sizes), _ = traffic(tmp_path, LEAPSHARD, "summary", path, "--keep", "x[5],k[70000]")
    assert 2 * 20 * 256 * 4 < sizes.sum() < 1e6


@unshimmed
def test_ranks_with_their_own_chains_write_whole_stripes_together(tmp_path):
    """Two teams of 16 chains lie across 5 ranks, and a chunk has 8 of their draws."""
    path = tmp_path / "trace.h5"
    _, (offsets, sizes) = traffic(
        tmp_path, WRITE_TRACE, path, 32, 32, "new", "real:x:1024", ranks=5
    )
    assert ((sizes == 2**20) & (offsets % 2**20 == 0)).sum() == 8
    assert sizes[sizes != 2**20].sum() < 500_000
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["posterior/x"], expected(32, 32, 0, (1024,)))


@pytest.mark.parametrize(("n_draws", "mode", "ranks"), [(10, "new", 2), (140, "short", None)])
def test_pooled_chunks_keep_the_earlier_draws(tmp_path, n_draws, mode, ranks):
    """Commits and the resumption fall inside chunks, and the ints outgrow 4 bytes. In the longer
    run the chains fill their buffers between commits, and end at different draws."""
    path, variables = tmp_path / "trace.h5", ["real:x:2048", "int:k:3"]
    write(path, 17, n_draws, mode, *variables, ranks=ranks)
    n_committed = n_draws - 17 * (mode == "short")
    write(path, 17, n_committed + 2, "more", *variables, ranks=3)
    with h5py.File(path) as file:
        for name, offset, length in ("x", 0, 2048), ("k", 2048, 3):
            wanted = expected(17, n_committed + 2, offset, (length,))
            np.testing.assert_array_equal(file["posterior"][name], wanted)
    leapshard("summary", path, "--keep", "x[2048],k,lp")  # which verifies them


@unshimmed
def test_a_chunk_that_one_rank_cannot_read_back_is_not_written_again(tmp_path):
    """The second rank fails to read the 3 draws that each of its chains has in the last chunk."""
    path = tmp_path / "trace.h5"
    write(path, 17, 3 + 17, "short", "real:x:101")
    failing = '[ "$PMIX_RANK" = 1 ] && export LEAP_TEST_BAD_READ=$0; exec "$@"'
    shim = ["env", f"LD_PRELOAD={BUILD_DIR}/tests/mpi/libfile_system.so"]
    more = [WRITE_TRACE, path, 17, 5, "more", "real:x:101"]
    said = run(["sh", "-c", failing, 3 * 101 * 8, *shim, *more], ranks=3, status=1).stderr
    assert "from rank 1: Input/output error" in said
    run(more, ranks=3)
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["posterior/x"], expected(17, 5, 0, (101,)))


def test_many_chains_share_chunks(tmp_path):
    path = tmp_path / "trace.h5"
    write(path, 50, 6, "new", "real:x:3", "int:k", ranks=3)
    with h5py.File(path) as file:
        assert file["posterior/k"].chunks == (13, 6)
        np.testing.assert_array_equal(file["posterior/k"], expected(50, 6, 3, ()))
    got = json.loads(leapshard("summary", path, "--keep", "x,k,n_steps", "--format", "json").stdout)
    assert got["k"]["mean"] == got["x[3]"]["mean"] + 1 == expected(50, 6, 3, ()).mean()
    assert got["n_steps"]["mean"] == 24.5 + 2.5


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("step_size", "report"),
        ("scale", "export"),
        ("position", "sample m.stan -o new.h5 --warm-start"),
    ],
)
def test_damaged_adaptation(fit, name, command):
    with h5py.File(fit, "r+") as file:
        array = file["adaptation"][name]
        bits = array[()].ravel().view(np.int64).tolist()
        assert array.attrs["checksums"][1] == sum(map(mix, range(len(bits)), bits)) % 2**32
        array[2] *= 1.5
    message = refusal(fit, *command.split(), "fit.h5")
    assert f"fit.h5 is damaged: adaptation/{name} fails its checksum" in message
    with h5py.File(fit, "r+") as file:
        del file["adaptation"][name].attrs["checksums"]
    leapshard(*command.split(), "fit.h5", cwd=fit.parent)
