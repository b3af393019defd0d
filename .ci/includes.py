#!/usr/bin/env python3
"""Holds the includes of the files named to the table of folders in docs/architecture.md.

Run it from the project's root. A subfolder with no row of its own is part of its parent.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

TABLE = Path("docs/architecture.md")
MAX_FILES_IN_FOLDER = 32
# The folders that alone may include another library's header.
OWNERS = {"mpi.h": ("mpi", "src/include"), "hdf5.h": ("io",), "hdf5_hl.h": ("io",)}

Folders = dict[Path, set[Path]]


def read_folders() -> Folders:
    """For each folder, all that it may include. A row may name only earlier rows."""
    section = TABLE.read_text().split("\n## Folders\n")[1].split("\n## ")[0]
    folders: Folders = {}
    for name, uses in re.findall(r"^\| `(\S+)` \|.*\|(.*)\|$", section, re.MULTILINE):
        allowed = {Path(name)}
        for used in re.findall(r"`(\S+)`", uses):
            if Path(used) not in folders:
                sys.exit(f"{TABLE}: {name} uses {used}, which is not in an earlier row")
            allowed |= folders[Path(used)]
        folders[Path(name)] = allowed
    return folders


def folder_of(file: Path, folders: Folders) -> Path | None:
    return next((parent for parent in file.parents if parent in folders), None)


def include_faults(file: Path, folders: Folders) -> Iterator[str]:
    own = folder_of(file, folders)
    if own is None:
        yield f"{file}: its folder is not in {TABLE}"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        match = re.match(r'\s*#\s*include\s*([<"])([^>"]+)', line)
        if not match:
            continue
        mark, name = match.groups()
        header = next((path for path in (Path(name), Path("src", name)) if path.is_file()), None)
        if header:
            is_allowed = ".." not in header.parts and folder_of(header, folders) in folders[own]
        else:
            is_allowed = mark == "<" and any(map(file.is_relative_to, OWNERS.get(name, ("",))))
        if not is_allowed:
            yield f"{file}:{number}: {own} may not include {name}"


def main() -> int:
    folders = read_folders()
    files = [Path(name) for name in sys.argv[1:]]
    faults = [fault for file in files for fault in include_faults(file, folders)]
    faults += [f"{TABLE}: there is no folder {path}" for path in folders if not path.is_dir()]
    faults += [
        f"{folder} has {count} files: split it"
        for folder, count in Counter(file.parent for file in files).items()
        if count > MAX_FILES_IN_FOLDER
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
