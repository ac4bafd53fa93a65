"""The rank counts the directions that the data have, at the precision that they have."""

import warnings

import numpy as np
import pandas as pd
import pytest

from sgsim import Design
from sgsim.estimators import Ridge

A, B, NOISE = np.random.default_rng(0).standard_normal((3, 500))


@pytest.mark.parametrize("make", [Design.from_data, lambda X, y: Design(X, y=y)])
@pytest.mark.parametrize(("dtype", "offset"), [("float32", 0), ("float32", 1000), ("float16", 0)])
@pytest.mark.parametrize("hold", [np.asarray, pd.DataFrame, lambda X: X.astype(float)])
def test_a_rounded_sum_of_columns_adds_no_direction(make, dtype, offset, hold):
    a, b = (A + offset).astype(dtype), B.astype(dtype)
    design = make(hold(np.column_stack([a, b, a + b])), A + NOISE)
    assert design.rank == 2
    assert np.abs(Ridge().on(design).path(np.inf)).max() < 2


@pytest.mark.parametrize("offset", [0, 1000])
def test_a_rounded_sum_adds_no_direction_in_a_text_file(offset, tmp_path):
    a, b = (A + offset).astype("float32"), B.astype("float32")
    pd.DataFrame({"a": a, "b": b, "c": a + b, "y": A}).to_csv(tmp_path / "t.csv", index=False)
    assert Design.from_csv(tmp_path / "t.csv", "y").rank == 2
    latitudes = np.round(40 + 2e-6 * A, 7)  # nine digits that float32 cannot hold
    assert Design.from_data(np.column_stack([latitudes, B]), NOISE).rank == 2


def test_a_rounded_sum_of_rows_adds_no_direction():
    a, b = A.astype("float32"), B.astype("float32")
    assert Design([a, b, a + b]).rank == 2


def test_small_real_directions_are_kept():
    assert Design(np.column_stack([A, A + 1e-5 * B]).astype("float32")).rank == 2
    assert Design(np.column_stack([A.astype("float32"), B, B + 1e-10 * NOISE])).rank == 3
    counts = np.column_stack([1e7 + (A > 0), B]).astype("float32")
    assert Design.from_data(counts, NOISE).rank == 2
    halves = 600 + np.arange(500) / 2
    assert Design(np.column_stack([halves, halves + (A > 1) / 2])).rank == 2


def test_a_direction_lost_to_uneven_columns_is_reported():
    X = np.column_stack([1e9 * A, 1e-7 * B])
    with pytest.warns(UserWarning, match="rank is only 1.*standardize=True"):
        Design.from_data(X, A + B, standardize=False)
    with warnings.catch_warnings(action="error"):
        assert Design.from_data(X, A + B).rank == 2
        assert Design.from_data(X[:, [0, 0]] * [1, 1e-16], A, standardize=False).rank == 1
