"""From text, or the rows of a sheet, to a frame."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import Any

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sgsim.text import count, quote

from .frame import Frame, named
from .layout import Record, find_header
from .numbers import parse


def read_text(text: str, target: str) -> Frame:
    # Fixed-width exports pad text with NUL.
    text = text.removeprefix("\ufeff").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    separator, data = _separator(text), text.encode()
    del text  # a large file's second copy
    if separator == " ":
        data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
    return to_frame(_records(data, separator), target, separator, data)


def to_frame(records: Iterator[Record], target: str, separator: str, data: bytes = b"") -> Frame:
    """Find the header in the first records. `data` is the text that they come from, if any."""
    head = list(islice(records, 1000))
    title, header, width = find_header(head, target)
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
    if len(names) < width or f'{separator} "'.encode() in data:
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
    lines = np.arange(first.line, data.count(b"\n", 0, -1) + 2)
    filled = [np.asarray(pc.not_equal(pc.ascii_trim_whitespace(c), "")) for c in table.columns]
    if len(table) != len(lines) or np.any(filled[width:]):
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


def _separator(text: str) -> str:
    """Detect the separator on the last lines, which are the furthest from any title."""
    lines = text[text.rfind("\n", 0, -(2**20)) + 1 :].split("\n")
    lines = [line.strip(" ") for line in lines if line.strip(",;|\t ") and line[:2] != "# "]
    if not lines:
        raise ValueError("the file has no rows. It needs one row of numbers for each observation.")
    lines = lines[-min(max(20_000 // len(lines[-1]), 2), 30) :]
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
        raise ValueError("found no separator. Save the target and the features as columns of CSV.")
    # A table aligned with spaces may hold a tab as well.
    aligned = 2 * len(re.findall(r"(?m)^.*?[\d.] {2,}[-+.]?\d", text)) >= len(lines)
    return " " if aligned and dialect.delimiter == "\t" else dialect.delimiter
