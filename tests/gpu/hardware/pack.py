"""Packs a build, with all that it loads, into a folder that runs anywhere on an x86-64 GPU node.

The Python that runs this is packed too, for the check, so it should be the system's.
"""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from collections.abc import Iterable
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE.parents[1] / "workloads"
MOST_BYTES = 50_000_000
CHECK_FILES = ("check", "correctness", "driver", "node", "speed", "numpyro_gradient")

# Open MPI's plugins for networks, schedulers and parts of MPI that leapshard does not use.
UNUSED_PLUGINS = re.compile(
    "ucx|ofi|psm|openib|netlink|slurm|gridengine|flux|jsm|rsh|monitoring|romio"
    "|mca_(atomic|memheap|scoll|spml|sshmem|osc|op|topo)_|coll_(han|adapt)"
)
UNUSED_PACKAGES = re.compile(
    r"(.*-packages|config-.*|test|idlelib|tkinter|turtledemo|ensurepip|lib2to3|pydoc_data|venv"
    r"|distutils|unittest|asyncio|email|xml|xmlrpc|http|multiprocessing)/"
)
# The C and C++ libraries, which launch.sh takes from the node if they are newer there. A node's
# driver may ask for the parts that glibc has since merged into libc.
MERGED_INTO_LIBC = ("libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")
SYSTEM = re.compile(r"(ld-linux-x86-64|lib(c|m|resolv|stdc\+\+|gcc_s))\.so\.\d+")


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def copy(files: Iterable[Path], folder: Path) -> list[Path]:
    """Follows links, which not every way of carrying a bundle keeps. Returns the originals."""
    folder.mkdir(parents=True, exist_ok=True)
    originals = list(files)
    for file in originals:
        shutil.copy(file, folder)
    return originals


def libraries_of(files: Iterable[Path], *first_folders: Path) -> dict[str, Path]:
    search = filter(None, [*map(str, first_folders), os.environ.get("LD_LIBRARY_PATH")])
    listing = output("env", "LD_LIBRARY_PATH=" + ":".join(search), "ldd", *files)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"This machine lacks {', '.join(sorted(set(missing)))}")
    paths = map(Path, re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE))
    return {path.name: path for path in paths}


def pack_mpi(bundle: Path) -> list[Path]:
    """Returns the plugins."""
    listing = output("ompi_info", "--path", "all", "--parsable")
    paths = {key: Path(path) for key, path in re.findall(r"^path:(\w+):(.*)", listing, re.M)}
    shutil.copy(paths["bindir"] / "mpirun", bundle / "libexec")
    copy(paths["pkgdatadir"].glob("help-*.txt"), bundle / "share/openmpi")
    wanted = (p for p in paths["pkglibdir"].glob("mca_*.so") if not UNUSED_PLUGINS.search(p.name))
    plugins = copy(wanted, bundle / "lib/openmpi")
    pmix = libraries_of(plugins)["libpmix.so.2"].resolve().parent
    copy((pmix.parent / "share/pmix").glob("help-*.txt"), bundle / "share/pmix")
    wanted = (p for p in (pmix / "pmix").glob("*.so") if not UNUSED_PLUGINS.search(p.name))
    return plugins + copy(wanted, bundle / "lib/pmix")


def pack_python(bundle: Path) -> list[Path]:
    """Returns the extension modules."""
    shutil.copy(sys.executable, bundle / "libexec/python")
    # With this file, the interpreter ignores the environment and the node's own Python.
    search_path = "../lib/python/library.zip\n../lib/python\n../share/check\n"
    (bundle / "libexec/python._pth").write_text(search_path)
    copy((HERE / f"{name}.py" for name in CHECK_FILES), bundle / "share/check")

    importlib.import_module("check")
    files = (getattr(module, "__file__", None) or "" for module in list(sys.modules.values()))
    extensions = copy((Path(file) for file in files if file.endswith(".so")), bundle / "lib/python")
    library = Path(sysconfig.get_path("stdlib"))
    with zipfile.ZipFile(
        bundle / "lib/python/library.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        for file in sorted(library.rglob("*.py")):
            name = str(file.relative_to(library))
            if not UNUSED_PACKAGES.match(name):
                archive.write(file, name)
    return extensions


def pack_libraries(bundle: Path, users: Iterable[Path], small_blas_folder: Path) -> None:
    libraries = libraries_of(users, small_blas_folder)
    for name, path in libraries.items():
        copy([path], bundle / ("lib/system" if SYSTEM.fullmatch(name) else "lib"))
    beside_libc = libraries["libc.so.6"].parent
    copy((beside_libc / name for name in MERGED_INTO_LIBC), bundle / "lib/system")
    (bundle / "lib/system/version").write_text(f"{os.confstr('CS_GNU_LIBC_VERSION')}\n")


def pack(build: Path, bundle: Path) -> None:
    for folder in ("bin", "libexec"):
        (bundle / folder).mkdir(parents=True)
    for program in (build / "leapshard", build / "tests/gpu/hardware/write_rows"):
        output("strip", "--strip-debug", "-o", bundle / "libexec" / program.name, program)
    loaded = [*pack_mpi(bundle), *pack_python(bundle)]
    programs = ("leapshard", "mpirun", "write_rows", "python")
    users = [*loaded, *(bundle / "libexec" / name for name in programs)]
    pack_libraries(bundle, users, build.resolve() / "tests/gpu/hardware")
    for name in (*programs, "check"):
        shutil.copy(HERE / "launch.sh", bundle / "bin" / name)
    for pattern in ("*.stan", "*.json", "*.json.gz"):
        copy(WORKLOADS.glob(pattern), bundle / "share/workloads")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder in which `bundle_programs` is built")
    parser.add_argument("bundle", type=Path, help="the folder to make")
    arguments = parser.parse_args()
    if os.uname().machine != "x86_64":
        sys.exit("The bundle is for x86-64, and must be made on such a machine")
    if arguments.bundle.exists():
        sys.exit(f"{arguments.bundle} exists already")
    pack(arguments.build, arguments.bundle)
    size = sum(file.stat().st_size for file in arguments.bundle.rglob("*") if file.is_file())
    if size >= MOST_BYTES:
        sys.exit(f"{arguments.bundle} has {size} bytes, and the limit is {MOST_BYTES}")
    print(f"{arguments.bundle}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
