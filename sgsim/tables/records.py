"""From text, or the rows of a sheet, to a frame: finding the separator, title and header."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .frame import Frame, named
from .numbers import MISSING_NUMBER, SAMPLE, parse
from .wording import count, fold, quote


class Record(NamedTuple):
    """A row that is not blank: the line that it starts on, and its cells without outer spaces."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells, not counting empty ones at the end."""
        return next(k for k in range(len(self.cells), 0, -1) if self.cells[k - 1])


def read_text(data: bytes, target: str) -> Frame:
    """Read text in UTF-8."""
    data = data.replace(b"\0", b"")  # fixed-width exports pad text with NUL
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    separator = _separator(data[data.rfind(b"\n", 0, -(2**20)) + 1 :].decode().split("\n"))
    if separator == " ":
        data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
    return to_frame(_records(data, separator), target, separator, data)


def to_frame(records: Iterator[Record], target: str, separator: str, data: bytes = b"") -> Frame:
    """Find the header in the first records. `data` is the text that they come from, if any."""
    head = list(islice(records, 1000))
    title, header, width = _find_header(head, target)
    body, notes = head[title + bool(header) :], []
    if title:
        top = quote(" ".join(filter(None, head[0].cells)))
        notes.append(f"Skipped {count(title, 'line')} above the table, starting with {top}.")
    if header:
        names = Record(0, header).filled
        notes += _check_header(head[title], names, width, body, separator, data)
        width = max(names, width)
    else:
        notes.append("Found no header, so the columns are named by position, from column_0.")
    regular = _by_arrow(data, separator, body[0], width)
    columns, lines = regular or _one_by_one([*body, *records], width)
    header = [unicodedata.normalize("NFC", name).replace("\n", " ") for name in header[:width]]
    return Frame(named(header, columns), lines, "line" if data else "row", separator, notes)


class _Shape:
    """A typical row of data: its width, and the unit in each column that surely holds numbers."""

    def __init__(self, records: list[Record]) -> None:
        if not (rows := [record for record in records if any(map(parse, record.cells))]):
            raise ValueError("found no rows of numbers. The table needs one for each observation.")
        votes, overall = (Counter(len(r.cells) for r in group) for group in (rows, records))
        self.fields = max(votes, key=lambda length: (votes[length], overall[length]))
        rows = [record for record in rows if len(record.cells) == self.fields]
        # The later rows are the furthest from a title. A wide table needs only a few of them.
        rows = rows[len(rows) // 3 :][-max(3, SAMPLE // self.fields) :]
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


def _find_header(records: list[Record], target: str) -> tuple[int, list[str], int]:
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


def _check_header(
    header: Record, names: int, width: int, body: list[Record], separator: str, data: bytes
) -> list[str]:
    """Refuse a header with too few names, unless it stands above row names as R writes them."""
    fault = f"the header on line {header.line} has {header.filled} names for {width} columns"
    if names < width and data and separator == "," and not re.search(rb"\d\.\d", data):
        raise ValueError(f"{fault}. Name each, or if decimal commas split numbers, use points.")
    if names <= header.filled:
        return [f"Line {header.line} is the header."] if all(map(parse, header.cells)) else []
    labels = [record.cells[0] for record in body]
    numbered = labels in ([str(i + start) for i in range(len(body))] for start in (0, 1))
    is_text = f'\n"{labels[-1]}"'.encode() in data or not any(map(parse, labels))
    if len(set(labels)) < len(labels) or not (numbered or is_text):
        raise ValueError(f"{fault}, and the first does not look like row names. Name each.")
    return ["The header is one name short, so the first column is read as row names."]


def _by_arrow(data: bytes, separator: str, first: Record, width: int) -> Any:
    """Return the columns and their lines, or None unless each row from `first` is one full line."""
    names = [str(j) for j in range(len(first.cells))]
    has_quotes = data.find(b'"', data.find(b"\n")) > 0  # the searches below take time
    if len(names) < width or (has_quotes and f'{separator} "'.encode() in data):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=first.line - 1, block_size=2**23),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    lines = first.line + np.arange(len(table))
    if has_quotes and lines[-1] != data.count(b"\n", 0, -1) + 1:
        return None
    filled = [np.asarray(pc.not_equal(pc.ascii_trim_whitespace(c), "")) for c in table.columns]
    if np.any(filled[width:]):
        return None
    rows = np.any(filled, axis=0)
    return (table if rows.all() else table.filter(rows)).columns[:width], lines[rows]


def _one_by_one(body: list[Record], width: int) -> Any:
    """Return the columns and their lines, or name a row of the wrong width."""
    for record in body:
        if len(record.cells) < width or record.filled > width:
            raise ValueError(
                f"line {record.line} has {count(len(record.cells), 'field')}, but the table has "
                f"{width}. Write NA for a missing value, and quote text that holds the separator."
            )
    return [pa.array([r.cells[j] for r in body]) for j in range(width)], [r.line for r in body]


def _records(data: bytes, separator: str) -> Iterator[Record]:
    lines, line = map(bytes.decode, io.BytesIO(data)), 1
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be split ({error}). Close every quote.") from None


def _separator(lines: list[str]) -> str:
    """Detect the separator on the last lines, which are the furthest from any title."""
    lines = [line.strip(" ") for line in lines if line.strip(",;|\t ") and line[:2] != "# "]
    lines = lines[-30:] if sum(map(len, lines[-30:])) < 30_000 else lines[-3:]
    text = re.sub(r'"[^"\n]*"', "text", "\n".join(lines))
    # Padding would count as empty fields, and so against the true separator.
    squeezed = re.sub(r" ?([,;|\t]) ?", r"\1", re.sub(" +", " ", text))
    # So would decimal commas: in "1,5 2,5" every comma lies inside a number.
    rows = [re.split(r"[;|\t ]", line) for line in squeezed.split("\n") if "," in line]
    inside = [len(row) > 1 and all(parse(cell) for cell in row if "," in cell) for row in rows]
    if 2 * sum(inside) > len(inside):
        squeezed = squeezed.replace(",", ".")
    dialect = clevercsv.Sniffer().sniff(squeezed, delimiters=[",", ";", "\t", "|", " "])
    if dialect is None or not dialect.delimiter:
        raise ValueError("the file has no rows, or no separator between columns. Save it as CSV.")
    # A table aligned with spaces may hold a tab as well.
    aligned = 2 * len(re.findall(r"(?m)^.*?[\d.] {2,}[-+.]?\d", text)) >= len(lines)
    return " " if aligned and dialect.delimiter == "\t" else dialect.delimiter
