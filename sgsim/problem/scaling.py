"""Holding out, centring and scaling real data, and the way back to its own units."""

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem.spectrum import EPSILON


def held_out_rows(n: int, test_fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Choose `test_fraction` of n rows at random: at least one, unless the fraction is 0."""
    fraction = checks.number("test_fraction", test_fraction)
    if not 0 <= fraction < 1:
        raise ValueError(f"test_fraction must be at least 0 and below 1, not {test_fraction}")
    count = max(round(fraction * n), 1) if fraction else 0
    if count and n - count < 2:
        raise ValueError(f"test_fraction={fraction} leaves {n - count} of {n} rows to train on")
    return rng.permutation(n) < count


@attrs.frozen(eq=False)
class Columns:
    """The map x ↦ (x - mean)/scale on the columns of a matrix, or on one vector."""

    # The mean in two parts: the rounding error of one would add a direction to centred data.
    coarse_mean: Array
    fine_mean: Array
    scale: Array
    constant: NDArray[np.bool_]

    @classmethod
    def fit(cls, values: Array, *, centre: bool, standardize: bool) -> "Columns":
        """Learn the map from training rows. Uncentred columns get unit root mean square."""
        size = np.abs(values).max(axis=0)
        coarse = fine = np.zeros_like(size)
        constant = size == 0
        if centre:
            constant = np.ptp(values, axis=0) <= 4 * EPSILON * size
            coarse = values.mean(axis=0)
            values = values - coarse
            fine = values.mean(axis=0)
        scale = np.ones_like(size)
        if standardize:
            size = np.where(constant, 1.0, size)  # dividing first keeps tiny squares from underflow
            spread = size * np.sqrt(np.mean(((values - fine) / size) ** 2, axis=0))
            scale = np.where(constant, 1.0, spread)
        return cls(coarse, fine, scale, constant)

    @property
    def mean(self) -> Array:
        return self.coarse_mean + self.fine_mean

    def __call__(self, values: Array, *, training: bool) -> Array:
        mapped = (values - self.coarse_mean - self.fine_mean) / self.scale
        return np.where(self.constant, 0.0, mapped) if training else mapped


@attrs.frozen(eq=False)
class Scaling:
    """What was done to the features and the response."""

    X: Columns
    y: Columns
    centred: bool
    standardized: bool

    @property
    def offset(self) -> Array | None:
        """What centring took from each row, in the scaled units."""
        return np.where(self.X.constant, 0.0, self.X.mean / self.X.scale) if self.centred else None

    def undo(self, coef: Array) -> tuple[Array, Array]:
        """Return the coefficients and the intercept in the data's own units."""
        coef = coef / self.X.scale
        return coef, self.y.mean - coef @ self.X.mean
