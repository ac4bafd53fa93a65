"""From a file's bytes to rows of cells."""

import csv
import re
import unicodedata
from typing import NamedTuple

import clevercsv

from sgsim.text import decode

from .cells import NUMBER

_SEPARATORS = [",", ";", "\t", " "]


class Record(NamedTuple):
    """A row that is not blank: the line it starts on, and its cells without outer spaces."""

    line: int
    cells: list[str]
    starts_quoted: bool = False

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#") and not self.starts_quoted

    @property
    def filled(self) -> int:
        """The number of cells, not counting empty ones at the end."""
        return next(k for k in range(len(self.cells), 0, -1) if self.cells[k - 1])


def read_records(data: bytes) -> list[Record]:
    """Split a file into rows of cells, leaving out the blank ones."""
    # Fixed-width exports pad text with NUL.
    text = unicodedata.normalize("NFC", decode(data, "CSV").replace("\0", ""))
    lines = re.split(r"\r\n?|\n", text)
    separator = _separator(lines)
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    records, line = [], 1
    try:
        for row in reader:
            cells = [cell.strip().replace("\n", " ") for cell in row]
            if any(cells):
                records.append(Record(line, cells, lines[line - 1].startswith('"')))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line} cannot be split into fields ({error}). Close every quote, and put the "
            "separator right after it."
        ) from None
    return records


def _separator(lines: list[str]) -> str:
    """Detect the separator on the last lines, which are the furthest from any title."""
    sample: list[str] = []
    size = 0
    for line in reversed(lines):
        if line.strip(",;\t ") and not line.startswith("# "):
            sample.append(line)
            size += len(line)
        if len(sample) >= 30 or (size > 20_000 and len(sample) >= 2):
            break
    if not sample:
        raise ValueError("the file has no rows. It needs one row of numbers for each observation.")
    text = re.sub(r'"[^"\n]*"', "text", "\n".join(line.strip(" ") for line in reversed(sample)))
    # Padding would count as empty fields, and so against the true separator.
    squeezed = re.sub(r" ?([,;\t]) ?", r"\1", re.sub(" +", " ", text))
    # So would decimal commas: in "1,5 2,5" every comma lies inside a number.
    rows = [re.split(r"[;\t ]", line) for line in squeezed.split("\n") if "," in line]
    inside = [len(row) > 1 and all(NUMBER.fullmatch(c) for c in row if "," in c) for row in rows]
    if 2 * sum(inside) > len(inside):
        squeezed = squeezed.replace(",", ".")
    dialect = clevercsv.Sniffer().sniff(squeezed, delimiters=_SEPARATORS)
    if dialect is None or not dialect.delimiter:
        raise ValueError(
            "found no separator that splits the rows into columns. Save the file as CSV, with the "
            "target and at least one feature separated by commas, semicolons, tabs or spaces."
        )
    # A table aligned with spaces may hold a tab as well.
    aligned = 2 * len(re.findall(r"(?m)^.*?[\d.] {2,}[-+.]?\d", text)) >= len(sample)
    return " " if aligned and dialect.delimiter == "\t" else dialect.delimiter
