"""A design's training rows, split for cross-validation."""

import math
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem.base import Problem
from sgsim.problem.data import Data
from sgsim.problem.design import Design
from sgsim.problem.scaling import Columns
from sgsim.streams import stream

# Every estimator shares the folds and their SVDs, if all their rows are no more numbers than this.
_MOST_KEPT = 10**7
_KEPT: WeakKeyDictionary[Design, dict[tuple[int, int], Design]] = WeakKeyDictionary()


def check_folds(folds: Any, design: Problem) -> int:
    """Return a number of folds that suits `design`."""
    design.require_rows("folds")
    assert isinstance(design, Design)
    count = checks.integer("folds", folds, least=2)
    if count > design.n:
        raise ValueError(
            f"folds={count} is more than the design's {design.n} rows; folds={design.n} leaves "
            "one out at a time"
        )
    fewest_to_train_on = design.n - math.ceil(design.n / count)
    if design.centred and fewest_to_train_on < 2:
        raise ValueError(f"folds={count} leaves one of the {design.n} rows to train on")
    return count


@attrs.frozen(eq=False)
class Folds:
    """Each fold is a design whose test rows are some of the rows of `design`.

    The design's seed deals the rows into `count` folds, `repeats` times over. Under leave-one-out,
    fold i holds row i.
    """

    design: Design
    count: int
    repeats: int = 1
    _latest: dict[tuple[int, int], Design] = attrs.field(init=False, factory=dict)

    def __len__(self) -> int:
        return self.count * self.repeats

    def places(self, repeat: int = 0) -> NDArray[np.intp]:
        """Return the fold of each row in one deal."""
        n = self.design.n
        if self.count == n:
            return np.arange(n)
        return stream("folds", self.design.seed, repeat).permutation(n) % self.count

    def rows(self, index: int) -> NDArray[np.bool_]:
        """Return which rows a fold holds out."""
        repeat, place = divmod(index, self.count)
        return np.equal(self.places(repeat), place)

    def idle_error(self, index: int) -> float | None:
        """Return the error of a fold whose training rows do not vary, so that nothing is fitted."""
        design, rows = self.design, self.rows(index)
        others = design.X[~rows]
        if (others != (others[0] if design.centred else 0)).any():
            return None
        mean = design.response[~rows].mean() if design.centred else 0.0
        return float(np.mean((design.response[rows] - mean) ** 2))

    def __getitem__(self, index: int) -> Design:
        design = self.design
        is_small = len(self) * design.X.size <= _MOST_KEPT
        kept = _KEPT.setdefault(design, {}) if is_small else self._latest
        if (self.count, index) not in kept:
            self._latest.clear()
            kept[self.count, index] = _hold_out(design, self.rows(index))
        return kept[self.count, index]

    @property
    def is_scaled(self) -> bool:
        """Whether each fold scales its columns."""
        scaling = self.design._data.scaling
        return scaling is not None and scaling.standardized


def _hold_out(design: Design, rows: NDArray[np.bool_]) -> Design:
    """Prepare the other rows as the design's were, and fit to them whatever was fitted."""
    scaling, signal = design._data.scaling, design.signal
    data = (design._data.raw or Data(design.X, design.y)).hold_out(rows)
    standardize = scaling is not None and scaling.standardized

    def rescaled(coefficients: Array) -> Array:
        """Keep them the same in the table's own units."""
        if scaling is None or not standardize or not coefficients.any():
            return coefficients
        own = Columns.fit(data.X, centre=design.centred, standardize=True)
        return coefficients / scaling.X.scale * own.scale

    beta = rescaled(signal.beta) if isinstance(signal.beta, np.ndarray) else signal.beta
    return Design.assemble(
        data if scaling is None else data.prepare(standardize, design.centred),
        None if signal.beta_fitted else beta,
        None if signal.noise_fitted else signal.noise_variance,
        rescaled(design.start),
        design.seed,
    )
