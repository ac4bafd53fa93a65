"""Any estimator as a scikit-learn regressor, stopped by a rule. It needs the extra `sklearn`."""

import warnings
from typing import Any, Self

import attrs
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.analysis.questions import RULES, optimal_time
from sgsim.checks import Array
from sgsim.estimators import GradientFlow
from sgsim.families import Estimator
from sgsim.families.reach import latest_time
from sgsim.problem import Design
from sgsim.study import Study
from sgsim.study.arguments import check_estimator

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "sgsim.sklearn needs scikit-learn 1.6 or later: install sgsim-lsq with its extra `sklearn`"
    ) from error

__all__ = ["Regressor"]

_RULES = [rule for rule in RULES if rule != "holdout"]
_NESTED = "estimator__"
# The run that gives the coefficients takes at most this many steps.
_MOST_STEPS = 1e7
# A costly estimator is first tried within this factor of gradient flow's stop. With folds it takes
# only some points of the grid, since cross-validated error is flat near its least.
_WINDOW, _STRIDE_WITH_FOLDS = 3, 3
_CURVES = ("risk", "train_error")


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression by any sgsim estimator, stopped at the time that `rule` chooses.

    Parameters
    ----------
    estimator : Estimator or a registered name
        A grid search reaches its parameters as `estimator__step_size` and so on.
    rule : {"risk", "cv", "gcv", "discrepancy", "balance"}
        As in `analysis.optimal_time`. `risk` is the fitted model's, with the metric `in_sample`.
    folds : int
        For `cv`; at most one for each row is used.
    standardize, intercept, seed
        As in `Design.from_data`.

    Attributes
    ----------
    coef_ : (p,) array
        In the features' own units. For a random estimator it is the end of one real run.
    intercept_ : float
    time_ : float
        When it stopped: a point of a study's default grid.

    Examples
    --------
    >>> from sgsim.sklearn import Regressor
    >>> model = Regressor("ridge", rule="gcv").fit([[0], [1], [2], [3]], [1, 3.1, 4.9, 7])
    >>> model.predict([[4]]).round().tolist()
    [9.0]
    """

    def __init__(
        self,
        estimator: Estimator | str = "gradient_flow",
        rule: str = "risk",
        *,
        folds: int = 10,
        standardize: bool = True,
        intercept: bool = True,
        seed: int = 0,
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.folds = folds
        self.standardize = standardize
        self.intercept = intercept
        self.seed = seed

    def set_params(self, **params: Any) -> Self:
        """Set parameters. An estimator is frozen, so `estimator__NAME` replaces it with a copy."""
        nested = [name for name in params if name.startswith(_NESTED)]
        changes = {name.removeprefix(_NESTED): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            estimator = check_estimator(self.estimator)
            for name in changes:
                checks.choice(f"parameter of {estimator.name}", name, estimator.parameters)
            self.estimator = attrs.evolve(estimator, **changes)
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the time from these rows alone, and fit them up to it."""
        estimator, rule = check_estimator(self.estimator), checks.choice("rule", self.rule, _RULES)
        rows, response = validate_data(
            self, X, y, y_numeric=True, dtype=[np.float64, np.float32], ensure_min_samples=2
        )
        if not (np.ptp(rows, axis=0) if self.intercept else rows).any():
            self.coef_, self.time_ = np.zeros(rows.shape[1]), 0.0
            self.intercept_ = float(np.mean(response)) if self.intercept else 0.0
            return self
        design = Design.from_data(
            rows, response, standardize=self.standardize, intercept=self.intercept, seed=self.seed
        )
        bound = estimator.on(design)
        self.time_ = self._stop(bound, rule)
        self.coef_, intercept = design.original_units(bound.path(self.time_))
        self.intercept_ = float(intercept)
        return self

    def _stop(self, estimator: Estimator, rule: str) -> float:
        design = estimator.design
        if rule == "gcv" and not estimator.has_filter:
            raise ValueError(f'{estimator.name} has no filter, which gcv needs; use rule="cv"')
        folds = min(checks.integer("folds", self.folds), design.n) if rule == "cv" else None
        if _is_costly(estimator):
            results = _near_the_stop(estimator, rule, folds)
        else:
            results = _curves(estimator, folds)
        if np.isnan(time := _quiet_stop(results, rule)):
            time = float(results["train_error"].idxmin("time"))
            warnings.warn(
                f"The {rule} rule never stops {estimator.name}, so it stopped at its least train "
                f"error, at t={time:.3g}.",
                ConvergenceWarning,
                stacklevel=3,
            )
        latest = latest_time(estimator.sampling_steps, _MOST_STEPS, time)
        if latest < time:
            warnings.warn(
                f"{estimator.name} stopped after {_MOST_STEPS:.0e} steps, at t={latest:.3g}, where "
                f"the rule asks for t={time:.3g}. Take a larger step_size.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return latest

    def predict(self, X: ArrayLike) -> Array:
        """Return X @ coef_ + intercept_."""
        check_is_fitted(self)
        predictions: Array = validate_data(self, X, reset=False) @ self.coef_ + self.intercept_
        return predictions


def _is_costly(estimator: Estimator) -> bool:
    """Whether late times cost more than early ones: it is simulated, or follows a schedule."""
    return not estimator.is_exact or estimator.parameters.get("schedule") is not None


def _curves(estimator: Estimator, folds: int | None, times: Array | None = None) -> xr.Dataset:
    study = Study(estimator.design, [estimator], times=times, metrics=["in_sample"], folds=folds)
    results = study.run().squeeze(["estimator", "metric"])
    if results["status"] == "failed":
        raise ValueError(f"{estimator.name} failed: {results['message'].item()}")
    return results


def _near_the_stop(estimator: Estimator, rule: str, folds: int | None) -> xr.Dataset:
    """Return the curves around gradient flow's stop, widened until they hold the estimator's."""
    design = estimator.design
    flow = _curves(GradientFlow().on(design), folds)
    grid = flow["time"].values[:: _STRIDE_WITH_FOLDS if folds else 1]
    end = max(min(estimator.reach(name, grid[-1], "in_sample") for name in _CURVES), grid[0])
    grid = grid[grid <= end]
    centre = np.fmin(_quiet_stop(flow, rule), grid[-1])
    low, high = centre / _WINDOW, centre * _WINDOW
    while True:
        times = grid[(low <= grid) & (grid <= high)]
        results = _curves(estimator, folds, times)
        stop = _quiet_stop(results, rule)
        if stop == times[0] > grid[0]:
            low /= _WINDOW**2
        elif not stop < times[-1] and times[-1] < grid[-1]:
            high *= _WINDOW
        elif np.isnan(stop) and times[0] > grid[0]:
            low = 0
        else:
            return results


def _quiet_stop(results: xr.Dataset, rule: str) -> float:
    with warnings.catch_warnings(action="ignore"):  # that the rule never stops
        return float(optimal_time(results, rule=rule))
