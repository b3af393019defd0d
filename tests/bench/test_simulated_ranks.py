"""The rules by which simulated_ranks.py judges a count."""

import numpy as np
import pytest
from simulated_ranks import has_steady_rounds, is_logarithmic

RANKS = np.array([16, 64, 256, 1024])


@pytest.mark.parametrize("constant", [-3000, 0, 1e12])
def test_a_constant_hides_no_linear_term(constant: float) -> None:
    counts = constant + 1000 * np.log2(RANKS)
    assert is_logarithmic(RANKS, counts, slack=16)
    assert is_logarithmic(RANKS, counts + 1000 * np.minimum(RANKS, 64), slack=16)
    assert not is_logarithmic(RANKS, counts + RANKS, slack=16)
    assert not is_logarithmic(RANKS, counts + 100 * np.sqrt(RANKS), slack=16)


def test_collectives_may_not_become_more() -> None:
    assert has_steady_rounds(RANKS, np.array([400, 350, 380, 390]) * np.log2(RANKS))
    assert not has_steady_rounds(RANKS, (400 + RANKS / 4) * np.log2(RANKS))
