"""Each program here gives the IR, C and CUDA beside it. These show change, not correctness.

To regenerate them, run this from the top of the tree, and read the diff:

    PYTHONPATH=tests python3 tests/golden/test_golden.py
"""

import platform
from pathlib import Path

import pytest

import support

FOLDER = Path(__file__).parent
OUTPUTS = [
    f"{path.stem}.{form}" for path in sorted(FOLDER.glob("*.stan")) for form in ("ir", "c", "cuda")
]


def emit(output):
    name, form = output.split(".")
    text = support.leapshard(
        *("explain", f"{name}.stan", "--chains", 1, "--emit", form),
        env={"LEAPSHARD_SIMD": "sse2", "LEAPSHARD_LANES": ""},
        cwd=FOLDER,
    ).stdout
    # The CUDA starts with a copy of its headers.
    return text[text.index("struct data {") :] if form == "cuda" else text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the expected output is for SSE2")
@pytest.mark.parametrize("output", OUTPUTS)
def test_output_is_unchanged(output):
    assert emit(output) == (FOLDER / output).read_text()


if __name__ == "__main__":
    for output in OUTPUTS:
        (FOLDER / output).write_text(emit(output))
