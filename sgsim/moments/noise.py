"""The noise of the batch gradient on one problem: how strongly it feeds back, and its coupling."""

import abc

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.moments.coupling import Coupling, Pairs, squared
from sgsim.moments.floats import SUM_ROUNDING, TINY
from sgsim.moments.lanczos import perron_eigenvalue
from sgsim.moments.modes import AccuracyError
from sgsim.moments.packing import check_rank
from sgsim.moments.rows import DirectCoupling, InterpolatedCoupling
from sgsim.moments.source import Source
from sgsim.problem import Design, Metric
from sgsim.problem.nodes import Nodes
from sgsim.rules import Batches, Coefficients, Rule

# Interpolation over the eigenvalues: its tolerance, and the largest ratio within a panel.
_TOLERANCE, _WIDEST = 2e-8, 50.0
_PAIRS_AT_ONCE = 1 << 15
# If one row is nearly always drawn, the two terms of the noise cancel down to the rest's chance.
_LEAST_CHANCE = 1e-9
# Powers of a step are followed until they have died out, or blown up.
_DIED_OUT, _BLOWN_UP = 1e-12, 1e100


class Noise(abc.ABC):
    """A constant rule is stable if its mean is, and its `feedback` is below 1."""

    @property
    @abc.abstractmethod
    def eigenvalues(self) -> Array:
        """Those along which the mean must be stable."""

    @abc.abstractmethod
    def check_size(self) -> None:
        """Refuse a problem that is too large for exact moments."""

    @abc.abstractmethod
    def feedback(self, step: Coefficients) -> float:
        """Return the factor by which variance, through the noise that it makes, renews itself."""

    @abc.abstractmethod
    def most_feedback(self, step: Coefficients) -> float:
        """Return a cheap upper bound on `feedback`."""

    @abc.abstractmethod
    def coupling(self, rule: Rule, horizon: float, metrics: list[Metric], given: bool) -> Coupling:
        """Return the coupling for `horizon` steps: on average, or `given` the problem's own y."""


def responses(steps: Coefficients, horizon: float, s: Array) -> Array:
    """Return the functions of `s` that a rule's moments are made of, scaled to at most 1.

    They are the entries of Tᵏ, for each of `steps` repeated 1, 2, 4, ... times up to `horizon`.
    """
    change = steps.changes(s).transpose(0, 2, 3, 1)
    identity = np.eye(steps.slots)[..., None]
    powers, lag = [change], 1.0
    while lag < 2 * horizon and _DIED_OUT < np.abs(change + identity).max() < _BLOWN_UP:
        powers.append(change + identity)
        change = 2 * change + np.einsum("kija,kjla->kila", change, change)
        lag *= 2
    if not np.abs(change).max() < _BLOWN_UP:
        return np.full((1, len(s)), np.nan)
    stacked = np.array(powers)
    stacked /= np.abs(stacked).max(axis=(0, -1), keepdims=True) + TINY
    return np.vstack([stacked.reshape(-1, len(s)), s / s.max()])


def stationary(step: Coefficients, pairs: Pairs) -> Array:
    """Return Ψ: each pair's steady covariance at the gradient's point, under noise of size 1."""
    push, point = squared(step.push)[0], squared(step.point)[0]
    parts = pairs.parts(_PAIRS_AT_ONCE)
    return np.concatenate(
        [np.linalg.solve(-pairs.changes(step, 0, part)[:, 0], push) @ point for part in parts]
    )


@attrs.frozen(eq=False)
class RowNoise(Noise):
    """The noise of drawing rows: q 𝒩(M), with 𝒩(M) = Aᵀ diag(w ∘ diag(AMAᵀ)) A/n - SMS."""

    design: Design
    batches: Batches

    @property
    def eigenvalues(self) -> Array:
        return self.design.spectrum.eigenvalues

    def check_size(self) -> None:
        check_rank(self.design.spectrum)

    @property
    def _weights(self) -> Array | float:
        return 1.0 if self.batches.weights is None else self.batches.weights

    def feedback(self, step: Coefficients) -> float:
        """It is the top eigenvalue of q Ψ ∘ 𝒩."""
        self.check_size()
        s, A, weights = self.eigenvalues, self.design.spectrum.rows, self._weights / self.design.n
        pairs = Pairs.all(s)
        gain = self.batches.factor * pairs.matrices(stationary(step, pairs))
        products = np.outer(s, s)

        def noise(M: Array) -> Array:
            gram = (A.T * (weights * np.vecdot(A @ M, A))) @ A
            covariance: Array = (gram + gram.T) / 2 - products * M
            return covariance

        rounding = SUM_ROUNDING * float(np.max(gain * products))
        top = perron_eigenvalue(gain, noise, np.diag(np.diag(gain) * s), rounding)
        return top if top > rounding else 0.0  # else every row has the same gradient

    def most_feedback(self, step: Coefficients) -> float:
        """If no row's weighted squared residual is above 1, the next ones are at most this."""
        s, A = self.eigenvalues, self.design.spectrum.rows
        squares = np.einsum("ia,ia,a->i", A, A, s * stationary(step, Pairs.diagonal(s)))
        return self.batches.factor * float(np.max(self._weights * squares))

    def coupling(self, rule: Rule, horizon: float, metrics: list[Metric], given: bool) -> Coupling:
        chances = self.batches.probabilities
        if chances is not None and 0 < np.sort(chances)[:-1].sum() < _LEAST_CHANCE:
            raise AccuracyError(
                f"probabilities gives all rows but row {chances.argmax()} a chance below "
                f"{_LEAST_CHANCE:g}, so rounding error decides the variance; rescale that row"
            )
        s, samples = self.eigenvalues, rule.samples(horizon)
        source = Source.given(self.design) if given else Source.averaged(self.design)
        nodes = Nodes.resolving(lambda at: responses(samples, horizon, at), s, _TOLERANCE, _WIDEST)
        if 2 * len(nodes.values) < len(s) and self._columns_are_stable(samples, nodes.values):
            return InterpolatedCoupling(self.design, self.batches, source, metrics, nodes)
        return DirectCoupling(self.design, self.batches, source, metrics, Nodes.exact(s))

    def _columns_are_stable(self, samples: Coefficients, s: Array) -> bool:
        """Where one direction dominates the rows, the term -SMS alone can overshoot.

        The columns of the interpolated form would then grow, and cancel in their sum.
        """
        rates = np.linalg.eigvals(Pairs.diagonal(s).changes(samples, -self.batches.factor))
        return bool((2 * rates.real + np.abs(rates) ** 2).max() <= samples.NO_GROWTH)
