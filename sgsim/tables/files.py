"""From a file in any format that we read, to a frame."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from sgsim.text import decode

from .frame import Frame, as_frame
from .records import Record, read_text, to_frame
from .wording import fold

# Formats are known by how they start.
_COMPRESSED: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_UNREAD = re.compile(
    rb"""(?P<ARFF>(\s|%.*\n)*@(?i:relation)\s) | (?P<JSON>\s*(\{\s*"|\[\s*[\[{]))
    | (?P<LIBSVM>([-+.\deE]+([ ]+(qid|[1-9]\d*):[-+.\deE]+)+[ \r]*(\n|\Z)){2})
    | (?P<HTML>\s*<(?i:!doctype|html|table)) | (?P<XML><\?xml) | (?P<PDF>%PDF) | (?P<HDF5>\x89HDF)
    | (?P<Feather>ARROW1) | (?P<MATLAB>MATLAB[ ]\d) | (?P<NumPy>\x93NUMPY) | (?P<R>RDX\d\n|X\n\0)
    | (?P<pickle>\x80[\x02-\x05]) | (?P<SAS>\0{12}\xc2\xea) | (?P<SPSS>\$FL[23])
    | (?P<SQLite>SQLite[ ]f) | (?P<Stata><stata_dta>|[qrs]\x02\x01) | (?P<tar>(?s:.){257}ustar)""",
    re.VERBOSE,
)
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_file(file: Any, target: str) -> Frame:
    """Read a path or an open stream. A row that names `target` is the header."""
    data = file.read() if hasattr(file, "read") else Path(file).expanduser().read_bytes()
    try:
        if isinstance(data, str):
            return read_text(data.removeprefix("\ufeff").encode(), target)
        return _read_bytes(data, target)
    except (*_DAMAGE, CalamineError, pa.ArrowException) as error:
        raise ValueError(f"the file is damaged, cut short or locked: {error}") from None


def _read_bytes(data: bytes, target: str) -> Frame:
    for start, decompress in _COMPRESSED.items():
        if re.match(start, data):
            data = decompress(io.BytesIO(data)).read()
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX", name)]
        if {"[Content_Types].xml", "mimetype"} & set(names):
            return _read_workbook(data, target)
        if len(names) != 1:
            raise ValueError(f"this ZIP archive holds {len(names)} files. Unpack the table.")
        return _read_bytes(archive.read(names[0]), target)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        return _read_workbook(data, target)
    if data.startswith(b"PAR1\x15"):
        return as_frame("the table", pd.read_parquet(io.BytesIO(data)))
    if other := _UNREAD.match(data):
        raise ValueError(f"the {other.lastgroup} format is not read. Save the table as CSV.")
    return read_text(decode(data, "CSV").encode(), target)


def _read_workbook(data: bytes, target: str) -> Frame:
    """Read the first sheet that names the target in a row of several cells, or else the longest."""
    book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        records = [Record(line, [*map(_as_text, row)]) for line, row in enumerate(rows, 1)]
        sheets[name] = records = [record for record in records if any(record.cells)]
        if any(sum(map(bool, c)) > 1 and fold(target) in map(fold, c) for _, c in records[:100]):
            break
    else:
        name = max(sheets, key=lambda name: len(sheets[name]))
    frame = to_frame(iter(sheets[name]), target, ",")
    if len(book.sheet_names) > 1:
        frame.notes.insert(0, f"Read the sheet {name!r}.")
    return frame


def _as_text(value: object) -> str:
    """Write a cell. The number 1.234 gains a 0, so that it cannot be taken for thousands."""
    if isinstance(value, float):
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value).removesuffix(".0"))
    return value.value if isinstance(value, CellError) else str(value).strip()
