"""Warning of an unstable step, and telling one from an error curve where no limit is known."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from sgsim.checks import Array
from sgsim.problem import Design, Metric

# At 0.99 of its limit SGD settles near 100 times its first error, so size alone decides only far
# above that. In between, the curve must still be growing faster than t³, as an exponential
# does by the time that it has risen 100-fold.
_LARGE, _HUGE, _POWER = 1e2, 1e6, 3
WARN_IF_UNSTABLE = ContextVar("WARN_IF_UNSTABLE", default=True)


class UnstableStepWarning(UserWarning):
    """The step size is past the largest stable one, so the risk grows without bound.

    Examples
    --------
    >>> import warnings
    >>> import sgsim
    >>> sgd = sgsim.estimators.SGD(step_size=10).on(sgsim.Design.synthetic(n=50, p=5))
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     risk = sgd.risk(steps=10)
    >>> caught[0].category.__name__
    'UnstableStepWarning'
    """


@contextmanager
def without_stability_warnings() -> Iterator[None]:
    """For a caller that reports on stability itself. Unlike a filter, this is safe in threads."""
    token = WARN_IF_UNSTABLE.set(False)
    try:
        yield
    finally:
        WARN_IF_UNSTABLE.reset(token)


def diverges(times: Array, curve: Array, scale: float) -> bool:
    """Return whether an error `curve` at ascending `times` grows without bound.

    `scale` is the most that a method which only shrinks least squares could reach. NaN is skipped.
    """
    times, curve = times[~np.isnan(curve)], curve[~np.isnan(curve)]
    if not len(curve) or not scale:
        return bool(np.isinf(curve).any())
    if curve.max() > _HUGE * scale:
        return True
    first_half = (times > 0) & (times <= times[-1] / 2) & (times < times[-1])
    if curve[-1] <= _LARGE * scale or not first_half.any():
        return False
    shrinkage = (times[first_half][-1] / times[-1]) ** _POWER
    return bool(curve[-1] * shrinkage > curve[first_half].max(initial=scale))


def risk_scale(design: Design, metric: Metric) -> float:
    """Return the risk of zero coefficients plus the variance of least squares."""
    signal = design.filter_bias(lambda s: np.zeros((1, len(s))), metric)
    noise = design.filter_variance(lambda s: np.ones((1, len(s))), metric)
    if not design.has_rows:  # the noise in y then acts through the steps
        noise = design.noise_variance * design.safe_step * metric.diagonal.sum()
    return float(np.sum(signal + noise))
