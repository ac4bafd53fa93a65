"""Judging stability from an error curve, exact or simulated, where no limit is known."""

import numpy as np

from sgsim.checks import Array
from sgsim.problem import Design, Metric, Prior

# At 0.99 of its limit SGD settles near 100 times its first error, so size alone decides only far
# above that. In between, the curve must still be growing faster than t².
_LARGE, _HUGE, _GROWTH = 1e2, 1e6, 4.0


def diverges(times: Array, curve: Array, scale: float) -> bool:
    """Return whether an error `curve` at ascending `times` grows without bound.

    `scale` is the most that a method which only shrinks least squares could reach. NaN is skipped.
    """
    times, curve = times[~np.isnan(curve)], curve[~np.isnan(curve)]
    if not len(curve) or not scale:
        return bool(np.isinf(curve).any())
    by_half_time = curve[:-1][times[:-1] <= times[-1] / 2].max(initial=scale)
    is_growing = curve[-1] / _GROWTH > by_half_time
    return bool(curve.max() > _HUGE * scale or (curve[-1] > _LARGE * scale and is_growing))


def risk_scale(design: Design, metric: Metric) -> float:
    """Return the risk of zero coefficients plus the variance of least squares."""
    weights = np.diag(metric.weight)
    if isinstance(design.beta, Prior):
        signal = design.beta.strength / design.p * (weights.sum() + metric.outside_trace)
    else:
        signal = metric.inner(design.beta, design.beta)
    noise = design.noise_variance / design.n * np.sum(weights / design.spectrum.eigenvalues)
    return float(signal + noise)
