"""The noise of fresh Gaussian rows: q [S E S + (tr(S E) + σ²) S], with E the error's second moment.

So the covariance's diagonal closes on itself, and the directions meet in one noise level.
"""

from collections.abc import Callable
from functools import cached_property

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.moments.coupling import Coupling, Pairs
from sgsim.moments.floats import TINY
from sgsim.moments.noise import Noise, responses, stationary
from sgsim.problem import Metric, Population
from sgsim.problem.nodes import Nodes
from sgsim.rules import Coefficients, Rule

# Interpolation over the eigenvalues: its tolerance, and the largest ratio within a panel.
_TOLERANCE, _WIDEST = 2e-8, 8.0
# The mean's stability is checked at this many eigenvalues. Between them, sΨ may be a little more.
_CHECKED, _BETWEEN = 64, 1.1


class FreshCoupling(Coupling):
    """A direction's covariance is B x₀ + x₁, where B is the mean square of its signal."""

    # People read these curves on log axes, so errors are relative to the variance itself.
    floor, probes = 1e-14, 0

    def __init__(
        self, population: Population, factor: float, metrics: list[Metric], nodes: Nodes
    ) -> None:
        s = nodes.values
        ones, zeros = np.ones_like(s), np.zeros_like(s)
        masses = nodes.spread([population.signal_squares, np.broadcast_to(1.0, population.rank)])
        self.pairs, self.own = Pairs.diagonal(s), factor
        self.signal = np.array([ones, zeros])
        self.gather = np.concatenate([*(masses * s), zeros, [population.noise_variance]])[None]
        self.feed = np.array([[zeros, factor * s]])
        self.weights = np.array([masses * s if m.name == "prediction" else masses for m in metrics])

    def refine(self, sums: Array) -> bool:
        return False


@attrs.frozen(eq=False)
class FreshNoise(Noise):
    population: Population
    factor: float

    @cached_property
    def eigenvalues(self) -> Array:
        s = self.population.eigenvalues
        return s if len(s) <= _CHECKED else np.geomspace(s[0], s[-1], _CHECKED)

    def check_size(self) -> None:
        """No population is too large."""

    def feedback(self, step: Coefficients) -> float:
        return self.feedback_of(lambda s: stationary(step, Pairs.diagonal(s)))

    def feedback_of(self, steady: Callable[[Array], Array]) -> float:
        """Return the λ at which Σ x/(λ - x) = 1, with x = q s² Ψ, where Ψ is `steady(s)`."""
        from scipy.optimize import brentq

        population = self.population

        def shares(s: Array) -> Array:
            return self.factor * s * s * steady(s)

        if not (largest := shares(self.eigenvalues).max()) > 0:
            return 0.0
        # λ is at least twice any x, so the terms are as smooth as x/(2 max x - x).
        pole = 2 * _BETWEEN * largest
        nodes = Nodes.resolving(
            lambda s: np.array([shares(s) / (pole - shares(s)), s / s.max()]),
            population.eigenvalues,
            _TOLERANCE,
            _WIDEST,
        )
        x, (counts,) = shares(nodes.values), nodes.spread([np.broadcast_to(1.0, population.rank)])
        # The largest term alone is 2 at the lower end, and the sum is below 1 at the upper.
        low, high = 1.5 * x.max(), 2 * (counts @ x + x.max())
        return float(brentq(lambda root: counts @ (x / (root - x)) - 1, low, high, xtol=TINY))

    def most_feedback(self, step: Coefficients) -> float:
        """λ is at most Σx + max x."""
        s, all_s = self.eigenvalues, self.population.eigenvalues
        most = _BETWEEN * self.factor * np.max(s * stationary(step, Pairs.diagonal(s)))
        return float(most * (all_s.sum() + all_s[0]))

    def coupling(self, rule: Rule, horizon: float, metrics: list[Metric], given: bool) -> Coupling:
        samples = rule.samples(horizon)

        def functions(s: Array) -> Array:
            # The noise brings in s², and the level and the metric one more power each.
            return np.vstack([responses(samples, horizon, s), (s / s.max()) ** 3])

        nodes = Nodes.resolving(functions, self.population.eigenvalues, _TOLERANCE, _WIDEST)
        return FreshCoupling(self.population, self.factor, metrics, nodes)
