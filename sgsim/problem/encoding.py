"""From a table's columns to a feature matrix, in a form that can be applied to new rows."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.checks import MOST_EXPANDED, Array, LimitError
from sgsim.tables import Cells, Column, Frame, Reader
from sgsim.tables.columns import BOOLEAN
from sgsim.text import count, distinct, fold, listing, quote


@attrs.frozen
class Variable:
    """A column in use: its unit or its levels, and the user's marks of a missing value."""

    name: str
    unit: str = ""
    levels: tuple[str, ...] = ()
    marks: frozenset[str] = frozenset()

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def read(self, column: Column, reader: Reader) -> tuple[Array, list[str]]:
        """Return new cells as numbers or as indices to the levels, and any unseen levels.

        A missing number is NaN, and an unseen level has the index -1.
        """
        if self.levels:
            cells = reader.levels(column, self.marks)
            known = {level: float(index) for index, level in enumerate(self.levels)}
            indices = np.array([known.get(level, -1.0) for level in cells.levels])
            return indices[cells.values.astype(int)], [x for x in cells.levels if x not in known]
        numbers = reader.numbers(column, self.marks, must=True)
        assert numbers is not None
        if self.unit and numbers.unit not in ("", self.unit):
            raise ValueError(f"{quote(self.name)} is in {numbers.unit}, but was in {self.unit}.")
        return numbers.values, []

    def notes(self) -> Iterator[str]:
        """Say what became of the column, unless it held plain numbers."""
        if self.levels:
            size = count(len(self.levels), "column")
            yield f"One-hot encoded {quote(self.name)} as {size}: {listing(self.levels)}."
        elif self.unit:
            ways = {BOOLEAN: "1 for true and 0 for false", "%": "fractions, so that 5% is 0.05"}
            yield f"Read {quote(self.name)} as {ways.get(self.unit, f'numbers in {self.unit}')}."

    def doubts(self) -> Iterator[str]:
        """Name levels that may be one. They are not merged: genotypes AA and Aa are two."""
        spellings: dict[str, str] = {}
        for level in self.levels:
            if (other := spellings.setdefault(fold(level).rstrip("."), level)) != level:
                yield (
                    f"{quote(other)} and {quote(level)} count as different levels of "
                    f"{quote(self.name)}; spell them alike if they are the same."
                )


@attrs.frozen
class Encoding:
    """The variables behind the features, and what their table proved about the decimal mark."""

    variables: tuple[Variable, ...]
    proven: frozenset[str] = frozenset()

    @property
    def features(self) -> tuple[str, ...]:
        """A distinct name for each number and each level."""
        return tuple(distinct([name for v in self.variables for name in v.features]))

    def read(self, frame: Frame) -> tuple[list[Array], str]:
        """Read each variable from new rows, by its name, and describe the unseen levels."""
        reader, columns, unseen = Reader(frame, self.proven), [], []
        for variable in self.variables:
            column = frame.find(variable.name, "the feature", positions=False)
            values, levels = variable.read(column, reader)
            columns.append(values)
            if levels:
                unseen.append(f"{listing(levels)} in the column {quote(variable.name)}")
        return columns, "; ".join(unseen)

    def matrix(self, columns: Sequence[Array]) -> Array:
        """Return the features, given each variable's values."""
        rows, levels = len(columns[0]), sum(len(v.levels) for v in self.variables)
        if rows * levels > MOST_EXPANDED:
            widest = sorted((v for v in self.variables if v.levels), key=lambda v: -len(v.levels))
            raise LimitError(
                f"the {levels:,} levels of {listing([v.name for v in widest], limit=50)} would "
                f"make {rows * levels:.2g} numbers on {rows:,} rows, past the limit of "
                f"{MOST_EXPANDED:.0e} that keeps a design in memory. Drop columns or rows."
            )
        blocks = [
            values[:, None] == np.arange(len(v.levels)) if v.levels else values[:, None]
            for v, values in zip(self.variables, columns, strict=True)
        ]
        return np.concatenate(blocks, axis=1, dtype=np.float64)


def learn(name: str, cells: Cells, rows: NDArray[np.bool_]) -> tuple[Variable, Array]:
    """Return the variable that a column makes on these `rows`, and its values there."""
    values, levels = cells.values[rows], cells.levels
    if levels:
        used, indices = np.unique(values, return_inverse=True)
        values, levels = indices.astype(float), tuple(levels[int(index)] for index in used)
    return Variable(name, cells.unit, levels, cells.marks), values


def complete_rows(
    names: Sequence[str], columns: Sequence[Array], noun: str = "row"
) -> tuple[NDArray[np.bool_], list[str]]:
    """Return which rows have no missing number, and a warning if there are others."""
    gaps = np.array([np.isnan(values) for values in columns])
    complete, totals = np.asarray(~gaps.any(axis=0)), gaps.sum(axis=1)
    if complete.all():
        return complete, []
    worst = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    where = listing([f"{quote(names[j])} ({totals[j]:,})" for j in worst], quoted=False)
    if not complete.any():
        raise ValueError(
            f"every {noun} has a missing value, in {where}. Drop the emptiest columns."
        )
    lost = f"{np.count_nonzero(~complete):,} of {count(len(complete), noun)}"
    return complete, [f"Left out {lost} for missing values in {where}."]
