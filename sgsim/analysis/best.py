"""Each curve's best point, beside ridge's."""

import math

import attrs
import numpy as np
import xarray as xr

from sgsim.analysis.reading import (
    along,
    at,
    deals,
    estimates,
    find_label,
    first,
    has_rows,
    has_start,
    is_least,
    named,
    of_label,
)
from sgsim.minimum import EXACT_FIT, TIE
from sgsim.study.reference import RIDGE_BEST

_NO_SIGNAL = "no fit beats zero coefficients"
_NO_GAIN = "no fit beats the start"
_FRESH = "ridge sees the whole population, so a ratio to it means nothing"
_EXACT = "the fit is exact, so a ratio to ridge would compare rounding errors"
_NO_ESTIMATE = "a few runs carry its mean where that is least, so those times are left out"
_STOPPED = "it was still at its best where it stopped, so it may get better"
# The names of a best's parts in the summary.
_OF_TEST_ERROR = {
    "value": "best_test_error",
    "time": "holdout_time",
    "steps": "holdout_steps",
    "epochs": "holdout_epochs",
    "stderr": "best_test_error_stderr",
    "ratio": "test_ratio_to_ridge",
    "at_end": "holdout_at_grid_end",
    "remark": "holdout_remark",
}
_OF_CV_ERROR = {
    "value": "best_cv_error",
    "time": "cv_time",
    "steps": "cv_steps",
    "epochs": "cv_epochs",
    "stderr": "best_cv_error_stderr",
    "ratio": "cv_ratio_to_ridge",
    "at_end": "cv_at_grid_end",
    "remark": "cv_remark",
}
_OF_RISK = {
    "time": "best_time",
    "steps": "best_steps",
    "epochs": "best_epochs",
    "value": "best_risk",
    "stderr": "best_risk_stderr",
    "ratio": "ratio_to_ridge",
    "at_end": "at_grid_end",
    "remark": "remark",
}
#: For each variable that has a best, the summary's names for the parts of that best.
NAMES = {"cv_error": _OF_CV_ERROR, "test_error": _OF_TEST_ERROR, "risk": _OF_RISK}
_LONG_NAMES = {
    "value": "least {}",
    "time": "time of the least {}",
    "steps": "steps to the least {}",
    "epochs": "epochs to the least {}",
    "stderr": "standard error of the least {}",
    "ratio": "least {} over ridge's",
    "at_end": "the least {} lies at an end of the curve",
    "remark": "what to know about the least {}",
}


@attrs.define
class _Best:
    """The least of each curve, and what holds there. `ratio` and `remark` are filled in last."""

    value: xr.DataArray
    time: xr.DataArray
    steps: xr.DataArray
    epochs: xr.DataArray
    stderr: xr.DataArray
    at_end: xr.DataArray
    ratio: xr.DataArray
    remark: xr.DataArray

    def move(
        self, where: xr.DataArray, value: xr.DataArray, time: xr.DataArray, count: float
    ) -> None:
        """Put an exact best from off the grid in place of the grid's, after `count` steps."""
        self.value, self.time = self.value.where(~where, value), self.time.where(~where, time)
        self.steps = self.steps.where(~where | self.steps.isnull(), count)
        self.epochs = self.epochs.where(~where | self.epochs.isnull(), count)
        self.stderr, self.at_end = self.stderr.where(~where, 0), self.at_end & ~where

    def say(self, where: xr.DataArray, remark: str) -> None:
        self.remark = self.remark.where(~where, remark)

    def refuse_ratio(self, where: xr.DataArray, remark: str) -> None:
        self.ratio = self.ratio.where(~where)
        self.say(where, remark)


def summary(results: xr.Dataset) -> xr.Dataset:
    """Return each curve's best point on the grid; ridge's is its true best unless times were given.

    The variables are `best_time`, `best_steps`, `best_epochs`, `best_risk`, `best_risk_stderr`,
    `ratio_to_ridge`, `at_grid_end`, `remark` and `status`. The ratio is NaN without ridge, and
    where it would mean nothing; then `remark` says why. With test rows they are led by
    `best_test_error`, `holdout_time`, `holdout_steps`, `holdout_epochs`, `best_test_error_stderr`,
    `test_ratio_to_ridge`, `holdout_at_grid_end` and `holdout_remark`. With folds, the same come
    first as `best_cv_error`, `cv_time` and so on, with `cv_difference` from ridge's best and
    `cv_difference_stderr`. On populations there is no ratio, and there are no epochs.
    """
    variables: dict[str, xr.DataArray] = {}
    if isinstance(results, xr.Dataset) and "cv_error" in results:
        variables |= _cross_validated(results)
    if isinstance(results, xr.Dataset) and "test_error" in results:
        what = "test error (minimised on the held-out rows)"
        variables |= _variables(_best(results, "test_error"), _OF_TEST_ERROR, what)
    if not variables or "risk" in results:
        best = _best(results, "risk")
        variables |= _variables(best, _OF_RISK, results["risk"].attrs.get("long_name", "risk"))
    if not has_rows(results).any():
        del variables["ratio_to_ridge"], variables["best_epochs"]
    if "status" in results:
        variables["status"] = results["status"]
    return xr.Dataset(variables, attrs=results.attrs)


