"""What is installed works from where it was moved to, for a user and for an outside project."""

import re
import shlex
import shutil

import h5py
import numpy as np
import pytest

from support import BUILD_DIR, SOURCE_DIR, leapshard, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(["cmake", "--install", BUILD_DIR, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved")


def examples(prefix):
    return prefix / "share" / "doc" / "leapshard" / "jobs" / "examples"


def test_nothing_installed_leads_back_to_the_source_or_the_build(prefix):
    binaries = [prefix / "bin" / "leapshard", *prefix.glob("lib*/libleapshard.so")]
    texts = [run(["readelf", "--dynamic", path]).stdout for path in binaries]
    texts += [path.read_text() for path in prefix.glob("lib*/*/**/leapshard*") if path.is_file()]
    assert len(texts) > 5
    assert not [text for text in texts if str(SOURCE_DIR) in text or str(BUILD_DIR) in text]


def test_the_command_samples_when_it_is_copied_alone(prefix, tmp_path):
    command = shutil.copy(prefix / "bin" / "leapshard", tmp_path)
    model = examples(prefix) / "sensors.stan"
    words = ["sample", model, "--data", model.with_suffix(".json"), "--output", "trace.h5"]
    run([command, *words, "--draws", 20, "--warmup", 50], ranks=2, cwd=tmp_path)
    with h5py.File(tmp_path / "trace.h5") as trace:
        assert trace["committed_draws"][()] == 20


def test_an_outside_project_samples_a_callback_on_a_split_communicator(prefix, tmp_path):
    source = examples(prefix) / "callback"
    run(["cmake", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"])
    run(["cmake", "--build", tmp_path])
    run([tmp_path / "callback"], ranks=3, cwd=tmp_path)
    i = np.arange(500.0)
    design = np.column_stack([np.ones(500), i / 250 - 1])
    for experiment, n_shards in enumerate([2, 1]):
        y = design @ [1, 2 + experiment] + 0.5 * np.sin(i * i)
        # Under these priors the line is Student's t around least squares.
        mean, squares, *_ = np.linalg.lstsq(design, y)
        sd = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / (500 - 4))
        with h5py.File(tmp_path / f"experiment{experiment}.h5") as trace:
            assert trace.attrs["shards"] == n_shards
            z = (trace["posterior/line"][:].reshape(-1, 2) - mean) / sd
        np.testing.assert_allclose(z.mean(axis=0), 0, atol=0.08)
        np.testing.assert_allclose(z.std(axis=0), 1, atol=0.08)


def test_pkg_config_gives_all_that_a_program_needs(prefix, tmp_path):
    (tmp_path / "main.c").write_text(
        "#include <leapshard.h>\n#include <stdio.h>\n"
        "int main(void) { puts(leap_version()); return MPI_COMM_SELF == MPI_COMM_NULL; }\n"
    )
    [folder] = prefix.glob("lib*/pkgconfig")
    env = {"PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder.parent)}
    flags = shlex.split(run(["pkg-config", "--cflags", "--libs", "leapshard"], env=env).stdout)
    run(["cc", "-std=c99", "-pedantic-errors", "main.c", *flags], cwd=tmp_path)
    version = run(["pkg-config", "--modversion", "leapshard"], env=env).stdout
    assert run([tmp_path / "a.out"], env=env).stdout == version


def test_the_man_page_has_every_command_and_option(prefix):
    page = (prefix / "share" / "man" / "man1" / "leapshard.1").read_text()
    plain = re.sub(r"\\f.|\\&", "", page).replace("\\-", "-")
    sections = {part.split()[0]: part for part in plain.split("\n.SS ")[1:]}
    commands = re.findall(
        r"^  (\w+) +[A-Z]", leapshard("--help").stdout.split("Commands:")[1], re.M
    )
    assert "sample" in commands
    assert list(sections) == commands
    for command in commands:
        options = re.findall(r"^  (--\S+)", leapshard(command, "--help").stdout, re.M)
        assert re.findall(r"^\.TP\n(--\S+)", sections[command], re.M) == options


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg-deb")
def test_both_packages_hold_what_is_installed(prefix, tmp_path):
    # Under Ninja's name CPack does not build first. The search for dependencies is slow.
    quick = ["-D", "CPACK_CMAKE_GENERATOR=Ninja", "-D", "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF"]
    run(["cpack", "--config", BUILD_DIR / "CPackConfig.cmake", "-B", tmp_path, *quick])
    [deb], [archive] = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    listings = run(["dpkg-deb", "--contents", deb]).stdout, run(["tar", "tf", archive]).stdout
    for path in prefix.rglob("*"):
        assert all(f"/{path.relative_to(prefix)}" in listing for listing in listings)
    assert "gcc" in run(["dpkg-deb", "--field", deb, "Depends"]).stdout
