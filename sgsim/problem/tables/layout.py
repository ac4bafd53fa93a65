"""Finding the table among a file's rows: its title, its header and its width."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import attrs

from .cells import NUMBER, is_word, to_float
from .names import fold
from .records import Record
from .wording import count, listing, quote


@attrs.frozen
class Layout:
    """A rectangular table of cells. A column that has no name in the header has the name ""."""

    header: list[str] | None
    lines: list[int]
    columns: list[Sequence[str]]
    notes: list[str]


@attrs.frozen
class _Shape:
    """What a typical row of data looks like."""

    fields: int
    filled: int
    numeric: list[int]

    def holds(self, record: Record) -> bool:
        """Whether a row has this width, with numbers and no words in the numeric columns."""
        if not (self.filled <= len(record.cells) and record.filled <= self.fields):
            return False
        if re.match(r"#(\s|$)", record.cells[0]):
            return False
        cells = self.numeric_cells(record.cells)
        return any(map(NUMBER.fullmatch, cells)) and not any(map(is_word, cells))

    def numeric_cells(self, cells: list[str]) -> list[str]:
        return [cells[j] for j in self.numeric if j < len(cells)]


def find_layout(records: list[Record], target: str) -> Layout:
    """Separate the title, the header and the data. A row that names `target` is the header."""
    shape = _shape(records)
    first = next((i for i, record in enumerate(records) if shape.holds(record)), None)
    if first is None or not shape.numeric:
        last = records[-1]
        raise ValueError(
            f"found no rows of plain numbers; the last row, line {last.line}, has the fields "
            f"{quote(' | '.join(last.cells))}. The file must be a text table whose numbers have no "
            "units, signs of currency or thousands separators."
        )
    notes = []
    if found := _find_header(records, first, shape, target):
        position, header = found
        titles, body = records[:position], records[position + 1 :]
        if _lacks_a_name(records[position], shape):
            _check_row_names(records[position], body)
            pairs = listing(
                [f"{a} = {b}" for a, b in zip(header[1:], body[0].cells[1:], strict=False)]
            )
            notes.append(
                "The header is one name short, so the first column is read as row names. "
                f"Check that line {body[0].line} has {pairs}."
            )
        if position == first:
            notes.append(f"Read the numbers on line {records[position].line} as column names.")
        width = max(Record(0, header).filled, shape.filled)
    else:
        header, titles, body = None, records[:first], records[first:]
        for record in titles:
            _check_title(record, shape)
        width = max(record.filled for record in body if len(record.cells) == shape.fields)
        notes.append("Found no header, so the columns are named by position, from column_0.")
    if titles:
        notes.insert(
            0,
            f"Skipped {count(len(titles), 'line')} above the table, starting with "
            f"{quote(' '.join(filter(None, titles[0].cells)))}.",
        )
    for record in body:
        if len(record.cells) < width or any(record.cells[width:]):
            fields = record.filled if len(record.cells) > width else len(record.cells)
            raise ValueError(
                f"line {record.line} has {count(fields, 'field')}, but the table has "
                f"{count(width, 'column')}. Complete or delete the line; write NA for a missing "
                "value, and put quotes around text that contains the separator."
            )
    columns = list(zip(*(record.cells for record in body), strict=False))[:width]
    return Layout(header and header[:width], [record.line for record in body], [*columns], notes)


def _shape(records: list[Record]) -> _Shape:
    rows = [record for record in records if any(map(NUMBER.fullmatch, record.cells))] or records
    votes = Counter(len(record.cells) for record in rows)
    overall = Counter(len(record.cells) for record in records)
    fields = max(votes, key=lambda length: (votes[length], overall[length]))
    rows = [record for record in rows if len(record.cells) == fields]
    # The later rows are the furthest from a title. A wide table needs only a few of them.
    sample = rows[len(rows) // 3 :][-max(3, 20_000 // fields) :]
    numeric = [
        j
        for j, cells in enumerate(zip(*(record.cells for record in sample), strict=True))
        if sum(1 for cell in cells if NUMBER.fullmatch(cell)) >= max(1, sum(map(is_word, cells)))
    ]
    lengths = sorted(record.filled for record in rows)
    return _Shape(fields, lengths[len(lengths) // 2], numeric)


def _find_header(
    records: list[Record], first: int, shape: _Shape, target: str
) -> tuple[int, list[str]] | None:
    """The header's position and names, given the position of the first clean row of data."""
    candidates = []
    for i, record in enumerate(records[:first]):
        if (names := _as_names(record, shape)) is None:
            continue
        words = {fold(name) for name in names if is_word(name)}
        has_target = fold(target) in words
        cells = shape.numeric_cells(names)
        if (
            has_target
            or (any(map(is_word, cells)) and not any(map(NUMBER.fullmatch, cells)))
            or _is_axis(names, records[first].cells)
        ):
            adjoins = records[first].line - record.line == first - i
            # Of equals the first wins, so a doubtful row is checked as data and never skipped.
            rank = (has_target, not record.is_comment, len(set(names) - {""}), adjoins, -i)
            candidates.append((rank, i, names))
    if candidates:
        return max(candidates)[1:]
    if first + 1 < len(records) and _is_axis(records[first].cells, records[first + 1].cells):
        return first, records[first].cells
    return None


