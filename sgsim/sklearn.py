"""Any estimator as a scikit-learn regressor, stopped by a rule. It needs the extra `sklearn`."""

import warnings
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.analysis.questions import RULES, optimal_time
from sgsim.checks import Array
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
        study = Study(design, [estimator], metrics=["in_sample"], folds=folds)
        results = study.run().squeeze()
        if results["status"] == "failed":
            raise ValueError(f"{estimator.name} failed: {results['message'].item()}")
        time = float(optimal_time(results, rule=rule))
        if np.isnan(time):  # the rule never stops, and has said so
            time = float(results["time"][results["train_error"].notnull()].max())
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
