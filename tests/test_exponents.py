"""`analysis.power_law`."""

import numpy as np
import pytest
import xarray as xr

from sgsim import analysis

STEPS = np.array([0, 1, 10, 100, 1e3, 1e4, np.inf])


def dataset(*curves):
    return xr.Dataset({"risk": (("estimator", "steps"), np.array(curves))}, {"steps": STEPS})


def test_it_is_the_slope_on_log_axes_within_the_range_and_its_ends():
    bent = np.array([9, 8, 4, 1, 0.02, 5, 0])
    found = analysis.power_law(dataset(bent, 3 * STEPS**0.25), over=(10, 1e3))
    slope = np.polyfit(np.log(STEPS[2:5]), np.log(bent[2:5]), 1)[0]
    np.testing.assert_allclose(found, [slope, 0.25])


def test_missing_points_are_skipped_but_zero_and_inf_follow_no_law():
    curves = np.tile(STEPS**2, (5, 1))
    curves[1, 2], curves[2, 2], curves[3, 2], curves[4, 2:] = np.nan, 0, np.inf, np.nan
    found = analysis.power_law(dataset(*curves), over=(0, np.inf))
    np.testing.assert_allclose(found, [2, 2, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ((100, 10), "low < high"),
        (10, r"\(low, high\)"),
        ((np.nan, 10), "low < high"),
        ((5, 50), "holds 1; the results run along steps"),
    ],
)
def test_a_bad_range_is_named(over, message):
    with pytest.raises(ValueError, match=message):
        analysis.power_law(dataset(STEPS), over=over)
