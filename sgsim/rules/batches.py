"""How a method draws its batches, and so how noisy their gradients are."""

import math
from typing import Any

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array, LimitError
from sgsim.problem import Design, Problem
from sgsim.rules.named import short_list

DEFAULT_BATCH_SIZE = 32
# The least chance that a row may have, as a share of the one that its squared norm calls for.
_RAREST = 1e-14


@attrs.frozen(eq=False)
class Batches:
    """A way of drawing batches. Make one with a class method.

    Attributes
    ----------
    size : int
        The rows in a batch, m.
    factor : float
        q, the covariance of the batch gradient over that of one row's.
    steps_per_epoch : float
    distinct_steps : int
        No row comes twice within this many steps, counted from the start; 0 with replacement.
    probabilities : (n,) array or None
        The chance of each row, if they are not all equal.
    """

    size: int
    factor: float
    steps_per_epoch: float
    distinct_steps: int = 0
    probabilities: Array | None = None

    @classmethod
    def full(cls, problem: Problem) -> "Batches":
        """The whole gradient at every step."""
        return cls(0, 0.0, 1.0 if problem.has_rows else np.nan)

    @classmethod
    def independent(cls, problem: Problem, size: int, *, replace: bool) -> "Batches":
        """Each batch drawn anew. With `replace` it may hold a design's row twice."""
        if not problem.has_rows:
            return cls(size, 1 / size, np.nan)
        n = problem.training_rows
        if replace:
            return cls(size, 1 / size, n / size)
        if size > n:
            raise ValueError(
                f"batch_size={size} is more than the design's {n} rows; "
                "use a smaller batch_size, or replace=True"
            )
        return cls(size, (n - size) / (size * max(n - 1, 1)), n / size, distinct_steps=1)

    @classmethod
    def shuffled(cls, design: Design, size: int) -> "Batches":
        """A fresh permutation in each epoch, whose last batch holds the rows that are left."""
        design.require_rows("shuffle")
        size = min(size, design.n)
        steps = math.ceil(design.n / size)
        return cls(size, cls.independent(design, size, replace=False).factor, steps, steps)

    @classmethod
    def weighted(cls, design: Design, size: int, proportions: str | tuple[float, ...]) -> "Batches":
        """Rows drawn with replacement, in `proportions` or by `"row_norms"`."""
        design.require_rows("probabilities")
        X = design.X
        norms = np.einsum("ij,ij->i", X, X)
        if isinstance(proportions, str):
            shares = norms
        else:
            shares = checks.vector("probabilities", proportions, len(X), "rows of the design")
        if (missed := (shares == 0) & (norms > 0)).any():
            raise ValueError(
                f"probabilities is zero for row {np.argmax(missed)}, which is not zero, so the "
                "gradient would be biased; give it a chance, or leave the row out of the design"
            )
        shares = shares / shares.max()
        if (rare := shares < _RAREST * norms / norms.max()).any():
            raise LimitError(
                f"probabilities gives row {np.argmax(rare)} less than {_RAREST:.0e} of the chance "
                "that its squared norm calls for, so no useful step is stable; give it more"
            )
        return cls(size, 1 / size, len(X) / size, probabilities=shares / shares.sum())

    @property
    def weights(self) -> Array | None:
        """1/(n πᵢ), by which a drawn row's gradient is multiplied to keep it unbiased."""
        if (chances := self.probabilities) is None:
            return None
        weights = np.zeros_like(chances)
        np.divide(1 / len(chances), chances, out=weights, where=chances > 0)
        return weights

    def largest_curvature(self, design: Design) -> float:
        """Return the largest ‖xᵢ‖² times its row's weight."""
        if self.weights is None:
            return design.largest_curvature
        return float(np.max(self.weights * np.vecdot(design.X, design.X)))


class Weights(tuple[float, ...]):
    """A weight for each row, which prints briefly enough to be a label."""

    def __repr__(self) -> str:
        return short_list(self, "weights")


def check_probabilities(name: str, value: Any) -> str | tuple[float, ...]:
    """Return `"row_norms"`, or weights that are not negative."""
    if isinstance(value, str):
        return checks.choice(name, value, ["row_norms"])
    weights = checks.finite(name, value)
    if weights.ndim != 1:
        raise ValueError(f'{name} must be "row_norms" or one weight for each row, not {value!r}')
    if (weights < 0).any():
        raise ValueError(f"{name} has the negative weight {weights.min():g}")
    return Weights(weights.tolist())
