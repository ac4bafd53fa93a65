"""The bias of least squares on a design, when each direction is shrunk by a filter."""

import numpy as np

from sgsim.checks import Array
from sgsim.problem.directions import Directions
from sgsim.problem.metric import Metric
from sgsim.problem.signal import Signal


def filter_bias(signal: Signal, V: Directions, gains: Array, metric: Metric) -> Array:
    """Return the squared bias for `gains` of shape (times, r).

    The error is V (left ∘ Vᵀδ) plus the part of δ = β₀ - start outside the row space.
    """
    left = 1 - gains
    has_outside = V.shape[1] < V.shape[0] and metric.name != "in_sample"
    inside, variance, covariance = signal.in_basis(V)
    bias = np.zeros(len(gains))
    if variance:
        bias += variance * (left**2 @ metric.diagonal + metric.outside_trace)
    if signal.mean.any():
        missed = left * inside
        bias += np.vecdot(missed @ metric.weight, missed)
        if has_outside:
            outside = signal.mean - V.from_basis(inside)
            weighted = metric.apply(outside)
            bias += 2 * missed @ V.to_basis(weighted) + weighted @ outside
    if covariance is not None:
        bias += np.vecdot(left @ (metric.weight * covariance), left)
        if has_outside:
            # With D the prior's covariance and P the projection outside: WV less its inside part
            # is PWV, the cross term is diag(VᵀD PWV), and the rest is tr(D PWP).
            leak = metric.apply(V.matrix.T).T - V.matrix @ metric.weight
            cross = np.einsum("j,ja,ja->a", signal.variances, V.matrix, leak)
            rest = signal.variances @ metric.feature_weights - 2 * cross.sum()
            bias += 2 * left @ cross + rest - np.vdot(metric.weight, covariance)
    return np.maximum(bias, 0)
