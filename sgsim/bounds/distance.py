"""Distances to the ridge path."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.bounds.terms import overshoot, squared_size
from sgsim.checks import Array
from sgsim.estimators import Ridge
from sgsim.families import Estimator
from sgsim.families.evaluation import Evaluation
from sgsim.problem import Design, Metric

# Where φ has its maximum, and that maximum rounded up, as the paper gives them.
_PEAK_AT, _PEAK = 1.7933, 1.2985


def distance_to_ridge(estimator: Estimator, times: ArrayLike, metric: str = "estimation") -> Array:
    """Return E ‖β̂(t) - ridge(1/t)‖², where both are fitted to the same response.

    The expectation is over the noise, any prior, and the algorithm's randomness. It is exact if
    the estimator is; otherwise the algorithmic variance in it is simulated, with a warning.

    Parameters
    ----------
    estimator : SpectralEstimator, StochasticEstimator or IterativeEstimator
        Bound to a design, as in `SGD().on(design)`.
    times : number or array
        In any order; they may be 0 or inf. The result has their shape.
    metric : str
        The norm: `estimation`, `in_sample` or `prediction`.
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"estimator must be one such as SGD().on(design), not {estimator!r}")
    if not estimator.has_filter:
        raise ValueError(
            f"{type(estimator).__name__} has no filter, so its distance to ridge has no closed "
            "form; estimator must be a SpectralEstimator, a StochasticEstimator, or an "
            "IterativeEstimator that does not shuffle"
        )
    design, given = estimator.design, checks.times("times", times)
    weight = design.metric(metric)
    if not estimator.is_exact:
        warnings.warn(
            f"{estimator.name} has no closed form for its algorithmic variance, so that part of "
            f"the distance is a Monte Carlo estimate from {estimator.runs} runs",
            stacklevel=2,
        )
    s = design.spectrum.eigenvalues

    t = given.ravel()

    def between() -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            ridge = Ridge().filter(s, t[:, None])
        return squared_size(design, estimator.filter_table(s, t) - ridge, weight)

    between_means = Evaluation(estimator, t).without_nan(between)
    return between_means.reshape(given.shape) + estimator.algorithmic_variance(given, metric)


def gradient_flow_distance(design: Design, times: Array, metric: Metric) -> tuple[Array, Array]:
    """Return Lemma 7's bound on E ‖gradient flow - ridge‖², and that distance."""
    s = design.spectrum.eigenvalues
    with np.errstate(divide="ignore", over="ignore"):
        ridge, x = Ridge().filter(s, times[:, None]), s * times[:, None]
    # The bound is tight at both ends of the path, where subtracting the filters would lose digits.
    excess = overshoot(x)
    largest = np.select(
        [x[:, 0] <= _PEAK_AT, x[:, -1] >= _PEAK_AT], [excess[:, 0], excess[:, -1]], _PEAK - 1
    )
    return (
        squared_size(design, largest[:, None] * ridge, metric),
        squared_size(design, excess * ridge, metric),
    )
