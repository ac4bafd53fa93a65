"""The Gaussian prior on the signal, and fitting it to data."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem.labels import Names, order, row_names
from sgsim.problem.spectrum import Spectrum

# The square of float64's rounding error, and the ratio of signal to noise that it allows.
_SQUARED_ROUNDING, _MOST_SIGNAL_TO_NOISE = 1e-32, 1e32
# Values of the deviance that are this close are a tie.
_TIE = 1e-12
# The coarse grid has so many points a decade. Each zoom narrows the bracket, to 2e-8 in the end.
_PER_DECADE, _ZOOMS, _NARROWING = 4, 5, 32


@attrs.frozen(init=False, eq=False, repr=False)
class Prior:
    """A random signal β₀ with independent Gaussian entries of mean 0, and E‖β₀‖² = strength.

    Risks average over it: they are Bayes risks. If it is even, tuned ridge has the least possible.

    Parameters
    ----------
    strength : float
    variances : (p,) array, optional
        The entries' variances are in these proportions. By default they are equal.

    Examples
    --------
    >>> from sgsim import Prior
    >>> Prior(2.0, variances=[3, 1]).spread(2).tolist()
    [1.5, 0.5]
    """

    strength: float
    variances: Array | None
    _labels: Names | None

    def __init__(self, strength: float = 1.0, variances: ArrayLike | None = None) -> None:
        labels = row_names(variances)
        if variances is not None:
            variances = checks.frozen(checks.finite("variances", variances))
            if variances.ndim != 1 or not variances.any():
                raise ValueError("variances must hold one number for each feature, not all zero")
            if (variances < 0).any():
                raise ValueError(f"variances has the negative value {variances.min():g}")
        self.__attrs_init__(checks.nonnegative("strength", strength), variances, labels)

    def aligned(self, p: int, features: Names | None) -> "Prior":
        """Return the prior for p features, with labelled variances put in their order."""
        if self.variances is None or (len(self.variances) == p and self._labels is None):
            return self
        variances = checks.vector("variances", self.variances, p, "features")
        return Prior(self.strength, variances[order("variances", self._labels, features)])

    def spread(self, p: int) -> Array:
        """Return the variance of each of the p entries."""
        if self.variances is None:
            return np.broadcast_to(self.strength / p, p)
        shares: Array = self.variances / self.variances.max()
        shares *= self.strength / shares.sum()
        return shares

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Prior) or self.strength != other.strength:
            return False
        return np.array_equal(np.asarray(self.variances), np.asarray(other.variances))

    def __hash__(self) -> int:
        return hash(self.strength)

    def __repr__(self) -> str:
        uneven = "" if self.variances is None else f", variances=<{len(self.variances)} values>"
        return f"Prior(strength={self.strength}{uneven})"


def fit_prior(
    spectrum: Spectrum, y: Array, dimensions: int, prior: Prior | None, noise_variance: float | None
) -> tuple[Prior, float]:
    """Fill in what is None, by maximising the likelihood of y ~ N(0, (R²/p) XXᵀ + σ² I).

    y lives in `dimensions` dimensions: n, or n - 1 after centring.
    """
    if not y.any():
        return prior or Prior(0.0), noise_variance or 0.0
    n, p = len(y), spectrum.directions.shape[0]
    projection = y @ spectrum.U
    # y falls into independent groups, each with a count, a sum of squares, and the variance
    # R² gain + σ²: one for each eigenvalue, and one for the residual.
    gains, squares = n * spectrum.eigenvalues / p, projection**2
    counts = np.ones_like(gains)
    smallest_gain = gains[-1]
    if spare := dimensions - len(gains):
        gains, counts = np.append(gains, 0.0), np.append(counts, spare)
        squares = np.append(squares, np.sum((y - spectrum.U @ projection) ** 2))
    # An exact fit has unbounded likelihood at σ² = 0; rounding error stands in for the noise.
    squares = np.maximum(squares, _SQUARED_ROUNDING * (y @ y))

    def deviance(strength: Array | float, noise: Array | float) -> Array:
        variances = np.multiply.outer(strength, gains) + np.expand_dims(noise, -1)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.log(variances) @ counts + np.sum(squares / variances, axis=-1)
        return np.where(variances.all(axis=-1), values, np.inf)

    most_noise = float(y @ y)
    most_strength = most_noise / smallest_gain
    if prior is not None:
        return prior, _minimise(partial(deviance, prior.strength), most_noise)
    if noise_variance == 0:
        return Prior(float(np.mean(projection**2 / gains[: len(projection)]))), 0.0
    if noise_variance is not None:
        best = _minimise(partial(deviance, noise=noise_variance), most_strength)
        return Prior(best), noise_variance

    def profile(ratio: Array) -> tuple[Array, Array]:
        """The best R² and σ² with R²/σ² = ratio."""
        noise = np.sum(squares / (np.multiply.outer(ratio, gains) + 1), axis=-1) / dimensions
        return ratio * noise, noise

    # From noise that is only rounding error, down to a signal that is.
    most_ratio = _MOST_SIGNAL_TO_NOISE / smallest_gain
    ratio = _minimise(lambda ratio: deviance(*profile(ratio)), most_ratio, decades=70)
    strength, noise = profile(np.array(ratio))
    return Prior(float(strength)), float(noise)


def _minimise(function: Callable[[Array], Array], largest: float, decades: int = 40) -> float:
    """Minimise over [0, largest], by a log grid and then by zooming in: there may be two dips."""
    grid = np.append(0, largest * np.logspace(-decades, 0, _PER_DECADE * decades + 1))
    values = function(grid)
    # On a plateau the data cannot tell; take its first point, so that rounding does not choose.
    tolerance = _TIE * max(1.0, abs(values.min()))
    best = grid[np.argmax(values <= values.min() + tolerance)]
    powers = np.linspace(-1, 1, 2 * _NARROWING + 1) / _PER_DECADE
    for _ in range(_ZOOMS):
        grid, powers = best * 10**powers, powers / _NARROWING
        best = grid[function(grid).argmin()]
    return float(best)
