"""Bias and noise variance of least squares that is shrunk by `gains`, of shape (times, r)."""

import numpy as np

from sgsim.checks import Array
from sgsim.problem import Design, Metric, Prior


def filter_bias(design: Design, gains: Array, metric: Metric) -> Array:
    V, left = design.spectrum.V, 1 - gains
    bias: Array
    if isinstance(design.beta, Prior):
        per_direction = design.beta.strength / design.p
        bias = per_direction * (left**2 @ np.diag(metric.weight) + metric.outside_trace)
    else:
        inside = design.beta @ V
        missed = left * inside
        bias = np.einsum("ta,ta->t", missed @ metric.weight, missed)
        if design.rank < design.p and metric.name != "in_sample":
            outside = design.beta - V @ inside
            weighted = metric.apply(outside)
            bias += 2 * missed @ (weighted @ V) + weighted @ outside
    return np.maximum(bias, 0)


def filter_noise_variance(design: Design, gains: Array, metric: Metric) -> Array:
    if design.noise_variance == 0:
        return np.zeros(len(gains))
    shares = np.diag(metric.weight) / design.spectrum.eigenvalues
    variance: Array = design.noise_variance / design.n * (gains**2 @ shares)
    return variance
