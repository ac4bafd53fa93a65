"""Finding the table among the rows of a file or a sheet: its title, its header and its width."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from sgsim.text import count, fold, quote

from .numbers import MISSING_NUMBER, parse


class Record(NamedTuple):
    """A row that is not blank: the line that it starts on, and its cells without outer spaces."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells, not counting empty ones at the end."""
        return next(k for k in range(len(self.cells), 0, -1) if self.cells[k - 1])


class _Shape:
    """A typical row of data: its width, and the unit in each column that surely holds numbers."""

    def __init__(self, records: list[Record]) -> None:
        if not (rows := [record for record in records if any(map(parse, record.cells))]):
            raise ValueError(
                f"found no rows of numbers, only {quote(' '.join(records[-1].cells))}."
            )
        votes, overall = (Counter(len(r.cells) for r in group) for group in (rows, records))
        self.fields = max(votes, key=lambda length: (votes[length], overall[length]))
        rows = [record for record in rows if len(record.cells) == self.fields]
        # The later rows are the furthest from a title. A wide table needs only a few of them.
        rows = rows[len(rows) // 3 :][-max(3, 20_000 // self.fields) :]
        self.filled = sorted(record.filled for record in rows)[len(rows) // 2]
        units, strays = {}, {}
        for j, cells in enumerate(zip(*(record.cells for record in rows), strict=True)):
            found = [parse(cell) for cell in cells if cell.lower() not in MISSING_NUMBER]
            for unit, times in Counter(number.unit for number in found if number).most_common(1):
                units[j], strays[j] = unit, len(found) - times
        fewest = min(strays.values())
        self.units = {j: unit for j, unit in units.items() if strays[j] == fewest}

    def numeric(self, cells: list[str]) -> set[bool]:
        """Return whether a row has numbers, words or both, where the data have numbers."""
        found = {j: parse(c) for j, c in enumerate(cells) if c.lower() not in MISSING_NUMBER}
        return {bool(n and n.unit == self.units[j]) for j, n in found.items() if j in self.units}

    def fits(self, record: Record) -> bool:
        return self.filled <= len(record.cells) and record.filled <= self.fields

    def is_data(self, record: Record) -> bool:
        is_comment = re.match(r"#(\s|$)", record.cells[0])
        return self.fits(record) and self.numeric(record.cells) == {True} and not is_comment

    def as_names(self, record: Record) -> list[str]:
        """Return a row as a name for each column, or nothing if it has the wrong width."""
        first, *others = record.cells
        if re.fullmatch(r"#|\w+:", first) and record.filled == self.fields + 1:
            return others
        if 2 <= record.filled == self.filled - 1 and len(record.cells) < self.fields:
            return [] if first.startswith("#") else ["", *record.cells]  # as R writes it
        several = sum(map(bool, record.cells)) > 1
        return [first.removeprefix("# "), *others] if self.fits(record) and several else []


def find_header(records: list[Record], target: str) -> tuple[int, list[str], int]:
    """Return the number of rows in the title, the header's names if any, and the data's width."""
    shape = _Shape(records)
    first = next((i for i, record in enumerate(records) if shape.is_data(record)), len(records) - 1)
    candidates = []
    for i, record in enumerate(records[: min(first + 1, len(records) - 1)]):
        names = shape.as_names(record)
        has_target = i < first and not target.isdecimal() and fold(target) in map(fold, names)
        if has_target or shape.numeric(names) == {False} or _is_axis(names, records[i + 1].cells):
            adjoins = records[first].line - record.line == first - i
            is_comment = record.cells[0].startswith("#")
            # Of equals the first wins, so a doubtful row is checked as data and never skipped.
            rank = (has_target, i < first, not is_comment, len(set(names) - {""}), adjoins, -i)
            candidates.append((rank, i, names))
    if candidates:
        _, title, names = max(candidates)
        return title, names, shape.filled
    for line, cells in records[:first]:
        if not cells[0].startswith("#") and (any(cells[1:]) or parse(cells[0])):
            fault = f"{count(len(cells), 'field')}, but the rows below have {shape.fields}"
            if len(cells) == shape.fields:
                fault = f"{quote(' | '.join(cells))} where the rows below have numbers"
            raise ValueError(
                f"line {line} has {fault}. If it is the header, name each column and give the "
                "target by name. If it is data, correct it. If it is a title, start it with #."
            )
    return first, [], max(record.filled for record in records[first:] if shape.fits(record))


def _is_axis(cells: list[str], below: list[str]) -> bool:
    """Whether a row's numbers name the columns: 0, 1, 2, ..., or years, or wavelengths."""
    positions = [j for j, cell in enumerate(cells[: len(below)]) if parse(cell)]
    if len(positions) < 2 or not all(cells[j].isdecimal() for j in positions):
        return False
    values = [float(cells[j]) for j in positions]
    steps = set(np.diff(values))
    counts = values[0] == 0 and steps == {1}
    measures = len(values) >= 3 and min(values) >= 100 and len(steps) == 1 and steps != {0}
    fractions = sum(not below[j].lstrip("+-").isdecimal() for j in positions)
    stands_out = 2 * fractions > len(positions) or not cells[0] or len(positions) >= 8
    return (counts and len(values) >= 4) or ((counts or measures) and stands_out)
