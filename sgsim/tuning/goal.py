"""The error that tuning lowers, and how low it must get."""

import math

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.estimators import GradientFlow, Ridge
from sgsim.families import Estimator
from sgsim.minimum import EXACT_FIT, least
from sgsim.problem import Design
from sgsim.tuning import curves

DEFAULT_TOLERANCE = 0.01
_NAMES = {
    "test": "test error",
    "prediction": "model-based prediction error",
    "in_sample": "model-based in-sample error",
}


@attrs.frozen(eq=False)
class Error:
    """A mean squared error on new responses: the held-out ones, or those of the design's model."""

    design: Design
    metric: str

    @classmethod
    def choose(cls, design: Design, metric: str | None) -> "Error":
        """By default, take the most direct evidence that the design has."""
        if metric is None:
            metric = "test" if design.y_test is not None else design.metrics[-1]
        return cls(design, checks.choice("metric", metric, _NAMES))

    @property
    def name(self) -> str:
        return _NAMES[self.metric]

    @property
    def horizon(self) -> float:
        """A time by which every curve has settled, even at 0.99 of the largest stable step."""
        return float(2000 / self.design.spectrum.eigenvalues[-1])

    def __call__(self, estimator: Estimator, times: Array) -> Array:
        if self.metric == "test":
            return estimator.test_error(times)
        return estimator.risk(times, self.metric) + self.design.noise_variance

    def least(self, estimator: Estimator) -> tuple[float, float]:
        """Return the time and the value of the estimator's least error."""
        bound = estimator.on(self.design)
        times = curves.log_grid(1e-3 / self.design.spectrum.eigenvalues[0], self.horizon)
        return least(lambda times: self(bound, times), times)


@attrs.frozen(eq=False)
class Goal:
    """An error within `tolerance` of ridge's best.

    As its step shrinks SGD becomes gradient flow, whose least error is `flow_error`, at
    `flow_time`. So every batch size can reach a target above that.
    """

    error: Error
    tolerance: float
    initial_error: float
    ridge_error: float
    flow_error: float
    flow_time: float

    @classmethod
    def measure(cls, error: Error, tolerance: float) -> "Goal":
        initial = float(error(Ridge().on(error.design), np.zeros(1))[0])
        flow_time, flow_error = error.least(GradientFlow())
        return cls(error, tolerance, initial, error.least(Ridge())[1], flow_error, flow_time)

    @property
    def is_exact_fit(self) -> bool:
        """Whether ridge's error is zero but for rounding, so that no share of it is a target."""
        return self.ridge_error < EXACT_FIT * self.initial_error

    @property
    def _reference(self) -> float:
        return max(self.ridge_error, EXACT_FIT * self.initial_error)

    @property
    def target(self) -> float:
        return (1 + self.tolerance) * self._reference

    @property
    def flow_excess(self) -> float:
        """The least tolerance that small steps meet."""
        return self.flow_error / self._reference - 1

    @property
    def workable_tolerance(self) -> float:
        """A tolerance that asks of SGD only to come near its own best."""
        return math.ceil(1000 * ((1 + DEFAULT_TOLERANCE) * (1 + self.flow_excess) - 1)) / 1000
