"""Plain SGD and stochastic gradient flow, behind one interface on any problem."""

from functools import cached_property

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.moments.dynamics import Dynamics
from sgsim.moments.fresh import FreshNoise
from sgsim.moments.solver import Moments
from sgsim.problem import Design, Metric, Population, Problem
from sgsim.problem.base import NeedsRowsError
from sgsim.rules import Batches, Rule, Update
from sgsim.rules.probing import Probe

# A flow is SGD with steps this much shorter than any time that matters, and noise to match.
_SHORTER = 1e-10
# No time matters that is shorter than this, over the fastest rate.
_EARLIEST = 1e-100


@attrs.frozen(eq=False)
class PopulationMoments:
    """What `Moments` gives on a design."""

    population: Population
    step: float
    factor: float
    discrete: bool

    def _dynamics(self, step: float) -> Dynamics:
        probe = Probe(lambda z, gradient, size, k: (z[0] - size * gradient(z[0]),), 1, "SGD")
        batches = Batches(1, self.factor * self.step / step, np.nan)
        return Dynamics(self.population, Rule(Update.read(probe, step, 1), step), batches)

    @cached_property
    def max_step_size(self) -> float:
        if self.discrete:
            return self._dynamics(self.step).max_step_size
        # A flow's steady variance is ε/(2s), so its feedback is in proportion to ε.
        return 1 / FreshNoise(self.population, self.factor).feedback_of(lambda s: 0.5 / s)

    @property
    def is_stable(self) -> bool:
        # Neither process has a limit below 1/(tr Σ + 2L), so small steps need not find it.
        is_sure = self.step < 1 / self.population.largest_curvature
        return is_sure or self.step < self.max_step_size

    def algorithmic_variance(self, t: Array, metric: Metric) -> Array:
        step = self.step
        if not self.discrete:
            fastest = self.population.eigenvalues[0]
            rate = fastest * (1 + self.step * self.factor / self.population.safe_step)
            step = _SHORTER * max(t[t > 0].min(initial=1 / rate), _EARLIEST / rate)
        with np.errstate(over="ignore"):
            counts = np.rint(t / step)
        return self._dynamics(step).variances(counts, [metric], metric, given=False)[metric]

    def conditional_variance(self, t: Array, metric: Metric) -> Array:
        raise NeedsRowsError.because("Variance given y")


def plain_moments(
    problem: Problem, step_size: float, batch_factor: float, *, discrete: bool
) -> Moments | PopulationMoments:
    """Return the exact moments of SGD (`discrete=True`) or of stochastic gradient flow."""
    if isinstance(problem, Design):
        return Moments(problem, step_size, batch_factor, discrete=discrete)
    assert isinstance(problem, Population)
    return PopulationMoments(problem, step_size, batch_factor, discrete)
