"""The pages for developers are true of the code."""

import re

import pytest

from support import SOURCE_DIR, leapshard

DOCS = SOURCE_DIR / "docs"
EXAMPLES = SOURCE_DIR / "jobs/examples"
ARCHITECTURE = (DOCS / "architecture.md").read_text()
EXCERPTS = re.findall(r"^\$ leapshard (.*?)\n(.*?)^```", ARCHITECTURE, re.MULTILINE | re.DOTALL)


def without_numbers(text):
    """Its lines, apart from the numbering of values and the width of this CPU's vectors."""
    return [re.sub(r"\d+", "0", line.strip()) for line in text.splitlines()]


def test_the_example_is_the_one_shown():
    assert f"```stan\n{(EXAMPLES / 'line.stan').read_text()}```" in ARCHITECTURE
    assert len(EXCERPTS) == 5


@pytest.mark.parametrize(("command", "excerpt"), EXCERPTS, ids=[e[0] for e in EXCERPTS])
def test_an_excerpt_is_what_its_command_prints(command, excerpt):
    printed = iter(without_numbers(leapshard(*command.split(), cwd=EXAMPLES).stdout))
    for line in without_numbers(excerpt):
        assert line == "..." or line in printed, line


@pytest.mark.parametrize("page", ["architecture.md", "compiler.md", "engines.md"])
def test_the_paths_named_exist(page):
    paths = re.findall(r"`(\w+/[\w./]*\w|\w+\.[ch])`", (DOCS / page).read_text())
    folders = [SOURCE_DIR / name for name in ("", "src/compiler", "src/adapt", "kernels/sampler")]
    assert paths
    assert [path for path in paths if not any((f / path).exists() for f in folders)] == []


def test_the_passes_named_are_in_the_tables_order():
    table = (DOCS / "compiler.md").read_text().split("| Pass | Does |")[1].split("\n\n")[0]
    named = re.findall(r"`([\w-]+)`", "".join(re.findall(r"^\|.*?\|", table, re.MULTILINE)))
    error = leapshard("explain", EXAMPLES / "line.stan", "--after", "x", status=2).stderr
    passes = error.split("the passes are: ")[1].strip().split(", ")
    assert named
    assert named == [name for name in passes if name in named]
