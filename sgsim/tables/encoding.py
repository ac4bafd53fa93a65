"""From a table's variables to a feature matrix, in a form that can be applied to new rows."""

from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.checks import MOST_EXPANDED, Array, LimitError

from .columns import Reader, Variable
from .frame import Frame
from .wording import count, distinct, listing, quote


@attrs.frozen
class Encoding:
    """The variables behind the features, and what their table proved about the decimal mark."""

    variables: tuple[Variable, ...]
    proven: frozenset[str] = frozenset()

    @property
    def features(self) -> tuple[str, ...]:
        """A distinct name for each number and each level."""
        return tuple(distinct([name for v in self.variables for name in v.features]))

    def read(self, frame: Frame) -> tuple[Array, str]:
        """Return a row of values for each variable, found by its name, and any unseen levels.

        A missing number is NaN, and an unseen level has the index -1.
        """
        reader, rows, unseen = Reader(frame, self.proven), [], []
        for name, unit, levels, marks in self.variables:
            column = frame.find(name, "the feature", positions=False)
            if levels:
                found, values = reader.levels(column, marks)
                known = {level: float(index) for index, level in enumerate(levels)}
                indices = np.array([known.get(level, -1.0) for level in found.levels])
                values = indices[values.astype(int)]
                if new := [level for level in found.levels if level not in known]:
                    unseen.append(f"{listing(new)} in the column {quote(name)}")
            else:
                cells = reader.numbers(column, marks, must=True)
                assert cells is not None
                found, values = cells
                if unit and found.unit not in ("", unit):
                    raise ValueError(f"{quote(name)} is in {found.unit}, but was in {unit}.")
            rows.append(values)
        return np.array(rows), "; ".join(unseen)

    def matrix(self, values: Array) -> Array:
        """Return the features, given a row of values for each variable."""
        rows, levels = values.shape[1], sum(len(v.levels) for v in self.variables)
        if rows * levels > MOST_EXPANDED:
            widest = sorted((v for v in self.variables if v.levels), key=lambda v: -len(v.levels))
            raise LimitError(
                f"the {levels:,} levels of {listing([v.name for v in widest], limit=50)} would "
                f"make {rows * levels:.2g} numbers on {rows:,} rows, past the limit of "
                f"{MOST_EXPANDED:.0e} that keeps a design in memory. Drop columns or rows."
            )
        widths = [len(variable.levels) or 1 for variable in self.variables]
        X = np.repeat(values, widths, axis=0).T
        for variable, end, row in zip(self.variables, np.cumsum(widths), values, strict=True):
            if size := len(variable.levels):
                X[:, end - size : end] = row[:, None] == np.arange(size)
        return X


def complete_rows(
    names: Sequence[str], values: Array, noun: str = "row"
) -> tuple[NDArray[np.bool_], list[str]]:
    """Return which rows have no missing number, and a warning if there are others."""
    gaps = np.isnan(values)
    complete = np.asarray(~gaps.any(axis=0))
    if complete.all():
        return complete, []
    totals = gaps.sum(axis=1)
    worst = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    where = listing([f"{quote(names[j])} ({totals[j]:,})" for j in worst], quoted=False)
    if not complete.any():
        raise ValueError(
            f"every {noun} has a missing value, in {where}. Drop the emptiest columns."
        )
    lost = f"{np.count_nonzero(~complete):,} of {count(len(complete), noun)}"
    return complete, [f"Left out {lost} for missing values in {where}."]