def _as_names(record: Record, shape: _Shape) -> list[str] | None:
    """A row as one name for each column, or None if it has the wrong width for a header."""
    cells = record.cells
    if re.fullmatch(r"#|\w+:", cells[0]) and record.filled == shape.fields + 1:
        return cells[1:]
    if _lacks_a_name(record, shape):
        return None if record.is_comment else ["", *cells]
    if len(cells) >= shape.filled and record.filled <= shape.fields and sum(map(bool, cells)) > 1:
        return [cells[0].removeprefix("# "), *cells[1:]]
    return None


def _lacks_a_name(record: Record, shape: _Shape) -> bool:
    """Whether a header is one field short, as R writes it above row names."""
    return 2 <= record.filled == shape.filled - 1 and len(record.cells) < shape.fields


def _is_axis(cells: list[str], below: list[str]) -> bool:
    """Whether a row's numbers name the columns: 0, 1, 2, ..., or years, or wavelengths."""
    positions = [j for j, cell in enumerate(cells[: len(below)]) if NUMBER.fullmatch(cell)]
    if len(positions) < 2 or not all(cells[j].isdecimal() for j in positions):
        return False
    values = [to_float(cells[j]) for j in positions]
    steps = {b - a for a, b in pairwise(values)}
    counts = values[0] == 0 and steps == {1}
    measures = len(values) >= 3 and min(values) >= 100 and len(steps) == 1 and steps != {0}
    fractions = sum(not below[j].lstrip("+-").isdecimal() for j in positions)
    stands_out = 2 * fractions > len(positions) or not cells[0] or len(positions) >= 8
    return (counts and len(values) >= 4) or ((counts or measures) and stands_out)


def _check_row_names(header: Record, body: list[Record]) -> None:
    """Refuse a short header unless the first column is plainly row names."""
    names = [record.cells[0] for record in body]
    counts = any(names == [str(i + start) for i in range(len(names))] for start in (0, 1))
    is_text = body[0].starts_quoted or all(map(is_word, names))
    if len(set(names)) < len(names) or not (counts or is_text):
        raise ValueError(
            f"the header on line {header.line} has {count(header.filled, 'name')} for "
            f"{header.filled + 1} columns, and the first column does not look like row names. "
            "Give every column a name, and put quotes around numbers that contain the separator."
        )


def _check_title(record: Record, shape: _Shape) -> None:
    """Refuse to skip a row that may be a faulty header or faulty data."""
    if record.is_comment or (record.filled == 1 and is_word(record.cells[0])):
        return
    words = [cell for cell in shape.numeric_cells(record.cells) if is_word(cell)]
    if len(record.cells) != shape.fields:
        raise ValueError(
            f"line {record.line} has {count(len(record.cells), 'field')}, but the rows below have "
            f"{shape.fields}. If it is the header or data, give it one field for each column, with "
            "quotes around text that contains the separator. If it is a title, start it with #."
        )
    if words:
        raise ValueError(
            f"line {record.line} has {quote(words[0])} among numbers, so it could be the header or "
            "data. If it is the header, give the target by name. If not, correct the cell."
        )
    raise ValueError(
        f"line {record.line} has no values where the rows below have numbers. Delete the line, or "
        "put a header above it."
    )
