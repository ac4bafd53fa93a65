"""Ridge's true best, which every summary compares with, wherever it lies."""

from functools import partial

import numpy as np

from sgsim.checks import Array
from sgsim.families import Estimator
from sgsim.minimum import Curve, least
from sgsim.study.folds import Validation

#: For `risk`, `test_error` or `cv_error`, the variables of ridge's best, and their long names.
RIDGE_BEST = {
    "ridge_best_{}": "ridge's least {} at any time, 0 and inf included",
    "ridge_best_{}_time": "time of ridge's least {}",
    "ridge_grid_{}": "ridge's least {} on the grid, which shows whether the curve has been changed",
}
# This far outside 1/L to 1/μ, ridge's filter is within the inverse of this of 0 or 1.
_MARGIN = 1e9
# Each direction's filter takes two decades to rise, so the curve has no dip narrower than that.
_POINTS_PER_DECADE = 8


def ridges_best(
    ridge: Estimator, metrics: tuple[str, ...], values: dict[str, Array]
) -> dict[str, Array]:
    """Return the variables `RIDGE_BEST`, given ridge's `values` on the grid."""
    eigenvalues = ridge.design.spectrum.eigenvalues
    start, stop = 1 / (_MARGIN * eigenvalues[0]), _MARGIN / eigenvalues[-1]
    search = np.geomspace(start, stop, round(_POINTS_PER_DECADE * np.log10(stop / start)))
    curves: dict[str, list[Curve]] = {"risk": [partial(ridge.risk, metric=key) for key in metrics]}
    if "test_error" in values:
        curves["test_error"] = [ridge.test_error]

    def by_fold(times: Array) -> Array:
        return Validation.measure(ridge, len(values["fold_error"]), times).errors

    if "cv_error" in values:
        curves["cv_error"] = [lambda times: by_fold(times).mean(axis=0)]
    found: dict[str, Array] = {}
    for name, errors in curves.items():
        on_grid = values[name].min(axis=-1)
        time, value = np.array([least(error, search) for error in errors]).T
        best = np.minimum(value.reshape(on_grid.shape), on_grid)
        parts = best, time.reshape(on_grid.shape), on_grid
        found |= {key.format(name): part for key, part in zip(RIDGE_BEST, parts, strict=True)}
    if "cv_error" in values:
        found["ridge_best_fold_error"] = by_fold(found["ridge_best_cv_error_time"][None])[:, 0]
    return found