def _variables(best: _Best, names: dict[str, str], what: str) -> dict[str, xr.DataArray]:
    return {
        name: named(getattr(best, part), name, _LONG_NAMES[part].format(what))
        for part, name in names.items()
    }


def _cross_validated(results: xr.Dataset) -> dict[str, xr.DataArray]:
    """The folds' errors move together, so a difference is known far better than either side."""
    what, best = "cross-validated error", _best(results, "cv_error")
    ridge = find_label(results, "ridge")
    difference = stderr = xr.full_like(best.value, np.nan)
    if ridge is not None:
        difference = (best.value - of_label(best.value, ridge)).where(best.ratio.notnull())
    if "fold_error" in results and results.sizes.get("fold", 0) > 1:
        point = first(is_least(estimates(results, "cv_error")))
        folds = at(results["fold_error"], point)
        if ridge is not None and "ridge_best_fold_error" in results:
            has_moved = best.time != at(results["time"], point)
            folds = folds.where(~has_moved, of_label(results["ridge_best_fold_error"], ridge))
            best.stderr = best.stderr.where(~has_moved | point.isnull(), fold_stderr(folds))
        if ridge is not None:
            stderr = fold_stderr(folds - of_label(folds, ridge)).where(difference.notnull())
    return _variables(best, _OF_CV_ERROR, what) | {
        name: named(values, name, text)
        for name, values, text in (
            ("cv_difference", difference, f"least {what} minus ridge's"),
            ("cv_difference_stderr", stderr, "standard error of that difference, fold by fold"),
        )
    }


def fold_stderr(folds: xr.DataArray) -> xr.DataArray:
    """Return the standard error of a mean over `fold`. Further deals do not lower it."""
    with np.errstate(over="ignore", invalid="ignore"):
        spread = folds.std("fold", ddof=1, skipna=False)
    return spread / math.sqrt(folds.sizes["fold"] / deals(folds))


def _best(results: xr.Dataset, name: str) -> _Best:
    best = _on_the_grid(results, name)
    if (ridge := find_label(results, "ridge")) is None or not has_rows(results).any():
        return best
    _take_ridges_true_best(best, results, name)
    least, time = of_label(best.value, ridge), of_label(best.time, ridge)
    # All paths share a start, so if ridge does best to stay there, the others can do the same.
    stays = (best.value >= least * (1 - TIE)) & (time == 0)
    best.move(stays, least, time, count=0)
    best.ratio = best.value / least
    highest = of_label(results[name], ridge).max(along(results))
    best.refuse_ratio(best.value.notnull() & (least <= EXACT_FIT * highest), _EXACT)
    best.refuse_ratio(stays, _NO_GAIN if has_start(results) else _NO_SIGNAL)
    best.refuse_ratio(~has_rows(results), _FRESH)
    return best


def _on_the_grid(results: xr.Dataset, name: str) -> _Best:
    curves = estimates(results, name)
    grid, raw = along(curves), results[name]
    value, lowest = curves.min(grid), is_least(curves)
    point, unknown = first(lowest), xr.full_like(value, np.nan, dtype=float)

    def there(other: str) -> xr.DataArray:
        return at(results[other], point) if other in results.variables else unknown

    reached = raw[grid].where(raw.notnull())
    at_last = (lowest & (raw[grid] == reached.max(grid))).any(grid)
    at_first = (lowest & (raw[grid] == reached.min(grid))).any(grid)
    # Only simulated results have standard errors for more than the risk.
    is_exact = f"{name}_stderr" not in results and "risk_stderr" in results
    best = _Best(
        value=value,
        time=there("time"),
        steps=there("steps"),
        epochs=there("epochs"),
        stderr=unknown.where(value.isnull(), 0) if is_exact else there(f"{name}_stderr"),
        at_end=at_first | at_last,
        ratio=unknown,
        remark=xr.full_like(value, "", dtype=str),
    )
    best.say(at_last & (reached.max(grid) < raw[grid].max()), _STOPPED)
    hidden = raw.min(grid).notnull() & ~(value <= raw.min(grid))
    best.say(hidden, _NO_ESTIMATE)
    best.stderr = best.stderr.where(~(hidden & value.isnull()), np.inf)
    return best


def _take_ridges_true_best(best: _Best, results: xr.Dataset, name: str) -> None:
    """Use the best that the study stored, if the curve is still the one that it belongs to.

    After averaging, the mean of the bests is below the best of the mean curve; and whoever selects
    times asks for the best among those. But few steps or epochs never cut ridge's best off.
    """
    value, time, on_grid = (results.get(key.format(name)) for key in RIDGE_BEST)
    if value is None or time is None or on_grid is None:
        return
    holds = abs(best.value - on_grid) <= TIE * on_grid
    if along(results) != "time":
        holds = holds | (best.at_end & value.notnull())
    best.move(holds, value, time, count=np.nan)
