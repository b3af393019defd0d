"""Summary rows on the simulated GPU. CTest runs this under tests/gpu/simulate."""

from collapse.cases import FORMS, compare, make_data


def test_summary_rows_are_divided_among_gpus(tmp_path):
    model, n_summary_rows = FORMS["a glm call, with an intercept for each group"]
    found = compare(tmp_path, model, make_data(), "--device", "cuda", shards=2)
    assert found.n_summary_rows == n_summary_rows and "on cuda" in found.messages
