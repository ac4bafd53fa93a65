"""Ridge's true best, which every summary compares with, wherever it lies."""

from functools import partial

import numpy as np

from sgsim.checks import Array
from sgsim.families import Estimator
from sgsim.minimum import least
from sgsim.problem.folds import Folds
from sgsim.study.folds import Trials, Validation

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
    ridge: Estimator, metrics: tuple[str, ...], values: dict[str, Array], folds: Folds
) -> dict[str, Array]:
    """Return the variables `RIDGE_BEST`, given ridge's `values` on the grid."""
    eigenvalues = ridge.design.spectrum.eigenvalues
    start, stop = 1 / (_MARGIN * eigenvalues[0]), _MARGIN / eigenvalues[-1]
    search = np.geomspace(start, stop, round(_POINTS_PER_DECADE * np.log10(stop / start)))
    risks = [partial(ridge.risk, metric=key) for key in metrics]
    if (bayes := _bayes_time(ridge)) is None:
        bests = {"risk": [least(risk, search) for risk in risks]}
    else:
        bests = {"risk": [(bayes, float(risk(bayes))) for risk in risks]}
    if "test_error" in values:
        bests["test_error"] = [least(ridge.test_error, search)]

    def by_fold(times: Array) -> Array:
        return Validation.measure(Trials(ridge, folds, times), simulated={}).errors

    if "cv_error" in values:
        bests["cv_error"] = [least(lambda times: by_fold(times).mean(axis=0), search)]
    found: dict[str, Array] = {}
    for name, pairs in bests.items():
        on_grid = values[name].min(axis=-1)
        time, value = np.array(pairs).T
        best = np.minimum(value.reshape(on_grid.shape), on_grid)
        parts = best, time.reshape(on_grid.shape), on_grid
        found |= {key.format(name): part for key, part in zip(RIDGE_BEST, parts, strict=True)}
    if "cv_error" in values:
        found["ridge_best_fold_error"] = by_fold(found["ridge_best_cv_error_time"][None])[:, 0]
    return found


def _bayes_time(ridge: Estimator) -> float | None:
    """Return the time at which ridge is the posterior mean, and so best in every metric, if any."""
    design, signal = ridge.design, ridge.design.signal
    if signal.mean.any() or np.ptp(signal.variances) or not design.noise_variance:
        return None
    time, s = design.n * float(signal.variances[0]) / design.noise_variance, design.eigenvalues
    # Beyond the margin, rounding cannot tell this time from 0 or inf, which the search prefers.
    if not (ridge.has_filter and 1 / (_MARGIN * s[0]) < time < _MARGIN / s[-1]):
        return None
    gains = ridge.filter_table(s, np.array([time]))  # a subclass may have changed them
    return time if np.allclose(gains, s / (s + 1 / time), rtol=1e-12, atol=0) else None
