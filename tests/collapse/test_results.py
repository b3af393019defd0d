"""Collapsed row loops give what the rows themselves do, and what exact arithmetic does."""

from fractions import Fraction

import numpy as np
import pytest

from collapse.cases import FORMS, POINTS, G, K, N, compare, logp, make_data


@pytest.mark.parametrize(("name", "shards"), list(zip(FORMS, [3, 3, 2, 1, 3], strict=True)))
def test_form(tmp_path, name, shards):
    model, n_summary_rows = FORMS[name]
    assert compare(tmp_path, model, make_data(), shards=shards).n_summary_rows == n_summary_rows


REGRESSION = "y ~ normal(a + X * b + u[g], s);"


def exact_regression(data, point):
    """With s = 1, the log density and its gradient are rational."""
    exact = np.vectorize(Fraction, otypes=[object])
    x, y, g, point = exact(data["X"]), exact(data["y"]), data["g"] - 1, exact(point)
    r = y - point[0] - x @ point[2 : 2 + K] - point[2 + K :][g]
    by_group = [r[g == j].sum() for j in range(G)]
    return np.array([-(r @ r) / 2, r.sum(), r @ r - N + 1, *(r @ x), *by_group], dtype=float)


@pytest.mark.parametrize("shards", [1, 3])
def test_mean_is_1e8_times_the_spread(tmp_path, shards):
    """Near the mode, where the gradient is a small difference of large sums."""
    data = make_data()
    data["y"] += 1e8
    points = [[1e8 + offset, 0.0] + [0.0] * (K + G) for offset in [0.0, 0.01, -3.0]]
    expected = [exact_regression(data, point) for point in points]
    found = logp(tmp_path, REGRESSION, data, shards=shards, points=points)
    plain = logp(tmp_path, REGRESSION, data, "--no-collapse", points=points)
    assert found.n_summary_rows == G + K + 1
    np.testing.assert_allclose(found.results, expected, rtol=1e-12, atol=1e-10)
    np.testing.assert_allclose(found.results, plain.results, rtol=1e-12, atol=1e-10)


def test_a_large_predictor_rounds_as_one_row_would(tmp_path):
    """Its error is that of an intercept that is off by its last bit, in every row at once."""
    data = make_data()
    data["y"] += 1e8
    points = [[1e8, 0.0, *point[2:]] for point in POINTS]
    found = logp(tmp_path, REGRESSION, data, points=points)
    expected = [exact_regression(data, point) for point in points]
    np.testing.assert_allclose(found.results, expected, rtol=0, atol=N * np.spacing(1e8))


@pytest.mark.parametrize("shards", [1, 3])
def test_columns_are_dependent_and_far_from_zero(tmp_path, shards):
    """The numbers have few bits, so a row's predictor is exact and any error is the summary's."""
    data = make_data()
    x = np.round(data["X"][:, 0] * 1024) / 1024
    data["X"] = np.column_stack([x + 1e8, 2 * x - 1e8, np.full(N, 1e8)])
    data["y"] += 3e8 + x
    points = [[0.0, 0.0, 1.0, 0.0, 2.0] + [0.25] * G, [0.5, 0.0, 3.0, -1.0, -1.0] + [0.0] * G]
    found = logp(tmp_path, REGRESSION, data, shards=shards, points=points)
    assert found.n_summary_rows <= G + K
    expected = [exact_regression(data, point) for point in points]
    np.testing.assert_allclose(found.results, expected, rtol=1e-11)


WEIGHTED = "for (n in 1:N) if (!is_nan(y[n])) target += w[n] * normal_lpdf(y[n] | a + X[n] * b, s);"


def test_missing_values_and_far_rows_of_no_weight_leave_no_trace(tmp_path):
    data = make_data()
    data["y"][5::7] = np.nan
    data["y"][[0, 1, 601]], data["w"][[0, 1, 601]] = [1e30, 1e15, 1e15], [0, 1e-30, 1e-30]
    assert compare(tmp_path, WEIGHTED, data, shards=2).n_summary_rows is not None


def test_one_shards_negative_weight_keeps_the_rows_of_all(tmp_path):
    data = make_data()
    data["w"][-1] = -1
    found = compare(tmp_path, WEIGHTED, data, shards=3)
    assert found.n_summary_rows is None
    assert "every row of the loop at line 8 is kept: a row's weight is negative" in found.messages


def test_rejections_are_kept_with_their_messages(tmp_path):
    model = """
    y ~ normal(X * b + 1 / u[g], s);
    for (n in 1:N) if (a * c[n] > 2.5) reject("row ", n, " has ", y[n]);"""
    data = make_data()
    points = [POINTS[0], [1.0, *POINTS[0][1:]], [*POINTS[0][:-1], 0.0]]
    found = logp(tmp_path, model, data, points=points)
    plain = logp(tmp_path, model, data, "--no-collapse", points=points)
    assert found.n_summary_rows == 4 * G + K + 1
    assert np.isfinite(found.results[:, 0]).tolist() == [True, False, False]
    assert f"row {np.argmax(data['c'] == 3) + 1} has" in found.messages
    assert "the location is inf, but must be finite" in found.messages.lower()
    start = "warning"
    assert found.messages.partition(start)[2] == plain.messages.partition(start)[2] != ""
