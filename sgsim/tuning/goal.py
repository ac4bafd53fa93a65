"""The error that tuning lowers, and how low it must get."""

import math
from functools import cached_property

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.estimators import GradientFlow, Ridge
from sgsim.families import Estimator
from sgsim.minimum import EXACT_FIT, least
from sgsim.problem import Design, Population
from sgsim.tuning import curves

DEFAULT_TOLERANCE = 0.01
# The steps grow as the inverse of the gap between the target and the best that small steps attain.
_MARGIN = 0.005
# A widened tolerance is rounded up to whole thousandths.
_PARTS = 1000
# Errors are searched between these multiples of 1/L and of 1/μ.
_FIRST_TIME, _LAST_TIME = 1e-3, 2000
_NAMES = {
    "test": "test error",
    "prediction": "model-based prediction error",
    "in_sample": "model-based in-sample error",
}


@attrs.frozen(eq=False)
class Error:
    """A mean squared error on new responses: the held-out ones, or those of the problem's model."""

    problem: Design | Population
    metric: str

    @classmethod
    def choose(cls, problem: Design | Population, metric: str | None) -> "Error":
        """By default, take the most direct evidence that the problem has."""
        if metric is None:
            metric = "test" if problem.y_test is not None else problem.metrics[-1]
        return cls(problem, checks.choice("metric", metric, _NAMES))

    @property
    def name(self) -> str:
        return _NAMES[self.metric]

    @property
    def horizon(self) -> float:
        """A time by which every curve has settled, even at 0.99 of the largest stable step."""
        return float(_LAST_TIME / self.problem.eigenvalues[-1])

    @property
    def times(self) -> Array:
        return curves.log_grid(_FIRST_TIME / self.problem.eigenvalues[0], self.horizon)

    def __call__(self, estimator: Estimator, times: Array) -> Array:
        if self.metric == "test":
            return estimator.test_error(times)
        return estimator.risk(times, self.metric) + self.problem.noise_variance

    def least(self, estimator: Estimator) -> tuple[float, float]:
        """Return the time and the value of the estimator's least error."""
        bound = estimator.on(self.problem)
        return least(lambda times: self(bound, times), self.times)


@attrs.frozen(eq=False)
class Goal:
    """An error of at most `target`. A population has no `ridge_error`: it is NaN.

    As its step shrinks SGD becomes gradient flow, whose least error is `flow_error`, at
    `flow_time`. So every batch size can reach a target above that.
    """

    error: Error
    initial_error: float
    ridge_error: float
    flow_error: float
    flow_time: float
    target: float = np.nan
    tolerance: float = np.nan

    @classmethod
    def measure(cls, error: Error) -> "Goal":
        """Return what any target is judged by. `within` or `at` then sets one."""
        initial = float(error(Ridge().on(error.problem), np.zeros(1))[0])
        flow_time, flow_error = error.least(GradientFlow())
        ridge_error = error.least(Ridge())[1] if error.problem.has_rows else np.nan
        return cls(error, initial, ridge_error, flow_error, flow_time)

    def within(self, tolerance: float) -> "Goal":
        return attrs.evolve(self, target=(1 + tolerance) * self._reference, tolerance=tolerance)

    def at(self, target: float) -> "Goal":
        tolerance = target / self._reference - 1 if self._reference else np.nan
        return attrs.evolve(self, target=target, tolerance=tolerance)

    @property
    def is_exact_fit(self) -> bool:
        """Whether ridge's error is zero but for rounding, so that no share of it is a target."""
        return self.ridge_error < EXACT_FIT * self.initial_error

    @property
    def _reference(self) -> float:
        return EXACT_FIT * self.initial_error if self.is_exact_fit else self.ridge_error

    @property
    def flow_excess(self) -> float:
        """The least tolerance that small steps meet."""
        return self.flow_error / self._reference - 1 if self._reference else 0.0

    @property
    def workable_tolerance(self) -> float:
        """The default tolerance, or more if that would leave no margin above SGD's own best."""
        needed = math.ceil(_PARTS * ((1 + _MARGIN) * (1 + self.flow_excess) - 1)) / _PARTS
        return max(needed, DEFAULT_TOLERANCE)

    @cached_property
    def flow_arrival(self) -> float:
        """About when gradient flow first meets the target, or else comes nearest to it."""
        times = self.error.times
        errors = self.error(GradientFlow().on(self.error.problem), times)
        return float(times[np.argmax(errors <= max(self.target, errors.min()))])
