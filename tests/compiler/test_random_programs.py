"""A few random programs. fuzz.py runs more, and shrinks those that fail."""

import pytest
from programs import generate

from fuzz import check, collapsed_layout, layouts, neighbours


@pytest.mark.parametrize("seed", range(16))
def test_random_program(tmp_path, seed):
    program = generate(seed)
    always_fails = all(program.evaluate(point).failure for point in program.points)
    assert always_fails or neighbours(program), "no point suits finite differences"
    for layout in layouts(seed):
        fault = check(program, layout, tmp_path)
        assert fault is None, f"{layout}\n{fault}\n{program}"


@pytest.mark.parametrize("seed", range(8, 14))
def test_collapsed_program(tmp_path, seed):
    program, layout = generate(seed, is_polynomial=True), collapsed_layout(seed)
    fault = check(program, layout, tmp_path)
    assert fault is None, f"{layout}\n{fault}\n{program}"
