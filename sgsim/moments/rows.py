"""The coupling of a design, whose batches are drawn from its rows.

The batch gradient has the covariance q [Aᵀ diag(ρ) A/n - S E S], where ρ holds each row's expected
squared residual. Over a whole run ρ stays in the span of a few *shapes* φ_j, which are found on the
way. So the noise is Σ_j level_j G_j with G_j = Aᵀ diag(φ_j) A/n, less each pair's own term.
"""

import abc

import numpy as np

from sgsim.checks import Array
from sgsim.moments.coupling import Coupling, Pairs
from sgsim.moments.floats import TINY
from sgsim.moments.source import Source
from sgsim.problem import Design, Metric
from sgsim.problem.nodes import Nodes
from sgsim.rules import Batches

# What the shapes may miss of any row's ρ, as a share of their mean, or of its own size if that is
# smaller. The variances average over the rows, and so are far more accurate if those are many.
_TOLERANCE, _MANY = 3e-7, 100
# A remainder that is this small beside ρ itself is rounding error.
_ROUNDING = 1e-14
# Ordinary squared residuals have a mean of at most this many medians.
_SKEW = 3


class RowCoupling(Coupling):
    """Subclasses say how the r×r matrices are held."""

    floor, probes = 1.0, 4

    def __init__(
        self, design: Design, batches: Batches, source: Source, metrics: list[Metric], nodes: Nodes
    ) -> None:
        A, weights = design.spectrum.rows, batches.weights
        # A row's weight is shared evenly between ρ and G, which keeps the feedback symmetric.
        root = np.ones(design.n) if weights is None else np.sqrt(weights)
        self._rows = A if weights is None else A * np.sqrt(root)[:, None]
        self._factor = batches.factor
        self._fit = source.second_moment
        self._metrics = [metric.weight for metric in metrics]
        # res = e + A (b ∘ m) + noise, so its square has a constant term, and one linear in m.
        residual = source.residual_mean
        linear = self._onto_nodes(A * source.mean) * (2 * residual)[:, None]
        self._lower = root[:, None] * np.column_stack(
            [linear, residual**2 + source.residual_variances]
        )
        # Light rows may have directions to themselves, so heavy ones must not set their tolerance.
        sizes = self._rows**2 @ np.diag(self._fit) + self._lower[:, -1] + TINY
        self._tolerances = _TOLERANCE * np.minimum(sizes / sizes.mean(), min(design.n / _MANY, 1))
        # Nor must a few outliers in y, which a metric may not see at first.
        first = np.vecdot(self._rows @ self._fit, self._rows) + self._lower.sum(axis=1)
        if (is_real := first > _ROUNDING * first.max()).any():
            typical = _SKEW * np.median(first[is_real]) / first.mean()
            self._tolerances = np.minimum(self._tolerances, _TOLERANCE * typical)
        self._shapes = np.empty((0, design.n))
        self._grams: list[Array] = []
        self.pairs, self.own = Pairs.all(nodes.values), -batches.factor
        self._add_shape(np.ones(design.n))
        self._rebuild()

    def refine(self, sums: Array) -> bool:
        known, size = len(self._shapes), self.signal.size
        for features in sums:
            error = self._matrix(features[:size].reshape(self.signal.shape))
            squares = np.vecdot(self._rows @ error, self._rows) + self._lower @ features[size:]
            missed = squares
            for _ in range(2):  # orthogonalise twice, since the remainder is tiny
                missed = missed - (self._shapes @ missed / len(missed)) @ self._shapes
            if not (np.abs(missed) > self._tolerances + _ROUNDING * np.abs(squares).max()).any():
                break
            self._add_shape(missed / np.sqrt(np.mean(missed**2)))
        if len(self._shapes) > known:
            self._rebuild()
        return len(self._shapes) > known

    def _add_shape(self, shape: Array) -> None:
        self._shapes = np.vstack([self._shapes, shape])
        self._grams.append(self._held((self._rows.T * (shape / len(shape))) @ self._rows))

    def _rebuild(self) -> None:
        self.signal, feed, gather, self.weights = self._arrays()
        self.feed = self._factor * feed
        lower = self._shapes @ self._lower / len(self._lower)
        self.gather = np.hstack([(gather * self.pairs.counts).reshape(len(lower), -1), lower])

    @abc.abstractmethod
    def _onto_nodes(self, weights: Array) -> Array:
        """Move weights on the eigenvalues, along the last axis, onto the nodes."""

    @abc.abstractmethod
    def _held(self, gram: Array) -> Array:
        """Return what to keep of a G_j."""

    @abc.abstractmethod
    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        """Return `signal`, `feed` without q, each element's share of each level, and `weights`."""

    @abc.abstractmethod
    def _matrix(self, elements: Array) -> Array:
        """Return the r×r matrix that these elements stand for."""


class DirectCoupling(RowCoupling):
    """One element for each entry of the covariance."""

    def _onto_nodes(self, weights: Array) -> Array:
        return weights

    def _held(self, gram: Array) -> Array:
        entries: Array = gram[self.pairs.first, self.pairs.second]
        return entries[None]

    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        grams = np.array(self._grams)
        return self._held(self._fit), grams, grams, np.array([*map(self._held, self._metrics)])

    def _matrix(self, elements: Array) -> Array:
        return self.pairs.matrices(elements[0])


class InterpolatedCoupling(RowCoupling):
    """The covariance as B ∘ x₀ + Σ_j G_j ∘ x_j, where B is the second moment of least squares.

    Each x is a smooth function of the two eigenvalues, so pairs of nodes hold it: one column each.
    """

    def __init__(
        self, design: Design, batches: Batches, source: Source, metrics: list[Metric], nodes: Nodes
    ) -> None:
        self._interpolation = nodes.spread(np.eye(design.rank))
        self._sums = np.empty((0, 0, len(nodes.values) * (len(nodes.values) + 1) // 2))
        super().__init__(design, batches, source, metrics, nodes)

    def _onto_nodes(self, weights: Array) -> Array:
        return weights @ self._interpolation

    def _held(self, gram: Array) -> Array:
        return gram

    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        matrices, P = [*self._metrics, self._fit, *self._grams], self._interpolation
        # Each elementwise product of two of the matrices, moved onto the pairs of nodes.
        known, first = len(self._sums), len(self._metrics)
        sums = np.zeros((len(matrices), len(matrices), len(self.pairs)))
        sums[:known, :known] = self._sums
        for i in range(max(known, first), len(matrices)):
            moved = np.array([P.T @ (matrices[i] * other) for other in matrices[: i + 1]]) @ P
            sums[i, : i + 1] = sums[: i + 1, i] = moved[:, self.pairs.first, self.pairs.second]
        self._sums = sums
        trips = self._factor * self.pairs.counts * sums[first + 1 :, first + 1 :]
        self._trips = trips.reshape(-1, len(self.pairs)).T
        # The signal and each shape have a column of their own, and fill it with ones.
        units = np.repeat(np.eye(len(sums) - first)[..., None], len(self.pairs), axis=2)
        return units[0], units[1:], sums[first + 1 :, first:], sums[:first, first:].copy()

    def round_trips(self, part: slice) -> Array:
        return self._trips[part]

    def _matrix(self, elements: Array) -> Array:
        P, total = self._interpolation, np.zeros_like(self._fit)
        halves = self.pairs.matrices(elements) @ P.T.copy()
        for half, carrier in zip(halves, [self._fit, *self._grams], strict=False):
            term = P @ half
            term *= carrier
            total += term
        return total
