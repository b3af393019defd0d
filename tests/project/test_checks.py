"""The project's own checks can fail: that of includes, and that of suites that did not run."""

import shutil
import subprocess
import sys

import pytest

from support import SOURCE_DIR

TABLE = """# Architecture

## Folders

| Folder | Job | May use |
|---|---|---|
| `src/low` | Uses `nothing` | |
| `src/middle` | | `src/low` |
| `src/high` | | `src/middle` |
| `mpi` | | |

## Next
"""


def check_includes(root, files):
    headers = [f"{folder}/own.h" for folder in ("src/low", "src/middle", "src/high", "mpi")]
    for name, text in {
        "docs/architecture.md": TABLE,
        **dict.fromkeys(headers, ""),
        **files,
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, SOURCE_DIR / ".ci/includes.py", *files]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)


def test_a_folder_may_include_what_its_row_leads_to(tmp_path):
    files = {
        "src/high/sub/a.c": '#include "low/own.h"\n#include "high/own.h"\n#include <math.h>\n',
        "mpi/a.c": '#include <mpi.h>\n#include "mpi/own.h"\n',
    }
    done = check_includes(tmp_path, files)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"src/low/a.c": '\n#include "middle/own.h"'}, "a.c:2: src/low may not include middle/"),
        ({"src/low/a.c": "#include <middle/own.h>"}, "may not include middle/own.h"),
        ({"src/low/a.c": '#include "low/../high/own.h"'}, "may not include low/../high/own.h"),
        ({"src/low/a.c": '#include "../high/own.h"'}, "may not include ../high/own.h"),
        ({"src/high/a.c": "#include <mpi.h>"}, "may not include mpi.h"),
        ({"src/new/a.c": ""}, "its folder is not in docs/architecture.md"),
        ({f"src/low/{i}.c": "" for i in range(33)}, "src/low has 33 files"),
    ],
)
def test_includes_against_the_table_are_refused(tmp_path, files, message):
    done = check_includes(tmp_path, files)
    assert done.returncode == 1
    assert message in done.stderr


SKIPS = "def test_skips(): pytest.skip()\n"


@pytest.mark.parametrize(
    ("source", "status"),
    [
        (SKIPS, 77),
        ("pytest.skip(allow_module_level=True)\n", 77),
        (SKIPS + "def test_passes(): assert True\n", 0),
        (SKIPS + "def test_fails(): assert False\n", 1),
        ("", 5),
    ],
)
def test_a_suite_is_skipped_only_if_all_its_tests_are(tmp_path, source, status):
    shutil.copy(SOURCE_DIR / "tests/conftest.py", tmp_path)
    (tmp_path / "test_suite.py").write_text("import pytest\n" + source)
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, check=False)
    assert done.returncode == status
