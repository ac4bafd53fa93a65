"""From a file to a frame: finding its format, and then its separator, title and header."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high, mode
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineWorkbook, CellError
from xopen import xopen

from sgsim.text import decode
from sgsim.wording import count, quote

from .cells import MISSING_NUMBER, SAMPLE, parse
from .frame import Frame, as_frame, fold, whole

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Formats that we do not read, by how they start.
_UNREAD = re.compile(
    rb"""(?P<ARFF>(\s|%.*\n)*@(?i:relation)\s) | (?P<JSON>\s*(\{\s*"|\[\s*[\[{]))
    | (?P<LIBSVM>([-+.\deE]+([ ]+(qid|[1-9]\d*):[-+.\deE]+)+[ \r]*(\n|\Z)){2})
    | (?P<HTML>\s*<(?i:!doctype|html|table)) | (?P<XML><\?xml) | (?P<PDF>%PDF) | (?P<HDF5>\x89HDF)
    | (?P<Feather>ARROW1) | (?P<MATLAB>MATLAB[ ]\d) | (?P<NumPy>\x93NUMPY) | (?P<R>RDX\d\n|X\n\0)
    | (?P<pickle>\x80[\x02-\x05]) | (?P<SAS>\0{12}\xc2\xea) | (?P<SPSS>\$FL[23])
    | (?P<SQLite>SQLite[ ]f) | (?P<Stata><stata_dta>|[qrs]\x02\x01) | (?P<tar>(?s:.){257}ustar)""",
    re.VERBOSE,
)


class Record(NamedTuple):
    """A row that is not blank: the line that it starts on, and its cells without outer spaces."""

    line: int
    cells: list[str]


def read_file(file: Any, target: str) -> Frame:
    """Read a path or an open stream. A row that names `target` is the header."""
    data = file.read() if hasattr(file, "read") else Path(file).expanduser().read_bytes()
    try:
        data = _decompress(data.encode() if isinstance(data, str) else data)
        table = pd.read_parquet(io.BytesIO(data)) if data.startswith(b"PAR1\x15") else None
        sheets = _sheets(data) if data.startswith((_ZIP, _OLD_EXCEL)) else None
    except Exception as error:  # each library has errors of its own
        raise ValueError(f"the file is damaged, locked or not one table: {error}") from None
    if table is not None:
        return as_frame("the table", table)
    if sheets:
        name = max(sheets, key=lambda name: (_mentions(sheets[name], target), len(sheets[name])))
        frame = _to_frame(iter(sheets[name]), target, ",")
        if len(sheets) > 1:
            frame.notes.insert(0, f"Read the sheet {name!r}.")
        return frame
    if other := _UNREAD.match(data):
        raise ValueError(f"the {other.lastgroup} format is not read. Save the table as CSV.")
    return _read_text(decode(data, "CSV").encode(), target)


def _decompress(data: bytes) -> bytes:
    """Return what is compressed, or alone in a ZIP archive. Other data stay as they are."""
    if data.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(data))
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX", name)]
        return archive.read(names[0]) if len(names) == 1 else data
    return xopen(io.BytesIO(data), "rb", threads=0).read()


def _sheets(data: bytes) -> dict[str, list[Record]]:
    book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        records = [Record(line, [*map(_as_text, row)]) for line, row in enumerate(rows, 1)]
        sheets[name] = [record for record in records if any(record.cells)]
    return sheets


def _mentions(sheet: list[Record], target: str) -> bool:
    return any(fold(target) in map(fold, cells) for _, cells in sheet[:100])


def _as_text(value: object) -> str:
    """Write a cell. The number 1.234 gains a 0, so that it cannot be taken for thousands."""
    if isinstance(value, float):
        return re.sub(r"(\.\d{3})$", r"\g<1>0", whole(repr(value)))
    return value.value if isinstance(value, CellError) else str(value).strip()


def _read_text(data: bytes, target: str) -> Frame:
    """Read text in UTF-8. Fixed-width exports pad it with NUL."""
    if b"\r" in data or b"\0" in data:  # looking is quicker than replacing
        data = data.replace(b"\0", b"").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    separator = _separator(data[-(2**20) :].decode(errors="ignore").split("\n"))
    if separator == " ":
        data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
    return _to_frame(_records(data, separator), target, separator, data)


def _to_frame(rows: Iterator[Record], target: str, separator: str, data: bytes = b"") -> Frame:
    """Find the header in the first rows. `data` is the text that they come from, if any."""
    head = list(islice(rows, 1000))
    title, header, width = _find_header(head, target)
    (line, cells), body, notes = head[title], head[title + bool(header) :], []
    if title:
        top = quote(" ".join(filter(None, head[0].cells)))
        notes.append(f"Skipped {count(title, 'line')} above the table, starting with {top}.")
    fault = f"the header on line {line} has {_filled(cells)} names for {width} columns"
    if not header:
        notes.append("Found no header, so the columns are named by position, from column_0.")
    elif all(map(parse, header)):
        notes.append(f"Line {line} is the header.")
    elif _filled(header) < width and data and separator == "," and not re.search(rb"\d\.\d", data):
        raise ValueError(f"{fault}. Name each, or if decimal commas split numbers, use points.")
    if len(header) > len(cells):
        labels = [row[0] for _, row in body]
        numbered = labels in ([str(i + start) for i in range(len(body))] for start in (0, 1))
        is_text = f'\n"{labels[-1]}"'.encode() in data or not any(map(parse, labels))
        if len(set(labels)) < len(labels) or not (numbered or is_text):
            raise ValueError(f"{fault}, and the first does not look like row names. Name each.")
        notes.append("The header is one name short, so the first column is read as row names.")
    if (table := _by_arrow(data, separator, body[0], width)) is None:
        table = _one_by_one([*body, *rows], width)
    return Frame(table.rename_axis("line" if data else "row"), header[:width], separator, notes)


def _find_header(records: list[Record], target: str) -> tuple[int, list[str], int]:
    """Return the number of rows in the title, the header's names if any, and the table's width."""
    if not (rows := [cells for _, cells in records if any(map(parse, cells))]):
        raise ValueError("found no rows of numbers. The table needs one for each observation.")
    # The later rows are the furthest from a title, and show what a row of data looks like.
    fields = mode(map(len, rows[len(rows) // 3 :]))
    rows = [cells for cells in rows if len(cells) == fields]
    rows = rows[len(rows) // 3 :][-max(3, SAMPLE // fields) :]
    width = median_high(map(_filled, rows))
    found = [list(_units(column).values()) or [None] for column in zip(*rows, strict=True)]
    units = {j: unit for j, column in enumerate(found) if (unit := mode(column)) is not None}
    # Only the purest columns count, since others may hold levels such as 2, 3, 5more.
    strays = {j: len(found[j]) - found[j].count(unit) for j, unit in units.items()}
    fewest = min(strays.values(), default=0)

    def numbers(cells: list[str]) -> set[bool]:
        """Return whether a row has numbers, words or both, where the data have numbers."""
        return {unit == units[j] for j, unit in _units(cells).items() if strays.get(j) == fewest}

    fitting = (i for i, (_, row) in enumerate(records) if _as_names(row, fields, width) == row)
    first = next((i for i in fitting if numbers(records[i].cells) == {True}), len(records) - 1)
    candidates = []
    for i, ((line, cells), (_, below)) in enumerate(pairwise(records[: first + 2])):
        names = _as_names(cells, fields, width) if sum(map(bool, cells)) > 1 else []
        has_target = i < first and not target.isdecimal() and fold(target) in map(fold, names)
        if has_target or numbers(names) == {False} or _is_axis(names, below):
            adjoins, is_comment = records[first].line - line == first - i, cells[0].startswith("#")
            # Of equals the first wins, so a doubtful row is checked as data and never skipped.
            rank = (has_target, i < first, not is_comment, len(set(names) - {""}), adjoins, -i)
            candidates.append((rank, i, names))
    if candidates:
        _, title, names = max(candidates)
        return title, names, max(width, _filled(names))
    for line, cells in records[:first]:
        if not cells[0].startswith("#") and (any(cells[1:]) or parse(cells[0])):
            raise ValueError(
                f"line {line} has {count(len(cells), 'field')}, {quote(' | '.join(cells))}, where "
                f"the rows below have numbers in {fields}. If it is the header, name each column "
                "and give the target by name. If it is data, correct it. Start a title with #."
            )
    return first, [], max(map(_filled, rows))


def _filled(cells: list[str]) -> int:
    """Return the number of cells, not counting empty ones at the end."""
    return next((k for k in range(len(cells), 0, -1) if cells[k - 1]), 0)


def _units(cells: Sequence[str]) -> dict[int, str | None]:
    """Return the unit of each cell that is not missing, by position, or None for a word."""
    found = {j: parse(cell) for j, cell in enumerate(cells) if cell.lower() not in MISSING_NUMBER}
    return {j: number.unit if number else None for j, number in found.items()}


def _as_names(cells: list[str], fields: int, width: int) -> list[str]:
    """Return a row as a name for each column, or nothing if it has the wrong width."""
    if re.fullmatch(r"#|\w+:", cells[0]) and _filled(cells) == fields + 1:
        return cells[1:]
    if 2 <= _filled(cells) == width - 1 and len(cells) < fields:
        return [] if cells[0].startswith("#") else ["", *cells]  # as R writes it
    fits = width <= len(cells) and _filled(cells) <= fields
    return [cells[0].removeprefix("# "), *cells[1:]] if fits else []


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


def _by_arrow(data: bytes, separator: str, first: Record, width: int) -> Any:
    """Let Arrow split the text. Return None for ragged rows, or a space before a quote."""
    names = [str(j) for j in range(len(first.cells))]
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
    is_regular = len(lines) == len(table) and len(names) >= width and not np.any(filled[width:])
    if not is_regular or (b'"' in data and f'{separator} "'.encode() in data):
        return None
    table = table.select(range(width)).to_pandas(types_mapper=pd.ArrowDtype).set_axis(lines)
    return table[np.any(filled, axis=0)]


def _one_by_one(body: list[Record], width: int) -> pd.DataFrame:
    """Return the rows as a table, or name one of the wrong width."""
    for line, cells in body:
        if len(cells) < width or any(cells[width:]):
            raise ValueError(
                f"line {line} has {count(len(cells), 'field')}, but the table has {width}. "
                "Write NA for a missing value, and quote text that holds the separator."
            )
    return pd.DataFrame([cells[:width] for _, cells in body], [line for line, _ in body])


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
